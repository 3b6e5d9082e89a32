//! `--memory` bounds what is held, however many rows there are.

use crate::support::{Sandbox, WORLD};

const MIB: usize = 1 << 20;
const INPUT_BYTES: usize = 96 * MIB;
/// The budget, and the buffers beside it.
const MAX_BYTES: usize = 76 * MIB;

/// The most that the command has had in memory, which Linux records, less its own unoptimised code.
fn peak_bytes(sandbox: &Sandbox, line: &str) -> usize {
    let mut child = sandbox.command("", line).spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let bytes = |name| {
            status.lines().find_map(|line| {
                line.strip_prefix(name)?.strip_suffix("kB")?.trim().parse::<usize>().ok().map(|count| count << 10)
            })
        };
        peak = bytes("VmHWM:").zip(bytes("RssFile:")).map_or(peak, |(most, code)| most - code);
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success(), "{line}");
    peak
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore)]
fn no_trace_is_held_whole() {
    let sandbox = Sandbox::new();
    let filler = "x".repeat(2000);
    let line = |row: usize| format!("one,{},{},1,{row}{filler}\n", 1_700_000_000 + row * 7919 % 50_000, row % 90);
    sandbox.write(
        "in.csv",
        format!("device,time,lon,lat,text\n{}", (0..INPUT_BYTES / 2048).map(line).collect::<String>()),
    );
    let peak = peak_bytes(&sandbox, "steps in.csv --type time=epoch-s -o steps.parquet --memory 16MiB");
    assert!(peak < MAX_BYTES, "{} MiB", peak / MIB);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore)]
fn no_command_holds_an_input_of_six_times_its_memory() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let filler = "x".repeat(2000);
    let line = |_| format!("{},{},{},{}{filler}\n", rng.u32(..), rng.f64(), rng.f64(), rng.u64(..));
    sandbox.write("in.csv", format!("key,lon,lat,text\n{}", (0..INPUT_BYTES / 2048).map(line).collect::<String>()));
    let ordered = format!("query store {WORLD} --order-by key -o ordered.parquet");
    for line in [
        "build in.csv -o store",
        &format!("query in.csv {WORLD} --no-geometry -o raw.parquet"),
        &ordered,
        "query store --by key --agg max(text) -o groups.parquet",
        "build raw.parquet -o store --append",
        "compact store --full",
    ] {
        let peak = peak_bytes(&sandbox, &format!("{line} --memory 16MiB"));
        assert!(peak < MAX_BYTES, "{line}: {} MiB", peak / MIB);
    }
    assert_eq!(sandbox.ok("info store --json").report()["rows"], 2 * INPUT_BYTES / 2048);
    // So the measure does see rows that are held.
    assert!(peak_bytes(&sandbox, &format!("{ordered} --memory 4GiB --threads 2")) > INPUT_BYTES);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore)]
fn large_cells_are_not_held_together_though_they_lie_together() {
    let sandbox = Sandbox::new();
    let large = "x".repeat(MIB / 4);
    let line = |row: usize| match row % 100 {
        0 => format!("5,5,{row}{large}\n"),
        _ => format!("{},{},a\n", row % 9, row % 11),
    };
    sandbox.write("in.csv", format!("lon,lat,text\n{}", (0..400 * INPUT_BYTES / MIB).map(line).collect::<String>()));
    sandbox.write("one.csv", format!("lon,lat,text\n5,5,{large}\n"));
    let squares: String = (0..600).map(|id| format!("{id},\"POLYGON((4 4,6 4,6 6,4 6))\"\n")).collect();
    sandbox.write("squares.csv", format!("id,wkt\n{squares}"));
    sandbox.write("noted.csv", format!("id,note,wkt\n1,{large},\"POLYGON((4 4,6 4,6 6,4 6))\"\n"));
    sandbox.write("near.csv", format!("lon,lat\n{}", "5,5\n".repeat(600)));
    sandbox.write("sparse.csv", format!("lon,lat{}\n{}", ",c".repeat(3000), "\n".repeat(MIB / 8)));
    let noted = "query near.csv --polygons noted.csv --id id --polygon-columns note -o noted.tsv";
    for line in [
        noted,
        &format!("{noted} --order-by lat"),
        "query sparse.csv -o sparse.tsv",
        "build one.csv -o one",
        "nearest one --from near.csv -o near.tsv",
        "build in.csv -o store",
        "query store -o all.parquet",
        "query store --order-by lat -o ordered.parquet",
        "query one.csv --polygons squares.csv --id id -o copies.parquet",
    ] {
        let peak = peak_bytes(&sandbox, &format!("{line} --memory 16MiB"));
        assert!(peak < MAX_BYTES, "{line}: {} MiB", peak / MIB);
    }
    let [raw, stored] = ["in.csv", "store"].map(|source| sandbox.ok(&format!("query {source}")).sorted_rows());
    assert!(raw == stored);
}
