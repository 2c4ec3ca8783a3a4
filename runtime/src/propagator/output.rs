//! What a propagator can write.

use std::sync::Arc;

use super::{Firing, Setup, Socket, for_each_tuple};
use crate::cell::{Member, Offers, Store};
use crate::fault::FaultKind;
use crate::handle::{Cell, Table};
use crate::id::Row;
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
}

/// What a function can return for the [`Output`] `O`.
#[diagnostic::on_unimplemented(message = "a propagator cannot write `{Self}` to `{O}`")]
pub trait Emit<O: Output> {
    #[doc(hidden)]
    fn emit(self, to: &O::Bound, firing: &mut Firing);
}

impl<L: Lattice> Output for Cell<L> {
    type Bound = (Arc<Store<Member, L>>, Row);

    fn sockets(&self, into: &mut Vec<Socket>) {
        into.push(self.socket());
    }

    fn bind(&self, setup: &Setup) -> Self::Bound {
        (setup.writes(self.socket()), Row::of_member(self.member))
    }
}

impl<L: Lattice> Emit<Cell<L>> for L {
    fn emit(self, (store, row): &<Cell<L> as Output>::Bound, firing: &mut Firing) {
        store.offer(*row, self, firing);
    }
}

impl<L: Lattice> Emit<Cell<L>> for Option<L> {
    fn emit(self, (store, row): &<Cell<L> as Output>::Bound, firing: &mut Firing) {
        if let Some(value) = self {
            store.offer(*row, value, firing);
        }
    }
}

impl<K: Key, L: Lattice> Output for Table<K, L> {
    type Bound = Arc<Store<K, L>>;

    fn sockets(&self, into: &mut Vec<Socket>) {
        into.push(Socket::table(*self));
    }

    fn bind(&self, setup: &Setup) -> Self::Bound {
        setup.writes(Socket::table(*self))
    }
}

impl<K: Key, L: Lattice, I: IntoIterator<Item = (K, L)>> Emit<Table<K, L>> for I {
    fn emit(self, store: &Arc<Store<K, L>>, firing: &mut Firing) {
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
}

impl<O: Output, R: Emit<O>> Emit<Vec<O>> for Vec<R> {
    fn emit(self, to: &Box<[O::Bound]>, firing: &mut Firing) {
        if self.len() != to.len() {
            let problem = format!("it gave {} values for {} outputs", self.len(), to.len());
            return firing.fault(FaultKind::Failed(problem));
        }
        self.into_iter().zip(to).for_each(|(value, output)| value.emit(output, firing));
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
        }

        #[allow(unused_variables, reason = "the empty tuple uses nothing")]
        impl<$($output: Output, $result: Emit<$output>),*> Emit<($($output,)*)> for ($($result,)*) {
            fn emit(self, to: &($($output::Bound,)*), firing: &mut Firing) {
                $(self.$at.emit(&to.$at, firing);)*
            }
        }
    };
}

for_each_tuple!(tuple);
