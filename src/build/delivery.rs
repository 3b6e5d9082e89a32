//! Holds a delivery against the store that it is to join, for faults that it cannot show alone.

use arrow_schema::{DataType, TimeUnit};

use crate::arrays::{self, Producer, Scalar, find_column};
use crate::error::{Error, Result};
use crate::geometry::{Bounds, Point};
use crate::input::{ColumnType, PointFiles, Role, ScanSummary};
use crate::parallel;
use crate::roles::is_named_as_time;
use crate::runtime::Runtime;
use crate::scan::{Scan, ScanRequest, Source};
use crate::store::{Manifest, Snapshot};
use crate::words::quoted;

/// Three points of one batch, and so of one file.
pub type PointSample = [Point; 3];

const MAX_TESTED_SAMPLES: usize = 24;
/// Nearer to the diagonal than this, in degrees, a point and its mirror image may be in one city.
const MIN_MIRROR_DISTANCE: f64 = 0.5;
const MAX_RADIUS: f64 = 2.0;

/// `base` is `None` for a new store, whose files are held against each other.
pub fn refuse_renamed(inputs: &PointFiles, scanned: &ScanSummary, base: Option<&Snapshot>) -> Result<()> {
    let schema = base.map_or(&scanned.schema, Snapshot::schema);
    let roles = [(Role::Device, inputs.device().map(String::from)), (Role::Time, base.and_then(Snapshot::time))];
    for (role, name) in roles {
        if let Some(place) = name.and_then(|name| find_column(&arrays::names(schema), &name)) {
            inputs.refuse_renamed(role, schema.field(place), base.map(|base| &**base.schema()), scanned)?;
        }
    }
    Ok(())
}

/// Points are swapped if the store has none near them, and some near their mirror images.
pub fn refuse_swapped(samples: &[PointSample], inputs: &PointFiles, base: &Snapshot, runtime: &Runtime) -> Result<()> {
    let source = &Source::Store(base.clone());
    let runtime = &runtime.serial();
    let extent = base.extent().bounds;
    let window = |[x, y]: Point, radius: f64| {
        Bounds::new(x - radius, y - radius, x + radius, y + radius).intersection(Bounds::WORLD)
    };
    let has_rows = |window: Bounds| {
        let request = &ScanRequest { limit: Some(1), ..ScanRequest::window(window, runtime) };
        Ok::<_, Error>(window.intersects(&extent) && Scan { source, request }.for_each(|_| Ok(()))?.rows > 0)
    };
    let is_swapped = |sample: &PointSample| {
        for &[x, y] in sample {
            let distance = (x - y).abs();
            let mirror = window([y, x], MAX_RADIUS.min(distance / 8.0));
            let may_be = distance >= MIN_MIRROR_DISTANCE && x.abs() <= 90.0 && mirror.intersects(&extent);
            if !may_be || has_rows(window([x, y], MAX_RADIUS.min(distance / 2.0)))? || !has_rows(mirror)? {
                return Ok(None);
            }
        }
        Ok(Some(sample[0]))
    };
    let tested: Vec<_> = samples.iter().step_by(samples.len().div_ceil(MAX_TESTED_SAMPLES).max(1)).collect();
    let swapped = parallel::map(base.root().parallelism(), tested.iter().copied(), is_swapped)?;
    let swapped: Vec<_> = swapped.into_iter().flatten().collect();
    let Some([x, y]) = swapped.first().filter(|_| 10 * swapped.len() >= tested.len()) else { return Ok(()) };
    let problem = format!(
        "longitude and latitude look swapped: the store has nothing near longitude {x}, latitude {y}, but has points \
         near longitude {y}, latitude {x}"
    );
    let [lon, lat] = inputs.position_names();
    Err(Error::doubtful(name_of(inputs), problem, format!("if so, use ‹lon={lat}› ‹lat={lon}›")))
}

