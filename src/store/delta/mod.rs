//! The store as a Delta table, by which other engines see one whole version and skip files.
//!
//! The manifest is the truth, and the log follows it. Whoever publishes reads the log first and the latest manifest
//! second, and creates the log's next version only if nobody has. So the log never goes back.

mod actions;
mod columns;
mod folder;

use std::collections::HashMap;

use serde::Serialize;

use super::{FORMAT, Layout, Snapshot, damaged};
use crate::error::{ErrorKind, Result};
use crate::runtime::Observer;
use actions::{Action, Add, TableState};
use folder::LogFolder;

const VERSIONS_PER_CHECKPOINT: u64 = 20;
pub const PUBLISH: &str = "verify the store with ‹repair›";

/// How a store's Delta log stands to its latest version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeltaLog {
    /// There is none, and none is due.
    #[default]
    None,
    /// It shows that version.
    Current,
    /// A writer has committed and not yet published, or was killed in between.
    Behind,
}

impl Layout {
    /// Brings the log up to the latest version, or removes it if that cannot be a Delta table.
    pub fn publish_log(&self, observer: &dyn Observer) -> Result<()> {
        self.catch_up(false, observer)
    }

    /// The same, and leaves nothing of the log's earlier versions, whose files are about to go.
    pub fn publish_log_alone(&self, observer: &dyn Observer) -> Result<()> {
        self.catch_up(true, observer)
    }

    fn catch_up(&self, forgets: bool, observer: &dyn Observer) -> Result<()> {
        loop {
            let mut folder = LogFolder::list(self)?;
            let Some(store) = Snapshot::find(&self.root, None)? else { return Ok(()) };
            match store.publish_in(&mut folder, forgets, observer) {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(error) if folder.is_to_blame(&error) => {
                    // Another publisher may have cleared away what was being read.
                    (LogFolder::list(self)?.names() == folder.names()).then(|| folder.remove_all()).transpose()?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    pub fn remove_log(&self) -> Result<()> {
        LogFolder::list(self)?.remove_all()
    }

    /// The files that publishers are writing, or were when they died.
    pub fn log_drafts(&self) -> Result<Vec<crate::storage::Location>> {
        Ok(LogFolder::list(self)?.drafts)
    }
}

impl Snapshot {
    /// Why it is no Delta table, as far as its manifest tells.
    fn obstacle_in_manifest(&self) -> Option<String> {
        match () {
            () if self.manifest.no_delta => Some("it was built with ‹no_delta›".into()),
            // An older release may still write to it, and would leave the log behind.
            () if self.manifest.read_as.is_some_and(|format| format < FORMAT) => {
                Some("it gains one with its next commit".into())
            }
            () => columns::table_schema(&self.columns.stored).err(),
        }
    }

    /// Why it has no log; `None` if it is to have one.
    pub fn delta_obstacle(&self) -> Result<Option<String>> {
        self.obstacle_in_manifest().map_or_else(|| columns::misfit(self, |_| false), |obstacle| Ok(Some(obstacle)))
    }

    /// False if another publisher has come between.
    fn publish_in(&self, folder: &mut LogFolder, forgets: bool, observer: &dyn Observer) -> Result<bool> {
        let before = folder.state()?;
        let state = TableState::of(self, before.as_ref());
        if before != state || state.is_none() {
            let kept = before.as_ref().zip(state.as_ref()).and_then(|(before, state)| before.kept_in(state));
            let added = self.with_segments(&self.manifest.segments[kept.unwrap_or(0)..]);
            let Some(state) = state.as_ref().filter(|_| !folder.is_stray()) else {
                return self.give_up(self.obstacle_in_manifest(), folder, observer);
            };
            let mut held = if kept.is_some() { HashMap::new() } else { folder.replay()?.files };
            let has_same_columns = before.is_some_and(|before| before.schema == state.schema);
            if let misfit @ Some(_) = columns::misfit(&added, |file| has_same_columns && held.contains_key(file))? {
                return self.give_up(misfit, folder, observer);
            }
            let mut next = folder.create_next()?;
            next.put(&state.commit_info(self))?;
            if !has_same_columns {
                state.definition().iter().try_for_each(|action| next.put(action))?;
            }
            for add in added.adds() {
                let add = add?;
                (held.remove(&add.path) != Some(add.digest())).then(|| next.put(&Action::Add(add))).transpose()?;
            }
            held.into_keys().try_for_each(|path| next.put(&Action::remove(path)))?;
            if !folder.publish(next)? {
                return Ok(false);
            }
        }
        let since = folder.versions_since_checkpoint();
        if let Some(state) = state.filter(|_| since >= VERSIONS_PER_CHECKPOINT || (forgets && since > 0)) {
            folder.checkpoint(
                state.definition().map(Ok).into_iter().chain(self.adds().map(|add| add.map(Action::Add))),
            )?;
        }
        folder.hint_at_last_checkpoint()?;
        // Readers that have begun on the checkpoint before are given until the next.
        folder.keep_checkpoints(if forgets { 1 } else { 2 }).map(|()| true)
    }

    /// With no `obstacle`, a new log is to follow.
    fn give_up(&self, obstacle: Option<String>, folder: &LogFolder, observer: &dyn Observer) -> Result<bool> {
        let had_log = folder.head().is_some();
        folder.remove_all()?;
        let Some(obstacle) = obstacle else { return Ok(false) };
        if !self.manifest.no_delta && self.manifest.read_as == Some(FORMAT) {
            let remark = format!("{} has no Delta log for other engines: {obstacle}", self.root());
            if had_log { observer.warn(&remark) } else { observer.note(&remark) }
        }
        Ok(true)
    }

    fn adds(&self) -> impl Iterator<Item = Result<Add>> {
        let time = self.time();
        self.partitions(|_| true).map(move |partition| Add::of(&*partition?, self, time.as_deref()))
    }

    /// Replays the log, and holds it against this version if that is the one which it claims to show.
    pub fn check_log(&self) -> Result<DeltaLog> {
        loop {
            let folder = LogFolder::list(&self.layout)?;
            match self.check_log_in(&folder) {
                Err(error)
                    if folder.is_to_blame(&error) && LogFolder::list(&self.layout)?.names() != folder.names() => {}
                Err(error) if error.kind() == ErrorKind::NotFound => return Err(damaged(&folder.path, error)),
                outcome => return outcome,
            }
        }
    }

    fn check_log_in(&self, folder: &LogFolder) -> Result<DeltaLog> {
        let Some(state) = folder.state()? else {
            return Ok(if self.root().is_web() || self.delta_obstacle()?.is_some() {
                DeltaLog::None
            } else {
                DeltaLog::Behind
            });
        };
        let mut table = folder.replay()?;
        if state.commit != self.commit() {
            return Ok(DeltaLog::Behind);
        }
        let mut agrees = TableState::of(self, Some(&state)).as_ref() == Some(&state)
            && table.definition == state.definition().map(Some);
        for add in self.adds() {
            let add = add?;
            agrees &= table.files.remove(&add.path) == Some(add.digest());
        }
        match agrees && table.files.is_empty() {
            true => Ok(DeltaLog::Current),
            false => Err(damaged(&folder.path, "its files, statistics or columns are not those of the store")),
        }
    }
}
