//! A stream that has been opened: where its records are, and which columns they have.

mod desk;
mod files;
mod folder;
mod lines;
mod log;
mod open;
mod whole;

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{Fields, Schema as Columns, SchemaRef};
use propnet_lake::Entry;
use propnet_provenance::bulk::Space;
use propnet_sql::Error;
use propnet_sql::part::{Home, Stream};
use tokio::sync::OnceCell;

pub(crate) use self::desk::{BACKLOG_BYTES, CHUNK_BYTES, CHUNK_RECORDS, Desk, Reader};
use self::folder::Folder;
pub(crate) use self::lines::Mark;
use crate::Result;
use crate::avro::Schema;
use crate::decode::{Decoder, LENIENT, Projection, hidden_fields};
use crate::kafka::{Address, Topic};
use crate::registry::{SchemaId, Schemas};
use crate::settings::{Format, Incompatible, OF_TEXT, Options};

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

    /// Some of its columns, by their names.
    pub fn projection(&self, names: &[String]) -> Projection {
        let wanted = self.positions(names);
        let columns = wanted.iter().map(|&at| Arc::clone(&self.columns[at])).collect();
        Projection { schema: Arc::clone(&self.schema), wanted, columns, guard: None }
    }

    /// The same for a query that reads `names` for as long as it runs, and `more` where it can.
    pub fn guarded(&self, names: &[String], more: &[String], answer: Incompatible) -> Projection {
        let all = self.projection(&[names, more].concat());
        let columns = all.columns.iter().map(|column| {
            let lenient =
                (!names.contains(column.name())).then(|| (LENIENT.to_owned(), String::new()));
            column.as_ref().clone().with_metadata(lenient.into_iter().collect())
        });
        Projection {
            guard: Some((self.positions(names), answer)),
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

    /// Starts to read. One that `follows` waits for more records, and can be given more to read.
    pub async fn reader(
        &self,
        projection: Projection,
        stretches: Vec<Stretch>,
        follows: bool,
    ) -> Result<Reader> {
        let decoder = match &self.registered {
            Some((schemas, known)) => Decoder::avro(&projection, schemas, known),
            None => Decoder::Json,
        };
        self.reader_with(decoder, projection.columns, stretches, follows).await
    }

    async fn reader_with(
        &self,
        decoder: Decoder,
        columns: Fields,
        stretches: Vec<Stretch>,
        follows: bool,
    ) -> Result<Reader> {
        let (cluster, source) =
            (self.topic().await?.map(|topic| topic.cluster.clone()), self.clone());
        Reader::start(&self.home, stretches, follows, move |desk| match cluster {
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
        Error::Unreachable(format!("{}: {what}", self.stream.url.trim_start_matches("file://")))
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
        Arc::new(Columns::new(Vec::from_iter(self.columns.iter().cloned().chain(hidden))))
    }
}
