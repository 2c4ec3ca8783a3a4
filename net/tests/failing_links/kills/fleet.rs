//! Three keepers that are kept busy, and what their disks owe for each acknowledgement.
//!
//! A dead host's disk is read alone, since its peers would make up for whatever it had lost.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use fastrand::Rng;
use propnet_net::{Config, Host};
use propnet_runtime::lattice::Max;
use propnet_runtime::{Options, Wait};

use super::keeper::{Keeper, Order, records, source};
use crate::site::Site;
use propnet_fixtures::Process;

pub const HOSTS: usize = 3;

/// How many orders a host has under way.
const WINDOW: usize = 4;

/// Every host begins with a greater value at each key of these orders. So telling them changes
/// nothing, and no mirror carries them. A check retracts this source first.
const COVER: &str = "cover";

fn covered() -> impl Iterator<Item = u64> {
    (0..3000).step_by(3)
}

pub struct Fleet {
    processes: Vec<Process>,
    /// Each order by its number, with the host that got it.
    orders: Vec<(usize, Order)>,
    under_way: [usize; HOSTS],
    acknowledged: BTreeSet<u64>,
    /// The tells that some order retracts, acknowledged or not.
    doubted: BTreeSet<u64>,
    /// For each host, the acknowledged tells whose sources its disk has been asked for.
    explained: [BTreeSet<u64>; HOSTS],
    random: Rng,
    site: Site,
}

/// Each host keeps its address over restarts, so that is one which nothing else can take meanwhile.
fn address(host: usize) -> SocketAddr {
    let own = (std::process::id() * 4 + host as u32) % (1 << 24);
    (Ipv4Addr::from(127 << 24 | own), 14433).into()
}

impl Fleet {
    pub async fn start(random: Rng) -> Self {
        let mut fleet = Self {
            processes: Vec::new(),
            orders: Vec::new(),
            under_way: [0; HOSTS],
            acknowledged: BTreeSet::new(),
            doubted: BTreeSet::new(),
            explained: Default::default(),
            random,
            site: Site::new(),
        };
        for host in 0..HOSTS {
            let keeper = Keeper::start(Options::default().store(fleet.store(host)));
            let cover = covered().flat_map(records).map(|(_, key, _)| (key, Max(u64::MAX)));
            keeper.network.source(COVER).tell_all(keeper.facts, cover).unwrap();
            keeper.network.settle().await.unwrap();
            drop(keeper);
            fleet.processes.push(fleet.spawn(host));
        }
        fleet
    }

    fn store(&self, host: usize) -> PathBuf {
        self.site.folder.path().join(format!("store-{host}"))
    }

    fn file(&self, host: usize) -> PathBuf {
        let peer = |peer| format!("[[peers]]\nname = 'h{peer}'\naddress = '{}'\n", address(peer));
        let (listen, peers) = (address(host), String::from_iter((0..HOSTS).map(peer)));
        self.site.write(
            &format!("h{host}"),
            &format!("listen = '{listen}'\ndata = 'store-{host}'\n{peers}"),
        )
    }

    fn spawn(&self, host: usize) -> Process {
        let mut process = Process::start();
        process.send(&self.file(host));
        process
    }

    /// Gives orders until this many more are acknowledged. It does not wait for a host to have
    /// started, so that kills also hit those that are opening their stores or catching up.
    pub async fn work(&mut self, acknowledgements: usize) {
        for _ in 0..acknowledgements {
            for host in 0..HOSTS {
                (self.under_way[host]..WINDOW).for_each(|_| self.give_order(host));
            }
            let [a, b, c] = &mut self.processes[..] else { unreachable!() };
            let number: u64 = tokio::select! {
                number = a.receive() => number,
                number = b.receive() => number,
                number = c.receive() => number,
            };
            self.under_way[self.orders[number as usize].0] -= 1;
            self.acknowledged.insert(number);
        }
    }

    fn give_order(&mut self, host: usize) {
        let number = self.orders.len() as u64;
        let order = match self.random.usize(..12) {
            0 if number > 0 => Order::Retract(self.random.u64(number.saturating_sub(50)..number)),
            choice => Order::Tell { hosts: [1, 1, 1, 2, 2, 3][choice / 2] },
        };
        if let Order::Retract(told) = order {
            self.doubted.insert(told);
        }
        self.processes[host].send(&(number, order));
        self.orders.push((host, order));
        self.under_way[host] += 1;
    }

