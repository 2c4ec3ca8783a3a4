//! Numbers, as they are written in different places.

use std::borrow::Cow;

/// The decimal mark. The other of the two may separate thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

/// The decimal mark, if this value can be read with only one.
pub(crate) fn evident_mark(text: &str) -> Option<Mark> {
    match (read(text, Mark::Point), read(text, Mark::Comma)) {
        (Some(_), None) => Some(Mark::Point),
        (None, Some(_)) => Some(Mark::Comma),
        _ => None,
    }
}

/// `column` is the mark that the value's column is known to use.
pub(crate) fn parse(text: &str, column: Option<Mark>, doubt_points: bool) -> Result<f64, String> {
    match (column, read(text, Mark::Point), read(text, Mark::Comma)) {
        (_, None, None) => Err("is not a number".to_owned()),
        (Some(Mark::Point), Some(number), _) | (Some(Mark::Comma), _, Some(number)) => Ok(number),
        (None, Some(point), Some(comma)) if point == comma => Ok(point),
        (None, Some(point), _) if !doubt_points && !text.contains(',') => Ok(point),
        (None, Some(point), Some(comma)) => Err(format!(
            "could be {point} or {comma}; save the file with a decimal point and no thousands separators"
        )),
        _ => Err("has another decimal mark than the values before it".to_owned()),
    }
}

fn read(text: &str, mark: Mark) -> Option<f64> {
    plain(text, mark)?.parse().ok().filter(|number: &f64| number.is_finite())
}

/// The same with a decimal point and no separators, if those stand where they can in a number.
pub(crate) fn plain(text: &str, mark: Mark) -> Option<Cow<'_, str>> {
    let is_plain = |byte: u8| byte.is_ascii_digit() || byte == b'.' && mark == Mark::Point;
    if text.strip_prefix('-').unwrap_or(text).bytes().all(is_plain) {
        return Some(text.into());
    }
    let (decimal, thousands) = match mark {
        Mark::Point => ('.', ','),
        Mark::Comma => (',', '.'),
    };
    let (sign, unsigned) = match text.strip_prefix(['-', '−']) {
        Some(unsigned) => ("-", unsigned),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (whole, rest) =
        unsigned.split_at(unsigned.find([decimal, 'e', 'E']).unwrap_or(unsigned.len()));
    let groups = Vec::from_iter(whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'', '’']));
    let grouped_well = match &groups[..] {
        [first, others @ ..] if !others.is_empty() => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && others.iter().all(|group| group.len() == 3)
        }
        _ => true,
    };
    let digits = groups.concat();
    if !grouped_well
        || !digits.bytes().all(|byte| byte.is_ascii_digit())
        || rest.contains(thousands)
    {
        return None;
    }
    Some(format!("{sign}{digits}{}", rest.replacen(decimal, ".", 1)).into())
}
