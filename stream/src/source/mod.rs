//! A stream that has been opened: where its records are, and which columns they have.

mod changes;
mod desk;
mod files;
mod folder;
mod lines;
mod log;
mod open;
mod whole;

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{FieldRef, Fields, Schema as Columns, SchemaRef};
use propnet_lake::Entry;
use propnet_provenance::bulk::Space;
use propnet_sql::Error;
use propnet_sql::part::{Home, Stream};
use tokio::sync::OnceCell;

pub(crate) use self::desk::{BACKLOG_BYTES, CHUNK_BYTES, CHUNK_RECORDS, Desk, Pace, Reader};
use self::folder::Folder;
pub(crate) use self::lines::Mark;
use crate::Result;
use crate::avro::{Schema, misfit_of_fields};
use crate::decode::{
    Avro, Changes, Decoder, LENIENT, Projection, Widening, event_fields, hidden_fields,
};
use crate::kafka::{Address, Topic};
use crate::registry::{SchemaId, Schemas};
use crate::settings::{Format, OF_TEXT, Options, Settings};

#[derive(Clone)]
pub(crate) struct Source {
    home: Home,
    /// It has the format, and the schema or its ids.
    stream: Stream,
    origin: Arc<Origin>,
    format: Format,
    schema: Arc<Schema>,
    columns: Fields,
    /// For a topic in Avro: its registry, and the ids of its schemas up to the reader's.
    registered: Option<(Schemas, Vec<u32>)>,
    is_registered: bool,
    /// Its schema and its columns are then those of its rows.
    is_changelog: bool,
    key: Vec<String>,
    pub widening: Widening,
}

enum Origin {
    /// The brokers are not asked until records are.
    Kafka(Address, Box<OnceCell<Topic>>),
    Files(Folder),
}

/// A partition of a topic, or a file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Partition {
    pub number: i32,
    pub space: Space,
    /// The topic's name, or the file's path.
    pub source: String,
    pub file: Option<Entry>,
}

/// What to read of a partition.
#[derive(Clone, Debug)]
pub(crate) struct Stretch {
    pub partition: Partition,
    pub offsets: Range<u64>,
    /// A place in its file that is not after the first of them.
    pub mark: Option<Mark>,
}

impl Source {
    /// A definition that opens with these very columns.
    pub fn definition(&self) -> &Stream {
        &self.stream
    }

    /// Whether its columns have come from a registry.
    pub fn is_registered(&self) -> bool {
        self.is_registered
    }

    /// Its topic, unless it is of files.
    pub async fn topic(&self) -> Result<Option<&Topic>> {
        let Origin::Kafka(address, topic) = &*self.origin else { return Ok(None) };
        topic.get_or_try_init(|| Topic::open(&self.home, address)).await.map(Some)
    }

    /// There are none if its topic or its files are not there.
    pub async fn partitions(&self) -> Result<Vec<Partition>> {
        match (&*self.origin, self.topic().await?) {
            (Origin::Files(folder), _) => folder.partitions(&self.home).await,
            (_, topic) => topic.expect("it is of a topic").partitions(&self.home).await,
        }
    }

    /// Some of its columns, by their names, and those that any event of a change log needs.
    pub fn projection(&self, names: &[String]) -> Projection {
        let wanted = self.positions(&[names, &self.key].concat());
        let own = wanted.iter().map(|&at| Arc::clone(&self.columns[at]));
        let of_events = event_fields().into_iter().filter(|_| self.is_changelog).map(Arc::new);
        let columns = own.chain(self.message_key()).chain(of_events).collect();
        Projection {
            schema: Arc::clone(&self.schema),
            wanted,
            columns,
            guard: None,
            widening: None,
        }
    }

    /// The first thing of some columns that it cannot read of a writer, in words.
    pub fn misfit(&self, writer: &Schema, names: &[String]) -> Option<String> {
        misfit_of_fields(&self.schema, &writer.clone().like(&self.schema), &self.positions(names))
    }

    /// The same for a query that reads `names` for as long as it runs, and `more` where it can.
    pub fn guarded(&self, names: &[String], more: &[String], settings: &Settings) -> Projection {
        let all = self.projection(&[names, more].concat());
        let columns = all.columns.iter().map(|column| {
            let lenient =
                (!names.contains(column.name())).then(|| (LENIENT.to_owned(), String::new()));
            column.as_ref().clone().with_metadata(lenient.into_iter().collect())
        });
        Projection {
            guard: Some((self.positions(names), settings.incompatible.unwrap_or_default())),
            widening: (self.is_changelog && settings.adds_columns).then(|| self.widening.clone()),
            columns: columns.collect(),
            ..all
        }
    }

    /// Whether a schema is the reader's, or one that has come before that.
    pub async fn knows(&self, writer: &Schema) -> Result<bool> {
        let Some((schemas, ids)) = &self.registered else { return Ok(false) };
        for &id in ids {
            if let Some(known) = schemas.find(SchemaId::Number(id)).await?
                && schemas.avro(&known.body).await?.as_ref() == Ok(writer)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Starts to read.
    pub async fn reader(
        &self,
        projection: Projection,
        stretches: Vec<Stretch>,
        pace: Pace,
    ) -> Result<Reader> {
        let avro = self.registered.as_ref().map(|(all, known)| Avro::new(&projection, all, known));
        let decoder = match avro {
            _ if self.is_changelog => {
                let decimals = Settings::of_stream(&self.stream.options)?.decimals;
                let rows = (&self.columns, &*self.key);
                Decoder::Changes(Changes::new(&projection, avro, rows, decimals).into())
            }
            Some(avro) => Decoder::Avro(avro.into()),
            None => Decoder::Json,
        };
        self.reader_with(decoder, projection.columns, stretches, pace).await
    }

    async fn reader_with(
        &self,
        decoder: Decoder,
        columns: Fields,
        stretches: Vec<Stretch>,
        pace: Pace,
    ) -> Result<Reader> {
        let (mut cluster, source) =
            (self.topic().await?.map(|topic| topic.cluster.clone()), self.clone());
        if let Some(cluster) = cluster.as_mut().filter(|_| pace.is_abreast) {
            cluster.share_fetches(stretches.len());
        }
        Reader::start(&self.home, stretches, pace.follows, move |desk| match cluster {
            Some(cluster) => cluster.read(desk, decoder, &columns),
            None => files::read(&source, desk, decoder, &columns),
        })
    }

    /// Says that its topic or its files are not there.
    pub fn missing(&self) -> Error {
        let what = if let Origin::Kafka(..) = *self.origin {
            "there is no such topic"
        } else {
            "it has no files"
        };
        Error::Unavailable(format!("{}: {what}", self.stream.url.trim_start_matches("file://")))
    }

    /// Those of its options that say how its files are written.
    fn text_options(&self) -> Options {
        self.stream
            .options
            .clone()
            .into_iter()
            .filter(|(key, _)| OF_TEXT.contains(&&**key))
            .collect()
    }

    fn positions(&self, names: &[String]) -> Vec<usize> {
        Vec::from_iter(
            (0..self.columns.len()).filter(|&at| names.contains(self.columns[at].name())),
        )
    }

    fn all_columns(&self) -> SchemaRef {
        let hidden = hidden_fields().map(Arc::new);
        let [op, _] = event_fields().map(|field| self.is_changelog.then(|| Arc::new(field)));
        let own = self.message_key().into_iter().chain(self.columns.iter().cloned());
        Arc::new(Columns::new(Vec::<FieldRef>::from_iter(own.chain(op).chain(hidden))))
    }
}
