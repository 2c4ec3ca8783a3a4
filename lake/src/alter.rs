//! Changing a table's columns and properties, without rewriting any of its files.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::compute::can_cast_types;
use arrow::datatypes::{DataType, Field};
use futures::TryStreamExt;
use iceberg::spec::{NestedField, NestedFieldRef, PrimitiveType, Type};

use crate::convert::parse;
use crate::definition::{check_property, schema_of};
use crate::error::{Error, Result};
use crate::shape::{Fallback, RETYPINGS, Retyping, retypings};
use crate::types::{FieldIds, arrow_type};
use crate::{Definition, Table};

/// A change to a table's columns or properties.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Alteration {
    /// Adds a last column with this name and type, which is null in the rows that are there.
    Add(String, DataType),
    /// Drops a column.
    Drop(String),
    /// Gives a column another name.
    Rename(String, String),
    /// Gives a column another place.
    Move(String, Position),
    /// Gives a column another type.
    Retype {
        /// The column.
        column: String,
        /// Its new type.
        to: DataType,
        /// What a value becomes that has no such form: the value with this text, or null. Without
        /// it, there must be no such value.
        on_error: Option<Option<String>>,
    },
    /// Lets a column have nulls.
    AllowNulls(String),
    /// Sets a property, or removes it.
    Property(String, Option<String>),
}

/// A column's place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Position {
    /// Before all others.
    First,
    /// Just after this column.
    After(String),
}

impl Table {
    /// The table with another definition and none of its columns. Its next change must [clear](crate::Change::clear) it.
    pub fn redefined(&self, definition: &Definition) -> Result<Self> {
        self.clone().with_metadata(definition.replace(self.metadata()?)?.into())
    }

    /// The table after an alteration, which takes effect with its next [change](Self::change).
    pub async fn altered(&self, alteration: &Alteration) -> Result<Self> {
        let metadata = self.metadata()?;
        let (mut fields, mut retypings) =
            (metadata.current_schema().as_struct().fields().to_vec(), retypings(metadata)?);
        let mut to_check = None;
        match alteration {
            Alteration::Add(name, kind) => {
                fields.push(FieldIds(metadata.last_column_id()).column(&Field::new(
                    name,
                    kind.clone(),
                    true,
                ))?);
            }
            Alteration::Drop(name) => {
                let dropped = fields.remove(self.position(&fields, name)?);
                self.check_not_partitioned_by(&dropped, "dropped")?;
            }
            Alteration::Rename(name, new) => {
                new.clone_into(&mut self.field(&mut fields, name)?.name);
            }
            Alteration::AllowNulls(name) => self.field(&mut fields, name)?.required = false,
            Alteration::Move(name, Position::After(other)) if name == other => {
                _ = self.position(&fields, name)?;
            }
            Alteration::Move(name, position) => {
                let moved = fields.remove(self.position(&fields, name)?);
                let at = match position {
                    Position::First => 0,
                    Position::After(other) => self.position(&fields, other)? + 1,
                };
                fields.insert(at, moved);
            }
            Alteration::Retype { column, to, on_error } => {
                let at = self.position(&fields, column)?;
                let retyping =
                    self.retype(at, Arc::make_mut(&mut fields[at]), to, on_error.as_ref())?;
                to_check = (retyping.is_some() && on_error.is_none()).then_some(at);
                retypings.extend(retyping);
            }
            Alteration::Property(key, value) => return self.with_property(key, value.as_deref()),
        }
        let altered = self.with_columns(fields, &retypings)?;
        if let Some(column) = to_check {
            altered.check_values(column).await?;
        }
        Ok(altered)
    }

