//! A lake table that has landed, been asked half of the queries, and been optimized.

use std::sync::Arc;
use std::time::Instant;

use object_store::{ObjectStore, ObjectStoreExt};
use propnet_catalog::Catalog;
use propnet_lake::{Buckets, Definition, Lake, Location, Storage};
use propnet_sql::{ColumnCache, Engine, Options};

use super::data::{COMMITS, batch};
use super::stock::Stock;
use super::{Place, Workload};
use crate::Result;
use crate::outcome::Outcome;

/// How many of the known queries fill the cache.
const WARMING: usize = 200;
/// The folder with a copy of the files as they have landed.
pub const LANDED: &str = "landed";

struct OneBucket(Arc<dyn ObjectStore>);

impl Buckets for OneBucket {
    fn open(&self, _: &str) -> std::result::Result<Arc<dyn ObjectStore>, String> {
        Ok(Arc::clone(&self.0))
    }
}

pub async fn run(place: Place, is_cached: bool) -> Result<Outcome> {
    let (workload, stock, memory) =
        (Workload::load()?, Stock::open(place)?, tempfile::tempdir_in("/dev/shm")?);
    let bytes = pack(&workload, &stock).await?;
    let cache = ColumnCache::within(memory.path(), if is_cached { bytes / 5 } else { 0 });
    let engine = open(&stock, Options::default().cache(cache)).await?;
    let engine = &engine;
    let run = |query: String| async move { Result::Ok(engine.sql(&query).await?.batches().await?) };
    for query in workload.known(if is_cached { WARMING } else { 2 }) {
        run(query).await?;
    }
    workload.measure(run).await
}

/// Makes the table if it is missing, and gives its size.
pub(super) async fn pack(workload: &Workload, stock: &Stock) -> Result<u64> {
    let (engine, (store, landed)) = (open(stock, Options::default()).await?, stock.store(LANDED)?);
    let catalog = Catalog::sqlite(stock.folder.join("home/catalog.db")).await?;
    let storage = Storage::with_buckets(Arc::new(OneBucket(Arc::clone(&store))));
    let lake =
        Lake::new(catalog.clone(), storage.clone(), Location::parse(&stock.url("home/tables"))?);
    let landing = async {
        let table =
            lake.create("wide", &Definition::new(batch(&workload.columns, 0)?.schema())).await?;
        let mut change = table.change("land").await?;
        for commit in 0..COMMITS {
            let mut writer = table.writer()?;
            writer.append(&batch(&workload.columns, commit)?).await?;
            change.add(&writer.finish().await?)?;
        }
        catalog.commit(change.prepare().await?).await?;
        for file in storage.list(&table.location().join("data")).await? {
            store
                .copy(&storage.store(&file.location)?.1, &landed.clone().join(file.location.name()))
                .await?;
        }
        Ok(())
    };
    stock.once(LANDED, landing).await?;
    let packing = async {
        // To plan a query is to record it.
        for query in workload.known(usize::MAX) {
            engine.sql(&format!("EXPLAIN {query}")).await?.batches().await?;
        }
        let started = Instant::now();
        engine.sql("OPTIMIZE wide").await?;
        eprintln!("packing has taken {:.0?}", started.elapsed());
        Ok(())
    };
    stock.once("packed", packing).await?;
    Ok(lake.table("wide").await?.ok_or("the table is gone")?.detail().await?.bytes)
}

async fn open(stock: &Stock, options: Options) -> Result<Engine> {
    let options = options.warehouse(stock.url("home/tables"));
    let engine = Engine::open_with(stock.folder.join("home"), options).await?;
    if let Some((slow, minio)) = &stock.minio {
        let statement = minio.connection("store").replace(&minio.endpoint(), slow);
        engine.sql(&statement.replace("CREATE", "CREATE OR REPLACE")).await?;
    }
    Ok(engine)
}
