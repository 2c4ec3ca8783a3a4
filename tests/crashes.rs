//! Random networks on simulated hosts that crash, lose their disks and lose their packets, with
//! tells and rulings throughout.

use std::time::Duration;

use fastrand::Rng;
use propnet::net::simulation::{Simulation, Task};
use propnet::provenance::{RetractError, Ruling, TracedNetwork};

use crate::random::{Design, Handles, State, Tell, Toy, believed, for_each_seed, with_any_toy};

#[test]
fn hosts_agree_on_all_that_was_acknowledged_and_on_nothing_that_was_retracted() {
    fn property<L: Toy>(random: &mut Rng) {
        Run::<L>::new(random).play(random);
    }
    for_each_seed(1000, with_any_toy!(property));
}

#[test]
fn a_seed_gives_the_same_run_each_time() {
    fn property<L: Toy>(random: &mut Rng) {
        let [first, second] = [random.u64(..); 2].map(|seed| {
            let mut random = Rng::with_seed(seed);
            let mut run = Run::<L>::new(&mut random);
            run.play(&mut random);
            (run.sim.elapsed(), run.sim.bytes_sent(), run.states(), run.network(0).rulings())
        });
        assert_eq!(first, second);
    }
    for_each_seed(100, with_any_toy!(property));
}

/// Something that was asked of a host, and how many lost disks it may outlast once it is acknowledged.
struct Promise<T> {
    what: T,
    host: usize,
    /// It gives whether the host has acknowledged.
    task: Task<bool>,
    is_acknowledged: bool,
    /// How many hosts must still keep it.
    copies: usize,
    is_replicated: bool,
}

impl<T> Promise<T> {
    fn new(what: T, host: usize, task: Task<bool>, copies: usize) -> Self {
        Self { what, host, task, is_acknowledged: false, copies, is_replicated: copies > 1 }
    }

    fn lose_disk(&mut self, host: usize) {
        self.copies =
            self.copies.saturating_sub(usize::from(self.is_replicated || self.host == host));
    }

    fn is_acknowledged(&mut self) -> bool {
        self.is_acknowledged |= self.task.take() == Some(true);
        self.is_acknowledged
    }

    fn holds(&mut self) -> Option<&T> {
        (self.is_acknowledged() && self.copies > 0).then_some(&self.what)
    }
}

struct Run<L> {
    design: Design,
    /// Whether every host has every grant and traces every cell.
    is_open: bool,
    collects: bool,
    sim: Simulation<TracedNetwork>,
    handles: Vec<Handles<L>>,
    tells: Vec<Tell<L>>,
    writes: Vec<Promise<Tell<L>>>,
    rulings: Vec<Promise<Vec<Ruling>>>,
}

fn name(host: usize) -> String {
    format!("h{host}")
}

impl<L: Toy> Run<L> {
    fn new(random: &mut Rng) -> Self {
        let (hosts, is_open) = (random.usize(1..=5), random.u8(..3) > 0);
        let design = Design::random(random, hosts);
        let design = if is_open { design } else { design.restricted(random) };
        let mut sim = Simulation::with_grants(random.u64(..), design.grants());
        for host in 0..hosts {
            let (design, has_history) = (design.clone(), random.u8(..4) == 0);
            sim.add_host(&name(host), move |options| {
                let (plan, handles) = design.blueprint::<L>(host);
                let tracing = design.tracing(host, &handles);
                let tracing = if has_history { tracing.with_history() } else { tracing };
                tracing.rewrite(plan).start_with(options)
            });
        }
        for &[a, b] in &design.links {
            let ways = [&[[a, b]][..], &[[b, a]], &[[a, b], [b, a]]];
            ways[random.usize(..3)].iter().for_each(|&[a, b]| sim.link(&name(a), &name(b)));
        }
        Self {
            handles: (0..hosts).map(|host| design.blueprint(host).1).collect(),
            collects: random.u8(..16) == 0,
            design,
            is_open,
            sim,
            tells: Vec::new(),
            writes: Vec::new(),
            rulings: Vec::new(),
        }
    }

    fn play(&mut self, random: &mut Rng) {
        let pace = Duration::from_millis([2, 20, 200][random.usize(..3)]);
        for _ in 0..random.usize(1..=3) {
            for _ in 0..random.usize(8..32) {
                self.act(random.usize(..self.design.hosts), random);
                let long = if random.u8(..40) == 0 { 15.0 } else { 0.0 };
                self.sim.run_for(pace.mul_f64(random.f64()) + Duration::from_secs_f64(long));
                self.assert_sound(random.usize(..self.design.hosts));
            }
            self.sim.recover();
            self.sim.settle().unwrap();
            self.assert_settled();
        }
    }

    fn act(&mut self, host: usize, random: &mut Rng) {
        match random.u8(..40) {
            0 => self.lose_disk(host),
            1..12 => self.sim.disturb(),
            _ if !self.sim.is_up(&name(host)) => self.sim.restart(&name(host)),
            12..20 => self.rule(host, random),
            20..24 if self.collects => self.handles[host].force_collection(self.network(host)),
            _ => self.tell(Tell { host, ..Tell::random(random, 1) }, random),
        }
    }

    fn lose_disk(&mut self, host: usize) {
        self.sim.lose_disk(&name(host));
        self.writes.iter_mut().for_each(|write| write.lose_disk(host));
        self.rulings.iter_mut().for_each(|rulings| rulings.lose_disk(host));
    }

