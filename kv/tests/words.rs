//! Using a store in few words.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use propnet_kv::{Bytes, Record, Resource, Store, Written};

pub const JOHN: &str = "/PI/Patient(id=John)/medication";
pub const MARY: &str = "/PI/Patient(id=Mary)/medication";

pub fn at(expression: &str) -> Resource {
    expression.parse().unwrap()
}

pub fn text(bytes: &Bytes) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

pub trait Words {
    fn watch(&self, policy: &str);
    fn set(&self, column: &str, value: &str) -> Written;
    fn value(&self, column: &str) -> Option<String>;
    fn records(&self, query: &str) -> Vec<Record>;

    /// Each record's operation, and what it has of a value before and after.
    fn story(&self, query: &str) -> Vec<String> {
        let line = |Record { operation, before, value, .. }| {
            let before = before.map(|before| format!(" {} >", text(&before))).unwrap_or_default();
            let value = value.map(|value| format!(" {}", text(&value))).unwrap_or_default();
            format!("{operation}{before}{value}")
        };
        self.records(query).into_iter().map(line).collect()
    }

    /// Each record's operation and resource.
    fn events(&self, query: &str) -> Vec<String> {
        let line = |record: Record| format!("{} {}", record.operation, record.resource);
        self.records(query).into_iter().map(line).collect()
    }
}

impl Words for Store {
    fn watch(&self, policy: &str) {
        assert!(self.enable(&policy.parse().unwrap()).unwrap());
    }

    fn set(&self, column: &str, value: &str) -> Written {
        self.put(&at(column), value).unwrap()
    }

    fn value(&self, column: &str) -> Option<String> {
        self.get(&at(column)).unwrap().map(|column| text(&column.value))
    }

    fn records(&self, query: &str) -> Vec<Record> {
        self.query(&query.parse().unwrap()).map(Result::unwrap).collect()
    }
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came to hold");
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn position(bytes: &[u8], wanted: &str) -> Option<usize> {
    bytes.windows(wanted.len()).position(|window| window == wanted.as_bytes())
}

/// Whether any file under a folder has some text.
pub fn has_bytes(folder: &Path, wanted: &str) -> bool {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).any(|path| {
        match path.is_dir() {
            true => has_bytes(&path, wanted),
            false => position(&fs::read(path).unwrap_or_default(), wanted).is_some(),
        }
    })
}
