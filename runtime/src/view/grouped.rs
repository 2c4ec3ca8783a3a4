//! A view with a result per group of its input's elements.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Shown;
use crate::blueprint::Blueprint;
use crate::cell::{Cursor, Store, Stored};
use crate::handle::{Keyed, KeyedView};
use crate::id::Row;
use crate::lattice::Key;
use crate::propagator::{Body, Declared, Firing, Grouping, Kind, Setup, Socket, Wiring};

impl Blueprint {
    /// Adds a view that shows `function` of each group of a table's or a keyed view's elements.
    /// The function need not be monotone. It runs again for the groups that change.
    ///
    /// ```
    /// # use propnet_runtime::{Blueprint, lattice::Max};
    /// let mut plan = Blueprint::new("league");
    /// let scores = plan.table::<(String, String), Max<u32>>("score by team and player");
    /// let star = plan.reduce("star", scores, |(team, _)| team.clone(), |_, scores| {
    ///     scores.iter().max_by_key(|(_, score)| score.0).map(|((_, player), _)| player.clone())
    /// });
    /// ```
    pub fn reduce<H: Keyed, G: Key, T: Shown>(
        &mut self,
        name: impl AsRef<str>,
        from: H,
        group: impl Fn(&H::Key) -> G + Send + Sync + 'static,
        function: impl Fn(&G, &BTreeMap<H::Key, H::Value>) -> T + Send + Sync + 'static,
    ) -> KeyedView<G, T> {
        self.grouped(name.as_ref(), from, group, Reduce(function))
    }

    pub(super) fn grouped<H: Keyed, G: Key, A: Aggregate<H::Key, H::Value, G>>(
        &mut self,
        name: &str,
        from: H,
        group: impl Fn(&H::Key) -> G + Send + Sync + 'static,
        aggregate: A,
    ) -> KeyedView<G, A::Output> {
        let id =
            self.add_view(name, None, |layout| Stored::view(Store::<G, A::Output>::table(layout)));
        let functions = Arc::new((group, aggregate));
        let build = move |setup: &Setup| Grouped {
            from: Cursor::new(from.into(), setup),
            into: setup.core.share_store(id),
            functions: Arc::clone(&functions),
            groups: Mutex::new(Groups {
                by_result: HashMap::default(),
                of_member: HashMap::default(),
            }),
        };
        let wiring = Wiring { inputs: vec![Socket::table(from)], outputs: vec![Socket::table(id)] };
        self.add_propagator(name, Declared { kind: Kind::View, wiring, build });
        KeyedView::new(id)
    }
}

/// How a group's result follows its members. It must not depend on the order of their changes.
pub(super) trait Aggregate<K, V, G>: Send + Sync + 'static {
    type State: Default + Send;
    type Output: Shown;

    fn remove(&self, state: &mut Self::State, key: &K);

    /// Adds a member that the state does not have. If it panics, it must not have added it.
    fn insert(&self, state: &mut Self::State, key: K, value: V);

    /// The result for a group that has members.
    fn result(&self, group: &G, state: &mut Self::State) -> Self::Output;
}

struct Reduce<F>(F);

impl<K: Key, V: Shown, G, T: Shown, F> Aggregate<K, V, G> for Reduce<F>
where
    F: Fn(&G, &BTreeMap<K, V>) -> T + Send + Sync + 'static,
{
    type State = BTreeMap<K, V>;
    type Output = T;

    fn remove(&self, members: &mut Self::State, key: &K) {
        members.remove(key);
    }

    fn insert(&self, members: &mut Self::State, key: K, value: V) {
        members.insert(key, value);
    }

    fn result(&self, group: &G, members: &mut Self::State) -> T {
        (self.0)(group, members)
    }
}

struct Grouped<K, V, G, F, A: Aggregate<K, V, G>> {
    from: Cursor<K, V>,
    into: Arc<Store<G, A::Output>>,
    functions: Arc<(F, A)>,
    groups: Mutex<Groups<A::State>>,
}

struct Groups<S> {
    by_result: HashMap<Row, Group<S>>,
    of_member: HashMap<Row, Row>,
}

#[derive(Default)]
struct Group<S> {
    members: BTreeSet<Row>,
    state: S,
}

impl<K: Key, V: Shown, G: Key, F, A> Body for Grouped<K, V, G, F, A>
where
    F: Fn(&K) -> G + Send + Sync,
    A: Aggregate<K, V, G>,
{
    fn fire(&self, firing: &mut Firing) {
        let (group_of, aggregate) = &*self.functions;
        let groups = &mut *self.groups.lock();
        let (mut changes, mut changed) = (Vec::new(), BTreeMap::new());
        for shard in self.from.take_ready(0) {
            self.from.read(shard, |shard, slot, _| {
                changes.push((
                    shard.row(slot),
                    shard.key(slot).clone(),
                    shard.value(slot).cloned(),
                ));
            });
            for (member, key, value) in changes.drain(..) {
                let Some(name) = firing.attempt(|| group_of(&key)) else { continue };
                let result =
                    *changed.entry(name).or_insert_with_key(|name| self.into.locate(name.clone()));
                let group = groups.by_result.entry(result).or_default();
                aggregate.remove(&mut group.state, &key);
                let insert =
                    |value| firing.attempt(|| aggregate.insert(&mut group.state, key, value));
                if value.and_then(insert).is_some() {
                    group.members.insert(member);
                    groups.of_member.insert(member, result);
                } else {
                    group.members.remove(&member);
                    groups.of_member.remove(&member);
                }
            }
        }
        for (name, row) in changed {
            let group = groups.by_result.get_mut(&row).filter(|group| !group.members.is_empty());
            let result = group
                .and_then(|group| firing.attempt(|| aggregate.result(&name, &mut group.state)));
            self.into.replace(name, result, &mut firing.woken);
        }
    }

    fn grouping(&self) -> Option<&dyn Grouping> {
        Some(&self.groups)
    }
}

impl<S> Grouping for Mutex<Groups<S>> {
    fn members(&self, result: Row) -> Vec<Row> {
        self.lock()
            .by_result
            .get(&result)
            .map_or(Vec::new(), |group| Vec::from_iter(group.members.clone()))
    }

    fn result(&self, member: Row) -> Option<Row> {
        self.lock().of_member.get(&member).copied()
    }
}
