//! `propnet hosts`, `shut-out` and `admit`

use propnet::net::Standing;
use propnet::net::inspect::{Admission, HostInfo};
use serde_json::json;

use crate::arguments::Host;
use crate::connect::client;
use crate::failure::Failure;
use crate::output::{self, Format, printable};

pub async fn list(host: &Host, format: Format) -> Result<(), Failure> {
    let rows = client(host)
        .await?
        .hosts()
        .await?
        .into_iter()
        .map(|host| [json!(host.name), json!(standing(host.standing)), json!(link(&host))]);
    Ok(output::print(format, ["host", "standing", "link"], rows)?)
}

pub async fn shut_out(host: &Host, name: &str, format: Format) -> Result<(), Failure> {
    let admission = client(host).await?.shut_out(name).await?;
    match admission.before {
        None => eprintln!("warning: no host is known as {name}; the name is shut out all the same"),
        Some(Standing::ShutOut) => eprintln!("warning: {name} was shut out already"),
        Some(_) => {}
    }
    report(name, admission, format)
}

pub async fn admit(host: &Host, name: &str, format: Format) -> Result<(), Failure> {
    let admission = client(host).await?.admit(name).await?;
    if admission.before != Some(Standing::ShutOut) {
        eprintln!("warning: {name} was not shut out, as far as this host has heard");
    }
    report(name, admission, format)
}

fn report(name: &str, admission: Admission, format: Format) -> Result<(), Failure> {
    if let Some(pending) = admission.pending {
        eprintln!("warning: some hosts may not have heard yet; {}", printable(&pending));
    }
    let row = [json!(name), json!(admission.after.map(standing))];
    Ok(output::print(format, ["host", "standing"], [row])?)
}

pub fn link(host: &HostInfo) -> &'static str {
    host.linked.map_or("self", |linked| if linked { "up" } else { "none" })
}

pub fn standing(standing: Standing) -> &'static str {
    match standing {
        Standing::Member => "member",
        Standing::Left => "left",
        Standing::ShutOut => "shut out",
        _ => "unknown",
    }
}
