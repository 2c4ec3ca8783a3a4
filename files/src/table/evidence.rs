//! The ways in which all of a column's values so far can be read.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Options;
use super::digits::Digits;
use super::value::{boolean, is_missing_word, moment};
use crate::error::excerpt;
use crate::number::Mark;
use crate::time::{self, Moment, Order};

pub(super) const MARKS: [Mark; 2] = [Mark::Point, Mark::Comma];
pub(super) const ORDERS: [Order; 2] = [Order::MonthFirst, Order::DayFirst];

pub(super) type Fields = IndexMap<String, Evidence>;

/// Each reading is given up at the first value that it does not fit.
#[derive(Clone, Debug)]
pub(super) struct Evidence {
    /// How many values there are, but for missing ones, arrays and objects.
    pub scalars: u64,
    pub boolean: bool,
    /// By decimal mark, and by the order of day and month.
    pub numbers: [Option<Digits>; 2],
    pub times: [Option<Times>; 2],
    /// The first value that the two marks, or the two orders, read differently.
    pub in_doubt: Option<Example>,
    /// The value that left only text, and how many came before it.
    pub spoiler: Option<(Example, u64)>,
    /// The first word such as `NA`.
    pub missing_word: Option<Example>,
    pub items: Option<Box<Self>>,
    pub fields: Option<Fields>,
}

/// How some dates are written.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Times {
    pub with_time: bool,
    pub with_offset: bool,
    pub without_offset: bool,
    pub with_nanos: bool,
}

/// Where a value stands.
#[derive(Clone, Copy)]
pub(super) struct Spot<'a> {
    pub file: &'a Arc<str>,
    pub line: u64,
    pub options: &'a Options,
}

#[derive(Clone, Debug)]
pub(super) struct Example {
    file: Arc<str>,
    line: u64,
    pub text: String,
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            scalars: 0,
            boolean: true,
            numbers: [Some(Digits::default()); 2],
            times: [Some(Times::default()); 2],
            in_doubt: None,
            spoiler: None,
            missing_word: None,
            items: None,
            fields: None,
        }
    }
}

impl Evidence {
    /// Takes a value of a CSV file, which may be anything.
    pub fn note_field(&mut self, text: &str, spot: Spot) {
        self.note(text.trim(), spot, |evidence, text| {
            evidence.boolean &= boolean(text).is_some();
            evidence.note_number(text, spot);
            evidence.note_time(text, spot);
        });
    }

    /// Takes a string of a JSON file, which is never a number.
    pub fn note_string(&mut self, text: &str, spot: Spot) {
        self.note(text, spot, |evidence, text| {
            (evidence.boolean, evidence.numbers) = (false, [None; 2]);
            evidence.note_time(text, spot);
        });
    }

    /// Takes a number, `true` or `false` of a JSON file.
    pub fn note_literal(&mut self, text: &str, spot: Spot) {
        self.note(text, spot, |evidence, text| {
            evidence.boolean &= boolean(text).is_some();
            let digits = evidence.numbers[0].zip(Digits::of_plain(text));
            evidence.numbers = [digits.map(|(all, one)| all.merge(one)), None];
            evidence.numbers[0].take_if(|_| boolean(text).is_some());
            evidence.times = [None; 2];
        });
    }

    fn note(&mut self, text: &str, spot: Spot, narrow: impl FnOnce(&mut Self, &str)) {
        if text.is_empty() || spot.options.null.as_deref() == Some(text) {
        } else if is_missing_word(text) {
            self.missing_word.get_or_insert_with(|| spot.example(text));
        } else {
            if self.spoiler.is_none() {
                narrow(self, text);
                self.spoiler = self.is_text().then(|| (spot.example(text), self.scalars));
            }
            self.scalars += 1;
        }
    }

    fn note_number(&mut self, text: &str, spot: Spot) {
        let mut alike = None;
        for (all, mark) in self.numbers.iter_mut().zip(MARKS) {
            let allowed = spot.options.decimal.is_none_or(|chosen| chosen == mark);
            *all = all.filter(|_| allowed).and_then(|all| {
                let one = match text.contains(['.', ',']) {
                    true => Digits::of(text, mark),
                    false => *alike.get_or_insert_with(|| Digits::of(text, mark)),
                };
                Some(all.merge(one?))
            });
        }
        if matches!(self.numbers, [Some(_), Some(_)]) && alike.is_none() {
            self.in_doubt.get_or_insert_with(|| spot.example(text));
        }
    }

    fn note_time(&mut self, text: &str, spot: Spot) {
        if matches!(self.times, [None, None]) {
            return;
        }
        let format = spot.options.date_format.as_deref();
        let sure = moment(text, format, None);
        let read = ORDERS
            .map(|order| sure.or_else(|| format.is_none().then(|| time::ordered(text, order))?));
        for (all, one) in self.times.iter_mut().zip(read) {
            *all = all.zip(one).and_then(|(all, one)| all.merge(Times::of(one)?));
        }
        if matches!(self.times, [Some(_), Some(_)]) && read[0] != read[1] {
            self.in_doubt.get_or_insert_with(|| spot.example(text));
        }
    }

    fn is_text(&self) -> bool {
        !self.boolean && matches!((self.numbers, self.times), ([None, None], [None, None]))
    }

    /// Adds what another file shows of the same column.
    pub fn merge(&mut self, other: &Self) {
        self.boolean &= other.boolean;
        for (own, other) in self.numbers.iter_mut().zip(other.numbers) {
            *own = own.zip(other).map(|(own, other)| own.merge(other));
        }
        for (own, other) in self.times.iter_mut().zip(other.times) {
            *own = own.zip(other).and_then(|(own, other)| own.merge(other));
        }
        let spoiler = other.spoiler.clone().map(|(value, before)| (value, before + self.scalars));
        self.spoiler = self.spoiler.take().or(spoiler);
        self.scalars += other.scalars;
        self.in_doubt = self.in_doubt.take().or_else(|| other.in_doubt.clone());
        self.missing_word = self.missing_word.take().or_else(|| other.missing_word.clone());
        if let Some(items) = &other.items {
            self.items.get_or_insert_default().merge(items);
        }
        if let Some(fields) = &other.fields {
            merge_fields(self.fields.get_or_insert_default(), fields);
        }
    }
}

pub(super) fn merge_fields(all: &mut Fields, more: &Fields) {
    more.iter().for_each(|(name, evidence)| all.entry(name.clone()).or_default().merge(evidence));
}

impl Times {
    fn of(moment: Moment) -> Option<Self> {
        let with_nanos = moment.time.is_some_and(|time| time.nanosecond() != 0);
        let fits = !with_nanos || i64::try_from(moment.timestamp()?.as_nanosecond()).is_ok();
        fits.then_some(Self {
            with_time: moment.time.is_some(),
            with_offset: moment.offset.is_some(),
            without_offset: moment.offset.is_none(),
            with_nanos,
        })
    }

    /// A time with no offset is no instant, so the two kinds do not mix.
    fn merge(self, other: Self) -> Option<Self> {
        let both = Self {
            with_time: self.with_time || other.with_time,
            with_offset: self.with_offset || other.with_offset,
            without_offset: self.without_offset || other.without_offset,
            with_nanos: self.with_nanos || other.with_nanos,
        };
        (!(both.with_offset && both.without_offset)).then_some(both)
    }
}

impl Spot<'_> {
    fn example(self, text: &str) -> Example {
        Example { file: Arc::clone(self.file), line: self.line, text: excerpt(text) }
    }
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, line {})", self.text, self.file, self.line)
    }
}
