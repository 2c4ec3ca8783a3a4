//! Decoding the binary format of `COPY`. The server sends whole rows.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, BooleanArray, Decimal128Array, Float32Array, Float64Array, Int64Array,
    NullBufferBuilder, RecordBatch, RecordBatchOptions,
};
use arrow::buffer::NullBuffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, SchemaRef};
use propnet_sql::Error;

use crate::Result;

/// The signature, no flags and no extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// PostgreSQL counts from the year 2000.
const EPOCH_DAYS: i64 = 10_957;
const DAY_MICROS: i64 = 86_400_000_000;

pub(crate) struct Decoder {
    schema: SchemaRef,
    columns: Vec<(Values, NullBufferBuilder)>,
    rows: usize,
    has_begun: bool,
    has_ended: bool,
}

enum Values {
    /// With what is added to each, for a date or a timestamp.
    Whole(Vec<i64>, i64),
    /// With their scale.
    Decimal(Vec<i128>, i8),
    Bytes(BinaryBuilder),
}

type Decoded<T> = std::result::Result<T, &'static str>;

impl Decoder {
    pub fn new(schema: SchemaRef) -> Self {
        let values = |kind: &DataType| match kind {
            DataType::Date32 => Values::Whole(Vec::new(), EPOCH_DAYS),
            DataType::Timestamp(..) => Values::Whole(Vec::new(), EPOCH_DAYS * DAY_MICROS),
            DataType::Decimal128(_, scale) => Values::Decimal(Vec::new(), *scale),
            _ if kind.is_primitive() || *kind == DataType::Boolean => Values::Whole(Vec::new(), 0),
            _ => Values::Bytes(BinaryBuilder::new()),
        };
        let columns = schema
            .fields()
            .iter()
            .map(|field| (values(field.data_type()), NullBufferBuilder::new(0)));
        Self { columns: columns.collect(), schema, rows: 0, has_begun: false, has_ended: false }
    }

    /// How many it has that have not been taken.
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// It is of no more use after an error.
    pub fn push(&mut self, chunk: &[u8]) -> Result<()> {
        self.read(chunk)
            .map_err(|cause| Error::Query(format!("a row of PostgreSQL's cannot be read: {cause}")))
    }

    pub fn take(&mut self) -> Result<RecordBatch> {
        let each = self.columns.iter_mut().zip(self.schema.fields());
        let columns =
            each.map(|((values, nulls), field)| values.finish(nulls.finish(), field.data_type()));
        let (columns, options) = (
            columns.collect::<Result<_>>()?,
            RecordBatchOptions::new().with_row_count(Some(take(&mut self.rows))),
        );
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options)?)
    }

    fn read(&mut self, mut chunk: &[u8]) -> Decoded<()> {
        if !self.has_begun {
            (chunk, self.has_begun) =
                (chunk.strip_prefix(HEADER).ok_or("the format is unknown")?, true);
        }
        while !chunk.is_empty() {
            match usize::try_from(i16::from_be_bytes(next(&mut chunk)?)) {
                Err(_) => self.has_ended = true,
                Ok(count) if count != self.columns.len() => return Err("it has other columns"),
                Ok(_) => {
                    for (values, nulls) in &mut self.columns {
                        let length = usize::try_from(i32::from_be_bytes(next(&mut chunk)?)).ok();
                        let value = length
                            .map(|length| chunk.split_off(..length).ok_or(CUT_OFF))
                            .transpose()?;
                        values.push(value)?;
                        nulls.append(value.is_some());
                    }
                    self.rows += 1;
                }
            }
        }
        Ok(())
    }
}

const CUT_OFF: &str = "it is cut off";

fn next<const N: usize>(bytes: &mut &[u8]) -> Decoded<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk().ok_or(CUT_OFF)?;
    *bytes = rest;
    Ok(*first)
}

