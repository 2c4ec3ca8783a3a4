//! The host that gets killed. It carries out many orders at a time, and acknowledges each.

use std::path::PathBuf;

use propnet_net::{Config, Host, Mirror};
use propnet_provenance::{TracedNetwork, rewrite};
use propnet_runtime::lattice::Max;
use propnet_runtime::{Blueprint, Options, Table};
use serde::{Deserialize, Serialize};

use propnet_fixtures::Parent;

/// How many records a tell has.
const RECORDS: u64 = 3;

/// Each order has a number, by which it is acknowledged.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Order {
    /// Tell the [`records`] of this order's number, and wait until they are on this many disks.
    Tell { hosts: usize },
    /// Retract what the order with this number has told, and wait until that is on this host's disk.
    Retract(u64),
}

pub fn source(order: u64) -> String {
    format!("order-{order}")
}

/// Each one's number, key and value. No other order has those keys.
pub fn records(order: u64) -> impl Iterator<Item = (u64, u64, Max<u64>)> {
    (0..RECORDS).map(move |number| (number, order * RECORDS + number, Max(order)))
}

#[derive(Clone)]
pub struct Keeper {
    pub network: TracedNetwork,
    pub facts: Table<u64, Max<u64>>,
    /// Derived from `facts` on each host, and not mirrored.
    pub copies: Table<u64, Max<u64>>,
    pub pages: Table<u64, Max<String>>,
}

impl Keeper {
    pub fn start(options: Options) -> Self {
        let mut plan = Blueprint::new("keeper");
        let (facts, copies, pages) =
            (plan.table("facts"), plan.table("copies"), plan.table("pages"));
        plan.map("copy", facts, copies, |_, fact| *fact);
        plan.mirror(facts);
        plan.mirror(pages);
        Self { network: rewrite(plan).start_with(options).unwrap(), facts, copies, pages }
    }

    /// Starts from the file whose path the test sends.
    pub async fn host(parent: &mut Parent) -> (Self, Host) {
        let config = Config::load(parent.receive::<PathBuf>().await).unwrap();
        let keeper = Self::start(config.options());
        let host = Host::start(&keeper.network, &config).unwrap();
        (keeper, host)
    }

    async fn carry_out(self, number: u64, order: Order) {
        let (network, source) = (&self.network, self.network.source(source(number)));
        match order {
            Order::Tell { hosts: 1 } => {
                source.tell_records(self.facts, records(number)).unwrap();
                network.saved().await.unwrap();
            }
            Order::Tell { hosts } => {
                let receipt = source.on_hosts(hosts).tell_records(self.facts, records(number));
                receipt.unwrap().await.unwrap();
            }
            Order::Retract(told) => {
                network.retract(self::source(told)).detach().unwrap();
                network.saved().await.unwrap();
            }
        }
        Parent::send(&number);
    }
}

pub async fn serve(mut parent: Parent) -> ! {
    let ((keeper, _host), mut orders) =
        (Keeper::host(&mut parent).await, tokio::task::JoinSet::new());
    loop {
        tokio::select! {
            (number, order) = parent.receive() => {
                orders.spawn(keeper.clone().carry_out(number, order));
            }
            Some(done) = orders.join_next() => done.unwrap(),
        }
    }
}
