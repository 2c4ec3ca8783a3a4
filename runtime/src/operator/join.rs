//! The operator with two inputs.

use std::fmt;
use std::sync::Arc;

use super::Operator;
use super::index::{Index, Side};
use super::matching::Matching;
use crate::blueprint::Blueprint;
use crate::cell::{Cursor, Offers, Store};
use crate::handle::Table;
use crate::id::Row;
use crate::lattice::{Key, Lattice};
use crate::propagator::{Declared, Firing, Kind, Setup, Socket, Wiring};

impl Blueprint {
    /// Starts to add a join of two tables. The output may be one of the inputs, which makes it
    /// recursive.
    ///
    /// ```
    /// # use propnet_runtime::{Blueprint, lattice::Min};
    /// let mut plan = Blueprint::new("shortest paths");
    /// let edges = plan.table::<(u32, u32), Min<u64>>("edges");
    /// let distance = plan.table::<u32, Min<u64>>("distance");
    /// plan.join("extend", distance, edges)
    ///     .on(|node| *node, |(from, _)| *from)
    ///     .into(distance, |_, (_, to)| *to, |(_, far), (_, length)| Min(far.0 + length.0));
    /// ```
    pub fn join<KA: Key, A: Lattice, KB: Key, B: Lattice>(
        &mut self,
        name: impl AsRef<str>,
        left: Table<KA, A>,
        right: Table<KB, B>,
    ) -> Join<'_, KA, A, KB, B> {
        Join { plan: self, name: name.as_ref().to_owned(), left, right }
    }
}

/// A join that has its inputs. See [`Blueprint::join`].
#[derive(Debug)]
#[must_use = "a join is added by `.on(..).into(..)`"]
pub struct Join<'a, KA, A, KB, B> {
    plan: &'a mut Blueprint,
    name: String,
    left: Table<KA, A>,
    right: Table<KB, B>,
}

impl<'a, KA: Key, A: Lattice, KB: Key, B: Lattice> Join<'a, KA, A, KB, B> {
    /// Pairs the elements for whose keys the two functions give the same.
    pub fn on<J: Key, FA, FB>(self, left: FA, right: FB) -> JoinOn<'a, KA, A, KB, B, FA, FB>
    where
        FA: Fn(&KA) -> J + Send + Sync + 'static,
        FB: Fn(&KB) -> J + Send + Sync + 'static,
    {
        JoinOn { join: self, on: (left, right) }
    }
}

/// A join that has its inputs and its condition. See [`Blueprint::join`].
#[must_use = "a join is added by `.into(..)`"]
pub struct JoinOn<'a, KA, A, KB, B, FA, FB> {
    join: Join<'a, KA, A, KB, B>,
    on: (FA, FB),
}

impl<KA: Key, A: Lattice, KB: Key, B: Lattice, J: Key, FA, FB> JoinOn<'_, KA, A, KB, B, FA, FB>
where
    FA: Fn(&KA) -> J + Send + Sync + 'static,
    FB: Fn(&KB) -> J + Send + Sync + 'static,
{
    /// Merges `value` of each pair into the element of `output` that `key` names. `value` must be
    /// monotone in both values.
    pub fn into<K: Key, L: Lattice>(
        self,
        output: Table<K, L>,
        key: impl Fn(&KA, &KB) -> K + Send + Sync + 'static,
        value: impl Fn((&KA, &A), (&KB, &B)) -> L + Send + Sync + 'static,
    ) {
        self.filter_into(output, move |a, b| Some(key(a, b)), move |a, b| Some(value(a, b)));
    }

    /// Like [`into`](Self::into), but leaves out the pairs for which either function gives `None`.
    pub fn filter_into<K: Key, L: Lattice>(
        self,
        output: Table<K, L>,
        key: impl Fn(&KA, &KB) -> Option<K> + Send + Sync + 'static,
        value: impl Fn((&KA, &A), (&KB, &B)) -> Option<L> + Send + Sync + 'static,
    ) {
        let Self { join: Join { plan, name, left, right }, on } = self;
        let functions = Arc::new((on, key, value));
        let recursive = [left.id, right.id].map(|input| input == output.id);
        let build = move |setup: &Setup| {
            let functions = Arc::clone(&functions);
            let (left, right) = (Cursor::new(left.id, setup), Cursor::new(right.id, setup));
            let output: Arc<Store<K, L>> = setup.core.share_store(output.id);
            let index = Index::new();
            let fire = move |again: Vec<[Row; 2]>, firing: &mut Firing| {
                let ((on_left, on_right), key, value) = &*functions;
                let mut offers = Offers::new(&output);
                let from_left = Matching {
                    side: Side::Left,
                    is_recursive: recursive[0],
                    own: &left,
                    other: &right,
                    key,
                    value,
                };
                let from_right = Matching {
                    side: Side::Right,
                    is_recursive: recursive[1],
                    own: &right,
                    other: &left,
                    key: |b: &KB, a: &KA| key(a, b),
                    value: |b: (&KB, &B), a: (&KA, &A)| value(a, b),
                };
                if !again.is_empty() {
                    from_left.pairs(again, &mut offers, firing);
                }
                from_right.changes(&index, on_right, &mut offers, firing);
                from_left.changes(&index, on_left, &mut offers, firing);
                offers.flush(firing);
            };
            Operator::new(fire)
        };
        let inputs = vec![Socket::table(left), Socket::table(right)];
        let wiring = Wiring { inputs, outputs: vec![Socket::table(output)] };
        plan.add_propagator(&name, Declared { kind: Kind::Operator, wiring, build });
    }
}

impl<KA, A, KB, B, FA, FB> fmt::Debug for JoinOn<'_, KA, A, KB, B, FA, FB> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JoinOn").field(&self.join.name).finish()
    }
}
