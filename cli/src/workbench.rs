//! An engine on the home, with its rows, warnings and progress on the standard streams.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use propnet::net::Identity;
use propnet_geo::Sites;
use propnet_sql::{Engine, Options, Tally};
use propnet_stream::Streams;

use crate::arguments::Home;
use crate::failure::Failure;
use crate::kv::Lease;
use crate::output::{Format, Rows, printable, warn};
use crate::{batches, cluster};

/// Work that takes less than this gets no bar.
const QUIET: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

pub struct Workbench {
    pub engine: Engine,
    pub streams: Streams,
    pub format: Format,
    /// The file of the shell's history.
    pub history: PathBuf,
    store: Lease,
    bar: ProgressBar,
}

/// Who asks, from where, and on which cluster.
#[derive(Default)]
pub struct Analyst {
    pub identity: Option<Identity>,
    pub location: Option<String>,
    pub cluster: Option<String>,
}

/// The progress of one statement or request. Its bar goes when it is dropped.
struct Watch<'a> {
    bench: &'a Workbench,
    start: Instant,
    before: Tally,
}

impl Workbench {
    pub async fn open(
        home: &Home,
        format: Format,
        streams: Streams,
        analyst: Analyst,
    ) -> Result<Self, Failure> {
        let style = ProgressStyle::with_template("{elapsed:>4} {bar:30} {wide_msg}")
            .expect("it is well formed");
        let bar = ProgressBar::hidden().with_style(style);
        let shown = bar.clone();
        let mut options = home.options().with(streams.clone()).on_warning(move |warning| {
            shown.suspend(|| warn(warning));
        });
        if let Some(url) = &analyst.cluster {
            options = options.with(cluster::at(url, analyst.identity.clone())?);
        }
        options =
            options.with(analyst.identity.into_iter().fold(Sites::default(), Sites::identity));
        options = analyst.location.into_iter().fold(options, Options::location);
        let store = Lease::new(home, None);
        let engine = Engine::open_with(&home.folder, store.attach(options, true)).await?;
        Ok(Self { engine, streams, format, history: home.folder.join("history"), store, bar })
    }

    /// Runs one statement, and prints its rows.
    pub async fn statement(&self, text: &str) -> Result<(), Failure> {
        let (_held, mut watch) = (self.store.hold(), Some(self.watch()));
        let mut output = during(&watch, self.engine.sql(text)).await?;
        if let Some(summary) = output.summary() {
            drop(watch);
            tell(summary);
            return Ok(());
        }
        if io::stdout().is_terminal() {
            watch = None;
        }
        let schema = output.schema().clone();
        let mut rows =
            Rows::new(self.format, schema.fields().iter().map(|field| field.name().as_str()))?;
        while let Some(batch) = during(&watch, output.try_next()).await? {
            batches::print(&batch, &mut rows)?;
        }
        Ok(rows.flush()?)
    }

    /// Shows a bar for as long as some work takes.
    pub async fn watching<T>(&self, work: impl Future<Output = T>) -> T {
        let _held = self.store.hold();
        during(&Some(self.watch()), work).await
    }

    fn watch(&self) -> Watch<'_> {
        self.bar.reset();
        Watch { bench: self, start: Instant::now(), before: self.engine.progress() }
    }
}

/// Says what was done to a person, but not to a script.
pub fn tell(summary: &str) {
    if io::stderr().is_terminal() {
        eprintln!("{}", printable(summary));
    }
}

async fn during<T>(watch: &Option<Watch<'_>>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    loop {
        let outcome = tokio::time::timeout(TICK, &mut work).await;
        watch.iter().for_each(Watch::draw);
        if let Ok(outcome) = outcome {
            return outcome;
        }
    }
}

impl Watch<'_> {
    fn draw(&self) {
        if self.start.elapsed() < QUIET || !io::stderr().is_terminal() {
            return;
        }
        let (bar, now) = (&self.bench.bar, self.bench.engine.progress());
        if bar.is_hidden() {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        let since = |count: fn(&Tally) -> u64| count(&now) - count(&self.before);
        let [read, written] =
            [since(|tally| tally.rows_read), since(|tally| tally.rows_written)].map(HumanCount);
        bar.set_length(since(|tally| tally.bytes_expected));
        bar.set_position(since(|tally| tally.bytes_read));
        bar.set_message(format!("{read} rows read, {written} written"));
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.bench.bar.finish_and_clear();
        self.bench.bar.set_draw_target(ProgressDrawTarget::hidden());
    }
}
