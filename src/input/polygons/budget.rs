//! The memory that a file's shapes may take. A small file can unpack to any number of them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::error::{Error, Result};
use crate::geometry::Point;
use crate::input::shape::Shape;
use crate::runtime::Runtime;
use crate::storage::{Kind, Location};
use crate::words::{counted, size};

const MIN_BYTES: u64 = 2 << 30;
/// So that a large file of real boundaries, which pack poorly, is not refused for its size.
const BYTES_PER_STORED_BYTE: u64 = 8;
/// What a feature takes beside its vertices, once it is indexed; and as much for each further part.
const FEATURE_BYTES: u64 = 400;
/// What it takes to pass over a feature.
const UNCHOSEN_BYTES: u64 = 16;

#[derive(Default)]
pub struct Budget {
    bytes: u64,
    taken: AtomicU64,
}

impl Budget {
    pub fn of(file: &Location, kind: Kind, runtime: &Runtime) -> Result<Self> {
        let size = |kind| if let Kind::File { bytes } = kind { bytes } else { 0 };
        let stored =
            if kind == Kind::Folder { file.list()?.iter().map(|entry| size(entry.1)).sum() } else { size(kind) };
        let bytes = stored.saturating_mul(BYTES_PER_STORED_BYTE).max(MIN_BYTES).max(runtime.memory);
        Ok(Self { bytes, taken: AtomicU64::new(0) })
    }

    /// Fails unless it can hold the `chosen` of `all` the features, were they as small as can be.
    pub fn expect(&self, all: usize, chosen: usize, file: &Location) -> Result<()> {
        let least = (all as u64).saturating_mul(UNCHOSEN_BYTES).max((chosen as u64).saturating_mul(FEATURE_BYTES));
        self.check(least, || counted(if chosen > 0 { chosen } else { all } as u64, "feature"), file)
    }

    pub fn take(&self, shape: &Shape, file: &Location) -> Result<()> {
        let parts = (shape.polygons.len() + shape.lines.len()).max(1) as u64;
        let vertices: usize = shape.chains().map(<[_]>::len).sum();
        let bytes = parts * FEATURE_BYTES + (vertices * size_of::<Point>()) as u64;
        self.take_bytes(bytes, "shapes", file)
    }

    pub fn take_bytes(&self, bytes: u64, what: &str, file: &Location) -> Result<()> {
        self.check(self.taken.fetch_add(bytes, Relaxed) + bytes, || what.into(), file)
    }

    fn check(&self, bytes: u64, what: impl Fn() -> String, file: &Location) -> Result<()> {
        if bytes <= self.bytes {
            return Ok(());
        }
        let problem = format!("its {} would take more than the limit of {}", what(), size(self.bytes));
        Err(Error::input(file, problem, "use a part of it, or raise the limit with a larger ‹memory›"))
    }
}
