//! A server in a process of its own, and curl as its client.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::{fs, io, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::propnet;

/// What it logs goes to `serve.log`.
pub struct Served {
    process: Child,
    pub url: String,
    authority: std::path::PathBuf,
}

pub struct Client<'a> {
    server: &'a Served,
    options: Vec<String>,
}

impl Served {
    /// `words` are `serve` or `demo`, with any options but the address.
    pub fn start(folder: &TempDir, words: &str) -> Self {
        let mut command = propnet(folder, &format!("{words} --listen 127.0.0.1:0"));
        let mut process =
            command.env("PASSWORD", "hunter2").stderr(Stdio::piped()).spawn().unwrap();
        let (mut lines, mut said) = (BufReader::new(process.stderr.take().unwrap()), String::new());
        while !said.contains("ready on ") {
            assert!(lines.read_line(&mut said).unwrap() > 0, "{said}");
        }
        let mut log = fs::File::create(folder.path().join("serve.log")).unwrap();
        thread::spawn(move || io::copy(&mut lines, &mut log));
        let url = said.rsplit_once("ready on ").unwrap().1.trim().to_owned();
        Self { process, url, authority: folder.path().join(".propnet/certs/authority.pem") }
    }

    pub fn anyone(&self) -> Client<'_> {
        Client { server: self, options: Vec::new() }
    }

    pub fn holder(&self, token: &str) -> Client<'_> {
        self.anyone().header(&format!("Authorization: Bearer {}", token.trim()))
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

impl Client<'_> {
    pub fn header(mut self, line: &str) -> Self {
        self.options.extend(["--header", line].map(String::from));
        self
    }

    /// The status and the body. A body that is not JSON is a string.
    pub fn ask(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let mut curl = Command::new("curl");
        curl.args([
            "--silent",
            "--show-error",
            "--noproxy",
            "*",
            "--request",
            method,
            "--write-out",
            "\n%{http_code}",
        ]);
        if self.server.url.starts_with("https:") {
            curl.arg("--cacert").arg(&self.server.authority).args(["--resolve", &self.by_name()]);
        }
        if !body.is_null() {
            curl.args(["--header", "Content-Type: application/json", "--data-binary", "@-"]);
        }
        let url = self.server.url.replace("https://127.0.0.1", "https://localhost") + path;
        let mut curl = curl
            .args(&self.options)
            .arg(url)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let _ = curl.stdin.take().unwrap().write_all(body.to_string().as_bytes());
        let printed = String::from_utf8(curl.wait_with_output().unwrap().stdout).unwrap();
        let (text, status) = printed.rsplit_once('\n').unwrap();
        (status.parse().unwrap(), serde_json::from_str(text).unwrap_or_else(|_| text.into()))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        done(self.ask("GET", path, &Value::Null))
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        done(self.ask("POST", path, &body))
    }

    /// The first page that has rows or is the last, or else the refusal.
    pub fn try_run(&self, sql: &str) -> (u16, Value) {
        let mut answer = self.ask("POST", "/api/runs?limit=1000", &json!({ "sql": sql }));
        while answer.1["done"] == false && answer.1["rows"] == json!([]) {
            answer = self.ask(
                "POST",
                &format!("/api/runs/{}/next?limit=1000", text(&answer.1["id"])),
                &Value::Null,
            );
        }
        answer
    }

    #[track_caller]
    pub fn run(&self, sql: &str) -> Value {
        done(self.try_run(sql))
    }

    /// The derivation of a query's first row.
    #[track_caller]
    pub fn why(&self, sql: &str) -> Value {
        let page = self.run(sql);
        self.post("/api/why", json!({ "table": page["table"], "records": [page["records"][0]] }))
    }

    fn by_name(&self) -> String {
        format!("localhost:{}:127.0.0.1", self.server.url.rsplit(':').next().unwrap())
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

/// The original records in a derivation.
pub fn sources(derivation: &Value) -> Vec<Value> {
    let nodes = items(&derivation["nodes"]).iter().filter(|node| node["role"] == "source");
    nodes.flat_map(|node| items(&node["records"])).cloned().collect()
}

#[track_caller]
fn done((status, body): (u16, Value)) -> Value {
    assert_eq!(status, 200, "{body}");
    body
}
