//! The text of statements.

use propnet_sql::Script;

use crate::home::{Home, seeds};

#[test]
fn a_semicolon_ends_a_statement_only_outside_quotes_and_comments() {
    let script = Script::split(
        "SELECT ';' -- ;\n; /* ; /* ; */ */ ;\nSELECT \";\", $$;$$, E'\\';' FROM s3://b/*--x; SELECT '",
    );
    let statements =
        Vec::from_iter(script.statements.iter().map(|one| (one.line, one.text.trim())));
    assert_eq!(
        statements,
        [
            (1, "SELECT ';' -- ;"),
            (3, "SELECT \";\", $$;$$, E'\\';' FROM s3://b/*--x"),
            (3, "SELECT '")
        ]
    );
    assert!(!script.is_complete && Script::split("SELECT 1; -- done").is_complete);
}

#[test]
fn written_numbers_stay_exact() {
    assert_eq!(
        Home::new().one(
            "SELECT 0.06 + 0.01 = 0.07, 123456789012345678901234567890, 0.12345678901234567890"
        ),
        "true|123456789012345678901234567890|0.12345678901234567890"
    );
}

#[test]
fn no_rows_make_no_group_even_if_its_key_is_constant() {
    let home = Home::new();
    home.run("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)");
    assert_eq!(
        home.one("SELECT count(*) FROM (SELECT 'all' AS k, sum(n) FROM t WHERE n > 1 GROUP BY k)"),
        "0"
    );
}

#[test]
fn a_column_may_repeat_another() {
    let home = Home::new();
    home.run("CREATE TABLE t AS SELECT value, Value, CAST(value AS VARCHAR) FROM range(1); INSERT INTO t SELECT 1, NULL, NULL");
    assert_eq!(home.columns("t"), "value BIGINT, value_2 BIGINT, value_3 VARCHAR");
    assert_eq!(home.all("t"), ["0|0|0", "1|NULL|NULL"]);
}

#[test]
fn a_file_s_stem_qualifies_its_columns() {
    let home = Home::new();
    home.write("a.csv", "n\n1\n").write("b.csv", "n\n1\n");
    assert_eq!(home.one("SELECT a.n + b.n FROM '@/a.csv' JOIN '@/b.csv' ON a.n = b.n"), "2");
}

fn keyed() -> Home {
    let home = Home::new();
    home.write("z.csv", "k,left\n1,a\n2,b\n,c\n").write("a.csv", "k,right\n1,x\n7,y\n");
    home.run(
        "CREATE TABLE z USING csv LOCATION '@/z.csv'; CREATE TABLE a USING csv LOCATION '@/a.csv'",
    );
    home
}

#[test]
fn the_key_of_a_join_with_using_comes_from_the_side_that_has_the_row() {
    let home = keyed();
    for (query, rows) in [
        ("SELECT k FROM (SELECT * FROM z LEFT JOIN a USING (k))", "1 2 NULL"),
        ("SELECT k FROM (SELECT * FROM '@/a.csv' RIGHT JOIN '@/z.csv' USING (k))", "1 2 NULL"),
        ("SELECT k FROM (SELECT * FROM z FULL JOIN a USING (k))", "1 2 7 NULL"),
        ("SELECT k, z.k AS own FROM z RIGHT JOIN a USING (k) WHERE k = 7", "7|NULL"),
        (
            "SELECT k, count(*) FROM z FULL JOIN a USING (k) GROUP BY k HAVING k > 1 ORDER BY k",
            "2|1 7|1",
        ),
        (
            "SELECT k + (SELECT min(k) FROM a) FROM z FULL JOIN a USING (k) JOIN range(7, 8) ON value = k",
            "8",
        ),
        ("SELECT k FROM z JOIN a USING (k) LEFT JOIN a AS b USING (k) WHERE k = 1", "1"),
    ] {
        assert_eq!(home.all(&format!("({query})")).join(" "), rows, "{query}");
    }
}

#[test]
fn what_datafusion_would_answer_wrongly_is_refused() {
    let home = keyed();
    for (query, message) in [
        ("SELECT * FROM z NATURAL LEFT JOIN a", "name the columns"),
        ("SELECT * FROM z FULL JOIN a USING (k) FULL JOIN a AS b USING (k)", "takes ON"),
        ("SELECT * FROM (z RIGHT JOIN a USING (k))", "takes ON"),
        ("SELECT k FROM z EXCEPT ALL SELECT k FROM a", "are not supported"),
        ("SELECT * FROM z TABLESAMPLE (1 ROWS)", "is not supported"),
        ("SELECT * FROM a WHERE k = 1 OR k NOT IN (SELECT k FROM z)", "would mistake nulls"),
        ("SELECT * FROM a WHERE (k IN (SELECT k FROM z)) IS NULL", "would mistake nulls"),
        (
            "SELECT * FROM z WHERE EXISTS (SELECT count(*) FROM a WHERE a.k = z.k)",
            "compare a count",
        ),
    ] {
        home.fails(query, message);
    }
    assert_eq!(home.rows("SELECT k FROM a WHERE k NOT IN (SELECT k FROM z)"), [""; 0]);
    assert_eq!(home.all("(SELECT k FROM a WHERE k = 7 OR k IN (SELECT k FROM z))"), ["1", "7"]);
}

