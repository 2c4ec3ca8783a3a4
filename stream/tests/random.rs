//! Whatever is appended, landed, tidied, retracted and restored, in whatever order, the table is what
//! its query gives on the whole stream.

use crate::home::whole;
use crate::lookups::{add, with_readings};

const QUERIES: [&str; 4] = [
    "SELECT temp, id + 1 AS next FROM s WHERE temp % 3 > 0",
    "SELECT temp, name FROM s JOIN names USING (id)",
    "SELECT temp, name FROM s LEFT JOIN names USING (id)",
    "SELECT temp FROM s WHERE NOT EXISTS (SELECT 1 FROM names WHERE names.id = s.id)",
];

#[test]
fn a_landed_table_equals_its_batch_query() {
    let seeds = std::env::var("PROPNET_SEEDS").map_or(8, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (mut random, home, mut ids) =
            (fastrand::Rng::with_seed(seed), with_readings(&[(0, 0)]), Vec::new());
        home.run("CREATE TABLE names (id INT, name VARCHAR); INSERT INTO names VALUES (0, 'a'), (1, 'b'), (1, 'c'), (2, 'd')");
        let query = QUERIES[seed as usize % QUERIES.len()];
        let (land, mut records) = (format!("{query} EMIT INTO t OPTIONS (history '10ms')"), 1);
        for step in 0..24 {
            let retraction = match random.u8(..10) {
                0 => Some(home.retraction("s", &format!("temp % 5 = {}", random.u8(..5)))),
                1 => {
                    Some(home.retraction("s", &format!("temp % 7 = {}", random.u8(..7))).standing())
                }
                2 => {
                    Some(home.retraction("names", &format!("name = '{}'", random.char('a'..='d'))))
                }
                3 | 4 if !ids.is_empty() => {
                    let id: String = ids.swap_remove(random.usize(..ids.len()));
                    home.restore(&id);
                    None
                }
                _ => {
                    let lines = Vec::from_iter(
                        (0..random.usize(1..6)).map(|_| (random.i32(0..4), random.i32(0..100))),
                    );
                    records += lines.len();
                    add(&home, &lines);
                    None
                }
            };
            ids.extend(
                retraction
                    .map(|retraction| home.apply(retraction))
                    .filter(|outcome| outcome.id.is_some())
                    .map(whole),
            );
            if random.u8(..4) > 0 {
                assert_eq!(home.run(&land).all("t"), home.one(query), "seed {seed}, step {step}");
                assert_eq!(
                    home.one("SELECT consumed FROM system.queries"),
                    records.to_string(),
                    "seed {seed}, step {step}"
                );
            }
        }
    }
}
