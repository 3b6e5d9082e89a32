//! The rules that a build's rows must pass: its own conditions and box, and those that the store has.

use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use crate::areas::Coverage;
use crate::arrays::field_as_text::decode_schema;
use crate::arrays::{self, NameIndex, find_column};
use crate::erase::Rule;
use crate::error::{Error, OrEncoding, Result};
use crate::expr::{Binder, Expr, Predicate};
use crate::input::{self, PointBatch, PointFiles};
use crate::job::Job;
use crate::scan::ScanRequest;
use crate::store::{RuleKind, Snapshot, StoreColumns};
use crate::words::quoted;

/// As it is sent to a worker, which finds the rules among the spills.
#[derive(Clone, Serialize, Deserialize)]
pub struct RowFilter {
    /// For each rule, of the columns that it tests. One that has only hashed ids to meet is `Null`: any type will do.
    schemas: Vec<String>,
    #[serde(skip)]
    bound: Arc<OnceLock<Vec<BoundRule>>>,
}

pub struct BoundRule {
    kind: RuleKind,
    request: ScanRequest,
    /// For messages.
    input: String,
}

/// The rows that were left out, by the cause.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct LeftOut {
    pub filtered: u64,
    pub cropped: u64,
    pub excluded: u64,
}

fn rule_file(place: usize) -> String {
    format!("rule-{place}.bin")
}

/// A column of text has no type until it has been read through. Hashed ids need none.
pub fn typed_columns<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> Vec<String> {
    let tests = rules.into_iter().flat_map(|rule| rule.criteria.condition.tests());
    tests.filter(|predicate| predicate.hashed.is_none()).flat_map(Predicate::exprs).flat_map(Expr::columns).collect()
}

impl RowFilter {
    /// The first `own` of the rules are this build's. It reads the columns that need a type.
    pub fn new(rules: &[Rule], own: usize, inputs: &PointFiles, base: Option<&Snapshot>, job: &Job) -> Result<Self> {
        let typed = inputs.schema(Some(&typed_columns(rules)))?;
        let known = inputs.first_names();
        let held = |name: &str| {
            let store = base.map(Snapshot::schema)?;
            Some(arrays::plain_field(store.field(NameIndex::of(store).find(name)?)))
        };
        let field = |rule: &Rule, needs_type: &[String], name: &String| {
            if find_column(needs_type, name).is_none() {
                let may_be_absent = rule.kind != RuleKind::Build || find_column(&known, name).is_some();
                return may_be_absent.then(|| Field::new(name, DataType::Null, true));
            }
            let Some(own) = NameIndex::of(&typed).find(name).map(|place| arrays::plain_field(typed.field(place)))
            else {
                // The store will have nulls there.
                return held(name).filter(|_| rule.kind != RuleKind::Build);
            };
            let held = held(name).filter(|held| base.is_some_and(|base| !base.manifest.empty.contains(held.name())));
            Some(match held.filter(|_| inputs.given_type(own.name()).is_none()) {
                Some(held) if own.data_type().is_string() => own.with_data_type(held.data_type().clone()),
                Some(held) => match arrays::widen(own.data_type(), held.data_type()) {
                    Some(wider) => own.with_data_type(wider),
                    None => own,
                },
                None => own,
            })
        };
        let (mut schemas, mut bound) = (Vec::new(), Vec::new());
        for (place, rule) in rules.iter().enumerate() {
            let mut fields = Vec::<Field>::new();
            let needs_type = typed_columns([rule]);
            for field in rule.criteria.condition.columns().iter().filter_map(|name| field(rule, &needs_type, name)) {
                fields
                    .extend(fields.iter().all(|known| known.name() != field.name()).then(|| field.with_nullable(true)));
            }
            let schema = Schema::new(fields);
            schemas.push(StoreColumns::encode_schema(&schema));
            let binder = Binder::new(inputs.first().to_string(), schema.into(), known.clone(), &[]);
            let request = rule.criteria.bind(binder, &job.runtime).map_err(|mut error| {
                if let (Error::Input { remedy, .. }, true) = (&mut error, place >= own) {
                    *remedy += &format!("; or lift the store's rule {} by pointsieve exclusions", quoted(&rule.text()));
                }
                error
            })?;
            bound.push(BoundRule { kind: rule.kind, request, input: super::delivery::name_of(inputs) });
        }
        Ok(Self { schemas, bound: Arc::new(bound.into()) })
    }

