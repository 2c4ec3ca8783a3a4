//! A design as a real blueprint.

use std::collections::BTreeMap;

use propnet::hooks::CellId;
use propnet::lattice::Max;
use propnet::net::Mirror;
use propnet::provenance::{Explanation, TracedNetwork, Tracing};
use propnet::{Blueprint, Cell, KeyedView, Network, Receipt, Table, View};

use super::design::{CELLS, Design, KEYS, Kind, Rule, Spot, TABLES, Tell};
use super::{State, Toy};

#[derive(Clone)]
pub struct Handles<L> {
    cells: [Cell<L>; CELLS],
    tables: [Table<u8, L>; TABLES],
    /// The weights of the first table, by odd and even keys.
    pub sums: KeyedView<u8, i128>,
    /// The first cell's weight, less those sums.
    pub balance: View<i128>,
    ballast: Table<(), Max<u32>>,
}

impl Design {
    pub fn tracing<L: Toy>(&self, host: usize, handles: &Handles<L>) -> Tracing {
        let all =
            handles.cells.map(CellId::from).into_iter().chain(handles.tables.map(CellId::from));
        let traced = all.zip(self.traced).filter(|(_, hosts)| hosts >> host & 1 == 1);
        match self.traced == [u8::MAX; _] {
            true => Tracing::default(),
            false => traced.fold(Tracing::default().only(handles.ballast), |tracing, (cell, _)| {
                tracing.only(cell)
            }),
        }
    }

    pub fn blueprint<L: Toy>(&self, host: usize) -> (Blueprint, Handles<L>) {
        let mut plan = Blueprint::new("random");
        let cells: [Cell<L>; _] = std::array::from_fn(|cell| plan.cell(format!("c{cell}")));
        let tables: [Table<u8, L>; _] =
            std::array::from_fn(|table| plan.table(format!("t{table}")));
        (0..CELLS).filter(|&at| self.mirrors(host, at)).for_each(|at| plan.mirror(cells[at]));
        (0..TABLES)
            .filter(|at| self.mirrors(host, CELLS + at))
            .for_each(|at| plan.mirror(tables[at]));

        let sums = plan.sum("sums", tables[0], |key| key % 2, |_, value| value.weight());
        let balance = plan
            .view("balance", (cells[0].optional(), sums), |(first, sums)| balance(first, &sums));
        let handles = Handles { cells, tables, sums, balance, ballast: plan.table("ballast") };
        for (number, &rule) in self.rules_of(host).enumerate() {
            let handles = handles.clone();
            match rule.when {
                None => handles.add(&mut plan, rule),
                Some(cell) => {
                    let passes = move |value: L| value.passes(rule.f);
                    plan.when(format!("when{number}"), cells[cell], passes, move |plan| {
                        handles.add(plan, rule);
                    });
                }
            }
        }
        (plan, handles)
    }
}

fn balance<L: Toy>(first: Option<L>, sums: &BTreeMap<u8, i128>) -> i128 {
    first.map_or(100, |value| value.weight().into()) - sums.values().sum::<i128>()
}

fn merge_all<L: Toy>(values: impl IntoIterator<Item = L>) -> Option<L> {
    values.into_iter().reduce(|mut all, value| {
        all.merge(&value);
        all
    })
}

