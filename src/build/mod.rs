//! Sorts files of points into a store: runs, then ranges, then a commit.

mod ranges;
mod runs;
mod site;
mod sizes;

use std::path::Path;
use std::time::Instant;

use serde::Serialize;

use crate::curve::Sort;
use crate::error::{Error, OrEncoding, Result};
use crate::geometry::BBox;
use crate::input::{PointFiles, ReadOptions};
use crate::runtime::Runtime;
use crate::sort::Workspace;
use crate::storage::Location;
use crate::store::{MOST_DECIMALS, Manifest, Store, StoreColumns, StoreInfo};
use site::Site;

/// How to build a store.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BuildOptions {
    /// The order of the rows.
    pub sort: Sort,
    /// Replace a store that is already there. Nothing else in its folder is touched.
    pub overwrite: bool,
    /// Keep only the rows inside this box. Rows with no position are dropped too.
    pub bbox: Option<BBox>,
    /// The most rows in one Parquet file. Default: from a million up, by the size of the store.
    pub partition_rows: Option<u64>,
    /// The rows in a block, the unit that a query reads or skips. Default: 1,024.
    pub block_rows: Option<u64>,
    /// Round the coordinates to this many decimal places, and store them in far less space.
    pub decimals: Option<u8>,
    /// Add a WKB column, which makes the partitions GeoParquet.
    pub geometry: bool,
    /// How to read the inputs.
    pub read: ReadOptions,
}

impl BuildOptions {
    fn check(&self) -> Result<()> {
        if self.partition_rows == Some(0) {
            return Err(Error::usage("--partition-rows must be at least 1"));
        }
        if self.block_rows.is_some_and(|rows| !(1..=sizes::MOST_BLOCK_ROWS).contains(&rows)) {
            return Err(Error::usage(format!("--block-rows must be from 1 to {}", sizes::MOST_BLOCK_ROWS)));
        }
        if self.decimals.is_some_and(|decimals| decimals > MOST_DECIMALS) {
            return Err(Error::usage(format!("--decimals must be from 0 to {MOST_DECIMALS}; 7 is about a centimetre")));
        }
        self.read.check()
    }
}

/// What a build did. It serialises as the JSON of `pointsieve build`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BuildSummary {
    /// The store as it now is.
    #[serde(flatten)]
    pub store: StoreInfo,
    /// The files that were read.
    pub input_files: u64,
    /// The rows that were dropped for lying outside the `bbox`.
    pub cropped_rows: u64,
    /// The rows whose position was changed by `decimals`.
    pub rounded_rows: u64,
    /// The malformed lines that were set aside.
    pub rejected_lines: u64,
    /// The sorted runs that were spilled.
    pub runs: u64,
    /// The time that it took.
    pub seconds: f64,
}

/// Sorts `inputs` (files, folders, globs, stores or `-`) into a new store.
///
/// The store appears whole or not at all, and a failure leaves what was there as it was.
pub fn build(
    inputs: &[impl AsRef<Path>],
    store: impl AsRef<Path>,
    options: &BuildOptions,
    runtime: &Runtime,
) -> Result<BuildSummary> {
    let start = Instant::now();
    options.check()?;
    runtime.check()?;
    let root = Location::new(store, runtime)?;
    let site = Site::survey(&root, options.overwrite)?;
    let inputs = open_inputs(inputs, &options.read, runtime)?;
    options.bbox.and_then(BBox::warning).inspect(|warning| runtime.observer.warn(warning));

    let site = site.begin(runtime)?;
    let workspace = Workspace::new(site.spills.clone(), runtime.memory_per_worker());
    let spilled = runs::spill(&inputs, options, &workspace, runtime)?;
    let [longitude, latitude] = inputs.position_names().clone();
    let mut manifest = Manifest {
        commit: site.writer.clone(),
        sort: options.sort,
        schema: StoreColumns::encode_schema(&spilled.survey.schema),
        longitude,
        latitude,
        decimals: options.decimals,
        geometry: options.geometry,
        sets: Vec::new(),
    };
    let (columns, runs) = (StoreColumns::of(&manifest).encoding()?, spilled.runs.len() as u64);
    let task = ranges::SetTask { site: &site, columns: &columns, workspace: &workspace, options, runtime };
    manifest.sets.push(task.write(spilled.runs)?);
    let layout = site.commit(&manifest, runtime)?;

    Ok(BuildSummary {
        store: Store::new(layout, manifest, columns).info(),
        input_files: inputs.count() as u64,
        cropped_rows: spilled.cropped_rows,
        rounded_rows: spilled.rounded_rows,
        rejected_lines: spilled.survey.rejected_lines,
        runs,
        seconds: start.elapsed().as_secs_f64(),
    })
}

/// A store among the inputs stands for its partitions.
fn open_inputs(paths: &[impl AsRef<Path>], options: &ReadOptions, runtime: &Runtime) -> Result<PointFiles> {
    let (mut inputs, mut options) = (Vec::new(), options.clone());
    for path in paths {
        let location = Location::new(path, runtime)?;
        let Some(store) = Store::find(&location)? else {
            inputs.push(location);
            continue;
        };
        inputs.extend(
            store
                .partitions(|_| true)
                .map(|partition| Ok(location.join(partition?.file)))
                .collect::<Result<Vec<_>>>()?,
        );
        if paths.len() == 1 && options.lon.is_none() && options.point.is_none() {
            (options.lon, options.lat) = (Some(store.manifest.longitude), Some(store.manifest.latitude));
        }
    }
    PointFiles::open(&inputs, &options, false, runtime)
}
