//! A propagator that reads only what is new.

use super::{Emit, Growing, Input, Output, Setup, Socket};
use crate::blueprint::Blueprint;
use crate::cell::{Member, Pending, Subscription};
use crate::handle::{Cell, Table};
use crate::hooks::Stamp;
use crate::id::TaskId;
use crate::lattice::{Key, Lattice};

impl Blueprint {
    /// Adds a [propagator](Self::propagator) that gets only what its input has gained since it last
    /// fired, so that a change costs its own size.
    ///
    /// The function must give the same, merged, however the input is cut into deltas:
    /// `f(a ⊔ b) = f(a) ⊔ f(b)`. It may be given a part again. To combine the changes of two
    /// inputs, use a [`join`](Self::join).
    ///
    /// ```
    /// # use propnet_runtime::{Blueprint, lattice::Set};
    /// let mut plan = Blueprint::new("words");
    /// let words = plan.cell::<Set<String>>("words");
    /// let lengths = plan.cell::<Set<usize>>("lengths");
    /// plan.on_delta("measure", words, lengths, |new| Set::from_iter(new.iter().map(String::len)));
    /// ```
    pub fn on_delta<I: Incremental, O: Output, R: Emit<O>>(
        &mut self,
        name: impl AsRef<str>,
        input: I,
        outputs: O,
        function: impl Fn(I::Delta) -> R + Send + Sync + 'static,
    ) {
        self.propagator(name, New(input), outputs, function);
    }
}

/// An input that can be read as what is new: a [`Cell<L>`] as an `L`, and a [`Table<K, L>`] as a
/// `Vec<(K, L)>` in no particular order.
pub trait Incremental: Copy + Send + Sync + 'static {
    /// What the function gets.
    type Delta;

    #[doc(hidden)]
    type Key: Key;

    #[doc(hidden)]
    type Value: Lattice;

    #[doc(hidden)]
    fn socket(self) -> Socket;

    #[doc(hidden)]
    fn delta(changes: Vec<(Self::Key, Self::Value)>) -> Option<Self::Delta>;
}

impl<L: Lattice> Incremental for Cell<L> {
    type Delta = L;
    type Key = Member;
    type Value = L;

    fn socket(self) -> Socket {
        Cell::socket(self)
    }

    fn delta(mut changes: Vec<(Member, L)>) -> Option<L> {
        changes.pop().map(|(_, delta)| delta)
    }
}

impl<K: Key, L: Lattice> Incremental for Table<K, L> {
    type Delta = Vec<(K, L)>;
    type Key = K;
    type Value = L;

    fn socket(self) -> Socket {
        Socket::table(self)
    }

    fn delta(changes: Vec<(K, L)>) -> Option<Self::Delta> {
        (!changes.is_empty()).then_some(changes)
    }
}

struct New<I>(I);

impl<I: Incremental> Input for New<I> {
    type Value = I::Delta;
    type Bound = Subscription<I::Key, I::Value>;

    fn sockets(&self, into: &mut Vec<Socket>) {
        into.push(self.0.socket());
    }

    fn bind(&self, setup: &Setup) -> Self::Bound {
        let socket = self.0.socket();
        Subscription::new(setup.core.share_store(socket.cell), socket.row)
    }

    fn listen(&self, inbox: &Self::Bound, task: TaskId) -> bool {
        inbox.store.wake_on_change(self.0.socket().row, task)
    }

    fn read(&self, inbox: &Self::Bound, used: &mut Vec<Stamp>) -> Option<I::Delta> {
        let waiting = std::iter::from_fn(|| inbox.pop()).take(inbox.len());
        let changes = waiting.filter_map(|(row, pending)| {
            let mut shard = inbox.store.lock(row.shard());
            let value = match pending {
                Pending::Whole => {
                    shard.cite(row.slot(), used);
                    shard.value(row.slot()).cloned()
                }
                Pending::Delta(delta, mut support) => {
                    support.cite(used);
                    delta
                }
            };
            Some((shard.key(row.slot()).clone(), value?))
        });
        I::delta(changes.collect())
    }

    fn rewind(inbox: &Self::Bound) {
        inbox.rewind();
    }
}

impl<I: Incremental> Growing for New<I> {}
