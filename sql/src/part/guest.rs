//! An engine for someone who may do less than the owner of its home.

use std::sync::Arc;

use datafusion::sql::parser::Statement as Planned;
use parking_lot::Mutex;

use super::Home;
use crate::dialect::{Show, Statement};
use crate::engine::Shared;
use crate::error::{Error, Result};
use crate::session::LOCATION;
use crate::{Engine, Options};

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
}

impl Engine {
    /// Refuses a statement that its guest may not run.
    pub(crate) fn admit(&self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Query(query) if !is_copy(query) => return Ok(()),
            Statement::Other(command) if command.only_reads() => return Ok(()),
            Statement::Show(Show::Connections) => return self.check_admin("SHOW CONNECTIONS"),
            Statement::Set { key, .. } if key == LOCATION => {
                return self.check_admin("choosing a location");
            }
            Statement::Show(_) | Statement::Set { .. } => return Ok(()),
            Statement::Edit(_) => {}
            _ => self.check_admin("a statement that does more than read and change rows")?,
        }
        self.check_guest(|guest| guest.writes, || "only a query can be run here".to_owned())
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

fn is_copy(statement: &Planned) -> bool {
    match statement {
        Planned::Explain(explain) => is_copy(&explain.statement),
        other => matches!(other, Planned::CopyTo(_)),
    }
}
