//! Writing operators as SQL for PostgreSQL: only those that mean there just what they do here.

use std::collections::BTreeMap;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator as Sign;
use propnet_sql::part::quoted;

use super::literal::{constant, type_of};
use crate::plan::{
    ColumnId, Function, JoinKind, Literal, Lowering, Measure, Node, Operator, Scalar, TableId,
};

/// What it takes to read a table.
#[derive(Clone, Debug)]
pub(crate) struct Relation {
    /// As SQL has it.
    pub name: String,
    /// Its columns whose collation may take different texts for equal.
    pub collated: Vec<String>,
    pub rows: Option<u64>,
    /// Whether its text is in UTF-8, and so has our order under the collation `C`.
    pub is_utf8: bool,
}

pub(crate) struct Writer<'a> {
    pub lowering: Lowering<'a>,
    /// The tables that are in the database.
    pub relations: &'a BTreeMap<TableId, Relation>,
}

impl Writer<'_> {
    /// The query for an operator and all below it. Its columns are the operator's, named by their ids.
    pub fn select(&self, node: &Node) -> Option<String> {
        let scope = self.lowering.scope;
        let inputs =
            node.inputs.iter().map(|input| self.select(input)).collect::<Option<Vec<_>>>()?;
        Some(match (&node.operator, &inputs[..]) {
            (Operator::Scan(table), _) => {
                let relation = self.relations.get(table)?;
                let columns = scope[*table].columns.iter().map(|&id| {
                    let collation =
                        if relation.collated.contains(&scope[id].name) { BYTEWISE } else { "" };
                    self.named(id, &quoted(&scope[id].name), collation)
                });
                format!("SELECT {} FROM {}", listed(columns, ", ")?, relation.name)
            }
            (Operator::Filter(conditions), [input]) => {
                format!("SELECT * FROM ({input}) t WHERE {}", self.all(conditions)?)
            }
            (Operator::Project(columns), [input]) => {
                let columns =
                    columns.iter().map(|(id, value)| self.named(*id, &self.scalar(value)?, ""));
                format!("SELECT {} FROM ({input}) t", listed(columns, ", ")?)
            }
            (Operator::Join(kind, conditions), [left, right]) => {
                let on = self.all(conditions)?;
                match kind {
                    JoinKind::Inner => format!("SELECT * FROM ({left}) l JOIN ({right}) r ON {on}"),
                    JoinKind::Left => {
                        format!("SELECT * FROM ({left}) l LEFT JOIN ({right}) r ON {on}")
                    }
                    JoinKind::Semi => format!(
                        "SELECT * FROM ({left}) l WHERE EXISTS (SELECT FROM ({right}) r WHERE {on})"
                    ),
                    JoinKind::Anti => format!(
                        "SELECT * FROM ({left}) l WHERE NOT EXISTS (SELECT FROM ({right}) r WHERE {on})"
                    ),
                    JoinKind::Full => return None,
                }
            }
            (Operator::Aggregate { keys, measures }, [input])
                if keys.iter().all(|(id, _)| !scope.kind(*id).is_floating()) =>
            {
                let groups = listed((1..=keys.len()).map(|at| Some(at.to_string())), ", ")?;
                let keys = keys.iter().map(|(id, key)| self.named(*id, &self.scalar(key)?, ""));
                let columns = keys.chain(
                    measures.iter().map(|(id, own)| self.named(*id, &self.measure(own)?, "")),
                );
                let groups = if groups.is_empty() { "()" } else { &groups };
                format!("SELECT {} FROM ({input}) t GROUP BY {groups}", listed(columns, ", ")?)
            }
            (Operator::Limit { skip: 0, fetch: Some(fetch) }, [input]) => {
                format!("SELECT * FROM ({input}) t LIMIT {}", i64::try_from(*fetch).ok()?)
            }
            _ => return None,
        })
    }

    pub fn scalar(&self, scalar: &Scalar) -> Option<String> {
        use Sign::{
            Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, Minus, Multiply, NotEq, Plus,
        };
        let (function, all) = match scalar {
            Scalar::Column(id) => return Some(id.name()),
            Scalar::Literal(literal) => return constant(&literal.0),
            Scalar::Call(function, arguments) => (function, &arguments[..]),
        };
        let (part, kind) =
            (|at: usize| self.scalar(&all[at]), |at: usize| self.lowering.kind_of(&all[at]).ok());
        let each =
            |parts: &[Scalar], between| listed(parts.iter().map(|part| self.scalar(part)), between);
        let text = match function {
            Function::And => each(all, " AND ")?,
            Function::Or => each(all, " OR ")?,
            Function::Not => format!("NOT {}", part(0)?),
            Function::IsNull => format!("{} IS NULL", part(0)?),
            // There, a zero with a sign is equal to one without.
            Function::Binary(_) | Function::In
                if kind(0)?.is_floating() && !all[1..].iter().all(is_nonzero) =>
            {
                return None;
            }
            Function::Binary(sign @ (Eq | NotEq | IsDistinctFrom | IsNotDistinctFrom)) => {
                format!("{} {sign} {}", part(0)?, part(1)?)
            }
            Function::Binary(sign @ (Lt | LtEq | Gt | GtEq)) => {
                format!("{} {sign} {}", self.ordered(&all[0])?, part(1)?)
            }
            Function::Binary(sign @ (Plus | Minus | Multiply))
                if is_exact(&kind(0)?) && is_exact(&kind(1)?) =>
            {
                format!("{} {sign} {}", part(0)?, part(1)?)
            }
            Function::Case => {
                let pairs = (0..all.len() / 2)
                    .map(|at| Some(format!("WHEN {} THEN {}", part(2 * at)?, part(2 * at + 1)?)));
                format!("CASE {} ELSE {} END", listed(pairs, " ")?, part(all.len() - 1)?)
            }
            Function::Cast(to) if is_widening(&kind(0)?, &to.0) => {
                format!("{}::{}", part(0)?, type_of(&to.0)?)
            }
            Function::Like { escape: None, ignores_case: false }
                if self.is_utf8()
                    && text_of(&all[1]).is_some_and(|pattern| !pattern.contains('\\')) =>
            {
                format!("{} LIKE {}", part(0)?, part(1)?)
            }
            // One array is parsed far sooner than as many constants.
            Function::In if let Some(numbers) = listed(all[1..].iter().map(whole_number), ",") => {
                format!("{} = ANY ('{{{numbers}}}'::{}[])", part(0)?, type_of(&kind(0)?)?)
            }
            Function::In => format!("{} IN ({})", part(0)?, each(&all[1..], ", ")?),
            Function::Named(name)
                if name == "date_part" && all.len() == 2 && kind(1)? == DataType::Date32 =>
            {
                let unit = ["month", "day", "year"].into_iter().find(|unit| {
                    text_of(&all[0]).is_some_and(|own| own.eq_ignore_ascii_case(unit))
                })?;
                // There is no year 0 there.
                let number = format!("extract({unit} FROM {})::int4", part(1)?);
                format!("{number} + ({number} < 0)::int4")
            }
            _ => return None,
        };
        Some(format!("({text})"))
    }

    fn measure(&self, Measure { function, arguments, is_distinct }: &Measure) -> Option<String> {
        let [argument] = &arguments[..] else { return None };
        let (kind, distinct) =
            (self.lowering.kind_of(argument).ok()?, if *is_distinct { "DISTINCT " } else { "" });
        let argument = match &**function {
            _ if kind.is_floating() && (*is_distinct || function != "count") => return None,
            "count" => self.scalar(argument)?,
            "sum" if is_exact(&kind) => self.scalar(argument)?,
            "min" | "max" if !matches!(kind, DataType::Boolean | DataType::Binary) => {
                self.ordered(argument)?
            }
            _ => return None,
        };
        Some(format!("{function}({distinct}{argument})"))
    }

    /// A value that is compared as it is here.
    fn ordered(&self, value: &Scalar) -> Option<String> {
        match self.lowering.kind_of(value).ok()?.is_string() {
            true => self.is_utf8().then_some(format!("{}{BYTEWISE}", self.scalar(value)?)),
            false => self.scalar(value),
        }
    }

    fn all(&self, conditions: &[Scalar]) -> Option<String> {
        listed(
            conditions.iter().map(|own| self.scalar(own)).chain([Some("true".to_owned())]),
            " AND ",
        )
    }

    fn named(&self, id: ColumnId, value: &str, collation: &str) -> Option<String> {
        Some(format!(
            "{value}::{}{collation} AS {}",
            type_of(self.lowering.scope.kind(id))?,
            id.name()
        ))
    }

    fn is_utf8(&self) -> bool {
        self.relations.values().all(|relation| relation.is_utf8)
    }
}

