//! Ballista's executor, with our scan and our pen.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::serde::protobuf::{ExecutorRegistration, HeartBeatParams};
use ballista_core::serde::scheduler::{
    ExecutorOperatingSystemSpecification, ExecutorSpecification,
};
use ballista_core::serde::{BallistaCodec, BallistaLogicalExtensionCodec};
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::metrics::LoggingMetricsCollector;
use datafusion_proto::protobuf::LogicalPlanNode;
use propnet_sql::part::{Home, Notes};
use propnet_sql::{Engine, Error};
use tonic::Code;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use uuid::Uuid;

use crate::codec::Codec;
use crate::scribe::Stage;
use crate::transport::{MESSAGE_BYTES, causes, listen};
use crate::{Cluster, Result, settings};

const HEARTBEAT: Duration = Duration::from_secs(1);

/// Runs a cluster's tasks, and gives their results to the other executors and to the engines that have asked.
#[must_use]
pub struct Executor {
    cluster: Cluster,
    server: Server,
    incoming: TcpIncoming,
    address: SocketAddr,
}

impl Executor {
    /// Listens at an address. If the cluster has TLS, the others dial it by the name in its identity.
    ///
    /// # Errors
    ///
    /// If the address is taken, or is not on loopback and the cluster has no TLS.
    pub async fn bind(address: SocketAddr, cluster: &Cluster) -> Result<Self> {
        let (server, incoming, address) = listen(address, cluster.tls()?).await?;
        Ok(Self { cluster: cluster.clone(), server, incoming, address })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Works until it is dropped, with an engine's connections, threads, memory limit and column cache. What
    /// its tasks give is kept in that engine's home. While the scheduler is away, it warns and waits.
    ///
    /// # Errors
    ///
    /// If it can take no more connections.
    pub async fn serve(self, engine: Engine) -> Result<()> {
        let (Self { cluster, mut server, incoming, address }, home) = (self, Home::of(&engine));
        let (state, identity) = (home.state(), cluster.tls()?.cloned());
        let (id, tasks) = (Uuid::new_v4().to_string(), state.config().target_partitions());
        let host = match (&identity, address) {
            (Some(identity), _) => identity.name().to_owned(),
            (None, SocketAddr::V4(own)) => own.ip().to_string(),
            (None, SocketAddr::V6(own)) => format!("[{}]", own.ip()),
        };
        let registration = ExecutorRegistration {
            id: id.clone(),
            host: Some(host),
            port: address.port().into(),
            // It asks for work, and takes no calls from the scheduler.
            grpc_port: address.port().into(),
            specification: Some(
                ExecutorSpecification::default().with_task_slots(tasks as u32).into(),
            ),
            os_info: Some(ExecutorOperatingSystemSpecification::default().into()),
        };
        let folder = tempfile::tempdir_in(home.scratch())?;
        let (path, runtime) =
            (folder.path().to_string_lossy().into_owned(), Arc::clone(state.runtime_env()));
        let config = settings::complete(state.config().clone(), identity.as_ref());
        let executor = ballista_executor::executor::Executor::with_default_execution_engine(
            registration,
            &path,
            Arc::new(move |_| Ok(Arc::clone(&runtime))),
            Arc::new(move || config.clone()),
            Arc::new((&state).into()),
            Arc::new(LoggingMetricsCollector::default()),
            tasks,
        );
        let codec = BallistaCodec::<LogicalPlanNode, Stage>::new(
            Arc::new(BallistaLogicalExtensionCodec::default()),
            Arc::new(Codec::new(home.storage().clone(), Notes::of_task(0))),
        );
        let results = FlightServiceServer::new(BallistaFlightService::new(path))
            .max_encoding_message_size(MESSAGE_BYTES)
            .max_decoding_message_size(MESSAGE_BYTES);
        let stopped = |cause| Error::Refused(format!("the executor has stopped: {cause}"));
        tokio::select! {
            outcome = server.add_service(results).serve_with_incoming(incoming) => {
                outcome.map_err(|error| stopped(causes(&error)))
            }
            outcome = poll_loop(cluster.scheduler()?, executor.into(), codec) => {
                outcome.map_err(|error| stopped(error.to_string()))
            }
            outcome = beat(&cluster, &home, id) => outcome,
        }
    }
}

/// Ballista's executor is silent while all its tasks are busy, and would be taken for dead.
async fn beat(cluster: &Cluster, home: &Home, executor_id: String) -> Result<()> {
    let (mut scheduler, mut was_heard) = (cluster.scheduler()?, true);
    loop {
        let heartbeat =
            HeartBeatParams { executor_id: executor_id.clone(), ..HeartBeatParams::default() };
        let outcome = scheduler.heart_beat_from_executor(heartbeat).await;
        // A scheduler gets to know it when it next asks for work.
        let failure = outcome.err().filter(|own| own.code() != Code::InvalidArgument);
        if let Some(failure) = failure.as_ref().filter(|_| was_heard) {
            home.warn(&format!("{}; trying again", cluster.unreachable(failure)));
        }
        was_heard = failure.is_none();
        // It goes on with those that it has if the catalog is away.
        let _ = tokio::time::timeout(HEARTBEAT, home.refresh_connections()).await;
        tokio::time::sleep(HEARTBEAT).await;
    }
}

impl std::fmt::Debug for Executor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Executor").field("address", &self.address).finish_non_exhaustive()
    }
}
