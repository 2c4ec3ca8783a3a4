//! Hosts on loopback, and the protocol on byte queues.

mod addresses;
mod blueprints;
mod certificates;
mod configuration;
mod format;
mod grants;
mod hosts;
mod malformed;
mod members;
mod metrics;
mod mirroring;
mod retracting;
mod site;
