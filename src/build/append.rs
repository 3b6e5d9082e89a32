//! Adds a segment to a store: its settings and its columns must fit those that are there.

use arrow_schema::{DataType, Field, FieldRef, Schema};

use super::BuildOptions;
use super::target::{Appended, Target};
use super::widening;
use crate::arrays::{self, NameIndex, POSITION_KEY, find_column, names};
use crate::curve::Sort;
use crate::error::{Error, ErrorKind, OrEncoding, Result};
use crate::input::{DAY_ORDER_KEY, PointFiles};
use crate::storage::Location;
use crate::store::{Inputs, Manifest, Snapshot, StoreColumns};
use crate::words::quoted;

/// The options, with the store's own settings in place of those left at their defaults.
pub fn settle(options: &BuildOptions, store: &Snapshot) -> Result<BuildOptions> {
    let Manifest { sort, decimals, geometry, .. } = *store.manifest;
    let rounding = decimals.map_or("no ‹decimals›".into(), |places| format!("‹decimals={places}›"));
    let differences = [
        (options.sort != Sort::default() && options.sort != sort, format!("‹sort={sort}›")),
        (options.decimals.is_some() && options.decimals != decimals, rounding),
        (options.no_time && !store.manifest.no_time && store.time().is_some(), "no ‹no_time›".into()),
        (options.doubles && store.columns.decimals.is_some(), "no ‹doubles›".into()),
        (options.no_delta && !store.manifest.no_delta, "no ‹no_delta›".into()),
        (options.geometry && !geometry, "no ‹geometry›".into()),
    ];
    if let Some((_, setting)) = differences.iter().find(|(differs, _)| *differs) {
        let remedy = "an append must keep to that, so leave the option out";
        return Err(ErrorKind::Conflict.in_store(store.root(), format!("it was built with {setting}"), remedy));
    }
    let (block_rows, partition_rows) = super::sizes::asked_for(&store.manifest);
    let block_rows = options.block_rows.or(block_rows);
    let partition_rows = options.partition_rows.or(partition_rows);
    let drop_duplicates =
        options.drop_duplicates || store.manifest.remembered.as_ref().is_some_and(|kept| kept.drop_duplicates);
    Ok(BuildOptions { drop_duplicates, sort, decimals, geometry, block_rows, partition_rows, ..options.clone() })
}

/// What an append's segment is to be, where `own` is what its input alone would give.
pub fn target(
    base: &Snapshot,
    own: Manifest,
    fine_times: &[String],
    options: &BuildOptions,
    inputs: &PointFiles,
) -> Result<Target> {
    let mut manifest = base.manifest.without_segments();
    let is_asked =
        |field: &Field| options.read.types.iter().any(|(name, _)| find_column(&[field.name()], name).is_some());
    let retypes = |old: &Field, new: &Field| {
        let has_values = !own.empty.contains(new.name()) && !new.data_type().is_null();
        (has_values && manifest.empty.contains(old.name()))
            || (is_asked(new) && widening::is_lossless(&base.manifest, old, new.data_type()))
    };
    let (united, partners) = unite(&base.columns, &StoreColumns::of(&own).encoding()?, retypes, inputs.first())?;
    let before = NameIndex::of(base.schema());
    let is_empty = |(field, partner): &(&FieldRef, &Option<String>)| {
        let was_empty = manifest.empty.contains(field.name()) || before.exactly(field.name()).is_none();
        was_empty && partner.as_ref().is_none_or(|partner| own.empty.contains(partner))
    };
    manifest.empty =
        united.fields().iter().zip(&partners).filter(is_empty).map(|(field, _)| field.name().clone()).collect();
    // A type that the store remembers must not refuse what its column has been widened for.
    let is_widened = |name: &String| {
        find_column(&names(base.schema()), name)
            .is_some_and(|place| base.schema().field(place).data_type() != united.field(place).data_type())
    };
    manifest.remembered.iter_mut().for_each(|remembered| remembered.read.types.retain(|(name, _)| !is_widened(name)));
    // A later delivery does not settle what the first one left in doubt.
    let is_settled = manifest.time_question.is_none() || options.read.time.is_some();
    manifest.time = manifest.time.or(base.time()).or(own.time.filter(|_| is_settled));
    manifest.time_question = manifest.time_question.or(own.time_question).filter(|_| manifest.time.is_none());
    manifest.device = base.device().or(own.device);
    let has_fine = |(_, partner): &(&FieldRef, &Option<String>)| {
        partner.as_ref().is_some_and(|partner| fine_times.contains(partner))
    };
    for (field, _) in united.fields().iter().zip(&partners).filter(has_fine) {
        manifest.milliseconds.retain(|name| name != field.name());
    }
    manifest.schema = StoreColumns::encode_schema(&united);
    let is_too_large = |field: &&FieldRef| {
        field.data_type().is_integer() && !widening::is_lossless(&base.manifest, field, &DataType::Float64)
    };
    let too_large = base.schema().fields().iter().filter(is_too_large).map(|field| field.name().clone()).collect();
    let name = super::delivery::name_of(inputs);
    Ok(Target { manifest, appended: Some(Appended { name, schema: own.schema, partners, too_large }) })
}

