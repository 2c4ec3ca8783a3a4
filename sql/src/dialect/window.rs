//! The clause `WINDOW TUMBLING (…)` or `WINDOW HOPPING (…)` after a stream. It is folded into the
//! stream's name, which the planner then asks for like any other.

use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::names::{TableName, name_in};
use super::tokens::is_word;
use crate::error::{Error, Result};
use crate::window::{Grid, Unit};

/// All but the first two are only known so that they get a helpful refusal.
const KINDS: [&str; 6] = ["tumbling", "hopping", "tumble", "hop", "sliding", "session"];

pub(super) fn fold_windows(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let mut folded = Vec::<TokenWithSpan>::with_capacity(tokens.len());
    let mut tokens = tokens.into_iter();
    while let Some(token) = tokens.next() {
        let is_clause = token.token == Token::LParen
            && matches!(&folded[..], [.., window, kind] if is_word(&window.token, "window")
                && KINDS.iter().any(|own| is_word(&kind.token, own)));
        if !is_clause {
            folded.push(token);
            continue;
        }
        let kind = folded.split_off(folded.len() - 2).into_iter().skip(1);
        let mut words = Vec::new();
        for TokenWithSpan { token, .. } in kind.chain(tokens.by_ref()) {
            words.push(token.to_string().to_ascii_lowercase());
            if token == Token::RParen {
                break;
            }
        }
        attach(&mut folded, grid(&Vec::from_iter(words.iter().map(String::as_str)))?)?;
    }
    Ok(folded)
}

fn grid(words: &[&str]) -> Result<Grid> {
    let ((unit, size), (other, advance)) = match *words {
        ["tumbling", "size", count, unit, ")"] => (length(count, unit)?, length(count, unit)?),
        ["hopping", "size", count, unit, ",", "advance", "by", step, its_unit, ")"] => {
            (length(count, unit)?, length(step, its_unit)?)
        }
        _ => {
            return Err(syntax(
                "windows are TUMBLING (SIZE 1 MINUTE), or HOPPING (SIZE 1 HOUR, ADVANCE BY 10 MINUTES)",
            ));
        }
    };
    if unit != other {
        return Err(syntax("a window's size and its advance are both times, or both ROWS"));
    }
    Grid::new(unit, size, advance)
}

fn length(count: &str, unit: &str) -> Result<(Unit, i64)> {
    let (unit, each) = match unit.strip_suffix('s').unwrap_or(unit) {
        "row" => (Unit::Rows, 1),
        "millisecond" => (Unit::Micros, 1_000),
        "second" => (Unit::Micros, 1_000_000),
        "minute" => (Unit::Micros, 60_000_000),
        "hour" => (Unit::Micros, 3_600_000_000),
        "day" => (Unit::Micros, 86_400_000_000),
        _ => {
            return Err(syntax(
                "a window is measured in MILLISECONDS, SECONDS, MINUTES, HOURS, DAYS or ROWS",
            ));
        }
    };
    let count: i64 = count.parse().map_err(|_| syntax("a window's length is a whole number"))?;
    Ok((unit, count.saturating_mul(each)))
}

/// Gives windows to the table that some tokens end with. It may have an alias.
fn attach(tokens: &mut [TokenWithSpan], grid: Grid) -> Result<()> {
    let leads_to_a_table = |before: &[TokenWithSpan]| match before {
        [.., schema, last] if last.token == Token::Period => is_word(&schema.token, "public"),
        [.., last] => {
            matches!(last.token, Token::Comma | Token::LParen)
                || ["from", "join"].iter().any(|word| is_word(&last.token, word))
        }
        [] => false,
    };
    let found = (tokens.len().saturating_sub(3)..tokens.len()).rev().find_map(|at| {
        let is_alias = tokens[at + 1..].iter().all(|own| matches!(own.token, Token::Word(_)));
        let name = match &tokens[at].token {
            Token::SingleQuotedString(url) => Some(url.clone()),
            other => name_in(other),
        };
        name.filter(|_| is_alias && leads_to_a_table(&tokens[..at])).map(|name| (at, name))
    });
    let (at, name) = found.ok_or_else(|| syntax("WINDOW follows the name of a stream"))?;
    let TableName { name, as_of: None, grid: None } = TableName::decode(&name) else {
        return Err(syntax("a stream has one WINDOW, and no versions"));
    };
    let name = TableName { name, as_of: None, grid: Some(grid) };
    tokens[at].token = Token::make_word(&name.encode(), Some('"'));
    Ok(())
}

fn syntax(cause: &str) -> Error {
    Error::Syntax(cause.to_owned())
}
