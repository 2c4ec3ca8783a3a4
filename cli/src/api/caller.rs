//! Who has made a request, and an engine and a store that work in that name.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use propnet::kv::{self, Store};
use propnet_geo::Sites;
use propnet_sql::part::{self, Guest};
use propnet_sql::{Engine, Options, Parameter, Script};
use propnet_stream::Streams;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use utoipa::ToSchema;

use super::{ANY, Answer, Json, Problem, Server};
use crate::batches;
use crate::kv::Lease;
use crate::token::{self, Right};

/// Where a token is that does not say. Only a policy `to *` reaches it.
const ELSEWHERE: &str = "elsewhere";
const MAX_WARNINGS: usize = 100;

#[derive(Clone)]
pub struct Caller {
    pub server: Arc<Server>,
    /// That of the token. Without tokens, the caller is the server's own user.
    pub name: Option<String>,
    /// Its digest. A name may have another token later.
    pub token: Option<String>,
    rights: BTreeSet<Right>,
    location: Option<String>,
    warnings: Arc<Mutex<Vec<String>>>,
}

/// Who is asking.
#[derive(Serialize, ToSchema)]
pub struct Session {
    /// The token's name, or else that of the server's user.
    name: String,
    /// Whether the server asks for tokens.
    has_token: bool,
    rights: BTreeSet<Right>,
    /// Where queries over sites are delivered, unless an administrator says otherwise.
    #[schema(required)]
    location: Option<String>,
    /// The program's version.
    version: &'static str,
}

/// What has been done.
#[derive(Serialize, ToSchema)]
pub struct Done {
    /// In words for people.
    summary: String,
    warnings: Vec<String>,
}

/// A list. Later releases may page it.
#[derive(Serialize, ToSchema)]
pub struct List<T> {
    items: Vec<T>,
    /// What it leaves out, and why.
    warnings: Vec<String>,
}

/// Every request to the API or the registry passes through this.
pub async fn identify(
    State(server): State<Arc<Server>>,
    mut request: Request,
    next: Next,
) -> Answer<Response> {
    let certified =
        server.identity.as_ref().and_then(|own| Some(own.name().rsplit_once(".at.")?.1.to_owned()));
    let mut caller = Caller {
        name: None,
        token: None,
        rights: ANY.iter().copied().collect(),
        location: certified,
        warnings: Arc::default(),
        server,
    };
    if caller.server.needs_tokens {
        let unauthorized = |message| Problem::new(StatusCode::UNAUTHORIZED, message);
        let secret = secret(request.headers())
            .ok_or_else(|| unauthorized("this needs a token, as in Authorization: Bearer TOKEN"))?;
        let found = token::find(&caller.server.engine, &secret).await?;
        let (name, token) =
            found.ok_or_else(|| unauthorized("the token is unknown, revoked or expired"))?;
        caller.location = token.location.or(caller.location).or_else(|| Some(ELSEWHERE.to_owned()));
        (caller.name, caller.token, caller.rights) = (Some(name), Some(token.digest), token.rights);
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

/// Clients of a schema registry send it as a password.
fn secret(headers: &HeaderMap) -> Option<String> {
    let (scheme, rest) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match &*scheme.to_ascii_lowercase() {
        "bearer" => Some(rest.trim().to_owned()),
        "basic" => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(rest.trim()).ok()?).ok()?;
            Some(pair.rsplit_once(':')?.1.to_owned())
        }
        _ => None,
    }
}

impl Caller {
    pub fn has(&self, right: Right) -> bool {
        self.rights.contains(&right)
    }

    pub fn check_any(&self, rights: &[Right]) -> Answer<()> {
        if rights.iter().any(|&right| self.has(right)) {
            return Ok(());
        }
        let rights = Vec::from_iter(rights.iter().map(Right::to_string)).join(" or ");
        Err(Problem::forbidden(format!("this needs the right {rights}")))
    }

    /// The same caller, with queries delivered at another location.
    pub fn at(mut self, location: Option<String>) -> Answer<Self> {
        if let Some(location) = location.filter(|own| Some(own) != self.location.as_ref()) {
            if !self.has(Right::Admin) {
                return Err(Problem::forbidden("choosing a location needs the right admin"));
            }
            self.location = Some(location);
        }
        Ok(self)
    }

