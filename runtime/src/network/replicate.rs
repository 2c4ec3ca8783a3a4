//! Telling a network something that several hosts must keep.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{Network, Source};
use crate::cell::codec::encode;
use crate::error::{ReplicaError, TellError};
use crate::handle::{Table, Target};
use crate::hooks::Deposit;
use crate::id::CellId;
use crate::lattice::{Key, Lattice};

/// A deposit is closed before it passes this many bytes, unless one element does.
const DEPOSIT_BYTES: usize = 1 << 20;

impl Source {
    /// A writer whose inputs are kept by at least this many hosts, this one among them.
    ///
    /// A mirror carries only what changes a cell. This carries the input itself, so the other hosts
    /// can bring it back after a retraction even if it changed nothing, and this host is gone.
    pub fn on_hosts(&self, hosts: usize) -> Replicated {
        Replicated { source: self.clone(), hosts }
    }
}

/// See [`Source::on_hosts`].
///
/// Each method tells this host as that of [`Source`] does, and fails as it does. For more than one
/// host, it also fails if the cell is not mirrored. The others are told when the receipt is awaited.
#[derive(Clone, Debug)]
pub struct Replicated {
    source: Source,
    hosts: usize,
}

impl Replicated {
    /// As [`Source::tell`].
    pub fn tell<T: Target>(&self, target: T, value: T::Value) -> Result<Receipt, TellError> {
        let (cell, key) = target.address();
        self.write(cell, [(None, key, value)])
    }

    /// As [`Source::tell_all`].
    pub fn tell_all<K: Key, L: Lattice>(
        &self,
        table: Table<K, L>,
        entries: impl IntoIterator<Item = (K, L)>,
    ) -> Result<Receipt, TellError> {
        self.write(table.id, entries.into_iter().map(|(key, value)| (None, key, value)))
    }

    /// As [`Source::tell_records`].
    pub fn tell_records<K: Key, L: Lattice>(
        &self,
        table: Table<K, L>,
        records: impl IntoIterator<Item = (u64, K, L)>,
    ) -> Result<Receipt, TellError> {
        self.write(
            table.id,
            records.into_iter().map(|(number, key, value)| (Some(number), key, value)),
        )
    }

    fn write<K: Key, L: Lattice>(
        &self,
        cell: CellId,
        told: impl IntoIterator<Item = (Option<u64>, K, L)>,
    ) -> Result<Receipt, TellError> {
        let (network, told) = (self.source.network.clone(), Vec::from_iter(told));
        let deposits = if self.hosts > 1 { self.deposits(cell, &told)? } else { Vec::new() };
        self.source.write(cell, told)?;
        Ok(Receipt {
            deadline: network.core.options.settle_deadline,
            network,
            hosts: self.hosts,
            deposits,
        })
    }

    fn deposits<K: Key, L: Lattice>(
        &self,
        cell: CellId,
        told: &[(Option<u64>, K, L)],
    ) -> Result<Vec<Deposit>, TellError> {
        let (source, cell) = (&self.source.path, self.source.network.core.cell(cell));
        let refusal =
            |reason| TellError::NotReplicable { cell: cell.spec.name.to_string(), reason };
        if !cell.shared.load(Ordering::Relaxed) {
            return Err(refusal("it is not mirrored".to_owned()));
        }
        let (mut deposits, mut bytes) = (Vec::<Deposit>::new(), Vec::new());
        for record in told {
            encode(&mut bytes, record).map_err(|error| refusal(error.to_string()))?;
            match deposits.last_mut() {
                Some(last) if last.records.len() + bytes.len() <= DEPOSIT_BYTES => {
                    last.records.append(&mut bytes);
                }
                _ => deposits.push(Deposit {
                    cell: cell.spec.name.to_string(),
                    source: source.clone(),
                    records: std::mem::take(&mut bytes),
                }),
            }
        }
        Ok(deposits)
    }
}

/// A wait until enough hosts keep an input. A host that has a store counts once the input is on
/// its disk. Write `.await` or [`.wait()`](crate::Wait::wait) after it.
#[derive(Debug)]
#[must_use = "no other host keeps the input without `.await` or `.wait()`"]
pub struct Receipt {
    network: Network,
    hosts: usize,
    deposits: Vec<Deposit>,
    deadline: Duration,
}

impl Receipt {
    /// Gives up after this long, and not after [`Options::settle_deadline`](crate::Options::settle_deadline).
    pub fn within(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }
}

impl IntoFuture for Receipt {
    type Output = Result<(), ReplicaError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { network, hosts, deposits, deadline } = self;
        Box::pin(async move {
            let (core, mut peers) = (&network.core, BTreeSet::new());
            let replicated = core.within(deadline, async {
                for deposit in deposits {
                    peers.clear();
                    let surroundings = core.surroundings().ok_or(ReplicaError::NoHost)?;
                    surroundings.replicate(deposit, hosts - 1, &mut peers).await;
                }
                Ok(core.saved().await?)
            });
            replicated.await.unwrap_or_else(|| {
                Err(ReplicaError::Deadline {
                    waited: deadline,
                    hosts,
                    peers: Vec::from_iter(peers),
                })
            })
        })
    }
}
