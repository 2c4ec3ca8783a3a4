//! The second phase: for each result and each place, the cheapest way to have it there.

use std::iter::Sum;
use std::sync::Arc;

use super::memo::{Group, GroupId, Memo};
use crate::plan::{Node, Operator, PlaceId, Plan};

/// What a SHIP costs however little it has, in bytes.
const SHIP: f64 = 10_000.0;
/// What it costs to work on a byte, or to ship one within a location, where to ship it abroad costs 1.
const WORK: f64 = 0.1;

/// Any fault outweighs any number of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
struct Cost {
    faults: usize,
    bytes: f64,
}

/// How a result best comes to be at one place.
#[derive(Clone, Copy)]
struct Choice {
    cost: Cost,
    /// Where it is worked out, and by which of its ways.
    at: PlaceId,
    way: usize,
}

impl Memo<'_> {
    pub fn place(self, root: GroupId) -> Plan {
        let (mut best, places) =
            (Vec::<Vec<Choice>>::new(), || (0..self.places.len() as u32).map(PlaceId));
        for group in &self.groups {
            let candidates = places().filter(|&at| group.home.is_none_or(|home| home == at));
            let made = Vec::from_iter(candidates.map(|at| self.make(group, at, &best)));
            let brought = |to| {
                cheapest(made.iter().map(|&own| Choice {
                    cost: [own.cost, self.ship(group, own.at, to)].into_iter().sum(),
                    ..own
                }))
            };
            best.push(places().map(brought).collect());
        }
        let node = self.build(root, PlaceId::DESTINATION, &best);
        let is_shipped = matches!(node.operator, Operator::Ship(_));
        let root = if is_shipped { node } else { Operator::Ship(PlaceId::DESTINATION).on([node]) };
        Plan { scope: self.scope, places: self.places, root }
    }

    fn make(&self, group: &Group, at: PlaceId, best: &[Vec<Choice>]) -> Choice {
        let is_abroad = self.places[at.0 as usize].location != self.places[0].location;
        cheapest(group.ways.iter().enumerate().map(|(way, own)| {
            let work =
                own.inputs.iter().map(|&input| Cost { faults: 0, bytes: WORK * self[input].bytes });
            let inputs = own.inputs.iter().map(|input| best[input.0][at.0 as usize].cost);
            let lapses = group.lapses.get(&way).filter(|_| is_abroad);
            let lapses = lapses.map(|&faults| Cost { faults, bytes: 0.0 });
            Choice { cost: inputs.chain(work).chain(lapses).sum(), at, way }
        }))
    }

    fn ship(&self, group: &Group, PlaceId(from): PlaceId, PlaceId(to): PlaceId) -> Cost {
        match self.places[from as usize].location == self.places[to as usize].location {
            _ if from == to => Cost::default(),
            true => Cost { faults: 0, bytes: SHIP + WORK * group.bytes },
            false => Cost { faults: group.faults[to as usize], bytes: SHIP + group.bytes },
        }
    }

    fn build(&self, group: GroupId, to: PlaceId, best: &[Vec<Choice>]) -> Arc<Node> {
        let Choice { at, way, .. } = best[group.0][to.0 as usize];
        let way = &self[group].ways[way];
        let inputs = way.inputs.iter().map(|&input| self.build(input, at, best));
        let first = way.steps[0].clone().on(inputs);
        let steps = way.steps[1..].iter().cloned().chain((at != to).then_some(Operator::Ship(at)));
        steps.fold(first, |input, step| step.on([input]))
    }
}

/// The first of those that cost least.
fn cheapest(choices: impl Iterator<Item = Choice>) -> Choice {
    choices
        .reduce(|best, own| if own.cost < best.cost { own } else { best })
        .expect("a group has a way, and a place")
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |all, one| Self {
            faults: all.faults + one.faults,
            bytes: all.bytes + one.bytes,
        })
    }
}
