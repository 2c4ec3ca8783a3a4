//! Our scans and our functions in Ballista's plans.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::{exec_datafusion_err, not_impl_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::PhysicalExtensionCodec;
use datafusion_proto::physical_plan::from_proto::parse_physical_expr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr;
use datafusion_proto::protobuf::PhysicalExprNode;
use propnet_lake::{Parcel, Storage};
use propnet_sql::part::Notes;
use prost::Message;

#[derive(Debug)]
pub(crate) struct Codec {
    pub storage: Storage,
    /// What the functions that it decodes write to.
    pub notes: Notes,
    ballista: BallistaPhysicalExtensionCodec,
}

/// It is a scan, or else one of Ballista's own.
#[derive(Message)]
struct Node {
    #[prost(bytes, optional, tag = "1")]
    scan: Option<Vec<u8>>,
    #[prost(message, optional, tag = "2")]
    filter: Option<PhysicalExprNode>,
    #[prost(bytes, tag = "3")]
    other: Vec<u8>,
}

impl Codec {
    pub fn new(storage: Storage, notes: Notes) -> Self {
        Self { storage, notes, ballista: BallistaPhysicalExtensionCodec::default() }
    }

    /// One for plans that are passed on and never run.
    pub fn in_transit() -> Self {
        Self::new(Storage::local(), Notes::of_task(0))
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(&self, plan: Arc<dyn ExecutionPlan>, bytes: &mut Vec<u8>) -> Result<()> {
        let mut node = Node::default();
        match Parcel::pack(&*plan) {
            // A scan's filter only saves it work, so it can do without.
            Some((scan, filter)) => {
                node.scan = Some(scan);
                node.filter = filter.and_then(|own| serialize_physical_expr(&own, self).ok());
            }
            None => self
                .ballista
                .try_encode(Arc::clone(&plan), &mut node.other)
                .map_err(|_| not_impl_datafusion_err!("Ballista cannot run {}", plan.name()))?,
        }
        bytes.extend(node.encode_to_vec());
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Node { scan, filter, other } =
            Node::decode(bytes).map_err(|error| exec_datafusion_err!("{error}"))?;
        let Some(scan) = scan else { return self.ballista.try_decode(&other, inputs, context) };
        let scan = Parcel::open(&scan)?;
        Ok(scan.unpack(&self.storage, |schema| {
            parse_physical_expr(&filter?, context, schema, self).ok()
        })?)
    }

    fn try_decode_udf(&self, name: &str, _: &[u8]) -> Result<Arc<ScalarUDF>> {
        self.notes.function(name).map(Arc::new).ok_or_else(|| unknown(name))
    }

    fn try_decode_udaf(&self, name: &str, _: &[u8]) -> Result<Arc<AggregateUDF>> {
        self.notes.aggregate(name).map(Arc::new).ok_or_else(|| unknown(name))
    }
}

fn unknown(function: &str) -> datafusion::error::DataFusionError {
    not_impl_datafusion_err!("executors have no function {function}")
}
