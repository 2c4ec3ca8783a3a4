//! Clients for a connection, and what goes wrong with them, in words.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use propnet_sql::Error;
use propnet_sql::part::Home;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext};

use super::Address;
use crate::Result;

/// How long a request to the brokers may take.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

/// These hold unless the connection says otherwise.
const DEFAULTS: [(&str, &str); 3] =
    [("client.id", "propnet"), ("session.timeout.ms", "10000"), ("compression.type", "lz4")];

/// A small message takes ten times its size once it is fetched. A larger batch than this still comes.
const FETCH_BYTES: usize = 1 << 20;
/// A partition's share of that is at least a few of the batches that producers usually make.
const LEAST_SHARE: usize = 64 << 10;

const READING: [(&str, &str); 10] = [
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
    ("isolation.level", "read_committed"),
    // Records that have gone must not be passed over.
    ("auto.offset.reset", "error"),
    ("check.crcs", "true"),
    // What it fetches ahead is memory beside the backlog's.
    ("queued.max.messages.kbytes", "8192"),
    ("queued.min.messages", "20000"),
    ("fetch.queue.backoff.ms", "2"),
    ("fetch.wait.max.ms", "100"),
];

/// The brokers that a topic is on. It has the connection's secrets.
#[derive(Clone)]
pub(crate) struct Cluster {
    pub(super) address: Address,
    config: ClientConfig,
    /// What the names of its consumer groups and transactions start with.
    pub(super) prefix: String,
    pub(super) context: Context,
}

/// Keeps the latest reason that a client has given, since its errors are only codes.
#[derive(Clone, Default)]
pub(super) struct Context(Arc<Mutex<Option<String>>>);

pub(super) type Consumer = BaseConsumer<Context>;

impl Cluster {
    pub async fn of(home: &Home, address: &Address) -> Result<Self> {
        let ((_, connection), mut config) = (address.connection(home).await?, ClientConfig::new());
        config.extend(DEFAULTS.map(|(key, value)| (key.to_owned(), value.to_owned())));
        config
            .set("reconnect.backoff.max.ms", "1000")
            .set("enable.metrics.push", "false")
            .set_log_level(RDKafkaLogLevel::Error);
        for key in connection.keys().filter(|key| *key != "group" && !key.starts_with("registry")) {
            config.set(
                if key == "brokers" { "bootstrap.servers" } else { key },
                connection.get(key)?.unwrap_or_default(),
            );
        }
        let prefix = connection.get("group")?.unwrap_or_else(|| "propnet".to_owned());
        Ok(Self { address: address.clone(), config, prefix, context: Context::default() })
    }

    pub(super) fn client<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        more: &[(&str, &str)],
        context: C,
    ) -> Result<T> {
        let mut config = self.config.clone();
        config.extend(more.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())));
        config.create_with_context(context).map_err(|error| {
            // Its own message has the value, which may be a secret.
            let cause = if let KafkaError::ClientConfig(_, cause, ..) = error {
                cause
            } else {
                error.to_string()
            };
            Error::Refused(format!(
                "the connection {} cannot be used: {cause}",
                self.address.connection
            ))
        })
    }

    /// Has so many partitions share each fetch, unless the connection says otherwise.
    ///
    /// librdkafka asks for them in turn, but starts over whenever its queue has been full. So while a
    /// reader is behind, the first partition would fill every fetch until it has no more.
    pub fn share_fetches(&mut self, partitions: usize) {
        let keys = ["max.partition.fetch.bytes", "fetch.message.max.bytes"];
        if keys.iter().all(|key| self.config.get(key).is_none()) {
            self.config
                .set(keys[0], (FETCH_BYTES / partitions.max(1)).max(LEAST_SHARE).to_string());
        }
    }

    /// A consumer that is told what to read. It needs a group's name, but never joins that.
    pub(super) fn consumer(&self) -> Result<Consumer> {
        // While messages are taken in a batch, librdkafka would print its log and not hand it over.
        let mut silent = self.clone();
        silent.config.set_log_level(RDKafkaLogLevel::Emerg);
        // librdkafka refuses to fetch less than the largest message that it has been told of.
        if ["fetch.max.bytes", "message.max.bytes"].iter().all(|key| self.config.get(key).is_none())
        {
            silent.config.set("fetch.max.bytes", FETCH_BYTES.to_string());
        }
        silent
            .client(&[&READING[..], &[("group.id", &*self.prefix)]].concat(), self.context.clone())
    }

    pub(super) fn failure(&self, error: impl Display) -> Error {
        let cause = self.context.0.lock().take().unwrap_or_else(|| error.to_string());
        Error::Unavailable(format!("{}: {cause}", self.address))
    }
}

impl Context {
    /// Forgets the reason, which a request that has succeeded has outdated.
    pub fn clear(&self) {
        self.0.lock().take();
    }
}

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!("librdkafka: {facility} {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, PartitionEOF};
        if !matches!(error.rdkafka_error_code(), Some(AllBrokersDown | PartitionEOF)) {
            // It ends with how long the attempt took, which would make each message a new one.
            let reason = reason.rsplit_once(" (after ").map_or(reason, |(reason, _)| reason);
            *self.0.lock() = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for Context {}
