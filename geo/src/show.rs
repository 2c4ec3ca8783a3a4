//! `SHOW SITES`, `SHOW POLICIES` and `system.policy_changes`.

use futures::future::join_all;
use propnet_sql::Output;
use propnet_sql::part::{Home, texts, times};

use crate::policy::{Entry, Policy};
use crate::site::{Backing, Site};
use crate::{Result, Sites};

impl Sites {
    pub(crate) async fn show_sites(&self, home: &Home) -> Result<Output> {
        let all = Site::all(home).await?;
        let books = join_all(
            all.iter().map(|site| async move { self.keeper(home, site, None).book().await }),
        )
        .await;
        let backings = all.iter().map(|site| match &site.backing {
            Backing::Files { url, .. } => ("files", url.trim_start_matches("file://")),
            Backing::Postgres { url, .. } => ("postgres", url.as_str()),
            Backing::Host { address, .. } => ("host", address.as_str()),
        });
        Output::of_columns([
            ("name", texts(all.iter().map(|site| Some(&site.name)))),
            ("location", texts(all.iter().map(|site| Some(&site.location)))),
            ("kind", texts(backings.clone().map(|(kind, _)| Some(kind)))),
            ("source", texts(backings.map(|(_, source)| Some(source)))),
            (
                "mode",
                texts(books.into_iter().map(|book| Some(heard(home, book)?.mode.to_string()))),
            ),
            ("tables", texts(all.iter().map(|site| Some(site.tables.join(", "))))),
        ])
    }

    pub(crate) async fn show_policies(&self, home: &Home) -> Result<Output> {
        let sites = Site::all(home).await?;
        let books = join_all(
            sites.iter().map(|site| async move { self.keeper(home, site, None).book().await }),
        )
        .await;
        let all = Vec::from_iter(
            books.into_iter().filter_map(|book| heard(home, book)).flat_map(|book| book.policies),
        );
        Output::of_columns([
            ("name", texts(all.iter().map(|own| Some(&own.name)))),
            ("site", texts(all.iter().map(|own| Some(&own.site)))),
            ("state", texts(all.iter().map(|own| Some(own.state())))),
            ("expression", texts(all.iter().map(|own| Some(&own.text)))),
            ("comment", texts(all.iter().map(|own| own.comment.as_ref()))),
        ])
    }

    /// Those in this catalog, also of sites that have been dropped, and those that hosts keep.
    pub(crate) async fn policy_changes(&self, home: &Home) -> Result<Output> {
        let (sites, mut all) = (Site::all(home).await?, Entry::all(home.catalog()).await?);
        let hosted = sites.iter().filter(|site| site.host().is_some());
        let more = join_all(
            hosted.map(|site| async move { self.keeper(home, site, None).changes().await }),
        )
        .await;
        all.extend(more.into_iter().filter_map(|own| heard(home, own)).flatten());
        all.sort_by_key(|own| own.micros);
        let policies = || all.iter().map(|own| own.policy.as_ref());
        Output::of_columns([
            ("time", times(all.iter().map(|own| Some(own.micros)))),
            ("who", texts(all.iter().map(|own| Some(&own.who)))),
            ("site", texts(all.iter().map(|own| Some(&own.site)))),
            ("action", texts(all.iter().map(|own| Some(&own.action)))),
            ("policy", texts(policies().map(|own| own.map(|own| &own.name)))),
            ("state", texts(policies().map(|own| own.map(Policy::state)))),
            ("expression", texts(policies().map(|own| own.map(|own| &own.text)))),
            ("comment", texts(policies().map(|own| own?.comment.as_ref()))),
        ])
    }
}

/// A listing goes on without a site that does not answer, and says so.
fn heard<T>(home: &Home, answer: Result<T>) -> Option<T> {
    answer.inspect_err(|error| home.warn(&format!("this leaves a site out: {error}"))).ok()
}
