//! `why` and `impact`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use propnet_provenance::bulk::{Manner, Records, Space};
use roaring::RoaringTreemap;

use super::Steps;
use super::select::Named;
use crate::Engine;
use crate::attach::Origin;
use crate::error::{Error, Result};
use crate::landing::is_receipts;
use crate::replica::has_replica;
use crate::session::Session;
use crate::source::{Content, Input, Opened, shown, space_of};
use crate::write::lineage_setting;

/// The answer of [`Engine::why`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explanation {
    rows: u64,
    sources: BTreeMap<String, RoaringTreemap>,
    named: BTreeSet<Origin>,
    /// Offsets, by topic and partition.
    topics: BTreeMap<(String, i32), RoaringTreemap>,
    searched: BTreeSet<String>,
    lookups: BTreeSet<(String, u64)>,
    crossings: BTreeSet<String>,
}

impl Explanation {
    /// How many rows it explains.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The original records, in order: each with its file or table, and its line in a text file or
    /// else its row number.
    pub fn records(&self) -> impl Iterator<Item = (&str, u64)> {
        self.sources.iter().flat_map(|(source, records)| {
            records.iter().map(move |record| (source.as_str(), record))
        })
    }

    /// The original records that have no plain number: `partition/offset` in a topic, what an
    /// [attached](crate::attach) table calls them and their sources, and `*` for a site's table, which counts as a whole.
    pub fn named_records(&self) -> impl Iterator<Item = (&str, String)> {
        let in_topics = self.topics.iter().flat_map(|((topic, partition), offsets)| {
            offsets.iter().map(move |offset| (topic.as_str(), format!("{partition}/{offset}")))
        });
        in_topics.chain(self.named.iter().map(|[source, record]| (source.as_str(), record.clone())))
    }

    /// The lake tables that stream queries have looked rows up in, each with a version that was used.
    pub fn lookups(&self) -> impl Iterator<Item = (&str, u64)> {
        self.lookups.iter().map(|(table, version)| (table.as_str(), *version))
    }

    /// What of the tables of sites has crossed which border under which policy, in words.
    pub fn crossings(&self) -> impl Iterator<Item = &str> {
        self.crossings.iter().map(String::as_str)
    }

    /// The files and tables in which a row may also rest on finding nothing: no match, or no better row.
    pub fn searched(&self) -> impl Iterator<Item = &str> {
        self.searched.iter().map(String::as_str)
    }
}

impl Engine {
    /// The original records that a table's rows were made from, through any number of steps.
    ///
    /// `predicate` is a condition in SQL that chooses the rows. In it, `_record` is a row's number.
    ///
    /// # Errors
    ///
    /// If there is no such table, it has no lineage, or the condition does not fit it.
    pub async fn why(&self, table: &str, predicate: Option<&str>) -> Result<Explanation> {
        self.persist(|session| Box::pin(async move { session.why(table, predicate).await })).await
    }

    /// How many rows of each table rest on the records of a file or a table that meet a condition.
    ///
    /// # Errors
    ///
    /// If there is no such source, or the condition does not fit it.
    pub async fn impact(
        &self,
        source: &str,
        predicate: Option<&str>,
    ) -> Result<BTreeMap<String, u64>> {
        self.persist(|session| Box::pin(async move { session.impact(source, predicate).await }))
            .await
    }

    /// A table's name, or a source's path or URL.
    pub(super) async fn name_of(&self, space: Space) -> Result<String> {
        if let Some((name, _)) = self.lake().identify(space.number()).await? {
            return Ok(name);
        }
        let edition = self.edition(space).await?.ok_or_else(|| {
            Error::refused(format!("the catalog has lost the source with the id {space}"))
        })?;
        Ok(shown(&edition.url).to_owned())
    }
}

