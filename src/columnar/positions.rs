//! Coordinates as the geometry wants them, whatever columns they came from.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, Float64Array, RecordBatch};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;

use crate::error::{OrEncoding, Result};
use crate::geometry::Bounds;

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
        let xs = degrees(longitudes)?;
        let ys = degrees(latitudes)?;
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
pub fn degrees(column: &dyn Array) -> Result<Float64Array> {
    Ok(arrow_cast::cast(column, &DataType::Float64).encoding()?.as_primitive::<Float64Type>().clone())
}
