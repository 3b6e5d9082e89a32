//! Numbered areas, with their parts in a tree.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::{StringArray, UInt32Array};
use serde::{Deserialize, Serialize};

use super::part::{Part, PreparedShape};
use crate::arrays::{self, Named};
use crate::error::{OrEncoding, Result};
use crate::geometry::{Bounds, BoxTree, Distance, Polygon, earth};
use crate::input::Shape;
use crate::storage::Location;

/// Which rows the areas hold.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Coverage {
    Shapes,
    /// Their parts are their own bounding boxes.
    Boxes,
    Unlocated,
    Everything,
}

pub struct AreaIndex {
    pub coverage: Coverage,
    /// A shape for each feature, with its area. Both these and the parts are in the order of the areas.
    pub shapes: Vec<(u32, Arc<PreparedShape>)>,
    pub parts: Vec<Part>,
    pub tree: BoxTree,
    pub bounds: Bounds,
    /// How many there are. As an area's number, it stands for "none".
    pub count: u32,
    pub within: Option<Distance>,
    /// The id and then the other attributes; none for a filter. Each ends in a null, for "no area".
    pub attributes: Vec<Named>,
    /// What each area's attributes weigh, if any take enough to matter in a result.
    pub attribute_sizes: Option<Vec<usize>>,
    /// The first of the attributes, as text.
    pub ids: Option<StringArray>,
    /// If the areas were chosen by id, all that were asked for.
    pub asked_ids: Option<Vec<String>>,
    pub file: Option<Location>,
    pub features_skipped: u64,
    /// What was said while they were read, which a deletion must not go on past.
    pub warnings: Vec<String>,
    numbers: OnceLock<HashMap<String, u32>>,
}

impl AreaIndex {
    pub(super) fn new(mut shapes: Vec<(u32, Arc<PreparedShape>)>, count: u32, within: Option<Distance>) -> Self {
        shapes.sort_by_key(|(area, _)| *area);
        let mut parts = Vec::with_capacity(shapes.len());
        shapes.iter().for_each(|(area, shape)| parts.extend(shape.parts(*area)));
        Self {
            coverage: Coverage::Shapes,
            tree: BoxTree::new(parts.iter().map(|part| part.bounds)),
            bounds: parts.iter().map(|part| part.bounds).collect(),
            shapes,
            parts,
            count,
            within,
            attributes: Vec::new(),
            attribute_sizes: None,
            ids: None,
            asked_ids: None,
            file: None,
            features_skipped: 0,
            warnings: Vec::new(),
            numbers: OnceLock::new(),
        }
    }

    pub fn empty(coverage: Coverage) -> Self {
        Self { coverage, ..Self::new(Vec::new(), 1, None) }
    }

    /// Each box comes with the number of its area.
    pub fn of_boxes(boxes: impl IntoIterator<Item = (u32, Bounds)>, count: u32, within: Option<Distance>) -> Self {
        let shape = |bounds| Shape { polygons: vec![Polygon::rectangle(bounds)], ..Shape::default() };
        let boxes = boxes.into_iter().filter(|(_, bounds)| !bounds.is_empty());
        let shapes = boxes.map(|(area, bounds)| (area, PreparedShape::new(shape(bounds), within))).collect();
        let coverage = if within.is_some() { Coverage::Shapes } else { Coverage::Boxes };
        Self { coverage, ..Self::new(shapes, count, within) }
    }

    /// Boxes that hold all that is within a distance of any area.
    pub fn surroundings(&self, metres: f64) -> BoxTree {
        let boxes = self.parts.iter().flat_map(|part| earth::surroundings(&part.bounds, metres));
        BoxTree::new(Vec::from_iter(boxes).into_iter())
    }

    /// The same, with an area for each feature.
    pub fn by_feature(&self) -> Self {
        let shapes = (0..).zip(self.shapes.iter().map(|(_, shape)| shape.clone())).collect();
        Self::new(shapes, self.shapes.len() as u32, self.within)
    }

    /// All the shapes as one, for another machine.
    pub fn to_wkb(&self) -> Result<Vec<u8>> {
        if self.shapes.is_empty() {
            Ok(Vec::new())
        } else {
            Shape::to_wkb(self.shapes.iter().map(|(_, prepared)| &prepared.shape))
        }
    }

    /// One area, which holds the same rows as those that the WKB was made of.
    pub fn from_wkb(wkb: &[u8], coverage: Coverage, within: Option<Distance>) -> Result<Self> {
        let shape = PreparedShape::new(Shape::from_wkb(wkb).encoding()?, within);
        Ok(Self { coverage, ..Self::new(vec![(0, shape)], 1, within) })
    }

    /// Gives each area the id and the attributes in its one of the `rows`.
    pub(super) fn label(&mut self, table: &[Named], ids: &StringArray, rows: impl Iterator<Item = u32>) -> Result<()> {
        let rows: UInt32Array = rows.map(Some).chain([None]).collect();
        let take = |values: &dyn arrow_array::Array| arrow_select::take::take(values, &rows, None).encoding();
        self.attributes =
            table.iter().map(|(name, values)| Ok((name.clone(), take(values)?))).collect::<Result<_>>()?;
        let byte_sizes = arrays::row_sizes(&arrays::named_batch(
            self.attributes.iter().map(|(name, values)| (name, values.clone())),
        )?);
        self.attribute_sizes =
            byte_sizes.iter().any(|&byte_size| byte_size > arrays::LIGHT_CELL_BYTES).then_some(byte_sizes);
        self.ids = Some(take(ids)?.as_string().clone());
        Ok(())
    }

    pub(super) fn area_of(&self, id: &str) -> Option<u32> {
        let numbers = || self.ids.iter().flatten().flatten().map(String::from).zip(0..).collect();
        self.numbers.get_or_init(numbers).get(id).copied()
    }

    pub fn shapes_of(&self, area: u32) -> &[(u32, Arc<PreparedShape>)] {
        let [first, end] = [area, area + 1].map(|area| self.shapes.partition_point(|(own, _)| *own < area));
        &self.shapes[first..end]
    }

    /// The features that were used, and of those the ones that share their id with another.
    pub fn feature_counts(&self) -> (u64, u64) {
        let by_id = self.shapes.chunk_by(|a, b| self.ids.is_some() && a.0 == b.0).map(|shapes| shapes.len() as u64);
        (self.file.as_ref().map_or(0, |_| self.shapes.len() as u64), by_id.filter(|&features| features > 1).sum())
    }

    /// An empty answer is often a mix-up of places, axes or units.
    pub fn warning_if_apart(&self, points: Bounds) -> Option<String> {
        let is_apart =
            !points.is_empty() && !self.bounds.is_empty() && self.tree.all(&points, &mut Vec::new(), |_| false);
        let areas = if self.file.is_some() { "the polygons span" } else { "the box spans" };
        let remedy = "check their CRS, and the order of the axes";
        is_apart.then(|| format!("nothing can match: {areas} {}, but the points span {points}; {remedy}", self.bounds))
    }
}
