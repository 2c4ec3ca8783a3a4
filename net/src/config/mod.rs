//! The file that sets a host up.

mod error;
mod file;

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use propnet_runtime::Options;

pub use self::error::ConfigError;
use self::error::Problem;
use self::file::File;
use crate::transport::Configs;
use crate::{Address, Grants, Identity};

const MAX_BYTES: u64 = 1 << 20;

/// A host's TOML file, read and checked, with the identity that it names.
///
/// ```toml
/// name = "oslo"
/// listen = "0.0.0.0:4433"       # without it, the host only dials
/// certificates = "certs/oslo"   # paths are relative to this file
/// data = "data"                 # without it, nothing is kept on disk
/// metrics = "127.0.0.1:9433"
///
/// [[peers]]
/// name = "bergen"
/// address = "bergen.example:4433"   # without it, that host dials this one
///
/// [[grants]]                    # without any, everyone may do everything
/// to = ["oslo", "bergen"]
/// read = ["*"]
/// write = ["*"]
/// tell = ["*"]
/// ```
///
/// ```no_run
/// use propnet_net::{Config, Host};
///
/// # async fn run(plan: propnet_runtime::Blueprint) -> Result<(), Box<dyn std::error::Error>> {
/// let config = Config::load("oslo.toml")?;
/// let network = plan.start_with(config.options())?;
/// let host = Host::start(&network, &config)?;
/// host.until_signal().await?;
/// host.stop().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) path: PathBuf,
    pub(crate) identity: Identity,
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) peers: BTreeMap<String, Option<Address>>,
    pub(crate) grants: Grants,
    pub(crate) data: Option<PathBuf>,
    pub(crate) metrics: Option<SocketAddr>,
}

impl Config {
    /// Reads a file of up to 1 MiB, and the certificates that it names.
    ///
    /// # Errors
    ///
    /// If either cannot be read, a key is missing or unknown, a value is not what it should be, or
    /// the certificate is for another name.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let path = path.as_ref();
        let bytes = read(path).map_err(|problem| problem.in_file(path, &[]))?;
        Self::parse(path, &bytes).map_err(|problem| problem.in_file(path, &bytes))
    }

    /// The host's name.
    pub fn name(&self) -> &str {
        self.identity.name()
    }

    /// The identity that it names.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Where it takes links, unless it only dials.
    pub fn listen(&self) -> Option<SocketAddr> {
        self.listen
    }

    /// Its data folder, if it has one.
    pub fn data(&self) -> Option<&Path> {
        self.data.as_deref()
    }

    /// What each host and caller may do.
    pub fn grants(&self) -> &Grants {
        &self.grants
    }

    /// The options to start the host's network with: the defaults, and the data folder.
    pub fn options(&self) -> Options {
        self.data.iter().fold(Options::default(), |options, data| options.store(data))
    }

    fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Problem> {
        let text = text(bytes)?;
        let file: File = toml::from_str(text).map_err(|error| Problem::of_toml(&error, text))?;
        // A reload must find it again, wherever the process has gone since.
        let path = std::path::absolute(path).map_err(Problem::of_file)?;
        let folder = path.parent().unwrap_or(&path);

        let certificates = folder.join(&file.certificates.get_ref().0);
        let identity = Identity::load(&certificates)
            .and_then(|identity| Configs::new(&identity).map(|_| identity))
            .map_err(|error| Problem::at(&file.certificates, error))?;
        let (name, certified) = (&file.name.get_ref().0, identity.name());
        if name != certified {
            let certificates = certificates.display();
            let cause = format!(
                "the name is {name}, but the certificate in {certificates} is for {certified}"
            );
            return Err(Problem::at(&file.name, cause));
        }
        Ok(Self {
            identity,
            listen: file.listen.as_ref().map(|listen| listen.0),
            peers: file.peers()?,
            grants: file.grants()?,
            data: file.data.as_ref().map(|data| folder.join(&data.0)),
            metrics: file.metrics.as_ref().map(|metrics| metrics.0),
            path,
        })
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    let read =
        fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    match read.map_err(|error| Problem::of_file(format!("it cannot be read: {error}")))? as u64 {
        ..=MAX_BYTES => Ok(bytes),
        _ => Err(Problem::of_file("it is larger than 1 MiB, which no configuration may be")),
    }
}

/// UTF-16 with no byte order mark can pass for UTF-8, but for its zero bytes.
fn text(bytes: &[u8]) -> Result<&str, Problem> {
    let not_utf8 =
        |at| Problem::at_byte(at, "it is not text in UTF-8, as TOML must be; save it so");
    let text = str::from_utf8(bytes).map_err(|error| not_utf8(error.valid_up_to()))?;
    text.find('\0').map_or(Ok(text), |at| Err(not_utf8(at)))
}
