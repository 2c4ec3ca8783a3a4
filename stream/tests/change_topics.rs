//! Change logs in topics: their keys, their tombstones, and Avro.

use apache_avro::types::Value as Datum;
use apache_avro::{Decimal, Schema};
use serde_json::{Value, json};

use crate::avro::{Avro, encoded, framed};
use crate::changes::{LAND, UNAVAILABLE, event};
use crate::home::{Home, with_topic};

/// A message in JSON. A null stands for no key, or no value.
pub fn message(partition: i32, key: Value, value: Value) -> (i32, Option<String>, Option<String>) {
    let text = |json: Value| {
        (!json.is_null()).then(|| json.as_str().map_or(json.to_string(), str::to_owned))
    };
    (partition, text(key), text(value))
}

pub fn changelog<'a>(home: &'a Home, topic: &str) -> &'a Home {
    home.run(&format!(
        "CREATE STREAM s USING json LOCATION kafka://prod/{topic} OPTIONS (category 'changelog')"
    ))
}

#[test]
fn the_key_is_that_of_the_messages_and_a_tombstone_is_no_bad_data() {
    let Some((home, kafka)) = with_topic("debezium_keys", 2) else { return };
    let change = |op: &str, id: i32| {
        let value =
            if op.is_empty() { Value::Null } else { event(op, json!({ "id": id, "n": 1 })) };
        message(id % 2, json!({ "schema": null, "payload": { "id": id } }), value)
    };
    kafka.send_keyed("debezium_keys", [change("c", 10), change("c", 4), change("c", 5)]);
    changelog(&home, "debezium_keys").run(LAND);
    // Compaction may leave only the tombstone.
    kafka.send_keyed(
        "debezium_keys",
        [change("d", 10), change("", 10), change("c", 11), change("", 4)],
    );
    assert_eq!([home.run(LAND).all("t"), home.counts()], ["11 1, 5 1", "7 7 0 0"]);

    kafka.send_keyed(
        "debezium_keys",
        [message(0, Value::Null, event("t", Value::Null)), change("c", 6)],
    );
    home.fails(LAND, "record 0/5 of debezium_keys cannot be landed: the truncate at offset 5");
    home.retract("s", "_op = 't'");
    assert_eq!(home.run(LAND).one("SELECT id FROM t"), "11, 5, 6");
}

#[test]
fn a_plain_topic_has_its_keys_as_a_column_also_if_one_moves_to_another_partition() {
    let Some((home, kafka)) = with_topic("plain_keys", 2) else { return };
    let put = |partition, key: &str, n: Option<i32>| {
        message(partition, json!(key), json!(n.map(|n| json!({ "n": n }))))
    };
    kafka.send_keyed(
        "plain_keys",
        [put(1, "ann", Some(1)), put(1, "bo", Some(2)), put(1, "bo", None)],
    );
    kafka.send_keyed("plain_keys", [put(0, "ann", Some(3)), put(0, "\0\0\0\0\0\x01", Some(4))]);
    changelog(&home, "plain_keys").run(LAND);
    assert_eq!([home.all("t"), home.all("s")], ["\\x000000000001 4, ann 3"; 2]);
}

fn envelope(fields: &[Value]) -> Value {
    let row = json!({ "type": "record", "name": "Value", "fields": fields });
    json!({ "type": "record", "name": "Envelope", "propnet.category": "changelog", "fields": [
        { "name": "before", "type": ["null", row], "default": null },
        { "name": "after", "type": ["null", "Value"], "default": null },
        { "name": "op", "type": "string" },
    ] })
}

/// Sends a row, or a tombstone, with its id as a key in Avro.
fn send(avro: &Avro, schema: &Value, id: i32, value: Option<Datum>) {
    let of_keys =
        json!({ "type": "record", "name": "Key", "fields": [{ "name": "id", "type": "int" }] });
    let url = format!("{}/subjects/{}-key/versions", avro.registry, avro.topic);
    let (_, answer) = avro.home.http("POST", &url, &json!({ "schema": of_keys.to_string() }));
    let key =
        framed(answer["id"].as_u64().unwrap() as u32, &encoded(&of_keys, json!({ "id": id })));
    let parsed = Schema::parse(schema).unwrap();
    let value = value
        .map(|value| apache_avro::to_avro_datum(&parsed, value.resolve(&parsed).unwrap()).unwrap());
    avro.kafka.send_keyed(
        &avro.topic,
        [(0, Some(key), value.map(|value| framed(avro.register(schema), &value)))],
    );
}

