//! CSV and JSON as people save them.

use crate::home::Home;

const CLEAN: &str = "name,price,day\nÅsa,1234.5,2024-03-25\nBo,,2024-12-01\n";

#[test]
fn every_spelling_of_a_table_gives_the_clean_file_s_rows() {
    let utf16 =
        |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
    let spellings: [Vec<u8>; 14] = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace(',', "\t").trim_end().into(),
        CLEAN.replace(',', "|").into(),
        CLEAN.replace('\n', ",\n").into(),
        utf16(&format!("\u{feff}{}", CLEAN.replace(',', "\t"))),
        b"name,price,day\n\xc5sa,1234.5,2024-03-25\nBo,,2024-12-01\n".into(),
        "name;price;day\nÅsa;1.234,5;25.03.2024\nBo;;01.12.2024\n".into(),
        "sep=;\nname;price;day\nÅsa;1234,5;25/03/2024\nBo;NA;1/12/2024\n".into(),
        "name,price,day\nÅsa,\"1,234.5\",3/25/2024\nBo,#N/A,12/1/2024\n".into(),
        "name,price,day\nÅsa,1234.5,25 Mar 2024\nBo,NULL,1 Dec 2024\n".into(),
        format!("Prices,,\nAs of today,,\n,,\n{CLEAN},,\n\n").into(),
        "\"name\",\"price\",\"day\"\n\"Åsa\",\"1234.5\",\"2024-03-25\"\n\n\"Bo\",\"\",\"2024-12-01\"\n".into(),
        CLEAN.replace("\nBo", "\nname,price,day\nBo").into(),
    ];
    let home = Home::new();
    for (at, saved) in spellings.iter().enumerate() {
        let file = format!("'@/{at}.csv'");
        home.write(&format!("{at}.csv"), saved);
        assert_eq!(home.columns(&file), "name VARCHAR, price DOUBLE, day DATE", "{file}");
        assert_eq!(home.all(&file), ["Bo|NULL|2024-12-01", "Åsa|1234.5|2024-03-25"], "{file}");
    }
    let warnings = home.warnings();
    for expected in
        ["@/6.csv: it is neither UTF-8", "@/11.csv: the table is taken to start at line 4"]
    {
        assert!(warnings.contains(expected), "{warnings}");
    }
}

#[test]
fn inference_changes_no_value() {
    let home = Home::new();
    home.write(
        "codes.csv",
        "zip,code,phone,long,exact,land\n\
         00420,0E0,+4930123,123456789012345678901,0.1234567890123456789,NA\n\
         12345,1E5,+4740123,1,2,NO\n",
    );
    assert_eq!(
        home.all("'@/codes.csv'"),
        [
            "00420|0E0|+4930123|123456789012345678901|0.1234567890123456789|NA",
            "12345|1E5|+4740123|1|2.0000000000000000000|NO"
        ]
    );
}

#[test]
fn a_column_widens_however_late_its_widest_value_comes() {
    let home = Home::new();
    let cases = [
        ("2.5", "2.5", "DOUBLE", "2.5"),
        ("007", "\"007\"", "VARCHAR", "007"),
        ("n/a", "\"n/a\"", "BIGINT", "NULL"),
    ];
    for (at, (plain, json, kind, read)) in cases.into_iter().enumerate() {
        let csv = String::from_iter((0..30_000).map(|row| format!("{row},{row}\n")));
        let lines =
            String::from_iter((0..30_000).map(|row| format!("{{\"id\":{row},\"n\":{row}}}\n")));
        home.write(&format!("{at}.csv"), format!("id,n\n{csv}-1,{plain}\n"));
        home.write(&format!("{at}.jsonl"), format!("{lines}{{\"id\":-1,\"n\":{json}}}\n"));
        for file in [format!("'@/{at}.csv'"), format!("'@/{at}.jsonl'")] {
            assert_eq!(home.columns(&file), format!("id BIGINT, n {kind}"));
            let query = format!("SELECT count(*), min(n) FILTER (WHERE id < 0) FROM {file}");
            assert_eq!(home.one(&query), format!("30001|{read}"));
        }
    }
}

#[test]
fn what_is_ambiguous_stays_text_and_names_the_option_that_settles_it() {
    let home = Home::new();
    for (saved, option, settled) in [
        ("id,x\n1,01/02/2024\n", "date_format '%d/%m/%Y'", "1|2024-02-01"),
        ("id,x\n1,01/02/24\n", "date_format '%d/%m/%y'", "1|2024-02-01"),
        ("id;x\n1;1.234\n", "decimal ','", "1|1234"),
        ("id,x\n1,\"1,234\"\n", "decimal '.'", "1|1234"),
        ("id,x\nNA,NA\n1,b\n", "null 'NA'", "1|b"),
    ] {
        home.write("x.csv", saved);
        assert_eq!(home.columns("'@/x.csv'"), "id BIGINT, x VARCHAR");
        home.warnings();
        home.run("SELECT x FROM '@/x.csv'").warned(option);
        home.run(&format!(
            "CREATE OR REPLACE TABLE x USING csv LOCATION '@/x.csv' OPTIONS ({option})"
        ));
        assert_eq!((home.all("x").remove(0), home.warnings()), (settled.to_owned(), String::new()));
    }
}

