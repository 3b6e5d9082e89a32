//! A table with no geometry but a longitude and a latitude, as features of one point each.

use arrow_array::ArrayRef;

use crate::error::Result;
use crate::input::points::numbers;
use crate::input::shape::Shape;

/// A row with no usable position has an empty shape.
pub fn points([longitudes, latitudes]: [&ArrayRef; 2]) -> Result<Vec<Shape>> {
    let (xs, _) = numbers(longitudes)?;
    let (ys, _) = numbers(latitudes)?;
    let shape = |(x, y): (Option<f64>, Option<f64>)| {
        let point = x.zip(y).filter(|(x, y)| (x + y).is_finite());
        Shape { points: point.into_iter().map(Into::into).collect(), ..Shape::default() }
    };
    Ok(xs.iter().zip(&ys).map(shape).collect())
}
