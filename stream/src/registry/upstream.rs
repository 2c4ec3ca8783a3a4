//! Someone else's registry.

use std::time::Duration;

use axum::http::{HeaderMap, Method, StatusCode, header};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use propnet_sql::Error;
use propnet_sql::part::Connection;
use reqwest::{Certificate, Client, ClientBuilder, redirect};
use serde::de::DeserializeOwned;

use crate::Result;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub(super) struct Upstream {
    connection: String,
    /// It may have a password in it.
    pub url: String,
    user: Option<(String, Option<String>)>,
    client: Client,
}

/// A client for this URL, and for no other that it might be sent on to.
pub(crate) fn http_client(url: &str) -> ClientBuilder {
    Client::builder()
        .timeout(PATIENCE)
        .redirect(redirect::Policy::none())
        .tls_built_in_root_certs(!url.starts_with("http://"))
}

pub(super) fn segment(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

impl Upstream {
    /// That of a connection, if it has one.
    pub fn of((name, connection): &(String, Connection)) -> Result<Option<Self>> {
        let Some(url) = connection.get("registry")? else { return Ok(None) };
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::Refused(format!("the registry of {name} cannot be used: {cause}"))
        };
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err(unusable(&"its URL starts with http:// or https://"));
        }
        let mut client = http_client(&url);
        if let Some(path) = connection.get("registry.ca.location")? {
            let pem =
                std::fs::read(&path).map_err(|error| unusable(&format!("{path}: {error}")))?;
            client = Certificate::from_pem_bundle(&pem)
                .map_err(|error| unusable(&error))?
                .into_iter()
                .fold(client, ClientBuilder::add_root_certificate);
        }
        let user = connection.get("registry.user")?.zip(Some(connection.get("registry.password")?));
        let client = client.build().map_err(|error| unusable(&error))?;
        Ok(Some(Self {
            connection: name.clone(),
            url: url.trim_end_matches('/').to_owned(),
            user,
            client,
        }))
    }

    /// What it has at a path, if anything.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let (status, _, body) =
            self.send(Method::GET, path, HeaderMap::new(), Bytes::new()).await?;
        // A 404 with no code of the protocol's comes from something that is no registry.
        let code = serde_json::from_slice::<serde_json::Value>(&body)
            .ok()
            .and_then(|body| body["error_code"].as_u64());
        match status {
            StatusCode::NOT_FOUND if code.is_some_and(|code| code != 404) => Ok(None),
            StatusCode::OK => serde_json::from_slice(&body)
                .map(Some)
                .map_err(|_| self.failure("its answer is not a schema registry's")),
            other => Err(self.failure(&format!("it answers {other}"))),
        }
    }

    /// A request that has no credentials of its own gets the connection's.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<(StatusCode, HeaderMap, Vec<u8>)> {
        let mut request = self.client.request(method, format!("{}{path}", self.url));
        if let Some((user, password)) =
            self.user.as_ref().filter(|_| !headers.contains_key(header::AUTHORIZATION))
        {
            request = request.basic_auth(user, password.as_ref());
        }
        let failed = |error: reqwest::Error| {
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
                error.source()
            });
            self.failure(&causes.last().map(ToString::to_string).unwrap_or_default())
        };
        let (mut response, mut answer) =
            (request.headers(headers).body(body).send().await.map_err(failed)?, Vec::new());
        while let Some(piece) = response.chunk().await.map_err(failed)? {
            answer.extend(piece);
            if answer.len() > MAX_ANSWER_BYTES {
                return Err(self.failure("its answer has over 64 MiB"));
            }
        }
        Ok((response.status(), response.headers().clone(), answer))
    }

    fn failure(&self, cause: &str) -> Error {
        Error::Unavailable(format!("the registry of {}: {cause}", self.connection))
    }
}
