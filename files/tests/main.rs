//! Files as people save them.

use propnet_files::{Csv, Error, lookalikes};

type Row = (u64, String, String, Option<f64>);

const CLEAN: &str =
    "origin,time_hour,temp\nJFK,2013-05-13T02:00:00Z,1013.5\nLGA,2013-05-09T15:00:00Z,NA\n";

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<Row>, Error> {
    let file = Csv::parse("in.csv", bytes.as_ref(), ["origin", "time_hour", "temp"])?;
    let rows = file.rows().map(|[origin, time, temp]| {
        let temp = temp.optional().map(|temp| temp.number()).transpose()?;
        Ok((origin.line(), origin.text()?.to_owned(), time.time()?.to_string(), temp))
    });
    rows.collect()
}

/// The clean file's rows, on these lines.
fn clean_on([first, second]: [u64; 2]) -> Result<Vec<Row>, Error> {
    Ok(vec![
        (first, "JFK".into(), "2013-05-13T02:00:00Z".into(), Some(1013.5)),
        (second, "LGA".into(), "2013-05-09T15:00:00Z".into(), None),
    ])
}

fn failure(bytes: impl AsRef<[u8]>) -> String {
    read(bytes).unwrap_err().to_string()
}

#[test]
fn separators_line_ends_quotes_and_spaces_change_nothing() {
    let variants = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        CLEAN.replace(',', ";").replace("1013.5", "1.013,5"),
        CLEAN.replace("1013.5", "\"1,013.5\"").replace("NA", "#n/a"),
        CLEAN.replace(",1013.5", ", \"1013.5\"").replace("NA", ""),
        "Temp,id,TIME HOUR,Origin\n1.0135e3,1,2013-05-13 02:00,JFK\nnull,2,2013-05-09 11:00-04:00,LGA\n".to_owned(),
    ];
    variants.iter().for_each(|variant| assert_eq!(read(variant), clean_on([2, 3]), "{variant:?}"));
}

#[test]
fn a_line_number_is_the_one_that_an_editor_shows() {
    for end in ["\n", "\r\n", "\r"] {
        let saved = "Weather\n\norigin,time_hour,temp,note\n\nJFK,2013-05-13T02:00:00Z,1013.5,\"two\nlines\"\n\
                     ,,,\n \norigin,time_hour,temp,note\nLGA,2013-05-09T15:00:00Z,NA,\n\n";
        assert_eq!(read(saved.replace('\n', end)), clean_on([5, 10]), "{end:?}");
    }
}

#[test]
fn utf_16_and_windows_1252_are_read() {
    for mark in ["", "\u{feff}"] {
        for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(
                read(Vec::from_iter(format!("{mark}{CLEAN}").encode_utf16().flat_map(bytes))),
                clean_on([2, 3])
            );
        }
    }
    let file = Csv::parse("in.csv", b"origin\nTroms\xf8\n", ["origin"]).unwrap();
    assert_eq!(file.rows().next().unwrap()[0].text(), Ok("Tromsø"));
    assert!(file.warning().unwrap().contains("Windows-1252"));
}

#[test]
fn dates_are_read_in_the_order_that_their_column_shows() {
    for [first, second] in [
        ["5/13/2013 2:00", "5/9/2013 3:00:00 PM"],
        ["13/05/2013 02:00", "09/05/2013 15:00"],
        ["13.05.2013 02:00", "2013/05/09 15:00:00 UTC"],
        ["13 May 2013 02:00", "\"May 9, 2013 3 PM\""],
    ] {
        let saved =
            CLEAN.replace("2013-05-13T02:00:00Z", first).replace("2013-05-09T15:00:00Z", second);
        assert_eq!(read(&saved), clean_on([2, 3]), "{saved}");
    }
}

#[test]
fn what_is_in_doubt_is_not_guessed() {
    let row = |time, temp| format!("origin;time_hour;temp\nJFK;{time};{temp}\n");
    assert!(
        failure(row("01/02/2013", "1"))
            .contains("line 2: time_hour \"01/02/2013\" could have the day or the month first")
    );
    assert!(
        failure(row("2013-01-01", "1,234"))
            .contains("line 2: temp \"1,234\" could be 1234 or 1.234")
    );
    assert!(failure(row("2013-01-01", "1.234")).contains("could be 1.234 or 1234"));
    assert!(
        failure(row("2013-01-01", "1,5\nJFK;2013-01-01;1.5"))
            .contains("line 3: temp \"1.5\" has another decimal mark")
    );
    assert_eq!(read(row("2013-01-01", "1,234\nJFK;2013-01-01;1,5")).unwrap()[0].3, Some(1.234));
}

