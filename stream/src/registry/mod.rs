//! The schema registry: our own, those of others, and the server that stands for both.

mod announce;
mod own;
mod refusal;
mod routes;
mod schemas;
mod server;
mod show;
mod upstream;

pub(crate) use self::schemas::{SchemaId, Schemas};
pub use self::server::Registry;
pub(crate) use self::show::list;
pub(crate) use self::upstream::http_client;
