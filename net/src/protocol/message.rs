//! What hosts say to each other. Changing any of it needs a new [frame version](super::frame::VERSION).

use propnet_runtime::hooks::Parcel;
use serde::{Deserialize, Serialize};

use super::census::Report;
use super::relay::Offer;
use super::roster::Entry;
use super::{LinkError, frame};

/// The limit for a message that carries no values. Decoding one takes many times its size.
const MAX_PLAIN: usize = 2 << 20;

/// How those that do carry values start.
const WITH_VALUES: [&[u8]; 2] = [b"\x81\xa6Parcel", b"\x81\xa7Deposit"];

/// A number that is unique among all hosts: one's incarnation, and a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Serial {
    pub incarnation: u64,
    pub number: u64,
}

impl Serial {
    pub fn mix(self) -> u64 {
        self.incarnation.wrapping_add(self.number)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Declared {
    pub name: String,
    pub signature: String,
    /// The cell catches up by digests if both ends say so.
    pub compares: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Message {
    /// The first in each direction, with the sender's clock. The dialler's serial names the link.
    Hello(Serial, u64),
    /// What the sender knows of some hosts.
    Roster(Vec<(String, Entry)>),
    /// More cells that the sender mirrors. From then on it refers to a cell by its position among all
    /// that it has declared.
    Declare(Vec<Declared>),
    /// The sender's epoch, when it is no longer 0 or what was last sent.
    Epoch(u64),
    Parcel(usize, Parcel),
    /// The sender has stopped mirroring a cell, for this reason.
    Stop(usize, String),
    /// Asks for the reports of the receiver and of the hosts beyond it.
    Probe(Serial),
    Echo(Serial, Vec<Report>),
    /// Asks the receiver to keep an input.
    Deposit(Serial, Offer),
    /// A host that has saved it. With none, no more will follow.
    Receipt(Serial, Option<String>),
}

impl Message {
    pub fn encode(&self) -> Vec<u8> {
        rmp_serde::to_vec(self).expect("numbers, strings and bytes can be encoded")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, LinkError> {
        let has_values = WITH_VALUES.iter().any(|start| bytes.starts_with(start));
        if bytes.len() > MAX_PLAIN && !has_values {
            return Err(LinkError::TooLarge {
                what: "bytes in a message with no values",
                limit: MAX_PLAIN,
            });
        }
        frame::decode(bytes)
    }

    /// Whether it is counted, to find out if any is in flight. Those that change no cell need not be.
    pub fn is_counted(&self) -> bool {
        !matches!(self, Self::Probe(_) | Self::Echo(..) | Self::Receipt(..))
    }
}
