//! What is told while a link or a cell is refused arrives once the cause is gone.

use propnet_net::{Authority, Identity, Pem};
use propnet_runtime::Lattice;
use propnet_runtime::lattice::Max;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use serde::{Deserialize, Serialize};

use crate::hosts::{ANY_PORT, Peer, mirrored};

type Issuer = CertifiedIssuer<'static, KeyPair>;

fn issuer() -> Issuer {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn issue(name: &str, trusting: &Issuer, signed_by: &Issuer, until_year: i32) -> Identity {
    let (mut params, key) =
        (CertificateParams::new([name.into()]).unwrap(), KeyPair::generate().unwrap());
    params.not_after = rcgen::date_time_ymd(until_year, 1, 1);
    let certificate = params.signed_by(&key, signed_by).unwrap().pem();
    Identity::from_pem(Pem { authority: trusting.pem(), certificate, key: key.serialize_pem() })
        .unwrap()
}

#[tokio::test]
async fn an_expired_or_foreign_certificate_is_named_and_a_good_one_makes_up_for_it() {
    let (ours, theirs) = (issuer(), issuer());
    for (refused, cause) in [
        (issue("b", &ours, &ours, 2001), "it has expired"),
        (issue("b", &ours, &theirs, 3000), "it is from another authority"),
    ] {
        let (a, ()) = Peer::with(&issue("a", &ours, &ours, 3000), ANY_PORT, |_| ());
        let (b, ()) = Peer::with(&refused, ANY_PORT, |_| ());
        a.tell(1);
        b.tell(2);
        b.host.connect("a", a.host.address());
        a.notice(&format!("its certificate is refused: {cause}")).await;
        b.notice(&format!("it refused this host's certificate: {cause}")).await;
        assert_eq!([a.seen(), b.seen()], [[1], [2]]);

        let b = b.rebind(&issue("b", &ours, &ours, 3000));
        b.host.connect("a", a.host.address());
        b.network.settle().await.unwrap();
        assert_eq!([a.seen(), b.seen()], [[1, 2]; 2]);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Lattice)]
#[lattice(crate = propnet_runtime, name = "height", version = 1)]
struct Feet(Max<u32>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Lattice)]
#[lattice(crate = propnet_runtime, name = "height", version = 2)]
struct Metres(Max<u32>);

#[tokio::test]
async fn another_lattice_version_is_named_and_an_upgraded_peer_catches_up() {
    let authority = Authority::generate().unwrap();
    let identities = ["a", "b"].map(|name| authority.issue(name).unwrap());
    let (a, metres) = Peer::with(&identities[0], ANY_PORT, mirrored::<Metres>);
    let (old, feet) = Peer::with(&identities[1], ANY_PORT, mirrored::<Feet>);
    a.network.source("test").tell(metres, Metres(Max(10))).unwrap();
    old.network.source("test").tell(feet, Feet(Max(30))).unwrap();
    old.tell(1);
    old.host.connect("a", a.host.address());
    old.network.settle().await.unwrap();
    let notice = old.notice("cell \"x\" is not mirrored with a: its lattice is height").await;
    assert!(notice.to_string().ends_with("v2 there"), "{notice}");
    assert_eq!(old.network.read(feet), Some(Feet(Max(30))));
    old.host.close().await;

    let (upgraded, _) = Peer::with(&identities[1], ANY_PORT, mirrored::<Metres>);
    upgraded.host.connect("a", a.host.address());
    upgraded.network.settle().await.unwrap();
    assert_eq!((upgraded.network.read(metres), upgraded.seen()), (Some(Metres(Max(10))), vec![1]));
}
