//! A square of cells. The corner is the input, and each other cell is max(left, up) + 1.

pub mod ours;
pub mod salsa;

use std::iter;
use std::time::Instant;

use crate::Result;
use crate::outcome::{Checksum, Checksums, Figure, Outcome, expect};
use crate::random::Random;

pub struct Grid {
    side: usize,
    /// If not empty, a further cell for each cell but the corner to read.
    skips: Vec<u32>,
    updates: u32,
}

/// The cells that one cell reads.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reads<T> {
    One(T),
    Two(T, T),
    Three(T, T, T),
}

impl<T> Reads<T> {
    fn map<U>(self, f: impl Fn(T) -> U) -> Reads<U> {
        match self {
            Self::One(a) => Reads::One(f(a)),
            Self::Two(a, b) => Reads::Two(f(a), f(b)),
            Self::Three(a, b, c) => Reads::Three(f(a), f(b), f(c)),
        }
    }
}

impl Reads<u32> {
    fn max(self) -> u32 {
        match self {
            Self::One(a) => a,
            Self::Two(a, b) => a.max(b),
            Self::Three(a, b, c) => a.max(b).max(c),
        }
    }
}

impl Grid {
    pub fn new(scale: u32) -> Self {
        Self::scaled(316, scale)
    }

    pub fn million(scale: u32) -> Self {
        Self::scaled(1000, scale)
    }

    /// For firings that are slow, where two updates take long enough.
    pub fn heavy(scale: u32) -> Self {
        Self { updates: 2, ..Self::new(scale) }
    }

    /// Each cell also reads a random one of those before it, row by row.
    pub fn with_skips(scale: u32) -> Self {
        let (grid, mut random) = (Self::new(scale), Random::new(1));
        Self { skips: (1..grid.cells() as u32).map(|at| random.below(at)).collect(), ..grid }
    }

    fn scaled(side: usize, scale: u32) -> Self {
        Self { side: (side * side * scale as usize).isqrt(), skips: Vec::new(), updates: 20 }
    }

    fn cells(&self) -> usize {
        self.side * self.side
    }

    /// `at` is any cell but the corner, which is 0.
    fn reads(&self, at: usize) -> Reads<usize> {
        let left = (!at.is_multiple_of(self.side)).then(|| at - 1);
        let up = at.checked_sub(self.side);
        let skip = self.skips.get(at - 1).map(|&skip| skip as usize);
        match (left.zip(up), left.or(up).expect("only the corner has no neighbour"), skip) {
            (Some((left, up)), _, Some(skip)) => Reads::Three(left, up, skip),
            (Some((left, up)), _, None) => Reads::Two(left, up),
            (None, neighbour, Some(skip)) => Reads::Two(neighbour, skip),
            (None, neighbour, None) => Reads::One(neighbour),
        }
    }

    /// Times a contender that began to build at `started`. `evaluate` sets the input, and reads
    /// the far corner.
    fn measure(
        &self,
        started: Instant,
        mut evaluate: impl FnMut(u32) -> Result<u32>,
    ) -> Result<Outcome> {
        let first = evaluate(0)?;
        let mut outcome = Outcome::of(Figure::Initial, started.elapsed(), || checksum([first]));

        let started = Instant::now();
        let later: Vec<u32> = (1..=self.updates).map(evaluate).collect::<Result<_>>()?;
        let mean = started.elapsed() / self.updates;
        outcome.record(Figure::Update, mean, || checksum(iter::once(first).chain(later)));
        Ok(outcome)
    }

    pub fn reference(&self) -> Checksums {
        let far_corner = |input| {
            let mut values = vec![input; self.cells()];
            for at in 1..self.cells() {
                values[at] = self.reads(at).map(|read| values[read]).max() + 1;
            }
            values[self.cells() - 1]
        };
        Checksums::from([
            (Figure::Initial, checksum([far_corner(0)])),
            (Figure::Update, checksum((0..=self.updates).map(far_corner))),
        ])
    }
}

fn checksum(readings: impl IntoIterator<Item = u32>) -> Checksum {
    readings.into_iter().map(u64::from).collect()
}

pub fn answers(scale: u32) -> Result<Checksums> {
    let answers = Grid::new(scale).reference();
    if scale == 1 {
        let known = Checksum { count: 21, sum: 13_440 };
        expect("the reference for the grid", answers[&Figure::Update], known)?;
    }
    Ok(answers)
}
