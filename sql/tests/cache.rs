//! The column cache. Engines that are beside each other share nothing else.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use propnet_sql::{ColumnCache, Engine, Options};

use crate::blocks::noise;
use crate::home::Home;

impl Home {
    /// An engine on the same home, with the cache of a machine.
    fn on(&self, machine: &str, limit: u64) -> (Self, ColumnCache) {
        let cache = ColumnCache::within(self.path(machine), limit);
        (self.beside("home", Options::default().cache(cache.clone())), cache)
    }

    fn is_cached(&self, column: &str) -> bool {
        self.figure(&format!("SELECT max({column}) FROM t"), "cache_hits") > 0
    }

    fn read(&self, column: &str, times: usize) -> &Self {
        (0..times).fold(self, |home, _| home.run(&format!("SELECT max({column}) FROM t")))
    }
}

fn entries(cache: &ColumnCache) -> Vec<PathBuf> {
    let all = fs::read_dir(cache.folder()).unwrap().map(|own| own.unwrap().path());
    all.filter(|path| path.file_name().unwrap().len() == 49).collect()
}

fn has(cache: &ColumnCache, text: &str) -> bool {
    entries(cache)
        .iter()
        .any(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text))
}

#[test]
fn a_column_gets_in_by_use_and_is_then_read_with_no_request() {
    let home = Home::new();
    home.run(&format!("CREATE TABLE t AS SELECT {} FROM range(10000)", noise(8)));
    // A column takes 80 to 100 KB.
    let ((one, cache), (other, _)) = (home.on("memory", 220_000), home.on("memory", 220_000));
    one.run("SELECT * FROM t");
    assert_eq!(cache.usage().unwrap().entries, 0);
    one.read("c1", 4).read("c2", 2);
    let query = "SELECT sum(c1 + c2) FROM t";
    assert_eq!(other.one(query), home.one(query));
    assert_eq!(
        ["requests", "bytes", "cache_hits"].map(|name| other.figure(query, name)),
        [0, 0, 2]
    );

    one.run("SELECT * FROM t; SELECT * FROM t").read("c1", 20);
    assert!(other.is_cached("c1") && other.is_cached("c2") && !other.is_cached("c3"));
    one.read("c3", 20);
    assert!(other.is_cached("c1") && !other.is_cached("c2") && other.is_cached("c3"));
    assert!(cache.usage().unwrap().bytes <= 220_000);
    cache.clear().unwrap();
    assert_eq!(cache.usage().unwrap().bytes, 0);
}

#[test]
fn a_purge_is_forgotten_here_at_once_and_on_another_machine_at_its_next_read() {
    let home = Home::new();
    home.run("CREATE TABLE t (name VARCHAR); INSERT INTO t VALUES ('Ada'), ('MARKER'); CREATE TABLE u AS SELECT * FROM t");
    let [(here, near), (there, far)] = ["near", "far"].map(|machine| home.on(machine, 1 << 20));
    for own in [&here, &there] {
        own.read("name", 2).run("SELECT * FROM u; SELECT * FROM u");
    }
    assert!(has(&near, "MARKER") && has(&far, "MARKER"));
    let id = here.retract("t", "name = 'MARKER'");
    // No file has it any more, but for the reserve.
    here.run("VACUUM RETAIN 0 HOURS").purge(&id);
    assert!(!has(&near, "MARKER"));
    assert_eq!(there.rows("SELECT * FROM t UNION ALL SELECT * FROM u"), ["Ada", "Ada"]);
    assert!(!has(&far, "MARKER"));
    assert!(there.read("name", 2).is_cached("name"));
    there.run("DROP TABLE t; DROP TABLE u; VACUUM RETAIN 0 HOURS");
    assert_eq!(far.usage().unwrap().entries, 0);
}

#[test]
fn a_query_that_has_started_before_a_purge_puts_nothing_in_after_it() {
    use propnet_sql::datafusion::prelude::SessionContext;
    let home = Home::new();
    let (own, cache) = home.on("memory", 1 << 20);
    own.run("CREATE TABLE t (name VARCHAR); INSERT INTO t VALUES ('Ada'), ('MARKER')");
    let ([file], earlier) = (
        <[_; 1]>::try_from(own.files_of("t", "data")).unwrap(),
        own.wait(own.engine.provider("t")),
    );
    let (bytes, earlier) = (fs::read(&file).unwrap(), earlier.unwrap());
    own.purge(&own.retract("t", "name = 'MARKER'"));
    // It stands for an answer from S3 that was on its way.
    fs::write(file, bytes).unwrap();
    for _ in 0..3 {
        let rows = own.wait(SessionContext::new().read_table(earlier.clone()).unwrap().collect());
        assert_eq!(rows.unwrap()[0].num_rows(), 2);
    }
    assert!(!has(&cache, "MARKER"));
}

#[test]
fn an_entry_that_is_cut_short_is_made_anew_and_a_folder_that_others_can_read_is_refused() {
    let home = Home::new();
    let (own, cache) = home.on("memory", 1 << 20);
    own.run(&format!("CREATE TABLE t AS SELECT {} FROM range(10000)", noise(1))).read("c0", 2);
    let [entry] = entries(&cache).try_into().unwrap();
    let whole = fs::read(&entry).unwrap();
    fs::write(&entry, &whole[..whole.len() - 1]).unwrap();
    assert_eq!(own.one("SELECT sum(c0) FROM t"), home.one("SELECT sum(c0) FROM t"));
    assert!(fs::read(&entry).unwrap() == whole);

    fs::set_permissions(cache.folder(), fs::Permissions::from_mode(0o755)).unwrap();
    let opened = home.wait(Engine::open_with(home.path("home"), Options::default().cache(cache)));
    home.refuses(opened, "not this user's alone");
}
