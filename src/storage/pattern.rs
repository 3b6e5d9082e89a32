//! Globs, by listing folders, so that they mean the same on a disk and in a bucket.

use glob::{MatchOptions, Pattern};

use super::{Kind, Location};
use crate::error::{Error, Result};

const WILDCARDS: [char; 3] = ['*', '?', '['];
/// Links can lead back into a folder.
const MAX_DEPTH: usize = 32;

/// As Spark's `_temporary` is. A folder of Hive's may have any key.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_']) && !name.contains('=')
}

impl Location {
    /// What this matches as a glob, by name. `None` if it has no wildcard.
    pub fn matches(&self) -> Result<Option<Vec<(Self, Kind)>>> {
        let text = self.path.to_str().unwrap_or_default();
        let Some(first) = text.find(WILDCARDS).filter(|_| !self.is_web()) else { return Ok(None) };
        let (base, rest) = text.split_at(text[..first].rfind(std::path::is_separator).map_or(0, |slash| slash + 1));
        let mut found = vec![(self.with_path(base.into()), Kind::Folder)];
        for part in rest.split(std::path::is_separator).filter(|part| !part.is_empty()) {
            let pattern =
                Pattern::new(part).map_err(|error| Error::usage(format!("{self} is no valid glob: {}", error.msg)))?;
            let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
            found.retain(|(_, kind)| *kind == Kind::Folder);
            for (folder, _) in std::mem::take(&mut found) {
                if part == "**" {
                    folder.descend(MAX_DEPTH, &mut found)?;
                } else {
                    found.extend(
                        folder
                            .list()?
                            .into_iter()
                            .filter(|(entry, _)| pattern.matches_with(&entry.name(), options))
                            .filter(|(entry, kind)| {
                                *kind != Kind::Folder || part.starts_with(['.', '_']) || !is_hidden(&entry.name())
                            }),
                    );
                }
            }
        }
        Ok(Some(found))
    }

    /// This folder and all below it but the hidden ones.
    fn descend(self, depth: usize, found: &mut Vec<(Self, Kind)>) -> Result<()> {
        let entries = if depth == 0 { Vec::new() } else { self.list()? };
        found.push((self, Kind::Folder));
        let mut folders =
            entries.into_iter().filter(|(entry, kind)| *kind == Kind::Folder && !is_hidden(&entry.name()));
        folders.try_for_each(|(folder, _)| folder.descend(depth - 1, found))
    }
}
