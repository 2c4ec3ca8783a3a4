//! What a store is asked, in this process or another. Each travels as MessagePack, after a version.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::expression::Bindings;
use crate::pages::Page;
use crate::{
    Action, Batch, Column, Enabled, Error, Head, Outcome, Past, Policy, Query, Reach, Record,
    Resource, Result, Retraction, Scan, Verified, Version, Written,
};

const VERSION: u8 = 1;

/// What a [`Store`](crate::Store) adds to each of its requests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Context {
    /// Only a local caller says who it is.
    pub accessor: Option<Arc<str>>,
    pub marker: Option<Arc<str>>,
    pub bindings: Bindings,
}

/// A number is the most items that a page may have.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    Hello,
    Apply(Batch),
    Delete(Resource),
    Get(Resource),
    Scan(Scan, usize),
    AsOf(Resource, Version),
    Create(Resource),
    Drop(Resource),
    List(Scan, usize),
    Enable(Policy),
    Disable(Policy),
    Policies,
    Query(Query, usize),
    Actions(Option<Version>, usize),
    Head,
    Verify(Head),
    Retract(Retraction),
    Restore(String),
    Purge(String),
    Reach(String, Vec<(Resource, Version)>),
    WouldReach(Retraction, Vec<(Resource, Version)>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Response {
    /// Whether anything changed.
    Done(bool),
    Written(Vec<Written>),
    Deleted(u64),
    Column(Option<Column>),
    Columns(Page<Column>),
    Past(Past),
    Resources(Page<Resource>),
    Policies(Vec<Enabled>),
    Records(Page<Record>),
    Actions(Page<Action>),
    Head(Head),
    Verified(Verified),
    /// There is none for an id that the store does not have.
    Outcome(Option<Outcome>),
    Reached(Vec<Option<Reach>>),
}

pub(crate) fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![VERSION];
    rmp_serde::encode::write_named(&mut bytes, message)
        .expect("a message has only what can be encoded");
    bytes
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match bytes {
        [VERSION, message @ ..] => rmp_serde::from_slice(message).map_err(|error| {
            Error::Invalid(format!("a message to or from the store is malformed: {error}"))
        }),
        _ => {
            Err(Error::Invalid(format!("only version {VERSION} of the store's protocol is spoken")))
        }
    }
}
