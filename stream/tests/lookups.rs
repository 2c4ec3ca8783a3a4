//! Joining a stream to tables and paths.

use std::fs;

use crate::home::Home;

pub fn with_readings(lines: &[(i32, i32)]) -> Home {
    let home = Home::new();
    home.run("CREATE STREAM s (id INT, temp INT) USING json LOCATION '$DIR/s.jsonl'");
    add(&home, lines);
    home
}

pub fn add(home: &Home, lines: &[(i32, i32)]) {
    home.append(
        "s.jsonl",
        String::from_iter(
            lines.iter().map(|(id, temp)| format!("{{\"id\": {id}, \"temp\": {temp}}}\n")),
        ),
    );
}

#[test]
fn the_first_record_waits_for_the_last_key_of_a_large_lookup() {
    let home = with_readings(&[(99_999, 1)]);
    home.append(
        "names.csv",
        String::from_iter(
            ["id,name\n".to_owned()]
                .into_iter()
                .chain((0..100_000).map(|id| format!("{id},n{id}\n"))),
        ),
    );
    home.run("SELECT temp, name FROM s LEFT JOIN '$DIR/names.csv' USING (id) EMIT INTO t");
    assert_eq!(
        [home.all("t"), home.why("t", "true")],
        ["1 n99999", "$DIR/names.csv:100001 $DIR/s.jsonl:1"]
    );
}

#[test]
fn a_lookup_follows_its_table_and_lineage_names_the_version() {
    let home = with_readings(&[(1, 10), (2, 20)]);
    home.run("CREATE TABLE sensors (id INT, name VARCHAR); INSERT INTO sensors VALUES (1, 'old'); CREATE VIEW known AS SELECT * FROM sensors");
    home.run("CREATE QUERY q AS SELECT temp, name FROM s LEFT JOIN known USING (id) EMIT INTO t")
        .serve();
    home.until("SELECT * FROM t", "10 old, 20 NULL").run("UPDATE sensors SET name = 'new'");
    add(&home, &[(1, 11)]);
    home.until("SELECT * FROM t", "10 old, 11 new, 20 NULL");
    let versions = home.rows("SHOW VERSIONS sensors");
    for (temp, version) in [(10, &versions[1]), (11, &versions[2])] {
        let why =
            home.runtime.block_on(home.engine.why("t", Some(&format!("temp = {temp}")))).unwrap();
        assert_eq!(
            Vec::from_iter(why.lookups()),
            [("sensors", version.split(' ').next().unwrap().parse().unwrap())]
        );
    }
    let events = home.runtime.block_on(home.engine.openlineage(Some("t"))).unwrap();
    let used = &events.last().unwrap()["inputs"][1]["facets"]["version"]["datasetVersion"];
    assert_eq!(used, versions[2].split(' ').next().unwrap());
}

#[test]
fn a_lookup_follows_its_file_and_the_query_waits_while_that_is_missing() {
    let home = with_readings(&[(1, 10)]);
    home.append("names.csv", "id,name\n1,old\n").run("CREATE QUERY q AS SELECT temp, name FROM s JOIN '$DIR/names.csv' USING (id) EMIT INTO t").serve();
    home.until("SELECT * FROM t", "10 old");
    fs::remove_file(home.path("names.csv")).unwrap();
    add(&home, &[(1, 11)]);
    home.until(
        "SELECT state, error FROM system.queries",
        "running $DIR/names.csv: there is no such file or folder",
    );
    fs::rename(home.append("next", "id,name\n1,new\n").path("next"), home.path("names.csv"))
        .unwrap();
    home.until("SELECT * FROM t", "10 old, 11 new");
}

#[test]
fn a_retracted_row_of_a_lookup_is_taken_from_inner_and_left_joins_and_comes_back() {
    let home = with_readings(&[(1, 10), (2, 20)]);
    let land = |join: &str| {
        format!(
            "SELECT temp, name FROM s {join} JOIN '$DIR/names.csv' USING (id) EMIT INTO {join}_rows;"
        )
    };
    home.append("names.csv", "id,name\n1,a\n2,b\n").run(&(land("inner") + &land("left")));
    let id = home.retract("$DIR/names.csv", "id = 2");
    add(&home, &[(2, 21)]);
    home.run(&(land("inner") + &land("left")));
    assert_eq!([home.all("inner_rows"), home.all("left_rows")], ["10 a", "10 a, 20 NULL, 21 NULL"]);
    home.restore(&id);
    assert_eq!([home.all("inner_rows"), home.all("left_rows")], ["10 a, 20 b, 21 b"; 2]);
}
