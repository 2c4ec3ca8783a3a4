//! The engine, as a program uses it.

mod blocks;
mod cache;
mod columns;
mod dialect;
mod editions;
mod formats;
mod home;
mod iceberg;
mod lineage;
mod memory;
mod pages;
mod postgres;
mod purge;
mod random;
mod real;
mod retraction;
mod saved;
mod tables;
mod tpch;
mod versions;
