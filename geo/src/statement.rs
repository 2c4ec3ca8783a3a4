//! The statements that sites add to SQL.

use std::collections::BTreeMap;

use propnet_sql::Error;
use propnet_sql::part::{Existing, Reader};

use crate::Result;
use crate::explain::Asked;
use crate::optimize::Optimizer;
use crate::policy::{Change, Expression, Locations, Mode, locations};
use crate::site::location_named;

#[derive(Debug)]
pub(crate) enum Statement {
    CreateSite(Declaration),
    SetMode {
        site: String,
        mode: Mode,
    },
    Refresh(String),
    DropSite {
        name: String,
        if_exists: bool,
    },
    ShowSites,
    CreatePolicy {
        name: String,
        existing: Existing,
        comment: Option<String>,
        expression: Expression,
    },
    /// The site is that which has the policy, unless it is given.
    ChangePolicy {
        site: Option<String>,
        name: String,
        change: Change,
        if_exists: bool,
    },
    ShowPolicies,
    Explain(Asked, String),
}

#[derive(Debug)]
pub(crate) struct Declaration {
    pub name: String,
    pub existing: Existing,
    pub location: String,
    pub kind: Option<String>,
    pub address: String,
    pub options: BTreeMap<String, String>,
}

/// There is none if the statement is another's.
pub(crate) fn parse(reader: &mut Reader) -> Result<Option<Statement>> {
    Ok(Some(match () {
        () if reader.eat("create site") => create_site(reader, false)?,
        () if reader.eat("create or replace site") => create_site(reader, true)?,
        () if reader.eat("alter site") => alter_site(reader)?,
        () if reader.eat("drop site") => {
            Statement::DropSite { if_exists: reader.eat("if exists"), name: reader.name()? }
        }
        () if reader.eat("show sites") => Statement::ShowSites,
        () if reader.eat("create policy") => create_policy(reader, false)?,
        () if reader.eat("create or replace policy") => create_policy(reader, true)?,
        () if reader.eat("alter policy") => alter_policy(reader)?,
        () if reader.eat("drop policy") => {
            let (if_exists, (site, name)) = (reader.eat("if exists"), policy_name(reader)?);
            Statement::ChangePolicy {
                change: Change::Drop { name: name.clone() },
                site,
                name,
                if_exists,
            }
        }
        () if reader.eat("show policies") => Statement::ShowPolicies,
        () if reader.eat("explain")
            && reader.eat_sign("(")
            && ["optimizer", "format", "analyze"].iter().any(|word| reader.sees(word)) =>
        {
            Statement::Explain(explain(reader)?, reader.take_rest().to_owned())
        }
        () => return Ok(None),
    }))
}

pub(crate) fn mode_named(name: &str) -> Result<Mode> {
    match &*name.to_ascii_lowercase() {
        "strict" => Ok(Mode::Strict),
        "paper" => Ok(Mode::Paper),
        _ => Err(Error::Syntax(format!("a site's mode is strict or paper, not {name}"))),
    }
}

fn create_site(reader: &mut Reader, replaces: bool) -> Result<Statement> {
    let (existing, name) = (reader.existing(replaces)?, reader.name()?);
    if name.is_empty() || name.contains(['.', '#', '*']) || ["system", "public"].contains(&&*name) {
        return Err(Error::Syntax(format!("a site cannot be called {name:?}")));
    }
    reader.expect("at")?;
    let location = location_named(&reader.value()?)?;
    let kind = reader
        .eat("using")
        .then(|| reader.value())
        .transpose()?
        .map(|own| own.to_ascii_lowercase());
    reader.expect("location")?;
    let address = reader.value()?;
    let options = if reader.eat("options") { reader.list(Reader::option)? } else { Vec::new() };
    Ok(Statement::CreateSite(Declaration {
        name,
        existing,
        location,
        kind,
        address,
        options: options.into_iter().collect(),
    }))
}

fn alter_site(reader: &mut Reader) -> Result<Statement> {
    let site = reader.name()?;
    match () {
        () if reader.eat("refresh") => Ok(Statement::Refresh(site)),
        () if reader.eat("set mode") => {
            Ok(Statement::SetMode { site, mode: mode_named(&reader.value()?)? })
        }
        () => reader.expected("SET MODE or REFRESH"),
    }
}

fn create_policy(reader: &mut Reader, replaces: bool) -> Result<Statement> {
    let (existing, name, comment) = (reader.existing(replaces)?, reader.name()?, comment(reader)?);
    reader.expect("as")?;
    Ok(Statement::CreatePolicy { name, existing, comment, expression: Expression::read(reader)? })
}

fn alter_policy(reader: &mut Reader) -> Result<Statement> {
    let (site, name) = policy_name(reader)?;
    let is_on = reader.eat("enable");
    let change = if is_on || reader.eat("disable") {
        let locations = if reader.eat("for") { locations(reader)? } else { Locations::ALL };
        Change::Switch { name: name.clone(), is_on, locations }
    } else {
        let comment = comment(reader)?;
        let text =
            reader.eat("as").then(|| Expression::read(reader)).transpose()?.map(|own| own.text);
        if comment.is_none() && text.is_none() {
            return reader.expected("ENABLE, DISABLE, COMMENT or AS");
        }
        Change::Reword { name: name.clone(), comment, text }
    };
    Ok(Statement::ChangePolicy { site, name, change, if_exists: false })
}

fn policy_name(reader: &mut Reader) -> Result<(Option<String>, String)> {
    let first = reader.name()?;
    Ok(if reader.eat_sign(".") { (Some(first), reader.name()?) } else { (None, first) })
}

fn comment(reader: &mut Reader) -> Result<Option<String>> {
    reader.eat("comment").then(|| reader.value()).transpose()
}

fn explain(reader: &mut Reader) -> Result<Asked> {
    let mut asked = Asked { optimizer: Optimizer::Compliant, is_json: false, analyze: false };
    loop {
        match () {
            () if reader.eat("optimizer none") => asked.optimizer = Optimizer::None,
            () if reader.eat("optimizer traditional") => asked.optimizer = Optimizer::Traditional,
            () if reader.eat("optimizer compliant") => asked.optimizer = Optimizer::Compliant,
            () if reader.eat("format text") => asked.is_json = false,
            () if reader.eat("format json") => asked.is_json = true,
            () if reader.eat("analyze") => asked.analyze = true,
            () => {
                return reader.expected(
                    "OPTIMIZER none, traditional or compliant; FORMAT text or json; or ANALYZE",
                );
            }
        }
        if reader.eat_sign(")") {
            return Ok(asked);
        } else if !reader.eat_sign(",") {
            return reader.expected(", or )");
        }
    }
}