#[test]
fn a_header_whose_last_columns_have_no_names_is_no_title() {
    let home = Home::new();
    home.write("x.csv", "id,name,,\n1,a,x,y\n2,b,z,w\n");
    assert_eq!(home.rows("SELECT id, column_4 FROM '@/x.csv'"), ["1|y", "2|w"]);
}

#[test]
fn a_last_row_of_totals_is_kept_with_a_warning() {
    let home = Home::new();
    assert_eq!(home.write("x.csv", "item,n\nsum,1\nb,2\nTotal:,3\n").all("'@/x.csv'").len(), 3);
    assert_eq!(home.warnings(), "@/x.csv: line 4 seems to be a total, and is read as a record");
}

#[test]
fn a_sum_of_text_says_which_value_made_it_text() {
    let home = Home::new();
    home.write("x.csv", "id,amount\n1,5\n2,five\n");
    home.fails("SELECT sum(amount) FROM '@/x.csv'", "because of \"five\" (@/x.csv, line 3)");
}

#[test]
fn a_malformed_record_is_named_by_its_file_and_line() {
    let home = Home::new();
    for (name, saved, message) in [
        ("a.csv", "a,b\n1,2\n3,4,5\n6,7\n", "@/a.csv, line 3"),
        ("b.csv", "a,b\n1,2\n3\n6,7\n", "short_rows 'pad' or 'skip'"),
        ("c.csv", "a,b\n1,2\n3,\"open\n6,7\n", "@/c.csv, line 3"),
        ("d.csv", "", "@/d.csv: it is empty"),
        ("e.jsonl", "{\"a\":1}\n{\"a\":\n", "@/e.jsonl, line 2: the record is cut short"),
        ("f.jsonl", "{\"a\":1}\n{\"a\":x}\n", "@/f.jsonl, line 2: the record is not valid JSON"),
        ("g.jsonl", "{\"a\":1,\"a\":2}\n", "the key \"a\" is there twice"),
        ("h.json", "[{\"a\":1},\n", "the array is not closed"),
        ("i.json", &"{\"a\":".repeat(40), "nested more than 32 deep"),
    ] {
        home.write(name, saved).fails(&format!("SELECT * FROM '@/{name}'"), message);
    }
}

#[test]
fn json_keeps_its_nesting_and_every_key() {
    let home = Home::new();
    home.write(
        "x.json",
        "[\n {\"id\": 1, \"at\": {\"x\": 1}, \"tags\": [1, 2.5]},\n {\"id\": 2, \"at\": {\"y\": \"up\"},\n  \"odd\": [1]},\n {\"odd\": \"one\"}\n]",
    );
    assert_eq!(
        home.columns("'@/x.json'"),
        "id BIGINT, at STRUCT<x BIGINT, y VARCHAR>, tags DOUBLE[], odd VARCHAR"
    );
    home.run("CREATE TABLE t AS SELECT * FROM '@/x.json'");
    assert_eq!(
        home.rows("SELECT id, t.at['y'], tags[2], odd FROM t"),
        ["1|NULL|2.5|NULL", "2|up|NULL|[1]", "NULL|NULL|NULL|one"]
    );
    assert_eq!(home.why("t", "odd IS NOT NULL"), "x.json 3 5");
}

#[test]
fn a_record_s_number_is_the_line_that_an_editor_shows() {
    let home = Home::new();
    home.write("x.csv", "Title\n\nid,note,n\n1,\"two\nlines\",0\n\n2,b,0\n");
    home.run("CREATE TABLE t AS SELECT * FROM '@/x.csv'");
    assert_eq!(home.why("t", "true"), "x.csv 4 7");
}

#[test]
fn declared_columns_take_the_values_as_they_are_written() {
    let home = Home::new();
    home.write("x.csv", "Id,Code,Price\n1,1.50,1.5\n").write("bare.csv", "1,2\n3,4\n");
    home.run("CREATE TABLE x (code VARCHAR, price DECIMAL(5, 2)) USING csv LOCATION '@/x.csv'");
    assert_eq!(home.all("x"), ["1.50|1.50"]);
    home.run("CREATE TABLE bare (a INT, b INT) USING csv LOCATION '@/bare.csv'");
    assert_eq!(home.one("SELECT sum(a), sum(b) FROM bare"), "4|6");
    home.run("CREATE TABLE narrow (price INT) USING csv LOCATION '@/x.csv'");
    home.fails("SELECT * FROM narrow", "it cannot hold \"1.5\"");
    home.fails(
        "CREATE TABLE y USING csv LOCATION '@/x.csv' OPTIONS (sep ';')",
        "there are delimiter,",
    );
}
