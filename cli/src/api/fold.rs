//! A network of any size as a drawing that can be read.

use std::collections::{BTreeSet, HashMap};

use propnet::net::inspect::Graph;
use serde::Serialize;
use utoipa::ToSchema;

/// More nodes than this are folded, and those that still do not fit are left out.
const MAX_NODES: usize = 80;
const MAX_EDGES: usize = 300;

/// What names are made into, each coarser than the last. Those that come out alike are folded together.
const FOLDINGS: [fn(&str) -> String; 4] =
    [str::to_owned, without_numbers, first_word, first_letter];

#[derive(Serialize, ToSchema)]
pub struct Drawing {
    nodes: Vec<Node>,
    /// Pairs of positions among the nodes, from a cell to its reader, or from a propagator to what it writes.
    edges: Vec<[usize; 2]>,
    /// How many cells and propagators the whole network has.
    cells: usize,
    propagators: usize,
    /// How many nodes and edges there was no room for.
    omitted: usize,
}

#[derive(Clone, Default, Serialize, ToSchema)]
#[schema(as = NetworkNode)]
pub struct Node {
    kind: Kind,
    /// In that of a folded node, `*` stands for what differs.
    name: String,
    /// How many cells or propagators it stands for.
    count: usize,
    /// If it is folded, the names of its first 20 members.
    members: Vec<String>,
    /// Whether its name has what was searched for.
    matches: bool,
    /// What a cell holds.
    #[schema(required)]
    lattice: Option<String>,
    mirrored: bool,
    #[schema(required)]
    elements: Option<usize>,
    #[schema(required)]
    contradictions: Option<usize>,
    /// That of a cell with no keys.
    #[schema(required)]
    value: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = NetworkNodeKind)]
pub enum Kind {
    #[default]
    Cell,
    Propagator,
}

impl Drawing {
    pub fn of(graph: &Graph, search: &str) -> Self {
        let (mut nodes, edges) = unfolded(graph);
        let search = search.trim().to_lowercase();
        let mut shown = vec![true; nodes.len()];
        if !search.is_empty() {
            nodes
                .iter_mut()
                .for_each(|node| node.matches = has(&node.name.to_lowercase(), &search));
            shown = nodes.iter().map(|node| node.matches).collect();
            // First the propagators of the cells that were found, and then the cells of all propagators.
            for kind in [Kind::Propagator, Kind::Cell] {
                for [one, other] in edges.iter().flat_map(|&[from, to]| [[from, to], [to, from]]) {
                    shown[other] |= shown[one] && nodes[other].kind == kind;
                }
            }
        }
        let mut drawings = FOLDINGS.iter().map(|&folding| folded(&nodes, &edges, &shown, folding));
        let fits = |(nodes, edges): &(Vec<Node>, Vec<_>)| {
            nodes.len() <= MAX_NODES && edges.len() <= MAX_EDGES
        };
        let (mut nodes, mut edges) =
            drawings.find(fits).unwrap_or_else(|| folded(&nodes, &edges, &shown, first_letter));
        let all = nodes.len() + edges.len();
        nodes.truncate(MAX_NODES);
        edges.retain(|edge| edge.iter().all(|&end| end < MAX_NODES));
        edges.truncate(MAX_EDGES);
        let propagators = graph.propagators.iter().map(|own| own.count).sum();
        Self {
            omitted: all - nodes.len() - edges.len(),
            nodes,
            edges,
            cells: graph.cells.len(),
            propagators,
        }
    }
}

fn unfolded(graph: &Graph) -> (Vec<Node>, Vec<[usize; 2]>) {
    let mut nodes = Vec::from_iter(graph.cells.iter().map(|cell| Node {
        name: cell.name.clone(),
        count: 1,
        lattice: Some(cell.lattice.clone()),
        mirrored: cell.mirrored,
        elements: cell.elements,
        contradictions: cell.contradictions,
        value: cell.value.clone(),
        ..Node::default()
    }));
    let mut edges = Vec::new();
    for (at, own) in (nodes.len()..).zip(&graph.propagators) {
        nodes.push(Node {
            kind: Kind::Propagator,
            name: own.name.clone(),
            count: own.count,
            ..Node::default()
        });
        edges.extend(
            own.inputs
                .iter()
                .map(|&cell| [cell, at])
                .chain(own.outputs.iter().map(|&cell| [at, cell])),
        );
    }
    (nodes, edges)
}

/// What was found is not folded with what was not. Propagators of one name stay apart until cells are folded too.
fn folded(
    nodes: &[Node],
    edges: &[[usize; 2]],
    shown: &[bool],
    folding: fn(&str) -> String,
) -> (Vec<Node>, Vec<[usize; 2]>) {
    let is_whole = folding("a 1") == "a 1";
    let (mut groups, mut positions) = (Vec::<Node>::new(), HashMap::new());
    let places = Vec::from_iter(nodes.iter().enumerate().map(|(at, node)| {
        let name = shown[at].then(|| folding(&node.name))?;
        let key = (node.kind, node.matches, name.clone(), is_whole.then_some(at));
        let place = *positions.entry(key).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.take_in(node, name),
            None => groups.push(node.clone()),
        }
        Some(place)
    }));
    let edges = BTreeSet::from_iter(
        edges.iter().filter_map(|&[from, to]| Some([places[from]?, places[to]?])),
    );
    (groups, edges.into_iter().collect())
}

impl Node {
    fn take_in(&mut self, other: &Self, name: String) {
        if self.members.is_empty() {
            self.members.push(std::mem::replace(&mut self.name, name));
        }
        if self.members.len() < 20 && !self.members.contains(&other.name) {
            self.members.push(other.name.clone());
        }
        let sum = |one: Option<usize>, other: Option<usize>| {
            one.into_iter().chain(other).reduce(|all, own| all + own)
        };
        self.count += other.count;
        self.elements = sum(self.elements, other.elements);
        self.contradictions = sum(self.contradictions, other.contradictions);
        self.mirrored |= other.mirrored;
        self.lattice.take_if(|own| Some(&*own) != other.lattice.as_ref());
        self.value = None;
    }
}

/// Whether a name has some text, in which `*` stands for any. In quotes, that must be the whole name.
fn has(name: &str, search: &str) -> bool {
    match search.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(whole) => name == whole,
        None => search
            .split('*')
            .try_fold(name, |rest, piece| Some(rest.split_once(piece)?.1))
            .is_some(),
    }
}

fn without_numbers(name: &str) -> String {
    let mut folded = String::new();
    for character in name.chars() {
        match character.is_ascii_digit() {
            true if folded.ends_with('*') => {}
            true => folded.push('*'),
            false => folded.push(character),
        }
    }
    folded
}

fn first_word(name: &str) -> String {
    name.chars().take_while(|own| own.is_alphabetic()).chain(['*']).collect()
}

fn first_letter(name: &str) -> String {
    name.chars().take(1).chain(['*']).collect()
}
