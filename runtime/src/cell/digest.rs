//! Finding out which hashes only one of two hosts has, at a cost that follows their number.
//!
//! The hosts take turns. One describes a span of hashes: by listing its own if they are few, and
//! otherwise by a sum for each sixteenth. The other describes in turn each sixteenth whose sum
//! differs from its own, and answers a list by saying what it lacks. A turn with no step ends it.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::id::Row;

const FAN_BITS: u32 = 4;
const FAN: usize = 1 << FAN_BITS;
const MAX_DEPTH: u32 = u64::BITS / FAN_BITS;

/// Up to this many hashes are listed.
const FEW: usize = 32;

/// The hashes that begin with these `depth` hexadecimal digits.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Span {
    depth: u32,
    digits: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Step {
    #[serde(rename = "s")]
    Sums(Span, [u64; FAN]),
    #[serde(rename = "h")]
    Has(Span, Vec<u64>),
    #[serde(rename = "l")]
    Lacks(Vec<u64>),
    /// The end of a turn.
    #[serde(rename = "o")]
    Over,
}

/// The hash of an element, or of one piece of a large one.
pub(super) struct Item {
    pub hash: u64,
    pub row: Row,
    /// Whether the peer has been found to lack it, in this turn.
    lacked: bool,
}

impl Item {
    pub fn new(hash: u64, row: Row) -> Self {
        Self { hash, row, lacked: false }
    }
}

/// One host's side of a comparison.
pub(super) struct Comparison {
    /// By hash. They are freed when it ends.
    items: Vec<Item>,
    unsent: VecDeque<Step>,
    /// Whether the peer's turn has had a step, and whether any has needed an answer.
    asked: bool,
    answered: bool,
    /// How many more turns the peer may take. Each goes at least one digit deeper.
    turns: u32,
}

impl Comparison {
    pub fn new(mut items: Vec<Item>, leads: bool) -> Self {
        items.sort_unstable_by_key(|item| item.hash);
        let mut comparison = Self {
            items,
            unsent: VecDeque::new(),
            asked: false,
            answered: false,
            turns: MAX_DEPTH,
        };
        if leads {
            let all = comparison.describe(Span { depth: 0, digits: 0 });
            comparison.unsent.extend([all, Step::Over]);
        }
        comparison
    }

    pub fn next_step(&mut self) -> Option<Step> {
        self.unsent.pop_front()
    }

    /// Takes the peer's next step. At the end of its turn, gives what it has been found to lack.
    pub fn handle(&mut self, step: Step) -> Result<Vec<(Row, u64)>, &'static str> {
        // A span is split only if it has many items, so answers are never more than this.
        if self.turns == 0 || self.unsent.len() > FAN * (self.items.len() + FAN) {
            return Err("the comparison goes on for too long");
        }
        let before = self.unsent.len();
        match step {
            Step::Sums(span, sums) if span.depth < MAX_DEPTH && span.is_valid() => {
                for (part, sum) in span.parts().into_iter().zip(sums) {
                    if self.sum(part) != sum {
                        self.unsent.push_back(self.describe(part));
                    }
                }
            }
            Step::Has(span, mut hashes) if hashes.len() <= FEW && span.is_valid() => {
                let within = self.within(span);
                let ours = &mut self.items[within];
                ours.iter_mut().for_each(|item| item.lacked |= !hashes.contains(&item.hash));
                hashes.retain(|hash| ours.binary_search_by_key(hash, |item| item.hash).is_err());
                self.unsent.extend((!hashes.is_empty()).then_some(Step::Lacks(hashes)));
            }
            Step::Lacks(hashes) => {
                for digits in hashes {
                    let within = self.within(Span { depth: MAX_DEPTH, digits });
                    self.items[within].iter_mut().for_each(|item| item.lacked = true);
                }
            }
            Step::Over => return Ok(self.end_turn()),
            Step::Sums(..) | Step::Has(..) => return Err("a span or a list is too large"),
        }
        self.asked = true;
        self.answered |= self.unsent.len() > before;
        Ok(Vec::new())
    }

    fn end_turn(&mut self) -> Vec<(Row, u64)> {
        let lacked = self
            .items
            .iter_mut()
            .filter_map(|item| std::mem::take(&mut item.lacked).then_some((item.row, item.hash)))
            .collect();
        self.unsent.extend(std::mem::take(&mut self.asked).then_some(Step::Over));
        self.turns -= 1;
        if !std::mem::take(&mut self.answered) {
            (self.items, self.turns) = (Vec::new(), 0);
        }
        lacked
    }

    fn describe(&self, span: Span) -> Step {
        match &self.items[self.within(span)] {
            items if items.len() <= FEW || span.depth == MAX_DEPTH => {
                Step::Has(span, items.iter().map(|item| item.hash).take(FEW).collect())
            }
            _ => Step::Sums(span, span.parts().map(|part| self.sum(part))),
        }
    }

    fn sum(&self, span: Span) -> u64 {
        self.items[self.within(span)].iter().fold(0, |sum, item| sum.wrapping_add(item.hash))
    }

    fn within(&self, Span { depth, digits }: Span) -> Range<usize> {
        let leading = |item: &Item| item.hash.unbounded_shr(u64::BITS - depth * FAN_BITS);
        let start = self.items.partition_point(|item| leading(item) < digits);
        start..self.items.partition_point(|item| leading(item) <= digits)
    }
}

impl Span {
    fn is_valid(self) -> bool {
        self.depth <= MAX_DEPTH && self.digits.unbounded_shr(self.depth * FAN_BITS) == 0
    }

    fn parts(self) -> [Self; FAN] {
        let first = self.digits << FAN_BITS;
        std::array::from_fn(|digit| Self { depth: self.depth + 1, digits: first | digit as u64 })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_side_finds_exactly_the_hashes_that_the_other_lacks() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            // Hashes that crowd together go as deep as a comparison can.
            let (size, bits) = (1 << random.u32(..12), [64, 64, 24, 13][random.usize(..4)]);
            let all = BTreeSet::from_iter((0..size).map(|_| random.u64(..) >> (64 - bits) | 1));
            let sides = [(); 2].map(|()| {
                let gaps = [0.0, 0.002, 0.3, 1.0][random.usize(..4)];
                BTreeSet::from_iter(all.iter().copied().filter(|_| random.f64() >= gaps))
            });
            let mut ends = [0, 1].map(|side| {
                let items = sides[side].iter().map(|&hash| Item::new(hash, Row::default()));
                Comparison::new(items.collect(), side == 0)
            });
            let mut found = [BTreeSet::new(), BTreeSet::new()];
            for side in (0..2).cycle().take(2 * MAX_DEPTH as usize) {
                while let Some(step) = ends[side].next_step() {
                    let lacked = ends[1 - side].handle(step).unwrap();
                    found[1 - side].extend(lacked.into_iter().map(|(_, hash)| hash));
                }
            }
            assert_eq!(found, [&sides[0] - &sides[1], &sides[1] - &sides[0]]);
            assert!(ends.iter().all(|end| end.items.is_empty() && end.unsent.is_empty()));
        }
    }
}
