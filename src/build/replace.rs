//! The condition of an append that takes the place of old rows.

use super::criteria::{Criteria, Terms};
use super::{BuildOptions, delete};
use crate::columnar::owned_names;
use crate::error::{ErrorKind, Result};
use crate::input::{PointFiles, parse_conditions};
use crate::runtime::Runtime;
use crate::store::Snapshot;
use crate::words::{counted, grouped};

/// `None` if the build replaces nothing. It is read before the input is, so that a slip costs no time.
pub fn criteria(
    options: &BuildOptions,
    base: Option<&Snapshot>,
    inputs: &PointFiles,
    runtime: &Runtime,
) -> Result<Option<Criteria>> {
    if options.replacing.is_empty() {
        return Ok(None);
    }
    let mut names = base.map_or_else(Vec::new, |base| owned_names(base.schema()));
    names.extend(Vec::from_iter(inputs.first_names().into_iter().filter(|name| !names.contains(name))));
    let formula = parse_conditions(&options.replacing, &names, options.read.encoding.as_deref(), runtime)?;
    Ok(Some(Criteria::anywhere(Terms { formula, ..Terms::default() })))
}

/// Rows that fail the condition would not be replaced by the next delivery, or may stand beside their old selves.
pub fn check_new_rows(criteria: &Criteria, added: &Snapshot, inputs: &PointFiles, runtime: &Runtime) -> Result<()> {
    let request = criteria.request(added, runtime)?;
    request.condition.warnings().iter().for_each(|warning| runtime.observer.warn(warning));
    let rows = added.extent().rows;
    let failing = rows - delete::count(added, &request)?.rows;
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
