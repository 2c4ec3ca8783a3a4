//! The first phase: every order of a block's joins, with and without aggregates below them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::block::Block;
use super::memo::{GroupId, Memo, Way};
use super::partial::{Goal, Progress};
use crate::plan::{ColumnId, JoinKind, Measure, Node, Operator, Scalar};

/// Up to so many leaves are also paired where no condition joins them.
const FEW_LEAVES: usize = 4;
/// How many different ways of aggregating are kept for one set of leaves.
const MAX_VARIANTS: usize = 64;

/// Some of a block's leaves, with a bit for each.
type Leaves = u32;

/// The join of some leaves, with aggregates at certain places in it.
#[derive(Clone)]
struct Variant {
    group: GroupId,
    /// The highest of those aggregates.
    aggregates: BTreeSet<GroupId>,
    progress: Progress,
}

struct Search<'m, 'a> {
    memo: &'m mut Memo<'a>,
    goal: Goal,
    /// Each with the leaves that it reads.
    conditions: Vec<(Leaves, Scalar)>,
    /// The sets of leaves that belong together.
    ties: Vec<Leaves>,
    variants: BTreeMap<Leaves, Vec<Variant>>,
}

impl Memo<'_> {
    /// Adds all the ways to an operator's result.
    pub fn explore(&mut self, node: &Arc<Node>) -> GroupId {
        if let Operator::Aggregate { keys, measures } = &node.operator {
            let block = Block::of(&node.inputs[0]);
            let keys = Vec::from_iter(keys.iter().map(|(id, key)| (*id, block.meaning(key))));
            let measures = Vec::from_iter(measures.iter().map(|(id, own)| {
                let arguments = own.arguments.iter().map(|own| block.meaning(own)).collect();
                (*id, Measure { arguments, ..own.clone() })
            }));
            let goal = Goal::of_aggregate(&keys, &measures, &mut self.scope);
            return self.search(block, goal, Operator::Aggregate { keys, measures });
        }
        let block = Block::of(node);
        if !Arc::ptr_eq(&block.leaves[0], node) {
            let columns = node.columns(&self.scope).into_iter();
            let columns =
                Vec::from_iter(columns.map(|id| (id, block.meaning(&Scalar::Column(id)))));
            return self.search(block, Goal::of_columns(&columns), Operator::Project(columns));
        }
        let inputs = node.inputs.iter().map(|input| self.explore(input)).collect();
        self.add(Way { inputs, steps: vec![node.operator.clone()] })
    }

    /// `last` takes the join of all leaves to the goal, if nothing of that has been pushed below.
    fn search(&mut self, block: Block, goal: Goal, last: Operator) -> GroupId {
        let leaves = Vec::from_iter(block.leaves.iter().map(|leaf| self.explore(leaf)));
        let leaf_of = |id| leaves.iter().position(|&leaf| self[leaf].columns.contains(&id));
        let read_by = |own: &Scalar| {
            own.columns().into_iter().filter_map(leaf_of).fold(0, |all, at| all | 1 << at)
        };
        let conditions = Vec::from_iter(
            block.conditions.into_iter().map(|own| (Leaves::max(read_by(&own), 1), own)),
        );
        let (ties, all) = (ties(&conditions, leaves.len()), (1 << leaves.len()) - 1);
        let mut search = Search { memo: self, goal, conditions, ties, variants: BTreeMap::new() };
        for set in 1..=all as Leaves {
            match set.is_power_of_two() {
                true => search.filter(set, leaves[set.trailing_zeros() as usize]),
                false => search.join(set),
            }
            search.aggregate(set, all);
        }
        let Search { goal, variants, .. } = search;
        let mut ways = variants[&all]
            .iter()
            .map(|Variant { group, aggregates, progress }| Way {
                inputs: vec![*group],
                steps: if aggregates.is_empty() {
                    vec![last.clone()]
                } else {
                    goal.finish(progress, &self.scope)
                },
            })
            .collect::<Vec<_>>();
        let group = self.add(ways.remove(0));
        ways.into_iter().for_each(|way| self.add_way(group, way));
        group
    }
}

impl Search<'_, '_> {
    fn filter(&mut self, set: Leaves, leaf: GroupId) {
        let (own, progress) = (self.conditions_where(|leaves| leaves == set), Progress::default());
        let filter = (!own.is_empty()).then_some(Operator::Filter(own));
        let steps =
            Vec::from_iter(filter.into_iter().chain(self.projection(set, &progress, &[leaf])));
        let group =
            if steps.is_empty() { leaf } else { self.memo.add(Way { inputs: vec![leaf], steps }) };
        self.variants.insert(set, vec![Variant { group, aggregates: BTreeSet::new(), progress }]);
    }

