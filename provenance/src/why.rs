//! From a value back to its sources.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexSet;
use propnet_runtime::hooks::{self, Inspector, Place, Stamp, ViewReads};
use propnet_runtime::{Element, Target};

use crate::archive::HistoryKey;
use crate::derivations::Basis;
use crate::ledger::StampSet;
use crate::names::Label;
use crate::tracer::Tracer;
use crate::{Cause, Explanation, Finding, Step, TracedNetwork};

impl TracedNetwork {
    /// Explains the value of a cell, a view or one key, from this host's own records.
    ///
    /// Keyed operators are traced to the record, and closures to all that they read. A view is
    /// explained by its inputs as they are now, so settle first.
    pub fn why(&self, element: impl Element) -> Explanation {
        hooks::inspect(self, |network| self.explain(network.locate(element), network))
    }

    /// Explains every write that an element has had on this host. The roots are those writes, oldest
    /// first. Without [`Tracing::with_history`](crate::Tracing::with_history), it has only those that
    /// have not been dropped yet, in no order. Unless the history is in a store, it looks at
    /// every derivation.
    pub fn history(&self, element: impl Target) -> Explanation {
        hooks::inspect(self, |network| {
            let (place, mut inquiry) = (network.locate(element), self.inquiry(network));
            let key = HistoryKey::of(place, network);
            let writes = self.trace.tracer.record(|ledger| ledger.writes_to(place, key));
            let roots = inquiry.add_writes(&writes);
            inquiry.finish(Finding::at(place, network), None, roots)
        })
    }

    pub(crate) fn explain(&self, place: Place, network: Inspector) -> Explanation {
        let mut inquiry = self.inquiry(network);
        let roots = inquiry.explain(place);
        inquiry.finish(Finding::at(place, network), Some(place), roots)
    }

    pub(crate) fn explain_all(
        &self,
        cell: Arc<str>,
        places: &[Place],
        network: Inspector,
    ) -> Explanation {
        let mut inquiry = self.inquiry(network);
        let roots = distinct(places.iter().flat_map(|&place| inquiry.explain(place)));
        inquiry.finish(Finding { cell, key: None, value: None }, None, roots)
    }

    fn inquiry<'a>(&'a self, network: Inspector<'a>) -> Inquiry<'a> {
        Inquiry {
            network,
            tracer: &self.trace.tracer,
            steps: Vec::new(),
            of_stamp: HashMap::default(),
            of_place: HashMap::default(),
            places: Vec::new(),
        }
    }
}

struct Inquiry<'a> {
    network: Inspector<'a>,
    tracer: &'a Tracer,
    steps: Vec<Step>,
    of_stamp: HashMap<Stamp, usize>,
    /// The steps that make up each element explained so far.
    of_place: HashMap<Place, Vec<usize>>,
    /// The writes whose keys and values can be looked up here.
    places: Vec<(Place, Stamp)>,
}

impl Inquiry<'_> {
    fn explain(&mut self, subject: Place) -> Vec<usize> {
        let mut stack = vec![(subject, None)];
        while let Some((place, reads)) = stack.pop() {
            if self.of_place.contains_key(&place) {
                continue;
            }
            let steps = if let Some(reads) = reads {
                vec![self.add_result(place, reads)]
            } else if let Some(reads) = self.network.view_reads(place) {
                let inputs = Vec::from_iter(reads.present.iter().rev().map(|&input| (input, None)));
                stack.push((place, Some(reads)));
                stack.extend(inputs);
                continue;
            } else {
                self.add_writes(&self.network.stamps(place))
            };
            self.of_place.insert(place, steps);
        }
        self.of_place.remove(&subject).unwrap_or_default()
    }

    /// Adds the step for a view's result, whose inputs have theirs.
    fn add_result(&mut self, place: Place, reads: ViewReads) -> usize {
        let network = self.network;
        let from = distinct(reads.present.iter().flat_map(|input| &self.of_place[input]).copied());
        let searched =
            reads.searched.iter().map(|&cell| Arc::clone(network.cell_name(cell))).collect();
        let cause = Cause::Viewed { from, searched };
        self.steps.push(Step {
            written: Finding::at(place, network),
            host: network.host(),
            cause,
            retracted: false,
        });
        self.steps.len() - 1
    }

    /// Adds the steps for some writes and their ancestors, and gives those of the writes.
    fn add_writes(&mut self, stamps: &[Stamp]) -> Vec<usize> {
        let mut entered = StampSet::default();
        let enter = |_: &_, stamp| !self.of_stamp.contains_key(&stamp) && entered.insert(stamp);
        let new = self.tracer.record(|ledger| ledger.ancestry(stamps, enter));
        let ledger = self.tracer.ledger();
        for stamp in new {
            let Label { host, cell, propagator } = ledger.label(stamp, self.network);
            let cause = match ledger.get(stamp).basis {
                Basis::Told(source) => Cause::Told { source: ledger.sources.path(source) },
                Basis::Unknown => {
                    Cause::Unknown { source: format!("via/{}", host.as_deref().unwrap_or("local")) }
                }
                Basis::Derived => Cause::Derived {
                    propagator: propagator.unwrap_or_default(),
                    from: distinct(ledger.parents(stamp).map(|parent| self.of_stamp[&parent])),
                },
            };
            if ledger.get(stamp).is_one_write() {
                self.places.extend(ledger.get(stamp).place.map(|place| (place, stamp)));
            }
            self.of_stamp.insert(stamp, self.steps.len());
            self.steps.push(Step {
                written: Finding { cell, key: None, value: None },
                host,
                cause,
                retracted: !ledger.stands(stamp),
            });
        }
        distinct(stamps.iter().map(|stamp| self.of_stamp[stamp]))
    }

    /// Fills in keys and values, which cannot be read while the ledger is locked.
    fn finish(mut self, subject: Finding, place: Option<Place>, roots: Vec<usize>) -> Explanation {
        self.places.sort_unstable();
        for writes in self.places.chunk_by(|a, b| a.0 == b.0) {
            let place = writes[0].0;
            let (key, mut values) =
                (self.network.key(place), HashMap::from_iter(self.network.writes(place)));
            for (_, stamp) in writes {
                let written = &mut self.steps[self.of_stamp[stamp]].written;
                (written.key, written.value) = (key.clone(), values.remove(stamp));
            }
        }
        Explanation { subject, roots, steps: self.steps, place }
    }
}

fn distinct(steps: impl Iterator<Item = usize>) -> Vec<usize> {
    Vec::from_iter(IndexSet::<_, foldhash::fast::FixedState>::from_iter(steps))
}
