//! Dates and times, as they are written in different places.

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

/// The order of a date such as `01/02/2013`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    MonthFirst,
    DayFirst,
}

/// The ways to write a date that mean the same everywhere.
const DATES: [&str; 10] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
];
const MONTH_FIRST: [&str; 2] = ["%m/%d/%Y", "%m-%d-%Y"];
const DAY_FIRST: [&str; 2] = ["%d/%m/%Y", "%d-%m-%Y"];
const TIMES: [&str; 5] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%I %p"];

/// A date, with as much of a time and an offset as was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    pub date: Date,
    pub time: Option<Time>,
    pub offset: Option<Offset>,
}

impl Moment {
    /// One with no offset is taken to be in UTC.
    pub fn timestamp(self) -> Option<Timestamp> {
        let civil = self.date.to_datetime(self.time.unwrap_or(Time::midnight()));
        self.offset.unwrap_or(Offset::UTC).to_timestamp(civil).ok()
    }
}

/// The order of day and month, if this value can be read in only one.
pub(crate) fn evident_order(text: &str) -> Option<Order> {
    match (ordered(text, Order::MonthFirst), ordered(text, Order::DayFirst)) {
        (Some(_), None) => Some(Order::MonthFirst),
        (None, Some(_)) => Some(Order::DayFirst),
        _ => None,
    }
}

/// `column` is the order that the value's column is known to use.
pub(crate) fn parse(text: &str, column: Option<Order>) -> Result<Timestamp, &'static str> {
    if let Some(time) = iso(text).or_else(|| read(text, &DATES)).and_then(Moment::timestamp) {
        return Ok(time);
    }
    let [month_first, day_first] =
        [Order::MonthFirst, Order::DayFirst].map(|order| ordered(text, order)?.timestamp());
    match (column, month_first, day_first) {
        (_, None, None) => Err("is not a date and time; write it as in 2013-05-09T02:00:00Z"),
        (Some(Order::MonthFirst), Some(time), _) | (Some(Order::DayFirst), _, Some(time)) => {
            Ok(time)
        }
        (None, Some(one), Some(other)) if one == other => Ok(one),
        (None, ..) => {
            Err("could have the day or the month first; write it as in 2013-05-09T02:00:00Z")
        }
        _ => Err("has its day and month in another order than the values before it"),
    }
}

/// A value that means the same everywhere, and is no run of digits that might be a code.
pub(crate) fn universal(text: &str) -> Option<Moment> {
    let dashed = text.as_bytes().get(4) == Some(&b'-');
    dashed.then(|| iso(text)).flatten().or_else(|| read(text, &DATES))
}

pub(crate) fn ordered(text: &str, order: Order) -> Option<Moment> {
    read(text, if order == Order::MonthFirst { &MONTH_FIRST } else { &DAY_FIRST })
}

fn iso(text: &str) -> Option<Moment> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = pieces.to_numeric_offset();
    // A zone's name with no offset would need the zone's rules.
    (offset.is_some() || pieces.time_zone_annotation().is_none()).then(|| Moment {
        date: pieces.date(),
        time: pieces.time(),
        offset,
    })
}

/// A value that starts as one of these formats has it, and may go on with a time of day.
pub(crate) fn read(text: &str, dates: &[&str]) -> Option<Moment> {
    dates.iter().find_map(|format| {
        let (start, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        // A year of two digits has lost its century.
        let date = start.to_date().ok().filter(|date| date.year() >= 1000)?;
        match text.get(length..)?.trim_start_matches([' ', ',', 'T']) {
            "" => {
                let time = start.hour().and_then(|_| start.to_time().ok());
                Some(Moment { date, time, offset: start.offset() })
            }
            rest => time_of(date, rest),
        }
    })
}

fn time_of(date: Date, text: &str) -> Option<Moment> {
    TIMES.iter().find_map(|format| {
        let (time, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        let offset = match text.get(length..)?.trim_start() {
            "" => None,
            "Z" | "UTC" | "GMT" => Some(Offset::UTC),
            zone => Some(
                ["%z", "%:z"]
                    .iter()
                    .find_map(|format| BrokenDownTime::parse(format, zone).ok()?.offset())?,
            ),
        };
        Some(Moment { date, time: Some(time.to_time().ok()?), offset })
    })
}
