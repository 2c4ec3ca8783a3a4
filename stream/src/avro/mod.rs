//! Avro, as far as a stream needs it: single records, each with its own writer's schema, read into the
//! columns of another schema.
//!
//! The libraries for that resolve schemas wrongly in ways that lose data, and one bad record costs
//! them a whole batch. The tests check this against two of them as writers.

mod columns;
mod compatible;
mod default;
mod event;
mod plan;
mod schema;
mod wire;

pub(crate) use self::columns::schema_of;
pub(crate) use self::compatible::{first_misfit, misfit_of_fields};
pub(crate) use self::event::{DELETED, FLAT_OP};
pub(crate) use self::plan::Plan;
pub(crate) use self::schema::Schema;
