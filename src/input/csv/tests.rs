use fastrand::Rng;

use super::*;

pub const COMMAS: Dialect =
    Dialect { delimiter: b',', newline: b'\n', quotes: true, is_spaced: false, most_record_bytes: 4096 };

/// Each record's fields, with a last one of `!` if it has a stray quote.
fn records(text: &[u8]) -> Vec<Vec<String>> {
    let (mut all, mut fields, mut start) = (Vec::new(), Vec::new(), 0);
    while start < text.len() {
        let record = COMMAS.record(text, start, &mut fields);
        let cells = fields.iter().map(|field| String::from_utf8_lossy(&field.value(text)).into_owned());
        all.push(cells.chain(record.has_stray_quote.then(|| "!".into())).collect());
        start = record.end;
    }
    all
}

#[test]
fn quotes_are_read_as_people_use_them() {
    let text = b"a,\"b,\"\"c\"\"\r\nd\"\r\n5\" nail, \"x,y\" ,\"Big\" Lake\n\"open,1\n2,\"z\"\n";
    let expected =
        [vec!["a", "b,\"c\"\r\nd"], vec!["5\" nail", "x,y", "\"Big\" Lake"], vec!["\"open", "1", "!"], vec!["2", "z"]];
    assert_eq!(records(text), expected);
}

#[test]
fn cutting_any_text_into_slabs_never_changes_its_records() {
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let alphabet = [&b"\"\",,\n\n\r a1"[..], b"\",,,\n\naaaaaaaaaaaaaaaaaaaaaaa\xff"][seed as usize % 2];
        let length = if seed % 100 == 0 { 20_000 } else { rng.usize(..200) };
        let text: Vec<u8> = (0..length).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
        let (mut slabs, mut cut) = (Slabs::new(&text[..], COMMAS), Vec::new());
        while let slab @ [_, ..] = slabs.next(rng.usize(1..40)).unwrap() {
            cut.extend(records(slab));
        }
        assert_eq!(cut, records(&text), "seed {seed}");
    }
}

#[test]
fn whatever_is_written_with_quotes_is_read_back() {
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let cell = |rng: &mut Rng| {
            (0..rng.usize(..30)).map(|_| rng.choice("\",\n\r é1".chars().collect::<Vec<_>>()).unwrap()).collect()
        };
        let rows: Vec<Vec<String>> = (0..5).map(|_| (0..3).map(|_| cell(rng)).collect()).collect();
        let line = |row: &Vec<String>| {
            row.iter().map(|cell| format!("\"{}\"", cell.replace('"', "\"\""))).collect::<Vec<_>>().join(",")
        };
        assert_eq!(records(rows.iter().map(line).collect::<Vec<_>>().join("\r\n").as_bytes()), rows, "seed {seed}");
    }
}

#[test]
fn names_become_unique_without_taking_one_that_is_written() {
    assert_eq!(unique_names(&["a", "", "A", "a_2"].map(String::from)), ["a", "column2", "A_3", "a_2"]);
}
