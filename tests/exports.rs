//! Explanations for other tools.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use propnet::lattice::Interval;
use propnet::provenance::{Explanation, rewrite};
use propnet::{Blueprint, Options, Wait, constraints};
use propnet_fixtures::present;
use serde_json::{Value, json};

use crate::commands::{ROOT, text};

/// A view over a sum, in a network full of cycles.
fn explanation() -> Explanation {
    let mut plan = Blueprint::new("exported");
    let [a, b, total] = ["a", "b", "total"].map(|name| plan.cell(name));
    constraints::sum(&mut plan, "add", a, b, total);
    let width = plan.view("width", total, |total| total.high() - total.low());
    let network = rewrite(plan).start_with(Options::default().threads(0)).unwrap();
    network.source("say \"one\"").tell(a, Interval::point(1.0)).unwrap();
    network.source("b/7").tell(b, Interval::new(2.0, 3.0)).unwrap();
    network.settle().wait().unwrap();
    network.why(width)
}

#[test]
fn graphviz_gets_every_step_and_names_stay_text() {
    let expected = r#"digraph why {
  rankdir=LR;
  s0 [label="a = 1, told by say \"one\"", shape=box, peripheries=1];
  s1 [label="b = [2, 3], told by b/7", shape=box, peripheries=1];
  s2 [label="total = [3, 4], by \"add\"", shape=ellipse, peripheries=1];
  s0 -> s2;
  s1 -> s2;
  s3 [label="width = 1.0, a view", shape=ellipse, peripheries=2];
  s2 -> s3;
}
"#;
    assert_eq!(explanation().to_dot(), expected);
}

#[test]
fn pythons_prov_package_loads_the_export_and_finds_no_cycle() {
    let Some(python) = present(Path::new(ROOT).join("target/python/bin/python")) else { return };
    let mut command = Command::new(python);
    command.arg(Path::new(ROOT).join("tests/python/read_prov.py"));
    let mut reader = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    reader.stdin.take().unwrap().write_all(explanation().to_prov_json().as_bytes()).unwrap();
    let output = reader.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    let expected =
        json!({"acyclic": true, "entities": 4, "activities": 2, "sources": ["b/7", "say \"one\""]});
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), expected);
}
