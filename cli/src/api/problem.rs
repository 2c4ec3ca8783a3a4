//! What a request that was not done is answered with, also one that cannot be parsed.

use std::fmt::Display;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use propnet::kv;
use propnet::net::inspect::{CallError, Refusal};
use propnet_sql::Error;
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use crate::failure::Failure;

pub type Answer<T> = Result<T, Problem>;

/// Why a request was not done.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    #[serde(skip)]
    status: StatusCode,
    /// The HTTP status.
    error_code: u16,
    /// What failed, and what to do. It may have several lines.
    message: String,
}

/// A body, in either direction.
pub struct Json<T>(pub T);

/// What follows the `?`.
pub struct Query<T>(pub T);

/// The variable segments of a path.
pub struct Path<T>(pub T);

impl Problem {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, error_code: status.as_u16(), message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl<E: Into<Failure>> From<E> for Problem {
    fn from(error: E) -> Self {
        let failure = error.into();
        let status = match &failure {
            _ if failure.is_denial() => StatusCode::FORBIDDEN,
            Failure::Sql(Error::Unavailable(_))
            | Failure::Store(kv::Error::Unavailable(_))
            | Failure::Call(CallError::Link { .. })
            | Failure::Address(_) => StatusCode::BAD_GATEWAY,
            Failure::Sql(_)
            | Failure::Store(_)
            | Failure::Source(_)
            | Failure::Usage(_)
            | Failure::Call(CallError::Refused(Refusal::Failed(_))) => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, failure)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let challenge = (self.status == StatusCode::UNAUTHORIZED)
            .then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, axum::Json(self)).into_response()
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Json<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let parsed = axum::Json::from_request(request, state).await;
        parsed.map(|own| Self(own.0)).map_err(|own| Problem::new(own.status(), own.body_text()))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let parsed = axum::extract::Query::from_request_parts(parts, state).await;
        parsed.map(|own| Self(own.0)).map_err(|own| Problem::invalid(own.body_text()))
    }
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let parsed = axum::extract::Path::from_request_parts(parts, state).await;
        parsed.map(|own| Self(own.0)).map_err(|own| Problem::invalid(own.body_text()))
    }
}
