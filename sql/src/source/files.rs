//! CSV, JSON and Avro files as one table.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, UInt64Array, new_null_array,
};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::binary::type_union_resolution;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use propnet_files::table::{Column, Kind, Survey};
use propnet_lake::{Entry, assign};
use propnet_provenance::bulk::Records;

use super::bytes::Opener;
use super::exec::SourceExec;
use super::survey::Surveyed;
use super::values::{Builder, data_type};
use super::{Source, avro, shown};
use crate::error::{Error, Result};
use crate::session::Session;

/// A batch is ended at this size, however few rows it has.
const BATCH_BYTES: usize = 4 << 20;

/// Fewer rows than this are read by one thread, and keep their order.
const ROWS_PER_PARTITION: u64 = 100_000;

#[derive(Clone)]
pub(super) struct Files {
    session: Session,
    url: String,
    pub fields: Vec<Field>,
    /// For each field, the column of text files that it is read from.
    pub columns: Vec<Option<Column>>,
    members: Arc<[Member]>,
    pub withheld: Arc<Records>,
}

pub(super) struct Member {
    pub entry: Entry,
    pub surveyed: Arc<Surveyed>,
    pub constants: Vec<(String, ScalarValue)>,
    /// What is added to a record's number to give its stamp.
    pub base: u64,
}

impl Files {
    pub fn new(session: &Session, source: &Source, members: Vec<Member>) -> Result<Self> {
        let surveys = Vec::from_iter(members.iter().filter_map(|member| match &*member.surveyed {
            Surveyed::Text(survey) => Some(&**survey),
            Surveyed::Avro { .. } => None,
        }));
        surveys
            .iter()
            .flat_map(|survey| survey.warnings())
            .take(10)
            .for_each(|warning| session.warn(warning));
        let columns = Column::all_of(surveys);
        let mut fields = Vec::from_iter(
            columns.iter().map(|column| Field::new(&column.name, data_type(&column.kind), true)),
        );
        for member in &members {
            let own = match &*member.surveyed {
                Surveyed::Avro { schema, .. } => &schema.fields()[..],
                Surveyed::Text(_) => &[],
            };
            for field in own {
                widen(&mut fields, field, &member.entry)?;
            }
            for (name, value) in &member.constants {
                if !fields.iter().any(|field| field.name() == name) {
                    fields.push(Field::new(name, value.data_type(), true));
                }
            }
        }
        let columns = columns
            .into_iter()
            .map(Some)
            .chain(std::iter::repeat(None))
            .take(fields.len())
            .collect();
        let files = Self {
            session: session.clone(),
            url: source.url.clone(),
            fields,
            columns,
            members: members.into(),
            withheld: Arc::default(),
        };
        match (source.columns.is_empty(), files.fields.is_empty()) {
            (true, true) => Err(Error::refused(format!("{}: it is empty", shown(&source.url)))),
            (true, false) => Ok(files),
            (false, _) => files.declared(source),
        }
    }

    /// Just the columns that the user has named, with the types given.
    fn declared(self, source: &Source) -> Result<Self> {
        let is_unnamed = self
            .fields
            .iter()
            .zip(1..)
            .all(|(field, number)| *field.name() == format!("column_{number}"));
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for (position, (name, kind)) in source.columns.iter().enumerate() {
            let named = |same: fn(&str, &str) -> bool| {
                self.fields.iter().position(|field| same(field.name(), name))
            };
            let found = named(|a, b| a == b).or_else(|| named(str::eq_ignore_ascii_case));
            let Some(at) =
                found.or(Some(position).filter(|&at| is_unnamed && at < self.fields.len()))
            else {
                let names = Vec::from_iter(self.fields.iter().map(|field| field.name().as_str()))
                    .join(", ");
                return Err(Error::refused(format!(
                    "{}: it has no column {name:?}; it has {names}",
                    shown(&self.url)
                )));
            };
            let (kind, mut column) = (self.session.data_type(kind)?, self.columns[at].clone());
            if let Some(column) = column.as_mut().filter(|_| kind.is_string()) {
                (column.kind, column.doubt, column.reason) = (Kind::Text, None, None);
            }
            fields.push(Field::new(name, kind, true));
            columns.push(column);
        }
        Ok(Self { fields, columns, ..self })
    }

    /// Reads the fields at these positions. The one after the last is the records' stamps.
    pub fn exec(&self, projection: Vec<usize>, schema: SchemaRef, cores: usize) -> SourceExec {
        let doubts =
            projection.iter().filter_map(|&at| self.columns.get(at)?.as_ref()?.doubt.as_ref());
        doubts.for_each(|doubt| self.session.warn(doubt));
        let rows: u64 = self.members.iter().map(|member| member.surveyed.rows()).sum();
        let partitions =
            ((rows / ROWS_PER_PARTITION) as usize).min(cores).min(self.members.len()).max(1);
        let (files, description) = (self.clone(), shown(&self.url).to_owned());
        SourceExec::new(
            description,
            Arc::clone(&schema),
            partitions,
            Some(rows),
            move |partition, batch_rows| {
                let mut stream = RecordBatchReceiverStreamBuilder::new(Arc::clone(&schema), 2);
                let (sender, opener) = (stream.tx(), Opener::new(&files.session.engine));
                let reader = Reader {
                    files: files.clone(),
                    projection: projection.clone(),
                    schema: Arc::clone(&schema),
                    opener,
                    batch_rows,
                };
                stream.spawn_blocking(move || {
                    let mut members = reader
                        .files
                        .members
                        .iter()
                        .skip(partition)
                        .step_by(partitions)
                        .take_while(|_| !sender.is_closed());
                    Ok(members.try_for_each(|member| {
                        reader.read(member, &|batch| sender.blocking_send(Ok(batch)).is_ok())
                    })?)
                });
                stream.build()
            },
        )
    }
}

