//! `SHOW`, `DESCRIBE`, `VACUUM` and `SET`.

use std::time::Duration;

use datafusion::sql::sqlparser::tokenizer::Token;

use super::{Reader, parse};
use super::{Show, Statement};
use crate::error::{Error, Result};

const TIME_ZONE: &str = "datafusion.execution.time_zone";

impl Reader<'_> {
    pub(super) fn show(&mut self) -> Result<Show> {
        Ok(match () {
            () if self.eat("tables") => Show::Tables,
            () if self.eat("connections") => Show::Connections,
            () if self.eat("versions") => Show::Versions(self.target()?),
            () if self.eat("tblproperties") => Show::Properties(self.target()?),
            () if self.eat("columns from") || self.eat("columns in") => self.describe()?,
            () if self.eat("all") => Show::Setting(None),
            () if self.sees("datafusion") || self.sees("time zone") || self.sees("timezone") => {
                Show::Setting(Some(self.setting_key()?))
            }
            () => {
                return self.expected(
                    "TABLES, VERSIONS, COLUMNS FROM, TBLPROPERTIES, CONNECTIONS, ALL or a setting",
                );
            }
        })
    }

    pub(super) fn describe(&mut self) -> Result<Show> {
        if self.parser.peek_nth_token_ref(1).token != Token::EOF && self.eat("detail") {
            return Ok(Show::Detail(self.target()?));
        }
        self.eat("table");
        if self.is_at_end() {
            return self.expected("a table, a file or a query");
        }
        let is_query = ["select", "with", "values"].iter().any(|word| self.sees(word));
        let rest = self.take_rest();
        let query = if is_query { rest.to_owned() } else { format!("SELECT * FROM {rest}") };
        match parse(&query)? {
            Statement::Query(query) => Ok(Show::Columns(query)),
            _ => Err(Error::Syntax("DESCRIBE takes a table, a file or a query".to_owned())),
        }
    }

    pub(super) fn vacuum(&mut self) -> Result<Statement> {
        let is_for_all = self.is_at_end() || self.sees("retain") || self.sees("dry run");
        let (table, mut age) = (if is_for_all { None } else { Some(self.target()?) }, None);
        if self.eat("retain") {
            let count = self.parser.parse_literal_uint()?;
            let units = [("second", 1), ("minute", 60), ("hour", 3600), ("day", 86_400)];
            let unit =
                units.into_iter().find(|(word, _)| self.eat(word) || self.eat(&format!("{word}s")));
            let Some((_, seconds)) = unit else { return self.expected("HOURS or DAYS") };
            age = Some(Duration::from_secs(count.saturating_mul(seconds)));
        }
        Ok(Statement::Vacuum { table, age, dry_run: self.eat("dry run") })
    }

    pub(super) fn set(&mut self) -> Result<Statement> {
        let key = self.setting_key()?;
        let _ = self.parser.consume_token(&Token::Eq) || self.eat("to");
        Ok(Statement::Set { key, value: Some(self.value()?) })
    }

    fn setting_key(&mut self) -> Result<String> {
        if self.eat("time zone") || self.eat("timezone") {
            Ok(TIME_ZONE.to_owned())
        } else {
            self.key()
        }
    }
}
