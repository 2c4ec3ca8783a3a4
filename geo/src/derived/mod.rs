//! Lake tables that were made from sites.
//!
//! Such a table keeps the plans that delivered its rows, and which of their columns each of its own comes
//! from. A statement that reads it elsewhere is judged on those, by the policies as they are then. So a
//! policy that is dropped takes effect on copies too.

mod flow;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use propnet_catalog::{Record, Transaction};
use propnet_lake::Table;
use propnet_sql::Error;
use propnet_sql::part::Home;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub(crate) use self::flow::Flow;
use self::flow::Marks;
use crate::judge::{Disclosure, Guards, Judge};
use crate::plan::{ColumnId, Plan};
use crate::site::Site;
use crate::{Result, Sites, protocol};

/// Rows that sites have delivered.
#[derive(Debug, Serialize, Deserialize)]
struct Source {
    plan: Plan,
    /// The groups that were checked before they were sent.
    guards: Guards,
}

/// How some rows of a table rest on one source. It is kept under the table's id and its own digest.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Restriction {
    /// A [`Source`], in the form that hosts are sent, since a plan may be nested more deeply than JSON is read.
    source: ByteBuf,
    /// Where the table was written. It may be read there, since that ships nothing.
    location: Option<String>,
    /// By the id of each of the table's columns. One that it did not have then may have come of any.
    columns: BTreeMap<i32, BTreeSet<ColumnId>>,
    /// What has chosen the rows.
    consulted: BTreeSet<ColumnId>,
}

impl Record for Restriction {
    const KIND: &str = "restriction";
}

impl Restriction {
    /// Where those of a table's rows are kept, and those of rows that only its past versions have.
    fn prefixes(table: &Table) -> [String; 2] {
        ["now", "past"].map(|time| format!("{}/{time}/", table.id()))
    }
}

impl Flow {
    /// Refuses a statement that takes a derived table where its sources' policies do not let that go.
    pub async fn checked(
        mut self,
        sites: &Sites,
        home: &Home,
        stated: Option<&str>,
    ) -> Result<Self> {
        self.location = if self.strands.is_empty() { None } else { sites.location(stated)? };
        let Some(location) = &self.location else { return Ok(self) };
        let shown = self.columns.iter().flatten().copied().collect();
        for (at, strand) in self
            .strands
            .iter()
            .enumerate()
            .filter(|(_, own)| own.location.as_ref() != Some(location))
        {
            let (Source { plan, guards }, mut tables) = (&*strand.source, Vec::new());
            for table in &plan.scope.tables {
                let site = Site::find(home, &table.site).await?;
                let found = match &site {
                    Some(site) => {
                        sites.keeper(home, site, Some(location)).table(&table.name).await?
                    }
                    None => None,
                };
                tables.push(found.ok_or_else(|| {
                    Error::Denied(format!("it has rows from {}, which is gone, so no policy lets them go to {location}", table.full_name()))
                })?);
            }
            let rows = Disclosure::of(&plan.root, &plan.scope)
                .narrowed(&of_strand(&shown, at), &of_strand(&self.consulted, at));
            Judge::of(home, &tables).check_rows(&plan.scope, &rows, location, guards)?;
        }
        Ok(self)
    }

    pub async fn bequeath(
        &self,
        home: &Home,
        table: &Table,
        sources: &[Option<usize>],
        clears: bool,
    ) -> Result<Transaction> {
        let ([now, past], mut transaction) = (Restriction::prefixes(table), Transaction::new());
        let mut before = home.catalog().list::<Restriction>(&now).await?;
        // The other columns of an edit's query say which rows change.
        let others = (0..self.columns.len()).filter(|at| !sources.contains(&Some(*at)));
        let consulted =
            others.flat_map(|at| &self.columns[at]).chain(&self.consulted).copied().collect();
        for (at, strand) in self.strands.iter().enumerate() {
            let column = |source: &Option<usize>| {
                source.map(|own| of_strand(&self.columns[own], at)).unwrap_or_default()
            };
            let restriction = Restriction {
                source: protocol::encode(&*strand.source)?.into(),
                location: self.location.clone().or(strand.location.clone()),
                columns: table.column_ids()?.into_iter().zip(sources.iter().map(column)).collect(),
                consulted: of_strand(&consulted, at),
            };
            let hash = digest(&SHA256, &protocol::encode(&restriction)?);
            let key =
                hash.as_ref().iter().fold(now.clone(), |key, byte| format!("{key}{byte:02x}"));
            if before.extract_if(.., |own| own.key == key).count() == 0 {
                transaction.put(&key, &restriction);
            }
        }
        for old in before.iter().filter(|_| clears) {
            transaction
                .delete::<Restriction>(&old.key)
                .put(&old.key.replacen(&now, &past, 1), &old.value);
        }
        Ok(transaction)
    }
}

/// A source, as it has come to be at one location.
#[derive(Debug)]
struct Strand {
    source: Arc<Source>,
    location: Option<String>,
}

fn of_strand(marks: &Marks, strand: usize) -> BTreeSet<ColumnId> {
    marks.iter().filter(|(own, _)| *own == strand).map(|(_, column)| *column).collect()
}
