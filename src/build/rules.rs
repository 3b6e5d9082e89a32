//! Which rules a build has to keep to, and which it leaves in the store.

use std::hash::Hasher;

use twox_hash::XxHash3_64;

use super::BuildOptions;
use super::filter::typed_columns;
use crate::areas::AreaIndex;
use crate::arrays::{find_column, owned_names};
use crate::erase::{self, Criteria, Rule, RuleBook};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Condition, Expr, Predicate};
use crate::geometry::BBox;
use crate::input::{ColumnType, PointFiles, TextParser, read_values};
use crate::runtime::Runtime;
use crate::store::{Manifest, RuleFile, RuleKind, Snapshot, Transaction};
use crate::words::quoted;

pub struct BuildRules {
    /// Its own, and then the store's.
    pub all: Vec<Rule>,
    pub own: usize,
    /// Those of the store's rules that stay.
    files: Vec<RuleFile>,
    /// Of its own conditions and box.
    pub slips: Vec<String>,
}

impl BuildRules {
    /// An append keeps to all the store's rules, and an overwrite to its standing deletions.
    pub fn of_store(transaction: &Transaction, base: Option<&Snapshot>) -> Result<Self> {
        let mut files = transaction.rules()?;
        files.retain(|file| base.is_some() || file.kind != RuleKind::Build);
        let book = base.map_or_else(|| RuleBook::of_files(&transaction.layout, &files, None), RuleBook::of)?;
        Ok(Self { all: book.rules().cloned().collect(), own: 0, files, slips: Vec::new() })
    }

    pub fn need_types(&self) -> bool {
        !typed_columns(&self.all).is_empty()
    }

    /// Adds the build's own, and fits the store's to the input. Every list is read here, once.
    pub fn complete(
        &mut self,
        options: &BuildOptions,
        inputs: &PointFiles,
        base: Option<&Snapshot>,
        runtime: &Runtime,
    ) -> Result<()> {
        let encoding = inputs.encoding();
        let observer = &runtime.observer;
        if base.is_none() && inputs.device().is_none() && self.all.iter().any(|rule| rule.kind == RuleKind::Devices) {
            let problem = "the store leaves deleted devices out, but no one column here is plainly the device";
            let remedy = "name it with ‹device›, or lift the rule by pointsieve exclusions";
            return Err(ErrorKind::UnknownColumn.in_file(inputs.first(), problem, remedy));
        }
        let held = base.map(|base| base.columns.position_names());
        let own_axis = |name: &str| Some(Expr::Column(inputs.position_names()[find_column(&held?, name)?].clone()));
        let fit = |predicate: Predicate| {
            let is_text = predicate.column().is_some_and(|name| inputs.given_type(name) == Some(ColumnType::Text));
            if is_text { predicate.by_letters() } else { predicate }.replace_columns(&own_axis)
        };
        let mut theirs = Vec::new();
        for mut rule in std::mem::take(&mut self.all) {
            if rule.kind == RuleKind::Build {
                observer.note(&format!("as the store's first build did, keeping only the rows {}", rule.description()));
                rule.criteria.condition = rule.criteria.condition.try_map(&mut |predicate| {
                    let read = |path| {
                        read_values(
                            path,
                            predicate.column().unwrap_or_default(),
                            encoding,
                            &|warning| observer.warn(warning),
                            runtime,
                        )
                    };
                    let values = predicate.list.as_deref().map_or_else(|| Ok(predicate.values.clone()), read)?;
                    Ok(Predicate { values, ..predicate.clone() })
                })?;
                rule.criteria.condition.warnings_of_empty_lists().iter().for_each(|warning| observer.warn(warning));
            }
            refuse_evasion(&rule, inputs, base, options.force)?;
            theirs.push(rule.on_device(inputs.device()).map_predicates(fit));
        }

        let key = theirs.first().map_or_else(erase::new_key, |rule| rule.key);
        let rule = |criteria| Rule { kind: RuleKind::Build, criteria, device: inputs.device().map(String::from), key };
        for text in &options.conditions {
            let (condition, slips) = TextParser { columns: inputs.first_names(), encoding, runtime }
                .condition_and_slips(std::slice::from_ref(text))?;
            condition.warnings_of_empty_lists().iter().for_each(|warning| observer.warn(warning));
            self.slips.extend(slips);
            // Hours and days are meant as the input's clocks have them.
            let timezone = options.read.input_timezone.clone().filter(|_| condition.exprs().any(Expr::calls_time_part));
            self.all.push(rule(Criteria { timezone, ..Criteria::anywhere(condition) }).map_predicates(fit));
        }
        if let Some(bbox) = options.bbox {
            let areas = AreaIndex::of_boxes(bbox.parts().into_iter().map(|bounds| (0, bounds)), 1, None).into();
            self.all.push(rule(Criteria { areas, ..Criteria::anywhere(Condition::default()) }));
        }
        options.bbox.and_then(BBox::warning).inspect(|warning| observer.warn(warning));
        self.own = self.all.len();
        self.all.extend(theirs);
        Ok(())
    }

