//! What a statement has read of a stream, so that it can be read again.

use std::collections::BTreeMap;

use propnet_provenance::bulk::{Records, Space};
use serde::{Deserialize, Serialize};

use super::{Bounds, Input, shown};
use crate::error::{Error, Result};
use crate::part::{Extent, Home, Stream};
use crate::session::Session;
use crate::window::{Spans, Windows};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Excerpt {
    pub stream: Stream,
    pub extents: Vec<Extent>,
    pub held: Held,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub windows: Option<Windows>,
}

/// What was within the extents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Held {
    /// So many records, whether they could be decoded or not.
    Records(u64),
    Closed(Closed),
    /// So many records of a change log, which are all that its query has ever read.
    Changes {
        records: u64,
        columns: Vec<String>,
    },
}

/// The windows that a query has closed at one time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Closed {
    pub spans: Spans,
    /// Their records. Others between those were late, or in other windows.
    pub records: Records,
    /// The lowest place among those, in each partition.
    pub first: BTreeMap<Space, i64>,
}

impl Excerpt {
    /// Its rows without the `lost` records. It is refused unless the stream still has the others.
    pub async fn input(&self, session: &Session, lost: Records) -> Result<Input> {
        let log = Home::of(&session.engine).open(&self.stream).await?;
        let present = log.present(&self.extents).await?;
        let mut bounds = Bounds { extents: self.extents.clone(), withheld: lost };
        let (is_whole, closed) = match &self.held {
            Held::Records(records) | Held::Changes { records, .. } => {
                (present.len() == *records, None)
            }
            Held::Closed(closed) => {
                let mut missing = &closed.records - &present;
                // A lost record is not needed, unless the others are counted from it.
                if self.windows.as_ref().is_some_and(|windows| !windows.grid.counts_rows()) {
                    missing -= &bounds.withheld;
                }
                bounds.withheld |= &(&present - &closed.records);
                (missing.is_empty(), Some(closed))
            }
        };
        if !is_whole {
            return Err(expired(&self.stream));
        }
        match &self.windows {
            Some(windows) => Input::of_windows(session, &log, Some(bounds), windows, closed),
            None => Ok(Input::of_stream(session, &log, Some(bounds))),
        }
    }

    /// The same stream, with nothing read of it.
    pub fn emptied(&self) -> Self {
        let (stream, windows) = (self.stream.clone(), self.windows.clone());
        Self { stream, extents: Vec::new(), held: Held::Records(0), windows }
    }

    /// Adds what the same query has read next.
    pub fn take_in(&mut self, later: &Self) {
        later.extents.iter().for_each(|extent| extent.add_to(&mut self.extents));
        match (&mut self.held, &later.held) {
            (Held::Records(count), Held::Records(more)) => *count += more,
            (Held::Closed(closed), Held::Closed(more)) => {
                closed.records |= &more.records;
                for (&space, &span) in &more.spans {
                    closed.spans.entry(space).or_insert(span).until = span.until;
                }
                more.first.iter().for_each(|(&space, &first)| closed.note_first(space, first));
            }
            (Held::Changes { .. }, _) => self.held.clone_from(&later.held),
            _ => {}
        }
    }
}

pub(crate) fn expired(stream: &Stream) -> Error {
    Error::refused(format!("{} no longer has all the records that were read", shown(&stream.url)))
}

impl Closed {
    pub fn note_first(&mut self, space: Space, place: i64) {
        self.first.entry(space).and_modify(|first| *first = place.min(*first)).or_insert(place);
    }
}
