//! Shortest paths from node 0 of a random graph, while edges come and go one at a time.

pub mod ascent;
pub mod differential;
pub mod ours;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use crate::Result;
use crate::outcome::{Checksum, Checksums, Figure, expect};
use crate::random::Random;

const ROOT: u32 = 0;
const INSERTS: u32 = 1000;
const DELETES: u32 = 100;

/// From, to and length.
type Edge = (u32, u32, u32);

pub struct Graph {
    nodes: u32,
    edges: Vec<Edge>,
    inserts: Vec<Edge>,
    /// Positions in `edges`.
    deletes: Vec<usize>,
}

impl Graph {
    pub fn new(scale: u32) -> Self {
        let (nodes, mut random) = (200_000 * scale, Random::new(3));
        let mut edge = |_| (random.below(nodes), random.below(nodes), 1 + random.below(100));
        let edges = Vec::from_iter((0..5 * nodes).map(&mut edge));
        let inserts = (0..INSERTS).map(edge).collect();
        let deletes = (0..edges.len()).step_by(edges.len() / DELETES as usize).collect();
        Self { nodes, edges, inserts, deletes }
    }
}

fn checksum(distances: impl IntoIterator<Item = u32>) -> Checksum {
    distances.into_iter().map(u64::from).collect()
}

pub fn answers(scale: u32) -> Result<Checksums> {
    let Graph { nodes, edges, inserts, deletes } = Graph::new(scale);
    let deleted = HashSet::<usize>::from_iter(deletes);
    let kept = edges.iter().enumerate().filter(|(at, _)| !deleted.contains(at));
    let found = [
        dijkstra(nodes, edges.iter()),
        dijkstra(nodes, edges.iter().chain(&inserts)),
        dijkstra(nodes, kept.map(|(_, edge)| edge).chain(&inserts)),
    ];
    if scale == 1 {
        let known = [(198_577, 76_493_704), (198_588, 76_468_382), (198_587, 76_471_488)];
        expect(
            "the reference for paths",
            found,
            known.map(|(count, sum)| Checksum { count, sum }),
        )?;
    }
    Ok([Figure::Initial, Figure::Insert, Figure::Delete].into_iter().zip(found).collect())
}

fn dijkstra<'a>(nodes: u32, edges: impl Iterator<Item = &'a Edge>) -> Checksum {
    let mut outgoing = vec![Vec::new(); nodes as usize];
    for &(from, to, length) in edges {
        outgoing[from as usize].push((to, length));
    }
    let mut distances = vec![None; nodes as usize];
    let mut frontier = BinaryHeap::from([Reverse((0, ROOT))]);
    while let Some(Reverse((distance, node))) = frontier.pop() {
        if distances[node as usize].is_none() {
            distances[node as usize] = Some(distance);
            let onward = outgoing[node as usize].iter();
            frontier.extend(onward.map(|&(to, length)| Reverse((distance + length, to))));
        }
    }
    checksum(distances.into_iter().flatten())
}
