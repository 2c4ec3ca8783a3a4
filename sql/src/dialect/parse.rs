//! Telling statements apart.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::sql::parser::{CopyToSource, DFParserBuilder, Statement as Planned};
use datafusion::sql::sqlparser::ast::{self, Visit, VisitMut};
use datafusion::sql::sqlparser::dialect::GenericDialect;

use super::names::{add_aliases, normalized};
use super::reader::MAX_NESTING;
use super::tokens::tokens;
use super::{Edit, Reader, Statement, literals, substitute};
use super::{per_window, unsound, using};
use crate::error::{Error, Result};
use crate::part::Part;

/// Parses one statement, whose URLs and placeholders have been [substituted](substitute).
pub(crate) fn parse(text: &str) -> Result<Statement> {
    let mut reader = Reader::new(text)?;
    let statement = match reader.own_statement()? {
        Some(statement) => statement,
        None => return standard(text),
    };
    reader.end().map(|()| statement)
}

/// The same, but that each of some parts is asked first whether the statement is its own.
pub(crate) fn parse_with(parts: &[Arc<dyn Part>], text: &str) -> Result<Statement> {
    for part in parts {
        let mut reader = Reader::new(text)?;
        if let Some(command) = part.parse(&mut reader)? {
            return reader.end().map(|()| Statement::Other(command));
        }
    }
    parse(text)
}

/// Parses a condition, and nothing but that.
pub fn parse_predicate(text: &str) -> Result<ast::Expr> {
    let text = substitute(text, &[])?;
    let mut reader = Reader::new(&text)?;
    let predicate = reader.parser.parse_expr()?;
    reader.end().and_then(|()| prepared(predicate))
}

/// The names in a condition that may be those of columns.
pub(crate) fn columns_in(predicate: &str) -> Result<HashSet<String>> {
    let mut names = HashSet::new();
    let _ = ast::visit_expressions(&parse_predicate(predicate)?, |expression| {
        match expression {
            ast::Expr::Identifier(name) => names.extend([normalized(name)]),
            ast::Expr::CompoundIdentifier(parts) => names.extend(parts.iter().map(normalized)),
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    Ok(names)
}

fn standard(text: &str) -> Result<Statement> {
    let mut parser = DFParserBuilder::new(tokens(text)?)
        .with_dialect(&GenericDialect)
        .with_recursion_limit(MAX_NESTING)
        .build()?;
    let statement = parser.parse_statement()?;
    Reader { parser: parser.parser, text }.end()?;
    let Planned::Statement(plain) = statement else {
        return query(statement).map(Statement::Query);
    };
    Ok(Statement::Edit(match *plain {
        ast::Statement::Insert(insert) => Edit::Insert(prepared(insert)?.into()),
        ast::Statement::Update(update) => Edit::Update(prepared(update)?.into()),
        ast::Statement::Delete(delete) => Edit::Delete(prepared(delete)?.into()),
        ast::Statement::Merge(merge) => Edit::Merge(prepared(merge)?.into()),
        other => return query(Planned::Statement(other.into())).map(Statement::Query),
    }))
}

fn query(statement: Planned) -> Result<Planned> {
    match statement {
        Planned::Statement(plain) => match *plain {
            ast::Statement::Query(query) => {
                Ok(Planned::Statement(ast::Statement::Query(prepared(query)?).into()))
            }
            ast::Statement::StartTransaction { .. }
            | ast::Statement::Commit { .. }
            | ast::Statement::Rollback { .. } => Err(Error::Syntax(
                "each statement is a transaction of its own; MERGE makes several changes at once"
                    .to_owned(),
            )),
            other => {
                let start = Vec::from_iter(other.to_string().split(' ').take(2).map(str::to_owned))
                    .join(" ");
                Err(Error::Syntax(format!("{start} is not supported here")))
            }
        },
        Planned::Explain(mut explain) => {
            *explain.statement = query(*explain.statement)?;
            Ok(Planned::Explain(explain))
        }
        Planned::CopyTo(mut copy) => {
            if let CopyToSource::Query(source) = copy.source {
                copy.source = CopyToSource::Query(prepared(source)?);
            }
            Ok(Planned::CopyTo(copy))
        }
        _ => Err(Error::Syntax("this statement is not supported here".to_owned())),
    }
}

pub(super) fn prepared<N: Visit + VisitMut>(mut node: N) -> Result<N> {
    unsound::check_syntax(&node)?;
    add_aliases(&mut node);
    per_window::keep_within_windows(&mut node)?;
    using::spell_out_keys(&mut node)?;
    literals::keep_exact(&mut node);
    Ok(node)
}

impl Reader<'_> {
    fn own_statement(&mut self) -> Result<Option<Statement>> {
        Ok(Some(match () {
            () if self.eat("create") => self.create()?,
            () if self.eat("alter table") => self.alter()?,
            () if self.eat("drop") => self.drop()?,
            () if self.eat("show") => Statement::Show(self.show()?),
            () if self.eat("describe") || self.eat("desc") => Statement::Show(self.describe()?),
            () if self.eat("optimize") => Statement::Optimize(self.table()?),
            () if self.eat("truncate") => Statement::Edit(Edit::Truncate(self.table()?)),
            () if self.eat("vacuum") => self.vacuum()?,
            () if self.eat("set") => self.set()?,
            () if self.eat("reset") => Statement::Set { key: self.key()?, value: None },
            () => return Ok(None),
        }))
    }

    fn table(&mut self) -> Result<String> {
        self.eat("table");
        self.target()
    }
}
