//! Finding a stream's format and columns: as they are declared, in a registry, or in its records.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field, Fields};
use propnet_sql::Error;
use propnet_sql::part::{HIDDEN, Home, Stream};

use super::{Folder, Origin, Pace, Partition, Source, Stretch};
use crate::Result;
use crate::avro::{Schema, schema_of};
use crate::decode::{
    Decoder, Widening, columns_in_json, columns_of_json_schema, fitted, is_whole_json,
};
use crate::kafka::Address;
use crate::registry::{SchemaId, Schemas};
use crate::settings::{Format, Settings};

/// Columns are inferred from up to this many records, and this many of their bytes.
pub(super) const SAMPLE_RECORDS: u64 = 100_000;
const SAMPLE_BYTES: usize = 64 << 20;

impl Source {
    pub async fn open(home: &Home, stream: &Stream) -> Result<Self> {
        Self::open_if_known(home, stream).await?.ok_or_else(|| {
            let (url, format) = (stream.url.trim_start_matches("file://"), stream.options.get("format"));
            let cause = match format.map(String::as_str) {
                _ if !url.starts_with("kafka://") => "it is missing or empty; declare them, as in CREATE STREAM s (id INT) …",
                Some("avro") => "the registry has no schema for it",
                _ => "the topic is missing or has no JSON objects, and the registry has no schema that fits",
            };
            Error::Refused(format!("the columns of {url} are not known: {cause}"))
        })
    }

    /// There is none if its columns cannot be known yet.
    pub async fn open_if_known(home: &Home, stream: &Stream) -> Result<Option<Self>> {
        let Settings { format: declared, is_changelog, .. } = Settings::of_stream(&stream.options)?;
        let mut stream = stream.clone();
        let (origin, format) = match Address::parse(&stream.url)? {
            Some(_) if matches!(declared, Some(Format::Csv | Format::Parquet)) => {
                return Err(Error::Refused("a topic is read USING avro or json".to_owned()));
            }
            Some(address) => {
                let address = address.resolved(home).await?;
                stream.url = address.to_string();
                (Origin::Kafka(address, Box::default()), declared.unwrap_or(Format::Json))
            }
            None => {
                let unnamed = || {
                    Error::Refused(
                        "say what its files are: USING json, csv, avro or parquet".to_owned(),
                    )
                };
                let format =
                    declared.or_else(|| Format::of_file(&stream.url)).ok_or_else(unnamed)?;
                (Origin::Files(Folder::new(&stream.url, format)), format)
            }
        };
        let schema = Arc::new(Schema::parse([]).map_err(Error::Refused)?);
        let mut source = Self {
            home: home.clone(),
            stream,
            origin: origin.into(),
            format,
            schema,
            columns: Fields::empty(),
            registered: None,
            is_registered: false,
            is_changelog,
            key: Vec::new(),
            widening: Widening::default(),
        };
        let has = |option| source.stream.options.contains_key(option);
        if declared == Some(Format::Avro) || !(has("schema") || is_changelog && has("row_schema")) {
            source.ask_registry(declared).await?;
        }
        if is_changelog {
            if !source.find_rows().await? {
                return Ok(None);
            }
        } else if source.registered.is_none() {
            if !source.stream.options.contains_key("schema") {
                let Some(columns) = source.inferred().await?.filter(|columns| !columns.is_empty())
                else {
                    return Ok(None);
                };
                source
                    .stream
                    .options
                    .insert("schema".to_owned(), schema_of(&columns).map_err(Error::Refused)?);
            }
            source.schema = Schema::parse([&*source.stream.options["schema"]])
                .map_err(|cause| source.unusable(&cause))?
                .into();
        }
        source.stream.options.insert("format".to_owned(), source.format.name().to_owned());
        source.columns =
            as_columns(&source.schema.columns().map_err(|cause| source.unusable(&cause))?);
        if is_changelog {
            source.find_key().await?;
        }
        Ok(Some(source))
    }

