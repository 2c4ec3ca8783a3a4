//! Lineage as OpenLineage events.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::{Step, Steps};
use crate::Engine;
use crate::error::Result;
use crate::source::space_of;
use crate::trace::{Origin, Use};

const PRODUCER: &str = concat!("urn:propnet:", env!("CARGO_PKG_VERSION"));
const SPECIFICATION: &str = "https://openlineage.io/spec";

/// The namespace of jobs, and of lake tables.
const NAMESPACE: &str = "propnet";

impl Engine {
    /// An [OpenLineage](https://openlineage.io) run event, with column lineage, for each write that has
    /// lineage: to one table and to those that it was made from, or to all. The oldest is first.
    ///
    /// # Errors
    ///
    /// If there is no such table.
    pub async fn openlineage(&self, table: Option<&str>) -> Result<Vec<Value>> {
        let steps = match table {
            Some(name) => {
                Steps::upstream(self, space_of(self.lake_table(name).await?.id())?).await?
            }
            None => Steps::all(self).await?,
        };
        Ok(steps.steps.iter().filter_map(event).collect())
    }
}

fn event(step: &Step) -> Option<Value> {
    let lineage = step.lineage.as_ref()?;
    let columns =
        step.columns.iter().zip(&lineage.columns).filter(|(_, origins)| !origins.is_empty());
    let fields = Map::from_iter(columns.map(|((name, _), origins)| {
        (name.clone(), json!({ "inputFields": input_fields(origins) }))
    }));
    let schema = Vec::from_iter(
        step.columns.iter().map(|(name, kind)| json!({ "name": name, "type": kind })),
    );
    let mut output = dataset(&step.table);
    output["facets"] = json!({
        "schema": facet("1-1-1", "SchemaDatasetFacet", json!({ "fields": schema })),
        "columnLineage": facet("1-2-0", "ColumnLineageDatasetFacet", json!({ "fields": fields, "dataset": input_fields(&lineage.rows) })),
    });
    let rows = json!({ "rowCount": step.write.runs[0].added.len() });
    output["outputFacets"] =
        json!({ "outputStatistics": facet("1-0-2", "OutputStatisticsOutputDatasetFacet", rows) });
    let sql = step.recipe.iter().map(|recipe| {
        ("sql".to_owned(), facet("1-0-1", "SQLJobFacet", json!({ "query": recipe.sql })))
    });
    let input = |name: &String| {
        let mut input = dataset(name);
        if let Some(version) = step.versions.get(name) {
            let version = json!({ "datasetVersion": version.to_string() });
            input["facets"] =
                json!({ "version": facet("1-0-1", "DatasetVersionDatasetFacet", version) });
        }
        input
    };
    // A table that is made anew every night is one job.
    let operation = if step.operation == "replace" { "create" } else { &step.operation };
    Some(json!({
        "eventType": "COMPLETE",
        "eventTime": jiff::Timestamp::from_microsecond(step.ended as i64).ok()?.to_string(),
        "producer": PRODUCER,
        "schemaURL": format!("{SPECIFICATION}/2-0-2/OpenLineage.json#/$defs/RunEvent"),
        "run": { "runId": step.id },
        "job": { "namespace": NAMESPACE, "name": format!("{}.{operation}", step.table), "facets": Map::from_iter(sql) },
        "inputs": Vec::from_iter(step.datasets.iter().map(input)),
        "outputs": [output],
    }))
}

fn facet(version: &str, kind: &str, mut body: Value) -> Value {
    body["_producer"] = PRODUCER.into();
    body["_schemaURL"] =
        format!("{SPECIFICATION}/facets/{version}/{kind}.json#/$defs/{kind}").into();
    body
}

fn dataset(name: &str) -> Value {
    let (namespace, name) = match name.split_once("://") {
        None => (NAMESPACE.to_owned(), name),
        Some(("file", path)) => ("file".to_owned(), path),
        Some((scheme, rest)) => {
            let (host, name) = rest.split_once('/').unwrap_or((rest, "/"));
            (format!("{}://{host}", scheme.replace("postgresql", "postgres")), name)
        }
    };
    json!({ "namespace": namespace, "name": name })
}

/// One for each column, with all that was done with it.
fn input_fields(origins: &BTreeSet<Origin>) -> Vec<Value> {
    let mut uses = BTreeMap::<_, Vec<Value>>::new();
    for Origin { dataset, column, how } in origins {
        let kind = if *how <= Use::Aggregation { "DIRECT" } else { "INDIRECT" };
        uses.entry((dataset, column)).or_default().push(json!({ "type": kind, "subtype": how }));
    }
    let each = uses.into_iter().map(|((name, column), transformations)| {
        let mut field = dataset(name);
        (field["field"], field["transformations"]) =
            (column.as_str().into(), transformations.into());
        field
    });
    each.collect()
}
