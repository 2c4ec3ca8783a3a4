//! The operators with one input: group, and map and filter as cases of it.

use std::sync::Arc;

use super::Operator;
use crate::blueprint::Blueprint;
use crate::cell::{Buckets, Cursor, Offers, Shard, Store};
use crate::handle::Table;
use crate::id::Row;
use crate::lattice::{Key, Lattice};
use crate::propagator::{Declared, Firing, Kind, Setup, Socket, Wiring};

impl Blueprint {
    /// Merges `function` of each element of `from` into the same key of `into`.
    ///
    /// The function must be monotone in the value.
    pub fn map<K: Key, L: Lattice, M: Lattice>(
        &mut self,
        name: impl AsRef<str>,
        from: Table<K, L>,
        into: Table<K, M>,
        function: impl Fn(&K, &L) -> M + Send + Sync + 'static,
    ) {
        self.group(name, from, into, K::clone, function);
    }

    /// Merges into `into` the elements of `from` that pass the test.
    ///
    /// The test must be monotone in the value: once an element passes, it passes as it grows.
    pub fn filter<K: Key, L: Lattice>(
        &mut self,
        name: impl AsRef<str>,
        from: Table<K, L>,
        into: Table<K, L>,
        test: impl Fn(&K, &L) -> bool + Send + Sync + 'static,
    ) {
        let value = move |key: &K, value: &L| test(key, value).then(|| value.clone());
        self.filter_group(name, from, into, |key| Some(key.clone()), value);
    }

    /// Merges `value` of each element of `from` into the element of `into` that `key` names.
    ///
    /// The lattice of `into` is the aggregate: [`Min`](crate::lattice::Min) keeps each group's
    /// least, [`Set`](crate::lattice::Set) collects it. For a total, see [`sum`](Self::sum).
    ///
    /// ```
    /// # use propnet_runtime::{Blueprint, lattice::Max};
    /// let mut plan = Blueprint::new("league");
    /// let scores = plan.table::<(String, u32), Max<u32>>("score by player and game");
    /// let best = plan.table::<String, Max<u32>>("best by player");
    /// plan.group("best", scores, best, |(player, _)| player.clone(), |_, score| *score);
    /// ```
    pub fn group<K: Key, L: Lattice, G: Key, M: Lattice>(
        &mut self,
        name: impl AsRef<str>,
        from: Table<K, L>,
        into: Table<G, M>,
        key: impl Fn(&K) -> G + Send + Sync + 'static,
        value: impl Fn(&K, &L) -> M + Send + Sync + 'static,
    ) {
        let value = move |key: &K, held: &L| Some(value(key, held));
        self.filter_group(name, from, into, move |from| Some(key(from)), value);
    }

    /// A [`group`](Self::group) that leaves out the elements for which either function gives `None`.
    pub fn filter_group<K: Key, L: Lattice, G: Key, M: Lattice>(
        &mut self,
        name: impl AsRef<str>,
        from: Table<K, L>,
        into: Table<G, M>,
        key: impl Fn(&K) -> Option<G> + Send + Sync + 'static,
        value: impl Fn(&K, &L) -> Option<M> + Send + Sync + 'static,
    ) {
        let functions = Arc::new((key, value));
        let build = move |setup: &Setup| {
            let group = Group {
                from: Cursor::new(from.id, setup),
                into: setup.core.share_store(into.id),
                functions: Arc::clone(&functions),
            };
            Operator::new(move |again, firing: &mut Firing| group.fire(again, firing))
        };
        let wiring =
            Wiring { inputs: vec![Socket::table(from)], outputs: vec![Socket::table(into)] };
        self.add_propagator(name.as_ref(), Declared { kind: Kind::Operator, wiring, build });
    }
}

struct Group<K, L, G, M, FK, FV> {
    from: Cursor<K, L>,
    into: Arc<Store<G, M>>,
    functions: Arc<(FK, FV)>,
}

impl<K: Key, L: Lattice, G: Key, M: Lattice, FK, FV> Group<K, L, G, M, FK, FV>
where
    FK: Fn(&K) -> Option<G>,
    FV: Fn(&K, &L) -> Option<M>,
{
    fn fire(&self, again: Vec<[Row; 2]>, firing: &mut Firing) {
        let mut offers = Offers::new(&self.into);
        let again = again.into_iter().map(|[row, _]| (row.shard(), row.slot()));
        Buckets::from_iter(again).drain(&self.from.store.shards, 0, |mut shard, slots| {
            slots.for_each(|slot| self.offer(&mut shard, slot, false, &mut offers, firing));
        });
        for shard in self.from.take_ready(firing.task.index()) {
            self.from.read(shard, |shard, slot, first| {
                self.offer(shard, slot, first, &mut offers, firing);
            });
            offers.flush_if_full(firing);
        }
        offers.flush(firing);
    }

    fn offer(
        &self,
        shard: &mut Shard<K, L>,
        slot: usize,
        first: bool,
        offers: &mut Offers<G, M>,
        firing: &Firing,
    ) {
        let (key_of, value_of) = &*self.functions;
        let (key, Some(value)) = (shard.key(slot), shard.value(slot)) else { return };
        let Some(Some(group)) = firing.attempt(|| key_of(key)) else { return };
        let value = firing.attempt(|| value_of(key, value)).flatten();
        shard.cite(slot, offers.used());
        offers.push(firing, group, value, first.then(|| [shard.row(slot); 2]));
    }
}
