//! From a file's bytes to UTF-8.

use std::io::{self, Cursor, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, ErrorKind, Place, Result};
use crate::storage::Location;

pub type Stream = Box<dyn Read + Send>;

pub const NOT_UTF8: &str = "the text is not UTF-8";
pub const NAME_THE_ENCODING: &str = "name its encoding, as in ‹encoding=windows-1252›";

pub fn encoding_named(name: &str) -> Result<&'static Encoding> {
    let spellings = [name.to_owned(), name.replace('_', "-"), name.replace(['-', '_'], "")];
    spellings.iter().find_map(|name| Encoding::for_label_no_replacement(name.as_bytes())).ok_or_else(|| {
        Error::usage(format!("‹encoding={name}› is unknown; try utf-8, windows-1252, latin1, utf-16le or shift_jis"))
    })
}

/// Up to `bytes` from the start of a stream, and the stream as it was.
pub fn peek(mut stream: Stream, bytes: usize) -> io::Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    stream.by_ref().take(bytes as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

pub fn is_compressed(magic: &[u8]) -> bool {
    magic.starts_with(GZIP) || is_zstd(magic)
}

const GZIP: &[u8] = &[0x1f, 0x8b];

fn is_zstd(magic: &[u8]) -> bool {
    matches!(magic, [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

pub fn decompressed(stream: Stream) -> io::Result<Stream> {
    let (magic, stream) = peek(stream, 4)?;
    Ok(if magic.starts_with(GZIP) {
        Box::new(flate2::read::MultiGzDecoder::new(stream))
    } else if is_zstd(&magic) {
        Box::new(zstd::Decoder::new(stream)?)
    } else {
        stream
    })
}

/// A byte order mark is obeyed and dropped. With none and no `encoding`, the bytes pass as they are.
pub fn decoded<'a>(stream: impl Read + Send + 'a, encoding: Option<&'static Encoding>) -> Box<dyn Read + Send + 'a> {
    let encoding = encoding.filter(|&encoding| encoding != encoding_rs::UTF_8);
    let mut builder = DecodeReaderBytesBuilder::new();
    Box::new(builder.encoding(encoding).bom_override(true).strip_bom(true).utf8_passthru(true).build(stream))
}

/// A whole file's text. `fallback` is only for one that is not UTF-8, since the flag that gives it
/// may have been meant for another file.
pub fn decode_all(bytes: &[u8], fallback: Option<&'static Encoding>, file: &Location) -> Result<String> {
    let encoding =
        fallback.filter(|_| str::from_utf8(bytes).is_err() || bytes.contains(&0)).unwrap_or(encoding_rs::UTF_8);
    match encoding.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => {
            let line = memchr::memchr_iter(b'\n', &bytes[..Encoding::utf8_valid_up_to(bytes)]).count() as u64 + 1;
            let problem = format!("it is no known format, or {NOT_UTF8}");
            Err(ErrorKind::TextEncoding
                .in_file(file, problem, format!("if it is text, {NAME_THE_ENCODING}"))
                .at(Place::Line(line)))
        }
    }
}

/// Tells a decompressor's complaint from our own errors and the system's.
pub fn read_failed(file: &Location) -> impl Fn(io::Error) -> Error {
    move |error| match error.downcast::<Error>() {
        Ok(ours) => ours,
        Err(error) if error.raw_os_error().is_some() => Error::io("read", file, error),
        Err(error) => Error::cut_short(file, format!("it cannot be unpacked ({error})")),
    }
}
