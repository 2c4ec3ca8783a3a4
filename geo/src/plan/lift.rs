//! From DataFusion's plans to ours. What has no counterpart here is left to run at the destination.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::{DFSchema, JoinType, NullEquality, ScalarValue};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    Case, Expr, FetchType, Join, LogicalPlan, Operator as Sign, SkipType, TableScan, Volatility,
};

use super::{
    ColumnId, Function, JoinKind, Kind, Literal, Measure, Named, Node, Operator, Scalar, Scope,
    SortKey, Table, TableId,
};
use crate::site::SiteTable;

/// A part of a query that reads only tables of sites.
#[derive(Clone, Debug)]
pub(crate) struct Lifted {
    pub scope: Scope,
    /// One for each table of the scope.
    pub tables: Vec<SiteTable>,
    pub root: Arc<Node>,
    /// The root's column for each that the part has.
    pub columns: Vec<ColumnId>,
}

impl Lifted {
    pub fn of(plan: &LogicalPlan) -> Option<Self> {
        let mut found = Found::default();
        let (root, columns) = found.lift(plan)?;
        Some(Self { scope: found.scope, tables: found.tables, root, columns })
    }
}

/// The tables and columns that have been met so far.
#[derive(Default)]
struct Found {
    scope: Scope,
    tables: Vec<SiteTable>,
}

impl Found {
    fn lift(&mut self, plan: &LogicalPlan) -> Option<(Arc<Node>, Vec<ColumnId>)> {
        let lifted = plan.inputs().into_iter().map(|input| self.lift(input));
        let (mut nodes, mut ids): (Vec<_>, Vec<_>) = lifted.collect::<Option<_>>()?;
        let schemas = plan.inputs().into_iter().map(|input| &**input.schema());
        let (lifter, fields) = (Lifter(schemas.zip(ids.clone()).collect()), plan.schema().fields());
        let operator = match plan {
            LogicalPlan::TableScan(scan) => return self.scan(scan),
            LogicalPlan::SubqueryAlias(_) => return nodes.pop().zip(ids.pop()),
            LogicalPlan::Filter(filter) => Operator::Filter(lifter.conditions(&filter.predicate)?),
            LogicalPlan::Projection(projection) => {
                let (named, columns) = self.named(&lifter, &projection.expr, fields)?;
                return Some((Operator::Project(named).on(nodes), columns));
            }
            LogicalPlan::Aggregate(aggregate) => {
                let (keys, mut columns) = self.named(&lifter, &aggregate.group_expr, fields)?;
                let each = aggregate.aggr_expr.iter().zip(&fields[columns.len()..]);
                let measures =
                    each.map(|(call, field)| Some((self.column(field)?, lifter.measure(call)?)));
                let measures: Named<_> = measures.collect::<Option<_>>()?;
                columns.extend(measures.iter().map(|(id, _)| id));
                return Some((Operator::Aggregate { keys, measures }.on(nodes), columns));
            }
            LogicalPlan::Join(join) => {
                let (kind, is_swapped) = join_kind(join)?;
                if is_swapped {
                    nodes.reverse();
                }
                if let JoinKind::Semi | JoinKind::Anti = kind {
                    ids.remove(usize::from(!is_swapped));
                }
                Operator::Join(kind, lifter.join_conditions(join)?)
            }
            LogicalPlan::Sort(sort) => {
                let keys = sort.expr.iter().map(|key| {
                    let (is_ascending, nulls_first) = (key.asc, key.nulls_first);
                    Some(SortKey { value: lifter.scalar(&key.expr)?, is_ascending, nulls_first })
                });
                let sorted = Operator::Sort(keys.collect::<Option<_>>()?);
                if sort.fetch.is_none() {
                    sorted
                } else {
                    nodes = vec![sorted.on(nodes)];
                    Operator::Limit { skip: 0, fetch: sort.fetch }
                }
            }
            LogicalPlan::Limit(limit) => match (limit.get_skip_type(), limit.get_fetch_type()) {
                (Ok(SkipType::Literal(skip)), Ok(FetchType::Literal(fetch))) => {
                    Operator::Limit { skip, fetch }
                }
                _ => return None,
            },
            LogicalPlan::Union(_) => {
                let of_each = |at: usize| ids.iter().map(|own| own[at]).collect();
                let each = fields
                    .iter()
                    .enumerate()
                    .map(|(at, field)| Some((self.column(field)?, of_each(at))));
                let named: Named<_> = each.collect::<Option<_>>()?;
                let columns = named.iter().map(|(id, _)| *id).collect();
                return Some((Operator::Union(named).on(nodes), columns));
            }
            _ => return None,
        };
        Some((operator.on(nodes), ids.concat()))
    }

