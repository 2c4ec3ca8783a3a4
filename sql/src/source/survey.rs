//! The first pass over CSV, JSON and Avro files, which finds their columns and their faults.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use propnet_files::table::{self, Survey};
use propnet_lake::Entry;

use super::bytes::Opener;
use super::{Format, Source, avro};
use crate::error::Result;
use crate::session::{Session, blocking};

/// Past this many, all are forgotten.
const REMEMBERED: usize = 10_000;

#[derive(Debug)]
pub(super) enum Surveyed {
    Text(Box<Survey>),
    Avro { schema: SchemaRef, rows: u64 },
}

/// Surveys of files that have not changed since.
#[derive(Default)]
pub(crate) struct Surveys(Mutex<HashMap<String, Arc<Surveyed>>>);

impl Surveyed {
    pub fn rows(&self) -> u64 {
        match self {
            Self::Text(survey) => survey.records(),
            Self::Avro { rows, .. } => *rows,
        }
    }

    pub fn last_record(&self) -> u64 {
        match self {
            Self::Text(survey) => survey.last_record(),
            Self::Avro { rows, .. } => *rows,
        }
    }
}

/// Surveys files, as many at once as there are cores.
pub(super) async fn survey(
    session: &Session,
    source: &Source,
    format: Format,
    files: &[Entry],
) -> Result<Vec<Arc<Surveyed>>> {
    let options = source.text_options()?;
    let each = Vec::from_iter(files.iter().cloned().map(|file| {
        let (engine, opener, options) =
            (session.engine.clone(), Opener::new(&session.engine), options.clone());
        let key = format!("{:?}", (&file.location, &file.tag, file.size, format, &source.options));
        blocking(move || {
            let known = &engine.0.surveys.0;
            if let Some(surveyed) = known.lock().get(&key) {
                return Ok(Arc::clone(surveyed));
            }
            let text = |format| {
                Survey::of(&file.location.to_string(), format, &options, || opener.unpacked(&file))
            };
            let surveyed = Arc::new(match format {
                Format::Csv => Surveyed::Text(text(table::Format::Csv)?.into()),
                Format::Json => Surveyed::Text(text(table::Format::Json)?.into()),
                _ => avro::survey(&opener, &file)?,
            });
            let mut known = known.lock();
            if known.len() >= REMEMBERED {
                known.clear();
            }
            known.insert(key, Arc::clone(&surveyed));
            Ok(surveyed)
        })
    }));
    futures::stream::iter(each)
        .buffered(session.engine.0.state.config().target_partitions())
        .try_collect()
        .await
}