    /// The worst moment for all hosts to crash is just as the last write is acknowledged.
    fn cut_the_power(&mut self) {
        for _ in 0..200 {
            if self.writes.last_mut().is_some_and(Promise::is_acknowledged) {
                break;
            }
            self.sim.run_for(Duration::from_micros(500));
        }
        (0..self.design.hosts).for_each(|host| self.sim.crash(&name(host)));
        if let Some(&Promise { host, is_replicated: true, .. }) = self.writes.last() {
            self.lose_disk(host);
        }
        self.sim.recover();
    }

    fn tell(&mut self, tell: Tell<L>, random: &mut Rng) {
        let host = tell.host;
        let is_replicable = self.is_open && self.design.mirrors(host, tell.spot.container());
        let copies = if is_replicable { random.usize(1..=3) } else { 1 };
        let receipt = self.handles[host].tell_on_hosts(self.network(host), &tell, copies);
        let receipt = receipt.within(Duration::from_secs(3));
        let task = self.sim.spawn(&name(host), async { receipt.await.is_ok() });
        self.tells.push(tell.clone());
        self.writes.push(Promise::new(tell, host, task, copies));
        if random.u8(..12) == 0 {
            self.cut_the_power();
        }
    }

    fn rule(&mut self, host: usize, random: &mut Rng) {
        let network = self.network(host).clone();
        let told = random.choice(&self.tells).filter(|_| random.u8(..6) > 0);
        let source = told.map_or("s0/0", |tell| &tell.source);
        let source = if random.u8(..4) == 0 { &source[..2] } else { source };
        let earlier = random.choice(network.rulings()).filter(Ruling::is_retraction);
        let ruling = match (random.u8(..8), &earlier) {
            (0, Some(earlier)) => network.undo(earlier),
            (1, Some(earlier)) => network.purge(earlier.source()),
            (2 | 3, _) => network.restore(source),
            _ => network.retract(source),
        };
        match ruling.detach() {
            Ok(_) | Err(RetractError::NotRetracted(_) | RetractError::Purged(_)) => {}
            Err(error) => panic!("{error}"),
        }
        let applied = network.rulings();
        let task = self.sim.spawn(&name(host), async move { network.saved().await.is_ok() });
        self.rulings.push(Promise::new(applied, host, task, 1));
        if random.u8(..6) == 0 {
            self.sim.run_for(Duration::from_micros(random.u64(..12_000)));
            self.sim.restart(&name(host));
        }
    }

    fn network(&self, host: usize) -> &TracedNetwork {
        self.sim.network(&name(host))
    }

    fn states(&self) -> Vec<State<L>> {
        (0..self.design.hosts).map(|host| self.handles[host].state(self.network(host))).collect()
    }

    /// A host remembers the rulings that it has saved, and shows nothing that they have taken back.
    fn assert_sound(&mut self, host: usize) {
        if !self.sim.is_up(&name(host)) {
            return;
        }
        let rulings = self.network(host).rulings();
        let saved = self.rulings.iter_mut().filter(|saved| saved.host == host);
        for ruling in saved.filter_map(Promise::holds).flatten() {
            assert!(rulings.contains(ruling), "h{host} has lost {ruling:?}");
        }
        let (network, handles) = (self.network(host), &self.handles[host]);
        let most = &self.design.settled(believed(&self.tells, &rulings))[host];
        for (spot, value) in handles.state(network) {
            let is_founded = most.get(&spot).is_some_and(|most| most.covers(&value));
            assert!(is_founded, "unfounded on h{host}:\n{}", handles.why(network, spot));
        }
    }

    fn assert_settled(&mut self) {
        let (states, rulings) = (self.states(), self.network(0).rulings());
        let shown = states.iter().enumerate().flat_map(|(host, state)| {
            let tell = move |(&spot, value): (_, &L)| Tell {
                host,
                source: String::new(),
                spot,
                value: value.clone(),
            };
            state.iter().map(tell)
        });
        assert_eq!(self.design.settled(&Vec::from_iter(shown)), states, "the hosts have diverged");

        let kept = Vec::from_iter(self.writes.iter_mut().filter_map(Promise::holds).cloned());
        let least = self.design.settled(believed(&kept, &rulings));
        for (host, (state, least)) in states.iter().zip(least).enumerate() {
            assert_eq!(self.network(host).rulings(), rulings);
            self.assert_sound(host);
            for (spot, value) in least {
                let found = state.get(&spot);
                let is_there = found.is_some_and(|found| found.covers(&value));
                assert!(is_there, "h{host} has {found:?} at {spot:?}, and has lost {value:?}");
            }
            self.handles[host].assert_views(self.network(host), state);
            self.assert_explained(host, state);
        }
    }

    /// The sources that an explanation names give its value, however often its host has restarted.
    fn assert_explained(&self, host: usize, state: &State<L>) {
        for (&spot, value) in state.iter().filter(|_| self.is_open) {
            let why = self.handles[host].why(self.network(host), spot);
            let sources = why.sources();
            let named = self.tells.iter().filter(|tell| sources.contains(&&*tell.source));
            let replayed = self.design.settled(named).swap_remove(host).remove(&spot);
            assert!(
                replayed.is_some_and(|replayed| replayed.covers(value)),
                "not sufficient:\n{why}"
            );
        }
    }
}
