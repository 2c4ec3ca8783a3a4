//! The wire format, against bytes written by hand from `docs/protocol.md`.

use std::task::Waker;

use propnet_net::protocol::{Node, Role};
use propnet_net::{Grants, Mirror};
use propnet_provenance::rewrite;
use propnet_runtime::lattice::Max;
use propnet_runtime::{Blueprint, Options, Wait};

fn frame(message: &[u8]) -> Vec<u8> {
    [&[1, 0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

fn binary(bytes: &[u8]) -> Vec<u8> {
    [&[0xc4, bytes.len() as u8], bytes].concat()
}

#[test]
fn a_write_in_version_1_is_taken_with_its_derivations() {
    let mut plan = Blueprint::new("format");
    let high = plan.table::<String, Max<u8>>("high");
    plan.mirror(high);
    let network = rewrite(plan).start().unwrap();
    let mut node = Node::new(&network, "b", Grants::all());
    let link = node.connect("a", Role::Answerer, Waker::noop().clone());
    node.poll_transmit(link).unwrap();

    let enclosure = [
        &b"\x94"[..],
        b"\x92\x93\xa1a\xa3raw\xc0\x93\xa1a\xa4high\xa3top",
        b"\x91\xa4noaa",
        b"\x92\x93\x92\x07\x01\x00\x81\xa1t\x92\x00\x2a\x93\x92\x07\x02\x01\x81\xa1d\x91\x92\x07\x01",
        b"\x91\x92\x07\x02",
    ];
    let (elements, enclosure) = (binary(b"\x92\xa3may\x91\x15"), binary(&enclosure.concat()));
    let stream = [
        frame(b"\x81\xa5Hello\x92\x92\x07\x01\x00"),
        frame(
            b"\x81\xa7Declare\x91\x93\xa4high\xd9\x29table<string, max<u8>> with provenance v1\xc2",
        ),
        frame(
            &[
                &b"\x81\xa6Parcel\x92\x00\x97\x00"[..],
                &elements,
                &enclosure,
                &binary(b""),
                b"\xc2\xc2",
                &binary(b""),
            ]
            .concat(),
        ),
    ];
    node.handle_bytes(link, &stream.concat()).unwrap();
    let tree = "high[\"may\"] = Max(21), by \"top\" on a\n└─ raw, told by noaa/42 on a";
    assert_eq!(network.why(high.at("may".into())).to_string(), tree);
}

#[test]
fn long_derivations_are_spread_over_parcels() {
    let mut plan = Blueprint::new("chains");
    let counts = plan.table::<u32, Max<u32>>("counts");
    plan.map("count", counts, counts, |_, count| Max((count.0 + 1).min(200)));
    plan.mirror(counts);
    let options = Options::default().threads(0);
    let network = rewrite(plan).start_with(options).unwrap();
    network.source("start").tell_all(counts, (0..1000).map(|key| (key, Max(0)))).unwrap();
    network.settle().wait().unwrap();

    let mut node = Node::new(&network, "b", Grants::all());
    let link = node.connect("a", Role::Answerer, Waker::noop().clone());
    let declare =
        b"\x81\xa7Declare\x91\x93\xa6counts\xd9\x27table<u32, max<u32>> with provenance v1\xc2";
    node.handle_bytes(
        link,
        &[frame(b"\x81\xa5Hello\x92\x92\x07\x01\x00"), frame(declare)].concat(),
    )
    .unwrap();
    let sizes = Vec::from_iter(
        std::iter::from_fn(|| node.poll_transmit(link).unwrap()).map(|bytes| bytes.len()),
    );
    assert!(
        sizes.iter().sum::<usize>() > 4 << 20 && sizes.iter().all(|&size| size < 256 << 10),
        "{sizes:?}"
    );
}
