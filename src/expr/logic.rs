//! Tests that are joined by `and` and `or`.
//!
//! There is no `not`: each test carries its own. A row of which a test knows nothing then simply fails it, and the
//! whole holds exactly where SQL's three values would give true.

use arrow_buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};

use crate::error::Result;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Logic<T> {
    Test(T),
    All(Vec<Logic<T>>),
    Any(Vec<Logic<T>>),
}

/// Always true.
impl<T> Default for Logic<T> {
    fn default() -> Self {
        Self::All(Vec::new())
    }
}

impl<T> Logic<T> {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::All(parts) if parts.is_empty())
    }

    pub fn tests(&self) -> Vec<&T> {
        match self {
            Self::Test(test) => vec![test],
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::tests).collect(),
        }
    }

    pub fn map(self, mut change: impl FnMut(T) -> T) -> Self {
        fn each<T>(logic: Logic<T>, change: &mut impl FnMut(T) -> T) -> Logic<T> {
            match logic {
                Logic::Test(test) => Logic::Test(change(test)),
                Logic::All(parts) => Logic::All(parts.into_iter().map(|part| each(part, change)).collect()),
                Logic::Any(parts) => Logic::Any(parts.into_iter().map(|part| each(part, change)).collect()),
            }
        }
        each(self, &mut change)
    }

    pub fn try_map<U>(&self, change: &mut impl FnMut(&T) -> Result<U>) -> Result<Logic<U>> {
        let mut each = |parts: &[Self]| parts.iter().map(|part| part.try_map(change)).collect::<Result<_>>();
        Ok(match self {
            Self::All(parts) => Logic::All(each(parts)?),
            Self::Any(parts) => Logic::Any(each(parts)?),
            Self::Test(test) => Logic::Test(change(test)?),
        })
    }

    pub fn is_true(&self, passes: &impl Fn(&T) -> bool) -> bool {
        match self {
            Self::Test(test) => passes(test),
            Self::All(parts) => parts.iter().all(|part| part.is_true(passes)),
            Self::Any(parts) => parts.iter().any(|part| part.is_true(passes)),
        }
    }

    /// As [`Logic::is_true`], for that many rows or blocks at once.
    pub fn where_true(
        &self,
        count: usize,
        passing: &mut impl FnMut(&T) -> Result<BooleanBuffer>,
    ) -> Result<BooleanBuffer> {
        match self {
            Self::Test(test) => passing(test),
            Self::All(parts) => parts.iter().try_fold(BooleanBuffer::new_set(count), |all, part| {
                Ok(if all.count_set_bits() == 0 { all } else { &all & &part.where_true(count, passing)? })
            }),
            Self::Any(parts) => parts
                .iter()
                .try_fold(BooleanBuffer::new_unset(count), |any, part| Ok(&any | &part.where_true(count, passing)?)),
        }
    }
}
