//! Inner joins, filters and projections, taken apart so that they can be put together in any order.

use std::collections::HashMap;
use std::sync::Arc;

use crate::plan::{ColumnId, JoinKind, Node, Operator, Scalar};

/// A join of more inputs than this stays as it is written, and its two sides are searched apart.
const MAX_LEAVES: usize = 10;
/// A projection stays where it is if an expression would get more parts than this.
const MAX_PARTS: usize = 1000;

#[derive(Default)]
pub(super) struct Block {
    /// What is joined. Each is some other operator.
    pub leaves: Vec<Arc<Node>>,
    /// In terms of the leaves' columns.
    pub conditions: Vec<Scalar>,
    /// What the columns that its projections make are, in the same terms.
    meanings: HashMap<ColumnId, Scalar>,
}

impl Block {
    pub fn of(node: &Arc<Node>) -> Self {
        let mut block = Self::default();
        block.absorb(node);
        block
    }

    /// An expression on its result, in terms of its leaves' columns.
    pub fn meaning(&self, scalar: &Scalar) -> Scalar {
        let meaning = |id| Some(self.meanings.get(&id).cloned().unwrap_or(Scalar::Column(id)));
        scalar.replacing(&meaning).expect("each column has a meaning")
    }

    fn absorb(&mut self, node: &Arc<Node>) {
        let before = (self.leaves.len(), self.conditions.len());
        match &node.operator {
            Operator::Filter(conditions) | Operator::Join(JoinKind::Inner, conditions)
                if width(node) <= MAX_LEAVES || node.inputs.len() == 1 =>
            {
                node.inputs.iter().for_each(|input| self.absorb(input));
                let conditions = Vec::from_iter(conditions.iter().map(|own| self.meaning(own)));
                self.conditions.extend(conditions.into_iter().flat_map(Scalar::conjuncts));
            }
            Operator::Project(columns) => {
                self.absorb(&node.inputs[0]);
                let meanings =
                    Vec::from_iter(columns.iter().map(|(id, own)| (*id, self.meaning(own))));
                if meanings.iter().all(|(_, own)| own.parts().nth(MAX_PARTS).is_none()) {
                    return self.meanings.extend(meanings);
                }
                self.leaves.splice(before.0.., [Arc::clone(node)]);
                self.conditions.truncate(before.1);
                self.meanings.retain(|own, _| columns.iter().all(|(id, _)| id != own));
            }
            _ => self.leaves.push(Arc::clone(node)),
        }
    }
}

/// How many leaves there would be.
fn width(node: &Node) -> usize {
    match node.operator {
        Operator::Filter(_) | Operator::Project(_) | Operator::Join(JoinKind::Inner, _) => {
            node.inputs.iter().map(|input| width(input)).sum()
        }
        _ => 1,
    }
}
