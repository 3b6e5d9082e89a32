//! The rules by which a store leaves rows of later deliveries out. They hold ids only as keyed hashes.

use std::hash::{BuildHasher, RandomState};

use serde::{Deserialize, Serialize};

use super::Criteria;
use crate::areas::Coverage;
use crate::arrays::{find_column, owned_names};
use crate::error::{OrEncoding, Result};
use crate::expr::{Condition, Expr, HashKey, HashedIds, Logic, ParseContext, Predicate, word};
use crate::roles::is_named_as_device;
use crate::store::{Layout, Manifest, RuleFile, RuleKind, Snapshot, damaged};
use crate::words::counted;

#[derive(Clone)]
pub struct Rule {
    pub kind: RuleKind,
    pub criteria: Criteria,
    /// What the store's device was called when the rule was made. An overwrite may call it otherwise.
    pub device: Option<String>,
    pub key: HashKey,
}

#[derive(Serialize, Deserialize)]
struct RuleHeader {
    kind: RuleKind,
    device: Option<String>,
}

pub fn new_key() -> HashKey {
    [0, 1].map(|half| RandomState::new().hash_one(half))
}

impl Rule {
    pub fn encode(&self) -> Result<Vec<u8>> {
        self.criteria.encode(RuleHeader { kind: self.kind, device: self.device.clone() }, self.key)
    }

    pub fn decode(bytes: Vec<u8>) -> Result<Self> {
        let (criteria, RuleHeader { kind, device }, key) = Criteria::decode(bytes).encoding()?;
        Ok(Self { kind, criteria, device, key })
    }

    pub fn read(layout: &Layout, file: &RuleFile) -> Result<Self> {
        Self::decode(layout.read_rule(file)?).map_err(|cause| damaged(&layout.rule(&file.id), cause))
    }

    pub fn map_predicates(mut self, change: impl FnMut(Predicate) -> Predicate) -> Self {
        self.criteria.condition = self.criteria.condition.map(change);
        self
    }

    /// For a store or a delivery whose device has that name.
    pub fn on_device(self, device: Option<&str>) -> Self {
        let Some((old, new)) = self.device.clone().zip(device) else { return self };
        let rename = |name: &str| find_column(&[name], &old).map(|_| Expr::Column(new.into()));
        Self { device: Some(new.into()), ..self.map_predicates(|predicate| predicate.replace_columns(&rename)) }
    }

    /// As a store keeps it: with hashes in place of ids, and of any other values that are `is_secret`. The lists of
    /// a first build keep only their paths, since each append reads them anew.
    pub fn sealed(mut self, is_secret: impl Fn(&Predicate) -> bool) -> Self {
        let (kind, key, device) = (self.kind, self.key, self.device.clone());
        self.criteria.watched.clear();
        self.map_predicates(|predicate| {
            let is_id = |name: &String| is_named_as_device(name) || find_column(device.as_slice(), name).is_some();
            let is_id = predicate.subject.columns().iter().any(is_id);
            if kind == RuleKind::Build && predicate.list.is_some() {
                Predicate { values: Vec::new(), ..predicate }
            } else if predicate.names_values() && predicate.hashed.is_none() && (is_id || is_secret(&predicate)) {
                let ids = HashedIds::of(predicate.values.iter().map(String::as_str), key);
                Predicate { is_negated: predicate.is_negated, ..Predicate::of_ids(predicate.subject, ids) }
            } else {
                predicate
            }
        })
    }

    /// Those of the rule that has all the deleted devices.
    pub fn devices(&self) -> Option<&HashedIds> {
        self.criteria.condition.tests().first()?.hashed.as_deref().filter(|_| self.kind == RuleKind::Devices)
    }

    /// What follows "the rows".
    pub fn description(&self) -> String {
        let has_areas = self.criteria.areas.coverage != Coverage::Everything;
        format!("{}{}", if has_areas { "" } else { "where " }, self.text().replace('‹', "<"))
    }

    /// The rows that it is about, in words.
    pub fn text(&self) -> String {
        let Criteria { areas, invert, condition, timezone, .. } = &self.criteria;
        let condition = condition.print(&mut |predicate| match (&predicate.hashed, &predicate.list) {
            (Some(ids), _) => Some(format!("({})", counted(ids.count(), "hashed id"))),
            (_, Some(path)) if self.kind == RuleKind::Build => Some(format!("@{}", word(path))),
            (_, Some(_)) => Some(format!("({})", counted(predicate.values.len() as u64, "value"))),
            _ => None,
        });
        let zone = timezone.as_ref().map_or(String::new(), |zone| format!(" (in {zone})"));
        let side = if *invert { "outside" } else { "inside" };
        let place = match (areas.coverage, areas.within) {
            (Coverage::Everything, _) => None,
            (Coverage::Unlocated, _) => Some("with no position".into()),
            (Coverage::Boxes, _) => Some(format!("{side} the box {}", areas.bounds)),
            (_, None) => Some(format!("{side} polygons that span {}", areas.bounds)),
            (_, Some(within)) => {
                Some(format!("{side} {} m around features that span {}", within.metres(), areas.bounds))
            }
        };
        Vec::from_iter(place.into_iter().chain((!condition.is_empty()).then(|| condition + &zone))).join(" and ")
    }
}