#[test]
fn what_cannot_be_read_is_named_with_its_line_and_cause() {
    let cases = [
        (String::new(), "in.csv: it is empty; it needs the columns origin, time_hour, temp"),
        (
            "Title\r\n\r\norigin;when\r\n".into(),
            "in.csv, line 3: no column is named time_hour or temp; the header is \"origin;when\"",
        ),
        (CLEAN.replace("temp", "temp,Temp"), "in.csv, line 1: two columns are named temp"),
        (
            CLEAN.replace("1013.5", "13,5"),
            "in.csv, line 2: the header has 3 columns, but this row has 4",
        ),
        (CLEAN.replace(",NA", ""), "in.csv, line 3: the header has 3 columns, but this row has 2"),
        (CLEAN.replace("1013.5", "\"1013.5"), "in.csv, line 2: a quote is opened and not closed"),
        (CLEAN.replace("1013.5", "NaN"), "in.csv, line 2: temp \"NaN\" is not a number"),
        (CLEAN.replace("1013.5", "1e999"), "in.csv, line 2: temp \"1e999\" is not a number"),
        (
            CLEAN.replace("05-13", "02-30"),
            "in.csv, line 2: time_hour \"2013-02-30T02:00:00Z\" is not a date",
        ),
        (CLEAN.replace("LGA", ""), "in.csv, line 3: origin \"\" has no value"),
        (CLEAN.replace("LGA", "L\0A"), "in.csv, line 3: it has a zero byte"),
        ("PK\u{3}\u{4}".into(), "in.csv: it is a zip archive or a workbook; save it as CSV"),
    ];
    cases.iter().for_each(|(saved, message)| {
        assert!(failure(saved).starts_with(message), "{}", failure(saved));
    });
}

#[test]
fn names_that_look_alike_are_found_once_each() {
    let saved = "name\nCafé\ncafé\nCafe\u{301}\nCafé.\nＣafé\ncafé\nCafe\n";
    let file = Csv::parse("in.csv", saved.as_bytes(), ["name"]).unwrap();
    let pairs =
        lookalikes(file.rows().flatten()).into_iter().map(|pair| pair.map(|name| name.line()));
    assert_eq!(Vec::from_iter(pairs), [[2, 3], [2, 4], [2, 5], [2, 6]]);
}

#[test]
fn a_folder_and_a_file_over_the_limit_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    assert!(Csv::read(&folder, ["a"]).unwrap_err().to_string().contains("it cannot be read"));
    let huge = folder.path().join("huge.csv");
    std::fs::File::create(&huge).unwrap().set_len((1 << 30) + 1).unwrap();
    assert!(
        Csv::read(&huge, ["a"])
            .unwrap_err()
            .to_string()
            .ends_with("it is larger than 1 GiB; split it")
    );
}

#[test]
fn no_damage_to_a_file_causes_a_panic_or_a_line_that_is_not_there() {
    let pieces =
        [",", ";", "\"", "\n", "\r", "é", "\u{feff}", "\0", ".", "-", "/", " ", "e9", "9999", ":"];
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..50_000 {
        let mut bytes = CLEAN.as_bytes().to_vec();
        for _ in 0..random.usize(1..5) {
            let at = random.usize(..=bytes.len());
            let (removed, byte) = (at..bytes.len().min(at + random.usize(..4)), [random.u8(..)]);
            bytes.splice(
                removed,
                pieces
                    .get(random.usize(..=pieces.len()))
                    .map_or(&byte[..], |piece| piece.as_bytes())
                    .to_vec(),
            );
        }
        let lines = 1 + bytes.iter().filter(|byte| b"\r\n".contains(byte)).count() as u64;
        let outcome = read(&bytes).inspect(|_| accepted += 1);
        let last = outcome.map_or_else(|error| error.line(), |rows| rows.last().map(|row| row.0));
        assert!(last <= Some(lines), "{bytes:?}");
    }
    assert!(accepted > 500, "only {accepted} were read to the end");
}
