//! Packing row groups into blocks, and reading those.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use propnet_fixtures::{Minio, Python, Spark};
use propnet_sql::datafusion::prelude::SessionContext;
use propnet_sql::{ColumnCache, Options};
use serde_json::json;

use crate::home::{Home, seeds, texts};

impl Home {
    /// One of the figures that `EXPLAIN ANALYZE` gives for a query's one scan.
    #[track_caller]
    pub fn figure(&self, query: &str, name: &str) -> u64 {
        let plan = self.rows(&format!("EXPLAIN ANALYZE {query}")).concat();
        let scan = plan.lines().find(|line| line.contains("ScanExec")).expect(&plan);
        let figure = scan
            .split([',', '[', ']'])
            .find_map(|own| own.trim().strip_prefix(&format!("{name}=")));
        let figure = figure.expect(scan);
        let (number, unit) = figure.split_once(' ').unwrap_or((figure, ""));
        let power =
            ["", "K", "M"].iter().position(|own| unit.trim_end_matches('B') == *own).expect(scan);
        (number.parse::<f64>().expect(scan) * 1000_f64.powi(power as i32)) as u64
    }

    /// The one file of a table that has been optimized.
    fn block(&self, table: &str) -> (PathBuf, ParquetMetaData) {
        self.run(&format!("VACUUM {table} RETAIN 0 HOURS"));
        let [file] = self.files_of(table, "data").try_into().unwrap();
        let footer = footer(&file);
        (file, footer)
    }
}

fn footer(file: &Path) -> ParquetMetaData {
    ParquetMetaDataReader::new().parse_and_finish(&File::open(file).unwrap()).unwrap()
}

/// Its leaves in the order that they are stored in, having checked that each has its chunks side by side.
fn stored_order(block: &ParquetMetaData) -> Vec<String> {
    let mut leaves = Vec::from_iter(0..block.row_group(0).num_columns());
    leaves.sort_by_key(|&leaf| block.row_group(0).column(leaf).byte_range());
    let mut end = 4;
    for chunk in
        leaves.iter().flat_map(|&leaf| block.row_groups().iter().map(move |own| own.column(leaf)))
    {
        assert_eq!(chunk.byte_range().0, end, "{}", chunk.column_path());
        end += chunk.byte_range().1;
    }
    leaves.into_iter().map(|leaf| block.row_group(0).column(leaf).column_path().string()).collect()
}

/// Columns `c0` and so on of a `value`, which do not compress.
pub fn noise(columns: usize) -> String {
    let each = (0..columns)
        .map(|at| format!("(value + {at}) * (value + 77) * 2654435 % 4294967291 AS c{at}"));
    Vec::from_iter(each).join(", ")
}

/// Fills `t` with row groups that are large enough to be kept.
fn land(home: &Home, groups: u64, columns: &str) {
    home.run(&format!("CREATE TABLE t AS SELECT {columns} FROM range(0)"));
    for start in (0..groups).map(|group| group << 15) {
        home.run(&format!(
            "INSERT INTO t SELECT {columns} FROM range({start}, {})",
            start + (1 << 15)
        ));
    }
}

#[test]
fn every_m_gives_the_same_answers_and_a_larger_one_takes_fewer_requests() {
    let home = Home::new();
    home.run("CREATE TABLE t AS SELECT value AS id, value % 1000 AS small, value % 7 AS other FROM range(800000)");
    let queries = [
        "SELECT count(*), sum(small), sum(other * small) FROM t",
        "SELECT sum(small) FROM t WHERE id BETWEEN 190000 AND 410000",
    ];
    let before = queries.map(|query| home.one(query));
    assert_eq!(home.run("OPTIMIZE t").block("t").1.num_row_groups(), 8);
    let engines = [1, 2, 4, 8].map(|cores| home.beside("home", Options::default().threads(cores)));
    for (own, (m, requests)) in engines.iter().zip([(3, 1), (2, 2), (1, 4), (0, 8)]) {
        assert_eq!(queries.map(|query| own.one(query)), before);
        let query = "SELECT sum(small) FROM t";
        assert_eq!((own.figure(query, "m"), own.figure(query, "requests")), (m, requests));
    }
    // That is all of the second row group, and the ends of two others.
    home.run("DELETE FROM t WHERE id BETWEEN 99990 AND 200010 OR id = 799999");
    let left = (0..99_990_u64).chain(200_011..799_999);
    let expected =
        format!("{}|{}", left.clone().count(), left.map(|id| id * (id % 1000)).sum::<u64>());
    for own in &engines {
        assert_eq!(own.one("SELECT count(other), sum(id * small) FROM t"), expected);
    }
}

