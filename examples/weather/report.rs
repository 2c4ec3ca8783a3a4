//! The results, as JSON and as a summary with a chart.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::hosts::{Run, Why};

const CHART_COLUMNS: usize = 70;
const CHART_ROWS: usize = 7;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Day {
    pub low: f64,
    pub high: f64,
}

#[derive(Serialize, Deserialize)]
pub enum Question {
    Low(Date),
    High(Date),
}

#[derive(Serialize)]
pub struct Explained {
    #[serde(skip)]
    pub day: Date,
    #[serde(serialize_with = "Why::serialize_sources")]
    pub low: Why,
    #[serde(serialize_with = "Why::serialize_sources")]
    pub high: Why,
}

#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(flatten)]
    pub run: &'a Run,
    pub readings: usize,
    pub skipped: usize,
    pub days: BTreeMap<Date, Day>,
    pub why: Option<Explained>,
}

pub fn coldest(days: &BTreeMap<Date, Day>) -> Option<(&Date, &Day)> {
    days.iter().min_by(|a, b| a.1.low.total_cmp(&b.1.low))
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { run, readings, skipped, days, why } = self;
        write!(f, "{run}")?;
        writeln!(
            f,
            "Readings: {readings}. Skipped, with no temperature: {skipped}. Days: {}.",
            days.len()
        )?;
        chart(f, days)?;
        if let Some(Explained { day, low, high }) = why
            && let Some(degrees) = days.get(day)
        {
            writeln!(
                f,
                "\nThe low of {day} is {:.1} °C, because of {}:",
                degrees.low,
                low.sources.join(", ")
            )?;
            writeln!(f, "{}", low.tree)?;
            writeln!(
                f,
                "\nThe high is {:.1} °C, because of {}:",
                degrees.high,
                high.sources.join(", ")
            )?;
            writeln!(f, "{}", high.tree)?;
        }
        Ok(())
    }
}

/// A bar from low to high for each day, or for each few days if they are many.
fn chart(f: &mut fmt::Formatter<'_>, days: &BTreeMap<Date, Day>) -> fmt::Result {
    let widest = |a: Day, b: Day| Day { low: a.low.min(b.low), high: a.high.max(b.high) };
    let (Some(first), Some(last), Some(all)) =
        (days.keys().next(), days.keys().next_back(), days.values().copied().reduce(widest))
    else {
        return Ok(());
    };
    let number = |date: &Date| (date.duration_since(*first).as_hours() / 24) as usize;
    let span = number(last) + 1;
    let mut bars = [None::<Day>; CHART_COLUMNS];
    for (date, &day) in days {
        let [start, end] = [number(date), number(date) + 1].map(|day| day * CHART_COLUMNS / span);
        // The bars of few days are wide, and have a gap between them.
        let end = if end - start > 2 { end - 1 } else { end.max(start + 1) };
        bars[start..end]
            .iter_mut()
            .for_each(|bar| *bar = Some(bar.map_or(day, |bar| widest(bar, day))));
    }

    // Each character shows two levels.
    let steps = (2 * CHART_ROWS - 1) as f64 / (all.high - all.low).max(f64::EPSILON);
    let level = |degrees: f64| ((degrees - all.low) * steps).round() as usize;
    writeln!(f)?;
    for row in (0..CHART_ROWS).rev() {
        let marks = bars.map(|bar| {
            let covers =
                |at| bar.is_some_and(|bar| (level(bar.low)..=level(bar.high)).contains(&at));
            [' ', '▄', '▀', '█']
                [usize::from(covers(2 * row)) + 2 * usize::from(covers(2 * row + 1))]
        });
        let label = match row {
            0 => format!("{:.1} °C", all.low),
            _ if row == CHART_ROWS - 1 => format!("{:.1} °C", all.high),
            _ => String::new(),
        };
        writeln!(f, "{label:>8} │{}", String::from_iter(marks).trim_end())?;
    }
    writeln!(f, "{:9} {first}{:>width$}", "", last.to_string(), width = CHART_COLUMNS - 10)
}
