//! The condition of an append that takes the place of old rows.

use super::BuildOptions;
use crate::arrays::owned_names;
use crate::erase::{self, Criteria};
use crate::error::{ErrorKind, Result};
use crate::input::{PointFiles, TextParser};
use crate::runtime::Runtime;
use crate::store::{Extent, Snapshot};
use crate::words::{counted, grouped};

/// `None` if the build replaces nothing. It is read before the input is, so that a slip costs no time.
pub fn criteria(
    options: &BuildOptions,
    base: Option<&Snapshot>,
    inputs: &PointFiles,
    slips: &mut Vec<String>,
    runtime: &Runtime,
) -> Result<Option<Criteria>> {
    if options.replacing.is_empty() {
        return Ok(None);
    }
    let mut names = base.map_or_else(Vec::new, |base| owned_names(base.schema()));
    names.extend(Vec::from_iter(inputs.first_names().into_iter().filter(|name| !names.contains(name))));
    let (condition, more) =
        TextParser { columns: names, encoding: inputs.encoding(), runtime }.condition_and_slips(&options.replacing)?;
    slips.extend(more.into_iter().chain(condition.warnings_of_empty_lists()));
    let has_empty_files = inputs.empty_files > 0;
    slips.extend(has_empty_files.then(|| "a file of the replacement is empty, so its old rows would be lost".into()));
    Ok(Some(Criteria::anywhere(condition)))
}

/// Rows that fail the condition would not be replaced by the next delivery, or may stand beside their old selves.
pub fn check_new_rows(
    criteria: &Criteria,
    added: &Snapshot,
    inputs: &PointFiles,
    options: &BuildOptions,
    runtime: &Runtime,
) -> Result<()> {
    let request = criteria.request(added, runtime)?;
    let Extent { rows, unlocated, .. } = added.extent();
    let mut warnings = request.filter.warnings();
    warnings.extend((rows > 0 && unlocated == rows).then(|| "no new row has a position".into()));
    runtime.stop_at(&warnings, inputs.first(), options.force)?;
    let failing = rows - erase::count(added, &request, &[])?.rows;
    if rows == 0 {
        let remedy =
            "check the delivery and any ‹conditions›; to remove the old rows and add none, use pointsieve delete";
        return Err(ErrorKind::Conflict.in_file(inputs.first(), "there are no new rows to replace the old", remedy));
    } else if failing > 0 {
        let problem =
            format!("the condition of ‹replacing› fails for {} of {}", grouped(failing), counted(rows, "new row"));
        let remedy =
            "nothing has changed; correct the condition, or give it to ‹conditions› too, which leaves those out";
        return Err(ErrorKind::Conflict.in_file(inputs.first(), problem, remedy));
    }
    Ok(())
}
