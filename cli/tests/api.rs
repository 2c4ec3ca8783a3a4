//! The JSON API, as a script would use it.

use std::fs;

use propnet_fixtures::{Kafka, eventually, root};
use serde_json::{Value, json};

use crate::http::{Client, Served, items, sources, text};
use crate::kv::Shell;
use crate::manual::folder_with;
use crate::{Deployment, outcome, propnet};

fn rows(client: &Client, sql: &str) -> Value {
    client.run(sql)["rows"].take()
}

/// `PROPNET_BLESS=1` writes the file anew.
#[test]
fn the_description_in_the_manual_is_the_one_that_is_served() {
    let (folder, path) = (tempfile::tempdir().unwrap(), root().join("docs/openapi.json"));
    let served = Served::start(&folder, "serve").anyone().get("/api/openapi.json");
    if std::env::var_os("PROPNET_BLESS").is_some() {
        fs::write(&path, format!("{served:#}\n")).unwrap();
    }
    assert!(serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap() == served);
}

#[test]
fn a_stream_and_the_store_feed_a_table_that_one_retraction_corrects() {
    let (Some(kafka), folder) = (Kafka::shared(), tempfile::tempdir().unwrap()) else { return };
    let (server, shell) = (Served::start(&folder, "serve"), Shell(&folder, String::new()));
    let client = server.anyone();
    shell.run("propnet kv policy 'enable_dataprov_access /PI/Patient'; propnet kv put $JOHN aspirin; propnet kv put $MARY insulin");
    kafka.create("doses", 2);
    let dose = |partition, patient, grams| {
        (partition, json!({ "patient": patient, "grams": grams }).to_string())
    };
    kafka.send(
        "doses",
        [dose(0, "John", 1), dose(1, "John", 900), dose(1, "Mary", 2), dose(0, "John", 2)],
    );
    client.run(&format!(
        "{}; CREATE STREAM doses USING json LOCATION 'kafka://prod/doses'; CREATE QUERY landing AS SELECT * FROM doses EMIT INTO given",
        kafka.connection("prod")
    ));
    eventually("it has landed", || client.get("/api/queries")["items"][0]["consumed"] == 4);
    client.run(
        "CREATE TABLE usage AS SELECT value AS drug, sum(grams) AS grams FROM given JOIN kv.PI.Patient ON id = patient GROUP BY value",
    );
    let usage = || rows(&client, "SELECT * FROM usage ORDER BY drug");
    assert_eq!(usage(), json!([["aspirin", 903], ["insulin", 2]]));

    let listed = shell.rows("propnet why usage --where \"drug = 'aspirin'\"", "source");
    assert_eq!(listed, ["doses", "doses", "doses", crate::kv::JOHN]);
    let records = sources(
        &client.why("SELECT grams * 2 FROM usage AS u WHERE u.grams > 100 ORDER BY drug LIMIT 5"),
    );
    let with = |value: &str| {
        let has_it =
            |record: &&Value| items(&record["values"]).iter().any(|own| own["text"] == value);
        records.iter().find(has_it).unwrap_or_else(|| panic!("{value} is not in {records:?}"))
    };
    assert_eq!((records.len(), text(&with("900")["name"])), (4, "offset 1/0"));

    for (value, corrected) in
        [("900", json!([["aspirin", 3], ["insulin", 2]])), ("aspirin", json!([["insulin", 2]]))]
    {
        let (target, before) = (&with(value)["target"], usage());
        assert!(
            client.post("/api/impact", json!({ "target": target })).to_string().contains("usage")
        );
        assert_eq!(usage(), before);
        let outcome = client.post("/api/retract", json!({ "target": target, "reason": "a slip" }));
        assert_eq!((usage(), &outcome["uncorrected"]), (corrected, &json!([])));
        client.post("/api/restore", json!({ "id": outcome["id"] }));
        assert_eq!(usage(), before);
    }
    let record = client.get("/api/retractions");
    assert_eq!(
        Vec::from_iter(items(&record["items"]).iter().map(|own| text(&own["state"]))),
        ["restored"; 2]
    );

    client.post("/api/query/stop", json!({ "name": "landing" }));
    kafka.send("doses", [dose(0, "Mary", 1), dose(1, "Mary", 1), dose(1, "Mary", 1)]);
    assert_eq!(rows(&client, "SELECT * FROM system.lag"), json!([["landing", 3]]));
    client.post("/api/query/resume", json!({ "name": "landing" }));
    let last = || {
        items(&client.get("/api/query/samples?name=landing")["items"])
            .last()
            .cloned()
            .unwrap_or_default()
    };
    eventually("it has caught up", || last()["consumed"] == 7 && last()["lag"] == 0);
}

