//! However records come, in whichever partitions, and whatever is retracted, restored and restarted, the
//! closed windows are what a plain join gives on the records that were not late.

use fastrand::Rng;
use serde_json::json;

use crate::home::{Home, whole};

/// A query, and its reference. `$A` and `$B` are windows. There, `w` is a window's start.
const QUERIES: [(&str, &str); 6] = [
    (
        "SELECT $START, k, sum(v) AS x FROM $A WHERE v > 9 GROUP BY k",
        "SELECT w, k, sum(v) FROM $A WHERE v > 9 GROUP BY w, k",
    ),
    (
        "SELECT $START, max(v) AS x, count(DISTINCT k) AS y FROM $A",
        "SELECT w, max(v), count(DISTINCT k) FROM $A GROUP BY w",
    ),
    (
        "SELECT $START, name, count(*) AS x FROM $A LEFT JOIN names USING (k) GROUP BY name",
        "SELECT w, name, count(*) FROM $A LEFT JOIN names USING (k) GROUP BY w, name",
    ),
    (
        "SELECT $START, a.v, b.v AS x FROM $A JOIN $B ON a.k = b.k",
        "SELECT a.w, a.v, b.v FROM $A JOIN $B ON a.k = b.k AND a.w = b.w",
    ),
    (
        "SELECT $START, a.v, b.v AS x FROM $A LEFT JOIN $B ON a.k = b.k",
        "SELECT a.w, a.v, b.v FROM $A LEFT JOIN $B ON a.k = b.k AND a.w = b.w",
    ),
    (
        "SELECT window_start, _partition, sum(v) AS x FROM $A",
        "SELECT w, _partition, sum(v) FROM $A GROUP BY w, _partition",
    ),
];

struct Case {
    home: Home,
    random: Rng,
    streams: &'static [&'static str],
    /// In seconds, or else in rows.
    counts_rows: bool,
    size: i64,
    advance: i64,
    lateness: i64,
    /// The time that records are near, and the latest that has moved a watermark.
    clock: i64,
    latest: i64,
    /// How many records each partition of `a` has.
    counts: [i64; 3],
    /// How many records there are, and how many the query has read.
    records: usize,
    read: usize,
}

impl Case {
    fn add(&mut self) {
        let (stream, file) = (self.random.choice(self.streams).unwrap(), self.random.usize(..3));
        for _ in 0..self.random.usize(1..5) {
            self.clock += self.random.i64(0..4);
            let at = self.clock - self.random.i64(0..8);
            let (k, v) = (self.random.u8(..3), self.random.u8(..100));
            let record = json!({ "k": k, "v": v, "at": at * 1000, "file": file, "n": self.counts[file], "id": self.records });
            self.home.append(&format!("{stream}/{file}.jsonl"), format!("{record}\n"));
            self.counts[file] += i64::from(*stream == "a");
            self.records += 1;
        }
    }

    /// Notes that the query is about to read the rest. Those that are retracted move no watermark.
    fn note_reading(&mut self) {
        for stream in self.streams {
            let latest = format!(
                "SELECT coalesce(max(at) / 1000, 0) FROM {stream} WHERE id >= {}",
                self.read
            );
            self.latest = self.latest.max(self.home.one(&latest).parse().unwrap());
        }
        self.read = self.records;
    }

    fn query(&self, text: &str) -> String {
        let unit = if self.counts_rows { "ROWS" } else { "SECONDS" };
        let window = format!(
            "WINDOW HOPPING (SIZE {} {unit}, ADVANCE BY {} {unit})",
            self.size, self.advance
        );
        let text = text.replace("$START", "to_unixtime(window_start) AS w");
        text.replace("$A", &format!("a {window}")).replace("$B", &format!("b {window}"))
    }

    fn reference(&self, text: &str) -> String {
        let (Self { size, advance, .. }, [one, two, three]) = (self, self.counts);
        let (place, reached) = match self.counts_rows {
            true => {
                ("n", format!("CASE file WHEN 0 THEN {one} WHEN 1 THEN {two} ELSE {three} END"))
            }
            false => ("at / 1000", (self.latest - self.lateness).to_string()),
        };
        let windows = |stream: &str| {
            format!(
                "(SELECT r.k, r.v, r._partition, value AS w FROM {stream} AS r JOIN range(0, 400, {advance})
                    ON value <= {place} AND {place} < value + {size} AND value + {size} <= {reached}
                  WHERE NOT EXISTS (SELECT 1 FROM system.late AS l
                    WHERE l.source LIKE '%/{stream}/_.jsonl' AND l._partition = r._partition AND l._offset = r._offset)
                ) AS {stream}"
            )
        };
        text.replace("$A", &windows("a")).replace("$B", &windows("b"))
    }
}

#[test]
fn closed_windows_equal_their_batch_query() {
    let seeds = std::env::var("PROPNET_SEEDS").map_or(6, |count| count.parse().unwrap());
    let (mut rows, mut late) = (0, 0);
    for seed in 0..seeds {
        let (mut random, (query, reference)) =
            (Rng::with_seed(seed), QUERIES[seed as usize % QUERIES.len()]);
        let advance = random.i64(2..6);
        let mut case = Case {
            home: Home::new(),
            streams: if query.contains("$B") { &["a", "b"] } else { &["a"] },
            counts_rows: !query.contains("$START"),
            size: advance + random.i64(0..6),
            lateness: random.i64(0..5),
            advance,
            clock: 30,
            latest: 0,
            counts: [0; 3],
            records: 0,
            read: 0,
            random,
        };
        case.home.run("CREATE TABLE names (k INT, name VARCHAR); INSERT INTO names VALUES (0, 'x'), (1, 'y'), (1, 'z')");
        for stream in case.streams {
            case.home.append(&format!("{stream}/0.jsonl"), "").run(&format!(
                "CREATE STREAM {stream} (k INT, v INT, at BIGINT, file INT, n INT, id INT) USING json LOCATION '$DIR/{stream}'
                 OPTIONS (time 'at', lateness '{} seconds')",
                case.lateness
            ));
        }
        let (land, mut ids) =
            (case.query(query) + " EMIT INTO t OPTIONS (history '10ms')", Vec::<String>::new());
        for step in 0..24 {
            let stream = case.random.choice(case.streams).unwrap();
            let retraction =
                case.home.retraction(stream, &format!("v % 5 = {}", case.random.u8(..5)));
            let retraction = match case.random.u8(..12) {
                0 => Some(retraction),
                1 => Some(retraction.standing()),
                2 => Some(
                    case.home
                        .retraction("names", &format!("name = '{}'", case.random.char('x'..='z'))),
                ),
                3 | 4 if !ids.is_empty() => {
                    case.home.restore(&ids.swap_remove(case.random.usize(..ids.len())));
                    None
                }
                _ => {
                    case.add();
                    None
                }
            };
            let outcome = retraction.map(|retraction| case.home.apply(retraction));
            ids.extend(outcome.filter(|outcome| outcome.id.is_some()).map(whole));
            if case.random.bool() || step == 23 {
                case.note_reading();
                let landed = [
                    case.home.run(&land).all("t"),
                    case.home.one("SELECT consumed FROM system.queries"),
                ];
                let wanted = [case.home.one(&case.reference(reference)), case.records.to_string()];
                assert_eq!(landed, wanted, "seed {seed}, step {step}");
            }
        }
        (rows, late) = (
            rows + case.home.rows("SELECT * FROM t").len(),
            late + case.home.rows("SELECT * FROM system.late").len(),
        );
    }
    assert!(rows > 2 * late && late > 0, "{rows} rows, and {late} records late");
}
