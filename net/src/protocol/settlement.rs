//! Finding out that all hosts have settled.
//!
//! The hosts of one round report at different moments, between which links may come and go.
//! But all reports of one round come before all of the next. If two rounds are equal, no host sent
//! or received anything between its two reports, so at the moment between the rounds all were idle
//! and nothing was in flight.

use std::sync::{Arc, OnceLock};
use std::task::Waker;

use propnet_runtime::Outstanding;

use super::Node;
use super::census::{Census, Report};
use super::message::Serial;
use super::wave::Asker;

/// One wait for all hosts to settle.
#[derive(Debug, Default)]
pub struct Settlement {
    round: Option<(Serial, Arc<OnceLock<Vec<Report>>>)>,
    /// The last round, if it found no work.
    quiet: Option<Census>,
    /// Whether it did find some, which `outstanding` then names.
    found_work: bool,
    outstanding: Outstanding,
}

/// How far a [`Settlement`] has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// A round is under way. The waker is woken when it is done.
    Asking,
    /// A round has found work. Poll again after a pause.
    Busy,
    /// The hosts within reach have settled. Poll again to wait for the others.
    Quiet,
}

impl Settlement {
    /// Starts a round, or looks at the one under way.
    pub fn poll(&mut self, node: &mut Node, waker: &Waker) -> Progress {
        loop {
            let (id, answer) = self.round.get_or_insert_with(|| {
                let (id, answer) = (node.next_serial(), Arc::default());
                node.start_wave(
                    id,
                    Asker::Here { answer: Arc::clone(&answer), waker: waker.clone() },
                );
                (id, answer)
            });
            let Some(reports) = answer.get() else {
                let id = *id;
                self.keep_waiting(node, id, waker);
                return Progress::Asking;
            };
            let census = Census::new(reports);
            (self.round, self.outstanding) = (None, census.outstanding(&node.name, &node.roster));
            self.found_work = !self.outstanding.busy.is_empty();
            if self.found_work {
                self.quiet = None;
                return Progress::Busy;
            }
            if self.quiet.as_ref() == Some(&census) {
                return Progress::Quiet;
            }
            self.quiet = Some(census);
        }
    }

    /// What the last round found, or else the hosts that have not answered the current one.
    pub fn outstanding(&self) -> &Outstanding {
        &self.outstanding
    }

    /// Once it is [quiet](Progress::Quiet), the hosts that have settled at another epoch. Links lead
    /// to them, but only through hosts that have none.
    pub fn out_of_step(&self, node: &Node) -> Vec<String> {
        self.quiet.iter().flat_map(|census| census.out_of_step_with(&node.name)).cloned().collect()
    }

    fn keep_waiting(&mut self, node: &mut Node, id: Serial, latest: &Waker) {
        let Some(wave) = node.waves.get_mut(&id) else { return };
        if let Asker::Here { waker, .. } = &mut wave.asker {
            waker.clone_from(latest);
        }
        if !self.found_work {
            let silent = wave.awaited.iter().map(|link| &node.links[link].peer);
            self.outstanding.busy =
                silent.map(|peer| format!("host {peer} or one beyond it")).collect();
        }
    }
}
