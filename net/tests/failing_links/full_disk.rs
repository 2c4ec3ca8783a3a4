//! A host whose store is on a small disk of the test's own, which something else fills.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;

use propnet_net::Config;
use propnet_runtime::lattice::Set;
use propnet_runtime::{Blueprint, BuildError, SettleError, StoreError};

use crate::hosts::Peer;
use crate::site::{LISTEN, Site, dialling, until};
use propnet_fixtures::{Parent, Process};

const UNSHARE: &str = "unshare --map-root-user --mount";
const ON_DISK: &str = "data = 'disk/store'\n";

/// A tmpfs in the folder `disk` of a site.
struct Disk(PathBuf);

impl Disk {
    fn fill(&self) {
        let mut filler = File::create(self.0.join("filler")).unwrap();
        let error = io::copy(&mut io::repeat(1), &mut filler).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }

    fn free(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

/// Runs a test in a process that has its own mounts. If there can be none, only CI fails.
async fn with_a_small_disk(test: impl AsyncFnOnce(Site, Disk)) {
    if let Some(mut parent) = Parent::of_this_process() {
        let folder: PathBuf = parent.receive().await;
        let site = Site::within(&folder);
        let disk = site.folder.path().join("disk");
        fs::create_dir(&disk).unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", "size=16m", "none"]).arg(&disk);
        assert!(mount.status().unwrap().success());
        test(site, Disk(disk)).await;
        return Parent::send(&"passed");
    }
    let probe = Command::new("sh").args(["-c", &format!("{UNSHARE} true")]).output().unwrap();
    if !probe.status.success() {
        let cause = String::from_utf8_lossy(&probe.stderr);
        assert!(std::env::var("CI").as_deref() != Ok("true"), "no user namespaces: {cause}");
        // Not `eprintln!`, which the test harness would hide.
        let notice = format!("skipped: no user namespaces: {cause}");
        return io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let mut process = Process::start_by(&format!("exec {UNSHARE}"));
    process.send(&folder.path());
    assert_eq!(process.receive::<String>().await, "passed");
}

/// More than the free pages within a store's file can take.
const MANY: u32 = 500_000;

fn tell(peer: &Peer, numbers: Range<u32>) {
    peer.network.source("test").tell(peer.seen, numbers.collect()).unwrap();
}

fn has_failed(peer: &Peer) -> bool {
    peer.host.metrics().contains("propnet_store_failed 1")
}

#[tokio::test]
async fn a_full_disk_is_named_and_what_waits_is_saved_once_there_is_room() {
    with_a_small_disk(async |site, disk| {
        let a = site.start("a", &format!("{LISTEN}{ON_DISK}"));
        let b = site.start("b", &dialling(&a));
        tell(&a, 0..10);
        b.network.settle().await.unwrap();

        disk.fill();
        tell(&a, 10..MANY);
        let error = a.network.saved().await.unwrap_err().to_string();
        assert!(error.contains("disk/store/store.redb: the disk is full; make room"), "{error}");
        let settled = a.network.settle().locally().await;
        assert!(matches!(settled, Err(SettleError::Store(StoreError::Full { .. }))), "{settled:?}");
        assert!(has_failed(&a));

        // It goes on mirroring, but cannot confirm an input.
        let receipt = b.network.source("test").on_hosts(2).tell(b.seen, Set::of(MANY)).unwrap();
        let receipt = tokio::spawn(receipt.into_future());
        a.sees(MANY).await;
        b.sees(MANY - 1).await;
        assert!(a.network.saved().await.is_err() && !receipt.is_finished());

        disk.free();
        until(|| !has_failed(&a)).await;
        receipt.await.unwrap().unwrap();
        b.host.close().await;
        a.host.close().await;
        drop(a.network);
        assert!(site.start("a", ON_DISK).seen().into_iter().eq(0..=MANY));
    })
    .await;
}

#[tokio::test]
async fn a_host_that_stops_on_a_full_disk_says_so_and_keeps_what_it_had_saved() {
    with_a_small_disk(async |site, disk| {
        let a = site.start("a", ON_DISK);
        tell(&a, 0..10);
        a.network.saved().await.unwrap();
        disk.fill();
        tell(&a, 10..MANY);
        assert!(matches!(a.host.stop().await, Err(StoreError::Full { .. })));
        drop(a.network);

        disk.free();
        let a = site.start("a", ON_DISK);
        assert!(a.seen().into_iter().eq(0..10));
        tell(&a, 10..MANY);
        a.network.saved().await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn no_store_is_begun_on_a_full_disk() {
    with_a_small_disk(async |site, disk| {
        let options = Config::load(site.write("a", ON_DISK)).unwrap().options();
        disk.fill();
        let refused = Blueprint::new("test").start_with(options.clone());
        assert!(matches!(refused, Err(BuildError::Store(StoreError::Full { .. }))), "{refused:?}");
        disk.free();
        Blueprint::new("test").start_with(options).unwrap().saved().await.unwrap();
    })
    .await;
}
