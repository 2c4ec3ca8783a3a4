//! One column's pages in one row group.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{CompressedPage, PageReader, PageWriter};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::inflate::Inflating;

#[derive(Clone)]
pub(super) struct Chunk {
    pub bytes: Bytes,
    pub compression: Compression,
}

impl Chunk {
    /// Where one is in a file of a size.
    pub fn range(about: &ColumnChunkMetaData, size: u64) -> Result<Range<u64>> {
        let start = about.dictionary_page_offset().unwrap_or(about.data_page_offset());
        let within = u64::try_from(start).ok().zip(u64::try_from(about.compressed_size()).ok());
        let range =
            within.map(|(start, length)| start..start + length).filter(|own| own.end <= size);
        range.ok_or_else(|| ParquetError::General("a column lies outside it".to_owned()))
    }

    pub fn plain(bytes: Bytes) -> Self {
        Self { bytes, compression: Compression::UNCOMPRESSED }
    }

    pub fn pages(self, about: &ColumnChunkMetaData, rows: u64) -> Result<Box<dyn PageReader>> {
        let is_zstd = matches!(self.compression, Compression::ZSTD(_));
        let alone = ColumnChunkMetaData::builder(about.column_descr_ptr())
            .set_compression(if is_zstd { Compression::UNCOMPRESSED } else { self.compression })
            .set_total_compressed_size(self.bytes.len() as i64)
            .build()?;
        let pages = SerializedPageReader::new(Arc::new(self.bytes), &alone, rows as usize, None)?;
        Ok(if is_zstd { Box::new(Inflating(pages)) } else { Box::new(pages) })
    }

    /// The same pages with no compression. Text can then be read where it is.
    pub fn inflated(self, about: &ColumnChunkMetaData, rows: u64) -> Result<Bytes> {
        let mut sink = TrackedWrite::new(Vec::with_capacity(2 * self.bytes.len()));
        let mut writer = SerializedPageWriter::new(&mut sink);
        for page in self.pages(about, rows)? {
            let page = page?;
            let size = page.buffer().len();
            writer.write_page(CompressedPage::new(page, size))?;
        }
        Ok(sink.into_inner()?.into())
    }
}
