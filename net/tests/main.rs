//! Hosts on loopback, and the protocol on byte queues.

mod certificates;
mod conversation;
mod failing_links;
mod forged;
mod format;
mod grants;
mod hosts;
mod limits;
mod malformed;
mod mirroring;
mod process;
mod retracting;
mod wire;
