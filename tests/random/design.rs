//! A random network, as data.

use fastrand::Rng;
use propnet::net::{Grants, Right};

use super::Toy;

const GRANTS: [(Right, &str); 4] = [
    (Right::Read, ""),
    (Right::Write, ""),
    (Right::Read, "#provenance"),
    (Right::Write, "#provenance"),
];

pub const CELLS: usize = 5;
pub const TABLES: usize = 3;
pub const KEYS: u8 = 4;

/// A cell, or one key of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spot {
    Cell(usize),
    Key(usize, u8),
}

impl Spot {
    pub fn all() -> impl Iterator<Item = Self> {
        let keys = (0..TABLES).flat_map(|table| (0..KEYS).map(move |key| Self::Key(table, key)));
        (0..CELLS).map(Self::Cell).chain(keys)
    }

    /// Its position among the cells and then the tables.
    pub fn container(self) -> usize {
        match self {
            Self::Cell(cell) => cell,
            Self::Key(table, _) => CELLS + table,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Shift,
    Threshold,
    Combine,
    Optional,
    Fork,
    Delta,
    Scatter,
    Gather,
    GatherDelta,
    Map,
    Filter,
    Group,
    Join,
}

/// A propagator. Each kind uses some of the cells and tables.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub kind: Kind,
    pub f: u8,
    pub cells: [usize; 3],
    pub tables: [usize; 3],
    /// If set, the rule is grown only once this cell passes.
    pub when: Option<usize>,
    /// The hosts that run it, a bit each.
    pub hosts: u8,
}

impl Rule {
    pub fn rekey(self, a: u8, b: u8) -> u8 {
        (a + b * (self.f % 2) + self.f / 8) / (1 + self.f / 2 % 2) % KEYS
    }

    pub fn on(self, key: u8) -> u8 {
        key % (2 + self.f / 4 % 3)
    }
}

#[derive(Clone, Debug)]
pub struct Design {
    pub hosts: usize,
    pub rules: Vec<Rule>,
    /// The hosts that mirror each cell and then each table, a bit each.
    pub mirrored: [u8; CELLS + TABLES],
    /// The hosts that trace each, and that have each of [`GRANTS`] for it.
    pub traced: [u8; CELLS + TABLES],
    pub granted: [[u8; CELLS + TABLES]; 4],
    /// They connect all the hosts.
    pub links: Vec<[usize; 2]>,
}

impl Design {
    pub fn random(random: &mut Rng, hosts: usize) -> Self {
        use Kind::*;
        const KINDS: [Kind; 16] = [
            Shift,
            Shift,
            Shift,
            Threshold,
            Combine,
            Optional,
            Fork,
            Delta,
            Scatter,
            Gather,
            GatherDelta,
            Map,
            Filter,
            Group,
            Join,
            Join,
        ];
        let some_hosts = |random: &mut Rng| if random.bool() { u8::MAX } else { random.u8(..) };
        let rule = |random: &mut Rng| Rule {
            kind: KINDS[random.usize(..KINDS.len())],
            f: random.u8(..64),
            cells: [(); 3].map(|()| random.usize(..CELLS)),
            tables: [(); 3].map(|()| random.usize(..TABLES)),
            when: (random.u8(..8) == 0).then(|| random.usize(..CELLS)),
            hosts: if hosts == 1 { 1 } else { some_hosts(random) },
        };
        let rules = (0..random.usize(4..16)).map(|_| rule(random)).collect();
        let mut links = Vec::new();
        for host in 1..hosts {
            let parent = random.usize(..host);
            links.extend(
                (0..host)
                    .filter(|&other| other == parent || random.u8(..3) == 0)
                    .map(|other| [other, host]),
            );
        }
        Self {
            hosts,
            rules,
            traced: [u8::MAX; _],
            granted: [[u8::MAX; _]; _],
            mirrored: [(); _].map(|()| some_hosts(random) | some_hosts(random)),
            links,
        }
    }

    /// Takes some grants away, and leaves some cells untraced.
    pub fn restricted(mut self, random: &mut Rng) -> Self {
        let mut most = |draws| (0..draws).fold(0, |hosts, _| hosts | random.u8(..));
        self.traced = [(); _].map(|()| most(2));
        self.granted = [3, 3, 1, 2].map(|draws| [(); _].map(|()| most(draws)));
        self
    }

    /// Three hosts in a line, of which the middle one may not read provenance.
    pub fn with_a_blind_middle(random: &mut Rng) -> Self {
        let mut design = Self { links: vec![[0, 1], [1, 2]], ..Self::random(random, 3) };
        design.granted[2] = [0b101; _];
        design
    }

    pub fn grants(&self) -> Grants {
        let mut grants =
            Grants::none().allow("*", [Right::Tell, Right::Retract, Right::Purge], ["*"]);
        for ((right, part), granted) in GRANTS.into_iter().zip(self.granted) {
            for (container, hosts) in granted.into_iter().enumerate() {
                let name = container
                    .checked_sub(CELLS)
                    .map_or(format!("c{container}{part}"), |table| format!("t{table}{part}"));
                for host in (0..self.hosts).filter(|host| hosts >> host & 1 == 1) {
                    grants = grants.allow(&format!("h{host}"), [right], [&*name]);
                }
            }
        }
        grants
    }

    /// Whether a cell's or table's values go over a link from one host to another.
    pub fn flows(&self, from: usize, to: usize, container: usize) -> bool {
        let [readers, writers, ..] = self.granted.map(|hosts| hosts[container]);
        self.mirrors(from, container)
            && self.mirrors(to, container)
            && writers >> from & readers >> to & 1 == 1
    }

    pub fn rules_of(&self, host: usize) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |rule| rule.hosts >> host & 1 == 1)
    }

    pub fn mirrors(&self, host: usize, container: usize) -> bool {
        self.mirrored[container] >> host & 1 == 1
    }
}

#[derive(Clone, Debug)]
pub struct Tell<L> {
    pub host: usize,
    pub source: String,
    pub spot: Spot,
    pub value: L,
}

impl<L: Toy> Tell<L> {
    pub fn random(random: &mut Rng, hosts: usize) -> Self {
        let spot = match random.bool() {
            true => Spot::Cell(random.usize(..CELLS)),
            false => Spot::Key(random.usize(..TABLES), random.u8(..KEYS)),
        };
        let source = format!("s{}/{}", random.u8(..3), random.u8(..4));
        Self { host: random.usize(..hosts), source, spot, value: L::random(random) }
    }
}
