//! Correcting the home's tables for what a host's clients and peers retract, restore and purge.

use std::fs;
use std::time::Duration;

use propnet::kv::Replica;
use propnet::provenance::Ruling;

use super::{Verdict, copies, open};
use crate::arguments::Home;
use crate::output::warn;

const PERIOD: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(30);

/// An empty file says that one has been followed. If that is lost, the work is done again.
pub async fn follow_rulings(home: &Home, store: &Replica) {
    let (folder, mut followed) = (open::folder(home).join("followed"), 0);
    loop {
        let (rulings, mut is_done) = (store.network().rulings(), true);
        for (ruling, verdict) in verdicts(if rulings.len() > followed { &rulings } else { &[] }) {
            let id = ruling.id();
            let mark = folder.join(format!("{id}.{verdict:?}"));
            if mark.exists() {
                continue;
            }
            match copies::correct(home, store, verdict, &id).await {
                Ok(outcome) => {
                    outcome.uncorrected.iter().for_each(|table| warn(&table.to_string()));
                    let _ = fs::create_dir_all(&folder).and_then(|()| fs::write(mark, ""));
                }
                Err(failure) => {
                    warn(&format!("the tables cannot follow retraction {id} yet: {failure}"));
                    is_done = false;
                }
            }
        }
        followed = if is_done { rulings.len() } else { 0 };
        tokio::time::sleep(if is_done { PERIOD } else { RETRY }).await;
    }
}

/// What has become of each retraction.
pub fn verdicts(rulings: &[Ruling]) -> impl Iterator<Item = (&Ruling, Verdict)> {
    let retractions = rulings.iter().filter(|own| own.is_retraction() && !own.is_purge());
    retractions.map(|retraction| match Some(retraction.id()) {
        _ if rulings.iter().any(|own| own.purges(retraction)) => (retraction, Verdict::Purge),
        id if rulings.iter().any(|own| own.undoes() == id) => (retraction, Verdict::Restore),
        _ => (retraction, Verdict::Retract),
    })
}
