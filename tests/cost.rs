//! Less provenance, or more.

use std::time::Duration;

use propnet::lattice::Max;
use propnet::provenance::{ShrinkError, TracedNetwork, Tracing};
use propnet::{Blueprint, Cell, Options, Wait};

type Cells = [Cell<Max<u32>>; 3];

/// `a` is copied to `b`, and that to `c`.
fn chain(tracing: impl FnOnce(Tracing, Cells) -> Tracing) -> (TracedNetwork, Cells) {
    let mut plan = Blueprint::new("chain");
    let cells @ [a, b, c] = ["a", "b", "c"].map(|name| plan.cell(name));
    plan.propagator("first", a, b, |value: Max<u32>| value);
    plan.propagator("second", b, c, |value| value);
    (
        tracing(Tracing::default(), cells)
            .rewrite(plan)
            .start_with(Options::default().threads(0))
            .unwrap(),
        cells,
    )
}

fn tell(network: &TracedNetwork, cell: Cell<Max<u32>>, values: std::ops::Range<u32>) {
    for value in values {
        network.source(format!("s/{value}")).tell(cell, Max(value)).unwrap();
        network.settle().wait().unwrap();
    }
}

#[test]
fn an_untraced_cell_records_nothing_and_is_still_corrected() {
    let (network, [a, _, c]) = chain(|tracing, [a, _, c]| tracing.only(a).only(c));
    tell(&network, a, 0..100);
    assert_eq!(network.derivations(), 100 + 1 + 100);
    let why = network.why(c);
    assert_eq!(why.to_string(), "c = Max(99), by \"second\"\n└─ b, untraced, via/local");
    assert_eq!(network.shrink(&why), Err(ShrinkError::NotReplayable));
    network.retract("s/99").wait().unwrap();
    assert_eq!(network.read(c), Some(Max(98)));
}

#[test]
fn a_history_has_every_write_also_those_retracted() {
    let (network, [a, _, c]) = chain(|tracing, _| tracing.with_history());
    tell(&network, a, 0..5000);
    network.retract("s/4999").wait().unwrap();
    let history = network.history(c);
    assert!(history.sources().into_iter().eq((0..5000).map(|value| format!("s/{value}"))));
    let last =
        Vec::from_iter(history.roots[4998..].iter().map(|&root| history.steps[root].to_string()));
    assert_eq!(
        last,
        ["c, by \"second\"", "c, by \"second\" (retracted)", "c = Max(4998), by \"second\""]
    );
}

#[test]
fn old_inputs_are_folded_and_young_ones_are_not() {
    for (age, folds) in [(Duration::ZERO, true), (Duration::from_secs(3600), false)] {
        let (network, [a, _, c]) = chain(|tracing, [a, ..]| tracing.fold_after(a, age));
        tell(&network, a, 0..30_000);
        assert_eq!(network.derivations() < 10_000, folds, "{}", network.derivations());
        assert_eq!(network.retract("s/7").wait().unwrap().seen, !folds);
        network.retract("s/29999").wait().unwrap();
        assert_eq!(network.read(c), Some(Max(29_998)));
        network.retract("s").wait().unwrap();
        assert_eq!(network.why(c).sources(), if folds { &["folded"][..] } else { &[] });
    }
}

#[test]
fn old_inputs_are_folded_also_where_each_has_a_key_of_its_own() {
    let mut plan = Blueprint::new("log");
    let seen = plan.table::<u32, ()>("seen");
    let network =
        Tracing::default().fold_after(seen, Duration::ZERO).rewrite(plan).start().unwrap();
    (0..5000)
        .for_each(|key| network.source(format!("request-{key}")).tell(seen.at(key), ()).unwrap());
    network.settle().wait().unwrap();
    assert_eq!(network.why(seen.at(7)).sources(), ["folded"]);
}

#[test]
fn a_cells_metadata_can_be_added_to_and_changed() {
    let (network, [a, b, _]) = chain(|tracing, _| tracing);
    [("unit", "°F"), ("owner", "NOAA"), ("unit", "°C")]
        .iter()
        .for_each(|(heading, text)| network.describe(a, heading, text));
    network.settle().wait().unwrap();
    let identity = network.identity(a).unwrap();
    assert_eq!((identity.metadata("unit"), identity.metadata("owner")), (Some("°C"), Some("NOAA")));
    assert_eq!(network.identity(b).unwrap().metadata("unit"), None);
}

#[test]
fn a_folded_value_is_explained_shrunk_and_retracted_as_that() {
    let (network, [a, _, c]) = chain(|tracing, [a, ..]| tracing.fold_after(a, Duration::ZERO));
    tell(&network, a, 1_000_000..1_000_001);
    (0..20_000).for_each(|number| {
        network.source(format!("request-{number}")).tell(a, Max(number)).unwrap();
    });
    network.settle().wait().unwrap();
    assert_eq!(network.shrink(&network.why(c)), Ok(vec!["folded"]));
    assert!(!network.retract("s").wait().unwrap().seen);
    network.retract("folded").wait().unwrap();
    assert_eq!(network.read(c), None);
}
