//! Following restricted columns through the part of a statement that runs at its destination.
//!
//! It errs towards more: what an operator that is not named here gives may have come of all that it reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};
use propnet_sql::part::{Home, Passage};

use super::{Restriction, Source, Strand};
use crate::plan::ColumnId;
use crate::query::Planned;
use crate::{Result, protocol};

/// Delivered columns, each with the position of its strand.
pub(super) type Marks = BTreeSet<(usize, ColumnId)>;

/// What a statement's result has of sites.
#[derive(Debug, Default)]
pub(crate) struct Flow {
    pub(super) strands: Vec<Strand>,
    /// For each of its columns.
    pub(super) columns: Vec<Marks>,
    /// What has chosen its rows.
    pub(super) consulted: Marks,
    /// Where it is delivered, if that has been said.
    pub(super) location: Option<String>,
}

/// What the leaves of a plan have.
#[derive(Default)]
struct Leaves<'a> {
    parts: Vec<(&'a LogicalPlan, Vec<Marks>)>,
    tables: Vec<(&'a Arc<dyn TableProvider>, ByName)>,
}

type ByName = BTreeMap<String, Marks>;

impl Flow {
    pub async fn of(home: &Home, passage: &Passage, parts: &[Planned]) -> Result<Self> {
        let (mut flow, mut leaves, mut known) =
            (Self::default(), Leaves::default(), BTreeMap::new());
        for part in parts {
            let (at, location) = (flow.strands.len(), Some(part.plan.places[0].location.clone()));
            flow.strands.push(Strand {
                source: Arc::new(Source { plan: part.plan.clone(), guards: part.guards() }),
                location,
            });
            leaves.parts.push((
                &part.part,
                part.lifted.columns.iter().map(|&id| [(at, id)].into()).collect(),
            ));
        }
        for (rows, table, is_past) in &passage.tables {
            let mut columns = ByName::new();
            for prefix in &Restriction::prefixes(table)[..1 + usize::from(*is_past)] {
                for own in home
                    .catalog()
                    .list::<Restriction>(prefix)
                    .await?
                    .into_iter()
                    .map(|own| own.value)
                {
                    let at = *known
                        .entry((own.source.clone(), own.location.clone()))
                        .or_insert(flow.strands.len());
                    if at == flow.strands.len() {
                        flow.strands.push(Strand {
                            source: Arc::new(protocol::decode(&own.source)?),
                            location: own.location,
                        });
                    }
                    let any = own.columns.values().flatten().copied().collect();
                    for (field, id) in table.schema()?.fields().iter().zip(table.column_ids()?) {
                        let marks =
                            own.columns.get(&id).unwrap_or(&any).iter().map(|&column| (at, column));
                        columns.entry(field.name().clone()).or_default().extend(marks);
                    }
                    flow.consulted.extend(own.consulted.iter().map(|&column| (at, column)));
                }
            }
            leaves.tables.push((rows, columns));
        }
        if !flow.strands.is_empty() {
            flow.columns = leaves.follow(&passage.plan, &mut flow.consulted)?;
        }
        Ok(flow)
    }
}

impl Leaves<'_> {
    fn follow(&self, plan: &LogicalPlan, consulted: &mut Marks) -> Result<Vec<Marks>> {
        if let Some((_, columns)) = self.parts.iter().find(|(part, _)| *part == plan) {
            return Ok(columns.clone());
        }
        let inputs = plan.inputs();
        let marks =
            inputs.iter().map(|input| self.follow(input, consulted)).collect::<Result<Vec<_>>>()?;
        let (mut subqueries, mut inner) = (Vec::new(), Marks::new());
        plan.apply_subqueries(|own| {
            subqueries.push(own.clone());
            Ok(TreeNodeRecursion::Continue)
        })?;
        for subquery in &subqueries {
            inner.extend(self.follow(subquery, consulted)?.into_iter().flatten());
        }
        let all = || Marks::from_iter(marks.iter().flatten().flatten().chain(&inner).copied());
        let of_column = |column: &_| {
            let each = inputs.iter().zip(&marks);
            Marks::from_iter(
                each.flat_map(|(input, own)| {
                    Some(&own[input.schema().maybe_index_of_column(column)?])
                })
                .flatten()
                .copied(),
            )
        };
        // A subquery may name any column of the rows around it.
        let read = |expression: &Expr| match expression
            .exists(|part| Ok(is_subquery(part)))
            .unwrap_or(true)
        {
            true => all(),
            false => expression.column_refs().into_iter().flat_map(of_column).collect(),
        };
        let width = plan.schema().fields().len();
        Ok(match plan {
            LogicalPlan::TableScan(scan) => self.scanned(scan, consulted),
            LogicalPlan::Projection(projection) => projection.expr.iter().map(read).collect(),
            LogicalPlan::SubqueryAlias(_) | LogicalPlan::Limit(_) | LogicalPlan::Union(_)
                if subqueries.is_empty() =>
            {
                (0..width)
                    .map(|at| marks.iter().flat_map(|own| &own[at]).copied().collect())
                    .collect()
            }
            LogicalPlan::Filter(_) | LogicalPlan::Sort(_) | LogicalPlan::Join(_) => {
                let chosen_by = Marks::from_iter(plan.expressions().iter().flat_map(read));
                let is_passed =
                    |column: &_| inputs.iter().any(|input| input.schema().has_column(column));
                let columns = plan.schema().columns().into_iter();
                let columns = columns
                    .map(|own| if is_passed(&own) { of_column(&own) } else { chosen_by.clone() })
                    .collect();
                consulted.extend(chosen_by);
                columns
            }
            LogicalPlan::Aggregate(own) if own.group_expr.len() + own.aggr_expr.len() == width => {
                consulted.extend(own.group_expr.iter().flat_map(read));
                own.group_expr.iter().chain(&own.aggr_expr).map(read).collect()
            }
            // These give a count or a plan, and their input's columns go elsewhere.
            LogicalPlan::Copy(_) | LogicalPlan::Analyze(_) => vec![all()],
            _ => {
                consulted.extend(all());
                vec![all(); width]
            }
        })
    }

    fn scanned(&self, scan: &TableScan, consulted: &mut Marks) -> Vec<Marks> {
        let rows = source_as_provider(&scan.source).ok();
        let table = self
            .tables
            .iter()
            .find(|(own, _)| rows.as_ref().is_some_and(|rows| Arc::ptr_eq(own, rows)));
        let of = |name: &String| {
            table.and_then(|(_, columns)| columns.get(name)).cloned().unwrap_or_default()
        };
        consulted.extend(
            scan.filters.iter().flat_map(Expr::column_refs).flat_map(|column| of(&column.name)),
        );
        scan.projected_schema.fields().iter().map(|field| of(field.name())).collect()
    }
}

fn is_subquery(expression: &Expr) -> bool {
    matches!(
        expression,
        Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_) | Expr::SetComparison(_)
    )
}
