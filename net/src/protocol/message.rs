//! What hosts say to each other. Changing any of it needs a new [frame version](super::frame::VERSION).

use propnet_runtime::hooks::Parcel;
use serde::{Deserialize, Serialize};

use super::census::Report;

/// A number that is unique among all hosts: one's incarnation, and a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Serial {
    pub incarnation: u64,
    pub number: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Message {
    /// The first in each direction. The dialler's serial names the link.
    Hello(Serial),
    /// More cells that the sender mirrors, each a name and a signature. From then on the sender
    /// refers to a cell by its position among all that it has declared.
    Declare(Vec<(String, String)>),
    /// The sender's epoch, when it is no longer 0 or what was last sent.
    Epoch(u64),
    Parcel(usize, Parcel),
    /// The sender has stopped mirroring a cell, for this reason.
    Stop(usize, String),
    /// Asks for the reports of the receiver and of the hosts beyond it.
    Probe(Serial),
    Echo(Serial, Vec<Report>),
}

impl Message {
    pub fn encode(&self) -> Vec<u8> {
        rmp_serde::to_vec(self).expect("numbers, strings and bytes can be encoded")
    }

    /// Whether it is counted, to find out if any is in flight. Those that do the counting are not.
    pub fn is_counted(&self) -> bool {
        !matches!(self, Self::Probe(_) | Self::Echo(..))
    }
}
