//! Names that differ, but were probably meant to be one.

use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

use crate::Field;

/// The names that differ from an earlier one only in case, in Unicode form or by a final full stop,
/// each after that earlier one.
///
/// Reading never changes a value, so such names stay apart. Warn of them where that matters.
pub fn lookalikes<'a>(names: impl IntoIterator<Item = Field<'a>>) -> Vec<[Field<'a>; 2]> {
    let (mut seen, mut firsts, mut pairs) = (HashSet::new(), HashMap::new(), Vec::new());
    for name in names {
        if let Some(text) = name.optional().and_then(|name| name.text().ok())
            && seen.insert(text)
        {
            let plain = String::from_iter(text.nfkc()).trim_end_matches('.').to_lowercase();
            firsts.entry(plain).and_modify(|first| pairs.push([*first, name])).or_insert(name);
        }
    }
    pairs
}
