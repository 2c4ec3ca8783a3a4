//! The function that gives a value the type of the column that it is for.

use arrow::datatypes::{DataType, Field, FieldRef, SchemaRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{ScalarValue, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    self as logical, ColumnarValue, LogicalPlan, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility,
};
use datafusion::sql::sqlparser::ast::Expr;

use super::template::expression;

const NAME: &str = "_propnet_assign";

/// A value for the column at this position. Left to DataFusion, values that meet in `VALUES` or `CASE`
/// would be given a common type first, or be cast with their fractions dropped.
pub(super) fn assigned(value: &Expr, position: usize) -> Expr {
    let is_default = matches!(value, Expr::Identifier(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default"));
    expression(&format!("{NAME}({}, {position})", if is_default { "NULL" } else { "$1" }), [value])
}

/// Whether a plan calls it. One that has been optimized does so only for values that are not constant.
pub(crate) fn assigns(plan: &LogicalPlan) -> bool {
    let is_call = |own: &logical::Expr| {
        Ok(matches!(own, logical::Expr::ScalarFunction(call) if call.name() == NAME))
    };
    let calls = |own: &logical::Expr| own.exists(is_call).unwrap_or(false);
    plan.exists(|node| Ok(node.expressions().iter().any(calls))).unwrap_or(false)
}

pub(super) fn function(columns: SchemaRef) -> ScalarUDF {
    Assign(columns, Signature::any(2, Volatility::Immutable)).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Assign(SchemaRef, Signature);

impl Assign {
    fn column(&self, position: Option<&ScalarValue>) -> Result<&FieldRef> {
        let column = position.and_then(|position| {
            self.0.fields().get(i64::try_from(position.clone()).ok()? as usize)
        });
        column.ok_or_else(|| internal_datafusion_err!("no such column to assign to"))
    }
}

impl ScalarUDFImpl for Assign {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Err(internal_datafusion_err!("the type follows from the column"))
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        let column = self.column(arguments.scalar_arguments.get(1).copied().flatten())?;
        Ok(Field::new(self.name(), column.data_type().clone(), true).into())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let column = self.column(if let ColumnarValue::Scalar(position) = &call.args[1] {
            Some(position)
        } else {
            None
        })?;
        Ok(propnet_lake::assign(
            column.name(),
            &call.args[0].to_array(call.number_rows)?,
            column.data_type(),
        )?
        .into())
    }
}
