//! How a table is made in bounded memory, whatever the rows: each piece of a scan gives records of partial state, the one
//! external sort orders them, and one pass over those gives the table. Records can come from any machine.

use std::io::Write;
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use crate::arrays::Producer;
use crate::error::{Error, OrEncoding, Result};
use crate::parallel::Emit;
use crate::runtime::Runtime;
use crate::scan::{QuerySummary, Scan};
use crate::sort::Sorter;

/// The most rows in a batch of a table.
const BATCH_ROWS: usize = 90_000;
/// Of the record that counts the rows that were left out. It sorts first, as no row's bytes start so.
const LEFT_OUT_KEY: &[u8] = &[0];

/// What the making of a table has counted on its way.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// The fixes that were asked for, with those that were then left out or dropped.
    pub fixes: u64,
    /// For a null device or time.
    pub left_out: u64,
    pub jumps: u64,
    /// The groups that were too small.
    pub suppressed: u64,
}

/// Makes a table of a scan's rows.
pub trait Operator: Send + Sync {
    /// The table's columns. In its batches, each row's area follows.
    fn schema(&self) -> SchemaRef;
    /// The records for any part of the rows.
    fn partial(&self, rows: &RecordBatch) -> Result<RecordBatch>;
    /// The records of the rows that the table has even if no point falls to them.
    fn seeds(&self, _emit: Emit<RecordBatch>) -> Result<()> {
        Ok(())
    }

    /// The start of a record's key that it shares with all those that must meet it. Records come in order, and
    /// `last` is that of the one before.
    fn owner<'a>(&self, key: &'a [u8], payload: Payload, last: &[u8]) -> Result<&'a [u8]>;

    /// Takes the records of all.
    fn finish(&self, records: RecordSorter, emit: Emit<RecordBatch>) -> Result<Tally>;

    /// Gives the records of all a scan's rows.
    fn scan(&self, scan: &Scan, emit: Emit<RecordBatch>) -> Result<QuerySummary> {
        let records = |batches: Vec<RecordBatch>| {
            let records = batches.iter().map(|rows| self.partial(rows)).collect::<Result<Vec<_>>>()?;
            arrow_select::concat::concat_batches(&Records::schema(), &records).encoding()
        };
        scan.produce(&records, emit)
    }

    /// As [`Operator::scan`], where no other machine has more of the rows.
    fn scan_whole(&self, scan: &Scan, emit: Emit<RecordBatch>) -> Result<QuerySummary> {
        self.scan(scan, emit)
    }
}

/// Each is a key, which must not start with another, and a payload.
#[derive(Default)]
pub struct Records {
    keys: BinaryBuilder,
    /// What is put here belongs to the next record.
    pub payloads: BinaryBuilder,
}

#[inline]
pub fn put(value: &mut BinaryBuilder, bytes: &[u8]) {
    value.write_all(bytes).expect("a builder writes to memory");
}

impl Records {
    pub fn schema() -> SchemaRef {
        Arc::new(Schema::new(["payload", "key"].map(|name| Field::new(name, DataType::Binary, false)).to_vec()))
    }

    /// The key is the parts, one after another.
    #[inline]
    pub fn push(&mut self, key: &[&[u8]]) {
        key.iter().for_each(|part| put(&mut self.keys, part));
        self.keys.append_value([]);
        self.payloads.append_value([]);
    }

    pub fn leave_out(&mut self, rows: usize) {
        if rows > 0 {
            put(&mut self.payloads, &(rows as u64).to_le_bytes());
            self.push(&[LEFT_OUT_KEY]);
        }
    }

    pub fn finish(self) -> Result<RecordBatch> {
        // The sort counts the bytes in use, and a builder may have taken twice as many.
        let exact = |builder: BinaryBuilder| Arc::new(builder.finish_cloned()) as ArrayRef;
        RecordBatch::try_new(Self::schema(), vec![exact(self.payloads), exact(self.keys)]).encoding()
    }
}

/// What is still to be read of a record.
pub struct Payload<'a>(pub &'a [u8]);

impl<'a> Payload<'a> {
    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| Error::usage("these partial results are from another query"))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes(N)?.try_into().encoding()
    }
}

pub struct RecordSorter<'a> {
    sorter: Sorter<'a>,
    pub runtime: &'a Runtime,
}

impl<'a> RecordSorter<'a> {
    pub fn new(runtime: &'a Runtime) -> Result<Self> {
        Ok(Self { sorter: Sorter::new(runtime)?.keeping_keys(), runtime })
    }

    pub fn push(&mut self, records: RecordBatch) -> Result<()> {
        self.sorter.push(records)
    }

    /// Gives each record's key and payload, in order, and returns how many rows were left out.
    pub fn for_each(mut self, mut take: impl FnMut(&[u8], Payload) -> Result<()>) -> Result<u64> {
        let mut left_out = 0;
        self.sorter.finish()?;
        self.sorter.for_each(|batch| {
            let [payloads, keys] = [0, 1].map(|column| batch.column(column).as_binary::<i32>());
            (0..batch.num_rows()).try_for_each(|row| match (keys.value(row), Payload(payloads.value(row))) {
                (LEFT_OUT_KEY, mut payload) => payload.array().map(|rows| left_out += u64::from_le_bytes(rows)),
                (key, payload) => take(key, payload),
            })
        })?;
        Ok(left_out)
    }
}

/// Whether that many rows of a table, with that many bytes of keys, make a batch.
pub fn is_batch(rows: usize, bytes: usize, runtime: &Runtime) -> bool {
    rows >= BATCH_ROWS || (bytes + 64 * rows) as u64 >= runtime.memory / 64
}

/// Rows in Arrow's row format, gathered to become columns again.
pub fn columns_of(converter: &arrow_row::RowConverter, rows: &mut BinaryBuilder) -> Result<Vec<ArrayRef>> {
    converter.convert_rows(&converter.from_binary(rows.finish())).encoding()
}

/// Bytes that sort as the integers do.
#[inline]
pub fn integer_bytes(integer: i64) -> [u8; 8] {
    (integer ^ i64::MIN).to_be_bytes()
}

/// Between a double's bits and an integer that rises with it, either way.
fn in_order(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

#[inline]
pub fn double_bytes(double: f64) -> [u8; 8] {
    integer_bytes(in_order(double.to_bits() as i64))
}

#[inline]
pub fn double_of(bytes: [u8; 8]) -> f64 {
    f64::from_bits(in_order(i64::from_be_bytes(bytes) ^ i64::MIN) as u64)
}
