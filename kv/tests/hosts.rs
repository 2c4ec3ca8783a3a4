//! Replicas on linked hosts.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use propnet_kv::{Batch, Reach, Replica, Resource, Retraction};
use propnet_net::{Authority, Grants, Host};
use propnet_provenance::remote::{self, Answer, Request};
use propnet_runtime::Wait;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::words::{JOHN, MARY, Words, at, eventually, has_bytes};

pub const ANY_PORT: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 0);
pub static AUTHORITY: LazyLock<Authority> = LazyLock::new(|| Authority::generate().unwrap());
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub struct Clinic {
    pub host: Host,
    pub store: Replica,
    pub folder: TempDir,
}

impl Clinic {
    pub fn new(name: &str, grants: Grants) -> Self {
        let (folder, _entered) = (tempfile::tempdir().unwrap(), RUNTIME.enter());
        let (store, identity) = (Replica::open(&folder).unwrap(), AUTHORITY.issue(name).unwrap());
        let host = Host::bind_with(store.network(), &identity, ANY_PORT, grants).unwrap();
        store.serve(&host);
        Self { host, store, folder }
    }

    pub fn link(&self, other: &Self) {
        self.host.connect(other.host.name(), other.host.address());
        self.settle();
    }

    fn unlink(&self, other: &Self) {
        self.host.disconnect(other.host.name());
        eventually(|| self.host.peers().is_empty() && other.host.peers().is_empty());
    }

    pub fn settle(&self) {
        self.store.settle().wait().unwrap();
    }

    /// Asks what any traced network can be asked.
    pub fn ask(&self, who: &str, request: &Request) -> Option<Answer> {
        RUNTIME.block_on(async {
            let identity = AUTHORITY.issue(who).unwrap();
            let client = propnet_net::inspect::Client::new(&identity, self.host.address()).unwrap();
            Some(remote::decode(&client.call(remote::encode(request)).await.ok()?).unwrap())
        })
    }
}

fn linked_pair() -> [Clinic; 2] {
    let [north, south] = ["north", "south"].map(|name| Clinic::new(name, Grants::all()));
    north.store.watch(&format!("enable_dataprov_write($mid) {JOHN}"));
    north.link(&south);
    [north, south]
}

#[test]
fn concurrent_writes_have_one_winner_and_the_loser_stays_in_the_history() {
    let [north, south] = linked_pair();
    north.unlink(&south);
    for (clinic, value) in [(&north, "first"), (&south, "second")] {
        clinic.store.set(JOHN, value);
        clinic.store.set(MARY, value);
    }
    north.link(&south);
    for Clinic { store, .. } in [&north, &south] {
        assert_eq!([JOHN, MARY].map(|column| store.value(column).unwrap()), ["second"; 2]);
        assert_eq!(store.story("ALL /PI"), ["put first", "put second"]);
        assert_eq!(store.verify(None).unwrap().head.chains(), 2);
    }
}

#[test]
fn a_new_host_gets_the_history_of_one_that_is_gone() {
    let [north, south] = linked_pair();
    north.store.set(JOHN, "aspirin");
    north.settle();
    let head = north.store.head().unwrap();
    drop(north);
    let east = Clinic::new("east", Grants::all());
    east.host.connect("south", south.host.address());
    eventually(|| east.store.value(JOHN).is_some());
    east.store.verify(Some(&head)).unwrap();
}

#[test]
fn a_purge_is_pending_while_a_host_is_away_and_erases_its_files_when_it_is_back() {
    let [north, south] = linked_pair();
    north.store.set(JOHN, "SECRET recorded");
    north.store.set("/PI/Patient(id=John)/notes", "SECRET unrecorded");
    north.store.set(MARY, "insulin");
    north.settle();
    north.unlink(&south);
    south.store.set(JOHN, "SECRET unknown to the other");
    let id = north.store.retract(&Retraction::of(at("/PI/Patient(id=John)"))).unwrap().id.unwrap();
    assert!(north.store.purge(&id).unwrap().unwrap().pending.unwrap().contains("south"));
    assert!(has_bytes(south.folder.path(), "SECRET"));

    north.link(&south);
    for Clinic { store, folder, .. } in [&north, &south] {
        assert_eq!((store.value(JOHN), store.value(MARY).is_some()), (None, true));
        eventually(|| !has_bytes(folder.path(), "SECRET"));
        store.verify(None).unwrap();
    }
}

#[test]
fn a_purge_beats_a_restore_that_was_made_elsewhere_meanwhile() {
    let [north, south] = linked_pair();
    let written = north.store.set(JOHN, "aspirin");
    let id = north.store.retract(&Retraction::of(at(JOHN))).unwrap().id.unwrap();
    north.unlink(&south);
    north.store.restore(&id).unwrap();
    south.store.purge(&id).unwrap();
    north.link(&south);
    assert_eq!(north.store.value(JOHN), None);
    assert_eq!(
        north.store.reach(&id, &[(at(JOHN), written.version)]).unwrap(),
        [Some(Reach::Write)]
    );
}

#[test]
fn a_write_that_a_retracted_prefix_would_swallow_is_refused() {
    let clinic = Clinic::new("north", Grants::all());
    let ruling = clinic.store.network().retract("kv/PI/Patient/John").wait().unwrap().ruling;
    assert!(
        clinic.store.put(&at(JOHN), "aspirin").unwrap_err().to_string().contains("takes no writes")
    );
    clinic.store.restore(&ruling.id()).unwrap();
    assert_eq!(clinic.store.value(JOHN), None);
    clinic.store.set(JOHN, "aspirin");
}

#[test]
fn an_expiry_that_two_hosts_notice_is_one_record() {
    let [north, south] = linked_pair();
    north.store.apply(Batch::new().put_for(&at(JOHN), "a", Duration::from_secs(1))).unwrap();
    north.settle();
    north.unlink(&south);
    let is_recorded = |clinic: &Clinic| clinic.store.story("ALL /PI") == ["put a", "expire"];
    eventually(|| is_recorded(&north) && is_recorded(&south));
    north.link(&south);
    assert!(is_recorded(&north) && is_recorded(&south));
    north.store.verify(None).unwrap();
}

#[test]
fn why_impact_and_retract_work_on_the_store_as_on_any_network() {
    let [north, south] = linked_pair();
    north.store.acting_as("lee").marked("m1").set(JOHN, "aspirin");
    let second = north.store.acting_as("kim").marked("m2").set(JOHN, "ibuprofen").version;
    north.settle();

    let why = Request::Why { cell: "audited#kv".into(), key: None, export: None };
    let source = format!("kv/PI/Patient/John/medication/kim/m2/{second}");
    assert_eq!(south.ask("auditor", &why).unwrap().sources, [&*source]);
    let network = south.store.network();
    assert_eq!(network.impact("kv/PI/Patient/John").unwrap().cells()["audited#kv"], 1);
    let ruling = network.retract(source).wait().unwrap().ruling;
    assert_eq!(north.store.value(JOHN).unwrap(), "aspirin");
    north.store.restore(&ruling.id()).unwrap().unwrap();
    assert_eq!(south.store.value(JOHN).unwrap(), "ibuprofen");

    south.store.retract(&Retraction::of(Resource::root()).by("kim")).unwrap();
    assert_eq!(north.store.value(JOHN).unwrap(), "aspirin");
}
