//! What adds sites to an engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use propnet_net::Identity;
use propnet_sql::part::{Border, Clearance, Command, Home, Part, Passage, Reader};
use propnet_sql::{Error, Output};

use crate::explain::Asked;
use crate::manage::Bound;
use crate::optimize::Optimizer;
use crate::site::{Keeper, Site, location_named, location_of};
use crate::{Result, statement};

pub(crate) const NO_HOSTS: &str =
    "these sites have no hosts, so one process reads them all: residency is checked, not enforced";

/// Sites and their policies, for an engine that is opened [`with`](propnet_sql::Options::with) this.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Sites {
    pub(crate) identity: Option<Identity>,
    has_warned: Arc<AtomicBool>,
}

impl Sites {
    /// Shows this to the hosts of sites. Queries are delivered where it is: `ada.at.europe` is at `europe`.
    pub fn identity(self, identity: Identity) -> Self {
        Self { identity: Some(identity), ..self }
    }

    pub(crate) fn keeper<'a>(
        &'a self,
        home: &'a Home,
        site: &'a Site,
        asker: Option<&'a str>,
    ) -> Keeper<'a> {
        Keeper { home, site, identity: self.identity.as_ref(), asker }
    }

    /// Where statements are delivered: where the identity is, or else where their user has `stated`.
    pub(crate) fn location(&self, stated: Option<&str>) -> Result<Option<String>> {
        let (name, stated) = (
            self.identity.as_ref().map_or("", Identity::name),
            stated.map(location_named).transpose()?,
        );
        match (location_of(name), stated) {
            (Some(own), Some(stated)) if own != stated => Err(Error::Denied(format!(
                "{name} is at {own}, and can have nothing delivered at {stated}"
            ))),
            (own, stated) => Ok(own.or(stated)),
        }
    }

    /// The same where only the identity counts.
    pub(crate) fn certified(&self, stated: Option<&str>) -> Result<String> {
        self.location(stated)?;
        self.location(None)?.ok_or_else(|| {
            Error::Denied("hosts deliver only to an identity that has a location, as ada.at.europe has; see `propnet cert`".to_owned())
        })
    }

    pub(crate) fn warn_of_no_hosts(&self, home: &Home) {
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            home.warn(NO_HOSTS);
        }
    }
}

#[async_trait]
impl Part for Sites {
    fn parse(&self, reader: &mut Reader) -> Result<Option<Arc<dyn Command>>> {
        Ok(statement::parse(reader)?.map(|statement| Arc::new(Bound(statement, self.clone())) as _))
    }

    fn system_tables(&self) -> &[&str] {
        &["sites", "policies", "policy_changes"]
    }

    async fn system_table(&self, home: &Home, name: &str) -> Result<Output> {
        match name {
            "sites" => self.show_sites(home).await,
            "policies" => self.show_policies(home).await,
            _ => self.policy_changes(home).await,
        }
    }

    fn border(&self) -> Option<&dyn Border> {
        Some(self)
    }
}

#[async_trait]
impl Border for Sites {
    async fn names(&self, home: &Home) -> Result<Vec<(String, String)>> {
        let sites = Site::all(home).await?;
        let each = sites.iter().flat_map(|site| {
            site.tables.iter().map(|own| (format!("{}.{own}", site.name), site.location.clone()))
        });
        Ok(each.collect())
    }

    async fn table(
        &self,
        home: &Home,
        site: Option<&str>,
        name: &str,
        stated: Option<&str>,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        let site = match site {
            Some(site) => Site::find(home, site).await?,
            None => Site::with_table(home, name).await?,
        };
        let (Some(site), asker) = (site, self.location(stated)?) else { return Ok(None) };
        let table = self.keeper(home, &site, asker.as_deref()).table(name).await?;
        let site = if table.is_some() == site.tables.iter().any(|own| own == name) {
            site
        } else {
            self.refreshed(home, site).await?
        };
        let missing =
            || Error::Refused(format!("{} has no table {name}; see SHOW TABLES", site.name));
        Ok(Some(Arc::new(table.ok_or_else(missing)?)))
    }

    async fn clear(&self, home: &Home, passage: &Passage) -> Result<Arc<dyn Clearance>> {
        Ok(Arc::new(self.cleared(home, passage).await?))
    }

    async fn explain(&self, home: &Home, passage: &Passage, analyze: bool) -> Result<Output> {
        self.explained(
            home,
            passage,
            Asked { optimizer: Optimizer::Compliant, is_json: false, analyze },
        )
        .await
    }
}
