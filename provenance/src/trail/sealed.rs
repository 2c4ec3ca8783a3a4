//! A record as it is stored and sent.
//!
//! ```text
//! format (1 byte) | the header's length (4) | header | SHA-256 of all that (32)
//! then for each value: erased? (1) | salt (16) | value
//! ```
//!
//! The header has the hash of the record before, and of each value with its salt. So a value and its salt can
//! be zeroed where they are; the chain still holds, and what is left gives no way to try guesses.

use std::ops::Range;

use bytes::Bytes;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteArray;

use super::head::{Hash, Tip};
use super::version::random;
use super::{Chain, Damage, Draft, Entry, Event, Topic, Version, Write};

const FORMAT: u8 = 1;
const PREAMBLE: usize = 5;
const HASH: usize = 32;
const SALT: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Header {
    chain: Chain,
    position: u64,
    previous: Hash,
    /// Whether the next record commits with this one.
    goes_on: bool,
    event: Event,
    /// The hash and the length of the value before, and of the one after.
    values: [Option<(Hash, u32)>; 2],
}

/// A record that is in its place in a chain, and agrees with its own hashes.
#[derive(Clone, Debug)]
pub struct Sealed {
    bytes: Bytes,
    header: Header,
    header_end: usize,
}

fn hash(bytes: &[u8]) -> Hash {
    ByteArray::new(*digest(&SHA256, bytes).as_ref().first_chunk().expect("SHA-256 has 32 bytes"))
}

impl Sealed {
    pub(super) fn new(
        Draft { event, values }: Draft,
        chain: Chain,
        after: Tip,
        goes_on: bool,
    ) -> Self {
        let mut tail = Vec::new();
        let values = values.map(|value| {
            let (value, start) = (value?, tail.len() + 1);
            tail.push(0);
            tail.extend(random::<[u8; SALT]>());
            tail.extend_from_slice(&value);
            Some((hash(&tail[start..]), value.len() as u32))
        });
        let header = Header {
            chain,
            position: after.length + 1,
            previous: after.hash,
            goes_on,
            event,
            values,
        };
        let mut bytes = Vec::with_capacity(384 + tail.len());
        bytes.extend([FORMAT, 0, 0, 0, 0]);
        rmp_serde::encode::write(&mut bytes, &header).expect("numbers and strings can be encoded");
        let header_end = bytes.len();
        bytes[1..PREAMBLE].copy_from_slice(&((header_end - PREAMBLE) as u32).to_be_bytes());
        bytes.extend(*hash(&bytes));
        bytes.extend(tail);
        Self { bytes: bytes.into(), header, header_end }
    }

    /// Reads what a history has at a place.
    ///
    /// # Errors
    ///
    /// If it is no record, has been edited, or belongs in another place.
    pub fn parse(bytes: impl Into<Bytes>, chain: Chain, position: u64) -> Result<Self, Damage> {
        let damage = |what| Damage::new(chain, position, what);
        let record = Self::decode(bytes.into()).map_err(|what| damage(what.to_owned()))?;
        match (record.chain(), record.position()) {
            (found, _) if found != chain => {
                Err(damage(format!("a record of chain {found} stands in its place")))
            }
            (_, found) if found != position => Err(damage(format!(
                "it has been removed or moved, and record {found} stands in its place"
            ))),
            _ => Ok(record),
        }
    }

    /// Checks that it belongs where a history has found it: under a topic, by the [bytes](Version::to_bytes) of
    /// a version. A false listing could make a query pass over true ones.
    ///
    /// # Errors
    ///
    /// If it does not.
    pub fn listed(self, topic: &Topic, version: &[u8]) -> Result<Self, Damage> {
        match self.version().to_bytes() == version && self.topics().contains(topic) {
            true => Ok(self),
            false => Err(Damage::new(
                self.chain(),
                self.position(),
                "it is listed where it does not belong",
            )),
        }
    }

