//! Where a server is, and how to connect to it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rustls::{ClientConfig, RootCertStore};
use tokio::task::JoinSet;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A database on a PostgreSQL server. It displays without its password.
#[derive(Clone)]
pub struct Address(Config);

impl Address {
    /// Reads a `postgresql://` URL. Without a password in it, `PGPASSWORD` is used.
    ///
    /// With `sslmode=require` or stricter, the server needs a certificate that the system trusts.
    ///
    /// # Errors
    ///
    /// If it is no such URL. The message does not repeat it.
    pub fn parse(url: &str) -> Result<Self, Error> {
        let url = ["sslmode=verify-full", "sslmode=verify-ca"]
            .iter()
            .fold(url.to_owned(), |url, stricter| url.replace(stricter, "sslmode=require"));
        let mut config: Config = url.parse().map_err(|error| Error::Database {
            database: "a PostgreSQL address".to_owned(),
            cause: format!("{}; write postgresql://USER@HOST:PORT/DATABASE", explain(&error)),
        })?;
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        Ok(Self(config))
    }

    /// The same address with this password.
    #[must_use]
    pub fn with_password(mut self, password: &str) -> Self {
        self.0.password(password);
        self
    }

    /// Connects, and drives the connection on the current tokio runtime.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, or refuses.
    pub async fn connect(&self) -> Result<Client, Error> {
        self.open().await.map(|(client, mut task)| {
            task.detach_all();
            client
        })
    }

    /// The same, with the task that drives it. Dropping that closes the connection, even within a statement.
    #[doc(hidden)]
    pub async fn open(&self) -> Result<(Client, JoinSet<()>), Error> {
        let mut task = JoinSet::new();
        let mode = self.0.get_ssl_mode();
        if mode != SslMode::Disable {
            let mut encrypted = self.0.clone();
            match encrypted.ssl_mode(SslMode::Require).connect(trusting_the_system()).await {
                Ok((client, connection)) => {
                    task.spawn(async { drop(connection.await) });
                    return Ok((client, task));
                }
                Err(error) if mode == SslMode::Require || error.as_db_error().is_some() => {
                    return Err(self.failure(&error));
                }
                Err(_) => {}
            }
        }
        let (client, connection) =
            self.0.connect(NoTls).await.map_err(|error| self.failure(&error))?;
        task.spawn(async { drop(connection.await) });
        Ok((client, task))
    }

    /// An error of this database, with all that the server has said.
    pub fn failure(&self, error: &tokio_postgres::Error) -> Error {
        Error::Database { database: self.to_string(), cause: explain(error) }
    }
}

fn explain(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(said), _) => said.message().to_owned(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds in seconds")]
fn trusting_the_system() -> MakeRustlsConnect {
    static CONFIG: std::sync::LazyLock<ClientConfig> = std::sync::LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth()
    });
    MakeRustlsConnect::new(CONFIG.clone())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match self.0.get_hosts().first() {
            Some(Host::Tcp(host)) => host,
            _ => "localhost",
        };
        let port = self.0.get_ports().first().unwrap_or(&5432);
        let database = self.0.get_dbname().or(self.0.get_user()).unwrap_or_default();
        write!(f, "postgresql://{host}:{port}/{database}")
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Address({self})")
    }
}
