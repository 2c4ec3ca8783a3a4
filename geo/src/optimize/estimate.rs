//! Guessing how large results are, from those statistics that the policies let a planner have.

use std::collections::{BTreeMap, HashMap};

use arrow::datatypes::DataType;
use datafusion::logical_expr::Operator as Sign;

use crate::plan::{ColumnId, Function, JoinKind, Lifted, Node, Operator, Scalar, Scope, TableId};

/// What a table is taken to have if its site does not say.
const UNKNOWN_ROWS: f64 = 100_000.0;

pub(crate) struct Estimates {
    rows: Vec<f64>,
    columns: HashMap<ColumnId, Known>,
}

#[derive(Clone, Copy)]
struct Known {
    table: TableId,
    distinct: Option<f64>,
    bytes: Option<f64>,
}

impl Estimates {
    pub fn of(Lifted { scope, tables, .. }: &Lifted) -> Self {
        let mut columns = HashMap::new();
        for (table, own) in scope.table_ids().zip(tables) {
            for &id in &scope[table].columns {
                let column = own.shape.column(&scope[id].name);
                let (distinct, bytes) = column.map(|own| (own.distinct, own.bytes)).unzip();
                let [distinct, bytes] =
                    [distinct, bytes].map(|own| own.flatten().map(|count| count.max(1) as f64));
                columns.insert(id, Known { table, distinct, bytes });
            }
        }
        let rows =
            tables.iter().map(|own| own.shape.rows.map_or(UNKNOWN_ROWS, |rows| rows.max(1) as f64));
        Self { rows: rows.collect(), columns }
    }

    pub fn rows(&self, node: &Node) -> f64 {
        self.after(
            &node.operator,
            &Vec::from_iter(node.inputs.iter().map(|input| self.rows(input))),
        )
    }

    /// The rows of an operator, given those of its inputs.
    pub fn after(&self, operator: &Operator, inputs: &[f64]) -> f64 {
        let rows = match operator {
            Operator::Scan(table) => self.rows[table.0 as usize],
            Operator::Filter(conditions) => inputs[0] * self.share(conditions, inputs[0]),
            Operator::Join(kind, conditions) => {
                let pairs =
                    inputs[0] * inputs[1] * self.share(conditions, inputs[0].min(inputs[1]));
                match kind {
                    JoinKind::Inner => pairs,
                    JoinKind::Left => pairs.max(inputs[0]),
                    JoinKind::Full => pairs.max(inputs[0] + inputs[1]),
                    JoinKind::Semi => pairs.min(inputs[0]),
                    JoinKind::Anti => inputs[0] / 2.0,
                }
            }
            Operator::Aggregate { keys, .. } => {
                let values = |id| self.distinct(id).unwrap_or(inputs[0] / 10.0).max(1.0);
                keys.iter()
                    .flat_map(|(_, key)| key.columns())
                    .map(values)
                    .product::<f64>()
                    .min(inputs[0])
            }
            Operator::Limit { fetch: Some(fetch), .. } => inputs[0].min(*fetch as f64),
            _ => inputs.iter().sum(),
        };
        rows.clamp(1.0, 1e30)
    }

    /// The bytes of one row.
    pub fn width(&self, scope: &Scope, columns: &[ColumnId]) -> f64 {
        let each = columns.iter().map(|id| match scope.kind(*id) {
            DataType::Boolean => 1.0,
            kind if let Some(bytes) = kind.primitive_width() => bytes as f64,
            _ => 4.0 + self.columns.get(id).and_then(|known| known.bytes).unwrap_or(20.0),
        });
        each.sum::<f64>().max(1.0)
    }

    /// The share of rows that meet all of some conditions. `keys` is how many values a column that nothing
    /// is known of may have.
    fn share(&self, conditions: &[Scalar], keys: f64) -> f64 {
        let (mut share, mut joins) = (1.0, BTreeMap::<[TableId; 2], Vec<f64>>::new());
        for condition in conditions {
            match condition.as_equality().map(|pair| pair.map(|id| self.columns.get(&id))) {
                Some([Some(one), Some(other)]) => {
                    let pair = [one.table.min(other.table), one.table.max(other.table)];
                    let known = one.distinct.into_iter().chain(other.distinct).reduce(f64::max);
                    joins.entry(pair).or_default().push(known.unwrap_or(self.smaller(pair)));
                }
                Some(_) => share /= keys,
                None => share *= self.share_of(condition),
            }
        }
        // Several columns between two tables are most likely one key, of the smaller.
        joins.into_iter().fold(share, |share, (pair, values)| {
            let most = values.iter().copied().fold(self.smaller(pair), f64::max);
            share / values.into_iter().product::<f64>().min(most)
        })
    }

    fn share_of(&self, condition: &Scalar) -> f64 {
        let Scalar::Call(function, parts) = condition else { return 0.5 };
        let each = || parts.iter().map(|part| self.share_of(part));
        let of_one = || 1.0 / parts[0].as_column().and_then(|id| self.distinct(id)).unwrap_or(10.0);
        match function {
            Function::And => each().product(),
            Function::Or => each().sum::<f64>().min(1.0),
            Function::Not => (1.0 - each().sum::<f64>()).max(0.1),
            Function::Binary(Sign::Eq) => of_one(),
            Function::Binary(Sign::NotEq) => 0.9,
            Function::In => (of_one() * (parts.len() - 1) as f64).min(1.0),
            Function::IsNull | Function::Like { .. } => 0.1,
            _ => 0.4,
        }
    }

    fn distinct(&self, column: ColumnId) -> Option<f64> {
        self.columns.get(&column)?.distinct
    }

    fn smaller(&self, [one, other]: [TableId; 2]) -> f64 {
        self.rows[one.0 as usize].min(self.rows[other.0 as usize])
    }
}
