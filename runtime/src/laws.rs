//! Checks that a lattice obeys its laws, and that a propagator is monotone.
//!
//! A merge that breaks a law gives results that depend on timing, which is hard to debug in a
//! running network and easy to find here. Each check tries values from a [`proptest`] strategy,
//! from a fixed seed, and shrinks what it finds.
//!
//! ```
//! use propnet_runtime::lattice::Max;
//! use propnet_runtime::laws::{self, Law, proptest::prelude::*};
//!
//! let values = || (0..100_i64).prop_map(Max);
//! laws::check(values()).unwrap();
//!
//! let violation = laws::check_monotone(values(), |Max(n)| Max(-n)).unwrap_err();
//! assert_eq!(violation.law(), Law::MonotonePropagator);
//! ```
//!
//! Draw from a small range, so that equal and nearly equal values meet.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use proptest;
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

use crate::fault::panic_message;
use crate::lattice::Lattice;

const CASES: u32 = 1024;

/// A law that a lattice or a propagator must obey. `⊔` is the merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Law {
    /// `a ⊔ a = a`
    Idempotent,
    /// `a ⊔ b = b ⊔ a`
    Commutative,
    /// `(a ⊔ b) ⊔ c = a ⊔ (b ⊔ c)`
    Associative,
    /// `a ⊔ b` has all of `a` and all of `b`.
    Monotone,
    /// A merge returns a delta exactly if it changed the value, and `old ⊔ delta = new`.
    Delta,
    /// [`covers`](Lattice::covers) and [`bottom`](Lattice::bottom) agree with the merge, and so does a
    /// claim to be [totally ordered](Lattice::TOTALLY_ORDERED).
    Order,
    /// The merge of a value's [pieces](Lattice::for_each_piece) is that value.
    Pieces,
    /// A value comes back from MessagePack as it was.
    RoundTrip,
    /// More in a propagator's input never gives less in its output.
    MonotonePropagator,
}

/// Writes the law's name.
impl fmt::Display for Law {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Idempotent => "idempotence",
            Self::Commutative => "commutativity",
            Self::Associative => "associativity",
            Self::Monotone => "monotonicity of the merge",
            Self::Delta => "the delta law",
            Self::Order => "agreement of `covers`, `bottom` and `TOTALLY_ORDERED` with the merge",
            Self::Pieces => "that the pieces add up to the value",
            Self::RoundTrip => "the serde round trip",
            Self::MonotonePropagator => "monotonicity of the propagator",
        })
    }
}

/// A broken law, with the smallest values found that break it.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{law} fails for {example}")]
pub struct Violation {
    law: Law,
    example: String,
}

impl Violation {
    /// The law that failed.
    pub fn law(&self) -> Law {
        self.law
    }
}

/// The same as `Display`, since this is what `unwrap` shows.
impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Checks the laws of a lattice on the given values.
///
/// # Errors
///
/// The first [`Law`] that fails. A panic counts as a failure of the law being checked.
pub fn check<L: Lattice>(values: impl Strategy<Value = L>) -> Result<(), Violation> {
    let (one, two, three) = (&values, (&values, &values), (&values, &values, &values));
    hold(Law::Idempotent, one, |a| same(("a ⊔ a", &join(&a, &a)), ("a", &a)))?;
    hold(Law::Commutative, two, |(a, b)| same(("a ⊔ b", &join(&a, &b)), ("b ⊔ a", &join(&b, &a))))?;
    hold(Law::Associative, three, |(a, b, c)| {
        let (left, right) = (join(&join(&a, &b), &c), join(&a, &join(&b, &c)));
        same(("(a ⊔ b) ⊔ c", &left), ("a ⊔ (b ⊔ c)", &right))
    })?;
    hold(Law::Monotone, two, |(a, b)| {
        let both = join(&a, &b);
        same(("(a ⊔ b) ⊔ a", &join(&both, &a)), ("a ⊔ b", &both))?;
        same(("(a ⊔ b) ⊔ b", &join(&both, &b)), ("a ⊔ b", &both))
    })?;
    // Merged values are tried too: they reach states, such as a contradiction, that few
    // strategies give.
    hold(Law::Delta, three, |(a, b, c)| {
        delta(&a, &a).and(delta(&a, &b)).and(delta(&join(&a, &b), &c)).and(delta(&a, &join(&b, &c)))
    })?;
    hold(Law::Order, two, |(a, b)| {
        let both = join(&a, &b);
        order(&a, &b).and(order(&a, &both)).and(order(&both, &a))?;
        if L::TOTALLY_ORDERED && !a.covers(&b) && !b.covers(&a) {
            return Err("neither covers the other".to_owned());
        }
        L::bottom().map_or(Ok(()), |bottom| same(("a ⊔ bottom", &join(&a, &bottom)), ("a", &a)))
    })?;
    hold(Law::Pieces, two, |(a, b)| pieces(&a).and(pieces(&join(&a, &b))))?;
    hold(Law::RoundTrip, two, |(a, b)| round_trip(&a).and(round_trip(&join(&a, &b))))
}

