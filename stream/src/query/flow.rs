//! The network that a query runs as.
//!
//! Its sources tell the cell `records`, and its clock the cell `round`. The cell `state` has the records that
//! are kept: those of open windows, or the latest of a change log. From the three, a relational propagator
//! makes the table's next files and the next state, and others the files of the records that are set aside. Once all that is
//! committed, the floor of `records` is raised, which frees their memory and so lets the sources read on.
//!
//! Lineage is whatever the rewrite makes of that. The inputs are left out of it: records have their
//! positions for stamps, also in the state, and floors and watermarks are not traced.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use propnet_provenance::{TracedNetwork, Tracing};
use propnet_runtime::hooks::BulkPen;
use propnet_runtime::lattice::{Lexicographic, Once};
use propnet_runtime::{Blueprint, Cell, Network, Options, Wait};
use propnet_sql::Error;
use propnet_sql::part::{Fired, Landing, Open, Outlet, Yield};
use tokio::runtime::Handle;

use super::aside::Aside;
use super::backlog::Backlog;
use super::round::Round;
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
    round: Cell<Latest<Round>>,
    state: Cell<Latest<Open>>,
    outputs: Vec<(Arc<Landing>, Output)>,
    /// A fault is only text, and errors have to be told apart.
    failure: Arc<Mutex<Option<Error>>>,
    rounds: u64,
}

/// What a query's records are landed by.
#[derive(Clone)]
pub(super) struct Landings {
    pub rows: Arc<Landing>,
    pub sender: Option<Arc<Sender>>,
    /// By the position of a stream and by table. There is none until it has a record to land.
    pub asides: BTreeMap<(usize, Aside), Arc<Landing>>,
}

impl Flow {
    pub fn new(landings: &Landings, backlog: Backlog) -> Result<Self> {
        let mut plan = Blueprint::new("query");
        let inputs = (
            plan.cell::<Backlog>("records"),
            plan.cell::<Latest<Round>>("round"),
            plan.cell::<Latest<Open>>("state"),
        );
        let ((records, round, state), mut outputs) = (inputs, Vec::new());
        let failure = Arc::<Mutex<Option<Error>>>::default();
        let mut tracing = Tracing::default().leave_out(records).leave_out(round).leave_out(state);
        let asides = landings.asides.iter().map(|(&aside, landing)| (Some(aside), landing));
        for (aside, landing) in [(None, &landings.rows)].into_iter().chain(asides) {
            let name =
                aside.map_or("rows".to_owned(), |(at, aside)| format!("{} of {at}", aside.table()));
            let (output, noted, runtime) =
                (plan.cell(&name), Arc::clone(&failure), Handle::current());
            let landings = landings.clone();
            plan.bulk_propagator(
                format!("land {name}"),
                inputs,
                output,
                move |(records, round, open): (Backlog, Latest<Round>, Latest<Open>), pen| {
                    let fired = match round.value.get().zip(open.value.get()) {
                        Some((round, open)) => {
                            runtime.block_on(landings.run(aside, &records, round, open, pen))
                        }
                        None => Ok(None),
                    };
                    let fired = fired.inspect_err(|error| *noted.lock() = Some(error.clone()))?;
                    Ok::<_, Error>(Latest { rank: round.rank, value: Once::Value(fired) })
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
        let flow = Self { network, traced, records, round, state, outputs, failure, rounds: 0 };
        flow.tell(backlog).map(|()| flow)
    }

    /// Adds records, or raises floors.
    pub fn tell(&self, backlog: Backlog) -> Result<()> {
        self.network.source("stream").tell(self.records, backlog).map_err(refused)
    }

    pub fn backlog(&self) -> Backlog {
        self.network.read(self.records).unwrap_or_default()
    }

    /// Lands a round. The first yield is that of the rows. After a failure it must be made anew.
    pub async fn land(&mut self, round: &Round, open: &Open) -> Result<Vec<Yield>> {
        self.rounds += 1;
        let (clock, rank) = (self.network.source("clock"), self.rounds);
        clock
            .tell(self.state, Latest { rank, value: Once::Value(open.clone()) })
            .map_err(refused)?;
        clock
            .tell(self.round, Latest { rank, value: Once::Value(round.clone()) })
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

impl Landings {
    /// Runs that of the rows, or that for what one stream sets aside in one table.
    async fn run(
        &self,
        aside: Option<(usize, Aside)>,
        records: &Backlog,
        round: &Round,
        open: &Open,
        pen: Option<Arc<dyn BulkPen>>,
    ) -> Result<Option<Fired>> {
        let (chunks, intake) = (records.before(&round.cut), self.rows.intake(round.stream));
        match aside {
            None => {
                let outlet = self.sender.as_deref().map(|sender| sender as &dyn Outlet);
                self.rows.run(round.rows(&chunks, intake, open)?, pen, outlet).await.map(Some)
            }
            Some(own @ (stream, aside))
                if stream == round.stream
                    && let Some(feed) = round.aside(aside, &chunks, intake)? =>
            {
                self.asides[&own].run(feed, pen, None).await.map(Some)
            }
            Some(_) => Ok(None),
        }
    }
}

fn refused(error: impl std::fmt::Display) -> Error {
    Error::Refused(error.to_string())
}
