//! How long a route is.

use std::fmt;
use std::ops::Add;

use serde::{Deserialize, Serialize};

const MICROMETRES_PER_KM: u128 = 1_000_000_000;

/// Lengths add exactly, and of two routes that are equally long, the one with fewer legs is less.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Length {
    micrometres: u128,
    legs: u32,
}

impl Length {
    pub const ZERO: Self = Self { micrometres: 0, legs: 0 };

    pub fn of_edge(km: f64) -> Self {
        let fraction = (km.fract() * MICROMETRES_PER_KM as f64).round();
        Self { micrometres: km as u128 * MICROMETRES_PER_KM + fraction as u128, legs: 1 }
    }

    pub fn km(self) -> f64 {
        format!("{}e-9", self.micrometres).parse().expect("it is a number")
    }
}

impl Add for Length {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { micrometres: self.micrometres + other.micrometres, legs: self.legs + other.legs }
    }
}

impl fmt::Debug for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} km", self.km())
    }
}
