//! Merge laws and whole-network tests, through the public API.

mod commands;
mod constraints;
mod cost;
mod crashes;
mod deaths;
mod deployment;
mod drawing;
mod exports;
mod joins;
mod lattices;
mod laws;
mod operators;
mod promises;
mod propagators;
mod provenance;
mod random;
mod reading;
mod retraction;
mod routes;
mod sprints;
mod stores;
mod views;
mod weather;
