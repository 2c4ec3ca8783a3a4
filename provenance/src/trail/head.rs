//! How far the chains had got at some time.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteArray;

use super::{Chain, Damage, History, Result, TrailError};

pub(super) type Hash = ByteArray<32>;

/// The end of a chain. The default is that of an empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Tip {
    pub length: u64,
    pub hash: Hash,
}

impl Tip {
    /// Where a history's chain ended when it was this long.
    pub fn at(history: &dyn History, chain: Chain, length: u64) -> Result<Self> {
        let last = history.read(chain, length, 1)?.pop().filter(|last| last.position() == length);
        Ok(last.ok_or_else(|| Damage::new(chain, length, "it has been removed"))?.tip())
    }
}

/// The length and the last hash of each chain. Kept out of reach of whoever can change the history, it
/// shows later that nothing up to there has been cut off or sealed anew.
///
/// It displays as `CHAIN:LENGTH:HASH` for each, with commas between, or as `empty`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head(pub(super) BTreeMap<Chain, Tip>);

impl Head {
    pub(super) fn of(history: &dyn History) -> Result<Self> {
        let chains = history.lengths()?.into_iter().filter(|&(_, length)| length > 0);
        let tips = chains.map(|(chain, length)| Ok((chain, Tip::at(history, chain, length)?)));
        tips.collect::<Result<_>>().map(Self)
    }

    /// How many records there are in all.
    pub fn records(&self) -> u64 {
        self.0.values().fold(0, |sum, tip| sum.saturating_add(tip.length))
    }

    /// How many chains there are.
    pub fn chains(&self) -> usize {
        self.0.len()
    }

    pub(super) fn tip(&self, chain: Chain) -> Tip {
        self.0.get(&chain).copied().unwrap_or_default()
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("empty");
        }
        for (at, (chain, Tip { length, hash })) in self.0.iter().enumerate() {
            write!(f, "{}{chain}:{length}:", if at == 0 { "" } else { "," })?;
            hash.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
        }
        Ok(())
    }
}

impl FromStr for Head {
    type Err = TrailError;

    fn from_str(text: &str) -> Result<Self> {
        let tips = text.trim().split(',').filter(|_| text.trim() != "empty").map(|part| {
            tip(part).ok_or_else(|| {
                TrailError::Malformed(format!("{part:?} is no head, which is CHAIN:LENGTH:HASH"))
            })
        });
        tips.collect::<Result<_>>().map(Self)
    }
}

fn tip(text: &str) -> Option<(Chain, Tip)> {
    let (chain, rest) = text.split_once(':')?;
    let (length, hash) = rest.split_once(':')?;
    let digits: Vec<u32> = hash.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    let (pairs, []) = digits.as_chunks() else { return None };
    let bytes = Vec::from_iter(pairs.iter().map(|[high, low]| (high << 4 | low) as u8));
    let length = length.parse().ok().filter(|&length| length > 0)?;
    Some((chain.parse().ok()?, Tip { length, hash: ByteArray::new(bytes.try_into().ok()?) }))
}
