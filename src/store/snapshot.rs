//! One version of a store, in whichever format it was written.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow_schema::SchemaRef;
use twox_hash::XxHash3_64;

use super::format::Version;
use super::layout::origin_of;
use super::walk::{NodeCache, Walk};
use super::{
    Extent, Layout, Loss, Manifest, Partition, Segment, StoreColumns, Summary, Written, damaged, format, orphans,
};
use crate::curve::Sort;
use crate::error::{ErrorKind, OrEncoding, Result, refuse_any};
use crate::parallel;
use crate::runtime::{Observer, Runtime};
use crate::storage::{Kind, Location, Traffic};

/// Clones are cheap, and count their reads together.
#[derive(Clone)]
pub struct Snapshot {
    pub layout: Layout,
    /// For writers. Readers keep to the methods, which do not depend on the format.
    pub manifest: Arc<Manifest>,
    pub columns: StoreColumns,
    pub traffic: Arc<Traffic>,
    pub(super) nodes: Arc<NodeCache>,
    /// What a task is to see in place of the index.
    pub(super) only: Option<Vec<Arc<Partition>>>,
    /// Of the manifest's file. Its number would not do: a store may be removed and built again.
    digest: u64,
}

impl Snapshot {
    pub fn new(layout: Layout, manifest: Manifest) -> Result<Self> {
        let columns = StoreColumns::of(&manifest).map_err(|cause| damaged(&layout.manifests(), cause))?;
        let manifest = Arc::new(manifest);
        Ok(Self { layout, manifest, columns, traffic: Arc::default(), nodes: Arc::default(), only: None, digest: 0 })
    }

    pub fn require(root: &Location, known: Option<&Self>) -> Result<Self> {
        Self::find(root, known)?.ok_or_else(|| match root.kind() {
            Ok(None) => ErrorKind::NotFound.in_store(root, "no such store", "check the path"),
            _ => ErrorKind::NotFound.in_store(root, "it is not a pointsieve store", "make one with pointsieve build"),
        })
    }

    /// The latest version, which may be the one that is `known`. `None` if there is no sign of a store there.
    pub fn find(root: &Location, known: Option<&Self>) -> Result<Option<Self>> {
        Self::open(root, Layout::new(root.clone()).latest_by_copy()?, known)
    }

    /// As [`Snapshot::find`], but never from the copy of the latest version, which may hide a fault.
    pub fn find_by_listing(root: &Location) -> Result<Option<Self>> {
        Self::open(root, None, None)
    }

    fn open(root: &Location, by_copy: Option<(u64, Vec<u8>, u64)>, known: Option<&Self>) -> Result<Option<Self>> {
        let layout = Layout::new(root.clone());
        let is_listed = by_copy.is_none();
        let Some((version, bytes, requests)) =
            by_copy.map_or_else(|| Self::latest_by_listing(&layout), |found| Ok(Some(found)))?
        else {
            return Ok(None);
        };
        let file = layout.manifest(version);
        let digest = XxHash3_64::oneshot(&bytes);
        let traffic = Arc::new(Traffic::default());
        traffic.record(requests, bytes.len() as u64);
        let snapshot = match known.filter(|known| known.digest == digest) {
            Some(known) => Self { layout, ..known.clone() },
            None => {
                let Version::Whole(manifest) = format::decode_any(&bytes, &file)? else {
                    if layout.latest_version()? > Some(version) {
                        return Self::open(root, None, known);
                    }
                    return Err(damaged(&file, "the versions after it are lost"));
                };
                let snapshot = Self::new(layout, *manifest)?;
                if !is_listed && orphans::has_newer_segment(&snapshot, &file) {
                    return Self::open(root, None, known);
                }
                snapshot
            }
        };
        Ok(Some(Self { traffic, digest, ..snapshot }))
    }

    fn latest_by_listing(layout: &Layout) -> Result<Option<(u64, Vec<u8>, u64)>> {
        let latest = match layout.latest_version() {
            // A public file may be read by someone who may not list its bucket.
            Err(_) if matches!(layout.root.kind(), Ok(Some(Kind::File { .. }))) => return Ok(None),
            latest => latest?,
        };
        if let Some(version) = latest {
            let file = layout.manifest(version);
            let bytes = file.read()?;
            // A damaged manifest is to be named as that, and not as lost.
            format::decode_any(&bytes, &file)?;
            return Loss::find(layout)?.refuse(layout).map(|()| Some((version, bytes, 3)));
        } else if !layout.is_begun()? {
            return Ok(None);
        }
        Loss::find(layout)?.refuse(layout)?;
        let remedy = "wait for its build, or run that again to resume it";
        Err(ErrorKind::Unfinished.in_store(&layout.root, "this store is unfinished", remedy))
    }

    /// Another version of the same store, where this one is the latest.
    pub fn at_version(&self, version: u64) -> Result<Self> {
        let layout = &self.layout;
        let fault = |problem: String| {
            ErrorKind::NotFound.in_store(&layout.root, problem, "choose another from pointsieve history")
        };
        let gone = || fault(format!("a vacuum has removed the files of its version {version}"));
        let Some(manifest) = layout.manifest_at(version)? else {
            return Err(if layout.version(version)?.is_some() {
                gone()
            } else {
                fault(format!("it has no version {version}"))
            });
        };
        let present: HashSet<_> = self.manifest.ids().collect();
        let superseded: Vec<_> = manifest.segments.iter().filter(|segment| !present.contains(&segment.id)).collect();
        if parallel::map(layout.root.parallelism(), superseded, |segment| layout.index(&segment.id).kind())?
            .contains(&None)
        {
            return Err(gone());
        }
        Self::new(layout.clone(), manifest)
    }