    fn decode(bytes: Bytes) -> Result<Self, &'static str> {
        const EDITED: &str = "it has been edited";
        let Some(&[FORMAT, length @ ..]) = bytes.first_chunk::<PREAMBLE>() else {
            return Err("it has been edited, or is from a later release");
        };
        let header_end = PREAMBLE.saturating_add(u32::from_be_bytes(length) as usize);
        let (hashed, rest) = bytes.split_at_checked(header_end).ok_or(EDITED)?;
        if !rest.starts_with(&*hash(hashed)) {
            return Err(EDITED);
        }
        let header: Header = rmp_serde::from_slice(&hashed[PREAMBLE..]).map_err(|_| EDITED)?;
        let record = Self { bytes, header, header_end };
        let end =
            record.slots().into_iter().flatten().last().map_or(header_end + HASH, |slot| slot.end);
        if end != record.bytes.len() || !record.version().is_valid() {
            return Err(EDITED);
        }
        for (slot, sealed) in record.slots().into_iter().zip(record.header.values) {
            let Some((slot, (expected, _))) = slot.zip(sealed) else { continue };
            match &record.bytes[slot] {
                [0, salted @ ..] if hash(salted) == expected => {}
                [1, ..] => {}
                _ => return Err("a value in it has been edited"),
            }
        }
        Ok(record)
    }

    /// What a history keeps.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The chain that it is in.
    pub fn chain(&self) -> Chain {
        self.header.chain
    }

    /// Its place in the chain, from 1.
    pub fn position(&self) -> u64 {
        self.header.position
    }

    /// What it says.
    pub fn event(&self) -> &Event {
        &self.header.event
    }

    /// Its event's version, by which it is listed.
    pub fn version(&self) -> Version {
        self.event().version()
    }

    /// What a history lists it under.
    pub fn topics(&self) -> Vec<Topic> {
        Topic::all_of(self.event())
    }

    /// The value that a write replaced, unless there was none or it has been erased.
    pub fn before(&self) -> Option<Bytes> {
        self.value(0)
    }

    /// The value that a put wrote, unless it has been erased.
    pub fn after(&self) -> Option<Bytes> {
        self.value(1)
    }

    /// What it wrote, if it is a put or a delete.
    pub fn entry(&self) -> Option<Entry> {
        let Event { operation, write, .. } = self.event();
        operation.is_write().then(|| Entry::new(write.clone(), self.after()))
    }

    fn value(&self, which: usize) -> Option<Bytes> {
        let slot = self.slots()[which].clone().filter(|slot| self.bytes[slot.start] == 0)?;
        Some(self.bytes.slice(slot.start + 1 + SALT..slot.end))
    }

    /// Where each value is, from its flag on.
    fn slots(&self) -> [Option<Range<usize>>; 2] {
        let mut end = self.header_end + HASH;
        self.header.values.map(|value| {
            let start = end;
            end = end.saturating_add((1 + SALT).saturating_add(value?.1 as usize));
            Some(start..end)
        })
    }

    /// Each value's place, and the write that it is from.
    fn owned_slots(&self) -> impl Iterator<Item = (Range<usize>, &Write)> {
        let Event { seen, write, .. } = self.event();
        let owners = [seen.as_ref().unwrap_or(write), write];
        self.slots().into_iter().zip(owners).filter_map(|(slot, owner)| Some((slot?, owner)))
    }

    /// Where each erased value has its flag, and the write that it was from.
    pub(super) fn erasures(&self) -> impl Iterator<Item = (usize, &Write)> {
        self.owned_slots()
            .map(|(slot, owner)| (slot.start, owner))
            .filter(|&(at, _)| self.bytes[at] == 1)
    }

    /// A copy without the values of some writes, unless that is what it is.
    pub(super) fn erased(&self, is_purged: impl Fn(&Write) -> bool) -> Option<Self> {
        let mut bytes = None;
        for (slot, _) in self.owned_slots().filter(|(_, owner)| is_purged(owner)) {
            let slot = &mut bytes.get_or_insert_with(|| self.bytes.to_vec())[slot];
            slot.fill(0);
            slot[0] = 1;
        }
        let bytes = bytes.filter(|bytes| *bytes != self.bytes)?;
        Some(Self { bytes: bytes.into(), ..self.clone() })
    }

    pub(super) fn has_values(&self) -> bool {
        self.header.values != [None; 2]
    }

    pub(super) fn goes_on(&self) -> bool {
        self.header.goes_on
    }

    /// The chain's tip, if this is its last record.
    pub(super) fn tip(&self) -> Tip {
        let hash = self.bytes[self.header_end..].first_chunk().expect("a hash follows the header");
        Tip { length: self.position(), hash: ByteArray::new(*hash) }
    }

    /// Checks that it was sealed after a tip, which is that of the position before its own.
    pub(super) fn follow(&self, tip: Tip) -> Result<Tip, Damage> {
        let what =
            "it does not follow from the record before it, so one of the two has been replaced";
        let follows = self.header.previous == tip.hash && self.position() == tip.length + 1;
        follows.then(|| self.tip()).ok_or_else(|| Damage::new(self.chain(), self.position(), what))
    }
}
