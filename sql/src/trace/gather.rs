//! The aggregate that gives one stamp for all the rows of a group or of a window's frame.
//!
//! It holds a stamp for each group and no lists: edges go to the pen as the rows pass. So it takes
//! little memory, and can be spilled and merged like a sum.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, UInt64Array};
use arrow::datatypes::{DataType, Field, FieldRef, UInt64Type};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature,
};

use super::Pen;
use super::link::any_arguments;

impl Pen {
    pub(super) fn gather(&self) -> AggregateUDF {
        Gather(self.clone(), any_arguments()).into()
    }

    /// One stamp for two, of which there may be none.
    fn both(&self, one: Option<u64>, other: Option<u64>) -> Option<u64> {
        let Some(used) = one.zip(other) else { return one.or(other) };
        let made = self.0.fresh(1);
        self.0.derived(&[made; 2], &<[u64; 2]>::from(used));
        Some(made)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Gather(Pen, Signature);

impl AggregateUDFImpl for Gather {
    fn name(&self) -> &str {
        "gather"
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::UInt64)
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(vec![Field::new(format!("{}[stamp]", arguments.name), DataType::UInt64, true).into()])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Running { pen: self.0.clone(), shown: None, open: None }))
    }

    fn create_sliding_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Sliding {
            pen: self.0.clone(),
            older: Vec::new(),
            newer: Vec::new(),
            all_newer: None,
        }))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Groups { pen: self.0.clone(), stamps: Vec::new(), made: Vec::new() }))
    }
}

struct Groups {
    pen: Pen,
    stamps: Vec<u64>,
    made: Vec<u64>,
}

impl GroupsAccumulator for Groups {
    fn update_batch(
        &mut self,
        columns: &[ArrayRef],
        groups: &[usize],
        _: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        let new = total.saturating_sub(self.stamps.len());
        self.stamps.extend((self.pen.0.fresh(new)..).take(new));
        self.made.clear();
        self.made.extend(groups.iter().map(|&group| self.stamps[group]));
        self.pen.note(&self.made, columns);
        Ok(())
    }

    fn merge_batch(
        &mut self,
        columns: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        self.update_batch(columns, groups, filter, total)
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        Ok(Arc::new(UInt64Array::from(emit.take_needed(&mut self.stamps))))
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit)?])
    }

    fn convert_to_state(
        &self,
        columns: &[ArrayRef],
        _: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        Ok(vec![one_for_each_row(&self.pen, columns)])
    }

    fn supports_convert_to_state(&self) -> bool {
        true
    }

    fn size(&self) -> usize {
        self.stamps.capacity() * size_of::<u64>()
    }
}

fn one_for_each_row(pen: &Pen, columns: &[ArrayRef]) -> ArrayRef {
    match columns {
        [only] => Arc::clone(only),
        _ => pen.join(columns.first().map_or(0, |column| column.len()), columns),
    }
}

/// For all rows so far. A stamp that has been shown takes no more edges, so later rows go to a new
/// one that rests on it: a running total of `n` rows costs `2n` edges and not `n²`.
#[derive(Debug)]
struct Running {
    pen: Pen,
    shown: Option<u64>,
    open: Option<u64>,
}

impl Accumulator for Running {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let made = *self.open.get_or_insert_with(|| self.pen.0.fresh(1));
        self.shown.take().inspect(|&shown| self.pen.0.derived(&[made], &[shown]));
        self.pen.note(&vec![made; columns.first().map_or(0, |column| column.len())], columns);
        Ok(())
    }

    fn merge_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.update_batch(columns)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let stamp = self.open.take().or(self.shown).unwrap_or_else(|| self.pen.0.fresh(1));
        Ok((*self.shown.insert(stamp)).into())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

/// For a frame that slides: a queue made of two stacks, so that a row costs a few edges however wide
/// the frame is.
#[derive(Debug)]
struct Sliding {
    pen: Pen,
    /// For each of the older rows, a stamp for it and all later ones among them. The oldest is last.
    older: Vec<Option<u64>>,
    newer: Vec<Option<u64>>,
    all_newer: Option<u64>,
}

impl Accumulator for Sliding {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        for stamp in one_for_each_row(&self.pen, columns).as_primitive::<UInt64Type>() {
            self.newer.push(stamp);
            self.all_newer = self.pen.both(self.all_newer, stamp);
        }
        Ok(())
    }

    fn retract_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        for _ in 0..columns.first().map_or(0, |column| column.len()) {
            if self.older.is_empty() {
                let mut later = None;
                for stamp in self.newer.drain(..).rev() {
                    later = self.pen.both(stamp, later);
                    self.older.push(later);
                }
                self.all_newer = None;
            }
            self.older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.update_batch(columns)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(ScalarValue::UInt64(self.pen.both(self.older.last().copied().flatten(), self.all_newer)))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn size(&self) -> usize {
        size_of::<Self>()
            + (self.older.capacity() + self.newer.capacity()) * size_of::<Option<u64>>()
    }
}
