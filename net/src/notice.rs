//! What a host has to say to whoever runs it.

use std::collections::VecDeque;
use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::sync::watch;

/// How many notices a host keeps for a reader that is late or slow.
const KEPT: usize = 1024;

/// Something that happened to a host or its links. It is also logged through `tracing`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// A link is up.
    #[non_exhaustive]
    Linked {
        /// The other host.
        peer: String,
    },
    /// A link has ended, or could not be made. The host that dialled goes on trying.
    #[non_exhaustive]
    Unlinked {
        /// The other host.
        peer: String,
        /// The cause.
        reason: String,
    },
    /// A host dialled this one, and one of the two did not prove who it is. Repeats are left out.
    #[non_exhaustive]
    Refused {
        /// Where it dialled from.
        address: SocketAddr,
        /// The cause.
        reason: String,
    },
    /// One cell is not mirrored on a link. The others are.
    #[non_exhaustive]
    CellStopped {
        /// The other host.
        peer: String,
        /// The cell's name.
        cell: String,
        /// The cause.
        reason: String,
    },
    /// Two processes have run under one name at the same time. Both stay linked.
    #[non_exhaustive]
    SharedIdentity {
        /// The name.
        host: String,
    },
    /// A peer's clock is more than five minutes from this host's.
    #[non_exhaustive]
    ClockApart {
        /// The other host.
        peer: String,
        /// How far.
        by: Duration,
        /// Whether the peer's is the later.
        ahead: bool,
    },
    /// This host's clock has jumped by more than five minutes.
    #[non_exhaustive]
    ClockJumped {
        /// How far.
        by: Duration,
        /// Whether to a later time.
        forward: bool,
    },
    /// The configuration has been read again, and is in force.
    Reloaded,
    /// The configuration could not be read again, and stays as it was.
    #[non_exhaustive]
    NotReloaded {
        /// The cause.
        reason: String,
    },
}

const WRONG_CLOCK: &str = "nothing is lost, but clocks decide between rulings and between writes to a register, so set it right";

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Linked { peer } => write!(f, "linked to {peer}"),
            Self::Unlinked { peer, reason } => write!(f, "no link to {peer}: {reason}"),
            Self::Refused { address, reason } => {
                write!(f, "no link to a host that dialled from {address}: {reason}")
            }
            Self::CellStopped { peer, cell, reason } => {
                write!(f, "cell {cell:?} is not mirrored with {peer}: {reason}")
            }
            Self::SharedIdentity { host } => write!(
                f,
                "two processes have run as {host} at the same time; stop one, and give it an identity of its own"
            ),
            Self::ClockApart { peer, by, ahead } => {
                let (seconds, way) = (by.as_secs_f64(), if *ahead { "ahead of" } else { "behind" });
                write!(f, "the clock of {peer} is {seconds:.0} s {way} this host's; {WRONG_CLOCK}")
            }
            Self::ClockJumped { by, forward } => {
                let (seconds, way) = (by.as_secs_f64(), if *forward { "forward" } else { "back" });
                write!(f, "this host's clock has jumped {way} by {seconds:.0} s; {WRONG_CLOCK}")
            }
            Self::Reloaded => f.write_str("the configuration has been reloaded"),
            Self::NotReloaded { reason } => {
                write!(f, "the configuration stays as it was: {reason}")
            }
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Board {
    /// How many notices have been dropped from the front.
    dropped: usize,
    notices: VecDeque<Notice>,
}

impl Board {
    pub fn post(&mut self, notice: Notice) {
        let mut recent =
            self.notices.iter().rev().take_while(|old| !matches!(old, Notice::Linked { .. }));
        if matches!(notice, Notice::Refused { .. }) && recent.any(|old| *old == notice) {
            return;
        }
        match notice {
            Notice::Linked { .. } | Notice::Reloaded => tracing::info!("{notice}"),
            _ => tracing::warn!("{notice}"),
        }
        if self.notices.len() == KEPT {
            self.notices.pop_front();
            self.dropped += 1;
        }
        self.notices.push_back(notice);
    }
}

/// A host's notices, from the oldest of the 1,024 that it keeps. See [`Host::notices`](crate::Host::notices).
#[derive(Debug)]
pub struct Notices {
    board: watch::Receiver<Board>,
    next: usize,
}

impl Notices {
    pub(crate) fn new(board: watch::Receiver<Board>) -> Self {
        Self { board, next: 0 }
    }

    /// Waits for the next notice. Gives `None` once the host has ended.
    pub async fn next(&mut self) -> Option<Notice> {
        loop {
            if let Some(notice) = self.try_next() {
                return Some(notice);
            }
            self.board.changed().await.ok()?;
        }
    }

    /// The next notice, if there is one already.
    pub fn try_next(&mut self) -> Option<Notice> {
        let board = self.board.borrow_and_update();
        let position = self.next.saturating_sub(board.dropped);
        let notice = board.notices.get(position)?.clone();
        self.next = board.dropped + position + 1;
        Some(notice)
    }
}
