//! The order of the areas in a table.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, UInt32Array};

use crate::areas::AreaIndex;
use crate::error::{OrEncoding, Result};
use crate::expr::row_converter;

/// "No area" comes last.
pub struct AreaRanks {
    ranks: Vec<u32>,
    areas: Vec<u32>,
}

impl AreaRanks {
    /// Without ids, all rows have one rank, matched or not.
    pub fn new(areas: &AreaIndex, is_by_id: bool) -> Result<Self> {
        let Some((_, ids)) = areas.attributes.first() else {
            return Ok(Self { ranks: vec![0; areas.count as usize + 1], areas: vec![0] });
        };
        let mut order: Vec<_> = (0..=areas.count).collect();
        if is_by_id {
            let ids = row_converter([(ids, false)])?.convert_columns(std::slice::from_ref(ids)).encoding()?;
            order.sort_by_key(|&area| ids.row(area as usize));
        }
        let mut ranks = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&area, rank)| ranks[area as usize] = rank);
        Ok(Self { ranks, areas: order })
    }

    /// Each area is its own, with ids or without.
    pub fn in_order(areas: &AreaIndex) -> Self {
        Self { ranks: (0..=areas.count).collect(), areas: (0..=areas.count).collect() }
    }

    pub fn rank(&self, area: u32) -> u32 {
        self.ranks[area as usize]
    }

    pub fn of(&self, areas: &UInt32Array) -> ArrayRef {
        Arc::new(areas.unary::<_, UInt32Type>(|area| self.ranks[area as usize]))
    }

    pub fn areas(&self, ranks: &ArrayRef) -> UInt32Array {
        ranks.as_primitive::<UInt32Type>().unary(|rank| self.areas[rank as usize])
    }
}
