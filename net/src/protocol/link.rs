//! One end of a link.

use std::collections::{BTreeMap, VecDeque};
use std::task::Waker;

use propnet_runtime::hooks::{Deposit, Mark};

use super::census::Tally;
use super::message::{Message, Serial};
use super::mirrors::Mirrors;
use super::roster::Entry;
use super::{LinkError, Role, frame};

/// How many bytes to gather for one write.
const TRANSMIT_BYTES: usize = 64 << 10;

/// How many answers may wait for a peer that asks and does not read.
const MAX_QUEUED: usize = 1 << 16;

/// Past this many deposits that a peer has not answered, or this many bytes of them that it has not
/// read, it is offered no more.
const MAX_UNANSWERED: usize = 1 << 12;
const MAX_UNREAD: usize = 16 << 20;

const HOSTS_PER_MESSAGE: usize = 256;

pub(super) struct Link {
    pub peer: String,
    pub role: Role,
    pub own_hello: Serial,
    pub peer_hello: Option<Serial>,
    /// Set once the link must end. It is of no more use then, but stays until it is disconnected.
    pub failure: Option<LinkError>,
    pub mirrors: Mirrors,
    pub reader: frame::Reader,
    /// The messages that go ahead of the mirrors'.
    queue: VecDeque<Message>,
    /// The entries of the roster that the peer has yet to get.
    news: BTreeMap<String, Entry>,
    /// The deposits that have come by it and are not yet on disk.
    pub unsaved: VecDeque<(Mark, Serial)>,
    pub unanswered: usize,
    unread: usize,
    sent: u64,
    pub received: u64,
    pub waker: Waker,
}

impl Link {
    pub fn new(peer: &str, role: Role, hello: Serial, mirrors: Mirrors, waker: Waker) -> Self {
        Self {
            peer: peer.to_owned(),
            role,
            own_hello: hello,
            peer_hello: None,
            failure: None,
            mirrors,
            reader: frame::Reader::default(),
            queue: VecDeque::new(),
            news: BTreeMap::new(),
            unsaved: VecDeque::new(),
            unanswered: 0,
            unread: 0,
            sent: 0,
            received: 0,
            waker,
        }
    }

    pub fn is_up(&self) -> bool {
        self.peer_hello.is_some() && self.failure.is_none()
    }

    pub fn has_room_for(&self, deposit: &Deposit) -> bool {
        let has_room = self.unanswered < MAX_UNANSWERED && self.unread < MAX_UNREAD;
        self.is_up() && has_room && self.mirrors.sends_inputs(&deposit.cell)
    }

    pub fn send(&mut self, message: Message) {
        if let Message::Deposit(_, offer) = &message {
            self.unanswered += 1;
            self.unread += offer.deposit.records.len();
        }
        self.sent += u64::from(message.is_counted());
        self.queue.push_back(message);
        self.waker.wake_by_ref();
    }

    pub fn announce(&mut self, host: String, entry: Entry) {
        self.news.insert(host, entry);
        self.waker.wake_by_ref();
    }

    /// Fails if the peer has left too much unread.
    pub fn check_backlog(&self) -> Result<(), LinkError> {
        match self.queue.len() > MAX_QUEUED {
            true => Err(LinkError::TooLarge { what: "unread messages", limit: MAX_QUEUED }),
            false => Ok(()),
        }
    }

    pub fn transmit(&mut self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < TRANSMIT_BYTES
            && let Some(message) = self.next_message()
        {
            frame::write(&message.encode(), &mut bytes);
        }
        (!bytes.is_empty()).then_some(bytes)
    }

    fn next_message(&mut self) -> Option<Message> {
        let queued = self.queue.pop_front();
        if let Some(Message::Deposit(_, offer)) = &queued {
            self.unread -= offer.deposit.records.len();
        }
        queued.or_else(|| {
            self.next_news().or_else(|| self.mirrors.poll()).inspect(|_| self.sent += 1)
        })
    }

    fn next_news(&mut self) -> Option<Message> {
        let news = std::iter::from_fn(|| self.news.pop_first()).take(HOSTS_PER_MESSAGE);
        Some(Vec::from_iter(news)).filter(|news| !news.is_empty()).map(Message::Roster)
    }

    /// What the link has carried, if it is up.
    pub fn tally(&self) -> Option<Tally> {
        let peer_hello = self.peer_hello.filter(|_| self.is_up())?;
        Some(Tally {
            link: if self.role == Role::Dialler { self.own_hello } else { peer_hello },
            peer: self.peer.clone(),
            sent: self.sent,
            received: self.received,
            drained: self.news.is_empty() && self.mirrors.is_drained(),
            carries_all: self.mirrors.carries_all(),
        })
    }
}
