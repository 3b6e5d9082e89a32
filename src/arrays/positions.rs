//! Coordinates as the geometry wants them, whatever columns they came from.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Float64Array, RecordBatch};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;

use crate::error::{Error, OrEncoding, Result};
use crate::geometry::Bounds;
use crate::words::quoted;

/// In the type of PostGIS's WKB.
pub const HAS_SRID: u32 = 1 << 29;

/// The position of each row of a batch. A row with none that is usable has NaN for both.
#[derive(Clone)]
pub struct Positions {
    pub xs: ScalarBuffer<f64>,
    pub ys: ScalarBuffer<f64>,
    pub unlocated: usize,
}

impl Positions {
    /// From the columns at those places.
    pub fn of(batch: &RecordBatch, [x, y]: [usize; 2]) -> Result<Self> {
        Self::new(batch.column(x), batch.column(y))
    }

    pub fn new(longitudes: &dyn Array, latitudes: &dyn Array) -> Result<Self> {
        let xs = doubles(longitudes)?;
        let ys = doubles(latitudes)?;
        let usable = |(&x, &y): (&f64, &f64)| Bounds::WORLD.contains([x, y]);
        let located = xs.values().iter().zip(ys.values()).filter(|&pair| usable(pair)).count();
        if located == xs.len() && xs.null_count() + ys.null_count() == 0 {
            return Ok(Self { xs: xs.values().clone(), ys: ys.values().clone(), unlocated: 0 });
        }
        let position = |(x, y): (Option<f64>, Option<f64>)| x.zip(y).filter(|(x, y)| usable((x, y)));
        let (xs, ys): (Vec<_>, Vec<_>) =
            xs.iter().zip(&ys).map(|pair| position(pair).unwrap_or((f64::NAN, f64::NAN))).unzip();
        Ok(Self { unlocated: xs.iter().filter(|x| x.is_nan()).count(), xs: xs.into(), ys: ys.into() })
    }
}

/// A numeric column as doubles.
pub fn doubles(column: &dyn Array) -> Result<Float64Array> {
    Ok(arrow_cast::cast(column, &DataType::Float64).encoding()?.as_primitive::<Float64Type>().clone())
}

/// From a column of WKB points, which messages call `name`.
pub fn positions_of_wkb(column: &ArrayRef, name: &str) -> Result<Positions> {
    let point = |cell: &[u8]| {
        let (&[order, a, b, c, d], rest) = cell.split_first_chunk()?;
        let code = if order == 1 { u32::from_le_bytes([a, b, c, d]) } else { u32::from_be_bytes([a, b, c, d]) };
        let (srid, rest) = rest.split_at_checked(if code & HAS_SRID == 0 { 0 } else { 4 })?;
        let is_degrees = [&[][..], &4326u32.to_le_bytes(), &4326u32.to_be_bytes()].contains(&srid);
        let pair = rest.as_chunks().0.first_chunk::<2>().filter(|_| is_degrees && (code & 0xffff) % 1000 == 1)?;
        Some(pair.map(if order == 1 { f64::from_le_bytes } else { f64::from_be_bytes }))
    };
    let no_points =
        || Error::usage(format!("column {} holds more than WKB points in degrees; choose another", quoted(name)));
    let cells = super::convert(column, &DataType::LargeBinary).encoding()?;
    let points =
        cells.as_binary::<i64>().iter().map(|cell| cell.map_or(Some([f64::NAN; 2]), point).map(|[x, y]| (x, y)));
    let (xs, ys): (Vec<_>, Vec<_>) = points.collect::<Option<_>>().ok_or_else(no_points)?;
    Positions::new(&Float64Array::from(xs), &Float64Array::from(ys))
}
