//! Provenance for cells whose values stand for many records: batches, files, tables.
//!
//! Under the [rewrite](crate::rewrite), a [bulk propagator](propnet_runtime::Blueprint::bulk_propagator)
//! gets a pen. What it writes with that is its output's provenance cell, a [`Journal`], which is put
//! to rest as a file of edges. An edge takes about two bytes, and is read only when it is asked for.
//!
//! A [`History`] of such writes says where records came from and what rests on them, and works out
//! what a retraction changes. It knows nothing of what the records hold, or of how they are stored.
//!
//! ```
//! use propnet_provenance::bulk::{Edges, Records, Space};
//! use propnet_runtime::lattice::{Max, Once};
//! use propnet_runtime::{Blueprint, Wait};
//!
//! let (numbers, evens) = (Space::new(1).unwrap(), Space::new(2).unwrap());
//! let mut plan = Blueprint::new("evens");
//! let (input, output) = (plan.cell::<Max<u64>>("numbers"), plan.cell::<Max<u64>>("evens"));
//! plan.bulk_propagator("halve", input, output, move |Max(count), pen| {
//!     for row in 1..=count / 2 {
//!         pen.iter().for_each(|pen| pen.derived(&[evens.stamp(row)], &[numbers.stamp(row * 2)]));
//!     }
//!     Ok::<_, String>(Max(count / 2))
//! });
//! let network = propnet_provenance::rewrite(plan).start()?;
//! network.source("counter").tell(input, Max(10))?;
//! network.settle().wait()?;
//!
//! let mut file = Vec::new();
//! network.take_journal(output).unwrap().finish(&mut file)?;
//! let parents = Edges::open(file)?.parents(&Records::from_iter([evens.stamp(3)]))?;
//! assert_eq!(parents, Records::from_iter([numbers.stamp(6)]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod correct;
mod edges;
mod fingerprint;
mod fold;
mod history;
mod journal;
mod marks;
mod page;
mod records;
mod walk;
mod write;

pub use self::correct::{Correction, Rerun, Worker};
pub use self::edges::{Edges, ReadAt};
pub use self::fingerprint::Fingerprints;
pub use self::history::{History, Origins, Shelf};
pub use self::journal::Journal;
pub use self::records::{Records, Space};
pub use self::write::{Difference, Manner, Read, Run, Write};
