//! An engine in a folder of its own, for tests that block.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use arrow::util::display::{ArrayFormatter, FormatOptions};
use propnet_fixtures::{Kafka, eventually};
use propnet_sql::{Engine, Error, Options, Outcome, Retraction};
use propnet_stream::{Registry, Streams};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

/// Its bare queries end once they have caught up. In statements, `$DIR` is its folder.
pub struct Home {
    pub runtime: Runtime,
    pub engine: Engine,
    warnings: Arc<Mutex<Vec<String>>>,
    folder: TempDir,
}

/// A home whose connection `prod` leads to the shared Kafka, which has a new topic.
pub fn with_topic(topic: &str, partitions: i32) -> Option<(Home, &'static Kafka)> {
    let (kafka, home) = (Kafka::shared()?, Home::new());
    kafka.create(topic, partitions);
    home.run(&kafka.connection("prod"));
    Some((home, kafka))
}

/// `{"n": …}` for each of some numbers, in a partition.
pub fn numbers(partition: i32, all: std::ops::Range<i64>) -> impl Iterator<Item = (i32, String)> {
    all.map(move |n| (partition, json!({ "n": n }).to_string()))
}

impl Home {
    pub fn new() -> Self {
        let (folder, runtime, warnings) = (
            tempfile::tempdir().unwrap(),
            Runtime::new().unwrap(),
            Arc::<Mutex<Vec<_>>>::default(),
        );
        let noted = Arc::clone(&warnings);
        let options = Options::default()
            .with(Streams::default().until_idle())
            .on_warning(move |warning| noted.lock().unwrap().push(warning.to_owned()));
        let engine =
            runtime.block_on(Engine::open_with(folder.path().join("home"), options)).unwrap();
        Self { runtime, engine, warnings, folder }
    }

    /// Runs its named queries until the task is aborted.
    pub fn serve(&self) -> JoinHandle<()> {
        let engine = self.engine.clone();
        self.runtime.spawn(async move { Streams::default().serve(&engine).await })
    }

    /// Starts a registry, and gives its URL.
    pub fn registry(&self, configure: impl FnOnce(Registry) -> Registry) -> String {
        let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        self.runtime.spawn(configure(Registry::new(&self.engine)).serve(listener));
        url
    }

    /// The status and the body of a registry's answer.
    pub fn http(&self, method: &str, url: &str, body: &Value) -> (u16, Value) {
        self.runtime.block_on(async {
            let client = reqwest::Client::builder()
                .no_proxy()
                .tls_built_in_root_certs(false)
                .build()
                .unwrap();
            let response = client
                .request(method.parse().unwrap(), url)
                .body(body.to_string())
                .send()
                .await
                .unwrap();
            (
                response.status().as_u16(),
                serde_json::from_slice(&response.bytes().await.unwrap()).unwrap(),
            )
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn append(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        OpenOptions::new()
            .create(true)
            .append(true)
            .open(self.path(name))
            .unwrap()
            .write_all(content.as_ref())
            .unwrap();
        self
    }

    /// The files in one folder of a table.
    pub fn files_of(&self, table: &str, folder: &str) -> Vec<PathBuf> {
        let location =
            self.expand(self.one(&format!("DESCRIBE DETAIL {table}")).split(' ').next().unwrap());
        fs::read_dir(format!("{location}/{folder}"))
            .into_iter()
            .flatten()
            .map(|file| file.unwrap().path())
            .collect()
    }

    fn expand(&self, text: &str) -> String {
        text.replace("$DIR/", self.path("").to_str().unwrap())
    }

    fn shorten(&self, text: &str) -> String {
        text.replace(self.path("").to_str().unwrap(), "$DIR/")
    }

    /// Each row's values, parted by spaces.
    pub fn try_rows(&self, sql: &str) -> Result<Vec<String>, Error> {
        let batches = self
            .runtime
            .block_on(async { self.engine.sql(&self.expand(sql)).await?.batches().await })?;
        let (options, mut rows) = (FormatOptions::new().with_null("NULL"), Vec::new());
        for batch in &batches {
            let columns = Vec::from_iter(
                batch
                    .columns()
                    .iter()
                    .map(|column| ArrayFormatter::try_new(column, &options).unwrap()),
            );
            let row = |at| {
                Vec::from_iter(columns.iter().map(|column| column.value(at).to_string())).join(" ")
            };
            rows.extend((0..batch.num_rows()).map(|at| self.shorten(&row(at))));
        }
        Ok(rows)
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        match self.try_rows(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{sql}: {error}"),
        }
    }

    #[track_caller]
    pub fn run(&self, sql: &str) -> &Self {
        self.rows(sql);
        self
    }

    /// The rows, sorted and parted by commas.
    #[track_caller]
    pub fn one(&self, sql: &str) -> String {
        let mut rows = self.rows(sql);
        rows.sort();
        rows.join(", ")
    }

    #[track_caller]
    pub fn all(&self, table: &str) -> String {
        self.one(&format!("SELECT * FROM {table}"))
    }

    /// Consumed, accepted, filtered and rejected, of each query.
    pub fn counts(&self) -> String {
        self.one("SELECT consumed, accepted, filtered, rejected FROM system.queries")
    }

    #[track_caller]
    pub fn until(&self, sql: &str, rows: &str) -> &Self {
        eventually(&format!("{sql} gives {rows}"), || self.one(sql) == rows);
        self
    }

    #[track_caller]
    pub fn fails(&self, sql: &str, message: &str) -> &Self {
        let error = self.shorten(&self.try_rows(sql).expect_err(sql).to_string());
        assert!(error.contains(message), "{error}");
        self
    }

    pub fn has_warned(&self, message: &str) -> bool {
        self.warnings.lock().unwrap().iter().any(|warning| self.shorten(warning).contains(message))
    }

    #[track_caller]
    pub fn warned(&self, message: &str) -> &Self {
        assert!(self.has_warned(message), "{:?}", self.warnings.lock().unwrap());
        self
    }

    #[track_caller]
    pub fn why(&self, table: &str, predicate: &str) -> String {
        let why =
            self.runtime.block_on(self.engine.why(&self.expand(table), Some(predicate))).unwrap();
        let records = why
            .records()
            .map(|(source, record)| (source, record.to_string()))
            .chain(why.named_records());
        self.shorten(
            &Vec::from_iter(records.map(|(source, record)| format!("{source}:{record}"))).join(" "),
        )
    }

    #[track_caller]
    pub fn impact(&self, source: &str, predicate: &str) -> String {
        let reached = self
            .runtime
            .block_on(self.engine.impact(&self.expand(source), Some(predicate)))
            .unwrap();
        Vec::from_iter(reached.iter().map(|(table, rows)| format!("{table}:{rows}"))).join(" ")
    }

    pub fn retraction(&self, source: &str, predicate: &str) -> Retraction {
        Retraction::of(self.expand(source)).matching(predicate)
    }

    #[track_caller]
    pub fn apply(&self, retraction: Retraction) -> Outcome {
        self.runtime.block_on(self.engine.retract(&retraction)).unwrap()
    }

    /// Gives the id of a retraction that has corrected everything.
    #[track_caller]
    pub fn retract(&self, source: &str, predicate: &str) -> String {
        whole(self.apply(self.retraction(source, predicate)))
    }

    #[track_caller]
    pub fn restore(&self, id: &str) -> &Self {
        whole(self.runtime.block_on(self.engine.restore(id)).unwrap());
        self
    }
}

#[track_caller]
pub fn whole(outcome: Outcome) -> String {
    assert_eq!(outcome.uncorrected, []);
    outcome.id.expect("some record matches")
}
