//! Which rows a deletion or a rule is for.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::areas::{AreaIndex, Coverage};
use crate::error::{BoxedError, OrEncoding, Result, refuse_any};
use crate::expr::{Binder, Condition, Expr, HashKey, HashedIds, ParseContext, Predicate};
use crate::geometry::Distance;
use crate::runtime::Runtime;
use crate::scan::{ScanRequest, Source, Unmatched};
use crate::store::Snapshot;

#[derive(Clone)]
pub struct Criteria {
    pub areas: Arc<AreaIndex>,
    /// Whether the rows are those outside the areas.
    pub invert: bool,
    /// With its lists read, so that every machine has the same.
    pub condition: Condition,
    pub timezone: Option<String>,
    pub input_timezone: Option<String>,
    /// A column of ids that neither its name nor the store shows to be one.
    pub id_column: Option<String>,
    /// The places among the condition's tests of those whose matching values are to be gathered.
    pub watched: Vec<usize>,
}

/// The first line of its file. The areas' WKB follows, and then the hashes of each list that has some.
#[derive(Serialize, Deserialize)]
struct CriteriaHeader<T> {
    #[serde(flatten)]
    more: T,
    key: HashKey,
    /// Its `@0` is the first of the `lists`.
    condition: String,
    columns: Vec<String>,
    lists: Vec<ValueList>,
    timezone: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    input_timezone: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id_column: Option<String>,
    coverage: Coverage,
    metres: Option<f64>,
    invert: bool,
    wkb_bytes: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    watched: Vec<usize>,
}

#[derive(Default, Serialize, Deserialize)]
struct ValueList {
    path: Option<String>,
    values: Vec<String>,
    hashed_bytes: Option<usize>,
}

impl Criteria {
    pub fn anywhere(condition: Condition) -> Self {
        let areas = AreaIndex::empty(Coverage::Everything).into();
        Self {
            areas,
            invert: false,
            condition,
            timezone: None,
            input_timezone: None,
            id_column: None,
            watched: Vec::new(),
        }
    }

    /// For a scan that gives each matching row once.
    pub fn request(&self, store: &Snapshot, runtime: &Runtime) -> Result<ScanRequest> {
        self.bind(Source::Store(store.clone()).binder(None, &self.areas)?, runtime)
    }

    pub fn bind(&self, mut binder: Binder, runtime: &Runtime) -> Result<ScanRequest> {
        binder.zone = self.timezone.as_deref().map(str::parse).transpose()?;
        binder.input_zone = self.input_timezone.as_deref().map(str::parse).transpose()?;
        binder.ids.device = self.id_column.clone().or(binder.ids.device);
        let exprs = || self.condition.exprs();
        refuse_any(&[
            (exprs().any(Expr::calls_area), "area() is for queries; choose the rows to change by their own position"),
            (exprs().any(Expr::calls_grid), "h3() and geohash() are for queries; choose the rows to change by an area"),
        ])?;
        Ok(ScanRequest {
            filter: binder.filter(&self.condition, "‹conditions›")?,
            columns: binder.read_schema(),
            first: true,
            unmatched: if self.invert { Unmatched::Only } else { Unmatched::Drop },
            ..ScanRequest::new(self.areas.clone(), runtime)
        })
    }

    /// `more` adds its fields to the first line. `key` is that of its hashed ids.
    pub fn encode(&self, more: impl Serialize, key: HashKey) -> Result<Vec<u8>> {
        let mut body = self.areas.to_wkb()?;
        let wkb_bytes = body.len();
        let mut lists = Vec::new();
        let condition = self.condition.print(&mut |Predicate { values, list, hashed, .. }| {
            (list.is_some() || hashed.is_some()).then(|| {
                let hashed_bytes =
                    hashed.as_ref().map(|ids| ids.bytes()).inspect(|bytes| body.extend_from_slice(bytes));
                lists.push(ValueList {
                    path: list.clone(),
                    values: values.clone(),
                    hashed_bytes: hashed_bytes.map(Bytes::len),
                });
                format!("@{}", lists.len() - 1)
            })
        });
        let header = CriteriaHeader {
            more,
            key,
            condition,
            columns: self.condition.columns(),
            lists,
            timezone: self.timezone.clone(),
            input_timezone: self.input_timezone.clone(),
            id_column: self.id_column.clone(),
            coverage: self.areas.coverage,
            metres: self.areas.within.map(Distance::metres),
            invert: self.invert,
            wkb_bytes,
            watched: self.watched.clone(),
        };
        Ok([serde_json::to_vec(&header).encoding()?, b"\n".into(), body].concat())
    }

    pub fn decode<T: serde::de::DeserializeOwned>(bytes: Vec<u8>) -> Result<(Self, T, HashKey), BoxedError> {
        let mut bytes = Bytes::from(bytes);
        let line = memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1);
        let mut take = |length: usize| (length <= bytes.len()).then(|| bytes.split_to(length)).ok_or("it is cut short");
        let header: CriteriaHeader<T> = serde_json::from_slice(&take(line)?)?;
        let within = header.metres.map(Distance::from_metres).transpose()?;
        let areas = AreaIndex::from_wkb(&take(header.wkb_bytes)?, header.coverage, within)?.into();

        let context = ParseContext { columns: &header.columns, read_list: &|_, _| Ok(Vec::new()), warn: &|_| {} };
        let texts = Vec::from_iter(Some(header.condition).filter(|text| !text.is_empty()));
        let mut lists = Vec::new();
        for ValueList { path, values, hashed_bytes } in header.lists {
            let hashed = hashed_bytes.map(&mut take).transpose()?;
            lists.push((path, values, hashed.map(|hashes| Arc::new(HashedIds::from_bytes(hashes, header.key)))));
        }
        let mut lists = lists.into_iter();
        let fill = |predicate: Predicate| match predicate.list.as_ref().and_then(|_| lists.next()) {
            Some((list, values, hashed)) => Predicate { list, values, hashed, ..predicate },
            None => predicate,
        };
        let condition = Condition::parse(&texts, &context)?.map(fill);
        let CriteriaHeader { more, key, timezone, input_timezone, id_column, invert, watched, .. } = header;
        Ok((Self { areas, invert, condition, timezone, input_timezone, id_column, watched }, more, key))
    }
}
