//! The errors of the registry's protocol.

use std::fmt::Display;

use axum::http::StatusCode;

#[derive(Debug)]
pub(super) struct Refusal {
    /// The HTTP status, perhaps with two more digits.
    pub code: u32,
    pub message: String,
}

pub(super) type Answer<T = serde_json::Value> = Result<T, Refusal>;

impl Refusal {
    pub fn new(code: u32, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }

    pub fn no_subject(subject: &str) -> Self {
        Self::new(40401, format!("Subject '{subject}' not found."))
    }

    pub fn no_schema() -> Self {
        Self::new(40403, "Schema not found")
    }

    pub fn invalid(cause: impl Display) -> Self {
        Self::new(42201, format!("Invalid schema: {cause}"))
    }

    pub fn status(&self) -> StatusCode {
        let status = if self.code < 1000 { self.code } else { self.code / 100 };
        StatusCode::from_u16(status as u16).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl From<propnet_sql::Error> for Refusal {
    fn from(error: propnet_sql::Error) -> Self {
        Self::new(if let propnet_sql::Error::Unavailable(_) = error { 503 } else { 50001 }, error)
    }
}

impl From<propnet_catalog::Error> for Refusal {
    fn from(error: propnet_catalog::Error) -> Self {
        Self::new(50001, error)
    }
}
