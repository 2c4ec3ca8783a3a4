//! What has an engine's queries run on a cluster.

use std::net::IpAddr;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::AsExecutionPlan;
use datafusion_proto::protobuf::PhysicalPlanNode;
use propnet_lake::Location;
use propnet_net::Identity;
use propnet_sql::part::{self, Command, Home, Part, Placed, Reader};
use propnet_sql::{Error, Output};
use prost::Message;
use tonic::transport::{Channel, Endpoint};
use url::Url;

use crate::Result;
use crate::codec::Codec;
use crate::job::Job;
use crate::joins::{gather_nested_loops, spell_out_not_in};
use crate::settings::{self, NotesFolder};
use crate::transport::{MESSAGE_BYTES, causes, dialler};

const PORT: u16 = 50050;
const PARTITIONS: usize = 16;
const PARTITIONS_SETTING: &str = "datafusion.execution.target_partitions";

/// A Ballista cluster, for an engine that is opened [`with`](propnet_sql::Options::with) this.
#[derive(Clone, Debug)]
#[must_use]
pub struct Cluster {
    pub(crate) url: String,
    identity: Option<Identity>,
}

impl Cluster {
    /// The one whose scheduler is at `https://NAME:PORT`, or on this machine at `http://127.0.0.1:PORT`.
    ///
    /// # Errors
    ///
    /// For any other URL.
    pub fn at(url: &str) -> Result<Self> {
        let whole = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        let parsed = Url::parse(&whole)
            .ok()
            .filter(|own| own.username().is_empty() && own.password().is_none());
        let malformed = || {
            Error::Refused("a cluster is at https://NAME:PORT or http://127.0.0.1:PORT".to_owned())
        };
        let parsed = parsed.ok_or_else(malformed)?;
        let (host, port) =
            (parsed.host_str().ok_or_else(malformed)?, parsed.port().unwrap_or(PORT));
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        let scheme = match parsed.scheme() {
            "https" => "https",
            "http" | "df"
                if host == "localhost" || address.as_ref().is_ok_and(IpAddr::is_loopback) =>
            {
                "http"
            }
            "http" | "df" => {
                return Err(Error::Refused(format!(
                    "a cluster on other machines needs TLS; write https://{host}:{port}, and give an identity"
                )));
            }
            _ => return Err(malformed()),
        };
        Ok(Self { url: format!("{scheme}://{host}:{port}"), identity: None })
    }

    /// Shows this to a cluster that has TLS.
    pub fn identity(self, identity: Identity) -> Self {
        Self { identity: Some(identity), ..self }
    }

    /// Its identity, if it has TLS.
    pub(crate) fn tls(&self) -> Result<Option<&Identity>> {
        match (self.url.starts_with("https:"), &self.identity) {
            (true, None) => Err(Error::Denied(format!(
                "{} answers only those with a certificate; give one with --identity",
                self.url
            ))),
            (is_secure, identity) => Ok(identity.as_ref().filter(|_| is_secure)),
        }
    }

    /// It connects at its first call, and again after a break.
    pub(crate) fn scheduler(&self) -> Result<SchedulerGrpcClient<Channel>> {
        let endpoint =
            Endpoint::from_shared(self.url.clone()).map_err(|error| self.unreachable(&error))?;
        let endpoint = dialler(self.tls()?)(endpoint).map_err(|error| self.unreachable(&*error))?;
        Ok(SchedulerGrpcClient::new(endpoint.connect_lazy())
            .max_encoding_message_size(MESSAGE_BYTES)
            .max_decoding_message_size(MESSAGE_BYTES))
    }

    pub(crate) fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        Error::Unavailable(format!("the cluster at {} cannot be used: {}", self.url, causes(error)))
    }

    /// A state that plans nothing which needs its partitions to be in one process.
    fn spread(
        &self,
        home: &Home,
        mut state: SessionState,
        notes: Option<&Location>,
    ) -> Result<SessionState> {
        *state.config_mut() = settings::complete(state.config().clone(), self.tls()?);
        let options = state.config_mut().options_mut();
        options.extensions.insert(NotesFolder(notes.map(|own| own.url().to_owned())));
        options.execution.target_partitions = home
            .settings()
            .get(PARTITIONS_SETTING)
            .and_then(|own| own.parse().ok())
            .unwrap_or(PARTITIONS)
            .max(2);
        options.optimizer.enable_round_robin_repartition = false;
        options.optimizer.prefer_existing_sort = false;
        // The scheduler broadcasts a small side itself, where that is right.
        options.optimizer.hash_join_single_partition_threshold = 0;
        options.optimizer.hash_join_single_partition_threshold_rows = 0;
        options.set("datafusion.optimizer.enable_dynamic_filter_pushdown", "false")?;
        Ok(state)
    }
}

#[async_trait]
impl part::Cluster for Cluster {
    async fn run(
        &self,
        home: &Home,
        state: &SessionState,
        plan: &LogicalPlan,
        notes: Option<&Location>,
    ) -> Result<Placed> {
        let state = self.spread(home, state.clone(), notes)?;
        let here = |error: datafusion::error::DataFusionError| {
            Ok(Placed::Here(error.message().into_owned()))
        };
        let plan = match spell_out_not_in(plan.clone()) {
            Ok(plan) => state.query_planner().create_physical_plan(&plan, &state).await?,
            Err(error) => return here(error),
        };
        let job = match encoded(home, gather_nested_loops(Arc::clone(&plan))?) {
            Ok(bytes) => Job { cluster: self, config: state.config(), plan: bytes },
            Err(error) => return here(error),
        };
        job.run(plan.schema(), home.scratch()).await.map(Placed::There)
    }
}

/// It fails unless an executor will be able to read it.
fn encoded(home: &Home, plan: Arc<dyn ExecutionPlan>) -> datafusion::error::Result<Vec<u8>> {
    let codec = Codec::in_transit();
    let bytes = PhysicalPlanNode::try_from_physical_plan(plan, &codec)?.encode_to_vec();
    PhysicalPlanNode::try_decode(&bytes)?
        .try_into_physical_plan(&home.state().task_ctx(), &codec)?;
    Ok(bytes)
}

#[async_trait]
impl Part for Cluster {
    fn parse(&self, _: &mut Reader) -> Result<Option<Arc<dyn Command>>> {
        Ok(None)
    }

    fn system_tables(&self) -> &[&str] {
        &[]
    }

    async fn system_table(&self, _: &Home, name: &str) -> Result<Output> {
        Err(Error::Refused(format!("there is no table system.{name}")))
    }

    fn cluster(&self) -> Option<&dyn part::Cluster> {
        Some(self)
    }
}
