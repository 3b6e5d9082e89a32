//! A question as one typed value. Its text has been parsed and its files have been read, so it means the same on
//! every machine.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::expr::{Condition, Expr, Finishing, Item, JoinTable};
use crate::roles::IdRules;
use crate::scan::{Source, Unmatched};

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
    /// With none, the answer is the rows themselves.
    pub(super) table: Option<TableSpec>,
    pub(super) finishing: Finishing,
}

/// What is made of the rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TableSpec {
    Aggregates { groups: GroupSpec, aggregates: Vec<Item>, has_outlines: bool },
    Visits(TrackSpec),
    Flows(TrackSpec, GroupSpec),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupSpec {
    pub keys: Vec<Item>,
    pub suppress_below: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrackSpec {
    pub device: String,
    /// With none, it is found by the columns' types.
    pub time: Option<String>,
    pub gap: Option<Duration>,
    pub min_duration: Duration,
}

impl TableSpec {
    pub fn groups(&self) -> Option<&GroupSpec> {
        match self {
            Self::Aggregates { groups, .. } | Self::Flows(_, groups) => Some(groups),
            Self::Visits(_) => None,
        }
    }

    pub fn keys(&self) -> &[Item] {
        self.groups().map_or(&[], |groups| &groups.keys)
    }

    pub fn aggregates(&self) -> &[Item] {
        if let Self::Aggregates { aggregates, .. } = self { aggregates } else { &[] }
    }

    pub fn track(&self) -> Option<&TrackSpec> {
        match self {
            Self::Visits(track) | Self::Flows(track, _) => Some(track),
            Self::Aggregates { .. } => None,
        }
    }
}

impl QuerySpec {
    pub(super) fn is_count(&self) -> bool {
        matches!(self.table, Some(TableSpec::Aggregates { .. }))
    }

    pub(super) fn is_flows(&self) -> bool {
        matches!(self.table, Some(TableSpec::Flows(..)))
    }

    pub(super) fn has_outlines(&self) -> bool {
        matches!(self.table, Some(TableSpec::Aggregates { has_outlines: true, .. }))
    }

    /// The names whose types it may need, or `None` for all. Raw text has to be read through for those.
    pub(super) fn wanted_columns(&self, source: &Source) -> Option<Vec<String>> {
        let mut wanted = self.condition.columns();
        wanted.extend(self.join.iter().map(|join| join.on.clone()));
        let mut needs_position = self.condition.exprs().any(Expr::calls_grid);
        match &self.table {
            None => {
                self.finishing.columns.as_ref()?;
                wanted.extend(self.finishing.named_columns());
                needs_position = true;
            }
            Some(table) => {
                for Item { expr, .. } in table.keys().iter().chain(table.aggregates()) {
                    wanted.extend(expr.columns());
                    needs_position |= expr.calls_grid();
                }
                if let Some(track) = table.track() {
                    wanted.extend([track.device.clone(), track.time.clone()?]);
                }
            }
        }
        wanted.extend(source.position().filter(|_| needs_position).into_iter().flatten());
        Some(wanted)
    }
}
