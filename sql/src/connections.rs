//! The catalog's connections as of the latest statement, and the S3 clients that were made from them.

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{ObjectStore, RetryConfig};
use parking_lot::Mutex;
use propnet_catalog::Catalog;

use crate::connection::{Connection, Kind};
use crate::error::{Error, Result};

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
        connection.is_some_and(|connection| connection.keys().any(|key| key == "access_key_id"));
    let mut builder =
        if has_own_keys { AmazonS3Builder::new() } else { AmazonS3Builder::from_env() };
    for (connection, key) in connection.iter().flat_map(|one| one.keys().map(move |key| (one, key)))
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
