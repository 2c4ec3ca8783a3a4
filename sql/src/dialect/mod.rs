//! From text to statements: DataFusion's SQL, and what is added to it.

mod define;
mod literals;
mod manage;
mod names;
mod parse;
mod script;
mod statement;
mod tokens;
mod unsound;
mod using;

pub(crate) use self::names::{AsOf, TableName, normalized, stem};
pub(crate) use self::parse::{parse, parse_predicate};
pub(crate) use self::script::substitute;
pub use self::script::{Parameter, Script, StatementText};
pub(crate) use self::statement::*;
pub(crate) use self::tokens::literals_in;
pub(crate) use self::unsound::check_plan;
