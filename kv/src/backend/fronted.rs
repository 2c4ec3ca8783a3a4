//! The columns in a store that cannot commit with the history.
//!
//! The record goes first, and is the intent. The store keeps each column's latest write, believed or not, so a
//! ruling changes nothing there: a reader who finds a retracted write takes the one that stands from the history.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Mutex, RwLock};
use propnet_provenance::trail::{
    Chain, Draft, Entry, Sealed, Subject, Trail, TrailError, Version, Write,
};

use super::Data;
use crate::columns::{Columns, Found, past};
use crate::expression::Level;
use crate::request;
use crate::{Error, Result, limits};

/// How often to finish the writes of processes that have crashed.
const RECOVERY: Duration = Duration::from_secs(10);

/// How far a sweep looks back, for what was written while the last one ran.
const OVERLAP_MICROS: u64 = 5_000_000;
const HOUR_MICROS: u64 = 3_600_000_000;
const SWEPT: &str = "swept";

const ROW: usize = Level::Row as usize;

pub(crate) struct Fronted {
    data: Box<dyn Data>,
    trail: Arc<Trail>,
    /// Shared from a record until its write.
    committing: RwLock<()>,
    /// Whether a commit has failed since the last recovery.
    is_unsettled: AtomicBool,
    upkeep: Mutex<Upkeep>,
    /// The time up to which expiries have been visited, in microseconds.
    swept: Mutex<u64>,
}

struct Upkeep {
    refreshed: SystemTime,
    recovered: Instant,
    settled: (Chain, u64),
}

impl Fronted {
    pub fn open(data: Box<dyn Data>, trail: Arc<Trail>) -> Result<Self> {
        let upkeep = Upkeep {
            refreshed: SystemTime::now(),
            recovered: Instant::now(),
            settled: trail.reach(),
        };
        let swept = trail.history().notes()?.get(SWEPT).copied().unwrap_or(0).into();
        let (committing, is_unsettled) = Default::default();
        let fronted = Self { data, trail, committing, is_unsettled, upkeep: upkeep.into(), swept };
        fronted.recover().map(|()| fronted)
    }

    fn recover(&self) -> Result<()> {
        let write_of = |record: &Sealed| {
            let record = self.trail.without_purged(record).unwrap_or_else(|| record.clone());
            Some((record.event().subject.clone(), record.entry()?))
        };
        Ok(self
            .trail
            .recover(|records| self.store(records.iter().filter_map(write_of).collect()))?)
    }

    /// A TTL is listed before its value is written, so that none is missed.
    fn store(&self, writes: Vec<(Subject, Entry)>) -> std::result::Result<(), TrailError> {
        let listings =
            Vec::from_iter(writes.iter().filter_map(|(column, Entry { write, value, .. })| {
                let name =
                    expiry(write.expires.filter(|_| value.is_some())?, &write.version.to_string());
                Some((
                    name,
                    Entry::new(Write::new(write.version, 1), Some(request::encode(column).into())),
                ))
            }));
        // The keyspace with no name sorts first.
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for (column, entry) in listings.into_iter().chain(writes) {
            rows.entry(column.ancestor(ROW)).or_default().push((column.last().into_owned(), entry));
        }
        rows.iter().try_for_each(|(row, columns)| self.data.write(row, columns))
    }

    /// As [`Columns::scan`], with what the store itself has.
    fn stored(
        &self,
        under: &Subject,
        from: &Subject,
        limit: usize,
    ) -> Result<Vec<(Subject, Entry)>> {
        let segment = |at| from.segments().nth(at).unwrap_or_default();
        let of_row = |row: &Subject, limit| -> Result<Vec<_>> {
            let start = if row.covers(from) { segment(ROW) } else { "".into() };
            let columns = self.data.columns(row, &start, limit)?.into_iter();
            Ok(columns.map(|(name, entry)| (row.child(&name), entry)).collect())
        };
        if Level::of(under) >= Level::Row {
            let is_one = Level::of(under) == Level::Column;
            let mut found = of_row(&under.ancestor(ROW), if is_one { 1 } else { limit })?;
            found.retain(|(column, _)| under.covers(column));
            return Ok(found);
        }
        let (mut found, mut key) = (Vec::new(), segment(ROW - 1).into_owned());
        loop {
            let rows = self.data.rows(under, &key, limit)?;
            for row in &rows {
                found.extend(of_row(&under.child(row), limit - found.len())?);
                if found.len() >= limit {
                    return Ok(found);
                }
            }
            let Some(last) = rows.get(limit - 1) else { return Ok(found) };
            key = format!("{last}\0");
        }
    }

    fn each_stored(
        &self,
        under: &Subject,
        mut from: Subject,
        mut visit: impl FnMut(&[(Subject, Entry)]) -> Result<bool>,
    ) -> Result<()> {
        loop {
            let page = self.stored(under, &from, limits::PAGE_ITEMS)?;
            match page.get(limits::PAGE_ITEMS - 1) {
                Some((last, _)) if visit(&page)? => from = past(last),
                Some(_) => return Ok(()),
                None => return visit(&page).map(drop),
            }
        }
    }

