//! The command that gives the rows which are chosen on the page, quoted for a POSIX shell.

use super::question::{Choice, test};
use super::site::Site;
use crate::error::{OrEncoding, Result};
use crate::query::QueryOptions;
use crate::storage::Location;

/// From any folder, and with no key that a URL may have.
fn address(location: &Location) -> String {
    if location.is_remote() { location.to_string() } else { location.absolute().to_string_lossy().into() }
}

pub fn command(site: &Site, store: &Location, choice: &Choice, options: &QueryOptions) -> Result<String> {
    let mut flags: Vec<(&str, String)> = Vec::new();
    let mut input = String::new();
    match (choice, &site.options.polygons) {
        (Choice::Box(sides), _) => flags.push(("--bbox", sides.clone())),
        (Choice::Shape(wkt, metres), _) => {
            input = format!("echo '{wkt}' | ");
            flags.push(("--polygons", "-".into()));
            flags.extend(metres.map(|metres| ("--within", format!("{metres}m"))));
        }
        (Choice::Area(id), Some(polygons)) => {
            flags.push(("--polygons", address(&Location::new(&polygons.file, &site.runtime)?)));
            let settings = [
                ("--id", &polygons.id),
                ("--layer", &polygons.layer),
                ("--polygons-geometry", &polygons.geometry),
                ("--polygons-crs", &polygons.crs),
                ("--encoding", &polygons.encoding),
            ];
            flags.extend(settings.into_iter().filter_map(|(flag, value)| Some((flag, value.clone()?))));
            flags.extend(polygons.columns.iter().map(|name| ("--polygon-columns", name.clone())));
            flags.extend(polygons.conditions.iter().map(|condition| ("--polygons-where", condition.clone())));
            // That flag would take these for a list, or for a file.
            flags.push(match id.contains(',') || id.starts_with('@') || id.trim() != id || id.is_empty() {
                true => ("--polygons-where", test(polygons.id.as_deref().unwrap_or_default(), "=", id)),
                false => ("--only", id.clone()),
            });
        }
        _ => {}
    }
    flags.extend(options.conditions.iter().map(|condition| ("--where", condition.clone())));
    flags.extend(options.timezone.clone().map(|zone| ("--timezone", zone)));
    flags.extend(options.read.input_timezone.clone().map(|zone| ("--input-timezone", zone)));
    let mut words = vec!["pointsieve".into(), "query".into(), address(store)];
    for (flag, value) in flags {
        let looks_like_flag = flag.ends_with("where") && value.starts_with('-');
        words.extend(if looks_like_flag { vec![format!("{flag}={value}")] } else { vec![flag.into(), value] });
    }
    words.extend(site.runtime.s3.no_sign_request.then(|| "--no-sign-request".into()));
    words.extend(site.runtime.s3.instance_role.then(|| "--instance-role".into()));
    Ok(input + &shlex::try_join(words.iter().map(String::as_str)).encoding()?)
}
