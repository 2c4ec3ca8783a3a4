//! Streams, through an engine and against a real Kafka.

mod avro;
mod delivery;
mod evolution;
mod files;
mod home;
mod lookups;
mod random;
mod retraction;
mod sink;
mod upkeep;
