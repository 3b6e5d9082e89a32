//! Which Arrow types stand in for which, and which two can share a column without loss.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_cast::CastOptions;
use arrow_schema::DataType::{self, *};
use arrow_schema::{ArrowError, Field, FieldRef, IntervalUnit, Schema, SchemaRef, TimeUnit};

/// The field as it is held while rows are moved about: no dictionaries and no views, whose shared
/// buffers would follow every slice into every spill.
pub fn plain_field(field: &Field) -> Field {
    fn plain(data_type: &DataType) -> DataType {
        match data_type {
            Dictionary(_, values) => plain(values),
            RunEndEncoded(_, values) => plain(values.data_type()),
            Utf8View => Utf8,
            BinaryView => Binary,
            other => map_children(other, plain_field),
        }
    }
    field.clone().with_data_type(plain(field.data_type()))
}

/// Text that has come as a dictionary, as text.
pub fn plain_column(column: &ArrayRef) -> crate::error::Result<ArrayRef> {
    let Dictionary(_, values) = column.data_type() else { return Ok(column.clone()) };
    crate::error::OrEncoding::encoding(convert(column, values))
}

pub fn plain_schema(schema: &Schema) -> SchemaRef {
    Arc::new(Schema::new(schema.fields().iter().map(|field| plain_field(field)).collect::<Vec<_>>()))
}

/// The field with any type that Parquet lacks replaced, since other tools would see bare integers.
/// A file holds no list of categories, only the values in use: they may be more than narrow keys can
/// number, and have no order.
pub fn parquet_field(field: &Field) -> Field {
    field.clone().with_dict_is_ordered(false).with_data_type(match field.data_type() {
        Dictionary(_, values) => match parquet_field(&Field::new("", DataType::clone(values), true)).data_type() {
            values if values.is_string() || values.is_binary() => Dictionary(Int32.into(), values.clone().into()),
            values => values.clone(),
        },
        Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone.clone()),
        Time32(TimeUnit::Second) => Time32(TimeUnit::Millisecond),
        Date64 => Date32,
        RunEndEncoded(_, values) => values.data_type().clone(),
        other => map_children(other, parquet_field),
    })
}

/// The field with microseconds in place of nanoseconds, which span only six centuries.
pub fn in_microseconds(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        Timestamp(TimeUnit::Nanosecond, zone) => Timestamp(TimeUnit::Microsecond, zone.clone()),
        other => map_children(other, in_microseconds),
    })
}

pub fn is_time(data_type: &DataType) -> bool {
    matches!(data_type, Timestamp(..) | Date32)
}

/// The same ticks, of timestamps or of integers, as timestamps of that unit and zone. A cast would move them.
pub fn with_zone(ticks: &ArrayRef, unit: TimeUnit, zone: Option<Arc<str>>) -> Result<ArrayRef, ArrowError> {
    ticks.to_data().into_builder().data_type(Timestamp(unit, zone)).build().map(arrow_array::make_array)
}

pub fn is_storable(data_type: &DataType) -> bool {
    !matches!(data_type, Union(..) | Interval(IntervalUnit::MonthDayNano))
        && !matches!(data_type, Struct(fields) if fields.is_empty())
}

fn map_children(data_type: &DataType, change: fn(&Field) -> Field) -> DataType {
    let change = |field: &FieldRef| Arc::new(change(field));
    match data_type {
        List(item) | ListView(item) => List(change(item)),
        LargeList(item) | LargeListView(item) => LargeList(change(item)),
        FixedSizeList(item, length) => FixedSizeList(change(item), *length),
        Map(entries, sorted) => Map(change(entries), *sorted),
        Struct(fields) => Struct(fields.iter().map(change).collect()),
        other => other.clone(),
    }
}

/// A type for the values of both, or `None` if they clash. [`convert`] catches the rare value that
/// does not fit after all, such as a huge integer in a column of doubles.
pub fn widen(a: &DataType, b: &DataType) -> Option<DataType> {
    if a == b { Some(a.clone()) } else { widen_in_order(a, b).or_else(|| widen_in_order(b, a)) }
}

