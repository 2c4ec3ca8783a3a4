//! What is put around each task: notes of its own, which are stored when its rows end, and plain errors.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use datafusion::common::{exec_datafusion_err, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_proto::physical_plan::{AsExecutionPlan, PhysicalExtensionCodec};
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures::future::{self, OptionFuture};
use futures::{StreamExt, TryStreamExt, stream};
use propnet_lake::{Location, Storage};
use propnet_sql::part::Notes;
use prost::bytes::BufMut;

use crate::codec::Codec;
use crate::failure::wrapped;
use crate::settings::NotesFolder;

/// A task's plan, as an executor is sent it. Its root writes the rows to the executor's disk.
#[derive(Clone, Debug)]
pub(crate) struct Stage(PhysicalPlanNode);

#[derive(Clone, Debug)]
struct Scribe {
    input: Arc<dyn ExecutionPlan>,
    notes: Notes,
    storage: Storage,
    /// There is none unless the job is traced.
    folder: Option<Location>,
}

impl AsExecutionPlan for Stage {
    fn try_decode(bytes: &[u8]) -> Result<Self> {
        PhysicalPlanNode::try_decode(bytes).map(Self)
    }

    fn try_encode<B: BufMut>(&self, bytes: &mut B) -> Result<()> {
        self.0.try_encode(bytes)
    }

    fn try_into_physical_plan(
        &self,
        context: &TaskContext,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let folder = context.session_config().options().extensions.get::<NotesFolder>();
        let folder = folder.and_then(|own| own.0.as_deref()).map(Location::parse).transpose()?;
        let shared = (codec as &dyn Any).downcast_ref::<Codec>();
        let storage = shared
            .ok_or_else(|| internal_datafusion_err!("it is another's codec"))?
            .storage
            .clone();
        let codec = Codec::new(storage, Notes::of_task(task_number(context)?));
        let root = self.0.try_into_physical_plan(context, &codec)?;
        let Codec { storage, notes, .. } = codec;
        let scribes = root.children().into_iter().map(|input| {
            let (notes, storage, folder) = (notes.clone(), storage.clone(), folder.clone());
            Arc::new(Scribe { input: Arc::clone(input), notes, storage, folder }) as _
        });
        Arc::clone(&root).with_new_children(scribes.collect())
    }

    fn try_from_physical_plan(
        plan: Arc<dyn ExecutionPlan>,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<Self> {
        PhysicalPlanNode::try_from_physical_plan(plan, codec).map(Self)
    }
}

/// The scheduler numbers all attempts at a job's tasks, and calls each `TID NUMBER …`.
fn task_number(context: &TaskContext) -> Result<u32> {
    let number = context.task_id().and_then(|name| name.split(' ').nth(1)?.parse().ok());
    number.ok_or_else(|| exec_datafusion_err!("a task has no number"))
}

impl ExecutionPlan for Scribe {
    fn name(&self) -> &str {
        "Scribe"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: inputs.remove(0), ..Arc::unwrap_or_clone(self) }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let Self { input, notes, storage, folder } = self.clone();
        let storing = stream::once(async move {
            OptionFuture::from(folder.as_ref().map(|own| notes.store(&storage, own))).await
        });
        let failure = storing.filter_map(|outcome| {
            future::ready(outcome.and_then(Result::err).map(|own| Err(own.into())))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            input.schema(),
            input.execute(partition, context)?.chain(failure).map_err(wrapped),
        )))
    }
}

impl DisplayAs for Scribe {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Scribe")
    }
}
