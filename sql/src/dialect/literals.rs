//! Keeping written numbers exact.
//!
//! DataFusion reads `0.06` as a float. So `0.06 + 0.01` would fall short of 0.07, and a number with
//! many digits would lose some before it reached a decimal column.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, DataType, ExactNumberInfo, Expr, Value, ValueWithSpan, VisitMut,
    visit_expressions_mut,
};

const MAX_PRECISION: usize = 38;

pub(super) fn keep_exact(node: &mut impl VisitMut) {
    for rewrite in [folded, widened] {
        let _ = visit_expressions_mut(node, |expression| {
            if let Some(exact) = rewrite(expression) {
                *expression = exact;
            }
            ControlFlow::<()>::Continue(())
        });
    }
}

/// A written number, as its digits and how many of them follow the point.
fn decimal(expression: &Expr) -> Option<(i128, u32)> {
    let Expr::Value(ValueWithSpan { value: Value::Number(text, _), .. }) = expression else {
        return None;
    };
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    Some((format!("{whole}{fraction}").parse().ok()?, fraction.len().try_into().ok()?))
}

fn written(digits: i128, scale: u32) -> String {
    let padded = format!("{:0>width$}", digits.unsigned_abs(), width = scale as usize + 1);
    let (whole, fraction) = padded.split_at(padded.len() - scale as usize);
    format!(
        "{}{whole}{}{fraction}",
        if digits < 0 { "-" } else { "" },
        if scale > 0 { "." } else { "" }
    )
}

fn folded(expression: &Expr) -> Option<Expr> {
    let Expr::BinaryOp { left, op, right } = expression else { return None };
    let ((a, a_scale), (b, b_scale)) = decimal(left).zip(decimal(right))?;
    let scale = Some(a_scale.max(b_scale)).filter(|&scale| scale > 0)?;
    let aligned = |digits: i128, own: u32| digits.checked_mul(10_i128.checked_pow(scale - own)?);
    let (digits, scale) = match op {
        BinaryOperator::Plus => (aligned(a, a_scale)?.checked_add(aligned(b, b_scale)?)?, scale),
        BinaryOperator::Minus => (aligned(a, a_scale)?.checked_sub(aligned(b, b_scale)?)?, scale),
        BinaryOperator::Multiply => (a.checked_mul(b)?, a_scale + b_scale),
        _ => return None,
    };
    (digits.unsigned_abs() < 10_u128.pow(15))
        .then(|| Expr::value(Value::Number(written(digits, scale), false)))
}

fn widened(expression: &Expr) -> Option<Expr> {
    let (digits, scale) = decimal(expression)?;
    let text = written(digits, scale);
    let is_kept = match scale {
        0 => u64::try_from(digits.unsigned_abs()).is_ok(),
        _ => {
            text.parse::<f64>().ok()?.to_string()
                == text.trim_end_matches('0').trim_end_matches('.')
        }
    };
    let precision = text.bytes().filter(u8::is_ascii_digit).count();
    (!is_kept && precision <= MAX_PRECISION).then(|| Expr::Cast {
        kind: CastKind::Cast,
        expr: Box::new(Expr::value(Value::SingleQuotedString(text))),
        data_type: DataType::Decimal(ExactNumberInfo::PrecisionAndScale(
            precision as u64,
            scale.into(),
        )),
        array: false,
        format: None,
    })
}
