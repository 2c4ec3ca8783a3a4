//! The store, through its public API: by itself, and in front of a real Cassandra and a real MariaDB.

mod cases;
mod expressions;
mod folder;
mod grants;
mod hosts;
mod model;
mod recovery;
mod rulings;
mod setups;
mod tampering;
mod values;
mod words;
