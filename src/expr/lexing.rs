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

/// The letters that no quotes enclose, each with its place and the parentheses that are open around it.
pub fn unquoted_letters(text: &str) -> impl Iterator<Item = (usize, char, isize)> {
    let (mut depth, mut resume, mut before) = (0, 0, ' ');
    text.char_indices().filter_map(move |(at, letter)| {
        // An apostrophe inside a word opens nothing.
        let may_open = at >= resume && !std::mem::replace(&mut before, letter).is_alphanumeric();
        if may_open && let Ok(Some((_, rest))) = unquote(&text[at..]) {
            resume = text.len() - rest.len();
        }
        (at >= resume).then(|| {
            depth += isize::from(letter == '(') - isize::from(letter == ')');
            (at, letter, depth - isize::from(letter == '('))
        })
    })
}

/// If the text starts with a parenthesis that is closed: what is inside, and what follows.
pub fn enclosed(text: &str) -> Option<(&str, &str)> {
    let (end, ..) = unquoted_letters(text.strip_prefix('(')?).find(|&(_, _, depth)| depth < 0)?;
    Some((&text[1..=end], &text[end + 2..]))
}

/// At the commas that no parentheses or quotes enclose.
pub fn split_at_commas(text: &str) -> Vec<&str> {
    let commas = unquoted_letters(text).filter(|&(_, letter, depth)| letter == ',' && depth == 0).map(|(at, ..)| at);
    let mut start = 0;
    commas.chain([text.len()]).map(|end| text[std::mem::replace(&mut start, end + 1)..end].trim()).collect()
}

pub fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The number that the text starts with, with no sign.
pub fn leading_number(text: &str) -> Option<&str> {
    let starts_so = text.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    let (_, length) = fast_float2::parse_partial::<f64, _>(text).ok().filter(|_| starts_so)?;
    (!text[length..].starts_with(is_word_letter)).then(|| &text[..length])
}

/// As in `2024-03-01`, which is then no two subtractions.
pub fn leading_date(text: &str) -> Option<&str> {
    let (date, rest) = text.split_at_checked(10)?;
    let fits = |(own, usual): (u8, u8)| if usual == b'-' { own == usual } else { own.is_ascii_digit() };
    (date.bytes().zip(*b"YYYY-MM-DD").all(fits) && !rest.starts_with(|next| is_word_letter(next) || next == '-'))
        .then_some(date)
}
