//! The tables that a landing looks rows up in: in memory while they fit, and followed as they change.

use std::sync::Arc;

use datafusion::execution::memory_pool::MemoryLimit;
use futures::TryStreamExt;
use propnet_catalog::Version;
use propnet_lake::Table;

use super::Landing;
use crate::bind::TARGET;
use crate::error::{Error, Result};
use crate::lineage::Ruling;
use crate::session::now;
use crate::source::{Content, Input, Opened, ROW, Source};
use crate::write::lineage_setting;

/// A server or a site does not say when its table changes, so that is read again this often.
const REREAD_MICROS: u64 = 60_000_000;

/// Something that a statement has read, and what would show that it has changed.
#[derive(Clone, Debug)]
pub(crate) enum Watched {
    Table(String, Version),
    Source(Source, Option<String>),
    Site,
}

impl Watched {
    pub fn table(table: &Table) -> Self {
        Self::Table(table.name().to_owned(), table.version())
    }
}

impl Landing {
    /// Looks at its table, its lookups and the retractions again. If this is false, it must be
    /// [prepared](Self::prepare) anew.
    pub async fn is_current(&self) -> Result<bool> {
        let (engine, before) = (&self.session.engine, self.table());
        let table = engine.table_to_land_in(before.id()).await?;
        let rulings = engine.catalog().list::<Ruling>("").await?;
        if table.shape()? != before.shape()?
            || lineage_setting(table.properties())? != self.is_traced
            || rulings.iter().any(|ruling| ruling.version > self.session.version)
        {
            return Ok(false);
        }
        *self.table.lock() = table;
        for watched in &self.watched {
            let is_same = match watched {
                Watched::Table(name, version) => engine
                    .lake()
                    .table(name)
                    .await?
                    .is_some_and(|table| table.version() == *version),
                Watched::Source(_, None) | Watched::Site => {
                    now().saturating_sub(self.session.micros) < REREAD_MICROS
                }
                Watched::Source(source, mark) => {
                    Opened::new(&self.session, source).await?.mark() == *mark
                }
            };
            if !is_same {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Reads the lookups' columns into a quarter of the memory. One that does not fit is read each time.
    pub(super) async fn hold_lookups(&mut self) -> Result<()> {
        let session = self.session.clone().quiet();
        let mut room = match session.state()?.runtime_env().memory_pool.memory_limit() {
            MemoryLimit::Finite(limit) => limit / 4,
            _ => usize::MAX,
        };
        'lookups: for (_, rows, columns) in &mut self.lookups {
            let Some(input) = rows.downcast_ref::<Input>() else { continue };
            let quoted = columns.iter().map(|name| format!("\"{}\", ", name.replace('"', "\"\"")));
            let query = format!("SELECT {}{ROW} FROM {TARGET}", String::from_iter(quoted));
            let (mut batches, mut held, mut bytes) =
                (session.rows_of(input, &query).await?, Vec::new(), 0);
            while let Some(batch) = batches.try_next().await? {
                bytes += batch.get_array_memory_size();
                held.push(batch);
                if bytes > room {
                    continue 'lookups;
                }
            }
            room -= bytes;
            *rows = Arc::new(input.holding(held));
        }
        for edition in
            self.editions.iter().filter(|edition| matches!(edition.content, Content::Bytes { .. }))
        {
            session.engine.find_again(edition).await.map_err(|error| {
                if let Error::Refused(_) = error { Error::CONFLICT } else { error }
            })?;
        }
        Ok(())
    }
}
