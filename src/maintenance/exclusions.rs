//! Lists the rules by which a store leaves rows of later deliveries out, and lifts them.

use std::path::Path;

use serde::Serialize;

use super::{commit, fresh_job};
use crate::areas::Coverage;
use crate::arrays::{find_column, owned_names};
use crate::erase::{Criteria, Rule, RuleBook};
use crate::error::{ErrorKind, Result, refuse_any};
use crate::expr::{Condition, Expr, HashedIds, Logic, Predicate};
use crate::input::TextParser;
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::store::{CommitKind, Manifest, RuleKind, Snapshot, Transaction};
use crate::words::quoted;

/// Which rules to lift. By default, none.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExclusionsOptions {
    /// Some devices, as in `device in @back.txt`; or a rule, by its condition or its number.
    pub lift: Option<String>,
    /// Lift all.
    pub clear: bool,
    /// Of a list, if it is not UTF-8.
    pub encoding: Option<String>,
}

/// A store's rules. It serialises as the JSON of `pointsieve exclusions`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Exclusions {
    /// Those that stand.
    pub rules: Vec<Exclusion>,
    /// The rules that were lifted whole.
    pub lifted_rules: u64,
    /// The devices that are let in again.
    pub lifted_devices: u64,
}

/// One rule.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Exclusion {
    /// Counts from 1, and changes when an earlier rule is lifted.
    pub number: u64,
    /// Whether only the rows that it describes are kept, as by a first build; or else they are left out.
    pub keeps: bool,
    /// The rows that it is about. Ids are only counted, as the store does not have them.
    pub rows: String,
    /// For the rule that has all the deleted devices, their number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<u64>,
}

/// Lists a store's standing deletions and its first build's conditions and box, after lifting any that are asked for.
/// Lifting a rule brings no row back.
pub fn exclusions(store: impl AsRef<Path>, options: &ExclusionsOptions, runtime: &Runtime) -> Result<Exclusions> {
    refuse_any(&[(options.clear && options.lift.is_some(), "give either ‹lift› or ‹clear›")])?;
    runtime.check()?;
    let root = Location::new(store, runtime)?;
    let mut store = Snapshot::require(&root, None)?;
    let mut done = Exclusions::default();
    if options.clear || options.lift.is_some() {
        let transaction = Transaction::begin(&root)?;
        let job = fresh_job(&transaction, runtime)?;
        let text = options.lift.as_deref().unwrap_or_default().trim();
        // A list is read once, and only if the text is no rule's.
        let condition = std::cell::OnceCell::new();
        store = commit(&transaction, &job, CommitKind::Lift, |latest| {
            done = Exclusions {
                lifted_rules: if options.clear { latest.info().rules } else { 0 },
                ..Exclusions::default()
            };
            // Rules that cannot be read can still be cleared.
            let mut book =
                if options.clear { RuleBook::of_files(&job.layout, &[], None) } else { RuleBook::of(&latest) }?;
            let named =
                book.rules().zip(1..).position(|(rule, number)| text == rule.text() || text.parse() == Ok(number));
            if let Some(place) = named {
                book.remove(place);
                done.lifted_rules = 1;
            } else if !options.clear {
                if condition.get().is_none() && text.parse::<u64>().is_err() {
                    let parsed = TextParser {
                        columns: owned_names(latest.schema()),
                        encoding: options.encoding.as_deref(),
                        runtime,
                    }
                    .condition(&[text.into()])?;
                    condition.get_or_init(|| parsed);
                }
                condition.get().inspect(|condition| lift(&mut book, condition, &latest, &mut done));
                if done.lifted_rules + done.lifted_devices == 0 {
                    let remedy =
                        "pointsieve exclusions lists the rules; give ‹lift› one's number, or some deleted devices";
                    return Err(ErrorKind::NotFound.in_store(&root, format!("{} lifts nothing", quoted(text)), remedy));
                }
            }
            let mut next = Manifest::clone(&latest.manifest);
            book.save(&mut next, &job.layout, &job.writer).map(|()| next)
        })?;
    }
    let describe = |(rule, number): (&Rule, u64)| Exclusion {
        number,
        keeps: rule.kind == RuleKind::Build,
        rows: rule.text(),
        devices: rule.devices().map(HashedIds::count),
    };
    Ok(Exclusions { rules: RuleBook::of(&store)?.rules().zip(1..).map(describe).collect(), ..done })
}

fn lift(book: &mut RuleBook, condition: &Condition, store: &Snapshot, done: &mut Exclusions) {
    let columns = owned_names(store.schema());
    let stored_name = |name: &str| Some(Expr::Column(columns[find_column(&columns, name)?].clone()));
    let as_stored = |predicate: Predicate| predicate.replace_columns(&stored_name).by_letters();
    let condition = condition.clone().map(as_stored);
    let spelled = |rule: Rule| {
        let rule = rule.map_predicates(as_stored).sealed(|_| true);
        let hashes: Vec<_> = rule.criteria.condition.tests().iter().map(|predicate| predicate.hashed.clone()).collect();
        (rule.text(), hashes)
    };
    let is_named = |rule: &Rule| {
        let criteria = Criteria { condition: condition.clone(), ..rule.criteria.clone() };
        let may_be = rule.kind != RuleKind::Devices && rule.criteria.areas.coverage == Coverage::Everything;
        may_be && spelled(rule.clone()) == spelled(Rule { criteria, ..rule.clone() })
    };
    while let Some(place) = { book.rules().position(is_named) } {
        book.remove(place);
        done.lifted_rules += 1;
    }

    let names_devices = |predicate: &Predicate| {
        predicate.names_values()
            && !predicate.is_negated
            && predicate.column().is_some_and(|column| Some(column) == store.device().as_deref())
    };
    if is_choice(&condition) && condition.tests().into_iter().all(names_devices) {
        let ids = condition.tests().into_iter().flat_map(|predicate| &predicate.values).map(String::as_str);
        done.lifted_devices = book.change_devices(ids, HashedIds::without);
    }
}

/// Whether it holds where any of its tests does.
fn is_choice(condition: &Condition) -> bool {
    match condition {
        Logic::Test(_) => true,
        Logic::All(parts) => parts.len() == 1 && is_choice(&parts[0]),
        Logic::Any(parts) => parts.iter().all(is_choice),
    }
}
