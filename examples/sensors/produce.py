"""Send a few temperatures to Kafka in Avro. Nothing here knows of propnet."""

import json
import sys

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

TOPIC = "temperatures"
SCHEMA = {
    "type": "record",
    "name": "Temperature",
    "fields": [
        {"name": "sensor_id", "type": "int"},
        {"name": "temp", "type": "double"},
        {"name": "created", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ],
}
READINGS = [(1, 21.5), (2, 18.0), (1, 22.0), (2, 999.0), (3, 4.5)]


def main(brokers: str, registry: str) -> None:
    """Take the brokers' address and the registry's URL."""
    serialize = AvroSerializer(SchemaRegistryClient({"url": registry}), json.dumps(SCHEMA))
    producer = Producer({"bootstrap.servers": brokers})
    for minute, (sensor, temp) in enumerate(READINGS):
        reading = {"sensor_id": sensor, "temp": temp, "created": 1769860800000 + minute * 60000}
        value = serialize(reading, SerializationContext(TOPIC, MessageField.VALUE))
        producer.produce(TOPIC, value, partition=0)
    if producer.flush(30) > 0:
        sys.exit(f"the brokers at {brokers} have not taken every reading")


if __name__ == "__main__":
    main(*sys.argv[1:])
