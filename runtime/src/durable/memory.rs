//! A disk for simulations.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::disk::{Batch, Disk, Pair, Stored, Switch, fill_page};

/// A store's contents in memory, which outlast the network that wrote them. Clones share them.
///
/// A network on one writes only in [`step_store`](crate::hooks::step_store). So dropping it is a crash.
#[derive(Clone, Default)]
pub struct MemoryDisk(Arc<Mutex<BTreeMap<Vec<u8>, Vec<u8>>>>);

impl Disk for MemoryDisk {
    fn path(&self) -> &Path {
        Path::new("the simulated disk")
    }

    fn get(&self, key: &[u8]) -> Stored<Option<Vec<u8>>> {
        Ok(self.0.lock().get(key).cloned())
    }

    fn page(&self, from: &[u8], prefix: &[u8]) -> Stored<Vec<Pair>> {
        let entries = self.0.lock();
        let copies =
            entries.range(from.to_vec()..).map(|(key, value)| Ok((key.clone(), value.clone())));
        let Ok(page) = fill_page::<Infallible>(copies, prefix);
        Ok(page)
    }

    fn commit(&self, batch: &Batch) -> Stored<()> {
        let mut entries = self.0.lock();
        for prefix in &batch.cleared {
            let keys = entries.range(prefix.clone()..).map(|(key, _)| key.clone());
            for key in Vec::from_iter(keys.take_while(|key| key.starts_with(prefix))) {
                entries.remove(&key);
            }
        }
        for (key, value) in &batch.edits {
            match value {
                Some(value) => entries.insert(key.clone(), value.clone()),
                None => entries.remove(key),
            };
        }
        Ok(())
    }

    fn draft(&self, fill: &mut dyn FnMut(Arc<dyn Disk>) -> Stored<()>) -> Stored<Switch<'_>> {
        let new = Self::default();
        fill(Arc::new(new.clone()))?;
        Ok(Box::new(move || {
            *self.0.lock() = std::mem::take(&mut new.0.lock());
            Ok(())
        }))
    }

    fn size(&self) -> u64 {
        self.0.lock().iter().map(|(key, value)| (key.len() + value.len()) as u64).sum()
    }

    /// Little, so that short simulations meet compactions.
    fn slack(&self) -> u64 {
        2 << 10
    }

    fn close(&self) {}
}

impl fmt::Debug for MemoryDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryDisk").finish_non_exhaustive()
    }
}