    fn scan(&mut self, scan: &TableScan) -> Option<(Arc<Node>, Vec<ColumnId>)> {
        let table = SiteTable::scanned_by(scan).filter(|_| scan.filters.is_empty())?;
        let fields = scan.projected_schema.fields().iter();
        let columns: Vec<_> = fields.map(|field| self.column(field)).collect::<Option<_>>()?;
        let (site, name) = (table.site.name.clone(), table.shape.name.clone());
        self.scope.tables.push(Table { site, name, columns: columns.clone() });
        self.tables.push(table);
        Some((Operator::Scan(TableId(self.tables.len() as u32 - 1)).on([]), columns))
    }

    /// Some expressions with their ids, each once, and the id of each in turn.
    fn named(
        &mut self,
        lifter: &Lifter,
        expressions: &[Expr],
        fields: &[Arc<Field>],
    ) -> Option<(Named<Scalar>, Vec<ColumnId>)> {
        let (mut named, mut columns) = (Vec::new(), Vec::new());
        for (expression, field) in expressions.iter().zip(fields) {
            let value = lifter.scalar(expression)?;
            let id = value.as_column().or_else(|| self.column(field))?;
            named.extend((!columns.contains(&id)).then_some((id, value)));
            columns.push(id);
        }
        Some((named, columns))
    }

    fn column(&mut self, field: &Field) -> Option<ColumnId> {
        Some(self.scope.add_column(field.name(), Kind::of(field.data_type())?.0))
    }
}

/// Its kind here, and whether its inputs change sides for that.
fn join_kind(join: &Join) -> Option<(JoinKind, bool)> {
    Some(match join.join_type {
        _ if join.null_aware => return None,
        JoinType::Inner => (JoinKind::Inner, false),
        JoinType::Full => (JoinKind::Full, false),
        JoinType::Left => (JoinKind::Left, false),
        JoinType::Right => (JoinKind::Left, true),
        JoinType::LeftSemi => (JoinKind::Semi, false),
        JoinType::RightSemi => (JoinKind::Semi, true),
        JoinType::LeftAnti => (JoinKind::Anti, false),
        JoinType::RightAnti => (JoinKind::Anti, true),
        JoinType::LeftMark | JoinType::RightMark => return None,
    })
}

/// Lifts expressions on some inputs, each with the ids of its columns.
pub(crate) struct Lifter<'a>(pub Vec<(&'a DFSchema, Vec<ColumnId>)>);

