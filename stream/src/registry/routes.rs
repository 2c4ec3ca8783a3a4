//! What our own registry answers to each request of Confluent's protocol.

use std::collections::HashMap;

use axum::http::Method;
use bytes::Bytes;
use serde_json::{Value, json};

use super::own::KINDS;
use super::refusal::{Answer, Refusal};
use super::schemas::{Body, Edition, Subject};
use super::{SchemaId, Schemas};

pub(super) struct Call {
    pub method: Method,
    /// The segments of its path, decoded.
    pub path: Vec<String>,
    pub query: HashMap<String, String>,
    pub body: Bytes,
}

impl Call {
    pub fn segments(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }

    /// The subject that it is about, if it says.
    pub fn subject(&self) -> Option<&str> {
        match self.segments()[..] {
            ["subjects" | "config" | "mode", subject, ..]
            | ["compatibility", "subjects", subject, ..] => Some(subject),
            _ => self.query.get("subject").map(String::as_str),
        }
    }

    pub fn schema(&self) -> Answer<Body> {
        serde_json::from_slice(&self.body)
            .map_err(|error| Refusal::invalid(format!("the request is malformed: {error}")))
    }

    /// Python's client writes `True`.
    fn flag(&self, name: &str) -> bool {
        self.query.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The part of a list that it asks for.
    fn page(&self, all: impl IntoIterator<Item = Value>) -> Value {
        let [offset, limit] = ["offset", "limit"]
            .map(|name| self.query.get(name).and_then(|number| number.parse().ok()));
        all.into_iter().skip(offset.unwrap_or(0)).take(limit.unwrap_or(usize::MAX)).collect()
    }
}

impl Schemas {
    pub(super) async fn answer(&self, call: &Call) -> Answer {
        match (call.method.as_str(), &call.segments()[..]) {
            ("GET", ["subjects"]) => {
                let mut names =
                    Vec::from_iter(self.editions(call).await?.into_iter().map(|(name, _)| name));
                names.dedup();
                Ok(call.page(names.into_iter().map(Value::from)))
            }
            (_, ["subjects", name, rest @ ..]) => self.answer_on_subject(call, name, rest).await,
            ("GET", ["schemas", rest @ ..]) => self.answer_on_schemas(call, rest).await,
            ("POST", ["compatibility", "subjects", name, "versions", version @ ..])
                if version.len() < 2 =>
            {
                let (body, subject) = (call.schema()?, self.subject(name).await?);
                self.validate(&body).await?;
                let earlier = match version {
                    [] | ["latest"] => subject.live().collect(),
                    _ => vec![edition(&subject, name, version[0], false)?],
                };
                let misfit = self
                    .misfit(
                        name,
                        &body,
                        &earlier[if version.is_empty() {
                            0
                        } else {
                            earlier.len().saturating_sub(1)
                        }..],
                    )
                    .await?;
                Ok(json!({ "is_compatible": misfit.is_none(), "messages": Vec::from_iter(misfit) }))
            }
            (_, ["config"]) => self.answer_on_level(call, "").await,
            (_, ["config", name]) => self.answer_on_level(call, name).await,
            ("GET", ["mode"] | ["mode", _]) => Ok(json!({ "mode": "READWRITE" })),
            ("GET", ["contexts"]) => Ok(json!(["."])),
            ("GET", ["associations", ..]) => Ok(json!([])),
            _ => Err(unknown()),
        }
    }

    async fn answer_on_subject(&self, call: &Call, name: &str, rest: &[&str]) -> Answer {
        let (subject, with_deleted) = (self.subject(name).await?, call.flag("deleted"));
        let shown = Vec::from_iter(subject.0.iter().filter(|own| with_deleted || !own.is_deleted));
        match (call.method.as_str(), rest) {
            ("POST", ["versions"]) => {
                self.described(name, self.register(name, &call.schema()?).await?).await
            }
            ("DELETE", []) => Ok(json!(self.delete(name, None, call.flag("permanent")).await?)),
            ("DELETE", ["versions", version]) => {
                let Edition { version, .. } =
                    edition(&subject, name, version, *version != "latest")?;
                self.delete(name, Some(version), call.flag("permanent"))
                    .await
                    .map(|_| json!(version))
            }
            _ if shown.is_empty() => Err(Refusal::no_subject(name)),
            ("POST", []) => {
                self.described(name, self.look_up(&subject, &call.schema()?, with_deleted).await?)
                    .await
            }
            ("GET", ["versions"]) => Ok(call.page(shown.iter().map(|own| json!(own.version)))),
            ("GET", ["versions", version, more @ ..]) => {
                let edition = edition(&subject, name, version, with_deleted)?;
                match more {
                    [] => self.described(name, edition).await,
                    ["schema"] => Ok(bare(&self.described(name, edition).await?)),
                    ["referencedby"] => {
                        let mut ids = Vec::new();
                        for (_, Edition { id, .. }) in self.editions(call).await? {
                            let references = self
                                .find(SchemaId::Number(id))
                                .await?
                                .into_iter()
                                .flat_map(|found| found.body.references);
                            ids.extend(
                                references
                                    .filter(|own| {
                                        own.subject == name && own.version == edition.version
                                    })
                                    .map(|_| json!(id)),
                            );
                        }
                        Ok(call.page(ids))
                    }
                    _ => Err(unknown()),
                }
            }
            _ => Err(unknown()),
        }
    }

