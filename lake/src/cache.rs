//! What was decoded from files that never change.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

/// A cache holds up to twice this, by the weights that it is given.
const GENERATION_BYTES: usize = 32 << 20;

/// Keeps two generations, and drops the older when the newer is full.
pub(crate) struct Cache<K, V>(Mutex<Generations<K, V>>);

struct Generations<K, V> {
    newer: HashMap<K, Arc<V>>,
    older: HashMap<K, Arc<V>>,
    weight: usize,
}

impl<K: Hash + Eq, V> Cache<K, V> {
    /// The value for a key. `load` gives it with its weight.
    pub async fn get<E>(
        &self,
        key: K,
        load: impl Future<Output = Result<(V, usize), E>>,
    ) -> Result<Arc<V>, E> {
        let known = {
            let generations = self.0.lock();
            generations.newer.get(&key).or_else(|| generations.older.get(&key)).cloned()
        };
        if let Some(value) = known {
            return Ok(value);
        }
        let (value, weight) = load.await?;
        let (value, mut generations) = (Arc::new(value), self.0.lock());
        if generations.weight > GENERATION_BYTES {
            (generations.older, generations.weight) = (std::mem::take(&mut generations.newer), 0);
        }
        generations.weight += weight;
        generations.newer.insert(key, Arc::clone(&value));
        Ok(value)
    }
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::new(Generations { newer: HashMap::new(), older: HashMap::new(), weight: 0 }))
    }
}
