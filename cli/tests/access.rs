//! Whom the server lets in, and to what.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use propnet_fixtures::{Python, namespaces};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::http::{Served, items, sources, text};
use crate::kv::Shell;
use crate::manual::folder_with;
use crate::{outcome, propnet};

const RIGHTS: [&str; 3] = ["data", "provenance", "admin"];
const TLS: &str = "--tls-certificate .propnet/certs/localhost/certificate.pem --tls-key .propnet/certs/localhost/key.pem";

/// A server with TLS on a home with a table, and a token for each right.
fn guarded(example: &str, script: &str) -> (TempDir, Served, [String; 3]) {
    let folder = folder_with(example);
    let shell = Shell(&folder, String::new());
    shell.run(&format!("propnet cert localhost; {script}"));
    let tokens = RIGHTS
        .map(|right| shell.run(&format!("propnet token create {right}-holder --rights {right}")));
    let server = Served::start(&folder, &format!("serve --require-tokens {TLS}"));
    (folder, server, tokens)
}

fn shop() -> (TempDir, Served, [String; 3]) {
    guarded(
        "shop",
        r#"propnet kv policy 'enable_dataprov_access /PI/Patient'; propnet kv put $JOHN aspirin
        propnet sql "CREATE TABLE totals AS SELECT shop, sum(amount) AS total FROM 'sales.csv' WHERE item <> 'tar' GROUP BY shop;
            CREATE VIEW a_view AS SELECT shop FROM 'file://$PWD/shops.csv'; CREATE VIEW shops AS SELECT * FROM 'shops.csv';
            CREATE CONNECTION crm TYPE postgres OPTIONS (host '127.0.0.1', port '1');
            CREATE STREAM till (a INT) USING json LOCATION 'till.jsonl' OPTIONS (webhook 'http://127.0.0.1:1/hunter2')""#,
    )
}

#[test]
fn every_route_refuses_a_request_without_its_right() {
    let (_folder, server, tokens) = shop();
    let (description, mut count) = (server.holder(&tokens[0]).get("/api/openapi.json"), 0);
    for (path, operations) in description["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let (method, path) = (method.to_uppercase(), path.replace("{id}", "0"));
            let needed = Vec::from_iter(
                items(&operation["security"]).iter().map(|own| text(&own["token"][0])),
            );
            for stranger in [server.anyone(), server.holder("propnet_guess")] {
                assert_eq!(stranger.ask(&method, &path, &Value::Null).0, 401, "{method} {path}");
            }
            for (right, token) in RIGHTS.iter().zip(&tokens) {
                let status = server.holder(token).ask(&method, &path, &Value::Null).0;
                assert_eq!(
                    status == 403,
                    !needed.contains(right),
                    "{method} {path} with {right}: {status}"
                );
            }
            // A route that changes something is not for those who only audit.
            let only_reads = method == "GET"
                || ["/why", "/impact", "/layout"].iter().any(|own| path.ends_with(own));
            assert!(only_reads || !needed.contains(&"provenance"), "{method} {path}");
            count += 1;
        }
    }
    assert!(count >= 39, "{count}");
    for (method, path, statuses) in [
        ("GET", "/subjects", [401, 200, 403, 403]),
        ("POST", "/subjects/a-value/versions", [401, 422, 403, 403]),
        ("DELETE", "/subjects/a-value", [401, 403, 403, 404]),
        ("PUT", "/config", [401, 403, 403, 422]),
        ("GET", "/api/nothing", [401, 404, 404, 404]),
        ("GET", "/health", [200; 4]),
        ("GET", "/", [200; 4]),
    ] {
        let clients =
            [server.anyone()].into_iter().chain(tokens.iter().map(|token| server.holder(token)));
        let found = Vec::from_iter(clients.map(|client| client.ask(method, path, &Value::Null).0));
        assert_eq!(found, statuses, "{method} {path}");
    }
}

