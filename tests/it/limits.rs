//! Inputs that are past a limit, or whose cost could grow faster than they do. No test rests on a time.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StructArray};
use arrow_schema::Field;
use parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};

use crate::oracle::holds;
use crate::support::{Sandbox, random_points};

fn nested(depth: usize) -> Vec<u8> {
    let wrap = |inner: ArrayRef, _| -> ArrayRef {
        Arc::new(StructArray::from(vec![(Arc::new(Field::new("a", inner.data_type().clone(), true)), inner)]))
    };
    let write = move || {
        let deep = (0..depth).fold(Arc::new(Int64Array::from(vec![1])) as ArrayRef, wrap);
        let one: ArrayRef = Arc::new(Float64Array::from(vec![1.0]));
        let batch = RecordBatch::try_from_iter([("lon", one.clone()), ("lat", one), ("deep", deep)]).unwrap();
        let options = ArrowWriterOptions::new().with_skip_arrow_metadata(true);
        let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
        writer.write(&batch).unwrap();
        writer.into_inner().unwrap()
    };
    std::thread::Builder::new().stack_size(256 << 20).spawn(write).unwrap().join().unwrap()
}

#[test]
fn columns_nest_up_to_a_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("in.parquet", nested(60));
    sandbox.ok("build in.parquet -o store");
    assert_eq!(sandbox.ok("query store").stdout.matches('{').count(), 60);
    for depth in [61, 500] {
        sandbox.write("in.parquet", nested(depth));
        sandbox.fails("build in.parquet -o other", 1, &["in.parquet", "\"deep\"", "limit of 60"]);
    }
    sandbox.fails("query store --polygons in.parquet", 1, &["in.parquet", "\"deep\"", "limit of 60"]);
}

