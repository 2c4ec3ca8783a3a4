//! The order in which propagators fire.
//!
//! A propagator ranks above all that feed it, but for those on a cycle with it, which share its
//! rank. Any order gives the same result; this one wastes no firing outside cycles.

use foldhash::HashMap;

use crate::id::{CellId, NEIGHBOURS, Row};
use crate::propagator::{Socket, Wiring};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rank(pub u32);

impl Rank {
    /// Fires before all others, wherever the sweep is.
    pub const URGENT: Self = Self(0);

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

/// Propagators, numbered from 0, followed by the cells between them.
pub(crate) struct Graph {
    propagators: usize,
    /// The successors of node `n` are `targets[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Graph {
    /// `wire` fills in the inputs and outputs of one propagator.
    pub fn new<P>(
        propagators: impl Iterator<Item = P> + Clone,
        wire: impl Fn(P, &mut Wiring),
    ) -> Self {
        let count = propagators.clone().count();
        let mut numbers = Numbering { blocks: HashMap::default(), next: count as u32 };
        let (mut edges, mut wiring) = (Vec::new(), Wiring::default());
        for (node, propagator) in (0..).zip(propagators) {
            wire(propagator, &mut wiring);
            edges.extend(wiring.inputs.drain(..).map(|cell| (numbers.of(cell), node)));
            edges.extend(wiring.outputs.drain(..).map(|cell| (node, numbers.of(cell))));
        }

        let mut starts = vec![0; numbers.next as usize + 1];
        edges.iter().for_each(|&(from, _)| starts[from as usize] += 1);
        for node in 1..starts.len() {
            starts[node] += starts[node - 1];
        }
        let mut targets = vec![0; edges.len()];
        for (from, to) in edges {
            starts[from as usize] -= 1;
            targets[starts[from as usize] as usize] = to;
        }
        Self { propagators: count, starts, targets }
    }

    fn successors(&self, node: u32) -> &[u32] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// The rank of each propagator, all of them above `floor`.
    pub fn ranks(&self, floor: Rank) -> Vec<Rank> {
        let Components { of, finished } = self.components();
        // The rank of the highest propagator that feeds each component, until its own is known.
        let mut levels = vec![floor; of.len()];
        for members in finished.chunk_by(|a, b| of[*a as usize] == of[*b as usize]).rev() {
            let component = of[members[0] as usize] as usize;
            if members.iter().any(|&node| (node as usize) < self.propagators) {
                levels[component] = levels[component].next();
            }
            for &fed in members.iter().flat_map(|&node| self.successors(node)) {
                let fed = of[fed as usize] as usize;
                levels[fed] = levels[fed].max(levels[component]);
            }
        }
        of[..self.propagators].iter().map(|&component| levels[component as usize]).collect()
    }

    /// A number for each propagator, equal for those that are on a cycle together.
    pub fn cycles(&self) -> Vec<u32> {
        let mut components = self.components().of;
        components.truncate(self.propagators);
        components
    }

    /// Tarjan's algorithm, with a stack of its own, since a chain may be a million long.
    fn components(&self) -> Components {
        const NONE: u32 = u32::MAX;
        let nodes = self.starts.len() - 1;
        let mut found = Components { of: vec![NONE; nodes], finished: Vec::with_capacity(nodes) };
        let (mut entered, mut lowest) = (vec![NONE; nodes], vec![NONE; nodes]);
        let (mut open, mut path, mut clock) = (Vec::new(), Vec::new(), 0);

        for root in 0..nodes as u32 {
            if entered[root as usize] == NONE {
                path.push((root, self.successors(root)));
            }
            while let Some((node, unvisited)) = path.pop() {
                let at = node as usize;
                if entered[at] == NONE {
                    (entered[at], lowest[at]) = (clock, clock);
                    clock += 1;
                    open.push(node);
                }
                match unvisited.split_first() {
                    // The edge stays, to be looked at again when the search comes back.
                    Some((&next, _)) if entered[next as usize] == NONE => {
                        path.extend([(node, unvisited), (next, self.successors(next))]);
                    }
                    Some((&next, rest)) => {
                        if found.of[next as usize] == NONE {
                            lowest[at] = lowest[at].min(lowest[next as usize]);
                        }
                        path.push((node, rest));
                    }
                    None if lowest[at] == entered[at] => {
                        while let Some(member) =
                            open.pop_if(|top| entered[*top as usize] >= entered[at])
                        {
                            found.of[member as usize] = node;
                            found.finished.push(member);
                        }
                    }
                    None => {}
                }
            }
        }
        found
    }
}

/// Gives each cell a node. Neighbours in a family get theirs together, which keeps the map small.
struct Numbering {
    blocks: HashMap<(CellId, Row), u32>,
    next: u32,
}

impl Numbering {
    fn of(&mut self, Socket { cell, row }: Socket) -> u32 {
        let row = row.unwrap_or_default();
        let within = row.slot() % NEIGHBOURS;
        let first = Row::new(row.shard(), row.slot() - within);
        // Single cells and tables have only the first row, so the first block is numbered singly.
        let (block, nodes) = if first == Row(0) { (row, 1) } else { (first, NEIGHBOURS) };
        let start = *self.blocks.entry((cell, block)).or_insert_with(|| {
            self.next += nodes as u32;
            self.next - nodes as u32
        });
        start + (within % nodes) as u32
    }
}

/// The strongly connected components of a graph.
struct Components {
    /// Each node's component, named by one of its nodes.
    of: Vec<u32>,
    /// The nodes, by component. A component comes after all that it feeds.
    finished: Vec<u32>,
}