/// Checks that a propagator's function is monotone on the given inputs.
///
/// A function that may give nothing returns an `Option`. For several inputs, put them in a struct
/// that derives [`Lattice`].
///
/// # Errors
///
/// [`Law::MonotonePropagator`], if the output for `a ⊔ b` lacks some of the output for `a`.
pub fn check_monotone<I: Lattice, O: Lattice>(
    inputs: impl Strategy<Value = I>,
    function: impl Fn(I) -> O,
) -> Result<(), Violation> {
    hold(Law::MonotonePropagator, (&inputs, &inputs), |(a, b)| {
        let (more, less) = (function(join(&a, &b)), function(a));
        match more.covers(&less) {
            true => Ok(()),
            false => Err(format!("f(a) = {less:?}, but f(a ⊔ b) = {more:?}")),
        }
    })
}

/// Why one case failed.
type Verdict = Result<(), String>;

fn hold<S: Strategy>(
    law: Law,
    cases: S,
    test: impl Fn(S::Value) -> Verdict,
) -> Result<(), Violation> {
    let config = Config {
        cases: CASES,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(0),
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&cases, |case| {
        catch_unwind(AssertUnwindSafe(|| test(case)))
            .unwrap_or_else(|panic| Err(format!("it panicked: {}", panic_message(&*panic))))
            .map_err(TestCaseError::fail)
    });
    outcome.map_err(|failure| {
        let example = match failure {
            TestError::Fail(reason, case) => format!("{case:?}: {reason}"),
            TestError::Abort(reason) => format!("want of values: {reason}"),
        };
        Violation { law, example }
    })
}

fn join<L: Lattice>(a: &L, b: &L) -> L {
    let mut both = a.clone();
    both.merge(b);
    both
}

fn same<T: PartialEq + fmt::Debug>(left: (&str, &T), right: (&str, &T)) -> Verdict {
    match left.1 == right.1 {
        true => Ok(()),
        false => Err(format!("{} = {:?}, but {} = {:?}", left.0, left.1, right.0, right.1)),
    }
}

fn delta<L: Lattice>(old: &L, other: &L) -> Verdict {
    let mut new = old.clone();
    match new.merge(other) {
        None => same(("with no delta, new", &new), ("old", old)),
        Some(delta) if new == *old => Err(format!("nothing changed, but the delta is {delta:?}")),
        Some(delta) => same(("old ⊔ delta", &join(old, &delta)), ("new", &new)),
    }
}

fn order<L: Lattice>(a: &L, b: &L) -> Verdict {
    same(("`covers`", &a.covers(b)), ("`the merge changes nothing`", &(join(a, b) == *a)))
}

fn pieces<L: Lattice>(value: &L) -> Verdict {
    let mut all = None;
    value.for_each_piece(&mut |piece| _ = all.get_or_insert_with(|| piece.clone()).merge(piece));
    same(("the merge of the pieces", &all.as_ref()), ("the value", &Some(value)))
}

fn round_trip<L: Lattice>(value: &L) -> Verdict {
    let bytes = rmp_serde::to_vec(value).map_err(|error| error.to_string())?;
    let mut back: L = rmp_serde::from_slice(&bytes).map_err(|error| error.to_string())?;
    back.admit().map_err(|error| error.to_string())?;
    same(("what came back", &back), ("what was sent", value))
}
