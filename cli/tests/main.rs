//! The program, against hosts in this process.

mod access;
mod api;
mod cluster;
mod dashboard;
mod debezium;
mod formats;
mod help;
mod http;
mod kills;
mod kv;
mod landing;
mod manual;
mod outages;
mod purge;
mod serve;
mod sites;
mod sql;
mod wide;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use propnet::lattice::Min;
use propnet::net::{Config, Host, Identity, Mirror};
use propnet::provenance::{TracedNetwork, rewrite};
use propnet::{Blueprint, Table, Wait};
use serde_json::Value;
use tempfile::TempDir;

const GRANTS: &str = "grants = [
    { to = ['user'], read = ['low'] },
    { to = ['auditor'], read = ['*#provenance'] },
    { to = ['oslo', 'bergen', 'admin'], read = ['*', '*#provenance'], write = ['*', '*#provenance'] },
    { to = ['oslo', 'bergen'], tell = ['*'] },
    { to = ['admin'], retract = ['noaa'], purge = ['noaa'], admit = ['*'] },
    { to = ['editor'], retract = ['noaa'] },
]";

type Readings = Table<(String, u32), Min<f64>>;
type Lows = Table<String, Min<f64>>;

/// Two linked hosts with the readings of `docs/cli.md`, and a folder with everyone's identity and
/// each host's store.
struct Deployment {
    hosts: Vec<(TracedNetwork, Host)>,
    readings: Readings,
    low: Lows,
    runtime: tokio::runtime::Runtime,
    folder: TempDir,
}

fn plan() -> (Blueprint, Readings, Lows) {
    let mut plan = Blueprint::new("weather");
    let (readings, low): (Readings, Lows) = (plan.table("readings"), plan.table("low"));
    plan.group("daily low", readings, low, |(day, _)| day.clone(), |_, value| *value);
    plan.mean("mean low", low, |_| "all".to_owned(), |_, low| low.0);
    plan.mirror(low);
    (plan, readings, low)
}

impl Deployment {
    fn start() -> Self {
        let (folder, runtime) =
            (tempfile::tempdir().unwrap(), tokio::runtime::Runtime::new().unwrap());
        assert_eq!(outcome(propnet(&folder, "cert oslo bergen admin editor user auditor")).0, 0);
        let (_, readings, low) = plan();
        let mut deployment = Self { hosts: Vec::new(), readings, low, runtime, folder };
        deployment.add("oslo");
        let bergen = deployment.add("bergen");
        let records = [(1, 12.5), (2, -10.5)]
            .map(|(hour, degrees)| (hour.into(), ("may-9".to_owned(), hour), Min(degrees)));
        bergen.source("noaa/bergen").tell_records(readings, records).unwrap();
        bergen.settle().wait().unwrap();
        deployment
    }

    /// Starts a host, which dials the first.
    fn add(&mut self, name: &str) -> &TracedNetwork {
        let path = self.folder.path().join(name).with_extension("toml");
        let folders = format!("certificates = '.propnet/certs/{name}'\ndata = 'data/{name}'");
        let file = format!("name = '{name}'\nlisten = '127.0.0.1:0'\n{folders}\n{GRANTS}");
        std::fs::write(&path, file).unwrap();
        let (config, _entered) = (Config::load(path).unwrap(), self.runtime.enter());
        let network = rewrite(plan().0).start_with(config.options()).unwrap();
        let host = Host::start(&network, &config).unwrap();
        self.hosts.first().inspect(|(_, first)| host.connect(first.name(), first.address()));
        &self.hosts.push_mut((network, host)).0
    }

    fn command(&self, who: &str, words: &str) -> Command {
        propnet(
            &self.folder,
            &format!(
                "{words} --connect {} --identity .propnet/certs/{who}",
                self.hosts[0].1.address()
            ),
        )
    }

    fn run(&self, who: &str, words: &str) -> (i32, String, String) {
        outcome(self.command(who, words))
    }

    fn printed(&self, who: &str, words: &str) -> String {
        let (status, printed, errors) = self.run(who, words);
        assert_eq!((status, &*errors), (0, ""), "{words}");
        printed
    }

    fn lows(&self) -> [Option<Min<f64>>; 2] {
        [0, 1].map(|host| self.hosts[host].0.read(self.low.at("may-9".into())))
    }
}

fn propnet(folder: &TempDir, words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_propnet"));
    command.current_dir(folder).env_remove("PROPNET_HOME").args(words.split_whitespace());
    command
}

