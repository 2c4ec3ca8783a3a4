//! Keeps the lanes that match one side's changes apart from those that have a copy of that side.
//!
//! Nobody waits for a claim, so there is no deadlock.

use std::sync::atomic::{AtomicIsize, Ordering};

/// How many lanes are matching one side's changes or, if it is negative, have a copy of that side.
#[derive(Default)]
pub(super) struct Claims(AtomicIsize);

pub(super) struct Claim<'a> {
    claims: &'a Claims,
    sign: isize,
}

impl Claims {
    pub fn to_match(&self) -> Option<Claim<'_>> {
        self.claim(1)
    }

    pub fn to_copy(&self) -> Option<Claim<'_>> {
        self.claim(-1)
    }

    fn claim(&self, sign: isize) -> Option<Claim<'_>> {
        let join = |claims: isize| (claims.signum() != -sign).then_some(claims + sign);
        self.0
            .try_update(Ordering::AcqRel, Ordering::Acquire, join)
            .ok()
            .map(|_| Claim { claims: self, sign })
    }
}

impl Claim<'_> {
    /// How many lanes have a claim like this one, itself included.
    pub fn holders(&self) -> usize {
        self.claims.0.load(Ordering::Relaxed).unsigned_abs()
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.claims.0.fetch_sub(self.sign, Ordering::AcqRel);
    }
}
