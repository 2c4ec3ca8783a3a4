//! Getting a task's error to whoever has asked. Ballista passes on only text, and escapes that several times over.

use std::error::Error as _;

use ballista_core::error::BallistaError;
use datafusion::error::DataFusionError;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use propnet_sql::Error;

const MEMORY: &str = "propnet:memory:";
const OTHER: &str = "propnet:other:";

/// The same in a form that [`unwrapped`] finds again. Ballista's own stay as they are, since it acts on them.
pub(crate) fn wrapped(error: DataFusionError) -> DataFusionError {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    if causes.any(|cause| cause.is::<BallistaError>()) {
        return error;
    }
    let (mark, text) = match Error::from(error) {
        Error::Memory(cause) => (MEMORY, cause),
        other => (OTHER, other.to_string()),
    };
    DataFusionError::Execution(format!("{mark}{};", utf8_percent_encode(&text, NON_ALPHANUMERIC)))
}

/// The error in the text of a job's failure. There is none if the cluster itself is at fault.
pub(crate) fn unwrapped(text: &str) -> Option<Error> {
    let after = |mark| {
        let (own, _) = text.split_once(mark)?.1.split_once(';')?;
        Some(percent_decode_str(own).decode_utf8_lossy().into_owned())
    };
    after(MEMORY)
        .map(Error::Memory)
        .or_else(|| after(OTHER).map(|own| Error::Query(format!("on the cluster: {own}"))))
}
