//! The results, as JSON and as a summary.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Serialize, Serializer};
use serde_json::Number;

use crate::hosts::{Run, Why};
use crate::network::Node;

/// How many nodes a summary lists.
const LISTED: usize = 8;

#[derive(Serialize)]
#[serde(transparent)]
pub struct Explained {
    #[serde(skip)]
    pub node: Node,
    #[serde(serialize_with = "Why::serialize_sources")]
    pub why: Why,
}

#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(flatten)]
    pub run: &'a Run,
    #[serde(skip)]
    pub from: Node,
    #[serde(serialize_with = "whole_where_possible")]
    pub km: BTreeMap<Node, f64>,
    pub why: Option<Explained>,
}

/// Writes 1464 and not 1464.0.
fn whole_where_possible<S: Serializer>(
    km: &BTreeMap<Node, f64>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let number = |km: f64| {
        if km == km as u64 as f64 { Some(Number::from(km as u64)) } else { Number::from_f64(km) }
    };
    serializer.collect_map(km.iter().map(|(node, &km)| (node, number(km))))
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { run, from, km, why } = self;
        write!(f, "{run}")?;
        writeln!(f, "Nodes reached from {from}, with itself: {}. The farthest:\n", km.len())?;
        let mut farthest = Vec::from_iter(km);
        farthest.sort_by(|a, b| b.1.total_cmp(a.1));
        farthest
            .iter()
            .take(LISTED)
            .try_for_each(|(node, km)| writeln!(f, "{km:>10} km  {node}"))?;
        if let Some(Explained { node, why }) = why
            && let Some(km) = km.get(node)
        {
            writeln!(f, "\n{node} is {km} km away:\n{}", why.tree)?;
        }
        Ok(())
    }
}
