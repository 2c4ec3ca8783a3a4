//! What a propagator or a view can read.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Setup, Socket, for_each_tuple};
use crate::cell::{Member, Store};
use crate::handle::{Cell, KeyedView, Table, View};
use crate::hooks::Stamp;
use crate::id::{Row, TaskId};
use crate::lattice::{Key, Lattice};
use crate::view::Shown;

/// The inputs of a propagator or a view. It fires once each of them has a value.
///
/// | input | the function gets |
/// | --- | --- |
/// | [`Cell<L>`], [`View<L>`] | `L` |
/// | [`Table<K, L>`], [`KeyedView<K, L>`] | `BTreeMap<K, L>`, which may be empty |
/// | [`cell.optional()`](Cell::optional) | `Option<L>`, without waiting for a value |
/// | a tuple of up to eight, or a `Vec` | a tuple or `Vec` of the above |
///
/// The function gets copies. To work on a large cell's changes alone, see
/// [`Blueprint::on_delta`](crate::Blueprint::on_delta) and the keyed operators.
pub trait Input: Send + Sync + 'static {
    /// What the function gets.
    type Value;

    #[doc(hidden)]
    type Bound: Send + Sync + 'static;

    #[doc(hidden)]
    fn sockets(&self, into: &mut Vec<Socket>);

    #[doc(hidden)]
    fn bind(&self, setup: &Setup) -> Self::Bound;

    /// Whether the two can use one binding, as members of one family can.
    #[doc(hidden)]
    fn binds_like(&self, _other: &Self) -> bool {
        false
    }

    /// Has `task` woken at each change, and says whether there may be a value already.
    #[doc(hidden)]
    fn listen(&self, bound: &Self::Bound, task: TaskId) -> bool;

    /// The value, with the stamps that it rests on added to `used`.
    #[doc(hidden)]
    fn read(&self, bound: &Self::Bound, used: &mut Vec<Stamp>) -> Option<Self::Value>;

    /// Makes the next read give everything.
    #[doc(hidden)]
    fn rewind(_bound: &Self::Bound) {}
}

/// An [`Input`] with no view in it. Only these can feed a cell.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the input of a propagator",
    note = "a view can fall, so it can feed only other views"
)]
pub trait Growing: Input {}

impl<L: Lattice> Input for Cell<L> {
    type Value = L;
    type Bound = Arc<Store<Member, L>>;

    fn sockets(&self, into: &mut Vec<Socket>) {
        into.push(self.socket());
    }

    fn bind(&self, setup: &Setup) -> Self::Bound {
        setup.core.share_store(self.id)
    }

    fn binds_like(&self, other: &Self) -> bool {
        self.id == other.id
    }

    fn listen(&self, store: &Self::Bound, task: TaskId) -> bool {
        store.wake_on_change(self.socket().row, task)
    }

    #[inline]
    fn read(&self, store: &Self::Bound, used: &mut Vec<Stamp>) -> Option<L> {
        let row = Row::of_member(self.member);
        let mut shard = store.lock(row.shard());
        shard.cite(row.slot(), used);
        shard.value(row.slot()).cloned()
    }
}

impl<L: Lattice> Growing for Cell<L> {}

impl<K: Key, L: Lattice> Input for Table<K, L> {
    type Value = BTreeMap<K, L>;
    type Bound = Arc<Store<K, L>>;

    fn sockets(&self, into: &mut Vec<Socket>) {
        into.push(Socket::table(*self));
    }

    fn bind(&self, setup: &Setup) -> Self::Bound {
        setup.core.share_store(self.id)
    }

    fn listen(&self, store: &Self::Bound, task: TaskId) -> bool {
        store.wake_on_change(None, task)
    }

    fn read(&self, store: &Self::Bound, used: &mut Vec<Stamp>) -> Option<Self::Value> {
        let mut entries = Vec::new();
        for mut shard in store.each_shard() {
            entries.extend(shard.present().map(|(_, key, value)| (key.clone(), value.clone())));
            (0..shard.len()).for_each(|slot| shard.cite(slot, used));
        }
        Some(entries.into_iter().collect())
    }
}

impl<K: Key, L: Lattice> Growing for Table<K, L> {}

impl<T: Shown> Input for View<T> {
    type Value = T;
    type Bound = Arc<Store<Member, T>>;

    fn sockets(&self, into: &mut Vec<Socket>) {
        into.push(Socket::member(self.id, 0));
    }

    fn bind(&self, setup: &Setup) -> Self::Bound {
        setup.core.share_store(self.id)
    }

