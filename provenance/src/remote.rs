//! Asking a traced network about provenance without having its types.
//!
//! A [`Request`] and its [`Answer`] travel as MessagePack, each after the byte [`VERSION`].

use std::sync::Arc;

use propnet_runtime::hooks::{self, Inspector, Permit, Place, Refusal, Right, Service};
use propnet_runtime::{Network, Wait};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::rewrite::Trace;
use crate::ruling::{Decision, Motion};
use crate::{Explanation, Retract, Ruling, Step, TracedNetwork};

/// The version of requests and answers.
pub const VERSION: u8 = 1;

/// What a caller can ask.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Request {
    /// Explain one key of a cell or, with none, all its elements. A key is JSON, or bare text.
    #[expect(missing_docs, reason = "the variant says it")]
    Why { cell: String, key: Option<String>, export: Option<Export> },
    /// The same, as steps. One that `conceals` gets no keys or values, whatever its grants.
    #[expect(missing_docs, reason = "the variant says it")]
    Steps { cell: String, key: Option<String>, conceals: bool },
    /// Count what rests on this source.
    Impact(String),
    /// Retract a source or, for a dry run, only check the grant and count what rests on it.
    #[expect(missing_docs, reason = "the variant says it")]
    Retract { source: String, reason: Option<String>, dry_run: bool },
    /// Undo the retraction with this id.
    Restore(String),
    /// Erase the values of the source that the retraction with this id took back.
    Purge(String),
    /// List the rulings.
    Rulings,
}

/// A form of a whole explanation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Export {
    /// As it displays.
    Tree,
    /// See [`Explanation::to_dot`](crate::Explanation::to_dot).
    Dot,
    /// See [`Explanation::to_prov_json`](crate::Explanation::to_prov_json).
    ProvJson,
}

/// What a caller gets. It has keys and values only of cells whose data the caller may read, and
/// counts only of those whose provenance it may.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// An explanation's sources.
    pub sources: Vec<String>,
    /// The explanation, in the form that was asked for.
    pub export: Option<String>,
    /// Its steps, each after those that it rests on.
    pub steps: Vec<Step>,
    /// The positions of those that make up the value.
    pub roots: Vec<usize>,
    /// How many elements of each cell rest, or rested, on the source.
    pub reached: Vec<(String, usize)>,
    /// The id of the retraction that was made, undone or purged.
    pub id: Option<String>,
    /// The rulings, oldest first. A caller who may read no provenance gets those that it could make.
    pub rulings: Vec<Ruling>,
    /// What the caller should know of it.
    pub warnings: Vec<String>,
}

/// The bytes of a request or an answer.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![VERSION];
    rmp_serde::encode::write_named(&mut bytes, message)
        .expect("numbers and strings can be encoded");
    bytes
}

/// A request or an answer, from its bytes.
///
/// # Errors
///
/// If they are of another version, or malformed.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Refusal> {
    match bytes {
        [VERSION, message @ ..] => rmp_serde::from_slice(message).map_err(failed),
        _ => Err(failed(format!("only version {VERSION} of provenance requests is spoken"))),
    }
}

fn failed(reason: impl ToString) -> Refusal {
    Refusal::Failed(reason.to_string())
}

impl Service for Trace {
    fn call(
        &self,
        network: &Network,
        caller: &dyn Permit,
        request: &[u8],
    ) -> Result<Vec<u8>, Refusal> {
        let call = Call {
            network: TracedNetwork { network: network.clone(), trace: self.clone() },
            caller,
        };
        let answer = match decode(request)? {
            Request::Why { cell, key, export } => call.why(&cell, key.as_deref(), export),
            Request::Steps { cell, key, conceals } => {
                let why = call.explain(&cell, key.as_deref(), conceals);
                why.map(|Explanation { steps, roots, .. }| Answer {
                    steps,
                    roots,
                    ..Answer::default()
                })
            }
            Request::Impact(source) => call.impact(&source),
            Request::Retract { source, dry_run: true, .. } => call.preview(&source),
            Request::Retract { source, reason, .. } => {
                let retract = call.network.retract(&source);
                call.rule(&source, reason.into_iter().fold(retract, Retract::because))
            }
            Request::Restore(id) => call.undo(id),
            Request::Purge(id) => call.purge(&id),
            Request::Rulings => Ok(call.rulings()),
        };
        Ok(encode(&answer?))
    }
}

struct Call<'a> {
    network: TracedNetwork,
    caller: &'a dyn Permit,
}

