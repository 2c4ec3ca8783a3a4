//! Expressions on one row. None of them is random, or reads anything but its columns.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator as Sign;
use serde::{Deserialize, Serialize};

use super::{ColumnId, Kind, Literal};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Scalar {
    Column(ColumnId),
    Literal(Literal),
    Call(Function, Vec<Self>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Function {
    And,
    Or,
    Not,
    Negative,
    IsNull,
    Binary(#[serde(with = "sign")] Sign),
    /// Conditions and their values in turn, and then the value for all else.
    Case,
    Cast(Kind),
    TryCast(Kind),
    Like {
        escape: Option<char>,
        ignores_case: bool,
    },
    /// Whether the first argument is among the others.
    In,
    /// One of DataFusion's.
    Named(String),
}

impl Function {
    pub fn call(self, arguments: impl IntoIterator<Item = Scalar>) -> Scalar {
        Scalar::Call(self, arguments.into_iter().collect())
    }

    /// One for an operator of DataFusion's, if that can be written down.
    pub fn binary(sign: Sign) -> Option<Self> {
        sign::ALL.contains(&sign).then_some(Self::Binary(sign))
    }

    pub(super) fn takes(&self, count: usize) -> bool {
        match self {
            Self::And | Self::Or | Self::In => count >= 1,
            Self::Not | Self::Negative | Self::IsNull | Self::Cast(_) | Self::TryCast(_) => {
                count == 1
            }
            Self::Binary(_) | Self::Like { .. } => count == 2,
            Self::Case => count >= 3 && count % 2 == 1,
            Self::Named(_) => true,
        }
    }
}

impl Scalar {
    pub fn of(value: impl Into<ScalarValue>) -> Self {
        Self::Literal(Literal(value.into()))
    }

    pub fn with(self, sign: Sign, other: Self) -> Self {
        Function::Binary(sign).call([self, other])
    }

    pub fn cast(self, kind: &DataType) -> Self {
        Function::Cast(Kind(kind.clone())).call([self])
    }

    /// It and all that is within it.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut open = vec![self];
        std::iter::from_fn(move || {
            open.pop().inspect(|part| {
                if let Self::Call(_, arguments) = part {
                    open.extend(arguments);
                }
            })
        })
    }

    pub fn columns(&self) -> BTreeSet<ColumnId> {
        self.parts().filter_map(Self::as_column).collect()
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        if let Self::Column(column) = self { Some(*column) } else { None }
    }

    /// The two columns that it says are equal.
    pub fn as_equality(&self) -> Option<[ColumnId; 2]> {
        let Self::Call(Function::Binary(Sign::Eq), sides) = self else { return None };
        Some([sides[0].as_column()?, sides[1].as_column()?])
    }

    /// The conditions that all hold where it does.
    pub fn conjuncts(self) -> Vec<Self> {
        match self {
            Self::Call(Function::And, all) => all.into_iter().flat_map(Self::conjuncts).collect(),
            other => vec![other],
        }
    }

    /// The same with something else for each column, if there is that for all.
    pub fn replacing(&self, meaning: &impl Fn(ColumnId) -> Option<Self>) -> Option<Self> {
        Some(match self {
            Self::Column(column) => meaning(*column)?,
            Self::Literal(_) => self.clone(),
            Self::Call(function, arguments) => {
                let arguments = arguments.iter().map(|argument| argument.replacing(meaning));
                Self::Call(function.clone(), arguments.collect::<Option<_>>()?)
            }
        })
    }

    /// Whether it is unlikely to fail on any row, so that it may be worked out for rows that a join drops.
    pub fn is_harmless(&self) -> bool {
        self.parts().all(|part| match part {
            Self::Call(Function::Binary(sign), _) => !matches!(sign, Sign::Divide | Sign::Modulo),
            Self::Call(Function::Named(name), _) => name == "date_part",
            Self::Call(Function::Cast(_), _) => false,
            _ => true,
        })
    }
}

/// An operator is written as it is in SQL.
mod sign {
    use serde::de::Error as _;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Sign::{self, *};

    pub const ALL: [Sign; 23] = [
        Eq,
        NotEq,
        Lt,
        LtEq,
        Gt,
        GtEq,
        Plus,
        Minus,
        Multiply,
        Divide,
        Modulo,
        IsDistinctFrom,
        IsNotDistinctFrom,
        RegexMatch,
        RegexIMatch,
        RegexNotMatch,
        RegexNotIMatch,
        BitwiseAnd,
        BitwiseOr,
        BitwiseXor,
        BitwiseShiftRight,
        BitwiseShiftLeft,
        StringConcat,
    ];

    pub fn serialize<S: Serializer>(sign: &Sign, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(sign)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Sign, D::Error> {
        let text = String::deserialize(deserializer)?;
        let found = ALL.into_iter().find(|sign| sign.to_string() == text);
        found.ok_or_else(|| D::Error::custom("an operator is unknown"))
    }
}
