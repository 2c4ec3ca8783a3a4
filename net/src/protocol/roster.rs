//! The hosts that belong together, as a lattice that every link mirrors.
//!
//! It also finds two processes that run under one name. Each run of a host claims its name, over
//! whichever run it has heard of. A run that finds a claim over itself knows that the other has
//! acted since it started, and so is no earlier run.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::LinkError;

const MAX_HOSTS: usize = 1 << 14;

/// That of a DNS name.
const MAX_NAME: usize = 253;

/// How often one run claims its name. Three runs under one name would otherwise never stop.
const MAX_CLAIMS: u32 = 64;

/// Whether a host belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Standing {
    /// `settle` waits for it, and a retraction is pending while it is out of reach.
    Member,
    /// Nothing waits for it. It is a member again once it starts and links.
    Left,
    /// Nothing waits for it, and no host links to it or answers it.
    ShutOut,
}

/// What is known of one name. Entries merge by the greater of each field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Entry {
    /// How often it has joined or left, and how often it has been shut out or admitted. So each is
    /// odd while it holds. A name that is shut out need never have joined.
    moves: u64,
    bans: u64,
    claim: Claim,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Claim {
    count: u64,
    /// The incarnation that makes it, and the one whose claim it replaces.
    by: u64,
    over: u64,
    /// Whether those two have been found to run at the same time.
    shared: bool,
}

impl Entry {
    fn standing(self) -> Option<Standing> {
        match (self.bans % 2, self.moves % 2) {
            (1, _) => Some(Standing::ShutOut),
            (_, 1) => Some(Standing::Member),
            _ => (self.moves > 0).then_some(Standing::Left),
        }
    }
}

pub(super) struct Roster {
    entries: BTreeMap<String, Entry>,
    own_name: String,
    incarnation: u64,
    claims: u32,
    is_leaving: bool,
    /// The names whose entries have changed, and those newly found shared, for the node to take.
    pub changed: Vec<String>,
    pub shared: Vec<String>,
}

impl Roster {
    pub fn new(own_name: &str, incarnation: u64) -> Self {
        let claim = Claim { count: 1, by: incarnation, ..Claim::default() };
        Self {
            entries: BTreeMap::from([(own_name.to_owned(), Entry { moves: 1, bans: 0, claim })]),
            own_name: own_name.to_owned(),
            incarnation,
            claims: 0,
            is_leaving: false,
            changed: Vec::new(),
            shared: Vec::new(),
        }
    }

    pub fn entry(&self, name: &str) -> Entry {
        self.entries.get(name).copied().unwrap_or_default()
    }

    pub fn standing(&self, name: &str) -> Option<Standing> {
        self.entry(name).standing()
    }

    pub fn standings(&self) -> impl Iterator<Item = (&String, Standing)> {
        self.entries.iter().filter_map(|(name, entry)| Some((name, entry.standing()?)))
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, Entry)> {
        self.entries.iter().map(|(name, entry)| (name, *entry))
    }

    /// Whether two incarnations are known to run at the same time under this name.
    pub fn are_twins(&self, name: &str, [a, b]: [u64; 2]) -> bool {
        let Claim { by, over, shared, .. } = self.entry(name).claim;
        shared && ([by, over] == [a, b] || [by, over] == [b, a])
    }

    /// What outlasts a restart. A claim must not, or a run would take its own past for a twin.
    pub fn save(&self) -> Vec<u8> {
        let counts = self.entries.iter().map(|(name, entry)| (name, entry.moves, entry.bans));
        rmp_serde::to_vec(&Vec::from_iter(counts)).expect("numbers and strings can be encoded")
    }

    /// Merges what an earlier run has saved.
    pub fn load(&mut self, saved: &[u8]) -> Result<(), LinkError> {
        let counts: Vec<(String, u64, u64)> = super::frame::decode(saved)?;
        counts.into_iter().try_for_each(|(name, moves, bans)| {
            self.merge(&name, Entry { moves, bans, ..Entry::default() }).map(drop)
        })
    }

    /// Adds a member, unless the name has joined before.
    pub fn add(&mut self, name: &str) {
        let entry = self.entry(name);
        self.set(name, Entry { moves: entry.moves.max(1), ..entry });
    }

    pub fn leave(&mut self) {
        self.is_leaving = true;
        let name = self.own_name.clone();
        self.set(&name, self.answer(self.entry(&name)));
    }

    pub fn set_shut_out(&mut self, name: &str, shut_out: bool) {
        let entry = self.entry(name);
        self.set(name, Entry { bans: with_parity(entry.bans, shut_out), ..entry });
    }

    /// Merges a peer's entry, and says whether the peer then lacks something of this host's.
    pub fn merge(&mut self, name: &str, other: Entry) -> Result<bool, LinkError> {
        if name.len() > MAX_NAME {
            return Err(LinkError::TooLarge { what: "bytes in a host's name", limit: MAX_NAME });
        }
        if self.entries.len() >= MAX_HOSTS && !self.entries.contains_key(name) {
            return Err(LinkError::TooLarge { what: "hosts", limit: MAX_HOSTS });
        }
        let held = self.entry(name);
        let mut merged = Entry {
            moves: held.moves.max(other.moves),
            bans: held.bans.max(other.bans),
            claim: held.claim.max(other.claim),
        };
        if name == self.own_name {
            let answered = self.answer(merged);
            self.claims += u32::from(answered.claim != merged.claim);
            merged = answered;
        }
        self.set(name, merged);
        Ok(merged != other)
    }

    /// This host's entry, corrected by what it knows of itself.
    fn answer(&self, Entry { moves, bans, mut claim }: Entry) -> Entry {
        let shared = claim.over == self.incarnation;
        if claim.by != self.incarnation && !(shared && claim.shared) && self.claims < MAX_CLAIMS {
            let count = claim.count.saturating_add(1);
            claim = Claim { count, by: self.incarnation, over: claim.by, shared };
        }
        Entry { moves: with_parity(moves, !self.is_leaving), bans, claim }
    }

    fn set(&mut self, name: &str, entry: Entry) {
        let before = self.entries.insert(name.to_owned(), entry);
        if before != Some(entry) {
            self.changed.push(name.to_owned());
        }
        if entry.claim.shared && before.is_none_or(|before| before.claim != entry.claim) {
            self.shared.push(name.to_owned());
        }
    }
}

/// The least count from this one on that is odd, or even.
fn with_parity(count: u64, odd: bool) -> u64 {
    count.saturating_add(u64::from((count % 2 == 1) != odd))
}

/// Decodes a set of names, and stops at the limit, since each takes many times its size.
pub(super) fn hosts<'de, D: Deserializer<'de>>(decoder: D) -> Result<BTreeSet<String>, D::Error> {
    struct Names;

    impl<'de> Visitor<'de> for Names {
        type Value = BTreeSet<String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "at most {MAX_HOSTS} names")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut names: A) -> Result<Self::Value, A::Error> {
            match names.size_hint() {
                Some(count @ MAX_HOSTS..) => Err(Error::invalid_length(count, &self)),
                _ => std::iter::from_fn(|| names.next_element().transpose()).collect(),
            }
        }
    }

    decoder.deserialize_seq(Names)
}
