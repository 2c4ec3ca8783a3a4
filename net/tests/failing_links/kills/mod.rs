//! Hosts with stores, in processes that get SIGKILL.
//!
//! A kill leaves what the system has yet to write out, so a loss of power is not tried here.
#![cfg(target_os = "linux")]

mod fleet;
mod keeper;

use fastrand::Rng;
use propnet_net::{Config, Host};
use propnet_runtime::hooks;
use propnet_runtime::lattice::Max;

use self::fleet::{Fleet, HOSTS};
use self::keeper::Keeper;
use crate::site::{LISTEN, Site};
use propnet_fixtures::{Parent, Process};

#[tokio::test]
async fn two_hundred_kills_at_random_moments_lose_nothing_that_was_acknowledged() {
    if let Some(parent) = Parent::of_this_process() {
        keeper::serve(parent).await;
    }
    let seed = std::env::var("PROPNET_SEED").map_or(0, |seed| seed.parse().unwrap());
    println!("PROPNET_SEED={seed}");
    let mut random = Rng::with_seed(seed);
    let mut fleet = Fleet::start(random.fork()).await;
    let mut kills = 0;
    while kills < 200 {
        fleet.work(random.usize(1..24)).await;
        let count = [1, 1, 1, 1, 2, HOSTS][random.usize(..6)];
        let victims = random.choose_multiple(0..HOSTS, count);
        fleet.kill(&victims).await;
        fleet.restart(&victims);
        kills += count;
    }
    fleet.assert_agreement().await;
}

/// The batch is many commits long, and the kill comes after the second.
#[tokio::test]
async fn a_host_killed_in_the_middle_of_a_batch_has_what_it_confirmed_and_gets_the_rest() {
    const CONFIRMED: u64 = 10;
    const ALL: u64 = 400;
    let value = |key: u64| Max(format!("{key:08}").repeat(1 << 14));
    if let Some(mut parent) = Parent::of_this_process() {
        let (keeper, _host) = Keeper::host(&mut parent).await;
        keeper.network.threshold(keeper.pages.at(CONFIRMED), value(CONFIRMED)).await;
        let commits = || hooks::store_status(&keeper.network).unwrap().commits;
        let before = commits();
        crate::site::until(|| commits() > before + 1).await;
        Parent::send(&"saving");
        return std::future::pending().await;
    }
    let (site, mut process) = (Site::new(), Process::start());
    let config = Config::load(site.write("origin", LISTEN)).unwrap();
    let origin = Keeper::start(config.options());
    let host = Host::start(&origin.network, &config).unwrap();
    let peers = format!("peers = [{{ name = 'origin', address = '{}' }}]", host.address());
    let path = site.write("victim", &format!("data = 'store'\n{peers}"));
    process.send(&path);

    let source = origin.network.source("batch");
    let records = |keys: std::ops::Range<u64>| keys.map(|key| (key, key, value(key)));
    source.on_hosts(2).tell_records(origin.pages, records(0..CONFIRMED)).unwrap().await.unwrap();
    source.tell_records(origin.pages, records(CONFIRMED..ALL)).unwrap();
    process.receive::<String>().await;
    process.kill::<String>().await;

    let config = Config::load(path).unwrap();
    let victim = Keeper::start(config.options());
    let assert_sound = || {
        let pages = victim.network.snapshot(victim.pages);
        for (&key, page) in &pages {
            assert!(*page == value(key), "page {key} is damaged");
            assert_eq!(
                victim.network.why(victim.pages.at(key)).sources(),
                [format!("batch/{key}")]
            );
        }
        Vec::from_iter(pages.into_keys())
    };
    let kept = assert_sound();
    assert!(kept.starts_with(&Vec::from_iter(0..CONFIRMED)), "{kept:?}");
    assert!((CONFIRMED + 1..ALL).contains(&(kept.len() as u64)), "the kill has missed the batch");

    let _host = Host::start(&victim.network, &config).unwrap();
    victim.network.settle().await.unwrap();
    assert!(assert_sound().into_iter().eq(0..ALL));
}
