//! The tables, as Parquet files and in a home. They are kept beside the program for the next trial.

use std::path::PathBuf;
use std::{env, fs};

use propnet_fixtures::tpch::{TABLES, write};
use propnet_sql::Engine;

use crate::Result;

/// The folder that has `TABLE.parquet` for each table, compressed as lake tables are.
pub async fn files() -> Result<PathBuf> {
    let folder = env::current_exe()?.with_file_name("tpch");
    if !folder.exists() {
        let scratch = tempfile::tempdir_in(folder.with_file_name(""))?;
        let (engine, files) = (Engine::open(scratch.path()).await?, scratch.path().join("files"));
        for table in TABLES {
            engine.sql(&write(table, 1.0, scratch.path())?).await?;
            let file = files.join(table).with_extension("parquet");
            // One part keeps the rows in their order.
            let copy = format!(
                "SET datafusion.execution.target_partitions = 1;
                 COPY {table}_csv TO '{}' OPTIONS ('format.compression' 'zstd(1)', 'format.max_row_group_size' '131072')",
                file.display()
            );
            engine.sql(&copy).await?.batches().await?;
        }
        fs::rename(files, &folder)?;
    }
    Ok(folder)
}

/// A new engine on a home that has the tables, as this build writes them.
pub async fn engine() -> Result<Engine> {
    let files = files().await?;
    let (home, loaded) = (files.join("home"), files.join("home/loaded"));
    let built = env::current_exe()?.metadata()?.modified()?;
    if !loaded.metadata().and_then(|file| file.modified()).is_ok_and(|time| time > built) {
        let _ = fs::remove_dir_all(&home);
        let engine = Engine::open(&home).await?;
        engine.sql("SET datafusion.execution.target_partitions = 1").await?;
        for table in TABLES {
            engine
                .sql(&format!(
                    "CREATE TABLE {table} AS SELECT * FROM '{}/{table}.parquet'",
                    files.display()
                ))
                .await?;
        }
        fs::write(loaded, "")?;
    }
    Ok(Engine::open(home).await?)
}
