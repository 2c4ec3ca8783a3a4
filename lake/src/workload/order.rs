//! An order of a block's columns in which queries find theirs close together.
//!
//! A cluster is columns that one request would fetch. It starts from the column that is read most, and takes in
//! the one that saves most for as long as any saves: a request for each query that reads both, less the
//! bytes of either for each that reads only the other. The next starts from what is read most with it.

use std::collections::HashMap;

use super::Workload;
use crate::file::{REQUEST_BYTES, Span};

/// A block is packed again if its queries would then cost no more than this share.
const WORTHWHILE: f64 = 0.85;

#[derive(Clone)]
struct Cluster {
    columns: Vec<usize>,
    bytes: f64,
    /// A bit for each query that reads any of them, and the weight of all those.
    readers: Vec<u64>,
    weight: f64,
}

impl Workload {
    /// The positions of some columns, in the order to store them in. The first stays first.
    pub fn order(&self, columns: &[Span]) -> Vec<usize> {
        let mut all = Vec::from_iter(columns.iter().enumerate().map(|(at, own)| Cluster {
            columns: vec![at],
            bytes: own.bytes as f64,
            readers: vec![0; self.0.len().div_ceil(64)],
            weight: 0.0,
        }));
        for (query, (read, weight)) in self.among(columns).enumerate() {
            for own in read {
                all[own].readers[query / 64] |= 1 << (query % 64);
                all[own].weight += weight;
            }
        }
        let (mut left, mut unread): (Vec<_>, Vec<_>) =
            all.drain(1..).partition(|own| own.weight > 0.0);
        let (mut order, mut last) = (vec![0], all.remove(0));
        while let Some((first, _)) = best(&left, |own| self.shared(&last, own) + own.weight * 1e-6)
        {
            last = left.swap_remove(first);
            while let Some((next, 0.0..)) = best(&left, |own| self.saving(&last, own)) {
                let next = left.swap_remove(next);
                last.weight += next.weight - self.shared(&last, &next);
                last.bytes += next.bytes;
                last.columns.extend(next.columns);
                last.readers.iter_mut().zip(next.readers).for_each(|(own, more)| *own |= more);
            }
            order.append(&mut last.columns);
        }
        // Whatever comes to be read of these, the small ones are then had in one request.
        unread.sort_by_key(|own| own.bytes as u64);
        order.extend(unread.into_iter().flat_map(|own| own.columns));
        order
    }

    /// Whether a file's columns would be in a much better order than they are.
    pub fn improves(&self, columns: &[Span]) -> bool {
        let mut present = Vec::from_iter(0..columns.len());
        present.sort_by_key(|&at| columns[at].start);
        self.cost(columns, &self.order(columns)) < WORTHWHILE * self.cost(columns, &present)
    }

    /// The bytes that the queries would fetch, with their requests as so many more.
    fn cost(&self, columns: &[Span], order: &[usize]) -> f64 {
        let (mut starts, mut end) = (vec![0; columns.len()], 0_u64);
        for &at in order {
            (starts[at], end) = (end, end.saturating_add(columns[at].bytes));
        }
        let each = self.among(columns).map(|(mut read, weight)| {
            read.sort_by_key(|&at| starts[at]);
            let gaps = read.windows(2).map(|pair| {
                let gap =
                    (starts[pair[1]] - starts[pair[0]]).saturating_sub(columns[pair[0]].bytes);
                gap.min(REQUEST_BYTES)
            });
            let own = read.iter().map(|&at| columns[at].bytes);
            weight * gaps.chain(own).chain([REQUEST_BYTES]).map(|own| own as f64).sum::<f64>()
        });
        each.sum()
    }

    /// Each query's weight, with the positions of those of some columns that it reads.
    fn among(&self, columns: &[Span]) -> impl Iterator<Item = (Vec<usize>, f64)> {
        let positions = columns.iter().enumerate().filter_map(|(at, own)| Some((own.id?, at)));
        let positions = HashMap::<i32, usize>::from_iter(positions);
        self.0.iter().map(move |(ids, weight)| {
            (ids.iter().filter_map(|id| positions.get(id).copied()).collect(), *weight)
        })
    }

    fn saving(&self, one: &Cluster, other: &Cluster) -> f64 {
        let both = self.shared(one, other);
        both * REQUEST_BYTES as f64
            - (one.weight - both) * other.bytes
            - (other.weight - both) * one.bytes
    }

    /// The weight of the queries that read of both.
    fn shared(&self, one: &Cluster, other: &Cluster) -> f64 {
        let mut weight = 0.0;
        for (word, (one, other)) in one.readers.iter().zip(&other.readers).enumerate() {
            let mut both = one & other;
            while both != 0 {
                weight += self.0[64 * word + both.trailing_zeros() as usize].1;
                both &= both - 1;
            }
        }
        weight
    }
}

/// The position of the cluster with the highest score, and that.
fn best(all: &[Cluster], score: impl Fn(&Cluster) -> f64) -> Option<(usize, f64)> {
    all.iter().map(score).enumerate().max_by(|one, other| one.1.total_cmp(&other.1))
}
