//! What a scan would read and could return, from the index alone.

use std::ops::Range;

use serde::Serialize;

use super::matcher::Matcher;
use super::{QuerySummary, RowGroup, StoreScan};
use crate::areas::AreaIndex;
use crate::error::Result;
use crate::input::PointFiles;
use crate::store::Span;
use crate::words::{counted, grouped, size};

/// What a query would read and could return. It serialises as the JSON of `pointsieve query --explain`.
#[derive(Default, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// For raw files, these are the files.
    partitions: Classes,
    blocks: Classes,
    /// The rows in those blocks.
    source_rows: Classes,
    predicted: Reads,
    /// The fewest rows that the query can have.
    pub least_rows: u64,
    /// The most that it can have. `None` for raw files.
    pub most_rows: Option<u64>,
    /// What was read to find that out.
    #[serde(skip)]
    pub summary: QuerySummary,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Classes {
    total: u64,
    /// No row is in the answer.
    skipped: u64,
    /// The box settles where every row goes.
    inside: u64,
    /// The points must be tested.
    crossed: u64,
}

impl Classes {
    fn add(&mut self, is_inside: bool, count: u64) {
        *(if is_inside { &mut self.inside } else { &mut self.crossed }) += count;
    }

    fn out_of(&mut self, total: u64) {
        self.total = total.max(self.inside + self.crossed);
        self.skipped = self.total - self.inside - self.crossed;
    }
}

/// The figures that the query's own summary will have, under the same names.
#[derive(Default, Serialize)]
struct Reads {
    partitions_opened: u64,
    blocks_read: u64,
    rows_scanned: u64,
    bytes_read: u64,
    requests: u64,
    /// Whether the bytes and requests depend on the points. They then assume a match in every crossed block.
    approximate: bool,
}

/// The same for one row group.
struct GroupEstimate {
    /// The name of its partition, and the rows of that.
    partition: (String, u64),
    /// Whether each block that is not skipped is inside, and its rows.
    blocks: Vec<(bool, u64)>,
    rows: [u64; 2],
    /// The requests and the bytes of each batch of reads.
    costs: Vec<(u64, u64)>,
    approximate: bool,
}

impl StoreScan<'_> {
    pub fn explain(&self) -> Result<Explanation> {
        let mut whole = Explanation::default();
        let mut most_rows = 0u64;
        let mut rows_inside = (String::new(), 0);
        let estimate = |group: &mut RowGroup, matcher: &mut Matcher| group.estimate(matcher);
        self.each_group(None, estimate, |group| {
            if rows_inside.0 != group.partition.0 {
                rows_inside = (group.partition.0, 0);
            }
            for (is_inside, rows) in group.blocks {
                whole.blocks.add(is_inside, 1);
                whole.source_rows.add(is_inside, rows);
                rows_inside.1 += if is_inside { rows } else { 0 };
                if !(is_inside && self.request.counts_by_boxes()) {
                    whole.predicted.blocks_read += 1;
                    whole.predicted.rows_scanned += rows;
                }
            }
            whole.partitions.inside += u64::from(rows_inside.1 == group.partition.1);
            whole.least_rows += if self.request.filter.is_empty() { group.rows[0] } else { 0 };
            most_rows = most_rows.saturating_add(group.rows[1]);
            whole.predicted.requests += group.costs.iter().map(|(requests, _)| requests).sum::<u64>();
            whole.predicted.bytes_read += group.costs.iter().map(|(_, bytes)| bytes).sum::<u64>();
            whole.predicted.approximate |= group.approximate;
        })?;
        // The query will read just as much of the index as this has.
        let summary = self.summary();
        whole.predicted.partitions_opened = summary.partitions_opened;
        whole.predicted.bytes_read += summary.bytes_read;
        whole.predicted.requests += summary.requests;
        whole.partitions.crossed = summary.partitions_opened - whole.partitions.inside;
        whole.partitions.out_of(summary.source_partitions);
        whole.blocks.out_of(self.snapshot.block_count());
        whole.source_rows.out_of(summary.source_rows);
        Ok(Explanation { most_rows: Some(most_rows), summary, ..whole })
    }
}

