//! A topic's id, which alone tells it from one that has had its name before. `rdkafka` does not wrap the
//! call that gives it.

#![expect(unsafe_code, reason = "it calls librdkafka")]

use std::ffi::CString;
use std::ptr;

use rdkafka::bindings::*;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
use uuid::Uuid;

use super::client::{Consumer, PATIENCE};

/// It blocks. Brokers before Kafka 2.8 give the nil id for every topic.
pub(super) fn topic_id(consumer: &Consumer, topic: &str) -> Result<Uuid, RDKafkaErrorCode> {
    let name = CString::new(topic).map_err(|_| RDKafkaErrorCode::InvalidTopic)?;
    let client = consumer.client().native_ptr();
    // SAFETY: `consumer` keeps the client alive, and its calls may come from any thread. The collection
    // copies the name, and the request copies the collection. Each of the three objects is made here and
    // destroyed once, after its last use; a request that is still out has its own reference to the queue.
    unsafe {
        let (queue, topics) = (
            rd_kafka_queue_new(client),
            rd_kafka_TopicCollection_of_topic_names(&mut name.as_ptr(), 1),
        );
        rd_kafka_DescribeTopics(client, topics, ptr::null(), queue);
        rd_kafka_TopicCollection_destroy(topics);
        let event = rd_kafka_queue_poll(queue, PATIENCE.as_millis() as i32);
        let id =
            if event.is_null() { Err(RDKafkaErrorCode::OperationTimedOut) } else { id_in(event) };
        rd_kafka_event_destroy(event);
        rd_kafka_queue_destroy(queue);
        id
    }
}

/// # Safety
///
/// `event` must be live.
unsafe fn id_in(event: *mut rd_kafka_event_t) -> Result<Uuid, RDKafkaErrorCode> {
    // SAFETY: all pointers here lead into the event, and each that can be null or empty is checked.
    unsafe {
        let (result, mut count) = (rd_kafka_event_DescribeTopics_result(event), 0);
        if result.is_null() || rd_kafka_event_error(event) != RD_KAFKA_RESP_ERR_NO_ERROR {
            return Err(rd_kafka_event_error(event).into());
        }
        let topics = rd_kafka_DescribeTopics_result_topics(result, &mut count);
        if count == 0 {
            return Err(RDKafkaErrorCode::UnknownTopic);
        }
        let error = rd_kafka_TopicDescription_error(*topics);
        if !error.is_null() {
            return Err(rd_kafka_error_code(error).into());
        }
        let id = rd_kafka_TopicDescription_topic_id(*topics);
        Ok(Uuid::from_u64_pair(
            rd_kafka_Uuid_most_significant_bits(id) as u64,
            rd_kafka_Uuid_least_significant_bits(id) as u64,
        ))
    }
}
