//! What a reader must know of a column chunk that we wrote, in place of Parquet's footer.

use arrow_schema::{DataType, TimeUnit};
use parquet::basic::{Compression, Encoding};

use super::decimal;
use super::ranges::ColumnRange;
use crate::arrays::Scalar;
use crate::geometry::Isa;

/// For no decimals. Each more adds one.
const FIRST_DECIMAL_CODE: u8 = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum PageEncoding {
    Plain,
    /// Only in format 2.
    Split,
    Delta,
    Dictionary,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Codec {
    None,
    /// Only in format 2.
    Lz4,
    Zstd,
    Snappy,
}

#[derive(Clone, Copy)]
pub struct ChunkLayout {
    pub encoding: PageEncoding,
    pub codec: Codec,
    pub is_nullable: bool,
}

/// The least and the greatest value of a page of 64-bit values, as their bits. NaN is left out.
#[derive(Clone, Copy)]
pub struct PageRange {
    pub has_nulls: bool,
    pub has_values: bool,
    pub low: u64,
    pub high: u64,
}

/// The number by which a store's files know a type that has pages of our own.
pub fn type_code(data_type: &DataType) -> Option<u8> {
    Some(match data_type {
        DataType::Float64 => 0,
        DataType::Utf8 => 1,
        DataType::Int64 => 2,
        DataType::Timestamp(TimeUnit::Millisecond, _) => 3,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 4,
        DataType::Timestamp(TimeUnit::Nanosecond, _) => 5,
        &DataType::Decimal128(decimal::DIGITS, decimals @ 0..) => FIRST_DECIMAL_CODE + decimals as u8,
        _ => return None,
    })
}

/// What is done to the values of a page, for a column of some type.
#[derive(Clone, Copy)]
pub enum Reading {
    Text,
    AsTheyAre,
    /// From milliseconds to a finer unit.
    Times(i64),
    /// From units to doubles.
    Over(f64),
}

impl Reading {
    /// `None` if pages of that [`type_code`] do not give that type.
    pub fn of(code: u8, wanted: &DataType) -> Option<Self> {
        match (code, wanted) {
            _ if type_code(wanted) == Some(code) => Some(if wanted.is_string() { Self::Text } else { Self::AsTheyAre }),
            (3, DataType::Timestamp(TimeUnit::Microsecond, _)) => Some(Self::Times(1000)),
            (3, DataType::Timestamp(TimeUnit::Nanosecond, _)) => Some(Self::Times(1_000_000)),
            (FIRST_DECIMAL_CODE.., DataType::Float64) => Some(Self::Over(decimal::scale_of(code - FIRST_DECIMAL_CODE))),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn apply(self, words: &mut [u64]) {
        match self {
            Self::Text | Self::AsTheyAre => {}
            Self::Times(factor) => words.iter_mut().for_each(|word| *word = word.wrapping_mul(factor as u64)),
            Self::Over(scale) => Isa::best().units_to_doubles(words, scale),
        }
    }
}

impl PageEncoding {
    pub fn parquet(self) -> Encoding {
        [Encoding::PLAIN, Encoding::BYTE_STREAM_SPLIT, Encoding::DELTA_BINARY_PACKED, Encoding::RLE_DICTIONARY]
            [self as usize]
    }
}

impl Codec {
    pub fn parquet(self) -> Compression {
        [Compression::UNCOMPRESSED, Compression::LZ4_RAW, Compression::ZSTD(Default::default()), Compression::SNAPPY]
            [self as usize]
    }
}

impl ChunkLayout {
    pub fn to_bytes(self) -> [u8; 3] {
        [self.encoding as u8, self.codec as u8, self.is_nullable.into()]
    }

    pub fn from_bytes(bytes: [u8; 3]) -> Option<Self> {
        use PageEncoding::*;
        let encoding = *[Plain, Split, Delta, Dictionary].get(usize::from(bytes[0]))?;
        Some(Self {
            encoding,
            codec: *[Codec::None, Codec::Lz4, Codec::Zstd, Codec::Snappy].get(usize::from(bytes[1]))?,
            is_nullable: bytes[2] != 0,
        })
    }
}

impl PageRange {
    /// `None` if it has nothing but NaN.
    pub fn of_type(self, code: u8) -> Option<ColumnRange> {
        let scalar = |bits: u64| match code {
            0 => Scalar::Float(f64::from_bits(bits)),
            3 => Scalar::Int(i128::from(bits as i64) * 1_000_000),
            4 => Scalar::Int(i128::from(bits as i64) * 1000),
            _ => Scalar::Int((bits as i64).into()),
        };
        let values = self.has_values.then(|| [self.low, self.high].map(scalar));
        values.iter().all(|[low, high]| low <= high).then_some(ColumnRange { values, has_nulls: self.has_nulls })
    }
}
