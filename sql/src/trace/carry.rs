//! Rewriting an optimized plan so that each row comes with the stamps that it was made from.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchema, JoinType, ScalarValue};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::logical_expr::{
    Aggregate, Expr, Join, Limit, LogicalPlan, LogicalPlanBuilder, Projection, SkipType,
    SubqueryAlias, TableScan, Union, Unnest, ident, lit,
};

use super::Pen;
use crate::source::Input;
use crate::stack::deep;

/// The same plan, with further columns after its own: for each row, stamps that it was made from, or nulls.
pub(crate) fn carry(plan: &LogicalPlan, pen: &Pen) -> Result<LogicalPlan> {
    Carrier { pen, count: 0, has_tasks: false }.carry_all(plan)
}

/// The same for a cluster, where a task's [notes](super::Notes) count only if one of its stamps does.
pub(crate) fn carry_across_tasks(plan: &LogicalPlan, pen: &Pen) -> Result<LogicalPlan> {
    Carrier { pen, count: 0, has_tasks: true }.carry_all(plan)
}

pub(super) struct Carrier<'a> {
    pub pen: &'a Pen,
    /// How many columns of stamps have been named.
    count: usize,
    has_tasks: bool,
}

/// A plan that has all the columns that it had, in any order, and these.
pub(super) struct Carried {
    pub plan: LogicalPlan,
    pub stamps: Vec<Expr>,
}