#[test]
fn the_right_to_data_reaches_rows_and_nothing_else() {
    let (folder, server, [data, ..]) = shop();
    let client = server.holder(&data);
    client.run("UPDATE totals SET total = 0 WHERE shop = 'hill'; SELECT * FROM shops; SELECT * FROM kv.PI.Patient");
    for sql in [
        "SELECT * FROM '.propnet/certs/localhost/key.pem'",
        "SELECT * FROM totals WHERE shop IN (SELECT shop FROM 'shops.csv')",
        "INSERT INTO totals SELECT shop, amount FROM 'sales.csv'",
        "DESCRIBE 'sales.csv'",
        "EXPLAIN (OPTIMIZER none) SELECT * FROM 'sales.csv'",
        "COPY totals TO 'out.csv'",
        "EXPLAIN ANALYZE COPY totals TO 'out.csv'",
        "CREATE VIEW secrets AS SELECT 1",
        "CREATE STREAM s (a INT) LOCATION 'a.jsonl'",
        "CREATE SITE here AT home LOCATION '.'",
        "DELETE FROM totals; DROP TABLE totals",
        "SET location = 'europe'",
        "SET datafusion.execution.target_partitions = 4000",
        "SELECT * FROM crm.clients",
        "SELECT * FROM crm.public.clients",
        &format!(
            "SELECT file.* FROM a_view, 'file://{}/shops.csv' AS file",
            folder.path().display()
        ),
        "SHOW CONNECTIONS",
        "SELECT * FROM kv_history.PI.Patient",
        "SELECT * FROM system.retractions",
        "SELECT * FROM system.policy_changes",
    ] {
        let (status, problem) = client.try_run(sql);
        assert!(
            status == 403 && text(&problem["message"]).contains("needs the right"),
            "{sql}: {problem}"
        );
    }
    assert_eq!(client.run("SELECT count(*) FROM totals")["rows"], json!([[3]]));
    assert!(!folder.path().join("out.csv").exists());
    assert!(!client.run("SHOW TBLPROPERTIES till").to_string().contains("hunter2"));
    let (_, refusal) = client.try_run(r#"DELETE FROM "system.rejects""#);
    assert!(text(&refusal["message"]).contains("needs the right admin"), "{refusal}");
    let history =
        Shell(&folder, String::new()).rows("propnet kv query 'LAST /PI'", "accessor operation");
    assert_eq!(history, ["data-holder get"]);
}

#[test]
fn the_right_to_provenance_shows_no_value() {
    let (folder, server, [data, provenance, admin]) = shop();
    let owner = Shell(&folder, String::new()).run("propnet token create owner --rights admin,data");
    let (row, auditor) = (
        server.holder(&data).run("SELECT * FROM totals WHERE total > 1000"),
        server.holder(&provenance),
    );
    let derivation =
        auditor.post("/api/why", json!({ "table": "totals", "records": row["records"] }));
    let target = &sources(&derivation)[1]["target"];
    let retraction = json!({ "kind": "records", "source": "sales.csv", "where": "amount = 9000" });
    let seen = [
        auditor.post("/api/impact", json!({ "target": target })),
        derivation.clone(),
        server.holder(&owner).post("/api/retract", json!({ "target": retraction })),
        auditor.get("/api/retractions"),
        auditor.get("/api/kv/history?resource=/PI"),
    ];
    assert_eq!(seen[0]["changed"], json!([{ "table": "totals", "removed": 1, "added": 0 }]));
    assert_eq!(
        (&seen[3]["items"][0]["who"], &seen[4]["records"][0]["operation"]),
        (&json!("owner"), &json!("put"))
    );
    for secret in ["harbour", "anchor", "'tar'", "= 9000", "aspirin"] {
        assert!(
            seen.iter().all(|own| !own.to_string().contains(secret)),
            "{secret} is in {seen:?}"
        );
    }
    assert_eq!(
        server.holder(&admin).ask("POST", "/api/impact", &json!({ "target": retraction })).0,
        403
    );
    for target in [retraction, json!({ "kind": "records", "source": "prices.csv" })] {
        assert_eq!(
            auditor.ask("POST", "/api/impact", &json!({ "target": target })).0,
            403,
            "{target}"
        );
    }
}

#[test]
fn a_token_gets_only_what_may_go_to_its_location() {
    let script = r#"propnet sql --at america "CREATE SITE shop AT america LOCATION '.';
        CREATE POLICY names AS ship name from customer to europe;
        CREATE TABLE balances AS SELECT name, acctbal FROM customer; CREATE TABLE names AS SELECT name FROM balances" 2> /dev/null"#;
    let (folder, server, [data, ..]) = guarded("trade", script);
    let token = Shell(&folder, String::new())
        .run("propnet token create eu --rights data,provenance --at europe");
    let (elsewhere, europe) = (server.holder(&data), server.holder(&token));
    for (sql, statuses) in [
        ("SELECT name FROM customer", [403, 200]),
        ("SELECT name FROM balances", [403, 200]),
        ("SELECT acctbal FROM balances", [403, 403]),
    ] {
        assert_eq!([&elsewhere, &europe].map(|client| client.try_run(sql).0), statuses, "{sql}");
    }
    assert_eq!(
        europe.ask("POST", "/api/runs", &json!({ "sql": "SELECT 1", "at": "america" })).0,
        403
    );
    let derivation = europe.why("SELECT * FROM names WHERE name = 'Ada'").to_string();
    assert!(derivation.contains("Ada") && !derivation.contains("5000"), "{derivation}");
}

#[test]
fn a_token_ends_when_it_is_revoked_or_expires_and_is_stored_nowhere() {
    let (folder, server, [data, ..]) = shop();
    let shell = Shell(&folder, String::new());
    assert_eq!(server.holder(&data).get("/api/session")["rights"], json!(["data"]));
    shell.run("propnet token revoke data-holder");
    let expired = shell.run("propnet token create brief --rights data --ttl 0s");
    for token in [&data, &expired] {
        assert_eq!(server.holder(token).ask("GET", "/api/session", &Value::Null).0, 401);
        assert_eq!(outcome(shell.command(&format!("grep -rqF -e {} .", token.trim()))).0, 1);
    }
    assert_eq!(
        shell.rows("propnet token list", "name rights"),
        ["admin-holder admin", "brief data", "provenance-holder provenance"]
    );
    for command in ["token create brief --rights admin", "token revoke nobody"] {
        assert_eq!(outcome(propnet(&folder, command)).0, 1);
    }
}

#[test]
fn a_registry_client_gives_its_token_as_a_password() {
    let Some(python) = Python::find() else { return };
    let (folder, server, [data, ..]) = shop();
    let request = json!({
        "url": server.url.replace("127.0.0.1", "localhost"),
        "authority": folder.path().join(".propnet/certs/authority.pem"),
        "token": data.trim(),
    });
    assert_eq!(python.ask("register_with_token.py", &request), json!(["orders-value"]));
}

#[test]
fn other_web_sites_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (server, run) =
        (Served::start(&folder, "serve"), json!({ "sql": "CREATE TABLE planted (a INT)" }));
    for header in [
        "Origin: http://evil.example",
        "Origin: http://127.0.0.1:1",
        "Origin: null",
        "Sec-Fetch-Site: cross-site",
        "Sec-Fetch-Site: same-site",
        "Host: evil.example",
        "Host: 127.0.0.1.evil.example",
    ] {
        for (method, path) in [
            ("POST", "/api/runs"),
            ("GET", "/api/tables"),
            ("GET", "/subjects"),
            ("GET", "/web/main.js"),
        ] {
            assert_eq!(
                server.anyone().header(header).ask(method, path, &run).0,
                403,
                "{header} {path}"
            );
        }
    }
    assert_eq!(
        server.anyone().header(&format!("Origin: {}", server.url)).get("/api/tables")["items"],
        json!([])
    );
    assert_eq!(
        server.anyone().header("Sec-Fetch-Site: cross-site").ask("GET", "/", &Value::Null).0,
        200
    );
}

