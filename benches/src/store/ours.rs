//! A table in a network that has a store.

use std::time::Instant;

use propnet::lattice::Max;
use propnet::{Blueprint, Network, Table, Wait};

use super::{Entry, folder, save_singly, split};
use crate::Result;
use crate::bulk::checksum;
use crate::outcome::{Figure, Outcome};
use crate::subject::Subject;

pub fn run(entries: &[Entry], subject: Subject) -> Result<Outcome> {
    let (folder, (first, rest)) = (folder()?, split(entries));
    let open = || -> Result<_> {
        let mut plan = Blueprint::new("store");
        let table = plan.table::<String, Max<u64>>("entries");
        Ok((subject.start_with(plan, subject.options().store(folder.path()))?.0, table))
    };
    let read = |network: &Network, table: Table<String, Max<u64>>| {
        checksum(entries, |key| Some(network.read(table.at(key.to_owned()))?.0))
    };

    let (network, table) = open()?;
    let started = Instant::now();
    let records = (0..).zip(first).map(|(record, (key, value))| (record, key.clone(), Max(*value)));
    network.source("load").tell_records(table, records)?;
    network.saved().wait()?;
    let mut outcome = Outcome::of(Figure::Initial, started.elapsed(), || read(&network, table));

    let time = save_singly(rest, |(key, value)| {
        network.source("writer").tell(table.at(key.clone()), Max(*value))?;
        Ok(network.saved().wait()?)
    })?;
    outcome.record(Figure::Insert, time, || read(&network, table));

    drop(network);
    let started = Instant::now();
    let (network, table) = open()?;
    outcome.record(Figure::Reopen, started.elapsed(), || read(&network, table));
    Ok(outcome)
}