fn own_keys(rows: usize) -> impl Iterator<Item = String> {
    (0..rows).map(|row| format!(r#"{{"lon":1,"lat":2,"k{row}":{row}}}"#))
}

#[test]
fn too_many_columns_are_refused_however_they_come() {
    let sandbox = Sandbox::new();
    let commas = ",".repeat(100_000);
    let keys: String = (0..30_000).map(|key| format!(r#","k{key}":1"#)).collect();
    for (name, text) in [
        ("header.csv", format!("lon,lat{commas}x\n1,2\n")),
        ("row.csv", format!("lon,lat\n1,2\n1,2{commas}x,,\n")),
        ("record.jsonl", format!("{{\"lon\":1,\"lat\":2}}\n{{\"lon\":1,\"lat\":2{keys}}}\n")),
        ("rows.jsonl", own_keys(21_000).collect::<Vec<_>>().join("\n")),
    ] {
        sandbox.write(name, text);
        sandbox.fails(&format!("build {name} -o store"), 1, &[name, "limit of 20,000"]);
    }
    sandbox.fails("query pings.csv --polygons header.csv", 1, &["header.csv", "limit of 20,000"]);
    sandbox.write("padded.csv", format!("lon,lat\n1,2\n1,2{commas}\n"));
    assert_eq!(sandbox.ok("query padded.csv --count").count(), 2);
}

#[test]
fn records_with_names_of_their_own_keep_each_value_in_its_row() {
    let sandbox = Sandbox::new();
    sandbox.write("lines.jsonl", own_keys(1_100).collect::<Vec<_>>().join("\n"));
    sandbox.write("array.json", format!("[{}]", own_keys(1_100).collect::<Vec<_>>().join(",")));
    sandbox.ok("build lines.jsonl -o store --memory 16MiB");
    for source in ["store", "array.json"] {
        let rows = sandbox.ok(&format!("query {source} --columns k0,k1099")).stdout;
        assert_eq!(rows, format!("k0,k1099\n0,\n{},1099\n", ",\n".repeat(1_098)));
    }
    let feature = |row| {
        let square = format!("[[[{row},0],[{row},9],[{row}.5,9],[{row}.5,0]]]");
        format!(
            r#"{{"properties":{{"id":{row},"k{row}":"v{row}"}},"geometry":{{"type":"Polygon","coordinates":{square}}}}}"#
        )
    };
    sandbox.write("areas.jsonl", (0..3).map(feature).collect::<Vec<_>>().join("\n"));
    let counts = sandbox.ok("query store --polygons areas.jsonl --id id --polygon-columns k1,k2 --count");
    assert_eq!(counts.lines(), ["id,k1,k2,count", "0,,,0", "1,v1,,1100", "2,,v2,0"]);
}

#[test]
fn polygons_that_would_fill_the_memory_are_refused() {
    let sandbox = Sandbox::new();
    let mut packed = zstd::Encoder::new(Vec::new(), 1).unwrap();
    packed.write_all(format!("POLYGON(({}0 0))", "0 0,".repeat(10_000_001)).as_bytes()).unwrap();
    sandbox.write("vertices.zst", packed.finish().unwrap());
    sandbox.fails("query pings.csv --polygons vertices.zst", 1, &["vertices.zst", "feature 1", "10,000,000 vertices"]);

    let arcs = format!(r#""arcs":[[{}[0,0]]]"#, "[0,0],".repeat(500_000));
    let object = format!(r#"{{"type":"Polygon","arcs":[[{}0]]}}"#, "0,".repeat(20));
    sandbox.write("arcs.json", format!(r#"{{"type":"Topology","objects":{{"a":{object}}},{arcs}}}"#));
    sandbox.fails("query pings.csv --polygons arcs.json", 1, &["arcs.json", "feature 1", "10,000,000 vertices"]);

    let rows = 6_000_000;
    let shapes = arrow_array::new_null_array(&arrow_schema::DataType::Binary, rows);
    sandbox.write_parquet("many.parquet", &RecordBatch::try_from_iter([("geometry", shapes)]).unwrap());
    let line = "query pings.csv --polygons many.parquet --memory 1GiB";
    sandbox.fails(line, 1, &["many.parquet", "6,000,000 features", "limit of 2", "--memory"]);
}

#[test]
fn a_polygon_may_overshoot_the_world_as_far_as_arithmetic_goes() {
    let sandbox = Sandbox::new();
    sandbox.write("points.csv", "lon,lat\n5,4\n4,5\n3,3\n");
    sandbox.ok("build points.csv -o store");
    let triangle = |size| format!("POLYGON((-{size} -{size},{size} -{size},{size} {size}))");
    sandbox.write("huge.wkt", triangle("1e308"));
    for line in ["query store", "map store -o map.png"] {
        sandbox.fails(&format!("{line} --polygons huge.wkt"), 1, &["huge.wkt", "feature 1", "limit of 1e150"]);
    }
    let holed =
        "POLYGON((-1e308 -1e308,1e308 -1e308,1e308 1e308,-1e308 1e308),(-1e308 4.5,1e308 4.5,1e308 6,-1e308 6))";
    for wkt in [&triangle("1e150"), holed] {
        sandbox.write("large.csv", format!("id,wkt\n1,\"{wkt}\""));
        assert_eq!(sandbox.ok("query store --polygons large.csv").sorted_rows(), ["3,3", "5,4"]);
        for flags in ["", "--id id --count"] {
            let view = sandbox.ok(&format!("map store --polygons large.csv -o map.png --json {flags}")).summary();
            assert!(view["bbox"][2].as_f64().is_some_and(|east| (180.0..360.0).contains(&east)), "{view}");
        }
    }
}

#[test]
fn areas_that_lie_on_top_of_each_other_get_what_brute_force_gives() {
    let sandbox = Sandbox::new();
    let points = random_points(0..1_500);
    sandbox.write("points.csv", &points);
    sandbox.ok("build points.csv -o store --block-rows 100");
    let mut rng = fastrand::Rng::with_seed(1);
    let ring = |number: usize| {
        let [x, y] = [(); 2].map(|()| 2.0 * rng.f64());
        match number % 2 {
            0 => vec![[x, y], [x + 7.0, y], [x + 7.0, y + 7.0], [x + 1.0, y + 6.0]],
            _ => vec![[x, 0.0], [x + 0.1, 0.0], [x + 8.1, 10.0], [x + 8.0, 10.0]],
        }
    };
    let rings: Vec<_> = (0..160).map(ring).collect();
    let line = |(id, ring): (usize, &Vec<[f64; 2]>)| {
        format!("{id},\"POLYGON(({}))\"\n", ring.iter().map(|[x, y]| format!("{x} {y}")).collect::<Vec<_>>().join(","))
    };
    sandbox.write("areas.csv", format!("id,wkt\n{}", rings.iter().enumerate().map(line).collect::<String>()));
    let holders = |line: &str| {
        let [row, x, y] = line.split(',').map(|cell| cell.parse().unwrap()).collect::<Vec<f64>>()[..] else { panic!() };
        let ids = (0..rings.len()).filter(|&id| holds(&rings[id..=id], [x, y]));
        ids.map(|id| format!("{row},{id}")).collect::<Vec<_>>()
    };
    let pairs: Vec<_> = points.lines().skip(1).map(holders).collect();
    let sorted = |mut rows: Vec<String>| {
        rows.sort();
        rows
    };
    let matched = pairs.iter().filter(|ids| !ids.is_empty()).count() as u64;
    for source in ["store", "points.csv"] {
        let ask = |flags: &str| sandbox.ok(&format!("query {source} --polygons areas.csv --memory 16MiB {flags}"));
        assert!(ask("--id id --columns row").sorted_rows() == sorted(pairs.concat()), "{source}");
        let firsts = pairs.iter().filter_map(|ids| ids.first().cloned()).collect();
        assert!(ask("--id id --columns row --first").sorted_rows() == sorted(firsts), "{source}");
        assert_eq!(ask("--id id --count --json").summary()["rows"], pairs.concat().len());
        assert_eq!(ask("--count").count(), matched);
        assert_eq!(ask("--id id --invert --columns row").lines().len() as u64, 1 + 1_500 - matched);
    }
    // Blocks that one area holds whole are counted unread, however many others are near.
    assert!(sandbox.ok("query store --polygons areas.csv --count --json").summary()["blocks_read"].as_u64() < Some(15));
}

#[test]
fn the_spill_of_a_killed_query_is_removed_by_the_next() {
    let sandbox = Sandbox::new();
    sandbox.write("points.csv", random_points(0..60_000));
    let line = "query points.csv --order-by lat --memory 1MiB --temp-dir temp";
    // Nobody reads its results, so it waits with its runs on the disk.
    let mut stuck = sandbox.command("", line).spawn().unwrap();
    std::io::Read::read_exact(stuck.stdout.as_mut().unwrap(), &mut [0; 1000]).unwrap();
    let spilled = sandbox.files("temp");
    assert_eq!(sandbox.ok(line).lines().len(), 60_001);
    assert!(spilled.len() > 1 && sandbox.files("temp") == spilled, "the spill of a live query stays");
    stuck.kill().and_then(|()| stuck.wait()).unwrap();
    sandbox.ok(line);
    assert_eq!(std::fs::read_dir(sandbox.path("temp")).unwrap().count(), 0);
}

#[test]
fn an_arrow_file_gets_no_room_for_lengths_that_it_only_claims() {
    let sandbox = Sandbox::new();
    sandbox.ok("query pings.csv -o whole.arrow --no-geometry");
    let mut file = std::fs::read(sandbox.path("whole.arrow")).unwrap();
    let footer = file.len() - 10 - arrow_ipc::reader::read_footer_length(*file.last_chunk().unwrap()).unwrap();
    let block = *arrow_ipc::root_as_footer(&file[footer..]).unwrap().recordBatches().unwrap().get(0);
    let at = footer + file[footer..].windows(24).position(|bytes| bytes == block.0).unwrap();
    file[at + 16..at + 24].copy_from_slice(&(1u64 << 50).to_le_bytes());
    sandbox.write("file.arrow", file);
    sandbox.write("stream.arrow", [[0xff; 4], [0, 0, 0, 0x7e], [0; 4]].concat());
    for name in ["file.arrow", "stream.arrow"] {
        let outcome = sandbox.run_with("ulimit -v 2000000", &format!("query {name} --threads 1"), &[]);
        assert_eq!(outcome.says(&[name, "cannot be read as Arrow"]).status, Some(1));
    }
}

#[test]
fn a_first_placemark_may_be_longer_than_a_line_of_text() {
    let sandbox = Sandbox::new();
    let remark = format!("<!-- {} -->", "x".repeat(17 << 20));
    sandbox.write(
        "in.kml",
        format!("<kml><Placemark>{remark}<Point><coordinates>1,2</coordinates></Point></Placemark></kml>"),
    );
    assert_eq!(sandbox.ok("query in.kml --count").count(), 1);
}
