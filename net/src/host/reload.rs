//! Reading the configuration again.

use std::path::PathBuf;

use super::Host;
use crate::{Config, ConfigError, IdentityError, Notice};

/// A host's configuration was not reloaded. Nothing of it has changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReloadError {
    /// The file, or the certificates that it names, cannot be used.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The certificate cannot replace the one in use.
    #[error(transparent)]
    Identity(#[from] IdentityError),
    /// The file changes something that is fixed while a host runs.
    #[error("{}: a change of `{key}` takes a restart; restart the host, or change it back", path.display())]
    #[non_exhaustive]
    NeedsRestart {
        /// The file.
        path: PathBuf,
        /// `name`, `listen`, `data` or `metrics`.
        key: &'static str,
    },
    /// The host was not [started](Host::start) from a file.
    #[error("the host was not started from a file")]
    NoFile,
}

impl Host {
    /// Reads its file again, and takes on the peers, the certificates and the grants: all of them,
    /// or none. A [notice](Self::notices) says which.
    ///
    /// Links stay up, except those to peers that it no longer dials. If the grants have changed,
    /// every link is made again under the new ones.
    ///
    /// # Errors
    ///
    /// See [`ReloadError`].
    pub fn reload(&self) -> Result<(), ReloadError> {
        let outcome = self.take_on_file();
        self.driver.post(match &outcome {
            Ok(()) => Notice::Reloaded,
            Err(error) => Notice::NotReloaded { reason: error.to_string() },
        });
        outcome
    }

    fn take_on_file(&self) -> Result<(), ReloadError> {
        let mut old = self.config.as_ref().ok_or(ReloadError::NoFile)?.lock();
        let new = Config::load(&old.path)?;
        let fixed = [
            ("name", old.name() == new.name()),
            ("listen", old.listen == new.listen),
            ("data", old.data == new.data),
            ("metrics", old.metrics == new.metrics),
        ];
        if let Some((key, _)) = fixed.into_iter().find(|(_, is_same)| !is_same) {
            return Err(ReloadError::NeedsRestart { path: new.path, key });
        }
        // The last step that can fail is the first that changes anything.
        self.renew(&new.identity)?;
        self.driver.set_grants(&new.grants);
        for (peer, address) in &old.peers {
            if address.is_some() && new.peers.get(peer).is_none_or(Option::is_none) {
                self.disconnect(peer);
            }
        }
        self.follow_peers(&new);
        *old = new;
        Ok(())
    }

    pub(super) fn follow_peers(&self, config: &Config) {
        for (peer, address) in &config.peers {
            match address {
                Some(address) => self.connect(peer, address.clone()),
                None => self.expect(peer),
            }
        }
    }
}
