"""Registers a schema over TLS with Confluent's client, and prints the subjects."""

import json
import sys

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient


def main() -> None:
    request: dict[str, str] = json.load(sys.stdin)
    client = SchemaRegistryClient(
        {
            "url": request["url"],
            "ssl.ca.location": request["authority"],
            "basic.auth.user.info": f"producer:{request['token']}",
        }
    )
    order = {"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"}]}
    client.register_schema("orders-value", Schema(json.dumps(order)))
    json.dump(client.get_subjects(), sys.stdout)


if __name__ == "__main__":
    main()
