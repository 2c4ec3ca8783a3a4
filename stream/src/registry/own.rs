//! Registering in our own registry, and its rules of compatibility.

use propnet_catalog::{Record, Transaction, Version};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::refusal::{Answer, Refusal};
use super::schemas::{Body, Edition, Registered, Subject};
use super::{SchemaId, Schemas};
use crate::avro::first_misfit;

const LEVELS: [&str; 7] = [
    "NONE",
    "BACKWARD",
    "BACKWARD_TRANSITIVE",
    "FORWARD",
    "FORWARD_TRANSITIVE",
    "FULL",
    "FULL_TRANSITIVE",
];
pub(super) const KINDS: [&str; 3] = ["AVRO", "JSON", "PROTOBUF"];

/// How a subject's versions must fit each other. The one with no name is for all that have none.
#[derive(Serialize, Deserialize)]
struct Level(String);

impl Record for Level {
    const KIND: &str = "compatibility level";
}

impl Body {
    /// It is the same for two that differ only in space, or in the order of an object's keys.
    fn guid(&self) -> Uuid {
        let mut canonical = json!(self);
        canonical["schema"] =
            serde_json::from_str(&self.schema).unwrap_or_else(|_| json!(self.schema));
        canonical.sort_all_objects();
        Uuid::new_v5(&Uuid::NAMESPACE_OID, canonical.to_string().as_bytes())
    }
}

impl Schemas {
    /// Makes a schema a subject's next version, unless it is one already.
    pub(super) async fn register(&self, name: &str, body: &Body) -> Answer<Edition> {
        self.validate(body).await?;
        let guid = body.guid();
        loop {
            let (mut subject, version) = self.stored(name).await?;
            let known = self.find(SchemaId::Guid(guid)).await?.and_then(|known| known.id);
            if let Some(edition) = subject.live().find(|own| Some(own.id) == known) {
                return Ok(edition);
            } else if let Some(misfit) =
                self.misfit(name, body, &Vec::from_iter(subject.live())).await?
            {
                return Err(Refusal::new(
                    409,
                    format!(
                        "Schema being registered is incompatible with an earlier schema for subject \"{name}\": {misfit}"
                    ),
                ));
            }
            let mut transaction = Transaction::new();
            let id = match known {
                Some(id) => id,
                None => {
                    let id = self.home.catalog().reserve("schema", 1).await? as u32;
                    transaction.expect::<Registered>(&self.key(SchemaId::Guid(guid)), None);
                    self.keep(
                        &Registered { id: Some(id), guid: Some(guid), body: body.clone() },
                        &mut transaction,
                    );
                    id
                }
            };
            let edition = Edition {
                version: subject.0.last().map_or(1, |last| last.version + 1),
                id,
                is_deleted: false,
            };
            subject.0.push(edition);
            if self.store(name, &subject, version, transaction).await? {
                return Ok(edition);
            }
        }
    }

    /// The version of a subject that is this schema.
    pub(super) async fn look_up(
        &self,
        subject: &Subject,
        body: &Body,
        with_deleted: bool,
    ) -> Answer<Edition> {
        let id = self.find(SchemaId::Guid(body.guid())).await?.and_then(|known| known.id);
        let found =
            subject.0.iter().rfind(|own| Some(own.id) == id && (with_deleted || !own.is_deleted));
        found.copied().ok_or_else(Refusal::no_schema)
    }

    /// Deletes one of a subject's versions, or all, and gives their numbers. Their schemas keep their ids,
    /// since records may have them.
    pub(super) async fn delete(
        &self,
        name: &str,
        only: Option<i64>,
        for_good: bool,
    ) -> Answer<Vec<i64>> {
        loop {
            let (mut subject, version) = self.stored(name).await?;
            let is_meant = |own: &Edition| only.is_none_or(|only| only == own.version);
            let (deleted, live): (Vec<Edition>, Vec<_>) =
                subject.0.iter().filter(|own| is_meant(own)).partition(|own| own.is_deleted);
            let (code, cause) = match (for_good, live.is_empty(), only) {
                _ if subject.0.is_empty() => return Err(Refusal::no_subject(name)),
                (true, false, _) => {
                    (if only.is_some() { 40407 } else { 40405 }, "has to be soft deleted first")
                }
                (false, true, _) => (
                    if only.is_some() { 40406 } else { 40404 },
                    "was soft deleted; set permanent=true to delete it for good",
                ),
                _ => (0, ""),
            };
            if code > 0 {
                return Err(Refusal::new(code, format!("Subject '{name}' or its version {cause}")));
            }
            subject.0.iter_mut().filter(|own| is_meant(own)).for_each(|own| own.is_deleted = true);
            subject.0.retain(|own| !(for_good && is_meant(own)));
            if self.store(name, &subject, version, Transaction::new()).await? {
                return Ok(if for_good { deleted } else { live }
                    .iter()
                    .map(|own| own.version)
                    .collect());
            }
        }
    }

