//! Typed, copyable names for the cells of a network.
//!
//! A handle belongs to the blueprint that made it, and to any that the same code built. Using it
//! with another is a bug, and panics.

use std::fmt;
use std::marker::PhantomData;

use crate::cell::Member;
use crate::id::CellId;
use crate::lattice::{Key, Lattice};
use crate::view::Shown;

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident<$($parameter:ident),*> { $($field:ident),* }) => {
        $(#[$doc])*
        pub struct $name<$($parameter),*> {
            pub(crate) id: CellId,
            $(pub(crate) $field: u32,)*
            holds: PhantomData<fn() -> ($($parameter,)*)>,
        }

        impl<$($parameter),*> $name<$($parameter),*> {
            pub(crate) fn new(id: CellId, $($field: u32),*) -> Self {
                Self { id, $($field,)* holds: PhantomData }
            }
        }

        impl<$($parameter),*> Clone for $name<$($parameter),*> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($parameter),*> Copy for $name<$($parameter),*> {}

        impl<$($parameter),*> fmt::Debug for $name<$($parameter),*> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.id.index())$(.field(&self.$field))*.finish()
            }
        }

        impl<$($parameter),*> From<$name<$($parameter),*>> for CellId {
            fn from(handle: $name<$($parameter),*>) -> Self {
                handle.id
            }
        }
    };
}

handle! {
    /// A cell that holds one value of a lattice. It is empty until something is written to it.
    Cell<L> { member }
}

handle! {
    /// A fixed number of cells that share a name and a lattice.
    Family<L> { len }
}

handle! {
    /// A cell that holds a value of a lattice for each key, and that keyed operators work on.
    Table<K, L> {}
}

handle! {
    /// A result that can fall as well as rise. Only other views and readers can take it in.
    View<T> {}
}

handle! {
    /// A [`View`] with a result for each key.
    KeyedView<K, T> {}
}

impl<L> Family<L> {
    /// The member at `index`.
    ///
    /// # Panics
    ///
    /// If there is none.
    pub fn at(self, index: usize) -> Cell<L> {
        assert!(index < self.len as usize, "no member {index} in a family of {}", self.len);
        Cell::new(self.id, index as u32)
    }

    /// The members, in order.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Cell<L>> {
        (0..self.len).map(move |member| Cell::new(self.id, member))
    }
}

impl<K: Key, L: Lattice> Table<K, L> {
    /// The element for `key`, whether or not it has a value yet.
    pub fn at(self, key: K) -> Entry<Self> {
        Entry { of: self, key }
    }
}

impl<K: Key, T: Shown> KeyedView<K, T> {
    /// The result for `key`, whether or not there is one yet.
    pub fn at(self, key: K) -> Entry<Self> {
        Entry { of: self, key }
    }
}

/// One key of a [`Table`] or a [`KeyedView`].
#[derive(Clone, Copy, Debug)]
pub struct Entry<H: Keyed> {
    of: H,
    key: H::Key,
}

/// Something with a value per key: a [`Table`] or a [`KeyedView`].
pub trait Keyed: Copy + Into<CellId> + sealed::Sealed + Send + Sync + 'static {
    /// The type of its keys.
    type Key: Key;
    /// What it holds for each.
    type Value: Shown;
}

/// Something with one value: a [`Cell`], a [`View`] or an [`Entry`].
pub trait Element: sealed::Sealed {
    /// What it holds.
    type Value: Shown;

    #[doc(hidden)]
    type Key: Key;

    #[doc(hidden)]
    fn address(self) -> (CellId, Self::Key);
}

/// An [`Element`] that is merged into: a [`Cell`], or an [`Entry`] of a [`Table`].
pub trait Target: Element<Value: Lattice> {}

impl<K: Key, L: Lattice> Keyed for Table<K, L> {
    type Key = K;
    type Value = L;
}

impl<K: Key, T: Shown> Keyed for KeyedView<K, T> {
    type Key = K;
    type Value = T;
}

impl<L: Lattice> Element for Cell<L> {
    type Value = L;
    type Key = Member;

    fn address(self) -> (CellId, Member) {
        (self.id, Member(self.member))
    }
}

impl<T: Shown> Element for View<T> {
    type Value = T;
    type Key = Member;

    fn address(self) -> (CellId, Member) {
        (self.id, Member(0))
    }
}

impl<H: Keyed> Element for Entry<H> {
    type Value = H::Value;
    type Key = H::Key;

    fn address(self) -> (CellId, H::Key) {
        (self.of.into(), self.key)
    }
}

impl<L: Lattice> Target for Cell<L> {}
impl<K: Key, L: Lattice> Target for Entry<Table<K, L>> {}

mod sealed {
    pub trait Sealed {}

    impl<L> Sealed for super::Cell<L> {}
    impl<K, L> Sealed for super::Table<K, L> {}
    impl<T> Sealed for super::View<T> {}
    impl<K, T> Sealed for super::KeyedView<K, T> {}
    impl<H: super::Keyed> Sealed for super::Entry<H> {}
}
