//! Dates and times, as they are written in different places.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::BrokenDownTime;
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

/// The order of day and month, if this value can be read in only one.
pub(crate) fn evident_order(text: &str) -> Option<Order> {
    match (read(text, &MONTH_FIRST), read(text, &DAY_FIRST)) {
        (Some(_), None) => Some(Order::MonthFirst),
        (None, Some(_)) => Some(Order::DayFirst),
        _ => None,
    }
}

/// `column` is the order that the value's column is known to use.
pub(crate) fn parse(text: &str, column: Option<Order>) -> Result<Timestamp, &'static str> {
    let iso = || text.parse().ok().or_else(|| Offset::UTC.to_timestamp(text.parse().ok()?).ok());
    if let Some(time) = iso().or_else(|| read(text, &DATES)) {
        return Ok(time);
    }
    match (column, read(text, &MONTH_FIRST), read(text, &DAY_FIRST)) {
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

fn read(text: &str, dates: &[&str]) -> Option<Timestamp> {
    dates.iter().find_map(|format| {
        let (date, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        // A year of two digits has lost its century.
        let date = date.to_date().ok().filter(|date| date.year() >= 1000)?;
        let (time, offset) =
            time_of(date, text.get(length..)?.trim_start_matches([' ', ',', 'T']))?;
        offset.to_timestamp(time).ok()
    })
}

fn time_of(date: Date, text: &str) -> Option<(DateTime, Offset)> {
    if text.is_empty() {
        return Some((date.into(), Offset::UTC));
    }
    TIMES.iter().find_map(|format| {
        let (time, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        let offset = match text.get(length..)?.trim_start() {
            "" | "Z" | "UTC" | "GMT" => Offset::UTC,
            zone => ["%z", "%:z"]
                .iter()
                .find_map(|format| BrokenDownTime::parse(format, zone).ok()?.offset())?,
        };
        Some((date.to_datetime(time.to_time().ok()?), offset))
    })
}
