//! Results that can fall.

use std::collections::BTreeMap;

use propnet::lattice::{Clock, Max, Once, Register};
use propnet::provenance::{self, Cause};
use propnet::{Blueprint, Wait};

#[test]
fn sums_means_and_functions_of_them_follow_values_up_and_down() {
    let mut plan = Blueprint::new("accounts");
    let balances = plan.table::<(char, u8), Register<i64>>("balances");
    let amount = |_: &(char, u8), balance: &Register<i64>| *balance.get().unwrap();
    let (sums, means) = (
        plan.sum("sums", balances, |key| key.0, amount),
        plan.mean("means", balances, |key| key.0, amount),
    );
    let richest = plan.reduce(
        "richest",
        sums,
        |_| (),
        |(), sums| *sums.iter().max_by_key(|sum| sum.1).unwrap().0,
    );
    let network = plan.start().unwrap();
    let clock = Clock::new("bank");
    let set = |key, amount| {
        network
            .source("teller")
            .tell(balances.at(key), Register::new(clock.now(), amount))
            .unwrap();
        network.settle().wait().unwrap();
    };

    [(('a', 1), 5), (('a', 2), 2), (('b', 1), 4)]
        .into_iter()
        .for_each(|(key, amount)| set(key, amount));
    assert_eq!(network.snapshot(means), BTreeMap::from([('a', 3.5), ('b', 4.0)]));
    assert_eq!(network.read(richest.at(())), Some('a'));
    set(('a', 2), -3);
    assert_eq!(network.snapshot(sums), BTreeMap::from([('a', 2), ('b', 4)]));
    assert_eq!(network.read(richest.at(())), Some('b'));
}

#[test]
fn a_sum_of_floats_keeps_no_trace_of_terms_that_have_gone() {
    let mut plan = Blueprint::new("floats");
    let terms = plan.table::<u8, Max<f64>>("terms");
    let total = plan.sum("total", terms, |_| (), |_, term| term.0).at(());
    let network = provenance::rewrite(plan).start().unwrap();
    let told = [0.1, 1e300, 0.2, f64::INFINITY, f64::MAX, f64::MAX];
    network
        .source("t")
        .tell_records(terms, (0..).zip(told).map(|(at, term)| (at.into(), at, Max(term))))
        .unwrap();
    for (record, sum) in [
        (3, f64::INFINITY),
        (4, f64::INFINITY),
        (5, f64::INFINITY),
        (1, 1e300),
        (0, 0.1 + 0.2),
        (2, 0.2),
    ] {
        network.settle().wait().unwrap();
        assert_eq!(network.read(total), Some(sum));
        network.retract(format!("t/{record}")).wait().unwrap();
    }
    assert_eq!(network.read(total), None);
}

#[test]
fn a_sum_is_explained_by_its_terms_and_an_absence_by_what_was_searched() {
    let mut plan = Blueprint::new("orders");
    let orders = plan.table::<(char, u8), Once<u32>>("orders");
    let cancelled = plan.cell::<Once<()>>("cancelled");
    let sums = plan.sum("sums", orders, |key| key.0, |_, amount| *amount.get().unwrap());
    let open = plan.view("open", cancelled.optional(), |cancelled| cancelled.is_none());
    let network = provenance::rewrite(plan).start().unwrap();
    let records = [
        (1, ('a', 1), Once::Value(5)),
        (2, ('b', 1), Once::Value(6)),
        (3, ('a', 2), Once::Value(7)),
    ];
    network.source("shop").tell_records(orders, records).unwrap();
    network.settle().wait().unwrap();

    let why = network.why(sums.at('a'));
    let mut sources = why.sources();
    sources.sort_unstable();
    assert_eq!(sources, ["shop/1", "shop/3"]);
    assert_eq!(network.impact("shop/2").unwrap().to_string(), "1 in orders, 1 in sums");
    let why = network.why(open);
    assert!(
        matches!(&why.steps[0].cause, Cause::Viewed { searched, .. } if *searched == ["cancelled".into()])
    );
    assert_eq!(why.to_string(), "open = true, a view that searched cancelled");
}
