//! From our operators to DataFusion's, which run them.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::common::{DFSchema, JoinType, internal_err};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::utils::{conjunction, disjunction};
use datafusion::logical_expr::{
    Case, Expr, ExprSchemable, Like, LogicalPlan, LogicalPlanBuilder as Builder, binary_expr, cast,
    ident, lit, try_cast,
};

use super::{ColumnId, Function, JoinKind, Measure, Operator, Scalar, Scope};

/// Each column is named by its id, and has the type that the scope gives it.
#[derive(Clone, Copy)]
pub(crate) struct Lowering<'a> {
    pub scope: &'a Scope,
    pub state: &'a SessionState,
}

impl Lowering<'_> {
    /// Some rows, of which the column with each of these names is to have that id.
    pub fn read(
        self,
        rows: Arc<dyn TableProvider>,
        columns: impl IntoIterator<Item = (String, ColumnId)>,
    ) -> Result<LogicalPlan> {
        let scan = Builder::scan("rows", provider_as_source(rows), None)?;
        scan.project(columns.into_iter().map(|(name, id)| self.named(id, ident(name))))?.build()
    }

    /// An operator, other than a scan or a SHIP, on its inputs.
    pub fn operator(self, operator: &Operator, inputs: Vec<LogicalPlan>) -> Result<LogicalPlan> {
        let mut inputs = inputs.into_iter().map(Builder::new);
        let Some(first) = inputs.next() else { return internal_err!("an operator has no input") };
        let plan = match operator {
            Operator::Filter(all) => {
                first.filter(conjunction(self.each(all)?).unwrap_or(lit(true)))?
            }
            Operator::Project(columns) => {
                let each =
                    columns.iter().map(|(id, value)| Ok(self.named(*id, self.scalar(value)?)));
                first.project(each.collect::<Result<Vec<_>>>()?)?
            }
            Operator::Join(kind, conditions) => {
                let Some(second) = inputs.next() else {
                    return internal_err!("a join has one input");
                };
                let condition = conjunction(self.each(conditions)?).unwrap_or(lit(true));
                first.join_on(second.build()?, join_type(*kind), [condition])?
            }
            Operator::Aggregate { keys, measures } => {
                let inner = |id: ColumnId| format!("of_{}", id.name());
                let groups = keys.iter().map(|(id, key)| Ok(self.scalar(key)?.alias(inner(*id))));
                let calls =
                    measures.iter().map(|(id, own)| Ok(self.measure(own)?.alias(inner(*id))));
                let (groups, calls) =
                    (groups.collect::<Result<Vec<_>>>()?, calls.collect::<Result<Vec<_>>>()?);
                let all = operator.columns(self.scope, Vec::new()).into_iter();
                first
                    .aggregate(groups, calls)?
                    .project(all.map(|id| self.named(id, ident(inner(id)))))?
            }
            Operator::Sort(keys) => {
                let each = keys.iter().map(|key| {
                    Ok(self.scalar(&key.value)?.sort(key.is_ascending, key.nulls_first))
                });
                first.sort(each.collect::<Result<Vec<_>>>()?)?
            }
            Operator::Limit { skip, fetch } => first.limit(*skip, *fetch)?,
            Operator::Union(columns) => {
                let fitted = |at: usize, input: Builder| {
                    input.project(
                        columns.iter().map(|(id, each)| self.named(*id, ident(each[at].name()))),
                    )
                };
                let first = fitted(0, first)?;
                (1..)
                    .zip(inputs)
                    .try_fold(first, |all, (at, input)| all.union(fitted(at, input)?.build()?))?
            }
            Operator::Scan(_) | Operator::Ship(_) => return internal_err!("its rows are read"),
        };
        plan.build()
    }

    pub fn kind_of(self, scalar: &Scalar) -> Result<DataType> {
        let columns = self.scope.schema(&Vec::from_iter(scalar.columns()));
        self.scalar(scalar)?.get_type(&DFSchema::try_from(columns)?)
    }

    fn named(self, id: ColumnId, value: Expr) -> Expr {
        cast(value, self.scope.kind(id).clone()).alias(id.name())
    }

    fn measure(self, Measure { function, arguments, is_distinct }: &Measure) -> Result<Expr> {
        let (function, arguments) = (self.state.udaf(function)?, self.each(arguments)?);
        let call =
            AggregateFunction::new_udf(function, arguments, *is_distinct, None, Vec::new(), None);
        Ok(Expr::AggregateFunction(call))
    }

    fn scalar(self, scalar: &Scalar) -> Result<Expr> {
        let (function, arguments) = match scalar {
            Scalar::Column(id) => return Ok(ident(id.name())),
            Scalar::Literal(literal) => return Ok(lit(literal.0.clone())),
            Scalar::Call(function, arguments) => (function, self.each(arguments)?),
        };
        let mut rest = arguments.into_iter();
        let mut next = || rest.next().unwrap_or_default();
        Ok(match function {
            Function::And => conjunction(rest).unwrap_or_default(),
            Function::Or => disjunction(rest).unwrap_or_default(),
            Function::Not => !next(),
            Function::Negative => -next(),
            Function::IsNull => next().is_null(),
            Function::Binary(sign) => binary_expr(next(), *sign, next()),
            Function::Case => {
                let mut parts = Vec::from_iter(rest.map(Box::new));
                let otherwise = parts.pop();
                let pairs = parts.as_chunks().0.iter().cloned().map(<(_, _)>::from);
                Expr::Case(Case::new(None, pairs.collect(), otherwise))
            }
            Function::Cast(kind) => cast(next(), kind.0.clone()),
            Function::TryCast(kind) => try_cast(next(), kind.0.clone()),
            Function::Like { escape, ignores_case } => {
                Expr::Like(Like::new(false, next().into(), next().into(), *escape, *ignores_case))
            }
            Function::In => next().in_list(rest.collect(), false),
            Function::Named(name) => self.state.udf(name)?.call(rest.collect()),
        })
    }

    fn each(self, scalars: &[Scalar]) -> Result<Vec<Expr>> {
        scalars.iter().map(|scalar| self.scalar(scalar)).collect()
    }
}

fn join_type(kind: JoinKind) -> JoinType {
    match kind {
        JoinKind::Inner => JoinType::Inner,
        JoinKind::Left => JoinType::Left,
        JoinKind::Full => JoinType::Full,
        JoinKind::Semi => JoinType::LeftSemi,
        JoinKind::Anti => JoinType::LeftAnti,
    }
}
