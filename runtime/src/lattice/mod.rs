//! What cells hold: values that only grow, and merge to the same result in any order.
//!
//! | lattice | a merge keeps |
//! | --- | --- |
//! | [`Max`], [`Min`] | the greater, the lesser |
//! | [`Flag`], [`Flags`] | every flag that either has raised |
//! | [`Once`] | the one value; two different ones are a contradiction |
//! | [`Interval`] | the overlap; none is a contradiction |
//! | [`Domain`] | the numbers that both allow; none is a contradiction |
//! | [`Set`] | the union |
//! | [`Map`] | every key, merging the values of those in both |
//! | [`Counter`] | each contributor's latest part |
//! | [`Register`] | the last write, by a [`Clock`] |
//! | [`MultiRegister`] | every write that no other has seen |
//! | [`RemovableSet`] | additions, but for those that a removal has seen |
//! | [`Lexicographic`] | the value of the higher rank; at equal ranks, their merge |
//! | `()`, `Option<L>` | presence; `L` with an empty value below it |
//! | a struct with [`#[derive(Lattice)]`](derive@Lattice) | the merge of each field |

mod clock;
mod counter;
mod domain;
mod extreme;
mod flag;
mod interval;
mod lexicographic;
mod map;
mod multi_register;
mod once;
mod presence;
mod register;
mod removable_set;
mod rounding;
mod set;
mod shape;

use std::any::Any;
use std::borrow::Cow;
use std::fmt::Debug;
use std::hash::Hash;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::clock::{Clock, Timestamp};
pub use self::counter::Counter;
pub use self::domain::Domain;
pub use self::extreme::{Max, Min};
pub use self::flag::{Flag, Flags};
pub use self::interval::Interval;
pub use self::lexicographic::Lexicographic;
pub use self::map::Map;
pub use self::multi_register::MultiRegister;
pub use self::once::Once;
pub use self::register::Register;
pub use self::removable_set::RemovableSet;
pub use self::set::Set;
pub(crate) use self::shape::shape;
pub use propnet_derive::Lattice;

/// A value that can be stored in a cell and sent to another host. Implemented for all that can.
pub trait Datum:
    Clone + PartialEq + Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

impl<T> Datum for T where
    T: Clone + PartialEq + Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

/// A value that can name an element of a table, a map or a set. Implemented for all that can.
pub trait Key: Datum + Ord + Hash {}

impl<T: Datum + Ord + Hash> Key for T {}

/// Partial knowledge that can be merged with more of its kind.
///
/// A merge must be idempotent, commutative, associative and monotone. That is what lets
/// propagators fire, and messages arrive, in any order and any number of times. The `laws`
/// feature has a checker for them.
pub trait Lattice: Datum {
    /// Raise this when the merge or the serialized form changes. Hosts do not mirror a cell
    /// across versions.
    const VERSION: u32 = 1;

    /// Whether, of any two values, one covers the other. The `laws` checker tests the claim; a false
    /// one costs time and changes no result.
    ///
    /// A recursive join then follows up first the values that cover the others, as Dijkstra's
    /// algorithm does the least distances, and wastes less on those that will be replaced. It fires
    /// more often for that, and up to 64 times as often where the order is the wrong one, as it is
    /// for longest paths. All of that counts toward the [budget](crate::Options::firing_budget).
    const TOTALLY_ORDERED: bool = false;

    /// The name that hosts compare before they mirror a cell. Keep it for good.
    fn name() -> String;

    /// Joins `other` into `self`, and returns the part that was new, or `None` if nothing was.
    ///
    /// The old value merged with that delta must give the new value. The delta is what crosses
    /// the network, so the smaller the better.
    fn merge(&mut self, other: &Self) -> Option<Self>;

    /// Whether merging `other` would change nothing.
    ///
    /// The default merges into a copy. Override it if values are large.
    fn covers(&self, other: &Self) -> bool {
        self.clone().merge(other).is_none()
    }

    /// Whether what was merged here cannot all be true, in the whole value or in a part of it.
    fn is_contradiction(&self) -> bool {
        false
    }

    /// Checks a value on its way into a cell, and may put it in its canonical form.
    ///
    /// # Errors
    ///
    /// If the value has no place in the lattice, as NaN has none in an order.
    fn admit(&mut self) -> Result<(), Invalid> {
        Ok(())
    }

    /// The value that every other covers, if there is one. It keeps a struct's deltas small.
    fn bottom() -> Option<Self> {
        None
    }

    /// Roughly how many parts the value has. Bookkeeping that costs as much as a copy of the
    /// value is done once in this many changes.
    fn size(&self) -> usize {
        1
    }

    /// Calls `visit` with one or more pieces whose merge is the value, such as a set's members.
    ///
    /// Hosts that catch up compare a [large](Self::size) value piece by piece, and send only the
    /// pieces that differ. By default a value is its only piece.
    fn for_each_piece(&self, visit: &mut dyn FnMut(&Self)) {
        visit(self);
    }
}

/// A lattice's name, with its version if that is not 1. Use it to name a lattice built on another.
pub fn signature<L: Lattice>() -> String {
    match L::VERSION {
        1 => L::name(),
        version => format!("{} v{version}", L::name()),
    }
}

/// A value that has no place in its lattice.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(Cow<'static, str>);

impl Invalid {
    /// A refusal with its reason.
    pub fn new(reason: impl Into<Cow<'static, str>>) -> Self {
        Self(reason.into())
    }
}

/// Refuses anything that holds a NaN, and turns −0 into 0.
#[expect(clippy::eq_op, reason = "only a NaN differs from itself")]
fn admit_datum<T: Datum>(value: &mut T) -> Result<(), Invalid> {
    if *value != *value {
        return Err(Invalid::new("NaN cannot be merged, since it equals nothing"));
    }
    let value: &mut dyn Any = value;
    if let Some(float) = value.downcast_mut::<f64>() {
        *float += 0.0;
    } else if let Some(float) = value.downcast_mut::<f32>() {
        *float += 0.0;
    }
    Ok(())
}

/// The merge of a lattice in which, of any two values, one covers the other.
fn keep_higher<L: Lattice>(held: &mut L, other: &L) -> Option<L> {
    (!held.covers(other)).then(|| {
        held.clone_from(other);
        other.clone()
    })
}
