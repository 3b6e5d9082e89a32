//! A Shapefile's attributes: a dBASE table of fixed-width text, decoded a column at a time.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_schema::DataType;
use bytes::Bytes;
use encoding_rs::Encoding;

use crate::columnar::TextBuilder;
use crate::error::{Error, ErrorKind, Result};
use crate::input::cells::parse_column;
use crate::input::csv::unique_names;
use crate::input::text::{self, NAME_THE_ENCODING};
use crate::storage::{Location, Reader};
use crate::words::quoted;

const DESCRIPTOR_BYTES: usize = 32;
const END_OF_DESCRIPTORS: u8 = 0x0d;

pub struct Dbf {
    file: Location,
    fields: Vec<DbfField>,
    records: Bytes,
    record_bytes: usize,
    encoding: &'static Encoding,
}

struct DbfField {
    name: String,
    kind: u8,
    decimals: u8,
    bytes: Range<usize>,
}

impl Dbf {
    /// The encoding is the .cpg file's, or else the user's, or else the header's, or else UTF-8.
    pub fn open(reader: &Reader, code_page: Option<&str>, asked: Option<&'static Encoding>) -> Result<Self> {
        let file = reader.location().clone();
        let bytes = reader.read_all()?;
        let damaged = || Error::cut_short(&file, "it is no whole dBASE table");
        let header: &[u8; DESCRIPTOR_BYTES] = bytes.first_chunk().ok_or_else(damaged)?;
        let rows = u32::from_le_bytes(header[4..].as_chunks().0[0]) as usize;
        let [start, record_bytes] = [8, 10].map(|at| usize::from(u16::from_le_bytes([header[at], header[at + 1]])));
        let by_header = matches!(header[29], 0x03 | 0x57 | 0x58 | 0x59).then_some(encoding_rs::WINDOWS_1252);
        let encoding = code_page.and_then(code_page_encoding).or(asked).or(by_header).unwrap_or(encoding_rs::UTF_8);

        let mut fields = Vec::new();
        let mut offset = 1;
        let descriptors = bytes.get(DESCRIPTOR_BYTES..start).ok_or_else(damaged)?.chunks_exact(DESCRIPTOR_BYTES);
        for descriptor in descriptors.take_while(|descriptor| descriptor[0] != END_OF_DESCRIPTORS) {
            let name = descriptor[..11].split(|&byte| byte == 0).next().unwrap_or_default();
            let name = encoding.decode_without_bom_handling(name).0.trim().into();
            let end = offset + usize::from(descriptor[16]);
            fields.push(DbfField { name, kind: descriptor[11], decimals: descriptor[17], bytes: offset..end });
            offset = end;
        }
        if offset > record_bytes || start + rows * record_bytes > bytes.len() {
            return Err(damaged());
        }
        Ok(Self { records: bytes.slice(start..start + rows * record_bytes), file, fields, record_bytes, encoding })
    }

    pub fn names(&self) -> Vec<String> {
        unique_names(&self.fields.iter().map(|field| field.name.clone()).collect::<Vec<_>>())
    }

    /// For each record, whether it is marked as deleted. Those are left out of columns.
    pub fn deleted(&self) -> impl ExactSizeIterator<Item = bool> {
        self.records.chunks_exact(self.record_bytes).map(|record| record[0] == b'*')
    }

    pub fn column(&self, index: usize) -> Result<ArrayRef> {
        let field = &self.fields[index];
        let records = self.records.chunks_exact(self.record_bytes).zip(self.deleted()).filter(|(_, deleted)| !deleted);
        let mut cells = TextBuilder::with_capacity(self.records.len() / self.record_bytes, 0);
        for (row, (record, _)) in records.enumerate() {
            let bytes = &record[field.bytes.clone()];
            let bytes = without_padding(&bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]);
            let text = self.encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or_else(|| {
                let problem = format!("its {} is not {} text", quoted(&field.name), self.encoding.name());
                let remedy = format!("{NAME_THE_ENCODING}, or in a .cpg file");
                ErrorKind::TextEncoding.in_file(&self.file, problem, remedy).at_feature(row)
            })?;
            match field.kind {
                b'N' | b'F' if text.starts_with('*') => cells.push(b""),
                b'D' if text == "00000000" => cells.push(b""),
                b'D' if text.len() == 8 && text.is_ascii() => {
                    cells.push(format!("{}-{}-{}", &text[..4], &text[4..6], &text[6..]).as_bytes())
                }
                _ => cells.push(text.as_bytes()),
            }
        }
        let cells = cells.finish()?;
        let data_type = match field.kind {
            b'N' if field.decimals == 0 => DataType::Int64,
            b'N' | b'F' => DataType::Float64,
            b'D' => DataType::Date32,
            b'L' => {
                let truth =
                    |cell: Option<&str>| Some(cell.filter(|&cell| cell != "?")?.starts_with(['T', 't', 'Y', 'y']));
                return Ok(Arc::new(cells.iter().map(truth).collect::<BooleanArray>()));
            }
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

/// A .cpg file has a label, or only the number of a Windows or ISO code page.
fn code_page_encoding(code_page: &str) -> Option<&'static Encoding> {
    let label = match code_page.trim_start_matches("ANSI ").trim() {
        "65001" => "utf-8".into(),
        "932" => "shift_jis".into(),
        "936" => "gbk".into(),
        "949" => "euc-kr".into(),
        "950" => "big5".into(),
        number if number.starts_with("8859") => format!("iso-8859-{}", number[4..].trim_start_matches('-')),
        number if number.starts_with("125") || number == "874" => format!("windows-{number}"),
        label => label.to_owned(),
    };
    text::encoding_named(&label).ok()
}
