//! Functions that note edges row by row.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, UInt64Array};
use arrow::datatypes::{DataType, UInt64Type};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature,
    Volatility,
};
use parking_lot::Mutex;
use propnet_runtime::hooks::BulkPen;

/// A firing's pen. Functions must be comparable, and within one plan all have the same.
#[derive(Clone)]
pub(crate) struct Pen(pub Arc<dyn BulkPen>);

impl Pen {
    /// Notes that each of `made` was made from the stamp at its place in each column, where there is one.
    pub fn note(&self, made: &[u64], columns: &[ArrayRef]) {
        for used in columns.iter().map(|column| column.as_primitive::<UInt64Type>()) {
            if used.null_count() == 0 {
                self.0.derived(made, used.values());
            } else {
                let (made, used): (Vec<u64>, Vec<u64>) =
                    made.iter().zip(used).filter_map(|(made, used)| Some((made, used?))).unzip();
                self.0.derived(&made, &used);
            }
        }
    }

    /// A new stamp for each row, made from the row's stamps in these columns.
    pub(super) fn join(&self, rows: usize, columns: &[ArrayRef]) -> ArrayRef {
        let made = Vec::from_iter((self.0.fresh(rows)..).take(rows));
        self.note(&made, columns);
        Arc::new(UInt64Array::from(made))
    }

    /// A new stamp for each list of stamps, or a null for a null.
    fn join_each(&self, lists: &ListArray) -> ArrayRef {
        let each = lists.iter().map(|used| {
            let (used, made) = (used?, self.0.fresh(1));
            self.note(&vec![made; used.len()], &[used]);
            Some(made)
        });
        Arc::new(UInt64Array::from_iter(each))
    }

    /// [`join`](Self::join) as an expression, or [`join_each`](Self::join_each) for a column of lists.
    pub(super) fn link(&self, stamps: Vec<Expr>) -> Expr {
        ScalarUDF::from(Link(self.clone(), any_arguments())).call(stamps)
    }

    /// A join's filter that also notes, for each `own` stamp, the `others` of the first pair that passes.
    pub(super) fn witness(&self, filter: Expr, own: Expr, others: Vec<Expr>) -> Expr {
        ScalarUDF::from(Witness::of(self, own.to_string()))
            .call([filter, own].into_iter().chain(others).collect())
    }

    /// One of those two again, by its name.
    pub(super) fn function(&self, name: &str) -> Option<ScalarUDF> {
        let all =
            [Link(self.clone(), any_arguments()).into(), Witness::of(self, String::new()).into()];
        all.into_iter().find(|own: &ScalarUDF| own.name() == name)
    }
}

pub(super) fn any_arguments() -> Signature {
    Signature::one_of(
        vec![TypeSignature::Nullary, TypeSignature::VariadicAny],
        Volatility::Volatile,
    )
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Link(Pen, Signature);

impl ScalarUDFImpl for Link {
    fn name(&self) -> &str {
        "link"
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::UInt64)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(match &arrays(&call)?[..] {
            [only] if let Some(lists) = only.as_list_opt() => self.0.join_each(lists).into(),
            columns => self.0.join(call.number_rows, columns).into(),
        })
    }
}

#[derive(Debug)]
struct Witness {
    link: Link,
    own: String,
    /// A bit for each stamp that has its witness, by the stamp's upper half.
    seen: Mutex<BTreeMap<u32, Vec<u64>>>,
}

impl Witness {
    fn of(pen: &Pen, own: String) -> Self {
        Self { link: Link(pen.clone(), any_arguments()), own, seen: Mutex::default() }
    }
}

impl ScalarUDFImpl for Witness {
    fn name(&self) -> &str {
        "witness"
    }

    fn signature(&self) -> &Signature {
        &self.link.1
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let columns = arrays(&call)?;
        let (passes, own) = (columns[0].as_boolean(), columns[1].as_primitive::<UInt64Type>());
        let (mut firsts, mut made) = (Vec::new(), Vec::new());
        // The lock is held until the edges are noted, since another thread may pass the same row on.
        let mut seen = self.seen.lock();
        for row in passes.values().set_indices().filter(|&row| passes.is_valid(row)) {
            let (seen, lower) =
                (seen.entry((own.value(row) >> 32) as u32).or_default(), own.value(row) as u32);
            let (word, bit) = (lower as usize / 64, 1 << (lower % 64));
            if word >= seen.len() {
                seen.resize(word + 1, 0);
            }
            if seen[word] & bit == 0 {
                seen[word] |= bit;
                firsts.push(row as u64);
                made.push(own.value(row));
            }
        }
        self.link.0.note(
            &made,
            &arrow::compute::take_arrays(&columns[2..], &UInt64Array::from(firsts), None)?,
        );
        Ok(Arc::clone(&columns[0]).into())
    }
}

fn arrays(call: &ScalarFunctionArgs) -> Result<Vec<ArrayRef>> {
    call.args.iter().map(|argument| argument.to_array(call.number_rows)).collect()
}

impl PartialEq for Witness {
    fn eq(&self, other: &Self) -> bool {
        self.own == other.own
    }
}

impl Eq for Witness {}

impl Hash for Witness {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.own.hash(hasher);
    }
}

impl PartialEq for Pen {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Pen {}

impl Hash for Pen {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for Pen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pen")
    }
}
