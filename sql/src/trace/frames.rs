//! The rows that a window function's value is made from.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::WindowFrameBound::{self, CurrentRow, Following, Preceding};
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr, WindowFrame, WindowFrameUnits, WindowFunctionDefinition};

const UNBOUNDED: ScalarValue = ScalarValue::UInt64(None);

/// A frame with which, and with no other rows, the function gives the same value. It reaches to the
/// current row, since the rows between are what puts a frame where it is.
pub(super) fn frame_of(window: &WindowFunction) -> WindowFrame {
    let rows = |start, end| WindowFrame::new_bounds(WindowFrameUnits::Rows, start, end);
    let (own, arguments) = (&window.params.window_frame, &window.params.args);
    let offset = match arguments.get(1) {
        _ if window.params.null_treatment.is_some() => None,
        None => Some(1),
        Some(Expr::Literal(value, _)) => i64::try_from(value.clone()).ok(),
        Some(_) => None,
    };
    let distance = |offset: i64| ScalarValue::from(offset.unsigned_abs());
    match (&window.fun, window.fun.name(), offset) {
        (WindowFunctionDefinition::AggregateUDF(_), ..)
        | (_, "first_value" | "last_value" | "nth_value", _) => {
            let start = if matches!(own.start_bound, Following(_)) {
                CurrentRow
            } else {
                own.start_bound.clone()
            };
            let end: WindowFrameBound = if matches!(own.end_bound, Preceding(_)) {
                CurrentRow
            } else {
                own.end_bound.clone()
            };
            WindowFrame::new_bounds(own.units, start, end)
        }
        (_, "row_number" | "rank" | "dense_rank", _) => rows(Preceding(UNBOUNDED), CurrentRow),
        (_, "lag", Some(offset @ 0..)) | (_, "lead", Some(offset @ ..0)) => {
            rows(Preceding(distance(offset)), CurrentRow)
        }
        (_, "lag" | "lead", Some(offset)) => rows(CurrentRow, Following(distance(offset))),
        _ => rows(Preceding(UNBOUNDED), Following(UNBOUNDED)),
    }
}
