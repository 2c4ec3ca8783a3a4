//! What stands for a table: a name, a name at some time or with windows, or a path.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, ObjectName, ObjectNamePart, Select, SelectItem, TableAlias, TableFactor, Visit,
    VisitMut, VisitorMut, visit_relations,
};
use datafusion::sql::sqlparser::tokenizer::Token;

use crate::error::{Error, Result};
use crate::window::Grid;

/// It parts a name from its time or its windows. No table's name may have it.
const SEPARATOR: char = '\u{1f}';

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TableName {
    pub name: String,
    pub as_of: Option<AsOf>,
    /// A name has this or a time, and never both.
    pub grid: Option<Grid>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum AsOf {
    Version(u64),
    Time(String),
}

impl TableName {
    pub fn encode(&self) -> String {
        match &self.as_of {
            None if let Some(grid) = self.grid => format!("{}{SEPARATOR}{grid}", self.name),
            None => self.name.clone(),
            Some(AsOf::Version(version)) => format!("{}{SEPARATOR}{version}", self.name),
            Some(AsOf::Time(time)) => format!("{}{SEPARATOR}@{time}", self.name),
        }
    }

    pub fn decode(text: &str) -> Self {
        let (name, when) = text.split_once(SEPARATOR).unwrap_or((text, ""));
        let as_of = when
            .strip_prefix('@')
            .map(|time| AsOf::Time(time.to_owned()))
            .or(when.parse().ok().map(AsOf::Version));
        Self { name: name.to_owned(), as_of, grid: when.parse().ok() }
    }

    /// The name of something that a statement makes or changes.
    pub fn of_target(name: &ObjectName) -> Result<String> {
        let parts =
            Vec::from_iter(name.0.iter().filter_map(ObjectNamePart::as_ident).map(normalized));
        let own = match &parts[..] {
            [own] => own,
            [schema, own] if schema == "public" => own,
            _ => {
                return Err(Error::Syntax(format!(
                    "{name} cannot be changed: tables have plain names, with no schema"
                )));
            }
        };
        match own {
            _ if own.contains(SEPARATOR) => {
                Err(Error::Syntax("a past version cannot be changed".to_owned()))
            }
            _ if !(1..=255).contains(&own.len()) || own.contains(char::is_control) => {
                Err(Error::Syntax(
                    "a name has from 1 to 255 bytes, and no control characters".to_owned(),
                ))
            }
            _ => Ok(own.clone()),
        }
    }
}

pub(crate) fn normalized(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_ascii_lowercase() }
}

/// The name that a token is, if it is a word.
pub(super) fn name_in(token: &Token) -> Option<String> {
    let Token::Word(word) = token else { return None };
    Some(if word.quote_style.is_some() {
        word.value.clone()
    } else {
        word.value.to_ascii_lowercase()
    })
}

/// `flights` for `data/flights.csv.gz`.
pub(crate) fn stem(path: &str) -> &str {
    let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    name.split('.').find(|part| !part.is_empty()).unwrap_or("file")
}

/// Marks quoted paths as paths, and lets columns be qualified by a file's stem or by a table's bare name.
/// Numbers the columns that repeat another.
pub(super) fn add_aliases(node: &mut (impl Visit + VisitMut)) {
    let mut taken = HashSet::new();
    let _ = visit_relations(node, |name| {
        taken.extend(name.0.last().and_then(ObjectNamePart::as_ident).map(normalized));
        ControlFlow::<()>::Continue(())
    });
    let _ = VisitMut::visit(node, &mut Aliases { taken });
}

struct Aliases {
    taken: HashSet<String>,
}

impl VisitorMut for Aliases {
    type Break = ();

    /// DataFusion refuses two columns of one name, as in `SELECT NULL, NULL`, and names a cast as its operand.
    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let mut counts = HashMap::<String, usize>::new();
        for item in &mut select.projection {
            let SelectItem::UnnamedExpr(expr) = item else { continue };
            let mut operand = &*expr;
            while let Expr::Cast { expr, .. } | Expr::Nested(expr) = operand {
                operand = expr;
            }
            let name = if let Expr::Identifier(name) = operand {
                normalized(name)
            } else {
                operand.to_string()
            };
            let count = *counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if count > 1 {
                let alias = Ident::with_quote('"', format!("{name}_{count}"));
                *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, alias, args: None, .. } = factor
            && let Some(ObjectNamePart::Identifier(name)) = name.0.last_mut()
        {
            let short = if name.quote_style == Some('\'') {
                if !name.value.contains('/') {
                    name.value.insert_str(0, "./");
                }
                Some(stem(&name.value).to_owned())
                    .filter(|stem| alias.is_none() && self.taken.insert(stem.clone()))
            } else {
                name.value.split_once(SEPARATOR).map(|(own, _)| own.to_owned())
            };
            let short = short.map(|name| Ident::with_quote('"', name));
            *alias = alias.take().or(short.map(|name| TableAlias {
                explicit: true,
                name,
                columns: Vec::new(),
                at: None,
            }));
        }
        ControlFlow::Continue(())
    }
}