/// A store's rules, to be read or changed.
pub struct RuleBook {
    /// With the files of those that have one.
    rules: Vec<(Rule, Option<RuleFile>)>,
    device: Option<String>,
    key: HashKey,
}

impl RuleBook {
    pub fn of(store: &Snapshot) -> Result<Self> {
        let mut book = Self::of_files(&store.layout, &store.manifest.rules, store.device())?;
        let columns = &owned_names(store.schema());
        let context = ParseContext { columns, read_list: &|_, _| Ok(Vec::new()), warn: &|_| {} };
        for text in store.manifest.text_conditions() {
            // Release 0.2 remembered them as they were typed.
            let condition = Condition::parse(std::slice::from_ref(text), &context)?;
            book.rules.push((book.rule(RuleKind::Build, Criteria::anywhere(condition)), None));
        }
        Ok(book)
    }

    pub fn of_files(layout: &Layout, files: &[RuleFile], device: Option<String>) -> Result<Self> {
        let read = |file: &RuleFile| Ok((Rule::read(layout, file)?.on_device(device.as_deref()), Some(file.clone())));
        let rules = crate::parallel::map(layout.root.parallelism(), files, read)?;
        Ok(Self { key: rules.first().map_or_else(new_key, |(rule, _)| rule.key), rules, device })
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(|(rule, _)| rule)
    }

    pub fn rule(&self, kind: RuleKind, criteria: Criteria) -> Rule {
        Rule { kind, criteria, device: self.device.clone(), key: self.key }
    }

    pub fn add(&mut self, rule: Rule) {
        self.rules.push((rule.sealed(|_| false), None));
    }

    pub fn remove(&mut self, place: usize) {
        self.rules.remove(place);
    }

    /// The deleted devices become what `change` makes of them and these ids. Returns by how many they differ.
    pub fn change_devices<'a>(
        &mut self,
        ids: impl IntoIterator<Item = &'a str>,
        change: fn(&HashedIds, &HashedIds) -> HashedIds,
    ) -> u64 {
        let place = self.rules().position(|rule| rule.kind == RuleKind::Devices);
        let old = place.map(|place| self.rules[place].0.clone());
        let key = old.as_ref().map_or(self.key, |old| old.key);
        let none = HashedIds::of([], key);
        let before = old.as_ref().and_then(Rule::devices).unwrap_or(&none);
        let after = change(before, &HashedIds::of(ids, key));
        let (changed, is_empty) = (after.count().abs_diff(before.count()), after.count() == 0);
        if let Some(device) = self.device.clone().or(old.and_then(|old| old.device)).filter(|_| changed > 0) {
            let criteria = Criteria::anywhere(Logic::Test(Predicate::of_ids(Expr::Column(device.clone()), after)));
            let rule = Rule { kind: RuleKind::Devices, criteria, device: Some(device), key };
            let places = place.map_or(self.rules.len()..self.rules.len(), |place| place..place + 1);
            self.rules.splice(places, (!is_empty).then_some((rule, None)));
        }
        changed
    }

    /// Hashes the ids that its rules still show, and the values that are `is_secret`.
    pub fn seal(&mut self, is_secret: impl Fn(&Predicate) -> bool) {
        for (rule, file) in &mut self.rules {
            let sealed = Rule { device: self.device.clone(), ..rule.clone() }.sealed(&is_secret);
            if sealed.criteria.condition != rule.criteria.condition {
                (*rule, *file) = (sealed, None);
            }
        }
    }

    /// Makes these the manifest's rules, and writes those that have no file.
    pub fn save(self, manifest: &mut Manifest, layout: &Layout, writer: &str) -> Result<()> {
        manifest.remembered.iter_mut().for_each(|remembered| remembered.conditions.clear());
        manifest.rules.clear();
        for (rule, file) in self.rules {
            let bytes = file.is_none().then(|| rule.sealed(|_| false).encode()).transpose()?;
            if let Some(bytes) = bytes.filter(|bytes| !manifest.rules.iter().any(|file| file.holds(bytes))) {
                // One that could not be read back would stop every append.
                Rule::decode(bytes.clone())?;
                manifest.rules.push(layout.write_rule(writer, &bytes)?);
            }
            manifest.rules.extend(file);
        }
        Ok(())
    }
}
