//! `system.schemas`.

use std::sync::Arc;

use arrow::array::Int64Array;
use propnet_sql::Output;
use propnet_sql::part::{Home, Stream, texts};

use super::schemas::{Body, Edition};
use super::{SchemaId, Schemas};
use crate::Result;
use crate::kafka::Address;

struct Row {
    stream: String,
    source: String,
    subject: String,
    edition: Edition,
    body: Body,
}

/// The versions of each stream's subject. It goes on without a registry that does not answer, and says so.
pub(crate) async fn list(home: &Home) -> Result<Output> {
    let mut all = Vec::new();
    for (name, stream) in home.streams().await? {
        match versions(home, &name, &stream).await {
            Ok(rows) => all.extend(rows),
            Err(error) => home.warn(&format!("this leaves out the schemas of {name}: {error}")),
        }
    }
    let text = |text: fn(&Row) -> &String| texts(all.iter().map(|row| Some(text(row))));
    let number = |number: fn(&Row) -> i64| {
        Arc::new(Int64Array::from_iter_values(all.iter().map(number))) as _
    };
    Output::of_columns([
        ("stream", text(|row| &row.stream)),
        ("source", text(|row| &row.source)),
        ("subject", text(|row| &row.subject)),
        ("version", number(|row| row.edition.version)),
        ("id", number(|row| row.edition.id.into())),
        ("format", text(|row| &row.body.kind)),
        ("schema", text(|row| &row.body.schema)),
    ])
}

async fn versions(home: &Home, name: &str, stream: &Stream) -> Result<Vec<Row>> {
    let Some(address) = Address::parse(&stream.url)? else { return Ok(Vec::new()) };
    let address = address.resolved(home).await?;
    let (schemas, subject) = Schemas::of_topic(home, &address, &stream.options).await?;
    let mut rows = Vec::new();
    for edition in schemas.subject(&subject).await?.0.into_iter().filter(|own| !own.is_deleted) {
        rows.extend(schemas.find(SchemaId::Number(edition.id)).await?.map(|found| Row {
            stream: name.to_owned(),
            source: address.to_string(),
            subject: subject.clone(),
            edition,
            body: found.body,
        }));
    }
    Ok(rows)
}
