//! Tests that need to see plans: the optimizer against a second opinion, and hosts against a coordinator that cheats.

mod checker;
mod coordinator;
mod search;
#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "../../tests/world.rs"]
pub(crate) mod world;

use propnet_sql::part::Home;

use self::world::{RUNTIME, World};
use crate::Sites;
use crate::optimize::Optimizer;
use crate::query::Planned;

impl World {
    pub(crate) fn home(&self) -> Home {
        Home::of(&self.engine)
    }

    /// The plan for a query that reads only sites, whether or not it may run.
    pub(crate) fn planned(&self, sites: &Sites, optimizer: Optimizer, query: &str) -> Planned {
        let home = self.home();
        RUNTIME.block_on(propnet_sql::part::deeply(async {
            let passage = home.passage(query).await.unwrap();
            sites
                .plan(&home, &passage.plan, passage.location.as_deref(), optimizer)
                .await
                .unwrap()
                .remove(0)
        }))
    }
}
