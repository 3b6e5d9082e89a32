//! A query's rows, piece by piece, for a writer to encode.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};

use super::ordering::{self, OrderKey};
use super::projection::{Origin, Projection};
use super::selection::{Found, Matches, Scan};
use super::{Query, QuerySummary, Source, raw_scan, store_scan};
use crate::columnar;
use crate::error::Result;

/// A query whose columns are settled.
pub struct Rows<'a> {
    query: &'a Query,
    projection: Projection<'a>,
    outputs: Vec<Origin>,
    order: Vec<OrderKey>,
    /// As the result declares it. Batches have its plain types, or dictionaries for text.
    pub schema: SchemaRef,
}

impl Query {
    /// With `geometry`, the rows have a column of WKB: the source's own, or else one that is added.
    pub(crate) fn rows(&self, geometry: bool) -> Result<Rows<'_>> {
        let options = &self.options;
        let position = self.source.position_names();
        let order_names = options.order_by.iter().flat_map(|text| [text.as_str(), ordering::split_direction(text).0]);
        let also = order_names.chain(position.into_iter().filter(|_| geometry)).map(String::from);
        let mut projection =
            Projection::new(self, options.columns.clone().map(|columns| columns.into_iter().chain(also).collect()))?;

        let mut outputs = Vec::new();
        for name in options.columns.clone().unwrap_or_else(|| projection.source_names()) {
            outputs.push(projection.any_column(&name, "--columns")?);
        }
        let has_own_geometry = outputs.iter().any(|&origin| columnar::is_position(&projection.field(origin)));
        if geometry && !has_own_geometry {
            let [x, y] = position.map(|name| projection.point_column(name, "the geometry"));
            // Among the points' columns, since the id must come last.
            outputs.push(Origin::Geometry([x?, y?]));
        }
        outputs.extend(projection.attributes());
        let repeats: Vec<_> = (0..outputs.len()).map(|place| outputs[..place].contains(&outputs[place])).collect();
        let outputs: Vec<_> =
            outputs.into_iter().zip(repeats).filter(|(_, is_repeat)| !is_repeat).map(|(origin, _)| origin).collect();

        let order = options.order_by.iter().map(|text| OrderKey::new(text, &mut projection)).collect::<Result<_>>()?;
        let schema = Arc::new(Schema::new(outputs.iter().map(|&origin| projection.field(origin)).collect::<Vec<_>>()));
        Ok(Rows { query: self, projection, outputs, order, schema })
    }

    pub(super) fn scan<P: Send>(
        &self,
        scan: &Scan<P>,
        consume: impl FnMut(Found<P>) -> Result<()>,
    ) -> Result<QuerySummary> {
        match &self.source {
            Source::Store(store) => store_scan::run(self, store, scan, consume),
            Source::Files(files) => raw_scan::run(self, files, scan, consume),
        }
    }

    /// Encodes the matches on many threads, and consumes the pieces on this one, in order.
    pub(super) fn scan_pieces<P: Send>(
        &self,
        projection: &Projection,
        encode: &(dyn Fn(Vec<Matches>) -> Result<P> + Sync),
        mut consume: impl FnMut(P) -> Result<()>,
    ) -> Result<(QuerySummary, u64)> {
        let scan = Scan { columns: projection.read_schema(), conditions: &projection.conditions, encode: Some(encode) };
        let mut total = 0;
        let scanned = self.scan(&scan, |found| match found {
            Found::Piece(piece, rows) => {
                total += rows;
                consume(piece)
            }
            Found::Counts(_) => Ok(()),
        })?;
        Ok((scanned, total))
    }
}

impl Rows<'_> {
    pub fn position_names(&self) -> [&str; 2] {
        self.query.source.position_names()
    }

    fn batch(&self, matches: &Matches) -> Result<RecordBatch> {
        let columns =
            self.outputs.iter().map(|&origin| self.projection.column(origin, matches)).collect::<Result<Vec<_>>>()?;
        let field = |(field, column): (&Arc<Field>, &arrow_array::ArrayRef)| {
            Field::new(field.name(), column.data_type().clone(), true)
        };
        let schema = Schema::new(self.schema.fields().iter().zip(&columns).map(field).collect::<Vec<_>>());
        columnar::batch(Arc::new(schema), columns, matches.areas.len())
    }

    /// Runs the query. `encode` makes a piece on any thread; `write` gets the pieces in order.
    ///
    /// If `by_area`, the rows come area by area, each piece has rows of only one, and `write` is told which.
    pub fn run<P: Send>(
        &self,
        by_area: bool,
        encode: impl Fn(&[RecordBatch]) -> Result<P> + Sync,
        mut write: impl FnMut(u32, P) -> Result<()>,
    ) -> Result<QuerySummary> {
        let encode = |matches: Vec<Matches>| {
            let batches = matches.iter().map(|matches| self.batch(matches)).collect::<Result<Vec<_>>>()?;
            Ok((matches[0].areas.value(0), encode(&batches)?))
        };
        let consume = |(area, piece)| write(area, piece);
        let (scanned, rows) = match by_area || !self.order.is_empty() {
            true => ordering::run(self.query, &self.projection, &self.order, by_area, &encode, consume)?,
            false => self.query.scan_pieces(&self.projection, &encode, consume)?,
        };
        Ok(self.query.finish(scanned, rows))
    }
}
