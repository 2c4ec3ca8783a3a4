//! What happens to packets between hosts.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::connection::EndId;
use super::machine::HostId;
use super::timeline::{Event, Timeline};

/// How packets travel. By default none is lost, and each takes from 1 to 5 ms.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Conditions {
    loss: f64,
    delay: RangeInclusive<Duration>,
}

impl Conditions {
    /// The share of packets that are lost, from 0 to 1.
    pub fn loss(self, loss: f64) -> Self {
        Self { loss, ..self }
    }

    /// How long a packet takes. Each has its own delay, so they overtake each other.
    pub fn delay(self, delay: RangeInclusive<Duration>) -> Self {
        Self { delay, ..self }
    }
}

impl Default for Conditions {
    fn default() -> Self {
        Self { loss: 0.0, delay: Duration::from_millis(1)..=Duration::from_millis(5) }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Packet {
    /// Its sender and its receiver.
    pub hosts: [HostId; 2],
    pub to: EndId,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub(super) enum Body {
    Open,
    /// It answers `Open`, and keeps the connection alive.
    Ping,
    /// The piece of the stream with this number.
    Data(u64, Vec<u8>),
    Ack(u64),
    /// The sender has no such connection, or no longer.
    Reset,
}

#[derive(Default)]
pub(super) struct Wire {
    pub conditions: Conditions,
    /// The senders and receivers between which nothing passes.
    pub cuts: BTreeSet<[HostId; 2]>,
    pub bytes_sent: u64,
}

impl Wire {
    pub fn send(&self, packet: Packet, timeline: &Timeline) {
        let Conditions { loss, delay } = &self.conditions;
        if !self.cuts.contains(&packet.hosts) && timeline.random(|random| random.f64()) >= *loss {
            let jitter = timeline.up_to(delay.end().saturating_sub(*delay.start()));
            timeline.after(*delay.start() + jitter, Event::Arrive(packet));
        }
    }

    /// How long a sender waits for an acknowledgement.
    pub fn patience(&self) -> Duration {
        *self.conditions.delay.end() * 2 + Duration::from_millis(1)
    }
}
