//! Finding the records that a user means.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::execution::FunctionRegistry;
use futures::TryStreamExt;
use propnet_lake::{Shape, Table};
use propnet_provenance::bulk::{Manner, Records, Space};

use super::{Steps, digest};
use crate::Output;
use crate::bind::{Binder, Purpose, TARGET};
use crate::dialect::{parse_predicate, stem};
use crate::error::{Error, Result};
use crate::output::counted;
use crate::part::{Home, Log};
use crate::relation::Relation;
use crate::replica::has_replica;
use crate::session::Session;
use crate::source::{Edition, Input, Opened, ROW, SITE, Source, space_of};
use crate::write::template::{aliased, alone, planned, query, select, stamp_of};

/// What a user has named.
pub(super) enum Named {
    Table(Box<Table>),
    Source(Source),
    Stream(Arc<dyn Log>),
}

/// The records that a user means.
#[derive(Default)]
pub(super) struct Found {
    pub records: Records,
    /// The editions that were looked through, and the rows of the latest of them.
    pub editions: Vec<Edition>,
    pub current: Option<(Input, Vec<Edition>)>,
    /// The records that cannot be read any more, so that no condition can be tried on them.
    pub unseen: Records,
    /// Those of the records that streams have read from the same files.
    pub streamed: Records,
}

impl Session {
    /// A table's name, as it is or as SQL would read it, or else a path.
    pub(super) async fn named(&self, name: &str) -> Result<Named> {
        for spelling in [name, name.trim_matches('"'), &name.to_ascii_lowercase()] {
            if name.starts_with("kafka://") {
                return self.named_stream(&self.engine.stream_at(name).await?).await;
            } else if let Some(table) = self.engine.table_named(spelling).await?
                && !has_replica(&table)
            {
                return if table.is_changed_by_others() {
                    Err(self.engine.adopt(&table).await)
                } else {
                    Ok(Named::Table(table.into()))
                };
            }
            match self.engine.catalog().get::<Relation>(spelling).await?.map(|stored| stored.value)
            {
                Some(Relation::External(source)) => return Ok(Named::Source(source)),
                Some(Relation::Stream(stream)) => return self.named_stream(&stream).await,
                Some(Relation::View(_)) => {
                    return Err(Error::refused(format!(
                        "{name} is a view, and has no rows of its own; make a table of it"
                    )));
                }
                None => {}
            }
        }
        if let TableReference::Full { catalog, schema, table } = TableReference::parse_str(name)
            && let Some(source) = Source::attached(self, [&catalog, &schema, &table]).await?
        {
            return Ok(Named::Source(source));
        }
        let at_site = Source::new(format!("{SITE}{}", self.table_at_site(name).await?), None);
        if !self.engine.editions_of(&at_site).await?.is_empty() {
            return Ok(Named::Source(at_site));
        }
        if let Some(stream) = self.stream_of_topic(name).await? {
            return self.named_stream(&stream).await;
        }
        let source = Source::at(self, name.trim_matches('\''))?;
        if let Err(refusal) = self.engine.check_admin("naming a file that no table was made from") {
            let steps = Steps::all(&self.engine).await?.steps;
            let mut read = steps.into_iter().flat_map(|step| step.datasets);
            read.find(|url| Source::new(url.clone(), None).covers(&source.url)).ok_or(refusal)?;
        }
        let is_path = name.contains(['/', '.']) || std::path::Path::new(name).exists();
        match is_path || !self.engine.editions_of(&source).await?.is_empty() {
            true => Ok(Named::Source(source)),
            false => {
                Err(Error::refused(format!("there is no table or file {name}; see SHOW TABLES")))
            }
        }
    }

    /// A name as `SITE.TABLE`, if just one site has such a table.
    async fn table_at_site(&self, name: &str) -> Result<String> {
        let Some(border) = self.engine.border() else { return Ok(name.to_owned()) };
        let mut all = border.names(&Home::of(&self.engine)).await?;
        all.retain(|(own, _)| own.split_once('.').is_some_and(|(_, table)| table == name));
        Ok(if let [(only, _)] = &all[..] { only.clone() } else { name.to_owned() })
    }

    /// The stamps of the rows that meet a condition, in which `_record` is a row's number.
    pub async fn matching(&self, input: &Input, predicate: Option<&str>) -> Result<Records> {
        let alias =
            if input.dataset.contains("://") { stem(&input.dataset) } else { &input.dataset };
        let rows = match input.schema().index_of("_record") {
            Ok(_) => TARGET.to_owned(),
            Err(_) => format!(
                "(SELECT *, CAST({ROW} & CAST({} AS BIGINT UNSIGNED) AS BIGINT) AS _record FROM {TARGET})",
                Space::LAST_ROW
            ),
        };
        let statement = select(
            vec![stamp_of(alias)],
            vec![alone(aliased(&rows, alias))],
            predicate.map(parse_predicate).transpose()?,
        );
        let mut binder = self.clone().with_text(predicate.unwrap_or_default()).binder_of(input)?;
        let plan = binder.plan(statement).await?;
        let (mut batches, mut found) = (binder.rows(plan).await?, Records::default());
        while let Some(batch) = batches.try_next().await? {
            batch
                .column(0)
                .as_primitive::<UInt64Type>()
                .iter()
                .flatten()
                .for_each(|stamp| found.insert(stamp));
        }
        Ok(found)
    }

    /// All rows, with their stamps as a last column.
    pub(super) async fn all_rows(&self, input: &Input) -> Result<Output> {
        self.rows_of(input, &format!("SELECT * FROM {TARGET}")).await
    }

