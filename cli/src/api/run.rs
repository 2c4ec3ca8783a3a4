//! Statements that go on between requests, and give their rows a page at a time.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use futures::TryStreamExt;
use parking_lot::Mutex;
use propnet_sql::Error;
use propnet_sql::arrow::array::RecordBatch;
use propnet_sql::part::{Guest, Home, type_name};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;
use tokio::time::timeout_at;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Answer, Caller, Problem};
use crate::batches;
use crate::output::Field;

const MAX_RUNS: usize = 64;
const MAX_RUNS_EACH: usize = 16;
const MAX_PAGE_BYTES: usize = 4 << 20;
/// How many rows are made into text at once.
const SLICE: usize = 256;
/// How long a request waits for its page to fill.
const WAIT: Duration = Duration::from_millis(500);
/// How long rows wait for a request, and how long a query works on with none.
const IDLE: Duration = Duration::from_secs(600);
const UNWATCHED: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Runs(Mutex<HashMap<String, Arc<Run>>>);

pub struct Run {
    id: String,
    caller: Caller,
    only_reads: bool,
    task: AbortHandle,
    activity: Arc<Mutex<Activity>>,
    cursor: tokio::sync::Mutex<Cursor>,
}

struct Activity {
    /// When it was last asked for a page, or first had something to give.
    since: Instant,
    /// How long it lasts from then. A statement that is changing something is left to finish.
    patience: Option<Duration>,
}

struct Cursor {
    events: mpsc::Receiver<Result<Event, Error>>,
    head: Option<Head>,
    batch: Option<RecordBatch>,
    rows: VecDeque<Vec<Field>>,
    given: u64,
}

enum Event {
    Began(Head),
    Rows(RecordBatch),
    Ended,
}

#[derive(Clone, Default)]
struct Head {
    columns: Vec<Column>,
    summary: Option<String>,
    table: Option<String>,
}

#[derive(Clone, Serialize, serde::Deserialize, ToSchema)]
pub struct Column {
    #[serde(alias = "column_name")]
    name: String,
    /// As `CREATE TABLE` takes it.
    #[serde(rename = "type", alias = "data_type")]
    kind: String,
}

/// The next rows of a run.
#[derive(Serialize, ToSchema)]
pub struct Page {
    /// The run's id.
    id: String,
    /// Whether this is its last page. If not, there may be more rows, also after an empty page.
    done: bool,
    /// Whether its statements change nothing, so that they can be run again, and by `/api/csv`.
    only_reads: bool,
    /// None until the last statement has begun to give rows.
    columns: Vec<Column>,
    /// How many rows the pages before this one have had.
    offset: u64,
    /// Each with a value for each column. Numbers are not rounded.
    #[schema(value_type = Vec<Vec<serde_json::Value>>)]
    rows: Vec<Vec<Box<RawValue>>>,
    /// The lake table that the rows are of, if the query only filters, orders and computes from one.
    #[schema(required)]
    table: Option<String>,
    /// With that, each row's number there, for `/api/why`.
    records: Vec<u64>,
    /// What a statement that gives no rows has done.
    #[schema(required)]
    summary: Option<String>,
    /// Those since the last page.
    warnings: Vec<String>,
}

impl Runs {
    /// To make room, it ends the caller's run that has waited longest to be read.
    pub fn start(&self, caller: Caller, statements: String) -> Answer<Arc<Run>> {
        let only_reads = Home::of(&caller.server.engine).only_reads(&statements);
        let mut all = self.0.lock();
        let own = || all.values().filter(|run| run.caller.token == caller.token);
        if all.len() >= MAX_RUNS || own().count() >= MAX_RUNS_EACH {
            let ages = own().filter_map(|run| {
                let activity = run.activity.lock();
                activity.patience.map(|_| (activity.since, run.id.clone()))
            });
            let oldest = ages.min();
            let busy = || {
                Problem::new(
                    StatusCode::TOO_MANY_REQUESTS,
                    "too many statements are running; cancel one, or wait",
                )
            };
            let (_, id) = oldest.ok_or_else(busy)?;
            all.remove(&id);
        }
        let run = Arc::new(Run::start(caller, statements, only_reads));
        all.insert(run.id.clone(), Arc::clone(&run));
        Ok(run)
    }

    pub fn find(&self, caller: &Caller, id: &str) -> Answer<Arc<Run>> {
        let found = self.0.lock().get(id).filter(|run| run.caller.token == caller.token).cloned();
        found.ok_or_else(|| {
            Problem::new(
                StatusCode::NOT_FOUND,
                "the run has ended, or its rows have waited too long; start it again",
            )
        })
    }

    /// A statement that is cut off takes effect whole, or not at all.
    pub fn end(&self, run: &Run) {
        self.0.lock().remove(&run.id);
        run.task.abort();
    }

