//! What ends a command, and with which exit status.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use propnet::SourceError;
use propnet::kv;
use propnet::net::inspect::{CallError, Refusal};
use propnet::net::{BindError, ConfigError, IdentityError};
use propnet_sql::Uncorrected;

use crate::output::printable;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error(transparent)]
    Identity(#[from] IdentityError),
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error("cannot find {0:?}; write the address as NAME:PORT or IP:PORT")]
    Address(String),
    #[error(transparent)]
    Sql(#[from] propnet_sql::Error),
    #[error(transparent)]
    Script(#[from] propnet::files::Error),
    #[error(transparent)]
    Store(#[from] kv::Error),
    #[error("{0} has no value")]
    NoValue(kv::Resource),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Bind(#[from] BindError),
    #[error(transparent)]
    Save(#[from] propnet::StoreError),
    #[error("cannot listen on {address}: {error}; give another address with --listen")]
    Listen { address: SocketAddr, error: io::Error },
    #[error("{0}")]
    Usage(String),
    #[error("{place}: {failure}")]
    At { place: String, failure: Box<Self> },
    #[error("{}", Vec::from_iter(.0.iter().map(ToString::to_string)).join("\n"))]
    Uncorrected(Vec<Uncorrected>),
    #[error("cannot remove the shell's history, {}: {error}", path.display())]
    History { path: PathBuf, error: io::Error },
    #[error("{}: {error}", path.display())]
    File { path: PathBuf, error: io::Error },
    #[error("cannot read the statements: {0}")]
    Input(io::Error),
    #[error("cannot print: {0}")]
    Output(#[from] io::Error),
    #[error("cannot start: {0}")]
    Start(io::Error),
}

impl From<kv::SyntaxError> for Failure {
    fn from(error: kv::SyntaxError) -> Self {
        Self::Store(error.into())
    }
}

impl Failure {
    pub fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::File { path: path.to_owned(), error }
    }

    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe)
    }

    /// Whether a policy or a grant has refused it.
    pub fn is_denial(&self) -> bool {
        match self {
            Self::Call(CallError::Refused(Refusal::Denied(_)) | CallError::ShutOut(_))
            | Self::Sql(propnet_sql::Error::Denied(_))
            | Self::Store(kv::Error::Denied(_)) => true,
            Self::At { failure, .. } => failure.is_denial(),
            _ => false,
        }
    }

    pub fn report(&self) -> ExitCode {
        if self.is_closed_pipe() {
            return ExitCode::SUCCESS;
        }
        // Further lines are indented, so that no user's text in them can pass for a message.
        eprintln!(
            "error: {}",
            Vec::from_iter(self.to_string().lines().map(printable)).join("\n  ")
        );
        match self {
            _ if self.is_denial() => ExitCode::from(3),
            Self::Identity(IdentityError::Name(_))
            | Self::Source(_)
            | Self::Store(kv::Error::Syntax(_) | kv::Error::Invalid(_))
            | Self::Usage(_) => ExitCode::from(2),
            _ => ExitCode::FAILURE,
        }
    }
}
