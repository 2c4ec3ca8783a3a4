//! Grants, on the bytes that a peer receives.

use std::task::Waker;

use propnet_net::protocol::{LinkId, Node, Role};
use propnet_net::{Grants, Mirror, Right};
use propnet_provenance::{RetractError, TracedNetwork, rewrite};
use propnet_runtime::lattice::Max;
use propnet_runtime::{Blueprint, Options, Table, TellError, Wait};

const EVERYTHING: [&str; 3] = ["*", "*#provenance", "*#identity"];

struct End {
    network: TracedNetwork,
    node: Node,
    link: LinkId,
    received: Vec<u8>,
}

/// The host `clinic`, which may do everything, linked to one called `other`.
struct Pair {
    ends: [End; 2],
    notes: Table<String, Max<String>>,
    results: Table<String, Max<String>>,
}

impl Pair {
    /// Each end is started with its own grants, as a peer that is set up wrongly would be.
    fn new(grants: [Grants; 2]) -> Self {
        let mut tables = None;
        let mut roles =
            [("clinic", "other", Role::Dialler), ("other", "clinic", Role::Answerer)].into_iter();
        let ends = grants.map(|grants| {
            let (mut plan, (name, peer, role)) = (Blueprint::new("clinic"), roles.next().unwrap());
            let [notes, results] =
                *tables.insert(["notes", "results"].map(|name| plan.table(name)));
            plan.map("SECRET-METHOD", notes, results, |_, note: &Max<String>| note.clone());
            plan.mirror(results);
            let network = rewrite(plan).start_with(Options::default().threads(0)).unwrap();
            let all = [Right::Read, Right::Write, Right::Tell, Right::Retract];
            let mut node = Node::new(&network, name, grants.allow("clinic", all, EVERYTHING));
            End {
                link: node.connect(peer, role, Waker::noop().clone()),
                network,
                node,
                received: Vec::new(),
            }
        });
        let [notes, results] = tables.unwrap();
        Self { ends, notes, results }
    }

    fn settle(&mut self) {
        for from in [0, 1].repeat(8) {
            self.ends[from].network.settle().wait().unwrap();
            let bytes = self.ends[from]
                .node
                .poll_transmit(self.ends[from].link)
                .unwrap()
                .unwrap_or_default();
            let to = &mut self.ends[1 - from];
            to.node.handle_bytes(to.link, &bytes).unwrap();
            to.received.extend(bytes);
        }
    }

    /// The clinic is told two notes, describes the cell, and retracts the second note.
    fn run(&mut self) {
        for (source, note) in [("SECRET-SOURCE", "SECRET-VALUE-1"), ("typo", "SECRET-VALUE-2")] {
            self.ends[0]
                .network
                .source(source)
                .tell(self.notes.at("SECRET-KEY".into()), Max(note.into()))
                .unwrap();
            self.settle();
        }
        self.ends[0].network.describe(self.results, "owner", "SECRET-OWNER");
        self.ends[0].network.retract("typo").detach().unwrap();
        self.settle();
    }

    /// The marked things that `other` has been sent.
    fn leaked(&self) -> Vec<&str> {
        let received = String::from_utf8_lossy(&self.ends[1].received);
        ["KEY", "VALUE", "SOURCE", "METHOD", "OWNER"]
            .into_iter()
            .filter(|mark| received.contains(&format!("SECRET-{mark}")))
            .collect()
    }
}

#[test]
fn a_peer_is_sent_only_what_it_may_read_whatever_it_believes_itself() {
    let cases: [(&[_], &[_]); 5] = [
        (&EVERYTHING, &["KEY", "VALUE", "SOURCE", "METHOD", "OWNER"]),
        (&["results"], &["KEY", "VALUE"]),
        (&["*#provenance"], &[]),
        (&["results#identity"], &["OWNER"]),
        (&["notes"], &[]),
    ];
    for (readable, leaked) in cases {
        let grants = Grants::none().allow("other", [Right::Read], readable.iter().copied()).allow(
            "other",
            [Right::Write],
            ["*"],
        );
        let mut pair = Pair::new([grants, Grants::all()]);
        pair.run();
        assert_eq!(pair.leaked(), leaked, "with {readable:?}");
    }
}

#[test]
fn a_user_gets_values_with_no_provenance_and_is_still_corrected() {
    let grants = Grants::none().allow("other", [Right::Read], ["results"]);
    let mut pair = Pair::new([grants.clone(), grants]);
    pair.run();
    let (user, result) = (&pair.ends[1].network, pair.results.at("SECRET-KEY".into()));
    assert_eq!(user.read(result.clone()), Some(Max("SECRET-VALUE-1".into())));
    assert_eq!(user.why(result).sources(), ["via/clinic"]);
}

#[test]
fn the_writes_of_a_peer_that_may_not_write_are_not_taken() {
    let mut pair =
        Pair::new([Grants::none().allow("other", [Right::Read], EVERYTHING), Grants::all()]);
    pair.ends[1]
        .network
        .source("other")
        .tell(pair.results.at("forged".into()), Max("x".into()))
        .unwrap();
    pair.settle();
    assert!(String::from_utf8_lossy(&pair.ends[0].received).contains("forged"));
    assert!(pair.ends[0].network.snapshot(pair.results).is_empty());
}

#[test]
fn a_host_speaks_only_for_its_own_sources() {
    let grants = Grants::none().allow("other", [Right::Tell], ["lab/east"]).allow(
        "other",
        [Right::Retract],
        ["lab"],
    );
    let pair = Pair::new([grants.clone(), grants]);
    let other = &pair.ends[1].network;
    let tell = |source| other.source(source).tell(pair.notes.at("k".into()), Max("v".into()));
    assert_eq!(tell("lab/east/1"), Ok(()));
    assert!(
        ["lab", "lab/eastern", "ward"]
            .into_iter()
            .all(|source| matches!(tell(source), Err(TellError::Denied(_))))
    );
    other.retract("lab/west").detach().unwrap();
    let refusal = other.restore("ward").detach().unwrap_err();
    assert!(matches!(refusal, RetractError::Denied(_)));
    assert_eq!(
        (refusal.to_string(), other.rulings().len()),
        ("other has no grant to retract \"ward\"".into(), 1)
    );
}
