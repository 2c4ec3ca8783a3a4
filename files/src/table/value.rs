//! A value, as its column's type has it.

use std::borrow::Cow;

use super::digits::{infinity, scaled};
use super::{Column, Kind, Options};
use crate::field::is_missing;
use crate::number;
use crate::time::{self, Moment, Order};

const SECONDS_PER_DAY: i64 = 86_400;

/// A value of a column of the [`Kind`] with the same name.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// There is none.
    Missing,
    /// A truth value.
    Boolean(bool),
    /// A whole number.
    Integer(i64),
    /// A float.
    Float(f64),
    /// The number times ten to the power of the column's scale.
    Decimal(i128),
    /// Days since 1970 began.
    Date(i32),
    /// Microseconds or nanoseconds since 1970 began.
    Timestamp(i64),
    /// Text.
    Text(Cow<'a, str>),
    /// An array's items.
    List(Vec<Self>),
    /// A value for each field.
    Struct(Vec<Self>),
}

impl Value<'_> {
    /// Reads a value of a column that is not text. `None` if it does not fit.
    pub(super) fn typed(text: &str, column: &Column, options: &Options) -> Option<Self> {
        let text = text.trim();
        if is_missing_word(text) || options.null.as_deref() == Some(text) {
            return Some(Self::Missing);
        }
        let plain = || number::plain(text, column.mark);
        let instant =
            || moment(text, options.date_format.as_deref(), Some(column.order))?.timestamp();
        Some(match column.kind {
            Kind::Boolean => Self::Boolean(boolean(text)?),
            Kind::Integer => Self::Integer(plain()?.parse().ok()?),
            Kind::Float => Self::Float(infinity(text).or_else(|| plain()?.parse().ok())?),
            Kind::Decimal { scale } => Self::Decimal(scaled(&plain()?, scale)?),
            Kind::Date => {
                let date = moment(text, options.date_format.as_deref(), Some(column.order))?.date;
                let since = date.duration_since(jiff::civil::date(1970, 1, 1));
                Self::Date((since.as_secs() / SECONDS_PER_DAY).try_into().ok()?)
            }
            Kind::Timestamp { nanos: true, .. } => {
                Self::Timestamp(instant()?.as_nanosecond().try_into().ok()?)
            }
            Kind::Timestamp { nanos: false, .. } => Self::Timestamp(instant()?.as_microsecond()),
            Kind::Text | Kind::List(_) | Kind::Struct(_) => return None,
        })
    }
}

impl Column {
    /// A number or a time that is written as this column's are, in plain digits or as in ISO 8601.
    pub fn plain(&self, text: &str) -> Option<String> {
        let moment = || moment(text, None, Some(self.order));
        match self.kind {
            Kind::Integer | Kind::Float | Kind::Decimal { .. } => {
                number::plain(text, self.mark).map(|plain| plain.to_string())
            }
            Kind::Date => {
                moment().filter(|read| read.time.is_none()).map(|read| read.date.to_string())
            }
            Kind::Timestamp { .. } => Some(moment()?.timestamp()?.to_string()),
            _ => None,
        }
    }
}

pub(super) fn is_missing_word(text: &str) -> bool {
    is_missing(text) || text.eq_ignore_ascii_case("nan")
}

pub(super) fn boolean(text: &str) -> Option<bool> {
    [("true", true), ("false", false)]
        .into_iter()
        .find_map(|(word, value)| word.eq_ignore_ascii_case(text).then_some(value))
}

pub(super) fn moment(text: &str, format: Option<&str>, order: Option<Order>) -> Option<Moment> {
    let chosen = format.and_then(|format| time::read(text, &[format]));
    let read = chosen.or_else(|| time::universal(text)).or_else(|| time::ordered(text, order?))?;
    (read.time.is_none() || read.timestamp().is_some()).then_some(read)
}
