//! Parquet's pages and files, as the store and the results write them and a scan reads them.

mod bits;
mod chunk;
pub mod decimal;
mod decoder;
mod dictionary;
mod encoder;
mod file;
mod guard;
mod layout;
mod points;
pub mod ranges;
mod sink;
mod snappy;
pub mod stored_form;
mod values64;

pub use bits::take_varint;
pub use decoder::{PageDecoder, PagePick};
pub use encoder::{EncodedGroup, GroupEncoder, Purpose};
pub use file::ParquetFile;
pub use guard::{decoding, is_decoding};
pub use layout::{ChunkLayout, PageEncoding, PageRange, Reading, type_code};

/// For longer copies glibc uses an instruction that crawls on AMD's Zen 3 and 4 if the two sides are not aligned alike.
pub const COPY_STEP: usize = 2048;
