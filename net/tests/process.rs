//! A host in a process of its own, which a test can kill or hold to a limit.
//!
//! The process is this program, running the same test again. That test begins by asking for
//! [`Parent::of_this_process`], and plays the host if there is one. Both sides speak lines of JSON.
#![cfg(target_os = "linux")]

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::{env, thread};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::hosts::patiently;

const IS_CHILD: &str = "PROPNET_TEST_CHILD";

/// It sets a child's lines apart from those of the test harness.
const MARK: &str = "message: ";

/// It is killed when this is dropped.
pub struct Process {
    child: Child,
    lines: UnboundedReceiver<String>,
}

impl Process {
    pub fn start() -> Self {
        Self::start_by("exec")
    }

    /// Starts it by a line of `sh`, at whose end the program and its arguments are put.
    pub fn start_by(line: &str) -> Self {
        let test = thread::current().name().expect("a test's thread has its name").to_owned();
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{line} \"$0\" \"$@\"")]);
        command.arg(env::current_exe().unwrap()).args(["--exact", &test, "--nocapture"]);
        command.env(IS_CHILD, "1").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let lines = read_lines(child.stdout.take().unwrap(), || ());
        Self { child, lines }
    }

    pub fn send(&mut self, message: &impl Serialize) {
        let line = line(message);
        self.child.stdin.as_mut().unwrap().write_all(line.as_bytes()).expect("the host has died");
    }

    /// Its next message. It is safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> T {
        let Some(line) = patiently(self.lines.recv()).await else {
            panic!("the host has died: {}", self.child.wait().unwrap());
        };
        serde_json::from_str(&line).unwrap()
    }

    /// Sends it SIGKILL, and gives the messages that it had sent and that were not yet received.
    pub async fn kill<T: DeserializeOwned>(&mut self) -> Vec<T> {
        self.child.kill().unwrap();
        let (status, mut last) = (self.child.wait().unwrap(), Vec::new());
        assert_eq!(status.signal(), Some(9), "it had ended by itself");
        while let Some(line) = self.lines.recv().await {
            last.push(serde_json::from_str(&line).unwrap());
        }
        last
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The test, as its child sees it. The child ends when the test does.
pub struct Parent(UnboundedReceiver<String>);

impl Parent {
    pub fn of_this_process() -> Option<Self> {
        env::var_os(IS_CHILD).map(|_| Self(read_lines(io::stdin(), || std::process::exit(0))))
    }

    pub fn send(message: &impl Serialize) {
        io::stdout().write_all(line(message).as_bytes()).unwrap();
    }

    /// Its next message. It is safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> T {
        serde_json::from_str(&self.0.recv().await.unwrap()).unwrap()
    }
}

fn line(message: &impl Serialize) -> String {
    format!("{MARK}{}\n", serde_json::to_string(message).unwrap())
}

/// The marked lines. One that a kill has cut short is left out.
fn read_lines(input: impl Read + Send + 'static, at_end: fn()) -> UnboundedReceiver<String> {
    let (sender, receiver) = unbounded_channel();
    thread::spawn(move || {
        let (mut input, mut line) = (BufReader::new(input), String::new());
        while input.read_line(&mut line).is_ok() && line.ends_with('\n') {
            if let Some((_, message)) = line.split_once(MARK) {
                let _ = sender.send(message.to_owned());
            }
            line.clear();
        }
        at_end();
    });
    receiver
}
