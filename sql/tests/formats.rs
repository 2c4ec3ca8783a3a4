//! Formats, compressions and folders, and files that are damaged.

use std::fs;
use std::io::Write;

use propnet_fixtures::public_data;

use crate::home::Home;

fn numbers() -> String {
    (0..2000).fold("n,word\n".to_owned(), |text, n| text + &format!("{n},w{}\n", n * 7919 % 1000))
}

fn compressed(text: &str) -> [(&'static str, Vec<u8>); 4] {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut bzip = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    gzip.write_all(text.as_bytes()).and(bzip.write_all(text.as_bytes())).unwrap();
    [
        ("gz", gzip.finish().unwrap()),
        ("bz2", bzip.finish().unwrap()),
        ("zst", zstd::encode_all(text.as_bytes(), 1).unwrap()),
        ("xz", liblzma::encode_all(text.as_bytes(), 1).unwrap()),
    ]
}

#[test]
fn a_compressed_file_is_read_whatever_its_name_and_is_named_if_it_is_cut() {
    let home = Home::new();
    for (extension, bytes) in compressed(&numbers()) {
        for name in [format!("x.csv.{extension}"), format!("{extension}.dat")] {
            home.write(&name, &bytes);
            assert_eq!(home.one(&format!("SELECT sum(n) FROM '@/{name}'")), "1999000");
        }
        for length in [bytes.len() / 2, bytes.len() - 2] {
            let name = format!("cut-{length}.csv.{extension}");
            home.write(&name, &bytes[..length]).fails(&format!("SELECT * FROM '@/{name}'"), &name);
        }
    }
}

#[test]
fn each_avro_file_equals_the_json_and_is_named_if_it_is_cut() {
    let (Some(folder), home) = (public_data("avro"), Home::new()) else { return };
    let expected = home.all(&format!("'{}/weather.json'", folder.display()));
    assert_eq!(expected.len(), 5);
    for name in ["weather", "weather-deflate", "weather-snappy", "weather-zstd"] {
        let bytes = fs::read(folder.join(name).with_extension("avro")).unwrap();
        assert_eq!(home.write("x.avro", &bytes).all("'@/x.avro'"), expected, "{name}");
        for length in [3, 100, bytes.len() - 30, bytes.len() - 1] {
            home.write("cut.avro", &bytes[..length])
                .fails("SELECT * FROM '@/cut.avro'", "@/cut.avro");
        }
    }
    home.run("CREATE TABLE t AS SELECT * FROM '@/x.avro'");
    assert_eq!(home.why("t", "temp = 111"), "x.avro 4");
}

#[test]
fn a_damaged_parquet_file_gives_rows_or_its_name_and_never_a_panic() {
    let home = Home::new();
    home.write("x.csv", numbers()).run("COPY (SELECT * FROM '@/x.csv') TO '@/x.parquet'");
    assert_eq!(home.all("'@/x.parquet'"), home.all("'@/x.csv'"));
    let bytes = fs::read(home.path("x.parquet")).unwrap();
    for length in [0, 3, bytes.len() / 2, bytes.len() - 1] {
        home.write("cut.parquet", &bytes[..length])
            .fails("SELECT * FROM '@/cut.parquet'", "@/cut.parquet: it is cut short");
    }
    let (mut random, mut refused) = (fastrand::Rng::with_seed(0), 0);
    for at in crate::home::seeds(150) {
        let (name, mut damaged) = (format!("{at}.parquet"), bytes.clone());
        let start = if at % 2 == 0 { 0 } else { bytes.len() - 700 };
        damaged[random.usize(start..bytes.len())] = random.u8(..);
        if let Err(error) = home.write(&name, damaged).batches(&format!("SELECT * FROM '@/{name}'"))
        {
            assert!(error.to_string().contains(&name), "{error}");
            refused += 1;
        }
    }
    assert!(refused > 10);
}

#[test]
fn a_folder_is_one_table_whose_columns_are_matched_by_name() {
    let home = Home::new();
    home.write("sales/year=2023/a.csv", "id,amount\n1,5\n")
        .write("sales/year=2024/b.csv", "amount,id,note\n2.5,2,late\n")
        .write("sales/year=2024/empty.csv", "")
        .write("sales/_SUCCESS", "")
        .write("sales/.hidden.csv", "x\n1\n")
        .write("sales/README.md", "words");
    assert_eq!(home.all("'@/sales'"), ["1|5.0|NULL|2023", "2|2.5|late|2024"]);
    home.warned("left out 1 file not named as csv, such as README.md");
    assert_eq!(home.all("'@/sales/*/a.csv'"), ["1|5|2023"]);
    home.run("CREATE TABLE t AS SELECT sum(amount) AS total FROM file://@/sales");
    assert_eq!(home.why("t", "true"), "a.csv 2; b.csv 2");

    home.write("sales/more.json", "{}")
        .fails("SELECT * FROM '@/sales'", "it has csv and json files");
    home.fails("SELECT * FROM '@/nothing.csv'", "@/nothing.csv: there is no such file");
}

#[test]
fn parquet_files_widen_each_other_and_number_their_rows() {
    let home = Home::new();
    home.run(
        "COPY (SELECT CAST(value AS INT) AS n FROM range(3)) TO '@/parts/a.parquet';
         COPY (SELECT 5000000000 AS n, 'x' AS more) TO '@/parts/b.parquet';
         CREATE TABLE parts USING parquet LOCATION '@/parts';
         CREATE TABLE t AS SELECT * FROM parts WHERE n > 1",
    );
    assert_eq!(home.all("t"), ["2|NULL", "5000000000|x"]);
    assert_eq!(home.why("t", "true"), "a.parquet 3; b.parquet 1");
    home.retract("parts", "n = 1");
    assert_eq!(home.all("'@/parts/a.parquet'"), ["0", "2"]);
}

#[test]
fn a_damaged_file_of_a_table_is_named() {
    let home = Home::new();
    home.write("x.csv", numbers());
    home.run("CREATE TABLE t AS SELECT * FROM '@/x.csv'; DELETE FROM t WHERE n = 1");
    let mut named = 0;
    for file in home.files("home/tables") {
        let bytes = fs::read(&file).unwrap();
        for length in [0, bytes.len() / 2, bytes.len() - 1] {
            fs::write(&file, &bytes[..length]).unwrap();
            let fresh = home.reopened();
            match fresh.wait(fresh.engine.why("t", Some("n < 5"))) {
                Ok(explanation) => assert_eq!(explanation.records().count(), 4),
                Err(error) => {
                    assert!(error.to_string().contains(file.to_str().unwrap()), "{error}");
                    named += 1;
                }
            }
        }
        fs::write(&file, bytes).unwrap();
    }
    // The metadata, the list, two manifests, the rows, the deletes and the edges.
    assert_eq!(named, 7 * 3);
}
