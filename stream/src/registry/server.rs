//! The registry over HTTP.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::percent_decode_str;
use propnet_catalog::{Record, Transaction};
use propnet_sql::Engine;
use propnet_sql::part::Home;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::Schemas;
use super::refusal::{Answer, Refusal};
use super::routes::Call;
use super::upstream::Upstream;
use crate::Incompatible;
use crate::kafka::{Address, default_connection};

const MAX_BODY_BYTES: usize = 8 << 20;
const JSON: &str = "application/vnd.schemaregistry.v1+json";
/// The first segments of the protocol's paths. Nothing else is passed on.
const ROOTS: [&str; 8] = [
    "subjects",
    "schemas",
    "compatibility",
    "config",
    "mode",
    "contexts",
    "associations",
    "dek-registry",
];
/// The header of an answer that has the id of the catalog whose own registry has given it.
const ANSWERED_BY: &str = "propnet-catalog";

/// A schema registry that speaks Confluent's protocol, and makes a table of each topic whose values get a
/// schema. It passes requests on to the registry of the topic's connection, if that has one, and else
/// keeps the schemas in the catalog.
///
/// It asks nobody who they are, and uses the connections' credentials.
#[derive(Clone, Debug)]
#[must_use]
pub struct Registry {
    pub(super) home: Home,
    pub(super) connection: Option<String>,
    pub(super) table_name: String,
    pub(super) category: Option<String>,
    incompatible: Incompatible,
    /// Whether it listens on loopback by itself.
    is_local: bool,
    id: Arc<OnceCell<String>>,
}

/// What tells a catalog from all others, so that a request which has come full circle is known.
#[derive(Serialize, Deserialize)]
struct Identity(Uuid);

impl Record for Identity {
    const KIND: &str = "registry id";
}

impl Registry {
    /// One on an engine's catalog.
    pub fn new(engine: &Engine) -> Self {
        Self {
            home: Home::of(engine),
            connection: None,
            table_name: "{topic}".to_owned(),
            category: None,
            incompatible: Incompatible::Stop,
            is_local: false,
            id: Arc::default(),
        }
    }

    /// The Kafka connection of the schemas that name none. Otherwise it is the only one, or the one named `default`.
    pub fn connection(self, name: impl Into<String>) -> Self {
        Self { connection: Some(name.into()), ..self }
    }

    /// What a new table is named, with `{topic}` for its topic.
    pub fn table_name(self, pattern: impl Into<String>) -> Self {
        Self { table_name: pattern.into(), ..self }
    }

    /// The category of a new table.
    pub fn category(self, category: impl Into<String>) -> Self {
        Self { category: Some(category.into()), ..self }
    }

    /// With [`Incompatible::Refuse`], it refuses a schema that would stop a query which has no option of that name.
    pub fn incompatible(self, answer: Incompatible) -> Self {
        Self { incompatible: answer, ..self }
    }

