//! Decompressing pages of zstd, which is what tables are written in.
//!
//! Parquet's own reader makes a compressor and a decompressor for each chunk, and copies each page once
//! more. In a wide table, where most chunks are small, that costs more than the decompressing does.

use std::cell::RefCell;
use std::io::Read;

use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use zstd::zstd_safe::{self, DCtx};

/// The most that a page's header can state.
const PAGE_BYTES: u64 = i32::MAX as u64;

thread_local! {
    static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// The pages of a reader that has been told that they are not compressed.
pub(super) struct Inflating<R>(pub R);

impl<R: PageReader> PageReader for Inflating<R> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let mut page = self.0.get_next_page()?;
        match &mut page {
            Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) => {
                *buf = inflate(buf, 0)?;
            }
            Some(Page::DataPageV2 {
                buf,
                is_compressed: true,
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            }) => {
                *buf = inflate(buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)?
            }
            Some(Page::DataPageV2 { .. }) | None => {}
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

/// So many bytes at the page's start are `plain` already.
fn inflate(page: &[u8], plain: usize) -> Result<Bytes> {
    let malformed = || ParquetError::General("a page is malformed".to_owned());
    let (levels, packed) = page.split_at_checked(plain).ok_or_else(malformed)?;
    let mut whole = levels.to_vec();
    match stated_size(packed) {
        Some(size) if size > PAGE_BYTES => return Err(malformed()),
        Some(size) => {
            whole.reserve_exact(size as usize);
            let mut rest = std::io::Cursor::new(&mut whole);
            rest.set_position(plain as u64);
            let done = CONTEXT.with_borrow_mut(|context| context.decompress(&mut rest, packed));
            done.map_err(|code| ParquetError::General(zstd_safe::get_error_name(code).into()))?;
        }
        // A page of nulls may have nothing after its levels.
        None if packed.is_empty() => {}
        None => _ = zstd::Decoder::with_buffer(packed)?.take(PAGE_BYTES).read_to_end(&mut whole)?,
    }
    Ok(whole.into())
}

/// Writers that compress a page as a stream do not say.
fn stated_size(packed: &[u8]) -> Option<u64> {
    let is_one_frame = zstd_safe::find_frame_compressed_size(packed) == Ok(packed.len());
    zstd_safe::get_frame_content_size(packed).ok()?.filter(|_| is_one_frame)
}
