//! The settings that go with a job to each of its tasks.

use std::any::Any;

use ballista_core::config::BallistaConfig;
use ballista_core::extension::SessionConfigExt;
use datafusion::config::{ConfigEntry, ConfigExtension, ExtensionOptions};
use datafusion::error::Result;
use datafusion::prelude::SessionConfig;
use propnet_net::Identity;

use crate::transport::{MESSAGE_BYTES, dialler};

/// The URL of the folder for what a traced job's tasks note.
#[derive(Clone, Debug, Default)]
pub(crate) struct NotesFolder(pub Option<String>);

/// Adds what each process of a cluster has.
pub(crate) fn complete(config: SessionConfig, identity: Option<&Identity>) -> SessionConfig {
    config
        .with_option_extension(BallistaConfig::default())
        .with_option_extension(NotesFolder::default())
        .with_ballista_grpc_client_max_message_size(MESSAGE_BYTES)
        .with_ballista_use_tls(identity.is_some())
        .with_ballista_override_create_grpc_client_endpoint(dialler(identity))
        // What a dead executor had is made again, which is quicker than waiting for it.
        .set_u64("ballista.client.io_retry_wait_time_ms", 250)
}

impl ConfigExtension for NotesFolder {
    const PREFIX: &'static str = "propnet";
}

impl ExtensionOptions for NotesFolder {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, _: &str, value: &str) -> Result<()> {
        self.0 = Some(value.to_owned());
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        vec![ConfigEntry {
            key: "propnet.notes".to_owned(),
            value: self.0.clone(),
            description: "",
        }]
    }
}
