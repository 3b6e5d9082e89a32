//! A Shapefile's attributes: a dBASE table of fixed-width text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use bytes::Bytes;
use encoding_rs::Encoding;

use super::FeatureSink;
use super::code_page::CodePage;
use crate::arrays::TextBuilder;
use crate::error::{Error, ErrorKind, Result};
use crate::input::cells::parse_column;
use crate::input::csv::unique_names;
use crate::input::text::NAME_THE_ENCODING;
use crate::storage::Reader;
use crate::words::quoted;

const DESCRIPTOR_BYTES: usize = 32;
const END_OF_DESCRIPTORS: u8 = 0x0d;

pub struct Dbf {
    reader: Reader,
    pub names: Vec<String>,
    pub rows: usize,
    fields: Vec<DbfField>,
    first_record: usize,
    pub record_bytes: usize,
    encoding: CodePage,
}

struct DbfField {
    kind: u8,
    decimals: u8,
    bytes: Range<usize>,
}

pub fn is_deleted(record: &[u8]) -> bool {
    record[0] == b'*'
}

impl Dbf {
    /// The encoding is the .cpg file's, or else the user's, or else the header's, or else UTF-8.
    pub fn open(reader: Reader, code_page: Option<&str>, asked: Option<&'static Encoding>) -> Result<Self> {
        let damaged = || Error::cut_short(reader.location(), "it is no whole dBASE table");
        let bytes = reader.read(0..reader.size().min(u16::MAX.into()))?;
        let header: &[u8; DESCRIPTOR_BYTES] = bytes.first_chunk().ok_or_else(damaged)?;
        let rows = u32::from_le_bytes(header[4..].as_chunks().0[0]) as usize;
        let [start, record_bytes] = [8, 10].map(|at| usize::from(u16::from_le_bytes([header[at], header[at + 1]])));
        let named = code_page.and_then(CodePage::of_label).or(asked.map(CodePage::Standard));
        let encoding = named.or(CodePage::of_language(header[29])).unwrap_or(CodePage::Standard(encoding_rs::UTF_8));

        let mut names = Vec::new();
        let mut fields = Vec::new();
        let mut offset = 1;
        let descriptors = bytes.get(DESCRIPTOR_BYTES..start).ok_or_else(damaged)?.chunks_exact(DESCRIPTOR_BYTES);
        for descriptor in descriptors.take_while(|descriptor| descriptor[0] != END_OF_DESCRIPTORS) {
            let name = descriptor[..11].split(|&byte| byte == 0).next().unwrap_or_default();
            // A name is cut off after ten bytes, perhaps inside a letter.
            let whole = (name.len().saturating_sub(3)..=name.len()).rev().find_map(|end| encoding.decode(&name[..end]));
            names.push(whole.unwrap_or_else(|| String::from_utf8_lossy(name)).trim().into());
            let end = offset + usize::from(descriptor[16]);
            fields.push(DbfField { kind: descriptor[11], decimals: descriptor[17], bytes: offset..end });
            offset = end;
        }
        if offset > record_bytes || (start + rows * record_bytes) as u64 > reader.size() {
            return Err(damaged());
        }
        Ok(Self { reader, names: unique_names(&names), rows, fields, first_record: start, record_bytes, encoding })
    }

    /// Those rows, one after another.
    pub fn records(&self, rows: Range<usize>) -> Result<Bytes> {
        let [start, end] = [rows.start, rows.end].map(|row| (self.first_record + row * self.record_bytes) as u64);
        self.reader.read(start..end)
    }

    /// As CSV would have it: empty for null, and dates and booleans in their usual spelling.
    fn cell<'a>(&self, record: &'a [u8], index: usize, row: usize) -> Result<Cow<'a, str>> {
        let field = &self.fields[index];
        let bytes = &record[field.bytes.clone()];
        let bytes = without_padding(&bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]);
        let text = self.encoding.decode(bytes).ok_or_else(|| {
            let problem = format!("its {} is not {} text", quoted(&self.names[index]), self.encoding.name());
            let remedy = format!("{NAME_THE_ENCODING}, or in a .cpg file");
            ErrorKind::TextEncoding.in_file(self.reader.location(), problem, remedy).at_feature(row)
        })?;
        Ok(match field.kind {
            b'N' | b'F' if text.starts_with('*') => "".into(),
            b'D' if text == "00000000" => "".into(),
            b'D' if text.len() == 8 && text.is_ascii() => {
                format!("{}-{}-{}", &text[..4], &text[4..6], &text[6..]).into()
            }
            b'L' if text.is_empty() || text == "?" => "".into(),
            b'L' => text.starts_with(['T', 't', 'Y', 'y']).to_string().into(),
            _ => text,
        })
    }

    pub fn set_cells(&self, record: &[u8], sink: &mut FeatureSink) -> Result<()> {
        for (index, name) in self.names.iter().enumerate() {
            match self.cell(record, index, sink.count)? {
                text if text.is_empty() || b"NFDL".contains(&self.fields[index].kind) => sink.set_literal(name, &text),
                text => sink.set_string(name, &text),
            }
        }
        Ok(())
    }

    /// A column of those of the `records` that are not deleted.
    pub fn column(&self, records: &[u8], index: usize) -> Result<ArrayRef> {
        let mut cells = TextBuilder::with_capacity(records.len() / self.record_bytes, 0);
        for (row, record) in records.chunks_exact(self.record_bytes).filter(|record| !is_deleted(record)).enumerate() {
            cells.push(self.cell(record, index, row)?.as_bytes());
        }
        let cells = cells.finish()?;
        let field = &self.fields[index];
        let data_type = match field.kind {
            b'N' if field.decimals == 0 => DataType::Int64,
            b'N' | b'F' => DataType::Float64,
            b'D' => DataType::Date32,
            b'L' => DataType::Boolean,
            _ => DataType::Utf8,
        };
        // A value that breaks its declared type is kept, and its column with it, as text.
        Ok(parse_column(&cells, &data_type).unwrap_or_else(|_| Arc::new(cells)))
    }
}

/// A field is often 80 or 254 bytes wide, and nearly all spaces.
fn without_padding(mut bytes: &[u8]) -> &[u8] {
    while let Some(rest) = bytes.strip_suffix(&[b' '; 8]) {
        bytes = rest;
    }
    bytes.trim_ascii()
}
