//! Named ways to reach a server. A secret is named, and read only when it is used.

use std::collections::BTreeMap;
use std::env;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use propnet_catalog::Record;
use propnet_catalog::postgres::Address;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// A way to reach a server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connection {
    pub(crate) kind: Kind,
    settings: BTreeMap<String, Setting>,
}

impl Record for Connection {
    const KIND: &str = "connection";
}

/// What it leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A bucket.
    S3,
    /// A database.
    Postgres,
    /// Brokers, and perhaps their schema registry.
    Kafka,
    /// A URL that is told when a query fails.
    Webhook,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Setting {
    Text(String),
    Env(String),
    File(String),
}

const SECRETS: [&str; 4] = ["password", "secret_access_key", "session_token", "key_pem"];

/// Those with dots are librdkafka's, but for the registry's. Its others are left out, since some load
/// or run code, and a catalog may be shared.
const KAFKA: &[&str] = &[
    "brokers",
    "group",
    "registry",
    "registry.user",
    "registry.password",
    "registry.ca.location",
    "security.protocol",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.certificate.pem",
    "ssl.crl.location",
    "ssl.key.location",
    "ssl.key.pem",
    "ssl.key.password",
    "ssl.keystore.location",
    "ssl.keystore.password",
    "ssl.endpoint.identification.algorithm",
    "broker.address.family",
    "client.id",
    "client.rack",
    "compression.type",
    "message.max.bytes",
    "fetch.max.bytes",
    "max.partition.fetch.bytes",
    "session.timeout.ms",
];

/// Other names that options go by.
const ALIASES: [(&str, &str); 4] = [
    ("dbname", "database"),
    ("bootstrap.servers", "brokers"),
    ("schema.registry.url", "registry"),
    ("sasl.mechanisms", "sasl.mechanism"),
];

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Postgres => "postgres",
            Self::Kafka => "kafka",
            Self::Webhook => "webhook",
        }
    }

    fn options(self) -> &'static [&'static str] {
        match self {
            Self::S3 => &[
                "bucket",
                "endpoint",
                "region",
                "access_key_id",
                "secret_access_key",
                "session_token",
                "allow_http",
            ],
            Self::Postgres => &["url", "host", "port", "database", "user", "password", "sslmode"],
            Self::Kafka => KAFKA,
            Self::Webhook => &["url"],
        }
    }
}

impl Connection {
    pub(crate) fn new(kind: &str, given: Vec<(String, Setting)>) -> Result<Self> {
        let kind = match kind {
            "s3" => Kind::S3,
            "postgres" | "postgresql" => Kind::Postgres,
            "kafka" => Kind::Kafka,
            "webhook" => Kind::Webhook,
            _ => {
                return Err(Error::refused(format!(
                    "a connection's type is s3, postgres, kafka or webhook, not {kind}"
                )));
            }
        };
        let mut settings = BTreeMap::new();
        for (key, mut setting) in given {
            let key = key.to_ascii_lowercase();
            let alias = ALIASES.iter().find(|(alias, _)| *alias == key);
            let key = alias.map_or(key.trim_start_matches("aws_"), |(_, own)| own).to_owned();
            match &mut setting {
                _ if !kind.options().contains(&key.as_str()) => {
                    return Err(Error::refused(format!(
                        "there is no option {key:?}; there are {}",
                        kind.options().join(", ")
                    )));
                }
                Setting::Text(text) if is_secret(&key, text) => {
                    return Err(Error::refused(format!(
                        "a secret is never stored; write {key} ENV 'VARIABLE' or {key} FILE 'path'"
                    )));
                }
                Setting::File(path) => {
                    *path = std::path::absolute(&path)?.to_string_lossy().into_owned();
                }
                _ => {}
            }
            settings.insert(key, setting);
        }
        match (kind, settings.get("bucket")) {
            (Kind::S3, None | Some(Setting::Env(_) | Setting::File(_))) => {
                Err(Error::refused("an s3 connection needs the option bucket 'name'"))
            }
            (Kind::Postgres, _)
                if !settings.contains_key("url") && !settings.contains_key("host") =>
            {
                Err(Error::refused("a postgres connection needs the option url, or host"))
            }
            (Kind::Kafka, _) if !settings.contains_key("brokers") => {
                Err(Error::refused("a kafka connection needs the option brokers 'HOST:PORT'"))
            }
            _ => Ok(Self { kind, settings }),
        }
    }

    pub(crate) fn bucket(&self) -> Option<&str> {
        match self.settings.get("bucket")? {
            Setting::Text(bucket) => Some(bucket),
            _ => None,
        }
    }

    /// Its options, as they were written.
    pub(crate) fn describe(&self) -> String {
        let each = self.settings.iter().map(|(key, setting)| match setting {
            Setting::Text(text) => format!("{key} '{text}'"),
            Setting::Env(name) => format!("{key} ENV '{name}'"),
            Setting::File(path) => format!("{key} FILE '{path}'"),
        });
        Vec::from_iter(each).join(", ")
    }

    pub(crate) fn address(&self) -> Result<Address> {
        let mut url = self.get("url")?.unwrap_or_else(|| "postgresql://".to_owned());
        for (key, parameter) in [
            ("host", "host"),
            ("port", "port"),
            ("database", "dbname"),
            ("user", "user"),
            ("sslmode", "sslmode"),
        ] {
            if let Some(value) = self.get(key)? {
                let (separator, value) = (
                    if url.contains('?') { '&' } else { '?' },
                    utf8_percent_encode(&value, NON_ALPHANUMERIC),
                );
                url = format!(
                    "{url}{separator}{parameter}={}",
                    value.to_string().replace("%2D", "-")
                );
            }
        }
        let address = Address::parse(&url)?;
        Ok(self
            .get("password")?
            .into_iter()
            .fold(address, |address, password| address.with_password(&password)))
    }

    /// The names of its options.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.settings.keys().map(String::as_str)
    }

    /// An option's value, which may be a secret.
    pub fn get(&self, key: &str) -> Result<Option<String>> {
        let unreadable =
            |from: String| Error::refused(format!("a connection takes its {key} from {from}"));
        let value = self.settings.get(key).map(|setting| match setting {
            Setting::Text(text) => Ok(text.clone()),
            Setting::Env(name) => env::var(name)
                .map_err(|_| unreadable(format!("the variable {name}, which is not set"))),
            Setting::File(path) => std::fs::read_to_string(path)
                .map(|text| text.trim_end_matches(['\r', '\n']).to_owned())
                .map_err(|error| {
                    unreadable(format!("the file {path}, which cannot be read: {error}"))
                }),
        });
        value.transpose()
    }
}

/// Whether an option is a secret by its name, or is a URL or a list of settings with a password in it.
pub(crate) fn is_secret(key: &str, text: &str) -> bool {
    let key = key.to_ascii_lowercase().replace(['-', '.'], "_");
    let before_host = text.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    SECRETS.iter().any(|secret| key.ends_with(secret))
        || before_host.is_some_and(|(user, _)| user.contains(':'))
        || text.to_ascii_lowercase().replace(' ', "").contains("password=")
}
