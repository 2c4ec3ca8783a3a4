//! The files that the contenders read. They are made once, and kept beside the program.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::{ObjectStore, path};
use propnet_fixtures::Minio;

use super::Place;
use crate::Result;

const DELAY: Duration = Duration::from_millis(10);

pub struct Stock {
    /// Whatever is kept on disk for the place.
    pub folder: PathBuf,
    /// The URL at which the server is slow, and the server.
    pub minio: Option<(String, Minio)>,
}

impl Stock {
    pub fn open(place: Place) -> Result<Self> {
        let name = if place == Place::S3 { "wide-s3" } else { "wide-disk" };
        let folder = env::current_exe()?.with_file_name(name);
        fs::create_dir_all(&folder)?;
        let minio = match place {
            Place::S3 => Some(Minio::start_on(&folder.join("minio")).ok_or("MinIO is missing")?),
            Place::Disk => None,
        };
        Ok(Self { folder, minio: minio.map(|own| (own.endpoint_after(DELAY), own)) })
    }

    /// The URL of a folder of files.
    pub fn url(&self, name: &str) -> String {
        match self.minio {
            Some(_) => format!("s3://{}/{name}", Minio::BUCKET),
            None => format!("file://{}/{name}", self.folder.display()),
        }
    }

    /// The store that has those, and the path of one there.
    pub fn store(&self, name: &str) -> Result<(Arc<dyn ObjectStore>, path::Path)> {
        let Some((endpoint, _)) = &self.minio else {
            return Ok((
                Arc::new(LocalFileSystem::new()),
                path::Path::from_absolute_path(self.folder.join(name))?,
            ));
        };
        let builder = AmazonS3Builder::new().with_endpoint(endpoint).with_allow_http(true);
        let builder = builder.with_access_key_id(Minio::KEY).with_secret_access_key(Minio::SECRET);
        Ok((Arc::new(builder.with_bucket_name(Minio::BUCKET).build()?), name.into()))
    }

    /// Does some work unless it has been done to its end before.
    pub async fn once(&self, name: &str, work: impl Future<Output = Result<()>>) -> Result<()> {
        let done: &Path = &self.folder.join(name).with_extension("done");
        if !done.exists() {
            work.await?;
            fs::write(done, "")?;
        }
        Ok(())
    }
}
