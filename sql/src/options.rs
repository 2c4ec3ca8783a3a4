//! How an engine is set up.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use propnet_lake::ColumnCache;

use crate::attach::Attachment;
use crate::machine;
use crate::part::Part;
use crate::session::LOCATION;

/// How an [`Engine`](crate::Engine) is set up.
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) catalog: Option<String>,
    pub(crate) warehouse: Option<String>,
    pub(crate) memory_limit: Option<usize>,
    pub(crate) threads: Option<usize>,
    pub(crate) cache: Option<ColumnCache>,
    pub(crate) user: Option<String>,
    pub(crate) location: Option<String>,
    pub(crate) on_warning: Option<Arc<Listener>>,
    pub(crate) attachments: BTreeMap<String, Arc<dyn Attachment>>,
    pub(crate) parts: Vec<Arc<dyn Part>>,
}

type Listener = dyn Fn(&str) + Send + Sync;

impl Options {
    /// Keeps the catalog in the database at a `postgresql://` URL, and not in the home.
    pub fn catalog(self, url: impl Into<String>) -> Self {
        Self { catalog: Some(url.into()), ..self }
    }

    /// Puts new tables under this folder or `s3://` URL, and not in the home.
    pub fn warehouse(self, location: impl Into<String>) -> Self {
        Self { warehouse: Some(location.into()), ..self }
    }

    /// How many bytes sorts, joins and groups may hold together before they spill to the home. The
    /// default is half the machine's memory.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Into how many parts a query's work is shared out. The default is one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads.max(1)), ..self }
    }

    /// Has queries on lake tables use a cache that processes share. By default they use none.
    pub fn cache(self, cache: ColumnCache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// Who retractions are recorded as made by. The default is the name that the user has logged in with.
    pub fn user(self, name: impl Into<String>) -> Self {
        Self { user: Some(name.into()), ..self }
    }

    /// Where queries over sites are delivered, until `SET location` says otherwise.
    pub fn location(self, name: impl Into<String>) -> Self {
        Self { location: Some(name.into()), ..self }
    }

    /// Lets statements read another part's tables as `NAME.SCHEMA.TABLE`. Lineage goes by the name, so keep it.
    pub fn attach(mut self, name: impl Into<String>, tables: impl Attachment) -> Self {
        self.attachments.insert(name.into(), Arc::new(tables));
        self
    }

    /// Adds the statements and tables of another of propnet's crates, such as `propnet_stream::Streams`.
    /// Only those crates may implement its trait.
    pub fn with(mut self, part: impl Part) -> Self {
        self.parts.push(Arc::new(part));
        self
    }

    /// Has warnings passed to a function, such as what was assumed about a file. Otherwise they are logged.
    pub fn on_warning(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_warning: Some(Arc::new(listener)), ..self }
    }

    pub(crate) fn user_or_default(&self) -> String {
        self.user.clone().unwrap_or_else(machine::user)
    }

    /// Those that hold before any `SET`.
    pub(crate) fn settings(&self) -> BTreeMap<String, String> {
        self.location.iter().map(|at| (LOCATION.to_owned(), at.clone())).collect()
    }
}

/// It leaves out the catalog's URL, which may have a password in it.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("warehouse", &self.warehouse)
            .field("memory_limit", &self.memory_limit)
            .field("threads", &self.threads)
            .finish_non_exhaustive()
    }
}