impl Carrier<'_> {
    fn carry_all(mut self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        let carried = self.carry(plan)?;
        project(carried.plan, columns_of(plan).chain(carried.stamps))
    }

    pub fn carry(&mut self, plan: &LogicalPlan) -> Result<Carried> {
        let mut carried = deep(|| self.carry_node(plan))?;
        // These are the subqueries that the optimizer has not made into joins.
        plan.apply_subqueries(|subquery| {
            if let LogicalPlan::Subquery(subquery) = subquery {
                let inner = self.carry(&subquery.subquery)?;
                self.rest_on(&mut carried, inner)?;
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(carried)
    }

    fn carry_node(&mut self, plan: &LogicalPlan) -> Result<Carried> {
        match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan),
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate),
            LogicalPlan::Window(window) => self.window(window),
            LogicalPlan::Union(union) => self.union(union),
            LogicalPlan::Limit(limit) => self.limit(limit),
            LogicalPlan::Projection(projection) => {
                let Carried { plan, stamps } = self.carry(&projection.input)?;
                Ok(Carried {
                    plan: project(plan, projection.expr.iter().chain(&stamps).cloned())?,
                    stamps,
                })
            }
            LogicalPlan::SubqueryAlias(SubqueryAlias { input, alias, .. }) => {
                let Carried { plan, stamps } = self.carry(input)?;
                let in_order = project(plan, columns_of(input).chain(stamps.clone()))?;
                Ok(Carried {
                    plan: LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(
                        in_order.into(),
                        alias.clone(),
                    )?),
                    stamps,
                })
            }
            LogicalPlan::Unnest(unnest) => {
                let Carried { plan, stamps } = self.carry(&unnest.input)?;
                Ok(Carried {
                    plan: LogicalPlan::Unnest(Unnest::try_new(
                        plan.into(),
                        unnest.exec_columns.clone(),
                        unnest.options.clone(),
                    )?),
                    stamps,
                })
            }
            LogicalPlan::Filter(_) | LogicalPlan::Sort(_) | LogicalPlan::Repartition(_) => {
                let input = self.carry(plan.inputs()[0])?;
                Ok(Carried {
                    plan: plan.with_new_exprs(plan.expressions(), vec![input.plan])?,
                    stamps: input.stamps,
                })
            }
            _ => self.opaque(plan),
        }
    }

    fn scan(&mut self, scan: &TableScan) -> Result<Carried> {
        let Some(input) = Input::scanned_by(scan) else {
            return Ok(Carried { plan: LogicalPlan::TableScan(scan.clone()), stamps: Vec::new() });
        };
        let source = provider_as_source(Arc::new(input.stamped()));
        let row = source.schema().fields().len() - 1;
        let mut projection = scan
            .projection
            .clone()
            .unwrap_or_else(|| (0..scan.source.schema().fields().len()).collect());
        let mut place = |column: usize| {
            projection.iter().position(|&own| own == column).unwrap_or_else(|| {
                projection.push(column);
                projection.len() - 1
            })
        };
        let (row, lenders) = (place(row), input.key().map(|_| place(row - 1)));
        let stamped = TableScan::try_new(
            scan.table_name.clone(),
            source,
            Some(projection),
            scan.filters.clone(),
            scan.fetch,
        )?;
        let column = |at| Expr::from(stamped.projected_schema.qualified_field(at));
        let lenders = lenders.map(|at| self.pen.link(vec![column(at)]));
        let (added, stamps) = self.named([column(row)].into_iter().chain(lenders).collect());
        let own = scan.projected_schema.iter().map(Expr::from);
        Ok(Carried { plan: project(LogicalPlan::TableScan(stamped), own.chain(added))?, stamps })
    }

    fn join(&mut self, join: &Join) -> Result<Carried> {
        let plain = |plan: &LogicalPlan| Carried { plan: plan.clone(), stamps: Vec::new() };
        // No row of the side that is searched in vain is part of any result.
        let mut left = if join.join_type == JoinType::RightAnti {
            plain(&join.left)
        } else {
            self.carry(&join.left)?
        };
        let mut right = if join.join_type == JoinType::LeftAnti {
            plain(&join.right)
        } else {
            self.carry(&join.right)?
        };
        let mut filter = join.filter.clone();
        let witnessed = match join.join_type {
            JoinType::LeftSemi | JoinType::LeftMark => {
                self.witness(&mut left, &mut right, &mut filter)?
            }
            JoinType::RightSemi | JoinType::RightMark => {
                self.witness(&mut right, &mut left, &mut filter)?
            }
            _ => None,
        };
        let Join { on, join_type, join_constraint, null_equality, null_aware, .. } = join.clone();
        let joined = Join::try_new(
            left.plan.into(),
            right.plan.into(),
            on,
            filter,
            join_type,
            join_constraint,
            null_equality,
            null_aware,
        )?;
        let mut carried = Carried {
            plan: LogicalPlan::Join(joined),
            stamps: [left.stamps, right.stamps].concat(),
        };
        let witnessed = match witnessed {
            // An earlier task has made the stamp, and only the join's has noted the witness.
            Some(own) if self.has_tasks => Some(self.add(&mut carried, self.pen.link(vec![own]))?),
            own => own,
        };
        carried.stamps.extend(witnessed);
        Ok(carried)
    }

    /// One match is enough to explain a row of `kept`, and only the join's filter gets to see it.
    /// Gives the stamp that rests on that.
    fn witness(
        &mut self,
        kept: &mut Carried,
        searched: &mut Carried,
        filter: &mut Option<Expr>,
    ) -> Result<Option<Expr>> {
        if searched.stamps.is_empty() {
            return Ok(None);
        }
        let own = self.add(kept, self.pen.link(Vec::new()))?;
        let (passes, others) =
            (filter.take().unwrap_or(lit(true)), std::mem::take(&mut searched.stamps));
        *filter = Some(self.pen.witness(passes, own.clone(), others));
        Ok(Some(own))
    }

    fn union(&mut self, union: &Union) -> Result<Carried> {
        let carried =
            union.inputs.iter().map(|input| self.carry(input)).collect::<Result<Vec<_>>>()?;
        let width = carried.iter().map(|input| input.stamps.len()).max().unwrap_or(0);
        let names = Vec::from_iter((0..width).map(|_| self.name()));
        let inputs =
            carried.into_iter().zip(&union.inputs).map(|(Carried { plan, stamps }, before)| {
                let padded =
                    stamps.into_iter().chain(std::iter::repeat(lit(ScalarValue::UInt64(None))));
                project(
                    plan,
                    columns_of(before)
                        .chain(padded.zip(&names).map(|(stamp, name)| stamp.alias(name))),
                )
                .map(Arc::new)
            });
        let fields = names.iter().map(|name| Field::new(name, DataType::UInt64, true));
        let schema = union
            .schema
            .join(&DFSchema::from_unqualified_fields(fields.collect(), Default::default())?)?;
        let plan = LogicalPlan::Union(Union {
            inputs: inputs.collect::<Result<_>>()?,
            schema: schema.into(),
        });
        Ok(Carried { plan, stamps: names.into_iter().map(ident).collect() })
    }

    fn limit(&mut self, limit: &Limit) -> Result<Carried> {
        let input = self.carry(&limit.input)?;
        let mut carried = Carried {
            plan: LogicalPlan::Limit(Limit { input: input.plan.into(), ..limit.clone() }),
            stamps: input.stamps,
        };
        // A row after an offset is there because of those before it.
        if !matches!(limit.get_skip_type()?, SkipType::Literal(0)) {
            let count = match (&limit.skip, &limit.fetch) {
                (Some(skip), Some(fetch)) => skip
                    .as_literal()
                    .zip(fetch.as_literal())
                    .and_then(|(skip, fetch)| skip.add_checked(fetch).ok()),
                _ => None,
            };
            let before = self.carry(&limit.input)?;
            let plan = LogicalPlan::Limit(Limit {
                skip: None,
                fetch: count.map(|count| lit(count).into()),
                input: before.plan.into(),
            });
            self.rest_on(&mut carried, Carried { plan, stamps: before.stamps })?;
        }
        Ok(carried)
    }

    /// Each row of a plan that stamps cannot pass through, such as a recursive one, rests on all that it reads.
    fn opaque(&mut self, plan: &LogicalPlan) -> Result<Carried> {
        let mut carried = Carried { plan: plan.clone(), stamps: Vec::new() };
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                let all = self.scan(scan)?;
                self.rest_on(&mut carried, all)?;
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(carried)
    }

    /// Makes every row of `carried` rest on all rows of `other`.
    fn rest_on(&mut self, carried: &mut Carried, other: Carried) -> Result<()> {
        if !other.stamps.is_empty() {
            let (all, stamps) = self.named(vec![self.pen.gather().call(other.stamps)]);
            let one_row =
                LogicalPlan::Aggregate(Aggregate::try_new(other.plan.into(), Vec::new(), all)?);
            carried.plan = LogicalPlanBuilder::from(one_row)
                .cross_join(std::mem::take(&mut carried.plan))?
                .build()?;
            carried.stamps.extend(stamps);
        }
        Ok(())
    }

    /// Adds a column, and gives what refers to it.
    pub fn add(&mut self, carried: &mut Carried, column: Expr) -> Result<Expr> {
        let (name, plan) = (self.name(), std::mem::take(&mut carried.plan));
        let columns = Vec::from_iter(columns_of(&plan).chain([column.alias(&name)]));
        carried.plan = project(plan, columns)?;
        Ok(ident(name))
    }

    /// The expressions with new names, and what refers to each.
    pub fn named(&mut self, expressions: Vec<Expr>) -> (Vec<Expr>, Vec<Expr>) {
        let names = Vec::from_iter(expressions.iter().map(|_| self.name()));
        expressions
            .into_iter()
            .zip(names)
            .map(|(expression, name)| (expression.alias(&name), ident(name)))
            .unzip()
    }

    fn name(&mut self) -> String {
        self.count += 1;
        format!("_propnet_stamp_{}", self.count)
    }
}

fn columns_of(plan: &LogicalPlan) -> impl Iterator<Item = Expr> + use<> {
    plan.schema().columns().into_iter().map(Expr::Column)
}

fn project(plan: LogicalPlan, columns: impl IntoIterator<Item = Expr>) -> Result<LogicalPlan> {
    Projection::try_new(columns.into_iter().collect(), plan.into()).map(LogicalPlan::Projection)
}
