//! Running a statement again, on its inputs as they would have been.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, OnceLock};

use datafusion::common::TableReference;
use propnet_catalog::{Transaction, Version};
use propnet_lake::{Table, Written};
use propnet_provenance::bulk::{
    self, Difference, Edges, History, Read, Records, Rerun, Run, Space, Write,
};

use super::shelf::Shelf;
use super::{Recipe, Rulings, Step};
use crate::bind::{Binder, Binding, Purpose, TARGET};
use crate::dialect::parse;
use crate::error::{Error, Result};
use crate::landing::{SENT, is_receipts};
use crate::session::Session;
use crate::source::{Excerpt, Held, Input, Opened};
use crate::write::{Job, Prepared};

/// Each version of a change log's table takes a pass through the whole log, while all writers wait.
const RECENT_VERSIONS: usize = 8;

/// Does for a correction what only SQL can. Nothing that it writes is visible until that commits.
pub(super) struct Worker {
    session: Session,
    shelf: Shelf,
    steps: Vec<Step>,
    relevant: OnceLock<Vec<bool>>,
    rulings: Rulings,
    tables: BTreeMap<Space, Table>,
    /// The files that its runs have written, and those of their rows that are new.
    pub staged: BTreeMap<Space, Vec<Written>>,
    pub made: Records,
    /// The tables whose runs may lack rows, each with the reason.
    pub doubts: Vec<(Space, String)>,
    withheld: Records,
    pub transaction: Transaction,
}

impl Worker {
    pub fn new(session: &Session, steps: Vec<Step>, rulings: Rulings) -> Self {
        let (tables, staged, made, doubts, withheld, transaction) = Default::default();
        Self {
            session: session.clone(),
            shelf: Shelf::new(&session.engine),
            steps,
            relevant: OnceLock::new(),
            rulings,
            tables,
            staged,
            made,
            doubts,
            withheld,
            transaction,
        }
    }

    /// A table as it was when it was first asked for, which is what the commit will expect.
    pub async fn table(&mut self, space: Space) -> Result<Table> {
        if let Some(table) = self.tables.get(&space) {
            return Ok(table.clone());
        }
        let table = self.session.engine.lake().table_by_id(space.number()).await?;
        match table.ok_or_else(|| {
            Error::refused(format!("the catalog has lost the table with the id {space}"))
        })? {
            table if table.is_changed_by_others() => Err(self.session.engine.adopt(&table).await),
            table => Ok(self.tables.entry(space).or_insert(table).clone()),
        }
    }

    async fn run(
        &mut self,
        history: &History,
        position: usize,
        differences: &BTreeMap<usize, Difference>,
    ) -> Result<Run> {
        let (step, write) = (self.steps[position].clone(), history.write(position));
        if is_receipts(&self.table(write.space).await?) {
            return Err(Error::refused(SENT));
        }
        if let Some(run) = step.same_run(write, differences) {
            return Ok(run.clone());
        }
        if write.is_cumulative && !self.is_recent(history, position) {
            return Err(Error::refused(format!(
                "of the versions of {} that have been read, only the last {RECENT_VERSIONS} are worked out again",
                step.table
            )));
        }
        let erased = || {
            Error::refused(
                "a purge has erased the statement that wrote it, which had a purged value in it",
            )
        };
        let (Recipe { sql, bindings, settings }, shape) =
            step.recipe.clone().zip(step.shape).ok_or_else(erased)?;
        let mut session = self.session.clone().quiet();
        (session.micros, session.settings) = (step.started, settings);
        let mut binder = Binder::new(&session, Purpose::Again)?;
        let by_read =
            BTreeMap::from_iter(differences.iter().map(|(&at, difference)| {
                ((write.reads[at].space, write.reads[at].time), difference)
            }));
        for (name, binding) in &bindings {
            if let Some(input) = self.input(&session, &step, binding, history, &by_read).await? {
                let input = if name == TARGET { input.stamped() } else { input };
                binder.give(&TableReference::parse_str(name), Arc::new(input))?;
            }
        }
        binder.bindings = bindings;

        let (table, statement) = (self.table(write.space).await?.in_shape(shape)?, parse(&sql)?);
        let job = Job::of(&statement).ok_or_else(erased)?;
        let prepared = Prepared::new(job, &mut binder, table.schema()?, None, true)
            .await?
            .ok_or_else(erased)?;
        let (landed, journal) = prepared.run(&binder, &table, Table::reserve_writer, true).await?;
        self.staged.entry(write.space).or_default().push(landed.written);
        let (staged, mut run) = (&self.staged[&write.space], landed.run);
        if let Some(journal) = journal.filter(|_| !run.added.is_empty()) {
            let retracted = self.rulings.records(None);
            let new = session
                .keep_stamps(&table, history, position, &mut run, journal, staged, &retracted)
                .await?;
            self.withheld |= &self
                .rulings
                .withhold_new(
                    &self.session,
                    &self.tables[&write.space],
                    &new,
                    staged,
                    &mut self.transaction,
                )
                .await?;
            self.made |= &(&new - &self.rulings.purged());
        }
        Ok(run)
    }

