//! A question as one typed value. Its text has been parsed and its files have been read, so it means the same on
//! every machine.

use serde::{Deserialize, Serialize};

use crate::expr::{Condition, Expr, Finishing, Item, JoinTable};
use crate::roles::IdRules;
use crate::scan::{Source, Unmatched};
use crate::traces::{TraceKind, TraceSpec};

/// What a [`Query`](super::Query) asks of its source and its areas. It can be serialised, for this release to read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QuerySpec {
    pub(super) first: bool,
    pub(super) unmatched: Unmatched,
    pub(super) refine: bool,
    pub(super) join: Option<JoinTable>,
    pub(super) condition: Condition,
    pub(super) timezone: Option<String>,
    pub(super) input_timezone: Option<String>,
    pub(super) ids: IdRules,
    /// This stage and the next two each work on the rows of the one before.
    pub(super) trace: Option<TraceSpec>,
    pub(super) count: Option<CountSpec>,
    pub(super) finishing: Finishing,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CountSpec {
    pub keys: Vec<Item>,
    pub aggregates: Vec<Item>,
    pub suppress_below: Option<u64>,
    pub has_outlines: bool,
}

impl QuerySpec {
    /// Whether its answer is made of the points, and is not the points themselves.
    pub(super) fn is_table(&self) -> bool {
        self.trace.is_some() || self.count.is_some()
    }

    pub(super) fn is_flows(&self) -> bool {
        matches!(self.trace, Some(TraceSpec { kind: TraceKind::Moves(..), .. }))
    }

    pub(super) fn has_outlines(&self) -> bool {
        self.count.as_ref().is_some_and(|count| count.has_outlines)
    }

    /// Whether its rows are points or paths.
    pub(super) fn has_own_geometry(&self) -> bool {
        self.count.is_none() && !matches!(self.trace, Some(TraceSpec { kind: TraceKind::Visits(_), .. }))
    }

    fn counted(&self) -> impl Iterator<Item = &Expr> {
        self.count.iter().flat_map(|count| count.keys.iter().chain(&count.aggregates)).map(|item| &item.expr)
    }

    /// What the join, and the stages after the trace, name of the rows that they get. `None` for all.
    pub(super) fn named_columns(&self) -> Option<Vec<String>> {
        let named = match &self.count {
            Some(_) => self.counted().flat_map(Expr::columns).collect(),
            None => self.finishing.columns.as_ref().map(|_| self.finishing.named_columns())?,
        };
        Some(named.into_iter().chain(self.join.iter().map(|join| join.on.clone())).collect())
    }

    /// The names whose types it may need, or `None` for all. Raw text has to be read through for those.
    pub(super) fn wanted_columns(&self, source: &Source) -> Option<Vec<String>> {
        let mut wanted = [self.condition.columns(), self.named_columns()?].concat();
        if let Some(trace) = &self.trace {
            wanted.extend([trace.device.clone(), trace.time.clone()?]);
            if let TraceKind::TripsWhile(condition) = &trace.kind {
                wanted.extend(condition.columns());
            }
        }
        wanted
            .extend(self.ids.device.clone().filter(|_| self.count.iter().any(|count| count.suppress_below.is_some())));
        let needs_position = self.count.is_none()
            || self.trace.is_some()
            || self.condition.exprs().chain(self.counted()).any(Expr::calls_grid);
        wanted.extend(source.position().filter(|_| needs_position).into_iter().flatten());
        Some(wanted)
    }
}
