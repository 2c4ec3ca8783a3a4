//! What the parsers of all statements share.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token};

use super::tokens::{is_word, tokens};
use super::{Statement, TableName, normalized, parse};
use crate::error::Result;

pub(super) const MAX_NESTING: usize = 100;

/// A parser that knows words which are no keywords of its library.
pub struct Reader<'a> {
    pub(super) parser: Parser<'static>,
    pub(super) text: &'a str,
}

impl<'a> Reader<'a> {
    /// One at the start of a text.
    pub fn new(text: &'a str) -> Result<Self> {
        Ok(Self {
            parser: Parser::new(&GenericDialect)
                .with_recursion_limit(MAX_NESTING)
                .with_tokens_with_locations(tokens(text)?),
            text,
        })
    }

    /// Takes these words, if they come next.
    pub fn eat(&mut self, words: &str) -> bool {
        let found = self.sees(words);
        words.split(' ').filter(|_| found).for_each(|_| self.parser.advance_token());
        found
    }

    /// Takes a sign, such as `,` or `>=`, if it comes next.
    pub fn eat_sign(&mut self, sign: &str) -> bool {
        let token = &self.parser.peek_token_ref().token;
        let found = !matches!(token, Token::Word(_)) && token.to_string() == sign;
        found.then(|| self.parser.advance_token()).is_some()
    }

    /// Takes an expression, and gives its text.
    pub fn expression(&mut self) -> Result<&'a str> {
        let all = self.rest();
        self.parser.parse_expr()?;
        Ok(all[..all.len() - self.rest().len()].trim_end())
    }

    /// Takes all that is left, and gives its text.
    pub fn take_rest(&mut self) -> &'a str {
        let rest = self.rest();
        while !self.is_at_end() {
            self.parser.advance_token();
        }
        rest
    }

    /// Whether these words come next.
    pub fn sees(&self, words: &str) -> bool {
        words
            .split(' ')
            .enumerate()
            .all(|(at, word)| is_word(&self.parser.peek_nth_token_ref(at).token, word))
    }

    /// Takes these words, which must come next.
    pub fn expect(&mut self, words: &str) -> Result<()> {
        if self.eat(words) { Ok(()) } else { self.expected(&words.to_uppercase()) }
    }

    /// The error that says what should have come next.
    pub fn expected<T>(&self, what: &str) -> Result<T> {
        Ok(self.parser.expected_ref(what, self.parser.peek_token_ref())?)
    }

    /// Whether nothing is left.
    pub fn is_at_end(&self) -> bool {
        self.parser.peek_token_ref().token == Token::EOF
    }

    /// Fails unless nothing is left.
    pub fn end(&self) -> Result<()> {
        if self.is_at_end() { Ok(()) } else { self.expected("the end of the statement") }
    }

    /// A name, in lower case unless it is in quotes.
    pub fn name(&mut self) -> Result<String> {
        Ok(normalized(&self.parser.parse_identifier()?))
    }

    /// The name of something that the statement makes or changes.
    pub fn target(&mut self) -> Result<String> {
        TableName::of_target(&self.parser.parse_object_name(false)?)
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

    /// Takes a query, up to these words and with them, if they come outside any brackets.
    pub fn query_before(&mut self, words: &str) -> Result<Option<&'a str>> {
        let (all, mut depth) = (self.rest(), 0_usize);
        while !self.is_at_end() {
            match self.parser.peek_token_ref().token {
                Token::LParen => depth += 1,
                Token::RParen => depth = depth.saturating_sub(1),
                _ if depth == 0 && self.sees(words) => {
                    let query = all[..all.len() - self.rest().len()].trim_end();
                    let Statement::Query(_) = parse(query)? else {
                        return self.expected("a query before this");
                    };
                    return self.expect(words).map(|()| Some(query));
                }
                _ => {}
            }
            self.parser.advance_token();
        }
        Ok(None)
    }

    /// The text from the next token on.
    pub fn rest(&self) -> &'a str {
        if self.is_at_end() {
            return "";
        }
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
