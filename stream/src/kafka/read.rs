//! Reading and decoding partitions, on a thread of its own.

use std::collections::BTreeMap;
use std::mem::take;
use std::time::{Duration, Instant};

use arrow::datatypes::Fields;
use propnet_sql::Error;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::Cluster;
use super::client::{Consumer, PATIENCE};
use super::fetch::{Inbox, Message};
use crate::Result;
use crate::decode::{Builder, Decoder};
use crate::source::{CHUNK_BYTES, CHUNK_RECORDS, Desk, Stretch};

/// How long a record waits for others to fill its chunk.
const LINGER: Duration = Duration::from_millis(20);

struct Reading<'a> {
    cluster: &'a Cluster,
    consumer: &'a Consumer,
    desk: &'a Desk,
    decoder: Decoder,
    /// What is read of each partition, and the offset to stop at.
    lanes: BTreeMap<i32, (Builder, u64)>,
    /// How many of them have not come to that.
    unfinished: usize,
    /// What has been read and not handed on: since when, how many records, and their bytes.
    waiting: Option<(Instant, usize, usize)>,
    /// Whether the end of a partition has been met since the last was handed on.
    is_at_an_end: bool,
}

impl Cluster {
    /// Reads what a desk is given, until all of that has ended or nobody wants it any more.
    pub fn read(&self, desk: &Desk, decoder: Decoder, columns: &Fields) -> Result<()> {
        let consumer = &self.consumer()?;
        let mut reading = Reading {
            cluster: self,
            consumer,
            desk,
            decoder,
            lanes: BTreeMap::new(),
            unfinished: 0,
            waiting: None,
            is_at_an_end: false,
        };
        let outcome = reading.run(columns);
        // What has come before a failure is still to be landed.
        reading.flush().and(outcome)
    }
}

impl Reading<'_> {
    fn run(&mut self, columns: &Fields) -> Result<()> {
        let (inbox, mut heard) = (Inbox::of(self.consumer), Instant::now());
        while self.desk.is_wanted() {
            self.assign(self.desk.take(Duration::ZERO), columns)?;
            if self.unfinished == 0 && !self.desk.follows {
                break;
            }
            self.fill(&inbox)?;
            if take(&mut self.is_at_an_end) || self.waiting.is_some() {
                self.pass_markers();
                self.flush()?;
                heard = Instant::now();
            } else if !self.desk.follows && heard.elapsed() > 3 * PATIENCE {
                return Err(self.cluster.failure("the brokers have sent nothing for 30 s"));
            }
        }
        Ok(())
    }

    fn assign(&mut self, stretches: Vec<Stretch>, columns: &Fields) -> Result<()> {
        let mut list = TopicPartitionList::new();
        for Stretch { partition, offsets, .. } in
            stretches.into_iter().filter(|stretch| !stretch.offsets.is_empty())
        {
            let start = Offset::Offset(offsets.start as i64);
            list.add_partition_offset(&self.cluster.address.topic, partition.number, start)
                .map_err(|error| self.cluster.failure(error))?;
            self.lanes.insert(
                partition.number,
                (Builder::new(&partition, offsets.start, columns), offsets.end),
            );
        }
        self.unfinished += list.count();
        match list.count() {
            0 => Ok(()),
            _ => {
                self.consumer.incremental_assign(&list).map_err(|error| self.cluster.failure(error))
            }
        }
    }

    /// Reads until it is time to hand on.
    fn fill(&mut self, inbox: &Inbox) -> Result<()> {
        let start = Instant::now();
        while inbox.poll(LINGER, |event| self.hear(event))? {
            let is_full = self.waiting.is_some_and(|(_, records, bytes)| {
                records >= CHUNK_RECORDS || bytes >= CHUNK_BYTES
            });
            if is_full || self.unfinished == 0 || start.elapsed() >= 2 * LINGER {
                break;
            }
        }
        Ok(())
    }

    fn hear(&mut self, event: KafkaResult<Message>) -> Result<()> {
        use RDKafkaErrorCode::{
            AllBrokersDown, BrokerTransportFailure, OperationTimedOut, Resolve,
        };
        match event {
            Ok(message) => self.add(message)?,
            Err(KafkaError::PartitionEOF(partition)) => {
                self.is_at_an_end = true;
                if !self.desk.follows {
                    self.end(partition);
                }
            }
            // The client mends these by itself, or else the broker is found to be silent.
            Err(KafkaError::MessageConsumption(
                AllBrokersDown | BrokerTransportFailure | OperationTimedOut | Resolve,
            )) => {}
            Err(error) => return Err(self.cluster.failure(error)),
        }
        Ok(())
    }

    fn add(&mut self, Message { partition, offset, millis, record }: Message) -> Result<()> {
        let Some((builder, end)) =
            self.lanes.get_mut(&partition).filter(|(builder, end)| builder.end() < *end)
        else {
            return Ok(());
        };
        let (_, records, bytes) = self.waiting.get_or_insert_with(|| (Instant::now(), 0, 0));
        (*records, *bytes) = (*records + 1, *bytes + record.value.map_or(0, <[u8]>::len));
        if offset >= *end {
            self.end(partition);
            return Ok(());
        }
        if offset >= builder.end() {
            let micros = millis.and_then(|millis| millis.checked_mul(1000));
            let bytes = record.value.or(record.key).unwrap_or_default();
            builder.add(offset, micros, bytes, |row| self.decoder.read(record, row)).map_err(
                |error| match error {
                    Error::Refused(cause) => Error::Refused(format!(
                        "record {partition}/{offset} of {}: {cause}",
                        self.cluster.address.topic
                    )),
                    other => other,
                },
            )?;
        }
        if builder.end() == *end {
            self.stop(partition);
        }
        Ok(())
    }

    /// Notes that a partition has no more records before the offset to stop at.
    fn end(&mut self, partition: i32) {
        if let Some((builder, end)) =
            self.lanes.get_mut(&partition).filter(|(builder, end)| builder.end() < *end)
        {
            builder.advance(*end);
            self.stop(partition);
        }
    }

    fn stop(&mut self, partition: i32) {
        let mut list = TopicPartitionList::new();
        list.add_partition(&self.cluster.address.topic, partition);
        // If this fails, what it goes on to fetch is dropped.
        let _ = self.consumer.pause(&list);
        self.unfinished -= 1;
    }

    /// Moves past the marks that end transactions. Left behind, their offsets would one day look lost.
    fn pass_markers(&mut self) {
        let Some(positions) = self.consumer.position().ok().filter(|_| self.desk.follows) else {
            return;
        };
        for position in positions.elements() {
            if let (Some((builder, _)), Offset::Offset(next)) =
                (self.lanes.get_mut(&position.partition()), position.offset())
            {
                builder.advance(next as u64);
            }
        }
    }

    fn flush(&mut self) -> Result<()> {
        let since = self.waiting.take().map_or_else(Instant::now, |(since, ..)| since);
        for (builder, _) in self.lanes.values_mut() {
            builder.finish()?.into_iter().for_each(|chunk| self.desk.hand_on(chunk, since));
        }
        Ok(())
    }
}
