//! Schemas that change under a running query, and registries that are someone else's.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{StatusCode, Uri};
use propnet_fixtures::eventually;
use serde_json::{Value, json};

use crate::avro::{Avro, encoded, framed, record};
use crate::home::{Home, with_topic};

fn reading(temp: Value, more: &[Value]) -> Value {
    record(
        [&[json!({ "name": "id", "type": "int" }), json!({ "name": "temp", "type": temp })], more]
            .concat()
            .into(),
    )
}

/// Starts a mock that answers each path and body so, and gives its URL.
fn mock(
    home: &Home,
    answer: impl Fn(&str, String) -> (StatusCode, Value) + Clone + Send + Sync + 'static,
) -> String {
    let listener = home.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let routes = Router::new().fallback(async move |uri: Uri, body: String| {
        let (status, body) = answer(uri.path(), body);
        (status, body.to_string())
    });
    home.runtime.spawn(axum::serve(listener, routes).into_future());
    url
}

#[test]
fn a_compatible_change_leaves_the_query_running_and_another_stops_it_at_its_first_record() {
    let Some(avro) = Avro::new("evolving") else { return };
    let (home, events) = (&avro.home, Arc::<Mutex<Vec<Value>>>::default());
    let heard = Arc::clone(&events);
    let webhook = mock(home, move |_, body| {
        heard.lock().unwrap().push(serde_json::from_str(&body).unwrap());
        (StatusCode::OK, Value::Null)
    });
    let unread = |kind: &str| [json!({ "name": "unread", "type": kind })];
    avro.send(
        0,
        &reading(json!("double"), &unread("int")),
        [json!({ "id": 1, "temp": 1.5, "unread": 0 })],
    );
    home.append("hook", webhook)
        .run("CREATE CONNECTION owner TYPE webhook OPTIONS (url FILE '$DIR/hook')");
    home.run("CREATE QUERY q AS SELECT id, temp FROM s EMIT INTO t OPTIONS (webhook 'owner')")
        .serve();
    avro.send(
        0,
        &reading(json!("float"), &unread("string")),
        [json!({ "id": 2, "temp": 2.5, "unread": "" })],
    );
    home.until("SELECT * FROM t", "1 1.5, 2 2.5");

    let (old, new) = (reading(json!("double"), &[]), reading(json!("string"), &[]));
    let message = |schema: &Value, id: i32, temp: Value| {
        (0, framed(avro.register(schema), &encoded(schema, json!({ "id": id, "temp": temp }))))
    };
    avro.kafka.send(
        "evolving",
        [
            message(&old, 3, json!(3.5)),
            message(&new, 4, json!("warm")),
            message(&old, 5, json!(5.5)),
        ],
    );
    eventually("the webhook is told", || !events.lock().unwrap().is_empty());
    let event = events.lock().unwrap().remove(0);
    let error = event["error"].as_str().unwrap();
    assert!(
        error.contains("record 0/3 of evolving")
            && error.contains("field temp is written as string, and read as double"),
        "{error}"
    );
    assert_eq!(
        [home.all("t"), home.one("SHOW QUERIES")],
        ["1 1.5, 2 2.5, 3 3.5".to_owned(), format!("q failed 3 3 0 0 0 {error}")]
    );
    eventually("it is logged", || home.has_warned("the query q has failed: record 0/3"));

    // The new query also gets past the records that still have the old schema.
    avro.register(&reading(json!("string"), &unread("int")));
    home.run("CREATE OR REPLACE QUERY q AS SELECT id, TRY_CAST(temp AS DOUBLE) AS temp FROM s EMIT INTO t");
    home.until("SELECT * FROM t", "1 1.5, 2 2.5, 3 3.5, 4 NULL, 5 5.5");
}

#[test]
fn a_bare_statement_keeps_its_schema_until_it_is_reworded() {
    let cases = [
        ("nullable", reading(json!(["null", "double"]), &[]), "field temp may be null"),
        ("removed", record(json!([{ "name": "id", "type": "int" }])), "field temp is not written"),
    ];
    for (topic, new, misfit) in cases {
        let Some(avro) = Avro::new(topic) else { return };
        let land = "SELECT id, temp FROM s EMIT INTO t";
        avro.send(0, &reading(json!("double"), &[]), [json!({ "id": 1, "temp": 1.5 })]);
        avro.home.run(land).run("SELECT id, temp FROM s EMIT INTO lenient");
        avro.send(0, &new, [json!({ "id": 2, "temp": null })]);
        avro.home.fails(land, misfit).fails(land, misfit).run("SELECT id FROM s EMIT INTO t");
        avro.home.run("SELECT id, temp FROM s EMIT INTO lenient OPTIONS (incompatible 'reject')");
        assert_eq!([avro.home.all("t"), avro.home.counts()], ["1 1.5, 2 NULL", "2 1 0 1, 2 2 0 0"]);
    }
}

#[test]
fn by_a_setting_the_registration_is_refused_instead() {
    let Some(avro) = Avro::new("guarded") else { return };
    avro.register(&reading(json!("double"), &[]));
    avro.home.run("CREATE QUERY q AS SELECT temp FROM s EMIT INTO t; ALTER TABLE s SET TBLPROPERTIES (incompatible = 'refuse')");
    let (status, answer) = avro.offer(&reading(json!("string"), &[]));
    assert!(
        status == 409 && answer["message"].as_str().unwrap().contains("the query q: field temp"),
        "{answer}"
    );
    avro.register(&record(json!([{ "name": "temp", "type": "float" }])));
    assert_eq!(avro.home.one("DESCRIBE s"), "temp REAL YES");
}

