//! Keeping a database from giving rows that a join here would drop: it is told the keys that have arrived.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};

use super::fragment::Fragment;
use crate::Result;
use crate::plan::{ColumnId, Function, JoinKind, Node, Operator, Scalar};

const MAX_KEYS: u64 = 250_000;

/// A column, and the values that it must be among.
type Wanted = (ColumnId, Arc<BTreeSet<i64>>);

impl Fragment<'_> {
    /// The same operators, with a filter on each scan that keys are `wanted` of.
    pub fn narrowed(&self, node: &Arc<Node>, wanted: &[Wanted]) -> Result<Arc<Node>> {
        let mut each = vec![Vec::new(); node.inputs.len()];
        match &node.operator {
            _ if self.arrival(node).is_some() => return Ok(Arc::clone(node)),
            Operator::Scan(_) => return Ok(self.filtered(node, wanted)),
            // A column keeps its id only where it is passed on as it is.
            Operator::Filter(_) | Operator::Project(_) | Operator::Aggregate { .. } => {
                each[0] = wanted.to_vec();
            }
            Operator::Join(JoinKind::Inner | JoinKind::Semi, conditions) => {
                let pairs = conditions.iter().filter_map(Scalar::as_equality);
                let mut wanted = wanted.to_vec();
                for [from, to] in pairs.flat_map(|[one, other]| [[one, other], [other, one]]) {
                    wanted.extend(self.keys(node, from, to)?.map(|keys| (to, keys)));
                }
                each.fill(wanted);
            }
            _ => {}
        }
        let inputs =
            node.inputs.iter().zip(each).map(|(input, wanted)| self.narrowed(input, &wanted));
        Ok(node.operator.clone().on(inputs.collect::<Result<Vec<_>>>()?))
    }

    fn filtered(&self, scan: &Arc<Node>, wanted: &[Wanted]) -> Arc<Node> {
        let (scope, columns) = (self.scope, scan.columns(self.scope));
        let conditions = wanted.iter().filter(|(id, _)| columns.contains(id)).map(|(id, keys)| {
            let is_short = *scope.kind(*id) == DataType::Int32;
            let keys = keys
                .iter()
                .map(|&key| if is_short { Scalar::of(key as i32) } else { Scalar::of(key) });
            Function::In.call([Scalar::Column(*id)].into_iter().chain(keys))
        });
        match Vec::from_iter(conditions) {
            none if none.is_empty() => Arc::clone(scan),
            conditions => Operator::Filter(conditions).on([Arc::clone(scan)]),
        }
    }

    /// The values that have arrived of one column below a join, if they are few for the table that has the other.
    fn keys(
        &self,
        join: &Arc<Node>,
        from: ColumnId,
        to: ColumnId,
    ) -> Result<Option<Arc<BTreeSet<i64>>>> {
        let scope = self.scope;
        let table = self.relations.iter().find(|(id, _)| scope[**id].columns.contains(&to));
        let (Some((_, relation)), Some((spool, position))) = (table, self.arrival_with(join, from))
        else {
            return Ok(None);
        };
        if !matches!(scope.kind(to), DataType::Int32 | DataType::Int64)
            || scope.kind(to) != scope.kind(from)
        {
            return Ok(None);
        }
        let (most, mut keys) =
            (relation.rows.map_or(MAX_KEYS, |rows| MAX_KEYS.min(rows / 4)), BTreeSet::new());
        for batch in spool.batches() {
            let values = cast(batch?.project(&[position])?.column(0), &DataType::Int64)?;
            keys.extend(values.as_primitive::<Int64Type>().iter().flatten());
            if keys.len() as u64 > most {
                return Ok(None);
            }
        }
        Ok(Some(Arc::new(keys)))
    }

    /// The rows below an operator that have arrived with a column, and its position among theirs.
    fn arrival_with(
        &self,
        node: &Arc<Node>,
        column: ColumnId,
    ) -> Option<(&Arc<super::Spool>, usize)> {
        match self.arrival(node) {
            Some(spool) => {
                Some((spool, node.columns(self.scope).iter().position(|&own| own == column)?))
            }
            None => node.inputs.iter().find_map(|input| self.arrival_with(input, column)),
        }
    }
}
