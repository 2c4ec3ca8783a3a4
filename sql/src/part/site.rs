//! What the part that keeps sites may do with an engine.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::execution::SessionState;
use propnet_catalog::postgres::Address;

use super::{Home, Kind, Passage};
use crate::bind::{Binder, Purpose};
use crate::connection::is_secret;
use crate::dialect::{Statement, parse};
use crate::error::{Error, Result};
use crate::source::Source;

impl Home {
    /// DataFusion's state as of now, with nothing that has been `SET`.
    pub fn state(&self) -> SessionState {
        let mut state = self.0.0.state.clone();
        state.mark_start_execution();
        state
    }

    /// A folder for temporary files.
    pub fn scratch(&self) -> &Path {
        self.0.0.scratch.path()
    }

    /// Plans a query, and runs nothing.
    pub async fn passage(&self, query: &str) -> Result<Passage> {
        let Statement::Query(statement) = parse(query)? else {
            return Err(Error::Syntax("only a query is explained".to_owned()));
        };
        let mut binder = Binder::new(&self.0.session().await?.with_text(query), Purpose::Query)?;
        let plan = binder.plan(statement).await?;
        binder.passage(&plan, false)
    }

    /// The rows of a file or a folder. Warnings may have its values, so they are given only if it `warns`.
    pub async fn file(
        &self,
        url: &str,
        options: &BTreeMap<String, String>,
        warns: bool,
    ) -> Result<Arc<dyn TableProvider>> {
        let session = self.0.session().await?;
        let session = if warns { session } else { session.quiet() };
        let source = Source { options: options.clone(), ..Source::at(&session, url)? };
        Binder::new(&session, Purpose::Query)?.source(url.to_owned(), &source).await
    }

    /// Refuses options that files do not have.
    pub fn check_file_options(options: &BTreeMap<String, String>) -> Result<()> {
        Source { options: options.clone(), ..Source::new(String::new(), None) }
            .text_options()
            .map(drop)
    }

    /// The database at a URL that may be stored. A connection's name can stand for its host.
    pub async fn postgres(&self, url: &str) -> Result<Address> {
        if is_secret("url", url) {
            return Err(Error::refused(
                "a secret is never stored; CREATE CONNECTION with password ENV 'VARIABLE', and write postgresql://CONNECTION",
            ));
        }
        let name = url.split_once("://").map_or(url, |(_, rest)| rest.trim_end_matches('/'));
        match self.connections(Kind::Postgres).await?.iter().find(|(own, _)| own == name) {
            Some((_, connection)) => connection.address(),
            None => Ok(Address::parse(url)?),
        }
    }
}
