//! A dataflow runtime for data that lives on many hosts. Every result can say where it came from,
//! and a bad source can be taken back from every host.
//!
//! # A tour
//!
//! A **cell** holds what is known so far, as a value of a [lattice]: whatever is written to it is
//! merged, so the order of writes does not matter. A **propagator** is a function that fires when
//! its input cells grow, and writes to others. A [`Blueprint`] wires them, in cycles if you like.
//! One call to [`provenance::rewrite`] makes the same network keep track of its **sources**.
//!
//! ```
//! use propnet::lattice::Interval;
//! use propnet::{Blueprint, Wait, provenance};
//!
//! let mut plan = Blueprint::new("thermometers");
//! let f = plan.cell::<Interval>("fahrenheit");
//! let c = plan.cell::<Interval>("celsius");
//! plan.propagator("to celsius", f, c, |f| (f - 32.0) * 5.0 / 9.0);
//! plan.propagator("to fahrenheit", c, f, |c| c * 9.0 / 5.0 + 32.0);
//!
//! let network = provenance::rewrite(plan).start()?;
//! network.source("noaa/boston").tell(f, Interval::point(77.0))?;
//! network.settle().wait()?;
//! assert_eq!(network.read(c), Some(Interval::point(25.0)));
//! assert_eq!(network.why(c).sources(), ["noaa/boston"]);
//!
//! network.retract("noaa").wait()?;
//! assert_eq!(network.read(c), None);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! In async code, write `.await` for `.wait()`.
//!
//! | to | see |
//! | --- | --- |
//! | work on many records | [`Table`], [`Blueprint::map`], [`filter`](Blueprint::filter), [`group`](Blueprint::group), [`join`](Blueprint::join) |
//! | compute what can fall, such as a total | [`Blueprint::view`], [`sum`](Blueprint::sum), [`mean`](Blueprint::mean), [`reduce`](Blueprint::reduce) |
//! | follow a cell | [`Network::changes`], [`Network::threshold`] |
//! | grow a running network | [`Network::grow`], [`Blueprint::when`] |
//! | write a lattice | [`Lattice`](trait@Lattice), and the `laws` feature to test it |
//! | explain and retract | [`provenance::TracedNetwork`] |
//! | solve for unknowns | [`constraints`], [`provenance::TracedNetwork::search`] |
//! | keep cells on disk | [`Options::store`], [`Network::saved`], [`Source::on_hosts`] |
//! | run on several hosts | [`net`], [`net::Config`] |
//! | test under crashes and lost packets | [`net::simulation`] |
//! | read CSV and JSON | [`files`] |
//! | keep audited keys and values | `kv`, behind the feature of that name |
//! | query files and lake tables, with lineage | `sql`, behind the feature of that name |
//! | land Kafka topics and growing files in them | `stream`, behind the feature of that name |
//! | query across sites, under data-residency policies | `geo`, behind the feature of that name |
//! | run a query on many machines | `cluster`, behind the feature of that name |

#[cfg(feature = "cluster")]
pub use propnet_cluster as cluster;
pub use propnet_files as files;
#[cfg(feature = "geo")]
pub use propnet_geo as geo;
#[cfg(feature = "kv")]
pub use propnet_kv as kv;
pub use propnet_net as net;
pub use propnet_provenance as provenance;
pub use propnet_runtime::*;
#[cfg(feature = "sql")]
pub use propnet_sql as sql;
#[cfg(feature = "stream")]
pub use propnet_stream as stream;

/// The code in the manual runs as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;

    #[doc = include_str!("../docs/guide.md")]
    struct Guide;

    #[doc = include_str!("../docs/constraints.md")]
    struct Constraints;

    #[doc = include_str!("../docs/hosts.md")]
    struct Hosts;

    #[doc = include_str!("../docs/deployment.md")]
    struct Deployment;

    #[doc = include_str!("../docs/storage.md")]
    struct Storage;

    #[doc = include_str!("../docs/simulation.md")]
    struct Simulation;
}
