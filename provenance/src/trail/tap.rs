//! Mirroring a trail. Each end says how far its chains go, and is sent what follows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use bytes::Bytes;
use propnet_runtime::hooks::{Feed, Tap};
use serde::{Deserialize, Serialize};

use super::head::Tip;
use super::{Chain, Damage, Head, Result, Sealed, Trail, TrailError};

/// Raise it with any change to a [`Piece`].
pub(super) const SIGNATURE: &str = "trail v1";

/// A piece ends with the first commit that takes it past this.
const PIECE_BYTES: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
enum Piece {
    Have(Head),
    /// Whole commits of a chain, from a position on.
    Records(Chain, u64, Vec<Bytes>),
}

pub(super) struct Mirror(pub Arc<Trail>);

impl Feed for Mirror {
    fn tap(&self) -> Box<dyn Tap> {
        Box::new(End { trail: Arc::clone(&self.0), greeted: false, theirs: None, waker: None })
    }
}

struct End {
    trail: Arc<Trail>,
    greeted: bool,
    /// How long each chain is at the peer, once it has said.
    theirs: Option<BTreeMap<Chain, u64>>,
    waker: Option<Waker>,
}

impl Tap for End {
    fn take(&mut self, waker: &Waker) -> std::result::Result<Option<Vec<u8>>, String> {
        let piece = self.next(waker).map_err(|error| error.to_string())?;
        piece.map(|piece| rmp_serde::to_vec(&piece).map_err(|error| error.to_string())).transpose()
    }

    fn put(&mut self, piece: &[u8]) -> std::result::Result<(), String> {
        match rmp_serde::from_slice(piece).map_err(|error| error.to_string())? {
            Piece::Have(head) => self.compare(head),
            Piece::Records(chain, from, records) => self.receive(chain, from, records),
        }
        .map_err(|error| error.to_string())
    }

    fn waiting(&self) -> usize {
        let ours = &self.trail.pen.synced.lock().head;
        self.lacking(ours).map(|(_, theirs, ours)| (ours - theirs) as usize).sum()
    }
}

impl End {
    /// The chains of which the peer has less, with its length and ours.
    fn lacking(&self, ours: &Head) -> impl Iterator<Item = (Chain, u64, u64)> {
        let lengths = ours.0.iter().filter_map(|(&chain, tip)| {
            Some((chain, self.theirs.as_ref()?.get(&chain).copied().unwrap_or(0), tip.length))
        });
        lengths.filter(|(_, theirs, ours)| theirs < ours)
    }

    fn next(&mut self, waker: &Waker) -> Result<Option<Piece>> {
        let mut synced = self.trail.pen.synced.lock();
        if !std::mem::replace(&mut self.greeted, true) {
            return Ok(Some(Piece::Have(synced.head.clone())));
        }
        // The chain that is least behind goes first, so that a long one holds up no other.
        let lacking = self.lacking(&synced.head).min_by_key(|(_, theirs, ours)| ours - theirs);
        let Some((chain, theirs, ours)) = lacking else {
            if !synced.watchers.iter().any(|known| known.will_wake(waker)) {
                synced.watchers.push(waker.clone());
            }
            self.waker = Some(waker.clone());
            return Ok(None);
        };
        drop(synced);
        let (mut records, mut bytes, mut reached) = (Vec::new(), 0, theirs);
        'piece: while reached < ours {
            let page =
                self.trail.history.read(chain, reached + 1, (ours - reached).min(256) as usize)?;
            if page.is_empty() {
                return Err(Damage::new(chain, reached + 1, "it has been removed").into());
            }
            for record in page {
                let record = self.trail.without_purged(&record).unwrap_or(record);
                (bytes, reached) = (bytes + record.bytes().len(), record.position());
                records.push(Bytes::copy_from_slice(record.bytes()));
                if bytes >= PIECE_BYTES && !record.goes_on() {
                    break 'piece;
                }
            }
        }
        self.note(chain, reached);
        Ok(Some(Piece::Records(chain, theirs + 1, records)))
    }

    fn compare(&mut self, theirs: Head) -> Result<()> {
        let ours = self.trail.pen.synced.lock().head.clone();
        self.theirs.get_or_insert_default();
        for (chain, tip) in theirs.0 {
            let is_here = (1..=ours.tip(chain).length).contains(&tip.length);
            if is_here && Tip::at(&*self.trail.history, chain, tip.length)? != tip {
                let what = "the two hosts have different records there; verify both";
                return Err(Damage::new(chain, tip.length, what).into());
            }
            self.note(chain, tip.length);
        }
        self.waker.take().into_iter().for_each(Waker::wake);
        Ok(())
    }

    fn receive(&mut self, chain: Chain, from: u64, records: Vec<Bytes>) -> Result<()> {
        let parse = |(at, bytes)| Sealed::parse(bytes, chain, from.saturating_add(at as u64));
        let records: Vec<Sealed> =
            records.into_iter().enumerate().map(parse).collect::<std::result::Result<_, _>>()?;
        let last = records.last().filter(|last| !last.goes_on());
        let last = last.ok_or_else(|| TrailError::Malformed("a commit is cut short".to_owned()))?;
        self.note(chain, last.position());
        let new = self.trail.receive(records)?;
        self.trail.table().map_or(Ok(()), |table| table.hear(&new))?;
        self.trail.sync()
    }

    fn note(&mut self, chain: Chain, length: u64) {
        if let Some(theirs) = &mut self.theirs {
            theirs.entry(chain).and_modify(|known| *known = length.max(*known)).or_insert(length);
        }
    }
}
