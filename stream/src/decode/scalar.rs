//! A single value, and what it can be made into without loss.

use std::fmt;

use arrow::array::timezone::Tz;
use arrow::compute::kernels::cast_utils::{Parser, string_to_datetime, string_to_time_nanoseconds};
use arrow::datatypes::{Date32Type, Decimal128Type, DecimalType};
use arrow::temporal_conversions::{date32_to_datetime, time64us_to_time, timestamp_us_to_datetime};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use num_bigint::BigInt;
use serde_json::Value;

use super::Fault;

/// The numbers that are taken for milliseconds since 1970: from 1973 to the year 5138. Any other is
/// likelier to count something else.
const MILLIS: std::ops::Range<i64> = 100_000_000_000..100_000_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scalar<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    /// Its digits, and how many of them follow the point.
    Decimal(i128, u8),
    /// The same for any number of digits, which are in two's complement with the highest byte first.
    Wide(&'a [u8], i16),
    /// In days.
    Date(i64),
    /// In microseconds.
    Time(i64),
    /// In nanoseconds.
    Timestamp(i128),
    Uuid([u8; 16]),
    /// Text, or a number as it was written.
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// PostgreSQL's longest numbers have a few less.
const MAX_WIDE_BYTES: usize = 64 << 10;

impl<'a> Scalar<'a> {
    pub fn wide(bytes: &'a [u8], scale: i64) -> Result<Self, Fault> {
        let scale = i16::try_from(scale).ok().filter(|_| bytes.len() <= MAX_WIDE_BYTES);
        scale
            .map(|scale| Self::Wide(bytes, scale))
            .ok_or_else(|| "a decimal has too many digits".into())
    }

    pub fn boolean(self) -> Option<bool> {
        match self {
            Self::Boolean(value) => Some(value),
            Self::Text(text) => text.to_ascii_lowercase().parse().ok(),
            _ => None,
        }
    }

    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Text(text) if let Ok(value) = text.parse() => Some(value),
            _ => self.digits(0)?.try_into().ok(),
        }
    }

    pub fn float(self) -> Option<f64> {
        match self {
            Self::Float(value) => Some(value),
            Self::Integer(value) => Some(value as f64),
            Self::Decimal(..) | Self::Wide(..) => self.to_string().parse().ok(),
            // A number that is too large must not pass for infinity.
            Self::Text(text) => text.parse().ok().filter(|value: &f64| {
                value.is_finite() || !text.ends_with(|one: char| one.is_ascii_digit())
            }),
            _ => None,
        }
    }

    /// Its digits, with so many after the point.
    pub fn digits(self, scale: u8) -> Option<i128> {
        let (digits, own) = match self {
            Self::Integer(value) => (value.into(), 0),
            Self::Decimal(digits, scale) => (digits, scale.into()),
            Self::Float(_) | Self::Wide(..) => written(&self.to_string())?,
            Self::Text(text) => written(text)?,
            _ => return None,
        };
        let shift = i32::from(scale).checked_sub(own)?;
        match 10_i128.checked_pow(shift.unsigned_abs()) {
            _ if digits == 0 => Some(0),
            factor if shift >= 0 => digits.checked_mul(factor?),
            divisor => (digits % divisor? == 0).then_some(digits / divisor?),
        }
    }

    pub fn days(self) -> Option<i64> {
        match self {
            Self::Date(days) => Some(days),
            Self::Text(text) if text.len() <= "2026-01-31".len() && text.contains('-') => {
                Date32Type::parse(text).map(i64::from)
            }
            _ => None,
        }
    }

    pub fn micros_of_day(self) -> Option<i64> {
        match self {
            Self::Time(micros) => {
                Some(micros).filter(|micros| (0..86_400_000_000).contains(micros))
            }
            Self::Text(text) => Some(string_to_time_nanoseconds(text).ok()? / 1000),
            _ => None,
        }
    }

    /// The time since 1970, in units of so many nanoseconds. Text loses what is finer.
    pub fn instant(self, unit: i128) -> Option<i64> {
        let nanos = match self {
            Self::Timestamp(nanos) => Some(nanos).filter(|nanos| nanos % unit == 0)?,
            Self::Date(days) => i128::from(days) * 86_400_000_000_000,
            Self::Text(text) if let Ok(millis) = text.parse() => {
                MILLIS.contains(&millis).then(|| i128::from(millis) * 1_000_000)?
            }
            Self::Text(text) => {
                let time = string_to_datetime(&"+00:00".parse::<Tz>().ok()?, text).ok()?;
                i128::from(time.timestamp()) * 1_000_000_000
                    + i128::from(time.timestamp_subsec_nanos())
            }
            _ => return None,
        };
        nanos.div_euclid(unit).try_into().ok()
    }

    pub fn to_json(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Boolean(value) => value.into(),
            Self::Integer(value) => value.into(),
            Self::Float(value) if value.is_finite() => value.into(),
            other => other.to_string().into(),
        }
    }
}

/// A number's digits, and by how many places its point is moved to the left.
fn written(text: &str) -> Option<(i128, i32)> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let fraction = fraction
        .bytes()
        .all(|byte| byte.is_ascii_digit())
        .then_some(fraction.trim_end_matches('0'))?;
    let digits = format!("{whole}{fraction}").parse().ok()?;
    Some((digits, i32::try_from(fraction.len()).ok()?.checked_sub(exponent.parse().ok()?)?))
}

impl fmt::Display for Scalar<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => f.write_str("null"),
            Self::Boolean(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Decimal(digits, scale) => {
                f.write_str(&Decimal128Type::format_decimal(digits, 39, scale as i8))
            }
            Self::Wide(bytes, scale) => {
                let (number, places) =
                    (BigInt::from_signed_bytes_be(bytes), scale.unsigned_abs() as usize);
                if scale <= 0 {
                    return (number * BigInt::from(10).pow(scale.unsigned_abs().into())).fmt(f);
                }
                let digits =
                    format!("{:0>width$}", number.magnitude().to_string(), width = places + 1);
                let (whole, fraction) = digits.split_at(digits.len() - places);
                write!(f, "{}{whole}.{fraction}", if number < BigInt::ZERO { "-" } else { "" })
            }
            Self::Date(days)
                if let Some(time) = days.try_into().ok().and_then(date32_to_datetime) =>
            {
                time.date().fmt(f)
            }
            Self::Time(micros) if let Some(time) = time64us_to_time(micros) => time.fmt(f),
            Self::Integer(value) | Self::Date(value) | Self::Time(value) => value.fmt(f),
            Self::Timestamp(nanos) => {
                match (nanos / 1000).try_into().ok().and_then(timestamp_us_to_datetime) {
                    Some(time) => write!(f, "{time:?}"),
                    None => nanos.fmt(f),
                }
            }
            Self::Uuid(bytes) => uuid::Uuid::from_bytes(bytes).fmt(f),
            Self::Text(text) => f.write_str(text),
            Self::Bytes(bytes) => f.write_str(&BASE64_STANDARD.encode(bytes)),
        }
    }
}
