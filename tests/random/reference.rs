//! What a design must settle to, found by applying every rule until nothing changes.

use std::collections::BTreeMap;

use propnet::provenance::Ruling;

use super::design::{Design, KEYS, Kind, Rule, Spot, Tell};
use super::toy::Toy;

/// One host's cells and tables.
pub type State<L> = BTreeMap<Spot, L>;

impl Design {
    pub fn settled<'a, L: Toy>(
        &self,
        tells: impl IntoIterator<Item = &'a Tell<L>>,
    ) -> Vec<State<L>> {
        let mut states = vec![State::new(); self.hosts];
        let mut writes = Vec::from_iter(
            tells.into_iter().map(|tell| (tell.host, tell.spot, tell.value.clone())),
        );
        loop {
            let before = states.clone();
            for (host, spot, value) in writes.drain(..) {
                states[host].entry(spot).or_insert_with(|| value.clone()).merge(&value);
            }
            if states == before {
                return states;
            }
            for (host, state) in states.iter().enumerate() {
                let derived =
                    self.rules_of(host).flat_map(|rule| rule.apply(state).unwrap_or_default());
                writes.extend(derived.map(|(spot, value)| (host, spot, value)));
            }
            for (from, to) in self.links.iter().flat_map(|&[a, b]| [(a, b), (b, a)]) {
                let shared = |spot: &Spot| self.flows(from, to, spot.container());
                let copies = states[from].iter().filter(|(spot, _)| shared(spot));
                writes.extend(copies.map(|(spot, value)| (to, *spot, value.clone())));
            }
        }
    }
}

impl Rule {
    fn apply<L: Toy>(&self, state: &State<L>) -> Option<Vec<(Spot, L)>> {
        let Self { kind, f, cells: [a, b, c], tables: [left, right, into], when, .. } = *self;
        let cell = |cell| state.get(&Spot::Cell(cell));
        let rows = |table| {
            (0..KEYS).filter_map(move |key| Some((key, state.get(&Spot::Key(table, key))?)))
        };
        let (out, at) = (Spot::Cell(c), |key| Spot::Key(into, key));
        if let Some(when) = when {
            cell(when).filter(|value| value.passes(f))?;
        }
        Some(match kind {
            Kind::Shift | Kind::Delta => vec![(out, cell(a)?.shift(f))],
            Kind::Threshold => vec![(out, cell(a).filter(|value| value.passes(f))?.clone())],
            Kind::Combine => vec![(out, cell(a)?.combine(cell(b)?, f))],
            Kind::Optional => {
                let first = cell(a)?;
                let more = cell(b).map(|second| (out, first.combine(second, f)));
                more.into_iter().chain([(out, first.shift(f))]).collect()
            }
            Kind::Fork => vec![(Spot::Cell(b), cell(a)?.shift(f)), (out, cell(a)?.shift(f / 4))],
            Kind::Scatter => {
                vec![(at(f % KEYS), cell(a)?.clone()), (at(f / 8 % KEYS), cell(a)?.shift(f))]
            }
            Kind::Gather | Kind::GatherDelta => {
                rows(left).map(|(_, value)| (out, value.shift(f))).collect()
            }
            Kind::Map => rows(left).map(|(key, value)| (at(key), value.shift(f))).collect(),
            Kind::Filter => rows(left)
                .filter(|(_, value)| value.passes(f))
                .map(|(key, value)| (at(key), value.clone()))
                .collect(),
            Kind::Group => {
                rows(left).map(|(key, value)| (at(self.rekey(key, 0)), value.shift(f))).collect()
            }
            Kind::Join => (rows(left).flat_map(|one| rows(right).map(move |other| (one, other))))
                .filter(|((i, _), (j, y))| self.on(*i) == self.on(*j) && (f < 48 || y.passes(f)))
                .map(|((i, x), (j, y))| (at(self.rekey(i, j)), x.combine(y, f)))
                .collect(),
        })
    }
}

/// The tells whose sources stand after these rulings.
pub fn believed<'a, L>(tells: &'a [Tell<L>], rulings: &[Ruling]) -> Vec<&'a Tell<L>> {
    let undone = Vec::from_iter(rulings.iter().filter_map(Ruling::undoes));
    let counts = |ruling: &&Ruling| ruling.undoes().is_none() && !undone.contains(&ruling.id());
    let rulings = Vec::from_iter(rulings.iter().filter(counts));
    let stands = |tell: &&Tell<L>| {
        let covers = |ruling: &&Ruling| {
            format!("{}/", tell.source).starts_with(&format!("{}/", ruling.source()))
        };
        let mut covering = rulings.iter().copied().filter(covers);
        !covering.clone().any(Ruling::is_purge)
            && covering.next_back().is_none_or(|latest| !latest.is_retraction())
    };
    tells.iter().filter(stands).collect()
}
