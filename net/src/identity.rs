//! What a host proves its name with.

use std::fmt;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, DnsName, PrivateKeyDer, UnixTime};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub(crate) const AUTHORITY_FILE: &str = "authority.pem";
pub(crate) const CERTIFICATE_FILE: &str = "certificate.pem";
const KEY_FILE: &str = "key.pem";

/// An identity as PEM text.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pem {
    /// The certificates of the authorities whose hosts are trusted.
    pub authority: String,
    /// The host's certificate, and then any between it and the authority. Its first DNS name is the
    /// host's name, and it must be good for both clients and servers.
    pub certificate: String,
    /// The host's private key. Keep it secret.
    pub key: String,
}

/// Leaves out the key.
impl fmt::Debug for Pem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pem").field("certificate", &self.certificate).finish_non_exhaustive()
    }
}

/// A host's name, certificate and key, and the authority that it trusts.
///
/// Get one from an [`Authority`](crate::Authority), or bring your own as [`Pem`].
#[derive(Clone)]
pub struct Identity {
    name: String,
    pem: Pem,
    pub(crate) roots: Arc<RootCertStore>,
    pub(crate) chain: Vec<CertificateDer<'static>>,
    pub(crate) key: Arc<PrivateKeyDer<'static>>,
}

/// An identity could not be made, read or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum IdentityError {
    /// A host's name goes into its certificate as a DNS name.
    #[error(
        "{0:?} cannot be a host's name; it must be like a DNS name, such as oslo or db-1.example"
    )]
    Name(String),
    /// A file of an identity or an authority is never overwritten.
    #[error("{} is there already; choose another name, renew it, or remove it", .0.display())]
    Exists(PathBuf),
    /// One of the three parts is not what it should be.
    #[error("the {part} cannot be used: {reason}")]
    #[non_exhaustive]
    Unusable {
        /// `authority`, `certificate` or `key`.
        part: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// A file could not be read or written.
    #[error("{}: {error}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// The cause.
        error: io::Error,
    },
}

impl IdentityError {
    pub(crate) fn unusable<E: fmt::Display>(part: &'static str) -> impl Fn(E) -> Self {
        move |reason| Self::Unusable { part, reason: reason.to_string() }
    }
}

impl Identity {
    /// Reads an identity from PEM text.
    ///
    /// # Errors
    ///
    /// If a part cannot be parsed, or the certificate has no DNS name.
    pub fn from_pem(pem: Pem) -> Result<Self, IdentityError> {
        let mut roots = RootCertStore::empty();
        for root in certificates(&pem.authority, "authority")? {
            roots.add(root).map_err(IdentityError::unusable("authority"))?;
        }
        let chain = certificates(&pem.certificate, "certificate")?;
        let name = name_in(&chain[0]).map_err(IdentityError::unusable("certificate"))?;
        // The parser's own message could quote a part of the key.
        let key = PrivateKeyDer::from_pem_slice(pem.key.as_bytes())
            .map_err(|_| IdentityError::unusable("key")("it is no private key in PEM"))?;
        Ok(Self { name, pem, roots: Arc::new(roots), chain, key: Arc::new(key) })
    }

    /// Reads `authority.pem`, `certificate.pem` and `key.pem` from a folder.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, or as for [`from_pem`](Self::from_pem).
    pub fn load(folder: impl AsRef<Path>) -> Result<Self, IdentityError> {
        let read = |file| read_file(folder.as_ref(), file);
        let (authority, certificate) = (read(AUTHORITY_FILE)?, read(CERTIFICATE_FILE)?);
        Self::from_pem(Pem { authority, certificate, key: read(KEY_FILE)? })
    }

    /// Writes the files that [`load`](Self::load) reads, making the folder if need be. On Unix, only
    /// their owner can read them.
    ///
    /// # Errors
    ///
    /// If a file cannot be written, or is there already.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<(), IdentityError> {
        let Pem { authority, certificate, key } = &self.pem;
        let files = [(KEY_FILE, key), (CERTIFICATE_FILE, certificate), (AUTHORITY_FILE, authority)];
        files.into_iter().try_for_each(|(file, text)| write_file(folder.as_ref(), file, text))
    }

    /// The host's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// When its certificate expires.
    pub(crate) fn expiry(&self) -> Option<SystemTime> {
        // webpki gives the date only as its reason to refuse a certificate.
        let certificate = webpki::EndEntityCert::try_from(&self.chain[0]).ok()?;
        let (never, usage) =
            (UnixTime::since_unix_epoch(Duration::MAX), webpki::KeyUsage::server_auth());
        match certificate.verify_for_usage(&[], &[], &[], never, usage, None, None) {
            Err(webpki::Error::CertExpired { not_after, .. }) => {
                SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(not_after.as_secs()))
            }
            _ => None,
        }
    }

    /// The identity as text, with its secret key.
    pub fn pem(&self) -> &Pem {
        &self.pem
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").field("name", &self.name).finish_non_exhaustive()
    }
}

/// At least one certificate.
fn certificates(
    pem: &str,
    part: &'static str,
) -> Result<Vec<CertificateDer<'static>>, IdentityError> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or("it is no certificate in PEM").map_err(IdentityError::unusable(part))
}

/// Checks that a certificate could be for a host with this name.
pub(crate) fn check_name(name: &str) -> Result<(), IdentityError> {
    match DnsName::try_from(name) {
        Ok(_) if !name.ends_with('.') => Ok(()),
        _ => Err(IdentityError::Name(name.to_owned())),
    }
}

/// The name of the host that a certificate is for.
pub(crate) fn name_in(certificate: &CertificateDer) -> Result<String, String> {
    let parsed = webpki::EndEntityCert::try_from(certificate).map_err(|error| error.to_string())?;
    let name = parsed.valid_dns_names().find(|name| !name.starts_with('*'));
    name.map(str::to_owned).ok_or_else(|| "it has no DNS name to call its host by".to_owned())
}

pub(crate) fn read_file(folder: &Path, file: &str) -> Result<String, IdentityError> {
    let path = folder.join(file);
    fs::read_to_string(&path).map_err(|error| IdentityError::File { path, error })
}

/// Replaces a file in one step, so that a reader or a crash finds the old text or the new.
pub(crate) fn replace_file(folder: &Path, file: &str, text: &str) -> Result<(), IdentityError> {
    let (path, draft) = (folder.join(file), folder.join(format!("{file}.{}", Uuid::new_v4())));
    let replace = || {
        let mut written = fs::File::create_new(&draft)?;
        let old = fs::metadata(&path)?;
        written.set_permissions(old.permissions())?;
        // A host must still be able to read what an administrator has renewed for it.
        #[cfg(unix)]
        std::os::unix::fs::fchown(&written, Some(std::os::unix::fs::MetadataExt::uid(&old)), None)?;
        written.write_all(text.as_bytes())?;
        written.sync_all()?;
        fs::rename(&draft, &path)
    };
    replace().map_err(|error| {
        let _ = fs::remove_file(&draft);
        IdentityError::File { path, error }
    })
}

/// Writes a file that must be new, for its owner alone.
pub(crate) fn write_file(folder: &Path, file: &str, text: &str) -> Result<(), IdentityError> {
    let (path, mut options) = (folder.join(file), fs::OpenOptions::new());
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    fs::create_dir_all(folder)
        .map_err(|error| IdentityError::File { path: folder.to_owned(), error })?;
    options.open(&path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
        match error.kind() {
            io::ErrorKind::AlreadyExists => IdentityError::Exists(path),
            _ => IdentityError::File { path, error },
        }
    })
}
