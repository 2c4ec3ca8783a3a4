//! Finding a family whose name may have been given in another case.

use propnet::kv::{Error, Resource, Scan, Store};

/// The names of its keyspace and itself, if there is just one.
pub fn of_family(
    store: &Store,
    keyspace: &str,
    family: &str,
) -> Result<Option<[String; 2]>, Error> {
    let Some(keyspace) = spelling(store, Resource::root(), keyspace)? else { return Ok(None) };
    Ok(spelling(store, Resource::keyspace(&keyspace), family)?.map(|family| [keyspace, family]))
}

/// The name under a resource that is spelt so, or else the only one that is in another case.
fn spelling(store: &Store, under: Resource, name: &str) -> Result<Option<String>, Error> {
    let mut alike = Vec::new();
    for found in store.list(&Scan::of(under)) {
        let found = found?;
        let own = found.family_name().or(found.keyspace_name()).unwrap_or_default();
        if own == name {
            return Ok(Some(own.to_owned()));
        }
        alike.extend((own.to_lowercase() == name.to_lowercase()).then(|| own.to_owned()));
    }
    Ok(alike.pop().filter(|_| alike.is_empty()))
}
