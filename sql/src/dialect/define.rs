//! `CREATE`, `ALTER` and `DROP`.

use datafusion::sql::sqlparser::ast::ColumnOption;
use datafusion::sql::sqlparser::tokenizer::Token;
use propnet_lake::{Alteration, Partitioning, Position};

use super::Reader;
use super::parse::prepared;
use super::{Action, ColumnDefinition, CreateTable, Existing, Kind, Statement, normalized};
use crate::connection::{Connection, Setting, is_secret};
use crate::error::{Error, Result};

impl Reader<'_> {
    pub(super) fn create(&mut self) -> Result<Statement> {
        let replaces = self.eat("or replace");
        self.eat("external");
        let kind = self.kind()?;
        let existing = self.existing(replaces)?;
        let name = self.target()?;
        match kind {
            Kind::Table => {
                self.create_table(CreateTable { name, existing, ..CreateTable::default() })
            }
            Kind::View => {
                self.expect("as")?;
                let sql = self.rest().to_owned();
                self.parser.parse_query()?;
                Ok(Statement::CreateView { name, existing, sql })
            }
            Kind::Connection => {
                self.expect("type")?;
                let kind = self.name()?;
                self.expect("options")?;
                // The parser's own message would quote what it has found, which may be a secret.
                let settings = self.list(Self::setting).map_err(|_| {
                    Error::Syntax("a connection's options are written (name 'value', name ENV 'VARIABLE', name FILE 'path')".to_owned())
                })?;
                Ok(Statement::CreateConnection {
                    name,
                    existing,
                    connection: Connection::new(&kind, settings)?,
                })
            }
        }
    }

    pub(super) fn drop(&mut self) -> Result<Statement> {
        let (kind, if_exists) = (self.kind()?, self.eat("if exists"));
        let mut names = vec![self.target()?];
        while self.parser.consume_token(&Token::Comma) {
            names.push(self.target()?);
        }
        Ok(Statement::Drop { kind, names, if_exists })
    }

    pub(super) fn alter(&mut self) -> Result<Statement> {
        let (table, mut actions) = (self.target()?, Vec::new());
        loop {
            self.action(&mut actions)?;
            if !self.parser.consume_token(&Token::Comma) {
                return Ok(Statement::Alter { table, actions });
            }
        }
    }

    /// Takes `IF NOT EXISTS`, if that comes next. `replaces` is whether `OR REPLACE` has come before.
    pub fn existing(&mut self, replaces: bool) -> Result<Existing> {
        match (replaces, self.eat("if not exists")) {
            (true, true) => {
                Err(Error::Syntax("say OR REPLACE or IF NOT EXISTS, not both".to_owned()))
            }
            (true, false) => Ok(Existing::Replace),
            (false, true) => Ok(Existing::Keep),
            (false, false) => Ok(Existing::Fail),
        }
    }

    /// The columns in brackets, if any come next.
    pub fn columns(&mut self) -> Result<Vec<ColumnDefinition>> {
        match self.parser.peek_token_ref().token {
            Token::LParen => self.list(Self::column),
            _ => Ok(Vec::new()),
        }
    }

    fn kind(&mut self) -> Result<Kind> {
        let kinds =
            [("table", Kind::Table), ("view", Kind::View), ("connection", Kind::Connection)];
        let found = kinds.into_iter().find(|(word, _)| self.eat(word));
        found.map_or_else(|| self.expected("TABLE, VIEW or CONNECTION"), |(_, kind)| Ok(kind))
    }

    fn create_table(&mut self, mut table: CreateTable) -> Result<Statement> {
        table.columns = self.columns()?;
        while !self.is_at_end() && table.query.is_none() {
            if self.eat("using") || self.eat("stored as") {
                table.format = Some(self.value()?.to_ascii_lowercase());
            } else if self.eat("location") {
                table.location = Some(self.parser.parse_literal_string()?);
            } else if self.eat("partitioned by") || self.eat("partition by") {
                table.partitioning = self.list(Self::partitioning)?;
            } else if self.eat("options") || self.eat("tblproperties") || self.eat("with") {
                table.options.extend(self.list(Self::option)?);
            } else if self.eat("as") {
                table.query = Some(prepared(self.parser.parse_query()?)?);
            } else {
                return self.expected("AS, USING, LOCATION, PARTITIONED BY or OPTIONS");
            }
        }
        Ok(Statement::CreateTable(table.into()))
    }

    fn column(&mut self) -> Result<ColumnDefinition> {
        let unkept = |what: &str| {
            Error::Syntax(format!(
                "lake tables keep NOT NULL, but no defaults, keys or checks; leave out {what}"
            ))
        };
        if let Some(words) =
            ["primary key", "foreign key", "constraint"].into_iter().find(|words| self.sees(words))
        {
            return Err(unkept(&words.to_uppercase()));
        }
        let column = self.parser.parse_column_def()?;
        let mut required = false;
        for option in column.options {
            match option.option {
                ColumnOption::NotNull => required = true,
                ColumnOption::Null => {}
                other => return Err(unkept(&other.to_string())),
            }
        }
        Ok(ColumnDefinition {
            name: normalized(&column.name),
            kind: column.data_type.to_string(),
            required,
        })
    }

    /// `c`, `day(c)` or `bucket(16, c)`.
    fn partitioning(&mut self) -> Result<Partitioning> {
        let name = self.name()?;
        if !self.parser.consume_token(&Token::LParen) {
            return Ok(Partitioning { column: name, transform: "identity".to_owned() });
        }
        let mut transform = name.trim_end_matches('s').to_owned();
        if matches!(self.parser.peek_token_ref().token, Token::Number(..)) {
            transform = format!("{transform}[{}]", self.parser.parse_literal_uint()?);
            self.parser.expect_token(&Token::Comma)?;
        }
        let column = self.name()?;
        self.parser.expect_token(&Token::RParen)?;
        Ok(Partitioning { column, transform })
    }

    /// A name and its value, which must be no secret.
    pub fn option(&mut self) -> Result<(String, String)> {
        let key = self.key()?;
        let _ = self.parser.consume_token(&Token::Eq);
        let value = self.value()?;
        if is_secret(&key, &value) {
            return Err(Error::Syntax(format!(
                "a secret is never stored; give {key} to CREATE CONNECTION, by ENV or FILE"
            )));
        }
        Ok((key, value))
    }

    fn setting(&mut self) -> Result<(String, Setting)> {
        let key = self.key()?;
        let _ = self.parser.consume_token(&Token::Eq);
        let kind: fn(String) -> Setting = match () {
            () if self.eat("env") => Setting::Env,
            () if self.eat("file") => Setting::File,
            () => Setting::Text,
        };
        Ok((key, kind(self.value()?)))
    }

    fn action(&mut self, actions: &mut Vec<Action>) -> Result<()> {
        let action = if self.eat("add") {
            self.eat("column");
            let (if_missing, column) = (self.eat("if not exists"), self.column()?);
            let moved = self
                .position()?
                .map(|position| Action::Plain(Alteration::Move(column.name.clone(), position)));
            actions.extend([Action::Add { column, if_missing }].into_iter().chain(moved));
            return Ok(());
        } else if self.eat("drop") {
            self.eat("column");
            Action::Drop { if_exists: self.eat("if exists"), column: self.name()? }
        } else if self.eat("rename to") {
            Action::Rename(self.target()?)
        } else if self.eat("rename") {
            self.eat("column");
            let column = self.name()?;
            self.expect("to")?;
            Action::Plain(Alteration::Rename(column, self.name()?))
        } else if self.eat("alter") {
            self.eat("column");
            self.alter_column()?
        } else if self.eat("set tblproperties") || self.eat("set options") || self.eat("set") {
            let set = self.list(Self::option)?.into_iter();
            actions.extend(
                set.map(|(key, value)| Action::Plain(Alteration::Property(key, Some(value)))),
            );
            return Ok(());
        } else if self.eat("unset tblproperties") {
            actions.extend(
                self.list(Self::key)?
                    .into_iter()
                    .map(|key| Action::Plain(Alteration::Property(key, None))),
            );
            return Ok(());
        } else {
            return self.expected("ADD, DROP, RENAME, ALTER COLUMN or SET TBLPROPERTIES");
        };
        actions.push(action);
        Ok(())
    }

    fn alter_column(&mut self) -> Result<Action> {
        let column = self.name()?;
        if let Some(position) = self.position()? {
            return Ok(Action::Plain(Alteration::Move(column, position)));
        } else if self.eat("drop not null") {
            return Ok(Action::Plain(Alteration::AllowNulls(column)));
        } else if !self.eat("type") && !self.eat("set data type") {
            return self.expected("TYPE, FIRST, AFTER or DROP NOT NULL");
        }
        let (kind, mut on_error) = (self.parser.parse_data_type()?.to_string(), None);
        if self.eat("default") {
            let _ = self.eat("date") || self.eat("timestamp");
            on_error = Some(if self.eat("null") { None } else { Some(self.value()?) });
            self.expect("on error")?;
        }
        Ok(Action::Retype { column, kind, on_error })
    }

    fn position(&mut self) -> Result<Option<Position>> {
        Ok(match () {
            () if self.eat("first") => Some(Position::First),
            () if self.eat("after") => Some(Position::After(self.name()?)),
            () => None,
        })
    }
}
