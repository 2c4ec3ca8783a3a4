//! Reading a growing file, a line at a time.

use std::borrow::Cow;
use std::time::Instant;

use propnet_lake::Entry;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{CHUNK_BYTES, Desk};
use crate::Result;
use crate::decode::{Builder, Csv, Decoder, Record, is_whole_json};

/// A longer record is rejected, with only its start kept.
const MAX_RECORD_BYTES: usize = 16 << 20;
/// How many of the bytes before a mark show that they are still there.
const TAIL_BYTES: usize = 64;
pub(super) const BOM: &[u8] = b"\xef\xbb\xbf";

/// A place in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub byte: u64,
    /// How many lines have started before it.
    lines: u64,
    /// Half the XXH3 of what comes just before it.
    tail: u32,
}

/// How far a reading has come.
pub(super) enum Reached {
    End,
    /// A last line that has no end, and may be half written.
    OpenLine,
    /// The file no longer has what was read of it.
    Change,
}

/// One file's lines, from a mark on.
pub(super) struct Lines<'a> {
    pub desk: &'a Desk,
    pub file: &'a Entry,
    pub mark: &'a mut Mark,
    pub builder: &'a mut Builder,
    pub decoder: &'a mut Decoder,
    /// For CSV: its reader, and the number of the header's line.
    pub csv: Option<(Csv, u64)>,
    /// The number of the line to stop at.
    pub end: u64,
}

impl Mark {
    /// The end of a file that has been read whole.
    pub(super) fn after(desk: &Desk, file: &Entry) -> Result<Self> {
        Self::at(desk, file, file.size)
    }

    /// Whether a file that has been read whole still has what came before this.
    pub(super) fn holds(self, desk: &Desk, file: &Entry) -> Result<bool> {
        Ok(self.byte == 0 || Self::at(desk, file, self.byte)?.tail == self.tail)
    }

    fn at(desk: &Desk, file: &Entry, byte: u64) -> Result<Self> {
        let tail = desk
            .home
            .storage()
            .read_range(&file.location, byte.saturating_sub(TAIL_BYTES as u64)..byte);
        Ok(Self { byte, lines: 0, tail: xxh3_64(&desk.runtime.block_on(tail)?) as u32 })
    }
}

