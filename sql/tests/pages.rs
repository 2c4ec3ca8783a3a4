//! The ways in which writers of Parquet compress a page with zstd.

use std::fs::File;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{CompressedPage, Page, PageReader, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};

use crate::home::Home;

type Compress = fn(&[u8]) -> Vec<u8>;

const QUERY: &str = "SELECT count(*), sum(id), count(text), max(text), sum(list[2]), count(void)";
const ANSWER: &str = "3000|4498500|2000|x6|6000|0";

fn at_once(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 1).unwrap()
}

/// Writes the same rows with no compression, in pages of a version.
fn write_plain(home: &Home, version: &str) {
    home.run(&format!(
        "COPY (SELECT value AS id, CASE WHEN value % 3 > 0 THEN 'x' || (value % 7) END AS text,
            [value, value % 5] AS list, CAST(NULL AS INT) AS void FROM range(3000))
        TO '@/plain.parquet' OPTIONS (compression 'uncompressed', writer_version '{version}',
            data_page_row_count_limit 1000)"
    ));
}

/// A copy of that file, which says that it is in zstd.
fn compressed(home: &Home, compress: Compress) -> Vec<u8> {
    let plain = SerializedFileReader::new(File::open(home.path("plain.parquet")).unwrap()).unwrap();
    let schema = plain.metadata().file_metadata().schema_descr().root_schema_ptr();
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let (from, mut to) = (plain.get_row_group(0).unwrap(), file.next_row_group().unwrap());
    for (leaf, about) in from.metadata().columns().iter().enumerate() {
        let chunk = chunk(from.get_column_page_reader(leaf).unwrap(), compress);
        let about =
            about.clone().into_builder().set_compression(Compression::ZSTD(Default::default()));
        let about = about.set_dictionary_page_offset(None).set_data_page_offset(0);
        let closed = ColumnCloseResult {
            bytes_written: chunk.len() as u64,
            rows_written: from.metadata().num_rows() as u64,
            metadata: about.set_total_compressed_size(chunk.len() as i64).build().unwrap(),
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        to.append_column(&chunk, closed).unwrap();
    }
    to.close().unwrap();
    file.into_inner().unwrap()
}

fn chunk(pages: Box<dyn PageReader>, compress: Compress) -> Bytes {
    let mut sink = TrackedWrite::new(Vec::new());
    let mut writer = SerializedPageWriter::new(&mut sink);
    for mut page in pages.map(Result::unwrap) {
        let size = page.buffer().len();
        match &mut page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => {
                *buf = compress(buf).into();
            }
            Page::DataPageV2 {
                buf,
                is_compressed,
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            } => {
                let (levels, values) =
                    buf.split_at((*def_levels_byte_len + *rep_levels_byte_len) as usize);
                (*buf, *is_compressed) = ([levels, &compress(values)].concat().into(), true);
            }
        }
        writer.write_page(CompressedPage::new(page, size)).unwrap();
    }
    sink.into_inner().unwrap().into()
}

#[test]
fn a_page_may_be_compressed_at_once_as_a_stream_or_in_parts() {
    let ways: [Compress; 4] = [
        at_once,
        |bytes| zstd::encode_all(bytes, 1).unwrap(),
        |bytes| bytes.chunks(100).flat_map(at_once).collect(),
        |bytes| if bytes.is_empty() { Vec::new() } else { at_once(bytes) },
    ];
    for version in ["1.0", "2.0"] {
        let home = Home::new();
        write_plain(&home, version);
        for (way, compress) in ways.into_iter().enumerate() {
            home.write(&format!("{way}.parquet"), compressed(&home, compress));
            let answer = home.one(&format!("{QUERY} FROM '@/{way}.parquet'"));
            assert_eq!(answer, ANSWER, "version {version}, way {way}");
        }
    }
}

#[test]
fn a_page_that_does_not_decompress_is_an_error_that_names_its_file() {
    let ways: [Compress; 4] = [
        |bytes| zstd::encode_all(&[bytes, b"more"].concat()[..], 1).unwrap(),
        <[u8]>::to_vec,
        |bytes| at_once(bytes).split_last().unwrap().1.to_vec(),
        // An empty frame that claims a terabyte.
        |_| [&b"\x28\xb5\x2f\xfd\xc0\x00"[..], &(1_u64 << 40).to_le_bytes(), &[1, 0, 0]].concat(),
    ];
    let home = Home::new();
    write_plain(&home, "1.0");
    for (way, compress) in ways.into_iter().enumerate() {
        let name = format!("{way}.parquet");
        home.write(&name, compressed(&home, compress));
        let error = home.batches(&format!("{QUERY} FROM '@/{name}'")).unwrap_err().to_string();
        assert!(error.contains(&name) && error.contains("damaged"), "{error}");
    }
}
