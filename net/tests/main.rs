//! Hosts on loopback, and the protocol on byte queues.

mod addresses;
mod blueprints;
mod certificates;
mod configuration;
mod conversation;
mod digests;
mod failing_links;
mod forged;
mod format;
mod grants;
mod hosts;
mod limits;
mod malformed;
mod members;
mod metrics;
mod mirroring;
mod replication;
mod retracting;
mod simulated;
mod site;
mod wire;
