//! Telling a network what is known.

use std::sync::atomic::Ordering;

use super::Network;
use crate::cell::{Batch, codec};
use crate::error::{SourceError, TellError};
use crate::handle::{Table, Target};
use crate::hooks::{self, Right, Teller};
use crate::id::CellId;
use crate::lattice::{Key, Lattice};

/// How many records are merged at a time. The network can be paused between two batches.
const BATCH: usize = 1 << 14;

/// The most that an element told to a mirrored cell may take. It leaves room in a link's message.
const MAX_ELEMENT: usize = 63 << 20;

impl Network {
    /// A writer with a name, which is a path such as `noaa/JFK`.
    pub fn source(&self, path: impl Into<String>) -> Source {
        Source { network: self.clone(), path: path.into() }
    }
}

/// A named writer. What it tells is in its cell when the call returns; what follows from that is
/// there once the network has [settled](Network::settle).
///
/// Each method fails, and then tells nothing, if the name is no path, if this host has no grant for
/// it, if the lattice refuses a value, as it does a NaN, or if an element is too large to mirror.
#[derive(Clone, Debug)]
pub struct Source {
    pub(super) network: Network,
    pub(super) path: String,
}

impl Source {
    /// Merges a value into a cell, or into one key of a table.
    pub fn tell<T: Target>(&self, target: T, value: T::Value) -> Result<(), TellError> {
        let (cell, key) = target.address();
        self.write(cell, [(None, key, value)])
    }

    /// Merges many values into a table.
    pub fn tell_all<K: Key, L: Lattice>(
        &self,
        table: Table<K, L>,
        entries: impl IntoIterator<Item = (K, L)>,
    ) -> Result<(), TellError> {
        self.write(table.id, entries.into_iter().map(|(key, value)| (None, key, value)))
    }

    /// Merges numbered records into a table. Record 7 of `noaa/JFK` is the source `noaa/JFK/7`, but
    /// costs far less than telling it by that name.
    pub fn tell_records<K: Key, L: Lattice>(
        &self,
        table: Table<K, L>,
        records: impl IntoIterator<Item = (u64, K, L)>,
    ) -> Result<(), TellError> {
        let told = |(number, key, value)| (Some(number), key, value);
        self.write(table.id, records.into_iter().map(told))
    }

    pub(super) fn write<K: Key, L: Lattice>(
        &self,
        cell: CellId,
        told: impl IntoIterator<Item = (Option<u64>, K, L)>,
    ) -> Result<(), TellError> {
        let core = &self.network.core;
        SourceError::check(&self.path)?;
        // What a rewrite tells to its own cells is no source's.
        if !core.cell(cell).spec.name.contains('#') {
            hooks::check_right(&self.network, Right::Tell, &self.path)?;
        }
        // All is checked before any is merged. Each batch is freed as the cell grows.
        let (mut told, mut batches) = (told.into_iter().peekable(), Vec::new());
        while told.peek().is_some() {
            let mut batch = Batch::with_capacity(told.size_hint().0.min(BATCH));
            for (record, key, mut value) in told.by_ref().take(BATCH) {
                self.admit(cell, record, &key, &mut value)?;
                batch.push(record, key, value);
            }
            batches.push(batch);
        }
        let (store, teller) = (core.store(cell), Teller { source: &self.path, host: None });
        for batch in batches {
            core.period.fetch_add(1, Ordering::Relaxed);
            core.visit(|firing| store.tell(teller, batch, firing));
        }
        Ok(())
    }

    #[inline]
    fn admit<K: Key, L: Lattice>(
        &self,
        cell: CellId,
        record: Option<u64>,
        key: &K,
        value: &mut L,
    ) -> Result<(), TellError> {
        let live = || self.network.core.cell(cell);
        let writer = || record.map_or_else(|| self.path.clone(), |n| format!("{}/{n}", self.path));
        let name = || live().spec.name.to_string();
        value.admit().map_err(|reason| TellError::Value {
            writer: writer(),
            cell: name(),
            reason,
        })?;
        // What owns no memory is small.
        if std::mem::needs_drop::<(K, L)>()
            && live().shared.load(Ordering::Relaxed)
            && let Ok(bytes) = codec::encoded_len(&(key, value))
            && bytes > MAX_ELEMENT
        {
            return Err(TellError::TooLarge {
                writer: writer(),
                cell: name(),
                bytes,
                limit: MAX_ELEMENT,
            });
        }
        Ok(())
    }
}
