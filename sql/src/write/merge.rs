//! `MERGE` as a query: a join, and for each column a choice among the clauses.

use arrow::datatypes::Schema;
use datafusion::sql::sqlparser::ast::{
    CaseWhen, Expr, Join, JoinConstraint, JoinOperator, Merge, MergeAction, MergeClauseKind,
    MergeInsertKind, TableFactor, TableWithJoins,
};

use super::assign::assigned;
use super::fragment::{Fragment, check_count, names, positions, refuse_if, updated};
use super::template::{aliased, alone, column, expression, query, select, stamp_of, target};
use crate::dialect::normalized;
use crate::error::{Error, Result};

/// It is true in every row of the source, and so null where an outer join has found none.
const PRESENT: &str = "_propnet_present";

pub(super) fn merge(merge: &Merge, schema: &Schema) -> Result<Fragment> {
    refuse_if(
        merge.output.is_some() || merge.clauses.is_empty(),
        "MERGE takes WHEN clauses, and no OUTPUT or RETURNING",
    )?;
    let ((_, alias), (source_alias, source)) = (names(&merge.table)?, marked(&merge.source)?);
    let (row, present) = (stamp_of(&alias), column(&source_alias, PRESENT));
    let (mut keeps_source, mut keeps_target, mut clauses) = (false, false, Vec::new());
    for clause in &merge.clauses {
        let is_of_kind = match clause.clause_kind {
            MergeClauseKind::Matched => {
                expression("$1 IS NOT NULL AND $2 IS NOT NULL", [&row, &present])
            }
            MergeClauseKind::NotMatched | MergeClauseKind::NotMatchedByTarget => {
                keeps_source = true;
                expression("$1 IS NULL", [&row])
            }
            MergeClauseKind::NotMatchedBySource => {
                keeps_target = true;
                expression("$1 IS NULL", [&present])
            }
        };
        let applies = clause
            .predicate
            .iter()
            .fold(is_of_kind, |kind, predicate| expression("$1 AND $2", [&kind, predicate]));
        clauses.push((applies, values(&clause.action, &alias, schema)?));
    }
    let choice = |result: &dyn Fn(&Option<Vec<Expr>>) -> Expr| {
        let mut case = expression("CASE WHEN true THEN true END", []);
        if let Expr::Case { conditions, .. } = &mut case {
            *conditions = clauses
                .iter()
                .map(|(applies, values)| CaseWhen {
                    condition: applies.clone(),
                    result: result(values),
                })
                .collect();
        }
        case
    };
    let nothing = |position| assigned(&expression("NULL", []), position);
    let columns = (0..schema.fields().len()).map(|at| {
        choice(&|values| values.as_ref().map_or_else(|| nothing(at), |values| values[at].clone()))
    });
    let keeps = choice(&|values| expression(&values.is_some().to_string(), []));

    let on = JoinConstraint::On((*merge.on).clone());
    let join_operator = match (keeps_source, keeps_target) {
        (false, false) => JoinOperator::Inner(on),
        (true, false) => JoinOperator::LeftOuter(on),
        (false, true) => JoinOperator::RightOuter(on),
        (true, true) => JoinOperator::FullOuter(on),
    };
    let joined = TableWithJoins {
        relation: source,
        joins: vec![Join { relation: target(&alias), global: false, join_operator }],
    };
    let applies = expression("$1 IS NOT NULL", [&keeps]);
    Ok(Fragment {
        query: select(columns.chain([row.clone(), keeps]).collect(), vec![joined], Some(applies)),
        columns: None,
        edits: true,
    })
}

/// The row that an action leaves, if any.
fn values(action: &MergeAction, alias: &str, schema: &Schema) -> Result<Option<Vec<Expr>>> {
    match action {
        MergeAction::Delete { .. } => Ok(None),
        MergeAction::Update(update) if update.update_predicate.is_none() && update.delete_predicate.is_none() => {
            updated(&update.assignments, alias, schema).map(Some)
        }
        MergeAction::Insert(insert)
            if let (MergeInsertKind::Values(given), None) = (&insert.kind, &insert.insert_predicate)
                && let [given] = &given.rows[..] =>
        {
            let positions = positions(&insert.columns, schema)?;
            check_count(given.content.len(), positions.len())?;
            let null = expression("NULL", []);
            let value = |at| positions.iter().position(|&own| own == at).map_or(&null, |index| &given.content[index]);
            Ok(Some((0..schema.fields().len()).map(|at| assigned(value(at), at)).collect()))
        }
        _ => Err(Error::Syntax("a WHEN clause has UPDATE SET …, DELETE, or INSERT … VALUES with one row; put conditions after AND".to_owned())),
    }
}

/// The source with one more column, and what it is called.
fn marked(source: &TableFactor) -> Result<(String, TableFactor)> {
    let name = match source {
        TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. } => Some(&alias.name),
        TableFactor::Table { name, .. } => name.0.last().and_then(|part| part.as_ident()),
        _ => None,
    };
    let name = normalized(name.ok_or_else(|| {
        Error::Syntax("give MERGE's source a name, as in USING (…) AS s".to_owned())
    })?);
    let mut marked = aliased("(SELECT 1)", &name);
    if let TableFactor::Derived { subquery, .. } = &mut marked {
        *subquery = query(&format!("SELECT *, true AS {PRESENT}"), |select| {
            select.from = vec![alone(source.clone())];
        });
    }
    Ok((name, marked))
}
