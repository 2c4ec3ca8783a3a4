//! The routes that say why a row or a cell is as it is, as a graph of one form.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;
use propnet::provenance::remote::Request;
use propnet::provenance::{Cause, Step};
use propnet_sql::part::{self, Keeping, Making, RecordSet, Sample};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::retractions::Target;
use super::{Answer, Caller, Json, Problem};
use crate::batches;
use crate::token::Right;

/// How many of a cell's steps are drawn, from the result back. The sources beyond those are one node.
const MAX_STEPS: usize = 40;
const MAX_RECORDS: usize = 20;
const MAX_ROWS: usize = 1000;
const MAX_VALUES: usize = 50;
const MAX_VALUE_CHARS: usize = 500;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rows {
    /// A lake table.
    table: String,
    /// The numbers of up to 1,000 of its rows, as a run gives them.
    records: Vec<u64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Element {
    /// As `/api/networks` has it.
    network: String,
    cell: String,
    /// One key, as JSON. That needs the right `data` too. Without it, all elements are explained.
    key: Option<String>,
}

/// How something came to be. Values are left out for a caller without the right `data`.
#[derive(Default, Serialize, ToSchema)]
pub struct Derivation {
    nodes: Vec<Node>,
    /// Pairs of positions among the nodes, from what was used to what was made of it.
    edges: Vec<[usize; 2]>,
    /// What the drawing does not show.
    notes: Vec<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = DerivationNode)]
pub struct Node {
    role: Role,
    /// A table, a source, a cell, an operation or a propagator.
    name: String,
    /// A few words on it.
    caption: String,
    /// A statement's text, or a cell's value.
    #[schema(required)]
    code: Option<String>,
    /// More on it, in sentences.
    details: Vec<String>,
    /// The first 20 of its records.
    records: Vec<Record>,
}

#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// What was asked about.
    Result,
    /// A statement or a propagator.
    Operation,
    /// Rows or a value in between.
    Intermediate,
    /// Original records.
    Source,
}

#[derive(Serialize, ToSchema)]
pub struct Record {
    /// As in `line 4`.
    name: String,
    /// Up to 50 columns, each with its value as text. There are none if it can no longer be read as it was.
    values: Vec<ColumnValue>,
    /// What takes it back. There is none if its file has changed since or cannot be read, or its table is gone.
    #[schema(required)]
    target: Option<Target>,
}

#[derive(Serialize, ToSchema)]
pub struct ColumnValue {
    column: String,
    /// Cut short at 500 characters.
    #[schema(required)]
    text: Option<String>,
}

/// Traces rows of a table back to their original records.
#[utoipa::path(post, path = "/api/why", tag = "provenance", request_body = Rows, responses((status = 200, description = "The derivation.", body = Derivation)))]
pub async fn explain_rows(caller: Caller, Json(rows): Json<Rows>) -> Answer<Json<Derivation>> {
    if rows.records.len() > MAX_ROWS {
        return Err(Problem::invalid(format!("up to {MAX_ROWS} rows are explained at once")));
    }
    let (home, with_values) = (part::Home::of(&caller.engine()), caller.has(Right::Data));
    let found = home.derivation(&rows.table, &rows.records, with_values).await?;
    let mut drawn = Derivation::default();
    for (at, set) in found.sets.into_iter().enumerate() {
        drawn.add(Node::of_set(set, at == 0)?);
    }
    if found.makings.is_empty() {
        drawn.notes.push(format!(
            "This was written to {} without lineage, so the trail ends here.",
            rows.table
        ));
    }
    for making in found.makings {
        let at = drawn.add(Node::of_making(&making, with_values));
        drawn.edges.extend(making.used.iter().map(|&used| [used, at]).chain([[at, making.made]]));
    }
    if found.omitted > 0 {
        drawn.notes.push(format!(
            "{} more tables and sources are not drawn; `propnet why` lists all.",
            found.omitted
        ));
    }
    Ok(Json(drawn))
}

