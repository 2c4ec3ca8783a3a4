//! Running a plan.

use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::{Analyze, Explain, LogicalPlan};
use datafusion::physical_plan::execute_stream;
use datafusion::sql::parser::Statement as Planned;
use futures::{StreamExt, TryStreamExt, stream};
use propnet_lake::Location;

use crate::Output;
use crate::bind::{Binder, Purpose};
use crate::error::{Error, Result};
use crate::memory::within_memory;
use crate::part::Home;
use crate::session::Session;
use crate::source::Source;

impl Session {
    pub async fn query(&self, statement: &Planned) -> Result<Output> {
        let (mut binder, mut statement) = (Binder::new(self, Purpose::Query)?, statement.clone());
        if let Planned::CopyTo(copy) = &mut statement {
            copy.target = self.engine.0.connections.resolve(&copy.target);
            let target = Location::parse(&copy.target)?;
            if !self.engine.editions_of(&Source::at(self, &copy.target)?).await?.is_empty() {
                self.warn(format!(
                    "tables that were made from {target} cannot be corrected once it has changed"
                ));
            }
            if target.path().is_none() {
                let url = url::Url::parse(target.url()).map_err(Error::refused)?;
                binder
                    .state
                    .runtime_env()
                    .register_object_store(&url, self.engine.storage().store(&target)?.0);
            }
        }
        let plan = binder.plan(statement).await?;
        let numbers_rows = self.engine.0.guest.is_some_and(|guest| guest.numbers_rows);
        let numbered = if numbers_rows { binder.numbered(&plan)? } else { None };
        let (plan, table) = numbered.map_or((plan, None), |(plan, table)| (plan, Some(table)));
        let mut output = binder.rows(plan).await?;
        output.table = table;
        Ok(output)
    }
}

impl Binder {
    /// Runs a plan that this has made.
    pub async fn rows(mut self, plan: LogicalPlan) -> Result<Output> {
        if let LogicalPlan::Ddl(_) | LogicalPlan::Dml(_) | LogicalPlan::Statement(_) = plan {
            return Err(Error::Syntax(
                "a query changes nothing; write CREATE TABLE … AS, or put WITH after INSERT INTO"
                    .to_owned(),
            ));
        }
        let engine = self.session.engine.clone();
        if let Some(border) = engine.border().filter(|_| self.reads_sites())
            && let LogicalPlan::Explain(Explain { plan: query, .. })
            | LogicalPlan::Analyze(Analyze { input: query, .. }) = &plan
        {
            let (passage, analyze) =
                (self.passage(query, false)?, matches!(plan, LogicalPlan::Analyze(_)));
            return border.explain(&Home::of(&engine), &passage, analyze).await;
        }
        let optimized = self.ready(&plan, false).await?;
        let dispatch = self.dispatch(&optimized);
        let start = |state: SessionState| {
            let (optimized, dispatch) = (&optimized, &dispatch);
            async move {
                let mut batches = match dispatch {
                    Some(dispatch) => dispatch.execute(&state, optimized, None).await?,
                    None => execute(&state, optimized).await?,
                };
                Ok((batches.try_next().await?, batches))
            }
        };
        let (first, rest) =
            within_memory(&self.state, start).await.map_err(|error| self.explained(error))?;
        // It goes on for as long as the rows do, since it holds the files that tables of servers were copied to.
        let (schema, rest) =
            (rest.schema(), rest.map_err(move |error| self.explained(error.into())));
        Ok(Output::new(schema, stream::iter(first.map(Ok)).chain(rest).boxed()))
    }
}

/// Starts a plan that has been optimized.
pub(crate) async fn execute(
    state: &SessionState,
    plan: &LogicalPlan,
) -> Result<SendableRecordBatchStream> {
    let physical = state.query_planner().create_physical_plan(plan, state).await?;
    Ok(execute_stream(physical, state.task_ctx())?)
}
