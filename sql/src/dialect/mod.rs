//! From text to statements: DataFusion's SQL, and what is added to it.

mod define;
mod hidden;
mod literals;
mod manage;
mod names;
pub(crate) mod one_row;
mod parse;
mod per_window;
mod reader;
mod script;
mod statement;
mod tokens;
mod unsound;
mod using;
mod window;

pub(crate) use self::hidden::hide_columns;
pub(crate) use self::names::{AsOf, TableName, normalized, stem};
pub use self::parse::parse_predicate;
pub(crate) use self::parse::{columns_in, parse, parse_with};
pub use self::reader::Reader;
pub(crate) use self::script::substitute;
pub use self::script::{Parameter, Script, StatementText};
pub(crate) use self::statement::{Action, CreateTable, Edit, Kind, Show, Statement};
pub use self::statement::{ColumnDefinition, Existing};
pub(crate) use self::tokens::literals_in;
pub use self::tokens::normal_form;
pub(crate) use self::unsound::check_plan;