impl Call<'_> {
    fn explain(
        &self,
        cell: &str,
        key: Option<&str>,
        conceals: bool,
    ) -> Result<Explanation, Refusal> {
        self.caller.check(Right::Read, &provenance_of(cell))?;
        if key.is_some() {
            // The answer would tell whether the cell has that key.
            self.caller.check(Right::Read, cell)?;
        }
        let mut why = hooks::inspect(&self.network, |network| {
            let found =
                network.cells().find(|listed| *listed.name == *cell && listed.companion.is_some());
            let mut places = network.places(
                found
                    .ok_or_else(|| {
                        failed(format!("no traced cell is named {cell:?}; `cells` lists them"))
                    })?
                    .id,
            );
            places.retain(|&place| key.is_none_or(|key| has_key(network, place, key)));
            match places[..] {
                [] => Err(failed(format!(
                    "{cell:?} has no value{}",
                    if key.is_some() {
                        " for that key; write the key as `watch` prints it"
                    } else {
                        ""
                    }
                ))),
                [place] => Ok(self.network.explain(place, network)),
                _ => Ok(self.network.explain_all(Arc::from(cell), &places, network)),
            }
        })?;
        why.conceal(|cell| conceals || !self.caller.allows(Right::Read, cell));
        Ok(why)
    }

    fn why(
        &self,
        cell: &str,
        key: Option<&str>,
        export: Option<Export>,
    ) -> Result<Answer, Refusal> {
        let why = self.explain(cell, key, false)?;
        let export = export.map(|export| match export {
            Export::Tree => format!("{why}\n"),
            Export::Dot => why.to_dot(),
            Export::ProvJson => why.to_prov_json() + "\n",
        });
        Ok(Answer {
            sources: why.sources().into_iter().map(str::to_owned).collect(),
            export,
            ..Answer::default()
        })
    }

    fn impact(&self, source: &str) -> Result<Answer, Refusal> {
        if !self.reads_provenance().contains(&true) {
            self.caller.check(Right::Read, &provenance_of("*"))?;
        }
        self.count(source)
    }

    fn preview(&self, source: &str) -> Result<Answer, Refusal> {
        self.caller.check(Right::Retract, source)?;
        self.count(source)
    }

    fn count(&self, source: &str) -> Result<Answer, Refusal> {
        let mut answer = self.reached(source)?;
        if !self.network.trace.tracer.ledger().has_seen(source) {
            answer.warnings.push(format!(
                "this host has not seen the source {source:?}, though another may have"
            ));
        }
        Ok(answer)
    }

    /// Whether the caller may read each provenance cell.
    fn reads_provenance(&self) -> Vec<bool> {
        hooks::inspect(&self.network, |network| {
            let names = network.cells().filter_map(|cell| cell.companion);
            names.map(|name| self.caller.allows(Right::Read, &name)).collect()
        })
    }

    fn rulings(&self) -> Answer {
        let (mut rulings, audits) =
            (self.network.rulings(), self.reads_provenance().contains(&true));
        rulings.retain(|ruling| audits || self.caller.allows(Right::Retract, ruling.source()));
        Answer { rulings, ..Answer::default() }
    }

    fn retraction(&self, id: &str) -> Result<Ruling, Refusal> {
        let mut rulings = self.network.rulings().into_iter();
        let found = rulings.find(|ruling| ruling.id() == id && ruling.is_retraction());
        found
            .ok_or_else(|| failed(format!("no retraction has the id {id:?}; `rulings` lists them")))
    }

    fn purge(&self, id: &str) -> Result<Answer, Refusal> {
        let found = self.retraction(id)?;
        let answer = self.rule(
            found.source(),
            Retract::new(&self.network, Motion::after(&found, Decision::Purge)),
        )?;
        Ok(Answer { id: Some(found.id()), ..answer })
    }

    fn undo(&self, id: String) -> Result<Answer, Refusal> {
        let (found, rulings) = (self.retraction(&id)?, self.network.rulings());
        let answer = if rulings.iter().any(|ruling| ruling.undoes().as_ref() == Some(&id)) {
            self.caller.check(Right::Retract, found.source())?;
            Answer {
                warnings: vec!["that retraction has been undone already".to_owned()],
                ..Answer::default()
            }
        } else {
            self.rule(found.source(), self.network.undo(&found))?
        };
        Ok(Answer { id: Some(id), ..answer })
    }

    fn reached(&self, source: &str) -> Result<Answer, Refusal> {
        let impact = self.network.impact(source).map_err(failed)?;
        let mut cells = impact.cells();
        cells.retain(|cell, _| self.caller.allows(Right::Read, &provenance_of(cell)));
        let reached = cells.into_iter().map(|(cell, count)| (cell.to_owned(), count)).collect();
        let hidden = self.reads_provenance().contains(&false);
        let hidden =
            hidden.then(|| "cells whose provenance you have no grant for are left out".to_owned());
        Ok(Answer { reached, warnings: Vec::from_iter(hidden), ..Answer::default() })
    }

    fn rule(&self, source: &str, ruling: Retract) -> Result<Answer, Refusal> {
        self.caller.check(ruling.right(), source)?;
        let before = self.reached(source)?;
        let outcome = ruling.for_caller(self.caller.holder()).wait().map_err(failed)?;
        let mut answer =
            if outcome.ruling.is_retraction() { before } else { self.reached(source)? };
        answer.id = Some(outcome.ruling.id());
        let unseen =
            format!("no host has seen the source {source:?}; this takes effect if it turns up");
        answer.warnings.extend((!outcome.seen).then_some(unseen));
        answer.warnings.extend(
            outcome.overruled.then(|| "another ruling says the opposite, and wins".to_owned()),
        );
        answer.warnings.extend(outcome.pending.map(|pending| format!("it is pending; {pending}")));
        Ok(answer)
    }
}

/// The name of a cell's provenance cell.
pub(crate) fn provenance_of(cell: &str) -> String {
    format!("{cell}#provenance")
}

fn has_key(network: Inspector, place: Place, text: &str) -> bool {
    network.json_key(place).is_some_and(|key| {
        key.as_str() == Some(text)
            || serde_json::from_str::<serde_json::Value>(text).is_ok_and(|asked| asked == key)
    })
}
