//! Queries over sites, as users put them.

mod derived;
mod hosts;
mod paper;
mod policies;
mod postgres;
mod random;
mod tpch;
mod world;