    pub(crate) fn with_columns(
        &self,
        fields: Vec<NestedFieldRef>,
        retypings: &[Retyping],
    ) -> Result<Self> {
        let mut builder = self
            .metadata()?
            .as_ref()
            .clone()
            .into_builder(None)
            .add_current_schema(schema_of(fields)?)?;
        if !retypings.is_empty() {
            let json = serde_json::to_string(retypings).map_err(Error::refused)?;
            builder = builder.set_properties(HashMap::from([(RETYPINGS.to_owned(), json)]))?;
        }
        self.clone().with_metadata(builder.build()?.metadata.into())
    }

    fn with_property(&self, key: &str, value: Option<&str>) -> Result<Self> {
        check_property(key)?;
        let builder = self.metadata()?.as_ref().clone().into_builder(None);
        let builder = match value {
            Some(value) => {
                builder.set_properties(HashMap::from([(key.to_owned(), value.to_owned())]))?
            }
            None => builder.remove_properties(&[key.to_owned()])?,
        };
        self.clone().with_metadata(builder.build()?.metadata.into())
    }

    /// Widens the field, or gives the conversion that stands for that.
    fn retype(
        &self,
        at: usize,
        field: &mut NestedField,
        to: &DataType,
        on_error: Option<&Option<String>>,
    ) -> Result<Option<Retyping>> {
        let (origin, to) = (&self.origins()?[at], FieldIds(0).stored_type(&field.name, to)?);
        let (from, kind) = (origin.field.data_type(), arrow_type(&to));
        if *from == kind {
            return Ok(None);
        } else if from.is_nested() || kind.is_nested() || !can_cast_types(from, &kind) {
            return Err(Error::refused(format!(
                "column {:?} cannot be changed from {from} to {kind}",
                field.name
            )));
        }
        self.check_not_partitioned_by(field, "given another type")?;
        if origin.conversions.is_empty() && is_promotion(&field.field_type, &to) {
            *field.field_type = to;
            return Ok(None);
        }
        if let Some(default) = on_error {
            parse(default.as_deref(), &kind)?;
            field.required &= default.is_some();
        }
        Ok(Some(Retyping::Convert {
            field: field.id,
            to,
            on_error: on_error.map(|default| Fallback { default: default.clone() }),
        }))
    }

    async fn check_values(&self, column: usize) -> Result<()> {
        let mut batches = self.scan(0).await?.column(column);
        loop {
            match batches.try_next().await {
                Ok(Some(_)) => {}
                Ok(None) => return Ok(()),
                Err(Error::File { cause, .. }) if cause.starts_with("column ") => {
                    return Err(Error::refused(format!(
                        "{cause}; say what such values become, as in DEFAULT NULL ON ERROR"
                    )));
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn check_not_partitioned_by(&self, field: &NestedField, done: &str) -> Result<()> {
        match self
            .metadata()?
            .default_partition_spec()
            .fields()
            .iter()
            .any(|partition| partition.source_id == field.id)
        {
            true => Err(Error::refused(format!(
                "column {:?} cannot be {done}, since the table is partitioned by it",
                field.name
            ))),
            false => Ok(()),
        }
    }

    fn field<'a>(
        &self,
        fields: &'a mut [NestedFieldRef],
        name: &str,
    ) -> Result<&'a mut NestedField> {
        let at = self.position(fields, name)?;
        Ok(Arc::make_mut(&mut fields[at]))
    }

    fn position(&self, fields: &[NestedFieldRef], name: &str) -> Result<usize> {
        let position = fields.iter().position(|field| field.name == name);
        position.ok_or_else(|| {
            Error::refused(format!("the table {} has no column {name:?}", self.name()))
        })
    }
}

/// Whether every Iceberg reader makes this change by itself.
fn is_promotion(from: &Type, to: &Type) -> bool {
    use PrimitiveType::{Decimal, Double, Float, Int, Long};
    match (from.as_primitive_type(), to.as_primitive_type()) {
        (Some(Int), Some(Long)) | (Some(Float), Some(Double)) => true,
        (Some(Decimal { precision, scale }), Some(Decimal { precision: wider, scale: same })) => {
            scale == same && precision < wider
        }
        _ => false,
    }
}
