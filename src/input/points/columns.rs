//! Unites the columns of many files by name, and brings any of their rows to the united schema.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::PointFiles;
use super::raw::{RawBatch, RawColumn};
use crate::arrays::{self, NameIndex, POSITION_KEY, widen};
use crate::columnar::stored_form::are_whole_millis;
use crate::error::{Error, ErrorKind, Result};
use crate::input::cells::{ClockChanges, DAY_ORDER_KEY, Evidence, ZONE_KEY, day_order, parse_field};
use crate::input::limits::refuse_many_columns;
use crate::storage::Location;
use crate::time::{DateTime, DayOrder};
use crate::words::quoted;

/// Those of the position, its text and the time.
const ADDED_COLUMNS: usize = 5;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UnitedColumns {
    columns: Vec<UnitedColumn>,
    /// Whether any file has been added, even one with no columns that were wanted.
    is_begun: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct UnitedColumn {
    /// Its type unites only the files that have types, and is `Null` if there are none.
    #[serde(with = "arrays::field_as_text")]
    field: Field,
    typed_in: String,
    /// What the files without types held, and the file that last widened it.
    text: Option<(Evidence, String)>,
    /// A date among the text that depends on the order of day and month.
    example: Option<String>,
    changes: [ClockChanges; 2],
    has_distant_times: bool,
    has_fine_times: bool,
}

/// The columns as they are to be stored.
pub struct SettledColumns {
    pub schema: SchemaRef,
    /// Those that are text only because they have held no value.
    pub empty: Vec<String>,
    /// Those with a time that is no whole number of milliseconds.
    pub fine_times: Vec<String>,
    /// Those that hold dates but have to stay text: each one's name, problem and remedy.
    pub undated: Vec<[String; 3]>,
    pub warnings: Vec<String>,
}

/// The two types that dates like `example` could have.
pub fn order_settings(column: &str, example: &str) -> String {
    let kind = if example.contains(':') { "timestamp" } else { "date" };
    DayOrder::BOTH.map(|order| format!("‹types={column}={kind}:{}›", order.format_like(example))).join(" or ")
}

impl UnitedColumns {
    pub fn of(batch: &RawBatch, file: &Location) -> Self {
        let file = file.to_string();
        let depends_on_order =
            |cell: &&str| matches!(DateTime::readings(cell.trim().as_bytes()), [one, other] if one != other);
        let example =
            |values: &ArrayRef| values.as_string::<i32>().iter().flatten().find(depends_on_order).map(String::from);
        let column = |RawColumn { field, values, evidence, changes, has_distant_times }: &RawColumn| UnitedColumn {
            field: if evidence.is_some() { field.clone().with_data_type(DataType::Null) } else { field.clone() },
            typed_in: file.clone(),
            text: evidence.map(|evidence| (evidence, file.clone())),
            example: evidence
                .filter(|evidence| evidence.depends_on_order() && evidence.is_dated())
                .and_then(|_| example(values)),
            changes: *changes,
            has_distant_times: *has_distant_times,
            has_fine_times: evidence.map_or_else(|| !are_whole_millis(values), Evidence::is_finer_than_millis),
        };
        Self { columns: batch.columns.iter().map(column).collect(), is_begun: true }
    }

    pub fn unite(&mut self, other: Self) -> Result<()> {
        if !self.is_begun || !other.is_begun {
            *self = if self.is_begun { std::mem::take(self) } else { other };
            return Ok(());
        }
        let mut in_both = vec![false; self.columns.len()];
        let known: NameIndex<_> = self.columns.iter().map(|column| column.field.name().as_str()).collect();
        let places: Vec<_> = other.columns.iter().map(|column| known.exactly(column.field.name())).collect();
        for (place, mut column) in places.into_iter().zip(other.columns) {
            match place {
                Some(index) => {
                    self.columns[index].unite(column)?;
                    in_both[index] = true;
                }
                None => {
                    // The limit is on a file's own columns, to which a few may have been added.
                    refuse_many_columns(self.columns.len().saturating_sub(ADDED_COLUMNS), &column.typed_in)?;
                    column.allow_absence();
                    self.columns.push(column);
                    in_both.push(true);
                }
            }
        }
        let absent = self.columns.iter_mut().zip(in_both).filter(|(_, in_both)| !in_both);
        absent.for_each(|(column, _)| column.allow_absence());
        Ok(())
    }

    pub fn settle(self, inputs: &PointFiles) -> Result<SettledColumns> {
        let store = inputs.store_columns.as_ref();
        let store_names = store.map(|store| NameIndex::of(store));
        let mut settled = SettledColumns {
            schema: Schema::empty().into(),
            empty: Vec::new(),
            fine_times: Vec::new(),
            undated: Vec::new(),
            warnings: Vec::new(),
        };
        let mut fields = Vec::new();
        for column in self.columns {
            let place = store_names.as_ref().and_then(|names| names.find(column.field.name()));
            let partner = store.zip(place).map(|(store, place)| store.field(place));
            fields.push(column.settle(partner, inputs, &mut settled)?);
        }
        Ok(SettledColumns { schema: Arc::new(Schema::new(fields)), ..settled })
    }
}

impl UnitedColumn {
    fn allow_absence(&mut self) {
        self.field.set_nullable(true);
        self.field.metadata_mut().remove(POSITION_KEY);
    }

    fn unite(&mut self, other: Self) -> Result<()> {
        let ours = self.field.data_type();
        let theirs = other.field.data_type();
        let united = widen(ours, theirs).ok_or_else(|| self.clash(theirs, &other.typed_in))?;
        if ours.is_null() {
            self.typed_in = other.typed_in;
        }
        self.field.set_data_type(united);
        self.field.set_nullable(self.field.is_nullable() || other.field.is_nullable());
        self.field.metadata_mut().retain(|key, value| other.field.metadata().get(key) == Some(value));
        self.text = match (self.text.take(), other.text) {
            (Some((seen, _)), Some((more, file))) if seen | more != seen => Some((seen | more, file)),
            (ours, theirs) => ours.or(theirs),
        };
        self.example = self.example.take().or(other.example);
        self.changes.iter_mut().zip(other.changes).for_each(|(ours, theirs)| ours.add(theirs));
        self.has_distant_times |= other.has_distant_times;
        self.has_fine_times |= other.has_fine_times;
        // A later file may yet show the order.
        if self.text.as_ref().is_some_and(|(evidence, _)| evidence.lacks_order()) {
            Ok(())
        } else {
            self.data_type().map(drop)
        }
    }

    /// `partner` is the column of a store that it is to join.
    fn settle(mut self, partner: Option<&Field>, inputs: &PointFiles, settled: &mut SettledColumns) -> Result<Field> {
        let zone = inputs.options.input_timezone.as_ref();
        let name = self.field.name().clone();
        settled.fine_times.extend(self.has_fine_times.then(|| name.clone()));
        let partner_type = partner.map(|partner| arrays::plain_field(partner).data_type().clone());
        self.text.iter_mut().for_each(|(evidence, _)| *evidence = evidence.or_in_order(partner.and_then(day_order)));
        let mut field = self.field.clone().with_data_type(self.data_type()?);
        let evidence = self.text.as_ref().map(|(evidence, _)| *evidence);
        if let Some(evidence) = evidence.filter(|_| self.field.data_type().is_null()) {
            settled.empty.extend(evidence.is_blank().then(|| name.clone()));
            match &partner_type {
                Some(own) if own.is_string() => return Ok(field.with_data_type(DataType::Utf8)),
                Some(_) => {}
                None => field.set_data_type(evidence.data_type_of(if inputs.device() == Some(&name) {
                    "id"
                } else {
                    &name
                })),
            }
            if let Some(example) = self.example.filter(|_| evidence.is_dated() && evidence.lacks_order()) {
                let doubt = if evidence.shows_both_orders() {
                    "some day-first and some month-first"
                } else {
                    "which could be day-first or month-first"
                };
                let problem = format!("column {} holds dates such as {}, {doubt}", quoted(&name), quoted(&example));
                let remedy = format!("give {}", order_settings(&name, &example));
                if let Some(((_, file), _)) = self.text.as_ref().zip(partner) {
                    return Err(ErrorKind::TypeMismatch.in_file(file, problem, remedy));
                }
                settled.undated.push([name.clone(), problem, remedy]);
            }
        }
        let order = evidence.and_then(Evidence::day_order);
        if let Some((own, usual)) = order.zip(partner.and_then(day_order)).filter(|(own, usual)| own != usual) {
            let orders = format!("{} here, and is read so, but was {} before", own.name(), usual.name());
            settled
                .warnings
                .push(format!("column {} is {orders}, as is taken wherever the dates do not tell", quoted(&name)));
        }
        if evidence.is_some() && arrays::is_time(field.data_type()) {
            let is_instant = matches!(field.data_type(), DataType::Timestamp(_, Some(_)));
            let spelling = [
                (DAY_ORDER_KEY, order.map(DayOrder::name)),
                (ZONE_KEY, zone.filter(|_| is_instant).map(String::as_str)),
            ];
            field.metadata_mut().retain(|key, _| key != DAY_ORDER_KEY && key != ZONE_KEY);
            field
                .metadata_mut()
                .extend(spelling.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))));
        }
        if matches!(field.data_type(), DataType::Timestamp(..)) {
            settled.warnings.extend(self.changes[order.map_or(0, |order| order as usize)].warning(&name));
        }
        Ok(if self.has_distant_times { arrays::in_microseconds(&field) } else { field })
    }

    fn data_type(&self) -> Result<DataType> {
        let typed = self.field.data_type();
        let plain = arrays::plain_field(&self.field);
        match &self.text {
            None => Ok(typed.clone()),
            Some((evidence, _)) if typed.is_null() => Ok(evidence.data_type()),
            Some((evidence, _)) if evidence.is_blank() => Ok(typed.clone()),
            Some(_) if plain.data_type().is_string() => Ok(plain.data_type().clone()),
            Some((evidence, file)) => widen(typed, &evidence.data_type())
                .filter(|united| !united.is_floating() || evidence.fits_double())
                .ok_or_else(|| self.clash(&evidence.data_type(), file)),
        }
    }

    fn clash(&self, other_type: &DataType, other_file: &str) -> Error {
        let name = self.field.name();
        let ours = format!("{} in {}", self.field.data_type(), self.typed_in);
        let problem = format!("column {} is {other_type} here, but {ours}", quoted(name));
        ErrorKind::TypeMismatch.in_file(other_file, problem, format!("give it one type, as in ‹types={name}=text›"))
    }
}

