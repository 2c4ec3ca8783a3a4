//! The states that a file or an outside table has been read in.
//!
//! A record's stamp belongs to one edition, so it means the same for good. A file that has only grown
//! still has its earlier editions in it, and they can be read again.

use std::io::{self, Write};

use propnet_catalog::{Record, Transaction};
use propnet_lake::{Entry, Lake};
use propnet_provenance::bulk::{Records, Space};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use xxhash_rust::xxh3::Xxh3;

use super::bytes::Opener;
use super::{Source, shown};
use crate::Engine;
use crate::error::{Error, Result};
use crate::session::blocking;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Edition {
    pub space: Space,
    pub url: String,
    pub content: Content,
    pub last_record: u64,
}

impl Record for Edition {
    const KIND: &str = "edition";
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Content {
    /// The XXH3 of a file, and the tag that it had when that was worked out.
    Bytes {
        size: u64,
        hash: String,
        tag: String,
    },
    /// The XXH3 of a table's rows, in the order of their keys.
    Rows {
        hash: String,
    },
    Snapshot {
        id: Option<i64>,
        schema: i32,
    },
    /// A partition of a stream, which has one edition for as long as it only grows.
    Partition {
        number: i32,
        identity: String,
    },
    /// What a query has had of a site's table, as one record. The crossings are in words, from its provenance.
    Delivered {
        id: Uuid,
        crossings: Vec<String>,
    },
}

impl Content {
    fn identity(&self) -> String {
        match self {
            Self::Bytes { hash, .. } | Self::Rows { hash } => hash.clone(),
            Self::Snapshot { id, schema } => format!("{id:?} {schema}"),
            Self::Partition { number, identity } => format!("{number} {identity}"),
            Self::Delivered { id, .. } => id.to_string(),
        }
    }
}

impl Edition {
    /// All of its records, and the numbers between them.
    pub fn records(&self) -> Records {
        let mut rows = RoaringTreemap::new();
        rows.insert_range(1..=self.last_record.max(1));
        self.space.records(&rows)
    }

    pub fn changed(&self) -> Error {
        Error::refused(format!("{} has changed or gone since it was read", shown(&self.url)))
    }
}

impl Engine {
    pub(crate) async fn edition(&self, space: Space) -> Result<Option<Edition>> {
        Ok(self.catalog().get::<Edition>(&format!("id/{space}")).await?.map(|stored| stored.value))
    }

    /// Every edition of every file of a source that has been noted.
    pub(crate) async fn editions_of(&self, source: &Source) -> Result<Vec<Edition>> {
        let near =
            self.catalog().list::<Edition>(&format!("url/{}", source.prefix())).await?.into_iter();
        Ok(near.map(|stored| stored.value).filter(|edition| source.covers(&edition.url)).collect())
    }

    /// The editions with these URLs, contents and last records, which are noted if they are new.
    pub(crate) async fn note_editions(
        &self,
        found: Vec<(String, Content, u64)>,
    ) -> Result<Vec<Edition>> {
        let key = |url: &str, content: &Content| {
            let kind = if let Content::Partition { .. } = content { "partition" } else { "url" };
            format!("{kind}/{url}\n{}", content.identity())
        };
        loop {
            let mut known = Vec::new();
            for (url, content, _) in &found {
                known.push(self.catalog().get::<Edition>(&key(url, content)).await?);
            }
            let missing = known.iter().filter(|edition| edition.is_none()).count() as u64;
            let mut numbers =
                if missing > 0 { self.catalog().reserve(Lake::IDS, missing).await? } else { 0 }..;
            let (mut editions, mut transaction) = (Vec::new(), Transaction::new());
            for ((url, content, last_record), known) in found.iter().cloned().zip(known) {
                let space = match &known {
                    Some(known) => known.value.space,
                    None => space_of(numbers.next().unwrap_or_default())?,
                };
                let last_record = known
                    .as_ref()
                    .map_or(last_record, |known| known.value.last_record.max(last_record));
                let (key, edition) =
                    (key(&url, &content), Edition { space, url, content, last_record });
                if known.as_ref().is_none_or(|known| known.value != edition) {
                    transaction.expect::<Edition>(&key, known.map(|known| known.version));
                    transaction.put(&key, &edition).put(&format!("id/{space}"), &edition);
                }
                editions.push(edition);
            }
            match transaction.is_empty() {
                true => return Ok(editions),
                false => match self.catalog().commit(transaction).await {
                    Err(propnet_catalog::Error::Conflict) => {}
                    outcome => return Ok(outcome.map(|_| editions)?),
                },
            }
        }
    }

    /// What a file holds now. It is read unless one of `known` was made from it as it is.
    pub(super) async fn content_of(&self, file: &Entry, known: &[&Edition]) -> Result<Content> {
        let is_current = |content: &&Content| matches!(content, Content::Bytes { size, tag, .. } if *size == file.size && *tag == file.tag);
        if let Some(content) = known.iter().map(|edition| &edition.content).find(is_current) {
            return Ok(content.clone());
        }
        let (opener, file) = (Opener::new(self), file.clone());
        blocking(move || {
            let mut hasher = Hasher(Xxh3::new());
            let mut bytes = io::BufReader::with_capacity(
                1 << 20,
                opener.raw(&file).map_err(|error| Error::file(&file.location, error))?,
            );
            io::copy(&mut bytes, &mut hasher)
                .map_err(|error| Error::file(&file.location, error))?;
            Ok(Content::Bytes {
                size: file.size,
                hash: format!("{:032x}", hasher.0.digest128()),
                tag: file.tag,
            })
        })
        .await
    }

    /// The part of a file that is this edition of it.
    pub(crate) async fn find_again(&self, edition: &Edition) -> Result<Entry> {
        let Content::Bytes { size, .. } = edition.content else { return Err(edition.changed()) };
        let location = propnet_lake::Location::parse(&edition.url)?;
        let listed = self
            .storage()
            .list(&location)
            .await?
            .into_iter()
            .find(|file| file.location == location && file.size >= size);
        let mut file = listed.ok_or_else(|| edition.changed())?;
        file.size = size;
        let is_same =
            self.content_of(&file, &[edition]).await?.identity() == edition.content.identity();
        if is_same { Ok(file) } else { Err(edition.changed()) }
    }
}

pub(crate) fn space_of(number: u64) -> Result<Space> {
    Space::new(number).ok_or_else(|| Error::refused("the catalog has numbered 16 million tables and editions of files, and can number no more"))
}

struct Hasher(Xxh3);

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