#[test]
fn a_task_is_smaller_where_memory_is_short_or_few_rows_are_wanted() {
    let Some(minio) = Minio::start() else { return };
    let home = Home::new();
    home.run(&minio.connection("store"));
    let warehouse = || Options::default().warehouse(format!("s3://{}/tables", Minio::BUCKET));
    let [ample, short] = [4 << 30, 256 << 20]
        .map(|limit| home.beside("home", warehouse().threads(1).memory_limit(limit)));
    land(&ample, 8, &noise(40));
    ample.run("OPTIMIZE t");
    let all = Vec::from_iter((0..40).map(|at| format!("max(c{at})"))).join(", ");
    let query = format!("SELECT {all} FROM t");
    assert_eq!([ample.figure(&query, "m"), short.figure(&query, "m")], [3, 2]);
    assert_eq!(ample.figure("SELECT c0 FROM t LIMIT 10", "m"), 0);
}

#[test]
fn columns_that_are_read_together_are_packed_side_by_side_and_again_when_that_changes() {
    let Some(minio) = Minio::start() else { return };
    let home = Home::new();
    land(&home, 2, &noise(40));
    let [one, other] =
        ["SELECT sum(c5 + c20 + c35) FROM t", "SELECT sum(c3 + c11 + c27 + c39) FROM t"];
    let (answer, landed) = (home.one(one), home.files_of("t", "data"));
    let chunk =
        |footer: &ParquetMetaData, group| footer.row_group(group).column(7).compressed_size();
    let mut sizes = Vec::from_iter(landed.iter().map(|file| chunk(&footer(file), 0)));
    let (_, block) = home.run("OPTIMIZE t").block("t");
    sizes.retain(|size| ![chunk(&block, 0), chunk(&block, 1)].contains(size));
    assert_eq!((block.num_row_groups(), sizes), (2, Vec::new()));
    let mut first = stored_order(&block)[..4].to_vec();
    first.sort();
    assert_eq!(first, ["c0", "c20", "c35", "c5"]);

    let single = home.beside("home", Options::default().threads(1));
    assert_eq!((single.one(one), single.figure(one, "requests")), (answer, 1));
    let (version, scattered) = (home.version("t"), single.one(other));
    assert!(single.figure(other, "requests") > 1);
    (0..32).for_each(|_| _ = single.run(&format!("EXPLAIN {other}")));
    assert_eq!(home.version("t"), version);
    home.run("OPTIMIZE t");
    assert_eq!((single.one(other), single.figure(other, "requests")), (scattered, 1));
    let version = home.version("t");
    assert_eq!(home.run("OPTIMIZE t").version("t"), version);

    home.run(&minio.connection("store"));
    single.run("CREATE TABLE far LOCATION 's3://lake/far' AS SELECT * FROM t WHERE c0 % 2 = 0");
    let query = one.replace(" t", " far");
    let answer = single.run("INSERT INTO far SELECT * FROM t WHERE c0 % 2 = 1").one(&query);
    let before = single.figure(&query, "requests");
    assert_eq!(single.run("OPTIMIZE far").one(&query), answer);
    assert_eq!((before, single.figure(&query, "requests")), (6, 1));
}

#[test]
fn pyarrow_duckdb_pyiceberg_and_spark_read_every_row_of_a_block() {
    let (Some((python, spark)), home) = (Python::find().zip(Spark::find()), Home::new()) else {
        return;
    };
    // The first column is the smallest, which puts all row groups' starts close together.
    let columns = "value % 2 = 0 AS even, value AS id, md5(CAST(value AS VARCHAR)) AS text, [value % 5] AS list";
    land(&home, 4, columns);
    let (file, block) = home.run("OPTIMIZE t").block("t");
    assert_eq!((block.num_row_groups(), stored_order(&block).len()), (4, 5));
    let all =
        home.one("SELECT count(*), sum(id), min(text), max(text), sum(list[1]) FROM t WHERE even");
    home.run("DELETE FROM t WHERE id % 10 = 4");
    let left =
        home.one("SELECT count(*), sum(id), min(text), max(text), sum(list[1]) FROM t WHERE even");
    let metadata = home.expand(&home.one("DESCRIBE DETAIL t"));
    let metadata = metadata.split('|').find(|own| own.ends_with(".metadata.json")).unwrap();
    assert_eq!(
        python.ask(
            "read_block.py",
            &json!({ "file": file, "metadata": metadata, "jars": spark.jars() })
        ),
        json!({ "pyarrow": all, "duckdb": all, "spark": all, "pyiceberg": left, "spark iceberg": left })
    );
}

