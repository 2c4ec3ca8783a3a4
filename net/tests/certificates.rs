//! Who is let in.

use std::sync::Arc;

use propnet_net::{Authority, Identity, IdentityError, Notice, Pem};
use quinn::crypto::rustls::QuicClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::hosts::{ANY_PORT, Peer};
use crate::site::{LISTEN, Site, dialling, link_events};

/// A QUIC client of the test's own, which trusts `trusted`'s authority and shows `shown`, if any.
pub async fn dial(peer: &Peer, trusted: &Identity, shown: Option<&Identity>) -> quinn::Connection {
    let certificate = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate(&trusted.pem().authority)).unwrap();
    #[allow(deprecated, reason = "it is the provider that hosts use")]
    let tls = rustls::ClientConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    );
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let mut tls = match shown.map(Identity::pem) {
        None => tls.with_no_client_auth(),
        Some(pem) => {
            let key = PrivateKeyDer::from_pem_slice(pem.key.as_bytes()).unwrap();
            tls.with_client_auth_cert(vec![certificate(&pem.certificate)], key).unwrap()
        }
    };
    tls.alpn_protocols = vec![b"propnet".to_vec()];
    let config = quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()));
    let endpoint = quinn::Endpoint::client(ANY_PORT).unwrap();
    endpoint.connect_with(config, peer.host.address(), trusted.name()).unwrap().await.unwrap()
}

#[tokio::test]
async fn a_host_of_another_authority_is_refused_and_both_are_told_why() {
    let (ours, theirs) = (Authority::generate().unwrap(), Authority::generate().unwrap());
    let a = Peer::new(&ours, "a");
    // It trusts our authority, so that it is our check that stops it.
    let authority = ours.issue("any").unwrap().pem().authority.clone();
    let stranger =
        Identity::from_pem(Pem { authority, ..theirs.issue("b").unwrap().pem().clone() }).unwrap();
    let (b, ()) = Peer::with(&stranger, ANY_PORT, |_| ());
    a.tell(1);
    b.tell(2);
    b.host.connect("a", a.host.address());

    let refusal = a.notice("its certificate is refused: it is from another authority").await;
    assert!(matches!(refusal, Notice::Refused { address, .. } if address == b.host.address()));
    b.notice("it refused this host's certificate: it is from another authority").await;
    assert_eq!((a.seen(), b.seen(), a.host.peers().len()), (vec![1], vec![2], 0));
}

#[tokio::test]
async fn a_host_with_no_certificate_is_refused() {
    let identity = Authority::generate().unwrap().issue("a").unwrap();
    let (a, ()) = Peer::with(&identity, ANY_PORT, |_| ());
    dial(&a, &identity, None).await.closed().await;
    a.notice("its certificate is refused: none was shown").await;
}

#[tokio::test]
async fn a_host_that_is_not_the_one_dialled_is_refused() {
    let authority = Authority::generate().unwrap();
    let [a, b] = ["a", "b"].map(|name| Peer::new(&authority, name));
    a.host.connect("c", b.host.address());
    a.notice("its certificate is refused: it is for another name").await;
}

#[tokio::test]
async fn a_users_own_authority_works_until_a_certificate_expires() {
    let mut params = rcgen::CertificateParams::default();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let issuer =
        rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap();
    let [a, b, c] = [("a", 3000), ("b", 3000), ("c", 2001)].map(|(name, until)| {
        let (mut params, key) = (
            rcgen::CertificateParams::new([name.into()]).unwrap(),
            rcgen::KeyPair::generate().unwrap(),
        );
        params.not_after = rcgen::date_time_ymd(until, 1, 1);
        let certificate = params.signed_by(&key, &issuer).unwrap().pem();
        let identity = Identity::from_pem(Pem {
            authority: issuer.pem(),
            certificate,
            key: key.serialize_pem(),
        });
        Peer::with(&identity.unwrap(), ANY_PORT, |_| ()).0
    });
    b.host.connect("a", a.host.address());
    c.host.connect("a", a.host.address());
    a.notice("linked to b").await;
    c.notice("it refused this host's certificate: it has expired").await;
}

