//! Boxes, polygons, and which points lie in or near them. No I/O and no Arrow.
//!
//! Edges are straight in the plane of longitude and latitude, and the boundary counts as inside.

mod band;
mod bbox;
mod bounds;
mod distance;
pub mod earth;
mod edges;
mod exact;
mod kernel;
mod nesting;
mod patch;
mod point_tree;
mod polygon;
mod slanted;
pub mod sphere;
mod strip;
mod tree;
mod xyz_run;

#[cfg(test)]
pub mod oracle;
#[cfg(test)]
mod tests;

pub use band::Band;
pub use bbox::BBox;
pub use bounds::Bounds;
pub use distance::{Distance, Speed};
pub(crate) use kernel::for_each_isa;
pub use kernel::{Isa, Lanes, Level, PointRun, RUN, lanes_of};
pub use nesting::nest_rings;
pub use patch::{Patch, PatchTree};
pub use point_tree::{PointTree, Queue};
pub use polygon::{Polygon, Relation, Scratch};
pub use tree::BoxTree;

/// Longitude, then latitude.
pub type Point = [f64; 2];