/// The store's columns and then the new ones, and for each its name among `added`, if it is there.
/// A column takes the type of the added one where `retypes` says so of the two.
pub fn unite(
    store: &StoreColumns,
    added: &StoreColumns,
    retypes: impl Fn(&Field, &Field) -> bool,
    blamed: &Location,
) -> Result<(Schema, Vec<Option<String>>)> {
    let own_names = names(&store.schema);
    let [own_places, added_places, stored_places] =
        [&store.schema, &added.schema, &store.stored].map(|it| NameIndex::of(it));
    let mut partners = vec![None; own_names.len()];
    let mut fields: Vec<_> = store.schema.fields().iter().map(|field| Field::clone(field)).collect();
    for (index, field) in added.schema.fields().iter().enumerate() {
        let by_name = own_places
            .find(field.name())
            .filter(|&place| own_names[place] == field.name() || added_places.exactly(own_names[place]).is_none());
        let is_position_there =
            by_name.map_or(stored_places.exactly(field.name()).is_some(), |place| store.position.contains(&place));
        let place = match added.position.iter().position(|&axis| axis == index) {
            Some(axis) => Some(store.position[axis]),
            None if is_position_there => {
                let name = quoted(field.name());
                let problem = format!("its column {name} is not its position, but the store's column of that name is");
                let remedy = "rename it, or name the position with ‹lon› and ‹lat›";
                return Err(ErrorKind::Conflict.in_file(blamed, problem, remedy));
            }
            None => by_name.filter(|&place| partners[place].is_none()),
        };
        let Some(place) = place else {
            fields.push(absent_from_some(field));
            partners.push(Some(field.name().clone()));
            continue;
        };
        partners[place] = Some(field.name().clone());
        let own = &mut fields[place];
        own.set_nullable(own.is_nullable() || field.is_nullable());
        own.metadata_mut().retain(|key, _| key != POSITION_KEY || arrays::is_position(field));
        if own.data_type().is_null() || (!store.position.contains(&place) && retypes(own, field)) {
            own.set_data_type(field.data_type().clone());
        }
        if let Some(order) = field.metadata().get(DAY_ORDER_KEY).filter(|_| arrays::is_time(own.data_type())) {
            own.metadata_mut().entry(DAY_ORDER_KEY.into()).or_insert(order.clone());
        }
    }
    let field =
        |(field, partner): (Field, &Option<String>)| if partner.is_some() { field } else { absent_from_some(&field) };
    Ok((Schema::new(fields.into_iter().zip(&partners).map(field).collect::<Vec<_>>()), partners))
}

fn absent_from_some(field: &Field) -> Field {
    let mut field = field.clone().with_nullable(true);
    field.metadata_mut().remove(POSITION_KEY);
    field
}

/// `latest` with the one segment of `ours` added. Other writers may have committed since `base` was read.
/// Only if `may_widen` can the segment's types replace narrower ones.
pub fn onto(
    mut latest: Manifest,
    ours: &Manifest,
    inputs: &Inputs,
    base: Option<&Manifest>,
    may_widen: bool,
    root: &Location,
) -> Result<Manifest> {
    let conflict = |problem: &str| Err(Error::overtaken(root, format!("meanwhile, another writer {problem}")));
    let settings = |manifest: &Manifest| {
        (manifest.sort, manifest.decimals, manifest.geometry, manifest.longitude.clone(), manifest.latitude.clone())
    };
    if settings(&latest) != settings(ours) {
        return conflict("has replaced the store");
    }
    let theirs = StoreColumns::of(&latest).encoding()?;
    let added = StoreColumns::of(ours).encoding()?;
    let is_empty = |field: &Field| ours.empty.contains(field.name());
    let retypes = |own: &Field, field: &Field| {
        may_widen
            && !is_empty(field)
            && (widening::has_no_values(&latest, own) || widening::is_lossless(&latest, own, field.data_type()))
    };
    let (schema, partners) = unite(&theirs, &added, retypes, root)?;
    let [their_places, added_places] = [&theirs, &added].map(|columns| NameIndex::of(&columns.schema));
    let fits = |(field, partner): (&arrow_schema::FieldRef, &Option<String>)| {
        let written = partner.as_ref().and_then(|name| Some(added.schema.field(added_places.exactly(name)?)));
        written.is_none_or(|written| {
            written.name() == field.name()
                && (written.data_type() == field.data_type() || written.data_type().is_null() || is_empty(written))
        })
    };
    if !schema.fields().iter().zip(&partners).all(fits) {
        return conflict("has changed the store's columns");
    }
    let mut newer = latest.clone();
    newer.segments.retain(|segment| base.is_none_or(|base| !base.has_segment(&segment.id)));
    let held = Snapshot::new(crate::store::Layout::new(root.clone()), newer)?.inputs()?;
    if held.overlaps(inputs) {
        return conflict("has added some of the same input");
    }
    let holds_values = |places: &NameIndex<&str>, empty: &[String], name: &String| {
        places.exactly(name).is_some() && !empty.contains(name)
    };
    let is_still_empty = |name: &String| {
        !holds_values(&their_places, &latest.empty, name) && !holds_values(&added_places, &ours.empty, name)
    };
    latest.empty = arrays::owned_names(&schema).into_iter().filter(is_still_empty).collect();
    latest.time = latest.time.or(ours.time.clone());
    latest.time_question = latest.time_question.or(ours.time_question.clone()).filter(|_| latest.time.is_none());
    latest.device = latest.device.or(ours.device.clone());
    latest.milliseconds.retain(|name| ours.milliseconds.contains(name));
    if may_widen && base.is_some() {
        let types = ours.remembered.as_ref().map(|remembered| &remembered.read.types);
        latest.remembered.iter_mut().zip(types).for_each(|(remembered, types)| remembered.read.types = types.clone());
    }
    latest.schema = StoreColumns::encode_schema(&schema);
    latest.segments.extend(ours.segments.iter().cloned());
    Ok(latest)
}
