//! The provenance of a table of registers, at rest: hash chains of who wrote and read what.
//!
//! A [`Trail`] seals [`Event`]s into a chain of its own, in a [`History`]. With
//! [`Tracing::with_trail`](crate::Tracing::with_trail) it holds what a traced table was told, so that
//! memory keeps only the writes that stand. In front of a store that is no network, it is used alone.
//! Either way a write is a source, and [`Ruling`](crate::Ruling)s decide whether it is believed.

mod book;
mod entry;
mod error;
mod event;
mod folder;
mod head;
mod history;
mod lookup;
mod pen;
mod scope;
mod sealed;
mod shared;
mod subject;
mod table;
mod tap;
mod topic;
mod verify;
mod version;

use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};

use self::book::Book;
pub use self::entry::{Entry, Write};
pub use self::error::{Damage, TrailError};
pub use self::event::{Draft, Event, Operation};
pub use self::folder::Folder;
pub use self::head::Head;
pub use self::history::{History, Span};
use self::pen::Pen;
pub use self::scope::Scope;
pub use self::sealed::Sealed;
pub use self::subject::Subject;
pub use self::table::TrailTable;
pub use self::topic::Topic;
pub use self::verify::Verified;
use self::version::Clock;
pub use self::version::{Chain, Version};

type Result<T> = std::result::Result<T, TrailError>;

/// One writer's view of a history. Its methods block.
pub struct Trail {
    /// The first segment of its sources.
    name: &'static str,
    history: Arc<dyn History>,
    /// The history, if this writer alone has it.
    folder: Option<Arc<Folder>>,
    clock: Clock,
    pen: Pen,
    book: RwLock<Book>,
    /// The table's network holds the trail, so this must not hold the table.
    table: Mutex<Weak<TrailTable>>,
}

impl Trail {
    /// A trail that goes on with the folder's own chain, and keeps copies of its peers' there.
    pub fn in_folder(name: &'static str, folder: Arc<Folder>) -> Result<Self> {
        let (own, head) = (folder.own(), Head::of(&*folder)?);
        let trail = Self::new(name, Arc::clone(&folder) as _, own, head)?;
        trail.clock.observe_micros(folder.latest());
        Ok(Self { folder: Some(folder), ..trail })
    }

    /// A trail with a new chain, in a history that others write to as well.
    pub fn shared(name: &'static str, history: Arc<dyn History>) -> Result<Self> {
        Self::new(name, history, Chain::random(), Head::default())
    }

    fn new(name: &'static str, history: Arc<dyn History>, own: Chain, head: Head) -> Result<Self> {
        let trail = Self {
            name,
            history,
            folder: None,
            clock: Clock::new(own),
            pen: Pen::new(own, head),
            book: RwLock::default(),
            table: Mutex::default(),
        };
        trail.load_rules(Version::FIRST)?;
        Ok(trail)
    }

    /// A version that nothing else has, and that is later than all that it has given or observed.
    pub fn version(&self) -> Version {
        self.clock.next()
    }

    /// Makes the versions to come later than this one.
    pub fn observe(&self, version: Version) {
        self.clock.observe_micros(version.micros());
    }

    /// A write's name as a source.
    pub fn source(&self, subject: &Subject, write: &Write) -> String {
        scope::source(self.name, subject, write)
    }

    fn table(&self) -> Option<Arc<TrailTable>> {
        self.table.lock().upgrade()
    }
}

impl fmt::Debug for Trail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Trail").field(&self.name).finish()
    }
}
