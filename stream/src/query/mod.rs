//! Queries that land streams for as long as they run.
//!
//! A query's position in each partition commits with its rows, on the condition that it is where the
//! query has read from. That alone makes each record land once, whoever is killed, paused or comes second.

mod aside;
mod attempt;
mod backlog;
mod define;
mod delivery;
mod flow;
mod lag;
mod late;
mod manage;
mod notify;
mod position;
mod record;
mod round;
mod run;
mod show;
mod supervise;
mod target;
mod tidy;
mod watermark;
mod widen;

pub(crate) use self::aside::Aside;
pub(crate) use self::define::{Emit, create};
pub use self::lag::Meter;
pub(crate) use self::manage::{readers, remove, resume, stop};
pub(crate) use self::run::run_in_foreground;
pub(crate) use self::show::{list, list_gaps, list_lags};
pub(crate) use self::supervise::supervise;

fn micros() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}