#[test]
fn a_huge_result_comes_a_page_at_a_time_and_a_long_query_can_be_cancelled() {
    let folder = tempfile::tempdir().unwrap();
    let server = Served::start(&folder, "serve");
    let client = server.anyone();
    let (mut page, mut seen) = (
        client.post("/api/runs?limit=300", json!({ "sql": "SELECT * FROM range(1000000000000)" })),
        0,
    );
    let run = format!("/api/runs/{}", text(&page["id"]));
    while seen < 10_000 {
        assert!(
            page["offset"] == seen && items(&page["rows"]).len() <= 300 && page["done"] == false
        );
        assert!(items(&page["rows"]).iter().zip(seen..).all(|(row, number)| row[0] == number));
        seen += items(&page["rows"]).len();
        page = client.post(&format!("{run}/next?limit=300"), Value::Null);
    }
    assert_eq!(client.ask("DELETE", &run, &Value::Null).0, 204);
    assert_eq!(client.ask("POST", &format!("{run}/next"), &Value::Null).0, 404);

    // Each writer waits for the one before it, so the next can end only if that has been cut off.
    client.run("CREATE TABLE sums (total BIGINT)");
    let long = json!({ "sql": "INSERT INTO sums SELECT sum(value % 7) FROM range(1000000000000)" });
    let running = client.post("/api/runs", long);
    assert_eq!(running["done"], false);
    assert_eq!(
        client.ask("DELETE", &format!("/api/runs/{}", text(&running["id"])), &Value::Null).0,
        204
    );
    assert_eq!(rows(&client, "INSERT INTO sums VALUES (1); SELECT * FROM sums"), json!([[1]]));

    let wide = client.run("SELECT repeat('x', 1000000) FROM range(20)");
    assert!(wide["done"] == false && items(&wide["rows"]).len() <= 4);
    for _ in 0..40 {
        client.run("SELECT * FROM range(100000)");
    }
    assert_eq!(
        client.ask("POST", &format!("/api/runs/{}/next", text(&wide["id"])), &Value::Null).0,
        404
    );
}

#[test]
fn csv_is_inert_and_runs_nothing_twice() {
    let folder = tempfile::tempdir().unwrap();
    let server = Served::start(&folder, "serve");
    let sql = r#"SELECT * FROM (VALUES ('=1+1', -2), ('@SUM(A1)', 3), ('-1+cmd;=2;-3', NULL), ('a,"b"', 9007199254740993)) AS t ("+x", n)"#;
    let expected =
        "'+x,n\n'=1+1,-2\n'@SUM(A1),3\n'-1+cmd;'=2;-3,\n\"a,\"\"b\"\"\",9007199254740993\n";
    assert_eq!(server.anyone().post("/api/csv", json!({ "sql": sql })), expected);
    let (status, _) = server.anyone().ask(
        "POST",
        "/api/csv",
        &json!({ "sql": "CREATE TABLE t (a INT); SELECT 1" }),
    );
    assert_eq!((status, server.anyone().get("/api/tables")["items"].take()), (403, json!([])));
}

#[test]
fn a_derivation_shows_records_as_they_were_read_or_not_at_all() {
    let folder = folder_with("shop");
    let server = Served::start(&folder, "serve");
    let client = server.anyone();
    client.run("CREATE TABLE big AS SELECT * FROM 'sales.csv' WHERE amount > 1000; UPDATE big SET amount = 90");
    let line = || sources(&client.why("SELECT * FROM big")).remove(0);
    assert_eq!((text(&line()["name"]), text(&line()["values"][2]["text"])), ("record 4", "anchor"));
    Shell(&folder, String::new()).run("sed -i s/anchor/chains/ sales.csv");
    assert_eq!(line(), json!({ "name": "record 4", "values": [], "target": null }));
    for sql in
        ["SELECT count(*) FROM big", "SELECT * FROM big, big AS again", "SELECT * FROM 'sales.csv'"]
    {
        assert_eq!(client.run(sql)["table"], Value::Null, "{sql}");
    }
    assert_eq!(
        client.ask("POST", "/api/why", &json!({ "table": "big", "records": [77, u64::MAX] })).0,
        400
    );
}

