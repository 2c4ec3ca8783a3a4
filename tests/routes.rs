//! The `routes` example, with its hosts in separate processes.

use propnet_fixtures::public_data;
use serde_json::{Value, json};

use crate::commands::{assert_fails, example, json, on_file};

#[test]
fn flights_from_seattle_have_their_known_lengths_on_any_number_of_hosts() {
    let Some(file) = public_data("routes/routes.csv") else { return };
    let known = [
        (None, 304, 852_482, 1464, json!(["SEA/SLC", "SLC/CDC"])),
        (Some("SLC"), 299, 856_699, 2177, json!(["SEA/LAX", "LAX/SGU", "SGU/CDC"])),
        (Some("ATL"), 288, 791_069, 1464, json!(["SEA/SLC", "SLC/CDC"])),
    ];
    for hosts in [1, 3, 5] {
        for (retracted, reached, sum, cdc, why) in &known {
            let mut command = example("routes");
            command.arg(&file).args([
                "--from",
                "SEA",
                "--why",
                "CDC",
                "--hosts",
                &hosts.to_string(),
            ]);
            let report =
                json(command.args(retracted.iter().flat_map(|source| ["--retract", source])));
            let km = report["km"].as_object().unwrap();
            assert_eq!(
                (&report["hosts"], &report["agree"], &report["why"]),
                (&json!(hosts), &json!(true), why)
            );
            assert_eq!(
                (km.len(), km.values().map(|km| km.as_u64().unwrap()).sum()),
                (*reached, *sum as u64)
            );
            assert_eq!((&km["SEA"], &km["CDC"]), (&json!(0), &json!(cdc)));
        }
    }
}

#[test]
fn a_cycle_of_length_zero_does_not_outlast_the_edge_that_led_to_it() {
    let edges = "origin,destination,km\na,b,1.5\nb,b,0\nb,c,0\nc,b,0\na,c,9\n";
    let km = |retracted: &[&str]| {
        let arguments = ["--from", "a", "--json"]
            .into_iter()
            .chain(retracted.iter().flat_map(|edge| ["--retract", edge]));
        let output = on_file("routes", edges, &Vec::from_iter(arguments));
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["km"].clone()
    };
    assert_eq!(km(&[]), json!({"a": 0, "b": 1.5, "c": 1.5}));
    assert_eq!(km(&["a/b"]), json!({"a": 0, "b": 9, "c": 9}));
    assert_eq!(km(&["a/b", "a/c"]), json!({"a": 0}));
}

#[test]
fn a_negative_length_is_refused() {
    let output = on_file("routes", "origin,destination,km\na,b,-1\n", &["--from", "a"]);
    assert_fails(output, "error: input.csv, line 2: km \"-1\" must be from 0");
}
