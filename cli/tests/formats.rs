//! A home that was stored in version 1 of every format opens whole, and goes on.

use std::fs;

use propnet_fixtures::{namespaces, root};

use crate::http::Served;
use crate::kv::Shell;

/// Each command with what it prints. Lineage names files by their paths, so the home is put where it was made.
const VISIT: &str = r#"
    sql() { propnet --format csv sql --until-idle "$@" 2> /dev/null | tail -n +2; }
    sql "SELECT * FROM totals ORDER BY shop"
    propnet restore "$(sql 'SELECT id FROM system.retractions')" > /dev/null
    sql "SELECT * FROM large ORDER BY shop"
    propnet --format csv why totals --where "shop = 'hill'" | tail -n +2
    sql "SELECT * FROM codes ORDER BY code"
    sql "SELECT count(*) FROM codes VERSION AS OF $(sql 'SHOW VERSIONS codes' | head -n 1 | cut -d, -f1)"
    sql "SHOW CONNECTIONS"
    sql --at asia "SELECT name FROM clients"
    propnet sql --at asia "SELECT balance FROM clients" 2> /dev/null || echo "refused: $?"
    echo '{"shop": "hill", "at": "2026-01-31T10:02:00Z"}' >> visits.jsonl
    echo '{"op": "c", "before": null, "after": {"id": 2, "price": 10}}' >> prices.jsonl
    sql "SELECT window_start, count(*) AS visits FROM visits WINDOW TUMBLING (SIZE 1 MINUTE) EMIT INTO minutes;
        SELECT sum(price) AS price FROM prices EMIT INTO worth; SELECT * FROM minutes ORDER BY 1"
    sql "SELECT price, (SELECT count(*) FROM system.rejects) FROM worth"
    sql "SELECT stream, version FROM system.schemas"
    propnet kv get '/plant/notes(id=7)/text'
    propnet kv verify > /dev/null
    propnet --format csv kv retract /plant/pump | cut -d, -f2,3"#;

const PRINTED: &str = r#"harbour,7
hill,5
harbour,7
hill,9005
/srv/sales.csv,2
/srv/sales.csv,3
-1
1
4
3
prod,postgres,"host 'db.example', password ENV 'PASSWORD'"
north
refused: 3
2026-01-31T10:00:00,1
2026-01-31T10:01:00,1
14,1
orders,1
unrecorded
table,rows
kv,1
pumps,1
"#;

#[test]
fn a_home_in_format_1_opens_and_goes_on() {
    if !namespaces() {
        return;
    }
    let (folder, archive) =
        (tempfile::tempdir().unwrap(), root().join("cli/tests/format-1/home.tar.gz"));
    let program = env!("CARGO_BIN_EXE_propnet");
    fs::write(
        folder.path().join("visit"),
        format!(
            "set -e; mount --bind . /srv; cd /srv; propnet() {{ '{program}' \"$@\"; }}; {VISIT}"
        ),
    )
    .unwrap();
    let script = format!(
        "tar --no-same-owner -xzf '{}'; unshare --map-root-user --mount sh visit",
        archive.display()
    );
    assert_eq!(Shell(&folder, String::new()).run(&script), PRINTED);

    let (server, token) = (
        Served::start(&folder, "serve --require-tokens"),
        fs::read_to_string(folder.path().join("token")).unwrap(),
    );
    assert_eq!(server.holder(&token).get("/api/session")["name"], "reader");
}