const BYTEWISE: &str = " COLLATE \"C\"";

fn listed(parts: impl Iterator<Item = Option<String>>, between: &str) -> Option<String> {
    Some(parts.collect::<Option<Vec<_>>>()?.join(between))
}

fn is_exact(kind: &DataType) -> bool {
    matches!(kind, DataType::Int32 | DataType::Int64 | DataType::Decimal128(_, 0..))
}

/// Whether a cast changes no value, and fails for none.
fn is_widening(from: &DataType, to: &DataType) -> bool {
    let digits = |kind: &DataType| match *kind {
        DataType::Int32 => Some((10, 0)),
        DataType::Int64 => Some((19, 0)),
        DataType::Decimal128(precision, scale) => {
            Some((i16::from(precision) - i16::from(scale), scale))
        }
        _ => None,
    };
    let holds = |((before, after), (room, scale))| before <= room && after <= scale;
    match (from, to) {
        (_, DataType::Decimal128(..)) => digits(from).zip(digits(to)).is_some_and(holds),
        (DataType::Int32, DataType::Int64) | (DataType::Float32, DataType::Float64) => true,
        _ => from == to || (from.is_string() && to.is_string()),
    }
}

fn literal(scalar: &Scalar) -> Option<&ScalarValue> {
    if let Scalar::Literal(Literal(value)) = scalar { Some(value) } else { None }
}

fn text_of(scalar: &Scalar) -> Option<&str> {
    literal(scalar)?.try_as_str()?
}

fn whole_number(scalar: &Scalar) -> Option<String> {
    let is_whole = |value: &&ScalarValue| {
        matches!(value, ScalarValue::Int32(Some(_)) | ScalarValue::Int64(Some(_)))
    };
    literal(scalar).filter(is_whole).map(ToString::to_string)
}

fn is_nonzero(scalar: &Scalar) -> bool {
    matches!(literal(scalar), Some(ScalarValue::Float64(Some(value))) if value.is_normal())
}