    /// Runs a query of our own, in which [`TARGET`] is some rows with their stamps.
    pub async fn rows_of(&self, input: &Input, template: &str) -> Result<Output> {
        let mut binder = self.binder_of(input)?;
        let plan = binder.plan(planned(query(template, |_| ()))).await?;
        binder.rows(plan).await
    }

    fn binder_of(&self, input: &Input) -> Result<Binder> {
        let mut binder = Binder::new(self, Purpose::Query)?;
        binder.state.register_udf(digest::function().into())?;
        binder.give(&TableReference::bare(TARGET), Arc::new(input.stamped()))?;
        Ok(binder)
    }

    pub(super) async fn matching_now(
        &self,
        table: &Table,
        predicate: Option<&str>,
    ) -> Result<Records> {
        let scan = table.scan(space_of(table.id())?.stamp(0)).await?;
        self.matching(&Input::of_scan(table.name(), scan), predicate).await
    }

    /// The rows that meet a condition, also among those that were deleted or retracted but are still
    /// stored, and the forms that they had before they were updated. Other tables may have any of them.
    pub(super) async fn matching_ever(
        &self,
        table: &Table,
        predicate: Option<&str>,
        steps: &Arc<Steps>,
    ) -> Result<Found> {
        let space = space_of(table.id())?;
        // The rows that each definition of the table has had, with its last columns.
        let mut eras = Vec::<(Option<Shape>, Records)>::new();
        for step in steps
            .steps
            .iter()
            .filter(|step| step.write.space == space && step.write.manner != Manner::Correction)
        {
            if eras.is_empty() || step.operation == "replace" {
                eras.push(Default::default());
            }
            let (shape, rows) = eras.last_mut().expect("one has been pushed");
            *shape = step.shape;
            step.write.runs.iter().for_each(|run| *rows |= &run.added);
        }
        eras.last_mut().into_iter().for_each(|(shape, _)| *shape = None);
        let ever = eras.iter().fold(Records::default(), |all, (_, rows)| &all | rows);
        if predicate.is_none() {
            return Ok(Found { records: ever, ..Found::default() });
        }
        let (mut matched, mut unseen) =
            (self.matching_now(table, predicate).await?, Records::default());
        let stored = steps.history.stored(space, u64::MAX);
        for (shape, rows) in eras
            .into_iter()
            .map(|(shape, rows)| (shape, &rows - &stored))
            .filter(|(_, rows)| !rows.is_empty())
        {
            let then = shape.map_or_else(|| Ok(table.clone()), |shape| table.in_shape(shape))?;
            let (scan, missing) =
                then.recall(&rows.rows(space), table.version(), &[], space.stamp(0)).await?;
            match self.matching(&Input::of_scan(table.name(), scan), predicate).await {
                // A former definition need not have the condition's columns.
                Err(Error::Query(_)) if shape.is_some() => continue,
                more => matched |= &more?,
            }
            unseen |= &space.records(&missing);
        }

        // An update may have mended the very fault that the condition looks for, so a row goes by its last form.
        let earlier_forms = |rows: Records| {
            let steps = Arc::clone(steps);
            self.engine.walk(move |shelf| steps.history.earlier_forms(&rows, shelf))
        };
        let superseded = earlier_forms(ever).await?;
        let last = &matched - &superseded;
        let records = &earlier_forms(last.clone()).await? | &last;
        if let count @ 1.. = (&matched - &records).len() {
            self.warn(format!(
                "the condition also fits what {} of {} had before an update; to take those too, name them as they are now",
                counted(count, "row"),
                table.name()
            ));
        }
        Ok(Found { records, unseen: &unseen - &superseded, ..Found::default() })
    }

    /// The records that meet a condition, in a source as it is and in the editions of it that tables were made from.
    pub(super) async fn matching_outside(
        &self,
        source: &mut Source,
        predicate: Option<&str>,
        steps: &Steps,
    ) -> Result<Found> {
        let read = BTreeSet::from_iter(
            steps.steps.iter().flat_map(|step| &step.write.reads).map(|read| read.space),
        );
        let mut earlier = self.engine.editions_of(source).await?;
        earlier.retain(|edition| read.contains(&edition.space));
        let (mut found, streams) = (Found::default(), self.streams_over(source, steps).await?);
        let opening = async {
            let opened = Opened::new(self, source).await?;
            Ok((opened.source.clone(), opened.stamped().await?))
        };
        match opening.await {
            _ if source.url.starts_with(SITE) && predicate.is_none() => {}
            Ok((opened, (input, editions))) => {
                (*source, found.records) = (opened, self.matching(&input, predicate).await?);
                earlier.retain(|edition| {
                    editions.iter().all(|current| current.space != edition.space)
                });
                found.editions.clone_from(&editions);
                found.current = Some((input, editions));
            }
            Err(Error::Lake(propnet_lake::Error::File { .. }) | Error::Text(_))
                if !earlier.is_empty() || !streams.is_empty() => {}
            Err(error) => return Err(error),
        }
        for edition in earlier {
            match self.matching_earlier(source, &edition, predicate).await? {
                Some(records) => {
                    found.records |= &records;
                    found.editions.push(edition);
                }
                None => found.unseen |= &edition.records(),
            }
        }
        for log in streams {
            let more = self.matching_streamed(&log, predicate, steps).await?;
            found.streamed |= &self.covered(source, &more.records).await?;
            found.unseen |= &self.covered(source, &more.unseen).await?;
        }
        found.records |= &found.streamed;
        Ok(found)
    }
}
