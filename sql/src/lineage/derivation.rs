//! `why`, with all that lies between some rows and their original records, for drawing it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::RecordBatch;
use propnet_provenance::bulk::{Records, Space};

use super::Steps;
use crate::error::{Error, Result};
use crate::part::Home;
use crate::session::Session;
use crate::source::{Content, Edition, shown, space_of};

/// How many sets a derivation has at most, and how many samples each of those.
const MAX_SETS: usize = 60;
const MAX_SAMPLES: usize = 20;

/// How some rows were made.
#[derive(Debug, Default)]
pub struct Derivation {
    /// The rows that were asked about, and then all that they rest on, by table or source.
    pub sets: Vec<RecordSet>,
    /// The statements between those.
    pub makings: Vec<Making>,
    /// How many more tables and sources there are.
    pub omitted: usize,
}

/// Some records of one table or source.
#[derive(Debug)]
pub struct RecordSet {
    /// The table's name, or the source's path or URL.
    pub name: String,
    /// What that is.
    pub keeping: Keeping,
    /// How many they are.
    pub count: u64,
    /// The first of them.
    pub samples: Vec<Sample>,
    /// What has crossed which border, in words.
    pub crossings: BTreeSet<String>,
}

/// Where records are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeping {
    /// In a lake table.
    Table,
    /// In a file, or a table of another engine.
    File,
    /// In a topic.
    Topic,
    /// In an [attachment](crate::attach).
    Attachment,
    /// At a site, which counts as one record.
    Site,
}

/// One record.
#[derive(Debug)]
pub struct Sample {
    /// Its line, its offset, or else its number.
    pub number: u64,
    /// Its partition, if it is in a topic.
    pub partition: Option<i32>,
    /// What its attachment calls it and its source.
    pub origin: Option<[String; 2]>,
    /// Whether it was made from nothing else.
    pub is_original: bool,
    /// The number that retracts it now: that of its last form, if it has been updated. There is none if its file
    /// has changed, or its table is gone.
    pub retracted_by: Option<u64>,
    /// One row, if that was asked for and can still be read.
    pub values: Option<RecordBatch>,
}

/// One statement, however often it has committed.
#[derive(Debug)]
pub struct Making {
    /// As `SHOW VERSIONS` has it.
    pub operation: String,
    /// Its text, which may have values in it.
    pub sql: Option<String>,
    /// How many of its commits matter here.
    pub commits: usize,
    /// When the last of those was, in microseconds since 1970.
    pub micros: u64,
    /// The position of the set that it has made.
    pub made: usize,
    /// Those of the sets that it has made that from.
    pub used: BTreeSet<usize>,
    /// Where a row may also rest on finding nothing.
    pub searched: BTreeSet<String>,
}

/// What one write has made, and from what.
struct Hop {
    position: usize,
    made: Records,
    used: Records,
}

/// The sets as they are found.
struct Grouping {
    /// Each with its name. The first are the rows that were asked about.
    sets: Vec<(String, Records)>,
    /// Where each space's records go, unless there was no room for them.
    positions: HashMap<Space, Option<usize>>,
    omitted: BTreeSet<String>,
}

impl Home {
    /// How the rows with these numbers came to be in a lake table.
    pub async fn derivation(
        &self,
        table: &str,
        rows: &[u64],
        with_values: bool,
    ) -> Result<Derivation> {
        let work =
            |session: Session| async move { session.derivation(table, rows, with_values).await };
        self.0.persist(|session| Box::pin(work(session))).await
    }
}

impl Session {
    async fn derivation(&self, name: &str, rows: &[u64], with_values: bool) -> Result<Derivation> {
        let space = space_of(self.engine.lake_table(name).await?.id())?;
        let steps = Arc::new(Steps::upstream(&self.engine, space).await?);
        let asked = rows.iter().filter(|&&row| row <= Space::LAST_ROW).map(|&row| space.stamp(row));
        let subject = &Records::from_iter(asked) & &steps.history.stored(space, u64::MAX);
        if subject.is_empty() {
            return Err(Error::refused(format!("{name} has no such row now")));
        }
        let (shared, start) = (Arc::clone(&steps), subject.clone());
        let (origins, hops) = self
            .engine
            .walk(move |shelf| {
                let mut hops = Vec::new();
                let visit = |position, made, used| hops.push(Hop { position, made, used });
                Ok((shared.history.walk_back(&start, shelf, visit)?.records, hops))
            })
            .await?;

        let mut grouping = Grouping {
            sets: vec![(name.to_owned(), subject)],
            positions: HashMap::new(),
            omitted: BTreeSet::new(),
        };
        for hop in &hops {
            grouping.add(self, &hop.used).await?;
        }
        let mut sets = Vec::new();
        for (name, records) in &grouping.sets {
            sets.push(self.record_set(name, records, &origins, &steps, with_values).await?);
        }
        Ok(Derivation {
            sets,
            makings: grouping.makings(&hops, &steps),
            omitted: grouping.omitted.len(),
        })
    }