/// Traces a cell of a running network back to its sources.
#[utoipa::path(post, path = "/api/network/why", tag = "provenance", request_body = Element, responses((status = 200, description = "The derivation.", body = Derivation)))]
pub async fn explain_cell(
    caller: Caller,
    Json(element): Json<Element>,
) -> Answer<Json<Derivation>> {
    let Element { network, cell, key } = element;
    if key.is_some() {
        caller.check_any(&[Right::Data])?;
    }
    let request = Request::Steps { cell, key, conceals: !caller.has(Right::Data) };
    let answer = caller.ask(&network, &request).await?;
    let is_ordered = answer
        .steps
        .iter()
        .enumerate()
        .all(|(at, step)| step.cause.from().iter().all(|&own| own < at));
    if !is_ordered || answer.roots.iter().any(|&root| root >= answer.steps.len()) {
        return Err(Problem::internal("the host's explanation is malformed"));
    }
    Ok(Json(Derivation::of_steps(&network, &answer.steps, &answer.roots)))
}

impl Derivation {
    fn add(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn of_steps(network: &str, steps: &[Step], roots: &[usize]) -> Self {
        let (mut drawn, mut nodes) = (Self::default(), HashMap::new());
        let mut open = VecDeque::from_iter(roots.iter().map(|&root| (root, None)));
        let (mut beyond, mut cut) = (vec![false; steps.len()], Vec::new());
        while let Some((at, reader)) = open.pop_front() {
            if nodes.len() == MAX_STEPS && !nodes.contains_key(&at) {
                beyond[at] = true;
                cut.extend(reader);
                continue;
            }
            let node = *nodes.entry(at).or_insert_with(|| {
                let role = if reader.is_none() { Role::Result } else { Role::Intermediate };
                let (written, cause) = (
                    drawn.add(Node::of_write(&steps[at], role)),
                    Node::of_cause(&steps[at], network),
                );
                let cause = drawn.add(cause);
                drawn.edges.push([cause, written]);
                open.extend(steps[at].cause.from().iter().map(|&from| (from, Some(cause))));
                written
            });
            drawn.edges.extend(reader.map(|reader| [node, reader]));
        }
        for at in (0..steps.len()).rev() {
            if beyond[at] {
                steps[at].cause.from().iter().for_each(|&from| beyond[from] = true);
            }
        }
        let rest = Vec::from_iter(
            steps.iter().zip(beyond).filter_map(|(step, is_beyond)| is_beyond.then_some(step)),
        );
        if !rest.is_empty() {
            let records = Vec::from_iter(
                rest.iter().filter_map(|step| Record::of_told(step, network)).take(MAX_RECORDS),
            );
            let sources = rest.iter().filter(|step| step.cause.source().is_some()).count() as u64;
            let name = counted(rest.len() as u64, "more step");
            let folded = drawn.add(Node {
                records,
                ..Node::new(Role::Source, name, format!("from {}", counted(sources, "input")))
            });
            cut.sort_unstable();
            cut.dedup();
            drawn.edges.extend(cut.into_iter().map(|reader| [folded, reader]));
            drawn.notes.push(
                "The steps furthest back are folded; `propnet why --connect` lists all sources."
                    .to_owned(),
            );
        }
        drawn
    }
}

impl Node {
    fn new(role: Role, name: impl Into<String>, caption: impl Into<String>) -> Self {
        Self {
            role,
            name: name.into(),
            caption: caption.into(),
            code: None,
            details: Vec::new(),
            records: Vec::new(),
        }
    }

    fn of_set(set: RecordSet, is_result: bool) -> Answer<Self> {
        let role = match set.samples.iter().all(|sample| sample.is_original) {
            _ if is_result => Role::Result,
            true => Role::Source,
            false => Role::Intermediate,
        };
        let records = set.samples.iter().map(|sample| Record::of_sample(&set, sample));
        let records = records.collect::<Answer<Vec<_>>>()?;
        let caption = match (&records[..], set.keeping) {
            ([only], _) => only.name.clone(),
            (_, Keeping::Table) => counted(set.count, "row"),
            _ => counted(set.count, "record"),
        };
        let more = (set.count > records.len() as u64)
            .then(|| format!("These are the first {} of {caption}.", records.len()));
        let details =
            set.crossings.iter().map(|crossing| format!("{crossing}.")).chain(more).collect();
        let name = match set.keeping {
            Keeping::Attachment => set.name.replacen("://", ".", 1).replace('/', "."),
            _ => set.name,
        };
        Ok(Self { details, records, ..Self::new(role, name, caption) })
    }

