//! Polygons, chosen, indexed and prepared: made once, and used by many queries and threads.

mod choice;
mod index;
mod margin;
mod namesakes;
mod part;
mod read;
mod region;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use arrow_array::{ArrayRef, LargeBinaryArray, RecordBatch, UInt32Array};
use arrow_schema::{DataType, Field, Schema};

pub use index::{AreaIndex, Coverage};
pub use margin::Margins;
pub use region::{Polygons, Region};

use crate::arrays;
use crate::error::{Error, Result};
use crate::geometry::Distance;
use crate::input::Shape;
use crate::runtime::Runtime;
use crate::words::quoted;

/// Features that are grouped by their ids, and ready to be matched with points.
///
/// Clones are cheap and share all that queries have prepared, and any number of threads may use them.
#[derive(Clone)]
pub struct Areas(pub(crate) Arc<AreaIndex>);

impl std::fmt::Debug for Areas {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Areas").field("features", &self.0.shapes.len()).finish_non_exhaustive()
    }
}

impl Areas {
    /// Reads the polygons of a file.
    pub fn read(polygons: &Polygons, runtime: &Runtime) -> Result<Self> {
        Self::new(&Region::Polygons(polygons.clone()), None, runtime)
    }

    /// Any region, and all that is `within` a distance of it. Its features may then be points or lines.
    pub fn new(region: &Region, within: Option<Distance>, runtime: &Runtime) -> Result<Self> {
        region.check(within)?;
        let (runtime, warnings) = &runtime.overheard();
        let mut areas = match region {
            Region::Polygons(polygons) => read::read(polygons, within, runtime)?,
            Region::BBox(bbox) => {
                bbox.warning().inspect(|warning| runtime.observer.warn(warning));
                AreaIndex::of_boxes(bbox.parts().into_iter().map(|bounds| (0, bounds)), 1, within)
            }
            Region::Unlocated => AreaIndex::empty(Coverage::Unlocated),
            Region::Everywhere => AreaIndex::empty(Coverage::Everything),
        };
        areas.warnings = warnings.take();
        Ok(Self(Arc::new(areas)))
    }

    /// The ids as text, in the order of their first features. Empty if the areas have no id.
    pub fn ids(&self) -> Vec<String> {
        self.0.ids.iter().flatten().flatten().map(String::from).collect()
    }

    /// The names of the id and of the other attributes, as in their file.
    pub fn columns(&self) -> Vec<String> {
        self.0.attributes.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Only the areas with these ids, at no cost for the others. An id that is not there gets a warning.
    pub fn only(&self, ids: &[impl AsRef<str>], runtime: &Runtime) -> Result<Self> {
        let all = &self.0;
        let all_ids = all.ids.as_ref().ok_or_else(|| Error::usage("‹only› picks ids, so it needs ‹id›"))?;
        let ids: Vec<_> = ids.iter().map(|id| id.as_ref().to_owned()).collect();
        let mut seen = HashSet::new();
        let missing = ids.iter().filter(|id| all.area_of(id).is_none() && seen.insert(*id)).map(|id| quoted(id));
        let warning =
            choice::missing_ids(missing.collect(), " among the areas", all_ids).inspect(|it| runtime.observer.warn(it));
        let kept: BTreeSet<_> = ids.iter().filter_map(|id| all.area_of(id)).collect();
        let shapes_of = |(&old, new)| all.shapes_of(old).iter().map(move |(_, shape)| (new, shape.clone()));
        let mut some =
            AreaIndex::new(kept.iter().zip(0..).flat_map(shapes_of).collect(), kept.len() as u32, all.within);
        some.label(&all.attributes, all_ids, kept.into_iter())?;
        some.file = all.file.clone();
        some.asked_ids = Some(ids);
        some.warnings = all.warnings.iter().cloned().chain(warning).collect();
        Ok(Self(Arc::new(some)))
    }

    /// A row for each feature: any id and attributes, and last its shape as WKB, in longitude and latitude.
    pub fn to_batch(&self) -> Result<RecordBatch> {
        let AreaIndex { shapes, attributes, .. } = &*self.0;
        let (names, values): (Vec<_>, Vec<_>) = attributes.iter().cloned().unzip();
        let mut columns = arrays::take(&values, &UInt32Array::from_iter_values(shapes.iter().map(|(area, _)| *area)))?;
        let field = |(name, values): (&String, &ArrayRef)| Field::new(name, values.data_type().clone(), true);
        let mut fields: Vec<_> = names.iter().zip(&values).map(field).collect();
        fields.push(arrays::geometry_field(names.iter()).with_data_type(DataType::LargeBinary));
        let wkb = shapes.iter().map(|(_, prepared)| Shape::to_wkb([&prepared.shape]).map(Some));
        columns.push(Arc::new(wkb.collect::<Result<LargeBinaryArray>>()?));
        arrays::batch(Arc::new(Schema::new(fields)), columns, shapes.len())
    }
}
