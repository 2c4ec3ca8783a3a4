//! The network that a query runs as.
//!
//! Its source tells the cell `records`, and its clock the cell `cut`. From those two, a relational
//! propagator makes the table's next files, and another those of the rejects. Once they are committed,
//! the floor of `records` is raised, which frees their memory and so lets the source read on.
//!
//! Lineage is whatever the rewrite makes of that. The two inputs are left out of it: records have
//! their positions for stamps, and floors and cuts are not traced.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use propnet_provenance::{TracedNetwork, Tracing};
use propnet_runtime::lattice::{Lexicographic, Once};
use propnet_runtime::{Blueprint, Cell, Network, Options, Wait};
use propnet_sql::Error;
use propnet_sql::part::{Extent, Feed, Fired, Landing, Outlet, Yield};
use tokio::runtime::Handle;

use super::backlog::{Backlog, Cut};
use crate::chunk::Chunk;
use crate::kafka::Sender;
use crate::{Result, blocking};

/// A firing takes as long as its sink does.
const NO_DEADLINE: Duration = Duration::from_secs(10 * 365 * 86_400);

/// The value of the latest round.
type Latest<T> = Lexicographic<u64, Once<T>>;

/// It has nothing in a round with no records for its landing.
type Output = Cell<Latest<Option<Fired>>>;

pub(super) struct Flow {
    network: Network,
    traced: Option<TracedNetwork>,
    records: Cell<Backlog>,
    cut: Cell<Latest<Cut>>,
    outputs: Vec<(Arc<Landing>, Output)>,
    /// A fault is only text, and errors have to be told apart.
    failure: Arc<Mutex<Option<Error>>>,
    round: u64,
}

/// What a query's records are landed by.
#[derive(Clone)]
pub(super) struct Landings {
    pub rows: Arc<Landing>,
    pub sender: Option<Arc<Sender>>,
    /// There is none until a record has been rejected.
    pub rejects: Option<Arc<Landing>>,
}

impl Flow {
    pub fn new(landings: &Landings, backlog: Backlog) -> Result<Self> {
        let mut plan = Blueprint::new("query");
        let (records, cut) = (plan.cell::<Backlog>("records"), plan.cell::<Latest<Cut>>("cut"));
        let (failure, mut outputs) = (Arc::<Mutex<Option<Error>>>::default(), Vec::new());
        let mut tracing = Tracing::default().leave_out(records).leave_out(cut);
        let rejects = landings
            .rejects
            .iter()
            .map(|landing| ("rejects", landing, None, rejects_in as fn(&[Chunk]) -> _));
        for (name, landing, sender, feed_in) in
            [("rows", &landings.rows, landings.sender.clone(), rows_in as _)]
                .into_iter()
                .chain(rejects)
        {
            let (output, own, noted, runtime) =
                (plan.cell(name), Arc::clone(landing), Arc::clone(&failure), Handle::current());
            plan.bulk_propagator(
                format!("land {name}"),
                (records, cut),
                output,
                move |(records, cut): (Backlog, Latest<Cut>), pen| {
                    let feed = cut.value.get().and_then(|cut| feed_in(&records.before(cut)));
                    let outlet = sender.as_deref().map(|sender| sender as &dyn Outlet);
                    let fired =
                        feed.map(|feed| runtime.block_on(own.run(feed, pen, outlet))).transpose();
                    let fired = fired.inspect_err(|error| *noted.lock() = Some(error.clone()))?;
                    Ok::<_, Error>(Latest { rank: cut.rank, value: Once::Value(fired) })
                },
            );
            if !landing.is_traced() {
                tracing = tracing.leave_out(output);
            }
            outputs.push((Arc::clone(landing), output));
        }
        // The propagators fire on the thread that settles the network, and only then.
        let options = Options::default().threads(0);
        let (network, traced) = match outputs.iter().any(|(landing, _)| landing.is_traced()) {
            true => tracing
                .rewrite(plan)
                .start_with(options)
                .map(|traced| (Network::clone(&traced), Some(traced))),
            false => plan.start_with(options).map(|network| (network, None)),
        }
        .map_err(refused)?;
        let flow = Self { network, traced, records, cut, outputs, failure, round: 0 };
        flow.tell(backlog).map(|()| flow)
    }

    /// Adds records, or raises floors.
    pub fn tell(&self, backlog: Backlog) -> Result<()> {
        self.network.source("stream").tell(self.records, backlog).map_err(refused)
    }

    pub fn backlog(&self) -> Backlog {
        self.network.read(self.records).unwrap_or_default()
    }

    /// Lands the records up to a cut. The first yield is that of the rows. After a failure it must be made anew.
    pub async fn land(&mut self, cut: &Cut) -> Result<Vec<Yield>> {
        self.round += 1;
        self.network
            .source("clock")
            .tell(self.cut, Latest { rank: self.round, value: Once::Value(cut.clone()) })
            .map_err(refused)?;
        let (network, failure) = (self.network.clone(), Arc::clone(&self.failure));
        blocking(move || {
            network
                .settle()
                .within(NO_DEADLINE)
                .wait()
                .map_err(|fault| failure.lock().take().unwrap_or_else(|| refused(fault)))
        })
        .await?;
        let yields = self.outputs.iter().filter_map(|(landing, output)| {
            let journal = self.traced.as_ref().and_then(|traced| traced.take_journal(*output));
            let fired = self.network.read(*output)?.value.get()?.clone()?;
            Some(Yield { landing: Arc::clone(landing), fired, journal })
        });
        Ok(yields.collect())
    }
}

fn rows_in(chunks: &[Chunk]) -> Option<Feed> {
    Some(feed(chunks, |chunk| &chunk.rows))
}

fn rejects_in(chunks: &[Chunk]) -> Option<Feed> {
    let feed = feed(chunks, |chunk| &chunk.rejects);
    let records = feed.batches.iter().map(|batch| batch.num_rows() as u64).sum();
    (records > 0).then_some(Feed { records, ..feed })
}

fn feed(chunks: &[Chunk], batch: fn(&Chunk) -> &RecordBatch) -> Feed {
    let extents =
        chunks.chunk_by(|one, next| one.extent.space == next.extent.space).map(|own| Extent {
            offsets: own[0].extent.offsets.start..own[own.len() - 1].extent.offsets.end,
            ..own[0].extent.clone()
        });
    let batches = chunks.iter().map(batch).filter(|batch| batch.num_rows() > 0).cloned().collect();
    Feed { extents: extents.collect(), records: chunks.iter().map(Chunk::records).sum(), batches }
}

fn refused(error: impl std::fmt::Display) -> Error {
    Error::Refused(error.to_string())
}
