//! Running a plan as a network.
//!
//! The operators between two SHIPs are a fragment, which is one propagator. It fires once all that it is
//! shipped has arrived, so no row is given out before every site has done its part.

mod cargo;
mod conduct;
mod crew;
mod crossing;
mod fragment;
mod narrow;
mod part;
mod ship;
mod spool;

use propnet_sql::Error;

pub(crate) use self::conduct::conduct;
pub(crate) use self::crew::Crew;
pub(crate) use self::crossing::Crossing;
pub(crate) use self::part::Part;
pub(crate) use self::spool::Spool;

/// An error that has come of working on rows at one location, as someone at another may know it. Its text
/// may have any of their values.
pub(crate) fn discreet(error: Error, at: &str, asker: Option<&str>) -> Error {
    let what = match error {
        _ if asker == Some(at) => return error,
        Error::Unavailable(_) | Error::Denied(_) => return error,
        Error::Memory(_) => "it needs more memory than its limit",
        Error::Query(_) => "a value cannot be worked out",
        _ => "a table cannot be read",
    };
    Error::Refused(format!(
        "{what}; the cause may have values in it, so only someone at {at} is told"
    ))
}
