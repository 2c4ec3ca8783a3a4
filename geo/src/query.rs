//! A statement that reads sites: its parts, their plans, and running those.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::Schema;
use async_trait::async_trait;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;
use propnet_catalog::Transaction;
use propnet_lake::Table;
use propnet_sql::Error;
use propnet_sql::part::{Clearance, Delivery, Home, Passage};

use crate::derived::Flow;
use crate::judge::{Guards, Judge};
use crate::optimize::Optimizer;
use crate::plan::{Lifted, Place, Plan};
use crate::run::{Crossing, conduct};
use crate::site::{Site, SiteTable};
use crate::{Result, Sites};

/// One of the largest parts of a statement that read only sites, and that those can run. The rest runs at the destination.
pub(crate) struct Planned {
    pub part: LogicalPlan,
    pub lifted: Lifted,
    pub judge: Judge,
    pub plan: Plan,
}

pub(crate) struct Cleared {
    sites: Sites,
    home: Home,
    parts: Vec<Planned>,
    flow: Flow,
}

impl Sites {
    /// Plans each part of a query, whether or not it may then run.
    pub(crate) async fn plan(
        &self,
        home: &Home,
        query: &LogicalPlan,
        stated: Option<&str>,
        optimizer: Optimizer,
    ) -> Result<Vec<Planned>> {
        let mut planned = Vec::new();
        for (part, lifted) in parts(query)? {
            let (places, judge) =
                (self.places(home, &lifted.tables, stated).await?, Judge::of(home, &lifted.tables));
            let plan = optimizer.plan(&lifted, places, &judge);
            planned.push(Planned { part, lifted, judge, plan });
        }
        Ok(planned)
    }

    pub(crate) async fn cleared(&self, home: &Home, passage: &Passage) -> Result<Cleared> {
        let parts = self
            .plan(home, &passage.plan, passage.location.as_deref(), Optimizer::Compliant)
            .await?;
        parts.iter().try_for_each(|part| part.judge.check(&part.plan))?;
        let flow = Flow::of(home, passage, &parts).await?;
        let flow = flow.checked(self, home, passage.location.as_deref()).await?;
        Ok(Cleared { sites: self.clone(), home: home.clone(), parts, flow })
    }

    /// The destination, the sites of some tables, and then the others that could work on their rows.
    async fn places(
        &self,
        home: &Home,
        tables: &[SiteTable],
        stated: Option<&str>,
    ) -> Result<Vec<Place>> {
        let has_hosts = tables.iter().any(|own| own.site.host().is_some());
        if let Some(other) = tables.iter().find(|own| own.site.host().is_some() != has_hosts) {
            let name = &other.site.name;
            return Err(Error::Refused(format!(
                "{name} has no host, so it cannot be in one query with sites that have one"
            )));
        }
        let location = match has_hosts {
            true => self.certified(stated)?,
            false => self.location(stated)?.ok_or_else(|| {
                Error::Refused("a query over sites is delivered somewhere; say where with --at LOCATION, or SET location = 'LOCATION'".to_owned())
            })?,
        };
        let host = self.identity.as_ref().filter(|_| has_hosts).map(|own| own.name().to_owned());
        let mut places = vec![Place { site: None, location, host }];
        let others =
            Site::all(home).await?.into_iter().filter(|site| site.host().is_some() == has_hosts);
        for place in
            tables.iter().map(|own| own.site.place()).chain(others.map(|site| site.place()))
        {
            places.extend(places.iter().all(|own| own.site != place.site).then_some(place));
        }
        Ok(places)
    }
}

fn parts(query: &LogicalPlan) -> Result<Vec<(LogicalPlan, Lifted)>> {
    let mut parts = Vec::<(LogicalPlan, Lifted)>::new();
    query.apply_with_subqueries(|node| {
        let Some(lifted) = Lifted::of(node) else { return Ok(TreeNodeRecursion::Continue) };
        parts.extend(parts.iter().all(|(own, _)| own != node).then(|| (node.clone(), lifted)));
        Ok(TreeNodeRecursion::Jump)
    })?;
    Ok(parts)
}

impl Planned {
    /// The groups that are checked before it runs.
    pub fn guards(&self) -> Guards {
        let mut guards = Guards::new();
        self.plan
            .ships()
            .iter()
            .for_each(|ship| self.judge.verdict_on(&self.plan, ship).add_guards_to(&mut guards));
        guards
    }

    pub async fn run(&self, sites: &Sites, home: &Home) -> Result<(Delivery, Vec<Crossing>)> {
        let Self { part, lifted, plan, .. } = self;
        if plan.places[0].host.is_none() {
            sites.warn_of_no_hosts(home);
        }
        let (spool, crossings) = Box::pin(conduct(home, plan, sites.identity.as_ref())).await?;
        let shipped = plan.root.columns(&plan.scope);
        let positions =
            lifted.columns.iter().filter_map(|id| shipped.iter().position(|own| own == id));
        let fields = part.schema().fields().iter().enumerate();
        let fields =
            fields.map(|(at, field)| field.as_ref().clone().with_name(format!("delivered_{at}")));
        let (scope, ids) = (&lifted.scope, || lifted.scope.table_ids());
        let is_needed =
            |name: &String| ids().any(|id| scope[id].full_name() == *name && lifted.root.needs(id));
        let names = BTreeSet::from_iter(ids().map(|id| scope[id].full_name())).into_iter();
        let delivery = Delivery {
            part: part.clone(),
            rows: spool
                .table(Arc::new(Schema::new(Vec::from_iter(fields))), positions.collect())?,
            tables: names.map(|name| (name.clone(), is_needed(&name))).collect(),
            crossings: crossings.iter().map(|own| (own.table.clone(), own.in_words())).collect(),
        };
        Ok((delivery, crossings))
    }
}

#[async_trait]
impl Clearance for Cleared {
    async fn deliver(&self) -> Result<Vec<Delivery>> {
        let mut deliveries = Vec::new();
        for part in &self.parts {
            deliveries.push(part.run(&self.sites, &self.home).await?.0);
        }
        Ok(deliveries)
    }

    async fn bequeath(
        &self,
        table: &Table,
        sources: &[Option<usize>],
        clears: bool,
    ) -> Result<Transaction> {
        self.flow.bequeath(&self.home, table, sources, clears).await
    }
}
