//! Policy expressions.
//!
//! ```text
//! ship COLUMN, … | * [as aggregates FUNCTION, …] from TABLE [[as] ALIAS], … to LOCATION, … | *
//!     [where CONDITION, …] [group by COLUMN, …] [having count >= N]
//! ```

use std::collections::BTreeSet;

use propnet_sql::Error;
use propnet_sql::part::Reader;

use super::Locations;
use crate::Result;
use crate::site::location_named;

const MAX_BYTES: usize = 64 << 10;
/// Each of its tables is tried on each reading of that in a query.
const MAX_TABLES: usize = 4;

/// One as it is written. Nothing in it has been looked up.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Expression {
    pub text: String,
    pub columns: Vec<Path>,
    pub functions: Option<BTreeSet<String>>,
    /// Each with its alias.
    pub tables: Vec<(Path, Option<String>)>,
    pub to: Locations,
    pub conditions: Vec<String>,
    pub groups: Vec<Path>,
    pub least: u64,
}

/// A name, and what qualifies it. There is no name for `*`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Path {
    pub within: Option<String>,
    pub name: Option<String>,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        let mut reader = Reader::new(text)?;
        Self::read(&mut reader).and_then(|own| reader.end().map(|()| own))
    }

    /// Reads one that goes on to the end of its statement.
    pub fn read(reader: &mut Reader) -> Result<Self> {
        let text = reader.rest().trim_end().to_owned();
        if text.len() > MAX_BYTES {
            return Err(Error::Syntax("a policy may have up to 64 KiB; write several".to_owned()));
        }
        reader.expect("ship")?;
        if reader.sees("from") {
            return reader.expected("the columns to ship, or *");
        }
        let columns = listed(reader, path)?;
        let is_aggregate = reader.eat("as aggregates") || reader.eat("as aggregate");
        let functions = is_aggregate.then(|| listed(reader, Reader::name)).transpose()?;
        reader.expect("from")?;
        let tables = listed(reader, table)?;
        if tables.len() > MAX_TABLES {
            return Err(Error::Syntax("a policy may be on up to four tables".to_owned()));
        }
        reader.expect("to")?;
        let to = locations(reader)?;
        let conditions = clause(reader, "where", |reader| reader.expression().map(str::to_owned))?;
        if !is_aggregate && (reader.sees("group by") || reader.sees("having")) {
            let advice = "GROUP BY and HAVING are for aggregates, as in: ship price as aggregates sum from …";
            return Err(Error::Syntax(advice.to_owned()));
        }
        let groups = clause(reader, "group by", path)?;
        let least = if reader.eat("having") { least(reader)? } else { 0 };
        let functions = functions.map(BTreeSet::from_iter);
        Ok(Self { text, columns, functions, tables, to, conditions, groups, least })
    }
}

pub(crate) fn locations(reader: &mut Reader) -> Result<Locations> {
    if reader.eat_sign("*") {
        return Ok(Locations::ALL);
    } else if reader.sees("where") || reader.sees("group by") {
        return reader.expected("locations, or *");
    }
    let names = listed(reader, |reader| location_named(&reader.name()?))?;
    Ok(Locations::Only(names.into_iter().collect()))
}

fn listed<'a, T>(
    reader: &mut Reader<'a>,
    item: impl Fn(&mut Reader<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut items = vec![item(reader)?];
    while reader.eat_sign(",") {
        items.push(item(reader)?);
    }
    Ok(items)
}

/// The items after some words, if those come.
fn clause<'a, T>(
    reader: &mut Reader<'a>,
    words: &str,
    item: impl Fn(&mut Reader<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    if reader.eat(words) { listed(reader, item) } else { Ok(Vec::new()) }
}

fn path(reader: &mut Reader) -> Result<Path> {
    let part = |reader: &mut Reader| (!reader.eat_sign("*")).then(|| reader.name()).transpose();
    Ok(match part(reader)? {
        within @ Some(_) if reader.eat_sign(".") => Path { within, name: part(reader)? },
        name => Path { within: None, name },
    })
}

fn table(reader: &mut Reader) -> Result<(Path, Option<String>)> {
    let table = path(reader)?;
    if table.name.is_none() {
        return Err(Error::Syntax(
            "a policy names its tables; * is for columns and locations".to_owned(),
        ));
    }
    let has_alias = reader.eat("as")
        || !(reader.sees("to") || reader.is_at_end() || reader.rest().starts_with(','));
    Ok((table, has_alias.then(|| reader.name()).transpose()?))
}

fn least(reader: &mut Reader) -> Result<u64> {
    reader.expect("count")?;
    let is_whole = !reader.eat_sign("(") || (reader.eat_sign("*") && reader.eat_sign(")"));
    if !is_whole || !reader.eat_sign(">=") {
        return reader.expected("count >= N");
    }
    let number = reader.value()?;
    number.parse().map_err(|_| {
        Error::Syntax(format!("a group's least count is a whole number, not {number}"))
    })
}