impl Lines<'_> {
    /// Reads up to the file's end. If it `is_settled`, a last line of CSV needs no end.
    pub fn read(&mut self, is_settled: bool) -> Result<Reached> {
        let mut bytes = self.fetch(self.mark.byte.saturating_sub(TAIL_BYTES as u64))?;
        let mut at = TAIL_BYTES.min(self.mark.byte as usize);
        if at > 0 && bytes.get(..at).map(|tail| xxh3_64(tail) as u32) != Some(self.mark.tail) {
            return Ok(Reached::Change);
        }
        // A line that was taken without its end is not read again.
        let (mut is_within, mut is_too_long) = (at > 0 && bytes[at - 1] != b'\n', false);
        while self.desk.is_wanted() {
            let (since, from) = (Instant::now(), at);
            let is_all = self.mark.byte + (bytes.len() - at) as u64 >= self.file.size;
            while at < bytes.len() && self.mark.lines + 1 < self.end {
                let rest = &bytes[at..];
                if is_within {
                    let line = first_line(rest).unwrap_or(rest);
                    if !is_too_long
                        && !line.trim_ascii().is_empty()
                        && !matches!(self.decoder, Decoder::Blind)
                    {
                        let (file, line) = (&self.file.location, self.mark.lines);
                        self.desk.home.warn(&format!(
                            "{file}:{line} has grown since it was taken for finished, and the rest of it is left out; retract that record"
                        ));
                    }
                    (at, is_within) = (at + line.len(), !line.ends_with(b"\n"));
                    continue;
                }
                let Some(record) = self.next_record(rest, is_all, is_settled) else { break };
                self.add(record, self.mark.byte == 0 && at == 0)?;
                (at, is_within, is_too_long) =
                    (at + record.len(), !record.ends_with(b"\n"), record.len() > MAX_RECORD_BYTES);
            }
            self.mark.byte += (at - from) as u64;
            self.mark.tail = xxh3_64(&bytes[at.saturating_sub(TAIL_BYTES)..at]) as u32;
            if let Some(mut chunk) = self.builder.finish()? {
                chunk.mark = Some(*self.mark).filter(|_| !(is_within && is_too_long));
                self.desk.hand_on(chunk, since);
            }
            if self.mark.lines + 1 >= self.end || is_all {
                return Ok(if at < bytes.len() && self.mark.lines + 1 < self.end {
                    Reached::OpenLine
                } else {
                    Reached::End
                });
            }
            let more = self.fetch(self.mark.byte + (bytes.len() - at) as u64)?;
            bytes.drain(..at.saturating_sub(TAIL_BYTES));
            bytes.extend(more);
            at = at.min(TAIL_BYTES);
        }
        Ok(Reached::End)
    }

    /// The record that some bytes start with, unless more of it may come.
    fn next_record<'b>(
        &mut self,
        bytes: &'b [u8],
        is_all: bool,
        is_settled: bool,
    ) -> Option<&'b [u8]> {
        let line = first_line(bytes);
        let whole = match (&mut self.csv, line) {
            (Some((csv, _)), Some(line)) if line.contains(&b'"') => {
                csv.length_of(bytes).map(|length| &bytes[..length])
            }
            _ => line,
        };
        let is_over = bytes.len() > MAX_RECORD_BYTES || is_all && is_settled && self.csv.is_some();
        match whole {
            // After a quote that is never closed, the lines that follow are records again.
            None if is_over => line.filter(|_| !is_all || !self.is_closed(bytes)).or(Some(bytes)),
            None if is_all
                && self.csv.is_none()
                && is_whole_json(bytes.strip_prefix(BOM).unwrap_or(bytes)) =>
            {
                Some(bytes)
            }
            whole => whole,
        }
    }

    /// Whether some bytes are one record of CSV but for the end of its line.
    fn is_closed(&mut self, bytes: &[u8]) -> bool {
        self.csv.as_mut().is_some_and(|(csv, _)| csv.length_of(&[bytes, b"\n"].concat()).is_some())
    }

    fn add(&mut self, record: &[u8], is_first: bool) -> Result<()> {
        let (number, bare) = (self.mark.lines + 1, record.strip_suffix(b"\n").unwrap_or(record));
        self.mark.lines = number + bare.iter().filter(|&&byte| byte == b'\n').count() as u64;
        let bare = bare.strip_suffix(b"\r").unwrap_or(bare);
        let bare = bare.strip_prefix(BOM).filter(|_| is_first).unwrap_or(bare);
        match (&mut self.csv, &mut *self.decoder) {
            _ if number < self.builder.end() || bare.trim_ascii().is_empty() => {}
            (Some((_, header)), _) if number <= *header => {}
            (_, Decoder::Blind) => self.builder.add_blank(number),
            _ if record.len() > MAX_RECORD_BYTES => {
                self.builder.add(number, None, &bare[..1024], |_| {
                    Ok(Err("it is longer than 16 MiB".into()))
                })?;
            }
            (Some((csv, _)), _) => {
                self.builder.add(number, None, bare, |row| Ok(csv.read(&as_text(bare), row)))?;
            }
            (None, decoder) => self.builder.add(number, None, bare, |row| {
                decoder.read(Record::of(as_text(bare).as_bytes()), row)
            })?,
        }
        // Files have no order but by the times of their events.
        if let Decoder::Changes(changes) = &self.decoder {
            self.builder.date(number, changes.micros());
        }
        self.builder.advance(self.end.min(self.mark.lines + 1));
        Ok(())
    }

    fn fetch(&self, from: u64) -> Result<Vec<u8>> {
        let range = from..self.file.size.min(from + CHUNK_BYTES as u64);
        if range.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self
            .desk
            .runtime
            .block_on(self.desk.home.storage().read_range(&self.file.location, range))?
            .into())
    }
}

/// With its end.
fn first_line(bytes: &[u8]) -> Option<&[u8]> {
    bytes.iter().position(|&byte| byte == b'\n').map(|end| &bytes[..=end])
}

/// What is not UTF-8 is Windows-1252.
pub(super) fn as_text(line: &[u8]) -> Cow<'_, str> {
    str::from_utf8(line).map_or_else(
        |_| encoding_rs::WINDOWS_1252.decode_without_bom_handling(line).0,
        Cow::Borrowed,
    )
}
