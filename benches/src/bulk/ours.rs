//! A mirrored table of registers, over QUIC.

use std::time::Instant;

use propnet::Blueprint;
use propnet::lattice::{Clock, Register};
use propnet::net::Mirror;

use super::checksum;
use crate::outcome::{Figure, Outcome};
use crate::subject::Subject;
use crate::{Result, hosts};

pub async fn run(entries: Vec<(String, u64)>, subject: Subject) -> Result<Outcome> {
    let start = || -> Result<_> {
        let mut plan = Blueprint::new("bulk");
        let table = plan.table::<String, Register<u64>>("entries");
        plan.mirror(table);
        Ok((subject.start(plan)?.0, table))
    };
    let ((near, near_table), (far, far_table)) = (start()?, start()?);
    let _hosts = hosts::link(&near, &far).await?;

    let started = Instant::now();
    // One reading for the batch, as the peers have one transaction.
    let now = Clock::new("near").now();
    let writes =
        entries.iter().map(|(key, value)| (key.clone(), Register::new(now.clone(), *value)));
    near.source("writer").tell_all(near_table, writes)?;
    near.settle().await?;
    Ok(Outcome::of(Figure::Initial, started.elapsed(), || {
        checksum(&entries, |key| far.read(far_table.at(key.to_owned()))?.get().copied())
    }))
}
