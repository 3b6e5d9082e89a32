//! Lists of ids as people make them. None may lose an id.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};

use crate::rules::feed;

#[test]
fn every_id_of_a_list_is_found() {
    let sandbox = feed("0a11,7b22,f3c3,keep", "");
    let chosen =
        |name: &str| sandbox.ok(&format!("query store --where 'device not in @{name}' --columns device")).sorted_rows();
    for list in [
        "0a11\n7b22\ndevice\nf3c3\n",
        "f3c3\ndevice\n7b22\n0a11",
        "device\n0a11\n\u{feff}7b22\n\u{feff}device\r\nf3c3\u{feff}",
        "0a11\u{feff}7b22\r\"f3c3\"",
        "Opt-outs, as of May\n\ndevice\n0a11\n7b22\nf3c3\n",
        "Opt-outs of May\nsince,device\n1,0a11\n2,7b22\n3,f3c3\n",
        "0a11;1\n7b22;2\ndevice;since\nf3c3;3\n",
        "0a11\n7b22\nsince\tDevice\n3\tf3c3\n",
        "0a11,\n7b22;\nf3c3,,\n",
        "maid\n0a11\n7b22\nf3c3\n",
    ] {
        sandbox.write("list.txt", list);
        assert_eq!(chosen("list.txt"), ["keep"], "{list:?}");
    }

    let plain = b"0a11\n7b22\nf3c3\n";
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(plain).unwrap();
    sandbox.write("list.gz", gzip.finish().unwrap());
    sandbox.write("list.zst", zstd::encode_all(&plain[..], 0).unwrap());
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("list.txt", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(plain).unwrap();
    sandbox.write("list.zip", zip.finish().unwrap().into_inner());
    let ids: ArrayRef = Arc::new(StringArray::from(vec![Some("0a11"), None, Some("7b22"), Some("f3c3")]));
    sandbox.write_parquet("one.parquet", &RecordBatch::try_from_iter([("id", ids.clone())]).unwrap());
    let others: ArrayRef = Arc::new(StringArray::from(vec!["keep"; 4]));
    sandbox.write_parquet("two.parquet", &RecordBatch::try_from_iter([("note", others), ("Device", ids)]).unwrap());
    for name in ["list.gz", "list.zst", "list.zip", "one.parquet", "two.parquet"] {
        assert_eq!(chosen(name), ["keep"], "{name}");
    }
}

#[test]
fn a_long_sorted_list_keeps_the_ids_above_its_header() {
    let ids: Vec<_> = (0..500).map(|number| format!("{:02x}{number}", number % 256)).collect();
    let sandbox = feed(&ids.join(","), "");
    let mut lines = [&ids[1..], &["device".to_owned()]].concat();
    lines.sort();
    sandbox.write("out.txt", lines.join("\n"));
    let summary = sandbox.ok("delete store --where 'device in @out.txt' --json").summary();
    assert_eq!(["rows_deleted", "listed_values", "matched_values"].map(|name| &summary[name]), [499; 3]);
}

#[test]
fn a_list_that_could_be_misread_stops_a_deletion() {
    let sandbox = feed("a,b,c", "");
    for (list, phrase) in [
        ("a\nb,c\n", "line 2"),
        ("Opt-outs\nmaid,since\na,1\n", "no column \"device\""),
        ("a|b\n", "no one value"),
        ("a, b\n", "taken as one value"),
        ("a # since May\n", "taken as one value"),
        ("device,since\na,1\nsince,device\n2,b\n", "second header"),
    ] {
        sandbox.write("out.txt", list);
        sandbox.fails("delete store --where 'device in @out.txt'", 1, &["out.txt", phrase]);
    }
}
