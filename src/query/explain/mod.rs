//! What a query would read and could return, from the index alone.

mod reads;
mod trace;
mod walk;

use std::ops::AddAssign;

use serde::Serialize;

use super::matcher::{Matcher, Plan};
use super::projection::Projection;
use super::route::wanted_blocks;
use super::{Query, QuerySummary, Source, Unmatched, ordering};
use crate::error::{OrEncoding, Result};
use crate::query::store_scan::drop_hopeless;
use crate::store::Partition;
use crate::store::{Extent, PartitionReader, Store};
use reads::Needs;
use reads::Reads;
use walk::Tasks;

/// It serialises as the JSON of `pointsieve query --explain`.
#[derive(Default, Serialize)]
pub struct Explanation {
    /// For raw files, these are the files.
    pub partitions: Classes,
    pub blocks: Classes,
    /// The rows in those blocks.
    pub source_rows: Classes,
    pub predicted: Reads,
    pub least_rows: u64,
    /// `None` for raw files.
    pub most_rows: Option<u64>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Classes {
    pub total: u64,
    /// No row is in the answer.
    pub skipped: u64,
    /// The box settles where every row goes.
    pub inside: u64,
    /// The points must be tested.
    pub crossed: u64,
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

impl AddAssign for Explanation {
    fn add_assign(&mut self, more: Self) {
        let ours = [&mut self.partitions, &mut self.blocks, &mut self.source_rows];
        for (ours, theirs) in ours.into_iter().zip([more.partitions, more.blocks, more.source_rows]) {
            ours.add(true, theirs.inside);
            ours.add(false, theirs.crossed);
        }
        self.predicted += more.predicted;
        self.least_rows += more.least_rows;
        self.most_rows = Some(self.most_rows.unwrap_or(0).saturating_add(more.most_rows.unwrap_or(0)));
    }
}

impl Query {
    /// The plan, and what was read to make it. `geometry` is whether the result is to have one.
    pub(crate) fn explain(&self, geometry: bool) -> Result<(Explanation, QuerySummary)> {
        let store = match &self.source {
            Source::Store(store) => store,
            Source::Files(files) => {
                let mut whole = Explanation::default();
                let count = files.count() as u64;
                whole.partitions = Classes { total: count, crossed: count, ..Classes::default() };
                whole.predicted.partitions_opened = count;
                whole.predicted.bytes_read = files.bytes().unwrap_or(0);
                whole.predicted.approximate = true;
                return Ok((whole, self.finish(QuerySummary { source_partitions: count, ..Default::default() }, 0)));
            }
        };
        let projection = self.projection(geometry)?;
        let place = |field: &arrow_schema::FieldRef| store.columns.schema.index_of(field.name()).encoding();
        let needs = Needs {
            store,
            columns: projection.read_schema().fields().iter().map(place).collect::<Result<_>>()?,
            conditions: &projection.conditions,
            only_counts: self.options.count && self.options.by.is_empty() && projection.conditions.is_empty(),
        };
        let before = (store.traffic.bytes(), store.traffic.requests());
        let mut whole = Explanation { most_rows: Some(0), ..Explanation::default() };
        let add = |part| {
            whole += part;
            Ok(())
        };
        walk::run(
            self,
            store,
            needs.conditions,
            |partition, tasks, emit| emit(self.explain_partition(partition, tasks, &needs)?),
            add,
        )?;

        // The query will read just as much of the index as this has.
        let index = QuerySummary {
            source_rows: store.manifest.extent().rows,
            partitions_opened: whole.predicted.partitions_opened,
            source_partitions: store.manifest.sets.iter().map(|set| set.partitions).sum(),
            bytes_read: store.traffic.bytes() - before.0 + store.opening_traffic.0,
            requests: store.traffic.requests() - before.1 + store.opening_traffic.1,
            ..QuerySummary::default()
        };
        whole.predicted.bytes_read += index.bytes_read;
        whole.predicted.requests += index.requests;
        whole.partitions.out_of(index.source_partitions);
        whole.blocks.out_of(count_blocks(store));
        whole.source_rows.out_of(index.source_rows);
        Ok((whole, self.finish(index, 0)))
    }

    /// The columns and conditions of the scan that the query would run.
    fn projection(&self, geometry: bool) -> Result<Projection<'_>> {
        let options = &self.options;
        let mut projection = Projection::new(self, None)?;
        let mut ask = |text: &str, column: &str, flag| {
            projection.any_column(text, flag).or_else(|_| projection.any_column(column, flag)).map(drop)
        };
        for text in &options.by {
            let argument = text.trim().strip_suffix(')').and_then(|call| call.split_once('('));
            ask(text, argument.map_or(text, |(_, column)| column.trim().trim_matches('"')), "--by")?;
        }
        for text in &options.order_by {
            ask(text, ordering::split_direction(text).0, "--order-by")?;
        }
        if !options.count {
            let names = options.columns.clone().unwrap_or_else(|| self.source.names());
            let position = self.source.position_names().into_iter().filter(|_| geometry);
            names.iter().map(String::as_str).chain(position).try_for_each(|name| ask(name, name, "--columns"))?;
        }
        Ok(projection)
    }

    fn explain_partition(&self, partition: &Partition, tasks: Tasks, needs: &Needs) -> Result<Explanation> {
        let mut part = Explanation::default();
        let mut matcher = Matcher::new(&self.areas, &self.options);
        let mut most_rows = 0;
        for task in tasks {
            let mut reader = PartitionReader::open(needs.store, partition, !needs.conditions.is_empty())?;
            for (&group, table) in task.iter().zip(&reader.tables(task)?) {
                let mut plans = wanted_blocks(table, &mut matcher);
                drop_hopeless(needs.store, needs.conditions, &mut reader, group, table, &mut plans)?;
                let most_before = most_rows;
                for (block, plan) in &plans {
                    let extent = &table.blocks[*block].extent;
                    let [least, most] = self.row_bounds(&matcher, plan, extent);
                    part.blocks.add(plan.is_settled(), 1);
                    part.source_rows.add(plan.is_settled(), extent.rows);
                    part.least_rows += if needs.conditions.is_empty() { least } else { 0 };
                    most_rows += most;
                }
                let may_repeat = most_rows - most_before > table.rows() as u64;
                part.predicted += needs.reads(&mut reader, group, table, &plans, may_repeat)?;
            }
        }
        part.partitions.add(part.source_rows.inside == partition.summary.extent.rows, 1);
        part.predicted.partitions_opened = 1;
        Ok(Explanation { most_rows: Some(most_rows), ..part })
    }

    /// The least and the most rows that a block can give, whatever the conditions.
    fn row_bounds(&self, matcher: &Matcher, plan: &Plan, extent: &Extent) -> [u64; 2] {
        if plan.is_settled() {
            return [matcher.settled_counts(plan, extent).map(|(_, rows)| rows).sum(); 2];
        }
        let is_join = self.options.has_id() && !self.options.first && self.options.unmatched != Unmatched::Only;
        let most = (extent.rows - extent.unlocated) * if is_join { self.areas_near(extent) } else { 1 };
        match self.options.unmatched {
            Unmatched::Drop => [0, most],
            Unmatched::Keep => [extent.rows, most + extent.unlocated],
            Unmatched::Only => [extent.unlocated, extent.rows],
        }
    }

    /// Areas may overlap, so a point could be in every one of these.
    fn areas_near(&self, extent: &Extent) -> u64 {
        let mut areas = std::collections::HashSet::new();
        self.areas.tree.all(&extent.bounds, &mut Vec::new(), |part| {
            areas.insert(self.areas.parts[part].area);
            true
        });
        areas.len() as u64
    }
}

/// From the manifest, since a set's partitions differ by at most a row and its row groups hold whole blocks.
fn count_blocks(store: &Store) -> u64 {
    let sets = store.manifest.sets.iter().filter(|set| set.partitions > 0);
    sets.map(|set| {
        let (rows, blocks) = (set.extent().rows, |rows: u64| rows.div_ceil(set.sizes.block.rows.max(1)));
        let each = rows / set.partitions;
        let larger = rows % set.partitions;
        larger * blocks(each + 1) + (set.partitions - larger) * blocks(each)
    })
    .sum()
}
