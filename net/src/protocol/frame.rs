//! Cutting messages into frames, and putting them together again.
//!
//! A frame is the version in one byte; a byte that is 1 if the message goes on in the next frame
//! and otherwise 0; the length in four bytes, big-endian; and that many bytes of the message.

use serde::de::DeserializeOwned;

use super::LinkError;

pub(super) const VERSION: u8 = 1;

const HEADER: usize = 6;
const MAX_FRAME: usize = 256 << 10;
pub(super) const MAX_MESSAGE: usize = 64 << 20;

/// Appends the frames of a message, which is not empty.
pub(crate) fn write(message: &[u8], into: &mut Vec<u8>) {
    let mut pieces = message.chunks(MAX_FRAME).peekable();
    while let Some(piece) = pieces.next() {
        into.extend([VERSION, u8::from(pieces.peek().is_some())]);
        into.extend((piece.len() as u32).to_be_bytes());
        into.extend(piece);
    }
}

/// Decodes a whole message.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, LinkError> {
    let mut decoder = rmp_serde::Deserializer::new(bytes);
    decoder.set_max_depth(16);
    let message = T::deserialize(&mut decoder).map_err(LinkError::malformed)?;
    match decoder.get_ref().is_empty() {
        true => Ok(message),
        false => Err(LinkError::malformed("it goes on after its message")),
    }
}

/// It holds only what has arrived, whatever length a header claims.
#[derive(Default)]
pub(crate) struct Reader {
    header: Vec<u8>,
    /// What is still to come of the current frame, and whether another frame follows it.
    frame: Option<(usize, bool)>,
    message: Vec<u8>,
}

impl Reader {
    /// Takes bytes from `input` until a message is complete or they run out.
    pub fn read(&mut self, input: &mut &[u8]) -> Result<Option<Vec<u8>>, LinkError> {
        let mut take =
            |wanted: usize| input.split_off(..wanted.min(input.len())).unwrap_or_default();
        loop {
            let (missing, more) = match self.frame.take() {
                Some(frame) => frame,
                None => {
                    self.header.extend(take(HEADER - self.header.len()));
                    let Ok(header) = self.header[..].try_into() else { return Ok(None) };
                    self.header.clear();
                    self.parse(header)?
                }
            };
            let piece = take(missing);
            self.message.extend(piece);
            if piece.len() < missing {
                self.frame = Some((missing - piece.len(), more));
                return Ok(None);
            }
            if !more {
                return Ok(Some(std::mem::take(&mut self.message)));
            }
        }
    }

    fn parse(
        &self,
        [version, more, length @ ..]: [u8; HEADER],
    ) -> Result<(usize, bool), LinkError> {
        let length = u32::from_be_bytes(length) as usize;
        if version != VERSION {
            Err(LinkError::Version(version))
        } else if more > 1 || length == 0 {
            Err(LinkError::malformed("its header has an unknown flag or no length"))
        } else if length > MAX_FRAME {
            Err(LinkError::TooLarge { what: "bytes in a frame", limit: MAX_FRAME })
        } else if self.message.len() + length > MAX_MESSAGE {
            Err(LinkError::TooLarge { what: "bytes in a message", limit: MAX_MESSAGE })
        } else {
            Ok((length, more == 1))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_come_back_however_the_stream_is_cut() {
        let mut random = fastrand::Rng::with_seed(1);
        let lengths = [1, 2, MAX_FRAME - 1, MAX_FRAME, MAX_FRAME + 1, 3 * MAX_FRAME, 7];
        let sent = lengths.map(|length| Vec::from_iter((0..length).map(|_| random.u8(..))));
        let mut stream = Vec::new();
        sent.iter().for_each(|message| write(message, &mut stream));

        for cut in [1, 5, 6, 7, 4096, usize::MAX] {
            let (mut reader, mut received) = (Reader::default(), Vec::new());
            for mut chunk in stream.chunks(cut) {
                received.extend(std::iter::from_fn(|| reader.read(&mut chunk).unwrap()));
            }
            assert!(received == sent, "cut every {cut} bytes");
        }
    }

    #[test]
    fn a_message_that_never_ends_is_refused_at_the_limit() {
        let mut frames = Vec::new();
        write(&vec![0; MAX_FRAME + 1], &mut frames);
        let (continued, mut reader) = (&frames[..HEADER + MAX_FRAME], Reader::default());
        for _ in 0..MAX_MESSAGE / MAX_FRAME {
            assert_eq!(reader.read(&mut &*continued), Ok(None));
        }
        let refusal = LinkError::TooLarge { what: "bytes in a message", limit: MAX_MESSAGE };
        assert_eq!(reader.read(&mut &continued[..HEADER]), Err(refusal));
    }
}
