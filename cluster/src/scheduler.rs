//! Ballista's scheduler, for our plans.

use std::net::SocketAddr;
use std::sync::Arc;

use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::create_scheduler;
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use propnet_net::Identity;
use propnet_sql::Error;
use tonic::metadata::MetadataValue;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Code, Request, Status};

use crate::codec::Codec;
use crate::transport::{MESSAGE_BYTES, SILENCE, causes, listen};
use crate::{Result, settings};

/// A request with this header is refused while there is no executor. Ballista would let its job wait for ever.
const NEEDS_EXECUTORS: &str = "propnet-needs-executors";
const HOUR: u64 = 3600;

/// Shares queries out among the [executors](crate::Executor) that ask it for work. It keeps nothing on disk.
#[must_use]
pub struct Scheduler {
    server: Server,
    incoming: TcpIncoming,
    address: SocketAddr,
    identity: Option<Identity>,
}

impl Scheduler {
    /// Listens at an address. With an identity, it answers only those with a certificate from the same
    /// authority, and they must dial it by its name in that.
    ///
    /// # Errors
    ///
    /// If the address is taken, or is not on loopback and there is no identity.
    pub async fn bind(address: SocketAddr, identity: Option<Identity>) -> Result<Self> {
        let (server, incoming, address) = listen(address, identity.as_ref()).await?;
        Ok(Self { server, incoming, address, identity })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Works until it is dropped.
    ///
    /// # Errors
    ///
    /// If it can take no more connections.
    pub async fn serve(self) -> Result<()> {
        let Self { mut server, incoming, address, identity } = self;
        let config = SchedulerConfig {
            bind_port: address.port(),
            scheduling_policy: TaskSchedulingPolicy::PullStaged,
            executor_timeout_seconds: SILENCE.as_secs(),
            expire_dead_executor_interval_seconds: 1,
            finished_job_data_clean_up_interval_seconds: HOUR,
            finished_job_state_clean_up_interval_seconds: HOUR / 12,
            override_physical_codec: Some(Arc::new(Codec::in_transit())),
            override_config_producer: Some(Arc::new(move || {
                settings::complete(SessionConfig::new(), identity.as_ref())
            })),
            ..SchedulerConfig::default()
        };
        let failed = |error| Error::Refused(format!("the scheduler cannot start: {error}"));
        let cluster = BallistaCluster::new_from_config(&config).await.map_err(failed)?;
        let executors = cluster.cluster_state();
        let scheduler =
            create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, config.into());
        let service = SchedulerGrpcServer::new(scheduler.await.map_err(failed)?)
            .max_encoding_message_size(MESSAGE_BYTES)
            .max_decoding_message_size(MESSAGE_BYTES);
        let check =
            move |request: Request<()>| match request.metadata().contains_key(NEEDS_EXECUTORS)
                && executors.executor_heartbeats().is_empty()
            {
                true => Err(Status::failed_precondition(
                    "it has no executor; start one with `propnet executor`",
                )),
                false => Ok(request),
            };
        let serving = server
            .add_service(InterceptedService::new(service, check))
            .serve_with_incoming(incoming);
        serving.await.map_err(|error| Error::Refused(causes(&error)))
    }
}

pub(crate) fn needing_executors<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert(NEEDS_EXECUTORS, MetadataValue::from_static("1"));
    request
}

pub(crate) fn is_for_want_of_executors(refusal: &Status) -> bool {
    refusal.code() == Code::FailedPrecondition
}

impl std::fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scheduler").field("address", &self.address).finish_non_exhaustive()
    }
}
