//! Seeing a plan through on a cluster.

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};
use std::path::Path;
use std::time::{Duration, Instant};

use ballista_core::client::BallistaClient;
use ballista_core::error::BallistaError;
use ballista_core::extension::{SessionConfigExt, SessionConfigHelperExt};
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::execute_query_result::Result as Answer;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    CancelJobParams, CleanJobDataParams, ExecuteQueryParams, GetJobStatusParams, PartitionLocation,
};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::SessionConfig;
use futures::{TryStreamExt, stream};
use propnet_sql::Error;
use tonic::transport::Channel;
use uuid::Uuid;

use crate::failure::unwrapped;
use crate::scheduler::{is_for_want_of_executors, needing_executors};
use crate::transport::{MESSAGE_BYTES, SILENCE};
use crate::{Cluster, Result};

/// Ballista makes again what a dead executor had, but not always, and not once the job is done. Then it is all run again.
const ATTEMPTS: usize = 3;
const POLL: Duration = Duration::from_millis(20);

pub(crate) struct Job<'a> {
    pub cluster: &'a Cluster,
    pub config: &'a SessionConfig,
    pub plan: Vec<u8>,
}

/// A job that the scheduler has taken. It is cancelled if it is dropped before it has ended.
struct Submitted {
    scheduler: SchedulerGrpcClient<Channel>,
    id: Option<String>,
}

impl Job<'_> {
    /// No row is given until all are in a file in `scratch`, so the loss of an executor never leaves half an answer.
    pub async fn run(
        &self,
        schema: SchemaRef,
        scratch: &Path,
    ) -> Result<SendableRecordBatchStream> {
        let mut attempts = 1..ATTEMPTS;
        loop {
            let (mut job, mut file) = (self.submit().await?, tempfile::tempfile_in(scratch)?);
            let fetched = match self.outcome(&mut job).await? {
                Ok(parts) => Ok(self.fetch(parts, &schema, &file).await),
                Err(cause) => unwrapped(&cause).map_or(Ok(Err(BallistaError::General(cause))), Err),
            };
            job.end().await;
            match fetched? {
                Ok(()) => file.rewind()?,
                Err(_) if attempts.next().is_some() => continue,
                Err(error) => return Err(self.cluster.unreachable(&error)),
            }
            let batches = stream::iter(StreamReader::try_new(BufReader::new(file), None)?);
            return Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches.err_into())));
        }
    }

    async fn submit(&self) -> Result<Submitted> {
        let (mut scheduler, id) = (self.cluster.scheduler()?, Uuid::new_v4().to_string());
        let query = ExecuteQueryParams {
            query: Some(Query::PhysicalPlan(self.plan.clone())),
            settings: self.config.to_key_value_pairs(),
            session_id: id.clone(),
            operation_id: id,
        };
        let answer = scheduler
            .execute_query(query)
            .await
            .map_err(|error| self.cluster.unreachable(&error))?;
        match answer.into_inner().result {
            Some(Answer::Success(taken)) => Ok(Submitted { scheduler, id: Some(taken.job_id) }),
            other => Err(Error::Refused(format!(
                "the scheduler at {} cannot read the plan; it must be `propnet scheduler`, of this release: {other:?}",
                self.cluster.url
            ))),
        }
    }

    /// Waits for it to end, and gives where its rows are or why it has failed.
    async fn outcome(&self, job: &mut Submitted) -> Result<Result<Vec<PartitionLocation>, String>> {
        let (job_id, mut heard) = (job.id.clone().unwrap_or_default(), Instant::now());
        loop {
            let question = needing_executors(GetJobStatusParams { job_id: job_id.clone() });
            let answer = job.scheduler.get_job_status(question).await;
            match answer.map(|own| own.into_inner().status.and_then(|own| own.status)) {
                Ok(Some(Status::Successful(done))) => return Ok(Ok(done.partition_location)),
                Ok(Some(Status::Failed(failed))) => return Ok(Err(failed.error)),
                Ok(Some(_)) => heard = Instant::now(),
                // A job has no status for a moment between two of them, and an executor may be starting.
                Ok(None) if heard.elapsed() < SILENCE => {}
                Err(error) if is_for_want_of_executors(&error) && heard.elapsed() < SILENCE => {}
                Ok(None) => return Ok(Err("the scheduler has lost the query".to_owned())),
                Err(error) => return Err(self.cluster.unreachable(&error)),
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn fetch(
        &self,
        parts: Vec<PartitionLocation>,
        schema: &SchemaRef,
        file: &File,
    ) -> Result<(), BallistaError> {
        let mut writer = StreamWriter::try_new(BufWriter::new(file), schema)?;
        for part in parts {
            let malformed = || BallistaError::General("a result has no place".to_owned());
            let (executor, id) = part.executor_meta.zip(part.partition_id).ok_or_else(malformed)?;
            let (host, port, config) = (&executor.host, executor.port as u16, self.config);
            let (has_tls, dialler) =
                (config.ballista_use_tls(), config.ballista_override_create_grpc_client_endpoint());
            let mut client =
                BallistaClient::try_new(host, port, MESSAGE_BYTES, has_tls, dialler, 1, 0, 0, 0)
                    .await?;
            let (id, is_sorted) = (id.into(), part.is_sort_shuffle);
            let mut batches =
                client.fetch_partition(&executor.id, &id, part.file_id, is_sorted, false).await?;
            let mut rows = 0;
            while let Some(batch) = batches.try_next().await? {
                rows += batch.num_rows() as i64;
                writer.write(&batch)?;
            }
            if part.partition_stats.is_some_and(|own| own.num_rows > rows) {
                return Err(BallistaError::General("a result was cut off".to_owned()));
            }
        }
        writer.finish()?;
        Ok(writer.flush()?)
    }
}

impl Submitted {
    /// Has the executors remove its files. They do so after an hour in any case.
    async fn end(mut self) {
        let job_id = self.id.take().unwrap_or_default();
        let _ = self
            .scheduler
            .clean_job_data(CleanJobDataParams { job_id, remove_stage_ids: Vec::new() })
            .await;
    }
}

impl Drop for Submitted {
    fn drop(&mut self) {
        if let Some((job_id, runtime)) =
            self.id.take().zip(tokio::runtime::Handle::try_current().ok())
        {
            let mut scheduler = self.scheduler.clone();
            runtime.spawn(async move { scheduler.cancel_job(CancelJobParams { job_id }).await });
        }
    }
}
