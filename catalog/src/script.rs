//! SQL that both databases understand, so that all else is written once.

/// A parameter, or a field of a result.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    Integer(i64),
    Text(Option<String>),
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(Some(text.to_owned()))
    }
}

pub(crate) struct Row(pub Vec<Value>);

impl Row {
    pub fn integer(&self, column: usize) -> i64 {
        if let Some(&Value::Integer(integer)) = self.0.get(column) { integer } else { 0 }
    }

    pub fn text(&self, column: usize) -> &str {
        if let Some(Value::Text(Some(text))) = self.0.get(column) { text } else { "" }
    }
}

/// One statement, with parameters written `$1`, `$2` and so on.
#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub sql: String,
    pub parameters: Vec<Value>,
    /// Whether it must give a row, or must give none. Otherwise its script is in conflict.
    pub gives_rows: Option<bool>,
}

impl Statement {
    pub fn new(sql: impl Into<String>, parameters: impl IntoIterator<Item = Value>) -> Self {
        Self { sql: sql.into(), parameters: parameters.into_iter().collect(), gives_rows: None }
    }

    pub fn giving_rows(self, gives_rows: bool) -> Self {
        Self { gives_rows: Some(gives_rows), ..self }
    }

    pub fn accepts(&self, rows: &[Row]) -> bool {
        self.gives_rows.is_none_or(|gives_rows| gives_rows != rows.is_empty())
    }
}

/// The least key after all that start with `prefix`. No key has the last character of Unicode.
pub(crate) fn end_of(prefix: &str) -> Value {
    Value::Text(Some(format!("{prefix}{}", char::MAX)))
}
