//! The tiles' Parquet files.

use crate::error::Result;
use crate::output::parquet::Parquet;
use crate::output::{Encoder, Target};
use crate::query::tiles::{Tile, Tiler};
use crate::runtime::Unit;
use crate::storage::Location;

const FILE: &str = "points.parquet";

/// Returns how many were missing.
pub fn write_missing(tiler: &Tiler, tiles: &[Tile], root: &Location, geometry: bool) -> Result<u64> {
    let mut folders = Vec::new();
    let mut missing = Vec::new();
    let begun: std::collections::HashSet<_> = root.list()?.iter().map(|(entry, _)| entry.name().into_owned()).collect();
    for (number, tile) in tiles.iter().enumerate() {
        let folder = root.join(format!("tile={number:05}"));
        let entries = if begun.contains(&*folder.name()) { folder.list()? } else { Vec::new() };
        if entries.iter().any(|(entry, _)| entry.name() == FILE) {
            continue;
        }
        // What a killed run had begun.
        let mut drafts = entries.iter().filter(|(entry, _)| entry.name().starts_with(&format!(".{FILE}.")));
        drafts.try_for_each(|(draft, _)| draft.remove())?;
        folders.push(folder);
        missing.push(*tile);
    }

    let rows = missing.iter().map(|tile| tile.rows + tile.halo_rows).sum();
    tiler.runtime.observer.stage("writing", Some(rows), Unit::Rows);
    let encoder = Parquet::new(tiler.schema(geometry)?, tiler.store.columns.position_names(), geometry)?;
    let mut files = Files { encoder: &encoder, folders: &folders, begun: 0, open: None };
    let mut first = 0;
    while first < missing.len() {
        let wave = &missing[first..][..tiler.wave(&missing[first..])];
        tiler.read(
            wave,
            geometry,
            |batches| encoder.encode(batches),
            |place, piece| files.append(first + place, piece),
        )?;
        first += wave.len();
        files.begin_up_to(first)?;
        files.close()?;
    }
    Ok(missing.len() as u64)
}

/// Files that are written one after another, the empty ones too.
struct Files<'a> {
    encoder: &'a Parquet,
    folders: &'a [Location],
    begun: usize,
    open: Option<<Parquet as Encoder>::File>,
}

impl Files<'_> {
    fn begin_up_to(&mut self, count: usize) -> Result<()> {
        for folder in &self.folders[self.begun..count] {
            self.close()?;
            folder.create_folder()?;
            self.open = Some(self.encoder.begin(Target::open(Some(&folder.join(FILE)))?)?);
        }
        self.begun = count;
        Ok(())
    }

    fn append(&mut self, place: usize, piece: <Parquet as Encoder>::Piece) -> Result<()> {
        self.begin_up_to(place + 1)?;
        self.open.as_mut().map_or(Ok(()), |file| self.encoder.append(file, piece))
    }

    fn close(&mut self) -> Result<()> {
        self.open.take().map_or(Ok(()), |file| self.encoder.end(file)?.finish())
    }
}
