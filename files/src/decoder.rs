//! From bytes to text, as they come.

use std::io::{self, BufRead, Read};

use encoding_rs::{DecoderResult, Encoding};

use crate::encoding::sniff;
use crate::error::Problem;

const CHUNK: usize = 64 << 10;

/// Gives UTF-8. At a fault it first gives all that came before, so that its reader knows the line.
pub(crate) struct Decoder<R> {
    input: R,
    decoder: encoding_rs::Decoder,
    /// Whether only the want of any sign to the contrary makes it UTF-8.
    assumed: bool,
    bytes: Vec<u8>,
    text: Vec<u8>,
    consumed: usize,
    state: State,
}

enum State {
    Reading,
    Ended,
    Malformed,
    Failed(String),
}

impl<R: Read> Decoder<R> {
    /// A byte order mark overrules `encoding`.
    pub fn new(mut input: R, encoding: Option<&'static Encoding>) -> Result<Self, Problem> {
        let mut bytes = Vec::new();
        input.by_ref().take(4).read_to_end(&mut bytes).map_err(Problem::unreadable)?;
        let (shown, marked) = sniff(&bytes)?;
        Ok(Self {
            input,
            decoder: encoding.unwrap_or(shown).new_decoder(),
            assumed: encoding.is_none() && marked == 0 && shown == encoding_rs::UTF_8,
            bytes,
            text: Vec::new(),
            consumed: 0,
            state: State::Reading,
        })
    }

    /// Whether it was taken to be UTF-8, and has proved not to be.
    pub fn assumed_wrongly(&self) -> bool {
        self.assumed && matches!(self.state, State::Malformed)
    }

    fn decode_more(&mut self) {
        let outcome = self.input.by_ref().take(CHUNK as u64).read_to_end(&mut self.bytes);
        let last = matches!(outcome, Ok(..CHUNK));
        // No encoding takes more than three bytes of UTF-8 for one of its own.
        self.text.resize(self.bytes.len() * 3 + 16, 0);
        let (result, _, written) =
            self.decoder.decode_to_utf8_without_replacement(&self.bytes, &mut self.text, last);
        self.text.truncate(written);
        self.bytes.clear();
        self.consumed = 0;
        self.state = match (outcome, result) {
            (Err(error), _) => State::Failed(format!("it is cut short or damaged: {error}")),
            (_, DecoderResult::Malformed(..)) => State::Malformed,
            _ if last => State::Ended,
            _ => State::Reading,
        };
    }
}

impl<R: Read> BufRead for Decoder<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed == self.text.len() {
            match &self.state {
                State::Reading => self.decode_more(),
                State::Ended => break,
                State::Failed(cause) => return Err(io::Error::other(cause.clone())),
                State::Malformed => {
                    let name = self.decoder.encoding().name();
                    return Err(io::Error::other(format!("it is not valid {name}")));
                }
            }
        }
        Ok(&self.text[self.consumed..])
    }

    fn consume(&mut self, amount: usize) {
        self.consumed += amount;
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(into)?;
        self.consume(amount);
        Ok(amount)
    }
}
