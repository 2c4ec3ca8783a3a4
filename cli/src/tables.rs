//! The commands that trace and correct the home's tables.

use std::io::{self, BufWriter, Write};

use propnet_sql::{Outcome, Retraction};
use serde_json::{Value, json};

use crate::arguments::Retract;
use crate::failure::Failure;
use crate::output::{self, Format, printable};
use crate::shell;
use crate::workbench::{Workbench, tell};

pub async fn why(bench: &Workbench, table: &str, predicate: Option<&str>) -> Result<(), Failure> {
    let explanation = bench.watching(bench.engine.why(table, predicate)).await?;
    let rows = explanation.records().map(|(source, record)| [json!(source), json!(record)]);
    let named = explanation.named_records().map(|(source, record)| [json!(source), json!(record)]);
    output::print(bench.format, ["source", "record"], rows.chain(named))?;
    for (table, version) in explanation.lookups() {
        eprintln!("note: {} was looked up as of version {version}", printable(table));
    }
    for crossing in explanation.crossings() {
        eprintln!("note: {}", printable(crossing));
    }
    for searched in explanation.searched() {
        eprintln!("note: a row may also rest on what was not found in {}", printable(searched));
    }
    Ok(())
}

pub async fn impact(
    bench: &Workbench,
    source: &str,
    predicate: Option<&str>,
) -> Result<(), Failure> {
    let reached = bench.watching(bench.engine.impact(source, predicate)).await?.into_iter();
    Ok(output::print(
        bench.format,
        ["table", "rows"],
        reached.map(|(table, rows)| [json!(table), json!(rows)]),
    )?)
}

pub async fn retract(bench: &Workbench, request: Retract) -> Result<(), Failure> {
    let mut retraction = Retraction::of(request.source);
    retraction = request.predicate.into_iter().fold(retraction, Retraction::matching);
    retraction = request.reason.into_iter().fold(retraction, Retraction::because);
    if request.standing {
        retraction = retraction.standing();
    }
    if request.dry_run {
        retraction = retraction.dry_run();
    }
    let outcome = bench.watching(bench.engine.retract(&retraction)).await?;
    report(bench, if request.dry_run { "would retract" } else { "retracted" }, outcome)
}

pub async fn restore(bench: &Workbench, id: &str) -> Result<(), Failure> {
    report(bench, "restored", bench.watching(bench.engine.restore(id)).await?)
}

pub async fn purge(bench: &Workbench, id: &str) -> Result<(), Failure> {
    let outcome = bench.watching(bench.engine.purge(id)).await?;
    shell::forget(&bench.history)?;
    report(bench, "purged", outcome)
}

pub async fn lineage(bench: &Workbench, table: Option<&str>) -> Result<(), Failure> {
    let (events, mut out) = (bench.engine.openlineage(table).await?, BufWriter::new(io::stdout()));
    events.iter().try_for_each(|event| writeln!(out, "{event}"))?;
    Ok(out.flush()?)
}

/// Prints a row for each table that has changed, or one for the id alone.
fn report(bench: &Workbench, done: &str, outcome: Outcome) -> Result<(), Failure> {
    let Outcome { id, records, changed, .. } = &outcome;
    tell(&format!("{done} {records} {}", if *records == 1 { "record" } else { "records" }));
    let alone =
        (changed.is_empty() && id.is_some()).then(|| [json!(id), json!(null), json!(0), json!(0)]);
    print_changes(alone, outcome, bench.format)
}

/// Prints a row for each table that has changed, after another.
pub fn print_changes(
    first: Option<[Value; 4]>,
    outcome: Outcome,
    format: Format,
) -> Result<(), Failure> {
    let Outcome { id, changed, uncorrected, .. } = outcome;
    let rows = changed
        .iter()
        .map(|table| [json!(id), json!(table.table), json!(table.removed), json!(table.added)]);
    let printed =
        output::print(format, ["id", "table", "rows", "added"], first.into_iter().chain(rows));
    if uncorrected.is_empty() { Ok(printed?) } else { Err(Failure::Uncorrected(uncorrected)) }
}
