//! The command's side: starting the hosts, and asking them.

use std::fmt::{self, Display};
use std::io::{BufRead, BufReader, Write};
use std::marker::PhantomData;
use std::net::SocketAddr;
use std::process::{Child, ChildStdout, Command, Stdio};

use propnet::net::Authority;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::command::AS_HOST;
use super::{Order, Program, Result, Why};

/// Hosts that each dial the first and the one before. They end when this is dropped.
pub struct Cluster<P> {
    hosts: Vec<Process>,
    retractions: Vec<String>,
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
    /// Starts a host for each name and part, and waits until they have settled.
    pub fn start(parts: impl IntoIterator<Item = (String, P::Part)>) -> Result<Self> {
        let (authority, mut hosts) = (Authority::generate()?, Vec::new());
        for (name, part) in parts {
            // A name in the data need not be fit for a certificate.
            let identity = authority
                .issue(&name)
                .or_else(|_| authority.issue(&format!("host_{}", hosts.len() + 1)))?;
            let mut host = Process::start(identity.name())?;
            host.send(&(identity.pem(), part))?;
            hosts.push(host);
        }
        let mut earlier = Vec::<(String, SocketAddr)>::new();
        for host in &mut hosts {
            let address = host.receive()?;
            let mut peers =
                Vec::from_iter(earlier.first().into_iter().chain(earlier.last()).cloned());
            peers.dedup();
            host.ask::<()>(&Order::<P>::Dial(peers))?;
            earlier.push((host.name.clone(), address));
        }
        // Each host waits for those that it has dialled, so all links are up after this.
        hosts.iter_mut().try_for_each(|host| host.ask(&Order::<P>::Settle))?;
        Ok(Self { hosts, retractions: Vec::new(), program: PhantomData })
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
            let other = owner.map_or(0, |owner| (owner + 1) % self.hosts.len());
            if let Some(host) = self.hosts.get_mut(other)
                && host.ask(&Order::<P>::Retract(source.clone()))?
            {
                self.retractions.push(format!("Host {} retracted {source}.", host.name));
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
        let copies = self.hosts.iter_mut().map(|host| host.ask(&Order::<P>::Results));
        let mut copies = copies.collect::<Result<Vec<P::Results>>>()?.into_iter();
        let first = copies.next().unwrap_or_default();
        let agree = copies.all(|copy| copy == first);
        let names = self.hosts.iter().map(|host| host.name.clone()).collect();
        Ok((
            first,
            Run { hosts: self.hosts.len(), agree, names, retractions: self.retractions.clone() },
        ))
    }

    /// Asks the first host, which answers from its own records.
    pub fn explain(&mut self, question: P::Question) -> Result<Why> {
        let first = self.hosts.first_mut();
        first.map_or(Ok(Why::default()), |host| host.ask(&Order::<P>::Explain(question)))
    }
}

struct Process {
    name: String,
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Process {
    fn start(name: &str) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        let child =
            command.args([AS_HOST, name]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.map_err(|error| format!("cannot start host {name}: {error}"))?;
        let answers = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok(Self { name: name.to_owned(), child, answers })
    }

    fn ask<T: DeserializeOwned>(&mut self, order: &impl Serialize) -> Result<T> {
        self.send(order)?;
        self.receive()
    }

    fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        let orders = self.child.stdin.as_mut().expect("it is piped");
        orders.write_all(line.as_bytes()).map_err(|_| self.gone())
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        serde_json::from_str(&line).map_err(|_| self.gone())
    }

    fn gone(&mut self) -> Box<dyn std::error::Error> {
        // Waiting closes its standard input, which ends it if it is still there.
        let status =
            self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        format!("host {} has ended unexpectedly ({status})", self.name).into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
