//! Writes as sources: `NAME/SUBJECT…/ACCESSOR/MARKER/VERSION`.

use std::borrow::Cow;
use std::fmt::Write as _;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::{Subject, Version, Write};
use crate::Ruling;
use crate::filter::Filter;

/// `#` and `*` mean something in a grant.
const RESERVED: &AsciiSet = &CONTROLS.add(b'/').add(b'%').add(b'#').add(b'*');

/// No encoded text is either of these.
const NONE: &str = "%";
const EMPTY: &str = "%_";

/// Some writes: those at or under a subject, and of them perhaps only an accessor's or a marker's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scope {
    /// Where they were made.
    pub subject: Subject,
    /// Who made them.
    pub accessor: Option<String>,
    /// What they were marked with.
    pub marker: Option<String>,
}

impl Scope {
    /// The writes at or under a subject that have this accessor and this marker, where one is given.
    pub fn new(subject: Subject, accessor: Option<String>, marker: Option<String>) -> Self {
        Self { subject, accessor, marker }
    }

    /// Whether a write is among them.
    pub fn covers(&self, subject: &Subject, write: &Write) -> bool {
        let fits = |wanted: &Option<String>, own| wanted.is_none() || wanted.as_deref() == own;
        self.subject.covers(subject)
            && fits(&self.accessor, write.accessor.as_deref())
            && fits(&self.marker, write.marker.as_deref())
    }

    /// One that has every write which a ruling is about, if it is about any of a trail's.
    pub(super) fn of(name: &str, ruling: &Ruling) -> Option<Self> {
        let mut segments = ruling.source().split('/');
        segments.next().filter(|first| *first == name)?;
        let subject = Subject::new(segments.take(Subject::DEPTH).map(decoded));
        let before = ruling.filter().map_or(&[][..], |filter| &filter.before);
        let label = |at: usize| Some(decoded(before.get(at)?.as_ref()?).into_owned());
        Some(Self { subject, accessor: label(1), marker: label(0) })
    }

    pub(super) fn filter(&self, up_to: Version) -> Filter {
        let label = |label: &Option<String>| Some(encoded(label.as_ref()?).into_owned());
        Filter {
            depth: 1 + Subject::DEPTH + 3,
            up_to: up_to.to_string(),
            before: vec![label(&self.marker), label(&self.accessor)],
        }
    }
}

impl Subject {
    /// The prefix of the sources that are at or under it, in the trail with this name.
    pub fn source(&self, name: &str) -> String {
        self.segments().fold(name.to_owned(), |path, segment| path + "/" + &encoded(&segment))
    }
}

pub(super) fn source(name: &str, subject: &Subject, write: &Write) -> String {
    let mut path = subject.source(name);
    for label in [&write.accessor, &write.marker] {
        path.push('/');
        path.push_str(&label.as_deref().map_or(NONE.into(), encoded));
    }
    write!(path, "/{}", write.version).expect("a string takes any text");
    path
}

fn encoded(text: &str) -> Cow<'_, str> {
    if text.is_empty() { EMPTY.into() } else { utf8_percent_encode(text, RESERVED).into() }
}

fn decoded(segment: &str) -> Cow<'_, str> {
    if segment == EMPTY { "".into() } else { percent_decode_str(segment).decode_utf8_lossy() }
}
