//! Options as messages name them, so that the command and Python can each give their own spelling.

/// An option that a message names, perhaps with a value.
///
/// It stands in the text as `‹option›` or `‹option=value›`, where `option` is a field of an options struct, as in
/// `‹no_header›`, `‹refine=false›` or `‹polygons.crs=EPSG:2263›`. It has to travel in the text, since a warning and
/// an [`Error::Usage`](crate::Error::Usage) are only that.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// The field's name.
    pub option: String,
    /// The value, or an example of one.
    pub value: Option<String>,
}

impl Setting {
    /// The message, with each setting in it as `spell` writes it.
    pub fn respell(message: &str, mut spell: impl FnMut(Self) -> String) -> String {
        let mut stretches = message.split('‹');
        let mut respelled = stretches.next().unwrap_or_default().to_owned();
        for stretch in stretches {
            match stretch.split_once('›').and_then(|(inside, rest)| Some((Self::parse(inside)?, rest))) {
                Some((setting, rest)) => respelled.extend([&spell(setting), rest]),
                None => respelled.extend(["‹", stretch]),
            }
        }
        respelled
    }

    fn parse(text: &str) -> Option<Self> {
        let (option, value) = text.split_once('=').map_or((text, None), |(option, value)| (option, Some(value)));
        let is_name = !option.is_empty() && option.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'.'));
        is_name.then(|| Self { option: option.into(), value: value.map(String::from) })
    }
}
