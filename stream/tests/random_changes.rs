//! However events come, in whichever partitions, and whatever is retracted, restored and restarted, a
//! landed table is what its query gives on the rows of a plain model.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::json;
use tokio::task::JoinHandle;

use crate::changes::{UNAVAILABLE, event};
use crate::home::Home;

const QUERIES: [&str; 6] = [
    "SELECT id, v, body FROM s WHERE v > 2",
    "SELECT k, name FROM s LEFT JOIN names USING (k)",
    "SELECT k, sum(v) AS x, count(body) AS y FROM s GROUP BY k HAVING count(*) > 1",
    "SELECT name, min(v) AS x, max(body) AS y FROM s JOIN names USING (k) GROUP BY name",
    "SELECT id, v FROM s ORDER BY v, id LIMIT 3",
    "SELECT DISTINCT a.k, b.body FROM s AS a JOIN s AS b ON a.v = b.id",
];

const FILES: u8 = 3;

/// An event, with no row if it is a delete, and no body if that is unchanged.
struct Change {
    id: u8,
    row: Option<(u8, u8, Option<u8>)>,
}

struct Case {
    home: Home,
    random: Rng,
    changes: Vec<Change>,
    /// The positions of the events that each retraction has taken back.
    retracted: Vec<(String, BTreeSet<usize>)>,
    server: Option<JoinHandle<()>>,
}

impl Case {
    fn add(&mut self) {
        for _ in 0..self.random.usize(1..7) {
            let (random, serial) = (&mut self.random, self.changes.len());
            let (id, row) = (
                random.u8(..8),
                (random.u8(..3), random.u8(..8), random.bool().then(|| random.u8(..))),
            );
            let row = (random.u8(..4) > 0).then_some(row);
            let event = match row {
                Some((k, v, body)) => {
                    let body = body.map_or(UNAVAILABLE.to_owned(), |body| body.to_string());
                    event("u", json!({ "id": id, "k": k, "v": v, "body": body, "serial": serial }))
                }
                None => event("d", json!({ "id": id, "serial": serial })),
            };
            self.home.append(&format!("s/{}.jsonl", id % FILES), format!("{event}\n"));
            self.changes.push(Change { id, row });
        }
    }

    fn retract(&mut self) {
        let Some(serial) =
            self.random.choice(self.changes.len().saturating_sub(8)..self.changes.len())
        else {
            return;
        };
        let id = self.home.retract("s", &format!("serial IN ({serial}, {})", serial / 2));
        self.retracted.push((id, [serial, serial / 2].into()));
    }

    /// A query on the model's rows.
    fn reference(&self, query: &str) -> String {
        let mut rows = BTreeMap::<u8, (u8, u8, Option<u8>)>::new();
        for (serial, Change { id, row }) in self.changes.iter().enumerate() {
            if self.retracted.iter().all(|(_, serials)| !serials.contains(&serial)) {
                let before = rows.remove(id).and_then(|(.., body)| body);
                rows.extend(row.map(|(k, v, body)| (*id, (k, v, body.or(before)))));
            }
        }
        let rows = rows.iter().map(|(id, (k, v, body))| {
            format!(
                ", ({id}, {k}, {v}, {})",
                body.map_or("NULL".to_owned(), |body| format!("'{body}'"))
            )
        });
        let rows =
            format!("(VALUES (-1, 0, 0, ''){}) AS m (id, k, v, body)", String::from_iter(rows));
        self.home.one(&format!("WITH s AS (SELECT * FROM {rows} WHERE id >= 0) {query}"))
    }

    fn catch_up(&mut self) {
        self.server.get_or_insert_with(|| self.home.serve());
        self.home.until("SELECT consumed FROM system.queries", &self.changes.len().to_string());
    }
}

#[test]
fn a_landed_change_log_equals_its_query_on_a_model() {
    let seeds = std::env::var("PROPNET_SEEDS").map_or(6, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (query, random) = (QUERIES[seed as usize % QUERIES.len()], Rng::with_seed(seed));
        let mut case = Case {
            home: Home::new(),
            random,
            changes: Vec::new(),
            retracted: Vec::new(),
            server: None,
        };
        case.home.append("s/0.jsonl", "").run(&format!(
            "CREATE TABLE names (k INT, name VARCHAR); INSERT INTO names VALUES (0, 'x'), (1, 'y'), (1, 'z');
             CREATE STREAM s (id INT, k INT, v INT, body VARCHAR, serial INT) USING json LOCATION '$DIR/s'
               OPTIONS (category 'changelog', key 'id');
             CREATE QUERY q AS {query} EMIT INTO t OPTIONS (commit_interval '10ms', history '200ms')"
        ));
        for step in 0..14 {
            case.add();
            case.catch_up();
            assert_eq!(case.home.all("t"), case.reference(query), "seed {seed}, step {step}");
            if case.random.u8(..3) == 0
                && let Some(server) = case.server.take()
            {
                server.abort();
                let _ = case.home.runtime.block_on(server);
            }
            match case.random.u8(..6) {
                0 | 1 => case.retract(),
                2 if !case.retracted.is_empty() => {
                    let (id, _) =
                        case.retracted.swap_remove(case.random.usize(..case.retracted.len()));
                    case.home.restore(&id);
                }
                3 => {
                    case.home.run(&format!(
                        "UPDATE names SET k = (k + 1) % 3 WHERE name = '{}'",
                        case.random.char('x'..='z')
                    ));
                    continue;
                }
                _ => continue,
            }
            let wanted = case.reference(query);
            assert_eq!(
                [case.home.all("t"), case.home.one(query)],
                [&*wanted; 2],
                "seed {seed}, after step {step}"
            );
        }
    }
}
