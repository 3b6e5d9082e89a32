//! How the text of a condition is read.

use std::cell::RefCell;

use super::logic::Logic;
use super::{Condition, ParseContext};

const COLUMNS: &str = "a/b/c/ok/kind/a<b/é/speed in km/not valid/(x)/time between pings/number(n)/roll and b";

/// Its tree, and then any warnings; or the error.
fn read(text: &str) -> Result<String, String> {
    fn spell(condition: &Condition) -> String {
        let join = |parts: &[Condition], word| format!("[{}]", parts.iter().map(spell).collect::<Vec<_>>().join(word));
        match condition {
            Logic::All(parts) if parts.len() == 1 => spell(&parts[0]),
            Logic::All(parts) => join(parts, " & "),
            Logic::Any(parts) => join(parts, " | "),
            Logic::Test(test) => {
                let subject = test.column().map_or_else(|| test.subject.print(), String::from);
                let not = if test.is_negated { "!" } else { "" };
                format!("{subject} {not}{:?} {}", test.operator, test.values.join(";")).trim().into()
            }
        }
    }
    let columns: Vec<_> = COLUMNS.split('/').map(String::from).collect();
    let warnings = RefCell::new(String::new());
    let read_list = |path: &str, column: &str| Ok(vec![format!("{column}@{path}")]);
    let warn = |warning: &str| warnings.borrow_mut().extend([" ! ", warning]);
    let condition =
        Condition::parse(&[text.into()], &ParseContext { columns: &columns, read_list: &read_list, warn: &warn });
    Ok(spell(&condition.map_err(|error| error.to_string())?) + &warnings.borrow())
}

