//! Hosts that are left running: the example as real processes, its script, and its manual.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use propnet::net::{Authority, Config, Host};
use propnet::{Blueprint, Wait};
use propnet_fixtures::present;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::commands::{ROOT, assert_fails, example, text};

const MANUAL: &str = include_str!("../docs/deployment.md");

/// A folder with these identities under `certs`.
fn folder_for(names: &[&str]) -> TempDir {
    let (folder, authority) = (tempfile::tempdir().unwrap(), Authority::generate().unwrap());
    for name in names {
        authority.issue(name).unwrap().save(folder.path().join("certs").join(name)).unwrap();
    }
    folder
}

/// The example, with all that it prints.
struct Station {
    process: Child,
    lines: Receiver<String>,
}

impl Station {
    fn start(config: &Path) -> Self {
        let ((output, printed), (sender, lines)) = (std::io::pipe().unwrap(), mpsc::channel());
        let mut command = example("deployment");
        command.arg(config).stdin(Stdio::piped()).stdout(printed.try_clone().unwrap());
        let process = command.stderr(printed).spawn().unwrap();
        let mut output = BufReader::new(output).lines().map_while(Result::ok);
        std::thread::spawn(move || output.try_for_each(|line| sender.send(line)));
        Self { process, lines }
    }

    fn feed(&mut self, line: &str) {
        writeln!(self.process.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// Waits for a line with this text in it.
    fn prints(&self, text: &str) {
        let mut others = Vec::new();
        while let Ok(line) = self.lines.recv_timeout(Duration::from_secs(60)) {
            if line.contains(text) {
                return;
            }
            others.push(line);
        }
        panic!("no line says {text:?}: {others:#?}");
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
}

impl Drop for Station {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

const LONE: &str = "name = 'oslo'\ncertificates = 'certs/oslo'\ndata = 'data'\n";

#[test]
fn sigterm_and_sigint_end_a_host_with_status_0_and_its_readings_on_disk() {
    for signal in ["TERM", "INT"] {
        let folder = folder_for(&["oslo"]);
        let config = folder.path().join("oslo.toml");
        fs::write(&config, LONE).unwrap();
        let mut station = Station::start(&config);
        station.feed("2026-01-05 warm");
        station.prints("warning: line 1 is skipped: write a time and a temperature");
        station.feed("2026-01-05T06:00 -3.5\r\n\n2026-01-05 14:00\t2");
        station.prints("2026-01-05 low -3.5 high 2");
        // Its input stays open, as that of a service does.
        let _input = station.process.stdin.take();
        station.signal(signal);
        assert_eq!(station.process.wait().unwrap().code(), Some(0));
        Station::start(&config).prints("2026-01-05 low -3.5 high 2");
    }
}

#[test]
fn sighup_reloads_the_file_and_a_bad_one_does_not_end_the_host() {
    let (folder, runtime) =
        (folder_for(&["oslo", "bergen"]), tokio::runtime::Runtime::new().unwrap());
    let [oslo, bergen] = ["oslo.toml", "bergen.toml"].map(|file| folder.path().join(file));
    fs::write(&oslo, LONE).unwrap();
    fs::write(&bergen, "name = 'bergen'\ncertificates = 'certs/bergen'\nlisten = '127.0.0.1:0'")
        .unwrap();
    let (network, _entered) = (Blueprint::new("empty").start().unwrap(), runtime.enter());
    let bergen = Host::start(&network, &Config::load(bergen).unwrap()).unwrap();
    let mut station = Station::start(&oslo);
    station.feed("2026-01-05T06:00 1");
    station.prints("saved up to oslo/2026-01-05/06:00:00");

    fs::write(&oslo, format!("{LONE}[[peer]]")).unwrap();
    station.signal("HUP");
    station.prints("oslo.toml, line 4: unknown field `peer`");
    let peer = format!("[[peers]]\nname = 'bergen'\naddress = '{}'", bergen.address());
    fs::write(&oslo, format!("{LONE}{peer}")).unwrap();
    station.signal("HUP");
    station.prints("linked to bergen");

    station.signal("TERM");
    let mut notices = bergen.notices();
    let unlinked = std::iter::from_fn(|| runtime.block_on(notices.next())).nth(1).unwrap();
    assert!(unlinked.to_string().ends_with("the host is shutting down"), "{unlinked}");
}

#[test]
fn a_file_that_is_missing_ends_the_example_with_status_1() {
    let output = example("deployment").arg("nowhere.toml").output().unwrap();
    assert_fails(output, "error: nowhere.toml: it cannot be read");
}

#[test]
fn the_configurations_in_the_manual_load() {
    let folder = folder_for(&["oslo", "svalbard"]);
    let blocks = MANUAL.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let names = blocks.map(|block| {
        fs::write(folder.path().join("host.toml"), block).unwrap();
        Config::load(folder.path().join("host.toml")).unwrap().name().to_owned()
    });
    assert_eq!(Vec::from_iter(names), ["oslo", "svalbard"]);
}

#[test]
fn prometheus_reads_the_metrics_and_they_are_those_in_the_manual() {
    let Some(python) = present(Path::new(ROOT).join("target/python/bin/python")) else { return };
    let (folder, runtime) =
        (folder_for(&["oslo", "bergen"]), tokio::runtime::Runtime::new().unwrap());
    let _entered = runtime.enter();
    let [(network, oslo), (_other, bergen)] = ["oslo", "bergen"].map(|name| {
        let path = folder.path().join(name).with_extension("toml");
        let addresses = "listen = '127.0.0.1:0'\nmetrics = '127.0.0.1:0'";
        let file =
            format!("name = '{name}'\ncertificates = 'certs/{name}'\ndata = '{name}'\n{addresses}");
        fs::write(&path, file).unwrap();
        let config = Config::load(path).unwrap();
        let network = Blueprint::new("empty").start_with(config.options()).unwrap();
        let host = Host::start(&network, &config).unwrap();
        (network, host)
    });
    oslo.connect("bergen", bergen.address());
    network.settle().wait().unwrap();

    let mut command = Command::new(python);
    command.arg(Path::new(ROOT).join("tests/python/read_metrics.py"));
    let output = command
        .arg(format!("http://{}/metrics", oslo.metrics_address().unwrap()))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    let read: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(read["content_type"], "application/openmetrics-text");
    let metrics = read["metrics"].as_object().unwrap();
    assert_eq!(
        metrics["propnet_link_up"],
        json!({"type": "gauge", "samples": [[{"peer": "bergen"}, 1]]})
    );

    let mut served =
        Vec::from_iter(metrics.iter().map(|(name, metric)| match metric["type"].as_str() {
            Some("counter") => format!("{name}_total"),
            Some("info") => format!("{name}_info"),
            _ => name.clone(),
        }));
    let mut listed = Vec::from_iter(MANUAL.split('`').filter(|word| word.starts_with("propnet_")));
    served.sort_unstable();
    listed.sort_unstable();
    assert_eq!(served, listed);
}

/// The script itself compares each station's days with those that awk finds in the readings.
#[test]
fn in_network_namespaces_hosts_agree_after_loss_a_new_address_a_partition_and_a_restart() {
    if !propnet_fixtures::namespaces() {
        return;
    }
    let mut script = Command::new(Path::new(ROOT).join("examples/deployment/run.sh"));
    // What cargo sets for a test would look to build scripts like a change.
    let is_for_test =
        |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for name in std::env::vars().map(|(name, _)| name).filter(is_for_test) {
        script.env_remove(name);
    }
    let output = script.output().unwrap();
    let printed = text(&output.stdout);
    assert!(output.status.success(), "{printed}{}", text(&output.stderr));

    let step = |line| str::split_once(line, ':').unwrap().0;
    let shown = MANUAL.split("```console\n$ examples/deployment/run.sh\n").nth(1).unwrap();
    let shown = shown.split("```").next().unwrap();
    assert_eq!(Vec::from_iter(printed.lines().map(step)), Vec::from_iter(shown.lines().map(step)));
    let numbers = |name| {
        let line = printed.lines().find(|line| step(line) == name).unwrap();
        Vec::from_iter(line.split([' ', ',']).filter_map(|word| word.parse::<f64>().ok()))
    };
    assert!(
        matches!(numbers("loss")[..], [dropped, all] if all >= 1e3 && (dropped / all - 0.2).abs() < 0.07)
            && matches!(numbers("new address")[..], [packets, 0.0] if packets > 0.0)
            && matches!(
                numbers("partition")[..],
                [dropped, low, high, other_low, other_high] if dropped > 0.0 && low != other_low && high != other_high
            ),
        "{printed}"
    );
}
