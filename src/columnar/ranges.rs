//! The least and greatest value of a column in some rows, by which conditions skip them.

use std::collections::BTreeMap;

use arrow_array::{Array, ArrayRef, UInt64Array};
use arrow_schema::Schema;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use serde::{Deserialize, Serialize};

use crate::arrays::{Scalar, Values};

/// The index would grow with the table's width; later columns are still skipped page by page.
const MAX_INDEXED_COLUMNS: usize = 64;

/// A column that is not listed may hold anything.
pub type ColumnRanges = BTreeMap<String, ColumnRange>;

/// For each page, its rows and its range.
pub type PageRanges = Vec<(u64, Option<ColumnRange>)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColumnRange {
    /// No value lies outside these two. `None` if all are null.
    pub values: Option<[Scalar; 2]>,
    pub has_nulls: bool,
}

impl ColumnRange {
    fn union(self, other: Self) -> Self {
        let values = match (self.values, other.values) {
            (Some([low, high]), Some([other_low, other_high])) => {
                Some([if other_low < low { other_low } else { low }, if other_high > high { other_high } else { high }])
            }
            (ours, theirs) => ours.or(theirs),
        };
        Self { values, has_nulls: self.has_nulls || other.has_nulls }
    }

    /// One for each of Parquet's statistics; `None` where they tell nothing sure.
    fn list(lows: &ArrayRef, highs: &ArrayRef, nulls: &UInt64Array, rows: &[u64]) -> Option<Vec<Option<Self>>> {
        let lows = Values::of(lows)?;
        let highs = Values::of(highs)?;
        // JSON has no infinity.
        let finite = |value: Option<Scalar>| {
            value.filter(|value| !matches!(value, Scalar::Float(number) if number.is_infinite()))
        };
        let range = |(index, &rows): (usize, &u64)| {
            let nulls = nulls.is_valid(index).then(|| nulls.value(index))?;
            let values = if nulls == rows { None } else { Some([finite(lows.get(index))?, finite(highs.get(index))?]) };
            Some(Self { values, has_nulls: nulls > 0 })
        };
        (nulls.len() == rows.len()).then(|| rows.iter().enumerate().map(range).collect())
    }

    /// Over some row groups of a file with that plain schema.
    pub fn of_groups(name: &str, schema: &Schema, groups: &[RowGroupMetaData]) -> Option<Self> {
        let rows: Vec<_> = groups.iter().map(|group| group.num_rows() as u64).collect();
        let converter = StatisticsConverter::try_new(name, schema, groups.first()?.schema_descr()).ok()?;
        let converter = converter.with_missing_null_counts_as_zero(false);
        // Old writers compared text and unsigned numbers as if they had a sign.
        let is_sound = |column: &ColumnChunkMetaData| {
            column.column_descr().sort_order().is_signed() && column.column_descr().type_precision() < 0
                || column.statistics().is_some_and(|statistics| !statistics.is_min_max_deprecated())
        };
        let leaf = converter.parquet_column_index()?;
        groups.iter().all(|group| is_sound(group.column(leaf))).then_some(())?;
        let lows = converter.row_group_mins(groups).ok()?;
        let highs = converter.row_group_maxes(groups).ok()?;
        let ranges = Self::list(&lows, &highs, &converter.row_group_null_counts(groups).ok()?, &rows)?;
        ranges.into_iter().collect::<Option<Vec<_>>>()?.into_iter().reduce(Self::union)
    }

    /// Each page of a column in a row group: its rows and its range. `schema` is the file's, plain.
    pub fn of_pages(name: &str, schema: &Schema, footer: &ParquetMetaData, group: usize) -> Option<PageRanges> {
        let converter = StatisticsConverter::try_new(name, schema, footer.file_metadata().schema_descr()).ok()?;
        let statistics = footer.column_index()?;
        let offsets = footer.offset_index()?;
        let groups = [group];
        let rows = converter.data_page_row_counts(offsets, footer.row_groups(), &groups).ok()??;
        let lows = converter.data_page_mins(statistics, offsets, &groups).ok()?;
        let highs = converter.data_page_maxes(statistics, offsets, &groups).ok()?;
        let nulls = converter.data_page_null_counts(statistics, offsets, &groups).ok()?;
        Some(rows.values().iter().copied().zip(Self::list(&lows, &highs, &nulls, rows.values())?).collect())
    }
}

/// The ranges over a partition's row groups, but for the coordinates, which have boxes.
pub fn of_groups(schema: &Schema, position: [usize; 2], groups: &[RowGroupMetaData]) -> ColumnRanges {
    let others = schema
        .fields()
        .iter()
        .enumerate()
        .filter(|(index, field)| !position.contains(index) && !super::stored_form::is_exact(field));
    others
        .filter_map(|(_, field)| Some((field.name().clone(), ColumnRange::of_groups(field.name(), schema, groups)?)))
        .take(MAX_INDEXED_COLUMNS)
        .collect()
}

/// What is known of a column only if it is known on both sides, and in one type.
pub fn union(ours: ColumnRanges, theirs: &ColumnRanges) -> ColumnRanges {
    let type_of = |range: &ColumnRange| range.values.as_ref().map(|[low, _]| std::mem::discriminant(low));
    let unite = |(name, range): (String, ColumnRange)| {
        let other = theirs.get(&name)?;
        type_of(&range)
            .zip(type_of(other))
            .is_none_or(|(own, other)| own == other)
            .then(|| (name, range.union(other.clone())))
    };
    ours.into_iter().filter_map(unite).collect()
}
