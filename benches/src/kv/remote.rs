//! One client over QUIC on loopback, with every access audited or with no policy.

use propnet::kv::{Replica, Store};
use propnet::net::{Authority, Host};

use super::{audit, column, mean, read, read_all, value};
use crate::Result;
use crate::hosts::LOOPBACK;
use crate::outcome::{Checksum, Checksums, Figure, Outcome, expect};
use crate::store::folder;

const ROWS: u64 = 1000;
const PUTS: u64 = 10_000;
const GETS: u64 = 50_000;

pub fn answers() -> Checksums {
    let last = Checksum::from_iter(PUTS - ROWS..PUTS);
    Checksums::from([(Figure::Insert, last), (Figure::Read, last)])
}

pub fn run(is_audited: bool) -> Result<Outcome> {
    let (folder, runtime, authority) =
        (folder()?, tokio::runtime::Runtime::new()?, Authority::generate()?);
    let (replica, _entered) = (Replica::open(&folder)?, runtime.enter());
    let host = Host::bind(replica.network(), &authority.issue("server")?, LOOPBACK)?;
    replica.serve(&host);
    let store = Store::connect(&authority.issue("client")?, host.address())?;
    if is_audited {
        audit(&store)?;
    }

    let put = mean(0..PUTS, |n| Ok(store.put(&column(n % ROWS), value(n)).map(drop)?))?;
    let get = mean(0..GETS, |n| read(&store, n % ROWS).map(drop))?;
    let records = if is_audited { 1 + PUTS + GETS } else { 0 };
    expect("the number of records", store.verify(None)?.head.records(), records)?;
    let checksum = read_all(&store, ROWS)?;
    let mut outcome = Outcome::of(Figure::Insert, put, || checksum);
    outcome.record(Figure::Read, get, || checksum);
    Ok(outcome)
}