    fn join(&mut self, set: Leaves) {
        let mut found = Vec::<(Variant, Vec<Way>)>::new();
        for left in halves(set) {
            let is_across =
                |leaves: Leaves| leaves & !set == 0 && leaves & left != 0 && leaves & !left != 0;
            let sides = self.variants.get(&left).zip(self.variants.get(&(set ^ left)));
            let Some((lefts, rights)) =
                sides.filter(|_| self.ties.iter().any(|&tie| is_across(tie)))
            else {
                continue;
            };
            let conditions = self.conditions_where(is_across);
            for (one, other) in
                lefts.iter().flat_map(|one| rights.iter().map(move |other| (one, other)))
            {
                let aggregates = &one.aggregates | &other.aggregates;
                let known = found.iter().position(|(own, _)| own.aggregates == aggregates);
                if known.is_none() && found.len() == MAX_VARIANTS {
                    continue;
                }
                let (progress, mut inputs) =
                    (one.progress.and(&other.progress), vec![one.group, other.group]);
                // The first input is the one that is held in memory.
                inputs.sort_by(|&one, &other| {
                    self.memo[one].bytes.total_cmp(&self.memo[other].bytes)
                });
                let steps = [Operator::Join(JoinKind::Inner, conditions.clone())].into_iter();
                let way = Way {
                    steps: steps.chain(self.projection(set, &progress, &inputs)).collect(),
                    inputs,
                };
                match known {
                    Some(at) => found[at].1.push(way),
                    None => {
                        found.push((Variant { group: one.group, aggregates, progress }, vec![way]));
                    }
                }
            }
        }
        for (variant, mut ways) in found {
            let group = self.memo.add(ways.remove(0));
            self.memo.groups[group.0].ways.extend(ways);
            self.variants.entry(set).or_default().push(Variant { group, ..variant });
        }
    }

    /// Adds each aggregate of a set's variants that a policy may allow, or that would leave far fewer rows.
    fn aggregate(&mut self, set: Leaves, all: Leaves) {
        let Some(variants) = self.variants.get(&set).filter(|_| self.goal.can_be_split()) else {
            return;
        };
        let (joined, mut more) = (self.joined_later(set), Vec::new());
        for Variant { group, aggregates, progress } in variants {
            let (known, columns) =
                (self.memo.scope.columns.len(), self.memo[*group].columns.clone());
            let (step, progress) =
                self.goal.advance(progress, &columns, &joined, &mut self.memo.scope);
            let input = &self.memo[*group];
            let is_cheaper = set != all
                && aggregates.is_empty()
                && input.home.is_some()
                && self.goal.is_harmless()
                && self.memo.estimates.after(&step, &[input.rows]) < input.rows / 4.0;
            if is_cheaper || self.may_be_allowed(*group, &step) {
                let group = self.memo.add(Way { inputs: vec![*group], steps: vec![step] });
                more.push(Variant { group, aggregates: [group].into(), progress });
            } else {
                self.memo.scope.columns.truncate(known);
            }
        }
        self.variants.entry(set).or_default().extend(more);
    }

    /// Whether an aggregate's keys are among those of a policy on any of the tables below it.
    fn may_be_allowed(&self, input: GroupId, step: &Operator) -> bool {
        let (Operator::Aggregate { keys, .. }, disclosure) = (step, &self.memo[input].disclosure)
        else {
            return false;
        };
        self.memo.groupings.iter().any(|(tables, groups)| {
            let mut uses = keys
                .iter()
                .flat_map(|(_, key)| key.columns())
                .flat_map(|id| &disclosure.columns[&id].uses);
            tables.iter().any(|table| disclosure.tables.contains(table))
                && uses.all(|own| groups.contains(&own.origin))
        })
    }

    /// What leaves out the columns of some inputs that are no longer needed, if there are any.
    fn projection(&self, set: Leaves, progress: &Progress, inputs: &[GroupId]) -> Option<Operator> {
        let needed = &self.goal.needs(progress) | &self.joined_later(set);
        let all = inputs.iter().flat_map(|&input| &self.memo[input].columns);
        let kept =
            Vec::from_iter(all.clone().filter(|id| needed.contains(id)).map(|id| id.passed()));
        (kept.len() < all.count()).then_some(Operator::Project(kept))
    }

    fn joined_later(&self, set: Leaves) -> BTreeSet<ColumnId> {
        let later = self.conditions.iter().filter(|(leaves, _)| leaves & !set != 0);
        later.flat_map(|(_, condition)| condition.columns()).collect()
    }

    fn conditions_where(&self, test: impl Fn(Leaves) -> bool) -> Vec<Scalar> {
        self.conditions
            .iter()
            .filter(|(leaves, _)| test(*leaves))
            .map(|(_, own)| own.clone())
            .collect()
    }
}

/// Pairs of leaves that may be joined, such that all can be: those with a condition, and as many more as it takes.
fn ties(conditions: &[(Leaves, Scalar)], count: usize) -> Vec<Leaves> {
    let pairs = (0..count).flat_map(|one| (0..one).map(move |other| 1 << one | 1 << other));
    let is_tied = |pair: &Leaves| {
        count <= FEW_LEAVES || conditions.iter().any(|(leaves, _)| leaves & pair == *pair)
    };
    let (mut ties, mut reached) = (Vec::from_iter(pairs.filter(is_tied)), 1);
    while let Some(stray) = (0..count).map(|at| 1 << at).find(|leaf| reached & leaf == 0) {
        match ties.iter().find(|&tie| (tie & reached).count_ones() == 1) {
            Some(tie) => reached |= tie,
            None => ties.push(1 | stray),
        }
    }
    ties
}

/// One side of each way to part a set in two.
fn halves(set: Leaves) -> impl Iterator<Item = Leaves> {
    let rest = set & (set - 1);
    std::iter::successors(Some(rest), move |&half| {
        Some((half - 1) & rest).filter(|&next| next != 0)
    })
}
