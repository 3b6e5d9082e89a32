//! A store's own files. Checksums would stop nearly any change, so they are set right again, as a faulty writer would.

use std::path::{Path, PathBuf};

use pointsieve::{Areas, Query, QueryOptions, Region, Store, WriteOptions};
use serde_json::{Value, json};
use twox_hash::XxHash3_64;

use super::{Bench, sample_store};

/// The sample store's second set, which has one partition of one row group.
struct Parts {
    manifest: Value,
    node: Value,
    partition: Vec<u8>,
    inputs: String,
}

const INDEX: &str = "_pointsieve/index-445bbd16f9f9476b.jsonl";
const PARTITION: &str = "000002-445bbd16f9f9476b-00000000.parquet";

fn checksum(bytes: &[u8]) -> u32 {
    XxHash3_64::oneshot(bytes) as u32
}

impl Parts {
    fn read() -> Self {
        let read = |name: &str| std::fs::read(sample_store().join(name)).unwrap();
        let mut manifest = serde_json::from_slice::<Value>(&read("_pointsieve/latest.json")).unwrap()["store"].take();
        manifest["sets"].as_array_mut().unwrap().remove(0);
        let index = String::from_utf8(read(INDEX)).unwrap();
        let (node, inputs) = index.split_once('\n').unwrap();
        Self { manifest, node: serde_json::from_str(node).unwrap(), partition: read(PARTITION), inputs: inputs.into() }
    }

    /// `change` has the last word on the manifest.
    fn write(mut self, bench: &Bench, change: impl Fn(&mut Value)) -> PathBuf {
        let node = format!("{}\n", self.node);
        let set = &mut self.manifest["sets"][0];
        set["branches"][0]["node"] = json!([0, node.len(), checksum(node.as_bytes())]);
        set["inputs"][0] = node.len().into();
        set["index_bytes"] = (node.len() + self.inputs.len()).into();
        change(&mut self.manifest);
        let store = self.manifest.to_string();
        let sum = checksum(store.as_bytes()).wrapping_add(1);
        let manifest = format!(r#"{{"format_version":2,"version":1,"checksum":{sum},"store":{store}}}"#);
        bench.write("store/_pointsieve/manifests/0000000001.json", manifest);
        bench.write(&format!("store/{INDEX}"), node + &self.inputs);
        bench.write(&format!("store/{PARTITION}"), self.partition).parent().unwrap().into()
    }
}

/// Each three bytes are a place in the block table, or in the pages before it, and the byte to put there.
pub fn block_tables(data: &[u8]) -> bool {
    let mut parts = Parts::read();
    let span = &mut parts.node[0]["partition"]["groups"][0]["table"];
    let [start, length] = [0, 1].map(|field| span[field].as_u64().unwrap() as usize);
    let (pages, rest) = parts.partition.split_at_mut(start);
    let table = &mut rest[..length];
    for &[low, high, byte] in data.as_chunks().0 {
        let within = if high < 128 { &mut *table } else { &mut *pages };
        within[usize::from(u16::from_le_bytes([low, high % 128])) % within.len()] = byte;
    }
    let number = |bytes: &[u8], at: usize| u32::from_le_bytes(bytes[at..].as_chunks().0[0]) as usize;
    let [blocks, count, mut offset] = [0, 4, 16].map(|at| number(table, at));
    for page in table.get_mut(24 + 40 * blocks..).unwrap_or_default().chunks_exact_mut(8).take(count) {
        let bytes = offset..offset + number(page, 0);
        offset = bytes.end;
        page[4..].copy_from_slice(&checksum(pages.get(bytes).unwrap_or_default()).to_le_bytes());
    }
    span[2] = checksum(table).into();
    let bench = Bench::new();
    use_store(&bench, &parts.write(&bench, |_| ()))
}

/// Each three bytes choose a value in the index or the manifest, and how to change it.
pub fn indexes(data: &[u8]) -> bool {
    let changes = |parity: u8| data.as_chunks::<3>().0.iter().take(16).filter(move |[_, how, _]| how % 2 == parity);
    let mut parts = Parts::read();
    changes(0).for_each(|&[place, how, with]| change(&mut parts.node, place, how / 2, with));
    let bench = Bench::new();
    let store = parts
        .write(&bench, |manifest| changes(1).for_each(|&[place, how, with]| change(manifest, place, how / 2, with)));
    use_store(&bench, &store)
}

fn change(root: &mut Value, place: u8, how: u8, with: u8) {
    fn pointers(value: &Value, own: String, all: &mut Vec<String>) {
        let members = value.as_object().into_iter().flatten().map(|(key, inner)| (key.clone(), inner));
        let elements = value.as_array().into_iter().flatten().enumerate().map(|(at, inner)| (at.to_string(), inner));
        members.chain(elements).for_each(|(key, inner)| pointers(inner, format!("{own}/{key}"), all));
        all.push(own);
    }
    let mut all = Vec::new();
    pointers(root, String::new(), &mut all);
    let other = root.pointer(&all[usize::from(with) % all.len()]).unwrap().clone();
    let value = root.pointer_mut(&all[usize::from(place) % all.len()]).unwrap();
    match (how % 8, value) {
        (0, Value::Array(elements)) => elements.extend(elements.first().cloned()),
        (1, Value::Array(elements)) => elements.truncate(usize::from(with % 4)),
        (0, value) => *value = with.into(),
        (1, value) => *value = (u64::MAX >> (with % 64)).into(),
        (2, value) => *value = value.as_u64().unwrap_or(0).wrapping_add_signed((with as i8).into()).into(),
        (3, value) => *value = (f64::from(with as i8) * [1.0, 1e300][usize::from(how / 8 % 2)]).into(),
        (4, value) => *value = ["", "/", "..", "device", "time", "none", "h3", "é"][usize::from(with % 8)].into(),
        (5, value) => *value = [Value::Null, true.into(), json!([]), json!({})][usize::from(with % 4)].clone(),
        (_, value) => *value = other,
    }
}

fn use_store(bench: &Bench, path: &Path) -> bool {
    let Ok(store) = Store::open(path, &bench.runtime) else { return false };
    let _ = (
        store.describe().map(|description| description.lines()),
        store.history(),
        pointsieve::verify(path, &Default::default(), &bench.runtime),
    );
    let areas = Areas::new(&Region::BBox("-71.3,42.4,-71.2,42.44".parse().unwrap()), None, &bench.runtime).unwrap();
    let mut options = QueryOptions::default();
    options.conditions.push("speed > 5 or device = van-1 or trip < 9 or time > 2024-03-01".into());
    let query = Query::in_areas(&[path], &areas, &options, &bench.runtime);
    let _ = query.map(|query| (query.explain(&WriteOptions::default()), query.count()));
    bench.ask(path, &QueryOptions::default()).is_ok()
}
