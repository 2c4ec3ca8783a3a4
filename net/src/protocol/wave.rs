//! Collecting a report from every host that links lead to.
//!
//! A host that gets a probe passes it on along its other links, and echoes once those have, with
//! their reports and its own. A probe that it has already is echoed at once, empty. A link that
//! ends counts as an empty echo; the [census](super::census) then shows that a host is missing.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use propnet_runtime::hooks;

use super::census::Report;
use super::message::{Message, Serial};
use super::{LinkError, LinkId, Node};

/// How many waves a host takes part in at a time.
const MAX_WAVES: usize = 1 << 16;

pub(super) struct Wave {
    pub asker: Asker,
    /// The links whose echoes are still to come.
    pub awaited: BTreeSet<LinkId>,
    reports: Vec<Report>,
}

pub(super) enum Asker {
    Peer(LinkId),
    Here { answer: Arc<OnceLock<Vec<Report>>>, waker: Waker },
}

impl Node {
    pub(super) fn start_wave(&mut self, id: Serial, asker: Asker) {
        let mut awaited = BTreeSet::new();
        for (&onward, link) in &mut self.links {
            if link.is_up() && !matches!(asker, Asker::Peer(from) if from == onward) {
                link.send(Message::Probe(id));
                awaited.insert(onward);
            }
        }
        self.waves.insert(id, Wave { asker, awaited, reports: Vec::new() });
        self.finish_wave(id);
    }

    pub(super) fn handle_probe(&mut self, from: LinkId, id: Serial) -> Result<(), LinkError> {
        if self.waves.contains_key(&id) {
            self.link(from).send(Message::Echo(id, Vec::new()));
        } else if self.waves.len() < MAX_WAVES {
            self.start_wave(id, Asker::Peer(from));
        } else {
            return Err(LinkError::TooLarge { what: "unanswered probes", limit: MAX_WAVES });
        }
        Ok(())
    }

    pub(super) fn handle_echo(&mut self, from: LinkId, id: Serial, reports: Vec<Report>) {
        if let Some(wave) = self.waves.get_mut(&id)
            && wave.awaited.remove(&from)
        {
            wave.reports.extend(reports);
            self.finish_wave(id);
        }
    }

    pub(super) fn abandon_waves(&mut self, link: LinkId) {
        for id in Vec::from_iter(self.waves.keys().copied()) {
            self.handle_echo(link, id, Vec::new());
        }
    }

    /// Answers the asker, if no echo is still to come.
    fn finish_wave(&mut self, id: Serial) {
        let done = self.waves.extract_if(id..=id, |_, wave| wave.awaited.is_empty()).next();
        let Some((_, Wave { asker, mut reports, .. })) = done else { return };
        reports.push(self.report());
        match asker {
            Asker::Peer(link) => {
                if let Some(link) = self.links.get_mut(&link) {
                    link.send(Message::Echo(id, reports));
                }
            }
            Asker::Here { answer, waker } => {
                answer.get_or_init(|| reports);
                waker.wake();
            }
        }
    }

    fn report(&self) -> Report {
        // The network is asked first: a firing fills the links' inboxes before it ends.
        let busy = hooks::busy(&self.network);
        Report {
            host: self.name.clone(),
            incarnation: self.serial.incarnation,
            epoch: hooks::epoch(&self.network),
            busy,
            links: self.links.values().filter_map(|link| link.tally()).collect(),
            unlinked: self.unlinked(),
        }
    }
}
