//! Which files a path names, in which format, and what their folders say of them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use glob::{MatchOptions, Pattern};
use percent_encoding::percent_decode_str;
use propnet_lake::{Entry, External, Location};

use super::bytes::{COMPRESSIONS, Opener};
use super::{Format, Source};
use crate::error::{Error, Result};
use crate::output::counted;
use crate::session::{Session, blocking};

/// The folder above a URL's first wildcard, if it has any.
pub(super) fn folder_of(url: &str) -> Option<&str> {
    Some(url[..url.find(['*', '?'])?].rsplit_once('/')?.0)
}

pub(super) fn matches(pattern: &str, url: &str) -> bool {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    folder_of(pattern).is_some_and(|folder| {
        let below = Pattern::new(&pattern[folder.len()..]).ok().zip(url.strip_prefix(folder));
        below.is_some_and(|(pattern, below)| pattern.matches_with(below, options))
    })
}

/// All files that a source names, and the folder that they were looked for in.
async fn all_of(session: &Session, source: &Source) -> Result<(Location, Vec<Entry>)> {
    let (storage, location) = (session.engine.storage(), Location::parse(&source.url)?);
    let files = storage.list(&location).await?;
    let Some(folder) = folder_of(&source.url).filter(|_| files.is_empty()) else {
        return Ok((location, files));
    };
    let root = Location::parse(folder)?;
    let mut files = storage.list(&root).await?;
    files.retain(|file| matches(&source.url, file.location.url()));
    Ok((root, files))
}

/// Those of them that are not hidden.
pub(crate) async fn visible(session: &Session, source: &Source) -> Result<Vec<Entry>> {
    let (root, mut files) = all_of(session, source).await?;
    files.retain(|file| !is_hidden(file, &root));
    Ok(files)
}

/// Office keeps a file's lock beside it, under a name that starts with `~$`.
fn is_hidden(file: &Entry, root: &Location) -> bool {
    below(file, root)
        .split('/')
        .any(|part| part.starts_with(['.', '_']) && !part.contains('=') || part.starts_with("~$"))
}

/// A source's format and files. For an Iceberg table, that is its latest metadata file.
pub(super) async fn list(session: &Session, source: &Source) -> Result<(Format, Vec<Entry>)> {
    let (location, (root, mut files)) =
        (Location::parse(&source.url)?, all_of(session, source).await?);
    if matches!(source.format, None | Some(Format::Iceberg)) {
        match External::metadata_among(&root, &files) {
            Some(metadata) => return Ok((Format::Iceberg, vec![metadata.clone()])),
            None if source.format.is_some() => {
                return Err(Error::file(&location, "it has no metadata of an Iceberg table"));
            }
            None => {}
        }
    }
    if files.iter().any(|file| below(file, &root).starts_with("_delta_log/")) {
        return Err(Error::file(
            &location,
            "it is a Delta table, which cannot be read; its Parquet files alone would give wrong rows",
        ));
    }
    files.retain(|file| !is_hidden(file, &root));
    let Some(first) = files.first().cloned() else {
        let cause = if location.path().is_some_and(|path| path.is_dir()) {
            "it has no files"
        } else {
            "there is no such file or folder"
        };
        return Err(Error::file(&location, cause));
    };
    let named = BTreeSet::from_iter(files.iter().filter_map(|file| by_extension(&file.location)));
    let format = match (source.format, Vec::from_iter(&named).as_slice()) {
        (Some(format), _) | (None, &[&format]) => format,
        (None, []) => by_content(session, first).await?,
        (None, several) => {
            let names = Vec::from_iter(several.iter().map(|format| format.name())).join(" and ");
            let cause = format!(
                "it has {names} files; choose by a wildcard such as *.{}, or by CREATE TABLE … USING",
                several[0].name()
            );
            return Err(Error::file(&location, cause));
        }
    };
    let (files, others): (Vec<_>, _) = files
        .into_iter()
        .partition(|file| !named.contains(&format) || by_extension(&file.location) == Some(format));
    if let Some(other) = others.first() {
        let count = counted(others.len() as u64, "file");
        session.warn(format!(
            "{location}: left out {count} not named as {}, such as {}",
            format.name(),
            other.location.name()
        ));
    }
    Ok((format, files))
}

fn below<'a>(file: &'a Entry, root: &Location) -> &'a str {
    file.location.below(root).unwrap_or_default()
}

fn by_extension(location: &Location) -> Option<Format> {
    let mut extensions = location.name().split('.').skip(1).collect::<Vec<_>>().into_iter().rev();
    let own = extensions
        .find(|extension| !COMPRESSIONS.contains(&extension.to_ascii_lowercase().as_str()))?;
    Format::named(own).filter(|format| *format <= Format::Parquet)
}

async fn by_content(session: &Session, file: Entry) -> Result<Format> {
    let opener = Opener::new(&session.engine);
    blocking(move || {
        let mut start = Vec::new();
        opener
            .unpacked(&file)
            .and_then(|bytes| bytes.take(64).read_to_end(&mut start))
            .map_err(|error| Error::file(&file.location, error))?;
        Ok(match start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&start).trim_ascii_start() {
            [b'P', b'A', b'R', b'1', ..] => Format::Parquet,
            [b'O', b'b', b'j', 1, ..] => Format::Avro,
            [b'{' | b'[', ..] => Format::Json,
            _ => Format::Csv,
        })
    })
    .await
}

/// For each file, the values that folders such as `year=2013` give it. A column gets a type only if
/// all its values are written as that type writes them.
pub(super) fn constants(source: &Source, files: &[Entry]) -> Vec<Vec<(String, ScalarValue)>> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let texts = Vec::from_iter(files.iter().map(|file| {
        let below = file.location.url().strip_prefix(source.prefix()).unwrap_or_default();
        let folders = below.rsplit_once('/').map_or("", |(folders, _)| folders).split('/');
        let pairs = folders.filter_map(|folder| folder.split_once('='));
        Vec::from_iter(pairs.map(|(key, value)| {
            (decoded(key), (value != "__HIVE_DEFAULT_PARTITION__").then(|| decoded(value)))
        }))
    }));
    let typed = |text: &Option<String>, kind: &DataType| {
        let value = ScalarValue::Utf8View(text.clone()).cast_to(kind).ok()?;
        text.as_ref().is_none_or(|text| value.to_string() == *text).then_some(value)
    };
    let mut kinds = BTreeMap::new();
    for (key, text) in texts.iter().flatten() {
        let open = kinds
            .entry(key)
            .or_insert_with(|| vec![DataType::Int64, DataType::Date32, DataType::Utf8View]);
        open.retain(|kind| typed(text, kind).is_some());
    }
    let values = |pairs: &Vec<(String, Option<String>)>| {
        pairs
            .iter()
            .filter_map(|(key, text)| Some((key.clone(), typed(text, kinds[key].first()?)?)))
            .collect()
    };
    texts.iter().map(values).collect()
}
