//! A million of Debezium's events in a file of JSON, landed with the default settings.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Instant;

use propnet::stream::Streams;
use propnet_sql::arrow::array::AsArray;
use propnet_sql::arrow::datatypes::Int64Type;
use propnet_sql::{Engine, Options};

use crate::Result;
use crate::outcome::{Checksum, Checksums, Figure, Outcome};
use crate::random::Random;

const EVENTS: u32 = 1_000_000;
const FEW_KEYS: u32 = 1000;
const SHOPS: u64 = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Log {
    /// The events are of a thousand keys, whose rows are landed.
    Updates,
    /// They are of as many keys as there are events, at random.
    Keys,
    /// The same, summed for each of a hundred shops.
    Sums,
}

impl Log {
    /// Each event's key and stock.
    fn events(self, scale: u32) -> impl Iterator<Item = (u64, u64)> {
        let (count, mut random) = (EVENTS * scale, Random::new(9));
        let keys = if self == Self::Updates { FEW_KEYS } else { count };
        (0..count).map(move |_| (random.below(keys).into(), random.below(1000).into()))
    }

    pub fn answers(self, scale: u32) -> Checksums {
        let stocks = HashMap::<_, _>::from_iter(self.events(scale));
        let mut checksum = Checksum::from_iter(stocks.into_values());
        checksum.count = if self == Self::Sums { SHOPS } else { checksum.count };
        Checksums::from([Figure::Initial, Figure::Read].map(|figure| (figure, checksum)))
    }

    pub async fn land(self, scale: u32) -> Result<Outcome> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("items.jsonl");
        let mut file = BufWriter::new(File::create(&path)?);
        for (id, stock) in self.events(scale) {
            let row = format!(
                r#"{{"id":{id},"shop":{},"name":"item-{id}","stock":{stock}}}"#,
                id % SHOPS
            );
            writeln!(
                file,
                r#"{{"before":null,"after":{row},"source":{{"table":"items"}},"op":"u"}}"#
            )?;
        }
        file.flush()?;
        let options = Options::default().with(Streams::default().until_idle());
        let engine = Engine::open_with(folder.path().join("home"), options).await?;
        let stream = format!(
            "CREATE STREAM items (id BIGINT, shop INT, name VARCHAR, stock BIGINT) LOCATION '{}'
             OPTIONS (category 'changelog', key 'id')",
            path.display()
        );
        engine.sql(&stream).await?;
        let query = match self {
            Self::Sums => {
                "SELECT shop, sum(stock) AS stock FROM items GROUP BY shop EMIT INTO result"
            }
            _ => "SELECT * FROM items EMIT INTO result",
        };
        let start = Instant::now();
        engine.sql(query).await?;
        let mut outcome = Outcome::of(Figure::Initial, start.elapsed(), Checksum::default);

        let start = Instant::now();
        let totals = engine.sql("SELECT count(*), sum(stock) FROM result").await?.batches().await?;
        let [count, sum] =
            [0, 1].map(|at| totals[0].column(at).as_primitive::<Int64Type>().value(0) as u64);
        outcome.record(Figure::Read, start.elapsed(), || Checksum { count, sum });
        outcome.checksums.insert(Figure::Initial, Checksum { count, sum });
        Ok(outcome)
    }
}
