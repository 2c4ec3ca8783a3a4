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
    /// What has crossed the link in either direction.
    known: HashSet<Name>,
    /// The ledger's collection that `known` was last pruned after.
    pruned: u64,
}

impl LinkCourier {
    pub fn new(tracer: Tracer, host: &str) -> Self {
        Self { tracer, host: host.into(), peer: Peer::default() }
    }
}

impl Courier for LinkCourier {
    fn weigh(&self, stamps: &[Stamp], counted: &mut BTreeSet<Stamp>) -> usize {
        const NAME_BYTES: usize = 16;
        let (ledger, mut names) = (self.tracer.ledger(), stamps.len());
        let enter = |stamp| !self.peer.has(&ledger, stamp) && counted.insert(stamp);
        ledger.walk_back(stamps, enter, |stamp| names += 2 + ledger.parents(stamp).count());
        names * NAME_BYTES
    }

    fn pack(&mut self, stamps: &[Stamp], network: Inspector) -> Vec<u8> {
        let enclosure = self.peer.export(&mut self.tracer.ledger(), stamps, network);
        rmp_serde::to_vec(&enclosure).expect("numbers and strings can be encoded")
    }

    fn unpack(&mut self, enclosure: &[u8], places: &[Place]) -> Result<Vec<Option<Stamp>>, String> {
        let enclosure = rmp_serde::from_slice(enclosure).map_err(|error| error.to_string())?;
        self.tracer.record(|ledger| self.peer.import(ledger, enclosure, places))
    }

    fn stand_in(&mut self, place: Place) -> Stamp {
        self.tracer.record(|ledger| ledger.stand_in(place, Some(&self.host)))
    }

    fn start_afresh(&mut self) {
        self.peer.known.clear();
    }
}

impl Peer {
    fn has(&self, ledger: &Ledger, stamp: Stamp) -> bool {
        ledger.names.of(stamp).is_some_and(|name| self.known.contains(&name))
    }

    fn prune(&mut self, ledger: &Ledger) {
        if std::mem::replace(&mut self.pruned, ledger.collections) != ledger.collections {
            self.known.retain(|&name| ledger.names.stamp(name).is_some());
        }
    }

    fn export(&mut self, ledger: &mut Ledger, stamps: &[Stamp], network: Inspector) -> Enclosure {
        self.prune(ledger);
        let (mut entered, mut unsent) = (StampSet::default(), Vec::new());
        let enter = |stamp| !self.has(ledger, stamp) && entered.insert(stamp);
        ledger.walk_back(stamps, enter, |stamp| unsent.push(stamp));

        let (mut labels, mut stems) = (IndexSet::new(), IndexSet::new());
        let mut enclosure = Enclosure::default();
        for stamp in unsent {
            let name = ledger.names.give(stamp, network);
            self.known.insert(name);
            let basis = match ledger.get(stamp).basis {
                Basis::Told(source) => {
                    let stem = stems.insert_full(Arc::clone(ledger.sources.stem(source))).0;
                    SentBasis::Told { stem, record: source.record() }
                }
                Basis::Unknown => SentBasis::Unknown,
                Basis::Derived => {
                    let parents = ledger.parents(stamp).map(|parent| ledger.names.of(parent));
                    SentBasis::Derived(
                        parents.collect::<Option<_>>().expect("parents are named first"),
                    )
                }
            };
            let label = labels.insert_full(ledger.label(stamp, network)).0;
            enclosure.derivations.push((name, label, basis));
        }
        enclosure.writes = stamps.iter().map(|&stamp| ledger.names.give(stamp, network)).collect();
        (enclosure.labels, enclosure.stems) = (Vec::from_iter(labels), Vec::from_iter(stems));
        enclosure
    }

    fn import(
        &mut self,
        ledger: &mut Ledger,
        Enclosure { labels, stems, derivations, writes }: Enclosure,
        places: &[Place],
    ) -> Result<Vec<Option<Stamp>>, String> {
        if writes.len() != places.len() {
            return Err(format!("{} derivations for {} writes", writes.len(), places.len()));
        }
        self.prune(ledger);
        let labels: Vec<_> = labels.into_iter().map(|label| ledger.names.intern(label)).collect();
        for (name, label, basis) in derivations {
            let origin = Origin::Elsewhere(*labels.get(label).ok_or("a label is missing")?);
            self.known.insert(name);
            let stamp = match basis {
                SentBasis::Told { .. } if ledger.names.stamp(name).is_some() => continue,
                SentBasis::Told { stem, record } => ledger.add_told(
                    None,
                    origin,
                    stems.get(stem).filter(|stem| !stem.is_empty()).ok_or("a source is missing")?,
                    record,
                ),
                _ if standing(ledger, name).is_some() => continue,
                SentBasis::Unknown => ledger.add_stand_in(None, origin),
                SentBasis::Derived(parents) => {
                    let parents = parents.iter().map(|&parent| standing(ledger, parent));
                    let Some(parents) = parents.collect::<Option<Vec<_>>>() else { continue };
                    ledger.add_derived(None, origin, &parents)
                }
            };
            ledger.names.set(stamp, name);
        }
        let adopt = |(name, &place)| match standing(ledger, name) {
            None => Ok(None),
            Some(stamp) => match ledger.place_at(stamp, place) {
                true => Ok(Some(stamp)),
                false => Err("one derivation is given for two elements".to_owned()),
            },
        };
        writes.into_iter().zip(places).map(adopt).collect()
    }
}

fn standing(ledger: &Ledger, name: Name) -> Option<Stamp> {
    ledger.names.stamp(name).filter(|&stamp| ledger.stands(stamp))
}
