//! Constraints that run in all directions, contradictions, and search.

use std::collections::BTreeSet;

use propnet::constraints::{all_different, equal, product, related, square, sum};
use propnet::lattice::{Domain, Interval, Once};
use propnet::provenance::{Explanation, TracedNetwork, rewrite};
use propnet::{Blueprint, Cell, Options, Wait};
use propnet_fixtures::public_data;

use crate::commands::{assert_fails, example, on_file, text};

fn start(plan: Blueprint) -> TracedNetwork {
    rewrite(plan).start_with(Options::default().threads(0)).unwrap()
}

fn orders(of: &str) -> Vec<String> {
    let starting_with = |first| {
        orders(&of.replace(first, "")).into_iter().map(move |rest| format!("{first}{rest}"))
    };
    if of.is_empty() { vec![String::new()] } else { of.chars().flat_map(starting_with).collect() }
}

/// Radul and Sussman's building, with the cells for its height, the barometer's, and the fall time.
fn barometer(sources: &str) -> (TracedNetwork, [Cell<Interval>; 3]) {
    let mut plan = Blueprint::new("barometer");
    let [big, big_shadow, small, small_shadow, ratio, time, time_squared, half_g] =
        ["H", "shadow of H", "h", "shadow of h", "ratio", "t", "t²", "g/2"]
            .map(|name| plan.cell(name));
    product(&mut plan, "building", big_shadow, ratio, big);
    product(&mut plan, "barometer", small_shadow, ratio, small);
    plan.propagator("gravity", (), half_g, |()| Interval::new(9.789, 9.832) / 2.0);
    square(&mut plan, "square", time, time_squared);
    product(&mut plan, "fall", half_g, time_squared, big);
    let network = start(plan);
    for source in sources.chars() {
        let readings = match source {
            'S' => vec![(big_shadow, 54.9, 55.1), (small, 0.3, 0.32), (small_shadow, 0.36, 0.37)],
            'L' => vec![(time, 2.9, 3.3)],
            'F' => vec![(time, 2.9, 3.1)],
            'U' => vec![(big, 45.0, 45.0)],
            _ => vec![(big, 46.0, 50.0)],
        };
        for (cell, low, high) in readings {
            network.source(source).tell(cell, Interval::new(low, high)).unwrap();
        }
        network.settle().wait().unwrap();
    }
    (network, [big, small, time])
}

fn because(network: &TracedNetwork, why: &Explanation) -> String {
    BTreeSet::from_iter(network.shrink(why).unwrap()).into_iter().collect()
}

/// The bounds are given as text, and must be right to their last digit.
fn assert_bounds(found: Option<Interval>, bounds: [&str; 2]) {
    let found = found.unwrap();
    for (bound, known) in [found.low(), found.high()].into_iter().zip(bounds) {
        let digits = known.split_once('.').map_or(6, |(_, decimals)| decimals.len());
        assert_eq!(
            format!("{bound:.digits$}").parse::<f64>(),
            known.parse(),
            "{found} is not {bounds:?}"
        );
    }
}

#[test]
fn the_barometer_has_its_known_heights_and_reasons_in_every_order() {
    let known: [(_, &[_], _); 4] = [
        ("S", &[["44.5135", "48.9778"]], "S"),
        ("F", &[["41.163", "47.243"]], "F"),
        ("SLF", &[["44.5135", "47.2428"], ["0.3", "0.318394"], ["3.009123", "3.1"]], "FS"),
        ("SFU", &[["45", "45"], ["0.3", "0.303279"], ["3.025522", "3.032160"]], "U"),
    ];
    for (sources, bounds, reason) in known {
        for order in orders(sources) {
            let (network, cells) = barometer(&order);
            cells
                .iter()
                .zip(bounds)
                .for_each(|(&cell, &bounds)| assert_bounds(network.read(cell), bounds));
            assert_eq!(because(&network, &network.why(cells[0])), reason, "told {order}");
            assert_eq!(network.contradictions(), []);
        }
    }
}

