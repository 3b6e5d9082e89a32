//! Who is at work in a store. A vacuum spares their files, and every version from the one that they began on.

use super::Layout;
use crate::error::Result;
use crate::storage::{Lease, unique_id};

/// In the place of a writer's id.
pub const VACUUM: &str = "vacuum";

/// A process that is alive.
pub struct Holder {
    pub writer: String,
    pub version: u64,
}

impl Layout {
    pub fn lease(&self, writer: &str, version: u64) -> Result<Lease> {
        Lease::take(self.private().join(format!("lease-{version:010}-{writer}-{}", unique_id())))
    }

    /// Those of the other leases. The leases of the dead are removed on the way.
    pub fn holders(&self, own: &[Lease]) -> Result<Vec<Holder>> {
        let mut holders = Vec::new();
        for (file, _) in self.private().list()? {
            let name = file.name();
            if let ["lease", version, writer, _] = name.split('-').collect::<Vec<_>>()[..]
                && let Ok(version) = version.parse()
                && own.iter().all(|own| own.file.name() != name)
                && own.first().map_or(Ok(true), |own| own.finds_alive(&file))?
            {
                holders.push(Holder { writer: writer.into(), version });
            }
        }
        Ok(holders)
    }
}
