//! Opening a source: as it is now, with stamps or without, or as it was.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use propnet_lake::{Entry, External, ParquetFile, Scan};
use propnet_provenance::bulk::Records;

use super::attached::Attached;
use super::edition::Content;
use super::files::{Files, Member};
use super::listing::{constants, list};
use super::postgres::Remote;
use super::survey::survey;
use super::{Edition, Format, Input, SITE, Source};
use crate::error::{Error, Result};
use crate::session::Session;

/// A source that has been found, and of which no rows have been read yet.
pub(crate) struct Opened {
    session: Session,
    /// It has its format.
    pub source: Source,
    kind: Kind,
}

enum Kind {
    Files(Format, Vec<Entry>),
    Iceberg(External),
    Postgres(Box<Remote>),
    Attached(Box<Attached>),
}

impl Opened {
    pub async fn new(session: &Session, source: &Source) -> Result<Self> {
        let (format, kind) = match source.format {
            _ if let Some(table) = source.url.strip_prefix(SITE) => {
                return Err(Error::refused(format!(
                    "the records of {table} stay at its site, so lineage knows it only as a whole; to correct some, do that there and make the tables anew"
                )));
            }
            Some(Format::Postgres) => {
                (Format::Postgres, Kind::Postgres(Remote::open(session, &source.url).await?.into()))
            }
            Some(Format::Attached) => {
                (Format::Attached, Kind::Attached(Attached::open(session, &source.url)?.into()))
            }
            _ => match list(session, source).await? {
                (Format::Iceberg, files) => (
                    Format::Iceberg,
                    Kind::Iceberg(External::open(session.engine.lake(), &files[0].location).await?),
                ),
                (format, mut files) => {
                    // Among other files, an empty one is a writer's marker or a day without records.
                    if files.iter().any(|file| file.size > 0) && format != Format::Parquet {
                        files.retain(|file| file.size > 0);
                    }
                    (format, Kind::Files(format, files))
                }
            },
        };
        Ok(Self {
            session: session.clone(),
            source: Source { format: Some(format), ..source.clone() },
            kind,
        })
    }

    /// The URLs that its editions would have.
    pub fn urls(&self) -> Vec<&str> {
        match &self.kind {
            Kind::Files(_, files) => files.iter().map(|file| file.location.url()).collect(),
            _ => vec![&self.source.url],
        }
    }

    /// A text that changes when its rows do. There is none for a server's table.
    pub fn mark(&self) -> Option<String> {
        match &self.kind {
            Kind::Files(_, files) => Some(format!("{files:?}")),
            Kind::Iceberg(table) => Some(format!("{:?}", table.state())),
            Kind::Postgres(_) | Kind::Attached(_) => None,
        }
    }

    /// Its rows, whose stamps mean nothing.
    pub async fn plain(self) -> Result<Arc<dyn TableProvider>> {
        Ok(match self.kind {
            Kind::Files(format, files) => Arc::new(
                read_files(&self.session, &self.source, format, &files, &vec![0; files.len()])
                    .await?,
            ),
            Kind::Iceberg(table) => {
                Arc::new(Input::of_scan(&self.source.url, table.scan(table.state(), 1).await?))
            }
            Kind::Postgres(table) => Arc::new(*table),
            Kind::Attached(table) => Arc::new(*table),
        })
    }

    /// Its rows, and the editions that their stamps are of.
    pub async fn stamped(self) -> Result<(Input, Vec<Edition>)> {
        let (engine, url) = (&self.session.engine, self.source.url.clone());
        match &self.kind {
            Kind::Files(format, files) => {
                let editions = self.editions(*format, files).await?;
                let bases = Vec::from_iter(editions.iter().map(|edition| edition.space.stamp(0)));
                Ok((
                    read_files(&self.session, &self.source, *format, files, &bases).await?,
                    editions,
                ))
            }
            Kind::Iceberg(table) => {
                let ((id, schema), rows) =
                    (table.state(), table.scan(table.state(), 1).await?.stored_rows());
                let editions = engine
                    .note_editions(vec![(url.clone(), Content::Snapshot { id, schema }, rows)])
                    .await?;
                Ok((
                    Input::of_scan(
                        &url,
                        table.scan(table.state(), editions[0].space.stamp(1)).await?,
                    ),
                    editions,
                ))
            }
            Kind::Attached(table) => table.stamped().await,
            Kind::Postgres(table) => {
                let spool = table.spool(None).await?;
                let editions = engine
                    .note_editions(vec![(url.clone(), spool.content.clone(), spool.rows)])
                    .await?;
                Ok((spool.input(&self.session, &editions[0]).await?, editions))
            }
        }
    }

