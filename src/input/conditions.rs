//! Expressions as a user types them, with the values of any `@FILE`.

use std::cell::RefCell;

use super::list::read_values;
use crate::arrays::free_name;
use crate::error::{Result, refuse_any};
use crate::expr::{Condition, ParseContext, Predicate};
use crate::runtime::Runtime;
use crate::storage::{has_secrets, without_secrets};

pub struct TextParser<'a> {
    /// The names that tell a column from a value.
    pub columns: Vec<String>,
    /// Of lists.
    pub encoding: Option<&'a str>,
    pub runtime: &'a Runtime,
}

impl TextParser<'_> {
    /// A name that is taken gets the prefix.
    pub fn add_columns(&mut self, names: impl Iterator<Item = String>, prefix: &str) {
        for name in names {
            self.columns.push(free_name(&name, prefix, self.columns.iter()));
        }
    }

    /// It warns of what may be a slip.
    pub fn parse<T>(&self, parse: impl FnOnce(&ParseContext) -> Result<T>) -> Result<T> {
        self.parse_with(&|warning| self.runtime.observer.warn(warning), parse)
    }

    fn parse_with<T>(&self, warn: &dyn Fn(&str), parse: impl FnOnce(&ParseContext) -> Result<T>) -> Result<T> {
        let read_list = &|path: &str, column: &str| {
            refuse_any(&[(
                !self.runtime.reads_lists,
                "a condition here can name no file; write the values, as in device in (a, b)",
            )])?;
            read_values(path, column, self.encoding, warn, self.runtime)
        };
        parse(&ParseContext { columns: &self.columns, read_list, warn })
    }

    /// It warns of what may be a slip.
    pub fn condition(&self, texts: &[String]) -> Result<Condition> {
        let (condition, slips) = self.condition_and_slips(texts)?;
        slips
            .iter()
            .chain(&condition.warnings_of_empty_lists())
            .for_each(|warning| self.runtime.observer.warn(warning));
        Ok(condition)
    }

    /// For whoever must not go on past a slip.
    pub fn condition_and_slips(&self, texts: &[String]) -> Result<(Condition, Vec<String>)> {
        let slips = RefCell::new(Vec::new());
        let mut condition = self.parse_with(&|warning| slips.borrow_mut().push(warning.to_owned()), |context| {
            Condition::parse(texts, context)
        })?;
        if texts.iter().any(|text| has_secrets(text)) {
            condition = condition
                .map(|predicate| Predicate { list: predicate.list.as_deref().map(without_secrets), ..predicate });
        }
        Ok((condition, slips.take()))
    }
}
