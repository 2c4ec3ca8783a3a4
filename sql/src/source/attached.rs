//! Reading the table of an [`Attachment`]. Its URL is `NAME://SCHEMA/TABLE`.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::logical_expr::{
    BinaryExpr, Expr, Operator, TableProviderFilterPushDown, TableType,
};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::{ExecutionPlan, project_schema};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use propnet_provenance::bulk::Records;

use super::exec::SourceExec;
use super::origins::PAGE;
use super::spool::Spooler;
use super::{Edition, Format, Input, Source};
use crate::Engine;
use crate::attach::{Attachment, Origin, TablePath, Wanted};
use crate::error::{Error, Result};
use crate::session::{Session, blocking};

/// What would be taken for a folder or a wildcard.
const RESERVED: &AsciiSet =
    &CONTROLS.add(b'%').add(b'/').add(b'*').add(b'?').add(b'[').add(b']').add(b'{').add(b'}');

#[derive(Clone)]
pub(super) struct Attached {
    session: Session,
    url: String,
    part: Arc<dyn Attachment>,
    path: TablePath,
}

impl Engine {
    pub(crate) fn attachment(&self, name: &str) -> Option<Arc<dyn Attachment>> {
        self.0.options.attachments.get(name).cloned()
    }
}

impl Source {
    /// The table with a name of three parts, if the first is that of an attachment.
    pub async fn attached(
        session: &Session,
        [name, schema, table]: [&str; 3],
    ) -> Result<Option<Self>> {
        let Some(part) = session.engine.attachment(name) else { return Ok(None) };
        let path = [schema, table].map(String::from);
        let path = blocking(move || part.find(&path)).await?;
        let [schema, table] = path.map(|own| utf8_percent_encode(&own, RESERVED).to_string());
        Ok(Some(Self::new(format!("{name}://{schema}/{table}"), Some(Format::Attached))))
    }
}

impl Attached {
    pub fn open(session: &Session, url: &str) -> Result<Self> {
        let (name, path) = url.split_once("://").unwrap_or_default();
        let part = session.engine.attachment(name);
        let part = part.ok_or_else(|| Error::refused(format!("{url}: {name} is not attached")))?;
        let path = <[&str; 2]>::from(path.split_once('/').unwrap_or_default());
        let path = path.map(|own| percent_decode_str(own).decode_utf8_lossy().into_owned());
        Ok(Self { session: session.clone(), url: url.to_owned(), part, path })
    }

    /// Its edition is known by the origins alone, so that no hash of a value outlasts a purge.
    pub async fn stamped(&self) -> Result<(Input, Vec<Edition>)> {
        let (table, engine) = (self.clone(), &self.session.engine);
        let spool = blocking(move || {
            let mut spooler = Spooler::new(&table.session, table.schema())?;
            for batch in table.read(&Wanted::default())? {
                let batch = batch?;
                let origins = table.origins(&batch)?;
                origins.iter().flatten().for_each(|name| spooler.identify(Some(name.as_bytes())));
                spooler.write(&batch)?;
            }
            spooler.finish()
        })
        .await?;
        let found = vec![(self.url.clone(), spool.content.clone(), spool.rows)];
        let editions = engine.note_editions(found).await?;
        let edition = &editions[0];
        if !engine.has_origins(edition).await? {
            for (first, batch) in edition.pages().zip(spool.batches(PAGE as usize)?) {
                engine.note_origins(edition.space, first, self.origins(&batch?)?).await?;
            }
        }
        Ok((spool.input(&self.session, edition).await?, editions))
    }

    /// The rows of an earlier edition. Those that are withheld may be gone, and are then all null.
    pub async fn again(&self, edition: &Edition, withheld: &Records) -> Result<Input> {
        let mut spooler = Spooler::new(&self.session, self.schema())?;
        for first in edition.pages() {
            let origins = self.session.engine.origins(edition.space, first).await?;
            let is_needed = |at: usize| !withheld.contains(edition.space.stamp(first + at as u64));
            let needed = origins.iter().enumerate().filter(|(at, _)| is_needed(*at));
            let (table, needed) =
                (self.clone(), Vec::from_iter(needed.map(|(_, own)| own.clone())));
            let found = blocking(move || table.part.recall(&table.path, &needed)).await?;
            let rows = HashMap::<_, u32>::from_iter(self.origins(&found)?.into_iter().zip(0..));
            let rows = Vec::from_iter(origins.iter().map(|origin| rows.get(origin).copied()));
            if rows.iter().enumerate().any(|(at, row)| row.is_none() && is_needed(at)) {
                return Err(edition.changed());
            }
            spooler.write(&take_record_batch(&found, &UInt32Array::from(rows))?)?;
        }
        spooler.finish()?.input(&self.session, edition).await
    }

    fn read(&self, wanted: &Wanted) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let progress = &self.session.engine.0.progress;
        let batches = self.part.read(&self.path, wanted)?;
        Ok(batches
            .inspect(|batch| batch.iter().for_each(|own| progress.read(0, own.num_rows() as u64))))
    }

    fn origins(&self, batch: &RecordBatch) -> Result<Vec<Origin>> {
        let [sources, records] = self.part.origin_columns().map(|name| {
            let column = batch.column_by_name(name).and_then(AsArray::as_string_opt::<i32>);
            column.ok_or_else(|| Error::refused(format!("{} has no text column {name}", self.url)))
        });
        let pairs = sources?.iter().zip(records?).map(<[_; 2]>::from);
        Ok(pairs.map(|pair| pair.map(|name| name.unwrap_or_default().to_owned())).collect())
    }
}

fn equality(filter: &Expr) -> Option<(String, String)> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = filter else {
        return None;
    };
    let (Expr::Column(column), Expr::Literal(value, _)) = (&**left, &**right) else { return None };
    Some((column.name.clone(), value.try_as_str()??.to_owned()))
}

#[async_trait]
impl TableProvider for Attached {
    fn schema(&self) -> SchemaRef {
        self.part.columns(&self.path)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        _: &dyn datafusion::catalog::Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let schema = project_schema(&self.schema(), projection)?;
        let wanted = Wanted { equal: filters.iter().filter_map(equality).collect(), limit };
        let reading = (self.clone(), wanted, projection.cloned(), Arc::clone(&schema));
        let start = move |_, _| {
            let (table, wanted, projection, schema) = reading.clone();
            let mut stream = RecordBatchReceiverStreamBuilder::new(schema, 1);
            let sender = stream.tx();
            stream.spawn_blocking(move || {
                for batch in table.read(&wanted)? {
                    let batch = batch?;
                    let batch =
                        projection.as_ref().map_or(Ok(batch.clone()), |own| batch.project(own))?;
                    if sender.blocking_send(Ok(batch)).is_err() {
                        break;
                    }
                }
                Ok(())
            });
            stream.build()
        };
        Ok(Arc::new(SourceExec::new(self.url.clone(), schema, 1, None, start)))
    }
}

impl fmt::Debug for Attached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Attached").field(&self.url).finish()
    }
}