#[test]
fn names_stay_names_and_no_password_comes_back() {
    let folder = folder_with("trade");
    let server = Served::start(&folder, "serve");
    let (client, odd) = (server.anyone(), r#"a"; DROP TABLE kept; --$1"#);
    client.run("CREATE TABLE kept (a INT)");
    client.post(
        "/api/sites",
        json!({ "name": "shop", "location": "europe", "kind": "files", "source": "." }),
    );
    client.post(
        "/api/policies",
        json!({ "name": odd, "comment": odd, "expression": "ship name from customer to *" }),
    );
    let policy = &client.get("/api/policies")["items"][0];
    assert_eq!((text(&policy["name"]), text(&policy["comment"])), (odd, odd));
    let mut answers = Vec::new();
    for (path, body) in [
        (
            "/api/policies",
            json!({ "name": "p", "expression": "ship name from customer to *; DROP TABLE kept" }),
        ),
        ("/api/plan", json!({ "sql": "SELECT 1; DROP TABLE kept", "optimizer": "none" })),
        ("/api/query/stop", json!({ "name": odd })),
        (
            "/api/sites",
            json!({ "name": "db", "location": "x", "kind": "postgres", "source": "postgresql://u:hunter2@127.0.0.1:1/d" }),
        ),
        (
            "/api/sites",
            json!({ "name": "db", "location": "x", "kind": "postgres", "source": "postgresql://u@127.0.0.1:1/d", "password_env": "PASSWORD" }),
        ),
    ] {
        let (status, problem) = client.ask("POST", path, &body);
        assert!(status >= 400 && problem["error_code"] == status, "{path}: {problem}");
        answers.push(problem);
    }
    assert_eq!(rows(&client, "SELECT * FROM kept; SHOW CONNECTIONS"), json!([]));
    assert!(!format!("{answers:?}").contains("hunter2"), "{answers:?}");
    assert_eq!(outcome(Shell(&folder, String::new()).command("grep -rq hunter2 .")).0, 1);
}

#[test]
fn a_network_is_shown_and_corrected_under_the_grants_of_the_servers_identity() {
    let deployment = Deployment::start();
    let network = deployment.hosts[0].1.address().to_string();
    let serve = |who| {
        Served::start(
            &deployment.folder,
            &format!("serve --connect {network} --identity .propnet/certs/{who}"),
        )
    };
    let (admin, user) = (serve("admin"), serve("user"));
    let names = |server: &Served| {
        let graph = server.anyone().get(&format!("/api/network?network={network}"));
        Vec::from_iter(items(&graph["nodes"]).iter().map(|node| text(&node["name"]).to_owned()))
    };
    assert_eq!(names(&admin), ["readings", "low", "mean low", "daily low", "mean low"]);
    assert_eq!(names(&user), ["low", "daily low", "mean low"]);

    let element = json!({ "network": network, "cell": "mean low" });
    assert_eq!(user.anyone().ask("POST", "/api/network/why", &element).0, 403);
    let target = &sources(&admin.anyone().post("/api/network/why", element))[0]["target"];
    assert_eq!(target["source"], "noaa/bergen/2");
    assert_eq!(user.anyone().ask("POST", "/api/retract", &json!({ "target": target })).0, 403);
    admin.anyone().post("/api/retract", json!({ "target": target }));
    let lows =
        user.anyone().get(&format!("/api/network/elements?network={network}&cell=low&search=MAY"));
    assert_eq!(
        lows["elements"],
        json!([{ "key": "\"may-9\"", "value": "Min(12.5)", "contradiction": false }])
    );
    assert_eq!(admin.anyone().ask("GET", "/api/network?network=127.0.0.1:1", &Value::Null).0, 400);
}

#[test]
fn the_demo_starts_again_on_its_own_home_and_leaves_any_other_alone() {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let server = Served::start(&folder, "demo");
        assert_eq!(
            rows(&server.anyone(), "SELECT room, warmest FROM cold_rooms WHERE too_warm"),
            json!([["freezer", 85.0]])
        );
    }
    Shell(&folder, "--home own".into()).run("propnet kv put $JOHN aspirin");
    let (status, _, error) = outcome(propnet(&folder, "--home own demo --listen 127.0.0.1:0"));
    assert!(status == 2 && error.contains("a home of its own"), "{error}");
}

#[test]
fn a_graph_with_many_long_edges_is_laid_out() {
    let folder = tempfile::tempdir().unwrap();
    let edges = Vec::from_iter((1..300).flat_map(|to| [[to - 1, to], [to / 20, to]]));
    let boxes = json!({ "direction": "down", "sizes": vec![[80, 30]; 300], "edges": edges });
    let placed = Served::start(&folder, "serve").anyone().post("/api/layout", boxes);
    assert!(items(&placed["centres"]).is_sorted_by(|one, next| one[1].as_f64() < next[1].as_f64()));
    assert!(items(&placed["paths"]).iter().filter(|path| items(path).len() == 2).count() > 200);
}

#[test]
fn a_target_is_the_row_that_was_read_and_never_one_that_has_its_number_now() {
    let folder = tempfile::tempdir().unwrap();
    let server = Served::start(&folder, "serve");
    let client = server.anyone();
    client.run("CREATE TABLE t AS VALUES (1), (2); CREATE TABLE copy AS SELECT * FROM t; UPDATE t SET column1 = column1 + 10");
    let target = |number| {
        sources(&client.why(&format!("SELECT * FROM copy WHERE column1 = {number}"))).remove(0)["target"].take()
    };
    client.post("/api/retract", json!({ "target": target(2) }));
    assert_eq!(
        [rows(&client, "SELECT * FROM t"), rows(&client, "SELECT * FROM copy")],
        [json!([[11]]), json!([[1]])]
    );
    client.run("DROP TABLE t; CREATE TABLE t AS VALUES (8), (9)");
    assert_eq!(target(1), Value::Null);
}
