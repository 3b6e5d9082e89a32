//! A store's columns in Delta's types, and whether every partition holds them so.

use std::collections::HashSet;

use arrow_schema::{DataType, Field, Fields, Schema, TimeUnit};
use serde_json::{Value, json};

use crate::error::{ErrorKind, Result};
use crate::parallel;
use crate::store::{PartitionReader, Segment, Snapshot, origin_of};
use crate::words::quoted;

pub const NO_ZONE: &str = "timestamp_ntz";

/// As JSON; or else why there is none.
pub fn table_schema(stored: &Schema) -> Result<String, String> {
    let mut seen = HashSet::new();
    let mut fields = Vec::new();
    // As Spark does, leave out a column that has no type yet.
    for field in stored.fields().iter().filter(|field| !field.data_type().is_null()) {
        let name = quoted(field.name());
        if !seen.insert(field.name().to_lowercase()) {
            return Err(format!("column {name} differs from another only in case; rename it"));
        }
        let lacking = || {
            let remedy = "build the store with another type for it, by ‹types›";
            format!("Delta has no type for column {name}, which is {}; {remedy}", field.data_type())
        };
        fields.push(delta_field(field).ok_or_else(lacking)?);
    }
    Ok(json!({"type": "struct", "fields": fields}).to_string())
}

fn delta_field(field: &Field) -> Option<Value> {
    Some(json!({"name": field.name(), "type": delta_type(field.data_type())?, "nullable": true, "metadata": {}}))
}

fn delta_fields(fields: &Fields) -> Option<Vec<Value>> {
    let names: HashSet<_> = fields.iter().map(|field| field.name().to_lowercase()).collect();
    fields.iter().map(|field| delta_field(field).filter(|_| names.len() == fields.len())).collect()
}

fn delta_type(data_type: &DataType) -> Option<Value> {
    use DataType::*;
    Some(match data_type {
        Boolean => "boolean".into(),
        Int8 => "byte".into(),
        // An unsigned integer is published as the next wider signed one. For 64 bits there is none that all engines take.
        Int16 | UInt8 => "short".into(),
        Int32 | UInt16 => "integer".into(),
        Int64 | UInt32 => "long".into(),
        Float32 => "float".into(),
        Float64 => "double".into(),
        Decimal32(digits, scale @ 0..) | Decimal64(digits, scale @ 0..) | Decimal128(digits, scale @ 0..) => {
            format!("decimal({digits},{scale})").into()
        }
        Utf8 | LargeUtf8 | Utf8View => "string".into(),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "binary".into(),
        Date32 => "date".into(),
        Timestamp(TimeUnit::Millisecond | TimeUnit::Microsecond, zone) => {
            if zone.is_some() { "timestamp" } else { NO_ZONE }.into()
        }
        Dictionary(_, values) => delta_type(values)?,
        List(item) | LargeList(item) => {
            json!({"type": "array", "elementType": delta_type(item.data_type())?, "containsNull": true})
        }
        Struct(fields) => json!({"type": "struct", "fields": delta_fields(fields)?}),
        Map(entries, _) => {
            let Struct(pair) = entries.data_type() else { return None };
            let [key, value] = [pair.first()?, pair.last()?].map(|field| delta_type(field.data_type()));
            json!({"type": "map", "keyType": key?, "valueType": value?, "valueContainsNull": true})
        }
        _ => return None,
    })
}

/// Why some partitions do not fit the store's columns, as when an append has widened one.
pub fn misfit(store: &Snapshot, is_known_to_fit: impl Fn(&str) -> bool + Sync) -> Result<Option<String>> {
    let check = |segment: &Segment| {
        let alone = store.with_segments(std::slice::from_ref(segment));
        // Those that were written together have the same columns.
        let mut origins = HashSet::new();
        for partition in alone.partitions(|_| true).take(if segment.referenced.is_empty() { 1 } else { usize::MAX }) {
            let partition = partition?;
            if is_known_to_fit(&partition.file) || !origins.insert(origin_of(&partition.file).0.to_owned()) {
                continue;
            }
            let held = match PartitionReader::open(store, &partition)
                .and_then(|mut file| Ok(file.footer()?.schema().clone()))
            {
                // No engine will misread what none can read.
                Err(error) if error.kind() == ErrorKind::Damaged => continue,
                held => held?,
            };
            for field in store.columns.stored.fields() {
                if let Ok(own) = held.field_with_name(field.name())
                    && delta_type(own.data_type()) != delta_type(field.data_type())
                {
                    let (name, now, before) = (quoted(field.name()), field.data_type(), own.data_type());
                    let remedy = "a compaction with ‹full› brings them into line";
                    return Ok(Some(format!("column {name} is {now}, but {before} in some partitions; {remedy}")));
                }
            }
        }
        Ok(None)
    };
    Ok(parallel::map(store.root().parallelism(), &store.manifest.segments, check)?.into_iter().flatten().next())
}
