//! What a topic has: its partitions, and their offsets.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use propnet_provenance::bulk::Space;
use propnet_sql::part::Home;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};
use tokio::sync::Mutex;
use uuid::Uuid;

use super::client::{Consumer, PATIENCE};
use super::identity::topic_id;
use super::{Address, Cluster};
use crate::source::Partition;
use crate::{Result, blocking};

/// How long a partition may be without a leader, as one is that has just been made.
const ELECTION: Duration = Duration::from_secs(5);

pub(crate) struct Topic {
    pub cluster: Cluster,
    probe: Arc<Consumer>,
    spaces: Mutex<HashMap<(Uuid, i32), Space>>,
}

impl Topic {
    pub async fn open(home: &Home, address: &Address) -> Result<Self> {
        Self::on(Cluster::of(home, address).await?)
    }

    pub(super) fn on(cluster: Cluster) -> Result<Self> {
        let probe = Arc::new(cluster.client(&[], cluster.context.clone())?);
        Ok(Self { cluster, probe, spaces: Mutex::default() })
    }

    /// There are none if the topic is not there.
    pub async fn partitions(&self, home: &Home) -> Result<Vec<Partition>> {
        let described = self.ask(|probe, topic| {
            let metadata = probe.fetch_metadata(Some(topic), PATIENCE)?;
            let Some(own) = metadata.topics().first() else { return Ok((Uuid::nil(), 0)) };
            match own.error().map(RDKafkaErrorCode::from) {
                Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok((Uuid::nil(), 0)),
                Some(code) => Err(KafkaError::MetadataFetch(code)),
                None => Ok((
                    topic_id(probe, topic).map_err(KafkaError::MetadataFetch)?,
                    own.partitions().len() as i32,
                )),
            }
        });
        let ((id, count), address) = (described.await?, &self.cluster.address);
        let (mut spaces, mut partitions) = (self.spaces.lock().await, Vec::new());
        for number in 0..count {
            let space = match spaces.get(&(id, number)) {
                Some(&space) => space,
                None => *spaces
                    .entry((id, number))
                    .or_insert(home.space(&address.to_string(), number, &id.to_string()).await?),
            };
            partitions.push(Partition { number, space, source: address.topic.clone(), file: None });
        }
        Ok(partitions)
    }

    /// From a partition's first offset to that of its first open transaction, or else to its end.
    pub async fn offsets(&self, partition: i32) -> Result<Range<u64>> {
        let (low, high) = self
            .ask(move |probe, topic| probe.fetch_watermarks(topic, partition, PATIENCE))
            .await?;
        Ok(low.max(0) as u64..high.max(0) as u64)
    }

    /// The offset of a partition's first record with a time of at least so many milliseconds, if it has one.
    pub async fn offset_at(&self, partition: i32, millis: i64) -> Result<Option<u64>> {
        self.ask(move |probe, topic| {
            let mut asked = TopicPartitionList::new();
            asked.add_partition_offset(topic, partition, Offset::Offset(millis))?;
            let found = probe.offsets_for_times(asked, PATIENCE)?;
            let found = &found.elements()[0];
            found
                .error()
                .map(|()| found.offset().to_raw().and_then(|offset| offset.try_into().ok()))
        })
        .await
    }

    async fn ask<T: Send + 'static>(
        &self,
        question: impl Fn(&Consumer, &str) -> KafkaResult<T> + Send + 'static,
    ) -> Result<T> {
        use RDKafkaErrorCode::*;
        let (cluster, probe, start) =
            (self.cluster.clone(), Arc::clone(&self.probe), Instant::now());
        blocking(move || {
            loop {
                let answer = question(&probe, &cluster.address.topic);
                // The reasons for what has failed come as events.
                let patience =
                    if answer.is_ok() { Duration::ZERO } else { Duration::from_millis(10) };
                while probe.poll(patience).is_some() {}
                match answer.as_ref().map_err(KafkaError::rdkafka_error_code) {
                    Ok(_) => cluster.context.clear(),
                    Err(Some(
                        LeaderNotAvailable
                        | NotLeaderForPartition
                        | UnknownPartition
                        | UnknownTopicOrPartition,
                    )) if start.elapsed() < ELECTION => {
                        thread::sleep(ELECTION / 50);
                        continue;
                    }
                    Err(_) => {}
                }
                return answer.map_err(|error| cluster.failure(error));
            }
        })
        .await
    }
}
