//! Named ways to reach a server. A secret is named, and read only when it is used.

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{ObjectStore, RetryConfig};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use propnet_catalog::postgres::Address;
use propnet_catalog::{Catalog, Record};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Connection {
    pub kind: Kind,
    pub settings: BTreeMap<String, Setting>,
}

impl Record for Connection {
    const KIND: &str = "connection";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    S3,
    Postgres,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Setting {
    Text(String),
    Env(String),
    File(String),
}

const SECRETS: [&str; 3] = ["password", "secret_access_key", "session_token"];

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Postgres => "postgres",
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
        }
    }
}

impl Connection {
    pub fn new(kind: &str, given: Vec<(String, Setting)>) -> Result<Self> {
        let kind = match kind {
            "s3" => Kind::S3,
            "postgres" | "postgresql" => Kind::Postgres,
            _ => {
                return Err(Error::refused(format!(
                    "a connection's type is s3 or postgres, not {kind}"
                )));
            }
        };
        let mut settings = BTreeMap::new();
        for (key, mut setting) in given {
            let key =
                key.to_ascii_lowercase().trim_start_matches("aws_").replace("dbname", "database");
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
            _ => Ok(Self { kind, settings }),
        }
    }

    pub fn bucket(&self) -> Option<&str> {
        match self.settings.get("bucket")? {
            Setting::Text(bucket) => Some(bucket),
            _ => None,
        }
    }

    /// Its options, as they were written.
    pub fn describe(&self) -> String {
        let each = self.settings.iter().map(|(key, setting)| match setting {
            Setting::Text(text) => format!("{key} '{text}'"),
            Setting::Env(name) => format!("{key} ENV '{name}'"),
            Setting::File(path) => format!("{key} FILE '{path}'"),
        });
        Vec::from_iter(each).join(", ")
    }

    pub fn address(&self) -> Result<Address> {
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

    fn get(&self, key: &str) -> Result<Option<String>> {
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

/// The catalog's connections as of the latest statement, and the S3 clients that were made from them.
#[derive(Default)]
pub(crate) struct Connections(Mutex<Known>);

#[derive(Default)]
struct Known {
    connections: BTreeMap<String, Connection>,
    stores: HashMap<String, Arc<dyn ObjectStore>>,
}

impl Connections {
    pub async fn refresh(&self, catalog: &Catalog) -> Result<()> {
        let connections = catalog
            .list::<Connection>("")
            .await?
            .into_iter()
            .map(|stored| (stored.key, stored.value))
            .collect();
        let mut known = self.0.lock();
        if known.connections != connections {
            *known = Known { connections, stores: HashMap::new() };
        }
        Ok(())
    }

    pub fn get(&self, name: &str, kind: Kind) -> Option<Connection> {
        self.0.lock().connections.get(name).filter(|connection| connection.kind == kind).cloned()
    }

    /// The URL, with its bucket where it has a connection's name.
    pub fn resolve(&self, url: &str) -> String {
        let host =
            url.strip_prefix("s3://").and_then(|rest| rest.split('/').next()).unwrap_or_default();
        match self.get(host, Kind::S3).as_ref().and_then(Connection::bucket) {
            Some(bucket) => url.replacen(&format!("//{host}"), &format!("//{bucket}"), 1),
            None => url.to_owned(),
        }
    }
}

impl propnet_lake::Buckets for Connections {
    fn open(&self, bucket: &str) -> std::result::Result<Arc<dyn ObjectStore>, String> {
        let mut known = self.0.lock();
        if let Some(store) = known.stores.get(bucket) {
            return Ok(Arc::clone(store));
        }
        let connection =
            known.connections.values().find(|connection| connection.bucket() == Some(bucket));
        let store = s3_client(bucket, connection).map_err(|error| error.to_string())?;
        Ok(Arc::clone(known.stores.entry(bucket.to_owned()).or_insert(store)))
    }
}

fn s3_client(bucket: &str, connection: Option<&Connection>) -> Result<Arc<dyn ObjectStore>> {
    let has_own_keys =
        connection.is_some_and(|connection| connection.settings.contains_key("access_key_id"));
    let mut builder =
        if has_own_keys { AmazonS3Builder::new() } else { AmazonS3Builder::from_env() };
    for (connection, key) in
        connection.iter().flat_map(|one| one.settings.keys().map(move |key| (one, key)))
    {
        let known = if key == "allow_http" { "aws_allow_http" } else { key };
        builder = builder.with_config(
            known.parse().map_err(Error::refused)?,
            connection.get(key)?.unwrap_or_default(),
        );
    }
    let get = |key| builder.get_config_value(&key);
    let is_plain =
        get(AmazonS3ConfigKey::Endpoint).is_some_and(|endpoint| endpoint.starts_with("http://"));
    let sources = [
        AmazonS3ConfigKey::AccessKeyId,
        AmazonS3ConfigKey::WebIdentityTokenFile,
        AmazonS3ConfigKey::ContainerCredentialsRelativeUri,
        AmazonS3ConfigKey::ContainerCredentialsFullUri,
    ];
    // Left to itself, a client with no keys would ask the instance metadata address, and wait long for it.
    let is_anonymous = sources.into_iter().all(|key| get(key).is_none())
        && env::var("AWS_EC2_METADATA_DISABLED").as_deref() != Ok("false");
    if is_plain {
        builder = builder.with_allow_http(true);
    }
    let retry = RetryConfig {
        max_retries: 6,
        retry_timeout: Duration::from_secs(60),
        ..RetryConfig::default()
    };
    let builder =
        builder.with_bucket_name(bucket).with_skip_signature(is_anonymous).with_retry(retry);
    Ok(Arc::new(builder.build().map_err(Error::refused)?))
}