impl<L: Toy> Handles<L> {
    fn add(&self, plan: &mut Blueprint, rule: Rule) {
        let (name, f) = (format!("{:?}", rule.kind), rule.f);
        let [a, b, c] = rule.cells.map(|cell| self.cells[cell]);
        let [left, right, into] = rule.tables.map(|table| self.tables[table]);
        match rule.kind {
            Kind::Shift => plan.propagator(name, a, c, move |a| a.shift(f)),
            Kind::Threshold => plan.propagator(name, a, c, move |a| a.passes(f).then_some(a)),
            Kind::Combine => plan.propagator(name, (a, b), c, move |(a, b)| a.combine(&b, f)),
            Kind::Optional => plan.propagator(name, (a, b.optional()), c, move |(a, b)| {
                merge_all(b.map(|b| a.combine(&b, f)).into_iter().chain([a.shift(f)]))
            }),
            Kind::Fork => plan.propagator(name, a, (b, c), move |a| (a.shift(f), a.shift(f / 4))),
            Kind::Delta => plan.on_delta(name, a, c, move |new| new.shift(f)),
            Kind::Scatter => {
                plan.propagator(name, a, into, move |a| {
                    [(f / 8 % KEYS, a.shift(f)), (f % KEYS, a)]
                });
            }
            Kind::Gather => plan
                .propagator(name, left, c, move |all| merge_all(all.values().map(|v| v.shift(f)))),
            Kind::GatherDelta => {
                plan.on_delta(name, left, c, move |new| {
                    merge_all(new.iter().map(|(_, v)| v.shift(f)))
                });
            }
            Kind::Map => plan.map(name, left, into, move |_, value| value.shift(f)),
            Kind::Filter => plan.filter(name, left, into, move |_, value| value.passes(f)),
            Kind::Group => {
                plan.group(
                    name,
                    left,
                    into,
                    move |&key| rule.rekey(key, 0),
                    move |_, v| v.shift(f),
                );
            }
            Kind::Join => plan
                .join(name, left, right)
                .on(move |&i| rule.on(i), move |&j| rule.on(j))
                .filter_into(
                    into,
                    move |&i, &j| Some(rule.rekey(i, j)),
                    move |(_, x), (_, y)| (f < 48 || y.passes(f)).then(|| x.combine(y, f)),
                ),
        }
    }

    pub fn tell(&self, network: &Network, Tell { source, spot, value, .. }: &Tell<L>) {
        let (source, value) = (network.source(source), value.clone());
        match *spot {
            Spot::Cell(cell) => source.tell(self.cells[cell], value).unwrap(),
            Spot::Key(table, key) => source.tell(self.tables[table].at(key), value).unwrap(),
        }
    }

    pub fn tell_on_hosts(&self, network: &Network, tell: &Tell<L>, hosts: usize) -> Receipt {
        let (source, value) = (network.source(&tell.source).on_hosts(hosts), tell.value.clone());
        match tell.spot {
            Spot::Cell(cell) => source.tell(self.cells[cell], value).unwrap(),
            Spot::Key(table, key) => source.tell(self.tables[table].at(key), value).unwrap(),
        }
    }

    /// Tells enough that the host drops the derivations it has no use for.
    pub fn force_collection(&self, network: &Network) {
        network.source("ballast").tell_all(self.ballast, (0..4500).map(|n| ((), Max(n)))).unwrap();
    }

    pub fn state(&self, network: &Network) -> State<L> {
        let read = |spot| match spot {
            Spot::Cell(cell) => network.read(self.cells[cell]),
            Spot::Key(table, key) => network.read(self.tables[table].at(key)),
        };
        Spot::all().filter_map(|spot| Some((spot, read(spot)?))).collect()
    }

    pub fn why(&self, network: &TracedNetwork, spot: Spot) -> Explanation {
        match spot {
            Spot::Cell(cell) => network.why(self.cells[cell]),
            Spot::Key(table, key) => network.why(self.tables[table].at(key)),
        }
    }

    /// Checks that the views show what follows from `state`.
    pub fn assert_views(&self, network: &Network, state: &State<L>) {
        let mut sums = BTreeMap::new();
        for key in 0..KEYS {
            if let Some(value) = state.get(&Spot::Key(0, key)) {
                *sums.entry(key % 2).or_default() += i128::from(value.weight());
            }
        }
        assert_eq!(network.snapshot(self.sums), sums);
        assert_eq!(
            network.read(self.balance),
            Some(balance(state.get(&Spot::Cell(0)).cloned(), &sums))
        );
    }
}
