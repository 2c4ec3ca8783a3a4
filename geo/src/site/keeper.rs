//! Whoever keeps a site: this process, or a host.

use std::sync::Arc;

use propnet_net::Identity;
use propnet_sql::Error;
use propnet_sql::part::Home;
use serde::de::DeserializeOwned;

use super::{Backing, Line, Own, Shape, Site, SiteTable, at_site};
use crate::Result;
use crate::policy::{Book, Change, Entry};
use crate::protocol::{Greeting, Question, Request};

/// Its errors name the site.
pub(crate) struct Keeper<'a> {
    pub home: &'a Home,
    pub site: &'a Site,
    pub identity: Option<&'a Identity>,
    /// Where the one who asks is, by their own word. A host goes by the identity.
    pub asker: Option<&'a str>,
}

impl Keeper<'_> {
    pub async fn greet(&self) -> Result<Greeting> {
        self.ask(Question::Greeting, |own| async move { own.greeting(None).await }).await
    }

    pub async fn table(&self, name: &str) -> Result<Option<SiteTable>> {
        let found: Option<(Shape, Book)> = self
            .ask(Question::Table(name.to_owned()), |own| async move {
                own.describe(name, self.asker).await
            })
            .await?;
        Ok(found.map(|(shape, book)| SiteTable {
            site: Arc::new(self.site.clone()),
            shape: shape.into(),
            book: book.into(),
        }))
    }

    pub async fn book(&self) -> Result<Book> {
        self.ask(Question::Book, |own| async move { own.book().await }).await
    }

    pub async fn change(&self, change: Change) -> Result<String> {
        // Whoever can write to the catalog that has a site's policies is taken to be at that site.
        let (change, here) = (&change, Some(&*self.site.location));
        let make = |own: Own| async move { own.change(change, self.home.user(), here).await };
        self.ask(Question::Change(change.clone()), make).await
    }

    pub async fn changes(&self) -> Result<Vec<Entry>> {
        self.ask(Question::Changes, |own| async move { own.changes().await }).await
    }

    /// A connection to its host, if it has one.
    pub async fn line(&self) -> Result<Option<Line>> {
        let Backing::Host { address, .. } = &self.site.backing else { return Ok(None) };
        let identity = self.identity.ok_or_else(|| {
            Error::Denied(
                "its host answers only those with a certificate; give one with --identity"
                    .to_owned(),
            )
        });
        let line = async { Line::open(identity?, address).await };
        line.await.map(Some).map_err(|error| at_site(&self.site.name, error))
    }

    async fn ask<T: DeserializeOwned, F: Future<Output = Result<T>>>(
        &self,
        question: Question,
        here: impl FnOnce(Own) -> F,
    ) -> Result<T> {
        let answer = match self.line().await? {
            Some(mut line) => {
                line.ask(&Request::About { site: self.site.name.clone(), question }).await
            }
            None => async { here(Own::open(self.home, self.site.clone()).await?).await }.await,
        };
        answer.map_err(|error| at_site(&self.site.name, error))
    }
}

impl Own {
    pub async fn greeting(&self, host: Option<&str>) -> Result<Greeting> {
        let (host, location) = (host.map(str::to_owned), self.site.location.clone());
        Ok(Greeting { host, location, tables: self.store.tables(&self.home).await? })
    }
}
