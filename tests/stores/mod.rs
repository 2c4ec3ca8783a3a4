//! Networks that keep their cells in real files.

mod format;
mod history;
mod purge;
mod refusals;
mod restarts;

use std::collections::BTreeMap;
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use propnet::lattice::{Max, Set};
use propnet::provenance::{TracedNetwork, Tracing};
use propnet::{Blueprint, BuildError, Options, Table, Wait};

/// Names by ward, and each ward's last name in capitals, by way of a table between the two.
struct Clinic {
    network: TracedNetwork,
    names: Table<String, Set<String>>,
    shouted: Table<String, Max<String>>,
}

impl Clinic {
    fn open(folder: &Path) -> Self {
        Self::open_with(folder, Tracing::default()).unwrap()
    }

    fn open_with(folder: &Path, tracing: Tracing) -> Result<Self, BuildError> {
        let mut plan = Blueprint::new("clinic");
        let (names, last, shouted) =
            (plan.table("names"), plan.table("last"), plan.table("shouted"));
        plan.map("pick", names, last, |_, names: &Set<String>| {
            Max(names.clone().into_iter().max().unwrap_or_default())
        });
        plan.map("shout", last, shouted, |_, name: &Max<String>| Max(name.0.to_uppercase()));
        let network = tracing.rewrite(plan).start_with(Options::default().store(folder))?;
        Ok(Self { network, names, shouted })
    }

    fn admit(&self, source: &str, ward: &str, name: &str) {
        let name = Set::of(name.to_owned());
        self.source(source).tell(self.names.at(ward.to_owned()), name).unwrap();
        self.settle().wait().unwrap();
    }

    fn shouted(&self, ward: &str) -> Option<String> {
        self.read(self.shouted.at(ward.to_owned())).map(|name| name.0)
    }
}

impl Deref for Clinic {
    type Target = TracedNetwork;

    fn deref(&self) -> &TracedNetwork {
        &self.network
    }
}

/// Every file in a folder.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

fn find(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}

fn mentions(folder: &Path, text: &str) -> bool {
    files(folder).values().any(|bytes| find(bytes, text).is_some())
}
