//! Sharing a topic's partitions with other processes, through a consumer group.
//!
//! The group only says who should read what. How far a partition has been read is in the catalog, whose
//! conditions refuse the commit of a member that has missed its turn.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use propnet_sql::Error;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::KafkaError;
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use tokio::sync::watch;

use super::Cluster;
use crate::Result;

/// It leaves the group when it is dropped.
pub(crate) struct Member {
    /// The partitions that are its own, or why it cannot join.
    pub share: watch::Receiver<Result<BTreeSet<i32>>>,
    consumer: std::sync::Weak<BaseConsumer<Listener>>,
    topic: String,
}

struct Listener(watch::Sender<Result<BTreeSet<i32>>>);

impl Cluster {
    /// Joins the group of a query.
    pub fn join(&self, query: &str) -> Result<Member> {
        let ((sender, share), group) =
            (watch::channel(Ok(BTreeSet::new())), format!("{}-{query}", self.prefix));
        let settings = [
            ("group.id", &*group),
            ("enable.auto.commit", "false"),
            ("heartbeat.interval.ms", "1000"),
            ("topic.metadata.refresh.interval.ms", "2000"),
        ];
        let consumer: Arc<BaseConsumer<_>> = Arc::new(self.client(&settings, Listener(sender))?);
        consumer.subscribe(&[&self.address.topic]).map_err(|error| self.failure(error))?;
        let member = Member {
            share,
            consumer: Arc::downgrade(&consumer),
            topic: self.address.topic.clone(),
        };
        thread::Builder::new().name("propnet-group".to_owned()).spawn(move || {
            while !consumer.context().0.is_closed() {
                if let Some(Err(error)) = consumer.poll(Duration::from_millis(100))
                    && is_lasting(&error)
                {
                    consumer.context().0.send_modify(|share| {
                        *share = Err(Error::Unavailable(format!("the group {group}: {error}")));
                    });
                }
            }
        })?;
        Ok(member)
    }
}

fn is_lasting(error: &KafkaError) -> bool {
    use rdkafka::error::RDKafkaErrorCode::{GroupAuthorizationFailed, InvalidSessionTimeout};
    matches!(
        error,
        KafkaError::MessageConsumptionFatal(_)
            | KafkaError::MessageConsumption(GroupAuthorizationFailed | InvalidSessionTimeout)
    )
}

impl Member {
    /// Tells the group the next offsets of some partitions, for the tools that show lag.
    pub fn publish(&self, offsets: impl IntoIterator<Item = (i32, u64)>) {
        let mut list = TopicPartitionList::new();
        for (partition, next) in offsets {
            let _ = list.add_partition_offset(&self.topic, partition, Offset::Offset(next as i64));
        }
        let _ = self.consumer.upgrade().map(|consumer| consumer.commit(&list, CommitMode::Async));
    }
}

impl ClientContext for Listener {
    fn error(&self, error: KafkaError, reason: &str) {
        tracing::debug!("{error}: {reason}");
    }
}

impl ConsumerContext for Listener {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let mut own = BTreeSet::new();
        if let Rebalance::Assign(partitions) = rebalance {
            // Another client reads them.
            let _ = consumer.pause(partitions);
            own.extend(partitions.elements().iter().map(|element| element.partition()));
        }
        self.0.send_modify(|share| *share = Ok(own));
    }
}
