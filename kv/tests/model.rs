//! Random operations on three hosts, each a process, with partitions and kills.
//!
//! The model is the set of writes that happened. One that was confirmed did; one that a kill overtook did if
//! its host has it afterwards. Each column has the latest of those that is not retracted. An overtaken batch
//! that nothing records may have reached a peer before its own disk, so it is left open.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::PathBuf;

use fastrand::Rng;
use propnet_fixtures::{Parent, Process};
use propnet_kv::{Batch, Operation, Record, Replica, Resource, Retraction, Scan, Version};
use propnet_net::{Host, Identity, Pem};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::task::{JoinSet, LocalSet};

use crate::hosts::{ANY_PORT, AUTHORITY};
use crate::words::{Words, at, text};

const NAMES: [&str; 3] = ["north", "south", "east"];

/// A marker that no other batch has, and the columns to put it in or to delete.
type Writes = (String, Vec<(String, bool)>);

#[derive(Serialize, Deserialize)]
enum Order {
    Apply(Writes),
    Retract(String),
    Link(String, SocketAddr),
    Unlink(String),
    Settle,
    Show,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Shown {
    values: BTreeMap<String, (Version, String)>,
    records: Vec<Record>,
}

/// The columns that an order has written.
type Answer = Vec<(String, Version)>;

async fn play_host(mut parent: Parent) -> ! {
    let (pem, folder): (Pem, PathBuf) = parent.receive().await;
    let store = Replica::open(folder).unwrap();
    let host = Host::bind(store.network(), &Identity::from_pem(pem).unwrap(), ANY_PORT).unwrap();
    store.enable(&"enable_dataprov_write($mid) /K/F(id=$row)/audited".parse().unwrap()).unwrap();
    Parent::send(&host.address());
    loop {
        let mut answer = Answer::new();
        match parent.receive().await {
            Order::Apply((marker, columns)) => {
                let batch =
                    columns.iter().fold(Batch::new(), |batch, (column, is_put)| match is_put {
                        true => batch.put(&at(column), &marker),
                        false => batch.delete(&at(column)),
                    });
                let written = store.marked(&marker).apply(batch).unwrap().into_iter();
                answer.extend(written.map(|write| (write.resource.to_string(), write.version)));
            }
            Order::Retract(marker) => {
                store.retract(&Retraction::of(Resource::root()).marked(marker)).unwrap();
            }
            Order::Link(peer, address) => host.connect(&peer, address),
            Order::Unlink(peer) => host.disconnect(&peer),
            Order::Settle => store.settle().await.unwrap(),
            Order::Show => {
                store.verify(None).unwrap();
                Parent::send(&show(&store));
                continue;
            }
        }
        Parent::send(&answer);
    }
}

fn show(store: &Replica) -> Shown {
    let columns = store.scan(&Scan::of(at("/K/F"))).map(Result::unwrap);
    let values = columns.map(|one| (one.resource.to_string(), (one.version, text(&one.value))));
    Shown { values: values.collect(), records: store.records("ALL /K") }
}

struct Run {
    hosts: Vec<(Process, SocketAddr)>,
    folder: TempDir,
    random: Rng,
    batches: usize,
    /// The column, the marker and whether it is a put, of each write that happened.
    happened: BTreeMap<Version, (String, String, bool)>,
    retracted: BTreeSet<String>,
    left_open: BTreeSet<String>,
}

impl Run {
    async fn start(&self, host: usize) -> (Process, SocketAddr) {
        let (mut process, name) = (Process::start(), NAMES[host]);
        process.send(&(AUTHORITY.issue(name).unwrap().pem(), self.folder.path().join(name)));
        let address = process.receive().await;
        (process, address)
    }

    async fn ask<T: serde::de::DeserializeOwned>(&mut self, host: usize, order: Order) -> T {
        self.hosts[host].0.send(&order);
        self.hosts[host].0.receive().await
    }

    /// Each host dials the next.
    async fn link(&mut self, host: usize) {
        let next = (host + 1) % 3;
        self.ask::<Answer>(host, Order::Link(NAMES[next].into(), self.hosts[next].1)).await;
    }

    /// One that a kill may overtake has rows of its own, by which to tell whether it happened.
    fn writes(&mut self, is_doubtful: bool) -> Writes {
        let mut columns = BTreeMap::new();
        self.batches += 1;
        for _ in 0..self.random.usize(1..=3) {
            let name = self.random.choice(["audited", "plain"]).unwrap();
            let row = match self.random.u8(..4) {
                row if is_doubtful && name == "plain" => format!("{row}-{}", self.batches),
                row => row.to_string(),
            };
            columns.insert(format!("/K/F(id={row})/{name}"), self.random.u8(..5) > 0);
        }
        (format!("b{}", self.batches), columns.into_iter().collect())
    }

    fn note(&mut self, (marker, columns): &Writes, answer: Answer) {
        for (column, version) in answer {
            let (_, is_put) = columns.iter().find(|(own, _)| *own == column).unwrap();
            assert!(self.happened.insert(version, (column, marker.clone(), *is_put)).is_none());
        }
    }

