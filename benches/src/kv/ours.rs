//! Our store, with no policy.

use std::ops::Range;
use std::path::Path;

use propnet::kv::{Batch, Store};

use super::ycsb::Contender;
use super::{column, read, value};
use crate::Result;

pub struct Ours(Store);

impl Ours {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self(Store::open(folder)?))
    }
}

impl Contender for Ours {
    fn load(&self, rows: Range<u64>) -> Result<()> {
        let batch = rows.fold(Batch::new(), |batch, row| batch.put(&column(row), value(row)));
        Ok(self.0.apply(batch).map(drop)?)
    }

    fn update(&self, row: u64, number: u64) -> Result<()> {
        Ok(self.0.put(&column(row), value(number)).map(drop)?)
    }

    fn read(&self, row: u64) -> Result<u64> {
        read(&self.0, row)
    }
}
