//! Names for what is not a lake table: files, other systems' tables, streams and queries.

use propnet_catalog::Record;
use serde::{Deserialize, Serialize};

use crate::part::Stream;
use crate::source::Source;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Relation {
    External(Source),
    View(String),
    Stream(Stream),
}

impl Record for Relation {
    const KIND: &str = "relation";
}

impl Relation {
    pub fn noun(&self) -> &'static str {
        match self {
            Self::External(_) => "an external table",
            Self::View(_) => "a view",
            Self::Stream(_) => "a stream",
        }
    }
}
