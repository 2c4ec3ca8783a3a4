"""Use a schema registry as Confluent's client does, and report what it answers."""

import json
import sys
from collections.abc import Callable
from typing import Any

from confluent_kafka import Producer
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext

ID = {"name": "id", "type": "int"}
# The client reads no record of under six bytes.
LONG = 2_000_000_000
NOTE = {"name": "note", "type": "string", "default": ""}


def record(*fields: dict[str, Any], name: str = "Item") -> str:
    """Give the text of a record's schema."""
    return json.dumps({"type": "record", "name": name, "fields": fields})


def manage(url: str) -> dict[str, object]:
    """Make each call with a client of its own, since one would answer from its cache."""
    first, second = Schema(record(ID)), Schema(record(ID, NOTE))
    broken = Schema(record({"name": "id", "type": "string"}))
    subject = "a b/c"
    calls: dict[str, Callable[[SchemaRegistryClient], object]] = {
        "register": lambda c: c.register_schema(subject, first, normalize_schemas=True),
        "register again": lambda c: c.register_schema(subject, first),
        "register elsewhere": lambda c: c.register_schema("other", first),
        "test good": lambda c: c.test_compatibility(subject, second),
        "test bad": lambda c: c.test_compatibility(subject, broken),
        "register second": lambda c: c.register_schema(subject, second),
        "register incompatible": lambda c: c.register_schema(subject, broken),
        "register malformed": lambda c: c.register_schema(subject, Schema('{"type": "no"}')),
        "subjects": lambda c: c.get_subjects(),
        "versions": lambda c: c.get_versions(subject),
        "latest": lambda c: c.get_latest_version(subject).version,
        "look up": lambda c: c.lookup_schema(subject, first).version,
        "by id": lambda c: c.get_schema(2).schema_str == second.schema_str,
        "by guid": lambda c: c.get_schema_by_guid(str(c.get_version(subject, 1).guid)) == first,
        "users": lambda c: c.get_subjects_by_schema_id(1),
        "no subject": lambda c: c.get_versions("none"),
        "no version": lambda c: c.get_version(subject, 9),
        "no schema": lambda c: c.get_schema(9),
        "not registered": lambda c: c.lookup_schema(subject, broken),
        "level": lambda c: c.get_compatibility(),
        "set level": lambda c: c.set_compatibility(subject, "none"),
        "set no level": lambda c: c.set_compatibility(subject, "some"),
        "register unchecked": lambda c: c.register_schema(subject, broken),
        "delete version": lambda c: c.delete_version(subject, 3),
        "with deleted": lambda c: c.get_versions(subject, deleted=True),
        "delete subject": lambda c: c.delete_subject("other"),
        "subjects left": lambda c: c.get_subjects(),
        "associations": lambda c: c.get_associations_by_resource_name("items", "-"),
    }
    answers: dict[str, object] = {}
    for name, call in calls.items():
        try:
            answers[name] = call(SchemaRegistryClient({"url": url}))
        except SchemaRegistryError as error:
            answers[name] = error.error_code
    return answers


def produce(url: str, brokers: str, topic: str) -> list[object]:
    """Send a record that refers to another schema, with its id in front and then in a header."""
    client, producer = SchemaRegistryClient({"url": url}), Producer({"bootstrap.servers": brokers})
    client.register_schema("part", Schema(record(ID, name="Part")))
    references = [SchemaReference("Part", "part", 1)]
    schema = Schema(record(ID, {"name": "part", "type": "Part"}), "AVRO", references)
    read_back = []
    for number, conf in enumerate([{}, {"schema.id.serializer": header_schema_id_serializer}]):
        context = SerializationContext(topic, MessageField.VALUE, [])
        value = AvroSerializer(client, schema, conf=conf)(
            {"id": number, "part": {"id": LONG}}, context
        )
        producer.produce(topic, value, headers=context.headers)
        read_back.append(AvroDeserializer(SchemaRegistryClient({"url": url}))(value, context))
    producer.flush(30)
    return read_back


def main() -> None:
    """Take the registry's URL, the brokers and a topic."""
    request = json.load(sys.stdin)
    answers = manage(request["url"])
    answers["read back"] = produce(request["url"], request["brokers"], request["topic"])
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
