//! The queries in DataFusion, on the files as they have landed or on ordinary large ones. Of its
//! settings and the sizes of row groups, those count that are quickest on some of the known queries.

use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::parquet::arrow::AsyncArrowWriter;
use datafusion::parquet::arrow::async_writer::ParquetObjectWriter;
use datafusion::parquet::basic::{Compression, ZstdLevel};
use datafusion::parquet::file::properties::{EnabledStatistics, WriterProperties};
use datafusion::prelude::{ParquetReadOptions, SessionConfig, SessionContext};
use propnet_fixtures::Minio;

use super::data::{COMMITS, batch};
use super::ours::{LANDED, pack};
use super::stock::Stock;
use super::{Place, Workload};
use crate::Result;
use crate::outcome::Outcome;

/// How many commits a row group has, which makes about 32 MB, 128 MB and 1 GB. A file has 256 MB at least.
const GROUPS: [u64; 3] = [4, 16, 128];
const FILE_COMMITS: u64 = 32;
/// With more partitions than cores, it waits for several requests at once.
const PARTITIONS: [usize; 3] = [2, 8, 32];
const TRIED: usize = 6;

pub async fn run(place: Place, is_compacted: bool) -> Result<Outcome> {
    let (workload, stock, mut folders) = (Workload::load()?, Stock::open(place)?, Vec::new());
    if is_compacted {
        for commits in GROUPS {
            let name = &*folders.push_mut(format!("groups-of-{commits}"));
            stock.once(name, compact(&workload, &stock, name, commits)).await?;
        }
    } else {
        pack(&workload, &stock).await?;
        folders.push(LANDED.to_owned());
    }
    let mut best = (Duration::MAX, String::new(), SessionContext::new());
    for name in folders {
        let context = open(&stock, &name).await?;
        context.sql(&workload.known(1)[0]).await?.collect().await?;
        for partitions in PARTITIONS {
            let (mut state, started) = (context.state(), Instant::now());
            state.config_mut().options_mut().execution.target_partitions = partitions;
            let context = SessionContext::new_with_state(state);
            for query in workload.known(TRIED) {
                context.sql(&query).await?.collect().await?;
            }
            if started.elapsed() < best.0 {
                best = (started.elapsed(), format!("{name}, in {partitions} partitions"), context);
            }
        }
    }
    eprintln!("DataFusion is quickest on {}", best.1);
    let context = &best.2;
    workload.measure(|query| async move { Ok(context.sql(&query).await?.collect().await?) }).await
}

/// It keeps all footers, and does not go through their statistics for each query.
async fn open(stock: &Stock, name: &str) -> Result<SessionContext> {
    let runtime = RuntimeEnvBuilder::new().with_metadata_cache_limit(4 << 30).build_arc()?;
    let context = SessionContext::new_with_config_rt(
        SessionConfig::new().with_collect_statistics(false),
        runtime,
    );
    if stock.minio.is_some() {
        let bucket = ObjectStoreUrl::parse(format!("s3://{}", Minio::BUCKET))?;
        context.register_object_store(bucket.as_ref(), stock.store(name)?.0);
    }
    context.register_parquet("wide", stock.url(name) + "/", ParquetReadOptions::new()).await?;
    Ok(context)
}

async fn compact(workload: &Workload, stock: &Stock, name: &str, commits: u64) -> Result<()> {
    let ((store, folder), per_file) = (stock.store(name)?, commits.max(FILE_COMMITS));
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .build();
    for first in (0..COMMITS).step_by(per_file as usize) {
        let file = ParquetObjectWriter::new(
            Arc::clone(&store),
            folder.clone().join(format!("{first}.parquet")),
        );
        let schema = batch(&workload.columns, first)?.schema();
        let mut writer = AsyncArrowWriter::try_new(file, schema, Some(properties.clone()))?;
        for commit in first..first + per_file {
            writer.write(&batch(&workload.columns, commit)?).await?;
            if (commit + 1) % commits == 0 {
                writer.flush().await?;
            }
        }
        writer.close().await?;
    }
    Ok(())
}
