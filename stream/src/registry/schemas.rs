//! The schemas of one registry. The catalog holds our own, and a copy of what has been read from any
//! other, which serves while that is down.

use std::collections::HashSet;
use std::fmt;

use futures::{StreamExt, TryStreamExt, stream};
use propnet_catalog::{Record, Transaction};
use propnet_sql::Error;
use propnet_sql::part::{Connection, Home};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::upstream::{Upstream, segment};
use crate::Result;
use crate::avro::Schema;
use crate::kafka::Address;
use crate::settings::Options;

const MAX_REFERENCES: usize = 1000;
const CONCURRENT_REQUESTS: usize = 8;

#[derive(Clone)]
pub(crate) struct Schemas {
    pub(super) home: Home,
    /// What the keys of its records start with.
    pub(super) scope: String,
    pub(super) upstream: Option<Upstream>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SchemaId {
    Number(u32),
    Guid(Uuid),
}

/// A schema as it is registered, in the protocol's own words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Body {
    pub schema: String,
    #[serde(rename = "schemaType", default = "avro", deserialize_with = "kind")]
    pub kind: String,
    #[serde(default, deserialize_with = "references", skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Reference>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub metadata: Value,
    #[serde(rename = "ruleSet", default, skip_serializing_if = "Value::is_null")]
    pub rules: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Reference {
    pub name: String,
    pub subject: String,
    pub version: i64,
}

/// It is kept under each of its ids.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Registered {
    pub id: Option<u32>,
    pub guid: Option<Uuid>,
    #[serde(flatten)]
    pub body: Body,
}

impl Record for Registered {
    const KIND: &str = "schema";
}

/// A subject's versions, the oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Subject(pub Vec<Edition>);

impl Record for Subject {
    const KIND: &str = "subject";
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edition {
    pub version: i64,
    pub id: u32,
    pub is_deleted: bool,
}

impl Subject {
    /// The ids of its schemas. The last is the one to read with.
    pub fn ids(&self) -> Vec<u32> {
        let mut all = self.0.clone();
        all.sort_by_key(|edition| !edition.is_deleted);
        all.iter().map(|edition| edition.id).collect()
    }
}

impl Schemas {
    pub fn own(home: &Home) -> Self {
        Self { home: home.clone(), scope: "own/".to_owned(), upstream: None }
    }

    /// Those of a connection's registry, or else our own.
    pub fn of(home: &Home, connection: &(String, Connection)) -> Result<Self> {
        let Some(upstream) = Upstream::of(connection)? else { return Ok(Self::own(home)) };
        let place = upstream.url.rsplit(['@']).next().unwrap_or_default();
        let scope = format!("{}/", Uuid::new_v5(&Uuid::NAMESPACE_URL, place.as_bytes()).simple());
        Ok(Self { home: home.clone(), scope, upstream: Some(upstream) })
    }

    /// Those that a stream with some options reads a topic by, and its subject among them.
    pub async fn of_topic(
        home: &Home,
        address: &Address,
        options: &Options,
    ) -> Result<(Self, String)> {
        let schemas = match options.contains_key("registry") || address.connection.is_empty() {
            true => Self::own(home),
            false => Self::of(home, &address.connection(home).await?)?,
        };
        let subject = options.get("subject").cloned();
        Ok((schemas, subject.unwrap_or_else(|| format!("{}-value", address.topic))))
    }

    pub async fn find(&self, id: SchemaId) -> Result<Option<Registered>> {
        let kept =
            self.home.catalog().get::<Registered>(&self.key(id)).await?.map(|stored| stored.value);
        let Some(upstream) = &self.upstream else { return Ok(kept) };
        let (path, number, guid) = match id {
            SchemaId::Number(number) => (format!("/schemas/ids/{number}"), Some(number), None),
            SchemaId::Guid(guid) => (
                format!("/schemas/guids/{guid}"),
                kept.as_ref().and_then(|kept| kept.id),
                Some(guid),
            ),
        };
        match upstream.get::<Registered>(&path).await {
            Ok(Some(found)) => {
                let (found, mut transaction) = (
                    Registered { id: number.or(found.id), guid: guid.or(found.guid), ..found },
                    Transaction::new(),
                );
                if kept.is_none_or(|kept| kept.body != found.body) {
                    self.keep(&found, &mut transaction);
                    self.home.catalog().commit(transaction).await?;
                }
                Ok(Some(found))
            }
            Err(error) if kept.is_none() => Err(error),
            _ => Ok(kept),
        }
    }

    /// The names of the subjects that have a version.
    pub async fn subjects(&self) -> Result<Vec<String>> {
        match &self.upstream {
            Some(upstream) => Ok(upstream.get("/subjects").await?.unwrap_or_default()),
            None => Ok(self
                .kept_subjects()
                .await?
                .into_iter()
                .filter(|(_, own)| own.0.iter().any(|one| !one.is_deleted))
                .map(|(name, _)| name)
                .collect()),
        }
    }