    fn believed(&self, column: &Subject, stored: Entry) -> Result<Option<Entry>> {
        // The next write must win in the store, too.
        self.trail.observe(stored.write.version);
        match self.trail.stands(column, &stored.write) {
            true => Ok(Some(stored)),
            false => Ok(self.trail.standing(column, Version::LAST)?),
        }
    }

    fn settle(&self, upkeep: &mut Upkeep) -> Result<()> {
        let committing = self.committing.write();
        let (reach, has_failed) =
            (self.trail.reach(), self.is_unsettled.swap(false, Ordering::AcqRel));
        drop(committing);
        if has_failed {
            self.recover().inspect_err(|_| self.is_unsettled.store(true, Ordering::Release))?;
        } else if reach != upkeep.settled && reach.1 > 0 {
            self.trail.settled(reach)?;
        }
        upkeep.settled = reach;
        Ok(())
    }
}

/// Where a TTL that ends at a time is listed.
fn expiry(micros: u64, version: &str) -> Subject {
    Subject::new([
        "",
        "expiries",
        &format!("{:08}", micros / HOUR_MICROS),
        &format!("{micros:016}/{version}"),
    ])
}

impl Columns for Fronted {
    fn read(&self, column: &Subject) -> Result<Option<Entry>> {
        self.stored(column, column, 1)?
            .pop()
            .map_or(Ok(None), |(_, stored)| self.believed(column, stored))
    }

    fn scan(&self, under: &Subject, from: &Subject, limit: usize) -> Result<Vec<Found>> {
        let stored = self.stored(under, from, limit)?.into_iter();
        stored
            .map(|(column, stored)| self.believed(&column, stored).map(|entry| (column, entry)))
            .collect()
    }

    fn each_write(&self, under: &Subject, visit: &mut dyn FnMut(&Subject, &Write)) -> Result<()> {
        self.each_stored(under, under.clone(), |page| {
            page.iter().for_each(|(column, entry)| visit(column, &entry.write));
            Ok(true)
        })
    }

    fn is_atomic(&self, writes: &[(Subject, Entry)]) -> bool {
        writes.windows(2).all(|pair| pair[0].0.prefix(ROW) == pair[1].0.prefix(ROW))
    }

    fn commit(&self, records: Vec<Draft>, writes: Vec<(Subject, Entry)>) -> Result<()> {
        if records.is_empty() {
            return Ok(self.store(writes)?);
        }
        let _committing = self.committing.read();
        let committed = self.trail.record(records).map_err(Error::from).and_then(|()| {
            self.store(writes).map_err(|error| {
                Error::Unavailable(format!(
                    "{error}; the write is recorded, and will be made when that can be"
                ))
            })
        });
        committed.inspect_err(|_| self.is_unsettled.store(true, Ordering::Release))
    }

    fn save(&self) -> Result<()> {
        Ok(())
    }

    fn blank(&self, column: &Subject, write: &Write) -> Result<()> {
        Ok(self.store(vec![(column.clone(), Entry::new(write.clone(), None))])?)
    }

    fn due(&self, now: Version, visit: &mut dyn FnMut(Vec<Subject>) -> Result<()>) -> Result<()> {
        let mut swept = self.swept.lock();
        let (from, end) =
            (expiry(swept.saturating_sub(OVERLAP_MICROS), ""), expiry(now.micros() + 1, ""));
        let mut has_found = false;
        self.each_stored(&from.ancestor(Level::Family as usize), from, |page| {
            let due = page.iter().take_while(|(name, _)| *name < end);
            let columns = due.filter_map(|(_, entry)| entry.value.as_deref()).map(request::decode);
            let columns: Vec<Subject> = columns.collect::<Result<_>>()?;
            let goes_on = columns.len() == page.len();
            has_found |= !columns.is_empty();
            visit(columns).map(|()| goes_on)
        })?;
        *swept = now.micros();
        if has_found {
            self.trail.history().note(SWEPT, *swept)?;
        }
        Ok(())
    }

    fn erase(&self, places: &[Subject]) -> Result<()> {
        places.iter().try_for_each(|place| {
            self.each_stored(place, place.clone(), |page| {
                for (column, Entry { write, value, .. }) in page {
                    if value.is_some() && self.trail.is_purged(column, write) {
                        self.blank(column, write)?;
                    }
                }
                Ok(true)
            })
        })
    }

    fn spread(&self) -> Option<String> {
        None
    }

    fn tidy(&self) -> Result<()> {
        let (mut upkeep, now) = (self.upkeep.lock(), SystemTime::now());
        self.trail.refresh(upkeep.refreshed)?;
        upkeep.refreshed = now;
        self.settle(&mut upkeep)?;
        if upkeep.recovered.elapsed() >= RECOVERY {
            self.recover()?;
            upkeep.recovered = Instant::now();
        }
        Ok(())
    }

    fn period(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn close(&self) -> Result<()> {
        self.settle(&mut self.upkeep.lock())
    }
}
