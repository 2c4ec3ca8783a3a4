//! What has crossed a border, as provenance knows it.
//!
//! A host that allows a SHIP tells that to the fragment that reads the table, under a source that names the
//! column and the policy. So all of those are among the sources that the result rests on.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use propnet_provenance::Explanation;

/// What must not be in a segment of a source's path.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%');

/// Columns of one table that have gone from one location to another, under one policy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Crossing {
    /// As `SITE.TABLE`.
    pub table: String,
    pub from: String,
    pub to: String,
    pub policy: String,
    pub columns: BTreeSet<String>,
}

impl Crossing {
    /// The source for one column.
    pub fn source(table: &str, [from, to]: [&str; 2], policy: &str, column: &str) -> String {
        // A segment is never empty.
        let each = [table, from, to, policy, column]
            .map(|part| format!("={}", utf8_percent_encode(part, ESCAPED)));
        format!("permit/{}", each.join("/"))
    }

    pub fn all_in(explanation: &Explanation) -> Vec<Self> {
        let mut all = BTreeMap::<[String; 4], BTreeSet<String>>::new();
        for path in
            explanation.sources().into_iter().filter_map(|source| source.strip_prefix("permit/="))
        {
            let parts = path
                .split("/=")
                .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
            if let Ok([table, from, to, policy, column]) = <[_; 5]>::try_from(Vec::from_iter(parts))
            {
                all.entry([table, from, to, policy]).or_default().insert(column);
            }
        }
        all.into_iter()
            .map(|([table, from, to, policy], columns)| Self { table, from, to, policy, columns })
            .collect()
    }

    pub fn in_words(&self) -> String {
        let Self { table, from, to, policy, columns } = self;
        let columns = Vec::from_iter(columns.iter().cloned()).join(", ");
        format!("{columns} of {table} went from {from} to {to} under the policy {policy}")
    }
}
