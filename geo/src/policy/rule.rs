//! Looking up what a policy names.

use std::sync::Arc;

use datafusion::common::{DFSchema, TableReference};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::ExprSchemable;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::sql::sqlparser::ast::ExprWithAlias;
use propnet_sql::Error;
use propnet_sql::part::{parse_predicate, quoted};

use super::parse::Path;
use super::{Aggregates, Attribute, Expression, Locations, Policy};
use crate::Result;
use crate::plan::{ColumnId, Lifter, Scalar};
use crate::site::Shape;

/// A policy whose conditions are in the form that those of queries have.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub policy: Policy,
    /// A column's id in these is its position in `columns`.
    pub conditions: Vec<Scalar>,
    pub columns: Vec<Attribute>,
}

impl Rule {
    /// `shapes` are those of the policy's tables, in their order.
    pub fn of(policy: &Policy, shapes: &[&Shape], state: &SessionState) -> Result<Self> {
        let mut rule = Self { policy: policy.clone(), conditions: Vec::new(), columns: Vec::new() };
        if policy.conditions.is_empty() {
            return Ok(rule);
        }
        let mut schema = DFSchema::empty();
        for (at, ((_, alias), shape)) in policy.tables.iter().zip(shapes).enumerate() {
            schema = schema.join(&DFSchema::try_from_qualified_schema(
                TableReference::bare(&**alias),
                &shape.schema(),
            )?)?;
            rule.columns.extend(shape.columns.iter().map(|column| (at, column.name.clone())));
        }
        let schema = Arc::new(schema);
        let context = SimplifyContext::builder()
            .with_schema(Arc::clone(&schema))
            .with_query_execution_start_time(state.execution_props().query_execution_start_time);
        let simplifier = ExprSimplifier::new(context.build());
        let lifter =
            Lifter(vec![(&schema, (0..rule.columns.len() as u32).map(ColumnId).collect())]);
        for text in &policy.conditions {
            let written = ExprWithAlias { expr: parse_predicate(text)?, alias: None };
            let condition = state.create_logical_expr_from_sql_expr(written, &schema)?;
            let condition = simplifier.simplify(simplifier.coerce(condition, &schema)?)?;
            let is_test = condition.get_type(&*schema)? == arrow::datatypes::DataType::Boolean;
            rule.conditions.extend(lifter.conditions(&condition).filter(|_| is_test).ok_or_else(|| {
                Error::Refused(format!("a policy's condition is true or false for each row by its columns alone, and {text} is not"))
            })?);
        }
        Ok(rule)
    }
}

impl Expression {
    /// Checks it against the shapes of its tables, in their order. A `*` stands for the columns that they have now.
    pub fn policy(
        &self,
        name: &str,
        site: &str,
        shapes: &[&Shape],
        state: &SessionState,
    ) -> Result<Policy> {
        let each = self.tables.iter().zip(shapes);
        let tables = Vec::from_iter(each.map(|((_, alias), shape)| {
            (shape.name.clone(), alias.clone().unwrap_or_else(|| shape.name.clone()))
        }));
        if let Some(at) =
            (1..tables.len()).find(|&at| tables[..at].iter().any(|other| other.1 == tables[at].1))
        {
            return Err(Error::Refused(format!(
                "two of its tables are called {}; give each an alias",
                tables[at].1
            )));
        }
        let attributes = |paths: &[Path]| {
            let each = paths.iter().map(|path| path.among(&tables, shapes));
            each.collect::<Result<Vec<_>>>().map(|all| all.concat())
        };
        let function = |name: &String| match state.udaf(name) {
            Ok(function) => Ok(function.name().to_owned()),
            Err(_) => Err(Error::Refused(format!(
                "there is no aggregate {name}; the usual ones are sum, count, avg, min and max"
            ))),
        };
        let aggregates = self.functions.as_ref().map(|names| {
            let functions = names.iter().map(function).collect::<Result<_>>()?;
            Ok::<_, Error>(Aggregates {
                functions,
                groups: attributes(&self.groups)?,
                least: self.least,
            })
        });
        let policy = Policy {
            name: name.to_owned(),
            site: site.to_owned(),
            comment: None,
            text: self.text.clone(),
            columns: attributes(&self.columns)?,
            aggregates: aggregates.transpose()?,
            to: self.to.clone(),
            conditions: self.conditions.clone(),
            enabled: Locations::ALL,
            tables,
        };
        Rule::of(&policy, shapes, state)?.check_joined().map(|()| policy)
    }
}

impl Rule {
    /// Without a join, a policy on several tables would be one on each, but for whichever comes with the others.
    fn check_joined(&self) -> Result<()> {
        let tables = &self.policy.tables;
        let mut joined = vec![0];
        for _ in tables {
            for condition in &self.conditions {
                let own = Vec::from_iter(
                    condition.columns().iter().map(|id| self.columns[id.0 as usize].0),
                );
                if own.iter().any(|at| joined.contains(at)) {
                    joined.extend(own);
                }
            }
        }
        match (0..tables.len()).find(|at| !joined.contains(at)) {
            Some(at) => Err(Error::Refused(format!(
                "its WHERE must join {} to {}; or write a policy for each table",
                tables[at].1, tables[0].1
            ))),
            None => Ok(()),
        }
    }
}

impl Path {
    fn among(&self, tables: &[(String, String)], shapes: &[&Shape]) -> Result<Vec<Attribute>> {
        let within = Vec::from_iter(
            (0..tables.len())
                .filter(|&at| self.within.as_ref().is_none_or(|own| *own == tables[at].1)),
        );
        let all = within
            .iter()
            .flat_map(|&at| shapes[at].columns.iter().map(move |own| (at, own.name.clone())));
        let found = Vec::from_iter(
            all.clone().filter(|(_, name)| self.name.as_ref().is_none_or(|own| own == name)),
        );
        let cause = match (&self.within, &self.name, found.len()) {
            (Some(table), ..) if within.is_empty() => {
                format!("none of its tables is called {table}")
            }
            (_, Some(name), 0) => {
                let spelled =
                    |own: String| if own.contains(char::is_uppercase) { quoted(&own) } else { own };
                let all = Vec::from_iter(all.map(|(_, name)| spelled(name))).join(", ");
                format!("there is no column {name:?} to ship or group by; there are {all}")
            }
            (_, Some(name), 2..) => format!(
                "several of its tables have a column {name:?}; say which, as in {}.{name}",
                tables[found[0].0].1
            ),
            _ => return Ok(found),
        };
        Err(Error::Refused(cause))
    }
}