    async fn record_set(
        &self,
        name: &str,
        records: &Records,
        origins: &Records,
        steps: &Arc<Steps>,
        with_values: bool,
    ) -> Result<RecordSet> {
        let mut set = RecordSet {
            name: name.to_owned(),
            keeping: Keeping::Table,
            count: records.len(),
            samples: Vec::new(),
            crossings: BTreeSet::new(),
        };
        let first = Records::from_iter(records.iter().take(MAX_SAMPLES));
        for space in first.spaces() {
            let (own, edition, mut partition) =
                (first.within(space), self.engine.edition(space).await?, None);
            set.keeping = match &edition {
                None => Keeping::Table,
                Some(Edition { content: Content::Delivered { crossings, .. }, .. }) => {
                    set.crossings.extend(crossings.iter().cloned());
                    Keeping::Site
                }
                Some(Edition { content: Content::Partition { number, .. }, .. })
                    if name.starts_with("kafka://") =>
                {
                    partition = Some(*number);
                    Keeping::Topic
                }
                Some(_) => {
                    match name.split_once("://").and_then(|(part, _)| self.engine.attachment(part))
                    {
                        Some(_) => Keeping::Attachment,
                        None => Keeping::File,
                    }
                }
            };
            let mut named = match set.keeping {
                Keeping::Attachment => {
                    self.engine.origins_of(space, &own.rows(space)).await?.into_iter()
                }
                _ => Vec::new().into_iter(),
            };
            let (is_file, mut values) = (set.keeping == Keeping::File, HashMap::new());
            if with_values || is_file {
                values = self.values_of(space, edition.as_ref(), &own, steps).await;
            }
            let numbers = match set.keeping {
                Keeping::Table => self.last_forms(name, space, &own, steps).await?,
                _ => {
                    let found = own.iter().filter(|stamp| !is_file || values.contains_key(stamp));
                    found.map(|stamp| (stamp, stamp)).collect()
                }
            };
            set.samples.extend(own.iter().map(|stamp| Sample {
                number: Space::split(stamp).1,
                partition,
                origin: named.next(),
                is_original: origins.contains(stamp),
                retracted_by: numbers.get(&stamp).map(|&stamp| Space::split(stamp).1),
                values: values.remove(&stamp).filter(|_| with_values),
            }));
        }
        Ok(set)
    }
}

impl Grouping {
    /// The editions of a file are one set, and so are the partitions of a topic.
    async fn add(&mut self, session: &Session, records: &Records) -> Result<()> {
        for space in records.spaces() {
            if !self.positions.contains_key(&space) {
                let name = session.engine.name_of(space).await?;
                let known =
                    self.sets.iter().skip(1).position(|(own, _)| *own == name).map(|at| at + 1);
                let position = known.or((self.sets.len() < MAX_SETS).then_some(self.sets.len()));
                match position {
                    None => _ = self.omitted.insert(name),
                    Some(_) if known.is_none() => self.sets.push((name, Records::default())),
                    Some(_) => {}
                }
                self.positions.insert(space, position);
            }
            if let Some(at) = self.positions[&space] {
                self.sets[at].1 |= &records.within(space);
            }
        }
        Ok(())
    }

    fn makings(&self, hops: &[Hop], steps: &Steps) -> Vec<Making> {
        let position = |space| self.positions.get(&space).copied().flatten();
        let mut makings = BTreeMap::new();
        for Hop { position: at, made, used } in hops {
            let step = &steps.steps[*at];
            let sql = step.recipe.as_ref().map(|recipe| &recipe.sql);
            let sets = [Some(0), position(step.write.space)].into_iter().flatten();
            for set in sets.filter(|&set| self.sets[set].1.meets(made)) {
                let making = makings.entry((set, &step.operation, sql)).or_insert_with(|| Making {
                    operation: step.operation.clone(),
                    sql: sql.cloned(),
                    commits: 0,
                    micros: step.ended,
                    made: set,
                    used: BTreeSet::new(),
                    searched: BTreeSet::new(),
                });
                making.commits += 1;
                making.used.extend(used.spaces().into_iter().filter_map(position));
                making.searched.extend(step.searched.iter().map(|name| shown(name).to_owned()));
            }
        }
        makings.into_values().collect()
    }
}
