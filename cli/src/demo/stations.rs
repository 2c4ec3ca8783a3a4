//! The demo's network: three hosts in this process, linked by QUIC on loopback.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use propnet::lattice::{Interval, Max, Min};
use propnet::net::{Authority, Host, Mirror};
use propnet::provenance::{TracedNetwork, rewrite};
use propnet::{Blueprint, Cell, Table};

use crate::failure::Failure;

const NAMES: [&str; 3] = ["harbour", "airport", "depot"];
const PERIOD: Duration = Duration::from_secs(2);
/// Readings are kept in memory, so they end after a day.
const LAST_READING: u64 = 43_200;

pub struct Stations {
    hosts: Vec<(TracedNetwork, Host)>,
    cells: Cells,
    /// The folder with an identity that they answer.
    pub identity: PathBuf,
}

#[derive(Clone, Copy)]
struct Cells {
    /// By store and number.
    fahrenheit: Table<(String, u64), Max<f64>>,
    stock: Cell<Interval>,
}

fn plan() -> (Blueprint, Cells) {
    let mut plan = Blueprint::new("cold chain");
    let (fahrenheit, celsius) = (plan.table("fahrenheit"), plan.table("celsius"));
    let (warmest, coldest) = (plan.table("warmest"), plan.table("coldest"));
    let to_celsius =
        |_: &(String, u64), &Max(own): &Max<f64>| Max(((own - 32.0) * 50.0 / 9.0).round() / 10.0);
    plan.map("to celsius", fahrenheit, celsius, to_celsius);
    plan.group("highest", celsius, warmest, |(store, _)| store.clone(), |_, own| *own);
    plan.group("lowest", celsius, coldest, |(store, _)| store.clone(), |_, own| Min(own.0));
    plan.mean("mean warmest", warmest, |_| "all stores".to_owned(), |_, own| own.0);

    let (stock, weight) =
        (plan.cell::<Interval>("pallets in stock"), plan.cell::<Interval>("tonnes in stock"));
    plan.propagator("weigh", stock, weight, |pallets| pallets * 0.5);
    plan.mirror(warmest);
    plan.mirror(coldest);
    plan.mirror(stock);
    (plan, Cells { fahrenheit, stock })
}

impl Stations {
    /// Two of them have counted the stock, and contradict each other.
    pub async fn start(folder: &Path) -> Result<Self, Failure> {
        let (authority, identity) = (Authority::generate()?, folder.join("dashboard"));
        let _ = std::fs::remove_dir_all(&identity);
        authority.issue("dashboard")?.save(&identity)?;
        let mut stations = Self { hosts: Vec::new(), cells: plan().1, identity };
        for name in NAMES {
            let network = rewrite(plan().0).start().map_err(unstarted)?;
            let host =
                Host::bind(&network, &authority.issue(name)?, (Ipv4Addr::LOCALHOST, 0).into())?;
            stations
                .hosts
                .iter()
                .for_each(|(_, other)| host.connect(other.name(), other.address()));
            stations.hosts.push((network, host));
        }
        for (host, source, pallets) in
            [(1, "stocktaking/airport", 120.0), (2, "stocktaking/depot", 210.0)]
        {
            let source = stations.hosts[host].0.source(source);
            source.tell(stations.cells.stock, Interval::point(pallets)).map_err(unstarted)?;
        }
        let mut random = fastrand::Rng::with_seed(3);
        (1..=8).for_each(|number| stations.read(number, &mut random));
        stations.hosts[0].0.settle().await.map_err(unstarted)?;
        Ok(stations)
    }

    pub fn address(&self) -> SocketAddr {
        self.hosts[0].1.address()
    }

    /// It never returns.
    pub async fn go_on(&self) {
        let mut random = fastrand::Rng::new();
        for number in 9..=LAST_READING {
            tokio::time::sleep(PERIOD).await;
            self.read(number, &mut random);
        }
        std::future::pending::<()>().await;
    }

    /// The fifth at the depot is a glitch.
    fn read(&self, number: u64, random: &mut fastrand::Rng) {
        for (network, host) in &self.hosts {
            let name = host.name();
            let degrees = if (name, number) == ("depot", 5) {
                185.0
            } else {
                f64::from(random.u32(360..420)) / 10.0
            };
            let record = (number, (name.to_owned(), number), Max(degrees));
            // It is refused only once someone has purged the source.
            let _ = network.source(name).tell_records(self.cells.fahrenheit, [record]);
        }
    }
}

fn unstarted(error: impl std::error::Error) -> Failure {
    Failure::Start(std::io::Error::other(error.to_string()))
}
