//! Reading and decoding partitions, on a thread of its own.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use arrow::datatypes::Fields;
use propnet_sql::Error;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::Cluster;
use super::client::{Consumer, PATIENCE};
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
        };
        let outcome = reading.run(columns);
        // What has come before a failure is still to be landed.
        reading.flush().and(outcome)
    }
}

impl Reading<'_> {
    fn run(&mut self, columns: &Fields) -> Result<()> {
        let mut heard = Instant::now();
        while self.desk.is_wanted() {
            self.assign(self.desk.take(Duration::ZERO), columns)?;
            if self.unfinished == 0 && !self.desk.follows {
                break;
            }
            let is_at_an_end = self.fill()?;
            if self.waiting.is_some() || is_at_an_end {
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

    /// Reads until it is time to hand on, and says whether it has met the end of a partition.
    fn fill(&mut self) -> Result<bool> {
        use RDKafkaErrorCode::{
            AllBrokersDown, BrokerTransportFailure, OperationTimedOut, Resolve,
        };
        let (start, mut is_at_an_end) = (Instant::now(), false);
        while let Some(event) = self.consumer.poll(LINGER) {
            match event {
                Ok(message) => self.add(&message)?,
                Err(KafkaError::PartitionEOF(partition)) if !self.desk.follows => {
                    self.end(partition);
                    is_at_an_end = true;
                }
                Err(KafkaError::PartitionEOF(_)) => is_at_an_end = true,
                // The client mends these by itself, or else the broker is found to be silent.
                Err(KafkaError::MessageConsumption(
                    AllBrokersDown | BrokerTransportFailure | OperationTimedOut | Resolve,
                )) => {}
                Err(error) => return Err(self.cluster.failure(error)),
            }
            let is_full = self.waiting.is_some_and(|(_, records, bytes)| {
                records >= CHUNK_RECORDS || bytes >= CHUNK_BYTES
            });
            if is_full || self.unfinished == 0 || start.elapsed() >= 2 * LINGER {
                break;
            }
        }
        Ok(is_at_an_end)
    }

    fn add(&mut self, message: &BorrowedMessage) -> Result<()> {
        let (partition, offset) = (message.partition(), message.offset() as u64);
        let Some((builder, end)) =
            self.lanes.get_mut(&partition).filter(|(builder, end)| builder.end() < *end)
        else {
            return Ok(());
        };
        let (_, records, bytes) = self.waiting.get_or_insert_with(|| (Instant::now(), 0, 0));
        (*records, *bytes) = (*records + 1, *bytes + message.payload_len());
        if offset >= *end {
            self.end(partition);
            return Ok(());
        }
        match (message.payload(), &mut self.decoder) {
            _ if offset < builder.end() => {}
            (None, _) | (_, Decoder::Blind) => builder.add_blank(offset),
            (Some(value), decoder) => {
                let mut headers = message
                    .headers()
                    .into_iter()
                    .flat_map(|all| (0..all.count()).filter_map(|at| all.try_get(at)));
                let header = headers
                    .find(|header| header.key == "__value_schema_id")
                    .and_then(|header| header.value);
                let micros =
                    message.timestamp().to_millis().and_then(|millis| millis.checked_mul(1000));
                builder
                    .add(offset, micros, value, |row| decoder.read(value, header, row))
                    .map_err(|error| match error {
                        Error::Refused(cause) => Error::Refused(format!(
                            "record {partition}/{offset} of {}: {cause}",
                            message.topic()
                        )),
                        other => other,
                    })?;
            }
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
