//! Patient records at two clinics: who read this, what was it before, and which writes belonged to that visit?
//!
//! The clinics are two hosts, linked by QUIC on loopback. Staff connect to either with their certificates.

use std::error::Error;
use std::io::{self, Write};

use propnet::Wait;
use propnet::kv::{Batch, Bytes, Query, Record, Replica, Resource, Retraction, Store};
use propnet::net::{Authority, Grants, Host, Right};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn grants() -> Grants {
    Grants::none()
        .allow("north", [Right::Read, Right::Write], ["*#kv"])
        .allow("south", [Right::Read, Right::Write], ["*#kv"])
        .allow("doctor", [Right::Read, Right::Write], ["kv/PI/Patient"])
        .allow("nurse", [Right::Read], ["kv/PI/Patient"])
        .allow("auditor", [Right::Read], ["kv#provenance"])
        .allow("officer", [Right::Read], ["kv", "kv#provenance"])
        .allow("officer", [Right::Retract, Right::Purge], ["kv/PI"])
}

fn main() -> Result {
    let runtime = tokio::runtime::Runtime::new()?;
    let _entered = runtime.enter();
    let (folder, authority) = (tempfile::tempdir()?, Authority::generate()?);
    let open = |name| -> Result<_> {
        let store = Replica::open(folder.path().join(name))?;
        let (identity, address) = (authority.issue(name)?, "127.0.0.1:0".parse()?);
        let host = Host::bind_with(store.network(), &identity, address, grants())?;
        store.serve(&host);
        Ok((store, host))
    };
    let ((store, north), (other, south)) = (open("north")?, open("south")?);
    north.connect("south", south.address());
    let connect = |who, host: &Host| -> Result<_> {
        Ok(Store::connect(&authority.issue(who)?, host.address())?)
    };
    let settle = || other.settle().wait().and_then(|()| store.settle().wait());

    store.enable(&"enable_dataprov_access /PI/Patient".parse()?)?;
    let john = Resource::row("PI", "Patient", "John");
    let [date, medication] =
        ["visit_date", "medication"].map(|name| Resource::column("PI", "Patient", "John", name));
    for (clinic, visit, day, drug) in
        [(&north, "m1", "May 9", "aspirin"), (&south, "m2", "June 2", "ibuprofen")]
    {
        settle()?;
        connect("doctor", clinic)?
            .marked(visit)
            .apply(Batch::new().put(&date, day).put(&medication, drug))?;
        connect("nurse", clinic)?.get(&medication)?;
    }
    settle()?;

    let (officer, auditor) = (connect("officer", &north)?, connect("auditor", &south)?);
    let mut out = String::new();
    show(
        &mut out,
        "John's medication, as north tells the officer",
        &officer,
        Query::all(medication.clone()),
    )?;
    show(&mut out, "The first visit", &officer, Query::all(john.clone()).marked("m1"))?;
    show(
        &mut out,
        "The same, as south tells an auditor who may see no values",
        &auditor,
        Query::all(john.clone()).marked("m1"),
    )?;

    officer.retract(&Retraction::of(john.clone()).marked("m2").because("the wrong patient"))?;
    let now = connect("nurse", &south)?.get(&medication)?.map(|column| column.value);
    out += &format!("With the second visit retracted at north, south has {}.\n", text(now));

    let head = auditor.head()?;
    let id = officer.retract(&Retraction::of(john).because("he has asked for it"))?.id;
    officer.purge(&id.ok_or("the retraction has no id")?)?;
    show(&mut out, "\nOnce John's values are purged", &officer, Query::all(medication))?;
    let verified = auditor.verify(Some(&head))?.head;
    out += &format!("South's history still verifies, in {} chains.\n", verified.chains());
    match io::stdout().write_all(out.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn show(out: &mut String, title: &str, store: &Store, query: Query) -> Result {
    *out += &format!("{title}:\n");
    for record in store.query(&query) {
        let Record { accessor, operation, resource, before, value, marker, .. } = record?;
        let (who, column) =
            (accessor.unwrap_or_default(), resource.column_name().unwrap_or_default());
        let visit = marker.map(|marker| format!(", in visit {marker}")).unwrap_or_default();
        let change = match operation.is_write() && value.is_some() {
            true => format!(" from {} to {}", text(before), text(value)),
            false => String::new(),
        };
        *out += &format!("  {who}: {operation} {column}{change}{visit}\n");
    }
    out.push('\n');
    Ok(())
}

fn text(value: Option<Bytes>) -> String {
    value.map_or("nothing".into(), |value| String::from_utf8_lossy(&value).into_owned())
}
