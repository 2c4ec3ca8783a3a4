//! The keys of a configuration, and what each value must be.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use propnet_runtime::SourceError;
use serde::Deserialize;
use toml::Spanned;

use super::error::Problem;
use crate::identity::check_name;
use crate::{Address, AddressError, Grants, IdentityError, Right};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub name: Spanned<Name>,
    pub listen: Option<Local>,
    pub certificates: Spanned<Folder>,
    pub data: Option<Folder>,
    pub metrics: Option<Local>,
    #[serde(default)]
    peers: Vec<Peer>,
    grants: Option<Vec<Grant>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[peers]], with a `name`")]
struct Peer {
    name: Spanned<Name>,
    address: Option<Remote>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[grants]], with `to`")]
struct Grant {
    to: Patterns,
    #[serde(default)]
    read: Patterns,
    #[serde(default)]
    write: Patterns,
    #[serde(default)]
    tell: Patterns,
    #[serde(default)]
    retract: Patterns,
    #[serde(default)]
    purge: Patterns,
    #[serde(default)]
    admit: Patterns,
}

type Patterns = Vec<Spanned<String>>;

impl File {
    /// All but the host itself, so that every host can be given the same list.
    pub fn peers(&self) -> Result<BTreeMap<String, Option<Address>>, Problem> {
        let mut peers = BTreeMap::new();
        for Peer { name, address } in &self.peers {
            let (peer, address) = (&name.get_ref().0, address.as_ref().map(|at| at.0.clone()));
            if peers.insert(peer.clone(), address).is_some() {
                return Err(Problem::at(
                    name,
                    format!("{peer} is among the peers twice; keep one"),
                ));
            }
        }
        peers.remove(&self.name.get_ref().0);
        Ok(peers)
    }

    pub fn grants(&self) -> Result<Grants, Problem> {
        let Some(listed) = &self.grants else { return Ok(Grants::all()) };
        let mut grants = Grants::none();
        for Grant { to, read, write, tell, retract, purge, admit } in listed {
            let rights = [
                (Right::Read, checked(read, cells)?),
                (Right::Write, checked(write, cells)?),
                (Right::Tell, checked(tell, sources)?),
                (Right::Retract, checked(retract, sources)?),
                (Right::Purge, checked(purge, sources)?),
                (Right::Admit, checked(admit, hosts)?),
            ];
            for host in checked(to, hosts)? {
                for (right, patterns) in &rights {
                    grants = grants.allow(host, [*right], patterns.iter().copied());
                }
            }
        }
        Ok(grants)
    }
}

/// A pattern that can match nothing is a mistake, which would show only as silence on a link.
fn checked(
    patterns: &Patterns,
    check: fn(&str) -> Result<(), String>,
) -> Result<Vec<&str>, Problem> {
    let checked = patterns.iter().map(|pattern| match pattern.get_ref().as_str() {
        "*" => Ok("*"),
        text => check(text).map(|()| text).map_err(|cause| Problem::at(pattern, cause)),
    });
    checked.collect()
}

fn cells(pattern: &str) -> Result<(), String> {
    match pattern.strip_prefix("*#").unwrap_or(pattern) {
        name if name.is_empty() || name.contains('*') => Err(format!(
            "{pattern:?} is no pattern for cells; write a whole name, \"*\" or \"*#PART\" for that part of each"
        )),
        _ => Ok(()),
    }
}

fn sources(pattern: &str) -> Result<(), String> {
    if pattern.contains('*') {
        return Err(format!("{pattern:?} needs no `*`; a source stands for all that are under it"));
    }
    SourceError::check(pattern).map_err(|error| error.to_string())
}

fn hosts(pattern: &str) -> Result<(), String> {
    check_name(pattern).map_err(|error| error.to_string())
}

/// A host's name.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = IdentityError;

    fn try_from(name: String) -> Result<Self, IdentityError> {
        check_name(&name).map(|()| Self(name))
    }
}

/// An address to listen on.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Local(pub SocketAddr);

impl TryFrom<String> for Local {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| {
            format!(
                "{text:?} is no address to listen on; write it as IP:PORT, such as 0.0.0.0:4433"
            )
        })
    }
}

/// An address to dial.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Remote(Address);

impl TryFrom<String> for Remote {
    type Error = AddressError;

    fn try_from(text: String) -> Result<Self, AddressError> {
        text.parse().map(Self)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Folder(pub PathBuf);

impl TryFrom<String> for Folder {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() {
            Err("the path is empty; write \".\" for the folder of this file".to_owned())
        } else if text.contains(char::is_control) {
            // As in "data\new", where TOML takes `\n` for a line break.
            Err(format!("{text:?} has a control character; put a path with `\\` in single quotes"))
        } else if text == "~" || text.starts_with("~/") {
            Err(format!("{text:?} starts with `~`, which only a shell knows; write the path out"))
        } else {
            Ok(Self(text.into()))
        }
    }
}
