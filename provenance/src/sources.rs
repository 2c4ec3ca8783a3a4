//! The sources that a host has heard of, and the stamps of what each has told.

use std::collections::BTreeMap;
use std::sync::Arc;

use propnet_runtime::hooks::{Stamp, WriterKey};

use crate::numbered::Numbered;

/// Stands for no record. A path that really ends in this number is kept as text.
const UNNUMBERED: u64 = u64::MAX;

/// A source: a path, and a number below it. `noaa/7` is the same source whether it was told by
/// that name or as a record of `noaa`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SourceRef {
    path: u32,
    record: u64,
}

impl SourceRef {
    pub fn key(self) -> WriterKey {
        WriterKey(u128::from(self.path) << u64::BITS | u128::from(self.record))
    }

    pub fn low_half(self) -> Option<u32> {
        self.record().map(|record| record as u32)
    }

    /// A source that is no record stays as it is.
    pub fn with_low_half(self, low: u32) -> Self {
        let change = |record| record >> u32::BITS << u32::BITS | u64::from(low);
        Self { record: self.record().map_or(UNNUMBERED, change), ..self }
    }

    /// The record after this one, if its number has the same high half and is no special one.
    pub fn next_record(self) -> Option<Self> {
        let next = self.with_low_half(self.low_half()?.checked_add(1)?);
        next.record().map(|_| next)
    }

    pub fn record(self) -> Option<u64> {
        Some(self.record).filter(|&record| record != UNNUMBERED)
    }
}

#[derive(Default)]
pub(crate) struct Sources {
    paths: Vec<Path>,
    by_name: BTreeMap<Arc<str>, u32>,
    /// The positions in `paths` that are not in use. Their names are empty, as no source's is.
    free: Vec<u32>,
    /// The path that was last looked up, which in a bulk tell is always the next.
    recent: u32,
}

#[derive(Default)]
struct Path {
    name: Arc<str>,
    records: Numbered,
    /// What the path itself has told, numbered here only so that it is kept in runs too.
    own: Numbered,
    told: u64,
}

impl Path {
    /// The stamps of one record, or with [`UNNUMBERED`], of the path itself.
    fn stamps_of(&self, record: u64) -> impl Iterator<Item = Stamp> {
        if record == UNNUMBERED {
            self.own.stamps(0, u64::MAX)
        } else {
            self.records.stamps(record, record)
        }
    }

    fn all_stamps(&self) -> impl Iterator<Item = Stamp> {
        self.records.stamps(0, u64::MAX).chain(self.stamps_of(UNNUMBERED))
    }
}

impl Sources {
    #[inline]
    pub fn intern(&mut self, path: &str, record: Option<u64>) -> SourceRef {
        let (path, record) = match record {
            Some(UNNUMBERED) => return self.intern(&format!("{path}/{UNNUMBERED}"), None),
            Some(record) => (path, record),
            None => split_record(path).unwrap_or((path, UNNUMBERED)),
        };
        if self.paths.get(self.recent as usize).is_none_or(|recent| *recent.name != *path) {
            self.recent = self.look_up(path);
        }
        SourceRef { path: self.recent, record }
    }

    #[inline(never)]
    fn look_up(&mut self, path: &str) -> u32 {
        *self.by_name.entry(path.into()).or_insert_with_key(|name| {
            let id = self.free.pop().unwrap_or_else(|| {
                self.paths.push(Path::default());
                self.paths.len() as u32 - 1
            });
            self.paths[id as usize].name = Arc::clone(name);
            id
        })
    }

    #[inline]
    pub fn add_stamp(&mut self, SourceRef { path, record }: SourceRef, stamp: Stamp) {
        let path = &mut self.paths[path as usize];
        if record == UNNUMBERED {
            path.told += 1;
            path.own.add(path.told, stamp);
        } else {
            path.records.add(record, stamp);
        }
    }

    /// The source's path without its record.
    pub fn stem(&self, source: SourceRef) -> &Arc<str> {
        &self.paths[source.path as usize].name
    }

    pub fn path(&self, source: SourceRef) -> String {
        let stem = self.stem(source);
        source.record().map_or_else(|| stem.to_string(), |record| format!("{stem}/{record}"))
    }

    /// The stamps of all that was told by `prefix`, or by a source under it.
    pub fn stamps_under(&self, prefix: &str) -> impl Iterator<Item = Stamp> {
        let path = |id: &u32| &self.paths[*id as usize];
        // `0` is the character after `/`.
        let below = Arc::from(format!("{prefix}/"))..Arc::from(format!("{prefix}0"));
        let below = self.by_name.range::<Arc<str>, _>(below).map(|(_, id)| id);
        let whole = self.by_name.get(prefix).into_iter().chain(below);
        let record =
            split_record(prefix).and_then(|(stem, record)| Some((self.by_name.get(stem)?, record)));
        (whole.flat_map(move |id| path(id).all_stamps()))
            .chain(record.into_iter().flat_map(move |(id, record)| path(id).stamps_of(record)))
    }

    /// The stamps of all that was told by exactly this source.
    pub fn stamps_of(&self, source: &str) -> impl Iterator<Item = Stamp> {
        let (stem, record) = split_record(source).unwrap_or((source, UNNUMBERED));
        self.by_name
            .get(stem)
            .into_iter()
            .flat_map(move |&id| self.paths[id as usize].stamps_of(record))
    }

    /// Drops the other stamps, and the paths that then have none.
    pub fn retain(&mut self, keep: impl Fn(Stamp) -> bool) {
        self.by_name.retain(|_, id| {
            let path = &mut self.paths[*id as usize];
            path.records.retain(&keep);
            path.own.retain(&keep);
            let unused = path.records.is_empty() && path.own.is_empty();
            if unused {
                *path = Path::default();
                self.free.push(*id);
            }
            !unused
        });
    }
}

/// A source's path without its last segment, and that segment, if it is a record's number.
pub fn split_record(path: &str) -> Option<(&str, u64)> {
    let (stem, last) = path.rsplit_once('/')?;
    let record = last.parse().ok().filter(|&record| record != UNNUMBERED)?;
    (last == "0" || !last.starts_with(['0', '+'])).then_some((stem, record))
}
