//! Reading a stream as a table, up to the end that it has.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{SchemaRef, UInt64Type};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;
use propnet_provenance::bulk::Records;
use tokio::sync::OnceCell;

use super::ROW;
use super::exec::SourceExec;
use crate::Engine;
use crate::error::{Error, Result};
use crate::lineage::Rulings;
use crate::part::{Extent, HIDDEN, Log, Logs, OFFSET, PARTITION, Stream};
use crate::relation::Relation;
use crate::session::Session;

/// The records of a stream that a statement sees.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bounds {
    pub extents: Vec<Extent>,
    pub withheld: Records,
}

pub(super) struct Reading {
    pub session: Session,
    pub log: Arc<dyn Log>,
    /// They are found at the first scan, so that a stream can be described with no broker.
    bounds: OnceCell<Bounds>,
}

impl Engine {
    pub(crate) fn logs(&self) -> Result<&dyn Logs> {
        let found = self.0.options.parts.iter().find_map(|part| part.logs());
        found.ok_or_else(|| {
            Error::refused(
                "this engine reads no streams; open it with Options::with(Streams::default())",
            )
        })
    }

    pub(crate) async fn streams(&self) -> Result<Vec<(String, Stream)>> {
        let all = self.catalog().list::<Relation>("").await?.into_iter();
        let streams = all.filter_map(|stored| match stored.value {
            Relation::Stream(stream) => Some((stored.key, stream)),
            _ => None,
        });
        Ok(streams.collect())
    }

    /// The stream that a topic's URL stands for, whether it has a name or not.
    pub(crate) async fn stream_at(&self, url: &str) -> Result<Stream> {
        let mut streams = self.streams().await?.into_iter().map(|(_, stream)| stream);
        let unnamed = || Stream { url: url.to_owned(), ..Stream::default() };
        Ok(streams.find(|stream| stream.url == url).unwrap_or_else(unnamed))
    }
}

impl Bounds {
    pub fn all(extents: Vec<Extent>) -> Self {
        Self { extents, withheld: Records::default() }
    }

    /// What a stream has now, but for what has been retracted.
    pub async fn now(session: &Session, log: &Arc<dyn Log>) -> Result<Self> {
        let (extents, mut rulings) =
            (log.extents(false).await?, Rulings::load(&session.engine).await?);
        Ok(Self { withheld: rulings.withheld_from(session, log, &extents).await?, extents })
    }
}

impl Reading {
    pub fn new(session: &Session, log: &Arc<dyn Log>, bounds: Option<Bounds>) -> Self {
        Self { session: session.clone(), log: Arc::clone(log), bounds: OnceCell::new_with(bounds) }
    }

    pub async fn bounds(&self) -> Result<&Bounds> {
        self.bounds.get_or_try_init(|| Bounds::now(&self.session, &self.log)).await
    }

    pub async fn exec(&self, schema: SchemaRef, filters: &[Expr]) -> Result<SourceExec> {
        let Bounds { mut extents, withheld } = self.bounds().await?.clone();
        for extent in &mut extents {
            filters.iter().for_each(|filter| narrow(extent, filter));
        }
        extents.retain(|extent| !extent.offsets.is_empty());
        let rows = extents.iter().map(|extent| extent.offsets.end - extent.offsets.start).sum();
        let names = schema.fields().iter().map(|field| field.name().clone());
        let columns =
            Vec::from_iter(names.filter(|name| name != ROW && !HIDDEN.contains(&&**name)));
        let (log, withheld, own) = (Arc::clone(&self.log), Arc::new(withheld), Arc::clone(&schema));
        let start = move |_, _| {
            let (withheld, schema) = (Arc::clone(&withheld), Arc::clone(&own));
            let batches = log.read(extents.clone(), columns.clone());
            let batches =
                batches.map(move |batch| Ok(by_name(&all_but(&batch?, &withheld), &schema)?));
            Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&own), batches)) as _
        };
        Ok(SourceExec::new(self.log.stream().url.clone(), schema, 1, Some(rows), start))
    }
}

/// Leaves out offsets at either end that a filter is sure to.
fn narrow(Extent { partition, offsets, .. }: &mut Extent, filter: &Expr) {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = filter else { return };
    let (Expr::Column(column), Expr::Literal(value, _)) = (&**left, &**right) else { return };
    let Ok(Ok(value)) = value.to_string().parse::<i64>().map(u64::try_from) else { return };
    let (start, end) = match (&*column.name, op) {
        (PARTITION, Operator::Eq) if value != *partition as u64 => (0, 0),
        (OFFSET, Operator::Eq) => (value, value + 1),
        (OFFSET, Operator::Gt) => (value + 1, u64::MAX),
        (OFFSET, Operator::GtEq) => (value, u64::MAX),
        (OFFSET, Operator::Lt) => (0, value),
        (OFFSET, Operator::LtEq) => (0, value + 1),
        _ => return,
    };
    *offsets = offsets.start.max(start)..offsets.end.min(end);
}

/// The rows of a batch whose stamps are not among some.
pub(crate) fn all_but(batch: &RecordBatch, withheld: &Records) -> RecordBatch {
    match batch.column_by_name(ROW).filter(|_| !withheld.is_empty()) {
        Some(_) => those(batch, |stamp| !withheld.contains(stamp)),
        None => batch.clone(),
    }
}

/// The rows of a batch whose stamps pass a test.
pub fn those(batch: &RecordBatch, test: impl FnMut(u64) -> bool) -> RecordBatch {
    let passes = BooleanArray::from_unary(batch[ROW].as_primitive::<UInt64Type>(), test);
    filter_record_batch(batch, &passes).expect("there is a flag for each row")
}

pub(crate) fn stamps(batch: &RecordBatch) -> &[u64] {
    batch[ROW].as_primitive::<UInt64Type>().values()
}

/// A batch's columns with the names that a schema has. One that was not kept calls for starting over.
pub(super) fn by_name(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = schema.fields().iter().map(|field| batch.column_by_name(field.name()).cloned());
    let columns = columns.collect::<Option<_>>().ok_or(Error::CONFLICT)?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}