/// Counts since 1970 in the wrong unit are a thousand, a million or a billion times off.
pub fn refuse_other_unit(added: &Manifest, inputs: &PointFiles, base: &Snapshot) -> Result<()> {
    refuse_moved_time(added, inputs, base)?;
    for field in base.schema().fields() {
        let name = field.name();
        let is_count = field.data_type().is_numeric() && is_named_as_time(name);
        let ranges = span(&base.manifest, name).zip(span(added, name));
        let Some(([low, high], new)) =
            ranges.filter(|_| is_count || matches!(field.data_type(), DataType::Timestamp(..)))
        else {
            continue;
        };
        let steps_off = |value: f64| {
            let is_odd = high >= 1e8 && !(low..=high).contains(&value);
            [-3, -2, -1, 1, 2, 3]
                .into_iter()
                .find(|&steps| is_odd && (0.5..2.0).contains(&(value * 1e3f64.powi(steps) / high)))
        };
        let unit = if let Some(ColumnType::Epoch(unit)) = inputs.given_type(name) { Some(unit) } else { None };
        let steps = match new.map(steps_off) {
            [Some(steps), Some(_)] => steps,
            // A time that is spelled out may well be of January 1970.
            [Some(steps), _] | [_, Some(steps)] if is_count || unit.is_some() => steps,
            _ => continue,
        };
        let factor = ["a thousand", "a million", "a billion"][steps.unsigned_abs() as usize - 1];
        let size = if steps > 0 { "smaller" } else { "larger" };
        let problem = format!(
            "column {} has times in another unit than the store's: they are {factor} times {size}",
            quoted(name)
        );
        let units = [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];
        let meant = unit.and_then(|unit| units.get(usize::try_from(unit as i32 - steps).ok()?));
        let remedy = match meant {
            Some(&meant) => {
                format!("for the files that have that unit, give ‹types={name}={}›", ColumnType::Epoch(meant))
            }
            None => format!(
                "convert them; a store that is built with a type such as ‹types={name}=epoch-s› takes each delivery in its own unit"
            ),
        };
        return Err(Error::doubtful(name_of(inputs), problem, remedy));
    }
    Ok(())
}

/// Fails if the rows have no time, but a new column has counts since 1970 that would fit the store's.
fn refuse_moved_time(added: &Manifest, inputs: &PointFiles, base: &Snapshot) -> Result<()> {
    let Some(time) = base.time().filter(|time| span(added, time).is_none()) else { return Ok(()) };
    let Some([_, latest]) = span(&base.manifest, &time) else { return Ok(()) };
    let is_recent = |count: f64| (0..4).any(|steps| (0.9..1.1).contains(&(count * 1e3f64.powi(steps) / latest)));
    let held = arrays::names(base.schema());
    let is_moved = |name: &String| {
        find_column(&held, name).is_none() && span(added, name).is_some_and(|ends| ends.into_iter().all(is_recent))
    };
    let Some(moved) = inputs.first_names().into_iter().find(is_moved) else { return Ok(()) };
    let problem =
        format!("the time is in column {}, which it lacks, but {} looks like times", quoted(&time), quoted(&moved));
    let remedy = format!("if the two are one, say so with ‹time={moved}› and its unit, as in ‹types={moved}=epoch-s›");
    Err(Error::doubtful(name_of(inputs), problem, remedy))
}

/// The least and the greatest number in a column, as far as the index tells.
fn span(manifest: &Manifest, column: &str) -> Option<[f64; 2]> {
    let number = |value: &Scalar| match value {
        Scalar::Int(value) => Some(*value as f64),
        Scalar::Float(value) => Some(*value),
        Scalar::Text(_) => None,
    };
    let ends =
        manifest.ranges_of(column).flatten().filter_map(|range| range.values.as_ref()).flatten().filter_map(number);
    ends.map(|end| [end; 2]).reduce(|[low, high], [end, _]| [low.min(end), high.max(end)])
}

pub fn name_of(inputs: &PointFiles) -> String {
    format!("{}{}", inputs.first(), if inputs.count() > 1 { " or a later input" } else { "" })
}