#[test]
fn one_predicate_takes_any_name_and_value_without_quotes() {
    for (text, expected) in [
        ("mag>3", "mag Above 3"),
        (" time <= 2021-03-31 10:00+02:00 ", "time !Above 2021-03-31 10:00+02:00"),
        ("type != quarry blast", "type !Equals quarry blast"),
        ("name in (Lewis and Clark, R & B)", "name In Lewis and Clark;R & B"),
        ("kind = rock and roll", "kind Equals rock and roll"),
        ("name = O'Brien", "name Equals O'Brien"),
        ("\"a<b\" == 'it''s, = x'", "a<b Equals it's, = x"),
        ("speed in km NOT  IN (1, '2,3' ,\"\")", "speed in km !In 1;2,3;"),
        ("origin in(a)", "origin In a"),
        ("é IS NOT NULL", "é !IsNull"),
        ("not valid = true", "not valid Equals true"),
        ("(x) < 1", "(x) !AtLeast 1"),
        ("time between pings = this and that", "time between pings Equals this and that"),
        ("number(n) = 1", "number(n) Equals 1"),
        ("a = Home & Garden > Tools", "a Equals Home & Garden > Tools"),
        ("a = Portland, OR", "a Equals Portland, OR"),
        ("a in (Foo (bar), :), :( )", "a In Foo (bar);:);:("),
        ("a = @me", "a Equals @me"),
        ("a = /x?y=1&z=2", "a Equals /x?y=1&z=2"),
        ("a = Salt and 'Pepa", "a Equals Salt and 'Pepa"),
    ] {
        assert_eq!(read(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn predicates_are_joined_as_in_sql() {
    for (text, expected) in [
        ("a = x or a = y OR a=z", "a In x;y;z"),
        ("a != 1 and b = 2 and not a in (3, 4)", "[a !In 1;3;4 & b Equals 2]"),
        ("a = 1 or b = 2 and not c = 3", "[a Equals 1 | [b Equals 2 & c !Equals 3]]"),
        ("not(a<1 or (b in (1,2)))and c is null", "[a AtLeast 1 & b !In 1;2 & c IsNull]"),
        ("not not (a is nan)", "a IsNan"),
        ("a between 1 and 2 and b not between 'x and y' and z", "[a Between 1;2 & b !Between x and y;z]"),
        ("kind = rock and roll and a > 3", "[kind Equals rock and roll & a Above 3]"),
        ("(a = Foo (bar))\nor\t(not valid = 1)", "[a Equals Foo (bar) | not valid Equals 1]"),
        ("number(a) > 1 and Number(\"speed in km\") is null", "[number(a) Above 1 & number(\"speed in km\") IsNull]"),
        ("(a not in @my ids.txt) or b in @'c).txt'", "[a !In a@my ids.txt | b In b@c).txt]"),
        ("a = 'x'and\"b\"=1", "[a Equals x & b Equals 1]"),
        ("a = x or b like 'y%'", "[a Equals x | b Like y%]"),
    ] {
        assert_eq!(read(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn what_could_be_read_two_ways_shows_both_spellings() {
    let warned = read("kind = a or x").unwrap();
    assert!(warned.starts_with("kind Equals a or x ! ") && warned.contains("kind in (a, x)"), "{warned}");
    for slip in ["a = x)", "a = x and", "a = ‘x’", "a = x, b > 1", "a = x and b is nul", "a != @x", "a != x, y"] {
        assert!(read(slip).unwrap().contains("is taken as one value"), "{slip}");
    }
    assert!(read("kind = x and ok").unwrap().contains("x and ok = true"));
    for (text, spellings) in [
        ("kind = x or y or kind = z", ["'x or y'", "kind in (x, y)"]),
        ("kind = rock and roll and b > 3", ["'rock'", "'rock and roll'"]),
    ] {
        let error = read(text).unwrap_err();
        assert!(spellings.iter().all(|spelling| error.contains(spelling)), "{error}");
    }
}

#[test]
fn what_would_match_nothing_in_silence_is_refused() {
    let texts = [
        "/mag/= 3/mag >/mag => 3/a = 'x/a in ()/a in (1,)/a in 1/a = null/a like b/a in (1/a between 1/not",
        "a = @x.txt/a in (@x.txt)/a = x||a = y/a = x | a = y/a = x & b > 3/a = 'x' or 'y'/a = 'x' y/a = 'x' and",
        "(a = 1/a = 1 or b = 2)/(a = 1))/a = x or b is null or c/a = x or b in(1, 2) or c/a between 1 or 2 and 3",
    ];
    for text in texts.iter().flat_map(|texts| texts.split('/')) {
        assert!(read(text).is_err(), "{text}");
    }
    assert!(read(&format!("{0}a = 1{1}", "(".repeat(1000), ")".repeat(1000))).unwrap_err().contains("deep"));
}

#[test]
fn what_is_printed_reads_back_as_the_same() {
    let columns: Vec<_> = COLUMNS.split('/').map(String::from).collect();
    let parse = |text: String| {
        Condition::parse(&[text], &ParseContext { columns: &columns, read_list: &|_, _| Ok(vec![]), warn: &|_| {} })
    };
    for text in [
        "not (a < 1 or (b in (1, 'x, y') and not c between 'a and b' and 'null'))",
        "\"a<b\" == 'it''s' or not valid is not null and number(\"speed in km\") <= -1e3",
        "text(kind) >= '@x.txt' and \"roll and b\" != '(a)' and a is nan",
    ] {
        let condition = parse(text.into()).unwrap();
        assert_eq!(parse(condition.print(&mut |_| None)).unwrap().print(&mut |_| None), condition.print(&mut |_| None));
        assert_eq!(read(&condition.print(&mut |_| None)), read(text));
    }
}

#[test]
fn no_text_panics() {
    let mut rng = fastrand::Rng::with_seed(1);
    let pieces: Vec<_> = "a/é/ /in/not /is/null/(/)/,/'/\"/=/</ or / and / between /@/a=/roll".split('/').collect();
    let texts =
        (0..30_000).map(|_| (0..rng.usize(..12)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>());
    assert!(texts.filter(|text| read(text).is_ok()).count() > 1000);
}
