//! The commands that set policies, and read and check the history.

use std::io::{self, Write};

use propnet::kv::{Enabled, Error, Head, Policy, Query, Resource, Store, Verified};

use super::fields::{self, Cell, OF_ACTION, OF_RECORD};
use super::{Outcome, spelling};
use crate::output::{Format, warn};

pub fn enable(store: &Store, policy: &Policy) -> Outcome {
    if !store.enable(policy)? {
        warn(&format!("{policy} is in force already"));
    }
    let resource = policy.resource();
    if let Some((keyspace, family)) = resource.keyspace_name().zip(resource.family_name())
        && let Ok(Some([own, alike])) = spelling::of_family(store, keyspace, family)
        && (&*own, &*alike) != (keyspace, family)
    {
        warn(&format!("it does not cover {}, since case matters", Resource::family(&own, &alike)));
    }
    Ok(())
}

pub fn disable(store: &Store, policy: &Policy) -> Outcome {
    let missing =
        || Error::Refused(format!("{policy} is not in force; see kv policy --list")).into();
    store.disable(policy)?.then_some(()).ok_or_else(missing)
}

pub fn policies(store: &Store, format: Format) -> Outcome {
    let row = |Enabled { policy, version, accessor, .. }| {
        Ok([Cell::of(policy), Cell::Time(Some(version.time())), Cell::Text(accessor)])
    };
    fields::print(format, ["policy", "time", "accessor"], store.policies()?.into_iter().map(row))
}

pub fn query(store: &Store, query: &Query, limit: usize, format: Format) -> Outcome {
    let mut is_concealed = false;
    let rows = store.query(query).limit(limit).map(|record| {
        let record = record?;
        is_concealed |= record.concealed;
        Ok(fields::of_record(&record))
    });
    fields::print(format, OF_RECORD, rows)?;
    if is_concealed {
        warn("values are left out, for want of the grant to read the data");
    }
    Ok(())
}

pub fn log(store: &Store, format: Format) -> Outcome {
    fields::print(format, OF_ACTION, store.actions().map(|action| action.map(fields::of_action)))
}

pub fn head(store: &Store) -> Outcome {
    Ok(writeln!(io::stdout(), "{}", store.head()?)?)
}

pub fn verify(store: &Store, noted: Option<&Head>, format: Format) -> Outcome {
    let Verified { head, erased, .. } = store.verify(noted)?;
    let counts = [head.chains() as u64, head.records(), erased].map(Cell::Count);
    fields::print(format, ["chains", "records", "erased"], [Ok(counts)])
}
