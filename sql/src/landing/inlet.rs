//! The streams that a landing reads.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::filter;
use arrow::datatypes::{SchemaRef, UInt64Type};
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchema, TableReference};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};
use propnet_provenance::bulk::Records;
use serde::{Deserialize, Serialize};

use super::Landing;
use super::shape::NO_STREAM;
use crate::bind::Binder;
use crate::dialect::columns_in;
use crate::error::{Error, Result};
use crate::part::{HIDDEN, Log, Stream};
use crate::session::Session;
use crate::source::{Input, ROW, Source};
use crate::window::{END, START, Windows};

/// What a query reads of one stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intake {
    /// The stream, with the columns that it has now.
    pub stream: Stream,
    /// Those of them that it reads.
    pub columns: Vec<String>,
    /// A query has them on all its streams, or on none.
    pub windows: Option<Windows>,
    /// The columns of its key, if it is a change log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Vec<String>>,
}

pub(super) struct Inlet {
    pub intake: Intake,
    /// What it is called in the statement, and its columns there.
    pub name: TableReference,
    pub input: Input,
    pub log: Arc<dyn Log>,
    /// The columns of its records as they come. They are the stream's own unless they stand in for those.
    schema: SchemaRef,
    /// What the query asks of each record by itself.
    condition: Option<Expr>,
}

impl Inlet {
    /// The streams that a binder has met in planning a query.
    pub fn all(binder: &Binder, plan: &LogicalPlan) -> Result<Vec<Self>> {
        let (scans, mut inlets) = (scans(plan)?, Vec::<Self>::new());
        let inputs = binder.given.iter().filter_map(|(name, rows)| {
            Some((name, rows.downcast_ref::<Input>().filter(|input| input.hides_columns)?))
        });
        for ((name, input), log) in inputs.zip(&binder.logs) {
            let (stream, windows) = (log.stream().clone(), input.windows().cloned());
            let place = Source::new(stream.url.clone(), None);
            if inlets.iter().any(|other| place.overlaps(&other.intake.stream.url)) {
                return Err(Error::refused(
                    "a query that reads a stream twice gives it the same name and the same WINDOW",
                ));
            }
            let own = scans.get(name).map_or(&[][..], Vec::as_slice);
            let read = columns_of(own).into_iter().filter(|name| !HIDDEN.contains(&&**name));
            let key = input.key().map(<[_]>::to_vec);
            let (columns, schema) = match (&windows, key.clone()) {
                (Some(windows), _) => (windows.needs(read), log.schema()),
                (_, Some(key)) => {
                    (Vec::from_iter(BTreeSet::from_iter(read.chain(key))), log.schema())
                }
                _ => (read.collect(), input.schema()),
            };
            inlets.push(Self {
                intake: Intake { stream, columns, windows, key },
                name: name.clone(),
                input: input.clone(),
                log: Arc::clone(log),
                schema,
                condition: if let [only] = own { condition_of(only) } else { None },
            });
        }
        let is_timed =
            |own: &Self| own.intake.windows.as_ref().is_some_and(|own| !own.grid.counts_rows());
        match inlets.len() {
            0 => Err(Error::refused(NO_STREAM)),
            2.. if inlets.iter().any(|own| own.intake.key.is_some()) => Err(Error::refused(
                "a query on a change log reads no other stream; land one of them in a table, and join that",
            )),
            2.. if !inlets.iter().all(is_timed) => Err(Error::refused(
                "a query that names several streams gives each a WINDOW of time",
            )),
            _ => Ok(inlets),
        }
    }

    /// Some of its records, as a table with no windows.
    pub fn holding(&self, batches: &[RecordBatch]) -> Input {
        let mut input =
            Input::of_batches(&self.input.dataset, Arc::clone(&self.schema), batches.to_vec());
        input.hides_columns = true;
        input
    }

    /// Whether its records have the stream's columns, for conditions to be tried on.
    pub fn has_columns(&self) -> bool {
        self.schema.fields().starts_with(self.log.schema().fields())
    }

    /// Those of some records that no filter of the query leaves out whatever they are joined to.
    pub fn passing(&self, session: &Session, batches: &[RecordBatch]) -> Result<Records> {
        let mut passing = Records::default();
        let test = self.condition.clone().zip(batches.first()).map(|(condition, first)| {
            let schema = DFSchema::try_from(first.schema())?;
            Ok::<_, Error>(session.state()?.create_physical_expr(condition, &schema)?)
        });
        let test = test.transpose()?;
        for batch in batches {
            // If it fails, the query does so too, when it comes to that record.
            let verdicts = test.as_ref().and_then(|test| test.evaluate(batch).ok());
            let stamps = match verdicts {
                Some(verdicts) => {
                    filter(&batch[ROW], verdicts.into_array(batch.num_rows())?.as_boolean())?
                }
                None => Arc::clone(&batch[ROW]),
            };
            passing |= &Records::from_runs(stamps.as_primitive::<UInt64Type>().values());
        }
        Ok(passing)
    }
}

impl Landing {
    /// Those of some new records of a stream that are retracted, and maybe more.
    pub async fn retracted(&self, stream: usize, batches: &[RecordBatch]) -> Result<Records> {
        let (session, inlet) = (self.session.clone().quiet(), &self.inlets[stream]);
        let ruled = self.rulings.newly_ruled(&session, &inlet.holding(batches), true).await?;
        Ok(ruled.iter().fold(self.rulings.records(None), |all, (_, own)| &all | own))
    }

    /// The columns of a stream that the query does not read, and that a standing retraction does.
    pub fn columns_ruled_on(&self, stream: usize) -> Result<Vec<String>> {
        let (Inlet { intake, log, .. }, mut names) = (&self.inlets[stream], BTreeSet::new());
        for predicate in self.rulings.conditions_on(&intake.stream.url) {
            names.extend(columns_in(predicate)?);
        }
        let schema = log.schema();
        names.retain(|name| {
            schema.index_of(name).is_ok()
                && !HIDDEN.contains(&&**name)
                && !intake.columns.contains(name)
        });
        Ok(names.into_iter().collect())
    }
}

/// A plan's scans, by what it calls their table.
pub(super) fn scans(plan: &LogicalPlan) -> Result<HashMap<TableReference, Vec<TableScan>>> {
    let mut all = HashMap::<_, Vec<_>>::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            all.entry(scan.table_name.clone()).or_default().push(scan.clone());
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(all)
}

pub(super) fn columns_of(scans: &[TableScan]) -> BTreeSet<String> {
    let fields = scans.iter().flat_map(|scan| scan.projected_schema.fields());
    fields.map(|field| field.name().clone()).collect()
}

fn condition_of(scan: &TableScan) -> Option<Expr> {
    let is_of_records = |filter: &&Expr| {
        filter.column_refs().iter().all(|column| ![START, END].contains(&column.name()))
    };
    conjunction(scan.filters.iter().filter(is_of_records).cloned().map(unnormalize_col))
}