    /// A run ends with its last page, or with its error.
    pub async fn page(&self, run: &Run, limit: usize) -> Answer<Page> {
        let page = run.page(limit).await;
        if !page.as_ref().is_ok_and(|page| !page.done) {
            self.end(run);
        }
        page
    }

    /// It never returns.
    pub async fn expire(&self) {
        loop {
            tokio::time::sleep(UNWATCHED / 6).await;
            self.0.lock().retain(|_, run| {
                let activity = run.activity.lock();
                activity.patience.is_none_or(|patience| activity.since.elapsed() < patience)
            });
        }
    }
}

impl Run {
    fn start(caller: Caller, statements: String, only_reads: bool) -> Self {
        let (sender, events) = mpsc::channel(1);
        let engine = caller.engine_for(Guest { numbers_rows: true, ..caller.guest() });
        let activity = Arc::new(Mutex::new(Activity {
            since: Instant::now(),
            patience: only_reads.then_some(UNWATCHED),
        }));
        let shared = Arc::clone(&activity);
        let task = tokio::spawn(async move {
            let send = async |event| {
                if shared.lock().patience != Some(IDLE) {
                    *shared.lock() = Activity { since: Instant::now(), patience: Some(IDLE) };
                }
                let _ = sender.send(event).await;
            };
            let work = async {
                let mut output = engine.sql(&statements).await?;
                let fields = output.schema().fields();
                let columns = fields[..fields.len() - usize::from(output.table().is_some())].iter();
                let columns = columns.map(|own| Column {
                    name: own.name().clone(),
                    kind: type_name(own.data_type()),
                });
                let [summary, table] =
                    [output.summary(), output.table()].map(|own| own.map(str::to_owned));
                send(Ok(Event::Began(Head { columns: columns.collect(), summary, table }))).await;
                while let Some(batch) = output.try_next().await? {
                    send(Ok(Event::Rows(batch))).await;
                }
                Ok(Event::Ended)
            };
            send(work.await).await;
        });
        let cursor = Cursor { events, head: None, batch: None, rows: VecDeque::new(), given: 0 };
        Self {
            id: Uuid::new_v4().to_string(),
            caller,
            only_reads,
            task: task.abort_handle(),
            activity,
            cursor: cursor.into(),
        }
    }

    async fn page(&self, limit: usize) -> Answer<Page> {
        let (deadline, mut cursor) = (Instant::now() + WAIT, self.cursor.lock().await);
        let (mut rows, mut bytes, mut done) = (Vec::new(), 0, false);
        // It looks one row ahead, so that a full last page is known for the last.
        while !done {
            if let Some(next) = cursor.peek()? {
                bytes += next.iter().map(Field::size).sum::<usize>();
                if rows.len() == limit || bytes > MAX_PAGE_BYTES && !rows.is_empty() {
                    break;
                }
                rows.extend(cursor.rows.pop_front());
                continue;
            }
            let Ok(event) = timeout_at(deadline.into(), cursor.events.recv()).await else { break };
            match event
                .ok_or_else(|| Problem::new(StatusCode::CONFLICT, "the run was cut off"))??
            {
                Event::Began(head) => cursor.head = Some(head),
                Event::Rows(batch) => cursor.batch = Some(batch),
                Event::Ended => done = true,
            }
        }
        self.activity.lock().since = Instant::now();
        let (Head { columns, summary, table }, offset) =
            (cursor.head.clone().unwrap_or_default(), cursor.given);
        cursor.given += rows.len() as u64;
        let numbers = rows
            .iter_mut()
            .filter(|_| table.is_some())
            .filter_map(|row| row.pop()?.text().parse().ok());
        let records = numbers.collect();
        let raw = |row: Vec<Field>| {
            row.into_iter().map(|field| RawValue::from_string(field.json())).collect()
        };
        let rows =
            rows.into_iter().map(raw).collect::<Result<_, _>>().map_err(Problem::internal)?;
        Ok(Page {
            id: self.id.clone(),
            done,
            only_reads: self.only_reads,
            columns,
            offset,
            rows,
            table,
            records,
            summary,
            warnings: self.caller.warnings(),
        })
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Cursor {
    /// The next row, if it has come.
    fn peek(&mut self) -> Answer<Option<&Vec<Field>>> {
        if let Some(batch) = self.batch.take_if(|_| self.rows.is_empty()) {
            let (all, now) = (batch.num_rows(), batch.num_rows().min(SLICE));
            self.rows.extend(batches::rows(&batch.slice(0, now))?);
            self.batch = (now < all).then(|| batch.slice(now, all - now));
        }
        Ok(self.rows.front())
    }
}
