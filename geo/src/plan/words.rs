//! Operators and expressions, for people.

use datafusion::common::ScalarValue;
use propnet_sql::part::type_name;

use super::{ColumnId, Function, JoinKind, Measure, Operator, Scalar, Scope};

impl Operator {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Scan(_) => "SCAN",
            Self::Filter(_) => "FILTER",
            Self::Project(_) => "PROJECT",
            Self::Join(JoinKind::Inner, _) => "JOIN",
            Self::Join(JoinKind::Left, _) => "LEFT JOIN",
            Self::Join(JoinKind::Full, _) => "FULL JOIN",
            Self::Join(JoinKind::Semi, _) => "SEMI JOIN",
            Self::Join(JoinKind::Anti, _) => "ANTI JOIN",
            Self::Aggregate { .. } => "AGGREGATE",
            Self::Sort(_) => "SORT",
            Self::Limit { .. } => "LIMIT",
            Self::Union(_) => "UNION",
            Self::Ship(_) => "SHIP",
        }
    }
}

impl Scope {
    pub fn names(&self, columns: &[ColumnId]) -> Vec<&str> {
        columns.iter().map(|&id| self[id].name.as_str()).collect()
    }

    /// What follows an operator's name.
    pub fn details(&self, operator: &Operator) -> String {
        match operator {
            Operator::Scan(id) => {
                format!("{} ({})", self[*id].full_name(), self.names(&self[*id].columns).join(", "))
            }
            Operator::Filter(all) | Operator::Join(_, all) => self.listed(all, " AND "),
            Operator::Project(columns) => self.listed(columns.iter().map(|(_, value)| value), ", "),
            Operator::Aggregate { keys, measures } => {
                let measures =
                    Vec::from_iter(measures.iter().map(|(_, own)| self.measure(own))).join(", ");
                match &*self.listed(keys.iter().map(|(_, key)| key), ", ") {
                    "" => measures,
                    keys => format!("{measures} by {keys}").trim_start().to_owned(),
                }
            }
            Operator::Sort(keys) => {
                let each = keys.iter().map(|key| {
                    self.words(&key.value) + if key.is_ascending { "" } else { " DESC" }
                });
                Vec::from_iter(each).join(", ")
            }
            Operator::Limit { skip, fetch } => {
                let fetch = fetch.map_or("ALL".to_owned(), |rows| rows.to_string());
                if *skip == 0 { fetch } else { format!("{fetch} OFFSET {skip}") }
            }
            Operator::Union(_) | Operator::Ship(_) => String::new(),
        }
    }

    pub fn measure(&self, Measure { function, arguments, is_distinct }: &Measure) -> String {
        let arguments = match &arguments[..] {
            [Scalar::Literal(_)] if function == "count" => "*".to_owned(),
            _ => self.listed(arguments, ", "),
        };
        format!("{function}({}{arguments})", if *is_distinct { "DISTINCT " } else { "" })
    }

    pub fn words(&self, scalar: &Scalar) -> String {
        let (function, all) = match scalar {
            Scalar::Column(id) => return self[*id].name.clone(),
            Scalar::Literal(literal) => return constant(&literal.0),
            Scalar::Call(function, arguments) => (function, arguments),
        };
        let part = |at: usize| self.part(&all[at]);
        match function {
            Function::And => self.listed(all, " AND "),
            Function::Or => self.listed(all, " OR "),
            Function::Not => format!("NOT {}", part(0)),
            Function::Negative => format!("-{}", part(0)),
            Function::IsNull => format!("{} IS NULL", part(0)),
            Function::Binary(sign) => format!("{} {sign} {}", part(0), part(1)),
            Function::Case => {
                let each = (0..all.len() / 2)
                    .map(|at| format!("WHEN {} THEN {} ", part(2 * at), part(2 * at + 1)));
                format!("CASE {}ELSE {} END", String::from_iter(each), part(all.len() - 1))
            }
            Function::Cast(kind) => format!("CAST({} AS {})", part(0), type_name(&kind.0)),
            Function::TryCast(kind) => format!("TRY_CAST({} AS {})", part(0), type_name(&kind.0)),
            Function::Like { ignores_case, .. } => {
                format!("{} {}LIKE {}", part(0), if *ignores_case { "I" } else { "" }, part(1))
            }
            Function::In => format!("{} IN ({})", part(0), self.listed(&all[1..], ", ")),
            Function::Named(name) => format!("{name}({})", self.listed(all, ", ")),
        }
    }

    /// With brackets, if it might need them within another.
    fn part(&self, scalar: &Scalar) -> String {
        match scalar {
            Scalar::Call(Function::And | Function::Or | Function::Binary(_), _) => {
                format!("({})", self.words(scalar))
            }
            _ => self.words(scalar),
        }
    }

    fn listed<'a>(&self, all: impl IntoIterator<Item = &'a Scalar>, between: &str) -> String {
        let each = all.into_iter().map(|scalar| match scalar {
            Scalar::Call(Function::And | Function::Or, _) => self.part(scalar),
            _ => self.words(scalar),
        });
        Vec::from_iter(each).join(between)
    }
}

fn constant(value: &ScalarValue) -> String {
    let shown = value
        .to_array()
        .ok()
        .and_then(|one| arrow::util::display::array_value_to_string(&one, 0).ok());
    match (shown.filter(|_| !value.is_null()), value.data_type()) {
        (None, _) => "NULL".to_owned(),
        (Some(text), kind) if kind.is_string() || kind.is_temporal() => {
            format!("'{}'", text.replace('\'', "''"))
        }
        (Some(text), _) => text,
    }
}
