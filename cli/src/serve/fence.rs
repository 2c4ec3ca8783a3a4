//! Keeping other web sites out, and oversized requests.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::api::{MAX_BODY_BYTES, Problem};

/// The registry's own limit, which it checks only as it reads.
const MAX_REGISTRY_BYTES: usize = 8 << 20;

/// The page loads nothing from elsewhere, and has no way to make markup of text.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub async fn guard(State(needs_tokens): State<bool>, request: Request, next: Next) -> Response {
    let mut response = match check(&request, needs_tokens) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    let headers = HEADERS
        .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

fn check(request: &Request, needs_tokens: bool) -> Result<(), Problem> {
    let (headers, path) = (request.headers(), request.uri().path());
    let is_link = request.method() == Method::GET && path == "/";
    let limit = if path.starts_with("/api/") { MAX_BODY_BYTES } else { MAX_REGISTRY_BYTES };
    let length =
        text(headers, header::CONTENT_LENGTH.as_str()).and_then(|own| own.parse::<usize>().ok());
    if is_foreign(headers) && !is_link {
        Err(Problem::forbidden("requests that other web sites make are refused"))
    } else if !needs_tokens && is_by_name(headers) {
        Err(Problem::forbidden(
            "without tokens, the Host must be localhost or an address; see --require-tokens",
        ))
    } else if length.is_some_and(|length| length > limit) {
        Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a request may have up to {} MiB", limit >> 20),
        ))
    } else {
        Ok(())
    }
}

/// A browser says by either header that a page of another origin is asking.
fn is_foreign(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => !["same-origin", "none"].contains(&site),
        (None, Some(origin)) => {
            origin.split_once("://").is_none_or(|(_, own)| Some(own) != text(headers, "host"))
        }
        (None, None) => false,
    }
}

/// A web site can reach loopback under a name of its own, and is then of the same origin.
fn is_by_name(headers: &HeaderMap) -> bool {
    text(headers, "host").is_some_and(|host| {
        !host.parse::<Authority>().is_ok_and(|own| {
            own.host() == "localhost"
                || own.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        })
    })
}

/// A header that is not text is there all the same.
fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}
