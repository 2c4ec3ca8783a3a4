//! Writing to a lake table.
//!
//! Every statement that changes rows is made into a query. That runs as the relational propagator of
//! a small network, from cells for its inputs to a cell for the files that it writes. If the table has
//! lineage, the network goes through the rewrite first. Files and lineage then commit together.

mod assign;
mod commit;
mod fragment;
mod land;
mod merge;
mod network;
mod sink;
pub(crate) mod template;

pub(crate) use self::assign::assigns;
pub(crate) use self::fragment::Job;
pub(crate) use self::land::{Landed, Prepared};
pub(crate) use self::sink::Sink;
use crate::error::{Error, Result};

/// Whether a table with these properties has lineage.
pub(crate) fn lineage_setting<'a>(
    properties: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<bool> {
    let value = properties
        .into_iter()
        .find(|(key, _)| *key == "lineage")
        .map(|(_, value)| value.to_ascii_lowercase());
    match value.as_deref() {
        None | Some("true" | "on") => Ok(true),
        Some("false" | "off") => Ok(false),
        Some(other) => {
            Err(Error::refused(format!("the property lineage is true or false, not {other:?}")))
        }
    }
}
