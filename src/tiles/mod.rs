//! Tiles of equal row count, each with a halo, for users who run neighbourhood rules of their own.
//! Their folder gets first its plan, then each tile that is missing, and last the outlines.

mod cell;
mod cuts;
mod files;
mod outlines;
mod points;
mod tiler;

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;

use crate::error::{Error, ErrorKind, OrEncoding, Result, refuse_any};
use crate::geometry::{Bounds, Distance};
use crate::runtime::Runtime;
use crate::storage::{Kind, Location};
use crate::store::Store;
use crate::words::{counted, grouped};
use cuts::{FAIR_IMBALANCE, imbalance};
use outlines::{Outlines, TileSettings};
use tiler::{Tile, Tiler};

const PLAN: &str = "_plan.json";
const OUTLINES: &str = "_tiles.geojson";
/// A tile's number has five digits, even if duplicates add to them.
const MAX_TILES: u64 = 80_000;

/// How to cut a store into tiles. One of `max_rows` and `like` is needed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TilesOptions {
    /// The most points that a tile may have, not counting its halo.
    pub max_rows: Option<u64>,
    /// Also give each tile the points within this distance of its outline.
    pub halo: Option<Distance>,
    /// A folder of earlier tiles, whose outlines are to be used again.
    pub like: Option<PathBuf>,
    /// Add no geometry column.
    pub no_geometry: bool,
}

/// What a folder of tiles holds. It serialises as the JSON of `pointsieve tiles`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TilesSummary {
    /// All the tiles.
    pub tiles: u64,
    /// Those that this run wrote; the others were there already.
    pub tiles_written: u64,
    /// The points, each of which is `in_tile` once.
    pub rows: u64,
    /// The further copies that the halo cost.
    pub halo_rows: u64,
    /// The rows with no position, which are in no tile.
    pub unlocated_rows: u64,
    /// The points of the largest tile, not counting its halo.
    pub largest_rows: u64,
    /// That, over the mean.
    pub imbalance: f64,
    /// The tiles with more than `max_rows`: of points in one place, or from `like`.
    pub oversized_tiles: u64,
    /// The time that it took.
    pub seconds: f64,
}

/// Cuts a store into tiles of equal row count, as `folder/tile=NNNNN/points.parquet`.
///
/// Run again on the same version of the store with the same options, it writes only the missing ones.
pub fn tiles(
    store: impl AsRef<Path>,
    folder: impl AsRef<Path>,
    options: &TilesOptions,
    runtime: &Runtime,
) -> Result<TilesSummary> {
    let start = Instant::now();
    runtime.check()?;
    if options.max_rows == Some(0) || (options.max_rows.is_none() && options.like.is_none()) {
        return Err(Error::usage("give ‹max_rows›, of at least 1, or ‹like›"));
    }
    let store = &Store::open(store, runtime)?.snapshot;
    let folder = &Location::new(folder, runtime)?;
    let tiler = Tiler { store, halo: options.halo, runtime };
    store.refuse_inside(folder).and_then(|()| store.refuse_inside(&folder.join(PLAN)))?;
    let outlines = plan(&tiler, folder, options)?;
    let tiles = outlines.tiles();
    let tiles_written = files::write_missing(&tiler, &tiles, folder, !options.no_geometry)?;
    if folder.join(OUTLINES).kind()?.is_none() {
        folder.join(OUTLINES).write(&outlines.to_bytes()?)?;
    }
    let rows = || tiles.iter().map(|tile| tile.rows);
    let summary = TilesSummary {
        tiles: tiles.len() as u64,
        tiles_written,
        rows: rows().sum(),
        halo_rows: tiles.iter().map(|tile| tile.halo_rows).sum(),
        unlocated_rows: store.extent().unlocated,
        largest_rows: rows().max().unwrap_or(0),
        imbalance: imbalance(rows()),
        oversized_tiles: rows().filter(|&rows| options.max_rows.is_some_and(|most| rows > most)).count() as u64,
        seconds: start.elapsed().as_secs_f64(),
    };
    warnings(&summary, &tiles, options).iter().for_each(|warning| runtime.observer.warn(warning));
    Ok(summary)
}

