//! A number known to lie between two bounds.

use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

use super::rounding::{add_down, div_down, mul_down, sqrt_bounds};
use super::{Invalid, Lattice, admit_datum};

/// A real number that lies between two bounds, both included. A merge keeps the overlap.
///
/// Arithmetic rounds outward, so a cycle of conversions never contradicts itself. A
/// contradiction in an operand gives one in the result.
///
/// ```
/// # use propnet_runtime::lattice::{Interval, Lattice};
/// let mut height = Interval::new(44.0, 49.0);
/// height.merge(&(Interval::new(20.0, 23.5) * 2.0));
/// assert_eq!(height, Interval::new(44.0, 47.0));
/// ```
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    low: f64,
    high: f64,
}

impl Interval {
    /// Any number at all.
    pub const ANY: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    /// No number at all: what is left of intervals that do not overlap.
    pub const CONTRADICTION: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };

    const NAN: Self = Self { low: f64::NAN, high: f64::NAN };

    /// The numbers from `low` to `high`, which is a contradiction if there are none.
    pub fn new(low: f64, high: f64) -> Self {
        if low.is_nan() || high.is_nan() {
            Self::NAN
        } else if low > high || low == f64::INFINITY || high == f64::NEG_INFINITY {
            Self::CONTRADICTION
        } else {
            Self { low: low + 0.0, high: high + 0.0 }
        }
    }

    /// Exactly this number.
    pub fn point(value: f64) -> Self {
        Self::new(value, value)
    }

    /// The lower bound.
    pub fn low(self) -> f64 {
        self.low
    }

    /// The upper bound.
    pub fn high(self) -> f64 {
        self.high
    }

    /// Whether `value` is between the bounds.
    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// The squares of its numbers.
    pub fn square(self) -> Self {
        let (low, high) = (self.low.abs(), self.high.abs());
        let size = Self::new(if self.contains(0.0) { 0.0 } else { low.min(high) }, low.max(high));
        self.combine(self, || size * size)
    }

    /// The roots of its numbers that are not negative. If there are none, that is a contradiction.
    pub fn sqrt(self) -> Self {
        self.combine(self, || match self.high < 0.0 {
            true => Self::CONTRADICTION,
            false => Self::new(sqrt_bounds(self.low.max(0.0)).0, sqrt_bounds(self.high).1),
        })
    }

    /// Applies an operation, unless an operand is a NaN or a contradiction, which is passed on.
    fn combine(self, other: Self, operation: impl FnOnce() -> Self) -> Self {
        if self.low.is_nan() || other.low.is_nan() {
            Self::NAN
        } else if self.is_contradiction() || other.is_contradiction() {
            Self::CONTRADICTION
        } else {
            operation()
        }
    }

    /// The hull of a product or a quotient, whose extremes are at the operands' bounds.
    fn hull(self, other: Self, down: fn(f64, f64) -> f64) -> Self {
        let least = |of: Self| {
            let corners = [of.low, of.high].map(|a| down(a, other.low).min(down(a, other.high)));
            corners[0].min(corners[1])
        };
        Self::new(least(self), -least(-self))
    }
}

impl Lattice for Interval {
    fn name() -> String {
        "interval".into()
    }

    fn merge(&mut self, other: &Self) -> Option<Self> {
        if self.covers(other) {
            return None;
        }
        let delta = Self {
            low: if other.low > self.low { other.low } else { Self::ANY.low },
            high: if other.high < self.high { other.high } else { Self::ANY.high },
        };
        *self = Self::new(self.low.max(other.low), self.high.min(other.high));
        Some(delta)
    }

    fn covers(&self, other: &Self) -> bool {
        self.low >= other.low && self.high <= other.high
    }

    fn is_contradiction(&self) -> bool {
        self.low > self.high
    }

    fn admit(&mut self) -> Result<(), Invalid> {
        *self = Self::new(self.low, self.high);
        admit_datum(&mut self.low)
    }

    fn bottom() -> Option<Self> {
        Some(Self::ANY)
    }
}

impl From<f64> for Interval {
    fn from(value: f64) -> Self {
        Self::point(value)
    }
}

impl Neg for Interval {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.high, -self.low)
    }
}

impl<T: Into<Self>> Add<T> for Interval {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let other = other.into();
        self.combine(other, || {
            Self::new(add_down(self.low, other.low), -add_down(-self.high, -other.high))
        })
    }
}

impl<T: Into<Self>> Sub<T> for Interval {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl<T: Into<Self>> Mul<T> for Interval {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        let other = other.into();
        self.combine(other, || self.hull(other, mul_down))
    }
}

/// A divisor that may be zero gives [`Interval::ANY`].
impl<T: Into<Self>> Div<T> for Interval {
    type Output = Self;

    fn div(self, other: T) -> Self {
        let other = other.into();
        self.combine(other, || match other.contains(0.0) {
            true => Self::ANY,
            false => self.hull(other, div_down),
        })
    }
}

/// `[1, 2]`, a single number if the bounds print alike, or `contradiction`. A precision, as in
/// `{:.2}`, applies to each bound.
impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [low, high] = [self.low, self.high].map(|bound| match f.precision() {
            Some(digits) => format!("{bound:.digits$}"),
            None => bound.to_string(),
        });
        if self.is_contradiction() {
            f.write_str("contradiction")
        } else if low == high {
            f.write_str(&low)
        } else {
            write!(f, "[{low}, {high}]")
        }
    }
}

impl fmt::Debug for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
