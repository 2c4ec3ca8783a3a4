//! Taking a source back, and restoring it.

use std::collections::BTreeSet;
use std::pin::Pin;

use propnet_runtime::hooks::{self, Paused, Right, Stamp};
use propnet_runtime::lattice::Once;
use propnet_runtime::{Denied, Outstanding, SourceError};

use crate::TracedNetwork;
use crate::derivations::Basis;
use crate::ledger::Ledger;
use crate::ruling::{Ruling, RulingId};

impl TracedNetwork {
    /// Takes back a source, or all the sources under a prefix, on every host. Write `.await` or
    /// [`.wait()`](propnet_runtime::Wait::wait) after it.
    ///
    /// Whatever rests on the source is dropped, and what the other sources give is worked
    /// out again. What the source tells later is kept but not believed.
    pub fn retract(&self, source: impl Into<String>) -> Retract<'_> {
        Retract {
            network: self,
            source: source.into(),
            retracts: true,
            reason: None,
            undoes: None,
            caller: None,
        }
    }

    /// Believes a source, or all the sources under a prefix, again. It is used as
    /// [`retract`](Self::retract) is.
    pub fn restore(&self, source: impl Into<String>) -> Retract<'_> {
        Retract { retracts: false, ..self.retract(source) }
    }

    /// Cancels one retraction, as though it had not been made. Unlike a [`restore`](Self::restore) of
    /// its source, this leaves every other retraction in force.
    pub fn undo(&self, retraction: &Ruling) -> Retract<'_> {
        Retract { undoes: Some(retraction.key()), ..self.restore(retraction.source()) }
    }

    /// The retractions and restores that this host has applied, oldest first.
    pub fn rulings(&self) -> Vec<Ruling> {
        self.trace.tracer.ledger().rulings.sorted()
    }
}

/// A retraction or a restore that is yet to be made.
///
/// Awaiting it makes it, and waits until the hosts within reach have settled, but no longer than
/// the network's [deadline](propnet_runtime::Options::settle_deadline).
#[derive(Debug)]
#[must_use = "nothing happens without `.await`, `.wait()` or `.detach()`"]
pub struct Retract<'a> {
    network: &'a TracedNetwork,
    source: String,
    retracts: bool,
    reason: Option<String>,
    undoes: Option<RulingId>,
    /// Who it is made for, if not this host. That one's grant has been checked.
    caller: Option<&'a str>,
}

/// A retraction or a restore was not made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RetractError {
    /// The source's name is no path.
    #[error(transparent)]
    Source(#[from] SourceError),
    /// This host has no grant for the source.
    #[error(transparent)]
    Denied(#[from] Denied),
}

impl<'a> Retract<'a> {
    pub(crate) fn for_caller(self, caller: &'a str) -> Self {
        Self { caller: Some(caller), ..self }
    }

    /// Gives a reason, which is kept in the [`Ruling`].
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Applies it on this host, and leaves the rest to go on. It blocks the thread until the
    /// propagators that are firing have returned.
    ///
    /// # Errors
    ///
    /// See [`RetractError`].
    pub fn detach(self) -> Result<Ruling, RetractError> {
        let network = self.network;
        self.make(|ruling| {
            hooks::pause(network, |paused| network.trace.tracer.ledger().apply(&[ruling], paused));
        })
    }

    /// Makes the ruling, hands it to `apply`, and publishes it.
    fn make(self, apply: impl FnOnce(Ruling)) -> Result<Ruling, RetractError> {
        let Self { network, source, retracts, reason, undoes, caller } = self;
        SourceError::check(&source)?;
        let host = match caller {
            Some(caller) => Some(caller.to_owned()),
            None => {
                hooks::check_right(network, Right::Retract, &source)?;
                hooks::inspect(network, |network| network.host().map(|host| host.to_string()))
            }
        };
        let ruling = network.trace.tracer.ledger().rulings.draft(
            source,
            retracts,
            host,
            reason,
            undoes,
            &**hooks::world(network),
        );
        apply(ruling.clone());
        let entry = network.trace.rulings.at(ruling.key());
        let told = network.source("rulings").tell(entry, Once::Value(ruling.clone()));
        told.expect("the source is a path, and every ruling is a valid value");
        Ok(ruling)
    }
}

impl<'a> IntoFuture for Retract<'a> {
    type Output = Result<Outcome, RetractError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        let network = self.network;
        Box::pin(async move {
            let ruling = self.make(|ruling| network.trace.tracer.queue(ruling))?;
            let pending = hooks::settle_reachable(network).await;
            let seen = network.read(network.trace.sightings.at(ruling.key())).is_some();
            let overruled = network.trace.tracer.ledger().rulings.overrule(&ruling);
            Ok(Outcome { ruling, seen, overruled, pending })
        })
    }
}

/// How far a retraction or a restore has got.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Its record.
    pub ruling: Ruling,
    /// Whether any host that it reached has been told anything by that source. If not, the name may
    /// be mistyped; the ruling holds all the same, should the source turn up.
    pub seen: bool,
    /// Whether another ruling says the opposite, and wins. It may be one that this host had not heard of, from
    /// a host whose clock is ahead.
    pub overruled: bool,
    /// What it is pending on: hosts out of reach, which apply it when they are back, and whatever
    /// was still busy at the deadline. `None` if it is complete.
    pub pending: Option<Outstanding>,
}

impl Ledger {
    /// Applies rulings, of which some may have been applied before.
    pub fn apply(&mut self, rulings: &[Ruling], network: &mut Paused) {
        if rulings.is_empty() {
            return;
        }
        let retracts =
            rulings.iter().any(|ruling| ruling.is_retraction() && !self.rulings.has(ruling));
        let stand_ins = if retracts { self.stand_ins.take() } else { Vec::new() };
        rulings.iter().for_each(|ruling| self.rulings.add(ruling));
        let concerned =
            rulings.iter().flat_map(|ruling| self.sources.stamps_under(ruling.source()));
        let turned = concerned.filter(|&stamp| match self.get(stamp).basis {
            Basis::Told(source) => self.source_stands(source) != self.stands(stamp),
            _ => false,
        });
        let (retracted, restored): (Vec<_>, Vec<_>) = turned.partition(|&stamp| self.stands(stamp));

        let fallen = self.resting_on(retracted.into_iter().chain(stand_ins));
        for &stamp in &fallen {
            self.derivations.fall(stamp);
        }
        restored.iter().for_each(|&stamp| self.derivations.restore(stamp));

        let gone = |stamp: Stamp| !self.stands(stamp);
        let place = |stamp: Stamp| self.get(stamp).place;
        network.forget(self.sites(&fallen).places(network.inspector()), &gone);
        network.tell_again(BTreeSet::from_iter(restored.into_iter().filter_map(place)), &gone);
        network.refresh_views();
        network.set_epoch(self.rulings.epoch());
    }
}
