//! Taking messages from a consumer many at a time, which `rdkafka` cannot. Polling for each costs more
//! than decoding it does.

#![expect(unsafe_code, reason = "it calls librdkafka")]

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::slice;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::bindings::*;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaRespErr::{
    RD_KAFKA_RESP_ERR__PARTITION_EOF, RD_KAFKA_RESP_ERR_NO_ERROR,
};

use super::client::Consumer;
use crate::Result;
use crate::decode::Record;

/// So many stay in the processor's cache between being taken and being decoded.
const BATCH: usize = 128;

/// What a stream needs of a message.
pub(super) struct Message<'a> {
    pub partition: i32,
    pub offset: u64,
    pub millis: Option<i64>,
    pub record: Record<'a>,
}

/// The queue that a consumer's messages come to.
pub(super) struct Inbox<'a> {
    consumer: &'a Consumer,
    queue: NonNull<rd_kafka_queue_t>,
}

/// Messages that have been taken from an inbox, and are destroyed with this.
struct Batch<'a> {
    messages: [*mut rd_kafka_message_t; BATCH],
    count: usize,
    consumer: PhantomData<&'a Consumer>,
}

impl<'a> Inbox<'a> {
    /// The consumer must have the name of a group.
    pub fn of(consumer: &'a Consumer) -> Self {
        // SAFETY: `consumer` keeps the client alive for as long as this has its reference to the queue.
        let queue = unsafe { rd_kafka_queue_get_consumer(consumer.client().native_ptr()) };
        Self { consumer, queue: NonNull::new(queue).expect("it has the name of a group") }
    }

    /// Waits for a message or an event, and gives `take` that and some that have come after it.
    /// Says whether anything has come.
    ///
    /// The consumer's position is past them all at once, even if `take` fails.
    pub fn poll(
        &self,
        patience: Duration,
        mut take: impl FnMut(KafkaResult<Message>) -> Result<()>,
    ) -> Result<bool> {
        // A batch drops the news that a connection has failed. The client says so again at each attempt,
        // and with no messages coming it is then heard here.
        match self.consumer.poll(patience) {
            None => return Ok(false),
            Some(Err(event)) => take(Err(event))?,
            // SAFETY: `first` outlives the call.
            Some(Ok(first)) => take(unsafe { self.open(&*first.ptr()) })?,
        }
        let batch = self.batch();
        for &message in &batch.messages[..batch.count] {
            // SAFETY: it is librdkafka's, and lives until the batch is dropped.
            take(unsafe { self.open(&*message) })?;
        }
        Ok(true)
    }

    /// It does not wait.
    fn batch(&self) -> Batch<'a> {
        let mut messages = [ptr::null_mut(); BATCH];
        // SAFETY: the queue is live, and there is room for as many as are asked for.
        let count = unsafe {
            rd_kafka_consume_batch_queue(self.queue.as_ptr(), 0, messages.as_mut_ptr(), BATCH)
        };
        Batch { messages, count: count.try_into().unwrap_or(0), consumer: PhantomData }
    }

    /// # Safety
    ///
    /// `message` must have come from librdkafka.
    unsafe fn open<'m>(&self, message: &'m rd_kafka_message_t) -> KafkaResult<Message<'m>> {
        let error = match message.err {
            RD_KAFKA_RESP_ERR_NO_ERROR => {
                // SAFETY: its key, its payload and its headers belong to it.
                let (millis, key, value, [schema, key_schema]) = unsafe {
                    (
                        rd_kafka_message_timestamp(message, ptr::null_mut()),
                        bytes(message.key, message.key_len),
                        bytes(message.payload, message.len),
                        headers(message, [c"__value_schema_id", c"__key_schema_id"]),
                    )
                };
                let (offset, millis) = (message.offset as u64, (millis != -1).then_some(millis));
                let record = Record { key, value, schema, key_schema };
                return Ok(Message { partition: message.partition, offset, millis, record });
            }
            RD_KAFKA_RESP_ERR__PARTITION_EOF => KafkaError::PartitionEOF(message.partition),
            code => KafkaError::MessageConsumption(code.into()),
        };
        // SAFETY: an error has a reason, which belongs to it or is static.
        let reason = unsafe { CStr::from_ptr(rd_kafka_message_errstr(message)) };
        self.consumer.context().error(error.clone(), &reason.to_string_lossy());
        Err(error)
    }
}

impl Drop for Inbox<'_> {
    fn drop(&mut self) {
        // SAFETY: this gives back the reference that `of` has taken.
        unsafe { rd_kafka_queue_destroy(self.queue.as_ptr()) }
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        for &message in &self.messages[..self.count] {
            // SAFETY: nothing borrows it any more, and its client is still alive.
            unsafe { rd_kafka_message_destroy(message) }
        }
    }
}

/// # Safety
///
/// `message` must have come from librdkafka.
unsafe fn headers<'m>(message: &'m rd_kafka_message_t, names: [&CStr; 2]) -> [Option<&'m [u8]>; 2] {
    let (mut all, mut value, mut size) = (ptr::null_mut(), ptr::null(), 0);
    // SAFETY: each call sets its results if it succeeds, and they lead into the message.
    unsafe {
        let has_any = rd_kafka_message_headers(message, &mut all) == RD_KAFKA_RESP_ERR_NO_ERROR;
        names.map(|name| {
            let is_found = has_any
                && rd_kafka_header_get_last(all, name.as_ptr(), &mut value, &mut size)
                    == RD_KAFKA_RESP_ERR_NO_ERROR;
            if is_found { bytes(value, size) } else { None }
        })
    }
}

/// # Safety
///
/// Unless `start` is null, so many bytes must be there for `'m`.
unsafe fn bytes<'m>(start: *const c_void, size: usize) -> Option<&'m [u8]> {
    // SAFETY: the caller vouches for it.
    (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start.cast(), size) })
}
