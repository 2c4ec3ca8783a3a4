//! A host's file, and reloading it.

use std::fs;

use propnet_net::{BindError, Config, Host, ReloadError};
use propnet_runtime::lattice::Set;
use propnet_runtime::{Blueprint, TellError};

use crate::hosts::Peer;
use crate::site::{LISTEN, Site, dialling, link_events};

const GRANTS: &str = "[[grants]]\nto = ['*']\nread = ['*']\nwrite = ['*']\ntell = ['test']\n";

#[tokio::test]
async fn hosts_from_files_wait_for_their_peers_and_keep_to_their_grants() {
    let site = Site::new();
    let a =
        site.start("a", &format!("{LISTEN}[[peers]]\nname = 'a'\n[[peers]]\nname = 'b'\n{GRANTS}"));
    assert_eq!(Vec::from_iter(a.host.members().into_iter().map(|member| member.name)), ["b"]);
    let b = site.start("b", &format!("{}{GRANTS}", dialling(&a)));
    b.tell(2);
    a.network.settle().await.unwrap();
    assert_eq!(a.seen(), [2]);
    let refused = a.network.source("other").tell(a.seen, Set::of(1));
    assert!(matches!(refused, Err(TellError::Denied(_))));
}

#[tokio::test]
async fn a_host_that_is_stopped_has_its_cells_in_its_data_folder() {
    let site = Site::new();
    let a = site.start("a", "data = 'kept/a'");
    a.tell(1);
    a.host.stop().await.unwrap();
    drop(a.network);
    assert!(site.folder.path().join("kept/a").is_dir());
    assert_eq!(site.start("a", "data = 'kept/a'").seen(), [1]);
}

#[tokio::test]
async fn a_data_folder_that_the_network_does_not_use_is_an_error() {
    let site = Site::new();
    let config = Config::load(site.write("a", "data = 'kept'")).unwrap();
    let network = Blueprint::new("forgetful").start().unwrap();
    assert!(matches!(Host::start(&network, &config), Err(BindError::NotDurable(_))));
}

#[test]
fn a_mistake_is_named_with_its_file_and_line() {
    let site = Site::new();
    for (rest, line, cause) in [
        ("lisen = '127.0.0.1:1'", 3, "unknown field `lisen`, expected one of `name`, `listen`"),
        ("name = 'b'", 3, "duplicate key"),
        ("\nlisten = 4433", 4, "expected a string"),
        ("listen = ':4433'", 3, "\":4433\" is no address to listen on; write it as IP:PORT"),
        ("data =\u{a0}'d'", 3, "the line has U+00A0, which only looks like a space"),
        ("data = “d”", 3, "the line has U+201C"),
        ("data = ''", 3, "the path is empty"),
        ("data = \"data\\new\"", 3, "put a path with `\\` in single quotes"),
        ("data = '~/data'", 3, "only a shell knows"),
        ("peers = ['b']", 3, "expected a table under [[peers]]"),
        ("[[peers]]\naddress = 'b:1'", 3, "missing field `name`"),
        ("[[peers]]\nname = 'b c'", 4, "\"b c\" cannot be a host's name"),
        ("[[peers]]\nname = 'b'\naddress = 'b.example'", 5, "write it as NAME:PORT"),
        ("[[peers]]\nname = 'b'\naddress = '0.0.0.0:1'", 5, "is no address to dial"),
        ("[[peers]]\nname = 'b'\naddress = '192.0.2.256:1'", 5, "is no address to dial"),
        ("[[peers]]\nname = 'b'\ndata = 'd'", 5, "unknown field `data`"),
        ("[[peers]]\nname = 'b'\n[[peers]]\nname = 'b'", 6, "b is among the peers twice"),
        ("[[grants]]\nto = ['a']\nreed = ['*']", 5, "unknown field `reed`"),
        ("[[grants]]\nto = ['a']\nread = [\n'low*']", 6, "\"low*\" is no pattern for cells"),
        ("[[grants]]\nto = ['a']\ntell = ['noaa/*']", 5, "\"noaa/*\" needs no `*`"),
        ("[[grants]]\nto = ['a']\nretract = ['noaa/']", 5, "is not a source"),
        ("[[grants]]\nto = ['a, b']", 4, "cannot be a host's name"),
    ] {
        let path = site.write("a", rest);
        let error = Config::load(&path).unwrap_err().to_string();
        let place = format!("{}, line {line}: ", path.display());
        assert!(error.starts_with(&place) && error.contains(cause), "{rest}: {error}");
    }
}

