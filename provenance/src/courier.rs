//! How provenance crosses a link.
//!
//! A mirrored write goes with the derivations of all its ancestors, but for those that the peer is
//! known to have. The peer takes the write only if it then holds them all. So it can explain the
//! write, and take it back, without the host that made it.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashSet;
use indexmap::IndexSet;
use propnet_runtime::hooks::{Courier, Inspector, Place, Stamp};
use serde::{Deserialize, Serialize};

use crate::derivations::{Basis, Origin};
use crate::ledger::{Ledger, StampSet};
use crate::names::{Label, Name};
use crate::tracer::Tracer;

/// Changing this needs a new version in the provenance cell's signature.
#[derive(Default, Serialize, Deserialize)]
struct Enclosure {
    labels: Vec<Label>,
    stems: Vec<Arc<str>>,
    /// Each after its parents: its name, the position of its label, and its basis.
    derivations: Vec<(Name, usize, SentBasis)>,
    /// The derivation of each of the parcel's writes.
    writes: Vec<Name>,
}

#[derive(Serialize, Deserialize)]
enum SentBasis {
    #[serde(rename = "t")]
    Told { stem: usize, record: Option<u64> },
    #[serde(rename = "d")]
    Derived(Vec<Name>),
    #[serde(rename = "u")]
    Unknown,
}

pub(crate) struct LinkCourier {
    tracer: Tracer,
    host: Arc<str>,
    peer: Peer,
}

#[derive(Default)]
struct Peer {
    /// What has crossed the link in either direction: since the last pruning, and before.
    recent: HashSet<Name>,
    earlier: HashSet<Name>,
}

impl LinkCourier {
    pub fn new(tracer: Tracer, host: &str) -> Self {
        Self { tracer, host: host.into(), peer: Peer::default() }
    }
}

impl Courier for LinkCourier {
    fn weigh(&self, stamps: &[Stamp], counted: &mut BTreeSet<Stamp>) -> usize {
        const NAME_BYTES: usize = 16;
        self.tracer.record(|ledger| {
            let enter = |ledger: &_, stamp| !self.peer.has(ledger, stamp) && counted.insert(stamp);
            let unsent = ledger.ancestry(stamps, enter).into_iter();
            let names = unsent.map(|stamp| 2 + ledger.parents(stamp).count());
            (stamps.len() + names.sum::<usize>()) * NAME_BYTES
        })
    }

    fn pack(&mut self, stamps: &[Stamp], network: Inspector) -> Vec<u8> {
        let enclosure = self.peer.export(&mut self.tracer.ledger(), stamps, network);
        rmp_serde::to_vec(&enclosure).expect("numbers and strings can be encoded")
    }

    fn unpack(&mut self, enclosure: &[u8], places: &[Place]) -> Result<Vec<Option<Stamp>>, String> {
        let mut enclosure = decode(enclosure)?;
        let writes = std::mem::take(&mut enclosure.writes);
        if writes.len() != places.len() {
            return Err(format!("{} derivations for {} writes", writes.len(), places.len()));
        }
        self.tracer.record(|ledger| {
            self.peer.import(ledger, enclosure)?;
            writes
                .into_iter()
                .zip(places)
                .map(|(name, &place)| adopt(ledger, name, place))
                .collect()
        })
    }

    fn overhear(&mut self, enclosure: &[u8]) -> Result<(), String> {
        let mut enclosure = decode(enclosure)?;
        // They are from before a ruling, which may have felled them.
        enclosure.derivations.retain(|(.., basis)| !matches!(basis, SentBasis::Unknown));
        self.tracer.record(|ledger| self.peer.import(ledger, enclosure))
    }

    fn stand_in(&mut self, place: Place) -> Stamp {
        self.tracer.record(|ledger| ledger.stand_in(place, Some(&self.host)))
    }

    fn start_afresh(&mut self) {
        self.peer = Peer::default();
    }
}

impl Peer {
    fn has(&self, ledger: &Ledger, stamp: Stamp) -> bool {
        let is_known = |name| self.recent.contains(&name) || self.earlier.contains(&name);
        ledger.names.of(stamp).is_some_and(is_known)
    }

