import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.annotation.FunctionHint;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.table.functions.TableFunction;

/**
 * Lands the readings with Flink SQL, exactly once and with a checkpoint each second. It prints the
 * seconds from the first record to the last commit, and the process's peak memory in bytes.
 *
 * <p>The job runs twice and the second is timed, so that Java has compiled it.
 */
public final class Landing {
  private static final String TEMPS =
      "serial BIGINT, temp DOUBLE, created TIMESTAMP(3), name STRING, geography STRING";
  private static final String LOOKUP =
      """
      SELECT r.serial, r.temp, r.created, s.name, s.geography
      FROM readings AS r, LATERAL TABLE(sensors(r.sensor_id)) AS s WHERE r.temp > 10
      """;
  private static final String SUMS = "sensor_id INT, window_start TIMESTAMP(3), total BIGINT";
  private static final String HOPPING =
      """
      SELECT sensor_id, window_start, SUM(timed(serial))
      FROM TABLE(HOP(TABLE readings, DESCRIPTOR(created), INTERVAL '1' MINUTE, INTERVAL '5' MINUTE))
      GROUP BY sensor_id, window_start, window_end
      """;

  private static volatile long firstRecord;

  private Landing() {}

  /** Flink has no lookup join to a file, and a plain join would keep every reading. */
  @FunctionHint(
      output = @DataTypeHint(value = "ROW<name STRING, geography STRING>", bridgedTo = RowData.class))
  public static final class Sensors extends TableFunction<RowData> {
    private static final long serialVersionUID = 1;
    private final String file;
    private transient Map<Integer, RowData> rows;
    private transient boolean hasStarted;

    Sensors(String file) {
      this.file = file;
    }

    @Override
    public void open(FunctionContext context) throws IOException {
      rows = new HashMap<>();
      List<String> lines = Files.readAllLines(Path.of(file));
      for (String line : lines.subList(1, lines.size())) {
        String[] fields = line.split(",");
        rows.put(
            Integer.valueOf(fields[0]),
            GenericRowData.of(StringData.fromString(fields[1]), StringData.fromString(fields[2])));
      }
    }

    /** Gives the sensor with this id, if there is one. */
    public void eval(Integer id) {
      if (!hasStarted) {
        hasStarted = true;
        noteFirstRecord();
      }
      RowData row = rows.get(id);
      if (row != null) {
        collect(row);
      }
    }
  }

  /** Passes a number on, and so learns when the first record comes. */
  public static final class Timed extends ScalarFunction {
    private static final long serialVersionUID = 1;
    private transient boolean hasStarted;

    /** Makes one. */
    public Timed() {}

    /** Gives the same number. */
    public long eval(long number) {
      if (!hasStarted) {
        hasStarted = true;
        noteFirstRecord();
      }
      return number;
    }
  }

  private static void noteFirstRecord() {
    firstRecord = firstRecord == 0 ? System.nanoTime() : firstRecord;
  }

  /** Takes the brokers, the folder that has sensors.csv, and "lookup" or "hopping". */
  public static void main(String[] arguments)
      throws ExecutionException, InterruptedException, IOException {
    boolean hops = arguments[2].equals("hopping");
    land(arguments[0], Path.of(arguments[1]), "warm", hops);
    double seconds = land(arguments[0], Path.of(arguments[1]), "timed", hops);
    String peak = Files.readString(Path.of("/proc/self/status")).split("VmHWM:")[1].split("kB")[0];
    System.out.println(List.of(seconds, Long.parseLong(peak.strip()) * 1024));
    System.exit(0);
  }

  private static double land(String brokers, Path folder, String name, boolean hops)
      throws ExecutionException, InterruptedException {
    Map<String, String> settings =
        Map.of(
            "parallelism.default", "2",
            "pipeline.object-reuse", "true",
            "execution.checkpointing.interval", "1s",
            "rest.bind-address", "127.0.0.1",
            "jobmanager.bind-host", "127.0.0.1",
            "taskmanager.bind-host", "127.0.0.1");
    TableEnvironment tables = TableEnvironment.create(Configuration.fromMap(settings));
    tables.createTemporarySystemFunction(
        "sensors", new Sensors(folder.resolve("sensors.csv").toString()));
    tables.createTemporarySystemFunction("timed", new Timed());
    // The five bytes before each record read as five small numbers, which spares it a registry.
    tables.executeSql(
        """
        CREATE TABLE readings (
          b0 INT NOT NULL, b1 INT NOT NULL, b2 INT NOT NULL, b3 INT NOT NULL, b4 INT NOT NULL,
          serial BIGINT NOT NULL, sensor_id INT NOT NULL, temp DOUBLE NOT NULL,
          created TIMESTAMP(3) NOT NULL, status STRING NOT NULL%s)
        WITH ('connector' = 'kafka', 'topic' = 'readings', 'format' = 'avro',
          'properties.bootstrap.servers' = '%s', 'properties.max.poll.records' = '10000',
          'properties.isolation.level' = 'read_committed', 'properties.enable.metrics.push' = 'false',
          'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset')
        """
            .formatted(
                hops ? ", WATERMARK FOR created AS created - INTERVAL '1' SECOND" : "", brokers));
    tables.executeSql(
        """
        CREATE TABLE landed (%s)
        WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'parquet',
          'parquet.compression' = 'SNAPPY', 'parquet.utc-timezone' = 'true',
          'parquet.write.int64.timestamp' = 'true', 'parquet.timestamp.time.unit' = 'millis')
        """
            .formatted(hops ? SUMS : TEMPS, folder.resolve(name).toUri()));
    firstRecord = 0;
    tables.executeSql("INSERT INTO landed " + (hops ? HOPPING : LOOKUP)).await();
    return (System.nanoTime() - firstRecord) / 1e9;
  }
}
