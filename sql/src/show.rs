//! `SHOW`, `DESCRIBE` and the system tables.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, StringArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::catalog::TableProvider;
use datafusion::datasource::MemTable;

use crate::Output;
use crate::bind::{Binder, Purpose};
use crate::connection::Connection;
use crate::dialect::Show;
use crate::error::{Error, Result};
use crate::lineage::{Ruling, State};
use crate::part::Home;
use crate::relation::Relation;
use crate::session::{Session, micros};
use crate::source::shown;
use crate::write::lineage_setting;

impl Session {
    pub async fn show(&self, what: &Show) -> Result<Output> {
        let engine = &self.engine;
        match what {
            Show::Tables => self.tables().await,
            Show::Connections => {
                let all = engine.catalog().list::<Connection>("").await?;
                Output::of_columns([
                    ("name", texts(all.iter().map(|one| Some(&one.key)))),
                    ("type", texts(all.iter().map(|one| Some(one.value.kind.name())))),
                    ("options", texts(all.iter().map(|one| Some(one.value.describe())))),
                ])
            }
            Show::Versions(name) => {
                let mut all = engine.lake_table(name).await?.versions().await?;
                all.retain(|one| !one.expired);
                Output::of_columns([
                    ("version", counts(all.iter().map(|one| one.version.0))),
                    ("time", times(all.iter().map(|one| Some(micros(one.time))))),
                    ("operation", texts(all.iter().map(|one| Some(&one.operation)))),
                ])
            }
            Show::Detail(name) => {
                let table = engine.lake_table(name).await?;
                let detail = table.detail().await?;
                Output::of_columns([
                    ("location", texts([Some(table.location().to_string())])),
                    (
                        "metadata_location",
                        texts([detail.metadata_location.map(|file| file.to_string())]),
                    ),
                    ("files", counts([detail.files])),
                    ("bytes", counts([detail.bytes])),
                    ("rows", counts([detail.rows])),
                    (
                        "partitioned_by",
                        texts([
                            Some(detail.partitioning.join(", ")).filter(|list| !list.is_empty())
                        ]),
                    ),
                    (
                        "lineage",
                        Arc::new(BooleanArray::from(vec![lineage_setting(table.properties())?])),
                    ),
                ])
            }
            Show::Properties(name) => {
                let all = match engine
                    .catalog()
                    .get::<Relation>(name)
                    .await?
                    .map(|stored| stored.value)
                {
                    Some(Relation::Stream(mut stream)) => {
                        // A webhook's URL may be a secret.
                        let may_see = engine.check_admin("a webhook").is_ok();
                        stream.options.retain(|key, _| may_see || key != "webhook");
                        stream.options
                    }
                    _ => {
                        let table = engine.lake_table(name).await?;
                        table
                            .properties()
                            .into_iter()
                            .map(|(key, value)| (key.to_owned(), value.to_owned()))
                            .collect()
                    }
                };
                Output::of_columns([
                    ("key", texts(all.keys().map(Some))),
                    ("value", texts(all.values().map(Some))),
                ])
            }
            Show::Columns(query) => {
                let mut binder = Binder::new(self, Purpose::Query)?;
                let plan = binder.plan(query.clone()).await?;
                binder.doubts().for_each(|doubt| self.warn(doubt));
                let fields = plan.schema().fields();
                Output::of_columns([
                    ("column_name", texts(fields.iter().map(|field| Some(field.name())))),
                    (
                        "data_type",
                        texts(fields.iter().map(|field| Some(type_name(field.data_type())))),
                    ),
                    (
                        "is_nullable",
                        texts(
                            fields
                                .iter()
                                .map(|field| Some(if field.is_nullable() { "YES" } else { "NO" })),
                        ),
                    ),
                ])
            }
            Show::Setting(key) => {
                let mut all = self.state()?.config_options().entries();
                all.retain(|entry| key.as_ref().is_none_or(|key| entry.key == *key));
                Output::of_columns([
                    ("name", texts(all.iter().map(|one| Some(&one.key)))),
                    ("value", texts(all.iter().map(|one| one.value.as_ref()))),
                ])
            }
        }
    }

    pub async fn system_table(&self, name: &str) -> Result<Arc<dyn TableProvider>> {
        if ["retractions", "policy_changes"].contains(&name) {
            self.engine.check_auditor(&format!("system.{name}"))?;
        }
        let parts = &self.engine.0.options.parts;
        let output = match name {
            "retractions" => self.retractions().await?,
            "tables" => self.tables().await?,
            _ if let Some(part) =
                parts.iter().find(|part| part.system_tables().contains(&name)) =>
            {
                part.system_table(&Home::of(&self.engine), name).await?
            }
            _ => {
                let others = parts.iter().flat_map(|part| part.system_tables());
                let all = Vec::from_iter(["retractions", "tables"].iter().chain(others).copied());
                return Err(Error::refused(format!(
                    "there is no table system.{name}; there are system.{}",
                    all.join(", system.")
                )));
            }
        };
        Ok(Arc::new(MemTable::try_new(Arc::clone(output.schema()), vec![output.batches().await?])?))
    }

