//! What can be made to go wrong.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use propnet_runtime::Network;
use propnet_runtime::hooks::MemoryDisk;

use super::connection::Route;
use super::{Conditions, Simulation};

impl<N: AsRef<Network>> Simulation<N> {
    /// Changes how all packets travel from now on.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.wire.conditions = conditions;
    }

    /// Drops every packet from one host to another. The way back stays open.
    pub fn cut(&mut self, from: &str, to: &str) {
        self.wire.cuts.insert([self.find(from), self.find(to)]);
    }

    /// Undoes a [`cut`](Self::cut).
    pub fn mend(&mut self, from: &str, to: &str) {
        self.wire.cuts.remove(&[self.find(from), self.find(to)]);
    }

    /// Ends a host's process at once. Its disk keeps what was committed.
    pub fn crash(&mut self, host: &str) {
        let host = self.find(host);
        self.machines[host].run = None;
        self.close_all(host);
    }

    /// Crashes a host, and gives it an empty disk.
    pub fn lose_disk(&mut self, host: &str) {
        self.crash(host);
        let host = self.find(host);
        self.machines[host].disk = MemoryDisk::default();
    }

    /// Starts a host again from its disk. One that is up crashes first.
    pub fn restart(&mut self, host: &str) {
        self.crash(host);
        let host = self.find(host);
        self.machines[host].boot(host, &self.grants);
        let routes = self.routes.iter().enumerate().filter(|(_, route)| route.hosts[0] == host);
        routes.for_each(|(route, _)| self.start_dialling(route));
    }

    /// Moves a host's wall clock by some seconds: forward, or back if they are negative.
    pub fn jump_clock(&mut self, host: &str, seconds: i32) {
        let machine = &self.machines[self.find(host)];
        machine.world.skew.fetch_add(i64::from(seconds) * 1_000_000, Relaxed);
        if let Some((mut node, run)) = machine.node().zip(machine.run.as_ref()) {
            node.check_clock(self.elapsed() - run.started);
        }
    }

    /// Has one host [shut another out](crate::Host::shut_out), if it is up.
    pub fn shut_out(&mut self, by: &str, host: &str) {
        self.machines[self.find(by)].node().into_iter().for_each(|mut node| node.shut_out(host));
    }

    /// Does one of the above at random, but loses no disk and shuts no host out.
    pub fn disturb(&mut self) {
        const DAY: i32 = 24 * 3600;
        let hosts = Vec::from_iter(self.hosts().map(str::to_owned));
        let (host, route, cut, kind) = self.timeline.random(|random| {
            let route = random
                .choice(&self.routes)
                .map(|Route { hosts: [a, b], .. }| if random.bool() { [*a, *b] } else { [*b, *a] });
            let cut = random.choice(&self.wire.cuts).copied();
            (random.choice(&hosts), route, cut, random.u8(..10))
        });
        match (host, kind) {
            (None, _) => {}
            (Some(host), 0) => self.crash(host),
            (Some(host), 1 | 2) => self.restart(host),
            (_, 3) => self.restart_those_down(),
            (_, 4 | 5) => self.wire.cuts.extend(route),
            (_, 6 | 7) => self.wire.cuts.retain(|&other| Some(other) != cut),
            (Some(host), 8) => {
                let seconds = self.timeline.random(|random| random.i32(-DAY..=DAY));
                self.jump_clock(host, seconds);
            }
            _ => {
                let loss = [0.0, 0.0, 0.05, 0.2, 0.5][self.random(5)];
                let slowest = Duration::from_millis([1, 5, 50, 300][self.random(4)]);
                self.set_conditions(Conditions::default().loss(loss).delay(slowest / 20..=slowest));
            }
        }
    }

    /// Mends every cut, starts the hosts that are down, and brings the default conditions back.
    /// Clocks stay as they are.
    pub fn recover(&mut self) {
        self.wire.cuts.clear();
        self.set_conditions(Conditions::default());
        self.restart_those_down();
    }

    fn restart_those_down(&mut self) {
        let down = self.hosts().filter(|host| !self.is_up(host)).map(str::to_owned);
        Vec::from_iter(down).iter().for_each(|host| self.restart(host));
    }
}
