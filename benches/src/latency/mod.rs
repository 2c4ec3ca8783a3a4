//! Sending a number over QUIC on loopback, and waiting for it to come back.

pub mod ours;
pub mod quinn;

use std::ops::Range;
use std::time::Instant;

use crate::Result;
use crate::outcome::{Checksums, Figure, Outcome};

const WARM_UP: Range<u64> = 0..1000;
const TIMED: Range<u64> = 1000..6000;

trait Echo {
    fn round_trip(&mut self, number: u64) -> impl Future<Output = Result<u64>> + Send;
}

async fn measure(mut echo: impl Echo) -> Result<Outcome> {
    for number in WARM_UP {
        echo.round_trip(number).await?;
    }
    let (mut times, mut answers) = (Vec::new(), Vec::new());
    for number in TIMED {
        let started = Instant::now();
        let answer = echo.round_trip(number).await?;
        times.push(started.elapsed());
        answers.push(answer);
    }
    times.sort_unstable();
    Ok(Outcome::of(Figure::RoundTrip, times[times.len() / 2], || answers.into_iter().collect()))
}

pub fn answers() -> Checksums {
    Checksums::from([(Figure::RoundTrip, TIMED.collect())])
}
