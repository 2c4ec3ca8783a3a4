//! Names for accepted writes.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::Arc;

use super::{Archivist, Inspector, Paused, Shelf};
use crate::durable::StoreError;
use crate::id::{CellId, Place, PropagatorId, Row};

/// A stamper's name for a write. It means nothing to the runtime, nor on another host.
///
/// The stamper may use a stamp again once [`Paused::compact`] has shown that no cell holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stamp(pub NonZeroU32);

/// Equal for the stamps of told values that may be folded into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WriterKey(pub u128);

/// Who tells a cell something.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Teller<'a> {
    /// The source's path.
    pub source: &'a str,
    /// The host that it told, if that is not this one.
    pub host: Option<&'a str>,
}

/// What a stamped cell does with an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It merges it, and keeps it even if that changes nothing.
    Merge,
    /// It keeps it, to [merge later](Paused::tell_again).
    Keep,
    /// It does neither.
    Discard,
}

/// Gives a stamp to each write that a stamped cell accepts. See [`Editor::stamp_with`](super::Editor::stamp_with).
pub trait Stamper: Send + Sync + 'static {
    /// Calls `write` once. A cell is locked meanwhile, and shows no write before it has its stamp.
    fn with_pen(&self, write: &mut dyn FnMut(&mut dyn Pen));

    /// A pen for a firing of the [bulk propagator](crate::Blueprint::bulk_propagator) that writes to
    /// this cell, unless the stamper has no use for what it would say.
    fn bulk_pen(&self, cell: CellId) -> Option<Arc<dyn BulkPen>>;

    /// A courier for one more link, to the host with this name.
    fn courier(&self, peer: &str) -> Box<dyn Courier>;

    /// The archivist for the network's store. It is asked for before any stamp.
    ///
    /// # Errors
    ///
    /// If the shelf cannot be read.
    fn archivist(&self, shelf: Shelf) -> Result<Box<dyn Archivist>, StoreError>;

    /// Whether [`upkeep`](Self::upkeep) should run soon. It is asked often.
    fn wants_upkeep(&self) -> bool;

    /// Runs ahead of all other propagators once it is wanted.
    fn upkeep(&self, network: &mut Paused);

    /// Runs in the same firing, once the pause is over. It may write to the network.
    fn after_upkeep(&self);
}

/// A stamper, ready to stamp.
pub trait Pen {
    /// Stamps a write by a propagator, which read the writes in `used` for it.
    fn derived(&mut self, place: Place, by: PropagatorId, used: &[Stamp]) -> Stamp;

    /// Appends a stamp for each of a propagator's writes to one cell. Each has read two at most.
    fn derived_each(
        &mut self,
        cell: CellId,
        by: PropagatorId,
        writes: &[(Row, [Option<Stamp>; 2])],
        stamps: &mut Vec<Stamp>,
    );

    /// Gives one stamp that stands for the many which a firing has read. The firing's further writes
    /// use that, so that `n` writes from `m` cost `n + m`. `first` is the next of those writes.
    fn gathered(&mut self, first: Place, by: PropagatorId, used: &[Stamp]) -> Stamp;

    /// Appends a stamp for each of a source's writes to one cell, and what to do with the write. If
    /// they are records, they are numbered from `first` on.
    fn told(
        &mut self,
        cell: CellId,
        teller: Teller,
        first: Option<u64>,
        rows: &[Row],
        stamps: &mut Vec<(Stamp, Verdict)>,
    );
}

/// Takes note of what the records inside a cell's values were made from, many at a time. Any thread
/// may use it.
///
/// Records have stamps of 64 bits, which come with them. All that a record or partial result was
/// made from must be noted before it is itself named as `used`.
pub trait BulkPen: Send + Sync {
    /// The first of `count` consecutive stamps for partial results, such as groups.
    fn fresh(&self, count: usize) -> u64;

    /// Each of `made` was made from the one at its place in `used`, and perhaps from others too.
    fn derived(&self, made: &[u64], used: &[u64]);

    /// As [`derived`](Self::derived), where each of `made` is a later form of the same record.
    fn replaced(&self, made: &[u64], earlier: &[u64]);
}

/// Carries stamps over one link, in the [enclosure](super::Parcel::enclosure) of each parcel.
pub trait Courier: Send {
    /// About how many bytes writes with these stamps would add to an enclosure. `counted` is the
    /// courier's to fill, and is empty for each new parcel.
    fn weigh(&self, stamps: &[Stamp], counted: &mut BTreeSet<Stamp>) -> usize;

    /// The enclosure for writes with these stamps.
    fn pack(&mut self, stamps: &[Stamp], network: Inspector) -> Vec<u8>;

    /// This host's stamp for each write of a parcel, given its place here.
    ///
    /// For `None`, the write is dropped and asked for again, and the peer's courier is told to
    /// [start afresh](Self::start_afresh).
    ///
    /// # Errors
    ///
    /// The reason, if the enclosure is malformed or is not for that many writes.
    fn unpack(&mut self, enclosure: &[u8], places: &[Place]) -> Result<Vec<Option<Stamp>>, String>;

    /// Takes note of an enclosure whose writes are dropped, since later ones may rely on it.
    ///
    /// # Errors
    ///
    /// The reason, if it is malformed.
    fn overhear(&mut self, enclosure: &[u8]) -> Result<(), String>;

    /// The stamp for a write that has come with no enclosure.
    fn stand_in(&mut self, place: Place) -> Stamp;

    /// The peer no longer has all that it was sent, so enclosures must not rely on earlier ones.
    fn start_afresh(&mut self);
}
