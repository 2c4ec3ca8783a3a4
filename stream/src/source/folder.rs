//! The files of a stream, each of which is a partition.
//!
//! A file keeps its number for good. It is the same file for as long as it starts as it did.

use std::collections::HashMap;

use propnet_catalog::{Record, Transaction};
use propnet_lake::Entry;
use propnet_sql::Error;
use propnet_sql::part::Home;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::Partition;
use crate::Result;
use crate::settings::Format;

const MAX_FILES: usize = 100_000;
/// How much of its start a file is known by.
const HEAD_BYTES: u64 = 4096;
/// What programs call a file until they have written all of it.
const UNFINISHED: [&str; 7] =
    [".tmp", ".temp", ".part", ".partial", ".inprogress", ".crdownload", "~"];

pub(super) struct Folder {
    url: String,
    format: Format,
    /// As they were last seen, by URL.
    known: Mutex<HashMap<String, Partition>>,
}

/// What the catalog holds of a file, by the stream's URL and its own.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Member {
    number: i32,
    /// How often it has been replaced.
    generation: u32,
    /// The length and the XXH3 of its start.
    head: (u64, u64),
}

impl Record for Member {
    const KIND: &str = "stream file";
}

impl Folder {
    pub fn new(url: &str, format: Format) -> Self {
        Self { url: url.to_owned(), format, known: Mutex::default() }
    }

    pub async fn partitions(&self, home: &Home) -> Result<Vec<Partition>> {
        let mut files = home.files(&self.url).await?;
        files.retain(|file| {
            file.size > 0 && (file.location.url() == self.url || self.belongs(file.location.name()))
        });
        if files.len() > MAX_FILES {
            return Err(Error::Refused(format!(
                "{} has over 100,000 files; move away those that have been landed",
                self.url
            )));
        }
        let (mut known, mut partitions) = (self.known.lock().await, Vec::new());
        for file in files {
            partitions.push(match known.get(file.location.url()) {
                Some(partition) if partition.file.as_ref() == Some(&file) => partition.clone(),
                _ => self.partition(home, file, false).await?,
            });
        }
        let url =
            |partition: &Partition| partition.file.iter().map(|file| file.location.url()).collect();
        *known = partitions.iter().map(|partition| (url(partition), partition.clone())).collect();
        Ok(partitions)
    }

    /// Notes that a file is no longer the one that has been read, though it may start like that.
    pub async fn note_replaced(&self, home: &Home, partition: &Partition) -> Result<()> {
        if let Some(file) = &partition.file
            && self.partition(home, file.clone(), false).await?.space == partition.space
        {
            self.partition(home, file.clone(), true).await?;
        }
        self.known.lock().await.clear();
        Ok(())
    }

    fn belongs(&self, name: &str) -> bool {
        !UNFINISHED.iter().any(|end| name.ends_with(end))
            && Format::of_file(name).is_none_or(|format| format == self.format)
    }

    async fn partition(&self, home: &Home, file: Entry, is_replaced: bool) -> Result<Partition> {
        let (key, catalog) = (format!("{}\n{}", self.url, file.location.url()), home.catalog());
        let member = loop {
            // The record comes first and the file after, so that another process cannot have seen more of it.
            let stored = catalog.get::<Member>(&key).await?;
            let size = home
                .storage()
                .list(&file.location)
                .await?
                .first()
                .map_or(file.size, |now| now.size);
            let start = home.storage().read_range(&file.location, 0..size.min(HEAD_BYTES)).await?;
            let head = (start.len() as u64, xxh3_64(&start));
            let member = match stored.as_ref().map(|stored| stored.value) {
                Some(Member { number, generation, head: (length, hash) }) => {
                    let is_same =
                        !is_replaced && start.get(..length as usize).map(xxh3_64) == Some(hash);
                    Member { number, generation: generation + u32::from(!is_same), head }
                }
                None => Member {
                    number: catalog.reserve(&format!("files/{}", self.url), 1).await? as i32 - 1,
                    generation: 0,
                    head,
                },
            };
            if stored.as_ref().is_some_and(|stored| stored.value == member) {
                break member;
            }
            let mut transaction = Transaction::new();
            transaction
                .expect::<Member>(&key, stored.map(|stored| stored.version))
                .put(&key, &member);
            match catalog.commit(transaction).await {
                Err(propnet_catalog::Error::Conflict) => {}
                outcome => break outcome.map(|_| member)?,
            }
        };
        let space = home
            .space(
                file.location.url(),
                member.number,
                &format!("{} {}", member.generation, self.url),
            )
            .await?;
        Ok(Partition {
            number: member.number,
            space,
            source: file.location.to_string(),
            file: Some(file),
        })
    }
}
