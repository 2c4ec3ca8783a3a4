//! An engine on a temporary home. In statements and messages, `@` stands for the folder beside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use propnet_sql::arrow::array::RecordBatch;
use propnet_sql::arrow::util::display::{ArrayFormatter, FormatOptions};
use propnet_sql::{Engine, Error, Options, Outcome, Retraction};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub struct Home {
    pub engine: Engine,
    runtime: Runtime,
    warnings: Arc<Mutex<Vec<String>>>,
    folder: Arc<TempDir>,
}

impl Home {
    pub fn new() -> Self {
        Self::with(Options::default())
    }

    pub fn with(options: Options) -> Self {
        let parent = std::env::temp_dir().canonicalize().unwrap();
        Self::open(tempfile::tempdir_in(parent).unwrap().into(), "home", options)
    }

    /// Another engine, which shares no cache with this one, on a home in the same folder.
    pub fn beside(&self, home: &str, options: Options) -> Self {
        Self::open(Arc::clone(&self.folder), home, options)
    }

    pub fn reopened(&self) -> Self {
        self.beside("home", Options::default())
    }

    fn open(folder: Arc<TempDir>, home: &str, options: Options) -> Self {
        let (runtime, warnings) = (Runtime::new().unwrap(), Arc::<Mutex<Vec<String>>>::default());
        let heard = Arc::clone(&warnings);
        let options = options.on_warning(move |warning| heard.lock().push(warning.to_owned()));
        let engine = runtime.block_on(Engine::open_with(folder.path().join(home), options));
        Self { engine: engine.unwrap(), runtime, warnings, folder }
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// The files in a folder and below it.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let all = glob::glob(&format!("{}/**/*", self.path(folder).display())).unwrap();
        all.map(Result::unwrap).filter(|path| path.is_file()).collect()
    }

    /// The files in one of a table's folders.
    pub fn files_of(&self, table: &str, folder: &str) -> Vec<PathBuf> {
        self.files(&format!("home/tables/{table}-*/{folder}"))
    }

    pub fn expand(&self, text: &str) -> String {
        text.replace("@/", &format!("{}/", self.folder.path().display()))
    }

    pub fn shorten(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.folder.path().display()), "@/")
    }

    pub fn batches(&self, sql: &str) -> Result<Vec<RecordBatch>, Error> {
        self.wait(async { self.engine.sql(&self.expand(sql)).await?.batches().await })
    }

    /// Each row of the last statement, with `|` between its values.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        match self.batches(sql) {
            Ok(batches) => texts(&batches).iter().map(|row| self.shorten(&row.join("|"))).collect(),
            Err(error) => panic!("{sql}\n{error}"),
        }
    }

    #[track_caller]
    pub fn run(&self, sql: &str) -> &Self {
        self.rows(sql);
        self
    }

    #[track_caller]
    pub fn one(&self, sql: &str) -> String {
        let [row] = self.rows(sql).try_into().unwrap();
        row
    }

    /// All rows of a table or a file, sorted.
    #[track_caller]
    pub fn all(&self, table: &str) -> Vec<String> {
        let mut rows = self.rows(&format!("SELECT * FROM {table}"));
        rows.sort();
        rows
    }

    /// Each column's name and type.
    #[track_caller]
    pub fn columns(&self, table: &str) -> String {
        let rows = self.rows(&format!("DESCRIBE {table}"));
        Vec::from_iter(rows.iter().map(|row| row.rsplit_once('|').unwrap().0.replace('|', " ")))
            .join(", ")
    }

    /// A table's latest version.
    pub fn version(&self, table: &str) -> u64 {
        let versions = self.rows(&format!("SHOW VERSIONS {table}"));
        versions.last().unwrap().split('|').next().unwrap().parse().unwrap()
    }

    #[track_caller]
    pub fn fails(&self, sql: &str, message: &str) -> &Self {
        self.refuses(self.batches(sql).map(|batches| (sql, texts(&batches))), message)
    }

    #[track_caller]
    pub fn refuses(&self, outcome: Result<impl std::fmt::Debug, Error>, message: &str) -> &Self {
        let error = self.shorten(&outcome.unwrap_err().to_string());
        assert!(error.contains(message), "expected {message:?}, but it says: {error}");
        self
    }

    /// The warnings since the last call, a line each.
    pub fn warnings(&self) -> String {
        self.shorten(&std::mem::take(&mut *self.warnings.lock()).join("\n"))
    }

    #[track_caller]
    pub fn warned(&self, message: &str) -> &Self {
        let warnings = self.warnings();
        assert!(warnings.contains(message), "expected {message:?}, but it warns: {warnings}");
        self
    }

    /// Each source's name without its folder, and its records: `a.csv 2 3; t 1`.
    #[track_caller]
    pub fn why(&self, table: &str, predicate: &str) -> String {
        let explanation = self.wait(self.engine.why(table, Some(predicate))).unwrap();
        let records = Vec::from_iter(explanation.records());
        let each = records.chunk_by(|a, b| a.0 == b.0).map(|own| {
            let name = Path::new(own[0].0).file_name().unwrap().display().to_string();
            own.iter().fold(name, |text, (_, record)| format!("{text} {record}"))
        });
        Vec::from_iter(each).join("; ")
    }

    /// Each table and its count: `t 2; u 1`.
    #[track_caller]
    pub fn impact(&self, source: &str, predicate: &str) -> String {
        let reached = self.wait(self.engine.impact(&self.expand(source), Some(predicate))).unwrap();
        Vec::from_iter(reached.iter().map(|(table, rows)| format!("{table} {rows}"))).join("; ")
    }

    pub fn retraction(&self, source: &str, predicate: &str) -> Retraction {
        Retraction::of(self.expand(source)).matching(predicate)
    }

    #[track_caller]
    pub fn apply(&self, retraction: Retraction) -> Outcome {
        self.wait(self.engine.retract(&retraction)).unwrap()
    }

    /// Retracts records that are there, from tables that can all be corrected, and gives the id.
    #[track_caller]
    pub fn retract(&self, source: &str, predicate: &str) -> String {
        whole(self.apply(self.retraction(source, predicate)))
    }

    #[track_caller]
    pub fn restore(&self, id: &str) {
        whole(self.wait(self.engine.restore(id)).unwrap());
    }

    #[track_caller]
    pub fn purge(&self, id: &str) -> Outcome {
        self.wait(self.engine.purge(id)).unwrap()
    }
}

#[track_caller]
pub fn whole(outcome: Outcome) -> String {
    assert_eq!(outcome.uncorrected, []);
    outcome.id.expect("no record has matched")
}

pub fn texts(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let options = FormatOptions::new().with_null("NULL");
    let rows = |batch: &RecordBatch| {
        let columns = batch.columns().iter();
        let columns =
            Vec::from_iter(columns.map(|own| ArrayFormatter::try_new(own, &options).unwrap()));
        let row = |row| columns.iter().map(|column| column.value(row).to_string()).collect();
        Vec::from_iter((0..batch.num_rows()).map(row))
    };
    batches.iter().flat_map(rows).collect()
}

/// The seeds of a property test: `usual` of them, or as many as `PROPNET_SEEDS` says.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("PROPNET_SEEDS").map_or(usual, |count| count.parse().unwrap())
}
