//! The little language of resources, policies and queries.
//!
//! ```text
//! resource = "/" [name ["/" name ["(id=" key ")" ["/" name]]]]
//! key      = term | resource
//! term     = name | "$" word
//! policy   = ("enable_dataprov_access" | "enable_dataprov_write(" term ")" | "enable_schemaprov_modify") resource
//! query    = ("ALL" | "LAST" | "AT(" term ")" | "FOR(" term ")") resource
//! ```

mod policy;
mod query;
mod resource;
mod scanner;
mod term;

pub use self::policy::Policy;
pub(crate) use self::policy::Watch;
pub use self::query::Query;
pub(crate) use self::query::Selector;
pub use self::resource::Resource;
pub(crate) use self::resource::{Key, Level};
pub use self::scanner::SyntaxError;
pub(crate) use self::term::{Bindings, Term};
