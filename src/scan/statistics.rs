//! What values a scan can give, found before it runs, so that they can be sorted as small integers.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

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
    Dictionary(Entries, ArrayRef),
}

type Entries = IndexSet<Box<str>, RandomState>;

fn read(known: &RwLock<Option<Entries>>) -> RwLockReadGuard<'_, Option<Entries>> {
    known.read().unwrap_or_else(PoisonError::into_inner)
}

/// Returns about how many bytes that took. With no dictionary, the column's entries can no longer be known.
fn add(known: &RwLock<Option<Entries>>, dictionary: Option<ArrayRef>) -> usize {
    let new = dictionary.as_ref().zip(read(known).as_ref()).map(|(dictionary, known)| {
        Vec::from_iter(
            dictionary
                .as_string::<i32>()
                .iter()
                .flatten()
                .filter(|entry| !known.contains(*entry))
                .map(Box::<str>::from),
        )
    });
    if new.as_ref().is_some_and(Vec::is_empty) {
        return 0;
    }
    let bytes = new.iter().flatten().map(|entry| 2 * entry.len() + 48).sum();
    match (&mut *known.write().unwrap_or_else(PoisonError::into_inner), new) {
        (Some(known), Some(new)) => known.extend(new),
        (known, _) => *known = None,
    }
    bytes
}

impl Scan<'_> {
    /// Empty for raw files. The next scan takes on its reads.
    pub fn statistics(&self) -> Result<ValueStatistics> {
        let Source::Store(store) = self.source else { return Ok(ValueStatistics::new()) };
        let scan = StoreScan::new(store, self.request)?;
        let fields = self.request.columns.fields();
        let is_text = |field: &arrow_schema::FieldRef| field.data_type().is_string();
        let entries = Vec::from_iter(fields.iter().map(|field| RwLock::new(is_text(field).then(Entries::default))));
        let budget_left = AtomicI64::new((self.request.runtime.memory / 16) as i64);
        let look = |group: &mut RowGroup, _: &mut Matcher| {
            for (known, &column) in entries.iter().zip(&scan.columns).filter(|(known, _)| read(known).is_some()) {
                let dictionary =
                    group.reader.dictionary(group.table, column)?.filter(|_| budget_left.load(Relaxed) > 0);
                budget_left.fetch_sub(add(known, dictionary) as i64, Relaxed);
            }
            Ok(())
        };
        fields.iter().any(is_text).then(|| scan.each_group(None, look, drop)).transpose()?;
        let branches = store.manifest.segments.iter().flat_map(|segment| &segment.branches);
        let whole =
            branches.fold(None, |whole, branch| Some(branch.summary.with(whole))).unwrap_or_else(Summary::default);
        let possible = |(field, entries): (&arrow_schema::FieldRef, RwLock<Option<Entries>>)| {
            if let Some(entries) = entries.into_inner().unwrap_or_else(PoisonError::into_inner) {
                // Their first bytes settle most comparisons, with no miss of the cache.
                let start =
                    |entry: &str| u64::from_be_bytes(std::array::from_fn(|at| *entry.as_bytes().get(at).unwrap_or(&0)));
                let mut entries = Vec::from_iter(entries.into_iter().map(|entry| (start(&entry), entry)));
                entries.sort_unstable();
                let dictionary = Entries::from_iter(entries.into_iter().map(|(_, entry)| entry));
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
