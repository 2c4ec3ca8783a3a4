//! Taking a source back, and restoring it.

use std::collections::BTreeSet;
use std::pin::Pin;

use propnet_runtime::hooks::{self, Paused, Stamp};
use propnet_runtime::lattice::Once;
use propnet_runtime::{Outstanding, SourceError};

use crate::TracedNetwork;
use crate::ledger::{Basis, Ledger};
use crate::ruling::Ruling;

impl TracedNetwork {
    /// Takes back a source, or all the sources under a prefix, on every host. Write `.await` or
    /// [`.wait()`](propnet_runtime::Wait::wait) after it.
    ///
    /// Whatever rests on the source is dropped, and what the other sources give is worked
    /// out again. What the source tells later is kept but not believed.
    pub fn retract(&self, source: impl Into<String>) -> Retract<'_> {
        Retract { network: self, source: source.into(), retracts: true, reason: None }
    }

    /// Believes a source, or all the sources under a prefix, again. It is used as
    /// [`retract`](Self::retract) is.
    pub fn restore(&self, source: impl Into<String>) -> Retract<'_> {
        Retract { retracts: false, ..self.retract(source) }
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
}

impl Retract<'_> {
    /// Gives a reason, which is kept in the [`Ruling`].
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Applies it on this host, and leaves the rest to go on. It blocks the thread until the
    /// propagators that are firing have returned.
    ///
    /// # Errors
    ///
    /// If the source is no path.
    pub fn detach(self) -> Result<Ruling, SourceError> {
        let network = self.network;
        self.make(|ruling| {
            hooks::pause(network, |paused| network.trace.tracer.ledger().apply(&[ruling], paused));
        })
    }

    /// Makes the ruling, hands it to `apply`, and publishes it.
    fn make(self, apply: impl FnOnce(Ruling)) -> Result<Ruling, SourceError> {
        let Self { network, source, retracts, reason } = self;
        SourceError::check(&source)?;
        let host = hooks::inspect(network, |network| network.host().map(|host| host.to_string()));
        let ruling = network.trace.tracer.ledger().rulings.draft(source, retracts, host, reason);
        apply(ruling.clone());
        let entry = network.trace.rulings.at(ruling.id());
        let told = network.source("rulings").tell(entry, Once::Value(ruling.clone()));
        told.expect("the source is a path, and every ruling is a valid value");
        Ok(ruling)
    }
}

impl<'a> IntoFuture for Retract<'a> {
    type Output = Result<Outcome, SourceError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        let network = self.network;
        Box::pin(async move {
            let ruling = self.make(|ruling| network.trace.tracer.queue(ruling))?;
            let pending = hooks::settle_reachable(network).await;
            let seen = network.read(network.trace.sightings.at(ruling.id())).is_some();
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
    /// Whether a later ruling says the opposite. It may be one that this host had not heard of, from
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
        rulings.iter().for_each(|ruling| self.rulings.add(ruling));
        let concerned =
            rulings.iter().flat_map(|ruling| self.sources.stamps_under(ruling.source()));
        let turned = concerned.filter(|&stamp| match self[stamp].basis {
            Basis::Told(source) => self.source_stands(source) != self[stamp].stands,
            Basis::Derived { .. } => false,
        });
        let (retracted, restored): (Vec<_>, Vec<_>) = turned.partition(|&stamp| self[stamp].stands);

        let fallen = self.resting_on(retracted);
        for &stamp in &fallen {
            (self[stamp].stands, self[stamp].last_use) = (false, None);
        }
        restored.iter().for_each(|&stamp| self[stamp].stands = true);

        let gone = |stamp: Stamp| !self[stamp].stands;
        let place = |stamp: Stamp| self[stamp].place;
        network.forget(BTreeSet::from_iter(fallen.into_iter().filter_map(place)), &gone);
        network.tell_again(BTreeSet::from_iter(restored.into_iter().filter_map(place)), &gone);
        network.refresh_views();
        network.set_epoch(self.rulings.epoch());
    }
}