#[test]
fn an_oversized_request_is_refused_before_it_is_sent() {
    let folder = tempfile::tempdir().unwrap();
    let server = Served::start(&folder, "serve");
    for path in ["/api/runs", "/subjects/a/versions"] {
        let (mut stream, mut answer) =
            (TcpStream::connect(&server.url["http://".len()..]).unwrap(), [0; 12]);
        write!(
            stream,
            "POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n"
        )
        .unwrap();
        stream.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"HTTP/1.1 413");
    }
    let unannounced = server.anyone().header("Transfer-Encoding: chunked");
    assert_eq!(unannounced.ask("POST", "/api/runs", &json!({ "sql": " ".repeat(1 << 20) })).0, 413);
}

/// The manual's commands listen on all addresses of a network namespace of its own.
#[test]
fn off_loopback_it_takes_tls_and_tokens() {
    if !namespaces() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let page = include_str!("../../docs/api.md");
    let (prepare, serve) =
        page.split("```sh\n").nth(1).unwrap().split_once("propnet serve").unwrap();
    let script = format!(
        r#"PATH={programs}:$PATH:/usr/sbin:/sbin; ip link set lo up
        serve() {{ propnet serve {serve} }}
        ask() {{ curl -s --noproxy '*' -o /dev/null -w '%{{http_code}}\n' --resolve dashboard.example:8443:127.0.0.1 \
            --cacert .propnet/certs/authority.pem "$@"; }}
        token=$({{ {prepare} }} | tail -n 1)
        propnet serve --listen 0.0.0.0:8443 2> /dev/null || echo "without TLS: $?"
        PROPNET_HOME=other serve 2> /dev/null || echo "without tokens: $?"
        serve 2> /dev/null &
        ask https://dashboard.example:8443/health --retry 60 --retry-connrefused --retry-delay 1
        ask https://dashboard.example:8443/api/tables
        ask https://dashboard.example:8443/api/tables -H "Authorization: Bearer $token"
        ask http://dashboard.example:8443/health"#,
        programs = Path::new(env!("CARGO_BIN_EXE_propnet")).parent().unwrap().display(),
        serve = serve.split("```").next().unwrap(),
    );
    fs::write(folder.path().join("script"), script).unwrap();
    let inside = "unshare --map-root-user --net --pid --fork sh script || true";
    assert_eq!(
        Shell(&folder, String::new()).run(inside),
        "without TLS: 2\nwithout tokens: 2\n200\n401\n200\n000\n"
    );
}
