//! What a host has to say about its links.

use std::collections::VecDeque;
use std::fmt;
use std::net::SocketAddr;

use tokio::sync::watch;

/// How many notices a host keeps for a reader that is late or slow.
const KEPT: usize = 1024;

/// Something that happened to a link. It is also logged through `tracing`.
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
}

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
            Notice::Linked { .. } => tracing::info!("{notice}"),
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
