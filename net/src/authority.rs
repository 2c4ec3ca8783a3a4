//! Making certificates.

use std::fmt;
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::DnsName;
use uuid::Uuid;

use crate::identity::{Identity, IdentityError, Pem};

const DAY: Duration = Duration::from_secs(24 * 3600);
const AUTHORITY_DAYS: u32 = 3650;
const HOST_DAYS: u32 = 730;

/// A certificate authority. The hosts that it has issued identities to trust each other.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// A new authority, valid for ten years. Its key exists only in this value.
    ///
    /// # Errors
    ///
    /// If the system gives no random numbers.
    pub fn generate() -> Result<Self, IdentityError> {
        let name = format!("propnet authority {}", Uuid::new_v4());
        let mut params = params(&name, AUTHORITY_DAYS, CertificateParams::default());
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = KeyPair::generate().and_then(|key| CertifiedIssuer::self_signed(params, key));
        issuer.map(Self).map_err(IdentityError::unusable("authority"))
    }

    /// A new identity for the host with this name, valid for two years.
    ///
    /// # Errors
    ///
    /// If the name is not a valid DNS name. It need not be one that resolves.
    pub fn issue(&self, name: &str) -> Result<Identity, IdentityError> {
        if DnsName::try_from(name).is_err() || name.ends_with('.') {
            return Err(IdentityError::Name(name.to_owned()));
        }
        let issue = || {
            let mut params = params(name, HOST_DAYS, CertificateParams::new([name.to_owned()])?);
            params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            params.extended_key_usages =
                vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
            params.use_authority_key_identifier_extension = true;
            let key = KeyPair::generate()?;
            let certificate = params.signed_by(&key, &self.0)?.pem();
            Ok(Pem { authority: self.0.pem(), certificate, key: key.serialize_pem() })
        };
        Identity::from_pem(issue().map_err(IdentityError::unusable::<rcgen::Error>("certificate"))?)
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority").finish_non_exhaustive()
    }
}

fn params(name: &str, days: u32, mut params: CertificateParams) -> CertificateParams {
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    // Another host's clock may be behind.
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = (SystemTime::now() + DAY * days).into();
    params
}
