//! Streams, through an engine and against a real Kafka.

mod avro;
mod change_lineage;
mod change_topics;
mod change_types;
mod changes;
mod delivery;
mod evolution;
mod files;
mod home;
mod joins;
mod lookups;
mod random;
mod random_changes;
mod random_windows;
mod replicas;
mod retraction;
mod sink;
mod upkeep;
mod window_lineage;
mod windows;
