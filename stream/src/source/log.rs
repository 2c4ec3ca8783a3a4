//! A stream as a table for statements, up to the end that it has.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Fields, SchemaRef};
use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt};
use propnet_provenance::bulk::Records;
use propnet_sql::Error;
use propnet_sql::part::{Extent, Log, Stream, TIMESTAMP};

use super::{Mark, Pace, Partition, Reader, Source, Stretch};
use crate::Result;
use crate::decode::Decoder;
use crate::settings::{Settings, Start};

impl Source {
    /// Where some partitions start and end now. For a file, it is also the place of that end.
    pub async fn bounds(&self, partitions: Vec<Partition>, start: Start) -> Result<Vec<Stretch>> {
        let mut all = Vec::from_iter(partitions.into_iter().map(|partition| Stretch {
            partition,
            offsets: 0..u64::MAX,
            mark: None,
        }));
        if let Some(topic) = self.topic().await? {
            for Stretch { partition, offsets, .. } in &mut all {
                *offsets = topic.offsets(partition.number).await?;
                if let Start::At(millis) = start {
                    offsets.start = topic
                        .offset_at(partition.number, millis)
                        .await?
                        .unwrap_or(offsets.end)
                        .min(offsets.end);
                }
            }
            return Ok(all);
        } else if let Start::At(_) = start {
            return Err(Error::Refused(
                "the records of files have no times; start is earliest or latest".to_owned(),
            ));
        }
        let mut ends = std::collections::HashMap::<_, (u64, Option<Mark>)>::new();
        let mut reader =
            self.reader_with(Decoder::Blind, Fields::empty(), all.clone(), Pace::default()).await?;
        while let Some((chunk, _)) = reader.chunks.recv().await.transpose()? {
            ends.insert(chunk.extent.space, (chunk.extent.offsets.end, chunk.mark));
        }
        for Stretch { partition, offsets, mark } in &mut all {
            (offsets.end, *mark) = ends.get(&partition.space).copied().unwrap_or_default();
        }
        Ok(all)
    }

    /// How many records a stretch has now, and what is left of it after those.
    pub async fn count(&self, mut stretch: Stretch) -> Result<(u64, Stretch)> {
        let (stretches, mut count) = (vec![stretch.clone()], 0);
        let mut reader =
            self.reader_with(Decoder::Blind, Fields::empty(), stretches, Pace::default()).await?;
        while let Some((chunk, _)) = reader.chunks.recv().await.transpose()? {
            count += chunk.stamps().count() as u64;
            (stretch.offsets.start, stretch.mark) = (chunk.extent.offsets.end, chunk.mark);
        }
        Ok((count, stretch))
    }

    /// What it still has of some extents.
    async fn stretches(&self, extents: &[Extent]) -> Result<Vec<Stretch>> {
        let mut stretches = Vec::new();
        for partition in if extents.is_empty() { Vec::new() } else { self.partitions().await? } {
            let Some(Extent { offsets, .. }) =
                extents.iter().find(|extent| extent.space == partition.space)
            else {
                continue;
            };
            let there = match self.topic().await? {
                Some(topic) => topic.offsets(partition.number).await?,
                None => 0..u64::MAX,
            };
            stretches.push(Stretch {
                partition,
                offsets: offsets.start.max(there.start)..offsets.end.min(there.end),
                mark: None,
            });
        }
        Ok(stretches)
    }

    /// The next rows. At their end it warns of the records that it has left out.
    async fn next_rows(
        &self,
        reader: &mut Reader,
        rejected: &mut (usize, String),
    ) -> Result<Option<RecordBatch>> {
        let Some((chunk, _)) = reader.chunks.recv().await.transpose()? else {
            if let (count @ 1.., first) = rejected {
                let records = if *count == 1 { "record" } else { "records" };
                self.home.warn(&format!(
                    "left out {count} {records} that cannot be decoded, such as {first}"
                ));
            }
            return Ok(None);
        };
        if let (0, Some(offset)) = (rejected.0, chunk.first_reject()) {
            let [source, reason] =
                [0, 1].map(|at| chunk.rejects.column(at).as_string::<i32>().value(0));
            rejected.1 =
                format!("{}: {reason}", self.describe(source, chunk.extent.partition, offset));
        }
        rejected.0 += chunk.rejects.num_rows();
        Ok(Some(chunk.rows))
    }

    /// What to call a record of a topic or a file.
    pub fn describe(&self, source: &str, partition: i32, offset: u64) -> String {
        match self.stream.url.starts_with("kafka://") {
            true => format!("record {partition}/{offset} of {source}"),
            false => format!("{source}:{offset}"),
        }
    }
}

#[async_trait]
impl Log for Source {
    fn stream(&self) -> &Stream {
        &self.stream
    }

    fn schema(&self) -> SchemaRef {
        self.all_columns()
    }

    fn time(&self) -> Option<&str> {
        let of_messages = self.stream.url.starts_with("kafka://").then_some(TIMESTAMP);
        self.stream.options.get("time").map(String::as_str).or(of_messages)
    }

    fn key(&self) -> Option<&[String]> {
        self.is_changelog.then_some(&self.key)
    }

    async fn is_ordered(&self) -> Result<bool> {
        Ok(self.topic().await?.is_none() || self.partitions().await?.len() <= 1)
    }

    async fn extents(&self, is_whole: bool) -> Result<Vec<Extent>> {
        let partitions = self.partitions().await?;
        if partitions.is_empty() && self.topic().await?.is_some() {
            return Err(self.missing());
        }
        let start = if is_whole {
            Start::Earliest
        } else {
            Settings::of_stream(&self.stream.options)?.start
        };
        let all = self.bounds(partitions, start).await?.into_iter();
        Ok(all
            .map(|Stretch { partition, offsets, .. }| Extent {
                space: partition.space,
                partition: partition.number,
                offsets,
            })
            .collect())
    }

    async fn present(&self, extents: &[Extent]) -> Result<Records> {
        let (stretches, mut present) = (self.stretches(extents).await?, Records::default());
        if !stretches.is_empty() {
            let mut reader = self
                .reader_with(Decoder::Blind, Fields::empty(), stretches, Pace::default())
                .await?;
            while let Some((chunk, _)) = reader.chunks.recv().await.transpose()? {
                chunk.stamps().for_each(|stamp| present.insert(stamp));
            }
        }
        Ok(present)
    }

    fn read(
        &self,
        extents: Vec<Extent>,
        columns: Vec<String>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let source = self.clone();
        let start = async move {
            let reader = source
                .reader(
                    source.projection(&columns),
                    source.stretches(&extents).await?,
                    Pace::default(),
                )
                .await?;
            Ok(stream::try_unfold(
                (source, reader, Default::default()),
                async |(source, mut reader, mut rejected)| {
                    let rows = source.next_rows(&mut reader, &mut rejected).await?;
                    Ok(rows.map(|rows| (rows, (source, reader, rejected))))
                },
            ))
        };
        start.try_flatten_stream().boxed()
    }
}
