//! The ways in which links have failed in other replication libraries, each from a public report.
//!
//! | situation | report | test in |
//! | --- | --- | --- |
//! | a peer reconnects while its old link looks alive | automerge-repo 206 | `restarts` |
//! | a host restarts with no state | automerge-classic 364 | `restarts` |
//! | a host is killed and restarts on its port | quinn 1443 | `restarts` |
//! | two live processes use one identity | q2 689 | `restarts` |
//! | one message is lost with its link | automerge 772 | `losses` |
//! | the author vanishes after reaching one peer | iroh 1489 | `losses` |
//! | a kill in the middle of a batch | corrosion 2 | `kills` |
//! | the first sync takes longer than the idle timeout | hypermerge 70 | `sizes` |
//! | one set is larger than a frame | akka.net 7250 | `sizes` |
//! | a burst of 100,000 small updates | akka 23025 | `sizes` |
//! | one element is larger than the stated limit | p2panda 628 | `sizes` |
//! | 1,000 cells are mirrored on one link | radicle-link 602 | `sizes` |
//! | a peer stops reading | iroh-gossip 143 | `readers` |
//! | a subscriber writes from its callback, or never reads | iroh-docs 81 | `readers` |
//! | two hosts write a register at the same clock value | corrosion 136 | `clocks` |
//!
//! A clock that jumps is in `clocks` too, a wrong certificate or lattice version in `refusals`, and
//! a full disk in `full_disk`.

mod clocks;
mod full_disk;
mod kills;
mod losses;
mod readers;
mod refusals;
mod relay;
mod restarts;
mod sizes;
