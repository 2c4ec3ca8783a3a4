//! What ends a command, and with which exit status.

use std::io;
use std::process::ExitCode;

use propnet::hooks::Refusal;
use propnet::net::IdentityError;
use propnet::net::inspect::CallError;

use crate::output::printable;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error(transparent)]
    Identity(#[from] IdentityError),
    #[error("cannot find {0:?}; write the address as NAME:PORT or IP:PORT")]
    Address(String),
    #[error("cannot print: {0}")]
    Output(#[from] io::Error),
}

impl Failure {
    pub fn report(&self) -> ExitCode {
        if matches!(self, Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {}", printable(&self.to_string()));
        match self {
            Self::Call(CallError::Refused(Refusal::Denied(_)) | CallError::ShutOut(_)) => {
                ExitCode::from(3)
            }
            Self::Identity(IdentityError::Name(_)) => ExitCode::from(2),
            _ => ExitCode::FAILURE,
        }
    }
}
