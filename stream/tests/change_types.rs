//! The logical types of Debezium and Kafka Connect, in JSON.

use std::fs;

use propnet_fixtures::public_data;
use serde_json::{Value, json};

use crate::changes::{LAND, event, log, with_log};
use crate::home::Home;

/// A home whose change log has these events, and the columns that they show.
fn inferred(events: impl IntoIterator<Item = Value>) -> Home {
    let home = Home::new();
    log(&home, events)
        .run("CREATE STREAM s USING json LOCATION '$DIR/s.jsonl' OPTIONS (category 'changelog', key 'id')")
        .run(LAND);
    home
}

/// The values that a field with such a schema has, and the reasons of the rejects.
fn read(mut schema: Value, values: &[Value]) -> String {
    schema["field"] = json!("x");
    let row = json!({ "type": "struct", "field": "after", "fields": [{ "type": "int32", "field": "id" }, schema] });
    let schema = json!({ "type": "struct", "fields": [row, { "type": "string", "field": "op" }] });
    let events = values.iter().zip(0..).map(
        |(x, id)| json!({ "schema": schema, "payload": event("c", json!({ "id": id, "x": x })) }),
    );
    results(&inferred(events))
}

/// The same for a declared column, and events with no schema.
fn declared(kind: &str, values: &[Value]) -> String {
    let home = with_log(&format!("id INT, x {kind}"));
    results(
        log(&home, values.iter().zip(0..).map(|(x, id)| event("c", json!({ "id": id, "x": x }))))
            .run(LAND),
    )
}

fn results(home: &Home) -> String {
    [home.rows("SELECT x FROM t ORDER BY id"), home.rows("SELECT reason FROM system.rejects")]
        .concat()
        .join(", ")
}

#[test]
fn decimals_are_exact_and_never_guessed() {
    let decimal = |parameters: Value| json!({ "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": parameters });
    let (values, scaled) =
        ([json!("MDk="), json!("/w==")], [json!({ "scale": 1, "value": "GQ==" })]);
    assert_eq!(
        read(decimal(json!({ "scale": "2", "connect.decimal.precision": "9" })), &values),
        "123.45, -0.01"
    );
    assert_eq!(
        read(decimal(json!({ "scale": "2", "connect.decimal.precision": "50" })), &values),
        "123.45, -0.01"
    );
    assert_eq!(
        read(decimal(json!({ "scale": "-2", "connect.decimal.precision": "9" })), &values),
        "1234500, -100"
    );
    assert_eq!(
        read(decimal(json!({})), &values[..1]),
        "field x: its schema does not give its scale"
    );
    assert_eq!(
        read(json!({ "type": "struct", "name": "io.debezium.data.VariableScaleDecimal" }), &scaled),
        "2.5"
    );
    assert_eq!(
        declared("DECIMAL(9, 2)", &[&values[..], &scaled, &[json!("1.25")]].concat()),
        "123.45, -0.01, 2.50, 1.25"
    );
    assert_eq!(declared("DOUBLE", &values[..1]), "field x: \"MDk=\" is not of the type DOUBLE");
    assert!(declared("DECIMAL(9, 0)", &[json!("1234")]).contains("may be a number or Base64"));
}

#[test]
fn dates_and_times_have_the_units_of_their_schemas() {
    let named = |stored: &str, name: &str| json!({ "type": stored, "name": format!("io.debezium.time.{name}") });
    let (days, dates) =
        ([19723, -1, -141_428].map(Value::from), "2024-01-01, 1969-12-31, 1582-10-14");
    assert_eq!([read(named("int32", "Date"), &days), declared("DATE", &days)], [dates; 2]);
    assert_eq!(
        read(json!({ "type": "array", "items": named("int32", "Date") }), &[json!([0, null])]),
        "[1970-01-01, NULL]"
    );
    for (name, time) in
        [("", "00:00:01.500"), ("Micro", "00:00:00.001500"), ("Nano", "00:00:00.000001")]
    {
        assert_eq!(read(named("int64", &format!("{name}Time")), &[json!(1500)]), time);
        assert_eq!(
            read(named("int64", &format!("{name}Timestamp")), &[json!(1500)]),
            format!("1970-01-01T{time}")
        );
    }
    assert_eq!(
        read(named("string", "ZonedTimestamp"), &[json!("2024-01-01T01:00:00+01:00")]),
        "2024-01-01T00:00:00Z"
    );
    assert!(
        declared("TIMESTAMP", &[json!(1_700_000_000_000_i64)]).contains("its unit is not known")
    );
}

#[test]
fn captured_events_with_most_types_of_mysql_have_their_values() {
    let Some(path) = public_data("debezium/all-types.json") else { return };
    let events = serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    let [snapshot, update] =
        ["expected_snapshot", "expected_binlog"].map(|name| events[name].clone());
    for (events, minute) in [
        (vec![snapshot.clone()], "00"),
        (vec![update.clone()], "33"),
        (vec![snapshot, update], "33"),
    ] {
        let home = inferred(events);
        assert_eq!(home.one("SELECT reason FROM system.rejects"), "");
        for (columns, values) in [
            (
                "id, tiny_un_c, int_un_c, big_c, big_un_c",
                "1 255 4294967295 9223372036854775807 18446744073709551615",
            ),
            (
                "real_c, double_c, decimal_c, numeric_c, big_decimal_c",
                "123.102 404.4443 123.4567 346 34567892.1",
            ),
            (
                "date_c, time_c, datetime3_c, datetime6_c",
                "2020-07-17 18:00:22 2020-07-17T18:00:22.123 2020-07-17T18:00:22.123456",
            ),
            ("timestamp_c", &format!("2020-07-17T18:{minute}:22Z")),
            (
                "bit1_c, bit_c, blob_c, year_c, enum_c, set_c, varchar_c",
                "false 0404040404040404 10 2021 red a,b Hello World",
            ),
        ] {
            assert_eq!(home.one(&format!("SELECT {columns} FROM t")), values);
        }
    }
}