#[test]
fn a_contradiction_names_its_sources_and_goes_with_one_of_them_in_every_order() {
    for order in orders("SFUP") {
        let (network, [big, small, _]) = barometer(&order);
        let [conflict] = &network.contradictions()[..] else {
            panic!("told {order}: {:#?}", network.contradictions())
        };
        assert_eq!(
            (&*conflict.subject.cell, &*because(&network, conflict)),
            ("H", "PU"),
            "told {order}"
        );
        assert_eq!(because(&network, &network.why(small)), "PU");

        network.retract("U").wait().unwrap();
        assert_eq!(network.contradictions(), []);
        assert_bounds(network.read(big), ["46", "47.2428"]);
        assert_bounds(network.read(small), ["0.30054", "0.31839"]);
        assert_eq!(because(&network, &network.why(big)), "FP", "told {order}");
    }
}

#[test]
fn any_one_temperature_gives_the_other_two() {
    let known = [77.0, 25.0, 298.15];
    for told in 0..3 {
        let mut plan = Blueprint::new("scales");
        let scales @ [f, c, k] = ["f", "c", "k"].map(|name| plan.cell(name));
        let [above_freezing, copy] = ["f - 32", "copy"].map(|name| plan.cell(name));
        let [freezing, ratio, zero] =
            [Interval::point(32.0), Interval::point(9.0) / 5.0, Interval::point(273.15)].map(
                |value| {
                    let cell = plan.cell(value.to_string());
                    plan.propagator("constant", (), cell, move |()| value);
                    cell
                },
            );
        sum(&mut plan, "shift", above_freezing, freezing, f);
        product(&mut plan, "scale", c, ratio, above_freezing);
        equal(&mut plan, "same", c, copy);
        sum(&mut plan, "kelvin", copy, zero, k);
        let network = start(plan);
        network.source("one").tell(scales[told], Interval::point(known[told])).unwrap();
        network.settle().wait().unwrap();
        for (scale, known) in scales.into_iter().zip(known) {
            let found = network.read(scale).unwrap();
            assert!(
                found.contains(known) && found.high() - found.low() < 1e-12,
                "{found} for {known}"
            );
        }
    }
}

#[test]
fn a_square_has_two_roots_until_one_is_ruled_out() {
    let mut plan = Blueprint::new("roots");
    let [x, y] = ["x", "y"].map(|name| plan.cell(name));
    square(&mut plan, "square", x, y);
    let network = start(plan);
    for (cell, told, root) in [
        (y, (4.0, 9.0), (-3.0, 3.0)),
        (x, (-9.0, 1.0), (-3.0, -2.0)),
        (y, (-2.0, -1.0), (1.0, 0.0)),
    ] {
        network.source("a").tell(cell, Interval::new(told.0, told.1)).unwrap();
        network.settle().wait().unwrap();
        assert_eq!(network.read(x), Some(Interval::new(root.0, root.1)));
    }
}

#[test]
fn a_network_that_grows_itself_finds_a_root_by_herons_steps() {
    type Number = Cell<Once<f64>>;
    fn heron(plan: &mut Blueprint, step: u32, [x, guess, root]: [Number; 3]) {
        let is_good =
            |x: Once<f64>, guess: Once<f64>| Some((guess.get()?.powi(2) - x.get()?).abs() < 1e-12);
        plan.propagator("done", (x, guess), root, move |(x, guess)| {
            is_good(x, guess).map_or(Some(Once::Contradiction), |good| good.then_some(guess))
        });
        plan.when(
            format!("again {step}"),
            (x, guess),
            move |(x, guess)| is_good(x, guess) != Some(true),
            move |plan| {
                let better = plan.cell(format!("guess {step}"));
                plan.propagator("improve", (x, guess), better, |(x, guess)| match x.get() {
                    Some(x) => guess.map(|guess| (guess + x / guess) / 2.0),
                    None => Once::Contradiction,
                });
                heron(plan, step + 1, [x, better, root]);
            },
        );
    }
    let mut plan = Blueprint::new("heron");
    let cells @ [x, guess, root] = ["x", "guess", "root"].map(|name| plan.cell(name));
    plan.propagator("first guess", (), guess, |()| Once::Value(1.0));
    heron(&mut plan, 0, cells);
    let network = start(plan);
    for (source, square) in [("two", 2.0_f64), ("ten", 10.0)] {
        network.source(source).tell(x, Once::Value(square)).unwrap();
        network.settle().wait().unwrap();
        assert!((network.read(root).unwrap().get().unwrap() - square.sqrt()).abs() < 1e-12);
        assert_eq!(network.why(root).sources(), [source]);
        network.retract(source).wait().unwrap();
    }
}

