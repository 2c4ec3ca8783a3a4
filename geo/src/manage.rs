//! Running the statements on sites and policies.

use async_trait::async_trait;
use propnet_catalog::Transaction;
use propnet_sql::part::{Command, Existing, Home};
use propnet_sql::{Error, Output};

use crate::policy::{Book, Change, Entry, Expression, Locations, Mode, Policy};
use crate::site::{Backing, Site};
use crate::statement::{Declaration, Statement, mode_named};
use crate::{Result, Sites};

#[derive(Debug)]
pub(crate) struct Bound(pub Statement, pub Sites);

#[async_trait]
impl Command for Bound {
    async fn run(&self, home: &Home) -> Result<Output> {
        let Self(statement, sites) = self;
        let summary = match statement {
            Statement::Explain(asked, query) => {
                return sites.explained(home, &home.passage(query).await?, *asked).await;
            }
            Statement::ShowSites => return sites.show_sites(home).await,
            Statement::ShowPolicies => return sites.show_policies(home).await,
            Statement::CreateSite(declaration) => sites.create(home, declaration).await?,
            Statement::Refresh(name) => {
                let site = sites.refreshed(home, Site::named(home, name).await?).await?;
                format!("{name} has {}", site.tables_in_words())
            }
            Statement::SetMode { site, mode } => {
                sites
                    .keeper(home, &Site::named(home, site).await?, None)
                    .change(Change::Mode(*mode))
                    .await?
            }
            Statement::DropSite { name, if_exists }
                if *if_exists && Site::find(home, name).await?.is_none() =>
            {
                format!("there is no site {name}")
            }
            Statement::DropSite { name, .. } => {
                let transaction = without(home, &Site::named(home, name).await?).await?;
                home.catalog().commit(transaction).await.map(|_| format!("drop {name}"))?
            }
            Statement::CreatePolicy { name, existing, comment, expression } => {
                let site = sites.site_of(home, expression).await?;
                let keeper = sites.keeper(home, &site, None);
                if *existing == Existing::Keep
                    && keeper.book().await?.policies.iter().any(|own| own.name == *name)
                {
                    return Ok(Output::done(format!("{name} is there already")));
                }
                let (text, replaces) = (expression.text.clone(), *existing == Existing::Replace);
                keeper
                    .change(Change::Create {
                        name: name.clone(),
                        comment: comment.clone(),
                        text,
                        replaces,
                    })
                    .await?
            }
            Statement::ChangePolicy { site, name, change, if_exists } => {
                match sites.site_with(home, site.as_deref(), name).await? {
                    Some((site, policy)) => {
                        warn_of_strangers(home, &policy, change).await?;
                        sites.keeper(home, &site, None).change(change.clone()).await?
                    }
                    None if *if_exists => format!("there is no policy {name}"),
                    None => {
                        return Err(Error::Refused(format!(
                            "there is no policy {name}; see SHOW POLICIES"
                        )));
                    }
                }
            }
        };
        Ok(Output::done(summary))
    }

    fn only_reads(&self) -> bool {
        matches!(self.0, Statement::Explain(..) | Statement::ShowSites | Statement::ShowPolicies)
    }
}

