//! From a question's text to its [`QuerySpec`].

use super::spec::{GroupSpec, TableSpec, TrackSpec};
use super::{QueryOptions, QuerySpec, Tracks};
use crate::areas::AreaIndex;
use crate::arrays::{self, Named};
use crate::error::{Error, Result};
use crate::expr::{Finishing, Item, JoinTable, OrderBy, Top};
use crate::input::{TextParser, read_table};
use crate::runtime::Runtime;
use crate::scan::Source;
use crate::storage::Location;

fn names(columns: &[Named]) -> impl Iterator<Item = String> {
    columns.iter().map(|(name, _)| name.clone())
}

impl QuerySpec {
    /// The options have been checked.
    pub(super) fn parse(options: &QueryOptions, source: &Source, areas: &AreaIndex, runtime: &Runtime) -> Result<Self> {
        let encoding = options.read.encoding.as_deref();
        let join = options.join.as_ref().zip(options.on.clone()).map(|(file, on)| {
            let file = Location::new(file, runtime)?;
            Ok::<_, Error>(JoinTable {
                rows: read_table(&file, encoding, runtime)?,
                file: file.to_string(),
                on,
                matches: Default::default(),
            })
        });
        let join = join.transpose()?;
        let mut parser = TextParser { columns: source.names(), encoding, runtime };
        let attributes = Vec::from_iter(names(&areas.attributes));
        let joined = join.as_ref().map(|join| join.columns([&parser.columns[..], &attributes].concat()));
        let joined = joined.transpose()?.unwrap_or_default();
        parser.columns.extend(names(&joined));
        let condition = parser.condition(&options.conditions)?;

        parser.add_columns(attributes.iter().cloned(), "polygon_");
        let mut ids = source.id_rules();
        let named = options.tracks.as_ref().map(|tracks| tracks.device.clone()).filter(|name| !name.is_empty());
        ids.device = named.or(options.read.device.clone()).or(ids.device);
        ids.nulls.extend(options.read.nulls.iter().cloned());
        if let (Source::Store(store), Some(device)) = (source, &ids.device) {
            arrays::require_column(&source.names(), device, "‹device›", store.root())?;
        }
        let table = options.table(source, ids.device.as_deref(), &parser)?;
        if let Some(table) = &table {
            parser.columns = table.column_names([attributes, names(&joined).collect()].concat());
        }
        let finishing = options.finishing(parser)?;
        let QueryOptions { first, unmatched, refine, .. } = *options;
        Ok(Self {
            first,
            unmatched,
            refine,
            join,
            condition,
            timezone: options.timezone.clone(),
            input_timezone: options.read.input_timezone.clone(),
            ids,
            table,
            finishing,
        })
    }
}

impl QueryOptions {
    fn table(&self, source: &Source, device: Option<&str>, parser: &TextParser) -> Result<Option<TableSpec>> {
        let items = |texts| parser.parse(|context| Item::parse(texts, context)).map(distinct);
        let groups = GroupSpec { keys: items(&self.by)?, suppress_below: self.suppress_below };
        Ok(match &self.tracks {
            Some(tracks) if tracks.is_flows => Some(TableSpec::Flows(self.track(tracks, device, source)?, groups)),
            Some(tracks) => Some(TableSpec::Visits(self.track(tracks, device, source)?)),
            None if !self.is_count() => None,
            None => Some(TableSpec::Aggregates {
                groups,
                aggregates: items(&self.aggregates)?,
                has_outlines: self.polygon_geometry,
            }),
        })
    }

    fn track(&self, tracks: &Tracks, device: Option<&str>, source: &Source) -> Result<TrackSpec> {
        let device =
            device.ok_or_else(|| Error::usage("no one column is plainly the device; name it with ‹device›"))?;
        let read_time = self.read.time.clone().filter(|_| matches!(source, Source::Store(_)));
        let time = tracks.time.clone().or(read_time).or_else(|| source.time_name());
        Ok(TrackSpec { device: device.into(), time, gap: tracks.gap, min_duration: tracks.min_duration })
    }

    fn finishing(&self, mut parser: TextParser) -> Result<Finishing> {
        let mut added = Vec::new();
        for text in &self.add {
            let items = parser.parse(|context| Item::parse(std::slice::from_ref(text), context))?;
            parser.columns.extend(items.iter().map(|item| item.name().clone()));
            added.extend(items);
        }
        let per = parser.parse(|context| Item::parse(self.per.as_slice(), context))?;
        let top = match (self.top, &per[..]) {
            (Some(rows), [per]) => Some(Top { rows, per: per.expr.clone() }),
            (Some(_), _) => return Err(Error::usage("‹per› takes one column")),
            (None, _) => None,
        };
        Ok(Finishing {
            added,
            having: parser.condition(&self.having)?,
            order: parser.parse(|context| OrderBy::parse(&self.order_by, context))?,
            top,
            limit: self.limit,
            columns: self.columns.clone(),
        })
    }
}

impl TableSpec {
    /// As far as they are known before the table is bound. They tell a column from a value.
    fn column_names(&self, attributes: Vec<String>) -> Vec<String> {
        let own = match self {
            Self::Aggregates { .. } => [attributes, vec!["count".into()]].concat(),
            Self::Visits(track) => {
                [attributes, [&track.device, "arrived", "departed", "pings"].map(String::from).into()].concat()
            }
            Self::Flows(track, _) => {
                let ends = attributes.iter().flat_map(|name| ["from_", "to_"].map(|end| format!("{end}{name}")));
                ends.chain(["count".into(), format!("distinct_{}", track.device)]).collect()
            }
        };
        let items = self.keys().iter().chain(self.aggregates());
        items.fold(own, |mut names, item| {
            names.push(arrays::free_name(item.name(), "point_", names.iter()));
            names
        })
    }
}

/// What is asked twice is given once.
fn distinct(mut items: Vec<Item>) -> Vec<Item> {
    let mut seen = std::collections::HashSet::new();
    items.retain(|item| seen.insert((item.alias.clone(), item.expr.print())));
    items
}