#[test]
fn a_query_waits_for_a_registry_that_is_down_and_rejects_nothing() {
    let Some((home, kafka)) = with_topic("foreign", 1) else { return };
    let (schemas, is_down) = (
        [reading(json!("double"), &[]), reading(json!("float"), &[])],
        Arc::new(AtomicBool::new(false)),
    );
    let (known, down) = (schemas.clone(), Arc::clone(&is_down));
    let url = mock(&home, move |path, _| match path {
        _ if down.load(Ordering::SeqCst) => (StatusCode::SERVICE_UNAVAILABLE, json!({})),
        "/subjects" => (StatusCode::OK, json!(["foreign-key", "foreign-value"])),
        "/subjects/foreign-value/versions" => (StatusCode::OK, json!([1])),
        "/subjects/foreign-value/versions/1" | "/schemas/ids/70" => {
            (StatusCode::OK, json!({ "id": 70, "schema": known[0].to_string() }))
        }
        "/schemas/ids/71" => (StatusCode::OK, json!({ "schema": known[1].to_string() })),
        _ => (StatusCode::NOT_FOUND, json!({ "error_code": 40403 })),
    });
    home.run(&format!("CREATE OR REPLACE CONNECTION prod TYPE kafka OPTIONS (brokers '{}', registry '{url}'); IMPORT STREAMS FROM prod", kafka.brokers()));
    assert_eq!(
        home.run("IMPORT STREAMS FROM prod").one("SHOW STREAMS"),
        "foreign kafka://prod/foreign timeseries"
    );
    home.run("CREATE QUERY q AS SELECT * FROM \"foreign\" EMIT INTO t");
    is_down.store(true, Ordering::SeqCst);
    kafka.send(
        "foreign",
        [0, 1, 0].map(|at| {
            (0, framed(70 + at as u32, &encoded(&schemas[at], json!({ "id": at, "temp": 0.5 }))))
        }),
    );
    home.serve();
    home.until(
        "SHOW QUERIES",
        "q running 1 1 0 0 0 the registry of prod: it answers 503 Service Unavailable",
    );
    is_down.store(false, Ordering::SeqCst);
    home.until("SHOW QUERIES", "q running 3 3 0 0 0 NULL");
}

#[test]
fn properties_choose_among_the_connections_and_name_the_table() {
    let (home, upstream) = (Home::new(), Home::new());
    let (url, theirs) =
        (home.registry(|registry| registry), upstream.registry(|registry| registry));
    // The other is a propnet too, and reads the same properties.
    upstream.run("CREATE CONNECTION theirs TYPE kafka OPTIONS (brokers '127.0.0.1:1')");
    let register = |subject: &str, properties: Value| {
        let mut schema = reading(json!("double"), &[]);
        schema.as_object_mut().unwrap().extend(properties.as_object().unwrap().clone());
        let (status, answer) = home.http(
            "POST",
            &format!("{url}/subjects/{subject}/versions"),
            &json!({ "schema": schema.to_string() }),
        );
        if status == 200 { 200 } else { answer["error_code"].as_u64().unwrap() }
    };
    assert_eq!([register("early-value", json!({})), register("early-key", json!({}))], [200; 2]);
    assert_eq!(home.one("DESCRIBE early"), "id INT YES, temp DOUBLE YES");
    home.fails("SELECT * FROM early", "no brokers are known for early");

    let connection = |name: &str, registry: &str| {
        format!(
            "CREATE CONNECTION {name} TYPE kafka OPTIONS (brokers '127.0.0.1:1', registry '{registry}');"
        )
    };
    home.run(
        &(connection("theirs", &theirs)
            + &connection("itself", &url)
            + "CREATE TABLE taken (n INT)"),
    );
    let chosen = json!({ "propnet.connection": "theirs", "propnet.table": "named", "propnet.category": "changelog" });
    assert_eq!(
        [
            register("a-value", chosen),
            register("b-value", json!({ "propnet.connection": "itself" }))
        ],
        [200; 2]
    );
    let refused = [
        json!({ "propnet.connection": "elsewhere" }),
        json!({ "propnet.brokers": "b:9092" }),
        json!({ "propnet.category": "odd" }),
    ];
    assert_eq!(refused.map(|properties| register("c-value", properties)), [42201; 3]);
    assert_eq!(
        [
            register("taken-value", json!({})),
            register("c-value", json!({ "propnet.table": "named" }))
        ],
        [409; 2]
    );
    assert_eq!(
        home.one("SHOW STREAMS"),
        "b kafka://itself/b timeseries, early kafka:///early timeseries, named kafka://theirs/a changelog"
    );
    assert_eq!(
        upstream.http("GET", &format!("{theirs}/subjects"), &Value::Null).1,
        json!(["a-value"])
    );
    assert_eq!(
        home.http("GET", &format!("{url}/subjects/a-value/versions"), &Value::Null).1,
        json!([1])
    );
}