#[test]
fn a_call_with_the_wrong_arguments_is_shown_the_right_ones() {
    Home::new()
        .fails(
            "SELECT avg('a')",
            "of avg(Utf8) do not fit; write or cast them as in avg(Decimal), ",
        )
        .fails("SELECT upper(1, 2)", "do not fit; write or cast them as in upper(String)");
}

#[test]
fn a_statement_past_a_limit_is_refused() {
    let home = Home::new();
    home.fails(&format!("SELECT 1{}", " + 1".repeat(100_000)), "over 1,000 operators in a row");
    home.fails(
        &format!("SELECT 1{}", " UNION SELECT 1".repeat(2000)),
        "over 1,000 operators in a row",
    );
    home.fails(&format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000)), "nested too deeply");
    home.fails(&format!("SELECT '{}'", "x".repeat(17 << 20)), "up to 16 MiB");
    home.run("CREATE VIEW v AS SELECT 1 AS n; CREATE OR REPLACE VIEW v AS SELECT * FROM v");
    home.fails("SELECT * FROM v", "reads itself");
}

#[test]
fn a_deep_statement_runs_on_an_ordinary_thread() {
    let home = Home::new();
    let nested =
        (0..30).fold("SELECT 1 AS n".to_owned(), |inner, _| format!("SELECT n FROM ({inner})"));
    home.run(&format!("CREATE TABLE t AS {nested}; UPDATE t SET n = n{}", " + 1".repeat(200)));
    assert_eq!(home.why("t", &format!("n = 201{}", " OR n < 0".repeat(450))), "t 1");
    assert_eq!(
        home.rows(&format!("SELECT n FROM t{}", " UNION ALL SELECT 1".repeat(200))).len(),
        201
    );
}

const SEEDS: &[&str] = &[
    "CREATE OR REPLACE TABLE t (a INT NOT NULL) PARTITIONED BY (bucket(4, a)) OPTIONS (lineage false) AS SELECT 0.1 * 2",
    "CREATE TABLE t USING csv LOCATION s3://b/k OPTIONS (null 'NA')",
    "CREATE VIEW é AS\n SELECT * FROM 'a.csv' , t VERSION AS OF 3 , u TIMESTAMP AS OF '2026-01-01'",
    "CREATE CONNECTION c TYPE s3 OPTIONS ( bucket 'b' , secret_access_key ENV 'K' )",
    "ALTER TABLE t ALTER COLUMN c TYPE INT DEFAULT -1 ON ERROR , ADD COLUMN d INT AFTER c",
    "MERGE INTO t USING s ON t.a = s.a WHEN MATCHED THEN UPDATE SET a = $1 /* ; */",
    "VACUUM t RETAIN 99999999999999999999 HOURS DRY RUN ; DESCRIBE DETAIL t ; SET a.b = E'\\'' -- x",
    "EXPLAIN COPY ( SELECT $a$ x $a$ , [ 1 ] [ 1 ] , 1e400 , 99999999999999999999999999999999999999.5 - .5 ) TO 'x'",
];

#[test]
fn no_mangled_statement_makes_the_parser_panic() {
    let (words, mut accepted) = (Vec::from_iter(SEEDS.iter().flat_map(|seed| seed.split(' '))), 0);
    let engine = &Home::new().engine;
    for seed in seeds(5000) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = random.choice(SEEDS).unwrap().to_string();
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..12));
            let other = match random.u8(..3) {
                0 => random.char('\0'..'\u{2100}').to_string(),
                1 => String::new(),
                _ => format!(" {} ", random.choice(&words).unwrap()),
            };
            text.replace_range(start..end, &other);
        }
        let statements = Script::split(&text).statements;
        accepted += statements.iter().filter(|one| engine.check(&one.text).is_ok()).count();
    }
    assert!(accepted > 100);
}

#[test]
fn a_scalar_subquery_with_several_rows_fails_a_write_as_it_does_a_query() {
    let home = Home::new();
    home.run("CREATE TABLE t (n INT); INSERT INTO t VALUES (1), (2)");
    let query = |most| format!("SELECT n, (SELECT n FROM t WHERE n <= {most}) AS m FROM t");
    home.fails(&query(2), "more than one row")
        .fails(&format!("CREATE TABLE u AS {}", query(2)), "more than one row");
    home.run(&format!("CREATE TABLE u AS {}; INSERT INTO u {}", query(1), query(0)));
    assert_eq!(home.all("u"), ["1|1", "1|NULL", "2|1", "2|NULL"]);
    assert_eq!(home.why("u", "n = 2 AND m = 1"), "t 1 2");
}