    fn listen(&self, store: &Self::Bound, task: TaskId) -> bool {
        store.wake_on_change(None, task)
    }

    fn read(&self, store: &Self::Bound, _: &mut Vec<Stamp>) -> Option<T> {
        store.get(&Member(0))
    }
}

impl<K: Key, T: Shown> Input for KeyedView<K, T> {
    type Value = BTreeMap<K, T>;
    type Bound = Arc<Store<K, T>>;

    fn sockets(&self, into: &mut Vec<Socket>) {
        into.push(Socket::table(*self));
    }

    fn bind(&self, setup: &Setup) -> Self::Bound {
        setup.core.share_store(self.id)
    }

    fn listen(&self, store: &Self::Bound, task: TaskId) -> bool {
        store.wake_on_change(None, task)
    }

    fn read(&self, store: &Self::Bound, _: &mut Vec<Stamp>) -> Option<Self::Value> {
        Some(store.snapshot())
    }
}

/// An input that a propagator does not wait for. See [`Cell::optional`].
#[derive(Clone, Copy, Debug)]
pub struct Optional<I>(I);

impl<L> Cell<L> {
    /// This cell as an input that gives `None` while it is empty.
    ///
    /// To stay monotone, a propagator must not give for `None` what it would not for a value.
    pub fn optional(self) -> Optional<Self> {
        Optional(self)
    }

    pub(crate) fn socket(self) -> Socket {
        Socket::member(self.id, self.member)
    }
}

impl<T> View<T> {
    /// This view as an input that gives `None` while it has no result.
    pub fn optional(self) -> Optional<Self> {
        Optional(self)
    }
}

impl<I: Input> Input for Optional<I> {
    type Value = Option<I::Value>;
    type Bound = I::Bound;

    fn sockets(&self, into: &mut Vec<Socket>) {
        self.0.sockets(into);
    }

    fn bind(&self, setup: &Setup) -> Self::Bound {
        self.0.bind(setup)
    }

    fn binds_like(&self, other: &Self) -> bool {
        self.0.binds_like(&other.0)
    }

    fn listen(&self, bound: &Self::Bound, task: TaskId) -> bool {
        self.0.listen(bound, task);
        true
    }

    fn read(&self, bound: &Self::Bound, used: &mut Vec<Stamp>) -> Option<Self::Value> {
        Some(self.0.read(bound, used))
    }
}

impl<I: Growing> Growing for Optional<I> {}

impl<I: Input> Input for Vec<I> {
    type Value = Vec<I::Value>;
    type Bound = Box<[I::Bound]>;

    fn sockets(&self, into: &mut Vec<Socket>) {
        self.iter().for_each(|input| input.sockets(into));
    }

    fn bind(&self, setup: &Setup) -> Self::Bound {
        self.iter().map(|input| input.bind(setup)).collect()
    }

    fn binds_like(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().zip(other).all(|(a, b)| a.binds_like(b))
    }

    fn listen(&self, bound: &Self::Bound, task: TaskId) -> bool {
        self.iter().zip(bound).filter(|(input, bound)| !input.listen(bound, task)).count() == 0
    }

    fn read(&self, bound: &Self::Bound, used: &mut Vec<Stamp>) -> Option<Self::Value> {
        self.iter().zip(bound).map(|(input, bound)| input.read(bound, used)).collect()
    }
}

impl<I: Growing> Growing for Vec<I> {}

macro_rules! tuple {
    ($($input:ident $_result:ident $at:tt),*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple uses nothing")]
        impl<$($input: Input),*> Input for ($($input,)*) {
            type Value = ($($input::Value,)*);
            type Bound = ($($input::Bound,)*);

            fn sockets(&self, into: &mut Vec<Socket>) {
                $(self.$at.sockets(into);)*
            }

            fn bind(&self, setup: &Setup) -> Self::Bound {
                ($(self.$at.bind(setup),)*)
            }

            fn binds_like(&self, other: &Self) -> bool {
                true $(&& self.$at.binds_like(&other.$at))*
            }

            fn listen(&self, bound: &Self::Bound, task: TaskId) -> bool {
                true $(& self.$at.listen(&bound.$at, task))*
            }

            fn read(&self, bound: &Self::Bound, used: &mut Vec<Stamp>) -> Option<Self::Value> {
                Some(($(self.$at.read(&bound.$at, used)?,)*))
            }
        }

        impl<$($input: Growing),*> Growing for ($($input,)*) {}
    };
}

for_each_tuple!(tuple);
