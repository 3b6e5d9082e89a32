//! The device and the time must be one column each, whatever the files call them. A row that has them in another
//! would escape an opt-out, and drop out of every period.

use std::sync::Arc;

use arrow_schema::{Field, Schema};

use super::point_file::PointFile;
use super::{PointFiles, ScanSummary};
use crate::arrays::{find_column, is_time, name_words, names, plain_field, require_column};
use crate::error::{Error, ErrorKind, Result};
use crate::roles::{Clue, Question, choose_time, find_device, is_named_as_device, is_named_as_time};
use crate::words::quoted;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Device,
    Time,
}

impl PointFile {
    fn column(&self, name: &str) -> Option<String> {
        let mut names: Vec<_> = self.final_names().collect();
        find_column(&names, name).map(|place| names.swap_remove(place))
    }

    fn plain_device(&self) -> Option<String> {
        let is_object = |name: &String| self.members.iter().any(|member| member.is_device() && member.column == *name);
        find_device(&Vec::from_iter(self.final_names().filter(|name| !is_object(name)))).map(String::from)
    }

    /// From one final name to another.
    fn rename(&mut self, old: &str, new: &str) {
        let own = self.own_names().find(|own| self.renamed(own) == old).cloned();
        self.renames.insert(own.unwrap_or_else(|| old.into()), new.into());
    }
}

impl PointFiles {
    /// One file of each run that has the same columns.
    fn layouts(&self) -> impl Iterator<Item = &PointFile> {
        let are_alike =
            |a: &PointFile, b: &PointFile| Arc::ptr_eq(&a.names, &b.names) && a.path_cells.len() == b.path_cells.len();
        self.files.chunk_by(are_alike).map(|alike| &alike[0])
    }

    /// In files that lack the column which the options name, the plainly named one is the device, and gets that name.
    pub(super) fn find_device(&mut self) -> Result<Option<String>> {
        let Some(wanted) = self.options.device.clone() else {
            return Ok(self.layouts().find_map(PointFile::plain_device));
        };
        let known = self.first_names();
        let name = match require_column(&known, &wanted, "‹device›", self.first()) {
            Err(_) if self.may_gain_columns() => return Ok(Some(wanted)),
            place => known[place?].clone(),
        };
        for file in self.files.iter_mut().filter(|file| file.column(&name).is_none()) {
            file.plain_device().inspect(|own| file.rename(own, &name));
        }
        Ok(Some(name))
    }

    /// The column that the options name, or else the one of that `schema` that has no rival.
    pub fn time_in(&self, schema: &Schema) -> Result<String, Question> {
        if let Some(named) = self.named_time() {
            return Ok(named.into());
        }
        let mut clues = indexmap::IndexMap::<&str, &Clue>::new();
        for file in self.files.chunk_by(|a, b| Arc::ptr_eq(&a.clues, &b.clues)).map(|alike| &alike[0]) {
            // A type says what a column is.
            for clue in file.clues.times.iter().filter(|clue| self.options.type_of(&clue.column).is_none()) {
                let known = clues.entry(file.renamed(&clue.column)).or_insert(clue);
                *known = if clue.look > known.look { clue } else { known };
            }
        }
        let renamed = |(column, clue): (&str, &Clue)| Clue { column: column.into(), ..clue.clone() };
        choose_time(schema, &Vec::from_iter(clues.into_iter().map(renamed)))
    }

    /// The columns whose UUIDs are in capitals, as far as the first rows show.
    pub fn capitals(&self) -> Vec<String> {
        self.files[0].clues.capitals.clone()
    }

    pub fn device(&self) -> Option<&str> {
        self.device.as_deref()
    }

    /// The columns that the options name as the device and the time take the names that those have in a `store`.
    pub fn adopt_roles(&mut self, store: &Schema, device: Option<String>, time: Option<String>) -> Result<()> {
        if let Some((own, held)) = self.device.clone().filter(|_| self.options.device.is_some()).zip(device.as_ref())
            && !own.eq_ignore_ascii_case(held)
        {
            for file in &mut self.files {
                match (file.column(&own), file.column(held)) {
                    (Some(_), Some(_)) => {
                        let problem = format!("the store's device is {}, and this file has that too", quoted(held));
                        return Err(ErrorKind::Conflict.in_file(&file.source.location, problem, "leave ‹device› out"));
                    }
                    (_, None) => file.rename(&own, held),
                    _ => {}
                }
            }
        }
        self.device = device.or(self.device.take());
        let named = self.named_time().filter(|own| find_column(&names(store), own).is_none()).map(String::from);
        if let Some((own, held)) = named.zip(time) {
            self.files.iter_mut().filter(|file| file.column(&held).is_none()).for_each(|file| file.rename(&own, &held));
        }
        Ok(())
    }

    /// Fails if a file lacks the `held` column of a role, and has one that may be meant for it.
    pub fn refuse_renamed(
        &self,
        role: Role,
        held: &Field,
        store: Option<&Schema>,
        scanned: &ScanSummary,
    ) -> Result<()> {
        let known = store.map(names);
        let has_values = |field: &&Field| !scanned.empty_columns.contains(field.name());
        let field = |name: &str| {
            find_column(&names(&scanned.schema), name).map(|place| scanned.schema.field(place)).filter(has_values)
        };
        let may_be_meant = |field: &&Field| {
            let is_new = known.as_ref().is_some_and(|known| find_column(known, field.name()).is_none());
            let [own, usual] = [field, held].map(|field| plain_field(field).data_type().clone());
            let is_id = name_words(field.name()).last().is_some_and(|word| word.ends_with("id"));
            match role {
                Role::Time => is_new && (is_time(&own) || is_named_as_time(field.name())),
                Role::Device => {
                    is_named_as_device(field.name()) || (is_new && (is_id || (own.is_string() && usual.is_string())))
                }
            }
        };
        let is_missing = field(held.name()).is_none();
        for file in
            self.layouts().filter(|file| is_missing || (file.column(held.name()).is_none() && !file.may_gain_columns()))
        {
            let own = match file.may_gain_columns() {
                true => crate::arrays::owned_names(&scanned.schema),
                false => file.final_names().collect(),
            };
            let mut rivals: Vec<_> = own.iter().filter_map(|name| field(name)).filter(may_be_meant).collect();
            rivals.retain(|rival| !self.position_names.contains(rival.name()));
            rivals.sort_by_key(|rival| !is_named_as_device(rival.name()) && !is_time(rival.data_type()));
            let Some(rival) = rivals.first().map(|rival| rival.name()) else { continue };
            let option = if role == Role::Time { "time" } else { "device" };
            let problem = format!(
                "the {option} is in column {}, which it lacks, but it has {}",
                quoted(held.name()),
                quoted(rival)
            );
            let named = if store.is_some() || !is_named_as_device(rival) { rival } else { held.name() };
            let remedy = format!("if the two are one, say so with ‹{option}={named}›");
            return Err(Error::doubtful(&file.source.location, problem, remedy));
        }
        Ok(())
    }
}
