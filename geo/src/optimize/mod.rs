//! Choosing a plan, in two phases.
//!
//! The first explores the orders of joins, with filters, projections and aggregates pushed below them, and
//! marks where each result may go. The second places the operators, by dynamic programming on what is shipped.

mod block;
mod estimate;
mod memo;
mod partial;
mod place;
mod search;

use std::fmt;
use std::sync::Arc;

pub(crate) use self::estimate::Estimates;
use self::memo::Memo;
use crate::judge::Judge;
use crate::plan::{Lifted, Node, Operator, Place, PlaceId, Plan};

/// Who makes a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Optimizer {
    /// Each table is shipped to the destination, where the query runs as it is written.
    None,
    /// The plan that ships least, whatever the policies say.
    Traditional,
    /// The same among those that break the fewest policies, which is none if any such plan is found.
    Compliant,
}

impl Optimizer {
    /// The first of the `places` is the destination, and the sites of all the query's tables are among them.
    pub fn plan(self, query: &Lifted, places: Vec<Place>, judge: &Judge) -> Plan {
        if self == Self::None {
            let root =
                Operator::Ship(PlaceId::DESTINATION).on([gathered(&query.root, query, &places)]);
            return Plan { scope: query.scope.clone(), places, root };
        }
        let mut memo = Memo::new(query, places, (self == Self::Compliant).then_some(judge));
        let root = memo.explore(&query.root);
        memo.place(root)
    }
}

fn gathered(node: &Arc<Node>, query: &Lifted, places: &[Place]) -> Arc<Node> {
    match node.operator {
        Operator::Scan(table) => {
            Operator::Ship(place_of(&query.scope[table].site, places)).on([Arc::clone(node)])
        }
        _ => {
            node.operator.clone().on(node.inputs.iter().map(|input| gathered(input, query, places)))
        }
    }
}

fn place_of(site: &str, places: &[Place]) -> PlaceId {
    let at = places.iter().position(|place| place.site.as_deref() == Some(site));
    PlaceId(at.expect("each site is a place") as u32)
}

impl fmt::Display for Optimizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "none",
            Self::Traditional => "traditional",
            Self::Compliant => "compliant",
        })
    }
}
