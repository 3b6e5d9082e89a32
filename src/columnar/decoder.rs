//! Reads the pages that we wrote, with no footer, and for only the rows that are wanted.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{ArrayRef, DictionaryArray, StringArray, UInt32Array, make_array, new_empty_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, NullBufferBuilder};
use arrow_schema::DataType;

use super::COPY_STEP;
use super::bits::{self, take_varint};
use super::layout::{ChunkLayout, Codec, PageEncoding, Reading};

/// Not even zstd shrinks anything by more.
const MAX_PACKING: usize = 1 << 15;

thread_local! {
    /// Making one asks the processor what it can do, which is slow in a virtual machine.
    static ZSTD: std::cell::RefCell<zstd::bulk::Decompressor<'static>> = Default::default();
}

/// Its methods give `None` for bytes that are not as we write them.
pub struct PageDecoder {
    layout: ChunkLayout,
    reading: Reading,
    values64: Vec<u64>,
    /// For decimals: the decoder of the values that they do not give back, and room for those.
    pub exact: Option<Box<(Self, Vec<u64>)>>,
    /// The dictionary of a column of text, whose pages give their keys.
    pub dictionary: Option<ArrayRef>,
    unpacked: Vec<u8>,
}

/// A page, its rows, and the rising ones that are wanted. Those count from `first_row`.
pub struct PagePick<'a> {
    pub bytes: &'a [u8],
    /// The same rows' page of exact values, if they have any.
    pub exact: Option<&'a [u8]>,
    pub first_row: usize,
    pub rows: usize,
    pub wanted: &'a [u32],
}

impl PageDecoder {
    pub fn new(layout: ChunkLayout, dictionary: Option<&[u8]>, reading: Reading) -> Option<Self> {
        let mut decoder =
            Self { layout, reading, exact: None, values64: Vec::new(), dictionary: None, unpacked: Vec::new() };
        let Some(dictionary) = dictionary else { return Some(decoder) };
        let mut plain = decoder.body(dictionary)?;
        if !matches!(reading, Reading::Text) {
            decoder.values64 = plain.as_chunks().0.iter().map(|value64| u64::from_le_bytes(*value64)).collect();
            reading.apply(&mut decoder.values64);
            return Some(decoder);
        }
        let mut dictionary = BinaryBuilder::with_capacity(plain.len() / 8, plain.len());
        while let Some((length, rest)) = plain.split_first_chunk() {
            let entry;
            (entry, plain) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            dictionary.append_value(entry);
        }
        decoder.dictionary = Some(Arc::new(StringArray::try_from_binary(dictionary.finish()).ok()?));
        Some(decoder)
    }

    fn body<'a>(&'a mut self, page: &'a [u8]) -> Option<&'a [u8]> {
        body(page, self.layout.codec, &mut self.unpacked)
    }

    /// Fills in a value for each row, and returns any nulls.
    pub fn page(&mut self, page: &[u8], exact: Option<&[u8]>, into: &mut [u64]) -> Option<Option<NullBuffer>> {
        let nulls = self.present_values(page, into)?;
        if let Some(nulls) = &nulls {
            let mut present = into.len() - nulls.null_count();
            for row in (0..into.len()).rev() {
                present -= usize::from(nulls.is_valid(row));
                into[row] = if nulls.is_valid(row) { into[present] } else { 0 };
            }
        }
        let Some(page) = exact else { return Some(nulls) };
        let (decoder, values) = &mut **self.exact.as_mut()?;
        values.resize(into.len(), 0);
        let rows = decoder.present_values(page, values)?.unwrap_or_else(|| NullBuffer::new_valid(into.len()));
        rows.valid_indices().zip(values).for_each(|(row, value)| into[row] = *value);
        Some(nulls.map(|nulls| NullBuffer::new(nulls.inner() | rows.inner())))
    }

