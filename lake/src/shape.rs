//! A table's columns at some time, and how to get each from a file of any time.
//!
//! Iceberg can widen a number, but has no way from text to a number. Such a column keeps its field
//! and its stored type, so that no file is rewritten and other readers see no nulls, and is converted
//! as it is read. Optimizing the table moves the converted values to a new field.

use arrow::array::ArrayRef;
use arrow::compute::kernels::cmp::distinct;
use arrow::datatypes::{DataType, Field};
use iceberg::spec::{NestedField, NestedFieldRef, TableMetadata, Type};
use serde::{Deserialize, Serialize};

use crate::convert::{convert, first_true};
use crate::error::{Error, Result};
use crate::types::{arrow_field, arrow_type};

/// The table property with all [`Retyping`]s so far.
pub(crate) const RETYPINGS: &str = "propnet.retypings";

/// Names the columns that a table has had at some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shape {
    pub(crate) schema: i32,
    pub(crate) retypings: usize,
    /// The greatest field id that had been given out.
    pub(crate) last_field: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Retyping {
    /// A field's values are converted as they are read.
    Convert { field: i32, to: Type, on_error: Option<Fallback> },
    /// The converted values of a field, which had this stored type, are now those of another.
    Move { from: i32, stored: Type, to: i32 },
}

/// What a value becomes that cannot be converted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fallback {
    pub default: Option<String>,
}

/// What a table's columns are made from.
#[derive(Debug)]
pub(crate) struct Recipe {
    pub fields: Vec<NestedFieldRef>,
    pub retypings: Vec<Retyping>,
}

/// Where a column's values come from.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    /// The column as queries see it.
    pub field: Field,
    /// Without one, or in a file that has none, the column is found by name.
    pub id: Option<i32>,
    pub stored: DataType,
    pub conversions: Vec<(DataType, Option<Fallback>)>,
    /// Where they come from in files that were written before the column moved.
    pub earlier: Option<Box<Self>>,
}

impl Shape {
    pub(crate) fn of(metadata: &TableMetadata) -> Result<Self> {
        let retypings = retypings(metadata)?.len();
        Ok(Self {
            schema: metadata.current_schema_id(),
            retypings,
            last_field: metadata.last_column_id(),
        })
    }

    pub(crate) fn origins(self, metadata: &TableMetadata) -> Result<Vec<Origin>> {
        self.recipe(metadata).map(|own| own.origins())
    }

    pub(crate) fn recipe(self, metadata: &TableMetadata) -> Result<Recipe> {
        let mut retypings = retypings(metadata)?;
        retypings.truncate(self.retypings);
        let schema = metadata
            .schema_by_id(self.schema)
            .ok_or_else(|| Error::refused("a former schema is gone"))?;
        Ok(Recipe { fields: schema.as_struct().fields().to_vec(), retypings })
    }
}

impl Recipe {
    pub fn origins(&self) -> Vec<Origin> {
        self.fields.iter().map(|field| Origin::of(field, &self.retypings)).collect()
    }
}

pub(crate) fn retypings(metadata: &TableMetadata) -> Result<Vec<Retyping>> {
    let Some(json) = metadata.properties().get(RETYPINGS) else { return Ok(Vec::new()) };
    serde_json::from_str(json).map_err(|error| {
        Error::refused(format!("the table property {RETYPINGS} is damaged: {error}"))
    })
}

impl Origin {
    pub fn named(field: Field) -> Self {
        Self {
            stored: field.data_type().clone(),
            field,
            id: None,
            conversions: Vec::new(),
            earlier: None,
        }
    }

    fn of(field: &NestedField, retypings: &[Retyping]) -> Self {
        let mut origin = Self { id: Some(field.id), ..Self::named(arrow_field(field)) };
        for (at, retyping) in retypings.iter().enumerate() {
            match retyping {
                Retyping::Convert { field: id, to, on_error } if *id == field.id => {
                    origin.field.set_data_type(arrow_type(to));
                    origin.conversions.push((arrow_type(to), on_error.clone()));
                }
                Retyping::Move { from, stored, to } if *to == field.id => {
                    let former = NestedField::optional(*from, &field.name, stored.clone());
                    origin.earlier = Some(Box::new(Self::of(&former, &retypings[..at])));
                }
                _ => {}
            }
        }
        origin
    }

    /// The column's values, from those in a file's field with this id.
    pub fn read(&self, id: Option<i32>, values: ArrayRef) -> Result<ArrayRef> {
        let name = self.field.name();
        let values = match &self.earlier {
            Some(earlier) if id != self.id => earlier.read(id, values)?,
            _ => values,
        };
        self.conversions.iter().try_fold(
            convert(name, &values, &self.stored, None)?,
            |values, (kind, on_error)| {
                convert(
                    name,
                    &values,
                    kind,
                    on_error.as_ref().map(|fallback| fallback.default.as_deref()),
                )
            },
        )
    }

    /// What to store so that the column reads as these values.
    pub fn store(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let name = self.field.name();
        let values = convert(name, values, self.field.data_type(), None)?;
        if !self.field.is_nullable() && values.logical_null_count() > 0 {
            return Err(Error::refused(format!(
                "column {name:?} is NOT NULL, and a row has no value for it"
            )));
        } else if self.conversions.is_empty() {
            return Ok(values);
        }
        let stored = convert(name, &values, &self.stored, None).ok().filter(|stored| {
            let read = self.read(self.id, ArrayRef::clone(stored)).ok();
            read.and_then(|read| distinct(&read, &values).ok())
                .is_some_and(|changed| first_true(&changed).is_none())
        });
        stored.ok_or_else(|| Error::FormerType(name.clone()))
    }
}
