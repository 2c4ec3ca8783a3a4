//! Streams, through an engine and against a real Kafka.

mod avro;
mod delivery;
mod evolution;
mod files;
mod home;
mod joins;
mod lookups;
mod random;
mod random_windows;
mod retraction;
mod sink;
mod upkeep;
mod window_lineage;
mod windows;
