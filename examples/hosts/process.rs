//! The hosts' processes, as the command sees them: orders go in, and answers or a death come out.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};

use serde::de::DeserializeOwned;

use super::command::AS_HOST;
use super::{Answer, Result};

/// How often one host is started again before the command gives up.
const MAX_RESTARTS: usize = 5;

/// A host's position, and a line from it, or `None` once it has died.
type Heard = (usize, Option<String>);

/// Why there is no answer.
pub enum Interruption {
    /// The host at this position has died, and has been started again with only its part.
    Restarted(usize),
    Failed(Box<dyn std::error::Error>),
}

impl<E: Into<Box<dyn std::error::Error>>> From<E> for Interruption {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// They end when this is dropped.
pub struct Processes {
    all: Vec<Process>,
    // One channel for all, since the host that is asked may be waiting for another that has died.
    heard: (Sender<Heard>, Receiver<Heard>),
}

impl Processes {
    pub fn new() -> Self {
        Self { all: Vec::new(), heard: mpsc::channel() }
    }

    /// Starts a host. `setup` is its first order, now and after each death.
    pub fn add(&mut self, name: &str, setup: String) -> Result<()> {
        let process = Process::start(name, setup, self.all.len(), self.heard.0.clone())?;
        self.all.push(process);
        Ok(())
    }

    pub fn name(&self, host: usize) -> &str {
        &self.all[host].name
    }

    pub fn send(&mut self, host: usize, order: &str) {
        self.all[host].send(order);
    }

    /// Waits for a host's answer to its latest order. Those to earlier orders are passed over.
    pub fn receive<T: DeserializeOwned>(&mut self, host: usize) -> Result<T, Interruption> {
        while self.all[host].unanswered > 0 {
            match self.heard.1.recv()? {
                (from, Some(line)) => {
                    let process = &mut self.all[from];
                    (process.answer, process.unanswered) = (line, process.unanswered - 1);
                }
                (dead, None) => {
                    self.restart(dead)?;
                    return Err(Interruption::Restarted(dead));
                }
            }
        }
        let Process { name, answer, .. } = &self.all[host];
        let answer: Answer<T> = serde_json::from_str(answer)?;
        Ok(answer.map_err(|error| format!("host {name}: {error}"))?)
    }

    fn restart(&mut self, host: usize) -> Result<()> {
        let dead = &mut self.all[host];
        let (status, name, deaths) = (dead.child.wait()?, &dead.name, dead.deaths + 1);
        if deaths > MAX_RESTARTS {
            let advice = "see whether it lacks memory or something kills it";
            return Err(format!("host {name} has died {deaths} times ({status}); {advice}").into());
        }
        eprintln!("warning: host {name} has died ({status}), and is started again");
        *dead = Process::start(name, std::mem::take(&mut dead.setup), host, self.heard.0.clone())?;
        dead.deaths = deaths;
        Ok(())
    }
}

struct Process {
    name: String,
    setup: String,
    child: Child,
    deaths: usize,
    unanswered: usize,
    answer: String,
}

impl Process {
    fn start(name: &str, setup: String, position: usize, heard: Sender<Heard>) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        let child =
            command.args([AS_HOST, name]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.map_err(|error| format!("cannot start host {name}: {error}"))?;
        let answers = child.stdout.take().expect("it is piped");
        std::thread::spawn(move || listen(answers, |line| _ = heard.send((position, line))));
        write_line(&mut child, &setup);
        Ok(Self { name: name.into(), setup, child, deaths: 0, unanswered: 1, answer: "".into() })
    }

    fn send(&mut self, order: &str) {
        write_line(&mut self.child, order);
        self.unanswered += 1;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// It fails only if the host has died, which `listen` reports.
fn write_line(child: &mut Child, line: &str) {
    let _ = writeln!(child.stdin.as_mut().expect("it is piped"), "{line}");
}

fn listen(answers: ChildStdout, report: impl Fn(Option<String>)) {
    let (mut answers, mut line) = (BufReader::new(answers), String::new());
    // A line with no end was cut short by the death.
    while answers.read_line(&mut line).is_ok() && line.ends_with('\n') {
        report(Some(std::mem::take(&mut line)));
    }
    report(None);
}
