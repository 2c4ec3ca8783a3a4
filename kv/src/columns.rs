//! Where the values are: in the cells of a network, or in another store.

use std::iter;
use std::time::Duration;

use propnet_provenance::trail::{Draft, Entry, Subject, Version, Write};

use crate::Result;

/// A column, and its latest write that is believed.
pub(crate) type Found = (Subject, Option<Entry>);

pub(crate) trait Columns: Send + Sync {
    /// The latest write to a column that is believed.
    fn read(&self, column: &Subject) -> Result<Option<Entry>>;

    /// The columns at or under a family, a row or a column that have ever been written, in order. It gives
    /// fewer than `limit` only at the end.
    fn scan(&self, under: &Subject, from: &Subject, limit: usize) -> Result<Vec<Found>>;

    /// Visits the write that each of those holds, believed or not, unless only the history has it.
    fn each_write(&self, under: &Subject, visit: &mut dyn FnMut(&Subject, &Write)) -> Result<()>;

    /// Whether these writes would be all or none, with no records.
    fn is_atomic(&self, writes: &[(Subject, Entry)]) -> bool;

    /// Makes writes, with a record for each or for none.
    fn commit(&self, records: Vec<Draft>, writes: Vec<(Subject, Entry)>) -> Result<()>;

    /// Waits until what was committed with no records outlasts a crash.
    fn save(&self) -> Result<()>;

    /// Drops the value of a write.
    fn blank(&self, column: &Subject, write: &Write) -> Result<()>;

    /// Visits the columns whose TTL may have ended, some at a time.
    fn due(&self, now: Version, visit: &mut dyn FnMut(Vec<Subject>) -> Result<()>) -> Result<()>;

    /// Erases the purged values at or under some families, rows or columns.
    fn erase(&self, places: &[Subject]) -> Result<()>;

    /// Waits for the other hosts that can be reached, and says what is still pending then.
    fn spread(&self) -> Option<String>;

    /// Does what is put off.
    fn tidy(&self) -> Result<()>;

    /// How often to tidy.
    fn period(&self) -> Duration;

    /// Saves all, and lets go of what another process may want.
    fn close(&self) -> Result<()>;
}

impl dyn Columns {
    /// All that [`scan`](Columns::scan) would give. Pages start small, since many callers want one column.
    pub fn walk(&self, under: Subject, from: Subject) -> impl Iterator<Item = Result<Found>> {
        let mut next = Some((from, 8));
        let pages = iter::from_fn(move || {
            let (from, limit) = next.take()?;
            let page = self.scan(&under, &from, limit);
            let last = page.as_ref().ok().and_then(|page| page.get(limit - 1));
            next = last.map(|(last, _)| (past(last), (4 * limit).min(512)));
            Some(page)
        });
        pages.flat_map(|page| {
            let error = page.as_ref().err().cloned();
            page.into_iter().flatten().map(Ok).chain(error.map(Err))
        })
    }

    /// The columns under a subject that have a value now.
    pub fn live(
        &self,
        under: Subject,
        from: Subject,
    ) -> impl Iterator<Item = Result<(Subject, Entry)>> {
        let now = Version::now();
        let live = move |(column, entry): Found| {
            Some((column, entry.filter(|entry| entry.value_at(now).is_some())?))
        };
        self.walk(under, from).filter_map(move |found| found.map(live).transpose())
    }
}

/// The least subject that comes after this one and all that is under it.
pub(crate) fn past(subject: &Subject) -> Subject {
    subject.ancestor(subject.depth().saturating_sub(1)).child(&format!("{}\0", subject.last()))
}
