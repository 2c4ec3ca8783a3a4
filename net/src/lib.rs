//! Mirrors the cells of a network between hosts, over QUIC with mutual TLS.
//!
//! ```
//! use propnet_net::{Authority, Host, Mirror};
//! use propnet_runtime::Blueprint;
//! use propnet_runtime::lattice::Max;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let start = || {
//!     let mut plan = Blueprint::new("auction");
//!     let bid = plan.cell::<Max<u32>>("bid");
//!     plan.mirror(bid);
//!     plan.start().map(|network| (network, bid))
//! };
//! let ((here, bid), (there, _)) = (start()?, start()?);
//!
//! let (authority, any_port) = (Authority::generate()?, "127.0.0.1:0".parse()?);
//! let oslo = Host::bind(&here, &authority.issue("oslo")?, any_port)?;
//! let bergen = Host::bind(&there, &authority.issue("bergen")?, any_port)?;
//! oslo.connect("bergen", bergen.address());
//!
//! here.source("floor").tell(bid, Max(40))?;
//! here.settle().await?;
//! assert_eq!(there.read(bid), Some(Max(40)));
//! # Ok(())
//! # }
//! ```
//!
//! A host that is left running is set up by a file; see [`Config`].

mod address;
mod any_host;
mod authority;
mod config;
mod driver;
mod grants;
mod host;
mod identity;
pub mod inspect;
mod metrics;
mod mirror;
mod notice;
#[doc(hidden)]
pub mod protocol;
pub mod simulation;
mod surroundings;
mod transport;

pub use self::address::{Address, AddressError};
pub use self::authority::Authority;
pub use self::config::{Config, ConfigError};
pub use self::grants::Grants;
pub use self::host::{AdmitError, BindError, Host, LeaveError, ReloadError};
pub use self::identity::{Identity, IdentityError, Pem};
pub use self::mirror::Mirror;
pub use self::notice::{Notice, Notices};
pub use self::protocol::{Member, Standing};
pub use propnet_runtime::hooks::Right;
