//! The commands that write and read values.

use std::io::{self, IsTerminal, Read, Write};

use propnet::kv::{Batch, Column, Error, Resource, Scan, Store};

use super::Outcome;
use super::arguments::{Get, Put, Range};
use super::fields::{self, Cell, OF_COLUMN};
use crate::failure::Failure;
use crate::output::{Format, printable, warn};

/// The store's limit on a value.
const MAX_INPUT: usize = 1 << 20;

pub fn put(
    store: &Store,
    Put { resource, value, and, ttl, marker, .. }: Put,
    format: Format,
) -> Outcome {
    let mut batch = Batch::new();
    let value = value.map_or_else(read_input, |value| Ok(value.into_encoded_bytes()))?;
    let others = and.as_chunks().0.iter().map(|[resource, value]| (resource, value.as_bytes()));
    for (resource, value) in [(&resource, &value[..])].into_iter().chain(others) {
        batch = match ttl {
            Some(ttl) => batch.put_for(&resource.parse()?, value, ttl),
            None => batch.put(&resource.parse()?, value),
        };
    }
    let written = marked(store, marker.as_deref()).apply(batch)?;
    for write in written.iter().filter(|write| marker.is_some() && !write.recorded) {
        warn(&format!("no policy records the write to {}, so it has no marker", write.resource));
    }
    if format == Format::Table {
        return Ok(());
    }
    let rows = written
        .iter()
        .map(|own| Ok([Cell::of(&own.resource), Cell::of(own.version), Cell::Count(own.revision)]));
    fields::print(format, ["resource", "version", "revision"], rows)
}

fn read_input() -> Result<Vec<u8>, Failure> {
    let mut value = Vec::new();
    let read = io::stdin().take(MAX_INPUT as u64 + 1).read_to_end(&mut value);
    match read.map_err(|error| Error::Unavailable(format!("cannot read the value: {error}")))? {
        ..=MAX_INPUT => Ok(value),
        _ => Err(Failure::Usage(format!("the limit of a value is {MAX_INPUT} bytes"))),
    }
}

pub fn get(
    store: &Store,
    Get { resource, as_of, details, raw, range }: Get,
    format: Format,
) -> Outcome {
    let resource: Resource = resource.parse()?;
    let is_column = resource.column_name().is_some();
    let columns: Box<dyn Iterator<Item = Result<Column, Error>>> = match as_of {
        Some(then) => {
            let past = store.as_of(&resource, then)?;
            for unknown in &past.unknown {
                let doubt = format!(
                    "there is no telling what {unknown} was then: no policy recorded a later write"
                );
                if is_column {
                    return Err(Error::Refused(doubt).into());
                }
                warn(&doubt);
            }
            Box::new(past.columns.into_iter().map(Ok))
        }
        None if is_column => Box::new(store.get(&resource)?.map(Ok).into_iter()),
        None => Box::new(store.scan(&range.of(resource.clone())?).limit(range.most())),
    };
    let mut columns = columns.peekable();
    match columns.peek() {
        None if is_column => Err(Failure::NoValue(resource)),
        Some(Ok(column)) if is_column && !details => Ok(print_bare(&column.value, raw)?),
        _ => {
            fields::print(format, OF_COLUMN, columns.map(|column| Ok(fields::of_column(&column?))))
        }
    }
}

fn print_bare(value: &[u8], is_raw: bool) -> io::Result<()> {
    let mut out = io::stdout();
    if is_raw {
        out.write_all(value)?;
    } else if out.is_terminal() {
        let text = String::from_utf8_lossy(value);
        text.split('\n').try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    } else {
        out.write_all(&[value, b"\n"].concat())?;
    }
    out.flush()
}

pub fn delete(store: &Store, resource: &Resource, marker: Option<String>) -> Outcome {
    if marked(store, marker.as_deref()).delete(resource)? == 0 {
        warn(&format!("{resource} has no value"));
    }
    Ok(())
}

pub fn create(store: &Store, resource: &Resource) -> Outcome {
    if !store.create(resource)? {
        warn(&format!("{resource} is there already"));
    }
    Ok(())
}

pub fn remove(store: &Store, resource: &Resource) -> Outcome {
    let missing = || Error::Refused(format!("there is no {resource}")).into();
    store.remove(resource)?.then_some(()).ok_or_else(missing)
}

pub fn list(store: &Store, resource: Resource, range: Range, format: Format) -> Outcome {
    let row =
        |own: Resource| [Cell::Text(fields::last_name(&own).map(String::from)), Cell::of(&own)];
    let names = store.list(&range.of(resource)?).limit(range.most());
    fields::print(format, ["name", "resource"], names.map(|own| own.map(row)))
}

fn marked(store: &Store, marker: Option<&str>) -> Store {
    marker.map_or_else(|| store.clone(), |marker| store.marked(marker))
}

impl Range {
    fn of(&self, resource: Resource) -> Result<Scan, Failure> {
        let scan = self.prefix.iter().fold(Scan::of(resource), Scan::prefix);
        let after = self.after.as_deref().map(str::parse).transpose()?;
        Ok(after.into_iter().fold(scan, Scan::after))
    }

    fn most(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }
}
