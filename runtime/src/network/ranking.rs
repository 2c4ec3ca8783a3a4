//! Giving each propagator of a running network its rank.

use std::sync::atomic::Ordering;

use super::Core;
use crate::id::{PropagatorId, TaskId};
use crate::propagator::{Kind, Socket};
use crate::scheduler::rank::{Graph, Rank};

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
        let ranks = self.graph(self.members(first)).ranks(ranking.highest);
        for (member, rank) in self.members(first).zip(ranks) {
            let propagator = self.propagator(member.propagator);
            let rank = if propagator.kind == Kind::Upkeep { Rank::URGENT } else { rank };
            for task in &propagator.tasks[propagator.lanes(member.index())] {
                task.rank.store(rank.0, Ordering::Relaxed);
            }
            ranking.highest = ranking.highest.max(rank);
        }
    }

    /// The first task of each member of the propagators from `first` on.
    pub(super) fn members(&self, first: usize) -> impl Iterator<Item = TaskId> + Clone {
        (first..self.propagators.count()).flat_map(|index| {
            let members = 0..self.propagators[index].spec.recipe.members();
            members.map(move |member| PropagatorId(index as u32).task(member))
        })
    }

    /// Some members, in this order, and the cells between them.
    pub(super) fn graph(&self, members: impl Iterator<Item = TaskId> + Clone) -> Graph {
        Graph::new(members, |member, wiring| {
            let spec = &self.propagator(member.propagator).spec;
            spec.recipe.wire(member.index(), wiring);
            wiring.inputs.extend(spec.guard.map(|flag| Socket::member(flag, 0)));
        })
    }
}
