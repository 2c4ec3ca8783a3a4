//! Sums and means, kept up to date term by term.

use foldhash::HashMap;
use xsum::{Xsum, XsumSmall};

use super::Shown;
use super::grouped::Aggregate;
use crate::blueprint::Blueprint;
use crate::handle::{Keyed, KeyedView};
use crate::lattice::Key;

impl Blueprint {
    /// Adds a view that shows the sum of `term` over each group of elements. For one sum over all,
    /// group by `|_| ()`.
    ///
    /// A change costs the same however large its group. Floats are summed exactly and rounded once,
    /// so every host shows the same sum, whatever came and went in which order.
    ///
    /// ```
    /// # use propnet_runtime::{Blueprint, lattice::Max};
    /// let mut plan = Blueprint::new("league");
    /// let scores = plan.table::<(String, u32), Max<u32>>("score by player and game");
    /// let points = plan.sum("points", scores, |(player, _)| player.clone(), |_, score| score.0);
    /// ```
    pub fn sum<H: Keyed, G: Key, N: Term>(
        &mut self,
        name: impl AsRef<str>,
        from: H,
        group: impl Fn(&H::Key) -> G + Send + Sync + 'static,
        term: impl Fn(&H::Key, &H::Value) -> N + Send + Sync + 'static,
    ) -> KeyedView<G, N::Sum> {
        self.grouped(name.as_ref(), from, group, Total { term, finish: |sum: N::Sum, _| sum })
    }

    /// Adds a view that shows the mean of `term` over each group of elements. See [`sum`](Self::sum).
    pub fn mean<H: Keyed, G: Key, N: Term>(
        &mut self,
        name: impl AsRef<str>,
        from: H,
        group: impl Fn(&H::Key) -> G + Send + Sync + 'static,
        term: impl Fn(&H::Key, &H::Value) -> N + Send + Sync + 'static,
    ) -> KeyedView<G, f64> {
        let finish = |sum, count| N::to_float(sum) / count as f64;
        self.grouped(name.as_ref(), from, group, Total { term, finish })
    }
}

/// A number that can be summed: integers to an `i128`, which cannot overflow, and floats to an `f64`.
pub trait Term: Copy + Send + 'static {
    /// The type of the sum.
    type Sum: Shown;

    #[doc(hidden)]
    type Running: Running<Self, Sum = Self::Sum>;

    #[doc(hidden)]
    fn to_float(sum: Self::Sum) -> f64;
}

/// A sum from which a term can be taken out again without a trace.
pub trait Running<N>: Default + Send {
    type Sum;

    /// `sign` is 1 to add the term, and −1 to take it out.
    fn change(&mut self, term: N, sign: i8);

    fn sum(&mut self) -> Self::Sum;
}

#[derive(Debug, Default)]
pub struct IntegerSum(i128);

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Term for $integer {
            type Sum = i128;
            type Running = IntegerSum;

            fn to_float(sum: i128) -> f64 {
                sum as f64
            }
        }

        impl Running<$integer> for IntegerSum {
            type Sum = i128;

            fn change(&mut self, term: $integer, sign: i8) {
                self.0 += term as i128 * i128::from(sign);
            }

            fn sum(&mut self) -> i128 {
                self.0
            }
        }
    )*};
}

integers!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

#[derive(Default)]
pub struct FloatSum {
    finite: XsumSmall,
    /// How many terms are +∞, and how many −∞. A NaN counts as both.
    above: i64,
    below: i64,
}

impl<N: Into<f64>> Running<N> for FloatSum {
    type Sum = f64;

    fn change(&mut self, term: N, sign: i8) {
        let term = term.into();
        if term.is_finite() {
            return self.finite.add(term * f64::from(sign));
        }
        self.above += i64::from(term != f64::NEG_INFINITY) * i64::from(sign);
        self.below += i64::from(term != f64::INFINITY) * i64::from(sign);
    }

    fn sum(&mut self) -> f64 {
        match (self.above > 0, self.below > 0) {
            // Adding zero turns −0 into 0.
            (false, false) => self.finite.sum() + 0.0,
            (true, false) => f64::INFINITY,
            (false, true) => f64::NEG_INFINITY,
            (true, true) => f64::NAN,
        }
    }
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Term for $float {
            type Sum = f64;
            type Running = FloatSum;

            fn to_float(sum: f64) -> f64 {
                sum
            }
        }
    )*};
}

floats!(f32, f64);

struct Total<FT, FF> {
    term: FT,
    /// Gives the result from the sum and the number of terms.
    finish: FF,
}

impl<K: Key, V, G, N: Term, T: Shown, FT, FF> Aggregate<K, V, G> for Total<FT, FF>
where
    FT: Fn(&K, &V) -> N + Send + Sync + 'static,
    FF: Fn(N::Sum, usize) -> T + Send + Sync + 'static,
{
    type State = (HashMap<K, N>, N::Running);
    type Output = T;

    fn remove(&self, (terms, running): &mut Self::State, key: &K) {
        if let Some(term) = terms.remove(key) {
            running.change(term, -1);
        }
    }

    fn insert(&self, (terms, running): &mut Self::State, key: K, value: V) {
        let term = (self.term)(&key, &value);
        running.change(term, 1);
        terms.insert(key, term);
    }

    fn result(&self, _: &G, (terms, running): &mut Self::State) -> T {
        (self.finish)(running.sum(), terms.len())
    }
}
