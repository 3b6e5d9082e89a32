//! How deep a Parquet file's columns are, from the flat list in its footer.
//! The `parquet` crate builds their tree by recursion with no limit, which would overflow the stack.

use crate::columnar::take_varint;

const SCHEMA_FIELD: usize = 2;
const NAME_FIELD: usize = 4;
const CHILDREN_FIELD: usize = 5;
const MAX_THRIFT_DEPTH: usize = 64;

/// The first column with more than `most` levels. `None` also if the footer makes no sense, which its decoder will say.
pub fn too_deep_column(footer: &[u8], most: usize) -> Option<String> {
    let mut thrift = Thrift(footer);
    let mut field = 0;
    while let kind = thrift.next_field(&mut field)?
        && field != SCHEMA_FIELD
    {
        thrift.skip(kind, 0)?;
    }
    // For each group that is open, the children that are still to come.
    let mut open = Vec::new();
    let mut column = &[][..];
    for _ in 0..thrift.list_header()?.0 {
        let (name, children) = thrift.schema_element()?;
        if open.len() == 1 {
            column = name;
        } else if open.len() > most {
            return Some(String::from_utf8_lossy(column).into());
        }
        open.last_mut().into_iter().for_each(|left| *left -= 1);
        open.push(children);
        while open.pop_if(|left| *left == 0).is_some() {}
    }
    None
}

/// Reads Thrift's compact protocol.
struct Thrift<'a>(&'a [u8]);

impl<'a> Thrift<'a> {
    /// Moves `field` on to the next one's number, and returns its kind. That is zero at a struct's end.
    fn next_field(&mut self, field: &mut usize) -> Option<u8> {
        let header = *self.0.split_off_first()?;
        *field = match header >> 4 {
            0 if header != 0 => take_varint(&mut self.0)? / 2,
            step => field.saturating_add(step.into()),
        };
        Some(header & 15)
    }

    /// The number of its elements, and their kind.
    fn list_header(&mut self) -> Option<(usize, u8)> {
        let header = *self.0.split_off_first()?;
        Some((if header >> 4 == 15 { take_varint(&mut self.0)? } else { usize::from(header >> 4) }, header & 15))
    }

    fn binary(&mut self) -> Option<&'a [u8]> {
        let length = take_varint(&mut self.0)?;
        self.0.split_off(..length)
    }

    /// Its name, and the number of its children.
    fn schema_element(&mut self) -> Option<(&'a [u8], usize)> {
        let mut name = &[][..];
        let mut children = 0;
        let mut field = 0;
        while let kind @ 1.. = self.next_field(&mut field)? {
            match field {
                NAME_FIELD => name = self.binary()?,
                CHILDREN_FIELD => children = take_varint(&mut self.0)? / 2,
                _ => self.skip(kind, 0)?,
            }
        }
        Some((name, children))
    }

    /// Passes over a field of any kind that a schema has: a flag, a byte, a number, bytes, or a struct.
    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            1 | 2 => {}
            3 => _ = self.0.split_off_first()?,
            4..=6 => _ = take_varint(&mut self.0)?,
            8 => _ = self.binary()?,
            12 if depth < MAX_THRIFT_DEPTH => {
                while let kind @ 1.. = self.next_field(&mut 0)? {
                    self.skip(kind, depth + 1)?;
                }
            }
            _ => return None,
        }
        Some(())
    }
}
