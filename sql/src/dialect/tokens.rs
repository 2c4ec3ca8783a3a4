//! A statement's tokens, checked against the limits and with time travel and windows folded into names.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::names::{AsOf, TableName, name_in};
use super::window::fold_windows;
use crate::error::{Error, Result};

const MAX_BYTES: usize = 16 << 20;

/// Operators in a row make a tree as deep as the row is long, which the parser's own limit does not see.
const MAX_CHAIN: usize = 1000;

pub(super) fn tokens(text: &str) -> Result<Vec<TokenWithSpan>> {
    if text.len() > MAX_BYTES {
        return Err(Error::Syntax(
            "a statement may have up to 16 MiB; load many rows from a file".to_owned(),
        ));
    }
    let mut tokens = Tokenizer::new(&GenericDialect, text)
        .tokenize_with_location()
        .map_err(|error| Error::Syntax(error.to_string()))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    check_chains(&tokens)?;
    fold_windows(fold_time_travel(tokens)?)
}

/// The strings and numbers in a statement.
pub(crate) fn literals_in(text: &str) -> Vec<String> {
    let literal = |token: TokenWithSpan| match token.token {
        Token::SingleQuotedString(text)
        | Token::EscapedStringLiteral(text)
        | Token::Number(text, _) => Some(text),
        Token::DollarQuotedString(quoted) => Some(quoted.value),
        _ => None,
    };
    tokens(text).into_iter().flatten().filter_map(literal).collect()
}

/// A statement without its space, and with its unquoted words in lower case.
pub fn normal_form(text: &str) -> String {
    let written = |token: TokenWithSpan| match token.token {
        Token::Word(word) if word.quote_style.is_none() => word.value.to_ascii_lowercase(),
        other => other.to_string(),
    };
    Vec::from_iter(tokens(text).into_iter().flatten().map(written)).join(" ")
}

pub(super) fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(own) if own.quote_style.is_none() && own.value.eq_ignore_ascii_case(word))
}

fn check_chains(tokens: &[TokenWithSpan]) -> Result<()> {
    use Keyword::{
        AND, AT, BETWEEN, COLLATE, EXCEPT, ILIKE, IN, INTERSECT, IS, JOIN, LIKE, OR, UNION, WHEN,
        XOR,
    };
    // For each open bracket: the links of the current expression, and those between queries.
    let (mut levels, mut depth) = (vec![[0, 0]], 0);
    for TokenWithSpan { token, .. } in tokens {
        let is_outermost = levels.len() == 1;
        let Some([operators, queries]) = levels.last_mut() else { break };
        match token {
            Token::LParen | Token::LBracket => levels.push([0, 0]),
            Token::RParen | Token::RBracket if !is_outermost => {
                depth -= levels.pop().map_or(0, |level| level.iter().sum());
                if let (Token::RBracket, Some([operators, _])) = (token, levels.last_mut()) {
                    (*operators, depth) = (*operators + 1, depth + 1);
                }
            }
            Token::Comma => depth -= std::mem::take(operators),
            Token::Word(word) => match word.keyword {
                WHEN => depth -= std::mem::take(operators),
                UNION | INTERSECT | EXCEPT | JOIN => {
                    (*queries, depth) = (*queries + 1, depth + 1 - std::mem::take(operators));
                }
                AND | OR | XOR | IS | IN | LIKE | ILIKE | BETWEEN | AT | COLLATE => {
                    (*operators, depth) = (*operators + 1, depth + 1);
                }
                _ => {}
            },
            Token::Number(..) | Token::SingleQuotedString(_) | Token::Period => {}
            _ => (*operators, depth) = (*operators + 1, depth + 1),
        }
        if depth > MAX_CHAIN {
            return Err(Error::Syntax(
                "an expression or a query has over 1,000 operators in a row; use IN, or a table"
                    .to_owned(),
            ));
        }
    }
    Ok(())
}

/// Makes `t VERSION AS OF 3` one name, which the planner then asks for like any other.
fn fold_time_travel(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let mut folded = Vec::<TokenWithSpan>::with_capacity(tokens.len());
    for token in tokens {
        let ends_with = |words: &[&str]| {
            let start = folded.len().checked_sub(words.len() + 1)?;
            folded[start + 1..]
                .iter()
                .zip(words)
                .all(|(own, word)| is_word(&own.token, word))
                .then_some(start)
        };
        let by_time = ends_with(&["timestamp", "as", "of"])
            .or_else(|| ends_with(&["timestamp", "as", "of", "timestamp"]));
        let (start, as_of) = match (&token.token, ends_with(&["version", "as", "of"]), by_time) {
            (Token::Number(digits, _), Some(start), _) if let Ok(version) = digits.parse() => {
                (start, AsOf::Version(version))
            }
            (Token::SingleQuotedString(time), _, Some(start)) => (start, AsOf::Time(time.clone())),
            (_, Some(_), _) => {
                return Err(Error::Syntax(
                    "VERSION AS OF takes a number; see SHOW VERSIONS".to_owned(),
                ));
            }
            (other, _, Some(_)) if !is_word(other, "timestamp") => {
                return Err(Error::Syntax(
                    "TIMESTAMP AS OF takes a time in quotes, such as '2026-01-31 12:00:00Z'"
                        .to_owned(),
                ));
            }
            _ => {
                folded.push(token);
                continue;
            }
        };
        folded.truncate(start + 1);
        let name = name_in(&folded[start].token)
            .ok_or_else(|| Error::Syntax("AS OF follows the name of a lake table".to_owned()))?;
        folded[start].token = Token::make_word(
            &TableName { name, as_of: Some(as_of), grid: None }.encode(),
            Some('"'),
        );
    }
    Ok(folded)
}
