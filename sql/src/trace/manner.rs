//! What a plan's result can depend on beside the rows that it was made from.

use std::collections::BTreeSet;

use datafusion::common::JoinType;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use propnet_provenance::bulk::Manner;

use crate::source::Input;

pub(crate) fn manner(plan: &LogicalPlan) -> Result<Manner> {
    let mut is_linear = true;
    plan.apply_with_subqueries(|node| {
        is_linear &= match node {
            // Without its latest event, a key of a change log has the row of the one before.
            LogicalPlan::TableScan(scan) => {
                scan.fetch.is_none()
                    && Input::scanned_by(scan).is_none_or(|own| own.key().is_none())
            }
            LogicalPlan::Join(join) => join.join_type == JoinType::Inner,
            LogicalPlan::Sort(sort) => sort.fetch.is_none(),
            LogicalPlan::Projection(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Union(_)
            | LogicalPlan::Unnest(_)
            | LogicalPlan::Values(_)
            | LogicalPlan::EmptyRelation(_) => true,
            _ => false,
        };
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(if is_linear { Manner::Linear } else { Manner::General })
}

/// The datasets in which a row of the result may rest on finding nothing: no match, or none better.
pub(crate) fn searched(plan: &LogicalPlan) -> Result<BTreeSet<String>> {
    let mut datasets = BTreeSet::new();
    plan.apply_with_subqueries(|node| {
        let sides = match node {
            LogicalPlan::Join(join) => match join.join_type {
                JoinType::Left | JoinType::LeftAnti | JoinType::LeftMark => vec![&*join.right],
                JoinType::Right | JoinType::RightAnti | JoinType::RightMark => vec![&*join.left],
                JoinType::Full => node.inputs(),
                _ => Vec::new(),
            },
            LogicalPlan::Limit(_) => node.inputs(),
            LogicalPlan::Sort(sort) if sort.fetch.is_some() => node.inputs(),
            _ => Vec::new(),
        };
        for side in sides {
            side.apply_with_subqueries(|below| {
                if let LogicalPlan::TableScan(scan) = below {
                    datasets.extend(Input::scanned_by(scan).map(|input| input.dataset));
                }
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(datasets)
}
