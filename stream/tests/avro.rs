//! Avro, as another library writes it.

use apache_avro::Schema;
use propnet_fixtures::Kafka;
use serde_json::{Value, json};

use crate::home::{Home, with_topic};

/// A topic whose producers use a home's registry, which takes any schema.
pub struct Avro {
    pub home: Home,
    pub kafka: &'static Kafka,
    pub registry: String,
    pub topic: String,
}

pub fn record(fields: Value) -> Value {
    json!({ "type": "record", "name": "Reading", "fields": fields })
}

pub fn framed(id: u32, body: &[u8]) -> Vec<u8> {
    [&[0][..], &id.to_be_bytes(), body].concat()
}

pub fn encoded(schema: &Value, value: Value) -> Vec<u8> {
    let schema = Schema::parse(schema).unwrap();
    apache_avro::to_avro_datum(
        &schema,
        apache_avro::types::Value::from(value).resolve(&schema).unwrap(),
    )
    .unwrap()
}

impl Avro {
    pub fn new(topic: &str) -> Option<Self> {
        let (home, kafka) = with_topic(topic, 2)?;
        let registry = home.registry(|registry| registry.table_name("s"));
        home.http("PUT", &format!("{registry}/config"), &json!({ "compatibility": "NONE" }));
        Some(Self { home, kafka, registry, topic: topic.to_owned() })
    }

    pub fn offer(&self, schema: &Value) -> (u16, Value) {
        self.home.http(
            "POST",
            &format!("{}/subjects/{}-value/versions", self.registry, self.topic),
            &json!({ "schema": schema.to_string() }),
        )
    }

    #[track_caller]
    pub fn register(&self, schema: &Value) -> u32 {
        let (status, answer) = self.offer(schema);
        assert_eq!(status, 200, "{answer}");
        answer["id"].as_u64().unwrap() as u32
    }

    pub fn send(&self, partition: i32, schema: &Value, values: impl IntoIterator<Item = Value>) {
        let id = self.register(schema);
        self.kafka.send(
            &self.topic,
            values.into_iter().map(|value| (partition, framed(id, &encoded(schema, value)))),
        );
    }

    /// The rows that a reader makes of what a writer has sent before it.
    fn read(topic: &str, writer: Value, values: Value, reader: Value) -> Option<(String, Home)> {
        let avro = Self::new(topic)?;
        avro.send(0, &record(writer), values.as_array().unwrap().clone());
        avro.register(&record(reader));
        avro.home.run("SELECT * FROM s EMIT INTO t");
        assert_eq!(avro.home.all("s"), avro.home.all("t"));
        Some((avro.home.all("t"), avro.home))
    }
}

#[test]
fn a_record_is_read_as_a_union_with_null_on_either_side() {
    let point = |fields: Value| json!({ "type": "record", "name": "P", "fields": fields });
    let (old, new) = (
        point(json!([{ "name": "x", "type": "int" }])),
        point(
            json!([{ "name": "x", "type": "int" }, { "name": "y", "type": "int", "default": 0 }]),
        ),
    );
    for (topic, union) in
        [("null_first", json!(["null", new])), ("null_second", json!([new, "null"]))]
    {
        let fields =
            |p: &Value| json!([{ "name": "p", "type": p }, { "name": "after", "type": "string" }]);
        let Some((rows, _)) = Avro::read(
            topic,
            fields(&old),
            json!([{ "p": { "x": 1 }, "after": "intact" }]),
            fields(&union),
        ) else {
            return;
        };
        assert_eq!(rows, "{x: 1, y: 0} intact");
    }
}

#[test]
fn symbols_are_matched_by_name_and_an_unknown_one_takes_the_default_or_is_named() {
    let field = |symbols: Value, default: Option<&str>| {
        let mut kind = json!({ "type": "enum", "name": "Level", "symbols": symbols });
        kind.as_object_mut()
            .unwrap()
            .extend(default.map(|default| ("default".to_owned(), json!(default))));
        json!([{ "name": "level", "type": kind }])
    };
    let (writer, values) = (
        field(json!(["LOW", "MID", "HIGH"]), None),
        json!([{ "level": "MID" }, { "level": "HIGH" }]),
    );
    let Some((rows, _)) = Avro::read(
        "symbols",
        writer.clone(),
        values.clone(),
        field(json!(["HIGH", "LOW", "OTHER"]), Some("OTHER")),
    ) else {
        return;
    };
    assert_eq!(rows, "HIGH, OTHER");
    let (rows, home) =
        Avro::read("no_default", writer, values, field(json!(["HIGH", "LOW", "OTHER"]), None))
            .unwrap();
    assert_eq!(
        [rows, home.one("SELECT reason FROM system.rejects")],
        ["HIGH", "field level: it is MID, which its reader does not know"]
    );
}

#[test]
fn an_alias_reads_the_old_field_unless_a_field_has_that_very_name() {
    let (old, amount) = (
        json!({ "name": "qty", "type": "int" }),
        json!({ "name": "amount", "aliases": ["qty"], "type": "int", "default": 0 }),
    );
    let Some((rows, _)) = Avro::read("alias", json!([old]), json!([{ "qty": 4 }]), json!([amount]))
    else {
        return;
    };
    assert_eq!(rows, "4");
    assert_eq!(
        Avro::read("exact", json!([old]), json!([{ "qty": 4 }]), json!([amount, old])).unwrap().0,
        "0 4"
    );
}

