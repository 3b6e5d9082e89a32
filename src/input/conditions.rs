//! Conditions as a user types them, with the values of any `@FILE`.

use std::cell::RefCell;

use super::list::read_values;
use crate::error::Result;
use crate::expr::{Clause, Formula, ParseContext};
use crate::runtime::Runtime;
use crate::storage::{has_secrets, without_secrets};

/// On those columns. It warns of what may be a slip.
pub fn parse_conditions(
    texts: &[String],
    columns: &[String],
    encoding: Option<&str>,
    runtime: &Runtime,
) -> Result<Formula> {
    let (formula, slips) = read_conditions(texts, columns, encoding, runtime)?;
    slips.iter().chain(&formula.warnings_of_empty_lists()).for_each(|warning| runtime.observer.warn(warning));
    Ok(formula)
}

/// With what may be slips, for whoever must not go on past them.
pub fn read_conditions(
    texts: &[String],
    columns: &[String],
    encoding: Option<&str>,
    runtime: &Runtime,
) -> Result<(Formula, Vec<String>)> {
    let slips = RefCell::new(Vec::new());
    let warn = &|warning: &str| slips.borrow_mut().push(warning.to_owned());
    let read_list = &|path: &str, column: &str| read_values(path, column, encoding, warn, runtime);
    let mut formula = Formula::parse(texts, &ParseContext { columns, read_list, warn })?;
    if texts.iter().any(|text| has_secrets(text)) {
        formula = formula.map(|clause| Clause { list: clause.list.as_deref().map(without_secrets), ..clause });
    }
    Ok((formula, slips.take()))
}
