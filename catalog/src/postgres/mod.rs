//! Connections to PostgreSQL, for a catalog that machines share and for reading its tables.

mod address;
mod backend;

pub use self::address::Address;
pub(crate) use self::backend::Postgres;