    /// Changes with any rule, and with any list.
    pub fn digest(&self) -> u64 {
        let mut hasher = XxHash3_64::new();
        let values =
            self.all.iter().flat_map(|rule| rule.criteria.condition.tests()).flat_map(|predicate| &predicate.values);
        values.chain(self.files.iter().map(|file| &file.id)).for_each(|text| std::hash::Hash::hash(text, &mut hasher));
        hasher.finish()
    }

    /// For a new store: writes the build's own rules, which its appends will repeat.
    pub fn save_own(&self, manifest: &mut Manifest, transaction: &Transaction, writer: &str) -> Result<()> {
        let mut book = RuleBook::of_files(&transaction.layout, &[], None)?;
        self.all[..self.own].iter().for_each(|rule| book.add(rule.clone()));
        book.save(manifest, &transaction.layout, writer)
    }

    /// The rows of a deletion that was made while this build ran must not come back with it.
    pub fn refuse_overtaken(&self, latest: &Manifest, added: &Snapshot, runtime: &Runtime) -> Result<()> {
        let is_new = |file: &&RuleFile| file.kind != RuleKind::Build && !self.files.contains(file);
        let files: Vec<_> = latest.rules.iter().filter(is_new).cloned().collect();
        for Rule { criteria, .. } in RuleBook::of_files(&added.layout, &files, added.device())?.rules() {
            let known = owned_names(added.schema());
            let fits = criteria.condition.columns().iter().all(|column| find_column(&known, column).is_some());
            if !fits || erase::count(added, &criteria.request(added, runtime)?, &[])?.rows > 0 {
                return Err(Error::overtaken(
                    added.root(),
                    "meanwhile, a deletion has made a rule for some of these rows",
                ));
            }
        }
        Ok(())
    }
}

/// Fails if the ids that a deletion keeps out may be in a column that its rule would not test.
fn refuse_evasion(rule: &Rule, inputs: &PointFiles, base: Option<&Snapshot>, force: bool) -> Result<()> {
    let own = inputs.first_names();
    let has = |name: &&String| find_column(&own, name).is_some();
    let is_device = |name: &&String| find_column(inputs.device().as_slice(), name).is_some();
    if let Some(old) = rule.device.as_ref().filter(has).filter(|old| rule.kind == RuleKind::Devices && !is_device(old))
    {
        let problem = format!("the store has deleted devices by column {}, and this input has that too", quoted(old));
        let remedy = "leave ‹device› out, or lift the rule by pointsieve exclusions";
        return Err(ErrorKind::Conflict.in_file(inputs.first(), problem, remedy));
    }
    let held = base.map_or_else(Vec::new, |base| owned_names(base.schema()));
    let has_new_columns = own.iter().any(|name| find_column(&held, name).is_none());
    let rule = rule.clone().on_device(inputs.device());
    let tests = rule.criteria.condition.tests();
    let columns =
        tests.iter().filter(|predicate| predicate.hashed.is_some()).filter_map(|predicate| predicate.column());
    let mut lacking = columns.filter(|name| find_column(&own, name).is_none() && Some(*name) != inputs.device());
    match lacking
        .next()
        .filter(|_| rule.kind == RuleKind::Deletion && has_new_columns && !force && !inputs.may_gain_columns())
    {
        Some(name) => {
            let problem = format!("the store keeps some ids out by column {}, which it lacks", quoted(name));
            Err(Error::doubtful(inputs.first(), problem, "if it has them under another name, rename that column"))
        }
        None => Ok(()),
    }
}
