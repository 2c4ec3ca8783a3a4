//! Sending rows to a topic as JSON, in transactions.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::json::WriterBuilder;
use arrow::json::writer::LineDelimited;
use async_trait::async_trait;
use parking_lot::Mutex;
use propnet_sql::Error;
use propnet_sql::part::Outlet;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use rdkafka::{Message, Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};

use super::client::{Context, PATIENCE};
use super::{Cluster, Topic};
use crate::{Result, blocking};

/// How many messages may be on their way at once.
const WINDOW: usize = 10_000;

pub(crate) struct Sender {
    cluster: Cluster,
    producer: FutureProducer<Context>,
    id: String,
    /// The column that has each message's key.
    key: Option<String>,
    /// There is one while a transaction is open, which has a position once a message of it has arrived.
    open: Mutex<Option<Option<(i32, u64)>>>,
}

/// What shows later whether a transaction was committed: whose it was, and where one of its messages is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Proof {
    producer: String,
    partition: i32,
    offset: u64,
}

impl Sender {
    /// It ends whatever transaction an earlier sender with this name has left open, and shuts that one out.
    pub async fn open(cluster: Cluster, name: &str, key: Option<String>) -> Result<Arc<Self>> {
        let id = format!("{}-{name}", cluster.prefix);
        Self::with_id(cluster, id, key).await
    }

    async fn with_id(cluster: Cluster, id: String, key: Option<String>) -> Result<Arc<Self>> {
        // Keys go to the partitions that Java's producer would choose.
        let producer = cluster.client(
            &[("transactional.id", &id), ("partitioner", "murmur2_random")],
            cluster.context.clone(),
        )?;
        let sender = Arc::new(Self { cluster, producer, id, key, open: Mutex::default() });
        sender.call(|producer| producer.init_transactions(3 * PATIENCE)).await.map(|()| sender)
    }

    /// That of the open transaction, if it has sent anything.
    pub fn proof(&self) -> Option<Proof> {
        let (partition, offset) = self.open.lock().flatten()?;
        Some(Proof { producer: self.id.clone(), partition, offset })
    }

    pub async fn commit(&self) -> Result<()> {
        self.call(|producer| producer.commit_transaction(3 * PATIENCE)).await?;
        self.open.lock().take();
        Ok(())
    }

    /// Ends the open transaction, if there is one, so that it holds up no reader of the topic.
    pub async fn abort(&self) -> Result<()> {
        let was_open = self.open.lock().take().is_some();
        if was_open {
            self.call(|producer| producer.abort_transaction(PATIENCE)).await
        } else {
            Ok(())
        }
    }

    async fn call(&self, call: fn(&FutureProducer<Context>) -> KafkaResult<()>) -> Result<()> {
        let (producer, cluster) = (self.producer.clone(), self.cluster.clone());
        blocking(move || call(&producer).map_err(|error| cluster.failure(error))).await
    }

    fn failure(&self, error: KafkaError) -> Error {
        use RDKafkaErrorCode::{InvalidRecord, MessageSizeTooLarge};
        match error.rdkafka_error_code() {
            Some(code @ (MessageSizeTooLarge | InvalidRecord)) => {
                Error::Query(format!("{} refuses its message: {code}", self.cluster.address))
            }
            _ => self.cluster.failure(error),
        }
    }
}

#[async_trait]
impl Outlet for Sender {
    async fn send(&self, rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
        self.producer.begin_transaction().map_err(|error| self.failure(error))?;
        *self.open.lock() = Some(None);
        let (mut partitions, mut offsets) = (Vec::new(), Vec::new());
        for start in (0..rows.num_rows()).step_by(WINDOW) {
            let rows = rows.slice(start, WINDOW.min(rows.num_rows() - start));
            let mut writer = WriterBuilder::new()
                .with_explicit_nulls(true)
                .build::<_, LineDelimited>(Vec::new());
            writer.write(&rows)?;
            let keys = self.key.as_ref().and_then(|name| rows.column_by_name(name));
            let keys = keys
                .map(|keys| cast(&cast(keys, &DataType::Utf8)?, &DataType::Binary))
                .transpose()?;
            let (values, mut keys) =
                (writer.into_inner(), keys.iter().flat_map(|keys| keys.as_binary::<i32>()));
            let sent = values.trim_ascii_end().split(|&byte| byte == b'\n').map(|value| {
                let record = FutureRecord {
                    key: keys.next().flatten(),
                    ..FutureRecord::to(&self.cluster.address.topic).payload(value)
                };
                self.producer.send_result(record).map_err(|(error, _)| self.failure(error))
            });
            for delivery in sent.collect::<Result<Vec<_>>>()? {
                let delivery = delivery
                    .await
                    .map_err(|error| self.cluster.failure(error))?
                    .map_err(|(error, _)| self.failure(error))?;
                partitions.push(delivery.partition);
                offsets.push(delivery.offset);
            }
        }
        *self.open.lock() =
            Some(partitions.last().copied().zip(offsets.last().map(|&offset| offset as u64)));
        Ok(vec![Arc::new(Int32Array::from(partitions)), Arc::new(Int64Array::from(offsets))])
    }
}

impl Proof {
    /// Ends the transaction, and says whether it was committed. There is no telling once the topic has
    /// expired its message.
    pub async fn is_committed(&self, cluster: &Cluster) -> Result<Option<bool>> {
        Sender::with_id(cluster.clone(), self.producer.clone(), None).await?;
        let (partition, offset, start) = (self.partition, self.offset, Instant::now());
        let topic = Topic::on(cluster.clone())?;
        // Until all transactions before it have ended too, no reader is shown the message.
        loop {
            match topic.offsets(partition).await? {
                offsets if offsets.start > offset => return Ok(None),
                offsets if offsets.end > offset => break,
                _ if start.elapsed() > PATIENCE => {
                    return Err(cluster.failure("a transaction is still open in it"));
                }
                _ => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
        let cluster = cluster.clone();
        blocking(move || {
            let (consumer, mut list) = (cluster.consumer()?, TopicPartitionList::new());
            let assigned = list.add_partition_offset(
                &cluster.address.topic,
                partition,
                Offset::Offset(offset as i64),
            );
            assigned
                .and_then(|()| consumer.assign(&list))
                .map_err(|error| cluster.failure(error))?;
            match consumer.poll(PATIENCE) {
                Some(Ok(message)) => Ok(Some(message.offset() as u64 == offset)),
                Some(Err(KafkaError::PartitionEOF(_))) => Ok(Some(false)),
                Some(Err(error)) => Err(cluster.failure(error)),
                None => Err(cluster.failure("the brokers send nothing")),
            }
        })
        .await
    }
}