    /// Answers requests until it is dropped.
    ///
    /// # Errors
    ///
    /// If the listener fails.
    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        let is_local = listener.local_addr()?.ip().is_loopback();
        axum::serve(listener, Self { is_local, ..self }.router()).await
    }

    /// For the `propnet` program, which has more routes and checks each request's `Host` itself.
    #[doc(hidden)]
    pub fn router(self) -> Router {
        let handle = async |State(registry): State<Self>, request| {
            registry.handle(request).await.unwrap_or_else(|refusal| {
                reply(
                    refusal.status(),
                    json!({ "error_code": refusal.code, "message": refusal.message })
                        .to_string()
                        .into_bytes(),
                )
            })
        };
        Router::new().fallback(handle).with_state(self)
    }

    async fn handle(&self, request: Request) -> Answer<Response> {
        let (head, body) = request.into_parts();
        let body = to_bytes(body, MAX_BODY_BYTES)
            .await
            .map_err(|_| Refusal::new(413, "a request may have up to 8 MiB"))?;
        let path = head.uri.path().split('/').filter(|segment| !segment.is_empty());
        let call = Call {
            method: head.method.clone(),
            path: path
                .map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned())
                .collect(),
            query: url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect(),
            body,
        };
        let is_odd = |segment: &String| {
            segment == "."
                || segment == ".."
                || segment.len() > 1024
                || segment.contains(|one: char| one == '\\' || one.is_control())
        };
        if head.headers.contains_key(header::ORIGIN) || self.is_local && is_by_name(&head.headers) {
            return Err(Refusal::new(
                403,
                "requests from web pages are refused, and on loopback so is any Host but localhost or an address",
            ));
        } else if call.path.first().is_none_or(|root| !ROOTS.contains(&&**root))
            || call.path.iter().any(is_odd)
        {
            return Err(Refusal::new(404, "HTTP 404 Not Found"));
        }
        self.dispatch(&head, &call).await
    }

    async fn dispatch(&self, head: &Parts, call: &Call) -> Answer<Response> {
        // A producer that may not register looks its schema up instead.
        let registers = call.method == Method::POST
            && matches!(call.segments()[..], ["subjects", _, "versions"]);
        let announces = registers
            || call.method == Method::POST && matches!(call.segments()[..], ["subjects", _]);
        let body = announces.then(|| call.schema()).transpose()?;
        let announcement = match call.subject() {
            Some(subject) => Some(self.announcement(subject, body.as_ref()).await?),
            None => None,
        };
        let connection = match &announcement {
            Some(announcement) => announcement.connection.clone(),
            None => self
                .connection
                .clone()
                .or(default_connection(&self.home).await?)
                .unwrap_or_default(),
        };
        let id = self.id().await?;
        let has_been_here = head
            .headers
            .get_all(header::VIA)
            .iter()
            .any(|via| via.to_str().is_ok_and(|via| via.contains(id)));
        let schemas = match connection.is_empty() || has_been_here {
            true => Schemas::own(&self.home),
            false => Schemas::of(
                &self.home,
                &Address { connection, topic: String::new() }.connection(&self.home).await?,
            )?,
        };
        if let Some((announcement, body)) =
            announcement.as_ref().zip(body.as_ref()).filter(|_| registers)
        {
            announcement.check(&schemas, body, self.incompatible).await?;
        }
        let (response, is_own) = match &schemas.upstream {
            Some(upstream) => forward(upstream, head, call, id).await?,
            None => {
                let mut response =
                    reply(StatusCode::OK, schemas.answer(call).await?.to_string().into_bytes());
                response.headers_mut().extend(
                    HeaderValue::from_str(id)
                        .map(|id| (header::HeaderName::from_static(ANSWERED_BY), id)),
                );
                (response, true)
            }
        };
        if let Some((announcement, subject)) =
            announcement.zip(call.subject()).filter(|_| announces && response.status().is_success())
        {
            // This keeps a copy of another registry's.
            schemas.subject(subject).await?;
            announcement.make_table(&self.home, is_own).await?;
        }
        Ok(response)
    }

    async fn id(&self) -> Answer<&str> {
        let find = async || loop {
            if let Some(stored) = self.home.catalog().get::<Identity>("").await? {
                return Ok::<_, Refusal>(stored.value.0.simple().to_string());
            }
            let mut transaction = Transaction::new();
            transaction.expect::<Identity>("", None).put("", &Identity(Uuid::new_v4()));
            match self.home.catalog().commit(transaction).await {
                Ok(_) | Err(propnet_catalog::Error::Conflict) => {}
                Err(error) => return Err(error.into()),
            }
        };
        Ok(self.id.get_or_try_init(find).await?)
    }
}

/// Gives the answer, and whether the other registry has turned out to be our own.
async fn forward(
    upstream: &Upstream,
    head: &Parts,
    call: &Call,
    id: &str,
) -> Answer<(Response, bool)> {
    let is_passed = |name: &str| {
        ["accept", "authorization", "content-type", "via", "target-sr-cluster"].contains(&name)
            || name.starts_with("confluent-")
    };
    let mut headers = HeaderMap::new();
    for (name, value) in head.headers.iter().filter(|(name, _)| is_passed(name.as_str())) {
        headers.append(name, value.clone());
    }
    headers
        .extend(HeaderValue::from_str(&format!("1.1 propnet-{id}")).map(|via| (header::VIA, via)));
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
    let (status, headers, body) =
        upstream.send(call.method.clone(), path, headers, call.body.clone()).await?;
    Ok((reply(status, body), headers.get(ANSWERED_BY).is_some_and(|own| own == id)))
}

/// A web page can reach loopback under a name of its own.
fn is_by_name(headers: &HeaderMap) -> bool {
    let authority =
        headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|own| {
        own.host() != "localhost" && own.host().trim_matches(['[', ']']).parse::<IpAddr>().is_err()
    })
}

fn reply(status: StatusCode, json: Vec<u8>) -> Response {
    (status, [(header::CONTENT_TYPE, JSON)], json).into_response()
}