    fn of_making(making: &Making, with_values: bool) -> Self {
        let time = Timestamp::from_microsecond(making.micros.cast_signed())
            .map(|time| format!("It last committed at {time:.0}."));
        let searched = making
            .searched
            .iter()
            .map(|own| format!("A row may also rest on what was not found in {own}."));
        let (code, details) =
            (making.sql.clone().filter(|_| with_values), time.into_iter().chain(searched));
        let caption = if making.commits > 1 {
            counted(making.commits as u64, "commit")
        } else {
            String::new()
        };
        Self {
            code,
            details: details.collect(),
            ..Self::new(Role::Operation, &making.operation, caption)
        }
    }

    fn of_write(Step { written, host, .. }: &Step, role: Role) -> Self {
        let key = written.key.iter().map(|key| format!("[{key}]")).collect::<String>();
        let details = host.iter().map(|host| format!("It was written on {host}."));
        let node = Self::new(
            role,
            format!("{}{key}", written.cell),
            written.value.clone().unwrap_or_default(),
        );
        Self { code: written.value.clone(), details: details.collect(), ..node }
    }

    fn of_cause(step: &Step, network: &str) -> Self {
        let host = step.host.as_ref().map(|host| format!("on {host}")).unwrap_or_default();
        match &step.cause {
            Cause::Told { source, .. } => Self {
                records: Vec::from_iter(Record::of_told(step, network)),
                ..Self::new(Role::Source, source, host)
            },
            Cause::Derived { propagator, .. } => Self::new(Role::Operation, &**propagator, host),
            Cause::Viewed { searched, .. } => {
                let details = searched
                    .iter()
                    .map(|own| format!("It also rests on there being nothing more in {own}."));
                Self { details: details.collect(), ..Self::new(Role::Operation, "view", host) }
            }
            other => Self::new(
                Role::Source,
                other.source().unwrap_or_default(),
                "came without its derivation",
            ),
        }
    }
}

impl Record {
    fn of_sample(set: &RecordSet, sample: &Sample) -> Answer<Self> {
        let &Sample { number, partition, retracted_by, .. } = sample;
        let (name, records) = match (set.keeping, partition) {
            (Keeping::Site, _) => ("the whole table".to_owned(), None),
            (_, Some(partition)) => {
                (format!("offset {partition}/{number}"), retracted_by.map(|own| vec![own]))
            }
            (Keeping::Table, _) => (format!("row {number}"), retracted_by.map(|own| vec![own])),
            _ => (format!("record {number}"), retracted_by.map(|own| vec![own])),
        };
        let (name, target) = match &sample.origin {
            Some([resource, _]) => (resource.clone(), Target::Kv { resource: resource.clone() }),
            None => (
                name,
                Target::Records { source: set.name.clone(), records, partition, predicate: None },
            ),
        };
        let mut values = Vec::new();
        if let Some(batch) = &sample.values {
            let fields =
                batches::rows(batch)?.into_iter().flatten().zip(batch.schema_ref().fields());
            values.extend(fields.take(MAX_VALUES).map(|(field, column)| ColumnValue {
                column: column.name().clone(),
                text: field.present().map(|own| own.text().chars().take(MAX_VALUE_CHARS).collect()),
            }));
        }
        Ok(Self { name, values, target: retracted_by.map(|_| target) })
    }

    fn of_told(Step { cause, written, .. }: &Step, network: &str) -> Option<Self> {
        let Cause::Told { source, .. } = cause else { return None };
        let values = written
            .value
            .iter()
            .map(|text| ColumnValue { column: written.cell.to_string(), text: Some(text.clone()) });
        let target = Target::Network { network: network.to_owned(), source: source.clone() };
        Some(Self { name: source.clone(), values: values.collect(), target: Some(target) })
    }
}

fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
