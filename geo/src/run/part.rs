//! One process's part in a plan, judged by its own policies and ready to run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::try_join_all;
use propnet_sql::Error;
use propnet_sql::part::Home;

use super::fragment::{Arrivals, Stock, guarded};
use super::{Crossing, discreet};
use crate::Result;
use crate::judge::{Guards, Judge};
use crate::plan::{Node, Operator, PlaceId, Plan, Ship, TableId};
use crate::site::{Own, Site, SiteTable, at_site};

pub(crate) struct Part {
    pub(super) home: Home,
    pub(super) plan: Plan,
    pub(super) ships: Vec<Ship>,
    /// The name in this process's certificate, if hosts are deployed. All places with that are its own.
    pub(super) host: Option<String>,
    pub(super) stocks: BTreeMap<PlaceId, Stock>,
    /// The aggregates whose groups have been checked.
    pub(super) checked: Arrivals,
    /// For each of its tables, the sources that stand for its permits.
    pub(super) permits: BTreeMap<TableId, BTreeSet<String>>,
}

impl Part {
    /// Refuses a plan if any SHIP in it, here or further on, takes what this process's policies keep back.
    pub async fn prepare(home: &Home, plan: Plan, host: Option<&str>) -> Result<Self> {
        plan.check().map_err(|cause| Error::Refused(format!("the plan is malformed: {cause}")))?;
        let (ships, host) = (plan.ships(), host.map(str::to_owned));
        let (stocks, checked, permits) = Default::default();
        let mut part = Self { home: home.clone(), plan, ships, host, stocks, checked, permits };
        let places = BTreeSet::from_iter(
            part.ships.iter().map(|ship| ship.from).filter(|&at| part.is_own(at)),
        );
        let (stocks, tables): (Vec<_>, Vec<_>) =
            try_join_all(places.iter().map(|&at| part.open(at))).await?.into_iter().unzip();
        part.stocks = places.into_iter().zip(stocks).collect();

        let (judge, mut guards) = (Judge::of(home, &tables.concat()), Guards::new());
        judge.check(&part.plan)?;
        for ship in &part.ships {
            let (verdict, Plan { scope, .. }) = (judge.verdict_on(&part.plan, ship), &part.plan);
            let border = [ship.from, ship.to].map(|at| &*part.plan[at].location);
            for (origin, policy) in &verdict.permits {
                let source = Crossing::source(
                    &scope[origin.0].full_name(),
                    border,
                    policy,
                    scope.origin_in_words(*origin),
                );
                part.permits.entry(origin.0).or_default().insert(source);
            }
            verdict.add_guards_to(&mut guards);
        }
        for (tables, (least, policy)) in guards {
            let checked = part.check_groups(&tables, least, &policy).await?;
            part.checked.push(checked);
        }
        Ok(part)
    }

    pub(super) fn is_own(&self, place: PlaceId) -> bool {
        self.plan[place].host == self.host
    }

    /// The positions of the SHIPs that the fragment below one takes.
    pub(super) fn inputs(&self, ship: usize) -> impl Iterator<Item = usize> {
        let leaves = leaves(self.ships[ship].cargo());
        (0..ship)
            .filter(move |&at| leaves.iter().any(|leaf| Arc::ptr_eq(leaf, &self.ships[at].node)))
    }

    /// The sources that such a fragment rests on by itself: its place, its tables and their permits.
    pub(super) fn grounds(&self, ship: usize) -> Vec<String> {
        let (Ship { from, .. }, mut sources) = (&self.ships[ship], Vec::new());
        for leaf in leaves(self.ships[ship].cargo()) {
            if let Operator::Scan(table) = leaf.operator {
                sources.push(format!("table/{}", table.0));
                sources.extend(self.permits.get(&table).into_iter().flatten().cloned());
            }
        }
        sources.into_iter().chain([format!("location/{}", self.plan[*from].location)]).collect()
    }

    /// An error of the work at a place, as the destination may know it. A host logs what it keeps back.
    pub(super) fn failure(&self, at: PlaceId, error: Error) -> Error {
        let (place, destination) = (&self.plan[at], &self.plan[PlaceId::DESTINATION].location);
        let told = discreet(error.clone(), &place.location, Some(destination));
        match (&place.site, &self.host) {
            (Some(site), None) => at_site(site, told),
            (Some(site), Some(_)) => {
                self.home.warn(&format!("a query has failed at {site}: {error}"));
                told
            }
            (None, _) => told,
        }
    }

    async fn open(&self, at: PlaceId) -> Result<(Stock, Vec<SiteTable>)> {
        let (scope, mut stock, mut tables) = (&self.plan.scope, Stock::default(), Vec::new());
        let Some(name) = &self.plan[at].site else { return Ok((stock, tables)) };
        let own = Own::open(&self.home, Site::named(&self.home, name).await?).await?;
        if own.site.location != self.plan[at].location {
            return Err(Error::Refused(format!("{name} is at {}", own.site.location)));
        }
        let (site, book) = (Arc::new(own.site.clone()), Arc::new(own.book().await?));
        // A host's warnings go to its own log.
        let warns =
            self.host.is_some() || self.plan[PlaceId::DESTINATION].location == site.location;
        for id in scope.table_ids().filter(|&id| scope[id].site == *name) {
            let shape = stock
                .open(&own, id, &scope[id].name, warns)
                .await
                .map_err(|error| self.failure(at, error))?;
            let has = |shape: &crate::site::Shape| {
                scope[id].columns.iter().all(|&column| {
                    shape
                        .column(&scope[column].name)
                        .is_some_and(|own| own.kind == scope[column].kind)
                })
            };
            let changed = || {
                Error::Refused(format!(
                    "{} has changed since the query was planned; run that again",
                    scope[id].full_name()
                ))
            };
            let shape = Arc::new(shape.filter(has).ok_or_else(changed)?);
            tables.push(SiteTable { site: Arc::clone(&site), shape, book: Arc::clone(&book) });
        }
        Ok((stock, tables))
    }

    async fn check_groups(
        &self,
        tables: &BTreeSet<TableId>,
        least: u64,
        policy: &str,
    ) -> Result<(Arc<Node>, Arc<super::Spool>)> {
        let is_guarded = |node: &Arc<Node>| {
            matches!(node.operator, Operator::Aggregate { .. }) && node.tables() == *tables
        };
        let is_in_one_place = |node: &Arc<Node>| {
            node.all().iter().all(|own| !matches!(own.operator, Operator::Ship(_)))
        };
        // The first SHIP above an aggregate is from where that runs.
        let found = self
            .ships
            .iter()
            .find_map(|ship| Some((ship.from, ship.cargo().all().into_iter().find(is_guarded)?)));
        let Some((at, node)) = found.filter(|(_, node)| is_in_one_place(node)) else {
            return Err(Error::Denied(format!(
                "the policy {policy} is for groups that are made at their own site"
            )));
        };
        let rows = guarded(&self.home, &self.plan.scope, &self.stocks[&at], &node, least).await;
        let rows = rows.map_err(|error| self.failure(at, error))?.ok_or_else(|| {
            Error::Denied(format!(
                "a group has fewer than the {least} rows that the policy {policy} asks for, so nothing was sent; group by less, or choose more rows"
            ))
        })?;
        Ok((node, rows))
    }
}

/// The scans and the SHIPs that an operator's fragment starts from.
fn leaves(node: &Arc<Node>) -> Vec<Arc<Node>> {
    match node.operator {
        Operator::Scan(_) | Operator::Ship(_) => vec![Arc::clone(node)],
        _ => node.inputs.iter().flat_map(leaves).collect(),
    }
}
