//! `propnet serve` and `propnet sql` between Confluent's client, Kafka, S3 and PyIceberg.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::{fs, io, thread};

use propnet_fixtures::{Kafka, Minio, Python, eventually, root};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::manual::{folder_with, visit};
use crate::sql::{printed, sql};
use crate::{outcome, propnet};

/// It is killed when it is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(mut command: Command) -> Self {
        Self(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap())
    }

    /// `propnet serve`, and its URL.
    pub fn serve(folder: &TempDir, flags: &str) -> (Self, String) {
        let mut server =
            Self::start(propnet(folder, &format!("serve --listen 127.0.0.1:0 {flags}")));
        let mut notices = BufReader::new(server.0.stderr.take().unwrap());
        let url = (&mut notices)
            .lines()
            .find_map(|line| Some(line.unwrap().strip_prefix("ready on ")?.to_owned()));
        thread::spawn(move || io::copy(&mut notices, &mut io::sink()));
        (server, url.expect("it starts"))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    /// Its exit status, and what it has said.
    pub fn end(mut self) -> (Option<i32>, String) {
        let said = self.0.stderr.take().map(|said| io::read_to_string(said).unwrap());
        (self.0.wait().unwrap().code(), said.unwrap_or_default())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// The rows of a query as CSV, or nothing if it fails.
pub fn rows(folder: &TempDir, query: &str) -> String {
    Vec::from_iter(outcome(sql(folder, "--format csv", query)).1.lines().skip(1)).join(" ")
}

#[test]
fn the_guide_leads_from_kafka_to_a_traced_row_and_the_papers_queries_land_on_s3() {
    let (Some(python), Some(kafka), Some(minio)) =
        (Python::find(), Kafka::shared(), Minio::start())
    else {
        return;
    };
    let folder = folder_with("sensors");
    kafka.create("temperatures", 2);
    let (_server, url) = Running::serve(&folder, "");
    let guide = fs::read_to_string(root().join("docs/landing.md"))
        .unwrap()
        .replace("localhost:9092", &kafka.brokers());
    visit(
        &guide
            .replace("http://127.0.0.1:8081", &url)
            .replace("$ python3", &format!("$ {}", python.program().display())),
        &folder,
    );
    eventually("the named query has landed", || rows(&folder, "SELECT count(*) FROM hot") == "2");

    let papers = "
        COPY (SELECT * FROM 'sensors.csv') TO 's3://lake/sql-query/sensors.parquet';
        SELECT temp, sensor_id FROM temperatures EMIT INTO s3://lake/sql-query/temps.parquet;
        SELECT t.temp, t.created, s.name, s.geography
        FROM temperatures AS t
        JOIN s3://lake/sql-query/sensors.parquet AS s
        ON t.sensor_id = s.sensor_id
        EMIT INTO s3://lake/sql-query/joined.parquet;";
    let mut landing = sql(&folder, "", &format!("{}; {papers}", minio.connection("store")));
    landing.arg("--until-idle");
    printed(landing);
    let actions = ["temps", "joined"].map(|name| {
        let detail = printed(sql(
            &folder,
            "--format json",
            &format!("DESCRIBE DETAIL s3://lake/sql-query/{name}.parquet"),
        ));
        json!({ "metadata": serde_json::from_str::<Value>(&detail).unwrap()["metadata_location"] })
    });
    let storage = json!({ "s3.endpoint": minio.endpoint(), "s3.region": "us-east-1", "s3.access-key-id": Minio::KEY, "s3.secret-access-key": Minio::SECRET });
    let read = python.ask(
        "ask_pyiceberg.py",
        &json!({ "catalog": { "uri": "sqlite://" }, "storage": storage, "actions": actions }),
    );
    // The guide has retracted the fifth.
    assert_eq!(
        read[0],
        json!(
            [(21.5, 1), (18.0, 2), (22.0, 1), (4.5, 3)]
                .map(|(temp, id)| json!({ "temp": temp, "sensor_id": id }))
        )
    );
    let last = json!({ "temp": 4.5, "created": "2026-01-31 12:04:00+00:00", "name": "cellar", "geography": "Zurich" });
    assert!(
        read[1].as_array().unwrap().len() == 4 && read[1].as_array().unwrap().contains(&last),
        "{read}"
    );
    let mut why = propnet(&folder, "--format csv why s3://lake/sql-query/joined.parquet --where");
    why.arg("temp < 5");
    assert_eq!(
        printed(why),
        "source,record\ns3://lake/sql-query/sensors.parquet,3\ntemperatures,0/4\n"
    );
}

#[test]
fn confluents_client_gets_the_same_answers_alone_and_through_a_proxy() {
    let (Some(python), Some(kafka)) = (Python::find(), Kafka::shared()) else { return };
    let expected = json!({
        "register": 1, "register again": 1, "register elsewhere": 1, "test good": true, "test bad": false,
        "register second": 2, "register incompatible": 409, "register malformed": 42201,
        "subjects": ["a b/c", "other"], "versions": [1, 2], "latest": 2, "look up": 1, "by id": true, "by guid": true,
        "users": ["a b/c", "other"], "no subject": 40401, "no version": 40402, "no schema": 40403, "not registered": 40403,
        "level": "BACKWARD", "set level": { "compatibility": "NONE" }, "set no level": 42203, "register unchecked": 3,
        "delete version": 3, "with deleted": [1, 2, 3], "delete subject": [1], "subjects left": ["a b/c"], "associations": [],
        "read back": [{ "id": 0, "part": { "id": 2_000_000_000 } }, { "id": 1, "part": { "id": 2_000_000_000 } }],
    });
    for topic in ["alone", "proxied"] {
        let [folder, theirs] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let upstream = (topic == "proxied").then(|| Running::serve(&theirs, ""));
        let registry =
            upstream.as_ref().map(|(_, url)| format!(", registry '{url}'")).unwrap_or_default();
        printed(sql(
            &folder,
            "",
            &format!(
                "CREATE CONNECTION prod TYPE kafka OPTIONS (brokers '{}'{registry})",
                kafka.brokers()
            ),
        ));
        kafka.create(topic, 1);
        let (_server, url) = Running::serve(&folder, "--table-name raw_{topic}");
        assert_eq!(
            python.ask(
                "ask_registry.py",
                &json!({ "url": url, "brokers": kafka.brokers(), "topic": topic })
            ),
            expected
        );
        assert_eq!(rows(&theirs, "SHOW STREAMS").is_empty(), upstream.is_none());
        drop(upstream);
        assert_eq!(
            rows(&folder, &format!("SELECT id, part['id'] FROM raw_{topic}")),
            "0,2000000000 1,2000000000"
        );
    }
}

#[test]
fn a_signal_ends_a_query_in_the_foreground_cleanly_and_so_does_stopping_it() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("s.jsonl"), "{\"n\": 1}\n").unwrap();
    printed(sql(&folder, "", "CREATE STREAM s LOCATION 's.jsonl'"));
    let start = || {
        let query = Running::start(sql(&folder, "", "SELECT n FROM s EMIT INTO t"));
        eventually("it runs", || {
            rows(&folder, "SELECT state, consumed FROM system.queries") == "running,1"
        });
        query
    };
    let query = start();
    query.signal(Signal::TERM);
    assert_eq!(query.end(), (Some(0), String::new()));
    let (query, name) = (start(), rows(&folder, "SELECT name FROM system.queries"));
    printed(sql(&folder, "", &format!("STOP QUERY {name}")));
    assert_eq!(
        query.end(),
        (Some(0), format!("warning: the query {name} has been stopped or dropped\n"))
    );
}
