//! The two orders in which propagators fire.
//!
//! In both, a propagator comes after all that feed it, but for those on a cycle with it. Any order
//! gives the same result; these waste no firing outside cycles.

use super::graph::Graph;

/// Propagators of one rank can fire at the same time. Those on a cycle share theirs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rank(pub u32);

impl Rank {
    /// Fires before all others, wherever the sweep is.
    pub const URGENT: Self = Self(0);

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

/// A propagator's turn in a [sprint](super::sprint). It is as close as can be to the order in which
/// propagators were added, which is their order in memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Turn(pub u32);

impl Turn {
    pub fn new(position: usize, can_sprint: bool) -> Self {
        Self((position as u32) << 1 | u32::from(can_sprint))
    }

    pub fn position(self) -> usize {
        self.0 as usize >> 1
    }

    pub fn sprinting_only_if(self, allowed: bool) -> Self {
        Self::new(self.position(), self.can_sprint() & allowed)
    }

    /// If not, a sprint ends when it comes to this turn.
    pub fn can_sprint(self) -> bool {
        self.0 & 1 == 1
    }
}

impl Graph {
    /// The rank and turn of each propagator, above `floor` and from `position` on.
    pub fn ranks(&self, floor: Rank, mut position: usize) -> Vec<(Rank, Turn)> {
        let mut found = vec![(floor, Turn::default()); self.nodes()];
        self.components(|component| {
            let (mut highest, mut is_cycle) = (floor, component.len() > 1);
            for &node in component {
                for feeder in self.feeders(node) {
                    highest = highest.max(found[feeder as usize].0);
                    is_cycle |= feeder == node;
                }
            }
            let fires = component.iter().any(|&node| self.is_propagator(node));
            let rank = if fires { highest.next() } else { highest };
            for &node in component {
                found[node as usize] = (rank, Turn::new(position, !is_cycle));
                position += usize::from(self.is_propagator(node));
            }
        });
        found
    }

    /// A number for each propagator, equal for those that are on a cycle together.
    pub fn cycles(&self) -> Vec<u32> {
        let mut cycles = vec![0; self.nodes()];
        self.components(|nodes| nodes.iter().for_each(|&node| cycles[node as usize] = nodes[0]));
        cycles
    }
}
