//! Sort billions of points once, then pull out those inside any polygons, exactly and fast.
//!
//! [`build`] sorts files of points into a store: a folder of Parquet files with an index of boxes.
//! A [`Query`] reads only the pages of it that its polygons touch.
//!
//! ```
//! use pointsieve::{BuildOptions, Polygons, Query, QueryOptions, Region, Runtime, WriteOptions};
//!
//! # fn main() -> pointsieve::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! # let (store, result) = (folder.path().join("store"), folder.path().join("result.parquet"));
//! let runtime = Runtime::default();
//! pointsieve::build(&["data/pings.csv"], &store, &BuildOptions::default(), &runtime)?;
//!
//! let mut zones = Polygons::new("data/zones.geojson");
//! zones.id = Some("zone".into());
//! let query = Query::new(&[&store], &QueryOptions::new(Region::Polygons(zones)), &runtime)?;
//! let counts = query.count()?;
//!
//! let mut output = WriteOptions::default();
//! output.path = Some(result);
//! assert_eq!(query.write(&output)?.rows, counts.by_id.iter().map(|(_, rows)| rows).sum::<u64>());
//! # Ok(())
//! # }
//! ```

// Each module uses only those above it.
mod words;

mod error;

mod parallel;
mod runtime;

mod geometry;

mod curve;
mod storage;

mod columnar;

mod input;
mod sort;

mod store;

mod build;
mod query;

mod output;

mod bench;

#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod internal;

pub use build::{BuildOptions, BuildSummary, CompactOptions, CompactSummary, build, compact};
pub use curve::Sort;
pub use error::{Error, Place, Result};
pub use geometry::{BBox, Distance};
pub use input::{ColumnType, ReadOptions};
pub use output::{Format, TilesOptions, TilesSummary, WriteOptions, nearest, tiles};
pub use query::nearest::{NearestOptions, NearestSummary};
pub use query::{Counts, Polygons, Query, QueryOptions, QuerySummary, Region, Unmatched};
pub use runtime::{Interrupt, Observer, Runtime, S3Options, Unit};
pub use store::{Damage, Store, StoreInfo, VacuumOptions, VacuumSummary, Verdict, vacuum};