#[test]
fn a_file_that_is_no_configuration_of_this_host_is_refused_with_the_cause() {
    let site = Site::new();
    let path = site.write("a", "");
    let utf16 = Vec::from_iter("name = 'a'".encode_utf16().flat_map(u16::to_le_bytes));
    let key = fs::read(site.folder.path().join("a/key.pem")).unwrap();
    for (bytes, line, cause) in [
        (&b"name = 'a'"[..], None, "missing field `certificates`"),
        (b"name = 'b'\ncertificates = 'a'", Some(1), "is for a"),
        (b"name = 'a'\ncertificates = 'none'", Some(2), "authority.pem"),
        (b"name = 'a'\n# Troms\xf8", Some(2), "it is not text in UTF-8"),
        (&utf16, Some(1), "it is not text in UTF-8"),
        (&[b'#'; (1 << 20) + 1], None, "it is larger than 1 MiB"),
        (&key, Some(1), ""),
    ] {
        fs::write(&path, bytes).unwrap();
        let error = Config::load(&path).unwrap_err();
        let message = error.to_string();
        assert!(error.line() == line && message.contains(cause), "{cause}: {message}");
        assert!(!message.contains("PRIVATE"), "{message}");
    }
    fs::remove_file(&path).unwrap();
    assert!(Config::load(&path).unwrap_err().to_string().contains("it cannot be read"));
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let site = Site::new();
    let path = site.write("a", &format!("{LISTEN}{GRANTS}"));
    let clean = format!("{:?}", Config::load(&path).unwrap());
    let saved = format!("\u{feff}{}", fs::read_to_string(&path).unwrap().replace('\n', "\r\n"));
    fs::write(&path, saved).unwrap();
    assert_eq!(format!("{:?}", Config::load(&path).unwrap()), clean);
}

#[tokio::test]
async fn a_reload_dials_new_peers_drops_old_ones_and_leaves_the_rest_linked() {
    let site = Site::new();
    let [kept, old, new] = ["kept", "old", "new"].map(|name| Peer::new(&site.authority, name));
    let a = site.start("a", &(dialling(&kept) + &dialling(&old)));
    a.network.settle().await.unwrap();

    site.write("a", &(dialling(&kept) + &dialling(&new)));
    a.host.reload().unwrap();
    a.notice("the configuration has been reloaded").await;
    a.notice("linked to new").await;
    old.notice("no link to a: it closed the link: a has stopped dialling").await;
    assert_eq!((a.host.peers(), link_events(&kept)), (vec!["kept".into(), "new".into()], 1));
}

#[tokio::test]
async fn reloaded_grants_hold_on_the_links_that_were_up() {
    let site = Site::new();
    let b = Peer::new(&site.authority, "b");
    let a = site.start("a", &format!("{}{GRANTS}", dialling(&b)));
    a.tell(1);
    a.network.settle().await.unwrap();

    site.write("a", &(dialling(&b) + &GRANTS.replace("to = ['*']", "to = ['a']")));
    a.host.reload().unwrap();
    a.tell(2);
    a.network.settle().await.unwrap();
    assert_eq!((a.host.peers(), b.seen()), (vec!["b".into()], vec![1]));

    site.write("a", &dialling(&b));
    a.host.reload().unwrap();
    a.network.settle().await.unwrap();
    assert_eq!(b.seen(), [1, 2]);
}

#[tokio::test]
async fn a_reload_that_cannot_be_made_in_full_changes_nothing() {
    let site = Site::new();
    let b = Peer::new(&site.authority, "b");
    let a = site.start("a", &dialling(&b));
    a.network.settle().await.unwrap();

    site.write("a", "grants = []\nlisten = ");
    assert!(matches!(a.host.reload(), Err(ReloadError::Config(_))));
    a.notice("the configuration stays as it was: ").await;
    site.write("a", &format!("grants = []\n{LISTEN}"));
    assert!(matches!(a.host.reload(), Err(ReloadError::NeedsRestart { key: "listen", .. })));
    a.notice("a change of `listen` takes a restart").await;
    assert!(matches!(b.host.reload(), Err(ReloadError::NoFile)));

    a.tell(1);
    a.network.settle().await.unwrap();
    assert_eq!((b.seen(), link_events(&a)), (vec![1], 1));
}
