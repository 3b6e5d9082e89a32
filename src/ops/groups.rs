//! Counts rows, and works out other aggregates, by the values of some keys.
//!
//! A piece gives a record for each of its groups, with the count and each aggregate's partial state. After a group's own
//! records in the sort come those that list its distinct values, and one for each value of a percentile, in order.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch};
use arrow_row::RowConverter;

use super::accumulator::{Accumulator, AggregateState};
use super::distinct::{DistinctCounter, LIST_BYTES, push_entry};
use super::numbering::Numbering;
use super::records::{Payload, RecordSorter, Records, columns_of, double_bytes, double_of, is_batch, put};
use crate::error::{OrEncoding, Result, refuse_any};
use crate::expr::{AggregateFunction as Function, row_converter};
use crate::parallel::Emit;
use crate::runtime::Runtime;

/// What follows the group in the key of its own record. Accumulator number `n` has `n + 1` for its distinct values.
const OWN_RECORD: u8 = 0;

pub struct Grouping {
    keys: RowConverter,
    accumulators: Vec<Accumulator>,
    /// Groups are left out if their first distinct, or else their count, is under this.
    least: u64,
}

/// Some groups, in the order of their keys.
pub struct Groups {
    pub keys: Vec<ArrayRef>,
    /// The count, and then the other aggregates.
    pub aggregates: Vec<ArrayRef>,
}

impl Grouping {
    /// `keys` have the types of the keys, of which there must be one.
    pub fn new(keys: &[ArrayRef], accumulators: Vec<Accumulator>, least: Option<u64>) -> Result<Self> {
        refuse_any(&[(accumulators.len() > u8::MAX.into(), "‹aggregates› takes at most 255")])?;
        Ok(Self { keys: row_converter(keys.iter().map(|key| (key, false)))?, accumulators, least: least.unwrap_or(0) })
    }

    /// `values` has a column for each aggregate, and `weights` say how many rows each stands for.
    pub fn partial(&self, keys: &[ArrayRef], values: &[ArrayRef], weights: Option<&[u64]>) -> Result<RecordBatch> {
        let groups = Numbering::of(keys)?;
        let group_keys = self.keys.convert_columns(&groups.pick(keys)?).encoding()?;
        let mut counts = vec![0; groups.count()];
        for (row, &group) in groups.numbers.iter().enumerate() {
            counts[group as usize] += weights.map_or(1, |weights| weights[row]);
        }
        let accumulators = || self.accumulators.iter().zip(values);
        let mut states = accumulators()
            .map(|(accumulator, values)| accumulator.partial_states(values, &groups))
            .collect::<Result<Vec<_>>>()?;
        let mut records = Records::default();
        for (group, count) in counts.into_iter().enumerate() {
            put(&mut records.payloads, &u64::to_le_bytes(count));
            states.iter_mut().for_each(|states| states.write(group, &mut records.payloads));
            records.push(&[group_keys.row(group).data(), &[OWN_RECORD]]);
        }
        let push_list = |records: &mut Records, group: usize, tag: u8, list: &mut Vec<u8>| {
            put(&mut records.payloads, list);
            records.push(&[group_keys.row(group).data(), &[tag]]);
            list.clear();
        };
        for ((accumulator, values), tag) in
            accumulators().zip(1..=u8::MAX).filter(|((accumulator, _), _)| accumulator.function == Function::Distinct)
        {
            let alone = std::slice::from_ref(values);
            let distinct = Numbering::of(alone)?;
            let picked = distinct.pick(alone)?;
            // Text need not sort rightly here, and the row format would pad it.
            let texts = picked[0].as_string_opt::<i32>();
            let others =
                texts.is_none().then(|| accumulator.converter.convert_columns(&picked)).transpose().encoding()?;
            let nulls = picked[0].logical_nulls();
            let mut list = Vec::new();
            groups.each_with(&distinct, |group, numbers| {
                for value in numbers
                    .iter()
                    .map(|&value| value as usize)
                    .filter(|&value| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(value)))
                {
                    let text = texts.map(|texts| texts.value(value).as_bytes());
                    push_entry(
                        &mut list,
                        text.or_else(|| Some(others.as_ref()?.row(value).data())).unwrap_or_default(),
                    );
                    (list.len() >= LIST_BYTES).then(|| push_list(&mut records, group, tag, &mut list));
                }
                (!list.is_empty()).then(|| push_list(&mut records, group, tag, &mut list));
            });
        }
        for ((_, values), tag) in
            accumulators().zip(1..=u8::MAX).filter(|((accumulator, _), _)| accumulator.is_percentile())
        {
            let doubles = crate::arrays::doubles(values)?;
            let pairs = groups.with(&Numbering::of(std::slice::from_ref(values))?);
            let mut rows = vec![0u32; pairs.count()];
            pairs.numbers.iter().for_each(|&pair| rows[pair as usize] += 1);
            for (row, rows) in
                pairs.firsts.into_iter().map(|row| row as usize).zip(rows).filter(|(row, _)| doubles.is_valid(*row))
            {
                put(&mut records.payloads, &rows.to_le_bytes());
                let value = double_bytes(doubles.value(row));
                records.push(&[group_keys.row(groups.numbers[row] as usize).data(), &[tag], &value]);
            }
        }
        records.finish()
    }

    /// A batch with no groups.
    pub fn empty(&self, runtime: &Runtime) -> Result<Groups> {
        GroupMerger::new(self, runtime).take()
    }

    /// Returns how many groups were too small.
    pub fn finish(&self, records: RecordSorter, emit: Emit<Groups>) -> Result<u64> {
        let runtime = records.runtime;
        // The records take the other half.
        let for_distinct = Runtime { memory: runtime.memory / 2, ..runtime.silenced() };
        let mut merger = GroupMerger::new(self, &for_distinct);
        records.for_each(|key, payload| {
            if merger.group.is_empty() || !key.starts_with(&merger.group) {
                merger.close()?;
                if is_batch(merger.counts.len(), merger.bytes, runtime) {
                    emit(merger.take()?)?;
                }
                merger.group.extend_from_slice(&key[..key.len() - 1]);
            }
            merger.add(key, payload)
        })?;
        merger.close()?;
        if !merger.counts.is_empty() {
            emit(merger.take()?)?;
        }
        Ok(merger.suppressed)
    }
}

