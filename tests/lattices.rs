//! What the library's lattices mean, beyond obeying the laws.

use propnet::lattice::*;
use propnet::{Blueprint, TellError, Wait};

#[test]
fn a_delta_is_only_what_was_new() {
    assert_eq!(Set::from([1, 2]).merge(&Set::from([2, 3])), Some(Set::of(3)));
    assert_eq!(Flags(0b011).merge(&Flags(0b110)), Some(Flags(0b100)));
    assert_eq!(
        Interval::new(0.0, 9.0).merge(&Interval::new(2.0, 20.0)),
        Some(Interval::new(2.0, f64::INFINITY))
    );
    let mut map = Map::from_iter([('a', Max(1)), ('b', Max(5))]);
    assert_eq!(
        map.merge(&Map::from_iter([('a', Max(2)), ('b', Max(4))])),
        Some(Map::of('a', Max(2)))
    );
}

#[test]
fn a_contradiction_in_a_map_stays_at_its_key() {
    let mut map = Map::from_iter([('a', Once::Value(1)), ('b', Once::Value(2))]);
    map.merge(&Map::of('a', Once::Value(9)));
    assert!(map.is_contradiction());
    assert_eq!((map[&'a'], map[&'b']), (Once::Contradiction, Once::Value(2)));
}

#[test]
fn interval_arithmetic_gives_the_nearest_floats_around_the_exact_result() {
    // With operands that are whole numbers, each bound can be checked exactly in integers.
    let scaled = |bound: f64| (bound * 2f64.powi(80)) as i128;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let [a, b] = [(); 2].map(|()| random.i32(1..1 << 20) * [1, -1][random.usize(..2)]);
        let quotient = Interval::point(a.into()) / f64::from(b);
        let [low, high] =
            [quotient.low(), quotient.high()].map(|bound| scaled(bound) * i128::from(b.abs()));
        assert!(
            (low..=high).contains(&(i128::from(a * b.signum()) << 80)),
            "{a} / {b} = {quotient}"
        );
        assert!(quotient.high() <= quotient.low().next_up());

        let [a, b] = [(); 2].map(|()| (random.i64(..) >> random.u32(1..30)) as f64);
        let (x, y) = (Interval::point(a), Interval::point(b));
        for (found, exact) in [(x + y, a as i128 + b as i128), (x * y, a as i128 * b as i128)] {
            assert!(
                (found.low() as i128..=found.high() as i128).contains(&exact),
                "{a}, {b}: {found}"
            );
            assert_eq!(found.low() == found.high(), exact as f64 as i128 == exact);
        }
    }
}

#[test]
fn a_cycle_of_conversions_never_contradicts_itself() {
    let mut plan = Blueprint::new("scales");
    let [f, c] = ["f", "c"].map(|name| plan.family::<Interval>(name, 2000));
    for (f, c) in f.iter().zip(c.iter()) {
        plan.propagator("to celsius", f, c, |f| (f - 32.0) * 5.0 / 9.0);
        plan.propagator("to fahrenheit", c, f, |c| c * 9.0 / 5.0 + 32.0);
    }
    let network = plan.start().unwrap();
    let reading = |number: usize| Interval::point(number as f64 * 0.137 - 100.0);
    f.iter()
        .enumerate()
        .for_each(|(number, f)| network.source("a").tell(f, reading(number)).unwrap());
    network.settle().wait().unwrap();
    f.iter().enumerate().for_each(|(number, f)| assert_eq!(network.read(f), Some(reading(number))));
}

#[test]
fn nan_is_refused_at_the_door_with_nothing_told() {
    let mut plan = Blueprint::new("doors");
    let (range, peaks) = (plan.cell::<Interval>("range"), plan.table::<u8, Max<f64>>("peaks"));
    let network = plan.start().unwrap();
    let sensor = network.source("sensor");

    assert!(matches!(
        sensor.tell(range, Interval::point(f64::NAN) * 0.0),
        Err(TellError::Value { .. })
    ));
    let refusal =
        sensor.tell_records(peaks, [(1, 0, Max(1.0)), (2, 1, Max(f64::NAN))]).unwrap_err();
    assert!(
        refusal.to_string().starts_with("sensor/2 cannot tell cell \"peaks\" that value: NaN"),
        "{refusal}"
    );
    assert_eq!((network.read(range), network.snapshot(peaks).len()), (None, 0));
}

#[test]
fn a_domain_is_serialized_as_its_numbers() {
    assert_eq!(serde_json::to_string(&Domain::from_iter(1..=3)).unwrap(), "[1,2,3]");
    assert!(serde_json::from_str::<Domain>("[64]").is_err());
}

#[test]
fn minus_zero_becomes_zero() {
    let mut plan = Blueprint::new("zero");
    let least = plan.cell::<Min<f64>>("least");
    let network = plan.start().unwrap();
    network.source("a").tell(least, Min(-0.0)).unwrap();
    assert_eq!(network.read(least).unwrap().0.to_bits(), 0);
}

#[test]
fn a_register_is_ordered_by_clock_and_host_and_not_by_arrival() {
    let write = |at, host, value| Register::new(Timestamp::new(at, host), value);
    let mut register = write(7, "b", 'x');
    assert_eq!(register.merge(&write(7, "a", 'y')), None);
    register.merge(&write(7, "c", 'z'));
    assert_eq!(register.get(), Some(&'z'));
}

#[test]
fn a_clock_that_has_seen_the_future_writes_after_it() {
    let (clock, future) = (Clock::new("a"), Timestamp::new(1 << 62, "z"));
    clock.observe(&future);
    let (first, second) = (clock.now(), clock.now());
    assert!(future < first && first < second);
}
