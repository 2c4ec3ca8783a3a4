//! From a statement that changes rows to the query that gives the change.

use std::ops::ControlFlow;

use arrow::datatypes::Schema;
use datafusion::sql::parser::Statement as Planned;
use datafusion::sql::sqlparser::ast::{
    Assignment, AssignmentTarget, Delete, Expr, FromTable, Insert, ObjectName, SetExpr,
    TableFactor, TableObject, Update, UpdateTableFromKind, visit_relations,
};

use super::assign::assigned;
use super::merge::merge;
use super::template::{alone, column, expression, planned, select, stamp_of, target};
use crate::dialect::{CreateTable, Edit, Statement, TableName, normalized};
use crate::error::{Error, Result};

/// A statement that writes to a lake table.
#[derive(Clone, Copy)]
pub(crate) enum Job<'a> {
    Create(&'a CreateTable),
    Edit(&'a Edit),
}

/// A query, and what its columns mean.
pub(super) struct Fragment {
    pub query: Planned,
    /// The table's column that each of the query's first columns is for. Without it, they are the table's own.
    pub columns: Option<Vec<usize>>,
    /// Whether two more columns follow: the stamp of a row that goes, and whether the values are a row that comes.
    pub edits: bool,
}

impl<'a> Job<'a> {
    pub fn of(statement: &'a Statement) -> Option<Self> {
        match statement {
            Statement::CreateTable(table) => Some(Self::Create(table)),
            Statement::Edit(edit) => Some(Self::Edit(edit)),
            _ => None,
        }
    }

    pub fn table(self) -> Result<String> {
        match self {
            Self::Create(CreateTable { name, .. }) | Self::Edit(Edit::Truncate(name)) => {
                Ok(name.clone())
            }
            Self::Edit(Edit::Insert(insert)) => match &insert.table {
                TableObject::TableName(name) => TableName::of_target(name),
                _ => Err(not_a_table()),
            },
            Self::Edit(Edit::Update(update)) => Ok(names(&update.table.relation)?.0),
            Self::Edit(Edit::Delete(delete)) => Ok(names(deleted_from(delete)?)?.0),
            Self::Edit(Edit::Merge(merge)) => Ok(names(&merge.table)?.0),
        }
    }

    pub(super) fn operation(self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Edit(Edit::Insert(insert)) if insert.overwrite => "overwrite",
            Self::Edit(Edit::Insert(_)) => "insert",
            Self::Edit(Edit::Update(_)) => "update",
            Self::Edit(Edit::Delete(_)) => "delete",
            Self::Edit(Edit::Merge(_)) => "merge",
            Self::Edit(Edit::Truncate(_)) => "truncate",
        }
    }

    /// Whether all rows go, whichever they are.
    pub(super) fn clears(self) -> bool {
        match self {
            Self::Edit(Edit::Insert(insert)) => insert.overwrite,
            Self::Edit(Edit::Delete(delete)) => {
                delete.selection.is_none() && delete.using.is_none()
            }
            Self::Edit(Edit::Update(_) | Edit::Merge(_)) => false,
            Self::Create(_) | Self::Edit(Edit::Truncate(_)) => true,
        }
    }

    /// Whether it adds rows that do not depend on the table's own, as far as its text shows.
    pub(super) fn only_appends(self, table: &str) -> bool {
        let Self::Edit(Edit::Insert(insert)) = self else { return false };
        let is_own = |name: &ObjectName| {
            if TableName::of_target(name).is_ok_and(|name| name == table) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        !insert.overwrite && visit_relations(&insert.source, is_own).is_continue()
    }

    /// There is none if no rows come and no single rows go.
    pub(super) fn fragment(self, schema: &Schema) -> Result<Option<Fragment>> {
        Ok(match self {
            Self::Create(table) => table.query.clone().map(|query| Fragment {
                query: planned(query),
                columns: None,
                edits: false,
            }),
            Self::Edit(Edit::Insert(own)) => Some(insert(own, schema)?),
            Self::Edit(Edit::Update(own)) => Some(update(own, schema)?),
            Self::Edit(Edit::Delete(own)) => {
                delete(own).map(|fragment| (!self.clears()).then_some(fragment))?
            }
            Self::Edit(Edit::Merge(own)) => Some(merge(own, schema)?),
            Self::Edit(Edit::Truncate(_)) => None,
        })
    }
}

fn insert(insert: &Insert, schema: &Schema) -> Result<Fragment> {
    let resolves =
        insert.on.is_some() || insert.or.is_some() || insert.ignore || insert.replace_into;
    refuse_if(resolves, "tables have no keys to conflict on; use MERGE")?;
    refuse_if(
        insert.returning.is_some() || insert.output.is_some() || insert.partitioned.is_some(),
        "INSERT takes no RETURNING, OUTPUT or PARTITION",
    )?;
    let mut source = insert
        .source
        .clone()
        .ok_or_else(|| Error::Syntax("INSERT needs VALUES or a query".to_owned()))?;
    let columns = positions(&insert.columns, schema)?;
    if let SetExpr::Values(values) = &mut *source.body {
        for row in &mut values.rows {
            check_count(row.content.len(), columns.len())?;
            row.content
                .iter_mut()
                .zip(&columns)
                .for_each(|(value, &position)| *value = assigned(value, position));
        }
    }
    Ok(Fragment { query: planned(source), columns: Some(columns), edits: false })
}

fn update(update: &Update, schema: &Schema) -> Result<Fragment> {
    let has_extras = update.returning.is_some()
        || update.output.is_some()
        || update.limit.is_some()
        || update.or.is_some();
    refuse_if(
        has_extras || !update.table.joins.is_empty(),
        "UPDATE takes SET, FROM and WHERE, and nothing else",
    )?;
    let (_, alias) = names(&update.table.relation)?;
    let mut values = updated(&update.assignments, &alias, schema)?;
    values.extend([stamp_of(&alias), expression("true", [])]);
    let mut tables = vec![alone(target(&alias))];
    if let Some(UpdateTableFromKind::BeforeSet(more) | UpdateTableFromKind::AfterSet(more)) =
        &update.from
    {
        tables.extend(more.iter().cloned());
    }
    Ok(Fragment {
        query: select(values, tables, update.selection.clone()),
        columns: None,
        edits: true,
    })
}

fn delete(delete: &Delete) -> Result<Fragment> {
    let has_extras = delete.returning.is_some()
        || delete.output.is_some()
        || delete.limit.is_some()
        || !delete.tables.is_empty();
    refuse_if(has_extras, "DELETE takes FROM, USING and WHERE, and nothing else")?;
    let (_, alias) = names(deleted_from(delete)?)?;
    let tables =
        [alone(target(&alias))].into_iter().chain(delete.using.iter().flatten().cloned()).collect();
    let query =
        select(vec![stamp_of(&alias), expression("false", [])], tables, delete.selection.clone());
    Ok(Fragment { query, columns: Some(Vec::new()), edits: true })
}

/// The value of each column after some assignments.
pub(super) fn updated(
    assignments: &[Assignment],
    alias: &str,
    schema: &Schema,
) -> Result<Vec<Expr>> {
    let mut pairs = Vec::new();
    for Assignment { target, value } in assignments {
        match (target, value) {
            (AssignmentTarget::ColumnName(name), _) => pairs.push((name.clone(), value)),
            (AssignmentTarget::Tuple(names), Expr::Tuple(values))
                if names.len() == values.len() =>
            {
                pairs.extend(names.iter().cloned().zip(values));
            }
            _ => return Err(Error::Syntax("give each column a value of its own".to_owned())),
        }
    }
    let (names, new): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    let mut values =
        Vec::from_iter(schema.fields().iter().map(|field| column(alias, field.name())));
    positions(&names, schema)?
        .into_iter()
        .zip(new)
        .for_each(|(position, value)| values[position] = assigned(value, position));
    Ok(values)
}

/// Where the named columns are, or all if none is named.
pub(super) fn positions(names: &[ObjectName], schema: &Schema) -> Result<Vec<usize>> {
    let mut positions = Vec::from_iter((0..schema.fields().len()).filter(|_| names.is_empty()));
    for name in names {
        let name =
            name.0.last().and_then(|part| part.as_ident()).map(normalized).unwrap_or_default();
        let position = schema.index_of(&name).map_err(|_| {
            let all = Vec::from_iter(schema.fields().iter().map(|field| field.name().as_str()))
                .join(", ");
            Error::Query(format!("the table has no column {name:?}; it has {all}"))
        })?;
        refuse_if(positions.contains(&position), &format!("column {name:?} is given two values"))?;
        positions.push(position);
    }
    Ok(positions)
}

pub(super) fn check_count(values: usize, columns: usize) -> Result<()> {
    match values == columns {
        true => Ok(()),
        false => Err(Error::Query(format!(
            "the number of values, {values}, is not the number of columns, {columns}"
        ))),
    }
}

/// A table's name, and what the statement calls it.
pub(super) fn names(table: &TableFactor) -> Result<(String, String)> {
    let TableFactor::Table { name, alias, args: None, .. } = table else {
        return Err(not_a_table());
    };
    let name = TableName::of_target(name)?;
    Ok((name.clone(), alias.as_ref().map_or(name, |alias| normalized(&alias.name))))
}

fn deleted_from(delete: &Delete) -> Result<&TableFactor> {
    let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) = &delete.from;
    match &tables[..] {
        [table] if table.joins.is_empty() => Ok(&table.relation),
        _ => Err(not_a_table()),
    }
}

pub(super) fn refuse_if(condition: bool, cause: &str) -> Result<()> {
    if condition { Err(Error::Syntax(cause.to_owned())) } else { Ok(()) }
}

fn not_a_table() -> Error {
    Error::Syntax("a statement changes one lake table, which it names".to_owned())
}
