//! From a question's text to its [`QuerySpec`].

use super::spec::CountSpec;
use super::{QueryOptions, QuerySpec};
use crate::areas::AreaIndex;
use crate::arrays::{self, Named};
use crate::error::{Error, Result};
use crate::expr::{AggregateFunction, Expr, Finishing, Item, JoinTable, OrderBy, Top};
use crate::input::{TextParser, read_table};
use crate::runtime::Runtime;
use crate::scan::Source;
use crate::storage::Location;
use crate::traces::TraceKind;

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
        let mut attributes = Vec::from_iter(names(&areas.attributes));
        let joined = join.as_ref().map(|join| join.columns([&parser.columns[..], &attributes].concat()));
        let joined = joined.transpose()?.unwrap_or_default();
        parser.columns.extend(names(&joined));
        let condition = parser.condition(&options.conditions)?;

        let mut ids = source.id_rules();
        let named = options.tracks.as_ref().map(|tracks| tracks.device.clone()).filter(|name| !name.is_empty());
        ids.device = named.or(options.read.device.clone()).or(ids.device);
        ids.nulls.extend(options.read.nulls.iter().cloned());
        if let (Source::Store(store), Some(device)) = (source, &ids.device) {
            arrays::require_column(&source.names(), device, "‹device›", store.root())?;
        }
        let trace = options.tracks.as_ref().map(|tracks| {
            let named_time = options.read.time.clone().filter(|_| matches!(source, Source::Store(_)));
            tracks.parse(ids.device.clone(), named_time.or_else(|| source.time_name()), &parser)
        });
        let trace = trace.transpose()?;
        let mut count = CountSpec {
            keys: Vec::new(),
            aggregates: Vec::new(),
            suppress_below: options.suppress_below,
            has_outlines: options.polygon_geometry,
        };
        if let Some(trace) = &trace {
            let own = trace.column_names(&source.names(), &attributes);
            if let TraceKind::Moves(..) = trace.kind {
                let item = |expr, text: &String| Item { expr, alias: None, text: text.clone() };
                count.keys.extend(
                    own[own.len() - 2 * attributes.len()..].iter().map(|end| item(Expr::Column(end.clone()), end)),
                );
                let devices = Expr::Aggregate(AggregateFunction::Distinct, vec![Expr::Column(trace.device.clone())]);
                count.aggregates.push(item(devices, &format!("distinct_{}", trace.device)));
            }
            parser.columns = own.into_iter().chain(names(&joined)).collect();
            attributes.retain(|_| !trace.has_ends());
        }
        parser.add_columns(attributes.iter().cloned(), "polygon_");
        for (items, texts) in [(&mut count.keys, &options.by), (&mut count.aggregates, &options.aggregates)] {
            items.extend(parser.parse(|context| Item::parse(texts, context))?);
            // What is asked twice is given once.
            let mut seen = std::collections::HashSet::new();
            items.retain(|item| seen.insert((item.alias.clone(), item.expr.print())));
        }
        let count = options.has_groups().then_some(count);
        if let Some(count) = &count {
            parser.columns = attributes.into_iter().chain(names(&joined)).chain(["count".into()]).collect();
            parser.add_columns(count.keys.iter().chain(&count.aggregates).map(|item| item.name().clone()), "point_");
        }
        let finishing = options.finishing(parser)?;
        let QueryOptions { first, unmatched, refine, .. } = *options;
        let (timezone, input_timezone) = (options.timezone.clone(), options.read.input_timezone.clone());
        Ok(Self { first, unmatched, refine, join, condition, timezone, input_timezone, ids, trace, count, finishing })
    }
}

impl QueryOptions {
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