    pub(super) async fn kept_subjects(&self) -> Result<Vec<(String, Subject)>> {
        let all = self.home.catalog().list::<Subject>(&self.scope).await?.into_iter();
        Ok(all.map(|stored| (stored.key[self.scope.len()..].to_owned(), stored.value)).collect())
    }

    pub async fn subject(&self, name: &str) -> Result<Subject> {
        let key = format!("{}{name}", self.scope);
        let kept = self.home.catalog().get::<Subject>(&key).await?.map(|stored| stored.value);
        let Some(upstream) = &self.upstream else { return Ok(kept.unwrap_or_default()) };
        let (versions, kept) = match (fetch_versions(upstream, name).await, kept) {
            (Err(error), Some(kept)) => {
                self.home.warn(&format!("the schemas of {name} are as they were last seen, since there is no answer from {error}"));
                return Ok(kept);
            }
            (versions, kept) => (versions?, kept.unwrap_or_default()),
        };
        let (mut subject, mut transaction) = (kept.clone(), Transaction::new());
        // Records may still have the versions that have been deleted.
        subject.0.retain(|own| versions.iter().all(|(version, _)| *version != own.version));
        subject.0.iter_mut().for_each(|own| own.is_deleted = true);
        for (version, registered) in versions {
            subject.0.extend(registered.id.map(|id| Edition { version, id, is_deleted: false }));
            self.keep(&registered, &mut transaction);
        }
        if subject != kept {
            transaction.put(&key, &subject);
            self.home.catalog().commit(transaction).await?;
        }
        Ok(subject)
    }

    /// An Avro schema with all that it refers to, or what is wrong with it.
    pub async fn avro(&self, body: &Body) -> Result<std::result::Result<Schema, String>> {
        if body.kind != "AVRO" {
            return Ok(Err(format!("it is {}, and not AVRO", body.kind)));
        }
        // Each text comes after those that it refers to.
        let (mut texts, mut seen, mut open) = (Vec::new(), HashSet::new(), vec![body.clone()]);
        while let Some(mut body) = open.pop() {
            let Some(Reference { subject, version, .. }) = body.references.pop() else {
                texts.push(body.schema);
                continue;
            };
            open.push(body);
            let editions = self.subject(&subject).await?.0;
            let edition = if version == -1 {
                editions.last()
            } else {
                editions.iter().find(|own| own.version == version)
            };
            let missing = || {
                Ok(Err(format!("it refers to version {version} of {subject}, which is not there")))
            };
            let Some(&Edition { id, .. }) = edition else { return missing() };
            if seen.len() > MAX_REFERENCES {
                return Ok(Err("it refers to over 1,000 others".to_owned()));
            } else if seen.insert(id) {
                let Some(found) = self.find(SchemaId::Number(id)).await? else { return missing() };
                open.push(found.body);
            }
        }
        Ok(Schema::parse(texts.iter().map(String::as_str)))
    }

    pub(super) fn keep(&self, registered: &Registered, transaction: &mut Transaction) {
        for id in registered
            .id
            .map(SchemaId::Number)
            .into_iter()
            .chain(registered.guid.map(SchemaId::Guid))
        {
            transaction.put(&self.key(id), registered);
        }
    }

    pub(super) fn key(&self, id: SchemaId) -> String {
        format!("{}{id}", self.scope)
    }
}

async fn fetch_versions(upstream: &Upstream, subject: &str) -> Result<Vec<(i64, Registered)>> {
    let path = &format!("/subjects/{}/versions", segment(subject));
    let each = upstream.get::<Vec<i64>>(path).await?.unwrap_or_default().into_iter().map(
        |version| async move {
            Ok::<_, Error>(
                upstream.get(&format!("{path}/{version}")).await?.map(|found| (version, found)),
            )
        },
    );
    let all: Vec<_> = stream::iter(each).buffered(CONCURRENT_REQUESTS).try_collect().await?;
    Ok(all.into_iter().flatten().collect())
}

fn avro() -> String {
    "AVRO".to_owned()
}

fn kind<'de, D: serde::Deserializer<'de>>(json: D) -> std::result::Result<String, D::Error> {
    Ok(Option::<String>::deserialize(json)?.filter(|kind| !kind.is_empty()).unwrap_or_else(avro))
}

fn references<'de, D: serde::Deserializer<'de>>(
    json: D,
) -> std::result::Result<Vec<Reference>, D::Error> {
    Ok(Option::deserialize(json)?.unwrap_or_default())
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Guid(guid) => guid.fmt(f),
        }
    }
}
