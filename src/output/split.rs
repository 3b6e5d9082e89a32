//! One file for each area. The rows come sorted by area, so only one file is open at a time.

use std::collections::{BTreeMap, HashSet};

use arrow_array::RecordBatch;

use super::file_names::file_stems;
use super::{Destination, Encoder, Format};
use crate::areas::Areas;
use crate::arrays::Producer;
use crate::error::{ErrorKind, Result};
use crate::expr::areas_of;
use crate::storage::{Kind, Location};

/// No id's file starts with a parenthesis.
const UNMATCHED_STEM: &str = "(unmatched)";
/// Marks a folder whose writer was killed. It is there from the first file until after the last.
const UNFINISHED: &str = "_UNFINISHED";

/// A folder that was new or empty. Dropped before it is complete, it is left as it was found.
pub struct Folder {
    location: Location,
    /// One for each area, one for the rows in none, and then those of the ids that were asked for in vain.
    files: Vec<Location>,
    /// Whoever asked for an id by name expects its file, even if nothing is in it.
    expected: Vec<usize>,
    is_new: bool,
    written: Vec<Location>,
}

impl Folder {
    pub fn claim(location: &Location, format: Format, areas: &Areas) -> Result<Self> {
        let kind = location.kind()?;
        if kind.is_some_and(|kind| kind != Kind::Folder) || !location.list()?.is_empty() {
            let remedy = "‹split› needs a new or empty folder";
            return Err(ErrorKind::AlreadyExists.in_file(location, "it is in the way", remedy));
        }
        let extension = format.extension();
        let asked = areas.0.asked_ids.as_deref();
        let mut ids = areas.ids();
        let unmatched = ids.len();
        let mut known = HashSet::<_>::from_iter(ids.clone());
        ids.extend(asked.into_iter().flatten().filter(|&id| known.insert(id.clone())).cloned());
        let mut stems = file_stems(&ids);
        stems.insert(unmatched, UNMATCHED_STEM.into());
        location.create_folder()?;
        let folder = Self {
            location: location.clone(),
            files: stems.iter().map(|stem| location.join(format!("{stem}.{extension}"))).collect(),
            expected: (0..stems.len()).filter(|&area| asked.is_some() && area != unmatched).collect(),
            is_new: kind.is_none(),
            written: vec![location.join(UNFINISHED)],
        };
        folder.written[0].write(b"pointsieve has not finished writing this folder.\n")?;
        Ok(folder)
    }

    pub(super) fn write<I: Producer>(mut self, encoder: &impl Encoder, input: &I) -> Result<I::Summary> {
        let summary = write_by_area(encoder, input, &self.expected, |area| {
            self.written.push(self.files[area].clone());
            Ok(self.files[area].clone())
        })?;
        self.written[0].remove()?;
        self.written.clear();
        self.is_new = false;
        Ok(summary)
    }
}

/// Writes each area's rows where `place` says. Those that are `expected` get a file even if they have none.
pub fn write_by_area<E: Encoder, I: Producer>(
    encoder: &E,
    input: &I,
    expected: &[usize],
    mut place: impl FnMut(usize) -> Result<Location>,
) -> Result<I::Summary> {
    let encode = |batches: Vec<RecordBatch>| {
        let mut by_area = BTreeMap::<_, Vec<_>>::new();
        for batch in &batches {
            let rows = crate::sort::without_keys(batch)?.0;
            let mut start = 0;
            for run in areas_of(batch).values().chunk_by(u32::eq) {
                by_area.entry(run[0] as usize).or_default().push(rows.slice(start, run.len()));
                start += run.len();
            }
        }
        by_area.into_iter().map(|(area, batches)| Ok((area, encoder.encode(&batches)?))).collect::<Result<Vec<_>>>()
    };
    let mut begun = HashSet::new();
    let mut open = None;
    let close = |file: Option<E::File>| file.map_or(Ok(()), |file| encoder.end(file)?.finish());
    let mut begin = |area| encoder.begin(Destination::open(Some(&place(area)?))?);
    let mut append = |(area, piece)| {
        if begun.insert(area) {
            close(open.take())?;
            open = Some(begin(area)?);
        }
        open.as_mut().map_or(Ok(()), |file| encoder.append(file, piece))
    };
    let summary = input.produce(&encode, &mut |pieces| pieces.into_iter().try_for_each(&mut append))?;
    close(open)?;
    expected.iter().filter(|area| !begun.contains(area)).try_for_each(|&area| close(Some(begin(area)?)))?;
    Ok(summary)
}

impl Drop for Folder {
    fn drop(&mut self) {
        // The marker goes last, and so stays if anything else must.
        if self.written.iter().rev().try_for_each(Location::remove).is_ok() && self.is_new {
            self.location.remove_if_empty();
        }
    }
}
