//! The small pieces that conditions, keys and aggregates are spelled with.

/// What follows these words, if the text starts with them in any case.
pub fn after_words<'a>(text: &'a str, words: &str) -> Option<&'a str> {
    words.split(' ').try_fold(text, |rest, word| {
        let (start, rest) = rest.trim_start().split_at_checked(word.len())?;
        let is_whole = !rest.starts_with(|next: char| !next.is_whitespace() && !"()@'\"`".contains(next));
        (start.eq_ignore_ascii_case(word) && is_whole).then(|| rest.trim_start())
    })
}

/// The places where a word starts, but for the first.
pub fn word_starts(text: &str) -> impl Iterator<Item = usize> {
    let pairs = text.chars().zip(text.char_indices().skip(1));
    pairs.filter(|(before, (_, letter))| before.is_whitespace() && !letter.is_whitespace()).map(|(_, (at, _))| at)
}

/// If the text starts with a quote: what is inside, where a doubled quote is one, and what follows.
pub fn unquote(text: &str) -> Result<Option<(String, &str)>, &'static str> {
    let Some(quote) = text.chars().next().filter(|first| ['\'', '"', '`'].contains(first)) else { return Ok(None) };
    let mut inside = String::new();
    let mut rest = &text[1..];
    loop {
        let (piece, after) = rest.split_once(quote).ok_or("a quote is not closed")?;
        inside.push_str(piece);
        match after.strip_prefix(quote) {
            Some(more) => (rest, ()) = (more, inside.push(quote)),
            None => return Ok(Some((inside, after))),
        }
    }
}

/// `Month( "my time" )` as `month` and `my time`.
pub fn split_call(text: &str) -> Option<(String, &str)> {
    let (function, argument) = text.trim().strip_suffix(')')?.split_once('(')?;
    let argument = argument.trim();
    let unquoted = ['"', '`', '\''].iter().find_map(|&quote| argument.strip_prefix(quote)?.strip_suffix(quote));
    Some((function.trim().to_lowercase(), unquoted.unwrap_or(argument)))
}

/// The column in `number(COLUMN)`.
pub fn number_of(text: &str) -> Option<&str> {
    split_call(text).filter(|(function, _)| function == "number").map(|(_, column)| column)
}
