//! Whether a deletion also holds for later deliveries, and the rule that it then leaves.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::DataType;

use super::DeleteOptions;
use crate::areas::Coverage;
use crate::arrays::{self, find_column, names, require_column};
use crate::erase::{Criteria, Removal, RuleBook};
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::expr::{Expr, HashedIds, Logic, Predicate};
use crate::roles::{canonical_id, is_named_as_device};
use crate::scan::ScanRequest;
use crate::store::{Layout, Manifest, RuleKind, Snapshot};
use crate::words::quoted;

pub struct Standing {
    /// What the store's device is, or is to be.
    device: Option<String>,
    kind: StandingKind,
}

enum StandingKind {
    Once,
    /// For the ids in that column that it has named, which are these, or has deleted.
    Ids(String, Vec<String>),
    /// For all that it selects.
    Rule,
}

/// The column that it tests, if it selects by that alone.
fn only_column(criteria: &Criteria, request: &ScanRequest) -> Option<String> {
    let columns = Vec::from_iter(request.filter.columns());
    let [only] = columns[..] else { return None };
    (criteria.areas.coverage == Coverage::Everything).then(|| only.into())
}

fn is_wanting(predicate: &Predicate) -> bool {
    predicate.names_values() && !predicate.is_negated
}

impl Standing {
    /// Also has the criteria watch the values that its rule and its summary need.
    pub fn of(
        options: &DeleteOptions,
        criteria: &mut Criteria,
        request: &ScanRequest,
        store: &Snapshot,
    ) -> Result<Self> {
        let columns = names(store.schema());
        let named = options.device.as_ref().map(|name| require_column(&columns, name, "‹device›", store.root()));
        let named = named.transpose()?.map(|place| columns[place].to_owned());
        if let Some((_, held)) = named.as_ref().zip(store.device()).filter(|(named, held)| *named != held)
            && store.manifest.rules.iter().any(|rule| rule.kind == RuleKind::Devices)
        {
            let problem = format!("its device is {}, by which it has deleted devices", quoted(&held));
            return Err(ErrorKind::Conflict.in_store(
                store.root(),
                problem,
                "for a rule on another column, give ‹standing›",
            ));
        }
        let device = named.or(store.device());
        let is_id = |column: &str| is_named_as_device(column) || find_column(device.as_slice(), column).is_some();
        let predicates = criteria.condition.tests();
        let is_list = predicates.iter().all(|predicate| is_wanting(predicate));
        let is_plain = predicates.iter().all(|predicate| predicate.column().is_some());
        let kind = match only_column(criteria, request).filter(|column| is_id(column)) {
            _ if options.once => StandingKind::Once,
            Some(column) if (is_list && is_plain) || !options.standing => {
                StandingKind::Ids(column, named_ids(criteria, request)?)
            }
            _ if options.standing => StandingKind::Rule,
            _ => StandingKind::Once,
        };
        let is_watched = |place: &usize| {
            let predicate = predicates[*place];
            matches!(kind, StandingKind::Ids(..))
                || (is_wanting(predicate)
                    && predicate.column().is_some_and(|column| predicate.list.is_some() || is_id(column)))
        };
        criteria.watched = (0..predicates.len()).filter(is_watched).collect();
        Ok(Self { device, kind })
    }

    pub fn stands(&self) -> bool {
        !matches!(self.kind, StandingKind::Once)
    }

    /// For a deletion of listed values that leaves no rule, though its user may expect one.
    pub fn note(&self, criteria: &Criteria, request: &ScanRequest) -> Option<String> {
        let is_list = !self.stands() && criteria.condition.tests().into_iter().all(is_wanting);
        let column = only_column(criteria, request).filter(|_| is_list)?;
        let name = if self.device.is_none() {
            format!("‹device={column}› if it is the device, or else ")
        } else {
            String::new()
        };
        Some(format!("later deliveries may bring such rows again; to keep them out, give {name}‹standing›"))
    }

    /// Gives the version that the deletion has made its rule. The rules that are there lose the values that it names.
    pub fn apply(
        &self,
        mut next: Manifest,
        criteria: &Criteria,
        removal: &Removal,
        layout: &Layout,
        writer: &str,
    ) -> Result<Manifest> {
        if self.stands() {
            next.device = self.device.clone();
        }
        let mut book = RuleBook::of(&Snapshot::new(layout.clone(), next.clone())?)?;
        let named = criteria
            .condition
            .tests()
            .into_iter()
            .filter(|predicate| is_wanting(predicate))
            .flat_map(|predicate| &predicate.values);
        let deleted = || removal.values.iter().flatten();
        let secrets = std::cell::LazyCell::new(|| HashSet::<&String>::from_iter(named.chain(deleted())));
        book.seal(|predicate| predicate.values.iter().any(|value| secrets.contains(value)));
        match &self.kind {
            StandingKind::Once => {}
            StandingKind::Rule => book.add(book.rule(RuleKind::Deletion, criteria.clone())),
            StandingKind::Ids(column, named) => {
                let ids = named.iter().chain(deleted()).map(String::as_str);
                let mut rule = book.rule(RuleKind::Deletion, Criteria::anywhere(Logic::default()));
                if Some(column) == self.device.as_ref() {
                    book.change_devices(ids, HashedIds::with);
                } else if ids.clone().next().is_some() {
                    rule.criteria.condition =
                        Logic::Test(Predicate::of_ids(Expr::Column(column.clone()), HashedIds::of(ids, rule.key)));
                    book.add(rule);
                }
            }
        }
        book.save(&mut next, layout, writer).map(|()| next)
    }
}

/// The ids that a condition on one column names and would delete, whether or not the store has seen them yet.
fn named_ids(criteria: &Criteria, request: &ScanRequest) -> Result<Vec<String>> {
    let field = request.columns.field(0);
    let named = criteria
        .condition
        .tests()
        .into_iter()
        .filter(|predicate| is_wanting(predicate) && predicate.column().is_some())
        .flat_map(|predicate| &predicate.values);
    let ids: StringArray = match field.data_type().is_string() {
        true => named.map(Some).collect(),
        false => named.map(|id| Some(canonical_id(id))).collect(),
    };
    // UUIDs are tested by their text.
    let data_type =
        Some(field.data_type()).filter(|own| **own != DataType::FixedSizeBinary(16)).unwrap_or(&DataType::Utf8);
    let typed = arrays::convert(&(Arc::new(ids.clone()) as ArrayRef), data_type).encoding()?;
    let holds = request.filter.holds(&arrays::named_batch([(field.name(), typed)])?)?;
    Ok(holds.iter().flat_map(|holds| holds.values().set_indices()).map(|place| ids.value(place).into()).collect())
}

fn count_ids<'a>(values: impl IntoIterator<Item = &'a String>) -> u64 {
    HashSet::<_>::from_iter(values.into_iter().map(|value| canonical_id(value))).len() as u64
}

/// How many values the watched lists have, and how many of those have matched.
pub fn listed_and_matched(criteria: &Criteria, removal: &Removal) -> Option<(u64, u64)> {
    let predicates = criteria.condition.tests();
    let counts = |(watch, &place): (usize, &usize)| {
        let listed = count_ids(&predicates[place].values);
        is_wanting(predicates[place]).then(|| (listed, removal.values.get(watch).map_or(0, count_ids)))
    };
    criteria.watched.iter().enumerate().filter_map(counts).reduce(|sum, more| (sum.0 + more.0, sum.1 + more.1))
}
