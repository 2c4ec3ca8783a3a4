//! What a statement gives.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};

use crate::error::Result;
use crate::stack::deep;

/// A query's rows, as a stream of batches, or a word on what another statement has done.
pub struct Output {
    schema: SchemaRef,
    batches: BoxStream<'static, Result<RecordBatch>>,
    summary: Option<String>,
    pub(crate) table: Option<String>,
}

impl Output {
    pub(crate) fn new(schema: SchemaRef, batches: BoxStream<'static, Result<RecordBatch>>) -> Self {
        Self { schema, batches, summary: None, table: None }
    }

    #[doc(hidden)]
    pub fn of_columns<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> Result<Self> {
        let batch = RecordBatch::try_from_iter_with_nullable(
            columns.into_iter().map(|(name, values)| (name, values, true)),
        )?;
        Ok(Self::new(batch.schema(), stream::iter([Ok(batch)]).boxed()))
    }

    #[doc(hidden)]
    pub fn done(summary: String) -> Self {
        Self {
            summary: Some(summary),
            ..Self::new(Arc::new(Schema::empty()), stream::empty().boxed())
        }
    }

    /// The columns of its rows.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// What a statement that gives no rows has done, in words for people. A query has none.
    pub fn summary(&self) -> Option<&str> {
        self.summary.as_deref()
    }

    /// For a guest, the lake table that its rows are of. Their numbers there are then its last column.
    #[doc(hidden)]
    pub fn table(&self) -> Option<&str> {
        self.table.as_deref()
    }

    /// All its rows.
    ///
    /// # Errors
    ///
    /// If the query fails on the way.
    pub async fn batches(self) -> Result<Vec<RecordBatch>> {
        self.try_collect().await
    }
}

impl Stream for Output {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        deep(|| self.batches.poll_next_unpin(context))
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output")
            .field("schema", &self.schema)
            .field("summary", &self.summary)
            .finish_non_exhaustive()
    }
}

/// `1 row`, `2 rows`.
pub(crate) fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
