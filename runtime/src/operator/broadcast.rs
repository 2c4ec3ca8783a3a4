//! One lane's own copy of a join's small side, so that matching takes no lock.
//!
//! While any lane has a copy of a side, no lane matches that side's changes: they wait in their
//! cursor. The rows that were matched against the copy enter the index before it is given up. So the
//! waiting changes find them, just as if they had come later.

use std::ops::Range;

use super::claims::Claim;
use super::copies::Copies;
use super::index::{Index, Side};
use crate::cell::{Buckets, Hashed, Slots, Store};
use crate::id::Row;
use crate::lattice::{Key, Lattice};

/// The most join keys and rows, together, that are copied. More would not stay in the cache. A lane
/// makes the copy only once it has matched as many rows, so it is never most of the work.
pub(super) const MAX_COPIED: usize = 1 << 14;

/// How many matched rows may wait to enter the index.
const BACKLOG: usize = 1 << 17;

pub(super) struct Broadcast<'a, J: Key, K, V> {
    index: &'a Index<J>,
    /// The side that is matched against the copy.
    side: Side,
    slots: Slots,
    keys: Vec<Known<J>>,
    pub others: Copies<K, V>,
    /// The rows that have yet to enter the index, by their key's shard and with its slot.
    backlog: Buckets<(u32, Row)>,
    waiting: usize,
    _claim: Claim<'a>,
}

struct Known<J> {
    key: J,
    in_index: Row,
    others: Range<u32>,
}

impl<'a, J: Key, K: Key, V: Lattice> Broadcast<'a, J, K, V> {
    /// A copy of `other` for `side` to match against, if it is small and none of its changes are
    /// being matched.
    pub fn new(index: &'a Index<J>, side: Side, other: &Store<K, V>) -> Option<Self> {
        let _claim = index.claims(side.other()).to_copy()?;
        if index.size(side.other()) > MAX_COPIED {
            return None;
        }
        let (mut slots, mut keys, mut rows) =
            (Slots::default(), Vec::<Known<J>>::new(), Vec::new());
        index.visit(side.other(), |in_index, key, others| {
            let hashes = keys.iter().map(|known| Hashed::of(&known.key).hash);
            slots.find_or_add(Hashed::of(key).hash, |_| false, hashes);
            let start = rows.len() as u32;
            rows.extend_from_slice(others);
            keys.push(Known { key: key.clone(), in_index, others: start..rows.len() as u32 });
        });
        let mut others = Copies::new();
        for row in rows {
            others.push(&mut other.lock(row.shard()), row.slot(), false);
        }
        Some(Self { index, side, slots, keys, others, backlog: Buckets::new(), waiting: 0, _claim })
    }

    /// The positions in `others` of a key's rows, unless the key is newer than the copy. `insert` is
    /// then to enter the index with that key.
    #[inline(always)]
    pub fn meet(&mut self, key: &J, insert: Option<Row>) -> Option<Range<usize>> {
        let slot = self.slots.find(Hashed::of(key).hash, |slot| self.keys[slot].key == *key)?;
        let Known { in_index, ref others, .. } = self.keys[slot];
        let others = others.start as usize..others.end as usize;
        if let Some(row) = insert {
            self.backlog.push(in_index.shard(), (in_index.slot() as u32, row));
            self.waiting += 1;
            if self.waiting == BACKLOG {
                self.index.add_all(self.side, &mut self.backlog);
                self.waiting = 0;
            }
        }
        Some(others)
    }
}

impl<J: Key, K, V> Drop for Broadcast<'_, J, K, V> {
    fn drop(&mut self) {
        self.index.add_all(self.side, &mut self.backlog);
    }
}