    /// Puts the values that are not null first, and returns any nulls.
    fn present_values(&mut self, page: &[u8], into: &mut [u64]) -> Option<Option<NullBuffer>> {
        let mut bytes = body(page, self.layout.codec, &mut self.unpacked)?;
        let mut nulls = None;
        if self.layout.is_nullable {
            let length = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
            let mut levels = bytes.split_off(..length as usize)?;
            if take_varint(&mut levels)? & 1 == 1 {
                let bitmap = Buffer::from(levels.get(..into.len().div_ceil(8))?);
                nulls = Some(NullBuffer::new(BooleanBuffer::new(bitmap, 0, into.len())));
            } else if levels == [0] {
                nulls = Some(NullBuffer::new_null(into.len()));
            }
        }
        let present = into.len() - nulls.as_ref().map_or(0, NullBuffer::null_count);
        let values = &mut into[..present];
        match self.layout.encoding {
            PageEncoding::Plain => {
                let steps = bytemuck::cast_slice_mut(values)
                    .chunks_mut(COPY_STEP)
                    .zip(bytes.get(..present * 8)?.chunks(COPY_STEP));
                steps.for_each(|(values, bytes): (&mut [u8], _)| values.copy_from_slice(bytes));
            }
            PageEncoding::Split => bits::take_split(bytes, values)?,
            PageEncoding::Delta => bits::take_deltas(bytes, values)?,
            PageEncoding::Dictionary if self.dictionary.is_some() => bits::take_keys(bytes, values, |key| key)?,
            PageEncoding::Dictionary => {
                let known = &self.values64[..];
                bits::take_keys(bytes, values, move |key| known.get(key as usize).copied().unwrap_or_default())?
            }
        }
        if self.layout.encoding != PageEncoding::Dictionary {
            self.reading.apply(values);
        }
        Some(nulls)
    }

    /// The wanted rows of the pages. Text comes as a dictionary.
    pub fn column(&mut self, pages: &[PagePick], data_type: &DataType) -> Option<ArrayRef> {
        let Some(dictionary) = self.dictionary.clone() else {
            let (values64, nulls) = self.pick(pages, |value64| value64)?;
            let data = new_empty_array(data_type).to_data().into_builder().len(values64.len()).nulls(nulls);
            return data.buffers(vec![Buffer::from_vec(values64)]).build().ok().map(make_array);
        };
        let (keys, nulls) = self.pick(pages, |key| key as u32)?;
        Some(Arc::new(DictionaryArray::try_new(UInt32Array::new(keys.into(), nulls), dictionary).ok()?))
    }

    fn pick<T>(&mut self, pages: &[PagePick], narrow: impl Fn(u64) -> T) -> Option<(Vec<T>, Option<NullBuffer>)> {
        let count = pages.iter().map(|page| page.wanted.len()).sum();
        let mut values = Vec::with_capacity(count);
        let mut all_nulls = NullBufferBuilder::new(count);
        let mut values64 = Vec::new();
        for &PagePick { bytes, exact, first_row, rows, wanted } in pages {
            values64.resize(rows, 0);
            let nulls = self.page(bytes, exact, &mut values64)?;
            let places = || wanted.iter().map(|&row| row as usize - first_row);
            let is_whole = wanted.len() == rows && wanted.array_windows().fold(true, |all, [a, b]| all & (a < b));
            match is_whole {
                true => values.extend(values64.iter().copied().map(&narrow)),
                false => values.extend(places().map(|place| narrow(values64[place]))),
            }
            match nulls {
                Some(nulls) => places().for_each(|place| all_nulls.append(nulls.is_valid(place))),
                None => all_nulls.append_n_non_nulls(wanted.len()),
            }
        }
        Some((values, all_nulls.finish()))
    }
}

/// What follows a page's header, unpacked. The header is three numbers, and then a struct of some more.
fn body<'a>(mut page: &'a [u8], codec: Codec, unpacked: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let mut number = || page.split_off_first().and_then(|_| take_varint(&mut page));
    let [_, size, _] = [number()?, number()? >> 1, number()?];
    page.split_off_first()?;
    while *page.split_off_first()? != 0 {
        take_varint(&mut page)?;
    }
    page.split_off_first()?;
    if codec == Codec::None {
        return Some(page);
    } else if size > page.len() * MAX_PACKING {
        return None;
    }
    unpacked.resize(size, 0);
    let written = match codec {
        Codec::Zstd => ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(page, &mut unpacked[..])).ok()?,
        Codec::Snappy => snap::raw::Decoder::new().decompress(page, unpacked).ok()?,
        _ => lz4_flex::block::decompress_into(page, unpacked).ok()?,
    };
    unpacked.get(..written)
}
