//! What records are listed under.

use ring::digest::{SHA256, digest};

use super::{Event, Operation, Subject};

/// No text has this byte, so no topic is the start of another.
const END: u8 = 0xff;

/// A list of records, in the order of their versions.
///
/// It starts with a subject, so that an ordered store keeps the lists of a row and its registers together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Topic(Vec<u8>);

#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Kind {
    /// What is not hidden, at or under a subject that is no register.
    Shown = b's',
    /// The hidden writes under such a subject.
    Hidden = b'h',
    /// The puts and deletes of a register, hidden or not.
    Writes = b'w',
    /// The other records of a register.
    Others = b'o',
    /// The writes with a marker: those of a register or its parent, or at the root all.
    Marked = b'm',
    /// The writes of an accessor.
    Accessor = b'a',
    /// Policies and rulings.
    Rules = b'r',
    /// Readings of the history.
    Reviews = b'v',
}

impl Topic {
    pub(super) fn new(kind: Kind, subject: &Subject, label: &str) -> Self {
        Self::of_text(kind, subject.as_bytes(), label)
    }

    pub(super) fn global(kind: Kind, label: &str) -> Self {
        Self::of_text(kind, &[], label)
    }

    fn of_text(kind: Kind, subject: &[u8], label: &str) -> Self {
        Self([subject, &[END, kind as u8], label.as_bytes(), &[END]].concat())
    }

    pub(super) fn all_of(Event { operation, subject, write, hidden, .. }: &Event) -> Vec<Self> {
        if operation.is_rule() {
            return vec![Self::global(Kind::Rules, "")];
        } else if *operation == Operation::Review {
            return vec![Self::global(Kind::Reviews, "")];
        }
        let kind_at = |depth| match depth {
            Subject::DEPTH if operation.is_write() => Kind::Writes,
            Subject::DEPTH => Kind::Others,
            _ if *hidden => Kind::Hidden,
            _ => Kind::Shown,
        };
        let at = |depth| Self::of_text(kind_at(depth), subject.prefix(depth).as_bytes(), "");
        let mut topics = Vec::from_iter((1..=subject.depth()).map(at));
        if operation.is_write() {
            topics.extend(write.accessor.iter().map(|name| Self::global(Kind::Accessor, name)));
            for marker in write.marker.iter() {
                let under =
                    |depth| Self::of_text(Kind::Marked, subject.prefix(depth).as_bytes(), marker);
                topics.extend([0, Subject::DEPTH - 1, Subject::DEPTH].map(under));
            }
        }
        topics
    }

    /// Its name, which may be some kilobytes long.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// A short name, which no other topic has.
    pub fn digest(&self) -> [u8; 20] {
        *digest(&SHA256, &self.0).as_ref().first_chunk().expect("SHA-256 has 32 bytes")
    }

    /// The register whose writes the topic with this name lists, if it lists that.
    pub(super) fn register(name: &[u8]) -> Option<Subject> {
        Subject::from_text(
            str::from_utf8(name.strip_suffix(&[END, Kind::Writes as u8, END])?).ok()?,
        )
    }
}
