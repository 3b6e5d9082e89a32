//! Delimited text, however it was saved.

use super::*;

const CLEAN: &str = "name,lat,lon,speed\nZoë,42.5,-71.25,1.5\nBo,-33.75,151,20\n";

#[test]
fn every_way_to_save_a_table_gives_the_same_rows() {
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_gives(utf16, "", CLEAN);
    for saved in [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', ";").replace('.', ","),
        format!("sep=;\r\n{}", CLEAN.replace(',', ";")),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        format!("\n{}\n \n", CLEAN.replace('\n', "\n\n")),
        format!("Fleet report, March\nAll vans,,,\n\n{CLEAN}"),
        CLEAN.replace("name,lat,lon", " name , lat,lon "),
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect(),
        CLEAN.replace("1.5\n", "1.5,,\n"),
        CLEAN.replace('\n', ",\n"),
        format!(",,,\n{}", CLEAN.replace('\n', "\n,,,\n")),
        CLEAN.replace(',', " "),
        CLEAN.replace(',', "   "),
    ] {
        assert_gives(&saved, "", CLEAN);
    }
    assert_gives(CLEAN.replace("Bo", "|Bo|"), "--quote |", CLEAN);
    assert_gives(CLEAN.replace(',', ":"), "--delimiter :", CLEAN);
}

#[test]
fn names_are_kept_unless_they_are_empty_or_repeated() {
    assert_gives(",LAT,LON,a,a\n1,2,3,4,5\n", "", "column1,LAT,LON,a,a_2\n1,2,3,4,5\n");
}

#[test]
fn a_last_column_with_no_name_is_kept_if_any_row_has_a_value_there() {
    let rows = format!("{}3,4,late\n", "1,2,\n".repeat(500));
    assert_gives(format!("lat,lon,\n{rows}"), "", &format!("lat,lon,column3\n{rows}"));
}

#[test]
fn a_file_without_a_header_is_noticed_and_can_be_read() {
    let text = "42.5,-71.25\n43,-70\n";
    assert_refused(text, "", &["--no-header"]);
    assert_gives(text, "--no-header --lat column1 --lon 2", &format!("column1,column2\n{text}"));
}

#[test]
fn another_encoding_is_never_guessed() {
    let latin = b"name,lat,lon\nBo,1,2\nZo\xeb,3,4\n";
    assert_refused(latin, "", &["in, line 3", "--encoding"]);
    assert_gives(latin, "--encoding windows-1252", "name,lat,lon\nBo,1,2\nZoë,3,4\n");
    assert_eq!(read(latin, "--encoding klingon").status, Some(2));
}

#[test]
fn an_empty_field_is_null_quoted_or_not() {
    assert_eq!(read("a,lat,lon\n\"\",1,2\n,1,2\nx,1,2\n", "--where 'a is null' --count").count(), 2);
}

#[test]
fn files_joined_end_to_end_lose_only_their_repeated_headers() {
    assert_gives("lat,lon\n1,2\n\u{feff}lat,lon\n3,4\n", "", "lat,lon\n1,2\n3,4\n").says(&["1 repeat of the header"]);
}

#[test]
fn a_malformed_line_stops_the_build_or_is_set_aside_as_written() {
    let text = "Title\nnote,lat,lon\n\"two\nlines\",1,2\nshort,1\r\nok,3,4\n\"open,5,6\nlong,7,8,9\nlast,9,10\n";
    assert_refused(text, "", &["in, line 5", "2 fields", "--rejects"]);
    let sandbox = Sandbox::new();
    sandbox.write("in", text);
    assert_files_give(&sandbox, "in --rejects bad", "note,lat,lon\n\"two\nlines\",1,2\nok,3,4\nlast,9,10\n")
        .says(&["3 malformed lines", "line 5"]);
    assert_eq!(sandbox.read("bad"), "short,1\r\n\"open,5,6\nlong,7,8,9\n");
    sandbox.fails("build in -o other --rejects in", 2, &["is an input"]);
}

#[test]
fn a_line_past_the_limit_is_refused() {
    assert_refused(format!("a,lat,lon\nx,1,2\n{},1,2\n", "x".repeat(17 << 20)), "", &["line 3", "16.0 MiB"]);
}

/// Several megabytes whose quoted cells hold what looks like more rows, so that most cuts fall inside one.
fn treacherous_rows(rng: &mut fastrand::Rng) -> String {
    let row = |number: usize| {
        let pieces = ["\n", "\n7,8,9,x\n", "\"\"", ",", "é", "\n\"\"1\"\",2,3,\"\"\n"];
        let note: String = (0..rng.usize(..60)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        format!("{number},1.5,2.5,\",{note}\"\n")
    };
    format!("row,lat,lon,note\n{}", (0..20_000).map(row).collect::<String>())
}

#[test]
fn splitting_a_file_for_threads_never_changes_its_rows_or_line_numbers() {
    for seed in 0..3 {
        let sandbox = Sandbox::new();
        let text = treacherous_rows(&mut fastrand::Rng::with_seed(seed));
        let (file, threads) = [("in.csv", 3), ("in.csv", 8), ("in.gz", 3)][seed as usize];
        let pack = |text: &str| if file == "in.gz" { gzip(text.as_bytes()) } else { text.into() };
        let line = format!("query {file} {EVERY_ROW} --threads {threads} --memory 64MiB --json");
        sandbox.write(file, pack(&text));
        let outcome = sandbox.ok(&line);
        assert!(outcome.stdout == text, "seed {seed}");
        assert!(outcome.summary()["requests"].as_u64().unwrap() > 2, "the file was not split");
        sandbox.write(file, pack(&format!("{text}short\n")));
        sandbox.fails(&line, 1, &[&format!("line {}:", text.lines().count() + 1)]);
    }
}

#[test]
fn no_damage_to_a_file_of_points_panics() {
    let sandbox = Sandbox::new();
    let rng = &mut fastrand::Rng::with_seed(1);
    for clean in [
        "Title\r\nid;lat;lon;time\r\n\"a\"\"\n\";1,5;2;2021-03-31T10:00:00.5+01:00\r\né;;n/a;2021-03-31\r\n",
        "id,wkt\n1,POINT (1 2)\n2,0101000020E6100000000000000000F03F0000000000000040\n",
        "{\"id\":1,\"lat\":1,\"lon\":2,\"tags\":[{}]}\n{\"id\":\"\\u00e9\",\"lat\":\"3\",\"lon\":null}\n",
        r#"{"type":"FeatureCollection","features":[{"type":"Feature","id":1,"geometry":{"type":"Point","coordinates":[1,2,3]}}]}"#,
    ] {
        let is_read = |_: &usize| {
            sandbox.write("in", damaged(clean.as_bytes(), rng));
            is_answered(&sandbox.path("in"), pointsieve::Region::Unlocated, "id")
        };
        assert!((10..590).contains(&(0..600).filter(is_read).count()), "{clean}");
    }
}