    /// Kills some hosts, and holds their disks to all that has been acknowledged.
    pub async fn kill(&mut self, victims: &[usize]) {
        for &host in victims {
            self.acknowledged.extend(self.processes[host].kill::<u64>().await);
            self.under_way[host] = 0;
        }
        let disks = BTreeMap::from_iter(victims.iter().map(|&host| (host, self.read_disk(host))));
        for (number, host, order) in self.acknowledged() {
            let lacking = |told| disks.iter().filter(move |(_, held)| !held.contains(&told));
            match order {
                Order::Tell { hosts } if !self.doubted.contains(&number) => {
                    let lacking = Vec::from_iter(lacking(number).map(|(host, _)| *host));
                    let is_kept = !lacking.contains(&host) && lacking.len() <= HOSTS - hosts;
                    assert!(is_kept, "order {number}, {order:?} to {host}, is lost on {lacking:?}");
                }
                Order::Retract(told) => {
                    let is_back = disks.get(&host).is_some_and(|held| held.contains(&told));
                    assert!(!is_back, "order {number}, {order:?} to {host}, is lost");
                }
                Order::Tell { .. } => {}
            }
        }
    }

    pub fn restart(&mut self, hosts: &[usize]) {
        for &host in hosts {
            self.processes[host] = self.spawn(host);
        }
    }

    fn acknowledged(&self) -> impl Iterator<Item = (u64, usize, Order)> {
        self.acknowledged.iter().map(|&number| {
            let (host, order) = self.orders[number as usize];
            (number, host, order)
        })
    }

    /// The tells that are on a dead host's disk. It opens a copy, to leave recovery to the host.
    fn read_disk(&mut self, host: usize) -> BTreeSet<u64> {
        let copy = tempfile::tempdir().unwrap();
        for file in fs::read_dir(self.store(host)).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
        }
        let keeper = Keeper::start(Options::default().store(copy.path()));
        keeper.network.retract(COVER).wait().unwrap();
        let held = self.tells_in(&keeper);
        for &told in held.iter().filter(|&&told| self.explained[host].insert(told)) {
            assert_explained(&keeper, told);
        }
        held
    }

    /// The tells of which a host shows every record. It must show nothing that was never told.
    fn tells_in(&self, keeper: &Keeper) -> BTreeSet<u64> {
        let facts = keeper.network.snapshot(keeper.facts);
        assert!(facts == keeper.network.snapshot(keeper.copies), "a derived cell is out of step");
        let shown = facts.iter().map(|(key, &Max(told))| {
            let is_told = matches!(self.orders.get(told as usize), Some((_, Order::Tell { .. })));
            assert!(is_told && records(told).any(|record| record.1 == *key), "{told} at {key}");
            told
        });
        shown.filter(|&told| records(told).all(|record| facts.contains_key(&record.1))).collect()
    }

    /// Kills them all once more, and has them settle from their disks.
    pub async fn assert_agreement(mut self) {
        self.kill(&Vec::from_iter(0..HOSTS)).await;
        let hosts = Vec::from_iter((0..HOSTS).map(|host| {
            let config = Config::load(self.file(host)).unwrap();
            let keeper = Keeper::start(config.options());
            (Host::start(&keeper.network, &config).unwrap(), keeper)
        }));
        hosts[0].1.network.retract(COVER).await.unwrap();
        hosts[0].1.network.settle().await.unwrap();

        let held = self.tells_in(&hosts[0].1);
        for (_, keeper) in &hosts {
            assert!(self.tells_in(keeper) == held, "the hosts differ");
            held.iter().for_each(|&told| assert_explained(keeper, told));
        }
        // Retractions, and then the tells for one, two and three hosts.
        let mut counts = [0; HOSTS + 1];
        for (number, _, order) in self.acknowledged() {
            let (is_kept, kind) = match order {
                Order::Tell { hosts } => {
                    (held.contains(&number) || self.doubted.contains(&number), hosts)
                }
                Order::Retract(told) => (!held.contains(&told), 0),
            };
            assert!(is_kept, "order {number}, {order:?}, is lost");
            counts[kind] += 1;
        }
        let cut_short = self.orders.len() - self.acknowledged.len();
        println!("acknowledged: {counts:?}; cut short: {cut_short}");
        assert!(counts.iter().all(|&count| count > 30) && cut_short > 200, "it was too easy");
    }
}

fn assert_explained(keeper: &Keeper, told: u64) {
    for (number, key, _) in records(told) {
        let why = keeper.network.why(keeper.copies.at(key));
        assert_eq!(why.sources(), [format!("{}/{number}", source(told))]);
    }
}
