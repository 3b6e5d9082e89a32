//! Works out a manifest for a segment from its own files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use parquet::file::metadata::PageIndexPolicy;

use super::index::{self, Branch, Entry};
use super::layout::origin_of;
use super::{
    BlockTable, Extent, Inputs, Layout, Manifest, Orphan, Partition, Segment, Size, Sizes, Snapshot, StoreColumns,
    damaged,
};
use crate::arrays;
use crate::arrays::only_pair;
use crate::columnar::{decimal, stored_form};
use crate::curve::Sort;
use crate::error::{ErrorKind, Result};
use crate::runtime::Runtime;

/// A segment as its index describes it, but for the size of its blocks.
pub struct Recovered {
    pub segment: Segment,
    pub inputs: Inputs,
    sample: Option<Arc<Partition>>,
}

impl Recovered {
    pub fn read(layout: &Layout, orphan: &Orphan) -> Result<Self> {
        let file = layout.index(&orphan.id);
        if file.kind()?.is_none() {
            let remedy = "restore that from a copy, or move the segment's partitions out of the store and append them";
            let problem = format!("{}, and this index of it is missing too", orphan.problem());
            return Err(ErrorKind::LostManifest.in_store(&file, problem, remedy));
        }
        let mut tops = BTreeMap::new();
        let mut sample = None::<Arc<Partition>>;
        let mut origins = BTreeSet::new();
        let mut partitions = 0;
        let mut bytes = 0;
        let (inputs, place) = index::read_through(&file, |entries, node| {
            let mut summary = None;
            for entry in entries {
                summary = Some(entry.summary().with(summary));
                match entry {
                    Entry::Branch(below) => drop(tops.remove(&below.node.0)),
                    Entry::Partition(partition) => {
                        partitions += 1;
                        bytes += partition.bytes;
                        let (origin, _) = origin_of(&partition.file);
                        // Those that a deletion has written have the latest columns.
                        if origins.insert(origin.to_owned()) && (sample.is_none() || origin == orphan.id) {
                            sample = Some(partition);
                        }
                    }
                }
            }
            tops.extend(summary.map(|summary| (node.0, Arc::new(Branch { summary, node }))));
        })?;
        origins.remove(&orphan.id);
        let size = |extent: Option<Extent>| Size {
            rows: extent.map_or(1, |extent| extent.rows),
            set_by: "a repair, from the files".into(),
        };
        let row_group = size(sample.as_ref().and_then(|sample| Some(sample.groups.first()?.extent)));
        let partition = size(sample.as_ref().map(|sample| sample.summary.extent));
        let sizes = Sizes { block: size(None), row_group, partition, time_slices: None };
        let segment = Segment::new(orphan.number, &orphan.id, sizes, (tops.into_values().collect(), place));
        Ok(Self { segment: Segment { partitions, bytes, referenced: origins, ..segment }, inputs, sample })
    }

    /// A manifest of only this segment. Its sort and its position are those under which one partition verifies;
    /// where several do, those of the store that it is `like`.
    pub fn manifest(mut self, layout: &Layout, like: Option<&Manifest>, runtime: &Runtime) -> Result<Manifest> {
        let Some(sample) = &self.sample else {
            let like = like.ok_or_else(|| damaged(&layout.index(&self.segment.id), "it lists no partition"))?;
            return Ok(Manifest { segments: vec![self.segment], ..like.clone() });
        };
        let file = layout.root.join(&sample.file);
        let reader = super::open_file(&file, sample.bytes, &Arc::default())?;
        let table = sample.groups.first().map(|group| group.table.read(&reader)).transpose()?.unwrap_or_default();
        let table = BlockTable::decode(&table).map_err(|error| damaged(&file, error))?;
        self.segment.sizes.block.rows = table.blocks.iter().map(|block| block.extent.rows).fold(1, u64::max);
        let footer = super::reader::read_footer(sample, &reader, PageIndexPolicy::Skip)?;
        let mut metadata = footer.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let stored = metadata
            .find(|entry| entry.key == parquet::arrow::ARROW_SCHEMA_META_KEY)
            .and_then(|entry| entry.value.as_ref());
        let stored = arrays::field_as_text::decode_schema(stored.map_or("", String::as_str))
            .map_err(|error| damaged(&file, error))?;

        // The index has ranges for every column that can have them, but for the position.
        let may_be_axis = |field: &&Arc<Field>| {
            field.data_type().is_numeric()
                && !stored_form::is_exact(field)
                && !sample.summary.columns.contains_key(field.name())
        };
        let axes: Vec<_> = stored.fields().iter().filter(may_be_axis).map(|field| field.name().clone()).collect();
        let by_store = like.map(|like| [&like.longitude, &like.latitude]);
        let by_store = by_store.filter(|pair| pair.iter().all(|name| axes.contains(name)));
        let by_name = only_pair(&axes).map(|pair| pair.map(|place| &axes[place]));
        let any = axes.iter().flat_map(|x| axes.iter().filter(move |y| *y != x).map(move |y| [x, y]));
        for position in by_store.into_iter().chain(by_name).chain(any) {
            for sort in like.map(|like| like.sort).into_iter().chain(Sort::ALL) {
                let manifest = Manifest { sort, segments: vec![self.segment.clone()], ..settings(&stored, position) };
                let snapshot = Snapshot::new(layout.clone(), manifest.clone())?;
                match snapshot.verify_partition(sample, &runtime.silenced()) {
                    Err(error) if error.kind() == ErrorKind::Damaged => {}
                    verified => return verified.map(|()| manifest),
                }
            }
        }
        Err(damaged(&file, "its rows fit its index under no sort"))
    }
}

/// Undoes what [`StoreColumns::of`] makes of a manifest.
fn settings(stored: &Schema, position: [&String; 2]) -> Manifest {
    let original = stored_form::original_schema(stored).unwrap_or_else(|| stored.clone());
    let mut fields: Vec<_> = original.fields().iter().map(|field| Field::clone(field)).collect();
    let geometry = stored.metadata().contains_key("geo");
    if let Some((last, others)) = fields.split_last()
        && geometry
        && *last == arrays::geometry_field(others.iter().map(Field::name))
    {
        fields.pop();
    }
    let mut places = None;
    for (field, held) in fields.iter_mut().zip(stored.fields()).filter(|(field, _)| position.contains(&field.name())) {
        if let DataType::Decimal128(decimal::DIGITS, own) = *held.data_type() {
            places = Some(own as u8);
            field.set_data_type(DataType::Float64);
        }
    }
    let is_exact = stored.fields().iter().any(|field| stored_form::is_exact(field));
    let (decimals, exact_decimals) = if is_exact { (None, places) } else { (places, None) };
    let [longitude, latitude] = position.map(String::clone);
    let schema = StoreColumns::encode_schema(&Schema::new(fields));
    Manifest { schema, longitude, latitude, decimals, exact_decimals, geometry, ..Manifest::default() }
}
