//! What a new table is to be like.

use std::collections::{BTreeMap, HashMap, HashSet};

use arrow::datatypes::SchemaRef;
use iceberg::spec::{
    FormatVersion, NestedFieldRef, PrimitiveType, Schema, SortOrder, TableMetadata,
    TableMetadataBuilder, Transform, Type, UnboundPartitionSpec,
};

use crate::Location;
use crate::error::{Error, Result};
use crate::shape::{RETYPINGS, Shape};
use crate::types::{FieldIds, ROW_ID, arrow_field};

/// The columns, partitions and properties of a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Definition {
    /// Its columns. Each gets the narrowest Iceberg type that holds its values.
    pub schema: SchemaRef,
    /// What its rows are parted into files by.
    pub partitioning: Vec<Partitioning>,
    /// Its folder, which must be empty, if that is not to be in the warehouse.
    pub location: Option<Location>,
    /// Its properties.
    pub properties: BTreeMap<String, String>,
}

/// A column, or a function of one, that rows are parted by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partitioning {
    /// The column.
    pub column: String,
    /// As Iceberg writes it: `identity`, `year`, `month`, `day`, `hour`, `bucket[N]` or `truncate[N]`.
    pub transform: String,
}

impl Definition {
    /// A table with these columns and nothing more.
    pub fn new(schema: SchemaRef) -> Self {
        Self { schema, partitioning: Vec::new(), location: None, properties: BTreeMap::new() }
    }

    pub(crate) fn metadata(&self, location: &Location) -> Result<TableMetadata> {
        let schema = self.stored_schema(0)?;
        let (spec, order) = (self.spec(&schema)?, SortOrder::unsorted_order());
        let url = location.url().to_owned();
        let builder = TableMetadataBuilder::new(
            schema,
            spec,
            order,
            url,
            FormatVersion::V2,
            self.checked_properties()?,
        )?;
        Ok(builder.build()?.metadata)
    }

    /// The metadata of a table that keeps only its history.
    pub(crate) fn replace(&self, before: &TableMetadata) -> Result<TableMetadata> {
        let schema = self.stored_schema(before.last_column_id())?;
        // Metadata lists every schema, so a table that is made anew each night keeps the one it has.
        let origins = Shape::of(before)?.origins(before)?;
        let fields = schema.as_struct().fields().iter().map(|field| arrow_field(field));
        let is_same = origins.iter().all(|origin| origin.conversions.is_empty())
            && fields.eq(origins.into_iter().map(|origin| origin.field));
        let schema = if is_same { before.current_schema().as_ref().clone() } else { schema };
        let spec = self.spec(&schema)?;
        let former =
            Vec::from_iter(before.properties().keys().filter(|key| *key != RETYPINGS).cloned());
        let builder = before.clone().into_builder(None).remove_properties(&former)?;
        let builder = builder.add_current_schema(schema)?.add_default_partition_spec(spec)?;
        Ok(builder.set_properties(self.checked_properties()?)?.build()?.metadata)
    }

    fn checked_properties(&self) -> Result<HashMap<String, String>> {
        self.properties.keys().try_for_each(|key| check_property(key))?;
        Ok(self.properties.clone().into_iter().collect())
    }

    fn stored_schema(&self, last_field: i32) -> Result<Schema> {
        let mut ids = FieldIds(last_field);
        schema_of(
            self.schema.fields().iter().map(|field| ids.column(field)).collect::<Result<_>>()?,
        )
    }

    fn spec(&self, schema: &Schema) -> Result<UnboundPartitionSpec> {
        let mut spec = UnboundPartitionSpec::builder();
        for Partitioning { column, transform } in &self.partitioning {
            let refuse = |cause: &str| {
                Error::refused(format!("the table cannot be partitioned by {column:?}: {cause}"))
            };
            let field = schema
                .as_struct()
                .field_by_name(column)
                .ok_or_else(|| refuse("there is no such column"))?;
            let parsed = transform.parse().ok().filter(|transform| {
                !matches!(
                    transform,
                    Transform::Void
                        | Transform::Unknown
                        | Transform::Bucket(0)
                        | Transform::Truncate(0)
                )
            });
            let transform = parsed.ok_or_else(|| {
                refuse("use it as it is, or by year, month, day, hour, bucket or truncate")
            })?;
            if field.field_type.is_floating_type()
                || *field.field_type == Type::Primitive(PrimitiveType::Binary)
                || transform.result_type(&field.field_type).is_err()
            {
                return Err(refuse(&format!(
                    "{transform} does not suit its type, {}",
                    field.field_type
                )));
            }
            // Avro allows few names, and Iceberg wants one that no column has or will have.
            let kind = String::from_iter(
                transform.to_string().chars().filter(char::is_ascii_alphanumeric),
            );
            spec =
                spec.add_partition_field(field.id, format!("_{kind}_of_{}", field.id), transform)?;
        }
        Ok(spec.build())
    }
}

pub(crate) fn check_property(key: &str) -> Result<()> {
    match key == RETYPINGS {
        true => Err(Error::refused(format!("the property {key} is the table's own"))),
        false => Ok(()),
    }
}

pub(crate) fn schema_of(fields: Vec<NestedFieldRef>) -> Result<Schema> {
    let mut names = HashSet::from([ROW_ID]);
    match fields.iter().find(|field| !names.insert(&field.name)) {
        Some(field) if field.name == ROW_ID => {
            Err(Error::refused("the name _row_id is reserved; rename that column"))
        }
        Some(field) => {
            Err(Error::refused(format!("two columns would be named {:?}; rename one", field.name)))
        }
        None if fields.is_empty() => Err(Error::refused("a table needs at least one column")),
        None => Ok(Schema::builder().with_fields(fields).build()?),
    }
}
