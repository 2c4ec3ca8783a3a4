//! Taking a source back, and restoring it.

use std::collections::BTreeSet;
use std::pin::Pin;

use propnet_runtime::hooks::{self, Paused, Right, Stamp, Stamper};
use propnet_runtime::lattice::Once;
use propnet_runtime::{Denied, Outstanding, SourceError};

use crate::TracedNetwork;
use crate::derivations::Basis;
use crate::ledger::Ledger;
use crate::reach::Shelved;
use crate::ruling::{Decision, Motion, Ruling};

impl TracedNetwork {
    /// Takes back a source, or all the sources under a prefix, on every host. Write `.await` or
    /// [`.wait()`](propnet_runtime::Wait::wait) after it.
    ///
    /// Whatever rests on the source is dropped, and what the other sources give is worked
    /// out again. What the source tells later is kept but not believed.
    pub fn retract(&self, source: impl Into<String>) -> Retract<'_> {
        Retract::new(self, Motion::new(source.into(), Decision::Retract))
    }

    /// Believes a source, or all the sources under a prefix, again. It is used as
    /// [`retract`](Self::retract) is.
    pub fn restore(&self, source: impl Into<String>) -> Retract<'_> {
        Retract::new(self, Motion::new(source.into(), Decision::Restore))
    }

    /// Cancels one retraction, as though it had not been made. Unlike a [`restore`](Self::restore) of
    /// its source, this leaves every other retraction in force.
    pub fn undo(&self, retraction: &Ruling) -> Retract<'_> {
        Retract::new(self, Motion::after(retraction, Decision::Restore))
    }

    /// The retractions, restores and purges that this host has applied, oldest first.
    pub fn rulings(&self) -> Vec<Ruling> {
        self.trace.tracer.ledger().rulings.sorted()
    }

    pub(crate) fn apply(&self, rulings: &[Ruling]) {
        hooks::pause(self, |paused| self.trace.tracer.ledger().apply(rulings, paused));
    }

    /// Lets the other hosts hear of some rulings.
    pub(crate) fn publish(&self, rulings: impl IntoIterator<Item = Ruling>) {
        let entries = rulings.into_iter().map(|ruling| (ruling.key(), Once::Value(ruling)));
        let told = self.source("rulings").tell_all(self.trace.rulings, entries);
        told.expect("the source is a path, and every ruling is a valid value");
    }
}

/// A retraction, a restore or a purge that is yet to be made.
///
/// Awaiting it makes it, and waits until the hosts within reach have settled, but no longer than
/// the network's [deadline](propnet_runtime::Options::settle_deadline).
#[derive(Debug)]
#[must_use = "nothing happens without `.await`, `.wait()` or `.detach()`"]
pub struct Retract<'a> {
    network: &'a TracedNetwork,
    motion: Motion,
    /// Who it is made for, if not this host. That one's grant has been checked.
    caller: Option<&'a str>,
}

/// A retraction, a restore or a purge was not made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RetractError {
    /// The source's name is no path.
    #[error(transparent)]
    Source(#[from] SourceError),
    /// This host has no grant for the source.
    #[error(transparent)]
    Denied(#[from] Denied),
    /// A purge would erase this source, which is believed.
    #[error("the source {0:?} is not retracted; only what is retracted can be purged")]
    NotRetracted(String),
    /// This source cannot be restored.
    #[error("the source {0:?} has been purged, which is final")]
    Purged(String),
}

impl<'a> Retract<'a> {
    pub(crate) fn new(network: &'a TracedNetwork, motion: Motion) -> Self {
        Self { network, motion, caller: None }
    }

    pub(crate) fn for_caller(self, caller: &'a str) -> Self {
        Self { caller: Some(caller), ..self }
    }

    /// Gives a reason, which is kept in the [`Ruling`].
    pub fn because(mut self, reason: impl Into<String>) -> Self {
        self.motion.reason = Some(reason.into());
        self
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
            network.apply(&[ruling]);
            network.trace.tracer.after_upkeep();
        })
    }

    /// The grant that it takes.
    pub(crate) fn right(&self) -> Right {
        self.motion.decision.right()
    }

    /// Makes the ruling, hands it to `apply`, and publishes it.
    fn make(self, apply: impl FnOnce(Ruling)) -> Result<Ruling, RetractError> {
        let Self { network, motion, caller } = self;
        SourceError::check(&motion.source)?;
        let host = match caller {
            Some(caller) => Some(caller.to_owned()),
            None => {
                hooks::check_right(network, motion.decision.right(), &motion.source)?;
                hooks::inspect(network, |network| network.host().map(|host| host.to_string()))
            }
        };
        let mut ledger = network.trace.tracer.ledger();
        ledger.rulings.check(&motion)?;
        let ruling = ledger.rulings.draft(motion, host, &**hooks::world(network));
        drop(ledger);
        apply(ruling.clone());
        network.publish([ruling.clone()]);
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

/// How far a retraction, a restore or a purge has got.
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
        let rulings = Vec::from_iter(rulings.iter().filter(|ruling| !self.rulings.has(ruling)));
        if rulings.is_empty() {
            return;
        }
        let retracts = rulings.iter().any(|ruling| ruling.is_retraction());
        let stand_ins = if retracts { self.stand_ins.take() } else { Vec::new() };
        rulings.iter().for_each(|ruling| self.rulings.add(ruling));
        let shelved = self.entries().map(|entries| {
            rulings.iter().for_each(|ruling| entries.put_ruling(ruling));
            let prefixes = rulings.iter().map(|ruling| ruling.source());
            let is_retracted = |source: &str| !self.rulings.let_stand(source);
            let found = Shelved::find(&entries, prefixes, is_retracted, retracts);
            found.inspect(|found| found.fell(&entries))
        });
        let concerned =
            rulings.iter().flat_map(|ruling| self.sources.stamps_under(ruling.source()));
        let turned = concerned.filter(|&stamp| match self.get(stamp).basis {
            Basis::Told(source) => self.source_stands(source) != self.stands(stamp),
            _ => false,
        });
        let (retracted, restored): (Vec<_>, Vec<_>) = turned.partition(|&stamp| self.stands(stamp));

        let fallen = self.resting_on(retracted.into_iter().chain(stand_ins), shelved.as_ref());
        for &stamp in &fallen {
            self.derivations.fall(stamp);
        }
        restored.iter().for_each(|&stamp| self.derivations.restore(stamp));

        let gone = |stamp: Stamp| !self.stands(stamp);
        let place = |stamp: Stamp| self.get(stamp).place;
        network.forget(self.sites(&fallen).places(network.inspector()), &gone);
        network.tell_again(BTreeSet::from_iter(restored.into_iter().filter_map(place)), &gone);
        let purges = rulings.iter().filter(|ruling| ruling.is_purge());
        let purged = Vec::from_iter(purges.map(|ruling| ruling.source()));
        if !purged.is_empty() {
            self.erase(&purged, network);
        }
        network.refresh_views();
        network.set_epoch(self.rulings.epoch());
    }
}
