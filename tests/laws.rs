//! Every lattice of the library obeys the laws, and the checker catches those that do not.

use propnet::lattice::*;
use propnet::laws::proptest::collection::{btree_set, vec};
use propnet::laws::proptest::option;
use propnet::laws::proptest::prelude::*;
use propnet::laws::{Law, check, check_monotone};
use propnet::provenance::trail::{Entry, Version, Write};
use serde::{Deserialize, Serialize};

fn sets() -> impl Strategy<Value = Set<u8>> {
    btree_set(0..6_u8, 0..4).prop_map(Set::from_iter)
}

fn onces() -> impl Strategy<Value = Once<u8>> {
    prop_oneof![5 => (0..3_u8).prop_map(Once::Value), 1 => Just(Once::Contradiction)]
}

fn bounds() -> impl Strategy<Value = f64> {
    let odd = [
        0.0,
        -0.0,
        0.1,
        5e-324,
        -1e-300,
        1e300,
        f64::MAX,
        f64::MIN,
        f64::INFINITY,
        f64::NEG_INFINITY,
    ];
    prop_oneof![(-4..5).prop_map(f64::from), -9.0..9.0, prop::sample::select(odd.to_vec())]
}

fn intervals() -> impl Strategy<Value = Interval> {
    (bounds(), bounds()).prop_map(|(a, b)| Interval::new(a.min(b), a.max(b)))
}

/// The states of three replicas that change, and hear from each other, at random.
fn replicas<L: Lattice + Default>(change: fn(&mut L, &str, u8) -> L) -> impl Strategy<Value = L> {
    vec((0..3_usize, 0..3_usize, 0..8_u8), 0..8).prop_map(move |events| {
        let mut replicas = [(); 3].map(|()| L::default());
        for (writer, hearer, what) in events {
            let delta = change(&mut replicas[writer], ["a", "b", "c"][writer], what);
            replicas[hearer].merge(&delta);
        }
        replicas[0].clone()
    })
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Lattice)]
#[lattice(name = "survey", version = 2)]
struct Survey {
    peak: Max<i8>,
    range: Interval,
    seen: Set<u8>,
    owner: Option<Once<u8>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Lattice)]
struct Pair<A, B>(A, B);

macro_rules! lawful {
    ($($test:ident: $values:expr;)*) => {$(
        #[test]
        fn $test() {
            check($values).unwrap();
        }
    )*};
}

lawful! {
    max_is_lawful: (-5..5_i64).prop_map(Max);
    max_of_text_is_lawful: "[ab]{0,2}".prop_map(Max);
    min_of_floats_is_lawful: bounds().prop_map(Min);
    flag_is_lawful: any::<bool>().prop_map(Flag);
    flags_are_lawful: (0..16_u64).prop_map(|bits| Flags(bits << 60 | bits));
    unit_is_lawful: Just(());
    option_is_lawful: option::of(sets());
    once_is_lawful: onces();
    interval_is_lawful: intervals();
    domain_is_lawful: btree_set(0..5_u8, 0..5).prop_map(Domain::from_iter);
    set_is_lawful: sets();
    map_is_lawful: vec((0..3_u8, intervals()), 0..4).prop_map(Map::from_iter);
    counter_is_lawful: replicas(|counter: &mut Counter, by, n| counter.add(by, i64::from(n) - 4));
    register_is_lawful: (0..3_u64, "[ab]", 0..3_u8).prop_map(|(at, host, n)| Register::new(Timestamp::new(at, &host), n));
    multi_register_is_lawful: replicas(MultiRegister::<u8>::write);
    removable_set_is_lawful: replicas(|set: &mut RemovableSet<u8>, by, n| match n < 5 {
        true => set.insert(by, n % 2),
        false => set.remove(&(n % 2)),
    });
    lexicographic_is_lawful: (0..3_u8, sets()).prop_map(|(rank, value)| Lexicographic { rank, value });
    a_derived_struct_is_lawful: (-2..2_i8, intervals(), sets(), option::of(onces()))
        .prop_map(|(peak, range, seen, owner)| Survey { peak: Max(peak), range, seen, owner });
    a_derived_generic_struct_is_lawful: (sets(), onces()).prop_map(|(a, b)| Pair(a, b));
}

#[test]
fn a_derived_struct_is_named_by_its_declaration_and_its_fields() {
    let fields = "peak: max<i8>, range: interval, seen: set<u8>, owner: option<once<u8>>";
    assert_eq!(signature::<Survey>(), format!("survey{{{fields}}} v2"));
}

