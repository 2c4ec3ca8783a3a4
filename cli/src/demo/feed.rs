//! The file that the demo's sensors write to.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::failure::Failure;

/// Each with its room, and the temperature that it hovers around.
pub const SENSORS: [(&str, &str, f64); 6] = [
    ("s1", "dairy", 4.0),
    ("s2", "dairy", 4.4),
    ("s3", "fish", 0.5),
    ("s4", "fruit", 7.0),
    ("s5", "freezer", -19.0),
    ("s6", "freezer", -18.5),
];

const PERIOD: Duration = Duration::from_millis(500);

pub struct Feed {
    pub path: PathBuf,
}

impl Feed {
    pub fn new(folder: &Path) -> Self {
        Self { path: folder.join("readings.jsonl") }
    }

    /// Ten minutes of readings. One is a glitch, and one is cut off.
    pub fn begin(&self) -> Result<(), Failure> {
        let (start, mut random) =
            (Timestamp::now() - SignedDuration::from_mins(10), fastrand::Rng::with_seed(7));
        let lines = (0..120).map(|at| {
            let (sensor, _, usual) = SENSORS[at as usize % SENSORS.len()];
            let celsius = match at {
                40 => "85.0".to_owned(),
                75 => return format!("{{\"sensor\": \"{sensor}\", \"cel\n"),
                _ => around(usual, &mut random),
            };
            line(sensor, &celsius, start + SignedDuration::from_secs(at * 5))
        });
        std::fs::write(&self.path, String::from_iter(lines)).map_err(Failure::at(&self.path))
    }

    /// Adds readings in waves, until that fails.
    pub async fn go_on(&self) -> Failure {
        let (mut random, mut tick) = (fastrand::Rng::new(), 0.0_f64);
        loop {
            tokio::time::sleep(PERIOD).await;
            tick += 1.0;
            let lines = (0..(4.0 + 3.0 * (tick / 12.0).sin()) as usize).map(|_| {
                let (sensor, _, usual) = SENSORS[random.usize(..SENSORS.len())];
                line(sensor, &around(usual, &mut random), Timestamp::now())
            });
            let (lines, file) =
                (String::from_iter(lines), File::options().append(true).open(&self.path));
            if let Err(error) = file.and_then(|mut file| file.write_all(lines.as_bytes())) {
                return Failure::at(&self.path)(error);
            }
        }
    }
}

fn around(usual: f64, random: &mut fastrand::Rng) -> String {
    format!("{:.1}", usual + random.f64() * 1.6 - 0.8)
}

fn line(sensor: &str, celsius: &str, time: Timestamp) -> String {
    format!("{{\"sensor\": \"{sensor}\", \"celsius\": {celsius}, \"taken\": \"{time:.0}\"}}\n")
}