impl Lifter<'_> {
    pub fn conditions(&self, predicate: &Expr) -> Option<Vec<Scalar>> {
        let each = split_conjunction(predicate).into_iter().map(|one| self.scalar(one));
        Some(each.collect::<Option<Vec<_>>>()?.into_iter().flat_map(Scalar::conjuncts).collect())
    }

    fn join_conditions(&self, join: &Join) -> Option<Vec<Scalar>> {
        let sign = match join.null_equality {
            NullEquality::NullEqualsNothing => Sign::Eq,
            NullEquality::NullEqualsNull => Sign::IsNotDistinctFrom,
        };
        // The two sides may have columns of one name.
        let [left, right] = [0, 1].map(|side| Self(vec![self.0[side].clone()]));
        let keys = join
            .on
            .iter()
            .map(|(one, other)| Some(left.scalar(one)?.with(sign, right.scalar(other)?)));
        let others = join.filter.as_ref().map_or(Some(Vec::new()), |own| self.conditions(own))?;
        keys.chain(others.into_iter().map(Some)).collect()
    }

    fn measure(&self, call: &Expr) -> Option<Measure> {
        let Expr::AggregateFunction(AggregateFunction { func, params }) =
            call.clone().unalias_nested().data
        else {
            return None;
        };
        let mut arguments = self.each(&params.args)?;
        if let Some(filter) = &params.filter {
            // These leave nulls out, so a filter can be made of them.
            let [argument] = &mut arguments[..] else { return None };
            ["sum", "count", "min", "max", "avg"].contains(&func.name()).then_some(())?;
            *argument = Function::Case.call([
                self.scalar(filter)?,
                argument.clone(),
                Scalar::of(ScalarValue::Null),
            ]);
        }
        let is_plain = params.order_by.is_empty() && params.null_treatment.is_none();
        is_plain.then(|| Measure {
            function: func.name().to_owned(),
            arguments,
            is_distinct: params.distinct,
        })
    }

    fn scalar(&self, expression: &Expr) -> Option<Scalar> {
        let one = |inner: &Expr| self.scalar(inner);
        let unless = |is_negated: bool, test: Scalar| {
            if is_negated { Function::Not.call([test]) } else { test }
        };
        let is = |inner: &Expr, value: bool| {
            Some(one(inner)?.with(Sign::IsNotDistinctFrom, Scalar::of(value)))
        };
        let kind = |own: &DataType| Kind::of(own).filter(|kind| kind.0 == *own);
        Some(match expression {
            Expr::Alias(alias) => one(&alias.expr)?,
            Expr::Column(column) => Scalar::Column(
                self.0
                    .iter()
                    .find_map(|(schema, ids)| Some(ids[schema.maybe_index_of_column(column)?]))?,
            ),
            Expr::Literal(value, _) => Scalar::Literal(Literal::of(value)?),
            Expr::BinaryExpr(own) if matches!(own.op, Sign::And | Sign::Or) => {
                let function = if own.op == Sign::And { Function::And } else { Function::Or };
                let sides = [one(&own.left)?, one(&own.right)?].map(|side| match side {
                    Scalar::Call(inner, parts) if inner == function => parts,
                    other => vec![other],
                });
                function.call(sides.into_iter().flatten())
            }
            Expr::BinaryExpr(own) => {
                Function::binary(own.op)?.call([one(&own.left)?, one(&own.right)?])
            }
            Expr::Not(inner) => unless(true, one(inner)?),
            Expr::Negative(inner) => Function::Negative.call([one(inner)?]),
            Expr::IsNull(inner) | Expr::IsUnknown(inner) => Function::IsNull.call([one(inner)?]),
            Expr::IsNotNull(inner) | Expr::IsNotUnknown(inner) => {
                unless(true, Function::IsNull.call([one(inner)?]))
            }
            Expr::IsTrue(inner) => is(inner, true)?,
            Expr::IsFalse(inner) => is(inner, false)?,
            Expr::IsNotTrue(inner) => unless(true, is(inner, true)?),
            Expr::IsNotFalse(inner) => unless(true, is(inner, false)?),
            Expr::Between(own) => {
                let bound = |sign, bound: &Expr| Some(one(&own.expr)?.with(sign, one(bound)?));
                unless(
                    own.negated,
                    Function::And
                        .call([bound(Sign::GtEq, &own.low)?, bound(Sign::LtEq, &own.high)?]),
                )
            }
            Expr::Case(case) => self.case(case)?,
            Expr::Cast(own) => Function::Cast(kind(own.field.data_type())?).call([one(&own.expr)?]),
            Expr::TryCast(own) => {
                Function::TryCast(kind(own.field.data_type())?).call([one(&own.expr)?])
            }
            Expr::Like(own) => {
                let like =
                    Function::Like { escape: own.escape_char, ignores_case: own.case_insensitive };
                unless(own.negated, like.call([one(&own.expr)?, one(&own.pattern)?]))
            }
            Expr::InList(own) => unless(
                own.negated,
                Function::In.call([one(&own.expr)?].into_iter().chain(self.each(&own.list)?)),
            ),
            // Our own functions are not among those that a host has.
            Expr::ScalarFunction(call)
                if call.func.signature().volatility == Volatility::Immutable
                    && !call.name().starts_with('_') =>
            {
                Function::Named(call.name().to_owned()).call(self.each(&call.args)?)
            }
            _ => return None,
        })
    }

    fn case(&self, case: &Case) -> Option<Scalar> {
        let mut parts = Vec::new();
        for (when, then) in &case.when_then_expr {
            parts.push(match &case.expr {
                Some(subject) => self.scalar(subject)?.with(Sign::Eq, self.scalar(when)?),
                None => self.scalar(when)?,
            });
            parts.push(self.scalar(then)?);
        }
        parts.push(
            case.else_expr
                .as_ref()
                .map_or(Some(Scalar::of(ScalarValue::Null)), |own| self.scalar(own))?,
        );
        Some(Function::Case.call(parts))
    }

    fn each(&self, expressions: &[Expr]) -> Option<Vec<Scalar>> {
        expressions.iter().map(|expression| self.scalar(expression)).collect()
    }
}