    async fn kill_while_writing(&mut self, host: usize) {
        let all = Vec::from_iter((0..30).map(|_| self.writes(true)));
        all.iter().for_each(|writes| self.hosts[host].0.send(&Order::Apply(writes.clone())));
        let mut answers: Vec<Answer> = Vec::new();
        for _ in 0..self.random.usize(1..8) {
            answers.push(self.hosts[host].0.receive().await);
        }
        answers.extend(self.hosts[host].0.kill::<Answer>().await);
        self.hosts[host] = self.start(host).await;

        // No peer can reach it yet, so this is what its own disk has.
        let Shown { values, records } = self.ask(host, Order::Show).await;
        if let Some((marker, columns)) = all.get(answers.len()) {
            let own = records.iter().filter(|record| record.marker.as_ref() == Some(marker));
            let mut found =
                Answer::from_iter(own.map(|own| (own.resource.to_string(), own.version)));
            let plain = values
                .into_iter()
                .filter(|(column, (_, value))| column.ends_with("plain") && value == marker);
            found.extend(plain.map(|(column, (version, _))| (column, version)));
            let mut puts = columns.iter().filter(|(_, is_put)| *is_put);
            let is_whole = puts.all(|(put, _)| found.iter().any(|(column, _)| column == put));
            assert!(found.is_empty() || is_whole, "{marker} is torn: {found:?}");
            let is_recorded =
                columns.iter().any(|(column, is_put)| *is_put && column.ends_with("audited"));
            self.left_open.extend((found.is_empty() && !is_recorded).then(|| marker.clone()));
            answers.push(found);
        }
        all.iter().zip(answers).for_each(|(writes, answer)| self.note(writes, answer));
        self.link(host).await;
        self.link((host + 2) % 3).await;
    }

    async fn step(&mut self) {
        let host = self.random.usize(..3);
        match self.random.u8(..50) {
            0..3 => self.kill_while_writing(host).await,
            3..7 => {
                drop(self.ask::<Answer>(host, Order::Unlink(NAMES[(host + 1) % 3].into())).await);
            }
            7..10 => self.link(host).await,
            10 => {
                let marker = format!("b{}", self.batches.saturating_sub(self.random.usize(..4)));
                self.ask::<Answer>(host, Order::Retract(marker.clone())).await;
                self.retracted.insert(marker);
            }
            _ => {
                let writes = self.writes(false);
                let answer = self.ask(host, Order::Apply(writes.clone())).await;
                self.note(&writes, answer);
            }
        }
    }

    fn check(&self, Shown { mut values, records }: Shown) {
        let (mut expected, mut recorded) = (BTreeMap::new(), Vec::new());
        for (&version, (column, marker, is_put)) in &self.happened {
            let is_audited = column.ends_with("audited");
            recorded.extend(is_audited.then(|| (version, column.clone(), marker.clone(), *is_put)));
            if !(is_audited && self.retracted.contains(marker)) {
                expected.remove(column);
                expected.extend(is_put.then(|| (column.clone(), (version, marker.clone()))));
            }
        }
        values.retain(|_, (_, marker)| !self.left_open.contains(marker));
        assert_eq!(values, expected);
        let described = records.iter().map(|record| {
            let (marker, is_put) =
                (record.marker.clone().unwrap(), record.operation == Operation::Put);
            assert_eq!(record.value.as_ref().map(text), is_put.then(|| marker.clone()));
            let replaced = record.seen.map(|seen| &self.happened[&seen]);
            let before = replaced.and_then(|(_, marker, is_put)| is_put.then(|| marker.clone()));
            assert_eq!(record.before.as_ref().map(text), before);
            (record.version, record.resource.to_string(), marker, is_put)
        });
        assert_eq!(Vec::from_iter(described), recorded);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_write_has_its_record_and_every_record_its_write() {
    if let Some(parent) = Parent::of_this_process() {
        play_host(parent).await;
    }
    let seeds = std::env::var("PROPNET_KV_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    // A run mostly waits, for the links to a killed host to time out.
    let (thread, mut runs) = (LocalSet::new(), JoinSet::new());
    for seeds in Vec::from_iter(0..seeds).chunks(3) {
        println!("seeds {seeds:?}");
        seeds.iter().for_each(|&seed| _ = runs.spawn_local_on(run(seed), &thread));
        thread.run_until(std::mem::take(&mut runs).join_all()).await;
    }
}

async fn run(seed: u64) {
    let (folder, random) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
    let (hosts, batches, happened, retracted, left_open) = Default::default();
    let mut run = Run { hosts, folder, random, batches, happened, retracted, left_open };
    for host in 0..3 {
        let started = run.start(host).await;
        run.hosts.push(started);
    }
    for _ in 0..120 {
        run.step().await;
    }
    for host in 0..3 {
        run.link(host).await;
    }
    for host in 0..3 {
        run.ask::<Answer>(host, Order::Settle).await;
        let shown = run.ask(host, Order::Show).await;
        run.check(shown);
    }
}
