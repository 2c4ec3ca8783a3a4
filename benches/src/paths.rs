//! Shortest paths from one node of a random graph, while edges come and go.

use std::time::Instant;

use propnet::lattice::Min;
use propnet::{Blueprint, Wait};

use crate::subject::Mode;
use crate::{Result, Times, expect};

const NODES: u64 = 200_000;
const EDGES: u64 = 1_000_000;
const INSERTS: u32 = 1000;
const DELETES: u32 = 100;

pub fn run(mode: Mode) -> Result<Times> {
    let mut random = SplitMix(3);
    let mut edge = |number| {
        let [from, to, length] = [NODES, NODES, 100].map(|bound| (random.next() % bound) as u32);
        (number, (from, to), Min(length + 1))
    };
    let first = Vec::from_iter((0..EDGES).map(&mut edge));
    let later = Vec::from_iter((EDGES..).take(INSERTS as usize).map(edge));

    let started = Instant::now();
    let mut plan = Blueprint::new("paths");
    let edges = plan.table::<(u32, u32), Min<u32>>("edges");
    let distance = plan.table::<u32, Min<u32>>("distance");
    plan.join("extend", distance, edges).on(|node| *node, |(from, _)| *from).into(
        distance,
        |_, (_, to)| *to,
        |(_, so_far), (_, length)| Min(so_far.0 + length.0),
    );
    let (network, traced) = mode.start(plan)?;
    let graph = network.source("graph");
    graph.tell_records(edges, first)?;
    network.source("start").tell(distance.at(0), Min(0))?;
    network.settle().wait()?;
    let mut times = vec![("paths/initial", started.elapsed())];
    let check = |known| {
        let reached = network.snapshot(distance);
        let sum = reached.values().map(|distance| u64::from(distance.0)).sum::<u64>();
        expect("the number and sum of the distances", (reached.len(), sum), known)
    };
    check((198_577, 76_493_704))?;

    let started = Instant::now();
    for record in later {
        graph.tell_records(edges, [record])?;
        network.settle().wait()?;
    }
    times.push(("paths/insert", started.elapsed() / INSERTS));
    check((198_588, 76_468_382))?;

    if let Some(traced) = traced {
        let started = Instant::now();
        for record in (0..EDGES).step_by((EDGES / u64::from(DELETES)) as usize) {
            traced.retract(format!("graph/{record}")).wait()?;
        }
        times.push(("paths/delete", started.elapsed() / DELETES));
        check((198_587, 76_471_488))?;
    }
    Ok(times)
}

/// Vigna's splitmix64.
struct SplitMix(u64);

impl SplitMix {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}
