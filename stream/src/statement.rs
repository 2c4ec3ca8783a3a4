//! The statements that streams add to SQL.

use async_trait::async_trait;
use propnet_sql::part::{Command, Existing, Home, Reader};
use propnet_sql::{Error, Output};

use crate::define::{self, Declaration};
use crate::query::{self, Emit};
use crate::settings::Options;
use crate::{Result, Streams};

#[derive(Debug)]
pub(crate) enum Statement {
    CreateStream(Declaration),
    DropStream { name: String, if_exists: bool },
    Import(String),
    ShowStreams,
    Emit(Emit),
    CreateQuery { name: String, existing: Existing, emit: Emit },
    Stop(String),
    Resume(String),
    DropQuery { name: String, if_exists: bool },
    ShowQueries,
}

#[derive(Debug)]
pub(crate) struct Bound(Statement, Streams);

/// There is none if the statement is plain SQL.
pub(crate) fn parse(reader: &mut Reader) -> Result<Option<Statement>> {
    let is_query = ["select", "with", "from"].iter().any(|word| reader.sees(word))
        || reader.rest().starts_with('(');
    Ok(Some(match () {
        () if is_query => return Ok(emit(reader)?.map(Statement::Emit)),
        () if reader.eat("create stream") => create_stream(reader, false)?,
        () if reader.eat("create or replace stream") => create_stream(reader, true)?,
        () if reader.eat("create query") => create_query(reader, false)?,
        () if reader.eat("create or replace query") => create_query(reader, true)?,
        () if reader.eat("drop stream") => {
            Statement::DropStream { if_exists: reader.eat("if exists"), name: reader.target()? }
        }
        () if reader.eat("drop query") => {
            Statement::DropQuery { if_exists: reader.eat("if exists"), name: reader.target()? }
        }
        () if reader.eat("stop query") => Statement::Stop(reader.target()?),
        () if reader.eat("resume query") || reader.eat("start query") => {
            Statement::Resume(reader.target()?)
        }
        () if reader.eat("import streams from") => Statement::Import(reader.target()?),
        () if reader.eat("show streams") => Statement::ShowStreams,
        () if reader.eat("show queries") => Statement::ShowQueries,
        () => return Ok(None),
    }))
}

fn create_stream(reader: &mut Reader, replaces: bool) -> Result<Statement> {
    let (existing, name, columns) =
        (reader.existing(replaces)?, reader.target()?, reader.columns()?);
    let (mut location, mut options) = (None, Options::new());
    while !reader.is_at_end() {
        if reader.eat("using") {
            options.insert("format".to_owned(), reader.value()?.to_ascii_lowercase());
        } else if reader.eat("location") {
            location = Some(reader.value()?);
        } else if !take_options(reader, &mut options)? {
            return reader.expected("USING, LOCATION or OPTIONS");
        }
    }
    let location = location.ok_or_else(|| {
        Error::Syntax(
            "a stream needs a LOCATION: a file, a folder or kafka://CONNECTION/TOPIC".to_owned(),
        )
    })?;
    Ok(Statement::CreateStream(Declaration { name, existing, columns, location, options }))
}

fn create_query(reader: &mut Reader, replaces: bool) -> Result<Statement> {
    let (existing, name) = (reader.existing(replaces)?, reader.target()?);
    reader.expect("as")?;
    match emit(reader)? {
        Some(emit) => Ok(Statement::CreateQuery { name, existing, emit }),
        None => reader.expected("EMIT INTO"),
    }
}

fn emit(reader: &mut Reader) -> Result<Option<Emit>> {
    let Some(query) = reader.query_before("emit into")? else { return Ok(None) };
    let mut emit =
        Emit { query: query.to_owned(), target: reader.target()?, options: Options::new() };
    take_options(reader, &mut emit.options).map(|_| Some(emit))
}

fn take_options(reader: &mut Reader, options: &mut Options) -> Result<bool> {
    let has_any = reader.eat("options") || reader.eat("tblproperties") || reader.eat("with");
    if has_any {
        options.extend(reader.list(Reader::option)?);
    }
    Ok(has_any)
}

impl Statement {
    pub fn on(self, streams: &Streams) -> Bound {
        Bound(self, streams.clone())
    }
}

#[async_trait]
impl Command for Bound {
    async fn run(&self, home: &Home) -> Result<Output> {
        let summary = match &self.0 {
            Statement::ShowStreams => return define::list(home).await,
            Statement::ShowQueries => return query::list(home, false).await,
            Statement::CreateStream(declaration) => define::create(home, declaration).await,
            Statement::DropStream { name, if_exists } => {
                define::remove(home, name, *if_exists).await
            }
            Statement::Import(connection) => define::import(home, connection).await,
            Statement::Emit(emit) => query::run_in_foreground(&self.1, home, emit).await,
            Statement::CreateQuery { name, existing, emit } => {
                query::create(home, name, *existing, emit).await
            }
            Statement::Stop(name) => query::stop(home, name).await,
            Statement::Resume(name) => query::resume(home, name).await,
            Statement::DropQuery { name, if_exists } => query::remove(home, name, *if_exists).await,
        };
        summary.map(Output::done)
    }

    fn only_reads(&self) -> bool {
        matches!(self.0, Statement::ShowStreams | Statement::ShowQueries)
    }
}
