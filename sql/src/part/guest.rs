//! An engine for someone who may do less than the owner of its home.

use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::sql::parser::Statement as Planned;
use parking_lot::Mutex;

use super::Home;
use crate::bind::{Binder, resolved};
use crate::dialect::{Show, Statement, parse_with, substitute};
use crate::engine::Shared;
use crate::error::{Error, Result};
use crate::stack::deep;
use crate::{Engine, Options, Script};

/// The one setting that is about answers. Others are about the machine, or about where the guest is.
const TIME_ZONE: &str = "datafusion.execution.time_zone";

/// What someone may do besides reading the tables that have names.
#[derive(Clone, Copy, Debug, Default)]
pub struct Guest {
    /// To run statements that change anything.
    pub writes: bool,
    /// To read the records of retractions and of changes to policies.
    pub audits: bool,
    /// To change more than rows, to name a path or a URL, and to choose a location.
    pub administers: bool,
    /// Whether a query that only picks rows of one lake table gives [their numbers](crate::Output::table) too.
    pub numbers_rows: bool,
}

impl Home {
    /// An engine with the files, caches and memory of this one, and with settings of its own. Of `options`
    /// it takes the user, the location, the listener, the attachments and the parts.
    pub fn for_guest(&self, guest: Guest, options: Options) -> Engine {
        let own = &self.0.0;
        let Options { user, location, on_warning, attachments, parts, .. } = options;
        let options =
            Options { user, location, on_warning, attachments, parts, ..own.options.clone() };
        Engine(Arc::new(Shared {
            lake: own.lake.clone(),
            connections: Arc::clone(&own.connections),
            scratch: Arc::clone(&own.scratch),
            surveys: Arc::clone(&own.surveys),
            progress: Arc::clone(&own.progress),
            state: own.state.clone(),
            user: options.user_or_default(),
            settings: Mutex::new(options.settings()),
            guest: Some(guest),
            options,
        }))
    }

    /// Whether some statements would change nothing. Malformed ones would not.
    pub fn only_reads(&self, statements: &str) -> bool {
        Script::split(statements).statements.iter().all(|own| {
            deep(|| {
                parse_with(&self.0.0.options.parts, &substitute(&own.text, &[])?)
                    .map(|own| only_reads(&own))
            })
            .unwrap_or(true)
        })
    }
}

impl Engine {
    /// Refuses a statement that its guest may not run.
    pub(crate) fn admit(&self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Show(Show::Connections) => self.check_admin("SHOW CONNECTIONS")?,
            Statement::Set { key, .. } if key != TIME_ZONE => {
                self.check_admin(&format!("setting {key}"))?;
            }
            Statement::Edit(_) => {}
            _ if only_reads(statement) => {}
            _ => self.check_admin("a statement that does more than read and change rows")?,
        }
        match only_reads(statement) {
            true => Ok(()),
            false => {
                self.check_guest(|guest| guest.writes, || "only a query can be run here".to_owned())
            }
        }
    }

    pub(crate) fn check_admin(&self, what: &str) -> Result<()> {
        self.check_guest(|guest| guest.administers, || format!("{what} needs the right admin"))
    }

    pub(crate) fn check_auditor(&self, what: &str) -> Result<()> {
        self.check_guest(|guest| guest.audits, || format!("{what} needs the right provenance"))
    }

    fn check_guest(&self, may: fn(Guest) -> bool, refusal: impl FnOnce() -> String) -> Result<()> {
        if self.0.guest.is_none_or(may) { Ok(()) } else { Err(Error::Denied(refusal())) }
    }
}

impl Binder {
    /// A guest reaches what has no name in the catalog only through a view, whose maker has chosen what it shows.
    pub(crate) fn note_outside(&mut self, reference: &TableReference) -> Result<()> {
        self.outside.insert(resolved(reference));
        let what = || {
            format!("{reference} is not in the catalog, and naming a path, a URL or a connection")
        };
        if self.depth == 0 { self.session.engine.check_admin(&what()) } else { Ok(()) }
    }
}

fn only_reads(statement: &Statement) -> bool {
    match statement {
        Statement::Query(query) => !is_copy(query),
        Statement::Other(command) => command.only_reads(),
        other => matches!(other, Statement::Show(_) | Statement::Set { .. }),
    }
}

fn is_copy(statement: &Planned) -> bool {
    match statement {
        Planned::Explain(explain) => is_copy(&explain.statement),
        other => matches!(other, Planned::CopyTo(_)),
    }
}
