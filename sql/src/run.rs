//! Which part runs which statement.

use crate::dialect::Statement;
use crate::error::{Error, Result};
use crate::part::Home;
use crate::session::LOCATION;
use crate::write::Job;
use crate::{Engine, Output};

/// DataFusion allocates by these, outside its memory pool.
const BOUNDED: [(&str, u64); 2] = [
    ("datafusion.execution.target_partitions", 4096),
    ("datafusion.execution.batch_size", 1 << 20),
];

impl Engine {
    pub(crate) async fn run(&self, statement: &Statement, text: &str) -> Result<Output> {
        let summary = match statement {
            Statement::Query(query) => {
                return self.session().await?.with_text(text).query(query).await;
            }
            Statement::Other(command) => return command.run(&Home::of(self)).await,
            Statement::Show(what) => return self.session().await?.show(what).await,
            Statement::Vacuum { table, age, dry_run } => {
                return self.vacuum(table.as_deref(), *age, *dry_run).await;
            }
            Statement::Edit(edit) => self.write(Job::Edit(edit), text).await,
            Statement::CreateTable(table) if table.is_external() => {
                self.create_external(table).await
            }
            Statement::CreateTable(table) => self.write(Job::Create(table), text).await,
            Statement::CreateView { name, existing, sql } => {
                self.create_view(name, *existing, sql).await
            }
            Statement::CreateConnection { name, existing, connection } => {
                self.create_connection(name, *existing, connection).await
            }
            Statement::Drop { kind, names, if_exists } => {
                self.drop_all(*kind, names, *if_exists).await
            }
            Statement::Alter { table, actions } => self.alter(table, actions).await,
            Statement::Optimize(table) => self.optimize(table).await,
            Statement::Set { key, value } => self.set(key, value.as_deref()),
        };
        summary.map(Output::done)
    }

    fn set(&self, key: &str, value: Option<&str>) -> Result<String> {
        if key.contains("memory_limit") {
            return Err(Error::refused(
                "the memory limit is set at the start: by --memory-limit, or by Options::memory_limit",
            ));
        }
        let is_within =
            |most| value.is_none_or(|own| own.parse().is_ok_and(|own| (1..=most).contains(&own)));
        if let Some((_, most)) = BOUNDED.iter().find(|(own, most)| key == *own && !is_within(*most))
        {
            return Err(Error::refused(format!("{key} is a number from 1 to {most}")));
        }
        let mut settings = self.0.settings.lock();
        match value {
            Some(value) if key == LOCATION => _ = settings.insert(key.to_owned(), value.to_owned()),
            Some(value) => {
                self.0.state.config_options().as_ref().clone().set(key, value)?;
                settings.insert(key.to_owned(), value.to_owned());
            }
            None => _ = settings.remove(key),
        }
        Ok(format!("{key} is {}", value.unwrap_or("as by default")))
    }
}
