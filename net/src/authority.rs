//! Making certificates.

use std::fmt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PublicKeyData,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use uuid::Uuid;

use crate::identity::{
    AUTHORITY_FILE, CERTIFICATE_FILE, Identity, IdentityError, Pem, check_name, read_file,
    replace_file, write_file,
};

const KEY_FILE: &str = "authority-key.pem";

const DAY: Duration = Duration::from_secs(24 * 3600);
const AUTHORITY_DAYS: u32 = 3650;
const HOST_DAYS: u32 = 730;

/// A certificate authority. The hosts that it has issued identities to trust each other.
pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: String,
}

impl Authority {
    /// A new authority, valid for ten years. Its key exists only in this value.
    ///
    /// # Errors
    ///
    /// If the system gives no random numbers.
    pub fn generate() -> Result<Self, IdentityError> {
        let key = KeyPair::generate().map_err(IdentityError::unusable("authority"))?;
        let params = authority_params(&key);
        let certificate =
            params.self_signed(&key).map_err(IdentityError::unusable("authority"))?.pem();
        Ok(Self { issuer: Issuer::new(params, key), certificate })
    }

    /// The authority that is kept in a folder, as `authority.pem` and `authority-key.pem`. If there
    /// is none, one is made there. Keep its key away from the hosts.
    ///
    /// # Errors
    ///
    /// If those cannot be read or written, or are of an authority that was not made this way.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, IdentityError> {
        let folder = folder.as_ref();
        if folder.join(AUTHORITY_FILE).exists() {
            return Self::load(folder);
        }
        let authority = Self::generate()?;
        write_file(folder, KEY_FILE, &authority.issuer.key().serialize_pem())?;
        write_file(folder, AUTHORITY_FILE, &authority.certificate)?;
        Ok(authority)
    }

    /// As [`open`](Self::open), but it makes none.
    ///
    /// # Errors
    ///
    /// Also if the folder has no authority.
    pub fn load(folder: impl AsRef<Path>) -> Result<Self, IdentityError> {
        let folder = folder.as_ref();
        let key = KeyPair::from_pem(&read_file(folder, KEY_FILE)?)
            .map_err(IdentityError::unusable("authority"))?;
        let (name, certificate) = (name_of(&key), read_file(folder, AUTHORITY_FILE)?);
        let is_named =
            |der: CertificateDer| der.windows(name.len()).any(|bytes| bytes == name.as_bytes());
        if !CertificateDer::from_pem_slice(certificate.as_bytes()).is_ok_and(is_named) {
            return Err(IdentityError::unusable("authority")(
                "propnet did not make it for that key; issue with your own tools",
            ));
        }
        Ok(Self { issuer: Issuer::new(authority_params(&key), key), certificate })
    }

    /// A new identity for the host with this name, valid for two years.
    ///
    /// # Errors
    ///
    /// If the name is not a valid DNS name. It need not be one that resolves.
    pub fn issue(&self, name: &str) -> Result<Identity, IdentityError> {
        check_name(name)?;
        let key = KeyPair::generate().map_err(IdentityError::unusable("key"))?;
        let (authority, certificate) = (self.certificate.clone(), self.certify(name, &key)?);
        Identity::from_pem(Pem { authority, certificate, key: key.serialize_pem() })
    }

    /// Gives the identity in a folder a new certificate, valid for two years from now.
    ///
    /// Its key stays, so only `certificate.pem` is replaced, and that in one step. A new key would
    /// not make the old one useless; for a key that has leaked, [shut its name out](crate::Host::shut_out).
    ///
    /// # Errors
    ///
    /// If the files cannot be read or written, or the identity does not trust this authority.
    pub fn renew(&self, folder: impl AsRef<Path>) -> Result<Identity, IdentityError> {
        let old = Identity::load(&folder)?;
        let own = CertificateDer::from_pem_slice(self.certificate.as_bytes()).ok();
        let mut trusted = CertificateDer::pem_slice_iter(old.pem().authority.as_bytes());
        if !trusted.any(|trusted| trusted.ok() == own) {
            let reason = format!("{} does not trust it; renew with its own", old.name());
            return Err(IdentityError::unusable("authority")(reason));
        }
        let key = KeyPair::from_pem(&old.pem().key).map_err(IdentityError::unusable("key"))?;
        let certificate = self.certify(old.name(), &key)?;
        let renewed = Identity::from_pem(Pem { certificate, ..old.pem().clone() })?;
        replace_file(folder.as_ref(), CERTIFICATE_FILE, &renewed.pem().certificate)?;
        Ok(renewed)
    }

    fn certify(&self, name: &str, key: &KeyPair) -> Result<String, IdentityError> {
        let sign = || {
            let mut params = params(name, HOST_DAYS, CertificateParams::new([name.to_owned()])?);
            // The default follows from the key, which a renewed certificate shares with the last.
            params.serial_number = Some(Uuid::new_v4().as_bytes().to_vec().into());
            params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            params.extended_key_usages =
                vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
            params.use_authority_key_identifier_extension = true;
            params.signed_by(key, &self.issuer)
        };
        sign().map(|certificate| certificate.pem()).map_err(IdentityError::unusable("certificate"))
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority").finish_non_exhaustive()
    }
}

/// It follows from the key, so that the certificate need not be parsed to issue under it.
fn name_of(key: &KeyPair) -> String {
    format!("propnet authority {}", Uuid::new_v5(&Uuid::NAMESPACE_X500, key.der_bytes()))
}

fn authority_params(key: &KeyPair) -> CertificateParams {
    let mut params = params(&name_of(key), AUTHORITY_DAYS, CertificateParams::default());
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

fn params(name: &str, days: u32, mut params: CertificateParams) -> CertificateParams {
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    // Another host's clock may be behind.
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = (SystemTime::now() + DAY * days).into();
    params
}