#[test]
fn an_identity_is_saved_once_and_loaded_and_never_shows_its_key() {
    let (folder, authority) = (tempfile::tempdir().unwrap(), Authority::generate().unwrap());
    let (path, identity) = (folder.path().join("oslo"), authority.issue("Oslo").unwrap());
    assert!(Identity::load(&path).unwrap_err().to_string().contains("authority.pem"));
    identity.save(&path).unwrap();
    assert!(matches!(authority.issue("other").unwrap().save(&path), Err(IdentityError::Exists(_))));

    let loaded = Identity::load(&path).unwrap();
    assert_eq!((loaded.name(), loaded.pem()), ("Oslo", identity.pem()));
    assert!(!format!("{loaded:?} {:?}", loaded.pem()).contains("PRIVATE"));
    assert!(matches!(authority.issue("two words"), Err(IdentityError::Name(_))));
}

/// The certificate that a host shows to whoever dials it now.
async fn shown(peer: &Peer, trusted: &Identity, caller: &Identity) -> CertificateDer<'static> {
    let chain = dial(peer, trusted, Some(caller)).await.peer_identity().unwrap();
    chain.downcast::<Vec<CertificateDer>>().unwrap().remove(0)
}

#[tokio::test]
async fn a_renewed_certificate_is_shown_from_the_next_reload_on_and_the_links_stay() {
    let site = Site::new();
    let a = site.start("a", LISTEN);
    let b = site.start("b", &dialling(&a));
    b.network.settle().await.unwrap();
    let (folder, caller) = (site.folder.path().join("a"), site.authority.issue("c").unwrap());
    let old = Identity::load(&folder).unwrap();
    let before = shown(&a, &old, &caller).await;

    let renewed = site.authority.renew(&folder).unwrap();
    assert_eq!((&renewed.pem().key, folder.read_dir().unwrap().count()), (&old.pem().key, 3));
    assert_eq!(shown(&a, &old, &caller).await, before);
    a.host.reload().unwrap();
    let after = shown(&a, &old, &caller).await;
    assert_ne!(after, before);
    assert_eq!(
        after,
        CertificateDer::from_pem_slice(renewed.pem().certificate.as_bytes()).unwrap()
    );
    a.tell(1);
    a.network.settle().await.unwrap();
    assert_eq!((b.seen(), link_events(&b)), (vec![1], 1));
}

#[tokio::test]
async fn a_running_host_moves_to_another_authority() {
    let (old, new) = (Authority::generate().unwrap(), Authority::generate().unwrap());
    let (a, b) = (Peer::new(&old, "a"), Peer::new(&new, "b"));
    a.tell(1);
    a.host.connect("b", b.host.address());
    a.notice("it is from another authority").await;
    a.host.renew(&new.issue("a").unwrap()).unwrap();
    a.network.settle().await.unwrap();
    assert_eq!(b.seen(), [1]);
}

#[tokio::test]
async fn a_certificate_that_would_cut_a_host_off_does_not_replace_its_own() {
    let authority = Authority::generate().unwrap();
    let [a, b] = ["a", "b"].map(|name| Peer::new(&authority, name));
    let good = authority.issue("a").unwrap().pem().clone();
    let foreign = Authority::generate().unwrap().issue("a").unwrap().pem().clone();
    let (mut params, key) =
        (rcgen::CertificateParams::new(["a".into()]).unwrap(), rcgen::KeyPair::generate().unwrap());
    params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let (certificate, key) = (params.self_signed(&key).unwrap().pem(), key.serialize_pem());
    for (pem, cause) in [
        (authority.issue("b").unwrap().pem().clone(), "it is for b, and this host is a"),
        (Pem { certificate, key: key.clone(), ..good.clone() }, "it has expired"),
        (Pem { authority: good.authority.clone(), ..foreign }, "its authority is not among"),
        (Pem { key, ..good }, "the key cannot be used: the certificate is for another key"),
    ] {
        let error = a.host.renew(&Identity::from_pem(pem).unwrap()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    b.host.connect("a", a.host.address());
    b.notice("linked to a").await;
}
