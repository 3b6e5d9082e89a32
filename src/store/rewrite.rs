//! Writes a partition again without some of its rows. The others keep their order and their blocks.

use std::ops::Range;

use arrow_buffer::BooleanBuffer;

use super::{BlockTable, Coordinates, Partition, PartitionReader, PartitionWriter, Snapshot};
use crate::arrays;
use crate::error::Result;
use crate::runtime::Runtime;
use crate::storage::Location;

impl Snapshot {
    /// `doomed` marks the rows to leave out of each row group that has any. Some row must remain.
    pub fn rewrite(
        &self,
        partition: &Partition,
        doomed: &[Option<BooleanBuffer>],
        file: &Location,
        runtime: &Runtime,
    ) -> Result<Partition> {
        let mut reader = PartitionReader::open(self, partition)?;
        let has_rest = |group: &usize| doomed[*group].as_ref().is_none_or(|rows| rows.count_set_bits() < rows.len());
        let tables = reader.tables(&Vec::from_iter((0..doomed.len()).filter(has_rest)))?;
        let block_rows =
            tables.iter().flat_map(|table| &table.blocks).map(|block| block.rows.len()).fold(1, usize::max);
        let rest_of = |table: &BlockTable| match &doomed[table.group] {
            Some(doomed) => (!doomed).set_indices_u32().collect(),
            None => Vec::from_iter(0..table.rows() as u32),
        };
        reader.load_page_statistics()?;
        // A key tells a position, so the old ones must not stay.
        let first_key = self.keys_of(&mut reader, &tables[0], &rest_of(&tables[0]))?.into_iter().min();
        let last = &tables[tables.len() - 1];
        let last_key = self.keys_of(&mut reader, last, &rest_of(last))?.into_iter().max();

        let mut writer = PartitionWriter::new(file, &self.columns, block_rows)?;
        let columns = Vec::from_iter(0..self.schema().fields().len());
        let mut block_counts = Vec::new();
        for table in tables {
            runtime.interrupt.check()?;
            if doomed[table.group].is_none()
                && let Some(group) = reader.encoded(&table)?
            {
                block_counts.push(table.blocks.len());
                writer.copy(group, table)?;
                continue;
            }
            let rows = rest_of(&table);
            let values = reader.rows(&table, &table.blocks_with(&rows), &rows, &columns)?;
            let names = self.schema().fields().iter().map(|field| field.name());
            let blocks = thinned_blocks(&table, &rows, block_rows);
            writer.push_stretches(&arrays::named_batch(names.zip(values))?, &blocks)?;
            block_counts.push(blocks.len());
        }
        let mut rest = writer.finish([first_key, last_key].map(Option::unwrap_or_default), partition.is_sliced)?;
        rest.groups.iter_mut().zip(block_counts).for_each(|(group, count)| group.blocks = Some(count as u64));
        file.sync().map(|()| rest)
    }

    fn keys_of(&self, reader: &mut PartitionReader, table: &BlockTable, rows: &[u32]) -> Result<Vec<u64>> {
        let mut positions = Coordinates::default();
        reader.coordinates(table, &table.blocks_with(rows), &mut positions)?;
        let gather = |axis: &[f64]| Vec::from_iter(rows.iter().map(|&row| axis[row as usize]));
        Ok(self.sort().keys(&gather(&positions.xs), &gather(&positions.ys)))
    }
}

/// The places among `rows` of each block's own, so that blocks stay as small in space and as short in time as they
/// were. Neighbours that now fit into one are joined.
fn thinned_blocks(table: &BlockTable, rows: &[u32], block_rows: usize) -> Vec<Range<usize>> {
    let mut blocks = Vec::<Range<usize>>::new();
    let mut start = 0;
    for block in &table.blocks {
        let end = rows.partition_point(|&row| (row as usize) < block.rows.end);
        match blocks.last_mut() {
            Some(last) if end - last.start <= block_rows => last.end = end,
            _ => blocks.extend((start < end).then_some(start..end)),
        }
        start = end;
    }
    blocks
}
