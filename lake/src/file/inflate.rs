//! Decompressing pages of zstd, which is what tables are written in.
//!
//! Parquet's own reader makes a compressor and a decompressor for each chunk, and copies each page once
//! more. In a wide table, where most chunks are small, that is a good part of a scan.

use std::cell::RefCell;
use std::io::Cursor;

use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use zstd::zstd_safe::{self, DCtx};

thread_local! {
    static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// The pages of a reader that has been told that they are not compressed.
pub(super) struct Inflating<R>(pub R);

/// Whether [`Inflating`] will do for such pages: each states its size, and together they are within `most` bytes.
/// A page that was compressed as a stream has its size only in its header, which Parquet's reader keeps to itself.
pub(super) fn can_inflate(pages: impl PageReader, most: i64) -> bool {
    let size = |mut page: Page| match packed(&mut page) {
        Some((bytes, plain)) => stated_size(bytes.get(plain..)?),
        None => Some(0),
    };
    pages
        .map(|page| size(page.ok()?))
        .try_fold(0, |sum, own| Some(sum + i64::from(own?)))
        .is_some_and(|sum| sum <= most)
}

impl<R: PageReader> PageReader for Inflating<R> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let mut page = self.0.get_next_page()?;
        if let Some((bytes, plain)) = page.as_mut().and_then(packed) {
            *bytes = inflate(bytes, plain)?;
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.0.at_record_boundary()
    }
}

impl<R: PageReader> Iterator for Inflating<R> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}

/// A page's bytes if it is compressed, and how many at their start are plain all the same.
fn packed(page: &mut Page) -> Option<(&mut Bytes, usize)> {
    match page {
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => Some((buf, 0)),
        Page::DataPageV2 {
            buf, is_compressed, def_levels_byte_len, rep_levels_byte_len, ..
        } => {
            let levels = *def_levels_byte_len as usize + *rep_levels_byte_len as usize;
            is_compressed.then_some((buf, levels))
        }
    }
}

/// zstd checks that a frame has the size that it states.
fn inflate(page: &[u8], plain: usize) -> Result<Bytes> {
    let malformed = || ParquetError::General("a page is malformed".to_owned());
    let (levels, frame) = page.split_at_checked(plain).ok_or_else(malformed)?;
    let size = stated_size(frame).ok_or_else(malformed)?;
    let mut whole = Cursor::new(Vec::with_capacity(plain + size as usize));
    whole.get_mut().extend_from_slice(levels);
    whole.set_position(plain as u64);
    let done = CONTEXT.with_borrow_mut(|context| context.decompress(&mut whole, frame));
    done.map_err(|code| ParquetError::General(zstd_safe::get_error_name(code).into()))?;
    Ok(whole.into_inner().into())
}

/// There is none for several frames, or for more than a page's header could state.
fn stated_size(frame: &[u8]) -> Option<i32> {
    let is_one = zstd_safe::find_frame_compressed_size(frame) == Ok(frame.len());
    zstd_safe::get_frame_content_size(frame).ok()?.filter(|_| is_one)?.try_into().ok()
}
