//! Making, importing, listing and dropping streams.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::Field;
use propnet_sql::part::{ColumnDefinition, Existing, Home, Stream};
use propnet_sql::{Error, Output};

use crate::Result;
use crate::avro::schema_of;
use crate::kafka::Address;
use crate::registry::Schemas;
use crate::settings::{Format, Options, Settings};
use crate::source::Source;

#[derive(Debug)]
pub(crate) struct Declaration {
    pub name: String,
    pub existing: Existing,
    pub columns: Vec<ColumnDefinition>,
    pub location: String,
    pub options: Options,
}

pub(crate) async fn create(home: &Home, declaration: &Declaration) -> Result<String> {
    let Declaration { name, existing, columns, location, options } = declaration;
    if *existing == Existing::Keep && home.stream(name).await?.is_some() {
        return Ok(format!("{name} is there already"));
    }
    let (format, address) = (Settings::of_stream(options)?.format, Address::parse(location)?);
    let url = match &address {
        Some(address) => address.clone().resolved(home).await?.checked(home).await?.to_string(),
        None => home.locate(location).await?.url().to_owned(),
    };
    let mut stream = Stream { url, options: options.clone() };
    if !columns.is_empty() {
        if address.is_some() && format == Some(Format::Avro) {
            return Err(Error::Refused(
                "a topic in Avro has its columns from the registry; leave them out".to_owned(),
            ));
        }
        let mut fields = Vec::new();
        for column in columns {
            fields.push(Field::new(&column.name, home.data_type(&column.kind).await?, true));
        }
        stream
            .options
            .insert("schema".to_owned(), schema_of(&fields.into()).map_err(Error::Refused)?);
    }
    // Columns that are inferred stay as they are found now, and those of a registry follow it.
    match Source::open_if_known(home, &stream).await? {
        Some(source) if source.is_registered() => {}
        Some(source) => stream = source.definition().clone(),
        None => home.warn(&format!(
            "{name} has no schema and no records yet, so its columns are found when it is read"
        )),
    }
    home.name_stream(name, *existing, stream).await
}

/// Makes a stream of each topic whose values a connection's registry has a schema for.
pub(crate) async fn import(home: &Home, connection: &str) -> Result<String> {
    let address =
        |topic: &str| Address { connection: connection.to_owned(), topic: topic.to_owned() };
    let schemas = Schemas::of(home, &address("").connection(home).await?)?;
    let (known, mut count) = (home.streams().await?, 0);
    for subject in schemas.subjects().await? {
        let Some(topic) = subject.strip_suffix("-value").filter(|topic| Address::is_topic(topic))
        else {
            continue;
        };
        let stream = Stream { url: address(topic).to_string(), options: Options::new() };
        if known.iter().any(|(name, own)| {
            own.url == stream.url || name == topic && own.url == format!("kafka:///{topic}")
        }) {
            continue;
        }
        let importing = async {
            Source::open(home, &stream).await?;
            home.name_stream(topic, Existing::Fail, stream.clone()).await
        };
        match importing.await {
            Err(Error::Refused(cause)) => {
                home.warn(&format!("the topic {topic} is left out: {cause}"));
            }
            outcome => count += outcome.map(|_| 1)?,
        }
    }
    if count == 0 {
        home.warn(&format!(
            "the registry of {connection} has no topic that is not a stream already"
        ));
    }
    Ok(format!("imported {count} {}", if count == 1 { "stream" } else { "streams" }))
}

pub(crate) async fn remove(home: &Home, name: &str, if_exists: bool) -> Result<String> {
    match home.stream(name).await? {
        None if !if_exists => {
            Err(Error::Refused(format!("there is no stream {name}; see SHOW STREAMS")))
        }
        None => Ok(format!("{name} is not there")),
        Some(_) => home.drop_stream(name).await.map(|()| format!("dropped {name}")),
    }
}

pub(crate) async fn list(home: &Home) -> Result<Output> {
    let all = home.streams().await?;
    let column = |text: for<'a> fn(&'a str, &'a Stream) -> &'a str| {
        Arc::new(StringArray::from_iter_values(all.iter().map(|(name, stream)| text(name, stream))))
            as ArrayRef
    };
    Output::of_columns([
        ("name", column(|name, _| name)),
        ("source", column(|_, stream| stream.url.trim_start_matches("file://"))),
        (
            "category",
            column(|_, stream| stream.options.get("category").map_or("timeseries", String::as_str)),
        ),
    ])
}
