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

use super::inflate::{Inflating, can_inflate};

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
        let bytes = Arc::new(self.bytes);
        let open = |compression| {
            let alone = ColumnChunkMetaData::builder(about.column_descr_ptr())
                .set_compression(compression)
                .set_total_compressed_size(bytes.len() as i64)
                .build()?;
            SerializedPageReader::new(Arc::clone(&bytes), &alone, rows as usize, None)
        };
        if matches!(self.compression, Compression::ZSTD(_))
            && can_inflate(open(Compression::UNCOMPRESSED)?, about.uncompressed_size())
        {
            return Ok(Box::new(Inflating(open(Compression::UNCOMPRESSED)?)));
        }
        Ok(Box::new(open(self.compression)?))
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