#[test]
fn a_table_that_is_packed_and_cached_answers_as_one_that_never_is() {
    for seed in seeds(4) {
        let (random, plain) = (&mut Rng::with_seed(seed), Home::new());
        let cache = ColumnCache::within(plain.path("memory"), 1 << random.u32(16..22));
        let packed = plain.beside("packed", Options::default().cache(cache));
        let both = |statement: &str| [&plain, &packed].map(|home| home.rows(statement));
        let mut columns = Vec::from_iter((1..34).map(|at| format!("c{at}")));
        let declared =
            Vec::from_iter(columns.iter().map(|own| format!("{own} VARCHAR"))).join(", ");
        let parts = if random.bool() { "PARTITIONED BY (bucket(2, id))" } else { "" };
        both(&format!("CREATE TABLE t (id BIGINT, {declared}) {parts}"));
        for step in 0..16 {
            let (at, number) = (random.usize(..columns.len()), random.u32(2..9));
            let (own, fresh) = (columns[at].clone(), format!("n{step}"));
            match random.u8(..if step < 2 { 3 } else { 10 }) {
                0..3 => {
                    let some = Vec::from_iter(columns.iter().filter(|_| random.bool()));
                    let names = String::from_iter(some.iter().map(|own| format!(", {own}")));
                    let values = String::from_iter(
                        (0..some.len()).map(|at| format!(", value % {}", number as usize + at)),
                    );
                    both(&format!(
                        "INSERT INTO t (id{names}) SELECT value{values} FROM range({step}000, {step}{number}00)"
                    ))
                }
                3 => both(&format!("DELETE FROM t WHERE id % {number} = 1")),
                4 => both(&format!("UPDATE t SET {own} = '{number}' WHERE id % 11 = {number}")),
                5 => {
                    both(&format!("ALTER TABLE t ADD COLUMN {} INT FIRST", columns.push_mut(fresh)))
                }
                6 => both(&format!("ALTER TABLE t DROP COLUMN {}", columns.remove(at))),
                7 => {
                    columns[at].clone_from(&fresh);
                    both(&format!("ALTER TABLE t RENAME COLUMN {own} TO {fresh}"))
                }
                _ => both(&format!("ALTER TABLE t ALTER COLUMN {own} TYPE BIGINT")),
            };
            packed.run(
                random
                    .choice(["SELECT 1", "OPTIMIZE t", "OPTIMIZE t; VACUUM t RETAIN 0 HOURS"])
                    .unwrap(),
            );
            let some = String::from_iter(
                columns.iter().filter(|_| random.u8(..6) == 0).map(|own| format!(", {own}")),
            );
            let query =
                format!("SELECT id{some} FROM t WHERE id > {} ORDER BY id", random.u32(..9000));
            let expected = plain.rows(&query);
            // The second time fills the cache, and the third reads it.
            (0..3).for_each(|time| {
                assert!(packed.rows(&query) == expected, "seed {seed}, {time}: {query}");
            });
        }
    }
}

#[test]
fn another_program_reads_a_table_through_its_own_session_and_the_same_cache() {
    let home = Home::new();
    let cache = ColumnCache::within(home.path("memory"), 1 << 20);
    let cached = home.beside("home", Options::default().cache(cache.clone()));
    home.run("CREATE TABLE t AS SELECT value AS id FROM range(100); DELETE FROM t WHERE id > 9");
    let rows = cached.wait(async {
        let context = SessionContext::new();
        context.register_table("theirs", cached.engine.provider("t").await.unwrap()).unwrap();
        let query = context.sql("SELECT sum(id) FROM theirs").await.unwrap();
        [query.clone().collect().await.unwrap(), query.collect().await.unwrap()].concat()
    });
    assert_eq!(texts(&rows), [["45"], ["45"]]);
    assert_eq!(
        (cache.usage().unwrap().entries, cached.figure("SELECT sum(id) FROM t", "cache_hits")),
        (1, 1)
    );
}

#[test]
fn a_damaged_footer_gives_rows_or_an_error_that_names_its_file() {
    let home = Home::new();
    home.run("COPY (SELECT value AS id, 'x' || value AS text, [value] AS list FROM range(50)) TO '@/whole.parquet'");
    let (whole, mut failures) = (fs::read(home.path("whole.parquet")).unwrap(), 0);
    let length = u32::from_le_bytes(whole[whole.len() - 8..][..4].try_into().unwrap()) as usize;
    for seed in seeds(300) {
        let (random, mut bytes) = (&mut Rng::with_seed(seed), whole.clone());
        (0..random.u8(1..4))
            .for_each(|_| bytes[whole.len() - 1 - random.usize(..length + 8)] = random.u8(..));
        let name = format!("{seed}.parquet");
        if let Err(error) = home.write(&name, bytes).batches(&format!("SELECT * FROM '@/{name}'")) {
            assert!(error.to_string().contains(&name), "{error}");
            failures += 1;
        }
    }
    assert!(failures > 0);
}
