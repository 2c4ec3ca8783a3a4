//! Tells, retractions, restores and broken links in any order, on random networks over 1 to 4 hosts.

use fastrand::Rng;
use propnet::provenance::Ruling;

use crate::random::{Cluster, Design, Spot, Tell, Toy, believed, for_each_seed, with_any_toy};

#[test]
fn every_schedule_ends_as_a_fresh_run_on_the_sources_believed() {
    fn property<L: Toy>(random: &mut Rng) {
        let hosts = random.usize(1..=4);
        schedule::<L>(Design::random(random, hosts), random);
    }
    for_each_seed(5000, with_any_toy!(property));
}

#[test]
fn so_does_every_schedule_with_random_grants_and_untraced_cells() {
    fn property<L: Toy>(random: &mut Rng) {
        let design = match random.usize(..=4) {
            0 => Design::with_a_blind_middle(random),
            hosts => Design::random(random, hosts).restricted(random),
        };
        schedule::<L>(design, random);
    }
    for_each_seed(5000, with_any_toy!(property));
}

fn schedule<L: Toy>(design: Design, random: &mut Rng) {
    let hosts = design.hosts;
    let mut run = Run { cluster: Cluster::<L>::new(&design), design, tells: Vec::new() };
    // How much happens between two events, and whether derivations are ever collected.
    let (pace, collects) = ([3, 15, 80][random.usize(..3)], random.u8(..5) == 0);
    for _ in 0..random.usize(1..=3) {
        for _ in 0..random.usize(4..24) {
            let host = random.usize(..hosts);
            match random.u8(..20) {
                0..9 => run.tell(Tell::random(random, hosts)),
                9..13 => run.retract(host, &run.any_source(random)),
                13..15 => {
                    _ = run.cluster.hosts[host]
                        .network
                        .restore(run.any_source(random))
                        .detach()
                        .unwrap();
                }
                17 => run.undo(host, random),
                15 | 16 if collects => run.force_collection(host),
                _ => run.cluster.toggle_link(random),
            }
            (0..random.usize(..pace)).for_each(|_| run.cluster.step(random));
            run.assert_sound(random.usize(..hosts));
        }
        run.cluster.settle(random);
        run.assert_complete();
    }
}

struct Run<L> {
    design: Design,
    cluster: Cluster<L>,
    tells: Vec<Tell<L>>,
}

impl<L: Toy> Run<L> {
    fn tell(&mut self, tell: Tell<L>) {
        let host = &self.cluster.hosts[tell.host];
        host.handles.tell(&host.network, &tell);
        self.tells.push(tell);
    }

    /// Mostly one that has told something, sometimes a prefix, and sometimes one that is yet to.
    fn any_source(&self, random: &mut Rng) -> String {
        let told = random.choice(&self.tells).filter(|_| random.u8(..6) > 0);
        let source =
            told.map_or_else(|| Tell::<L>::random(random, 1).source, |tell| tell.source.clone());
        if random.u8(..4) == 0 { source[..2].to_owned() } else { source }
    }

    /// Retracts a source, and checks that this is local: what `impact` does not name stays as it is.
    fn retract(&self, number: usize, source: &str) {
        let host = &self.cluster.hosts[number];
        let (before, impact) =
            (host.handles.state(&host.network), host.network.impact(source).unwrap());
        host.network.retract(source).detach().unwrap();
        let after = host.handles.state(&host.network);
        for spot in Spot::all().filter(|spot| before.get(spot) != after.get(spot)) {
            let name = match spot {
                Spot::Cell(cell) => (format!("c{cell}"), None),
                Spot::Key(table, key) => (format!("t{table}"), Some(key.to_string())),
            };
            let named = impact
                .elements
                .iter()
                .any(|found| (found.cell.to_string(), found.key.clone()) == name);
            assert!(named, "{spot:?} changed, but the impact of {source} was {impact:?}");
        }
        host.handles.assert_views(&host.network, &after);
        self.assert_sound(number);
    }

    fn undo(&self, host: usize, random: &mut Rng) {
        let network = &self.cluster.hosts[host].network;
        if let Some(ruling) = random.choice(network.rulings()).filter(Ruling::is_retraction) {
            network.undo(&ruling).detach().unwrap();
        }
    }

    fn force_collection(&self, host: usize) {
        let host = &self.cluster.hosts[host];
        host.handles.force_collection(&host.network);
    }

    /// A host shows nothing beyond what follows from the sources that it believes.
    fn assert_sound(&self, number: usize) {
        let host = &self.cluster.hosts[number];
        let most = &self.design.settled(believed(&self.tells, &host.network.rulings()))[number];
        for (spot, value) in host.handles.state(&host.network) {
            let why = || host.handles.why(&host.network, spot);
            assert!(
                most.get(&spot).is_some_and(|most| most.covers(&value)),
                "unfounded on h{number}:\n{}",
                why()
            );
        }
    }

    fn assert_complete(&self) {
        let rulings = self.cluster.hosts[0].network.rulings();
        let expected = self.design.settled(believed(&self.tells, &rulings));
        for (number, (host, expected)) in self.cluster.hosts.iter().zip(&expected).enumerate() {
            assert_eq!(host.network.rulings(), rulings);
            assert_eq!(host.handles.state(&host.network), *expected, "on h{number}");
            host.handles.assert_views(&host.network, expected);
        }
    }
}
