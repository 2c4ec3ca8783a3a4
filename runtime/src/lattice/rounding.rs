//! Arithmetic on floats that rounds toward −∞.
//!
//! Each operation rounds to nearest, finds the sign of its error exactly, and steps down if it
//! overshot. So an exact result stays exact. To round up, negate the operands and the result.

/// Below this, the error of a product or quotient may underflow and lose its sign.
const TINY: f64 = 1e-290;

pub(super) fn add_down(a: f64, b: f64) -> f64 {
    let sum = a + b;
    if a.is_infinite() || b.is_infinite() {
        return sum;
    }
    let (large, small) = if a.abs() >= b.abs() { (a, b) } else { (b, a) };
    step_down_if(small - (sum - large) < 0.0, sum)
}

/// Zero times infinity is zero here: an infinite bound stands for numbers that are all finite.
pub(super) fn mul_down(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 {
        return 0.0;
    }
    let product = a * b;
    if a.is_infinite() || b.is_infinite() {
        return product;
    }
    if product.abs() < TINY {
        return below_tiny(product);
    }
    step_down_if(a.mul_add(b, -product) < 0.0, product)
}

/// `b` must not be zero.
pub(super) fn div_down(a: f64, b: f64) -> f64 {
    if a == 0.0 || b.is_infinite() {
        return 0.0;
    }
    let quotient = a / b;
    if a.is_infinite() {
        return quotient;
    }
    if quotient.abs() < TINY {
        return below_tiny(quotient);
    }
    // Scaling both operands by a power of two is exact, and keeps the remainder from underflowing.
    let scale = if a.abs() < TINY { 2f64.powi(200) } else { 1.0 };
    let remainder = (-quotient).mul_add(b * scale, a * scale);
    step_down_if(remainder * b.signum() < 0.0, quotient)
}

/// The floats just below and above the root of a number that is not negative.
pub(super) fn sqrt_bounds(square: f64) -> (f64, f64) {
    let (root, scale) = (square.sqrt(), if square < TINY { 2f64.powi(200) } else { 1.0 });
    let excess = (root * scale).mul_add(root * scale, -square * scale * scale);
    (step_down_if(excess > 0.0, root), -step_down_if(excess < 0.0, -root))
}

/// A lower bound for a tiny result. That of a positive one is not negative, or a narrower operand
/// could give a wider result.
fn below_tiny(rounded: f64) -> f64 {
    if rounded.is_sign_positive() { rounded.next_down().max(0.0) } else { rounded.next_down() }
}

fn step_down_if(overshot: bool, rounded: f64) -> f64 {
    if overshot { rounded.next_down() } else { rounded }
}
