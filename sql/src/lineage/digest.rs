//! Knowing a record or a value again without keeping it.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::slice::from_ref;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::kernels::cast_utils::string_to_timestamp_nanos;
use arrow::datatypes::{DataType, UInt64Type};
use arrow::row::{RowConverter, SortField};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility};
use datafusion::logical_expr::{ScalarFunctionArgs, ScalarUDFImpl, Signature};
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Value, visit_expressions_mut};
use futures::TryStreamExt;
use ring::digest::{Context, SHA256};
use xxhash_rust::xxh3::xxh3_128;

use crate::dialect::parse_predicate;
use crate::error::Result;
use crate::session::Session;
use crate::source::Input;
use crate::write::template::expression;

/// A hash of each row of some columns, which is the same for equal values of equal types.
pub(crate) fn hashes(columns: &[ArrayRef]) -> Result<Vec<u128>> {
    let field = |column: &ArrayRef| SortField::new(column.data_type().clone());
    let comparable = columns.iter().map(|column| {
        if RowConverter::supports_fields(&[field(column)]) {
            return Ok(Arc::clone(column));
        }
        let mut texts = vec![None; column.len()];
        each_text(column, |row, text| texts[row] = Some(text.to_owned()))?;
        Ok(Arc::new(StringArray::from(texts)) as ArrayRef)
    });
    let columns = comparable.collect::<Result<Vec<_>>>()?;
    let rows = RowConverter::new(columns.iter().map(field).collect())?.convert_columns(&columns)?;
    Ok(rows.iter().map(|row| xxh3_128(row.as_ref())).collect())
}

/// Calls `visit` with each value as text, which is the same for a number whatever its type.
pub(super) fn each_text(values: &ArrayRef, mut visit: impl FnMut(usize, &str)) -> Result<()> {
    let (formatter, nulls) =
        (ArrayFormatter::try_new(values, &FormatOptions::default())?, values.logical_nulls());
    for row in
        (0..values.len()).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)))
    {
        let text = formatter.value(row).try_to_string()?;
        visit(row, if values.data_type().is_numeric() { plain_number(&text) } else { &text });
    }
    Ok(())
}

fn plain_number(text: &str) -> &str {
    if text.contains('.') && !text.contains(['e', 'E']) {
        text.trim_end_matches('0').trim_end_matches('.')
    } else {
        text
    }
}

/// The one spelling of a number or a time, whether it comes as text or in a type of its own.
fn canonical(text: &str) -> Cow<'_, str> {
    if text.parse::<f64>().is_ok() {
        return plain_number(text).into();
    }
    string_to_timestamp_nanos(text).map_or(text.into(), |nanos| format!("@{nanos}").into())
}

fn salted(salt: &str) -> Context {
    let mut context = Context::new(&SHA256);
    context.update(salt.as_bytes());
    context
}

fn finish(context: Context) -> u64 {
    u64::from_le_bytes(context.finish().as_ref().as_chunks().0[0])
}

/// A column of text has a value only as it is written. Any other has it in every spelling.
fn of_value(salt: &str, text: &str, is_text: bool) -> String {
    let mut context = salted(salt);
    context.update(&[is_text.into()]);
    context.update(if is_text { text.into() } else { canonical(text) }.as_bytes());
    format!("{:016x}", finish(context))
}

impl Session {
    /// Calls `visit` with the stamp of each row that is `wanted`, and a digest of its values in these columns.
    pub(super) async fn each_digest(
        &self,
        input: &Input,
        columns: &[String],
        salt: &str,
        wanted: impl Fn(u64) -> bool,
        mut visit: impl FnMut(u64, u64),
    ) -> Result<()> {
        let mut batches = self.all_rows(input).await?;
        while let Some(batch) = batches.try_next().await? {
            let stamps = batch.column(batch.num_columns() - 1).as_primitive::<UInt64Type>();
            let batch = arrow::compute::filter_record_batch(
                &batch,
                &arrow::array::BooleanArray::from_unary(stamps, &wanted),
            )?;
            let mut contexts = vec![salted(salt); batch.num_rows()];
            for (at, values) in columns
                .iter()
                .enumerate()
                .filter_map(|(at, name)| Some((at, batch.column_by_name(name)?)))
            {
                each_text(values, |row, text| {
                    let text = canonical(text);
                    contexts[row].update(format!("{at} {} {text}", text.len()).as_bytes());
                })?;
            }
            let stamps =
                batch.column(batch.num_columns() - 1).as_primitive::<UInt64Type>().values();
            stamps.iter().zip(contexts).for_each(|(&stamp, context)| visit(stamp, finish(context)));
        }
        Ok(())
    }
}

/// The same condition, but comparing digests wherever it asks for equality with a string or a number.
pub(super) fn concealed(predicate: &str, salt: &str) -> Result<String> {
    let among = |value: &Expr, list: &[Expr], negated| {
        let digests = list.iter().map(|one| {
            let Expr::Value(one) = one else { return None };
            let (Value::Number(text, _) | Value::SingleQuotedString(text)) = &one.value else {
                return None;
            };
            Some([true, false].map(|is_text| {
                Expr::value(Value::SingleQuotedString(of_value(salt, text, is_text)))
            }))
        });
        let list = digests.collect::<Option<Vec<_>>>()?.concat();
        let expr = expression(&format!("_propnet_digest($1, '{salt}')"), [value]).into();
        Some(Expr::InList { expr, list, negated })
    };
    let mut predicate = parse_predicate(predicate)?;
    let _ = visit_expressions_mut(&mut predicate, |node| {
        let hidden = match &*node {
            Expr::BinaryOp {
                left,
                op: op @ (BinaryOperator::Eq | BinaryOperator::NotEq),
                right,
            } => {
                let negated = *op == BinaryOperator::NotEq;
                among(left, from_ref(right), negated)
                    .or_else(|| among(right, from_ref(left), negated))
            }
            // The purge of another retraction may have concealed it before.
            Expr::InList { expr, .. } if expr.to_string().starts_with("_propnet_digest") => None,
            Expr::InList { expr, list, negated } => among(expr, list, *negated),
            _ => None,
        };
        if let Some(hidden) = hidden {
            *node = hidden;
        }
        ControlFlow::<()>::Continue(())
    });
    Ok(predicate.to_string())
}

pub(super) fn function() -> ScalarUDF {
    Digest(Signature::any(2, Volatility::Immutable)).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Digest(Signature);

impl ScalarUDFImpl for Digest {
    fn name(&self) -> &str {
        "_propnet_digest"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn invoke_with_args(
        &self,
        call: ScalarFunctionArgs,
    ) -> datafusion::error::Result<ColumnarValue> {
        let salt = if let ColumnarValue::Scalar(salt) = &call.args[1] {
            salt.to_string()
        } else {
            String::new()
        };
        let mut digests = vec![None; call.number_rows];
        let values = call.args[0].to_array(call.number_rows)?;
        let is_text = match values.data_type() {
            DataType::Dictionary(_, kind) => kind.is_string(),
            kind => kind.is_string(),
        };
        each_text(&values, |row, text| {
            digests[row] = Some(of_value(&salt, text, is_text));
        })?;
        Ok(ColumnarValue::Array(Arc::new(StringArray::from(digests))))
    }
}