#[test]
fn a_change_of_unit_keeps_the_time() {
    let Some(avro) = Avro::new("units") else { return };
    for (unit, value) in [("millis", 1_700_000_000_000_i64), ("micros", 1_700_000_000_000_000)] {
        avro.send(0, &record(json!([{ "name": "at", "type": { "type": "long", "logicalType": format!("timestamp-{unit}") } }])), [json!({ "at": value })]);
        avro.home.run("SELECT at FROM s EMIT INTO t");
    }
    assert_eq!(
        [avro.home.all("t"), avro.home.all("s")],
        ["2023-11-14T22:13:20Z, 2023-11-14T22:13:20Z"; 2]
    );
}

#[test]
fn a_default_stands_for_a_missing_field_and_not_for_a_null() {
    let Some(avro) = Avro::new("defaults") else { return };
    let id = json!({ "name": "id", "type": "int" });
    avro.send(0, &record(json!([id])), [json!({ "id": 2 })]);
    avro.send(
        0,
        &record(json!([id, { "name": "tier", "type": ["string", "null"], "default": "basic" }])),
        [json!({ "id": 1, "tier": null })],
    );
    assert_eq!(avro.home.all("s"), "1 NULL, 2 basic");
}

#[test]
fn bytes_that_are_no_record_are_rejected_each_for_its_reason() {
    let Some(avro) = Avro::new("garbage") else { return };
    let schema = record(
        json!([{ "name": "name", "type": "string" }, { "name": "nothings", "type": { "type": "array", "items": "null" } }]),
    );
    let (id, good) =
        (avro.register(&schema), encoded(&schema, json!({ "name": "ok", "nothings": [null] })));
    let endless = [&[0, 0xfe][..], &[0xff; 7], &[0x7f, 0]].concat();
    let bad = [
        (
            [&[7][..], &framed(id, &good)[1..]].concat(),
            "it does not start with the byte 0 and a schema's id",
        ),
        (framed(999, &good), "its schema, 999, is not in the registry"),
        (framed(id, &good[..4]), "field nothings: it is cut short"),
        (framed(id, &[&good[..], b"xy"].concat()), "it has 2 bytes more than its schema says"),
        (framed(id, &[2, 0xff, 0]), "field name: its text is not UTF-8"),
        (framed(id, &endless), "field nothings: it counts far more values than it has bytes"),
    ];
    avro.kafka.send(
        "garbage",
        bad.iter().flat_map(|(bytes, _)| [(0, bytes.clone()), (0, framed(id, &good))]),
    );
    avro.home.run("SELECT * FROM s EMIT INTO t");
    assert_eq!(
        [avro.home.one("SELECT DISTINCT * FROM t"), avro.home.counts()],
        ["ok [NULL]", "12 6 0 6"]
    );
    assert_eq!(
        avro.home.rows("SELECT reason FROM system.rejects ORDER BY _offset"),
        bad.map(|(_, reason)| reason)
    );
}

#[test]
fn any_records_read_as_they_were_written_whatever_is_skipped() {
    let Some(avro) = Avro::new("anything") else { return };
    let node = json!({ "type": "record", "name": "Node", "fields": [{ "name": "n", "type": "long" }, { "name": "next", "type": ["null", "Node"] }] });
    let schema = record(json!([
        { "name": "id", "type": "int" },
        { "name": "long", "type": "long" },
        { "name": "node", "type": node },
        { "name": "lists", "type": { "type": "map", "values": { "type": "array", "items": ["null", "double"] } } },
        { "name": "either", "type": ["boolean", "string"] },
        { "name": "text", "type": ["null", "string"] },
    ]));
    let mut random = fastrand::Rng::with_seed(1);
    let values = Vec::from_iter((0..300).map(|id| {
        let text = String::from_iter((0..random.usize(..40)).map(|_| random.char('!'..'\u{2000}')));
        let list = Vec::from_iter((0..random.usize(..4)).map(|_| random.bool().then(|| f64::from(random.i16(..)) / 8.0 + 0.0625)));
        let next = (0..random.usize(..4)).fold(Value::Null, |next, n| json!({ "n": n, "next": next }));
        let either = if random.bool() { json!(random.bool()) } else { json!("x") };
        json!({ "id": id, "long": random.i64(..) >> random.u8(..64), "node": { "n": 1, "next": next }, "lists": { "k": list }, "either": either, "text": random.bool().then_some(text) })
    }));
    avro.send(0, &schema, values.clone());
    avro.home.run("SELECT * FROM s EMIT INTO t");
    for (column, path) in [
        ("long", "/long"),
        ("node['next']", "/node/next"),
        ("lists['k']", "/lists/k"),
        ("either", "/either"),
        ("text", "/text"),
    ] {
        let shown = |value: &Value| match value.pointer(path).unwrap() {
            Value::Null => "NULL".to_owned(),
            Value::String(text) => text.clone(),
            Value::Array(items) => {
                json!(items).to_string().replace(',', ", ").replace("null", "NULL")
            }
            other => other.to_string(),
        };
        for table in ["s", "t"] {
            assert_eq!(
                avro.home.rows(&format!("SELECT {column} FROM {table} ORDER BY id")),
                Vec::from_iter(values.iter().map(shown)),
                "{column}"
            );
        }
    }
}
