//! What a propagator can write.

use std::sync::Arc;

use super::{Firing, Setup, Socket, for_each_tuple};
use crate::cell::{Member, Offers, Store};
use crate::fault::FaultKind;
use crate::handle::{Cell, Table};
use crate::id::{Row, TaskId};
use crate::lattice::{Key, Lattice};

/// The outputs of a propagator.
///
/// | output | the function returns |
/// | --- | --- |
/// | [`Cell<L>`] | `L`, or `Option<L>` if it may have nothing to say |
/// | [`Table<K, L>`] | anything that iterates over `(K, L)` |
/// | a tuple of up to eight, or a `Vec` | a tuple or `Vec` of the above |
pub trait Output: Send + Sync + 'static {
    #[doc(hidden)]
    type Bound: Send + Sync + 'static;

    #[doc(hidden)]
    fn sockets(&self, into: &mut Vec<Socket>);

    #[doc(hidden)]
    fn bind(&self, setup: &Setup) -> Self::Bound;

    /// Whether the two can use one binding, as members of one family can.
    #[doc(hidden)]
    fn binds_like(&self, other: &Self) -> bool;

    /// Notes who writes here, and so can be asked to offer again.
    #[doc(hidden)]
    fn written_by(&self, bound: &Self::Bound, task: TaskId);
}

/// What a function can return for the [`Output`] `O`.
#[diagnostic::on_unimplemented(message = "a propagator cannot write `{Self}` to `{O}`")]
pub trait Emit<O: Output> {
    #[doc(hidden)]
    fn emit(self, to: &O, bound: &O::Bound, firing: &mut Firing);
}

impl<L: Lattice> Output for Cell<L> {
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

    fn written_by(&self, store: &Self::Bound, task: TaskId) {
        store.written_by(self.socket().row, task);
    }
}

impl<L: Lattice> Emit<Cell<L>> for L {
    fn emit(self, to: &Cell<L>, store: &Arc<Store<Member, L>>, firing: &mut Firing) {
        store.offer(Row::of_member(to.member), self, firing);
    }
}

impl<L: Lattice> Emit<Cell<L>> for Option<L> {
    fn emit(self, to: &Cell<L>, store: &Arc<Store<Member, L>>, firing: &mut Firing) {
        if let Some(value) = self {
            store.offer(Row::of_member(to.member), value, firing);
        }
    }
}

impl<K: Key, L: Lattice> Output for Table<K, L> {
    type Bound = Arc<Store<K, L>>;

    fn sockets(&self, into: &mut Vec<Socket>) {
        into.push(Socket::table(*self));
    }

    fn bind(&self, setup: &Setup) -> Self::Bound {
        setup.core.share_store(self.id)
    }

    fn binds_like(&self, other: &Self) -> bool {
        self.id == other.id
    }

    fn written_by(&self, store: &Self::Bound, task: TaskId) {
        store.written_by(None, task);
    }
}

impl<K: Key, L: Lattice, I: IntoIterator<Item = (K, L)>> Emit<Table<K, L>> for I {
    fn emit(self, _: &Table<K, L>, store: &Arc<Store<K, L>>, firing: &mut Firing) {
        let mut offers = Offers::new(store);
        for (key, value) in self {
            offers.push(firing, key, Some(value), None);
            offers.flush_if_full(firing);
        }
        offers.flush(firing);
    }
}

impl<O: Output> Output for Vec<O> {
    type Bound = Box<[O::Bound]>;

    fn sockets(&self, into: &mut Vec<Socket>) {
        self.iter().for_each(|output| output.sockets(into));
    }

    fn bind(&self, setup: &Setup) -> Self::Bound {
        self.iter().map(|output| output.bind(setup)).collect()
    }

    fn binds_like(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().zip(other).all(|(a, b)| a.binds_like(b))
    }

    fn written_by(&self, bound: &Self::Bound, task: TaskId) {
        self.iter().zip(bound).for_each(|(output, bound)| output.written_by(bound, task));
    }
}

impl<O: Output, R: Emit<O>> Emit<Vec<O>> for Vec<R> {
    fn emit(self, to: &Vec<O>, bound: &Box<[O::Bound]>, firing: &mut Firing) {
        if self.len() != to.len() {
            let problem = format!("it gave {} values for {} outputs", self.len(), to.len());
            return firing.fault(FaultKind::Failed(problem));
        }
        for ((value, output), bound) in self.into_iter().zip(to).zip(bound) {
            value.emit(output, bound, firing);
        }
    }
}

macro_rules! tuple {
    ($($output:ident $result:ident $at:tt),*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple uses nothing")]
        impl<$($output: Output),*> Output for ($($output,)*) {
            type Bound = ($($output::Bound,)*);

            fn sockets(&self, into: &mut Vec<Socket>) {
                $(self.$at.sockets(into);)*
            }

            fn bind(&self, setup: &Setup) -> Self::Bound {
                ($(self.$at.bind(setup),)*)
            }

            fn binds_like(&self, other: &Self) -> bool {
                true $(&& self.$at.binds_like(&other.$at))*
            }

            fn written_by(&self, bound: &Self::Bound, task: TaskId) {
                $(self.$at.written_by(&bound.$at, task);)*
            }
        }

        #[allow(unused_variables, reason = "the empty tuple uses nothing")]
        impl<$($output: Output, $result: Emit<$output>),*> Emit<($($output,)*)> for ($($result,)*) {
            fn emit(self, to: &($($output,)*), bound: &($($output::Bound,)*), firing: &mut Firing) {
                $(self.$at.emit(&to.$at, &bound.$at, firing);)*
            }
        }
    };
}

for_each_tuple!(tuple);
