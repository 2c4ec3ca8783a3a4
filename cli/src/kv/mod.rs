//! The commands of the key-value store.

mod arguments;
pub mod copies;
mod fields;
mod follow;
mod history;
mod open;
mod rulings;
mod spelling;
mod tables;
mod values;

use propnet::kv::{Query, Store};

pub use self::arguments::Arguments;
use self::arguments::Command;
pub use self::fields::{last_name, text_of};
pub use self::follow::{follow_rulings, verdicts};
pub use self::open::{Lease, folder};
pub use self::rulings::{Verdict, conclude};
use crate::arguments::Home;
use crate::connect;
use crate::failure::Failure;
use crate::output::{Format, warn};

type Outcome = Result<(), Failure>;

/// The store's calls block, which holds up nothing here.
pub async fn run(
    home: &Home,
    Arguments { bind, place, command }: Arguments,
    format: Format,
) -> Outcome {
    let (store, home) = match place.host() {
        Some(host) => {
            let (identity, address) = connect::locate(&host).await?;
            (Store::connect(&identity, address)?, None)
        }
        None => {
            if !open::exists(home)
                && matches!(command, Command::Query { .. } | Command::Verify { .. } | Command::Log)
            {
                warn(&format!("there was no store in {}; see --home", home.folder.display()));
            }
            (open::open(home)?, Some(home))
        }
    };
    let store = bind.iter().fold(store, |store, (name, value)| store.bind(name, value));
    match command {
        Command::Put(put) => values::put(&store, put, format),
        Command::Get(get) => values::get(&store, get, format),
        Command::Delete { resource, marker } => values::delete(&store, &resource.parse()?, marker),
        Command::Create { resource } => values::create(&store, &resource.parse()?),
        Command::Drop { resource } => values::remove(&store, &resource.parse()?),
        Command::List { resource, range } => values::list(&store, resource.parse()?, range, format),
        Command::Policy { policy: None, .. } => history::policies(&store, format),
        Command::Policy { policy: Some(policy), disable: false, .. } => {
            history::enable(&store, &policy.parse()?)
        }
        Command::Policy { policy: Some(policy), .. } => history::disable(&store, &policy.parse()?),
        Command::Query { query, marker, after, limit } => {
            let query = marker.into_iter().fold(query.parse()?, Query::marked);
            let query = after.into_iter().fold(query, Query::after);
            history::query(&store, &query, limit.unwrap_or(usize::MAX), format)
        }
        Command::Log => history::log(&store, format),
        Command::Head => history::head(&store),
        Command::Verify { head } => history::verify(&store, head.as_ref(), format),
        Command::Retract(request) => rulings::retract(&store, home, request, format).await,
    }
}
