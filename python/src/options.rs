//! The command line's options, by their names in Python.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pointsieve::cli::{parse_delimiter, parse_mark, parse_quote, parse_share};
use pointsieve::{
    BBox, BuildOptions, DeleteOptions, NearestOptions, Polygons, QueryOptions, ReadOptions, S3Options, Tracks,
    Unmatched, WriteOptions,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::UsageError;

use crate::keywords::Keywords;

pub fn usage(message: impl ToString) -> PyErr {
    UsageError::new_err(crate::errors::with_keywords(&message.to_string()))
}

pub fn bbox(keywords: &Keywords) -> PyResult<Option<BBox>> {
    keywords.texts("bbox")?.map(|sides| sides.join(",").parse().map_err(usage)).transpose()
}

/// Those of the reading options that hold for a store too.
pub fn roles(keywords: &Keywords) -> PyResult<ReadOptions> {
    let mut options = ReadOptions::default();
    options.encoding = keywords.take("encoding")?;
    options.time = keywords.take("time")?;
    options.device = keywords.take("device")?;
    options.nulls = keywords.texts("null")?.unwrap_or_default();
    options.input_timezone = keywords.parsed("input_timezone")?;
    Ok(options)
}

pub fn read(keywords: &Keywords) -> PyResult<ReadOptions> {
    let mut options = roles(keywords)?;
    options.lon = keywords.take("lon")?;
    options.lat = keywords.take("lat")?;
    options.point = keywords.take("point")?;
    options.scale = keywords.take("scale")?;
    options.crs = keywords.parsed("crs")?;
    options.no_header = keywords.take("header")? == Some(false);
    options.delimiter = keywords.parsed_by("delimiter", parse_delimiter)?;
    options.notation = keywords.parsed("notation")?;
    for (column, name) in keywords.take::<BTreeMap<String, String>>("types")?.unwrap_or_default() {
        options.types.push((column, name.parse().map_err(usage)?));
    }
    options.rejects = keywords.take("rejects")?;
    options.names = keywords.texts("names")?.unwrap_or_default();
    keywords.set("skip_lines", &mut options.skip_lines)?;
    options.path_columns =
        keywords.take::<Bound<PyDict>>("path_columns")?.map_or(Ok(Vec::new()), |given| given.items().extract())?;
    keywords.set("wrap_longitudes", &mut options.wrap_longitudes)?;
    options.input_layer = keywords.take("input_layer")?;
    let quote = keywords.parsed_by("quote", parse_quote)?;
    options.quote = quote.flatten();
    options.no_quote = quote == Some(None);
    options.escape = keywords.parsed_by("escape", parse_mark)?;
    Ok(options)
}

pub fn build(keywords: &Keywords) -> PyResult<BuildOptions> {
    let mut options = BuildOptions::default();
    options.sort = keywords.parsed("sort")?.unwrap_or_default();
    keywords.set("no_time", &mut options.no_time)?;
    keywords.set("overwrite", &mut options.overwrite)?;
    keywords.set("append", &mut options.append)?;
    options.batch_id = keywords.parsed("batch_id")?;
    options.replacing = keywords.texts("replacing")?.unwrap_or_default();
    keywords.set("force", &mut options.force)?;
    options.max_rejects = keywords.parsed_by("max_rejects", parse_share)?;
    options.bbox = bbox(keywords)?;
    options.conditions = keywords.texts("where")?.unwrap_or_default();
    keywords.set("drop_duplicates", &mut options.drop_duplicates)?;
    options.partition_rows = keywords.take("partition_rows")?;
    options.block_rows = keywords.take("block_rows")?;
    options.decimals = keywords.take("decimals")?;
    keywords.set("doubles", &mut options.doubles)?;
    keywords.set("no_delta", &mut options.no_delta)?;
    keywords.set("geometry", &mut options.geometry)?;
    options.read = read(keywords)?;
    Ok(options)
}

pub fn polygons(file: PathBuf, keywords: &Keywords) -> PyResult<Polygons> {
    let mut polygons = Polygons::new(file);
    polygons.id = keywords.take("id")?;
    polygons.only = keywords.texts("only")?;
    polygons.conditions = keywords.texts("polygons_where")?.unwrap_or_default();
    polygons.columns = keywords.texts("polygon_columns")?.unwrap_or_default();
    polygons.layer = keywords.take("layer")?;
    polygons.geometry = keywords.take("polygons_geometry")?;
    polygons.crs = keywords.parsed("polygons_crs")?;
    polygons.encoding = keywords.take("encoding")?;
    Ok(polygons)
}

/// `kind` is the name of the method that asks.
pub fn query(keywords: &Keywords, kind: &str) -> PyResult<QueryOptions> {
    let mut options = QueryOptions::default();
    keywords.set("first", &mut options.first)?;
    options.unmatched = match (keywords.take("keep_unmatched")?, keywords.take("invert")?) {
        (Some(true), Some(true)) => return Err(usage("give either keep_unmatched or invert")),
        (Some(true), _) => Unmatched::Keep,
        (_, Some(true)) => Unmatched::Only,
        _ => Unmatched::Drop,
    };
    keywords.set("refine", &mut options.refine)?;
    options.conditions = keywords.texts("where")?.unwrap_or_default();
    options.by = keywords.texts("by")?.unwrap_or_default();
    options.columns = keywords.texts("columns")?;
    options.order_by = keywords.texts("order_by")?.unwrap_or_default();
    options.aggregates = keywords.texts("agg")?.unwrap_or_default();
    options.suppress_below = keywords.take("suppress_below")?;
    keywords.set("polygon_geometry", &mut options.polygon_geometry)?;
    options.timezone = keywords.parsed("timezone")?;
    options.on = keywords.take("on")?;
    options.add = keywords.texts("add")?.unwrap_or_default();
    options.having = keywords.texts("having")?.unwrap_or_default();
    options.top = keywords.take("top")?;
    options.per = keywords.take("per")?;
    options.limit = keywords.take("limit")?;
    options.at_version = keywords.take("at_version")?;
    match kind {
        "count" => options.count = true,
        "steps" => options.tracks = Some(Tracks::steps("")),
        "stays" => options.tracks = Some(Tracks::stays("")),
        "trips" => options.tracks = Some(Tracks::trips("")),
        "visits" => options.tracks = Some(Tracks::visits("")),
        "flows" => options.tracks = Some(Tracks::flows("")),
        _ => {}
    }
    if let Some(tracks) = &mut options.tracks {
        tracks.gap = keywords.duration("gap")?.or(tracks.gap);
        tracks.min_duration = keywords.duration("min_duration")?.unwrap_or(tracks.min_duration);
        tracks.radius = keywords.parsed("radius")?;
        tracks.margin = keywords.parsed("margin")?;
        tracks.max_speed = keywords.parsed("max_speed")?;
        tracks.while_conditions = keywords.texts("while_")?.unwrap_or_default();
        keywords.set("count", &mut options.count)?;
    }
    Ok(options)
}

pub fn delete(areas: pointsieve::Areas, keywords: &Keywords) -> PyResult<DeleteOptions> {
    let mut options = DeleteOptions::default();
    options.areas = Some(areas);
    keywords.set("invert", &mut options.invert)?;
    options.conditions = keywords.texts("where")?.unwrap_or_default();
    options.timezone = keywords.parsed("timezone")?;
    options.input_timezone = keywords.parsed("input_timezone")?;
    options.encoding = keywords.take("encoding")?;
    keywords.set("once", &mut options.once)?;
    keywords.set("standing", &mut options.standing)?;
    options.device = keywords.take("device")?;
    keywords.set("force", &mut options.force)?;
    keywords.set("dry_run", &mut options.dry_run)?;
    Ok(options)
}

pub fn nearest(keywords: &Keywords) -> PyResult<NearestOptions> {
    let mut options = NearestOptions::default();
    keywords.set("k", &mut options.k)?;
    options.max_distance = keywords.parsed("max_distance")?;
    options.conditions = keywords.texts("where")?.unwrap_or_default();
    options.columns = keywords.texts("columns")?;
    options.order_by = keywords.texts("order_by")?.unwrap_or_default();
    options.read = read(keywords)?;
    Ok(options)
}

pub fn write(path: PathBuf, keywords: &Keywords) -> PyResult<WriteOptions> {
    let mut options = WriteOptions::default();
    options.path = Some(path);
    options.format = keywords.parsed("format")?;
    options.no_geometry = keywords.take("geometry")? == Some(false);
    keywords.set("split", &mut options.split)?;
    keywords.set("spreadsheet", &mut options.spreadsheet)?;
    Ok(options)
}

/// Takes the names that s3fs and adlfs give these, and those that Polars does.
pub fn storage(given: &Bound<PyDict>, options: &mut S3Options) -> PyResult<()> {
    for (name, value) in given.iter().filter(|(_, value)| !value.is_none()) {
        let name = name.str()?.to_cow()?.to_lowercase();
        let variable = match name.trim_start_matches("aws_") {
            "key" | "access_key_id" => "AWS_ACCESS_KEY_ID",
            "secret" | "secret_access_key" => "AWS_SECRET_ACCESS_KEY",
            "token" | "session_token" => "AWS_SESSION_TOKEN",
            "endpoint" | "endpoint_url" => "AWS_ENDPOINT_URL",
            "region" | "region_name" => "AWS_REGION",
            "requester_pays" | "request_payer" => "AWS_REQUEST_PAYER",
            "profile" => "AWS_PROFILE",
            "virtual_hosted_style_request" => "AWS_VIRTUAL_HOSTED_STYLE_REQUEST",
            own @ ("account_name" | "account_key" | "sas_token" | "connection_string") => {
                &format!("AZURE_STORAGE_{}", own.to_uppercase())
            }
            own @ ("tenant_id" | "client_id" | "client_secret") => &format!("AZURE_{}", own.to_uppercase()),
            own if own.starts_with("service_account") => &format!("GOOGLE_{}", own.to_uppercase()),
            own if own.starts_with("azure_") || own.starts_with("google_") || own == "storage_emulator_host" => {
                &own.to_uppercase()
            }
            other => {
                let is_on = || Ok::<_, PyErr>(["true", "1"].contains(&&*value.str()?.to_cow()?.to_lowercase()));
                match other {
                    "anon" | "no_sign_request" | "skip_signature" => options.no_sign_request = is_on()?,
                    "instance_role" => options.instance_role = is_on()?,
                    "client_kwargs" => storage(value.cast()?, options)?,
                    // The endpoint's own scheme says so.
                    "allow_http" => {}
                    _ => {
                        let known = "key, secret, token, profile, endpoint_url, region, requester_pays, anon, instance_role, \
                                     and Google's and Azure's variables";
                        return Err(usage(format!("storage_options has no {name:?}; it takes {known}")));
                    }
                }
                continue;
            }
        };
        options.variables.insert(variable.into(), value.str()?.extract()?);
    }
    Ok(())
}
