//! Showing that a condition is true wherever some others are. What cannot be shown counts as untrue.

use std::cell::Cell;
use std::cmp::Ordering;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator as Sign;

use crate::plan::{Function, Scalar};

/// How many pairs of conditions one proof may try.
const MAX_STEPS: u32 = 100_000;

pub(crate) fn implies(facts: &[Scalar], goal: &Scalar) -> bool {
    let prover = Prover { steps: Cell::new(0) };
    match goal {
        Scalar::Call(Function::And, all) => all.iter().all(|part| implies(facts, part)),
        _ => facts.iter().any(|fact| prover.follows(fact, goal)),
    }
}

struct Prover {
    steps: Cell<u32>,
}

/// That a value is on one side of a constant, or at it.
type Bound<'a> = (&'a Scalar, Sign, &'a ScalarValue);

impl Prover {
    fn follows(&self, fact: &Scalar, goal: &Scalar) -> bool {
        if self.steps.replace(self.steps.get().saturating_add(1)) > MAX_STEPS {
            return false;
        }
        match (fact, goal) {
            _ if fact == goal => true,
            (_, Scalar::Call(Function::And, all)) => {
                all.iter().all(|part| self.follows(fact, part))
            }
            (Scalar::Call(Function::Or, any), _) => any.iter().all(|part| self.follows(part, goal)),
            (Scalar::Call(Function::In, all), _) => {
                equalities(all).all(|part| self.follows(&part, goal))
            }
            (Scalar::Call(Function::And, all), _)
                if all.iter().any(|part| self.follows(part, goal)) =>
            {
                true
            }
            (_, Scalar::Call(Function::Or, any)) => any.iter().any(|part| self.follows(fact, part)),
            (_, Scalar::Call(Function::In, all)) => {
                equalities(all).any(|part| self.follows(fact, &part))
            }
            (_, Scalar::Call(Function::Not, inner)) => match &inner[0] {
                Scalar::Call(Function::IsNull, value) => is_strict_in(fact, &value[0]),
                Scalar::Call(Function::In, all) => all[1..]
                    .iter()
                    .all(|one| self.follows(fact, &all[0].clone().with(Sign::NotEq, one.clone()))),
                _ => false,
            },
            _ => is_mirrored(fact, goal) || bound(fact).zip(bound(goal)).is_some_and(is_within),
        }
    }
}

fn equalities(list: &[Scalar]) -> impl Iterator<Item = Scalar> {
    list[1..].iter().map(|one| list[0].clone().with(Sign::Eq, one.clone()))
}

fn comparison(scalar: &Scalar) -> Option<(&Scalar, Sign, &Scalar)> {
    use Sign::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    match scalar {
        Scalar::Call(Function::Binary(sign @ (Eq | NotEq | Lt | LtEq | Gt | GtEq)), sides) => {
            Some((&sides[0], *sign, &sides[1]))
        }
        _ => None,
    }
}

/// Whether a fact is never true where a value is null.
fn is_strict_in(fact: &Scalar, value: &Scalar) -> bool {
    comparison(fact).is_some_and(|(left, _, right)| left == value || right == value)
}

fn is_mirrored(fact: &Scalar, goal: &Scalar) -> bool {
    comparison(fact).is_some_and(|(left, sign, right)| {
        sign.swap().map(|sign| (right, sign, left)) == comparison(goal)
    })
}

fn bound(scalar: &Scalar) -> Option<Bound<'_>> {
    let (value, sign, constant) = match comparison(scalar)? {
        (value, sign, Scalar::Literal(constant)) => (value, sign, &constant.0),
        (Scalar::Literal(constant), sign, value) => (value, sign.swap()?, &constant.0),
        _ => return None,
    };
    (!constant.is_null()).then_some((value, sign, constant))
}

fn is_within(((value, known, at), (subject, wanted, limit)): (Bound, Bound)) -> bool {
    use Ordering::{Equal, Greater, Less};
    // On which sides of a constant a value may be.
    let sides = |sign: Sign| match sign {
        Sign::Eq => &[Equal][..],
        Sign::Lt => &[Less],
        Sign::Gt => &[Greater],
        Sign::LtEq => &[Less, Equal],
        Sign::GtEq => &[Equal, Greater],
        _ => &[Less, Greater],
    };
    let is_comparable = value == subject && at.data_type() == limit.data_type();
    let Some(order) = at.partial_cmp(limit).filter(|_| is_comparable) else { return false };
    // Whether a zero has a sign is not for a policy to rest on.
    let is_zero = |own: &ScalarValue| {
        matches!(own, ScalarValue::Float64(Some(0.0)) | ScalarValue::Float32(Some(0.0)))
    };
    if order != Equal && is_zero(at) && is_zero(limit) {
        return false;
    }
    sides(known).iter().all(|&side| match (side, order) {
        (side, Equal) | (Equal, side) => sides(wanted).contains(&side),
        _ => side == order && sides(wanted).contains(&side),
    })
}