/// The folder's plan: the one that it has, if that is for this very run, or else a new one.
fn plan(tiler: &Tiler, folder: &Location, options: &TilesOptions) -> Result<Outlines> {
    let like = options.like.as_ref().map(|like| earlier_tiles(like, tiler.runtime)).transpose()?;
    let checksum = |(_, tiles): &(Location, Vec<Tile>)| {
        let cells = serde_json::to_vec(&tiles.iter().map(|tile| tile.cell).collect::<Vec<_>>()).encoding();
        cells.map(|cells| format!("{:016x}", twox_hash::XxHash3_64::oneshot(&cells)))
    };
    let settings = TileSettings {
        store: tiler.store.commit().into(),
        max_rows: options.max_rows,
        halo_m: options.halo.map_or(0.0, Distance::metres),
        geometry: !options.no_geometry,
        like: like.as_ref().map(checksum).transpose()?,
    };
    let refused = |problem| ErrorKind::AlreadyExists.in_file(folder, problem, "give ‹output› a new or empty folder");
    if let Some(planned) = Outlines::read(&folder.join(PLAN))? {
        return match &planned.settings {
            same if *same == settings => Ok(planned),
            other if other.store == settings.store => Err(refused("its tiles were made with other options")),
            _ => Err(refused("its tiles are of another store, or another version of it")),
        };
    }
    let has_files = folder.list()?.iter().any(|(entry, _)| !entry.name().starts_with('.'));
    if has_files || folder.kind()?.is_some_and(|kind| kind != Kind::Folder) {
        return Err(refused("it is in the way"));
    }

    let tiles = match &like {
        Some((file, earlier)) => reuse(tiler, file, earlier)?,
        None => cut(tiler, options.max_rows.unwrap_or(u64::MAX))?,
    };
    let outlines = Outlines::new(settings, &tiles);
    folder.create_folder()?;
    let mut file = folder.join(PLAN).create()?;
    file.put(&outlines.to_bytes()?)?;
    if file.publish_if_absent()? { Ok(outlines) } else { Err(refused("another run has just begun to write there")) }
}

fn earlier_tiles(like: &Path, runtime: &Runtime) -> Result<(Location, Vec<Tile>)> {
    let like = Location::new(like, runtime)?;
    let file = if like.existing_kind()? == Kind::Folder { like.join(OUTLINES) } else { like.clone() };
    let remedy = "give ‹like› a folder that pointsieve tiles has finished";
    let missing = || ErrorKind::NotFound.in_file(&like, format!("it has no {OUTLINES}"), remedy);
    let tiles = Outlines::read(&file)?.ok_or_else(missing)?.tiles();
    Ok((file, tiles))
}

fn cut(tiler: &Tiler, most_rows: u64) -> Result<Vec<Tile>> {
    let extent = tiler.store.extent();
    let least = (extent.rows - extent.unlocated).div_ceil(MAX_TILES);
    let problem = format!("that would be more than the limit of {} tiles", grouped(MAX_TILES));
    refuse_any(&[(most_rows < least, &format!("{problem}; give ‹max_rows={}› or more", grouped(least)))])?;
    tiler.cut(most_rows)
}

fn reuse(tiler: &Tiler, file: &Location, earlier: &[Tile]) -> Result<Vec<Tile>> {
    let covered = earlier.iter().map(|tile| tile.outline).collect::<Bounds>();
    let extent = tiler.store.extent().bounds;
    let cells: Vec<_> = earlier.iter().map(|tile| tile.cell).collect();
    let unfit =
        || Error::input(file, "its tiles do not cover the points once each", "restore it, or do without ‹like›");
    let tiles = tiler.reuse(&cells, covered.union(extent))?.ok_or_else(unfit)?;
    if !covered.covers(&extent) {
        let warning =
            format!("some points lie beyond the tiles of {file}, so the outer ones were stretched to hold them");
        tiler.runtime.observer.warn(&warning);
    }
    Ok(tiles)
}

fn warnings(summary: &TilesSummary, tiles: &[Tile], options: &TilesOptions) -> Vec<String> {
    let mut warnings = Vec::new();
    let oversized = counted(summary.oversized_tiles, "tile");
    let piles = tiles.iter().enumerate().filter_map(|(number, tile)| Some((tile.rows, number, tile.pile?)));
    let coincident = "coincident points, which no cut can part,";
    let is_uneven = summary.imbalance > FAIR_IMBALANCE && summary.largest_rows > summary.rows.div_ceil(summary.tiles);
    if let Some((rows, number, [x, y])) = piles.max_by_key(|pile| pile.0) {
        let largest = format!("tile {number}, with {} at longitude {x}, latitude {y}", counted(rows, "point"));
        warnings.push(format!("{coincident} put {oversized} over ‹max_rows›; the largest is {largest}"));
    } else if summary.oversized_tiles > 0 {
        let largest = counted(summary.largest_rows, "point");
        warnings.push(format!("the outlines of ‹like› put {oversized} over ‹max_rows›; the largest has {largest}"));
    } else if options.like.is_none() && is_uneven {
        warnings.push(format!("{coincident} make the largest tile {:.2} times the mean", summary.imbalance));
    }
    if summary.unlocated_rows > 0 {
        let rows = counted(summary.unlocated_rows, "row");
        warnings.push(format!("left out {rows} with no position; a query with ‹region=Unlocated› gives them"));
    }
    if tiles.is_empty() {
        warnings.push("the store has no point with a position, so there are no tiles".into());
    }
    warnings
}
