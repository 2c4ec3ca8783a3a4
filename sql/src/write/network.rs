//! The network that a write runs as.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, Either, select};
use parking_lot::Mutex;
use propnet_provenance::bulk::Journal;
use propnet_runtime::lattice::Once;
use propnet_runtime::{Blueprint, Network, Options, Wait};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::Landed;
use crate::bind::Binding;
use crate::error::{Error, Result};
use crate::session::blocking;
use crate::trace::Pen;

/// A statement takes as long as it takes, or until it is dropped.
const NO_DEADLINE: Duration = Duration::from_secs(10 * 365 * 86_400);

/// Tells a cell for each input what it is, and has one relational propagator take those to a cell of
/// files. `traced` decides only whether the blueprint goes through the rewrite.
pub(super) async fn run(
    inputs: BTreeMap<String, Binding>,
    traced: bool,
    work: impl Fn(Option<Pen>) -> BoxFuture<'static, Result<Landed>> + Send + Sync + 'static,
) -> Result<(Landed, Option<Arc<Journal>>)> {
    let mut plan = Blueprint::new("write");
    let cells = Vec::from_iter(
        (0..inputs.len()).map(|at| plan.cell::<Once<Binding>>(format!("input {at}"))),
    );
    let output = plan.cell::<Once<Landed>>("files");
    let (runtime, (_is_wanted, dropped)) = (Handle::current(), watch::channel(()));
    // A fault is only text, and the caller tells errors apart.
    let failure = Arc::new(Mutex::new(None));
    let noted = Arc::clone(&failure);
    plan.bulk_propagator("query", cells.clone(), output, move |_, pen| {
        let mut dropped = dropped.clone();
        match runtime.block_on(select(work(pen.map(Pen)), Box::pin(dropped.changed()))) {
            Either::Left((outcome, _)) => {
                outcome.map(Once::Value).inspect_err(|error| *noted.lock() = Some(error.clone()))
            }
            Either::Right(_) => Err(Error::refused("the statement was cancelled")),
        }
    });
    let settle = move |network: &Network| {
        for (at, (cell, binding)) in cells.into_iter().zip(inputs.into_values()).enumerate() {
            network
                .source(format!("input/{at}"))
                .tell(cell, Once::Value(binding))
                .map_err(Error::refused)?;
        }
        network
            .settle()
            .within(NO_DEADLINE)
            .wait()
            .map_err(|fault| failure.lock().take().unwrap_or_else(|| Error::refused(fault)))?;
        network
            .read(output)
            .and_then(|landed| landed.get().cloned())
            .ok_or_else(|| Error::refused("the query has given no result"))
    };
    blocking(move || {
        // The propagator fires on this thread, and DataFusion shares its work out.
        let options = Options::default().threads(0);
        if !traced {
            return Ok((settle(&plan.start_with(options).map_err(Error::refused)?)?, None));
        }
        let network =
            propnet_provenance::rewrite(plan).start_with(options).map_err(Error::refused)?;
        Ok((settle(&network)?, network.take_journal(output)))
    })
    .await
}