impl RowGroup<'_, '_> {
    fn estimate(&mut self, matcher: &mut Matcher) -> Result<GroupEstimate> {
        let table = self.table;
        let plans = self.prune(matcher)?;
        let bounds = plans.iter().map(|(block, plan)| matcher.row_bounds(plan, &table.blocks[*block].extent));
        let rows = bounds.fold([0; 2], |sum, more| [sum[0] + more[0], sum[1] + more[1]]);
        let read = plans.iter().filter(|(_, plan)| !(self.scan.request.counts_by_boxes() && plan.is_settled()));
        let read: Vec<_> = read.map(|(block, _)| *block).collect();
        let to_locate: Vec<_> =
            self.blocks_to_locate(matcher, &plans).into_iter().filter(|block| read.contains(block)).collect();
        let (_, decoded) = self.reader.part_by_position(table, &to_locate);
        let others = self.columns_to_decode(read.iter().all(|&block| table.blocks[block].extent.unlocated == 0));
        let mut batches =
            vec![self.pages(&decoded, &self.scan.snapshot.columns.position)?, self.pages(&read, &others)?];
        // A join may have so many rows here that they are fetched in several goes.
        let depends_on_points = rows[1] > table.rows() as u64 || plans.iter().any(|(_, plan)| !plan.is_settled());
        let blocks = plans.iter().map(|(block, plan)| (plan.is_settled(), table.blocks[*block].extent.rows)).collect();
        let own = self
            .own_reads(matcher, plans)
            .map(|pages| self.reader.pages.missing(&pages).iter().map(Span::range).collect::<Vec<_>>());
        let is_remote = self.scan.snapshot.root().is_remote();
        batches.extend(if is_remote { vec![own.concat()] } else { own.into() });
        Ok(GroupEstimate {
            partition: (self.reader.partition.file.clone(), self.reader.partition.summary.extent.rows),
            blocks,
            rows,
            costs: batches.iter().map(|ranges| self.reader.reader.cost(ranges)).collect(),
            approximate: is_remote || !self.scan.tested.is_empty() || (!others.is_empty() && depends_on_points),
        })
    }

    /// The dictionaries and pages that Parquet's decoder needs for some columns of some blocks.
    fn pages(&mut self, blocks: &[usize], columns: &[usize]) -> Result<Vec<Range<u64>>> {
        let columns: Vec<_> =
            columns.iter().copied().filter(|&column| self.reader.stored(self.table, column).is_none()).collect();
        if blocks.is_empty() || columns.is_empty() {
            return Ok(Vec::new());
        }
        let footer = self.reader.footer()?;
        let name = |column: &usize| self.scan.snapshot.schema().field(*column).name();
        let own = crate::arrays::NameIndex::of(footer.schema());
        let roots: Vec<_> = columns.iter().filter_map(|column| own.exactly(name(column))).collect();
        let selection = self.table.selection(blocks);
        let metadata = footer.metadata();
        let indexes = metadata.offset_index().and_then(|groups| groups.get(self.table.group)).into_iter().flatten();

        let mut ranges = Vec::new();
        for (leaf, (chunk, index)) in metadata.row_group(self.table.group).columns().iter().zip(indexes).enumerate() {
            if roots.contains(&footer.parquet_schema().get_column_root_idx(leaf)) {
                let dictionary = index.page_locations.first().map(|page| chunk.byte_range().0..page.offset as u64);
                ranges.extend(dictionary.filter(|range| !range.is_empty()));
                ranges.extend(selection.scan_ranges(&index.page_locations));
            }
        }
        Ok(ranges)
    }
}

impl Explanation {
    pub(crate) fn of_files(files: &PointFiles, areas: &AreaIndex) -> Self {
        let count = files.count() as u64;
        let bytes_read = files.bytes().unwrap_or(0);
        Self {
            partitions: Classes { total: count, crossed: count, ..Classes::default() },
            predicted: Reads { partitions_opened: count, bytes_read, approximate: true, ..Reads::default() },
            summary: QuerySummary { source_partitions: count, ..QuerySummary::of(areas) },
            ..Self::default()
        }
    }

    /// As lines of text.
    pub fn lines(&self) -> Vec<String> {
        let Self { partitions, blocks, source_rows, predicted, least_rows, most_rows, .. } = self;
        let Some(most_rows) = most_rows else {
            return vec![
                format!("will scan {} whole ({})", counted(partitions.total, "file"), size(predicted.bytes_read)),
                "raw files have no index to skip by or to count from; pointsieve build makes one".into(),
            ];
        };
        let width = grouped(source_rows.total).len().max("crossed".len()) + 3;
        let line = |label: &str, cells: [String; 4]| {
            format!("{label:<11}{}", cells.map(|cell| format!("{cell:>width$}")).concat())
        };
        let classes = |label, of: &Classes| line(label, [of.total, of.skipped, of.inside, of.crossed].map(grouped));
        let returned = match least_rows == most_rows {
            true => format!("exactly {}", counted(*most_rows, "row")),
            false => format!("{} to {}", grouped(*least_rows), counted(*most_rows, "row")),
        };
        let blocks_read = counted(predicted.blocks_read, "block");
        let rows_read = counted(predicted.rows_scanned, "row");
        let about = if predicted.approximate { "about " } else { "" };
        let cost = format!("{about}{} in {}", size(predicted.bytes_read), counted(predicted.requests, "request"));
        vec![
            line("", ["total", "skipped", "inside", "crossed"].map(String::from)),
            classes("partitions", partitions),
            classes("blocks", blocks),
            classes("rows", source_rows),
            String::new(),
            format!("will read    {blocks_read} ({rows_read}): {cost}"),
            format!("will match   {returned}"),
        ]
    }
}