fn outcome(mut command: Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

/// Each `$ propnet` line is followed by what it prints.
#[test]
fn the_session_in_the_manual_is_real() {
    let (deployment, page) = (Deployment::start(), include_str!("../../docs/cli.md"));
    let sessions = page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let commands = Vec::from_iter(sessions.flat_map(|session| session.split("$ propnet ").skip(1)));
    assert!(commands.len() >= 6);
    for (line, shown) in commands.into_iter().map(|command| command.split_once('\n').unwrap()) {
        let mut command = propnet(
            &deployment.folder,
            &line.replace("$HOST", &deployment.hosts[0].1.address().to_string()),
        );
        command.env("PROPNET_IDENTITY", ".propnet/certs/admin");
        let (status, printed, _) = outcome(command);
        assert_eq!(
            (status, Vec::from_iter(printed.lines().map(str::trim_end))),
            (0, Vec::from_iter(shown.lines())),
            "{line}"
        );
    }
}

#[test]
fn a_retraction_corrects_every_host_is_on_record_and_can_be_undone() {
    let deployment = Deployment::start();
    deployment.printed("admin", "retract noaa/bergen/2 --dry-run");
    assert_eq!(deployment.lows(), [Some(Min(-10.5)); 2]);

    let printed = deployment.printed("admin", "--format json retract noaa/bergen/2 --reason icing");
    let row: Value = serde_json::from_str(printed.lines().next().unwrap()).unwrap();
    assert_eq!(
        (&row["table"], &row["rows"], deployment.lows()),
        (&"low".into(), &1.into(), [Some(Min(12.5)); 2])
    );
    let ruling = &deployment.hosts[1].0.rulings()[0];
    assert_eq!(
        (ruling.who(), ruling.reason(), &row["id"]),
        (Some("admin"), Some("icing"), &ruling.id().into())
    );

    let restore = format!("restore {}", ruling.id());
    assert!(deployment.printed("admin", &restore).contains(&ruling.id()));
    assert_eq!(deployment.lows(), [Some(Min(-10.5)); 2]);
    assert_eq!(
        deployment.run("admin", &restore).2,
        "warning: that retraction has been undone already\n"
    );

    let record = deployment.printed("auditor", "--format csv rulings");
    let record = Vec::from_iter(record.lines().skip(1));
    assert!(
        record.len() == 2
            && record[0].contains(",retract,noaa/bergen/2,admin,20")
            && record[0].ends_with(",icing")
    );
    assert!(record[1].contains(&format!(",undo {},", ruling.id())));
    assert_eq!(deployment.printed("user", "--format json rulings"), "");
}

#[test]
fn retracting_an_unseen_source_says_so_and_holds_when_it_turns_up() {
    let deployment = Deployment::start();
    let (status, _, warning) = deployment.run("admin", "retract noaa/late");
    assert!(
        status == 0 && warning.starts_with("warning: no host has seen the source \"noaa/late\""),
        "{warning}"
    );
    let bergen = &deployment.hosts[1].0;
    bergen
        .source("noaa/late/1")
        .tell(deployment.readings.at(("may-9".into(), 3)), Min(-99.0))
        .unwrap();
    bergen.settle().wait().unwrap();
    assert_eq!(deployment.lows(), [Some(Min(-10.5)); 2]);
}

#[test]
fn what_is_not_granted_is_refused_with_status_3() {
    let deployment = Deployment::start();
    for (who, words) in [
        ("admin", "retract other"),
        ("user", "retract noaa --dry-run"),
        ("user", "why low"),
        ("user", "shut-out bergen"),
        ("user", "admit bergen"),
        ("user", "impact noaa"),
        ("user", "watch readings"),
        ("auditor", "watch low"),
        ("auditor", "why low --key may-9"),
    ] {
        let (status, printed, error) = deployment.run(who, words);
        assert!(
            (status, &*printed) == (3, "")
                && error.starts_with(&format!("error: {who} has no grant to")),
            "{words}: {error}"
        );
    }
    assert_eq!(deployment.hosts[0].0.rulings(), []);
}

#[test]
fn an_auditor_follows_derivations_and_gets_no_key_or_value() {
    let deployment = Deployment::start();
    for words in [
        "cells",
        "impact noaa",
        "why low",
        "why low --export tree",
        "why low --export dot",
        "why low --export prov-json",
    ] {
        let printed = deployment.printed("auditor", words);
        assert!(printed.contains("low") || printed.contains("noaa/bergen"), "{words}: {printed}");
        assert!(!printed.contains("may-9") && !printed.contains("10.5"), "{words}: {printed}");
    }
}

#[test]
fn watch_follows_changes_and_text_stays_text() {
    let deployment = Deployment::start();
    let mut watch = deployment
        .command("user", "--format csv watch low")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!([lines.next().unwrap(), lines.next().unwrap()], ["key,value", "may-9,-10.5"]);
    deployment.hosts[1]
        .0
        .source("noaa")
        .tell(deployment.readings.at(("=1,2".into(), 0)), Min(3.0))
        .unwrap();
    assert_eq!(lines.next().unwrap(), "\"'=1,2\",3.0");
    deployment.printed("admin", "retract noaa/bergen");
    assert_eq!(lines.next().unwrap(), "may-9,");
    watch.kill().unwrap();
    watch.wait().unwrap();
}

#[test]
fn mistakes_are_named() {
    let deployment = Deployment::start();
    outcome(propnet(&deployment.folder, "cert stranger --dir elsewhere"));
    for (who, words, status, message) in [
        ("admin", "watch nothing", 1, "no cell is named \"nothing\""),
        ("admin", "why low --key never", 1, "\"low\" has no value for that key"),
        ("admin", "restore 00", 1, "no retraction has the id"),
        ("admin", "purge 00", 1, "no retraction has the id"),
        ("admin", "shut-out a/b", 1, "cannot be a host's name"),
        ("admin", "shut-out oslo", 1, "oslo cannot be shut out by or through itself"),
        ("admin", "shut-out admin", 1, "admin cannot be shut out by or through itself"),
        ("admin", "impact a//b", 2, "is not a source"),
        ("nobody", "cells", 1, "authority.pem"),
        ("../../elsewhere/stranger", "cells", 1, "it is from another authority"),
    ] {
        let (found, _, error) = deployment.run(who, words);
        assert!(found == status && error.contains(message), "{words}: {found}, {error}");
    }
    let (status, _, error) = outcome(propnet(&deployment.folder, "cert new oslo"));
    assert!(status == 1 && error.contains("oslo is there already"), "{error}");
    assert!(!deployment.folder.path().join(".propnet/certs/new").exists());
}

#[test]
fn an_auditor_does_not_learn_the_order_of_the_keys() {
    let seen_with = |key_of: fn(u64) -> u64| {
        let deployment = Deployment::start();
        let records =
            (0..20).map(|record| (record, (format!("{:02}", key_of(record)), 0), Min(0.0)));
        let oslo = &deployment.hosts[0].0;
        oslo.source("staff").tell_records(deployment.readings, records).unwrap();
        oslo.settle().wait().unwrap();
        ["why low", "why low --export prov-json"].map(|words| deployment.printed("auditor", words))
    };
    assert_eq!(seen_with(|record| record), seen_with(|record| 20 - record));
}

#[test]
fn a_name_that_is_shut_out_is_refused_as_a_host_and_as_a_caller_until_it_is_admitted() {
    let deployment = Deployment::start();
    let (status, _, warning) = deployment.run("admin", "shut-out user");
    assert!(status == 0 && warning.contains("no host is known as user"), "{warning}");
    let (status, printed, error) = deployment.run("user", "watch low --once");
    assert!((status, &*printed) == (3, "") && error.contains("user has been shut out"), "{error}");

    deployment.printed("admin", "shut-out bergen");
    assert_eq!(
        deployment.printed("auditor", "--format csv hosts"),
        "host,standing,link\noslo,member,self\nbergen,shut out,none\nuser,shut out,none\n"
    );
    // It prints no warning, so the retraction is not pending on bergen.
    deployment.printed("admin", "retract noaa/bergen/2");
    assert_eq!(deployment.lows(), [None, Some(Min(-10.5))]);

    for name in ["bergen", "user"] {
        assert_eq!(deployment.run("admin", &format!("admit {name}")).0, 0);
    }
    deployment.hosts[0].0.settle().wait().unwrap();
    assert_eq!(
        deployment.printed("user", "--format csv watch low --once"),
        "key,value\nmay-9,12.5\n"
    );
    assert!(deployment.run("admin", "admit bergen").2.contains("bergen was not shut out"));
}

#[test]
fn renewing_replaces_only_the_certificate_and_nothing_if_a_name_is_wrong() {
    let folder = tempfile::tempdir().unwrap();
    let run = |words| outcome(propnet(&folder, words));
    let (certs, pem) =
        (folder.path().join(".propnet/certs"), |path| Identity::load(path).unwrap().pem().clone());
    assert_eq!(run("cert --renew oslo").0, 1);
    assert!(!certs.exists(), "it made an authority");

    run("cert oslo");
    let old = pem(certs.join("oslo"));
    let (status, _, error) = run("cert --renew oslo olso");
    assert!(status == 1 && error.contains("olso") && pem(certs.join("oslo")) == old, "{error}");

    assert_eq!(run("cert --renew oslo").0, 0);
    let new = pem(certs.join("oslo"));
    assert!(new.certificate != old.certificate && new.key == old.key);

    run("cert stranger --dir elsewhere");
    std::fs::rename(folder.path().join("elsewhere/stranger"), certs.join("stranger")).unwrap();
    assert!(run("cert --renew stranger").2.contains("stranger does not trust it"));
}
