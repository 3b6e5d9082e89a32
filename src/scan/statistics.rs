//! What values a scan can give, found before it runs, so that they can be sorted as small integers.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::matcher::Matcher;
use super::{RowGroup, Scan, Source, StoreScan};
use crate::arrays::{self, Scalar};
use crate::error::Result;
use crate::store::Summary;

/// For each of the request's columns.
pub type ValueStatistics = Vec<ColumnValues>;

pub enum ColumnValues {
    Anything,
    /// Integers or times, as scalars have them, from one to the other.
    Between([i128; 2]),
    /// In order; and the same as a column.
    Dictionary(IndexSet<Box<str>, RandomState>, ArrayRef),
}

impl Scan<'_> {
    /// Empty for raw files. The next scan takes on its reads.
    pub fn statistics(&self) -> Result<ValueStatistics> {
        let Source::Store(store) = self.source else { return Ok(ValueStatistics::new()) };
        let scan = StoreScan::new(store, self.request)?;
        let fields = self.request.columns.fields();
        let mut entries: Vec<_> =
            fields.iter().map(|field| field.data_type().is_string().then(IndexSet::default)).collect();
        let mut budget_left = self.request.runtime.memory as usize / 16;
        let texts: Vec<_> = (0..fields.len()).filter(|&place| entries[place].is_some()).collect();
        let look = |group: &mut RowGroup, _: &mut Matcher| {
            texts
                .iter()
                .map(|&place| group.reader.dictionary(group.table, scan.columns[place]))
                .collect::<Result<Vec<_>>>()
        };
        let add = |dictionaries: Vec<Option<ArrayRef>>| {
            for (&place, dictionary) in texts.iter().zip(dictionaries) {
                let (Some(known), Some(dictionary)) = (&mut entries[place], dictionary.filter(|_| budget_left > 0))
                else {
                    entries[place] = None;
                    continue;
                };
                for entry in dictionary.as_string::<i32>().iter().flatten() {
                    if !IndexSet::<Box<str>, RandomState>::contains(known, entry) {
                        budget_left = budget_left.saturating_sub(2 * entry.len() + 48);
                        known.insert(entry.into());
                    }
                }
            }
        };
        (!texts.is_empty()).then(|| scan.each_group(None, look, add)).transpose()?;
        let branches = store.manifest.segments.iter().flat_map(|segment| &segment.branches);
        let whole =
            branches.fold(None, |whole, branch| Some(branch.summary.with(whole))).unwrap_or_else(Summary::default);
        let possible = |(field, dictionary): (&arrow_schema::FieldRef, Option<IndexSet<Box<str>, RandomState>>)| {
            if let Some(mut dictionary) = dictionary {
                dictionary.sort_unstable();
                let column = Arc::new(StringArray::from_iter_values(&dictionary));
                return ColumnValues::Dictionary(dictionary, column);
            }
            let is_integer = field.data_type().is_signed_integer() || arrays::is_time(field.data_type());
            match whole.columns.get(field.name()).and_then(|range| range.values.as_ref()) {
                Some([Scalar::Int(low), Scalar::Int(high)]) if is_integer => ColumnValues::Between([*low, *high]),
                _ => ColumnValues::Anything,
            }
        };
        Ok(fields.iter().zip(entries).map(possible).collect())
    }
}
