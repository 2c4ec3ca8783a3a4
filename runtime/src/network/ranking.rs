//! Giving each propagator of a running network its rank.

use super::Core;
use super::live::LivePropagator;
use crate::propagator::{Kind, Socket};
use crate::scheduler::graph::Graph;
use crate::scheduler::rank::{Rank, Turn};

/// How the propagators were last ranked.
#[derive(Default)]
pub(crate) struct Ranking {
    /// How many there are, and how many there were when all were last ranked together.
    pub count: usize,
    complete: usize,
    highest: Rank,
}

impl Core {
    /// Ranks the new propagators above the old. That can cost a few firings but no result, so all
    /// are ranked together again only when their number has doubled.
    pub(super) fn rank(&self, first_new: usize, ranking: &mut Ranking) {
        let first = if ranking.count >= 2 * ranking.complete { 0 } else { first_new };
        if first == 0 {
            (ranking.complete, ranking.highest) = (ranking.count, Rank::URGENT);
        }
        let propagators = self.since(first);
        let graph = graph_of(&propagators);
        let ranks = graph.ranks(ranking.highest, ranking.count - graph.propagators());
        let mut ranks = ranks.into_iter();
        for propagator in propagators {
            for (member, (rank, turn)) in (0..propagator.spec.recipe.members()).zip(&mut ranks) {
                let (rank, turn) = match propagator.kind {
                    Kind::Closure => (rank, turn),
                    Kind::Upkeep => (Rank::URGENT, Turn::new(0, false)),
                    // These work on whole tables, or take locks of their own.
                    _ => (rank, turn.sprinting_only_if(false)),
                };
                propagator.place(member, rank, turn);
                ranking.highest = ranking.highest.max(rank);
            }
        }
    }

    /// The propagators from `first` on.
    pub(super) fn since(&self, first: usize) -> Vec<&LivePropagator> {
        (first..self.propagators.count()).map(|index| &self.propagators[index]).collect()
    }
}

/// The graph with a node for each of their members, in order.
pub(super) fn graph_of(propagators: &[&LivePropagator]) -> Graph {
    let specs = propagators.iter().map(|propagator| &propagator.spec);
    let count = specs.clone().map(|spec| spec.recipe.members()).sum();
    let members = specs.flat_map(|spec| (0..spec.recipe.members()).map(move |at| (spec, at)));
    Graph::new(count, members, |(spec, member), wiring| {
        spec.recipe.wire(member, wiring);
        wiring.inputs.extend(spec.guard.map(|flag| Socket::member(flag, 0)));
    })
}