    /// For files that are read raw. Until a vacuum, a store's folder also has the rows that were deleted or merged,
    /// and those of writers that have not committed. One such file alone, which is plainly meant, gets a warning.
    pub fn refuse_stale<'a>(files: impl ExactSizeIterator<Item = &'a Location>, observer: &dyn Observer) -> Result<()> {
        let is_alone = files.len() == 1;
        let mut by_folder = BTreeMap::<_, Vec<_>>::new();
        for file in files.filter(|file| Written::recognise(((*file).clone(), Kind::Stream)).is_some()) {
            by_folder.entry(file.absolute().parent().map(|folder| folder.to_owned())).or_default().push(file);
        }
        for (folder, files) in by_folder {
            let root = files[0].with_path(folder.unwrap_or_default());
            let store = match Self::find(&root, None) {
                Err(error) if error.may_pass() => return Err(error),
                Ok(Some(store)) => store,
                // Its partitions may be all that is left to rescue.
                _ => continue,
            };
            let listed = store
                .partitions(|_| true)
                .map(|partition| Ok(partition?.file.clone()))
                .collect::<Result<HashSet<_>>>()?;
            let Some(stale) = files.into_iter().find(|file| !listed.contains(&*file.name())) else { continue };
            let problem =
                "it is no part of its store's present version, and may hold rows that were deleted or are there twice";
            let error = ErrorKind::Conflict.in_file(stale, problem, format!("name the store itself, {root}"));
            if !is_alone {
                return Err(error);
            }
            observer.warn(&error.to_string());
        }
        Ok(())
    }

    /// The same, for one job that counts its own reads. The first such job takes on those of opening the store.
    pub fn metered(&self) -> Self {
        Self { traffic: Arc::new(self.traffic.take()), ..self.clone() }
    }

    /// Only some of its segments, with none of the index at hand.
    pub fn with_segments(&self, segments: &[Segment]) -> Self {
        let manifest = Arc::new(Manifest { segments: segments.into(), ..Manifest::clone(&self.manifest) });
        Self { manifest, nodes: Arc::default(), digest: 0, ..self.clone() }
    }

    /// Only these partitions.
    pub fn with_partitions(&self, partitions: Vec<Arc<Partition>>) -> Self {
        Self { only: Some(partitions), ..self.clone() }
    }

    /// Some partitions, with all that another machine needs to read them.
    pub fn encode_shard(&self, partitions: &[Arc<Partition>]) -> Result<String> {
        serde_json::to_string(&(self.root().absolute(), self.manifest.without_segments(), partitions)).encoding()
    }

    pub fn decode_shard(shard: &str, runtime: &Runtime) -> Result<Self> {
        let (root, manifest, partitions): (std::path::PathBuf, _, _) = serde_json::from_str(shard).encoding()?;
        Ok(Self::new(Layout::new(Location::new(root, runtime)?), manifest)?.with_partitions(partitions))
    }

    /// The partitions, in order, under the branches that `wanted` accepts.
    pub fn partitions<F: Fn(&Summary) -> bool>(&self, wanted: F) -> Walk<'_, F> {
        Walk::new(self, wanted)
    }

    pub fn root(&self) -> &Location {
        &self.layout.root
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.columns.schema
    }

    pub fn extent(&self) -> Extent {
        self.manifest.segments.iter().map(Segment::extent).sum()
    }

    pub fn sort(&self) -> Sort {
        self.manifest.sort
    }

    /// What tells this version from every other.
    pub fn commit(&self) -> &str {
        &self.manifest.commit
    }

    pub fn partition_count(&self) -> u64 {
        self.manifest.segments.iter().map(|segment| segment.partitions).sum()
    }

    /// With no reading, since a segment's partitions differ by at most a row and its row groups hold whole blocks.
    pub fn block_count(&self) -> u64 {
        let of_even_segment = |segment: &Segment| {
            let blocks = |rows: u64| rows.div_ceil(segment.sizes.block.rows.max(1));
            let each = segment.extent().rows / segment.partitions;
            let larger = segment.extent().rows % segment.partitions;
            larger * blocks(each + 1) + (segment.partitions - larger) * blocks(each)
        };
        let of_segment = |segment: &Segment| segment.blocks.unwrap_or_else(|| of_even_segment(segment));
        self.manifest.segments.iter().filter(|segment| segment.partitions > 0).map(of_segment).sum()
    }

    pub fn most_block_rows(&self) -> u64 {
        self.manifest.segments.iter().map(|segment| segment.sizes.block.rows).fold(1, u64::max)
    }

    /// What orders a partition among all: the place of its segment, and its number there.
    pub fn place_of(&self, partition: &Partition) -> (usize, u64) {
        let (origin, number) = origin_of(&partition.file);
        (
            self.manifest.segments.iter().position(|segment| segment.ids().any(|id| id == origin)).unwrap_or_default(),
            number,
        )
    }

    /// Fails if a file there would pass for a part of the store.
    pub fn refuse_inside(&self, output: &Location) -> Result<()> {
        let folder = output.with_path(output.absolute().parent().map(Into::into).unwrap_or_default());
        let problem =
            format!("{output} is inside the store, where it would pass for a part of it; choose another folder");
        refuse_any(&[(folder.identity().starts_with(self.root().identity()), &problem)])
    }
}
