//! The folder that a store is built in: whether it may be, and leaving it clean either way.

use serde::{Deserialize, Serialize};

use crate::error::{Error, OrEncoding, Result};
use crate::runtime::Runtime;
use crate::storage::{Kind, Location, unique_id};
use crate::store::{Layout, Manifest};
use crate::words::quoted;

/// A place where a store may be built.
pub struct Vacancy {
    layout: Layout,
    version: u64,
    is_new_folder: bool,
    /// What earlier writers left. Only these go after the commit: a later writer's files are not ours to remove.
    superseded: Vec<(Location, Kind, String)>,
}

/// A build in progress. Dropped without a commit, it removes all that it wrote.
pub struct Site {
    pub layout: Layout,
    pub writer: String,
    /// The manifest that this build is to become, and the number of its set.
    pub version: u64,
    pub spills: Location,
    vacancy: Vacancy,
    may_be_committed: bool,
}

/// Marks the folder as an unfinished store, and tells a later build what a killed one left elsewhere.
#[derive(Serialize, Deserialize)]
struct Plan {
    temp_dir: Option<std::path::PathBuf>,
}

impl Site {
    pub fn survey(root: &Location, overwrite: bool) -> Result<Vacancy> {
        let (layout, kind) = (Layout::new(root.clone()), root.kind()?);
        let in_the_way = |problem: String| {
            Err(Error::store(
                root,
                problem,
                "give -o a new or empty folder; not even --overwrite replaces what is not a store",
            ))
        };
        if kind.is_some_and(|kind| kind != Kind::Folder) {
            return in_the_way("it is a file".into());
        }
        let latest = layout.latest_version()?;
        if latest.is_some() && !overwrite {
            return Err(Error::store(
                root,
                "a store is already there",
                "use --overwrite to replace it, or choose another folder",
            ));
        }
        if !layout.is_begun()?
            && let Some((entry, _)) =
                root.list()?.iter().find(|(entry, _)| ![".DS_Store", "lost+found"].contains(&&*entry.name()))
        {
            return in_the_way(format!("it is not a store, and holds other things, such as {}", quoted(&entry.name())));
        }
        Ok(Vacancy {
            superseded: layout.written_files()?,
            layout,
            version: latest.map_or(1, |latest| latest + 1),
            is_new_folder: kind.is_none(),
        })
    }

    /// Returns the store's layout. The superseded files are removed only once the new store stands.
    pub fn commit(mut self, manifest: &Manifest, runtime: &Runtime) -> Result<Layout> {
        // After an error here, nobody knows whether the manifest is in place.
        self.may_be_committed = true;
        if !manifest.commit(&self.layout, self.version)? {
            self.may_be_committed = false;
            return Err(Error::store(
                &self.layout.root,
                "another build finished there first, and its store is kept",
                "use --overwrite to replace that",
            ));
        }
        if let Err(error) = remove(&self.layout, &self.vacancy.superseded) {
            runtime.observer.warn(&format!("the store is complete, but old files remain in it: {error}"));
        }
        Ok(self.layout.clone())
    }

    fn clean_up(&self) -> Result<()> {
        let is_scaffolding = |file: &Location| ["plan-", "spill-"].iter().any(|prefix| file.name().starts_with(prefix));
        let mut own = self.layout.written_files()?;
        own.retain(|(file, _, writer)| *writer == self.writer && (is_scaffolding(file) || !self.may_be_committed));
        self.spills.remove_tree()?;
        remove(&self.layout, &own)?;
        self.layout.manifests().remove_if_empty();
        self.layout.private().remove_if_empty();
        if self.vacancy.is_new_folder {
            self.layout.root.remove_if_empty();
        }
        Ok(())
    }
}

impl Vacancy {
    pub fn begin(self, runtime: &Runtime) -> Result<Site> {
        let (layout, writer) = (self.layout.clone(), unique_id());
        let plan = Plan {
            temp_dir: runtime.temp_dir.as_ref().map(|folder| std::path::absolute(folder).unwrap_or(folder.clone())),
        };
        let spills = plan.spills(&layout, &writer)?;
        let site = Site { layout, writer, version: self.version, spills, vacancy: self, may_be_committed: false };
        site.layout.private().create_folder()?;
        site.layout.plan(&site.writer).write(&serde_json::to_vec(&plan).encoding()?)?;
        site.spills.create_folder()?;
        Ok(site)
    }
}

impl Plan {
    fn spills(&self, layout: &Layout, writer: &str) -> Result<Location> {
        Ok(match &self.temp_dir {
            Some(folder) => Location::local(folder).join(format!("pointsieve-spill-{writer}")),
            None => layout.private().join(format!("spill-{writer}")),
        })
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // Whatever cannot be removed now, the next build here removes.
        let _ = self.clean_up();
    }
}

fn remove(layout: &Layout, files: &[(Location, Kind, String)]) -> Result<()> {
    for (file, kind, writer) in files {
        if file.path() == layout.plan(writer).path()
            && let Some(plan) = file.read().ok().and_then(|bytes| serde_json::from_slice::<Plan>(&bytes).ok())
        {
            plan.spills(layout, writer)?.remove_tree()?;
        }
        if *kind == Kind::Folder { file.remove_tree() } else { file.remove() }?;
    }
    Ok(())
}
