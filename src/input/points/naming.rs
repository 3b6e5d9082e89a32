//! Makes many files agree on their columns' names, and says which were taken for the position.

use super::position::PositionSource;
use super::probe::{InputFormat, PointFile};
use crate::error::{Error, ErrorKind, Result};
use crate::input::csv::Header;
use crate::runtime::Observer;
use crate::words::{counted, quoted};

/// Gives later files the first one's names for the position, and for columns that differ only in case.
pub fn align_names(files: &mut [PointFile], observer: &dyn Observer) -> Result<()> {
    let position = files[0].position.names.clone();
    let first = files[0].location.clone();
    let mut known = Vec::<String>::new();
    let mut said = Vec::new();
    let mut say_once = |message: String, say: fn(&dyn Observer, &str)| {
        if !said.contains(&message) {
            say(observer, &message);
            said.push(message);
        }
    };
    for file in files {
        let own: Vec<_> = file.own_names().cloned().collect();
        for name in &own {
            let new = match file.position.names.iter().position(|axis| axis == name) {
                Some(axis) => &position[axis],
                None if known.contains(name) => name,
                None => {
                    known.iter().find(|known| known.eq_ignore_ascii_case(name) && !own.contains(known)).unwrap_or(name)
                }
            };
            if new != name && own.contains(new) {
                let problem = format!(
                    "its position is in {}, but in {first} it is in {}, which here means something else",
                    quoted(name),
                    quoted(new)
                );
                return Err(Error::input(&file.location, problem, "name the columns with ‹lon› and ‹lat›")
                    .because(ErrorKind::NoPosition));
            }
            file.renames.extend((new != name).then(|| (name.clone(), new.clone())));
        }
        let new_names: Vec<_> = file.final_names().filter(|name| !known.contains(name)).collect();
        known.extend(new_names);

        let taken = match &file.position.source {
            PositionSource::Pair([lon, lat]) => {
                format!("longitude from column {}, latitude from {}", quoted(lon), quoted(lat))
            }
            PositionSource::Geometry { name, .. } => format!("the position from column {}", quoted(name)),
        };
        let is_moved = file.position.is_derived || file.position.names != position;
        let kept = if is_moved {
            format!(", into {} and {}", quoted(&position[0]), quoted(&position[1]))
        } else {
            String::new()
        };
        say_once(format!("taking {taken}{kept}"), |observer, message| observer.note(message));
        if file.position.names.iter().zip(&position).any(|(own, first)| !own.eq_ignore_ascii_case(first)) {
            let [own, first] =
                [&file.position.names, &position].map(|[x, y]| format!("{} and {}", quoted(x), quoted(y)));
            say_once(format!("some files have their position in {own}, which become {first}"), |observer, message| {
                observer.warn(message)
            });
        }
        if let Some(warning) = file.position.reprojection.as_ref().and_then(|reprojection| reprojection.warning.clone())
        {
            say_once(warning, |observer, message| observer.warn(message));
        }
        if let InputFormat::Csv { header: Header { title_lines: lines @ 1.., .. }, .. } = file.format {
            say_once(
                format!("passing over {} above the header", counted(lines as u64, "line")),
                |observer, message| observer.note(message),
            );
        }
    }
    Ok(())
}
