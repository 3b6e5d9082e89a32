//! Packings, archives, and folders that are more than their files.

use std::io::{Read, Write};

use super::*;

const CLEAN: &str = "id,lat,lon\n1,42.5,-71.25\n2,43,-70\n";

fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, *bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

fn zipped(members: &[(&str, &[u8])]) -> Vec<u8> {
    zip(members.iter().map(|(name, bytes)| (name.to_string(), bytes.to_vec())))
}

fn all_of(mut source: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes).map(|_| bytes).unwrap()
}

fn xz(bytes: &[u8]) -> Vec<u8> {
    all_of(liblzma::read::XzEncoder::new(bytes, 1))
}

#[test]
fn every_container_gives_the_same_rows_from_a_file_or_a_pipe_and_none_if_cut_short() {
    let clean = CLEAN.as_bytes();
    let (top, bottom) = clean.split_at(15);
    let bzip2 = |bytes| all_of(bzip2::read::BzEncoder::new(bytes, bzip2::Compression::fast()));
    let mut long = zstd::Encoder::new(Vec::new(), 1).unwrap();
    long.write_all(clean).unwrap();
    let mut long = long.finish().unwrap();
    // The window that `zstd --long=31` declares for a pipe.
    long[5] = (31 - 10) << 3;
    let parts: [(&str, &[u8]); 4] = [
        ("dump/b.csv.gz", &gzip(b"id,lat,lon\n2,43,-70\n")),
        ("dump/a.csv", b"id,lat,lon\n1,42.5,-71.25\n"),
        ("dump/README.txt", b"Two rows"),
        ("__MACOSX/dump/._a.csv", b"\0\0\0\0\0"),
    ];
    for bytes in [
        [xz(top), xz(bottom)].concat(),
        [bzip2(top), bzip2(bottom)].concat(),
        long,
        [gzip(clean), vec![0; 5]].concat(),
        zipped(&[("export.out", clean)]),
        zipped(&parts),
        xz(&tar(&parts)),
        gzip(&tar(&[("inner.zip", &zipped(&parts))])),
    ] {
        assert_gives(&bytes, "", CLEAN);
        let sandbox = Sandbox::new();
        assert_eq!(sandbox.run_with("", &format!("query - {EVERY_ROW}"), &bytes).stdout, CLEAN);
        assert_eq!(sandbox.run_with("", "build - -o store --json", &bytes).summary()["rows"], 2);
        assert_refused(&bytes[..bytes.len() - 25], "", &["whole copy"]);
    }
    assert_refused(&tar(&[("a.csv", clean)])[..512 + 25], "", &["in/a.csv", "cut short"]);
}

#[test]
fn an_archive_s_members_have_paths_and_can_be_chosen() {
    let archive =
        zipped(&[("7/a.plt", b"lat,lon\n1,2\n"), ("7/labels.txt", b"from,to\n"), ("8/b.plt", b"lat,lon\n3,4\n")]);
    assert_refused(&archive, "", &["in/7/labels.txt"]);
    assert_gives(&archive, r"--input-layer *.plt --path-column user=/(\d)/", "lat,lon,user\n1,2,7\n3,4,8\n");
    assert_refused(&archive, "--input-layer c", &["no member \"c\"", "7/a.plt"]);
    let nested = (0..4).fold(CLEAN.into(), |inner: Vec<u8>, _| zipped(&[("a.zip", &inner)]));
    assert_refused(nested, "", &["limit of 3"]);
}

#[test]
fn in_a_folder_a_download_is_read_only_if_it_has_not_been_unpacked() {
    let sandbox = Sandbox::new();
    sandbox.write("dump/a.zip", zipped(&[("a.csv", CLEAN.as_bytes())]));
    assert_files_give(&sandbox, "dump", CLEAN);
    sandbox.write("dump/a.csv.xz", xz(CLEAN.as_bytes()));
    assert_files_give(&sandbox, "dump", CLEAN).says(&["passed over", "a.zip"]);
    sandbox.write("dump/a.csv", CLEAN);
    assert_files_give(&sandbox, "dump", CLEAN).says(&["a.csv.xz"]);
}

#[test]
fn a_table_with_a_log_is_refused_and_a_glob_keeps_out_of_unfinished_work() {
    let sandbox = Sandbox::new();
    sandbox.write("in", CLEAN);
    sandbox.ok(&format!("query in {EVERY_ROW} --no-geometry -o part.parquet"));
    let part = std::fs::read(sandbox.path("part.parquet")).unwrap();
    for folder in ["delta/day=1", "iceberg/data/day=1", "spark", "spark/_temporary/0"] {
        sandbox.write(&format!("{folder}/part.parquet"), &part);
    }
    sandbox.write("delta/_delta_log/0.json", "{}");
    sandbox.write("iceberg/metadata/v1.metadata.json", "{}");
    for (input, phrases) in [
        ("delta", ["Delta table", "export"]),
        ("delta/**/*.parquet", ["Delta Lake", "table's folder"]),
        ("iceberg", ["Iceberg", "export"]),
        ("iceberg/data", ["Iceberg", "export"]),
    ] {
        sandbox.fails(&format!("build {input} -o other"), 1, &phrases);
    }
    assert_files_give(&sandbox, "delta/day=1/part.parquet", "id,lat,lon,day\n1,42.5,-71.25,1\n2,43,-70,1\n")
        .says(&["warning", "Delta Lake"]);
    assert_files_give(&sandbox, "spark/**/*.parquet", CLEAN);
    sandbox.fails("build spark/*/*/*.parquet -o other", 1, &["no file of points"]);
}

#[test]
fn results_are_packed_as_their_names_say() {
    let sandbox = Sandbox::new();
    sandbox.write("in", CLEAN);
    let written = |name: &str| {
        sandbox.ok(&format!("query in {EVERY_ROW} -o {name}"));
        std::fs::File::open(sandbox.path(name)).unwrap()
    };
    assert_eq!(all_of(flate2::read::GzDecoder::new(written("a.csv.gz"))), CLEAN.as_bytes());
    assert_eq!(zstd::decode_all(written("a.tsv.zst")).unwrap(), CLEAN.replace(',', "\t").as_bytes());
    sandbox.fails(&format!("query in {EVERY_ROW} -o a.parquet.gz"), 2, &["only CSV and GeoJSON"]);
}

#[test]
fn a_long_first_record_of_json_is_read() {
    let record = format!("{{\"note\":\"{}\",\"lat\":1,\"lon\":2}}", "x".repeat(3 << 20));
    for text in
        [format!("{record}\n{record}"), format!("[{record},{record}]"), format!("{{\"rows\":[{record},{record}]}}")]
    {
        assert_eq!(read(text, "--count").count(), 2);
    }
}

#[test]
fn no_damage_to_an_archive_panics() {
    let sandbox = Sandbox::new();
    let rng = &mut fastrand::Rng::with_seed(1);
    for clean in [zipped(&[("a.csv", CLEAN.as_bytes())]), tar(&[("a.csv", CLEAN.as_bytes())])] {
        let is_read = |_: &usize| {
            sandbox.write("in", damaged(&clean, rng));
            is_answered(&sandbox.path("in"), pointsieve::Region::Unlocated, "id")
        };
        assert!((10..300).contains(&(0..300).filter(is_read).count()));
    }
}
