//! The commands that ask a running network about its cells.

use std::io::{self, Write};
use std::net::SocketAddr;

use propnet::SourceError;
use propnet::net::inspect::{CallError, Client};
use propnet::net::{Address, Identity, Standing};
use propnet::provenance::remote::{self, Answer, Request};
use serde_json::{Value, json};

use crate::arguments::{Export, Host, Retract};
use crate::failure::Failure;
use crate::output::{self, Field, Format, Rows, printable};

type Outcome = Result<(), Failure>;

pub async fn cells(host: &Host, format: Format) -> Outcome {
    let cells = client(host).await?.cells().await?.into_iter();
    let rows = cells.map(|cell| {
        [
            json!(cell.name),
            json!(cell.lattice),
            json!(cell.mirrored),
            json!(cell.elements),
            json!(cell.contradictions),
        ]
    });
    Ok(output::print(format, ["cell", "lattice", "mirrored", "elements", "contradictions"], rows)?)
}

pub async fn watch(host: &Host, cell: &str, follow: bool, format: Format) -> Outcome {
    let mut elements = client(host).await?.watch(cell, follow).await?;
    // A refusal comes before the header.
    let mut next = elements.next().await?;
    let mut rows = Rows::new(format, ["key", "value"])?;
    while let Some((key, value)) = next {
        rows.push([key, value].map(|text| Value::from(Field::Json(text))).map(Field::from))?;
        if follow {
            rows.flush()?;
        }
        next = elements.next().await?;
    }
    Ok(rows.flush()?)
}

pub async fn why(
    host: &Host,
    cell: String,
    key: Option<String>,
    export: Option<Export>,
    format: Format,
) -> Outcome {
    let export = export.map(|export| match export {
        Export::Tree => remote::Export::Tree,
        Export::Dot => remote::Export::Dot,
        Export::ProvJson => remote::Export::ProvJson,
    });
    let answer = ask(host, &Request::Why { cell, key, export }).await?;
    if let Some(text) = answer.export {
        return Ok(io::stdout().write_all(text.as_bytes())?);
    }
    let rows = answer.sources.iter().map(|path| match propnet::provenance::split_record(path) {
        Some((source, record)) => [json!(source), json!(record)],
        None => [json!(path), Value::Null],
    });
    Ok(output::print(format, ["source", "record"], rows)?)
}

pub async fn impact(host: &Host, source: String, format: Format) -> Outcome {
    SourceError::check(&source)?;
    let reached = ask(host, &Request::Impact(source)).await?.reached.into_iter();
    Ok(output::print(
        format,
        ["table", "rows"],
        reached.map(|(cell, count)| [json!(cell), json!(count)]),
    )?)
}

pub async fn retract(host: &Host, request: Retract, format: Format) -> Outcome {
    let Retract { source, reason, dry_run, .. } = request;
    SourceError::check(&source)?;
    rule(host, &Request::Retract { source, reason, dry_run }, format).await
}

pub async fn restore(host: &Host, id: String, format: Format) -> Outcome {
    rule(host, &Request::Restore(id), format).await
}

pub async fn purge(host: &Host, id: String, format: Format) -> Outcome {
    rule(host, &Request::Purge(id), format).await?;
    let hosts = client(host).await?.hosts().await?;
    for gone in hosts.iter().filter(|host| host.standing != Standing::Member) {
        let name = printable(&gone.name);
        eprintln!("warning: {name} has left or is shut out, so its files are not erased");
    }
    Ok(())
}

pub async fn rulings(host: &Host, format: Format) -> Outcome {
    let rows = ask(host, &Request::Rulings).await?.rulings.into_iter().map(|ruling| {
        let action = match ruling.undoes() {
            Some(id) => format!("undo {id}"),
            None if ruling.is_purge() => "purge".to_owned(),
            None if ruling.is_retraction() => "retract".to_owned(),
            None => "restore".to_owned(),
        };
        let time = jiff::Timestamp::try_from(ruling.time()).ok().map(|time| time.to_string());
        [
            json!(ruling.id()),
            json!(action),
            json!(ruling.source()),
            json!(ruling.who()),
            json!(time),
            json!(ruling.reason()),
        ]
    });
    Ok(output::print(format, ["id", "action", "source", "who", "time", "reason"], rows)?)
}

/// Prints a row for each cell that a ruling has changed, or one for its id alone.
async fn rule(host: &Host, request: &Request, format: Format) -> Outcome {
    let Answer { id, reached, .. } = ask(host, request).await?;
    let alone = (reached.is_empty() && id.is_some()).then(|| [json!(id), Value::Null, Value::Null]);
    let rows = reached.into_iter().map(|(cell, count)| [json!(id), json!(cell), json!(count)]);
    Ok(output::print(format, ["id", "table", "rows"], rows.chain(alone))?)
}

async fn ask(host: &Host, request: &Request) -> Result<Answer, Failure> {
    let answer = client(host).await?.call(remote::encode(request)).await?;
    let answer: Answer = remote::decode(&answer).map_err(CallError::from)?;
    answer.warnings.iter().for_each(|warning| output::warn(warning));
    Ok(answer)
}

pub async fn client(host: &Host) -> Result<Client, Failure> {
    let (identity, address) = locate(host).await?;
    Ok(Client::new(&identity, address)?)
}

pub async fn locate(Host { connect, identity }: &Host) -> Result<(Identity, SocketAddr), Failure> {
    let address = resolve(connect).await?;
    Ok((Identity::load(identity)?, address))
}

pub async fn resolve(address: &Address) -> Result<SocketAddr, Failure> {
    let found = address.resolve().await.ok().and_then(|found| found.first().copied());
    found.ok_or_else(|| Failure::Address(address.to_string()))
}
