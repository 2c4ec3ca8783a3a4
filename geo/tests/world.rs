//! A home with sites, and hosts for them.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use propnet_geo::{SiteHost, Sites};
use propnet_net::{Authority, Grants, Host, Identity, Right};
use propnet_runtime::Blueprint;
use propnet_sql::arrow::util::display::{ArrayFormatter, FormatOptions};
use propnet_sql::{Engine, Error, Options};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
static AUTHORITY: LazyLock<Authority> = LazyLock::new(|| Authority::generate().unwrap());

/// The sites of the paper, each with its location, its table and its policies.
pub const PAPER: [[&str; 5]; 3] = [
    [
        "db_na",
        "north_america",
        "customer",
        include_str!("../../examples/trade/customer.csv"),
        "CREATE POLICY customers AS ship custkey, name, mktseg, region from customer to *",
    ],
    [
        "db_eu",
        "europe",
        "orders",
        include_str!("../../examples/trade/orders.csv"),
        "CREATE POLICY keys AS ship custkey, ordkey from orders to north_america;
         CREATE POLICY prices AS ship totprice as aggregates sum from orders to asia group by custkey, ordkey",
    ],
    [
        "db_as",
        "asia",
        "supply",
        include_str!("../../examples/trade/supply.csv"),
        "CREATE POLICY supplies AS ship quantity, extprice as aggregates sum, count from supply to europe group by ordkey",
    ],
];

pub const QUERY: &str =
    "SELECT c.name, SUM(o.totprice), SUM(s.quantity) FROM customer c, orders o, supply s
    WHERE c.custkey = o.custkey AND o.ordkey = s.ordkey GROUP BY c.name";

#[derive(Clone)]
pub struct World {
    pub engine: Engine,
    pub warnings: Arc<Mutex<Vec<String>>>,
    folder: Arc<TempDir>,
}

/// A site's host, and its own home.
pub struct Hosted {
    pub world: World,
    pub host: Host,
}

pub fn identity(name: &str) -> Identity {
    AUTHORITY.issue(name).unwrap()
}

impl World {
    pub fn new() -> Self {
        Self::open(tempfile::tempdir().unwrap().into(), Sites::default())
    }

    /// One with the paper's sites, whose queries are delivered in europe.
    pub fn of_paper() -> Self {
        let world = Self::new();
        for [site, location, table, rows, policies] in PAPER {
            world.write(&format!("{site}/{table}.csv"), rows);
            world.run(&format!(
                "CREATE SITE {site} AT {location} USING files LOCATION '$DIR/{site}'; {policies}"
            ));
        }
        world.at("europe").clone()
    }

    /// The same with a host for each site, for `ada.at.europe`.
    pub fn of_paper_hosts() -> (Self, [Hosted; 3]) {
        let world = Self::new().for_user("ada.at.europe");
        let hosts = PAPER.map(|[site, location, table, rows, policies]| {
            let own = Self::new();
            own.write(&format!("{site}/{table}.csv"), rows);
            let hosted = world.host(own, site, location, &format!("files LOCATION '$DIR/{site}'"));
            hosted.world.run(policies);
            hosted
        });
        (world, hosts)
    }

    fn open(folder: Arc<TempDir>, sites: Sites) -> Self {
        let warnings = Arc::<Mutex<Vec<_>>>::default();
        let noted = Arc::clone(&warnings);
        let options = Options::default()
            .with(sites)
            .user("clerk")
            .on_warning(move |own| noted.lock().unwrap().push(own.to_owned()));
        let engine =
            RUNTIME.block_on(Engine::open_with(folder.path().join("home"), options)).unwrap();
        Self { engine, warnings, folder }
    }

    /// The same home, for the holder of a certificate.
    pub fn for_user(&self, name: &str) -> Self {
        Self::open(Arc::clone(&self.folder), Sites::default().identity(identity(name)))
    }

    /// Makes a site in another home, starts a host there, and makes that known here. All may ask it but
    /// `stranger.at.europe`, and `officer.at.europe` may change its policies.
    pub fn host(&self, world: Self, site: &str, location: &str, source: &str) -> Hosted {
        world.run(&format!("CREATE SITE {site} AT {location} USING {source}"));
        let readers = ["europe", "asia", "north_america"].map(|own| format!("ada.at.{own}"));
        let grants = Grants::none()
            .allow("officer.at.europe", [Right::Write], ["*#policies"])
            .allow("nowhere", [Right::Read], [site]);
        let grants =
            readers.iter().fold(grants, |all, name| all.allow(name, [Right::Read], [site]));
        let (identity, network) =
            (identity(&format!("{site}.at.{location}")), Blueprint::new(site).start().unwrap());
        let host = RUNTIME.block_on(async {
            let host = Host::bind_with(&network, &identity, "127.0.0.1:0".parse().unwrap(), grants)
                .unwrap();
            SiteHost::new(&world.engine, identity).serve(&host);
            host
        });
        self.run(&format!(
            "CREATE SITE {site} AT {location} USING host LOCATION '{}'",
            host.address()
        ));
        Hosted { world, host }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn at(&self, location: &str) -> &Self {
        self.run(&format!("SET location = '{location}'"))
    }

    /// Each row's values, parted by `|`.
    pub fn try_rows(&self, sql: &str) -> Result<Vec<String>, Error> {
        let (sql, options) = (
            sql.replace("$DIR", self.folder.path().to_str().unwrap()),
            FormatOptions::new().with_null("NULL"),
        );
        let batches = RUNTIME.block_on(async { self.engine.sql(&sql).await?.batches().await })?;
        let rows = batches.iter().flat_map(|batch| {
            let value = |column, row| {
                ArrayFormatter::try_new(column, &options).unwrap().value(row).to_string()
            };
            (0..batch.num_rows()).map(move |row| {
                Vec::from_iter(batch.columns().iter().map(|column| value(column, row))).join("|")
            })
        });
        Ok(rows.collect())
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).map_err(|error| format!("{sql}: {error}")).unwrap()
    }

    #[track_caller]
    pub fn run(&self, sql: &str) -> &Self {
        self.rows(sql);
        self
    }

    /// Its rows, sorted and parted by commas, must be these.
    #[track_caller]
    pub fn gives(&self, sql: &str, rows: &str) -> &Self {
        let mut found = self.rows(sql);
        found.sort();
        assert_eq!(found.join(", "), rows, "{sql}");
        self
    }

    /// A policy or a grant must refuse it, in words that have these.
    #[track_caller]
    pub fn denies(&self, sql: &str, words: &str) -> &Self {
        let outcome = self.try_rows(sql);
        assert!(
            matches!(&outcome, Err(Error::Denied(cause)) if cause.contains(words)),
            "{sql}: {outcome:?}"
        );
        self
    }

    /// It must fail for another reason.
    #[track_caller]
    pub fn fails(&self, sql: &str, words: &str) -> String {
        match self.try_rows(sql) {
            Err(error)
                if !matches!(error, Error::Denied(_)) && error.to_string().contains(words) =>
            {
                error.to_string()
            }
            other => panic!("{sql}: {other:?}"),
        }
    }

    #[track_caller]
    pub fn plan(&self, optimizer: &str, query: &str) -> serde_json::Value {
        serde_json::from_str(
            &self.rows(&format!("EXPLAIN (OPTIMIZER {optimizer}, FORMAT json) {query}"))[0],
        )
        .unwrap()
    }
}
