//! What a caller is shown of a network's cells and propagators.

use std::collections::{BTreeSet, HashMap};

use propnet_runtime::hooks::{CellId, Inspector, Permit, Right};
use serde::{Deserialize, Serialize};

use super::HostInfo;

/// How many elements a page may have.
const MAX_PAGE: usize = 1000;

/// One cell, family, table or view of a running network.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CellInfo {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub lattice: String,
    /// Whether the host mirrors it.
    pub mirrored: bool,
    /// How many of its elements have a value, if the caller may read them.
    pub elements: Option<usize>,
    /// How many of those are contradictions.
    pub contradictions: Option<usize>,
    /// Its value in words, if it has no keys and the caller may read it. A long one is cut short.
    pub value: Option<String>,
}

/// The propagators that have one name, and are between the same cells.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PropagatorInfo {
    /// Their name.
    pub name: String,
    /// How many they are.
    pub count: usize,
    /// What they read, as positions among the cells that the caller is shown.
    pub inputs: Vec<usize>,
    /// What they write.
    pub outputs: Vec<usize>,
}

/// A running network, as far as the caller has grants for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Graph {
    /// The name of its blueprint.
    pub name: String,
    /// Its cells.
    pub cells: Vec<CellInfo>,
    /// The propagators that read or write any of those.
    pub propagators: Vec<PropagatorInfo>,
    /// The host that was asked, and then the others.
    pub hosts: Vec<HostInfo>,
}

/// Some of a cell's elements. Contradictions come first, and the others by their keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Page {
    /// How many there are on all pages.
    pub total: usize,
    /// Those of this page.
    pub elements: Vec<ElementInfo>,
}

/// One element that has a value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ElementInfo {
    /// Its key as JSON. A single cell has none.
    pub key: Option<String>,
    /// Its value in words. A long one is cut short.
    pub value: String,
    /// Whether that is a contradiction.
    pub is_contradiction: bool,
}

/// The cells for which the caller has any grant to read. The network's own are left out.
pub(super) fn cells(network: Inspector, caller: &dyn Permit) -> Vec<(CellId, CellInfo)> {
    let mut contradictions = HashMap::<_, usize>::new();
    for place in network.contradictions() {
        *contradictions.entry(place.cell()).or_default() += 1;
    }
    let visible = network.cells().filter(|cell| !cell.name.contains('#')).filter_map(|cell| {
        let places = caller.allows(Right::Read, &cell.name).then(|| network.places(cell.id));
        let is_known = places.is_some()
            || cell.companion.is_some_and(|companion| caller.allows(Right::Read, &companion));
        let single = places.iter().flatten().next().filter(|&&place| network.key(place).is_none());
        let info = CellInfo {
            name: cell.name.to_string(),
            lattice: cell.signature,
            mirrored: cell.shared,
            elements: places.as_ref().map(Vec::len),
            contradictions: places.as_ref().map(|_| contradictions.remove(&cell.id).unwrap_or(0)),
            value: single.and_then(|&place| network.value(place)),
        };
        is_known.then_some((cell.id, info))
    });
    visible.collect()
}

pub(super) fn propagators(network: Inspector, shown: &[(CellId, CellInfo)]) -> Vec<PropagatorInfo> {
    let positions = HashMap::<_, _>::from_iter(shown.iter().map(|(id, _)| *id).zip(0..));
    let among =
        |cells: &[CellId]| cells.iter().filter_map(|id| positions.get(id).copied()).collect();
    let all = network.propagators().map(|wired| PropagatorInfo {
        name: wired.name.to_string(),
        count: wired.count,
        inputs: among(&wired.inputs),
        outputs: among(&wired.outputs),
    });
    all.filter(|own| !own.inputs.is_empty() || !own.outputs.is_empty()).collect()
}

/// The elements whose keys have some text in them, in either case.
pub(super) fn page(
    network: Inspector,
    cell: CellId,
    search: &str,
    skip: usize,
    limit: usize,
) -> Page {
    let (mut places, search) = (network.places(cell), search.to_lowercase());
    let key = |place| network.json_key(place).map(|key| key.to_string());
    if !search.is_empty() {
        places.retain(|&place| key(place).is_some_and(|key| key.to_lowercase().contains(&search)));
    }
    let contradictions = BTreeSet::from_iter(network.contradictions());
    places.sort_by_key(|place| !contradictions.contains(place));
    let elements = places.iter().skip(skip).take(limit.min(MAX_PAGE)).filter_map(|&place| {
        let is_contradiction = contradictions.contains(&place);
        Some(ElementInfo { key: key(place), value: network.value(place)?, is_contradiction })
    });
    Page { total: places.len(), elements: elements.collect() }
}