    /// Takes the latest schema of its subject, or the last of those that its definition names.
    async fn ask_registry(&mut self, declared: Option<Format>) -> Result<()> {
        let (Origin::Kafka(address, _), options) = (&*self.origin, &self.stream.options) else {
            return Ok(());
        };
        let (schemas, subject) = Schemas::of_topic(&self.home, address, options).await?;
        let ids = match options.get("schema_ids") {
            Some(ids) => ids.split(',').filter_map(|id| id.trim().parse().ok()).collect(),
            None => schemas.subject(&subject).await?.ids(),
        };
        let Some(&id) = ids.last() else { return Ok(()) };
        let latest = schemas
            .find(SchemaId::Number(id))
            .await?
            .ok_or_else(|| self.unusable(&format!("{id} is not in the registry")))?;
        self.is_registered = true;
        match (&*latest.body.kind, declared) {
            ("AVRO", None | Some(Format::Avro)) => {
                self.schema = schemas
                    .avro(&latest.body)
                    .await?
                    .map_err(|cause| self.unusable(&cause))?
                    .into();
                self.stream.options.insert(
                    "schema_ids".to_owned(),
                    Vec::from_iter(ids.iter().map(u32::to_string)).join(","),
                );
                (self.format, self.registered) = (Format::Avro, Some((schemas, ids)));
            }
            ("JSON", None | Some(Format::Json)) => {
                let columns = columns_of_json_schema(
                    &serde_json::from_str(&latest.body.schema).unwrap_or_default(),
                );
                if !columns.is_empty() {
                    self.stream
                        .options
                        .insert("schema".to_owned(), schema_of(&columns).map_err(Error::Refused)?);
                }
            }
            (_, Some(Format::Json)) => self.is_registered = false,
            (kind, _) => {
                return Err(
                    self.unusable(&format!("it is {kind}, and only AVRO and JSON are read"))
                );
            }
        }
        Ok(())
    }

    async fn inferred(&self) -> Result<Option<Fields>> {
        if let Origin::Kafka(..) = *self.origin
            && self.format == Format::Avro
        {
            return Ok(None);
        }
        let partitions = self.partitions().await?;
        let mut surveyed = None;
        if partitions.iter().any(|partition| partition.file.is_some()) {
            match self.home.columns(&self.stream.url, self.format.name(), self.text_options()).await
            {
                // A line may be malformed, or half written.
                Err(Error::Text(_)) if self.format == Format::Json => {}
                columns if self.format == Format::Json => {
                    surveyed = Some(columns?.fields().clone());
                }
                columns => return Ok(Some(columns?.fields().clone())),
            }
        }
        let (sample, _) = self.sample(partitions, SAMPLE_RECORDS).await?;
        let columns = match surveyed {
            Some(columns) => Schema::parse([&*schema_of(&columns).map_err(Error::Refused)?])
                .and_then(|own| own.columns())
                .map_err(Error::Refused)?,
            None if sample.is_empty() => return Ok(None),
            None => columns_in_json(&sample)?,
        };
        Ok(Some(fitted(&columns, sample.split(|&byte| byte == b'\n'))))
    }

    /// The objects among about so many of its records, one to a line, and the key of one of its messages.
    pub(super) async fn sample(
        &self,
        partitions: Vec<Partition>,
        records: u64,
    ) -> Result<(Vec<u8>, Option<Vec<u8>>)> {
        let (each, mut stretches) = (records / partitions.len().max(1) as u64 + 1, Vec::new());
        for partition in partitions {
            let offsets = match self.topic().await? {
                Some(topic) => topic
                    .offsets(partition.number)
                    .await
                    .map(|all| all.start.max(all.end.saturating_sub(each))..all.end)?,
                None => 0..each,
            };
            stretches.push(Stretch { partition, offsets, mark: None });
        }
        let raw = Fields::from_iter(
            ["value", "key"].map(|name| Field::new(name, DataType::Binary, true)),
        );
        let mut reader = self.reader_with(Decoder::Raw, raw, stretches, Pace::default()).await?;
        let (mut sample, mut key) = (Vec::new(), None);
        while sample.len() < SAMPLE_BYTES
            && let Some(found) = reader.chunks.recv().await
        {
            let (chunk, _) = found?;
            let keys = chunk.rows.column(1).as_binary::<i32>();
            key = keys.iter().flatten().next_back().map(<[u8]>::to_vec).or(key);
            for object in chunk
                .rows
                .column(0)
                .as_binary::<i32>()
                .iter()
                .flatten()
                .filter(|bytes| is_whole_json(bytes))
            {
                // Within an object, a line can end only where a space could stand.
                sample.extend(
                    object
                        .iter()
                        .map(|&byte| if byte == b'\n' { b' ' } else { byte })
                        .chain([b'\n']),
                );
            }
        }
        Ok((sample, key))
    }

    pub(super) fn unusable(&self, cause: &str) -> Error {
        Error::Refused(format!(
            "the schema of {} cannot be used: {cause}",
            self.stream.url.trim_start_matches("file://")
        ))
    }
}

/// Text is as the lake has it, and a field gives way to the hidden column with its name.
fn as_columns(fields: &Fields) -> Fields {
    let each = fields.iter().map(|field| {
        let kind = if *field.data_type() == DataType::Utf8 {
            DataType::Utf8View
        } else {
            field.data_type().clone()
        };
        Field::new(
            format!("{}{}", field.name(), if HIDDEN.contains(&&**field.name()) { "_" } else { "" }),
            kind,
            true,
        )
    });
    each.collect()
}
