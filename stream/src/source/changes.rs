//! Finding the columns of a change log's rows, and its key.

use std::fmt::Display;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use propnet_sql::Error;

use super::open::SAMPLE_RECORDS;
use super::{Origin, Source};
use crate::Result;
use crate::avro::{Schema, schema_of};
use crate::decode::{KEY, columns_of_events, fields_of_key, is_reserved};
use crate::registry::SchemaId;
use crate::settings::{Format, Settings};

/// A key is looked for among so many of the last messages.
const KEY_SAMPLE: u64 = 100;

pub(super) fn not_lines(place: &dyn Display) -> Error {
    Error::Refused(format!(
        "{place} cannot be read as a change log, whose files have an object of JSON on each line, in UTF-8 and not compressed"
    ))
}

impl Source {
    /// Gives it the schema of its rows: as registered, as declared, or as its events show. Says whether that
    /// can be known yet.
    pub(super) async fn find_rows(&mut self) -> Result<bool> {
        let schema = match (&*self.origin, self.format) {
            _ if self.registered.is_some() => Some(Schema::clone(&self.schema)),
            (_, Format::Json) => self.rows_in_json().await?,
            (Origin::Kafka(..), _) => None,
            _ => return Err(not_lines(&self.stream.url.trim_start_matches("file://"))),
        };
        Ok(schema.map(|schema| self.schema = Arc::new(schema.of_rows())).is_some())
    }

    async fn rows_in_json(&mut self) -> Result<Option<Schema>> {
        let options = &self.stream.options;
        let parsed = |option| {
            let text = options.get(option).map(|text| Schema::parse([&**text]));
            text.transpose().map_err(|cause| self.unusable(&cause))
        };
        // As a time series, it may have been given the columns of what its rows come in.
        let declared = parsed("schema")?.filter(|schema| !schema.is_of_wrappers());
        if let Some(schema) = parsed("row_schema")?.or(declared) {
            return Ok(Some(schema));
        }
        let (sample, _) = self.sample(self.partitions().await?, SAMPLE_RECORDS).await?;
        let events = Vec::from_iter(sample.split(|&byte| byte == b'\n'));
        let columns = columns_of_events(&events, Settings::of_stream(options)?.decimals);
        if columns.is_empty() {
            return Ok(None);
        }
        let text = schema_of(&columns).map_err(Error::Refused)?;
        let schema = Schema::parse([&*text]).map_err(|cause| self.unusable(&cause))?;
        self.stream.options.insert("row_schema".to_owned(), text);
        Ok(Some(schema))
    }

    /// Gives it its key: the columns that it names, those that its messages' keys have, or those keys themselves.
    pub(super) async fn find_key(&mut self) -> Result<()> {
        let (name, is_topic) = (
            self.stream.url.trim_start_matches("file://"),
            matches!(*self.origin, Origin::Kafka(..)),
        );
        let names = Vec::from_iter(self.columns.iter().map(|own| &**own.name()));
        if let Some(taken) = names.iter().find(|own| is_reserved(own)) {
            return Err(Error::Refused(format!(
                "{name} has a column {taken}, which a change log keeps for itself; declare its columns without that"
            )));
        }
        let column = |name: &str| {
            let alike = || self.columns.iter().find(|own| own.name().eq_ignore_ascii_case(name));
            Some(self.columns.find(name).map(|(_, own)| own).or_else(alike)?.name().clone())
        };
        let key: Vec<_> = match self.stream.options.get("key") {
            Some(key) if is_topic && key == KEY => Vec::new(),
            Some(key) => {
                let missing = |own| {
                    format!(
                        "the key of {name} has {own:?}, which is none of its columns: {}",
                        names.join(", ")
                    )
                };
                let each = key.split(',').map(str::trim);
                each.map(|own| column(own).ok_or_else(|| Error::Refused(missing(own))))
                    .collect::<Result<_>>()?
            }
            None if is_topic => {
                let fields = self.fields_of_keys().await?;
                fields.iter().map(|own| column(own)).collect::<Option<_>>().unwrap_or_default()
            }
            None => {
                return Err(Error::Refused(format!(
                    "{name} is a changelog, and its files do not say what its key is; give it the option key, as in 'key' = 'id'"
                )));
            }
        };
        self.key = if key.is_empty() { vec![KEY.to_owned()] } else { key };
        self.stream.options.insert("key".to_owned(), self.key.join(","));
        Ok(())
    }

    /// The column with the keys of its messages, if that is its key.
    pub(super) fn message_key(&self) -> Option<FieldRef> {
        (self.key == [KEY]).then(|| Field::new(KEY, DataType::Utf8View, true).into())
    }

    /// The names of the fields that the keys of its messages have, if they are records.
    async fn fields_of_keys(&self) -> Result<Vec<String>> {
        if let (Origin::Kafka(address, _), Some((schemas, _))) = (&*self.origin, &self.registered)
            && let Some(&id) =
                schemas.subject(&format!("{}-key", address.topic)).await?.ids().last()
            && let Some(found) = schemas.find(SchemaId::Number(id)).await?
            && let Ok(schema) = schemas.avro(&found.body).await?
        {
            return Ok(schema.field_names());
        }
        let (_, key) = self.sample(self.partitions().await?, KEY_SAMPLE).await?;
        Ok(key.as_deref().map(fields_of_key).unwrap_or_default())
    }
}