    pub fn guest(&self) -> Guest {
        Guest {
            writes: true,
            audits: self.has(Right::Provenance),
            administers: self.has(Right::Admin),
            numbers_rows: false,
        }
    }

    pub fn engine(&self) -> Engine {
        self.engine_for(self.guest())
    }

    pub fn engine_for(&self, guest: Guest) -> Engine {
        let Server { engine, identity, .. } = &*self.server;
        let (sites, warnings) = (
            identity.iter().cloned().fold(Sites::default(), Sites::identity),
            Arc::clone(&self.warnings),
        );
        let options = Options::default()
            .with(Streams::default().until_idle())
            .with(sites)
            .on_warning(move |warning| {
                let mut all = warnings.lock();
                if all.len() < MAX_WARNINGS && !all.iter().any(|own| own == warning) {
                    all.push(warning.to_owned());
                }
            });
        let options = self.name.iter().fold(options, Options::user);
        let options = self.location.iter().fold(options, Options::location);
        part::Home::of(engine).for_guest(guest, self.lease().attach(options, guest.audits))
    }

    pub fn warn(&self, warning: impl Into<String>) {
        self.warnings.lock().push(warning.into());
    }

    /// Those since the last call.
    pub fn warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock())
    }

    /// The rows of a query of our own, by the names of their columns.
    pub async fn select<T: DeserializeOwned>(
        &self,
        query: &str,
        parameters: &[Parameter],
    ) -> Answer<Vec<T>> {
        let mut all = Vec::new();
        for batch in self.engine().sql_with(query, parameters).await?.batches().await? {
            let names = Vec::from_iter(
                batch.schema_ref().fields().iter().map(|field| field.name().clone()),
            );
            for row in batches::rows(&batch)? {
                let object =
                    Value::from_iter(names.iter().cloned().zip(row.into_iter().map(Value::from)));
                all.push(serde_json::from_value(object).map_err(Problem::internal)?);
            }
        }
        Ok(all)
    }

    /// Runs a statement of our own, which may end in a user's words.
    pub async fn execute(&self, statement: &str, parameters: &[Parameter]) -> Answer<Json<Done>> {
        let output = self.engine().sql_with(&single(statement)?, parameters).await?;
        Ok(self.done(output.summary().unwrap_or_default()))
    }

    pub fn done(&self, summary: impl Into<String>) -> Json<Done> {
        Json(Done { summary: summary.into(), warnings: self.warnings() })
    }

    pub fn list<T>(&self, items: impl IntoIterator<Item = T>) -> Json<List<T>> {
        Json(List { items: items.into_iter().collect(), warnings: self.warnings() })
    }

    /// The store's calls block.
    pub async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T, kv::Error> + Send + 'static,
    ) -> Answer<T> {
        let lease = self.lease();
        Ok(tokio::task::spawn_blocking(move || work(&lease.store()?))
            .await
            .map_err(Problem::internal)??)
    }

    fn lease(&self) -> Lease {
        Lease::new(&self.server.home, self.name.clone())
    }
}

/// Does work of several steps, which a client that hangs up must not leave half done.
pub async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Answer<T>> + Send + 'static,
) -> Answer<T> {
    tokio::spawn(work).await.map_err(Problem::internal)?
}

/// The one statement in a text.
pub fn single(text: &str) -> Answer<String> {
    let statements = <[_; 1]>::try_from(Script::split(text).statements);
    statements
        .map(|[only]| only.text)
        .map_err(|_| Problem::invalid("this takes one statement, with no ; within it"))
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        parts
            .extensions
            .get()
            .cloned()
            .ok_or_else(|| Problem::internal("nobody has asked who is calling"))
    }
}

/// Says who is asking, and what they may do.
#[utoipa::path(get, path = "/api/session", tag = "server", responses((status = 200, description = "The caller.", body = Session)))]
pub async fn session(caller: Caller) -> Json<Session> {
    let Caller { server, name, rights, location, .. } = caller;
    Json(Session {
        has_token: name.is_some(),
        name: name.unwrap_or_else(|| part::Home::of(&server.engine).user().to_owned()),
        rights,
        location,
        version: env!("CARGO_PKG_VERSION"),
    })
}
