//! A site whose rows this process can read, and whose policies are in its catalog.

use propnet_catalog::{Stored, Transaction};
use propnet_sql::Error;
use propnet_sql::part::Home;

use super::{Shape, Site, Store};
use crate::Result;
use crate::policy::{Book, Change, Entry, Expression, Policy};

#[derive(Clone, Debug)]
pub(crate) struct Own {
    pub home: Home,
    pub site: Site,
    pub store: Store,
}

impl Own {
    pub async fn open(home: &Home, site: Site) -> Result<Self> {
        Ok(Self { home: home.clone(), store: Store::of(home, &site).await?, site })
    }

    pub async fn book(&self) -> Result<Book> {
        Book::of(self.home.catalog(), &self.site.name).await
    }

    /// A table and the policies, as someone at a location may know them.
    pub async fn describe(
        &self,
        table: &str,
        asker: Option<&str>,
    ) -> Result<Option<(Shape, Book)>> {
        let shape = self
            .store
            .shape(&self.home, table)
            .await
            .map_err(|error| self.discreet(error, asker))?;
        let (Some(mut shape), book) = (shape, self.book().await?) else { return Ok(None) };
        if asker != Some(&self.site.location) {
            shape.censor(&book, asker);
        }
        Ok(Some((shape, book)))
    }

    /// An error of reading its tables, as someone at a location may know it.
    pub fn discreet(&self, error: Error, asker: Option<&str>) -> Error {
        crate::run::discreet(error, &self.site.location, asker)
    }

    /// Makes a change and records it, both or neither. Says what it has done.
    pub async fn change(&self, change: &Change, who: &str, asker: Option<&str>) -> Result<String> {
        let (catalog, site, mut transaction) =
            (self.home.catalog(), &self.site.name, Transaction::new());
        let (action, policy) = match change {
            Change::Mode(mode) => {
                transaction.put(site, mode);
                (format!("set mode {mode}"), None)
            }
            Change::Create { name, comment, text, replaces } => {
                let before = catalog.get::<Policy>(name).await?;
                if before.as_ref().is_some_and(|before| !replaces || before.value.site != *site) {
                    return Err(Error::Refused(format!(
                        "there is a policy {name} already; see ALTER POLICY"
                    )));
                }
                let policy =
                    Policy { comment: comment.clone(), ..self.policy(name, text, asker).await? };
                transaction
                    .expect::<Policy>(name, before.as_ref().map(|own| own.version))
                    .put(name, &policy);
                (if before.is_some() { "replace" } else { "create" }.to_owned(), Some(policy))
            }
            Change::Reword { name, comment, text } => {
                let before = self.existing(name, &mut transaction).await?;
                let policy = match text {
                    Some(text) => self.policy(name, text, asker).await?,
                    None => before.clone(),
                };
                let policy = Policy {
                    comment: comment.clone().or(before.comment),
                    enabled: before.enabled,
                    ..policy
                };
                transaction.put(name, &policy);
                ("alter".to_owned(), Some(policy))
            }
            Change::Switch { name, is_on, locations } => {
                let policy =
                    self.existing(name, &mut transaction).await?.switched(*is_on, locations);
                transaction.put(name, &policy);
                (if *is_on { "enable" } else { "disable" }.to_owned(), Some(policy))
            }
            Change::Drop { name } => {
                let policy = self.existing(name, &mut transaction).await?;
                transaction.delete::<Policy>(name);
                ("drop".to_owned(), Some(policy))
            }
        };
        let summary = format!("{action} {}", policy.as_ref().map_or(site, |policy| &policy.name));
        Entry::new(who, site, action, policy).put(catalog, &mut transaction).await?;
        Ok(catalog.commit(transaction).await.map(|_| summary)?)
    }

    pub async fn changes(&self) -> Result<Vec<Entry>> {
        let all = Entry::all(self.home.catalog()).await?.into_iter();
        Ok(all.filter(|entry| entry.site == self.site.name).collect())
    }

    /// One of its policies, which a transaction is to find unchanged.
    async fn existing(&self, name: &str, transaction: &mut Transaction) -> Result<Policy> {
        let found = self
            .home
            .catalog()
            .get::<Policy>(name)
            .await?
            .filter(|own| own.value.site == self.site.name);
        let Stored { value, version, .. } = found.ok_or_else(|| {
            Error::Refused(format!("there is no policy {name}; see SHOW POLICIES"))
        })?;
        transaction.expect::<Policy>(name, Some(version));
        Ok(value)
    }

    async fn policy(&self, name: &str, text: &str, asker: Option<&str>) -> Result<Policy> {
        let (expression, site, mut shapes) =
            (Expression::parse(text)?, &self.site.name, Vec::new());
        for (path, _) in &expression.tables {
            let table = path.name.as_deref().unwrap_or_default();
            let found = match path.within.as_ref().is_none_or(|own| own == site) {
                true => self.describe(table, asker).await?,
                false => None,
            };
            let missing = || {
                Error::Refused(format!(
                    "{site} has no table {table}, and all tables of a policy are at one site; see SHOW TABLES"
                ))
            };
            shapes.push(found.ok_or_else(missing)?.0);
        }
        expression.policy(name, site, &Vec::from_iter(&shapes), &self.home.state())
    }
}
