//! Sort billions of points once, then pull out those inside any polygons, exactly and fast.
//!
//! [`build`] sorts files of points into a store: a folder of Parquet files with an index of boxes. Open the [`Store`]
//! once and read the [`Areas`] once; any number of threads may then ask, and each [`Query`] reads only the pages that
//! its polygons touch.
//!
//! ```
//! use pointsieve::{Areas, BuildOptions, Polygons, QueryOptions, Runtime, Store};
//!
//! # fn main() -> pointsieve::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("store");
//! let runtime = Runtime::default();
//! pointsieve::build(&["data/pings.csv"], &path, &BuildOptions::default(), &runtime)?;
//! let store = Store::open(&path, &runtime)?;
//!
//! let mut polygons = Polygons::new("data/zones.geojson");
//! polygons.id = Some("zone".into());
//! let zones = Areas::read(&polygons, &runtime)?;
//!
//! let mut options = QueryOptions::default();
//! options.conditions.push("speed > 10".into());
//! let query = store.query(&zones, &options)?;
//! let mut rows = 0;
//! for batch in query.batches() {
//!     rows += batch?.num_rows() as u64;
//! }
//! assert_eq!(rows, query.count()?.summary.rows);
//! # Ok(())
//! # }
//! ```

// What only a feature uses is then unused. With all of them on, nothing may be.
#![cfg_attr(
    not(all(
        feature = "cli",
        feature = "clouds",
        feature = "delta",
        feature = "gis",
        feature = "serve",
        feature = "sheets"
    )),
    allow(dead_code, unused_imports)
)]

// Each module uses only those in the paragraphs above it, which tests/it/structure.rs checks.
mod setting;
mod words;

mod error;

mod parallel;
mod scratch;

mod runtime;

mod geometry;

mod curve;
mod storage;
mod time;

mod arrays;

mod columnar;
mod roles;

mod expr;

mod sort;

mod store;

mod input;

mod areas;

mod scan;

mod ops;

mod output;

mod traces;

mod job;

mod erase;

mod build;
mod nearest;
mod query;
mod tiles;

mod maintenance;
#[cfg(feature = "pictures")]
mod map;

#[cfg(feature = "pictures")]
mod bench;
#[cfg(feature = "serve")]
mod serve;
mod worker;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "benchmarks")]
#[doc(hidden)]
pub mod kernels;

pub use areas::{Areas, Polygons, Region};
#[cfg(feature = "pictures")]
pub use bench::{BenchOptions, BenchReport, bench};
pub use build::{BuildOptions, BuildSummary, build};
pub use columnar::is_decoding;
pub use curve::Sort;
pub use error::{Error, ErrorKind, Place, Result};
pub use geometry::{BBox, Distance, Speed};
pub use input::{ColumnType, Notation, ReadOptions, TempTable, TimeFormat};
pub use maintenance::{
    CompactOptions, CompactSummary, Damage, DeleteOptions, DeleteSummary, Exclusion, Exclusions, ExclusionsOptions,
    RestoreSummary, VacuumOptions, VacuumSummary, Verdict, VerifyOptions, compact, delete, exclusions, restore, vacuum,
    verify,
};
#[cfg(feature = "pictures")]
pub use map::{MapOptions, MapSummary, map};
pub use nearest::{Nearest, NearestOptions, NearestSummary};
pub use ops::Batches;
pub use output::{Format, WriteOptions};
pub use query::{ColumnContents, Contents, Counts, Query, QueryOptions, QuerySpec, Tracks};
pub use runtime::{Cluster, Interrupt, Observer, Runtime, S3Options, Unit};
pub use scan::{Explanation, QuerySummary, Unmatched};
#[cfg(feature = "serve")]
pub use serve::{ServeOptions, Server};
pub use setting::Setting;
pub use store::{Commit, CommitKind, DeltaLog, Store, StoreDescription, StoreInfo};
pub use tiles::{TilesOptions, TilesSummary, tiles};
pub use worker::run_task;
pub use {arrow_array, arrow_schema};
