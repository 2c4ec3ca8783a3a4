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
import org.apache.flink.table.functions.TableFunction;

/**
 * Lands the readings with Flink SQL, exactly once and with a checkpoint each second. It prints the
 * seconds from the first record to the last commit, and the process's peak memory in bytes.
 *
 * <p>The job runs twice and the second is timed, so that Java has compiled it.
 */
public final class Landing {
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
        firstRecord = firstRecord == 0 ? System.nanoTime() : firstRecord;
      }
      RowData row = rows.get(id);
      if (row != null) {
        collect(row);
      }
    }
  }

  /** Takes the brokers, and the folder that has sensors.csv. */
  public static void main(String[] arguments)
      throws ExecutionException, InterruptedException, IOException {
    land(arguments[0], Path.of(arguments[1]), "warm");
    double seconds = land(arguments[0], Path.of(arguments[1]), "timed");
    String peak = Files.readString(Path.of("/proc/self/status")).split("VmHWM:")[1].split("kB")[0];
    System.out.println(List.of(seconds, Long.parseLong(peak.strip()) * 1024));
    System.exit(0);
  }

  private static double land(String brokers, Path folder, String name)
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
    // The five bytes before each record read as five small numbers, which spares it a registry.
    tables.executeSql(
        """
        CREATE TABLE readings (
          b0 INT NOT NULL, b1 INT NOT NULL, b2 INT NOT NULL, b3 INT NOT NULL, b4 INT NOT NULL,
          serial BIGINT NOT NULL, sensor_id INT NOT NULL, temp DOUBLE NOT NULL,
          created TIMESTAMP(3) NOT NULL, status STRING NOT NULL)
        WITH ('connector' = 'kafka', 'topic' = 'readings', 'format' = 'avro',
          'properties.bootstrap.servers' = '%s', 'properties.max.poll.records' = '10000',
          'properties.isolation.level' = 'read_committed', 'properties.enable.metrics.push' = 'false',
          'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset')
        """
            .formatted(brokers));
    tables.executeSql(
        """
        CREATE TABLE temps (
          serial BIGINT, temp DOUBLE, created TIMESTAMP(3), name STRING, geography STRING)
        WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'parquet',
          'parquet.compression' = 'SNAPPY', 'parquet.utc-timezone' = 'true',
          'parquet.write.int64.timestamp' = 'true', 'parquet.timestamp.time.unit' = 'millis')
        """
            .formatted(folder.resolve(name).toUri()));
    firstRecord = 0;
    tables
        .executeSql(
            """
            INSERT INTO temps SELECT r.serial, r.temp, r.created, s.name, s.geography
            FROM readings AS r, LATERAL TABLE(sensors(r.sensor_id)) AS s WHERE r.temp > 10
            """)
        .await();
    return (System.nanoTime() - firstRecord) / 1e9;
  }
}
