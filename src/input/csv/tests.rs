use fastrand::Rng;

use super::*;

pub const COMMAS: Dialect = Dialect { most_record_bytes: 4096, ..Dialect::COMMAS };

/// Each record's fields, with a last one of `!` if it has a stray quote.
fn records(text: &[u8], dialect: Dialect) -> Vec<Vec<String>> {
    let mut all = Vec::new();
    let mut fields = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let record = dialect.record(text, start, &mut fields);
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
    assert_eq!(records(text, COMMAS), expected);
    let escaped = Dialect { quote: Some(b'\''), escape: Some(b'\\'), ..COMMAS };
    assert_eq!(records(br"'a\',b','c:\d\\','e''f'", escaped), [["a',b", r"c:\d\", "e'f"]]);
    let aligned = Dialect { delimiter: b' ', is_spaced: true, ..COMMAS };
    assert_eq!(records(b"  1   \"a b\" 2 \r\n", aligned), [["1", "a b", "2"]]);
}

#[test]
fn cutting_any_text_into_slabs_never_changes_its_records() {
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let alphabet = [&b"\"\",,\n\n\r a1\\"[..], b"\",,,\n\naaaaaaaaaaaaaaaaaaaaaaa\xff"][seed as usize % 2];
        let length = if seed % 100 == 0 { 20_000 } else { rng.usize(..200) };
        let text: Vec<u8> = (0..length).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
        let odd = [Dialect { escape: Some(b'\\'), ..COMMAS }, Dialect { delimiter: b' ', is_spaced: true, ..COMMAS }];
        let dialect = odd.get(rng.usize(..4)).copied().unwrap_or(COMMAS);
        let mut slabs = Slabs::new(&text[..], dialect);
        let mut cut = Vec::new();
        while let slab @ [_, ..] = slabs.next(rng.usize(1..40)).unwrap() {
            cut.extend(records(slab, dialect));
        }
        assert_eq!(cut, records(&text, dialect), "seed {seed}");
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
        assert_eq!(
            records(rows.iter().map(line).collect::<Vec<_>>().join("\r\n").as_bytes(), COMMAS),
            rows,
            "seed {seed}"
        );
    }
}

#[test]
fn names_become_unique_without_taking_one_that_is_written() {
    assert_eq!(unique_names(&["a", "", "A", "a_2"].map(String::from)), ["a", "column2", "A_3", "a_2"]);
}

#[test]
fn a_table_is_the_same_with_and_without_the_fast_path() {
    let names = ["lat", "note", "", "lon"].map(String::from);
    let roles = [Role::Coordinate(1), Role::Text, Role::Skip, Role::Coordinate(0)];
    let headers = ["lat,note,,lon", "\"lat\",\"note\",\"\",\"lon\""];
    let odd_lines = [&headers[..], &["", ",,,", "1,2", "1,\"a\"\"b\",,2", "1,5\" nail,,2", "1,\"open,,2"]].concat();
    let odd_numbers = ["", "NA", "nan", "north", " 1.5", "\"1,5\"", "1e1", "-0", "40.123456789012345"];
    let notes = ["", "\"\"", "é", "\"a,\nb\"", "a note that is too long for a copy of fixed size"];
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let number = |rng: &mut Rng| match rng.u8(..50) {
            0 => rng.choice(odd_numbers).unwrap().into(),
            _ => format!("{:.*}", rng.usize(..9), rng.f64() * 360.0 - 180.0),
        };
        let line = |_| match rng.u32(..1000) {
            0 => (*rng.choice(&odd_lines).unwrap()).into(),
            _ => format!("{},{},7,{}", number(rng), rng.choice(notes).unwrap(), number(rng)),
        };
        let text = (0..3000).map(line).collect::<Vec<String>>().join(["\n", "\r\n"][seed as usize % 2]);
        let read = |misfits: &Misfits| {
            let dialect = Dialect { most_record_bytes: MAX_RECORD_BYTES, ..COMMAS };
            let reader = TableReader { dialect, names: &names, roles: &roles, coordinates: &[0, 3], misfits };
            let slab = reader.read(text.as_bytes(), 0).unwrap();
            let malformed: Vec<_> = slab.malformed.into_iter().map(|line| (line.line, line.text)).collect();
            (slab.columns, slab.unreadable, slab.rows, slab.repeated_headers, malformed)
        };
        // With a row to refuse, each record is split by itself.
        let beyond_the_last = Misfits::from([(usize::MAX, Default::default())]);
        assert!(read(&Misfits::new()) == read(&beyond_the_last), "seed {seed}");
    }
}