/// Of a record, given the group of the one before it in order. A group's own record comes first.
pub fn group_of<'a>(key: &'a [u8], last: &[u8]) -> &'a [u8] {
    &key[..if !last.is_empty() && key.starts_with(last) { last.len() } else { key.len() - 1 }]
}

struct GroupMerger<'a> {
    grouping: &'a Grouping,
    /// The key of the open group, if there is one, and its count.
    group: Vec<u8>,
    count: u64,
    distinct: DistinctCounter<'a>,
    /// The aggregate whose lists that has.
    counted: Option<usize>,
    states: Vec<AggregateState>,
    /// Of the closed groups.
    keys: BinaryBuilder,
    counts: Vec<i64>,
    bytes: usize,
    suppressed: u64,
}

impl<'a> GroupMerger<'a> {
    fn new(grouping: &'a Grouping, runtime: &'a Runtime) -> Self {
        Self {
            grouping,
            group: Vec::new(),
            count: 0,
            distinct: DistinctCounter::new(runtime),
            counted: None,
            states: grouping.accumulators.iter().map(|_| AggregateState::default()).collect(),
            keys: BinaryBuilder::new(),
            counts: Vec::new(),
            bytes: 0,
            suppressed: 0,
        }
    }

    #[inline]
    fn add(&mut self, key: &[u8], mut payload: Payload) -> Result<()> {
        let rest = &key[self.group.len()..];
        if rest[0] == OWN_RECORD {
            self.count += u64::from_le_bytes(payload.array()?);
            let mut accumulators = self.grouping.accumulators.iter().zip(&mut self.states);
            return accumulators.try_for_each(|(accumulator, state)| accumulator.merge(state, &mut payload));
        }
        let place = usize::from(rest[0] - 1);
        if self.grouping.accumulators[place].is_percentile() {
            let value = double_of(Payload(&rest[1..]).array()?);
            self.grouping.accumulators[place].take_value(
                &mut self.states[place],
                value,
                u32::from_le_bytes(payload.array()?).into(),
            );
            return Ok(());
        }
        (self.counted != Some(place)).then(|| self.end_distinct()).transpose()?;
        self.counted = Some(place);
        self.distinct.add(payload.0)
    }

    fn end_distinct(&mut self) -> Result<()> {
        if let Some(place) = self.counted.take() {
            self.states[place].distinct = self.distinct.count()?;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        if self.group.is_empty() {
            return Ok(());
        }
        self.end_distinct()?;
        let Grouping { accumulators, least, .. } = self.grouping;
        let distinct = accumulators.iter().position(|accumulator| accumulator.function == Function::Distinct);
        let is_kept = distinct.map_or(self.count, |first| self.states[first].distinct) >= *least;
        let closed =
            accumulators.iter().zip(&mut self.states).map(|(accumulator, state)| accumulator.close(state, is_kept));
        let bytes = closed.sum::<usize>() + self.group.len();
        if is_kept {
            self.keys.append_value(&self.group);
            self.counts.push(self.count as i64);
            self.bytes += bytes;
        }
        self.suppressed += u64::from(!is_kept);
        self.count = 0;
        self.group.clear();
        Ok(())
    }

    fn take(&mut self) -> Result<Groups> {
        self.bytes = 0;
        let mut aggregates: Vec<ArrayRef> = vec![Arc::new(Int64Array::from(std::mem::take(&mut self.counts)))];
        for (accumulator, state) in self.grouping.accumulators.iter().zip(&mut self.states) {
            aggregates.push(accumulator.column(state)?);
        }
        Ok(Groups { keys: columns_of(&self.grouping.keys, &mut self.keys)?, aggregates })
    }
}