#[test]
fn interval_arithmetic_is_monotone() {
    let operations: [fn(Interval, Interval) -> Interval; 4] =
        [|a, b| a + b, |a, b| a - b, |a, b| a * b, |a, b| a / b];
    check_monotone(intervals(), Interval::square).unwrap();
    check_monotone(intervals(), Interval::sqrt).unwrap();
    for operation in operations {
        let operands = (intervals(), intervals()).prop_map(|(a, b)| Pair(a, b));
        check_monotone(operands, |Pair(a, b)| operation(a, b)).unwrap();
    }
}

/// Declares a lattice over a number, from a function that gives the new value and the delta.
macro_rules! suspect {
    ($name:ident($(#[$serde:meta])* $number:ty), $merge:expr) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        struct $name($(#[$serde])* $number);

        impl Lattice for $name {
            fn name() -> String {
                stringify!($name).into()
            }

            fn merge(&mut self, other: &Self) -> Option<Self> {
                let merge: fn($number, $number) -> ($number, $number) = $merge;
                let (new, delta) = merge(self.0, other.0);
                (std::mem::replace(&mut self.0, new) != new).then_some(Self(delta))
            }
        }
    };
}

#[test]
fn an_adding_merge_is_caught_and_shrunk() {
    suspect!(Adding(u32), |a, b| (a + b, b));
    let violation = check((0..1000_u32).prop_map(Adding)).unwrap_err();
    assert_eq!(violation.law(), Law::Idempotent);
    assert_eq!(
        violation.to_string(),
        "idempotence fails for Adding(1): a ⊔ a = Adding(2), but a = Adding(1)"
    );
}

#[test]
fn a_merge_with_a_tolerance_is_caught() {
    suspect!(Tolerant(f64), |a, b| (if b > a + 0.01 { b } else { a }, b));
    assert_eq!(check((0.0..1.0).prop_map(Tolerant)).unwrap_err().law(), Law::Commutative);
}

#[test]
fn an_averaging_merge_is_caught() {
    suspect!(Averaging(u32), |a, b| (a.midpoint(b), b));
    assert_eq!(check((0..100_u32).prop_map(Averaging)).unwrap_err().law(), Law::Associative);
}

#[test]
fn a_delta_that_does_not_give_the_new_value_is_caught() {
    suspect!(Difference(u32), |a, b| (a.max(b), a.abs_diff(b)));
    assert_eq!(check((0..100_u32).prop_map(Difference)).unwrap_err().law(), Law::Delta);
}

#[test]
fn a_value_that_serde_loses_is_caught() {
    suspect!(
        Lossy(
            #[serde(serialize_with = "low_byte")]
            u32
        ),
        |a, b| (a.max(b), b)
    );
    fn low_byte<S: serde::Serializer>(number: &u32, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(*number as u8)
    }
    assert_eq!(check((0..1000_u32).prop_map(Lossy)).unwrap_err().law(), Law::RoundTrip);
}

#[test]
fn a_covers_that_disagrees_with_the_merge_is_caught() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Strict(Max<u8>);

    impl Lattice for Strict {
        fn name() -> String {
            "strict".into()
        }

        fn merge(&mut self, other: &Self) -> Option<Self> {
            self.0.merge(&other.0).map(Self)
        }

        fn covers(&self, other: &Self) -> bool {
            self.0.0 > other.0.0
        }
    }
    assert_eq!(check((0..9_u8).prop_map(|n| Strict(Max(n)))).unwrap_err().law(), Law::Order);
}

#[test]
fn a_false_claim_to_a_total_order_is_caught() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Boastful(Flags);

    impl Lattice for Boastful {
        const TOTALLY_ORDERED: bool = true;

        fn name() -> String {
            "boastful".into()
        }

        fn merge(&mut self, other: &Self) -> Option<Self> {
            self.0.merge(&other.0).map(Self)
        }
    }
    assert_eq!(check((0..9_u64).prop_map(|n| Boastful(Flags(n)))).unwrap_err().law(), Law::Order);
}

#[test]
fn a_propagator_that_is_not_monotone_is_caught() {
    let violation = check_monotone(sets(), |set| set.is_empty().then_some(Flag(true))).unwrap_err();
    assert_eq!(violation.law(), Law::MonotonePropagator);
}

#[test]
fn the_entries_of_a_trail_obey_the_laws() {
    let entries = (0..3_u64, 0..2_u64, any::<bool>()).prop_map(|(time, writer, has_value)| {
        let version: Version = format!("{time:016}-{writer:016x}").parse().unwrap();
        Entry::new(Write::new(version, 1), has_value.then(|| version.to_string().into()))
    });
    check(entries).unwrap();
}
