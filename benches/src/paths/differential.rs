//! An iteration that joins the distances with the arranged edges, and keeps each node's least.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use differential_dataflow::VecCollection;
use differential_dataflow::input::{Input, InputSession};
use differential_dataflow::operators::iterate::Variable;
use differential_dataflow::trace::implementations::{ValBuilder, ValSpine};
use timely::dataflow::ProbeHandle;
use timely::order::Product;
use timely::worker::Worker;

use super::{DELETES, Edge, Graph, INSERTS, ROOT};
use crate::Result;
use crate::outcome::{Checksum, Figure, Outcome};

// Every update holds these, so narrow ones save both memory and time.
type Time = u32;
type Diff = i32;

type Collection<'scope, D> = VecCollection<'scope, Time, D, Diff>;

/// The output is a stream of changes, and adding them up costs less than keeping them would.
#[derive(Default)]
struct Totals {
    count: AtomicI64,
    sum: AtomicI64,
}

impl Totals {
    fn add(&self, changes: &[(u32, Time, Diff)]) {
        let count = changes.iter().map(|&(_, _, diff)| i64::from(diff));
        let sum = changes.iter().map(|&(distance, _, diff)| i64::from(distance) * i64::from(diff));
        self.count.fetch_add(count.sum(), Relaxed);
        self.sum.fetch_add(sum.sum(), Relaxed);
    }

    fn checksum(&self) -> Checksum {
        let [count, sum] =
            [&self.count, &self.sum].map(|total| total.load(Relaxed).cast_unsigned());
        Checksum { count, sum }
    }
}

pub fn run(graph: Graph, workers: Option<usize>) -> Result<Outcome> {
    let config = match workers.unwrap_or(thread::available_parallelism()?.get()) {
        1 => timely::Config::thread(),
        workers => timely::Config::process(workers),
    };
    let (totals, started) = (Arc::default(), Instant::now());
    let workers = timely::execute(config, move |worker| work(worker, &graph, &totals, started))?;
    Ok(workers.join().swap_remove(0)?)
}

/// A probe waits for all the workers, so each one's outcome covers the whole computation.
fn work(worker: &mut Worker, graph: &Graph, totals: &Arc<Totals>, started: Instant) -> Outcome {
    let (index, peers, probe) = (worker.index(), worker.peers(), ProbeHandle::new());
    let mut input = worker.dataflow(|scope| {
        let (input, edges) = scope.new_collection();
        let (mut root, roots) = scope.new_collection();
        if index == 0 {
            root.update((ROOT, 0), 1);
        }
        let totals = Arc::clone(totals);
        distances(edges, roots)
            .inspect_batch(move |_, changes| totals.add(changes))
            .probe_with(&probe);
        input
    });
    let mut settle = |input: &mut InputSession<Time, Edge, Diff>| {
        input.advance_to(input.time() + 1);
        input.flush();
        worker.step_while(|| probe.less_than(input.time()));
    };

    for &edge in graph.edges.iter().skip(index).step_by(peers) {
        input.update(edge, 1);
    }
    settle(&mut input);
    let mut outcome = Outcome::of(Figure::Initial, started.elapsed(), || totals.checksum());

    let mut change = |edge, diff| {
        if index == 0 {
            input.update(edge, diff);
        }
        settle(&mut input);
    };
    let started = Instant::now();
    graph.inserts.iter().for_each(|&edge| change(edge, 1));
    outcome.record(Figure::Insert, started.elapsed() / INSERTS, || totals.checksum());

    let started = Instant::now();
    graph.deletes.iter().for_each(|&at| change(graph.edges[at], -1));
    outcome.record(Figure::Delete, started.elapsed() / DELETES, || totals.checksum());
    outcome
}

fn distances<'scope>(
    edges: Collection<'scope, Edge>,
    roots: Collection<'scope, (u32, u32)>,
) -> Collection<'scope, u32> {
    let outer = edges.scope();
    let edges = edges.map(|(from, to, length)| (from, (to, length))).arrange_by_key();
    outer.iterative::<Time, _, _>(|inner| {
        // The offers go round the loop, so that the join can share the reduction's arrangement.
        let (variable, offers) = Variable::new(inner, Product::new(0, 1));
        let least = offers
            .concat(roots.enter(inner))
            .reduce_abelian::<_, ValBuilder<_, _, _, _>, ValSpine<u32, u32, _, Diff>>(
                "least",
                |_, sorted, least| least.push((*sorted[0].0, 1)),
            );
        let extend =
            |_: &u32, so_far: &u32, &(to, length): &(u32, u32)| Some((to, so_far + length));
        variable.set(least.clone().join_core(edges.enter(inner), extend));
        least.as_collection(|_, &distance| distance).leave(outer)
    })
}
