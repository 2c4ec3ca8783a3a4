//! Starting our network for a job, with the rewrite or without.

use propnet::provenance::{self, TracedNetwork};
use propnet::{Blueprint, Network, Options};

use crate::Result;

#[derive(Clone, Copy)]
pub struct Subject {
    pub traced: bool,
    pub threads: Option<usize>,
}

impl Subject {
    pub fn options(self) -> Options {
        self.threads.map_or_else(Options::default, |threads| Options::default().threads(threads))
    }

    /// The network and, if it is traced, the same one as that.
    pub fn start(self, plan: Blueprint) -> Result<(Network, Option<TracedNetwork>)> {
        self.start_with(plan, self.options())
    }

    pub fn start_with(
        self,
        plan: Blueprint,
        options: Options,
    ) -> Result<(Network, Option<TracedNetwork>)> {
        if !self.traced {
            return Ok((plan.start_with(options)?, None));
        }
        let traced = provenance::rewrite(plan).start_with(options)?;
        Ok((Network::clone(&traced), Some(traced)))
    }
}
