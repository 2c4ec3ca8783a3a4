//! Putting the rows that sites have delivered in the place of the parts of a plan that read them.
//!
//! The numbers of a site's records would tell what its policies may not, so they stay there. Here each
//! delivery of a table is one record, which all the delivered rows are joined to. The rewrite traces that
//! like any join.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrow::datatypes::Schema;
use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use propnet_catalog::Transaction;
use propnet_lake::Table;
use propnet_provenance::bulk::{Difference, Read};
use uuid::Uuid;

use crate::Engine;
use crate::bind::{Binder, Binding, Purpose};
use crate::dialect::{Statement, one_row, parse};
use crate::error::{Error, Result};
use crate::part::{Border, Clearance, Delivery, Home, Passage};
use crate::session::{LOCATION, Session};
use crate::source::{Content, Input, ROW, SITE, quoted};

/// Parts of a plan, each with the plan that stands for it.
pub(crate) type Delivered = Vec<(LogicalPlan, LogicalPlan)>;

impl Engine {
    pub(crate) fn border(&self) -> Option<&dyn Border> {
        self.0.options.parts.iter().find_map(|part| part.border())
    }
}

impl Session {
    /// Refuses unless a table's column may be read here, as it is by whatever may fail with one of its values.
    pub async fn clear_column(&self, table: &str, column: &str) -> Result<()> {
        let query = parse(&format!("SELECT {} FROM {}", quoted(column), quoted(table)))?;
        let (Statement::Query(query), mut binder) = (query, Binder::new(self, Purpose::Query)?)
        else {
            return Ok(());
        };
        let plan = binder.plan(query).await?;
        binder.clear(&binder.passage(&plan, false)?).await.map(drop)
    }
}

impl Binder {
    /// Optimizes a plan that this has made. `joins_subqueries` has each subquery made into a join.
    pub fn passage(&self, written: &LogicalPlan, joins_subqueries: bool) -> Result<Passage> {
        let (mut state, mut plan) = (self.state.clone(), written.clone());
        if joins_subqueries || self.reads_sites() || self.session.engine.cluster().is_some() {
            state
                .config_mut()
                .options_mut()
                .optimizer
                .enable_physical_uncorrelated_scalar_subquery = false;
            plan = one_row::with_checks(plan)?;
        }
        if self.reads_sites() {
            state = with_distinct_aggregates(state);
        }
        Ok(Passage {
            plan: state.optimize(&plan).map_err(|error| self.explained(error.into()))?,
            written: written.clone(),
            location: self.session.settings.get(LOCATION).cloned(),
            tables: self.tables.clone(),
            state,
        })
    }

    /// Refuses a query whose rows may not be where it is delivered.
    pub async fn clear(&self, passage: &Passage) -> Result<Option<Arc<dyn Clearance>>> {
        let engine = &self.session.engine;
        match engine.border().filter(|_| self.purpose != Purpose::Again) {
            Some(border) => border.clear(&Home::of(engine), passage).await.map(Some),
            None => Ok(None),
        }
    }

    /// Makes a plan ready to run: optimized, cleared, and with what it needs of sites.
    pub async fn ready(&mut self, plan: &LogicalPlan, is_traced: bool) -> Result<LogicalPlan> {
        let passage = self.passage(plan, is_traced)?;
        self.clearance = self.clear(&passage).await?;
        if !self.reads_sites() {
            return Ok(passage.plan);
        }
        if let Some(clearance) = self.clearance.clone() {
            for delivery in clearance.deliver().await? {
                let stand_in = self.stand_in(&delivery, is_traced).await?;
                self.delivered.push((delivery.part, stand_in));
            }
        }
        // Rows that were sorted at a site stay in their order.
        self.state.config_mut().options_mut().optimizer.enable_round_robin_repartition = false;
        let replace = |node: LogicalPlan| {
            Ok(match self.delivered.iter().find(|(part, _)| *part == node) {
                Some((_, rows)) => Transformed::new(rows.clone(), true, TreeNodeRecursion::Jump),
                None => Transformed::no(node),
            })
        };
        Ok(passage.plan.transform_down_with_subqueries(replace)?.data)
    }

    /// What makes a table keep the restrictions on the rows that the plan gives it.
    pub async fn bequest(
        &self,
        table: &Table,
        sources: &[Option<usize>],
        clears: bool,
    ) -> Result<Transaction> {
        match &self.clearance {
            Some(clearance) => clearance.bequeath(table, sources, clears).await,
            None => Ok(Transaction::new()),
        }
    }

    pub fn reads_sites(&self) -> bool {
        self.bindings.values().any(|binding| matches!(binding, Binding::Site(_)))
    }

    async fn stand_in(&mut self, delivery: &Delivery, is_traced: bool) -> Result<LogicalPlan> {
        let rows = provider_as_source(Arc::clone(&delivery.rows));
        let mut plan = LogicalPlanBuilder::scan("delivered", rows, None)?;
        let columns = plan.schema().columns();
        for (table, is_essential) in &delivery.tables {
            let url = format!("{SITE}{table}");
            self.datasets.insert(url.clone());
            if is_traced {
                let crossings = delivery.crossings.iter().filter(|(own, _)| own == table);
                let record = self.record(url, crossings.map(|(_, words)| words.clone()).collect());
                let kind = if *is_essential { JoinType::Inner } else { JoinType::Left };
                plan = plan.join_on(record.await?, kind, [lit(true)])?;
            }
        }
        let named = columns.into_iter().zip(delivery.part.schema().iter()).map(
            |(column, (table, field))| {
                Expr::from(column).alias_qualified(table.cloned(), field.name())
            },
        );
        Ok(plan.project(named)?.build()?)
    }

    /// A table with no columns, whose one row stands for all that a delivery has of a site's table.
    async fn record(&mut self, url: String, crossings: Vec<String>) -> Result<LogicalPlan> {
        let content = Content::Delivered { id: Uuid::new_v4(), crossings };
        let noted = self.session.engine.note_editions(vec![(url.clone(), content, 1)]).await?;
        let space = noted.first().ok_or(Error::CONFLICT)?.space;
        self.note(Read::new(space, 0), Difference::default());
        let stamp: ArrayRef = Arc::new(UInt64Array::from(vec![space.stamp(1)]));
        let row = RecordBatch::try_from_iter([(ROW, stamp)])?;
        let input =
            provider_as_source(Arc::new(Input::of_batches(&url, Schema::empty().into(), [row])));
        Ok(LogicalPlanBuilder::scan(format!("delivery_{space}"), input, None)?.build()?)
    }
}

/// DataFusion would group by the argument of `count(DISTINCT …)`, which is not what a policy is asked about.
fn with_distinct_aggregates(state: SessionState) -> SessionState {
    let mut rules = state.optimizers().to_vec();
    rules.retain(|rule| rule.name() != "single_distinct_aggregation_to_group_by");
    let properties = state.execution_props().clone();
    let mut state =
        SessionStateBuilder::new_from_existing(state).with_optimizer_rules(rules).build();
    *state.execution_props_mut() = properties;
    state
}
