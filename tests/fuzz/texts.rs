//! Delimited text, times and conditions.

use pointsieve::QueryOptions;

use super::{Bench, sample_store, split_line};

/// A line of letters for the options, and then the file. Where it is cut for reading must not matter.
pub fn delimited(data: &[u8]) -> bool {
    let (flags, text) = split_line(data);
    let mut bench = Bench::new();
    let file = bench.write("points", text);
    let mut options = QueryOptions::default();
    options.read.no_quote = flags.contains(&b'q');
    options.read.escape = flags.contains(&b'e').then_some(b'\\');
    options.read.skip_lines = flags.contains(&b's').into();
    options.read.rejects = flags.contains(&b'r').then(|| bench.write("rejects", ""));
    options.read.names = ["lat", "lon", "note"].into_iter().filter(|_| flags.contains(&b'n')).map(Into::into).collect();
    let whole = bench.ask(&file, &options).ok();
    if text.len() > 4096 {
        bench.runtime.memory = 1 << 20;
        let in_slabs = bench.ask(&file, &options).ok();
        assert!(whole.as_ref().zip(in_slabs.as_ref()).is_none_or(|(whole, in_slabs)| whole == in_slabs));
    }
    whole.is_some()
}

/// A line with any type and any `@zone`, and then a cell on each line.
pub fn times(data: &[u8]) -> bool {
    let text = String::from_utf8_lossy(data);
    let (settings, cells) = text.split_once('\n').unwrap_or_default();
    let (spelling, zone) = settings.split_once('@').map_or((settings, None), |(own, zone)| (own, Some(zone.into())));
    let rows: String = cells.lines().map(|cell| format!("1,2,\"{}\"\n", cell.replace('"', "\"\""))).collect();
    let bench = Bench::new();
    let file = bench.write("points.csv", format!("lon,lat,when\n{rows}"));
    let mut options = QueryOptions::default();
    options.read.types.extend(spelling.parse().map(|spelling| ("when".into(), spelling)));
    options.read.input_timezone = zone.clone();
    if bench.ask(&file, &options).is_err() {
        return false;
    }
    options.count = true;
    options.timezone = zone;
    options.by = ["hour(when)", "hour_of_day(when)"].map(Into::into).into();
    let has_clock = bench.ask(&file, &options).is_ok();
    options.by = ["year", "week", "day", "day_of_week"].map(|unit| format!("{unit}(when)")).into();
    bench.ask(&file, &options).is_ok() || has_clock
}

/// A condition, and then perhaps a key, an aggregate and an order, each on a line.
pub fn conditions(data: &[u8]) -> bool {
    // An `@` would name a file or a URL to read.
    let text = String::from_utf8_lossy(data).replace('@', "");
    let mut lines = text.lines().map(|line| Vec::from_iter((!line.is_empty()).then(|| line.to_owned())));
    let bench = Bench::new();
    let mut options = QueryOptions::default();
    options.conditions = lines.next().unwrap_or_default();
    let is_answered = bench.counts_agree(&options);
    options.count = true;
    options.by = lines.next().unwrap_or_default();
    options.aggregates = lines.next().unwrap_or_default();
    options.order_by = lines.next().unwrap_or_default();
    is_answered && (text.lines().count() <= 1 || bench.ask(&sample_store(), &options).is_ok())
}
