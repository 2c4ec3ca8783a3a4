//! What the ledger's entries on a shelf mean. `docs/storage.md` has the format.

use foldhash::HashSet;
use propnet_runtime::StoreError;
use propnet_runtime::hooks::{Inspector, Place, Shelf};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::names::{Label, Name};
use crate::ruling::{Ruling, Rulings};

pub(crate) type Stored<T> = Result<T, StoreError>;

/// The first byte of a key.
const CHILD: &[u8] = b"c";
const DERIVATION: &[u8] = b"d";
const FALLEN: &[u8] = b"f";
const HISTORY: &[u8] = b"h";
const HISTORY_LENGTH: &[u8] = b"l";
const RULING: &[u8] = b"r";
const SOURCE: &[u8] = b"s";
const STAND_IN: &[u8] = b"u";

/// It ends a source's path in a key. No text has this byte.
const PATH_END: &[u8] = b"/\xFF";

/// A derivation, as it is stored.
#[derive(Serialize, Deserialize)]
pub(super) enum Record {
    #[serde(rename = "t")]
    Told(Label, String),
    #[serde(rename = "d")]
    Derived(Label, Vec<Name>),
    /// What many writes of one firing share.
    #[serde(rename = "g")]
    Gathered(Label, Vec<Name>),
    #[serde(rename = "u")]
    Unknown(Label),
    /// An input that has been [folded](crate::fold), and has this name now.
    #[serde(rename = "a")]
    Alias(Name),
}

impl Record {
    pub fn parents(&self) -> &[Name] {
        match self {
            Self::Derived(_, parents) | Self::Gathered(_, parents) => parents,
            Self::Alias(name) => std::slice::from_ref(name),
            Self::Told(..) | Self::Unknown(_) => &[],
        }
    }
}

/// Stands for an element in the history. It is a hash, since provenance holds no keys.
#[derive(Clone, Copy)]
pub(crate) struct HistoryKey([u8; 16]);

impl HistoryKey {
    pub fn of(place: Place, network: Inspector) -> Option<Self> {
        let cell = Uuid::new_v5(&Uuid::nil(), network.cell_name(place.cell()).as_bytes());
        Some(Self(Uuid::new_v5(&cell, &network.encoded_key(place)?).into_bytes()))
    }
}

#[derive(Clone)]
pub(crate) struct Entries(pub(super) Shelf);

impl Entries {
    pub(super) fn find(&self, name: Name) -> Stored<Option<Record>> {
        self.read(&key(DERIVATION, name))
    }

    pub(super) fn get(&self, name: Name) -> Stored<Record> {
        self.find(name)?.ok_or_else(|| self.damaged("a derivation is missing"))
    }

    /// Puts a derivation there, where its source or its parents lead to it.
    pub(super) fn put(&self, name: Name, record: &Record) {
        self.0.put(&key(DERIVATION, name), encode(record));
        match record {
            Record::Told(_, source) => self.0.put(&source_key(source, name), Vec::new()),
            Record::Unknown(_) => self.0.put(&key(STAND_IN, name), Vec::new()),
            _ => {}
        }
        for &parent in record.parents() {
            self.0.put(&key(&key(CHILD, parent), name), Vec::new());
        }
    }

    pub(super) fn rename(&self, old: Name, source: &str, new: Name) {
        self.0.remove(&source_key(source, old));
        self.put(old, &Record::Alias(new));
    }

    /// It says nothing of what was told, which the rulings decide.
    pub(super) fn has_fallen(&self, name: Name) -> Stored<bool> {
        Ok(self.0.get(&key(FALLEN, name))?.is_some())
    }

    pub fn fell(&self, name: Name) {
        self.0.put(&key(FALLEN, name), Vec::new());
    }

    pub(super) fn raise(&self, name: Name) {
        self.0.remove(&key(FALLEN, name));
    }

    /// Puts a derivation on a shelf as it is here, and gives its record.
    pub(super) fn copy(&self, name: Name, to: &Self) -> Stored<Record> {
        let record = self.get(name)?;
        to.put(name, &record);
        match record {
            Record::Told(..) => {}
            _ if !self.has_fallen(name)? => {}
            Record::Unknown(_) => to.fell_stand_in(name),
            _ => to.fell(name),
        }
        Ok(record)
    }

    /// What a source, or any under it, has told, each with its source.
    pub fn told_under(&self, prefix: &str) -> impl Iterator<Item = Stored<(String, Name)>> {
        self.0.scan(&[SOURCE, prefix.as_bytes(), b"/"].concat()).map(move |entry| {
            let (rest, _) = entry?;
            let (below, name) = rest.split_at(rest.len().saturating_sub(size_of::<Name>()));
            let path = [prefix.as_bytes(), b"/", below].concat();
            let path = path.strip_suffix(PATH_END).and_then(|path| str::from_utf8(path).ok());
            let path = path.ok_or_else(|| self.damaged("a source's key is malformed"))?;
            Ok((path.to_owned(), self.name(name)?))
        })
    }

