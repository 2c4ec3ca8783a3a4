//! The narrowest type that holds some numbers exactly.

use super::Kind;
use crate::number::{self, Mark};

const MAX_PRECISION: usize = 38;

/// What it takes to hold each of some numbers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Digits {
    whole: usize,
    scale: usize,
    /// Whether one has a decimal mark.
    pub fraction: bool,
    /// Whether one has its thousands apart by what also parts a phone number or an address.
    pub loosely_grouped: bool,
    exponent: bool,
    beyond_integer: bool,
    beyond_float: bool,
}

impl Digits {
    /// `None` if it is no number, or is written as only a code would be: `007`, `+4930`, `1E5`.
    pub fn of(text: &str, mark: Mark) -> Option<Self> {
        if infinity(text).is_some() {
            return Some(Self { exponent: true, ..Self::default() });
        }
        let plain = number::plain(text, mark).filter(|_| !text.starts_with('+'))?;
        let (whole, fraction, exponent) = parts(&plain);
        let is_code = whole.len() > 1 && whole.starts_with('0')
            || fraction.is_none() && plain.contains('E') && !plain.contains(['+', '-']);
        if is_code || fraction == Some("") {
            return None;
        }
        let loosely_grouped = text.contains(' ') || mark == Mark::Comma && text.contains('.');
        Some(Self { loosely_grouped, ..Self::of_parts(&plain, whole, fraction, exponent)? })
    }

    /// For a number as JSON writes it.
    pub fn of_plain(plain: &str) -> Option<Self> {
        let (whole, fraction, exponent) = parts(plain);
        Self::of_parts(plain, whole, fraction, exponent)
    }

    fn of_parts(plain: &str, whole: &str, fraction: Option<&str>, exponent: bool) -> Option<Self> {
        let scale = fraction.map_or(0, str::len);
        let small = Self { whole: whole.len(), scale, ..Self::default() };
        if fraction.is_none() && !exponent && (1..16).contains(&whole.len()) {
            return Some(small);
        }
        let float = plain.parse::<f64>().ok().filter(|float| float.is_finite())?;
        let sure = whole.len() + scale < 16 && !exponent;
        Some(Self {
            fraction: fraction.is_some(),
            exponent,
            beyond_integer: plain.parse::<i64>().is_err(),
            beyond_float: !sure && !survives(float, whole, fraction.unwrap_or_default()),
            ..small
        })
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            whole: self.whole.max(other.whole),
            scale: self.scale.max(other.scale),
            fraction: self.fraction || other.fraction,
            loosely_grouped: self.loosely_grouped || other.loosely_grouped,
            exponent: self.exponent || other.exponent,
            beyond_integer: self.beyond_integer || other.beyond_integer,
            beyond_float: self.beyond_float || other.beyond_float,
        }
    }

    pub fn kind(self) -> Option<Kind> {
        let whole_numbers = !self.fraction && !self.exponent;
        let precision = self.whole + self.scale;
        if whole_numbers && !self.beyond_integer {
            Some(Kind::Integer)
        } else if !whole_numbers && !self.beyond_float {
            Some(Kind::Float)
        } else {
            let scale = u8::try_from(self.scale).ok()?;
            (!self.exponent && precision <= MAX_PRECISION).then_some(Kind::Decimal { scale })
        }
    }
}

pub(super) fn infinity(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let is_word = ["inf", "infinity"].iter().any(|word| word.eq_ignore_ascii_case(unsigned));
    is_word.then(|| text.parse().ok())?
}

/// The number times ten to the power of `scale`, if that is whole.
pub(super) fn scaled(plain: &str, scale: u8) -> Option<i128> {
    let (whole, fraction) = plain.split_once('.').unwrap_or((plain, ""));
    let width = usize::from(scale);
    (fraction.len() <= width).then(|| format!("{whole}{fraction:0<width$}").parse().ok())?
}

/// The digits before the point and after it, and whether an exponent follows.
fn parts(plain: &str) -> (&str, Option<&str>, bool) {
    let unsigned = plain.strip_prefix('-').unwrap_or(plain);
    let mantissa = unsigned.find(['e', 'E']).map_or(unsigned, |end| &unsigned[..end]);
    let exponent = mantissa.len() < unsigned.len();
    match mantissa.split_once('.') {
        Some((whole, fraction)) => (whole, Some(fraction), exponent),
        None => (mantissa, None, exponent),
    }
}

/// Whether a float, printed to as many digits, gives these.
fn survives(float: f64, whole: &str, fraction: &str) -> bool {
    let written = format!("{whole}{fraction}");
    let written = written.trim_matches('0');
    let prints_so = |printed: String| {
        printed.split('e').next().is_some_and(|digits| digits.replace('.', "") == written)
    };
    match written.len() {
        0 => true,
        // No program prints more, and the formatter has a limit.
        100.. => false,
        length => {
            let float = float.abs();
            prints_so(format!("{float:e}")) || prints_so(format!("{float:.*e}", length - 1))
        }
    }
}
