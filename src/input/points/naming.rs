//! Makes many files agree on their columns' names, and says which were taken for the position.

use std::collections::{HashMap, HashSet};

use super::point_file::{CsvLayout, InputFormat, PointFile};
use super::position::PositionSource;
use crate::error::{ErrorKind, Result};
use crate::input::csv::Header;
use crate::runtime::Observer;
use crate::words::{counted, quoted};

/// Gives later files the first one's names for the position, and for columns that differ only in case.
pub fn align_names(files: &mut [PointFile], observer: &dyn Observer) -> Result<()> {
    let position = files[0].position.names.clone();
    let first = files[0].source.location.clone();
    // By their lower case.
    let mut known = HashMap::<String, Vec<String>>::new();
    let mut said = HashSet::new();
    let mut once = |message: String| said.insert(message.clone()).then_some(message);
    for file in files {
        let own: Vec<_> = file.own_names().cloned().collect();
        let is_own: HashSet<_> = own.iter().collect();
        for name in &own {
            let known = known.get(&name.to_ascii_lowercase()).map_or(&[][..], Vec::as_slice);
            let other_case = || known.iter().find(|known| !is_own.contains(known));
            let new = match file.position.names.iter().position(|axis| axis == name) {
                Some(axis) => &position[axis],
                None if known.contains(name) => name,
                None => other_case().unwrap_or(name),
            };
            if new != name && is_own.contains(new) {
                let places = format!("its position is in {}, but in {first} it is in {}", quoted(name), quoted(new));
                let problem = format!("{places}, which here means something else");
                let remedy = "name the columns with ‹lon› and ‹lat›";
                return Err(ErrorKind::NoPosition.in_file(&file.source.location, problem, remedy));
            }
            file.renames.extend((new != name).then(|| (name.clone(), new.clone())));
        }
        for name in file.final_names() {
            let spellings = known.entry(name.to_ascii_lowercase()).or_default();
            spellings.extend((!spellings.contains(&name)).then_some(name));
        }

        let taken = match &file.position.source {
            PositionSource::Pair([lon, lat]) => {
                format!("longitude from column {}, latitude from {}", quoted(lon), quoted(lat))
            }
            PositionSource::Geometry { name, .. } => format!("the position from column {}", quoted(name)),
            PositionSource::Nested(nested) => {
                format!("the position from {}", nested.names().map(|name| quoted(&name)).join(" and "))
            }
            PositionSource::Absent => String::new(),
        };
        let signed = |axis: usize| Some(format!(", {}", file.position.signs[axis].as_ref()?.description(axis)));
        let signs: String = (0..2).filter_map(signed).collect();
        let [own, first] = [&file.position.names, &position].map(|[x, y]| format!("{} and {}", quoted(x), quoted(y)));
        let is_moved = file.position.is_derived || file.position.names != position;
        let kept = if is_moved { format!(", into {first}") } else { String::new() };
        once(format!("taking {taken}{signs}{kept}")).filter(|_| !taken.is_empty()).inspect(|note| observer.note(note));
        std::mem::take(&mut file.notes).into_iter().filter_map(&mut once).for_each(|note| observer.note(&note));
        let is_renamed = file.position.names.iter().zip(&position).any(|(own, first)| !own.eq_ignore_ascii_case(first));
        let renamed = is_renamed.then(|| format!("some files have their position in {own}, which become {first}"));
        let inexact = file.position.reprojection.as_ref().and_then(|reprojection| reprojection.warning.clone());
        renamed.into_iter().chain(inexact).filter_map(&mut once).for_each(|warning| observer.warn(&warning));
        if let InputFormat::Csv(CsvLayout { header: Header { title_lines: lines @ 1.., .. }, .. }) = *file.format {
            let note = format!("passing over {} above the header", counted(lines as u64, "line"));
            once(note).inspect(|note| observer.note(note));
        }
    }
    Ok(())
}