    /// Of the first `own` rules.
    pub fn warnings(&self, own: usize) -> Vec<String> {
        self.bound.get().into_iter().flatten().take(own).flat_map(|rule| rule.request.filter.warnings()).collect()
    }

    /// With their lists as they have been read here.
    pub fn publish(rules: &[Rule], job: &Job) -> Result<()> {
        rules.iter().enumerate().try_for_each(|(place, rule)| job.spills.join(rule_file(place)).write(&rule.encode()?))
    }

    pub fn bind(&self, job: &Job) -> Result<&[BoundRule]> {
        if let Some(bound) = self.bound.get() {
            return Ok(bound);
        }
        let fetch = |(place, schema): (usize, &String)| {
            let Rule { kind, criteria, .. } = Rule::decode(job.spills.join(rule_file(place)).read()?)?;
            let binder = Binder::new(String::new(), decode_schema(schema).encoding()?.into(), Vec::new(), &[]);
            Ok(BoundRule { kind, request: criteria.bind(binder, &job.runtime)?, input: "the input".into() })
        };
        let bound = self.schemas.iter().enumerate().map(fetch).collect::<Result<_>>()?;
        Ok(self.bound.get_or_init(|| bound))
    }
}

impl BoundRule {
    /// Whether it is about the rows as they are stored, and not as they are read.
    pub fn is_deletion(&self) -> bool {
        self.kind != RuleKind::Build
    }

    pub fn apply(&self, batch: PointBatch, left_out: &mut LeftOut) -> Result<PointBatch> {
        let marked = self.request.mark(&self.tested(&batch.rows)?, &batch.positions)?;
        let kept = BooleanArray::new(if self.is_deletion() { !&marked } else { marked }, None);
        let cause = match self.request.areas.coverage {
            _ if self.is_deletion() => &mut left_out.excluded,
            Coverage::Everything => &mut left_out.filtered,
            _ => &mut left_out.cropped,
        };
        *cause += kept.false_count() as u64;
        if kept.false_count() == 0 { Ok(batch) } else { batch.filter(&kept) }
    }

    fn conformed(&self, rows: &RecordBatch, field: &FieldRef) -> Result<ArrayRef> {
        match input::conform(rows, &Arc::new(Schema::new([field.clone()]))) {
            Err(Error::Input { kind, file, problem, .. }) => {
                let meant = if field.data_type().is_numeric() { "float" } else { "TYPE" };
                let remedy = format!(
                    "a condition tests it, so correct them, or give ‹types={}={meant}› and ‹rejects=FILE›",
                    field.name()
                );
                Err(kind.in_file(format!("{}, {file}", self.input), problem, remedy))
            }
            conformed => Ok(conformed?.column(0).clone()),
        }
    }

    fn tested(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let own = NameIndex::of(rows.schema_ref());
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for field in self.request.columns.fields() {
            let values = match (field.data_type(), own.find(field.name())) {
                (DataType::Null, Some(place)) => rows.column(place).clone(),
                (DataType::Null, None) => new_null_array(&DataType::Utf8, rows.num_rows()),
                _ => self.conformed(rows, field)?,
            };
            fields.push(Field::new(field.name(), values.data_type().clone(), true));
            columns.push(values);
        }
        arrays::batch(SchemaRef::new(Schema::new(fields)), columns, rows.num_rows())
    }
}
