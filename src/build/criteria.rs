//! Which rows a deletion is for.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::areas::{AreaIndex, Coverage};
use crate::error::{OrEncoding, Result};
use crate::expr::Formula;
use crate::geometry::Distance;
use crate::runtime::Runtime;
use crate::scan::{ScanRequest, Source, Unmatched};
use crate::storage::Location;
use crate::store::Snapshot;

const TERMS_FILE: &str = "criteria.json";
const SHAPES_FILE: &str = "criteria.wkb";

pub struct Criteria {
    pub areas: Arc<AreaIndex>,
    pub terms: Terms,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Terms {
    /// With its lists read, so that every machine has the same.
    pub formula: Formula,
    pub timezone: Option<String>,
    /// Whether the rows are those outside the areas.
    pub invert: bool,
}

impl Criteria {
    pub fn anywhere(terms: Terms) -> Self {
        Self { areas: AreaIndex::empty(Coverage::Everything).into(), terms }
    }

    /// For a scan that gives each matching row once.
    pub fn request(&self, store: &Snapshot, runtime: &Runtime) -> Result<ScanRequest> {
        let Terms { formula, timezone, invert } = &self.terms;
        let mut binder = Source::Store(store.clone()).binder(None, &self.areas)?;
        binder.zone = timezone.as_deref().map(str::parse).transpose()?;
        Ok(ScanRequest {
            condition: binder.condition(formula)?,
            columns: binder.read_schema(),
            first: true,
            unmatched: if *invert { Unmatched::Only } else { Unmatched::Drop },
            ..ScanRequest::new(self.areas.clone(), runtime)
        })
    }

    /// For the workers of a cluster. The folder goes when the job ends.
    pub fn publish(&self, folder: &Location) -> Result<()> {
        let terms = (&self.terms, self.areas.coverage, self.areas.within.map(Distance::metres));
        folder.join(SHAPES_FILE).write(&self.areas.to_wkb()?)?;
        folder.join(TERMS_FILE).write(&serde_json::to_vec(&terms).encoding()?)
    }

    pub fn fetch(folder: &Location) -> Result<Self> {
        let (terms, coverage, metres): (_, _, Option<f64>) =
            serde_json::from_slice(&folder.join(TERMS_FILE).read()?).encoding()?;
        let within = metres.map(Distance::from_metres).transpose()?;
        Ok(Self { areas: AreaIndex::from_wkb(&folder.join(SHAPES_FILE).read()?, coverage, within)?.into(), terms })
    }
}