#[test]
fn five_people_fit_five_floors_in_one_way() {
    let mut plan = Blueprint::new("floors");
    let people @ [_, cooper, fletcher, miller, smith] =
        ["Baker", "Cooper", "Fletcher", "Miller", "Smith"].map(|name| plan.cell(name));
    all_different(&mut plan, "a floor each", &people);
    related(&mut plan, "above", miller, cooper, |miller, cooper| miller > cooper);
    [smith, cooper]
        .into_iter()
        .for_each(|other| related(&mut plan, "apart", fletcher, other, |a, b| a.abs_diff(b) > 1));
    let network = start(plan);
    for (person, floors) in people.into_iter().zip([1..=4, 2..=5, 2..=4, 1..=5, 1..=5]) {
        network.source("puzzle").tell(person, floors.collect()).unwrap();
    }
    assert_eq!(Vec::from_iter(network.search(people).map(Result::unwrap)), [[3, 2, 4, 5, 1]]);
    network.settle().wait().unwrap();
    assert!(network.read(smith).unwrap().count() > 1, "no choice is left behind");
}

#[test]
fn a_search_finds_exactly_what_trying_everything_does() {
    crate::random::for_each_seed(300, |random| {
        let mut plan = Blueprint::new("random");
        let cells = plan.family::<Domain>("x", 5);
        let allowed = |table: u64, a: u8, b: u8| a < 4 && b < 4 && table >> (4 * a + b) & 1 == 1;
        let rules = Vec::from_iter(
            (0..7)
                .map(|_| (random.usize(..2), random.usize(2..5), random.u64(..) | random.u64(..))),
        );
        for &(a, b, table) in &rules {
            related(&mut plan, "rule", cells.at(a), cells.at(b), move |a, b| allowed(table, a, b));
        }
        all_different(&mut plan, "different", &Vec::from_iter(cells.iter().skip(1)));
        let network = start(plan);
        cells.iter().for_each(|cell| network.source("range").tell(cell, (0..4).collect()).unwrap());

        let all = (0..1024_u32)
            .map(|code| Vec::from_iter((0..5).rev().map(|at| (code >> (2 * at) & 3) as u8)));
        let fits = |x: &Vec<u8>| {
            BTreeSet::from_iter(&x[1..]).len() == 4
                && rules.iter().all(|&(a, b, table)| allowed(table, x[a], x[b]))
        };
        let mut found = Vec::from_iter(network.search(cells.iter()).map(Result::unwrap));
        found.sort();
        assert_eq!(found, Vec::from_iter(all.filter(fits)));
    });
}

#[test]
fn a_dead_end_is_not_tried_again_under_other_choices() {
    // The last cell's numbers from 1 on each contradict by themselves, which shows only once chosen.
    let mut plan = Blueprint::new("dead ends");
    let cells = plan.family::<Domain>("x", 6);
    let alarm = plan.cell::<Domain>("alarm");
    plan.propagator("trap", cells.at(5), alarm, |x| {
        (x.count() <= 1 && !x.contains(0)).then_some(Domain::CONTRADICTION)
    });
    let network = start(plan);
    cells.iter().zip([2, 2, 2, 2, 2, 9]).for_each(|(cell, count)| {
        network.source("range").tell(cell, (0..count).collect()).unwrap();
    });

    let mut search = network.search(cells.iter());
    assert_eq!(search.by_ref().count(), 32);
    assert_eq!(
        search.tried(),
        62 + 32 + 8,
        "the tree above it, its 0 under each leaf, and each trap once"
    );
}

#[test]
fn the_sudokus_have_their_known_answers() {
    let Some(file) = public_data("sudoku/puzzles.txt") else { return };
    let puzzles = std::fs::read_to_string(&file).unwrap();
    let known = puzzles.lines().map(|line| match Vec::from_iter(line.split(':'))[1..] {
        ["0", ..] => "none",
        ["1", solution] => solution,
        _ => "many",
    });
    let printed = example("sudoku").arg(&file).output().unwrap().stdout;
    assert_eq!(Vec::from_iter(text(&printed).lines()), Vec::from_iter(known));
    assert_eq!(text(&printed).lines().count(), 43);
}

#[test]
fn a_line_that_is_no_sudoku_is_named() {
    assert_fails(
        on_file("sudoku", "\u{feff}\r\n123\r\n", &[]),
        "error: input.csv, line 2: a puzzle has 81 characters, and this has 3",
    );
    assert_fails(on_file("sudoku", "12x", &[]), "error: input.csv, line 1: character 3 is 'x'");
}
