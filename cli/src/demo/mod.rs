//! `propnet demo`: a chain of cold stores, with made-up data for every part.

mod feed;
mod fill;
mod stations;

use std::fs;

use self::feed::Feed;
use self::stations::Stations;
use crate::arguments::Home;
use crate::failure::Failure;
use crate::serve::{self, Arguments, Door, Http};

pub async fn run(home: &Home, http: Http) -> Result<(), Failure> {
    let folder = home.folder.join("demo");
    let folder = std::path::absolute(&folder).map_err(Failure::at(&folder))?;
    let is_used = ["catalog.db", "kv"].iter().any(|own| home.folder.join(own).exists());
    if is_used && !folder.exists()
        || home.catalog.is_some()
        || home.warehouse.is_some()
        || home.kv_data.is_some()
    {
        return Err(Failure::Usage(format!(
            "the demo needs a home of its own, with no --catalog, --warehouse or --kv-data, and {} is in use; try `propnet --home tour demo`",
            home.folder.display()
        )));
    }
    let door = Door::open(&http).await?;
    fs::create_dir_all(&folder).map_err(Failure::at(&folder))?;
    let (feed, filled) = (Feed::new(&folder), folder.join("filled"));
    if !filled.exists() {
        eprintln!("filling {} with made-up data", home.folder.display());
        fill::all(home, &folder, &feed).await?;
        fs::write(&filled, "").map_err(Failure::at(&filled))?;
    }
    eprintln!("in the dashboard, show the rows of cold_rooms, and ask why the freezer is too warm");
    let stations = Stations::start(&folder).await?;
    let mut arguments = Arguments::from(http);
    (arguments.connect, arguments.identity) =
        (vec![stations.address().into()], Some(stations.identity.clone()));
    tokio::select! {
        served = serve::run_at(door, home, arguments) => served,
        failure = feed.go_on() => Err(failure),
        () = stations.go_on() => Ok(()),
    }
}
