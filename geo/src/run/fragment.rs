//! Running the operators of one place. A database does all of them that it can, and DataFusion the rest.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::catalog::TableProvider;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use propnet_sql::Error;
use propnet_sql::part::Home;

use super::spool::{Spool, pieces, table_of};
use crate::Result;
use crate::plan::{Lowering, Measure, Node, Operator, Scalar, Scope, TableId};
use crate::postgres::{Database, Relation, Writer};
use crate::site::{Own, Shape, Store, files};

/// The tables that one place reads.
#[derive(Default)]
pub(super) struct Stock {
    files: BTreeMap<TableId, Arc<dyn TableProvider>>,
    database: Option<Database>,
    relations: BTreeMap<TableId, Relation>,
}

/// Rows that are there already, each with the operator that they are of.
pub(super) type Arrivals = Vec<(Arc<Node>, Arc<Spool>)>;

pub(super) struct Fragment<'a> {
    pub scope: &'a Scope,
    pub relations: &'a BTreeMap<TableId, Relation>,
    stock: &'a Stock,
    arrivals: &'a Arrivals,
    state: SessionState,
}

impl Stock {
    /// Opens a table of a site's, and gives its shape if there is such a table.
    pub async fn open(
        &mut self,
        Own { home, store, .. }: &Own,
        id: TableId,
        name: &str,
        warns: bool,
    ) -> Result<Option<Shape>> {
        match store {
            Store::Files(folder, options) => {
                let Some((url, _)) = files(home, folder).await?.remove(name) else {
                    return Ok(None);
                };
                let rows = home.file(&url, options, warns).await?;
                Ok(Some(Shape::of(name, &self.files.entry(id).or_insert(rows).schema())))
            }
            Store::Postgres(database) => {
                let (shape, relation) = database.describe(name).await?.unzip();
                self.relations.extend(relation.map(|relation| (id, relation)));
                self.database = Some(Database::clone(database));
                Ok(shape)
            }
        }
    }
}

impl<'a> Fragment<'a> {
    pub fn new(home: &Home, scope: &'a Scope, stock: &'a Stock, arrivals: &'a Arrivals) -> Self {
        let mut state = home.state();
        // Rows that arrive sorted stay so.
        state.config_mut().options_mut().optimizer.enable_round_robin_repartition = false;
        Self { scope, relations: &stock.relations, stock, arrivals, state }
    }

    pub async fn rows(&self, node: &Arc<Node>) -> Result<SendableRecordBatchStream> {
        let pushes_down = self.stock.database.as_ref().is_some_and(|own| own.pushes_down);
        let node = if pushes_down { self.narrowed(node, &[])? } else { Arc::clone(node) };
        let plan = self.state.create_physical_plan(&self.lower(&node)?).await?;
        Ok(execute_stream(plan, self.state.task_ctx())?)
    }

    pub fn arrival(&self, node: &Arc<Node>) -> Option<&'a Arc<Spool>> {
        self.arrivals.iter().find(|(own, _)| Arc::ptr_eq(own, node)).map(|(_, spool)| spool)
    }

    fn lower(&self, node: &Arc<Node>) -> Result<LogicalPlan> {
        let (lowering, columns) =
            (Lowering { scope: self.scope, state: &self.state }, node.columns(self.scope));
        let (schema, by_id) =
            (self.scope.schema(&columns), columns.iter().map(|&id| (id.name(), id)));
        if let Some(spool) = self.arrival(node) {
            return Ok(lowering.read(spool.table(schema, (0..columns.len()).collect())?, by_id)?);
        } else if let Some((database, query)) = self.stock.database.clone().zip(self.query(node)) {
            return Ok(lowering.read(
                table_of(Arc::clone(&schema), move || database.read(&query, Arc::clone(&schema)))?,
                by_id,
            )?);
        }
        Ok(match &node.operator {
            Operator::Scan(table) if let Some(rows) = self.stock.files.get(table) => lowering
                .read(
                    Arc::clone(rows),
                    columns.iter().map(|&id| (self.scope[id].name.clone(), id)),
                )?,
            Operator::Filter(all) if self.query(&node.inputs[0]).is_some() => {
                let is_pushed = |own: &Scalar| {
                    self.query(&Operator::Filter(vec![own.clone()]).on(node.inputs.clone()))
                        .is_some()
                };
                let (pushed, kept): (Vec<_>, _) = all.iter().cloned().partition(is_pushed);
                let input = if pushed.is_empty() {
                    Arc::clone(&node.inputs[0])
                } else {
                    Operator::Filter(pushed).on(node.inputs.clone())
                };
                lowering.operator(&Operator::Filter(kept), vec![self.lower(&input)?])?
            }
            operator => lowering.operator(
                operator,
                node.inputs.iter().map(|input| self.lower(input)).collect::<Result<_>>()?,
            )?,
        })
    }

    /// The SQL for an operator, if the database is to do all of it.
    fn query(&self, node: &Arc<Node>) -> Option<String> {
        let is_asked = self.stock.database.as_ref()?.pushes_down || node.inputs.is_empty();
        let is_its_own = is_asked && node.all().iter().all(|own| self.arrival(own).is_none());
        let lowering = Lowering { scope: self.scope, state: &self.state };
        is_its_own.then(|| Writer { lowering, relations: self.relations }.select(node))?
    }
}

/// Works an aggregate out, unless one of its groups has fewer rows than the least. What is kept is what has been counted.
pub(super) async fn guarded(
    home: &Home,
    scope: &Scope,
    stock: &Stock,
    node: &Node,
    least: u64,
) -> Result<Option<Arc<Spool>>> {
    let (mut scope, mut counting, spool) =
        (scope.clone(), node.clone(), Spool::new(home.scratch())?);
    let width = node.columns(&scope).len();
    if let Operator::Aggregate { measures, .. } = &mut counting.operator {
        let values = measures.iter().filter(|(_, own)| own.function != "count");
        let values = Vec::from_iter(values.flat_map(|(_, own)| own.arguments.clone()));
        for value in [Scalar::of(1_i64)].into_iter().chain(values) {
            measures
                .push((scope.add_column("count", DataType::Int64), Measure::of("count", value)));
        }
    }
    let mut batches =
        Fragment::new(home, &scope, stock, &Vec::new()).rows(&counting.into()).await?;
    while let Some(mut batch) = batches.try_next().await.map_err(Error::from)? {
        // A null adds nothing to the crowd that a value hides in. Where all are null, there is none to hide.
        for at in (width..batch.num_columns()).rev() {
            let too_few = u64::from(at > width)..least;
            if batch
                .remove_column(at)
                .as_primitive::<Int64Type>()
                .values()
                .iter()
                .any(|&own| too_few.contains(&(own as u64)))
            {
                return Ok(None);
            }
        }
        pieces(&batch)?.iter().try_for_each(|piece| spool.push(piece))?;
    }
    Ok(Some(spool))
}
