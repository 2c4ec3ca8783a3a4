//! Five million Avro records of 10,000 sensors, from Kafka to committed Parquet.

pub mod flink;
pub mod ours;

use std::fs;
use std::path::Path;

use propnet_fixtures::Kafka;
use propnet_sql::Engine;
use propnet_sql::arrow::array::AsArray;
use propnet_sql::arrow::datatypes::Int64Type;

use crate::Result;
use crate::outcome::{Checksum, Checksums, Figure};
use crate::random::Random;

const RECORDS: u64 = 5_000_000;
const SENSORS: u64 = 10_000;
const PARTITIONS: i32 = 4;
const TOPIC: &str = "readings";

/// The time of the first reading, in milliseconds. One follows in each.
const START: u64 = 1_769_860_800_000;
const MINUTE: u64 = 60_000;

/// What is made of the readings.
#[derive(Clone, Copy)]
pub enum Query {
    /// They are filtered, and joined to their sensors.
    Lookup,
    /// They are summed for each sensor over five minutes, once a minute.
    Hopping,
}

/// Its id is 1.
const SCHEMA: &str = r#"{"type": "record", "name": "Reading", "fields": [
    {"name": "serial", "type": "long"}, {"name": "sensor_id", "type": "int"}, {"name": "temp", "type": "double"},
    {"name": "created", "type": {"type": "long", "logicalType": "timestamp-millis"}}, {"name": "status", "type": "string"}]}"#;

/// Each reading's serial number, sensor and temperature. Four in five are warmer than 10.
fn readings(scale: u32) -> impl Iterator<Item = (u64, u64, f64)> {
    let mut random = Random::new(5);
    (0..RECORDS * u64::from(scale)).map(move |serial| {
        (serial, random.below(SENSORS as u32).into(), f64::from(random.below(5000)) / 100.0)
    })
}

fn name_of(sensor: u64) -> String {
    format!("sensor-{sensor}")
}

/// The minute in which the last window ends that the readings close, if each may be a second late.
fn last_minute(scale: u32) -> u64 {
    (RECORDS * u64::from(scale) - 1 - 1000) / MINUTE
}

impl Query {
    pub fn answers(self, scale: u32) -> Checksums {
        let checksum = match self {
            Self::Lookup => {
                let warm = readings(scale).filter(|&(.., temp)| temp > 10.0);
                warm.map(|(serial, sensor, _)| serial + name_of(sensor).len() as u64).collect()
            }
            Self::Hopping => {
                let mut sums = vec![None; ((last_minute(scale) + 1) * SENSORS) as usize];
                for (serial, sensor, _) in readings(scale) {
                    for end in serial / MINUTE + 1..=last_minute(scale).min(serial / MINUTE + 5) {
                        *sums[(end * SENSORS + sensor) as usize].get_or_insert(0) += serial;
                    }
                }
                sums.into_iter().flatten().collect()
            }
        };
        Checksums::from([(Figure::Initial, checksum)])
    }

    /// That of a table with its rows. Flink ends by closing all windows, and those are left out.
    async fn checksum(self, engine: &Engine, table: &str, scale: u32) -> Result<Checksum> {
        let query = match self {
            Self::Lookup => format!("SELECT count(*), sum(serial + length(name)) FROM {table}"),
            Self::Hopping => format!(
                "SELECT count(*), sum(total) FROM {table} WHERE to_unixtime(window_start) <= {}",
                (START + (last_minute(scale) - 5) * MINUTE) / 1000
            ),
        };
        let totals = engine.sql(&query).await?.batches().await?;
        let [count, sum] =
            [0, 1].map(|at| totals[0].column(at).as_primitive::<Int64Type>().value(0) as u64);
        Ok(Checksum { count, sum })
    }
}

/// A broker that has the readings, and a folder with `sensors.csv`.
fn prepare(scale: u32, folder: &Path) -> Result<Kafka> {
    let lines = (0..SENSORS).map(|id| format!("{id},{},region-{}\n", name_of(id), id % 50));
    fs::write(
        folder.join("sensors.csv"),
        "sensor_id,name,geography\n".to_owned() + &String::from_iter(lines),
    )?;
    let kafka = Kafka::start().ok_or("Kafka is missing")?;
    kafka.create(TOPIC, PARTITIONS);
    let messages = readings(scale).map(|(serial, sensor, temp)| {
        let (mut bytes, status) =
            (vec![0, 0, 0, 0, 1], if serial % 10 == 0 { "calibrating" } else { "ok" });
        [serial, sensor].into_iter().for_each(|number| push_long(&mut bytes, number));
        bytes.extend(temp.to_le_bytes());
        [START + serial, status.len() as u64]
            .into_iter()
            .for_each(|number| push_long(&mut bytes, number));
        bytes.extend(status.as_bytes());
        (sensor as i32 % PARTITIONS, bytes)
    });
    kafka.send(TOPIC, messages);
    Ok(kafka)
}

fn push_long(bytes: &mut Vec<u8>, number: u64) {
    let mut bits = number << 1;
    while bits >= 0x80 {
        bytes.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    bytes.push(bits as u8);
}
