//! `propnet cert`

use std::collections::HashSet;
use std::path::Path;

use propnet::net::{Authority, Identity, IdentityError};

use crate::failure::Failure;
use crate::output::{self, Format};

pub fn issue(folder: &Path, names: &[String], format: Format) -> Result<(), Failure> {
    let authority = Authority::open(folder)?;
    // A name that is bad or taken is found before any identity is saved.
    let mut seen = HashSet::new();
    if let Some(taken) = names.iter().find(|name| folder.join(name).exists() || !seen.insert(*name))
    {
        return Err(IdentityError::Exists(folder.join(taken)).into());
    }
    let identities =
        names.iter().map(|name| authority.issue(name)).collect::<Result<Vec<_>, _>>()?;
    let mut rows = Vec::new();
    for identity in identities {
        let folder = folder.join(identity.name());
        identity.save(&folder)?;
        rows.push([identity.name().into(), folder.display().to_string().into()]);
    }
    Ok(output::print(format, ["name", "identity"], rows)?)
}

pub fn renew(folder: &Path, names: &[String], format: Format) -> Result<(), Failure> {
    let authority = Authority::load(folder)?;
    let folders = Vec::from_iter(names.iter().map(|name| folder.join(name)));
    // A name that is mistyped is found before any certificate is replaced.
    folders.iter().try_for_each(|folder| Identity::load(folder).map(drop))?;
    let mut rows = Vec::new();
    for folder in folders {
        let identity = authority.renew(&folder)?;
        rows.push([identity.name().into(), folder.display().to_string().into()]);
    }
    Ok(output::print(format, ["name", "identity"], rows)?)
}
