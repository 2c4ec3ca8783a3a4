//! `kafka://CONNECTION/TOPIC`.

use std::fmt;

use propnet_sql::Error;
use propnet_sql::part::{Connection, Home, Kind};

use crate::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    /// It is empty for the [default](default_connection), which may be yet to come.
    pub connection: String,
    pub topic: String,
}

/// The one Kafka connection, or else the one that is named `default`.
pub(crate) async fn default_connection(home: &Home) -> Result<Option<String>> {
    let mut names =
        Vec::from_iter(home.connections(Kind::Kafka).await?.into_iter().map(|(name, _)| name));
    if names.len() > 1 {
        names.retain(|name| name == "default");
    }
    Ok(names.pop())
}

impl Address {
    /// There is none for a URL of another kind.
    pub fn parse(url: &str) -> Result<Option<Self>> {
        let Some(rest) = url.strip_prefix("kafka://") else { return Ok(None) };
        match rest.split_once('/') {
            Some((connection, topic))
                if Self::is_topic(topic) && !connection.contains([':', '@']) =>
            {
                Ok(Some(Self { connection: connection.to_owned(), topic: topic.to_owned() }))
            }
            // What was written is not repeated, since it may have a password in it.
            _ => Err(Error::Refused(
                "a topic is kafka://CONNECTION/TOPIC, after CREATE CONNECTION … TYPE kafka"
                    .to_owned(),
            )),
        }
    }

    /// Whether Kafka allows the name.
    pub fn is_topic(name: &str) -> bool {
        (1..250).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    }

    /// The same with the default connection, if it has none and there is one.
    pub async fn resolved(mut self, home: &Home) -> Result<Self> {
        if self.connection.is_empty() {
            self.connection = default_connection(home).await?.unwrap_or_default();
        }
        Ok(self)
    }

    /// Refuses it unless its connection is there.
    pub async fn checked(self, home: &Home) -> Result<Self> {
        self.connection(home).await.map(|_| self)
    }

    pub async fn connection(&self, home: &Home) -> Result<(String, Connection)> {
        let (all, Self { connection, topic }) = (home.connections(Kind::Kafka).await?, self);
        let advice = match () {
            () if !connection.is_empty() => {
                format!("there is no kafka connection {connection}; see SHOW CONNECTIONS")
            }
            () if all.is_empty() => format!(
                "no brokers are known for {topic}; say CREATE CONNECTION … TYPE kafka OPTIONS (brokers 'HOST:PORT')"
            ),
            () => format!(
                "there are several kafka connections; name one default, or say CREATE OR REPLACE STREAM … LOCATION 'kafka://CONNECTION/{topic}'"
            ),
        };
        all.into_iter().find(|(name, _)| name == connection).ok_or(Error::Refused(advice))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kafka://{}/{}", self.connection, self.topic)
    }
}
