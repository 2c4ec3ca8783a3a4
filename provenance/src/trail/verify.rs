//! Checking that a history is as it was written.

use std::collections::{BTreeMap, HashSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::head::Tip;
use super::{Chain, Damage, Head, Result, Sealed, Span, Trail, Version};

/// Of how many lists it is remembered that their start has been checked.
const REMEMBERED: usize = 1 << 18;

/// A history that is whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verified {
    /// How far it was checked.
    pub head: Head,
    /// How many values have been purged from it.
    pub erased: u64,
}

impl Trail {
    /// The end of every chain. All up to there outlasts a crash.
    pub fn head(&self) -> Result<Head> {
        self.sync()?;
        match self.folder {
            Some(_) => Ok(self.pen.synced.lock().head.clone()),
            None => Head::of(&*self.history),
        }
    }

    /// Checks that every record agrees with its hashes, follows from the one before, is listed where queries
    /// look for it, and has lost a value only to a purge; and that a head which was noted earlier is in there.
    ///
    /// # Errors
    ///
    /// [`Damaged`](super::TrailError::Damaged) has the first place that fails.
    pub fn verify(&self, noted: &Head) -> Result<Verified> {
        self.sync()?;
        let settled = self.settled_lengths()?;
        let mut lengths = BTreeMap::new();
        let noted_lengths = noted.0.iter().map(|(&chain, tip)| (chain, tip.length));
        for (chain, length) in
            self.history.lengths()?.into_iter().chain(settled.clone()).chain(noted_lengths)
        {
            lengths.entry(chain).and_modify(|most| *most = length.max(*most)).or_insert(length);
        }
        let mut verified = Verified { head: Head::default(), erased: 0 };
        let mut begun = HashSet::new();
        for (chain, length) in lengths.into_iter().filter(|&(_, length)| length > 0) {
            // Another writer may be in the middle of listing what is not settled.
            let listed = if self.folder.is_some() {
                length
            } else {
                settled.get(&chain).map_or(0, |at| *at)
            };
            let mut tip = Tip::default();
            while tip.length < length {
                for record in self.next_records(chain, tip, length)? {
                    tip = record.follow(tip)?;
                    if tip.length == noted.tip(chain).length && tip != noted.tip(chain) {
                        let what =
                            "it is not the one in the head, so the chain has been written anew";
                        return Err(damage(&record, what).into());
                    }
                    verified.erased += self.check_erasures(&record)?;
                    if tip.length <= listed {
                        self.check_listings(&record, &mut begun)?;
                    }
                }
            }
            verified.head.0.insert(chain, tip);
        }
        Ok(verified)
    }

    fn next_records(&self, chain: Chain, tip: Tip, length: u64) -> Result<Vec<Sealed>> {
        let mut records =
            self.history.read(chain, tip.length + 1, (length - tip.length).min(256) as usize)?;
        let unbroken =
            records.iter().zip(tip.length + 1..).take_while(|(one, at)| one.position() == *at);
        records.truncate(unbroken.count());
        match records.is_empty() {
            true => Err(Damage::new(chain, tip.length + 1, "it has been removed").into()),
            false => Ok(records),
        }
    }

    fn check_erasures(&self, record: &Sealed) -> Result<u64> {
        let subject = &record.event().subject;
        let is_justified = || record.erasures().all(|(_, write)| self.is_purged(subject, write));
        if !is_justified() {
            // Another writer may have made the purge just now.
            self.refresh(SystemTime::UNIX_EPOCH)?;
        }
        match is_justified() {
            true => Ok(record.erasures().count() as u64),
            false => {
                Err(damage(record, "a value in it has been erased, and no purge covers that")
                    .into())
            }
        }
    }

    fn check_listings(&self, record: &Sealed, begun: &mut HashSet<[u8; 20]>) -> Result<()> {
        // Each host that notices an expiry or a ruling may record it, and one of those is listed.
        let is_it = |found: Sealed| {
            found.tip() == record.tip() || !record.has_values() && found.event() == record.event()
        };
        for topic in record.topics() {
            // Finding a listing checks it. A false one is the first of its list, or follows another.
            let two = Span { limit: 2, ..Span::new(record.version(), Version::LAST) };
            if !self.history.find(&topic, two)?.into_iter().next().is_some_and(is_it) {
                return Err(damage(record, "it is in its chain, but is hidden from queries").into());
            }
            if begun.len() == REMEMBERED {
                begun.clear();
            }
            if begun.insert(topic.digest()) {
                self.history.find(&topic, Span { limit: 1, ..Span::ALL })?;
            }
        }
        Ok(())
    }
}

fn damage(record: &Sealed, what: &str) -> Damage {
    Damage::new(record.chain(), record.position(), what)
}
