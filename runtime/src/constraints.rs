//! Relations between cells that run in all directions: what is known of any narrows the others.
//!
//! ```
//! use propnet_runtime::lattice::Interval;
//! use propnet_runtime::{Blueprint, Wait, constraints};
//!
//! let mut plan = Blueprint::new("bill");
//! let [net, tax, gross] = ["net", "tax", "gross"].map(|name| plan.cell::<Interval>(name));
//! constraints::sum(&mut plan, "add tax", net, tax, gross);
//!
//! let network = plan.start()?;
//! network.source("till").tell(gross, Interval::point(125.0))?;
//! network.source("law").tell(tax, Interval::new(20.0, 25.0))?;
//! network.settle().wait()?;
//! assert_eq!(network.read(net), Some(Interval::new(100.0, 105.0)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::sync::Arc;

use crate::lattice::{Domain, Interval};
use crate::{Blueprint, Cell, Lattice};

/// `a + b = total`
pub fn sum(
    plan: &mut Blueprint,
    name: &str,
    a: Cell<Interval>,
    b: Cell<Interval>,
    total: Cell<Interval>,
) {
    plan.propagator(name, (a, b), total, |(a, b)| a + b);
    plan.propagator(name, (total, a), b, |(total, a)| total - a);
    plan.propagator(name, (total, b), a, |(total, b)| total - b);
}

/// `a × b = total`. A factor that may be zero says nothing of the other.
pub fn product(
    plan: &mut Blueprint,
    name: &str,
    a: Cell<Interval>,
    b: Cell<Interval>,
    total: Cell<Interval>,
) {
    plan.propagator(name, (a, b), total, |(a, b)| a * b);
    plan.propagator(name, (total, a), b, |(total, a)| total / a);
    plan.propagator(name, (total, b), a, |(total, b)| total / b);
}

/// `root² = square`. The root may be negative, unless something else says that it is not.
pub fn square(plan: &mut Blueprint, name: &str, root: Cell<Interval>, square: Cell<Interval>) {
    plan.propagator(name, root, square, Interval::square);
    plan.propagator(name, (square, root.optional()), root, |(square, root)| {
        let (positive, root) = (square.sqrt(), root.unwrap_or(Interval::ANY));
        let possible = [-positive, positive].map(|mut side| {
            side.merge(&root);
            side
        });
        // The bounds of a contradiction are beyond all others, so it drops out.
        Interval::new(
            possible[0].low().min(possible[1].low()),
            possible[0].high().max(possible[1].high()),
        )
    });
}

/// `a = b`, in any lattice.
pub fn equal<L: Lattice>(plan: &mut Blueprint, name: &str, a: Cell<L>, b: Cell<L>) {
    plan.propagator(name, a, b, |a| a);
    plan.propagator(name, b, a, |b| b);
}

/// Any relation between two numbers: each keeps those for which the other has a partner.
pub fn related(
    plan: &mut Blueprint,
    name: &str,
    a: Cell<Domain>,
    b: Cell<Domain>,
    holds: impl Fn(u8, u8) -> bool + Send + Sync + 'static,
) {
    let (holds, partners) = (Arc::new(holds), |of: Domain, holds: &dyn Fn(u8, u8) -> bool| {
        Domain::from_iter(
            Domain::ANY.iter().filter(|&partner| of.iter().any(|own| holds(own, partner))),
        )
    });
    let forward = Arc::clone(&holds);
    plan.propagator(name, a, b, move |a| partners(a, &*forward));
    plan.propagator(name, b, a, move |b| partners(b, &|b, a| holds(a, b)));
}

/// No two of the cells are the same number.
///
/// A cell's number is taken from the others. And where there are just as many numbers as cells, one
/// that only one cell can be is that cell's.
pub fn all_different(plan: &mut Blueprint, name: &str, cells: &[Cell<Domain>]) {
    // A propagator for each cell, so that what it takes from the others rests on that cell alone.
    for (position, &cell) in cells.iter().enumerate() {
        let others = [&cells[..position], &cells[position + 1..]].concat();
        let count = others.len();
        plan.propagator(name, cell, others, move |own| {
            vec![own.value().map(Domain::except).or(own.is_contradiction().then_some(own)); count]
        });
    }
    plan.propagator(name, cells.to_vec(), cells.to_vec(), |domains| {
        let numbers = Domain::from_iter(domains.iter().flat_map(|domain| domain.iter()));
        if numbers.count() < domains.len() || domains.iter().any(Domain::is_contradiction) {
            return vec![Some(Domain::CONTRADICTION); domains.len()];
        }
        let mut forced = vec![None; domains.len()];
        for number in numbers.iter().filter(|_| numbers.count() == domains.len()) {
            let mut takers = (0..domains.len()).filter(|&cell| domains[cell].contains(number));
            if let (Some(only), None) = (takers.next(), takers.next()) {
                forced[only].merge(&Some(Domain::only(number)));
            }
        }
        forced
    });
}
