//! How a store's first build read its input, which its appends repeat.

use super::BuildOptions;
use super::intake::Intake;
use crate::arrays::find_column;
use crate::error::{Error, Result};
use crate::input::{PointFiles, ReadOptions};
use crate::runtime::Runtime;
use crate::store::{Remembered, RememberedReading};

/// `None` if there is nothing to remember.
pub fn of(options: &BuildOptions, inputs: &PointFiles) -> Option<Remembered> {
    let own = inputs.pinned(options.read.clone());
    let read = RememberedReading {
        lon: own.lon,
        lat: own.lat,
        point: own.point,
        scale: own.scale,
        crs: own.crs,
        no_header: own.no_header,
        delimiter: own.delimiter,
        encoding: own.encoding,
        types: own.types.into_iter().map(|(name, given)| (name, given.to_string())).collect(),
        names: own.names,
        skip_lines: own.skip_lines,
        path_columns: own.path_columns,
        time: own.time,
        input_timezone: own.input_timezone,
        quote: own.quote,
        no_quote: own.no_quote,
        escape: own.escape,
        wrap_longitudes: own.wrap_longitudes,
        input_layer: own.input_layer,
        notation: own.notation.map(|notation| notation.to_string()),
        nulls: own.nulls,
    };
    let remembered = Remembered { read, conditions: Vec::new(), drop_duplicates: options.drop_duplicates };
    (remembered != Remembered::default()).then_some(remembered)
}

/// An append's `own` options, with the `kept` ones wherever it says nothing.
pub fn merged(own: &ReadOptions, kept: &RememberedReading) -> Result<ReadOptions> {
    let (own, kept) = (own.clone(), kept.clone());
    let has_position = own.lon.is_some() || own.point.is_some();
    let (lon, lat, point) = if has_position { (own.lon, own.lat, own.point) } else { (kept.lon, kept.lat, kept.point) };
    let (quote, no_quote) =
        if own.no_quote || own.quote.is_some() { (own.quote, own.no_quote) } else { (kept.quote, kept.no_quote) };
    let is_kept =
        |(name, _): &&(String, String)| own.path_columns.iter().all(|(other, _)| find_column(&[name], other).is_none());
    Ok(ReadOptions {
        lon,
        lat,
        point,
        names: if own.names.is_empty() { kept.names } else { own.names },
        quote,
        no_quote: no_quote && own.escape.is_none(),
        escape: own.escape.or(kept.escape).filter(|_| !own.no_quote),
        path_columns: kept.path_columns.iter().filter(is_kept).chain(&own.path_columns).cloned().collect(),
        skip_lines: if own.skip_lines > 0 { own.skip_lines } else { kept.skip_lines },
        no_header: own.no_header || kept.no_header,
        wrap_longitudes: own.wrap_longitudes || kept.wrap_longitudes,
        scale: own.scale.or(kept.scale),
        crs: own.crs.or(kept.crs),
        delimiter: own.delimiter.or(kept.delimiter),
        encoding: own.encoding.or(kept.encoding),
        time: own.time.or(kept.time),
        input_timezone: own.input_timezone.or(kept.input_timezone),
        input_layer: own.input_layer.or(kept.input_layer),
        notation: own.notation.or(kept.notation.map(|name| name.parse()).transpose()?),
        nulls: kept.nulls.into_iter().chain(own.nulls).collect(),
        kept_types: kept.types.into_iter().map(|(name, given)| Ok((name, given.parse()?))).collect::<Result<_>>()?,
        is_remembered: true,
        ..own
    })
}

/// Opens the input with its own options and the store's, or without some of those if it plainly does not fit them.
pub fn open(
    intake: &Intake,
    remembered: Option<&Remembered>,
    rereadable: bool,
    runtime: &Runtime,
) -> Result<PointFiles> {
    let open = |read: &ReadOptions| PointFiles::of_files(&intake.files, read, rereadable, runtime);
    let own = &intake.read;
    let kept = remembered.map(|remembered| &remembered.read);
    // A store's partitions have been read once already.
    let Some(kept) = kept.filter(|kept| **kept != RememberedReading::default() && own.partitions_of.is_none()) else {
        return open(own);
    };
    let all = merged(own, kept)?;
    let settings = settings(kept, &all);
    let misfit = match open(&all) {
        Err(error) if matches!(error, Error::Input { .. }) && intake.bytes().is_some() => error,
        outcome => {
            (!settings.is_empty())
                .then(|| runtime.observer.note(&format!("reading as the store's first build did, with {settings}")));
            return outcome;
        }
    };
    // A file that names its own columns needs none of the options that say where they are.
    let ReadOptions { kept_types, path_columns, input_timezone, nulls, .. } = all;
    let Ok(opened) = open(&ReadOptions { kept_types, path_columns, input_timezone, nulls, ..own.clone() }) else {
        return Err(misfit);
    };
    let warning =
        format!("the store's first build had {settings}, but this input does not fit that, so it is read as it is");
    runtime.observer.warn(&warning);
    Ok(opened)
}

/// The options that `kept` sets, and that hold in `all`.
fn settings(kept: &RememberedReading, all: &ReadOptions) -> String {
    let [kept, usual] =
        [kept, &RememberedReading::default()].map(|read| serde_json::to_value(read).unwrap_or_default());
    let all = serde_json::to_value(all).unwrap_or_default();
    let is_added_to = |name: &str| ["types", "path_columns", "nulls"].contains(&name);
    let holds =
        |name: &&String| kept.get(name) != usual.get(name) && (all.get(name) == kept.get(name) || is_added_to(name));
    let setting = |name: &String| if name == "no_quote" { "‹quote=none›".into() } else { format!("‹{name}›") };
    Vec::from_iter(kept.as_object().into_iter().flat_map(|kept| kept.keys()).filter(holds).map(setting)).join(", ")
}
