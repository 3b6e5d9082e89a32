//! The fuzz targets, on their seeds, on what they have found, and on a few seeded mutations of those.

use crate::fuzz_targets::{shapes, stores, texts};

/// Findings are named so. They may be refused, but seeds must be answered, or they would lead a fuzzer nowhere.
const FINDING: &str = "found-";

fn replay(name: &str, target: fn(&[u8]) -> bool) {
    let mut rng = fastrand::Rng::with_seed(1);
    let mutations = std::env::var("POINTSIEVE_SEEDS").map_or(30, |seeds| 100 * seeds.parse::<usize>().unwrap());
    let mut inputs = Vec::new();
    for path in glob::glob(&format!("tests/fuzz/inputs/{name}/*")).unwrap().map(Result::unwrap) {
        inputs.push(std::fs::read(&path).unwrap());
        let is_finding = path.file_name().unwrap().to_str().unwrap().starts_with(FINDING);
        assert!(target(&inputs[inputs.len() - 1]) || is_finding, "{}", path.display());
    }
    for _ in 0..mutations {
        let mut input = rng.choice(&inputs).unwrap().clone();
        input.resize(input.len().max(6), 0);
        for _ in 0..rng.usize(1..7) {
            let [from, to] = [(); 2].map(|()| rng.usize(..input.len()));
            input[to] = if rng.bool() { input[from] } else { rng.u8(..) };
        }
        assert!(std::panic::catch_unwind(|| target(&input)).is_ok(), "{name}: {}", input.escape_ascii());
    }
}

#[test]
fn no_text_breaks_its_parser() {
    replay("delimited", texts::delimited);
    replay("times", texts::times);
    replay("conditions", texts::conditions);
}

#[test]
fn no_shape_or_attribute_breaks_its_parser() {
    replay("geometry", shapes::geometry);
    replay("dbf", shapes::dbf);
}

#[test]
fn no_index_with_the_right_checksums_breaks_a_reader() {
    replay("indexes", stores::indexes);
}

#[test]
fn no_block_table_with_the_right_checksums_breaks_a_reader() {
    replay("block_tables", stores::block_tables);
}
