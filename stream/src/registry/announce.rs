//! What a producer's schema says about its topic's table.

use propnet_sql::part::{Existing, Home, Kind, Stream};
use serde_json::Value;

use super::refusal::{Answer, Refusal};
use super::schemas::Body;
use super::{Registry, Schemas};
use crate::kafka::{Address, default_connection};
use crate::query;
use crate::settings::{Incompatible, Settings};

const PROPERTIES: [&str; 4] =
    ["propnet.connection", "propnet.topic", "propnet.table", "propnet.category"];

/// Where a subject belongs.
pub(super) struct Announcement {
    /// Its connection. It is empty while there is none to choose.
    pub connection: String,
    /// For the values of a topic: the name of its table, the definition that it has, and the one that it is to have.
    table: Option<(String, Option<Stream>, Stream)>,
}

impl Registry {
    /// A schema's properties go before the table that is there, and that before the settings.
    pub(super) async fn announcement(
        &self,
        subject: &str,
        body: Option<&Body>,
    ) -> Answer<Announcement> {
        let [connection, topic, table, category] = properties(body)?;
        if let Some(name) = &connection
            && !self.home.connections(Kind::Kafka).await?.iter().any(|(own, _)| own == name)
        {
            return Err(Refusal::invalid(format!(
                "propnet.connection is {name:?}, and there is no such kafka connection"
            )));
        }
        let of_values = subject.strip_suffix("-value");
        let topic = topic
            .as_deref()
            .or(of_values)
            .or(subject.strip_suffix("-key"))
            .filter(|topic| Address::is_topic(topic));
        let known = self.home.streams().await?.into_iter().find_map(|(name, stream)| {
            let own = Address::parse(&stream.url).ok()??;
            let is_it = topic.map_or_else(
                || stream.options.get("subject").is_some_and(|own| own == subject),
                |topic| topic == own.topic,
            ) && table.as_ref().is_none_or(|table| *table == name)
                && connection.as_ref().is_none_or(|connection| {
                    own.connection.is_empty() || *connection == own.connection
                });
            is_it.then_some((name, stream, own.connection))
        });
        let earlier = known
            .as_ref()
            .map(|(.., connection)| connection.clone())
            .filter(|name| !name.is_empty());
        let connection = connection
            .or(earlier)
            .or(self.connection.clone())
            .or(default_connection(&self.home).await?)
            .unwrap_or_default();
        let Some(topic) = topic.filter(|_| {
            !subject.ends_with("-key") && body.is_some_and(|body| body.kind != "PROTOBUF")
        }) else {
            return Ok(Announcement { connection, table: None });
        };

        let (name, before) = match known {
            Some((name, stream, _)) => (name, Some(stream)),
            None => (
                self.free_name(table.unwrap_or_else(|| self.table_name.replace("{topic}", topic)))
                    .await?,
                None,
            ),
        };
        let mut stream = before.clone().unwrap_or_default();
        stream.url =
            Address { connection: connection.clone(), topic: topic.to_owned() }.to_string();
        let category = category.or(self.category.clone().filter(|_| before.is_none()));
        stream.options.extend(category.map(|category| ("category".to_owned(), category)));
        stream
            .options
            .extend((of_values != Some(topic)).then(|| ("subject".to_owned(), subject.to_owned())));
        Settings::of_stream(&stream.options).map_err(Refusal::invalid)?;
        Ok(Announcement { connection, table: Some((name, before, stream)) })
    }

    async fn free_name(&self, name: String) -> Answer<String> {
        let taken = match self.home.stream(&name).await {
            _ if !(1..=255).contains(&name.len())
                || name.starts_with("system.")
                || name.contains(|one: char| one == '/' || one.is_control()) =>
            {
                return Err(Refusal::invalid(format!("a table cannot be named {name:?}")));
            }
            Ok(None) => return Ok(name),
            Ok(Some(other)) => format!("{name} is the stream of {}", other.url),
            Err(propnet_sql::Error::Refused(cause)) => cause,
            Err(error) => return Err(error.into()),
        };
        Err(Refusal::new(
            409,
            format!("{taken}; give the schema a property propnet.table with another name"),
        ))
    }
}

impl Announcement {
    /// Refuses a schema that would stop a query which says so, or says nothing while `usual` does.
    pub async fn check(&self, schemas: &Schemas, body: &Body, usual: Incompatible) -> Answer<()> {
        let Some((_, Some(before), stream)) = &self.table else { return Ok(()) };
        let Ok(writer) = schemas.avro(body).await? else { return Ok(()) };
        for (name, source, columns, answer) in
            query::readers(&schemas.home, &[&before.url, &stream.url]).await?
        {
            if answer.unwrap_or(usual) == Incompatible::Refuse
                && let Some(misfit) = source.misfit(&writer, &columns)
                && !source.knows(&writer).await?
            {
                return Err(Refusal::new(
                    409,
                    format!(
                        "Schema being registered is incompatible with the query {name}: {misfit}"
                    ),
                ));
            }
        }
        Ok(())
    }

    /// Makes or updates the table, once its schema is in a registry.
    pub async fn make_table(self, home: &Home, is_own: bool) -> Answer<()> {
        let Some((name, before, mut stream)) = self.table else { return Ok(()) };
        stream.options.remove("registry");
        stream.options.extend(is_own.then(|| ("registry".to_owned(), "own".to_owned())));
        if before.as_ref() != Some(&stream) {
            home.name_stream(
                &name,
                if before.is_some() { Existing::Replace } else { Existing::Keep },
                stream,
            )
            .await?;
        }
        Ok(())
    }
}

/// They stand at the top of the schema itself, or among the properties of its metadata.
fn properties(body: Option<&Body>) -> Answer<[Option<String>; 4]> {
    let Some(body) = body else { return Ok(Default::default()) };
    let schema = serde_json::from_str::<Value>(&body.schema).unwrap_or_default();
    let mut found = <[_; 4]>::default();
    for (key, value) in
        [&schema, &body.metadata["properties"]].into_iter().filter_map(Value::as_object).flatten()
    {
        match (PROPERTIES.iter().position(|own| own == key), value.as_str()) {
            (Some(at), Some(text)) => found[at] = Some(text.to_owned()),
            _ if key.starts_with("propnet.") => {
                return Err(Refusal::invalid(format!(
                    "its property {key} is not one of {}, with a string",
                    PROPERTIES.join(", ")
                )));
            }
            _ => {}
        }
    }
    Ok(found)
}
