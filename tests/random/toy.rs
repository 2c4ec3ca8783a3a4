//! Small lattices with families of monotone functions. `f` picks one of a family.

use fastrand::Rng;
use propnet::Lattice;
use propnet::lattice::{Interval, Lexicographic, Min, Once, Set};

/// Values are few, so equal ones with different derivations are common.
pub trait Toy: Lattice {
    fn random(random: &mut Rng) -> Self;

    /// A function that distributes over the merge. For some `f` it is the identity.
    fn shift(&self, f: u8) -> Self;

    fn passes(&self, f: u8) -> bool;

    fn combine(&self, other: &Self, f: u8) -> Self;

    /// Any number, for views to sum.
    fn weight(&self) -> i64;

    /// Reads back what an explanation shows.
    fn parse(shown: &str) -> Self;
}

fn numbers<T: std::str::FromStr>(shown: &str) -> Vec<T> {
    shown
        .split(['(', ')', '{', '}', '[', ']', ',', ' '])
        .filter_map(|word| word.parse().ok())
        .collect()
}

impl Toy for Min<u8> {
    fn random(random: &mut Rng) -> Self {
        Self(random.u8(..10))
    }

    fn shift(&self, f: u8) -> Self {
        Self((self.0 + f % 3).min(20))
    }

    fn passes(&self, f: u8) -> bool {
        self.0 <= 3 + f % 8
    }

    fn combine(&self, other: &Self, f: u8) -> Self {
        Self(
            [(self.0 + other.0).min(20), self.0.max(other.0), self.0.min(other.0)]
                [usize::from(f % 3)],
        )
    }

    fn weight(&self) -> i64 {
        i64::from(self.0) - 4
    }

    fn parse(shown: &str) -> Self {
        Self(numbers(shown)[0])
    }
}

impl Toy for Set<u8> {
    fn random(random: &mut Rng) -> Self {
        (0..random.u8(..4)).map(|_| random.u8(..7)).collect()
    }

    fn shift(&self, f: u8) -> Self {
        self.iter()
            .map(|&member| [member, member / 2, member * 2 % 7, member | 1][usize::from(f % 4)])
            .collect()
    }

    fn passes(&self, f: u8) -> bool {
        self.len() > usize::from(f % 3)
    }

    fn combine(&self, other: &Self, f: u8) -> Self {
        match f % 3 {
            0 => self.union(other).copied().collect(),
            1 => self.intersection(other).copied().collect(),
            _ => self.iter().flat_map(|a| other.iter().map(move |b| *a.max(b))).collect(),
        }
    }

    fn weight(&self) -> i64 {
        self.iter().map(|&member| i64::from(member) - 3).sum()
    }

    fn parse(shown: &str) -> Self {
        numbers(shown).into_iter().collect()
    }
}

impl Toy for Interval {
    fn random(random: &mut Rng) -> Self {
        Self::new(random.i8(-9..=1).into(), random.i8(1..=9).into())
    }

    fn shift(&self, f: u8) -> Self {
        [*self, *self, -*self, *self + 1.0][usize::from(f % 4)]
    }

    fn passes(&self, f: u8) -> bool {
        self.high() - self.low() < f64::from(6 + f % 8)
    }

    fn combine(&self, other: &Self, f: u8) -> Self {
        if f.is_multiple_of(2) { *self + *other } else { *self - *other }
    }

    fn weight(&self) -> i64 {
        self.high().clamp(-99.0, 99.0) as i64
    }

    fn parse(shown: &str) -> Self {
        let bounds = numbers(shown);
        bounds.last().map_or(Self::CONTRADICTION, |&high| Self::new(bounds[0], high))
    }
}

impl Toy for Once<u8> {
    fn random(random: &mut Rng) -> Self {
        Self::Value(random.u8(..5) / 4)
    }

    fn shift(&self, f: u8) -> Self {
        self.map(|value| value ^ u8::from(f.is_multiple_of(5)))
    }

    fn passes(&self, f: u8) -> bool {
        self.covers(&Self::Value(f % 4 / 3))
    }

    fn combine(&self, other: &Self, _: u8) -> Self {
        other.get().map_or(Self::Contradiction, |other| self.map(|value| value ^ other))
    }

    fn weight(&self) -> i64 {
        self.get().map_or(-7, |&value| value.into())
    }

    fn parse(shown: &str) -> Self {
        numbers(shown).first().map_or(Self::Contradiction, |&value| Self::Value(value))
    }
}

impl Toy for Lexicographic<u8, Set<u8>> {
    fn random(random: &mut Rng) -> Self {
        Self { rank: random.u8(..3), value: Set::random(random) }
    }

    fn shift(&self, f: u8) -> Self {
        Self { rank: self.rank, value: self.value.shift(f) }
    }

    fn passes(&self, f: u8) -> bool {
        self.rank > f % 2
    }

    fn combine(&self, other: &Self, _: u8) -> Self {
        let mut both = self.clone();
        both.merge(other);
        both
    }

    fn weight(&self) -> i64 {
        self.value.weight()
    }

    fn parse(shown: &str) -> Self {
        let numbers = numbers(shown);
        Self { rank: numbers[0], value: numbers[1..].iter().copied().collect() }
    }
}
