//! A packed R-tree over boxes.

use static_aabb2d_index::{Control, StaticAABB2DIndex, StaticAABB2DIndexBuilder};

use super::Bounds;

const NODE_SIZE: usize = 8;

pub struct BoxTree(StaticAABB2DIndex<f64>);

impl BoxTree {
    /// The boxes must be finite and not empty.
    pub fn new(boxes: impl ExactSizeIterator<Item = Bounds>) -> Self {
        let mut builder = StaticAABB2DIndexBuilder::new_with_node_size(boxes.len(), NODE_SIZE);
        for bounds in boxes {
            builder.add(bounds.west, bounds.south, bounds.east, bounds.north);
        }
        Self(builder.build().expect("as many boxes were added as announced"))
    }

    /// Calls `visit` with the index of each box that meets `bounds`, in no set order, while it
    /// returns true. Returns whether it came to the end.
    pub fn all(&self, bounds: &Bounds, stack: &mut Vec<usize>, mut visit: impl FnMut(usize) -> bool) -> bool {
        if bounds.is_empty() {
            return true;
        }
        let mut visitor = |index| if visit(index) { Control::Continue } else { Control::Break(()) };
        let Bounds { west, south, east, north } = *bounds;
        matches!(self.0.visit_query_with_stack(west, south, east, north, &mut visitor, stack), Control::Continue)
    }
}
