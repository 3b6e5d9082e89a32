//! One-ZIP queries on a store and areas that are opened once, beside the command, which opens them each time.
//!
//!     cargo bench --bench reuse -- DIR
//!
//! DIR is from scripts/compare/workload.py, with the store that run.py has built there.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use pointsieve::{Areas, Polygons, QueryOptions, Runtime, Store, WriteOptions};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome<()> {
    let Some(folder) = std::env::args_os().nth(1).map(PathBuf::from).filter(|folder| folder.is_dir()) else {
        eprintln!("skipped: give the folder of a workload, as in cargo bench --bench reuse -- DIR");
        return Ok(());
    };
    let runtime = Runtime::default();
    let store = Store::open(folder.join("store"), &runtime)?;
    let mut polygons = Polygons::new(folder.join("zips-1000.parquet"));
    polygons.id = Some("zip".into());
    let zips = Areas::read(&polygons, &runtime)?;
    let ids = zips.ids();

    // The command gets a file of only that ZIP, which is the quickest way to ask it.
    let file_of = |id: &str| folder.join("one").join(format!("{id}.arrows"));
    std::fs::create_dir_all(folder.join("one"))?;
    for id in &ids {
        let batch = zips.only(&[id], &runtime)?.to_batch()?;
        let mut file = arrow_ipc::writer::StreamWriter::try_new(std::fs::File::create(file_of(id))?, &batch.schema())?;
        file.write(&batch)?;
        file.finish()?;
    }

    let result = folder.join("ours.parquet");
    let mut output = WriteOptions::default();
    output.path = Some(result.clone());
    output.no_geometry = true;
    let query = |id: &str| store.query(&zips.only(&[id], &runtime)?, &QueryOptions::default());
    let command = |id: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pointsieve"));
        command.arg("query").arg(folder.join("store")).arg("--polygons").arg(file_of(id)).arg("-o").arg(&result);
        let summary = command.args(["--id=zip", "--no-geometry", "--json"]).output()?.stderr;
        Ok(serde_json::from_slice::<serde_json::Value>(&summary)?["rows"].as_u64().ok_or("no summary")?)
    };
    let batches = |id: &str| query(id)?.batches().map(|batch| Ok(batch?.num_rows() as u64)).sum();
    let file = |id: &str| Ok(query(id)?.write(&output)?.rows);

    let time = |ask: &dyn Fn(&str) -> Outcome<u64>| -> Outcome<(u64, f64)> {
        let start = Instant::now();
        let rows = ids.iter().map(|id| ask(id)).sum::<Outcome<u64>>()?;
        Ok((rows, start.elapsed().as_secs_f64() * 1e3 / ids.len() as f64))
    };
    let (expected, slow) = time(&command)?;
    println!("{} queries, {expected} rows; the command: {slow:.2} ms each", ids.len());
    for (name, (rows, fast)) in [("batches", time(&batches)?), ("a Parquet file", time(&file)?)] {
        assert_eq!(rows, expected);
        println!("{name}: {fast:.2} ms each, {:.2} of the command's time", fast / slow);
    }
    Ok(())
}