/// The columns of `schema`, which is plain, from a batch that a scan gave. Those it lacks are null.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    if batch.schema_ref() == schema {
        return Ok(batch.clone());
    }
    let own = NameIndex::of(batch.schema_ref());
    let column = |field: &FieldRef| {
        let converted = match own.exactly(field.name()).map(|place| batch.column(place)) {
            None => Ok(new_null_array(field.data_type(), batch.num_rows())),
            Some(values) if values.data_type() == field.data_type() => Ok(values.clone()),
            Some(values) => match (values.as_string_opt(), values.as_any_dictionary_opt()) {
                (Some(cells), _) => parse_field(cells, field),
                (_, Some(dictionary)) => parse_field(dictionary.values().as_string(), field).and_then(|parsed| {
                    arrow_select::take::take(&parsed, dictionary.keys(), None).map_err(|error| error.to_string())
                }),
                _ => arrays::convert(values, field.data_type()).map_err(|error| error.to_string()),
            },
        };
        converted.map_err(|cause| {
            let problem = format!("the files' values do not all fit {} ({cause})", field.data_type());
            let remedy = format!("use ‹types={}=text›", field.name());
            ErrorKind::TypeMismatch.in_file(format!("column {}", quoted(field.name())), problem, remedy)
        })
    };
    arrays::try_batch(schema, schema.fields().iter().map(column), batch.num_rows())
}
