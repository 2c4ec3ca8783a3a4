//! Where a footer has what, so that it can be decoded for some of its columns alone.
//!
//! A footer is in Thrift's compact protocol, whose values have no lengths, so it is walked once. Its lists
//! with an entry for each column can then be thinned, which leaves a valid footer of a narrower file.

use std::ops::Range;

use bytes::Bytes;
use xxhash_rust::xxh3::Xxh3;

const LIST: u8 = 9;
const STRUCT: u8 = 12;
const MAX_DEPTH: usize = 32;

// The fields of Parquet's `FileMetaData`, and that of its `RowGroup`.
const SCHEMA: i64 = 2;
const ROW_GROUPS: i64 = 4;
const PAIRS: i64 = 5;
const COLUMN_ORDERS: i64 = 7;
const CHUNKS: i64 = 1;

#[derive(Debug)]
pub(super) struct Outline {
    bytes: Bytes,
    row_groups: Range<usize>,
    /// In the order that they come.
    lists: Vec<List>,
}

#[derive(Debug)]
struct List {
    whole: Range<usize>,
    /// Where each column's entry starts, and where the last one ends. The schema and the pairs have none.
    bounds: Option<Box<[u32]>>,
}

impl Outline {
    /// There is none if the footer is malformed.
    pub fn of(bytes: Bytes) -> Option<Self> {
        let (mut lists, mut row_groups) = (Vec::new(), None);
        Cursor { bytes: &bytes, at: 0 }.fields(|cursor, id, kind| {
            let start = cursor.at;
            match (id, kind) {
                (SCHEMA | PAIRS, LIST) => lists.push(List { bounds: None, ..cursor.list()? }),
                (COLUMN_ORDERS, LIST) => lists.push(cursor.list()?),
                (ROW_GROUPS, LIST) => {
                    for _ in 0..cursor.list_header()?.0 {
                        cursor.fields(|cursor, id, kind| match (id, kind) {
                            (CHUNKS, LIST) => cursor.list().map(|list| lists.push(list)),
                            _ => cursor.skip(kind, 0),
                        })?;
                    }
                    row_groups = Some(start..cursor.at);
                }
                _ => cursor.skip(kind, 0)?,
            }
            Some(())
        })?;
        Some(Self { row_groups: row_groups?, bytes, lists })
    }

    /// About how many bytes it holds.
    pub fn weight(&self) -> usize {
        let bounds = self.lists.iter().flat_map(|list| &list.bounds);
        self.bytes.len() + bounds.map(|own| size_of_val(&**own)).sum::<usize>()
    }

    /// It is the same for footers with the same schema and pairs.
    pub fn fingerprint(&self) -> u128 {
        let mut hash = Xxh3::new();
        for list in self.lists.iter().filter(|list| list.bounds.is_none()) {
            hash.update(&self.bytes[list.whole.clone()]);
        }
        hash.digest128()
    }

    pub fn without_row_groups(&self) -> Vec<u8> {
        [&self.bytes[..self.row_groups.start], &[STRUCT], &self.bytes[self.row_groups.end..]]
            .concat()
    }

    /// The footer with only some of its `all` leaf columns, and with no schema and no pairs.
    pub fn thinned(&self, leaves: &[usize], all: usize) -> Option<Vec<u8>> {
        let (mut thinned, mut copied) = (Vec::new(), 0);
        for List { whole, bounds } in &self.lists {
            thinned.extend_from_slice(&self.bytes[copied..whole.start]);
            copied = whole.end;
            let Some(bounds) = bounds else {
                push_list_header(&mut thinned, 0);
                continue;
            };
            if bounds.len() != all + 1 {
                return None;
            }
            push_list_header(&mut thinned, leaves.len());
            for &leaf in leaves {
                let entry = bounds[leaf] as usize..bounds[leaf + 1] as usize;
                thinned.extend_from_slice(&self.bytes[entry]);
            }
        }
        thinned.extend_from_slice(&self.bytes[copied..]);
        Some(thinned)
    }
}

fn push_list_header(bytes: &mut Vec<u8>, mut length: usize) {
    bytes.push((length.min(15) as u8) << 4 | STRUCT);
    if length >= 15 {
        while length >= 0x80 {
            bytes.push(length as u8 | 0x80);
            length >>= 7;
        }
        bytes.push(length as u8);
    }
}

/// Every value takes a byte at least, so no count that it reads makes it work longer than its bytes last.
struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.bytes.get(self.at).copied().inspect(|_| self.at += 1)
    }

    fn advance(&mut self, count: u64) -> Option<()> {
        (count <= (self.bytes.len() - self.at) as u64).then(|| self.at += count as usize)
    }

    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    /// A list's length, and the kind of its items.
    fn list_header(&mut self) -> Option<(u64, u8)> {
        let header = self.byte()?;
        let length = if header >> 4 == 15 { self.number()? } else { u64::from(header >> 4) };
        Some((length, header & 15))
    }

    fn list(&mut self) -> Option<List> {
        let (start, (length, _)) = (self.at, self.list_header()?);
        let mut bounds = vec![self.at as u32];
        for _ in 0..length {
            self.skip(STRUCT, 0)?;
            bounds.push(self.at as u32);
        }
        Some(List { whole: start..self.at, bounds: Some(bounds.into()) })
    }

    /// Has `read` pass over each field of a struct, given its id and its kind.
    fn fields(&mut self, mut read: impl FnMut(&mut Self, i64, u8) -> Option<()>) -> Option<()> {
        let mut id = 0_i64;
        while let header @ 1.. = self.byte()? {
            id = match header >> 4 {
                0 => self.number().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))?,
                step => id.checked_add(step.into())?,
            };
            read(self, id, header & 15)?;
        }
        Some(())
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MAX_DEPTH => None,
            // A field's header has its truth value.
            1 | 2 => Some(()),
            3 => self.advance(1),
            4..=6 => self.number().map(drop),
            7 => self.advance(8),
            8 => self.number().and_then(|length| self.advance(length)),
            LIST | 10 => match self.list_header()? {
                (length, 1 | 2) => self.advance(length),
                (length, kind) => (0..length).try_for_each(|_| self.skip(kind, depth + 1)),
            },
            STRUCT => self.fields(|cursor, _, kind| cursor.skip(kind, depth + 1)),
            13 => self.advance(16),
            _ => None,
        }
    }
}