fn widen(fields: &mut Vec<Field>, more: &Field, file: &Entry) -> Result<()> {
    let Some(field) = fields.iter_mut().find(|field| field.name() == more.name()) else {
        fields.push(Field::new(more.name(), more.data_type().clone(), true));
        return Ok(());
    };
    let kinds = [field.data_type().clone(), more.data_type().clone()];
    let both = if kinds[0] == kinds[1] {
        Some(kinds[0].clone())
    } else {
        type_union_resolution(&kinds).filter(|_| !kinds.iter().any(DataType::is_string))
    };
    let [before, own] = kinds;
    let differs = || {
        Error::file(
            &file.location,
            format!(
                "its column {:?} has the type {own}, but {before} in the files before it",
                more.name()
            ),
        )
    };
    field.set_data_type(both.ok_or_else(differs)?);
    Ok(())
}

struct Reader {
    files: Files,
    projection: Vec<usize>,
    schema: SchemaRef,
    opener: Opener,
    batch_rows: usize,
}

impl Reader {
    /// Passes on a file's batches for as long as `send` takes them.
    fn read(&self, member: &Member, send: &dyn Fn(RecordBatch) -> bool) -> Result<()> {
        if let Surveyed::Text(survey) = &*member.surveyed {
            return self.read_text(member, survey, send);
        }
        let mut last = 0;
        let take = |batch: RecordBatch| {
            let numbers = (last + 1..).take(batch.num_rows()).collect();
            last += batch.num_rows() as u64;
            let own = self
                .schema
                .fields()
                .iter()
                .map(|field| batch.column_by_name(field.name()).cloned());
            Ok(send(self.batch(member, own.collect(), numbers)?))
        };
        avro::read(&self.opener, &member.entry, take).map(drop)
    }

    fn read_text(
        &self,
        member: &Member,
        survey: &Survey,
        send: &dyn Fn(RecordBatch) -> bool,
    ) -> Result<()> {
        let wanted = Vec::from_iter(
            self.projection.iter().map(|&at| self.files.columns.get(at).and_then(Option::as_ref)),
        );
        let columns = Vec::from_iter(wanted.iter().flatten().copied().cloned());
        let mut builders = Vec::from_iter(columns.iter().map(|column| Builder::new(&column.kind)));
        let bytes = self
            .opener
            .unpacked(&member.entry)
            .map_err(|error| Error::file(&member.entry.location, error))?;
        let mut rows = survey.rows(bytes, columns)?;
        loop {
            let (mut numbers, mut size) = (Vec::new(), 0);
            while numbers.len() < self.batch_rows
                && size < BATCH_BYTES
                && let Some(number) = rows.advance()?
            {
                numbers.push(number);
                for (at, builder) in builders.iter_mut().enumerate() {
                    size += builder.push(&rows.value(at)?);
                }
            }
            let mut built = builders.iter_mut().map(Builder::finish);
            let own = wanted
                .iter()
                .map(|column| column.and_then(|_| built.next()).transpose())
                .collect::<std::result::Result<_, _>>()?;
            if numbers.is_empty() || !send(self.batch(member, own, numbers)?) {
                return Ok(());
            }
        }
    }

    /// A batch of records with these numbers, from those of its columns that the file has itself.
    fn batch(
        &self,
        member: &Member,
        own: Vec<Option<ArrayRef>>,
        numbers: Vec<u64>,
    ) -> Result<RecordBatch> {
        let rows = numbers.len();
        let stamps =
            UInt64Array::from_iter_values(numbers.into_iter().map(|number| member.base + number));
        let columns = own.into_iter().zip(&self.projection).zip(self.schema.fields()).map(
            |((own, &at), field)| {
                let constant = member.constants.iter().find(|(name, _)| name == field.name());
                let values = match (own, constant) {
                    _ if at == self.files.fields.len() => Arc::new(stamps.clone()),
                    (Some(values), _) => values,
                    (None, Some((_, value))) => value.to_array_of_size(rows)?,
                    (None, None) => new_null_array(field.data_type(), rows),
                };
                assign(field.name(), &values, field.data_type())
                    .map_err(|error| Error::file(&member.entry.location, error))
            },
        );
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(
            Arc::<Schema>::clone(&self.schema),
            columns.collect::<Result<_>>()?,
            &options,
        )?;
        self.files.session.engine.0.progress.read(0, rows as u64);
        if self.files.withheld.is_empty() {
            return Ok(batch);
        }
        Ok(filter_record_batch(
            &batch,
            &BooleanArray::from_unary(&stamps, |stamp| !self.files.withheld.contains(stamp)),
        )?)
    }
}
