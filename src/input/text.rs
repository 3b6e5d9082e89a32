//! From a file's bytes to UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::GzDecoder;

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
    let mut head = Vec::with_capacity(bytes.min(32 << 10));
    stream.by_ref().take(bytes as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

/// Enough of a file's start to tell how it is compressed.
pub const MAGIC_BYTES: usize = 10;

enum Packing {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

fn compression(magic: &[u8]) -> Option<Packing> {
    match magic {
        [0x1f, 0x8b, ..] => Some(Packing::Gzip),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Packing::Zstd),
        [0xfd, b'7', b'z', b'X', ..] => Some(Packing::Xz),
        [b'B', b'Z', b'h', _, b'1', b'A', ..] | [b'B', b'Z', b'h', _, 0x17, b'r', ..] => Some(Packing::Bzip2),
        _ => None,
    }
}

pub fn is_compressed(magic: &[u8]) -> bool {
    compression(magic).is_some()
}

pub fn decompressed(stream: Stream) -> io::Result<Stream> {
    let (magic, stream) = peek(stream, MAGIC_BYTES)?;
    Ok(match compression(&magic) {
        None => stream,
        Some(Packing::Gzip) => Box::new(GzipMembers(Some(GzDecoder::new(BufReader::with_capacity(32 << 10, stream))))),
        Some(Packing::Xz) => Box::new(liblzma::read::XzDecoder::new_multi_decoder(stream)),
        Some(Packing::Bzip2) => Box::new(bzip2::read::MultiBzDecoder::new(stream)),
        Some(Packing::Zstd) => {
            let mut decoder = zstd::Decoder::new(stream)?;
            // As much as `zstd --long` can ask for.
            decoder.window_log_max(31)?;
            Box::new(decoder)
        }
    })
}

/// As `MultiGzDecoder`, which takes the zeros that tapes and preallocated files end in for a damaged member.
struct GzipMembers(Option<GzDecoder<BufReader<Stream>>>);

impl Read for GzipMembers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.0.as_mut().filter(|_| !buffer.is_empty()) {
            if let read @ 1.. = member.read(buffer)? {
                return Ok(read);
            }
            let rest = member.get_mut();
            while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                rest.consume(zeros);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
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
        Err(error) if error.kind() == io::ErrorKind::Unsupported => {
            Error::input(file, format!("it cannot be decompressed ({error})"), "unpack it yourself")
        }
        Err(error) => Error::cut_short(file, format!("it cannot be decompressed ({error})")),
    }
}
