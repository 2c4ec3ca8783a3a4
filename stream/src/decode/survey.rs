//! The columns of a change log in JSON, from some of its events.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields};
use indexmap::IndexMap;
use serde_json::Value;

use super::event::{Event, Events, Row, is_unavailable};
use super::json::in_order;
use super::{Column, columns_in_json, is_reserved};
use crate::settings::Decimals;

/// Each has the first type that all its values fit: that of the latest schema, that which they show, or text.
pub(crate) fn columns_of_events(events: &[&[u8]], decimals: Option<Decimals>) -> Fields {
    let mut reader = Events::new(decimals);
    let each = events.iter().filter_map(|event| reader.read(event).ok().flatten());
    let (mut rows, mut deleted) = (Vec::new(), Vec::new());
    for Event { before, after, .. } in each {
        deleted.extend(before.filter(|_| after.is_none() && rows.is_empty()));
        rows.extend(after);
    }
    // A delete may have nothing but its key, and anything for the rest.
    let rows = if rows.is_empty() { deleted } else { rows };
    let columns = candidates(&rows).into_iter().map(|(name, kinds)| {
        let fits = |kind: &&DataType| {
            let mut column = Column::new(&Field::new(&name, (*kind).clone(), true).into());
            rows.iter().all(|row| {
                column.truncate(0);
                let json = row.members.get(&*name).map(|json| json.get());
                json.is_none_or(|json| {
                    is_unavailable(json) || row.push(&name, json, &mut column).is_ok()
                })
            })
        };
        let kind = kinds.iter().find(fits).cloned().unwrap_or(DataType::Utf8);
        Field::new(name, kind, true)
    });
    columns.collect()
}

/// The names of some rows' columns in their order, each with the types that it may have.
fn candidates(rows: &[Row]) -> IndexMap<String, Vec<DataType>> {
    let (mut all, mut lines) = (IndexMap::<String, Vec<_>>::new(), Vec::new());
    let mut kinds = Vec::from_iter(rows.iter().filter_map(|row| row.kind.as_ref()));
    kinds.dedup_by(|next, last| Arc::ptr_eq(next, last));
    for (name, kind) in kinds.iter().flat_map(|kind| &kind.parts) {
        // An unsigned integer may come as a decimal, whatever is said of it.
        let wider = kind.data_type.is_integer().then_some(DataType::Decimal128(38, 0));
        all.insert(name.clone(), [kind.data_type.clone()].into_iter().chain(wider).collect());
    }
    for row in rows {
        let members = in_order(&row.members).into_iter().map(|(name, json)| {
            format!("{}:{}", Value::from(name), if is_unavailable(json) { "null" } else { json })
        });
        lines.extend(format!("{{{}}}\n", Vec::from_iter(members).join(",")).bytes());
    }
    for field in &columns_in_json(&lines).unwrap_or_default() {
        if rows.iter().any(|row| row.members.contains_key(&**field.name())) {
            all.entry(field.name().clone()).or_default().push(field.data_type().clone());
        }
    }
    for name in rows.iter().flat_map(|row| row.members.keys()) {
        if !all.contains_key(&*name.0) {
            all.insert(name.0.to_string(), Vec::new());
        }
    }
    all.retain(|name, _| !is_reserved(name));
    all
}
