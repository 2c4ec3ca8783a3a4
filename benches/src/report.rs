//! Printing the results.

use std::io::{self, Write};

use tabwriter::TabWriter;

use crate::Result;
use crate::contest::Best;
use crate::outcome::Figure;
use crate::rows::{Against, Row};
use crate::trial::Trial;

pub struct Comparison<'a> {
    row: &'a Row,
    ours: f64,
    against: f64,
    peer: &'static str,
}

impl<'a> Comparison<'a> {
    fn new(row: &'a Row, best: &Best) -> Option<Self> {
        let winner = |trials: &[Trial]| {
            let score = |trial: &Trial| {
                Some((*best.get(trial)?.get(&row.figure)?, trial.entry.contender.system()))
            };
            trials.iter().filter_map(score).min_by(|a, b| a.0.total_cmp(&b.0))
        };
        let (against, peer) = match &row.against {
            Against::BestOf(trials) => winner(trials)?,
            Against::Limit(limit) => (*limit, "limit"),
        };
        Some(Self { row, ours: winner(&row.ours)?.0, against, peer })
    }

    fn ratio(&self) -> f64 {
        self.ours / self.against
    }
}

pub fn compare<'a>(rows: &'a [Row], best: &Best) -> Vec<Comparison<'a>> {
    let compare = |row: &'a Row| {
        let comparison = Comparison::new(row, best);
        // Memory is the only figure that a trial can fail to measure.
        if comparison.is_none() {
            eprintln!("{} is skipped: peak memory is unavailable without /proc", row.name);
        }
        comparison
    };
    rows.iter().filter_map(compare).collect()
}

/// Lists every contender's figures on stderr, also those that no row shows.
pub fn contenders(best: &Best) -> Result<()> {
    let mut out = TabWriter::new(io::stderr());
    writeln!(out)?;
    for (trial, figures) in best {
        let show = |(&figure, &value)| format!("{figure:?} {}", quantity(figure, value));
        writeln!(out, "{trial}\t{}", Vec::from_iter(figures.iter().map(show)).join("\t"))?;
    }
    writeln!(out)?;
    Ok(out.flush()?)
}

pub fn table(comparisons: &[Comparison]) -> Result<()> {
    let mut out = TabWriter::new(io::stdout());
    writeln!(out, "name\tours\tagainst\tpeer\tratio\tmust\tresult")?;
    for comparison in comparisons {
        let Comparison { row: &Row { name, figure, must, .. }, peer, .. } = *comparison;
        let [ours, against] =
            [comparison.ours, comparison.against].map(|value| quantity(figure, value));
        let result = |must| if comparison.ratio() <= must { "met" } else { "missed" };
        let verdict = must.map_or_else(String::new, |must| format!("{must}\t{}", result(must)));
        let ratio = three_digits(comparison.ratio());
        writeln!(out, "{name}\t{ours}\t{against}\t{peer}\t{ratio}\t{verdict}")?;
    }
    Ok(out.flush()?)
}

pub fn json(comparisons: &[Comparison]) -> Result<()> {
    let mut out = io::stdout();
    for comparison @ Comparison { row: Row { name, .. }, ours, against, peer } in comparisons {
        let ratio = comparison.ratio();
        writeln!(
            out,
            r#"{{"name": "{name}", "ours": {ours}, "against": {against}, "peer": "{peer}", "ratio": {ratio}}}"#
        )?;
    }
    Ok(())
}

fn quantity(figure: Figure, value: f64) -> String {
    let (size, unit) = match figure {
        Figure::Memory => (1024.0 * 1024.0, "MiB"),
        _ if value >= 1.0 => (1.0, "s"),
        _ if value >= 1e-3 => (1e-3, "ms"),
        _ => (1e-6, "µs"),
    };
    format!("{} {unit}", three_digits(value / size))
}

fn three_digits(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{value:.decimals$}")
}