    /// The stand-ins that stand.
    pub fn stand_ins(&self) -> Stored<Vec<Name>> {
        self.names(STAND_IN).collect()
    }

    pub fn fell_stand_in(&self, name: Name) {
        self.0.remove(&key(STAND_IN, name));
        self.fell(name);
    }

    /// All that rests on `roots`, going only through those that `enter` accepts.
    pub(super) fn descendants(
        &self,
        mut stack: Vec<Name>,
        enter: impl Fn(Name) -> Stored<bool>,
    ) -> Stored<HashSet<Name>> {
        let mut found = HashSet::default();
        while let Some(parent) = stack.pop() {
            for child in self.names(&key(CHILD, parent)) {
                let child = child?;
                if !found.contains(&child) && enter(child)? {
                    found.insert(child);
                    stack.push(child);
                }
            }
        }
        Ok(found)
    }

    /// All that stands and rests on `roots`, in the order of their names.
    pub fn resting_on(&self, roots: Vec<Name>) -> Stored<Vec<Name>> {
        let standing = self.descendants(roots, |child| Ok(!self.has_fallen(child)?))?;
        let mut standing = Vec::from_iter(standing);
        standing.sort_unstable();
        Ok(standing)
    }

    pub(super) fn rulings(&self) -> Stored<Rulings> {
        let mut rulings = Rulings::default();
        for entry in self.0.scan(RULING) {
            rulings.add(&self.decode(&entry?.1)?);
        }
        Ok(rulings)
    }

    pub fn put_ruling(&self, ruling: &Ruling) {
        self.0.put(&[RULING, &ruling.key().to_be_bytes()].concat(), encode(ruling));
    }

    /// Has the store written anew, so that no file keeps what is purged.
    pub fn erase(&self) {
        self.0.erase();
    }

    pub(super) fn history_length(&self) -> Stored<u64> {
        Ok(self.read(HISTORY_LENGTH)?.unwrap_or(0))
    }

    pub(super) fn set_history_length(&self, length: u64) {
        self.0.put(HISTORY_LENGTH, encode(&length));
    }

    pub(super) fn put_history(&self, HistoryKey(element): HistoryKey, position: u64, name: Name) {
        let key = [HISTORY, &element, &position.to_be_bytes()].concat();
        self.0.put(&key, name.to_bytes().to_vec());
    }

    /// The writes that an element has had, oldest first.
    pub fn history_of(&self, HistoryKey(element): HistoryKey) -> Stored<Vec<Name>> {
        let mut writes = self.0.scan(&[HISTORY, &element].concat()).collect::<Stored<Vec<_>>>()?;
        writes.sort_unstable();
        writes.iter().map(|(_, name)| self.name(name)).collect()
    }

    /// Every write in the history, with its element and its position.
    pub(super) fn history(&self) -> impl Iterator<Item = Stored<(HistoryKey, u64, Name)>> {
        self.0.scan(HISTORY).map(|entry| {
            let (key, name) = entry?;
            let parts = key.split_first_chunk().and_then(|(element, position)| {
                Some((HistoryKey(*element), u64::from_be_bytes(position.try_into().ok()?)))
            });
            let (element, position) =
                parts.ok_or_else(|| self.damaged("a history is malformed"))?;
            Ok((element, position, self.name(&name)?))
        })
    }

    pub(super) fn damaged(&self, reason: &str) -> StoreError {
        self.0.damaged(reason)
    }

    fn names(&self, prefix: &[u8]) -> impl Iterator<Item = Stored<Name>> + use<'_> {
        self.0.scan(prefix).map(|entry| self.name(&entry?.0))
    }

    fn name(&self, bytes: &[u8]) -> Stored<Name> {
        let bytes = bytes.try_into().map_err(|_| self.damaged("a derivation's name is malformed"));
        bytes.map(Name::from_bytes)
    }

    fn read<T: DeserializeOwned>(&self, key: &[u8]) -> Stored<Option<T>> {
        self.0.get(key)?.map(|bytes| self.decode(&bytes)).transpose()
    }

    fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Stored<T> {
        rmp_serde::from_slice(bytes).map_err(|error| self.0.damaged(error))
    }
}

fn key(prefix: &[u8], name: Name) -> Vec<u8> {
    [prefix, &name.to_bytes()].concat()
}

fn source_key(source: &str, name: Name) -> Vec<u8> {
    key(&[SOURCE, source.as_bytes(), PATH_END].concat(), name)
}

fn encode(entry: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(entry).expect("numbers and strings can be encoded")
}