impl Sites {
    /// Asks a site for its tables, and notes those.
    pub(crate) async fn refreshed(&self, home: &Home, mut site: Site) -> Result<Site> {
        let tables = self.keeper(home, &site, None).greet().await?.tables;
        let stored = home
            .catalog()
            .get::<Site>(&site.name)
            .await?
            .filter(|own| own.value == site && site.tables != tables);
        site.tables = tables;
        if let Some(stored) = stored {
            let mut transaction = Transaction::new();
            transaction.expect::<Site>(&site.name, Some(stored.version)).put(&site.name, &site);
            match home.catalog().commit(transaction).await {
                Ok(_) | Err(propnet_catalog::Error::Conflict) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(site)
    }

    async fn create(&self, home: &Home, declaration: &Declaration) -> Result<String> {
        let Declaration { name, existing, location, options, .. } = declaration;
        let before = home.catalog().get::<Site>(name).await?;
        match (existing, &before) {
            (Existing::Keep, Some(_)) => return Ok(format!("{name} is there already")),
            (Existing::Fail, Some(_)) => {
                return Err(Error::Refused(format!(
                    "there is a site {name} already; say CREATE OR REPLACE"
                )));
            }
            _ => {}
        }
        let backing = backing(home, declaration).await?;
        let mut site =
            Site { name: name.clone(), location: location.clone(), backing, tables: Vec::new() };
        let greeting = self.keeper(home, &site, None).greet().await?;
        if greeting.location != *location {
            return Err(Error::Refused(format!(
                "its host says that {name} is at {}",
                greeting.location
            )));
        } else if let Backing::Host { name, .. } = &mut site.backing {
            *name = greeting.host.unwrap_or_default();
        }
        site.tables = greeting.tables;
        if site.tables.is_empty() {
            home.warn(&format!(
                "{name} has no tables yet; once it has, say ALTER SITE {name} REFRESH"
            ));
        }
        // What was allowed to leave one location says nothing of another.
        let moved = before
            .as_ref()
            .filter(|before| before.value.location != *location || site.host().is_some());
        let mut transaction = match moved {
            Some(before) => without(home, &before.value).await?,
            None => Transaction::new(),
        };
        transaction.expect::<Site>(name, before.map(|own| own.version)).put(name, &site);
        if let Some(mode) = options.get("mode").map(|own| mode_named(own)).transpose()? {
            Entry::new(home.user(), name, format!("set mode {mode}"), None)
                .put(home.catalog(), transaction.put(name, &mode))
                .await?;
        }
        home.catalog().commit(transaction).await?;
        Ok(format!("create {name}, with {}", site.tables_in_words()))
    }

    /// The site that has a policy's first table.
    async fn site_of(&self, home: &Home, expression: &Expression) -> Result<Site> {
        let (path, _) = &expression.tables[0];
        let table = path.name.as_deref().unwrap_or_default();
        match &path.within {
            Some(site) => Site::named(home, site).await,
            None => Site::with_table(home, table).await?.ok_or_else(|| {
                Error::Refused(format!("no site has a table {table}; see SHOW TABLES"))
            }),
        }
    }

    /// The site that has a policy. Names are unique within a catalog, but two hosts may have the same.
    async fn site_with(
        &self,
        home: &Home,
        site: Option<&str>,
        policy: &str,
    ) -> Result<Option<(Site, Policy)>> {
        let mut found = Vec::new();
        for own in Site::all(home)
            .await?
            .into_iter()
            .filter(|own| site.is_none_or(|site| own.name == site))
        {
            match self.keeper(home, &own, None).book().await {
                Ok(book) => {
                    let named = book.policies.into_iter().find(|own| own.name == policy);
                    found.extend(named.map(|policy| (own, policy)));
                }
                // An officer need not have a grant at other sites.
                Err(Error::Denied(_)) if site.is_none() => {}
                Err(error) => return Err(error),
            }
        }
        if let [(one, _), (other, _), ..] = &found[..] {
            let (one, other) = (&one.name, &other.name);
            return Err(Error::Refused(format!(
                "{one} and {other} both have a policy {policy}; say which, as in {one}.{policy}"
            )));
        }
        Ok(found.pop())
    }
}

impl Site {
    fn tables_in_words(&self) -> String {
        format!("{} table{}", self.tables.len(), if self.tables.len() == 1 { "" } else { "s" })
    }
}

async fn backing(
    home: &Home,
    Declaration { kind, address, options, .. }: &Declaration,
) -> Result<Backing> {
    let is_postgres = address.starts_with("postgres://") || address.starts_with("postgresql://");
    let kind = kind.as_deref().unwrap_or(if is_postgres { "postgres" } else { "files" });
    let (backing, known) = match kind {
        "files" => {
            let (folder, mut options) = (home.locate(address).await?, options.clone());
            options.remove("mode");
            Home::check_file_options(&options)?;
            return match folder.path() {
                Some(path) if !path.is_dir() => {
                    Err(Error::Refused(format!("there is no folder {folder}")))
                }
                _ => Ok(Backing::Files { url: folder.url().to_owned(), options }),
            };
        }
        "host" => (Backing::Host { address: address.clone(), name: String::new() }, &[][..]),
        "postgres" | "postgresql" => {
            let pushes_down =
                match options.get("pushdown").map(|own| own.to_ascii_lowercase()).as_deref() {
                    None | Some("on" | "true") => true,
                    Some("off" | "false") => false,
                    Some(other) => {
                        return Err(Error::Syntax(format!("pushdown is on or off, not {other}")));
                    }
                };
            let schema = options.get("schema").map_or("public", String::as_str).to_owned();
            (
                Backing::Postgres { url: address.clone(), schema, pushes_down },
                &["mode", "pushdown", "schema"][..],
            )
        }
        _ => {
            return Err(Error::Syntax(format!(
                "a site is USING files, postgres or host, not {kind}"
            )));
        }
    };
    match options.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) if known.is_empty() => Err(Error::Syntax(format!(
            "there is no option {key} here; a site's host has its options"
        ))),
        Some(key) => {
            Err(Error::Syntax(format!("there is no option {key}; there are {}", known.join(", "))))
        }
        None => Ok(backing),
    }
}

/// What takes a site out of the catalog, and records that its policies go with it.
async fn without(home: &Home, Site { name, .. }: &Site) -> Result<Transaction> {
    let mut transaction = Transaction::new();
    transaction.delete::<Site>(name).delete::<Mode>(name);
    for policy in Book::of(home.catalog(), name).await?.policies {
        transaction.delete::<Policy>(&policy.name);
        Entry::new(home.user(), name, "drop", Some(policy))
            .put(home.catalog(), &mut transaction)
            .await?;
    }
    Ok(transaction)
}

/// A location that is mistyped after `DISABLE FOR` would leave the policy in force with no word said.
async fn warn_of_strangers(home: &Home, policy: &Policy, change: &Change) -> Result<()> {
    let Change::Switch { is_on: false, locations: Locations::Only(names), .. } = change else {
        return Ok(());
    };
    let sites = Site::all(home).await?;
    let is_known = |name: &String| {
        sites.iter().any(|own| own.location == *name)
            || matches!(&policy.to, Locations::Only(own) if own.contains(name))
    };
    for name in names.iter().filter(|name| !is_known(name)) {
        let Policy { site, name: policy, .. } = policy;
        home.warn(&format!(
            "no site is at {name}; {site}.{policy} stays as it is for all other locations"
        ));
    }
    Ok(())
}
