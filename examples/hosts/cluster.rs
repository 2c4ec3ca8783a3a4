//! The command's side: linking the hosts, asking them, and mending what a death has undone.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::net::SocketAddr;

use propnet::net::Authority;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::process::{Interruption, Processes};
use super::{Order, Program, Result, Why};

/// Hosts that are each linked to the first and to the one before. They end when this is dropped.
pub struct Cluster<P> {
    processes: Processes,
    /// Where each host listens, once it has been told whom to dial.
    addresses: Vec<Option<SocketAddr>>,
    /// Whether the hosts have settled, with every retraction, since one was last started.
    is_whole: bool,
    /// Each source that has been taken back, and the host that did it.
    retractions: Vec<(String, usize)>,
    program: PhantomData<P>,
}

/// What the hosts did. It displays as the first lines of a summary.
#[derive(Serialize)]
pub struct Run {
    hosts: usize,
    /// Whether every host reported the same results.
    pub agree: bool,
    #[serde(skip)]
    names: Vec<String>,
    #[serde(skip)]
    retractions: Vec<String>,
}

impl Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.retractions.iter().try_for_each(|retraction| writeln!(f, "{retraction}"))?;
        match &self.names[..] {
            [] => Ok(()),
            [only] => writeln!(f, "One host ran: {only}."),
            names if self.agree => {
                writeln!(f, "All {} hosts agree: {}.", self.hosts, names.join(", "))
            }
            names => writeln!(f, "The hosts DO NOT agree: {}.", names.join(", ")),
        }
    }
}

impl<P: Program> Cluster<P> {
    /// Starts a host for each name and part. They settle before they answer anything.
    pub fn start(parts: impl IntoIterator<Item = (String, P::Part)>) -> Result<Self> {
        let (authority, mut processes, mut addresses) =
            (Authority::generate()?, Processes::new(), Vec::new());
        for (name, part) in parts {
            // A name in the data need not be fit for a certificate.
            let identity = authority
                .issue(&name)
                .or_else(|_| authority.issue(&format!("host_{}", addresses.len() + 1)))?;
            processes.add(identity.name(), serde_json::to_string(&(identity.pem(), part))?)?;
            addresses.push(None);
        }
        let (retractions, program) = (Vec::new(), PhantomData);
        Ok(Self { processes, addresses, is_whole: false, retractions, program })
    }

    /// Retracts each source from a host other than its own, if there is one. `owner` gives the
    /// position of the host for a source's first segment.
    pub fn retract(
        &mut self,
        sources: &[String],
        owner: impl Fn(&str) -> Option<usize>,
    ) -> Result<()> {
        for source in sources {
            let owner = source.split('/').next().and_then(&owner);
            let other = owner.map_or(0, |owner| (owner + 1) % self.hosts());
            if self.hosts() > 0 && self.ask(other, &Order::Retract(source.clone()))? {
                self.retractions.push((source.clone(), other));
            } else {
                eprintln!(
                    "warning: no host has seen the source {source}, so nothing was taken back"
                );
            }
        }
        Ok(())
    }

    /// The first host's results, and whether every other host's are the same.
    pub fn results(&mut self) -> Result<(P::Results, Run)> {
        let copies = (0..self.hosts()).map(|host| self.ask(host, &Order::Results));
        let mut copies = copies.collect::<Result<Vec<P::Results>>>()?.into_iter();
        let first = copies.next().unwrap_or_default();
        let agree = copies.all(|copy| copy == first);

        let names = Vec::from_iter((0..self.hosts()).map(|host| self.processes.name(host).into()));
        let retracted =
            |(source, host): &(_, usize)| format!("Host {} retracted {source}.", names[*host]);
        let retractions = self.retractions.iter().map(retracted).collect();
        Ok((first, Run { hosts: self.hosts(), agree, names, retractions }))
    }

    /// Asks the first host, which answers from its own records.
    pub fn explain(&mut self, question: P::Question) -> Result<Why> {
        if self.hosts() == 0 { Ok(Why::default()) } else { self.ask(0, &Order::Explain(question)) }
    }

    fn hosts(&self) -> usize {
        self.addresses.len()
    }

    /// Gives an order until it is answered with no death in between. Any order may be repeated.
    fn ask<T: DeserializeOwned>(&mut self, host: usize, order: &Order<P>) -> Result<T> {
        loop {
            match self.make_whole().and_then(|()| self.ask_once(host, order)) {
                Ok(answer) => return Ok(answer),
                Err(Interruption::Failed(error)) => return Err(error),
                Err(Interruption::Restarted(host)) => {
                    (self.addresses[host], self.is_whole) = (None, false);
                }
            }
        }
    }

    fn ask_once<T: DeserializeOwned>(
        &mut self,
        host: usize,
        order: &Order<P>,
    ) -> Result<T, Interruption> {
        self.processes.send(host, &serde_json::to_string(order)?);
        self.processes.receive(host)
    }

    fn make_whole(&mut self) -> Result<(), Interruption> {
        if self.is_whole {
            return Ok(());
        }
        (0..self.hosts()).try_for_each(|host| self.link(host))?;
        // Each host waits for those that it has dialled, so all links are up after this.
        (0..self.hosts()).try_for_each(|host| self.ask_once(host, &Order::Settle))?;
        // Peers hand a restarted host the retractions, but all that had one may have died.
        for (source, host) in self.retractions.clone() {
            self.ask_once::<bool>(host, &Order::Retract(source))?;
        }
        self.is_whole = true;
        Ok(())
    }

    /// Has a new process dial those of its neighbours that are listening; the others will dial it.
    /// So a host that is waiting for a dead one needs no order, and the port need not be the same.
    fn link(&mut self, host: usize) -> Result<(), Interruption> {
        if self.addresses[host].is_some() {
            return Ok(());
        }
        let address = self.processes.receive(host)?;
        let neighbours = (0..self.hosts())
            .filter(|&other| host.min(other) == 0 || host.abs_diff(other) == 1)
            .filter_map(|other| Some((self.processes.name(other).into(), self.addresses[other]?)));
        let dial = serde_json::to_string(&Order::<P>::Dial(neighbours.collect()))?;
        self.processes.send(host, &dial);
        self.addresses[host] = Some(address);
        Ok(())
    }
}