impl Values {
    fn push(&mut self, value: Option<&[u8]>) -> Decoded<()> {
        match self {
            Self::Whole(all, epoch) => all.push(value.map_or(Ok(0), |bytes| whole(bytes, *epoch))?),
            Self::Decimal(all, scale) => {
                all.push(value.map_or(Ok(0), |bytes| decimal(bytes, *scale))?);
            }
            Self::Bytes(all) => all.append_option(value),
        }
        Ok(())
    }

    fn finish(&mut self, nulls: Option<NullBuffer>, kind: &DataType) -> Result<ArrayRef> {
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        let values: ArrayRef = match (&mut *self, kind) {
            (Self::Whole(all, _), DataType::Boolean) => {
                Arc::new(BooleanArray::new(all.drain(..).map(|own| own != 0).collect(), nulls))
            }
            (Self::Whole(all, _), DataType::Float32) => Arc::new(Float32Array::new(
                all.drain(..).map(|bits| f32::from_bits(bits as u32)).collect(),
                nulls,
            )),
            (Self::Whole(all, _), DataType::Float64) => Arc::new(Float64Array::new(
                all.drain(..).map(|bits| f64::from_bits(bits as u64)).collect(),
                nulls,
            )),
            (Self::Whole(all, _), _) => Arc::new(Int64Array::new(take(all).into(), nulls)),
            (Self::Decimal(all, _), _) => {
                Arc::new(Decimal128Array::new(take(all).into(), nulls).with_data_type(kind.clone()))
            }
            (Self::Bytes(all), _) => Arc::new(all.finish()),
        };
        Ok(cast_with_options(&values, kind, &strictly)?)
    }
}

/// A number of any width, or the bits of a float.
fn whole(bytes: &[u8], epoch: i64) -> Decoded<i64> {
    let (number, is_extreme) = match *bytes {
        [one] => (one.into(), false),
        [_, _, _, _] => {
            let number = i32::from_be_bytes(next(&mut &*bytes)?);
            (number.into(), [i32::MIN, i32::MAX].contains(&number))
        }
        _ => {
            let number =
                i64::from_be_bytes(bytes.try_into().map_err(|_| "a number has an odd width")?);
            (number, [i64::MIN, i64::MAX].contains(&number))
        }
    };
    number
        .checked_add(epoch)
        .filter(|_| epoch == 0 || !is_extreme)
        .ok_or("a date or a time is infinite, or too far off")
}

/// A `numeric` has digits to the base 10,000, and the power of that which its first one has.
fn decimal(mut bytes: &[u8], scale: i8) -> Decoded<i128> {
    const MISFIT: &str = "a number has more digits than its column had when the query was planned";
    let [_, _, high, low, sign, _, _, _] = next(&mut bytes)?;
    let (mut total, mut power) =
        (0_i128, 4 * i32::from(i16::from_be_bytes([high, low])) + i32::from(scale));
    for &digit in bytes.as_chunks().0 {
        let (digit, unit) = (u16::from_be_bytes(digit), POWERS.get(power.unsigned_abs() as usize));
        let part = match unit {
            _ if digit == 0 => Some(0),
            Some(&unit) if (0..30).contains(&power) => Some(i128::from(digit) * unit),
            Some(&unit) if power >= 0 => i128::from(digit).checked_mul(unit),
            Some(&unit) if power > -4 && digit % unit as u16 == 0 => {
                Some((digit / unit as u16).into())
            }
            _ => None,
        };
        (total, power) = (part.and_then(|part| total.checked_add(part)).ok_or(MISFIT)?, power - 4);
    }
    match sign {
        0x00 => Ok(total),
        0x40 => Ok(-total),
        _ => Err("a numeric is NaN or infinite"),
    }
}

const POWERS: [i128; 39] = {
    let (mut all, mut at) = ([1; 39], 1);
    while at < all.len() {
        (all[at], at) = (10 * all[at - 1], at + 1);
    }
    all
};