    /// What keeps a schema from following some versions of a subject, by that subject's level. Only Avro is checked.
    pub(super) async fn misfit(
        &self,
        name: &str,
        body: &Body,
        earlier: &[Edition],
    ) -> Answer<Option<String>> {
        let level = self.level_or_default(name).await?;
        let count = if level == "NONE" {
            0
        } else if level.ends_with("TRANSITIVE") {
            earlier.len()
        } else {
            1
        };
        for Edition { version, id, .. } in earlier.iter().rev().take(count) {
            let old = self.find(SchemaId::Number(*id)).await?.ok_or_else(Refusal::no_schema)?.body;
            if old.kind != body.kind {
                return Ok(Some(format!("version {version} is {}", old.kind)));
            }
            let (Ok(old), Ok(new)) = (self.avro(&old).await?, self.avro(body).await?) else {
                continue;
            };
            let backward = first_misfit(&new, &old).filter(|_| !level.starts_with("FORWARD"));
            let forward = first_misfit(&old, &new).filter(|_| !level.starts_with("BACKWARD"));
            let backward = backward.map(|misfit| {
                format!("it cannot read version {version}, as {level} demands: {misfit}")
            });
            if let Some(misfit) = backward.or(forward.map(|misfit| {
                format!("version {version} cannot read it, as {level} demands: {misfit}")
            })) {
                return Ok(Some(misfit));
            }
        }
        Ok(None)
    }

    pub(super) async fn validate(&self, body: &Body) -> Answer<()> {
        match &*body.kind {
            "AVRO" => self.avro(body).await?.map(drop).map_err(Refusal::invalid),
            "JSON" => {
                serde_json::from_str::<Value>(&body.schema).map(drop).map_err(Refusal::invalid)
            }
            kind if KINDS.contains(&kind) => Ok(()),
            kind => Err(Refusal::invalid(format!("there is no schemaType {kind}"))),
        }
    }

    pub(super) async fn level(&self, subject: &str) -> Answer<Option<String>> {
        Ok(self.home.catalog().get::<Level>(subject).await?.map(|stored| stored.value.0))
    }

    pub(super) async fn level_or_default(&self, subject: &str) -> Answer<String> {
        Ok(self
            .level(subject)
            .await?
            .or(self.level("").await?)
            .unwrap_or_else(|| "BACKWARD".to_owned()))
    }

    pub(super) async fn set_level(&self, subject: &str, level: Option<&str>) -> Answer<()> {
        let mut transaction = Transaction::new();
        match level {
            Some(level) if LEVELS.contains(&level) => {
                transaction.put(subject, &Level(level.to_owned()))
            }
            Some(_) => {
                return Err(Refusal::new(
                    42203,
                    format!("Invalid compatibility level. Valid values are {}", LEVELS.join(", ")),
                ));
            }
            None => transaction.delete::<Level>(subject),
        };
        Ok(self.home.catalog().commit(transaction).await.map(drop)?)
    }

    async fn stored(&self, name: &str) -> Answer<(Subject, Option<Version>)> {
        let stored = self.home.catalog().get::<Subject>(&format!("{}{name}", self.scope)).await?;
        Ok(stored.map(|stored| (stored.value, Some(stored.version))).unwrap_or_default())
    }

    /// It is false if another request has come first.
    async fn store(
        &self,
        name: &str,
        subject: &Subject,
        version: Option<Version>,
        mut transaction: Transaction,
    ) -> Answer<bool> {
        let key = format!("{}{name}", self.scope);
        transaction.expect::<Subject>(&key, version).put(&key, subject);
        match self.home.catalog().commit(transaction).await {
            Err(propnet_catalog::Error::Conflict) => Ok(false),
            outcome => Ok(outcome.map(|_| true)?),
        }
    }
}

impl Subject {
    pub(super) fn live(&self) -> impl DoubleEndedIterator<Item = Edition> {
        self.0.iter().filter(|own| !own.is_deleted).copied()
    }
}