    /// Forgets the names that the ledger no longer has, unless they are recent. Those may be in the
    /// store, and be all that keeps a long chain from being sent again.
    fn prune(&mut self, ledger: &Ledger) {
        if self.recent.len() >= ledger.derivations.len().max(crate::collect::SMALLEST) {
            self.earlier.retain(|&name| ledger.names.stamp(name).is_some());
            self.earlier.extend(self.recent.drain());
        }
    }

    fn export(&mut self, ledger: &mut Ledger, stamps: &[Stamp], network: Inspector) -> Enclosure {
        self.prune(ledger);
        let mut entered = StampSet::default();
        let unsent = ledger
            .ancestry(stamps, |ledger, stamp| !self.has(ledger, stamp) && entered.insert(stamp));

        let (mut labels, mut stems) = (IndexSet::new(), IndexSet::new());
        let mut enclosure = Enclosure::default();
        for stamp in unsent {
            let name = ledger.names.give(stamp, network);
            self.recent.insert(name);
            let basis = match ledger.get(stamp).basis {
                Basis::Told(source) => {
                    let stem = stems.insert_full(Arc::clone(ledger.sources.stem(source))).0;
                    SentBasis::Told { stem, record: source.record() }
                }
                Basis::Unknown => SentBasis::Unknown,
                Basis::Derived => SentBasis::Derived(ledger.parent_names(stamp)),
            };
            let label = labels.insert_full(ledger.label(stamp, network)).0;
            enclosure.derivations.push((name, label, basis));
        }
        enclosure.writes = stamps.iter().map(|&stamp| ledger.names.give(stamp, network)).collect();
        (enclosure.labels, enclosure.stems) = (Vec::from_iter(labels), Vec::from_iter(stems));
        enclosure
    }

    fn import(&mut self, ledger: &mut Ledger, enclosure: Enclosure) -> Result<(), String> {
        let Enclosure { labels, stems, derivations, .. } = enclosure;
        self.prune(ledger);
        let labels: Vec<_> = labels.into_iter().map(|label| ledger.names.intern(label)).collect();
        for (name, label, basis) in derivations {
            let origin = Origin::Elsewhere(*labels.get(label).ok_or("a label is missing")?);
            self.recent.insert(name);
            let stamp = match basis {
                SentBasis::Told { .. } if ledger.names.stamp(name).is_some() => continue,
                SentBasis::Told { stem, record } => ledger.add_told(
                    origin,
                    stems.get(stem).filter(|stem| !stem.is_empty()).ok_or("a source is missing")?,
                    record,
                ),
                _ if ledger.names.stamp(name).is_some_and(|stamp| ledger.stands(stamp)) => continue,
                SentBasis::Unknown => ledger.add_stand_in(None, origin),
                SentBasis::Derived(parents) => {
                    let parents = parents.iter().map(|&parent| standing(ledger, parent));
                    let Some(parents) = parents.collect::<Option<Vec<_>>>() else { continue };
                    ledger.add_derived(None, origin, &parents)
                }
            };
            // One that has fallen gives its name up, or it would fell this one once it is saved.
            if let Some(fallen) = ledger.names.stamp(name).filter(|&old| !ledger.is_stored(old)) {
                ledger.names.take(fallen);
            }
            ledger.names.set(stamp, name);
        }
        Ok(())
    }
}

fn decode(enclosure: &[u8]) -> Result<Enclosure, String> {
    rmp_serde::from_slice(enclosure).map_err(|error| error.to_string())
}

/// The stamp for a write to `place`, if its derivation is here and stands.
fn adopt(ledger: &mut Ledger, name: Name, place: Place) -> Result<Option<Stamp>, String> {
    let Some(stamp) = standing(ledger, name) else { return Ok(None) };
    if ledger.get(stamp).place.is_none() {
        ledger.remember(stamp);
    }
    match ledger.place_at(stamp, place) {
        true => Ok(Some(stamp)),
        false => Err("one derivation is given for two elements".to_owned()),
    }
}

fn standing(ledger: &mut Ledger, name: Name) -> Option<Stamp> {
    let stamp = ledger.names.stamp(name).or_else(|| ledger.look_up(name));
    stamp.filter(|&stamp| ledger.stands(stamp))
}
