//! The `weather` example, with its hosts in separate processes.

use propnet_fixtures::public_data;
use serde_json::{Value, json};

use crate::commands::{assert_fails, example, json, on_file, text};

const HEADER: &str = "origin,time_hour,temp\n";

#[test]
fn new_york_in_2013_has_its_known_lows_and_highs() {
    let Some(file) = public_data("nyc/weather.csv") else { return };
    let lines = std::fs::read_to_string(&file).unwrap();
    for (retracted, lows, highs, low, because) in [
        (None, 3142.10, 6468.70, -10.5, Some("JFK/11769")),
        (Some("JFK/11769"), 3165.40, 6468.70, 12.8, None),
        (Some("JFK"), 3291.50, 6426.60, 12.8, Some("LGA/20483")),
    ] {
        let retract = retracted.into_iter().flat_map(|source| ["--retract", source]);
        let report =
            json(example("weather").arg(&file).args(["--why", "2013-05-09"]).args(retract));
        let counts = ["hosts", "agree", "readings", "skipped"].map(|field| report[field].clone());
        assert_eq!(counts, [json!(3), json!(true), json!(26_114), json!(1)]);

        let days = report["days"].as_object().unwrap();
        let sum = |field| days.values().map(|day| day[field].as_f64().unwrap()).sum::<f64>();
        assert_eq!(days.len(), 364);
        assert!((sum("low") - lows).abs() < 0.005 && (sum("high") - highs).abs() < 0.005);
        assert_eq!(days["2013-05-09"], json!({"low": low, "high": 21.1}));

        let [Value::String(source)] = &report["why"]["low"].as_array().unwrap()[..] else {
            panic!("{report}")
        };
        let (station, line) = source.split_once('/').unwrap();
        let line = lines.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap();
        assert!(line.starts_with(station) && line.contains("2013-05-09T"));
        assert!(
            because.map_or_else(|| line.contains(",55.04,"), |known| source == known),
            "{source}"
        );
    }
}

#[test]
fn a_day_is_a_utc_day_and_any_name_can_be_a_station() {
    let rows = "72503,2013-05-09T23:30:00-04:00,50\nSão Paulo,2013-05-10 01:00,59\n72503,,NA\n";
    let output = on_file("weather", &format!("{HEADER}{rows}"), &["--why", "2013-05-10", "--json"]);
    let expected = json!({"hosts": 2, "agree": true, "readings": 2, "skipped": 1,
        "days": {"2013-05-10": {"low": 10.0, "high": 15.0}},
        "why": {"low": ["72503/2"], "high": ["São Paulo/3"]}});
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), expected);
}

#[test]
fn a_file_with_no_rows_has_no_days() {
    let output = on_file("weather", HEADER, &["--json"]);
    assert_eq!(
        text(&output.stdout),
        "{\"hosts\":0,\"agree\":true,\"readings\":0,\"skipped\":0,\"days\":{},\"why\":null}\n"
    );
}

#[test]
fn a_source_that_nobody_has_seen_gets_a_warning_and_one_that_lost_does_not() {
    let output = example("weather")
        .args(["--retract", "hill/999", "--retract", "valley/42"])
        .output()
        .unwrap();
    assert!(output.status.success());
    assert_eq!(
        text(&output.stderr),
        "warning: no host has seen the source hill/999, so nothing was taken back\n"
    );
}

#[test]
fn bad_input_is_named_with_its_file_line_and_cause() {
    let run = |content: &str| on_file("weather", content, &[]);
    assert_fails(run("origin,time_hour\n"), "error: input.csv, line 1: no column is named temp");
    assert_fails(
        run(&format!("{HEADER}A,2013-01-01,1\nA,2013-01-01,warm\n")),
        "error: input.csv, line 3: temp \"warm\" is not a number",
    );
    assert_fails(
        run(&format!("{HEADER}A,noon,1\n")),
        "error: input.csv, line 2: time_hour \"noon\" is not a date",
    );
    let nine = String::from_iter((1..=9).map(|station| format!("s{station},2013-01-01,1\n")));
    assert_fails(
        run(&format!("{HEADER}{nine}")),
        "error: input.csv, line 10: origin \"s9\" is one station too many",
    );
    assert_fails(
        example("weather").arg("absent.csv").output().unwrap(),
        "error: absent.csv: it cannot be read",
    );
}

#[test]
fn wrong_usage_has_its_own_exit_status() {
    for arguments in [["--why", "yesterday"], ["--retract", "JFK/"]] {
        assert_eq!(example("weather").args(arguments).output().unwrap().status.code(), Some(2));
    }
}
