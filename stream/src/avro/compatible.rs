//! Whether a reader's schema can read all that a writer's can write, by Avro's rules.
//!
//! Logical types count too: a change of unit is fine, since it is converted, and one of meaning is not.

use std::collections::HashMap;

use super::Schema;
use super::schema::Type;

/// Records can name each other in a chain of any length.
const MAX_DEPTH: usize = 200;

/// The first thing that a reader cannot read, in words.
pub(crate) fn first_misfit(reader: &Schema, writer: &Schema) -> Option<String> {
    Check::new(reader, writer, true).types(&reader.root, &writer.root, "", 0).err()
}

/// The same for a reader of just these of its columns, to whom the names of records mean nothing.
pub(crate) fn misfit_of_fields(
    reader: &Schema,
    writer: &Schema,
    columns: &[usize],
) -> Option<String> {
    Check::new(reader, writer, false)
        .fields(reader.row, writer.row, &|at| columns.contains(&at), "", 0)
        .err()
}

struct Check<'a> {
    reader: &'a Schema,
    writer: &'a Schema,
    minds_names: bool,
    /// Pairs of records. One that is being checked counts as fitting.
    known: HashMap<(usize, usize), Result<(), String>>,
}

impl<'a> Check<'a> {
    fn new(reader: &'a Schema, writer: &'a Schema, minds_names: bool) -> Self {
        Self { reader, writer, minds_names, known: HashMap::new() }
    }

    fn types(
        &mut self,
        read: &Type,
        written: &Type,
        path: &str,
        depth: usize,
    ) -> Result<(), String> {
        let subject =
            if path.is_empty() { "the value".to_owned() } else { format!("field {path}") };
        let differs = || format!("{subject} is written as {written}, and read as {read}");
        match (read, written) {
            _ if depth > MAX_DEPTH => Err(format!("{subject} is nested too deeply")),
            (_, Type::Union(branches)) => branches.iter().try_for_each(|branch| match branch {
                Type::Null => self
                    .types(read, branch, path, depth)
                    .map_err(|_| format!("{subject} may be null, and is read as {read}")),
                _ => self.types(read, branch, path, depth),
            }),
            (Type::Union(branches), _) => match (read.without_null(), written) {
                _ if branches
                    .iter()
                    .any(|branch| self.types(branch, written, path, depth).is_ok()) =>
                {
                    Ok(())
                }
                (Type::Union(_), _) | (_, Type::Null) => Err(differs()),
                (only, _) => self.types(only, written, path, depth),
            },
            (Type::Array(read), Type::Array(written)) | (Type::Map(read), Type::Map(written)) => {
                self.types(read, written, path, depth + 1)
            }
            (Type::Enum(read), Type::Enum(written)) => {
                match written
                    .all
                    .iter()
                    .find(|symbol| read.default.is_none() && !read.all.contains(symbol))
                {
                    Some(symbol) => {
                        Err(format!("{subject} may be {symbol}, which its reader does not know"))
                    }
                    None => Ok(()),
                }
            }
            (&Type::Record(read), &Type::Record(written)) => {
                self.records(read, written, path, depth + 1)
            }
            _ if can_read(read, written) => Ok(()),
            _ => Err(differs()),
        }
    }

    fn records(
        &mut self,
        read: usize,
        written: usize,
        path: &str,
        depth: usize,
    ) -> Result<(), String> {
        let (names, name) =
            (&self.reader.records[read].names, &self.writer.records[written].names[0]);
        if self.minds_names && !names.contains(name) {
            return Err(format!("the record {name} is read as {}", names[0]));
        } else if let Some(known) = self.known.get(&(read, written)) {
            return known.clone();
        }
        self.known.insert((read, written), Ok(()));
        let outcome = self.fields(read, written, &|_| true, path, depth);
        self.known.insert((read, written), outcome.clone());
        outcome
    }

    fn fields(
        &mut self,
        read: usize,
        written: usize,
        is_read: &dyn Fn(usize) -> bool,
        path: &str,
        depth: usize,
    ) -> Result<(), String> {
        let (read, written) = (&self.reader.records[read], &self.writer.records[written]);
        for (at, source) in
            written.sources_for(read).into_iter().enumerate().filter(|(at, _)| is_read(*at))
        {
            let field = &read.fields[at];
            let path = format!("{path}{}{}", if path.is_empty() { "" } else { "." }, field.name);
            match source {
                Some(source) => {
                    self.types(&field.kind, &written.fields[source].kind, &path, depth)?;
                }
                None if field.default.is_some() => {}
                None => {
                    return Err(format!(
                        "field {path} is not written, and its reader has no default for it"
                    ));
                }
            }
        }
        Ok(())
    }
}

fn can_read(read: &Type, written: &Type) -> bool {
    use Type::*;
    match (read, written) {
        (Long | Float | Double, Int) | (Float | Double, Long) | (Double, Float) => true,
        (String, Bytes)
        | (Bytes, String)
        | (Time(_), Time(_))
        | (Wide(_), Wide(_) | Decimal { .. }) => true,
        (Timestamp { is_utc, .. }, Timestamp { is_utc: written, .. }) => is_utc == written,
        (Decimal { precision, scale, .. }, Decimal { precision: digits, scale: places, .. }) => {
            scale >= places && precision - scale >= digits - places
        }
        _ => *read == written.stored() || read.stored() == *written || read == written,
    }
}
