//! What the demo's home starts with. All of it can be done again, if it was cut off.

use std::fs;
use std::path::Path;

use axum::body::Body;
use axum::http::Request;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use propnet::kv::{Resource, Store};
use propnet_sql::{Engine, Error};
use propnet_stream::{Registry, Streams};
use serde_json::json;

use super::feed::{Feed, SENSORS};
use crate::api::{Layout, load_tpch};
use crate::arguments::Home;
use crate::failure::Failure;
use crate::kv;
use crate::output::Format;
use crate::workbench::{Analyst, Workbench};

const LIMITS: &str = "room,warmest_allowed\ndairy,6\nfish,2\nfruit,10\nfreezer,-15\n";

/// `$1` is the file of readings, and `$2` that of limits.
const TABLES: &str = "
    DROP QUERY IF EXISTS land_readings;
    DROP QUERY IF EXISTS per_minute;
    DROP TABLE IF EXISTS temperatures, minutes;
    CREATE OR REPLACE STREAM readings (sensor VARCHAR, celsius DOUBLE, taken TIMESTAMP) USING json LOCATION $1
      OPTIONS (time 'taken', history '1 minute');
    CREATE OR REPLACE TABLE limits USING csv LOCATION $2;
    CREATE QUERY land_readings AS SELECT sensor, celsius, taken FROM readings EMIT INTO temperatures;
    CREATE QUERY per_minute AS SELECT window_start, sensor, round(avg(celsius), 2) AS celsius, count(*) AS readings
      FROM readings WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY sensor EMIT INTO minutes";

const REPORTS: &str = "
    CREATE OR REPLACE TABLE placed AS
      SELECT place.value AS room, sensor, celsius, taken
      FROM temperatures JOIN kv.plant.sensor AS place ON place.id = sensor AND place.name = 'room';
    CREATE OR REPLACE TABLE cold_rooms AS
      SELECT room, max(celsius) AS warmest, warmest_allowed, max(celsius) > warmest_allowed AS too_warm
      FROM placed JOIN limits USING (room) GROUP BY room, warmest_allowed";

pub async fn all(home: &Home, folder: &Path, feed: &Feed) -> Result<(), Failure> {
    let (streams, limits) = (Streams::default(), folder.join("limits.csv"));
    feed.begin()?;
    fs::write(&limits, LIMITS).map_err(Failure::at(&limits))?;
    let store = Store::open(kv::folder(home))?;
    sensors(&store)?;
    let engine =
        Workbench::open(home, Format::Table, streams.clone(), Analyst::default()).await?.engine;
    engine
        .sql_with(
            TABLES,
            &[&feed.path, &limits].map(|path| path.to_string_lossy().into_owned().into()),
        )
        .await?;
    let sites = async {
        load_tpch(&engine, &home.folder, Layout::Owner).await?;
        schemas(&engine).await?;
        Ok::<_, Failure>(landed(&engine).await?)
    };
    tokio::select! {
        ready = sites => ready?,
        () = streams.serve(&engine) => {}
    }
    engine.sql(REPORTS).await?;
    Ok(())
}

/// One sensor was first put down for the wrong room.
fn sensors(store: &Store) -> Result<(), Failure> {
    let column = |sensor, name| Resource::column("plant", "sensor", sensor, name);
    store.enable(&"enable_dataprov_access /plant/sensor".parse()?)?;
    store.acting_as("installer").put(&column("s4", "room"), "dairy")?;
    for (sensor, room, _) in SENSORS {
        store.acting_as("installer").put(&column(sensor, "room"), room)?;
        store.acting_as("calibration").put(&column(sensor, "offset"), "0.0")?;
    }
    store.acting_as("calibration").marked("spring check").put(&column("s5", "offset"), "-0.3")?;
    store.acting_as("inspection").get(&column("s5", "offset"))?;
    store.put(&Resource::column("plant", "settings", "alarm", "delay"), "5 minutes")?;
    Ok(())
}

/// Two versions of a topic's schema, as a producer would register them.
async fn schemas(engine: &Engine) -> Result<(), Error> {
    let registry = TowerToHyperService::new(Registry::new(engine).router());
    let mut fields = vec![
        json!({ "name": "pallet", "type": "long" }),
        json!({ "name": "room", "type": "string" }),
    ];
    for more in [None, Some(json!({ "name": "kilograms", "type": "double", "default": 0 }))] {
        fields.extend(more);
        let schema = json!({ "type": "record", "name": "Delivery", "fields": fields });
        let body = Body::from(json!({ "schema": schema.to_string() }).to_string());
        let request = Request::post("/subjects/deliveries-value/versions")
            .body(body)
            .expect("it is well formed");
        let Ok(response) = registry.call(request).await;
        if !response.status().is_success() {
            return Err(Error::Refused(format!("the registry has answered {}", response.status())));
        }
    }
    Ok(())
}

async fn landed(engine: &Engine) -> Result<(), Error> {
    let waiting = "SELECT 1 FROM system.queries WHERE consumed = 0 AND state <> 'failed'";
    while engine.sql(waiting).await?.batches().await?.iter().any(|batch| batch.num_rows() > 0) {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    Ok(())
}