impl Session {
    async fn why(&self, name: &str, predicate: Option<&str>) -> Result<Explanation> {
        let mut explanation = Explanation::default();
        // What a query writes to outside the lake is explained by the table that stands for it.
        let table = self.engine.table_named(name).await?;
        let named = if let Some(table) = table.filter(|own| is_receipts(own) || has_replica(own)) {
            Named::Table(table.into())
        } else {
            self.named(name).await?
        };
        let origins = match named {
            Named::Stream(log) => {
                let records = self.matching(&Input::of_log(self, &log, None), predicate).await?;
                explanation.rows = records.len();
                records
            }
            Named::Source(source) => {
                let (input, _) = Opened::new(self, &source).await?.stamped().await?;
                let records = self.matching(&input, predicate).await?;
                explanation.rows = records.len();
                records
            }
            Named::Table(table) => {
                let rows = self.matching_now(&table, predicate).await?;
                let steps = Arc::new(Steps::upstream(&self.engine, space_of(table.id())?).await?);
                explanation.rows = rows.len();
                let shared = Arc::clone(&steps);
                let origins =
                    self.engine.walk(move |shelf| shared.history.why(&rows, shelf)).await?;
                if origins.writes.is_empty() && !lineage_setting(table.properties())? {
                    return Err(Error::refused(format!(
                        "{name} has no lineage, since its property lineage is off"
                    )));
                }
                explanation.searched.extend(
                    origins
                        .writes
                        .iter()
                        .flat_map(|&at| &steps.steps[at].searched)
                        .map(|name| shown(name).to_owned()),
                );
                let landings = origins
                    .writes
                    .iter()
                    .map(|&at| &steps.steps[at])
                    .filter(|step| step.landed.is_some());
                explanation.lookups.extend(landings.flat_map(|step| step.versions.clone()));
                let untraced = steps
                    .steps
                    .iter()
                    .filter(|step| step.write.manner == Manner::Told && !step.datasets.is_empty());
                for step in untraced.filter(|step| step.write.run().added.meets(&origins.records)) {
                    self.warn(format!(
                        "{} was written without lineage, so the trail ends at its rows",
                        step.table
                    ));
                }
                origins.records
            }
        };
        if explanation.rows == 0 {
            self.warn(format!("no row of {name} matches"));
        }
        for space in origins.spaces() {
            let (name, rows) = (self.engine.name_of(space).await?, origins.rows(space));
            match self.engine.edition(space).await?.map(|edition| edition.content) {
                Some(Content::Partition { number, .. })
                    if let Some((_, topic)) =
                        name.strip_prefix("kafka://").and_then(|rest| rest.split_once('/')) =>
                {
                    *explanation.topics.entry((topic.to_owned(), number)).or_default() |= rows;
                    continue;
                }
                Some(Content::Delivered { crossings, .. }) => {
                    explanation.named.insert([name, "*".to_owned()]);
                    explanation.crossings.extend(crossings);
                    continue;
                }
                _ => {}
            }
            match name.split_once("://").and_then(|(part, _)| self.engine.attachment(part)) {
                Some(_) => explanation.named.extend(self.engine.origins_of(space, &rows).await?),
                None => *explanation.sources.entry(name).or_default() |= rows,
            }
        }
        Ok(explanation)
    }

    async fn impact(&self, name: &str, predicate: Option<&str>) -> Result<BTreeMap<String, u64>> {
        let (mut named, steps) =
            (self.named(name).await?, Arc::new(Steps::all(&self.engine).await?));
        let found = self.find(&mut named, predicate, &steps).await?;
        for doubt in self.doubts(&found.unseen, &steps).await? {
            self.warn(doubt.to_string());
        }
        if found.records.is_empty() {
            self.warn(format!("no record of {name} matches"));
        }
        self.warn_of_untraced(&named, &found.records, &steps);
        let reached = &self.resting_on(&found.records, &steps).await? - &found.records;
        let counts = self.by_table(&reached, &steps).await?.into_iter();
        Ok(counts.map(|(table, rows)| (table, rows.len())).collect())
    }

    pub(super) async fn resting_on(
        &self,
        records: &Records,
        steps: &Arc<Steps>,
    ) -> Result<Records> {
        let (records, steps) = (records.clone(), Arc::clone(steps));
        self.engine.walk(move |shelf| steps.history.resting_on(&records, shelf)).await
    }

    /// The numbers of those of some records that are in a table now, by its name.
    pub(super) async fn by_table(
        &self,
        records: &Records,
        steps: &Steps,
    ) -> Result<BTreeMap<String, RoaringTreemap>> {
        let mut tables = BTreeMap::new();
        for space in records.spaces() {
            let rows = (records & &steps.history.stored(space, u64::MAX)).rows(space);
            if !rows.is_empty() {
                tables.insert(self.engine.name_of(space).await?, rows);
            }
        }
        Ok(tables)
    }

    /// Warns of the tables without lineage that may have been written from some records.
    pub(super) fn warn_of_untraced(&self, named: &Named, records: &Records, steps: &Steps) {
        let reached = steps.downstream(records.spaces());
        for (step, _) in steps
            .steps
            .iter()
            .zip(steps.history.relevant())
            .filter(|(step, relevant)| *relevant && step.write.manner == Manner::Told)
        {
            let reads_source = matches!(named, Named::Source(source) if step.datasets.iter().any(|url| source.overlaps(url)));
            let reads_table = step.write.reads.iter().any(|read| reached.contains(&read.space));
            if (reads_source || reads_table) && !step.write.run().added.is_empty() {
                self.warn(format!(
                    "{} was written without lineage, and may have rows that rest on these records",
                    step.table
                ));
            }
        }
    }
}