fn datum<const N: usize>(fields: [(&str, Datum); N]) -> Datum {
    Datum::Record(fields.map(|(name, value)| (name.to_owned(), value)).into())
}

#[test]
fn debezium_in_avro_has_its_logical_types_and_its_unchanged_values() {
    let Some(avro) = Avro::new("debezium_avro") else { return };
    let named = |stored: &str, name: &str| json!({ "type": stored, "connect.name": format!("io.debezium.time.{name}") });
    let price = json!({ "type": "bytes", "logicalType": "decimal", "precision": 64, "scale": 2,
        "connect.name": "org.apache.kafka.connect.data.Decimal", "connect.parameters": { "scale": "2" } });
    let ratio = json!({ "type": "record", "name": "VariableScaleDecimal", "namespace": "io.debezium.data",
        "fields": [{ "name": "scale", "type": "int" }, { "name": "value", "type": "bytes" }] });
    let fields = [
        ("id", json!("int")),
        ("day", named("int", "Date")),
        ("at", named("long", "MicroTimestamp")),
        ("zoned", named("string", "ZonedTimestamp")),
        ("price", price),
        ("ratio", ratio),
        ("body", json!("bytes")),
    ];
    let schema = envelope(&fields.map(|(name, kind)| json!({ "name": name, "type": kind })));
    let change = |op: &str, id: i32, day: i32, body: &str| {
        let row = datum([
            ("id", id.into()),
            ("day", day.into()),
            ("at", 1500_i64.into()),
            ("zoned", "2024-01-01T01:00:00+01:00".into()),
            ("price", Datum::Decimal(Decimal::from([&[0; 30][..], b"09"].concat()))),
            ("ratio", datum([("scale", 1.into()), ("value", vec![25_u8].into())])),
            ("body", body.as_bytes().into()),
        ]);
        send(
            &avro,
            &schema,
            id,
            Some(datum([(if op == "d" { "before" } else { "after" }, row), ("op", op.into())])),
        );
    };
    (1..4).for_each(|id| change("c", id, 0, "a"));
    change("u", 1, -141_428, UNAVAILABLE);
    change("d", 2, 0, "");
    send(&avro, &schema, 3, None);
    assert_eq!(
        [avro.home.run(LAND).all("t"), avro.home.counts()],
        ["1 1582-10-14 1970-01-01T00:00:00.001500 2024-01-01T00:00:00Z 123.45 2.5 61", "6 6 0 0"]
    );
    avro.home.run("ALTER TABLE s SET TBLPROPERTIES ('category' = 'timeseries'); SELECT op, after.day FROM s EMIT INTO history");
    assert_eq!(avro.home.one("SELECT * FROM history WHERE op <> 'c'"), "d NULL, u 1582-10-14");
}

#[test]
fn a_column_that_is_added_has_its_default_only_where_it_was_never_written() {
    let Some(avro) = Avro::new("flat_avro") else { return };
    let flat = |more: &[Value]| {
        let own = [
            json!({ "name": "id", "type": "int" }),
            json!({ "name": "__deleted", "type": ["null", "string"], "default": null }),
        ];
        json!({ "type": "record", "name": "Value", "propnet.category": "changelog", "fields": ([&own, more].concat()) })
    };
    let (old, new) = (
        flat(&[]),
        flat(&[json!({ "name": "tier", "type": ["string", "null"], "default": "basic" })]),
    );
    (2..4).for_each(|id| send(&avro, &old, id, Some(datum([("id", id.into())]))));
    avro.home
        .run("CREATE QUERY q AS SELECT * FROM s EMIT INTO t OPTIONS (new_columns 'add')")
        .serve();
    avro.home.until("SELECT * FROM t", "2, 3");
    send(&avro, &new, 1, Some(datum([("id", 1.into()), ("tier", Datum::Null)])));
    send(&avro, &new, 3, Some(datum([("id", 3.into()), ("__deleted", "true".into())])));
    assert_eq!(avro.home.until("SELECT * FROM t", "1 NULL, 2 basic").all("s"), "1 NULL, 2 basic");
}
