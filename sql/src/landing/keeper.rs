//! The table of a query on a change log is that query's alone. It is what the query gives, so any other
//! change to its rows would be undone.

use propnet_catalog::Record;
use propnet_lake::Table;
use serde::{Deserialize, Serialize};

use crate::Engine;
use crate::bind::Binding;
use crate::error::{Error, Result};
use crate::lineage::{Step, Steps};
use crate::part::Home;
use crate::source::{Excerpt, Held, space_of};

/// The name of such a query, by the id of its table.
#[derive(Debug, Serialize, Deserialize)]
pub struct Keeper(pub String);

impl Record for Keeper {
    const KIND: &str = "table keeper";
}

impl Keeper {
    /// What that of a table is kept under.
    pub fn key(table: u64) -> String {
        table.to_string()
    }
}

impl Engine {
    pub(crate) async fn check_unkept(&self, table: &Table) -> Result<()> {
        let Some(keeper) = self.catalog().get::<Keeper>(&Keeper::key(table.id())).await? else {
            return Ok(());
        };
        Err(Error::refused(format!(
            "{} follows a change log, and has only what the query {1} gives; retract from its stream, or DROP QUERY {1} first",
            table.name(),
            keeper.value.0
        )))
    }
}

impl Home {
    /// The id of the table with a name.
    pub async fn table_id(&self, name: &str) -> Result<Option<u64>> {
        Ok(self.0.lake().table(name).await?.map(|table| table.id()))
    }

    /// Whether a table has no rows but those of a change log, from the start of which they can all be made again.
    pub async fn is_replaceable(&self, table: u64, stream: Option<&str>) -> Result<bool> {
        let space = space_of(table)?;
        if self.0.table_to_land_in(table).await?.detail().await?.rows == 0 {
            return Ok(true);
        }
        let steps = Steps::upstream(&self.0, space).await?.steps;
        let is_own = |step: &&Step| {
            step.write.space == space && !["retract", "restore"].contains(&&*step.operation)
        };
        let recipe = steps.iter().rfind(is_own).and_then(|step| step.recipe.as_ref());
        for binding in recipe.iter().flat_map(|recipe| recipe.bindings.values()) {
            if let Binding::Stream(Excerpt { stream: own, extents, held, .. }) = binding
                && let Held::Changes { records, .. } = held
                && stream == Some(&own.url)
            {
                return Ok(self.open(own).await?.present(extents).await?.len() == *records);
            }
        }
        Ok(false)
    }
}
