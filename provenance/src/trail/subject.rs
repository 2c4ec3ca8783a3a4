//! What an event is about.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A path of up to [`DEPTH`](Self::DEPTH) segments of any text. Subjects sort segment by segment, each
/// by its bytes, so those under one follow it directly. The default is the root.
///
/// Each segment ends in a zero byte. Within one, a zero is written `1 1`, and a one `1 2`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subject(Arc<str>);

impl Subject {
    /// How many segments the name of a register has.
    pub const DEPTH: usize = 4;

    /// The subject with these segments.
    pub fn new(segments: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut text = String::new();
        segments.into_iter().for_each(|segment| push(&mut text, segment.as_ref()));
        Self(text.into())
    }

    /// This subject, with one more segment.
    #[must_use]
    pub fn child(&self, segment: &str) -> Self {
        let mut text = self.0.to_string();
        push(&mut text, segment);
        Self(text.into())
    }

    /// Its segments.
    pub fn segments(&self) -> impl DoubleEndedIterator<Item = Cow<'_, str>> {
        self.0.split_terminator('\0').map(|segment| match segment.contains('\x01') {
            true => unescaped(segment).into(),
            false => segment.into(),
        })
    }

    /// Its last segment, which for the root is empty.
    pub fn last(&self) -> Cow<'_, str> {
        self.segments().next_back().unwrap_or_default()
    }

    /// How many segments it has.
    pub fn depth(&self) -> usize {
        self.0.bytes().filter(|&byte| byte == 0).count()
    }

    /// Its first segments, or itself if it has no more than those.
    #[must_use]
    pub fn ancestor(&self, depth: usize) -> Self {
        Self(self.prefix(depth).into())
    }

    /// The text of an [`ancestor`](Self::ancestor), by which a map of subjects can be asked.
    pub fn prefix(&self, depth: usize) -> &str {
        let length = self.0.split_inclusive('\0').take(depth).map(str::len).sum();
        &self.0[..length]
    }

    /// Whether `other` is this subject, or is under it.
    pub fn covers(&self, other: &Self) -> bool {
        other.0.starts_with(&*self.0)
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub(super) fn from_text(text: &str) -> Option<Self> {
        let mut escapes = text.as_bytes().windows(2).scan(false, |is_second, pair| {
            *is_second = !*is_second && pair[0] == 1;
            Some(!*is_second || matches!(pair[1], 1 | 2))
        });
        let subject = Self(text.into());
        let is_whole = text.is_empty() || text.ends_with('\0');
        (is_whole && escapes.all(|is_valid| is_valid) && subject.depth() <= Self::DEPTH)
            .then_some(subject)
    }
}

fn push(text: &mut String, segment: &str) {
    match segment.contains(['\0', '\x01']) {
        true => text.push_str(&segment.replace('\x01', "\x01\x02").replace('\0', "\x01\x01")),
        false => text.push_str(segment),
    }
    text.push('\0');
}

fn unescaped(segment: &str) -> String {
    segment.replace("\x01\x01", "\0").replace("\x01\x02", "\x01")
}

impl Borrow<str> for Subject {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.segments()).finish()
    }
}

impl Serialize for Subject {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() {
            true => serializer.collect_seq(self.segments()),
            false => serializer.serialize_str(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Subject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.is_human_readable() {
            true => Vec::<String>::deserialize(deserializer).map(Self::new),
            false => Self::from_text(&String::deserialize(deserializer)?)
                .ok_or_else(|| D::Error::custom("a subject is malformed")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subjects_keep_their_segments_and_sort_by_them() {
        let letters = ["", "\0", "\x01", "\x02", "a"];
        let longer = |words: Vec<String>| {
            Vec::from_iter(
                words.iter().flat_map(|word| letters.map(|more| format!("{word}{more}"))),
            )
        };
        let words = longer(longer(longer(vec![String::new()])));
        let mut paths =
            Vec::from_iter(words.iter().flat_map(|word| letters.map(|last| [&**word, last])));
        paths.sort();
        paths.dedup();
        let subjects = Vec::from_iter(paths.iter().map(Subject::new));
        assert!(subjects.is_sorted_by(|a, b| a < b));
        for (subject, path) in subjects.iter().zip(paths) {
            assert_eq!(Vec::from_iter(subject.segments()), path);
            assert_eq!(Subject::from_text(subject.borrow()).as_ref(), Some(subject));
        }
    }
}