    /// The rows of earlier editions, but for some. It fails if they have changed or gone.
    pub async fn again(
        session: &Session,
        source: &Source,
        editions: &[Edition],
        withheld: &Records,
    ) -> Result<Input> {
        let input = match (editions, source.format) {
            ([edition], Some(Format::Attached)) => {
                Attached::open(session, &source.url)?.again(edition, withheld).await
            }
            _ => Self::all_again(session, source, editions).await,
        };
        Ok(input?.without(withheld))
    }

    async fn all_again(session: &Session, source: &Source, editions: &[Edition]) -> Result<Input> {
        match (editions, source.format) {
            ([edition @ Edition { content: Content::Snapshot { id, schema }, .. }], _) => {
                let Kind::Iceberg(table) = Self::new(session, source).await?.kind else {
                    return Err(edition.changed());
                };
                Ok(Input::of_scan(
                    &source.url,
                    table.scan((*id, *schema), edition.space.stamp(1)).await?,
                ))
            }
            ([edition @ Edition { content: Content::Rows { .. }, .. }], _) => {
                let spool = Remote::open(session, &source.url)
                    .await?
                    .spool(Some(edition.last_record))
                    .await?;
                if spool.content == edition.content {
                    spool.input(session, edition).await
                } else {
                    Err(edition.changed())
                }
            }
            (_, format) => {
                let mut files = Vec::new();
                for edition in editions {
                    files.push(session.engine.find_again(edition).await?);
                }
                let bases = Vec::from_iter(editions.iter().map(|edition| edition.space.stamp(0)));
                read_files(session, source, format.unwrap_or(Format::Csv), &files, &bases).await
            }
        }
    }

    async fn editions(&self, format: Format, files: &[Entry]) -> Result<Vec<Edition>> {
        let engine = &self.session.engine;
        let mut last_records = Vec::new();
        if format == Format::Parquet {
            for entry in files.iter().cloned() {
                let alone = vec![ParquetFile { entry, first: 0, constants: Vec::new() }];
                last_records.push(Scan::parquet(engine.storage(), alone).await?.stored_rows());
            }
        } else {
            last_records.extend(
                survey(&self.session, &self.source, format, files)
                    .await?
                    .iter()
                    .map(|one| one.last_record()),
            );
        }
        let (all, mut known) =
            (engine.editions_of(&self.source).await?, HashMap::<&str, Vec<&Edition>>::new());
        all.iter().for_each(|edition| known.entry(&edition.url).or_default().push(edition));
        let mut found = Vec::new();
        for (file, last_record) in files.iter().zip(last_records) {
            let content = engine
                .content_of(file, known.get(file.location.url()).map_or(&[], Vec::as_slice))
                .await?;
            found.push((file.location.url().to_owned(), content, last_record));
        }
        engine.note_editions(found).await
    }
}

async fn read_files(
    session: &Session,
    source: &Source,
    format: Format,
    files: &[Entry],
    bases: &[u64],
) -> Result<Input> {
    let each = files.iter().cloned().zip(constants(source, files)).zip(bases.iter().copied());
    if format == Format::Parquet {
        let files = each
            .map(|((entry, constants), base)| ParquetFile { entry, first: base + 1, constants })
            .collect();
        return Ok(Input::of_scan(
            &source.url,
            Scan::parquet(session.engine.storage(), files).await?,
        ));
    }
    let surveys = survey(session, source, format, files).await?;
    let members = each.zip(surveys).map(|(((entry, constants), base), surveyed)| Member {
        entry,
        surveyed,
        constants,
        base,
    });
    Ok(Input::of_files(&source.url, Files::new(session, source, members.collect())?))
}
