//! Which rules a build has to keep to, and which it leaves in the store.

use std::hash::Hasher;

use twox_hash::XxHash3_64;

use super::BuildOptions;
use super::filter::typed_columns;
use crate::areas::AreaIndex;
use crate::columnar::{find_column, owned_names};
use crate::erase::{self, Criteria, Rule, RuleBook};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Clause, Formula};
use crate::geometry::BBox;
use crate::input::{ColumnType, PointFiles, read_conditions, read_values};
use crate::runtime::Runtime;
use crate::store::{Manifest, RuleFile, RuleKind, Snapshot, Transaction};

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
        let fit = |mut clause: Clause| {
            let axis = base.and_then(|base| find_column(&base.columns.position_names(), &clause.column));
            clause.column = axis.map_or(clause.column, |axis| inputs.position_names()[axis].clone());
            clause.is_text |= !clause.is_number && inputs.given_type(&clause.column) == Some(ColumnType::Text);
            clause
        };
        let mut theirs = Vec::new();
        for mut rule in std::mem::take(&mut self.all) {
            if rule.kind == RuleKind::Build {
                observer.note(&format!("as the store's first build did, keeping only the rows {}", rule.description()));
                rule.criteria.formula = rule.criteria.formula.try_map(&mut |clause| {
                    let read =
                        |path| read_values(path, &clause.column, encoding, &|warning| observer.warn(warning), runtime);
                    let values = clause.list.as_deref().map_or_else(|| Ok(clause.values.clone()), read)?;
                    Ok(Clause { values, ..clause.clone() })
                })?;
                rule.criteria.formula.warnings_of_empty_lists().iter().for_each(|warning| observer.warn(warning));
            }
            theirs.push(rule.on_device(inputs.device()).map_clauses(fit));
        }

        let key = theirs.first().map_or_else(erase::new_key, |rule| rule.key);
        let rule = |criteria| Rule { kind: RuleKind::Build, criteria, device: inputs.device().map(String::from), key };
        for text in &options.conditions {
            let (formula, slips) =
                read_conditions(std::slice::from_ref(text), &inputs.first_names(), encoding, runtime)?;
            formula.warnings_of_empty_lists().iter().for_each(|warning| observer.warn(warning));
            self.slips.extend(slips);
            self.all.push(rule(Criteria::anywhere(formula)).map_clauses(fit));
        }
        if let Some(bbox) = options.bbox {
            let areas = AreaIndex::of_boxes(bbox.parts().into_iter().map(|bounds| (0, bounds)), 1, None).into();
            self.all.push(rule(Criteria { areas, ..Criteria::anywhere(Formula::default()) }));
        }
        options.bbox.and_then(BBox::warning).inspect(|warning| observer.warn(warning));
        self.own = self.all.len();
        self.all.extend(theirs);
        Ok(())
    }

    /// Changes with any rule, and with any list.
    pub fn digest(&self) -> u64 {
        let mut hasher = XxHash3_64::new();
        let values = self.all.iter().flat_map(|rule| rule.criteria.formula.tests()).flat_map(|clause| &clause.values);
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
            let fits = criteria.formula.columns().iter().all(|column| find_column(&known, column).is_some());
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
