//! What the entries of a store mean. `docs/storage.md` has the format.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use super::Shelf;
use super::disk::{Pair, Stored};
use crate::hooks::Tag;

/// The first byte of a key.
pub(super) const CELL: &[u8] = b"c";
pub(super) const ELEMENT: &[u8] = b"e";
pub(super) const NOTE: &[u8] = b"n";
pub(super) const STAMPER: &[u8] = b"s";
pub(super) const ERASE: &[u8] = b"x";
pub(super) const WEAR: &[u8] = b"z";

/// The byte after an element's key. Its writes are loaded before its inputs.
const WRITES: u8 = 0;
const INPUT: u8 = 1;

/// Some of one element, with its values as MessagePack.
pub(crate) enum Record {
    /// Those at position 0 are all that it had at one time. Those at later ones were added since.
    Writes { position: u64, writes: Vec<(Option<Tag>, ByteBuf)> },
    /// Something that it was told.
    Input(Tag, Vec<u8>),
}

/// The records of one cell, or of all.
#[derive(Clone)]
pub(crate) struct Records {
    shelf: Shelf,
    prefix: Vec<u8>,
}

impl Records {
    pub(super) fn of_cell(shelf: &Shelf, number: u32) -> Self {
        Self { shelf: shelf.clone(), prefix: [ELEMENT, &number.to_be_bytes()].concat() }
    }

    /// Their keys start with their cells' numbers.
    pub(super) fn of_all(shelf: &Shelf) -> Self {
        Self { shelf: shelf.clone(), prefix: ELEMENT.to_vec() }
    }

    /// Each with its element's key.
    pub fn iter(&self) -> impl Iterator<Item = Stored<(Vec<u8>, Record)>> {
        self.shelf.scan(&self.prefix).map(|entry| self.parse(entry?))
    }

    fn parse(&self, (key, value): Pair) -> Stored<(Vec<u8>, Record)> {
        let (key, record) = match key.split_last_chunk::<17>() {
            Some((key, &[WRITES, ref position @ ..])) => {
                let position = u128::from_be_bytes(*position) as u64;
                (key, Record::Writes { position, writes: decode(&self.shelf, &value)? })
            }
            Some((key, &[INPUT, ref tag @ ..])) => {
                (key, Record::Input(Tag::from_bytes(*tag), value))
            }
            _ => return Err(self.shelf.damaged("an element's key is malformed")),
        };
        Ok((key.to_vec(), record))
    }

    /// Sets a record. One with no writes is removed.
    pub fn put(&self, key: &[u8], record: Record) {
        let at = |kind, last: [u8; 16]| [&self.prefix, key, &[kind], &last].concat();
        match record {
            Record::Input(tag, value) => self.shelf.put(&at(INPUT, tag.to_bytes()), value),
            Record::Writes { position, writes } => {
                let key = at(WRITES, u128::from(position).to_be_bytes());
                match writes.is_empty() {
                    true => self.shelf.remove(&key),
                    false => self.shelf.put(&key, encode(&writes)),
                }
            }
        }
    }

    /// MessagePack ends where it says, so no element's key is a prefix of another's.
    pub fn clear_writes(&self, key: &[u8]) {
        self.shelf.clear([&self.prefix, key, &[WRITES]].concat());
    }

    pub fn clear_inputs(&self, key: &[u8]) {
        self.shelf.clear([&self.prefix, key, &[INPUT]].concat());
    }
}

pub(super) fn encode(entry: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(entry).expect("numbers, strings and bytes can be encoded")
}

pub(super) fn decode<T: DeserializeOwned>(shelf: &Shelf, bytes: &[u8]) -> Stored<T> {
    rmp_serde::from_slice(bytes).map_err(|error| shelf.damaged(error))
}
