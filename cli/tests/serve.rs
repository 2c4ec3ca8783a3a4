//! `propnet serve`, as `docs/kv-hosts.md` sets it up.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use tempfile::TempDir;

use crate::kv::Shell;
use crate::{outcome, propnet};

const PAGE: &str = include_str!("../../docs/kv-hosts.md");

pub struct Server {
    pub process: Child,
    pub quic: String,
    http: String,
}

fn block(language: &str, nth: usize) -> &'static str {
    PAGE.split(&format!("```{language}\n")).nth(nth + 1).unwrap().split("```").next().unwrap()
}

impl Server {
    /// It has the manual's file, but for its name and the addresses.
    fn start(folder: &TempDir, name: &str, peer: Option<&Self>) -> Self {
        let file = block("toml", 0).replace("0.0.0.0:4433", "127.0.0.1:0");
        let file = file.replacen("\"north\"", &format!("{name:?}"), 1).replacen(
            "/north",
            &format!("/{name}"),
            1,
        );
        let address = peer.map(|peer| format!("address = {:?}", peer.quic)).unwrap_or_default();
        let file = file.replace("address = \"south.example:4433\"", &address);
        fs::write(folder.path().join(name).with_extension("toml"), file).unwrap();
        Self::on(folder, name)
    }

    /// One whose home has a name, and whose file is `NAME.toml`. What it logs goes to `NAME.log`.
    pub fn on(folder: &TempDir, name: &str) -> Self {
        let mut command = propnet(
            folder,
            &format!("--home {name} serve --listen 127.0.0.1:0 --config {name}.toml"),
        );
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut notices = BufReader::new(process.stderr.take().unwrap());
        let [quic, http] = [" on ", "http://"].map(|before| {
            let line = notices.by_ref().lines().next().unwrap().unwrap();
            line.split_once(before).expect(&line).1.to_owned()
        });
        let mut log = fs::File::create(folder.path().join(name).with_extension("log")).unwrap();
        thread::spawn(move || io::copy(&mut notices, &mut log));
        Self { process, quic, http }
    }

    fn shell<'a>(&self, folder: &'a TempDir, who: &str) -> Shell<'a> {
        Shell(folder, format!("--connect {} --identity certs/{who}", self.quic))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

fn clinics() -> (TempDir, [Server; 2]) {
    let folder = tempfile::tempdir().unwrap();
    Shell(&folder, String::new()).run(block("sh", 0).lines().next().unwrap());
    let south = Server::start(&folder, "south", None);
    let north = Server::start(&folder, "north", Some(&south));
    (folder, [north, south])
}

fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came to hold");
        thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn two_hosts_serve_one_store_under_the_grants_in_the_manual() {
    let (folder, [north, south]) = clinics();
    let local = Shell(&folder, "--home north".into());
    local.run("propnet kv policy 'enable_dataprov_access /PI/Patient'");
    Shell(&folder, String::new()).run(&block("sh", 1).replace("north.example:4433", &north.quic));

    let officer = south.shell(&folder, "officer");
    let history = || officer.rows("propnet kv query 'ALL /PI'", "accessor operation value");
    eventually(|| history() == ["doctor put aspirin"]);
    let (status, printed, warning) =
        outcome(south.shell(&folder, "auditor").command("propnet kv query 'ALL /PI'"));
    assert!(status == 0 && !printed.contains("aspirin") && warning.contains("values are left out"));
    for (who, command) in
        [("auditor", "kv get $JOHN"), ("doctor", "kv head"), ("doctor", "kv retract $JOHN")]
    {
        assert_eq!(outcome(south.shell(&folder, who).command(&format!("propnet {command}"))).0, 3);
    }

    local.run("propnet sql 'CREATE TABLE copy AS SELECT * FROM kv.PI.Patient'");
    let copied = || local.rows("propnet sql 'SELECT * FROM copy'", "value");
    let id = officer.retract("/PI --accessor doctor");
    assert_eq!(outcome(local.command("propnet kv get $JOHN")).0, 1);
    eventually(|| copied().is_empty());
    officer.run(&format!("propnet restore {id}"));
    eventually(|| copied() == ["aspirin"]);
    officer.run(&format!("propnet purge {}", officer.retract("$JOHN")));
    eventually(|| outcome(local.command("grep -r aspirin north south")).0 == 1);
    assert_eq!(
        officer.rows("propnet kv log", "operation accessor").last().unwrap(),
        "purge officer"
    );
    assert_eq!(officer.rows("propnet kv verify", "erased"), ["1"]);
}

#[test]
fn a_purge_erases_the_tables_of_a_host_that_restored_meanwhile() {
    let (folder, servers) = clinics();
    let [north, south] = ["north", "south"].map(|home| Shell(&folder, format!("--home {home}")));
    north.run("propnet kv put $JOHN aspirin; propnet sql 'CREATE TABLE copy AS SELECT * FROM kv.PI.Patient'");
    let id = north.retract("$JOHN");
    drop(servers);
    north.run(&format!("propnet restore {id}"));
    south.run(&format!("propnet purge {id}"));
    let copied = || north.rows("propnet sql 'SELECT * FROM copy'", "value");
    assert_eq!(copied(), ["aspirin"]);

    let south = Server::start(&folder, "south", None);
    let _north = Server::start(&folder, "north", Some(&south));
    eventually(|| copied().is_empty());
}

#[test]
fn it_answers_when_it_is_ready_and_commands_go_on_when_it_stops() {
    let (folder, [mut north, _south]) = clinics();
    let (mut stream, mut answer) = (TcpStream::connect(&north.http).unwrap(), String::new());
    stream
        .write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        .unwrap();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");

    north.shell(&folder, "doctor").run("propnet kv put $JOHN aspirin");
    Command::new("kill").arg(north.process.id().to_string()).status().unwrap();
    assert!(north.process.wait().unwrap().success());
    assert_eq!(Shell(&folder, "--home north".into()).run("propnet kv get $JOHN"), "aspirin\n");
}
