//! A few records of a derivation: their values as they were read, and what has become of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use propnet_provenance::bulk::{Records, Space};

use super::Steps;
use crate::Output;
use crate::bind::{Binder, Binding, Purpose, TARGET};
use crate::error::Result;
use crate::part::{Extent, HIDDEN, Home};
use crate::session::Session;
use crate::source::{Bounds, Content, Edition, Input, Opened, ROW, Source, stamps};
use crate::write::template::{planned, query};

/// A derivation does not wait longer for a source that is slow or out of reach.
const PATIENCE: Duration = Duration::from_secs(5);
/// How many of the rows that rest on one in its own table are tried for being a later form of it.
const MAX_FORMS: usize = 20;

impl Session {
    /// A row for each stamp. Records that have changed or gone have none, and nor have those that a policy
    /// keeps from this location.
    pub(super) async fn values_of(
        &self,
        space: Space,
        edition: Option<&Edition>,
        records: &Records,
        steps: &Steps,
    ) -> HashMap<u64, RecordBatch> {
        let (session, mut found) = (self.clone().quiet(), HashMap::new());
        let reading = async {
            let Some(mut batches) = session.rows_among(space, edition, records, steps).await?
            else {
                return Ok(());
            };
            while let Some(batch) = batches.try_next().await? {
                let fields = batch.schema_ref().fields().iter().enumerate();
                let shown =
                    fields.filter(|(_, own)| own.name() != ROW && !HIDDEN.contains(&&**own.name()));
                let values = batch.project(&Vec::from_iter(shown.map(|(at, _)| at)))?;
                let rows = stamps(&batch).iter().enumerate();
                found.extend(rows.map(|(row, &stamp)| (stamp, values.slice(row, 1))));
            }
            Result::Ok(())
        };
        if let Ok(Err(error)) = tokio::time::timeout(PATIENCE, reading).await {
            tracing::debug!("the values of some records cannot be shown: {error}");
        }
        found
    }

    /// The stamp that each of some rows has after all its updates. None has one unless a table has their space.
    pub(super) async fn last_forms(
        &self,
        table: &str,
        space: Space,
        rows: &Records,
        steps: &Arc<Steps>,
    ) -> Result<HashMap<u64, u64>> {
        if self.engine.table_named(table).await?.is_none_or(|own| own.id() != space.number()) {
            return Ok(HashMap::new());
        }
        let (rows, steps) = (rows.clone(), Arc::clone(steps));
        self.engine
            .walk(move |shelf| {
                let (history, one) = (&steps.history, |stamp| Records::from_iter([stamp]));
                let stored = history.stored(space, u64::MAX);
                let last_form = |stamp| {
                    if !stored.contains(stamp) {
                        let later = history.resting_on(&one(stamp), shelf)?.within(space);
                        for form in
                            (&later - &history.earlier_forms(&later, shelf)?).iter().take(MAX_FORMS)
                        {
                            if history.earlier_forms(&one(form), shelf)?.contains(stamp) {
                                return Ok((stamp, form));
                            }
                        }
                    }
                    Ok((stamp, stamp))
                };
                rows.iter().map(last_form).collect()
            })
            .await
    }

    async fn rows_among(
        &self,
        space: Space,
        edition: Option<&Edition>,
        records: &Records,
        steps: &Steps,
    ) -> Result<Option<Output>> {
        let listed = Vec::from_iter(records.iter().map(|stamp| stamp.to_string())).join(", ");
        let template = format!("SELECT * FROM {TARGET} WHERE {ROW} IN ({listed})");
        let input = match edition {
            Some(edition) => self.input_of(edition, records, steps).await?,
            None => {
                let table = self.engine.lake_table(&self.engine.name_of(space).await?).await?;
                let mut binder = Binder::new(self, Purpose::Query)?;
                binder.target(&table).await?;
                let plan = binder.plan(planned(query(&template, |_| ()))).await?;
                let is_own = table.id() == space.number();
                return Ok(if is_own { Some(binder.rows(plan).await?) } else { None });
            }
        };
        match input {
            Some(input) => self.rows_of(&input, &template).await.map(Some),
            None => Ok(None),
        }
    }

    /// Rows of an edition, among which some records are.
    async fn input_of(
        &self,
        edition: &Edition,
        records: &Records,
        steps: &Steps,
    ) -> Result<Option<Input>> {
        let Edition { space, url, content, .. } = edition;
        if let Content::Partition { number, .. } = content {
            let mut streams = self.all_streams(steps).await?.into_iter();
            let found = streams.find(|(own, _)| Source::new(own.clone(), None).covers(url));
            let (Some((_, stream)), rows) = (found, records.rows(*space)) else { return Ok(None) };
            let offsets = rows.min().unwrap_or(0)..rows.max().unwrap_or(0) + 1;
            let bounds = Bounds::all(vec![Extent { space: *space, partition: *number, offsets }]);
            let log = Home::of(&self.engine).open(&stream).await?;
            return Ok(Some(Input::of_log(self, &log, Some(bounds))));
        }
        let recipes = steps.steps.iter().filter_map(|step| step.recipe.as_ref());
        let source =
            recipes.flat_map(|recipe| recipe.bindings.values()).find_map(|binding| match binding {
                Binding::Source { source, editions } if editions.contains(space) => Some(source),
                _ => None,
            });
        let Some(source) = source else { return Ok(None) };
        let others = &edition.records() - records;
        Opened::again(self, source, std::slice::from_ref(edition), &others).await.map(Some)
    }
}
