//! What a propagator or a view can read.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Setup, Socket, for_each_tuple};
use crate::cell::{Member, Store};
use crate::handle::{Cell, KeyedView, Table, View};
use crate::hooks::Stamp;
use crate::id::Row;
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

    /// The value, with the stamps that it rests on added to `used`.
    #[doc(hidden)]
    fn read(bound: &Self::Bound, used: &mut Vec<Stamp>) -> Option<Self::Value>;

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
    type Bound = (Arc<Store<Member, L>>, Row);

    fn sockets(&self, into: &mut Vec<Socket>) {
        into.push(self.socket());
    }

    fn bind(&self, setup: &Setup) -> Self::Bound {
        (setup.reads(self.socket()), Row::of_member(self.member))
    }

    fn read((store, row): &Self::Bound, used: &mut Vec<Stamp>) -> Option<L> {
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
        setup.reads(Socket::table(*self))
    }

    fn read(store: &Self::Bound, used: &mut Vec<Stamp>) -> Option<Self::Value> {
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
        setup.reads(Socket::member(self.id, 0))
    }

    fn read(store: &Self::Bound, _: &mut Vec<Stamp>) -> Option<T> {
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
        setup.reads(Socket::table(*self))
    }

    fn read(store: &Self::Bound, _: &mut Vec<Stamp>) -> Option<Self::Value> {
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

    fn read(bound: &Self::Bound, used: &mut Vec<Stamp>) -> Option<Self::Value> {
        Some(I::read(bound, used))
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

    fn read(bound: &Self::Bound, used: &mut Vec<Stamp>) -> Option<Self::Value> {
        bound.iter().map(|input| I::read(input, used)).collect()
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

            fn read(bound: &Self::Bound, used: &mut Vec<Stamp>) -> Option<Self::Value> {
                Some(($($input::read(&bound.$at, used)?,)*))
            }
        }

        impl<$($input: Growing),*> Growing for ($($input,)*) {}
    };
}

for_each_tuple!(tuple);
