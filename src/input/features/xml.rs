//! Walks a stream of XML, one element at a time.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::Encoding;
use quick_xml::events::{BytesStart, Event};

use crate::error::{Error, ErrorKind, Place, Result};
use crate::input::text::{self, NAME_THE_ENCODING, NOT_UTF8};
use crate::storage::Location;

const MAX_NESTING: usize = 256;

/// An element that is open, or has just closed.
pub struct Element {
    /// With no namespace.
    pub tag: String,
    attributes: Vec<(String, String)>,
}

impl Element {
    fn of(start: &BytesStart) -> Self {
        let attribute = |found: quick_xml::events::attributes::Attribute| {
            (string(found.key.local_name().as_ref().as_ref()), unescaped(&string(found.value.as_ref().as_ref())))
        };
        let attributes = start.attributes().flatten().map(attribute).collect();
        Self { tag: string(start.local_name().as_ref().as_ref()), attributes }
    }

    /// Empty if there is none.
    pub fn attribute(&self, name: &str) -> &str {
        self.attributes.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }
}

fn string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

fn unescaped(text: &str) -> String {
    quick_xml::escape::unescape(text).map_or_else(|_| text.to_owned(), String::from)
}

/// What the `<?xml` line of a file names.
pub fn declared_encoding(start: &[u8]) -> Option<&'static Encoding> {
    let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_reader(start).read_event() else { return None };
    Encoding::for_label(declaration.encoding()?.ok()?.as_ref().as_ref()).map(Encoding::output_encoding)
}

/// Calls `close` as each element ends: with those around it, itself, and the text since its last child.
pub fn walk(
    source: impl Read,
    file: &Location,
    format: &str,
    mut close: impl FnMut(&[Element], &Element, &str) -> Result<()>,
) -> Result<()> {
    let source = CountedLines { source: BufReader::with_capacity(64 << 10, source), lines: 0 };
    let mut reader = quick_xml::Reader::from_reader(source);
    reader.config_mut().expand_empty_elements = true;
    let mut buffer = Vec::new();
    let mut path = Vec::new();
    let mut text = String::new();
    loop {
        let line = Place::Line(reader.get_ref().lines + 1);
        let malformed = |cause: &dyn std::fmt::Display| {
            let problem = format!("it cannot be read as {format} ({cause})");
            Error::input(file, problem, "correct the file, or export it again").at(line)
        };
        buffer.clear();
        let event = reader.read_event_into(&mut buffer).map_err(|error| match error {
            quick_xml::Error::Io(error) => match std::sync::Arc::try_unwrap(error) {
                Ok(error) => text::read_failed(file)(error),
                Err(error) => malformed(&error),
            },
            quick_xml::Error::Encoding(_) => {
                ErrorKind::TextEncoding.in_file(file, NOT_UTF8, NAME_THE_ENCODING).at(line)
            }
            error => malformed(&error),
        });
        match event? {
            Event::Start(_) if path.len() >= MAX_NESTING => {
                return Err(malformed(&format!("it is nested past the limit of {MAX_NESTING}")));
            }
            Event::Start(start) => {
                path.push(Element::of(&start));
                text.clear();
            }
            Event::End(_) => {
                path.pop().map_or(Ok(()), |element| close(&path, &element, &text))?;
                text.clear();
            }
            Event::Text(more) => text += &string(more.as_ref().as_ref()),
            Event::CData(more) => text += &string(more.as_ref().as_ref()),
            Event::GeneralRef(name) => text += &unescaped(&format!("&{};", string(name.as_ref().as_ref()))),
            Event::Eof if path.is_empty() => return Ok(()),
            Event::Eof => return Err(malformed(&"it is cut short")),
            _ => {}
        }
    }
}

struct CountedLines<R> {
    source: BufReader<R>,
    lines: u64,
}

impl<R: Read> Read for CountedLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(buffer).inspect(|&read| self.consume(read))
    }
}

impl<R: Read> BufRead for CountedLines<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.source.fill_buf()
    }

    fn consume(&mut self, bytes: usize) {
        self.lines += self.source.buffer()[..bytes].iter().filter(|&&byte| byte == b'\n').count() as u64;
        self.source.consume(bytes);
    }
}
