//! Each family as two tables of SQL: `kv.KEYSPACE.FAMILY`, and `kv_history.KEYSPACE.FAMILY`.

use std::iter;
use std::sync::Arc;
use std::time::SystemTime;

use propnet::kv::{self, Column, Query, Record, Resource, Scan, Version};
use propnet_sql::arrow::array::{
    ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use propnet_sql::arrow::datatypes::{Field, Schema, SchemaRef};
use propnet_sql::attach::{Attachment, Batches, Origin, TablePath, Wanted};
use propnet_sql::{Error, Options};

use super::fields::{self, Cell};
use super::{Lease, spelling};

pub const VALUES: &str = "kv";
pub const HISTORY: &str = "kv_history";

/// With values of a mebibyte, this many rows still fit in Arrow's 32-bit offsets.
const BATCH_ROWS: usize = 250;

type Row = Vec<Cell>;
type Rows = Box<dyn Iterator<Item = Result<Row, kv::Error>> + Send>;

struct Tables {
    lease: Lease,
    is_history: bool,
    is_refused: bool,
}

impl Lease {
    /// The history is refused unless the engine's user `audits`.
    pub fn attach(&self, options: Options, audits: bool) -> Options {
        let tables = |is_history| Tables {
            lease: self.clone(),
            is_history,
            is_refused: is_history && !audits,
        };
        options.attach(VALUES, tables(false)).attach(HISTORY, tables(true))
    }
}

pub fn refused(error: kv::Error) -> Error {
    Error::Refused(error.to_string())
}

fn of_column(column: Column) -> Row {
    fields::of_column(&column).into()
}

fn of_record(record: Record) -> Row {
    let keys = [record.resource.row_key(), record.resource.column_name()];
    let keys = keys.map(|key| Cell::Text(key.map(String::from)));
    fields::of_record(&record).into_iter().chain(keys).collect()
}

fn batch(names: &[&str], rows: &mut [Row]) -> Result<RecordBatch, Error> {
    let micros = |time: SystemTime| Version::at(time).micros().cast_signed();
    let column = |(at, name): (usize, &&str)| -> ArrayRef {
        let cells = rows.iter_mut().map(|row| &mut row[at]);
        match *name {
            "time" | "expires" => {
                let times = cells
                    .map(|cell| if let Cell::Time(time) = cell { time.map(micros) } else { None });
                Arc::new(TimestampMicrosecondArray::from_iter(times).with_timezone("+00:00"))
            }
            "revision" => Arc::new(Int64Array::from_iter(cells.map(|cell| {
                if let Cell::Count(count) = cell { Some(count.cast_signed()) } else { None }
            }))),
            _ => Arc::new(StringArray::from_iter(
                cells.map(|cell| if let Cell::Text(text) = cell { text.take() } else { None }),
            )),
        }
    };
    let columns = Vec::from_iter(names.iter().enumerate().map(column));
    let fields = names
        .iter()
        .zip(&columns)
        .map(|(name, own)| Field::new(*name, own.data_type().clone(), true));
    Ok(RecordBatch::try_new(Schema::new(Vec::from_iter(fields)).into(), columns)?)
}

pub fn parsed([resource, version]: &Origin) -> Result<(Resource, Version), kv::Error> {
    Ok((resource.parse()?, version.parse()?))
}

impl Tables {
    fn check(&self) -> Result<(), Error> {
        let denied = || Error::Denied(format!("{HISTORY} needs the right provenance"));
        if self.is_refused { Err(denied()) } else { Ok(()) }
    }

    fn names(&self) -> Vec<&'static str> {
        match self.is_history {
            true => [&fields::OF_RECORD[..], &["id", "name"]].concat(),
            false => fields::OF_COLUMN.into(),
        }
    }

    fn family(&self, [keyspace, family]: &TablePath) -> Result<TablePath, kv::Error> {
        let store = self.lease.store()?;
        if let Some(found) = spelling::of_family(&store, keyspace, family)? {
            return Ok(found);
        }
        // A family that has been dropped still has its history.
        let dropped = Resource::family(keyspace, family);
        match self.is_history
            && store.query(&Query::last(dropped.clone())).next().transpose()?.is_some()
        {
            true => Ok([keyspace, family].map(String::from)),
            false => Err(kv::Error::Refused(format!(
                "there is no family {dropped}; see `propnet kv list`, and put names in double quotes to keep their case"
            ))),
        }
    }

    /// Each column that is read is recorded, so it reads as few as the statement lets it.
    fn rows(&self, [keyspace, family]: &TablePath, wanted: &Wanted) -> Result<Rows, kv::Error> {
        let (store, limit) = (self.lease.store()?, wanted.limit.unwrap_or(usize::MAX));
        let resource = match ["id", "name"].map(|column| wanted.equal.get(column)) {
            [None, _] => Resource::family(keyspace, family),
            [Some(row), None] => Resource::row(keyspace, family, row),
            [Some(row), Some(name)] => Resource::column(keyspace, family, row, name),
        };
        Ok(if self.is_history {
            let query =
                wanted.equal.get("marker").into_iter().fold(Query::all(resource), Query::marked);
            Box::new(store.query(&query).limit(limit).map(|record| record.map(of_record)))
        } else if resource.column_name().is_some() {
            Box::new(store.get(&resource)?.map(of_column).map(Ok).into_iter())
        } else {
            Box::new(
                store.scan(&Scan::of(resource)).limit(limit).map(|column| column.map(of_column)),
            )
        })
    }

    fn row_again(&self, origin: &Origin) -> Result<Option<Row>, kv::Error> {
        let (store, (resource, version)) = (self.lease.store()?, parsed(origin)?);
        if self.is_history {
            let query = format!("AT({version}) {resource}").parse()?;
            return Ok(store.query(&query).next().transpose()?.map(of_record));
        }
        let found = store.as_of(&resource, version)?.columns.pop();
        Ok(found.filter(|column| column.version == version).map(of_column))
    }
}

impl Attachment for Tables {
    fn find(&self, table: &TablePath) -> Result<TablePath, Error> {
        self.check()?;
        self.family(table).map_err(refused)
    }

    fn columns(&self, _: &TablePath) -> SchemaRef {
        batch(&self.names(), &mut []).expect("its columns are all empty").schema()
    }

    fn origin_columns(&self) -> [&str; 2] {
        ["resource", "version"]
    }

    fn read(&self, table: &TablePath, wanted: &Wanted) -> Result<Batches, Error> {
        self.check()?;
        let (mut rows, names) = (self.rows(table, wanted).map_err(refused)?.fuse(), self.names());
        Ok(Box::new(iter::from_fn(move || {
            match rows.by_ref().take(BATCH_ROWS).collect::<Result<Vec<_>, _>>() {
                Ok(mut rows) => (!rows.is_empty()).then(|| batch(&names, &mut rows)),
                Err(error) => Some(Err(refused(error))),
            }
        })))
    }

    fn recall(&self, _: &TablePath, origins: &[Origin]) -> Result<RecordBatch, Error> {
        let rows = origins.iter().filter_map(|origin| self.row_again(origin).transpose());
        batch(&self.names(), &mut rows.collect::<Result<Vec<_>, _>>().map_err(refused)?)
    }
}
