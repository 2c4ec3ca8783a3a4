//! Which propagators feed which.

use foldhash::HashMap;

use crate::id::{CellId, NEIGHBOURS, Row};
use crate::propagator::{Socket, Wiring};

/// Stands where a cell has no writer.
const NONE: u32 = u32::MAX;

/// Its nodes are propagators, numbered from 0, and then the cells that have several writers. So `m`
/// writers and `n` readers of one cell are `m + n` edges.
pub(crate) struct Graph {
    propagators: usize,
    /// What feeds node `n` is `feeders[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    feeders: Vec<u32>,
}

impl Graph {
    /// `wire` fills in the inputs and outputs of one of the `count` propagators.
    pub fn new<P>(
        count: usize,
        propagators: impl Iterator<Item = P>,
        wire: impl Fn(P, &mut Wiring),
    ) -> Self {
        let (mut cells, mut wiring) = (Cells::default(), Wiring::default());
        let (mut starts, mut feeders) =
            (Vec::with_capacity(count + 1), Vec::with_capacity(2 * count));
        let mut junctions = Vec::<Vec<u32>>::new();
        starts.push(0);
        for (node, propagator) in (0..).zip(propagators) {
            wire(propagator, &mut wiring);
            wiring.inputs.drain(..).for_each(|cell| feeders.push(cells.number(cell)));
            starts.push(feeders.len() as u32);
            for cell in wiring.outputs.drain(..) {
                let number = cells.number(cell);
                match &mut cells.writers[number as usize] {
                    writer @ &mut NONE => *writer = node,
                    writer if (*writer as usize) < count => {
                        junctions.push(vec![*writer, node]);
                        *writer = (count + junctions.len() - 1) as u32;
                    }
                    junction => junctions[*junction as usize - count].push(node),
                }
            }
        }
        feeders.iter_mut().for_each(|cell| *cell = cells.writers[*cell as usize]);
        for writers in junctions {
            feeders.extend(writers);
            starts.push(feeders.len() as u32);
        }
        Self { propagators: count, starts, feeders }
    }

    pub fn propagators(&self) -> usize {
        self.propagators
    }

    pub(super) fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn is_propagator(&self, node: u32) -> bool {
        (node as usize) < self.propagators
    }

    pub(super) fn feeders(&self, node: u32) -> impl Iterator<Item = u32> {
        let edges = self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize;
        self.feeders[edges].iter().copied().filter(|&feeder| feeder != NONE)
    }

    /// Visits the strongly connected components, each after all that feed it.
    ///
    /// It is Tarjan's algorithm, with a stack of its own, since a chain may be a million long.
    pub(super) fn components(&self, mut visit: impl FnMut(&[u32])) {
        const NEW: u32 = 0;
        const DONE: u32 = u32::MAX;
        // For a node in `open`: the lowest position there, counted from one, that it leads back to.
        let mut lowest = vec![NEW; self.nodes()];
        let (mut open, mut path) = (Vec::new(), Vec::new());

        for root in 0..self.nodes() as u32 {
            let mut next = (lowest[root as usize] == NEW).then_some(root);
            // Most propagators are added after those that feed them.
            if next.is_some() && self.feeders(root).all(|feeder| lowest[feeder as usize] == DONE) {
                visit(&[root]);
                lowest[root as usize] = DONE;
                continue;
            }
            loop {
                if let Some(node) = next {
                    open.push(node);
                    lowest[node as usize] = open.len() as u32;
                    path.push((node as usize, open.len() as u32, self.feeders(node)));
                }
                let Some((node, entered, feeders)) = path.last_mut() else { break };
                let (node, entered) = (*node, *entered);
                next = feeders.find(|&feeder| {
                    let reached = lowest[feeder as usize];
                    if reached != NEW {
                        lowest[node] = lowest[node].min(reached);
                    }
                    reached == NEW
                });
                if next.is_some() {
                    continue;
                }
                path.pop();
                if lowest[node] == entered {
                    let start = entered as usize - 1;
                    visit(&open[start..]);
                    open.drain(start..).for_each(|member| lowest[member as usize] = DONE);
                } else if let Some(&(fed, ..)) = path.last() {
                    lowest[fed] = lowest[fed].min(lowest[node]);
                }
            }
        }
    }
}

/// Numbers the cells. Neighbours in a family get theirs together, which keeps the map small.
#[derive(Default)]
struct Cells {
    blocks: HashMap<(CellId, Row), u32>,
    /// For each cell, the node that writes it.
    writers: Vec<u32>,
}

impl Cells {
    #[inline]
    fn number(&mut self, Socket { cell, row }: Socket) -> u32 {
        let row = row.unwrap_or_default();
        let within = row.slot() % NEIGHBOURS;
        let first = Row::new(row.shard(), row.slot() - within);
        // Single cells and tables have only the first row, so the first block is numbered singly.
        let (block, len, within) =
            if first == Row(0) { (row, 1, 0) } else { (first, NEIGHBOURS, within) };
        let start = *self.blocks.entry((cell, block)).or_insert_with(|| {
            self.writers.resize(self.writers.len() + len, NONE);
            (self.writers.len() - len) as u32
        });
        start + within as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scheduler::rank::Rank;

    #[test]
    fn ranks_turns_and_cycles_follow_what_reaches_what() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (count, cells) = (random.usize(1..30), random.u32(1..80));
            let mut sockets = |most| {
                let socket = |member| Socket::member(CellId::new(0, "family"), member);
                Vec::from_iter((0..random.usize(..=most)).map(|_| socket(random.u32(..cells))))
            };
            let all = Vec::from_iter((0..count).map(|_| (sockets(4), sockets(2))));
            let graph = Graph::new(count, all.iter().cloned(), |sockets, wiring| {
                (wiring.inputs, wiring.outputs) = sockets;
            });

            let feeds = |a: usize, b: usize| all[a].1.iter().any(|cell| all[b].0.contains(cell));
            let pairs = || (0..count).flat_map(|a| (0..count).map(move |b| (a, b)));
            let mut reaches = vec![vec![false; count]; count];
            pairs().for_each(|(a, b)| reaches[a][b] = feeds(a, b));
            for via in 0..count {
                pairs().for_each(|(a, b)| reaches[a][b] |= reaches[a][via] && reaches[via][b]);
            }

            let (ranks, cycles) = (graph.ranks(Rank(7), 100), graph.cycles());
            for (a, b) in pairs() {
                let [(rank_a, turn_a), (rank_b, turn_b)] = [ranks[a], ranks[b]];
                let together = a == b || reaches[a][b] && reaches[b][a];
                assert_eq!(cycles[a] == cycles[b], together);
                assert_eq!(turn_a.can_sprint(), !reaches[a][a]);
                assert_eq!(turn_a.position() == turn_b.position(), a == b);
                assert!(rank_a > Rank(7) && (100..100 + count).contains(&turn_a.position()));
                if together {
                    assert_eq!(rank_a, rank_b);
                } else if reaches[a][b] {
                    assert!(rank_a < rank_b && turn_a.position() < turn_b.position());
                }
            }
        }
    }
}
