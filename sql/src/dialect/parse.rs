//! Telling statements apart, and what their parsers share.

use datafusion::sql::parser::{CopyToSource, DFParserBuilder, Statement as Planned};
use datafusion::sql::sqlparser::ast::{self, Visit, VisitMut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token};

use super::names::{add_aliases, normalized};
use super::tokens::{is_word, tokens};
use super::{Edit, Statement, TableName, literals, substitute};
use super::{unsound, using};
use crate::error::{Error, Result};

const MAX_NESTING: usize = 100;

/// Parses one statement, whose URLs and placeholders have been [substituted](substitute).
pub(crate) fn parse(text: &str) -> Result<Statement> {
    let mut reader = Reader::new(text)?;
    let statement = match reader.own_statement()? {
        Some(statement) => statement,
        None => return standard(text),
    };
    reader.end().map(|()| statement)
}

/// Parses a condition, and nothing but that.
pub(crate) fn parse_predicate(text: &str) -> Result<ast::Expr> {
    let text = substitute(text, &[])?;
    let mut reader = Reader::new(&text)?;
    let predicate = reader.parser.parse_expr()?;
    reader.end().and_then(|()| prepared(predicate))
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
    using::spell_out_keys(&mut node)?;
    literals::keep_exact(&mut node);
    Ok(node)
}

/// A parser that knows words which are no keywords of its library.
pub(super) struct Reader<'a> {
    pub parser: Parser<'static>,
    text: &'a str,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Result<Self> {
        Ok(Self {
            parser: Parser::new(&GenericDialect)
                .with_recursion_limit(MAX_NESTING)
                .with_tokens_with_locations(tokens(text)?),
            text,
        })
    }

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

    /// Takes these words, if they come next.
    pub fn eat(&mut self, words: &str) -> bool {
        let found = self.sees(words);
        words.split(' ').filter(|_| found).for_each(|_| self.parser.advance_token());
        found
    }

    pub fn sees(&self, words: &str) -> bool {
        words
            .split(' ')
            .enumerate()
            .all(|(at, word)| is_word(&self.parser.peek_nth_token_ref(at).token, word))
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        if self.eat(words) { Ok(()) } else { self.expected(&words.to_uppercase()) }
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        Ok(self.parser.expected_ref(what, self.parser.peek_token_ref())?)
    }

    pub fn is_at_end(&self) -> bool {
        self.parser.peek_token_ref().token == Token::EOF
    }

    fn end(&self) -> Result<()> {
        if self.is_at_end() { Ok(()) } else { self.expected("the end of the statement") }
    }

    pub fn name(&mut self) -> Result<String> {
        Ok(normalized(&self.parser.parse_identifier()?))
    }

    pub fn target(&mut self) -> Result<String> {
        TableName::of_target(&self.parser.parse_object_name(false)?)
    }

    fn table(&mut self) -> Result<String> {
        self.eat("table");
        self.target()
    }

    /// The name of an option, which may have dots in it.
    pub fn key(&mut self) -> Result<String> {
        let parts = self.parser.parse_object_name(false)?.0;
        Ok(Vec::from_iter(parts.iter().filter_map(|part| part.as_ident().map(normalized)))
            .join("."))
    }

    /// A string, a number or a word, as text.
    pub fn value(&mut self) -> Result<String> {
        let sign = if self.parser.consume_token(&Token::Minus) { "-" } else { "" };
        let value = match &self.parser.peek_token_ref().token {
            Token::Number(digits, _) => format!("{sign}{digits}"),
            Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text)
                if sign.is_empty() =>
            {
                text.clone()
            }
            Token::Word(word) if sign.is_empty() => word.value.clone(),
            _ => return self.expected("a value in quotes"),
        };
        self.parser.advance_token();
        Ok(value)
    }

    /// Items between brackets and commas.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parser.expect_token(&Token::LParen)?;
        let mut items = vec![item(self)?];
        while self.parser.consume_token(&Token::Comma) {
            items.push(item(self)?);
        }
        self.parser.expect_token(&Token::RParen)?;
        Ok(items)
    }

    /// The text from the next token on.
    pub fn rest(&self) -> &'a str {
        let Location { line, column } = self.parser.peek_token_ref().span.start;
        let start: usize = self
            .text
            .split_inclusive('\n')
            .take(line.saturating_sub(1) as usize)
            .map(str::len)
            .sum();
        let rest = &self.text[start..];
        rest.char_indices().nth(column.saturating_sub(1) as usize).map_or("", |(at, _)| &rest[at..])
    }
}