    async fn tables(&self) -> Result<Output> {
        let mut all = Vec::from_iter(
            self.engine
                .lake()
                .names()
                .await?
                .into_iter()
                .filter(|name| !name.starts_with("system."))
                .map(|name| (name, "lake".to_owned(), None)),
        );
        for relation in self.engine.catalog().list::<Relation>("").await? {
            all.push(match relation.value {
                Relation::View(_) => (relation.key, "view".to_owned(), None),
                Relation::Stream(stream) => {
                    (relation.key, "stream".to_owned(), Some(shown(&stream.url).to_owned()))
                }
                Relation::External(source) => (
                    relation.key,
                    source.format.map_or("files".to_owned(), |format| format.name()),
                    Some(shown(&source.url).to_owned()),
                ),
            });
        }
        if let Some(border) = self.engine.border() {
            let names = border.names(&Home::of(&self.engine)).await?.into_iter();
            all.extend(names.map(|(name, location)| (name, "site".to_owned(), Some(location))));
        }
        all.sort();
        Output::of_columns([
            ("table_name", texts(all.iter().map(|one| Some(&one.0)))),
            ("kind", texts(all.iter().map(|one| Some(&one.1)))),
            ("source", texts(all.iter().map(|one| one.2.as_ref()))),
        ])
    }

    async fn retractions(&self) -> Result<Output> {
        let mut all = self.engine.catalog().list::<Ruling>("").await?;
        all.sort_by_key(|stored| stored.created);
        let each = || all.iter().map(|stored| &stored.value);
        let state = |ruling: &Ruling| match ruling.state {
            State::Retracted => "retracted",
            State::Restored => "restored",
            State::Purged => "purged",
        };
        Output::of_columns([
            ("id", texts(each().map(|one| Some(&one.id)))),
            ("source", texts(each().map(|one| Some(&one.source)))),
            (
                "predicate",
                texts(
                    each().map(|one| one.predicate.as_ref().filter(|_| one.state != State::Purged)),
                ),
            ),
            ("standing", Arc::new(BooleanArray::from_iter(each().map(|one| Some(one.standing))))),
            ("records", counts(each().map(|one| one.records))),
            ("who", texts(each().map(|one| Some(&one.made.who)))),
            ("time", times(each().map(|one| Some(one.made.micros)))),
            ("reason", texts(each().map(|one| one.reason.as_ref()))),
            ("state", texts(each().map(|one| Some(state(one))))),
            ("ended_by", texts(each().map(|one| one.ended.as_ref().map(|act| &act.who)))),
            ("ended", times(each().map(|one| one.ended.as_ref().map(|act| act.micros)))),
        ])
    }
}

/// A column of text.
pub fn texts(values: impl IntoIterator<Item = Option<impl AsRef<str>>>) -> ArrayRef {
    Arc::new(StringArray::from_iter(values))
}

fn counts(values: impl IntoIterator<Item = u64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values.into_iter().map(|count| count as i64)))
}

/// A column of times, from microseconds since 1970.
pub fn times(micros: impl IntoIterator<Item = Option<u64>>) -> ArrayRef {
    Arc::new(
        TimestampMicrosecondArray::from_iter(
            micros.into_iter().map(|time| time.map(|time| time as i64)),
        )
        .with_timezone_utc(),
    )
}

/// A type as `CREATE TABLE` takes it, where there is a word for it.
pub fn type_name(kind: &DataType) -> String {
    let word = match kind {
        DataType::Boolean => "BOOLEAN",
        DataType::Int8 => "TINYINT",
        DataType::Int16 => "SMALLINT",
        DataType::Int32 => "INT",
        DataType::Int64 => "BIGINT",
        DataType::Float32 => "REAL",
        DataType::Float64 => "DOUBLE",
        DataType::Date32 => "DATE",
        DataType::Time64(_) => "TIME",
        DataType::Timestamp(TimeUnit::Microsecond, None) => "TIMESTAMP",
        DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => "TIMESTAMP WITH TIME ZONE",
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => "VARCHAR",
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => "BYTEA",
        DataType::Decimal128(precision, scale) => return format!("DECIMAL({precision}, {scale})"),
        DataType::List(item) => return format!("{}[]", type_name(item.data_type())),
        DataType::Struct(fields) => {
            let each = fields
                .iter()
                .map(|field| format!("{} {}", field.name(), type_name(field.data_type())));
            return format!("STRUCT<{}>", Vec::from_iter(each).join(", "));
        }
        other => return other.to_string(),
    };
    word.to_owned()
}
