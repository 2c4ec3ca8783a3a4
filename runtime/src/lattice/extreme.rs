//! The greatest and the least value seen.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Datum, Invalid, Lattice, admit_datum, keep_higher, shape};

macro_rules! extreme {
    ($(#[$doc:meta])* $lattice:ident, $name:literal, $covers:tt) => {
        $(#[$doc])*
        ///
        /// `T` must be totally ordered. Floats are, since a cell refuses NaN.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $lattice<T>(pub T);

        impl<T: Datum + PartialOrd> Lattice for $lattice<T> {
            const TOTALLY_ORDERED: bool = true;

            fn name() -> String {
                format!("{}<{}>", $name, shape::<T>())
            }

            fn merge(&mut self, other: &Self) -> Option<Self> {
                keep_higher(self, other)
            }

            fn covers(&self, other: &Self) -> bool {
                self.0 $covers other.0
            }

            fn admit(&mut self) -> Result<(), Invalid> {
                admit_datum(&mut self.0)
            }
        }

        impl<T: fmt::Display> fmt::Display for $lattice<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

extreme! {
    /// The greatest value seen.
    Max, "max", >=
}

extreme! {
    /// The least value seen.
    Min, "min", <=
}
