//! Finding records, a page at a time.

use std::collections::BTreeSet;
use std::iter;

use super::topic::Kind;
use super::{Entry, Event, Result, Scope, Sealed, Span, Subject, Topic, Trail, Version};

/// Pages grow to this many records, or to about this many bytes.
const PAGE: usize = 256;
const PAGE_BYTES: usize = 4 << 20;

impl Trail {
    /// The records at or under a subject, but for the hidden ones.
    pub fn records<'a>(
        &'a self,
        subject: &Subject,
        span: Span,
    ) -> impl Iterator<Item = Result<Sealed>> + use<'a> {
        let kinds =
            if is_register(subject) { &[Kind::Writes, Kind::Others][..] } else { &[Kind::Shown] };
        let topics = kinds.iter().map(|&kind| Topic::new(kind, subject, ""));
        let records = self.merged(topics.collect(), span);
        records.filter(|record| !record.as_ref().is_ok_and(|record| record.event().hidden))
    }

    /// The writes at or under a subject that have a marker.
    pub fn marked<'a>(
        &'a self,
        subject: &'a Subject,
        marker: &str,
        span: Span,
    ) -> impl Iterator<Item = Result<Sealed>> + use<'a> {
        let topic = match subject.depth() >= Subject::DEPTH - 1 {
            true => Topic::new(Kind::Marked, subject, marker),
            false => Topic::global(Kind::Marked, marker),
        };
        self.listed(topic, span).filter(|record| {
            record.as_ref().map_or(true, |record| subject.covers(&record.event().subject))
        })
    }

    /// The changes of policy, the rulings and the reviews.
    pub fn actions(&self, span: Span) -> impl Iterator<Item = Result<Sealed>> {
        self.merged([Kind::Rules, Kind::Reviews].map(|kind| Topic::global(kind, "")).into(), span)
    }

    /// The puts and deletes of a register, hidden or not.
    pub fn writes<'a>(
        &'a self,
        register: &Subject,
        span: Span,
    ) -> impl Iterator<Item = Result<Sealed>> + use<'a> {
        self.listed(Topic::new(Kind::Writes, register, ""), span)
    }

    /// Whether an event has been recorded.
    pub fn has(&self, event: &Event) -> Result<bool> {
        let Some(topic) = Topic::all_of(event).pop() else { return Ok(false) };
        Ok(self.exactly(&topic, event.version())?.is_some())
    }

    /// The records of the writes in a scope, in no order.
    pub fn writes_in<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = Result<Sealed>> {
        let Scope { subject, accessor, marker } = scope;
        let topics = match (marker, accessor) {
            _ if is_register(subject) => vec![Topic::new(Kind::Writes, subject, "")],
            (Some(marker), _) => vec![Topic::global(Kind::Marked, marker)],
            (_, Some(accessor)) => vec![Topic::global(Kind::Accessor, accessor)],
            _ => [Kind::Shown, Kind::Hidden].map(|kind| Topic::new(kind, subject, "")).into(),
        };
        topics.into_iter().flat_map(|topic| self.listed(topic, Span::ALL)).filter(|record| {
            record.as_ref().map(Sealed::event).map_or(true, |event| {
                event.operation.is_write() && scope.covers(&event.subject, &event.write)
            })
        })
    }

    pub(super) fn registers_in(&self, scope: &Scope) -> Result<BTreeSet<Subject>> {
        match &self.folder {
            // No topic lists everything.
            Some(folder) if *scope == Scope::default() => folder.registers().collect(),
            _ => {
                let mut registers = BTreeSet::new();
                for record in self.writes_in(scope) {
                    registers.insert(record?.event().subject.clone());
                }
                Ok(registers)
            }
        }
    }

    /// The latest write to a register that is believed, of those recorded up to a version.
    pub fn standing(&self, register: &Subject, until: Version) -> Result<Option<Entry>> {
        let mut best = None::<Entry>;
        for record in self.writes(register, Span::new(Version::FIRST, until).reversed()) {
            let record = record?;
            let own = record.entry().filter(|own| self.stands(register, &own.write));
            if own.is_some() {
                return Ok(Entry::later(best, own));
            }
            // What it replaced may have no record of its own.
            let seen = record.event().seen.clone().filter(|seen| self.stands(register, seen));
            let seen = seen.map(|seen| Entry::new(seen, record.before()));
            best = Entry::later(best, seen);
        }
        Ok(best)
    }

    pub(super) fn exactly(&self, topic: &Topic, version: Version) -> Result<Option<Sealed>> {
        Ok(self.history.find(topic, Span { limit: 1, ..Span::new(version, version) })?.pop())
    }

    /// Most callers want only the first record, so the first page is small.
    pub(super) fn listed(
        &self,
        topic: Topic,
        span: Span,
    ) -> impl Iterator<Item = Result<Sealed>> + use<'_> {
        let mut next = Some(Span { limit: 1, ..span });
        let pages = iter::from_fn(move || {
            let span = next.take().filter(|span| span.first <= span.last)?;
            let page = self.history.find(&topic, span);
            next = page.as_ref().ok().and_then(|page| after(span, page));
            Some(page)
        });
        pages.flat_map(|page| {
            let error = page.as_ref().err().cloned();
            page.into_iter().flatten().map(Ok).chain(error.map(Err))
        })
    }

    fn merged(
        &self,
        topics: Vec<Topic>,
        span: Span,
    ) -> impl Iterator<Item = Result<Sealed>> + use<'_> {
        let mut lists =
            Vec::from_iter(topics.into_iter().map(|topic| self.listed(topic, span).peekable()));
        // An error goes first.
        let turn = move |record: &Result<Sealed>| {
            let version = u128::from_be_bytes(record.as_ref().ok()?.version().to_bytes());
            Some(if span.newest_first { !version } else { version })
        };
        iter::from_fn(move || {
            let turns = lists.iter_mut().filter_map(|list| Some((turn(list.peek()?), list)));
            turns.min_by_key(|(turn, _)| *turn)?.1.next()
        })
    }
}

fn is_register(subject: &Subject) -> bool {
    subject.depth() == Subject::DEPTH
}

/// What to ask for next, if a page was not the last.
fn after(span: Span, page: &[Sealed]) -> Option<Span> {
    let reached = page.last().filter(|_| page.len() >= span.limit)?.version();
    let largest = page.iter().map(|record| record.bytes().len()).max()?;
    let limit = (span.limit * 8).min(PAGE_BYTES / largest).clamp(1, PAGE);
    Some(match span.newest_first {
        true => Span { last: reached.predecessor()?, limit, ..span },
        false => Span { first: reached.successor(), limit, ..span },
    })
}
