//! Hosts on loopback, and the protocol on byte queues.

mod certificates;
mod format;
mod grants;
mod hosts;
mod malformed;
mod mirroring;
mod retracting;
