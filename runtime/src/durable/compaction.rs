//! Writing a store anew, without what nothing needs.
//!
//! It works on the records alone, so it covers the cells that the network has not grown yet, or no
//! longer has.

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use super::disk::Stored;
use super::record::{CELL, ERASE, NOTE, Record, Records, STAMPER, WEAR, encode};
use super::{Shelf, StoreError};
use crate::hooks::Sieve;

/// The copy is committed whenever this many bytes of it are in memory.
const COMMIT_BYTES: usize = 4 << 20;

/// How much a store has been written. It is kept there, so that restarts put off no compaction.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Wear {
    /// The bytes that the last compaction wrote, and those written since.
    kept: u64,
    pub written: u64,
}

impl Wear {
    /// The cost of compacting is thus a fixed share of that of writing.
    pub fn calls_for_compaction(self, slack: u64) -> bool {
        self.written > 3 * self.kept + slack
    }
}

/// A stamper's shelf as last committed, and the one that will replace it.
#[derive(Debug)]
pub struct Copying {
    old: Shelf,
    new: Shelf,
    bytes: u64,
}

impl Copying {
    /// The shelf to copy from.
    pub fn from(&self) -> &Shelf {
        &self.old
    }

    /// The shelf to copy to.
    pub fn to(&self) -> &Shelf {
        &self.new
    }

    /// Writes out what has been copied, if that is much. Call it often, to keep memory flat.
    ///
    /// # Errors
    ///
    /// If the new file cannot be written.
    pub fn spill(&mut self) -> Result<(), StoreError> {
        if self.new.unsealed() > Some(COMMIT_BYTES) { self.commit() } else { Ok(()) }
    }

    fn commit(&mut self) -> Stored<()> {
        self.bytes += self.new.unsealed().unwrap_or(0) as u64;
        self.new.seal();
        self.new.commit().map(drop)
    }
}

/// Replaces what is committed on a shelf's disk. With no sieve, every record stays.
///
/// A request to erase is met only if the pass started after it, and so `erases`.
pub(super) fn compact(
    shelf: &Shelf,
    mut sieve: Option<Box<dyn Sieve>>,
    erases: bool,
    gate: &RwLock<()>,
) -> Stored<Wear> {
    let (old, mut wear) = (Shelf::new(shelf.disk().clone()), Wear::default());
    let switch = shelf.disk().draft(&mut |disk| {
        let new = Shelf::new(disk);
        let mut copying = Copying { old: old.for_stamper(), new: new.for_stamper(), bytes: 0 };
        let whole = [(CELL, true), (NOTE, true), (STAMPER, sieve.is_none()), (ERASE, !erases)];
        for (section, _) in whole.into_iter().filter(|&(_, stays)| stays) {
            for entry in old.scan(section) {
                let (key, value) = entry?;
                new.put(&[section, &key].concat(), value);
                copying.spill()?;
            }
        }
        if let Some(sieve) = &mut sieve {
            sieve.start(&mut copying)?;
        }
        let copies = Records::of_all(&new);
        for record in Records::of_all(&old).iter() {
            let (key, record) = record?;
            let kept = match &mut sieve {
                Some(sieve) => sift(record, &mut **sieve, &mut copying)?,
                None => Some(record),
            };
            kept.into_iter().for_each(|record| copies.put(&key, record));
            copying.spill()?;
        }
        copying.commit()?;
        wear = Wear { kept: copying.bytes, written: 0 };
        new.put(WEAR, encode(&wear));
        copying.commit()
    })?;
    // Whoever has found a key in the old file must find there what that leads to.
    let _gate = gate.write();
    switch().map(|()| wear)
}

fn sift(record: Record, sieve: &mut dyn Sieve, copying: &mut Copying) -> Stored<Option<Record>> {
    match record {
        Record::Input(tag, _) => Ok(sieve.keeps_input(tag, copying)?.then_some(record)),
        Record::Writes { position, writes: all } => {
            let mut writes = Vec::new();
            for (tag, value) in all {
                if tag.map_or(Ok(true), |tag| sieve.keeps_write(tag, copying))? {
                    writes.push((tag, value));
                }
            }
            Ok((!writes.is_empty()).then_some(Record::Writes { position, writes }))
        }
    }
}