    /// Whether few cumulative writes to its table follow one, of those that matter.
    fn is_recent(&self, history: &History, position: usize) -> bool {
        let (relevant, space) =
            (self.relevant.get_or_init(|| history.relevant()), history.write(position).space);
        let mut later = (position + 1..self.steps.len()).filter(|&at| {
            relevant[at] && history.write(at).space == space && history.write(at).is_cumulative
        });
        later.nth(RECENT_VERSIONS - 1).is_none()
    }

    /// Whether there is no telling any more which rows a table had at a time.
    fn is_folded(&self, history: &History, space: Space, time: u64) -> bool {
        self.steps.iter().enumerate().any(|(at, step)| {
            let until = step.landed.as_ref().map_or(0, |landed| landed.until);
            step.write.space == space && (history.time(at)..until).contains(&time)
        })
    }

    /// The rows that a name would have stood for, unless it is a view's.
    async fn input(
        &mut self,
        session: &Session,
        step: &Step,
        binding: &Binding,
        history: &History,
        differences: &BTreeMap<(Space, u64), &Difference>,
    ) -> Result<Option<Input>> {
        match *binding {
            Binding::View(_) => Ok(None),
            Binding::Site(ref name) => Err(Error::refused(format!(
                "{name} is at a site, which does not keep the rows that it had; make the table anew"
            ))),
            Binding::Stream(ref excerpt) => {
                let each =
                    excerpt.extents.iter().filter_map(|own| differences.get(&(own.space, 0)));
                let lost = each.fold(Records::default(), |all, difference| &all | &difference.lost);
                if !step.write.is_cumulative {
                    return excerpt.input(session, lost).await.map(Some);
                }
                let (input, doubt) = session.rows_again(step, excerpt, &lost).await?;
                self.doubts.extend(doubt.map(|doubt| (step.write.space, doubt)));
                Ok(Some(input))
            }
            Binding::Table { read: Read { space, time, .. }, .. }
                if self.is_folded(history, space, time) =>
            {
                let name = self.session.engine.name_of(space).await?;
                Err(Error::refused(format!("version {time} of {name} has expired")))
            }
            Binding::Table { read: Read { space, time, .. }, shape } => {
                let (table, mut rows) =
                    (self.table(space).await?.in_shape(shape)?, history.stored(space, time));
                if let Some(difference) = differences.get(&(space, time)) {
                    rows = &(&rows - &difference.lost) | &difference.gained;
                }
                let staged = self.staged.get(&space).map_or(&[][..], Vec::as_slice);
                match table.recall(&rows.rows(space), Version(time), staged, space.stamp(0)).await?
                {
                    (scan, missing) if missing.is_empty() => {
                        Ok(Some(Input::of_scan(table.name(), scan)))
                    }
                    _ => Err(Error::refused(format!(
                        "rows that {} had at version {time} have been vacuumed away",
                        table.name()
                    ))),
                }
            }
            Binding::Source { ref source, editions: ref spaces } => {
                let (mut editions, mut withheld) = (Vec::new(), Records::default());
                for &space in spaces {
                    editions.push(session.engine.edition(space).await?.ok_or_else(|| {
                        Error::refused("the catalog has lost one of its sources")
                    })?);
                    differences.get(&(space, 0)).inspect(|difference| withheld |= &difference.lost);
                }
                Opened::again(session, source, &editions, &withheld).await.map(Some)
            }
        }
    }
}

impl Step {
    /// For a step that has closed windows: a run whose inputs differ from these only in records that
    /// were in none of them.
    fn same_run<'a>(
        &self,
        write: &'a Write,
        differences: &BTreeMap<usize, Difference>,
    ) -> Option<&'a Run> {
        let mut held = Records::default();
        for binding in self.recipe.as_ref().filter(|_| self.closes_windows())?.bindings.values() {
            if let Binding::Stream(Excerpt { held: Held::Closed(closed), .. }) = binding {
                held |= &closed.records;
            }
        }
        let felt = |all: &BTreeMap<usize, Difference>| {
            let mut all = all.clone();
            all.retain(|&at, difference| {
                if write.reads[at].rows.is_some() {
                    difference.lost = &difference.lost & &held;
                }
                !difference.is_empty()
            });
            all
        };
        let wanted = felt(differences);
        write.runs.iter().find(|run| felt(&run.differences) == wanted)
    }
}

impl bulk::Shelf for Worker {
    fn open(&self, space: Space, name: &str) -> io::Result<Edges> {
        self.shelf.open(space, name)
    }

    fn describe(&self, space: Space, name: &str) -> String {
        self.shelf.describe(space, name)
    }
}

impl bulk::Worker for Worker {
    type Error = Error;

    fn run_again(
        &mut self,
        history: &History,
        position: usize,
        differences: &BTreeMap<usize, Difference>,
    ) -> Result<Rerun> {
        let runtime = self.shelf.runtime.clone();
        match runtime.block_on(Box::pin(self.run(history, position, differences))) {
            Ok(run) => Ok(Rerun::Gave(run)),
            Err(error @ (Error::Lake(propnet_lake::Error::Catalog(_)) | Error::Memory(_))) => {
                Err(error)
            }
            Err(error) => Ok(Rerun::Impossible(error.to_string())),
        }
    }

    fn withheld(&self) -> &Records {
        &self.withheld
    }
}