fn widen_in_order(a: &DataType, b: &DataType) -> Option<DataType> {
    let widen_field = |a: &FieldRef, b: &FieldRef| {
        let field = Field::clone(a).with_data_type(widen(a.data_type(), b.data_type())?);
        Some(Arc::new(field.with_nullable(a.is_nullable() || b.is_nullable())))
    };
    let width = DataType::primitive_width;
    Some(match (a, b) {
        (Null, other) => other.clone(),
        (Dictionary(_, values), other) => widen(values, other)?,
        (Utf8 | Utf8View, Utf8 | LargeUtf8) | (Binary | BinaryView, Binary | LargeBinary) => b.clone(),
        (Date32, Timestamp(_, None)) | (FixedSizeBinary(16), Utf8) => b.clone(),
        (Timestamp(unit, zone), Timestamp(other_unit, other_zone)) if zone.is_some() == other_zone.is_some() => {
            Timestamp(*unit.max(other_unit), if zone == other_zone { zone.clone() } else { Some("UTC".into()) })
        }
        (List(a), List(b)) => List(widen_field(a, b)?),
        (List(a) | LargeList(a), LargeList(b)) => LargeList(widen_field(a, b)?),
        (Struct(a), Struct(b)) if a.iter().map(|field| field.name()).eq(b.iter().map(|field| field.name())) => {
            Struct(a.iter().zip(b).map(|(a, b)| widen_field(a, b)).collect::<Option<_>>()?)
        }
        _ if a.is_floating() && (b.is_floating() || b.is_integer()) => Float64,
        _ if a.is_integer() && b.is_integer() && a.is_signed_integer() == b.is_signed_integer() => {
            if width(a) > width(b) { a } else { b }.clone()
        }
        (signed, UInt8 | UInt16 | UInt32) | (UInt8 | UInt16 | UInt32, signed) if signed.is_signed_integer() => Int64,
        _ => {
            let (whole, scale) = digits(a)?;
            let (other_whole, other_scale) = digits(b)?;
            let scale = scale.max(other_scale);
            Decimal128(u8::try_from(whole.max(other_whole) + scale).ok().filter(|&all| all <= 38)?, scale as i8)
        }
    })
}

/// The decimal digits before and after the point that an exact number type can need.
fn digits(data_type: &DataType) -> Option<(i32, i32)> {
    match *data_type {
        Decimal32(all, scale) | Decimal64(all, scale) | Decimal128(all, scale) => {
            Some((i32::from(all) - i32::from(scale), scale.into()))
        }
        _ => data_type.is_integer().then_some((20, 0)),
    }
}

/// Casts to a type that [`widen`] or [`plain_field`] gave, and fails if a value would change.
pub fn convert(column: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    if column.data_type() == to {
        return Ok(column.clone());
    }
    if column.logical_null_count() == column.len() {
        return Ok(arrow_array::new_null_array(to, column.len()));
    }
    match (column.data_type(), to) {
        (FixedSizeBinary(16), Utf8) => return Ok(Arc::new(super::uuid::to_text(column.as_fixed_size_binary()))),
        (Utf8, FixedSizeBinary(16)) => return Ok(Arc::new(super::uuid::from_text(column.as_string())?)),
        _ => {}
    }
    let strict = CastOptions { safe: false, ..Default::default() };
    let converted = arrow_cast::cast_with_options(column, to, &strict)?;
    let is_coarser = matches!((column.data_type(), to), (Timestamp(from, _), Timestamp(to, _)) if to < from);
    if is_coarser || (column.data_type().is_integer() && to.is_floating()) {
        let back = arrow_cast::cast(&converted, column.data_type())?;
        let changed = arrow_ord::cmp::distinct(column, &back)?;
        if let Some(row) = changed.values().set_indices().next() {
            let value = arrow_cast::cast(&column.slice(row, 1), &Utf8)?;
            let value = value.as_string::<i32>().value(0);
            return Err(ArrowError::CastError(format!("{value} cannot be held exactly by {to}")));
        }
    }
    Ok(converted)
}

/// A partition's column in the type that its store has since given it.
pub fn as_widened(values: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    // Text takes another type only while it has held nothing but markers for no value.
    if values.data_type().is_string() && !to.is_string() {
        return Ok(arrow_array::new_null_array(to, values.len()));
    }
    let widened = convert(values, to)?;
    let Some(texts) = widened.as_string_opt::<i32>().filter(|_| values.data_type().is_floating()) else {
        return Ok(widened);
    };
    // So that a whole number is the same whether or not its partition still holds it as an integer.
    let texts = texts.iter().map(|text| text.map(|text| text.strip_suffix(".0").unwrap_or(text)));
    Ok(Arc::new(texts.collect::<arrow_array::StringArray>()))
}

#[cfg(test)]
mod tests {
    use arrow_array::Int64Array;

    use super::*;

    #[test]
    fn types_widen_alike_from_either_side() {
        let millis = |zone: Option<&str>| Timestamp(TimeUnit::Millisecond, zone.map(Into::into));
        let nanos = Timestamp(TimeUnit::Nanosecond, None);
        for (a, b, expected) in [
            (Int16, Int64, Some(Int64)),
            (UInt32, Int8, Some(Int64)),
            (UInt64, Int8, Some(Decimal128(20, 0))),
            (Float32, Int64, Some(Float64)),
            (Decimal128(5, 2), Decimal128(6, 5), Some(Decimal128(8, 5))),
            (Dictionary(Int8.into(), Utf8.into()), LargeUtf8, Some(LargeUtf8)),
            (millis(None), nanos.clone(), Some(nanos)),
            (millis(None), millis(Some("UTC")), None),
            (Decimal128(5, 2), Float64, None),
            (Utf8, Int64, None),
        ] {
            assert_eq!((widen(&a, &b), widen(&b, &a)), (expected.clone(), expected), "{a} and {b}");
        }
    }

    #[test]
    fn an_integer_is_never_rounded_into_a_double() {
        let column: ArrayRef = Arc::new(Int64Array::from(vec![1, (1 << 53) + 1]));
        assert!(convert(&column, &Float64).unwrap_err().to_string().contains("9007199254740993"));
    }
}