    async fn answer_on_schemas(&self, call: &Call, rest: &[&str]) -> Answer {
        let (id, more) = match rest {
            ["types"] => return Ok(json!(KINDS)),
            ["ids", number, more @ ..] => (number.parse().ok().map(SchemaId::Number), more),
            ["guids", guid, more @ ..] => (guid.parse().ok().map(SchemaId::Guid), more),
            [] => {
                let (editions, mut all) = (self.editions(call).await?, Vec::new());
                for (at, (name, edition)) in editions.iter().enumerate() {
                    if !call.flag("latestOnly")
                        || editions.get(at + 1).is_none_or(|(next, _)| next != name)
                    {
                        all.push(self.described(name, *edition).await?);
                    }
                }
                return Ok(call.page(all));
            }
            _ => return Err(unknown()),
        };
        let found =
            self.find(id.ok_or_else(Refusal::no_schema)?).await?.ok_or_else(Refusal::no_schema)?;
        let uses = async || {
            Ok::<_, Refusal>(
                self.editions(call).await?.into_iter().filter(|(_, own)| Some(own.id) == found.id),
            )
        };
        match more {
            [] => Ok(json!(found)),
            ["schema"] => Ok(bare(&json!(found))),
            ["subjects"] => Ok(call.page(uses().await?.map(|(name, _)| json!(name)))),
            ["versions"] => Ok(call.page(
                uses().await?.map(|(name, own)| json!({ "subject": name, "version": own.version })),
            )),
            _ => Err(unknown()),
        }
    }

    async fn answer_on_level(&self, call: &Call, name: &str) -> Answer {
        let level = match name.is_empty() || call.flag("defaultToGlobal") {
            true => Ok(self.level_or_default(name).await?),
            false => self.level(name).await?.ok_or_else(|| {
                Refusal::new(
                    40408,
                    format!(
                        "Subject '{name}' does not have subject-level compatibility configured"
                    ),
                )
            }),
        };
        match call.method {
            Method::GET => Ok(json!({ "compatibilityLevel": level? })),
            Method::DELETE => self
                .set_level(name, None)
                .await
                .and(level)
                .map(|level| json!({ "compatibilityLevel": level })),
            Method::PUT => {
                let body = serde_json::from_slice::<Value>(&call.body).unwrap_or_default();
                let level = body["compatibility"]
                    .as_str()
                    .or(body["compatibilityLevel"].as_str())
                    .unwrap_or_default()
                    .to_ascii_uppercase();
                self.set_level(name, Some(&level)).await.map(|()| json!({ "compatibility": level }))
            }
            _ => Err(unknown()),
        }
    }

    /// The versions of all subjects that a call asks for.
    async fn editions(&self, call: &Call) -> Answer<Vec<(String, Edition)>> {
        let prefix =
            call.query.get("subjectPrefix").map_or("", |prefix| prefix.trim_start_matches(":*:"));
        let subjects =
            self.kept_subjects().await?.into_iter().filter(|(name, _)| name.starts_with(prefix));
        let all = subjects
            .flat_map(|(name, subject)| subject.0.into_iter().map(move |own| (name.clone(), own)));
        Ok(all.filter(|(_, own)| call.flag("deleted") || !own.is_deleted).collect())
    }

    async fn described(&self, name: &str, edition: Edition) -> Answer {
        let mut described =
            json!(self.find(SchemaId::Number(edition.id)).await?.ok_or_else(Refusal::no_schema)?);
        (described["subject"], described["version"]) = (name.into(), edition.version.into());
        Ok(described)
    }
}

fn edition(subject: &Subject, name: &str, version: &str, with_deleted: bool) -> Answer<Edition> {
    let mut shown = subject.0.iter().filter(|own| with_deleted || !own.is_deleted);
    let found = match (version, version.parse::<i32>()) {
        _ if shown.clone().next().is_none() => return Err(Refusal::no_subject(name)),
        ("latest" | "-1", _) => shown.next_back(),
        (_, Ok(number @ 1..)) => shown.find(|own| own.version == i64::from(number)),
        _ => {
            return Err(Refusal::new(
                42202,
                format!("The specified version '{version}' is not a valid version id"),
            ));
        }
    };
    found.copied().ok_or_else(|| Refusal::new(40402, format!("Version {version} not found.")))
}

/// A schema's own text, as JSON if it is that.
fn bare(described: &Value) -> Value {
    serde_json::from_str(described["schema"].as_str().unwrap_or_default())
        .unwrap_or_else(|_| described["schema"].clone())
}

fn unknown() -> Refusal {
    Refusal::new(404, "HTTP 404 Not Found")
}
