//! The encodings that a Shapefile's attributes can declare.

use std::borrow::Cow;

use encoding_rs::Encoding;
use oem_cp::code_table::DECODING_TABLE_CP_MAP;

use crate::input::text;

/// The language ids of a dBASE header, by their code page. Writers put 0x57 for whatever is usual on their machine.
const LANGUAGES: [(u16, &[u8]); 24] = [
    (437, &[0x01, 0x09, 0x0b, 0x0d, 0x0f, 0x11, 0x15, 0x18, 0x19, 0x1b]),
    (737, &[0x6a, 0x86]),
    (850, &[0x02, 0x0a, 0x0e, 0x10, 0x12, 0x14, 0x16, 0x1a, 0x1d, 0x25, 0x37]),
    (852, &[0x1f, 0x22, 0x23, 0x40, 0x64, 0x87]),
    (857, &[0x6b, 0x88]),
    (860, &[0x24]),
    (861, &[0x67]),
    (863, &[0x1c, 0x6c]),
    (865, &[0x08, 0x17, 0x66]),
    (866, &[0x26, 0x65]),
    (874, &[0x50, 0x7c]),
    (932, &[0x13, 0x7b]),
    (936, &[0x4d, 0x7a]),
    (949, &[0x4e, 0x79]),
    (950, &[0x4f, 0x78]),
    (1250, &[0xc8]),
    (1251, &[0xc9]),
    (1252, &[0x03, 0x57, 0x58, 0x59]),
    (1253, &[0xcb]),
    (1254, &[0xca]),
    (1255, &[0x7d]),
    (1256, &[0x7e]),
    (1257, &[0xcc]),
    (10000, &[0x04]),
];

#[derive(Clone, Copy)]
pub enum CodePage {
    Standard(&'static Encoding),
    Dos(u16),
}

impl CodePage {
    /// A .cpg file has a label, or the number of a code page, perhaps after a word such as `ANSI` or `CP`.
    pub fn of_label(label: &str) -> Option<Self> {
        let number = label.trim_start_matches(|letter: char| !letter.is_ascii_digit());
        let iso = number.strip_prefix("8859").map(|part| format!("iso-8859-{}", part.trim_start_matches(['-', '_'])));
        let by_label = text::encoding_named(iso.as_deref().unwrap_or(label)).ok();
        by_label.map(Self::Standard).or_else(|| Self::of_number(number.parse().ok()?))
    }

    pub fn of_language(id: u8) -> Option<Self> {
        Self::of_number(LANGUAGES.iter().find(|(_, ids)| ids.contains(&id))?.0)
    }

    fn of_number(number: u16) -> Option<Self> {
        let standard = codepage::to_encoding_no_replacement(number).map(Self::Standard);
        standard.or(DECODING_TABLE_CP_MAP.get(&number).map(|_| Self::Dos(number)))
    }

    pub fn name(self) -> String {
        match self {
            Self::Standard(encoding) => encoding.name().into(),
            Self::Dos(number) => format!("code page {number}"),
        }
    }

    /// `None` if the bytes are no text in it.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        match self {
            Self::Standard(encoding) => encoding.decode_without_bom_handling_and_without_replacement(bytes),
            Self::Dos(number) => DECODING_TABLE_CP_MAP.get(&number)?.decode_string_checked(bytes).map(Cow::Owned),
        }
    }
}
