//! The inner loops, each beside what a Rust programmer would otherwise use: `cargo bench --features benchmarks`.

#![allow(missing_docs, reason = "criterion's macros define public functions")]

use std::fmt::Write;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use geo::Contains;
use geo::indexed::IntervalTreeMultiPolygon;
use pointsieve::kernels;
use pointsieve::{BBox, Region, Runtime, Sort};

const POINTS: usize = 1 << 20;

/// Scattered over a square degree.
fn points() -> (Vec<f64>, Vec<f64>) {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..POINTS).map(|_| (rng.f64() - 74.0, rng.f64() + 40.0)).unzip()
}

fn group<'a>(
    criterion: &'a mut Criterion,
    name: &str,
) -> criterion::BenchmarkGroup<'a, criterion::measurement::WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(POINTS as u64)).sample_size(10);
    group
}

fn keys(criterion: &mut Criterion) {
    let (xs, ys) = points();
    let mut group = group(criterion, "keys");
    for sort in [Sort::Hilbert, Sort::Geohash, Sort::S2, Sort::H3] {
        group.bench_function(sort.to_string(), |bencher| bencher.iter(|| kernels::keys(sort, &xs, &ys)));
    }
    let cell = |value: f64, most: f64| ((value + most) / (2.0 * most) * 2f64.powi(32)) as u32;
    let key = |(&x, &y): (&f64, &f64)| fast_hilbert::xy2h(cell(x, 180.0), cell(y, 90.0), 32);
    group.bench_function("fast_hilbert", |bencher| bencher.iter(|| xs.iter().zip(&ys).map(key).collect::<Vec<u64>>()));
}

fn sort(criterion: &mut Criterion) {
    let (xs, ys) = points();
    let mut group = group(criterion, "sort");
    let keys = kernels::keys(Sort::Hilbert, &xs, &ys).into();
    group.bench_function("pointsieve", |bencher| bencher.iter(|| kernels::order(&keys)));
    let pairs = || keys.values().iter().copied().zip(0u32..).collect::<Vec<_>>();
    group.bench_function("std", |bencher| bencher.iter(|| pairs().sort_unstable()));
}

fn csv(criterion: &mut Criterion) {
    let (xs, ys) = points();
    let mut group = group(criterion, "csv");
    let mut text = String::from("longitude,latitude\n");
    xs.iter().zip(&ys).for_each(|(x, y)| writeln!(text, "{x:.7},{y:.7}").unwrap());
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut runtime = Runtime::default();
    std::fs::write(&file, text).unwrap();
    runtime.threads = 1;
    group.bench_function("pointsieve", |bencher| bencher.iter(|| kernels::parse(file.path(), &runtime).unwrap()));
    let parse =
        |text: String| -> Vec<f64> { text.lines().flat_map(|line| line.split(',')).flat_map(str::parse).collect() };
    group.bench_function("std", |bencher| bencher.iter(|| parse(std::fs::read_to_string(&file).unwrap())));
}

fn refine(criterion: &mut Criterion) {
    let (xs, ys) = points();
    let mut group = group(criterion, "refine");
    let mut sorted: Vec<_> = kernels::keys(Sort::Hilbert, &xs, &ys).into_iter().zip(xs.into_iter().zip(ys)).collect();
    sorted.sort_by_key(|&(key, _)| key);
    let (xs, ys): (Vec<_>, Vec<_>) = sorted.into_iter().map(|(_, point)| point).unzip();
    for vertices in [100, 10_000] {
        let vertex = |step: u32| {
            let angle = std::f64::consts::TAU * f64::from(step) / f64::from(vertices);
            let radius = 0.4 + 0.07 * (9.0 * angle).sin() + 0.01 * (311.0 * angle).sin();
            [radius * angle.cos() - 73.5, radius * angle.sin() + 40.5]
        };
        let ring: Vec<_> = (0..vertices).map(vertex).collect();
        let with_geo = || {
            let tree = IntervalTreeMultiPolygon::new(&geo::Polygon::new(ring.clone().into(), Vec::new()).into());
            xs.iter().zip(&ys).filter(|&(&x, &y)| tree.contains(&geo::Coord { x, y })).count()
        };
        println!("{vertices} vertices: pointsieve has {} hits, geo {}", kernels::refine(&ring, &xs, &ys), with_geo());
        group.bench_function(format!("pointsieve/{vertices}"), |bencher| {
            bencher.iter(|| kernels::refine(&ring, &xs, &ys))
        });
        group.bench_function(format!("geo/{vertices}"), |bencher| bencher.iter(with_geo));
    }
}

/// It writes an index of 2 GB into the temporary folder.
fn plan(criterion: &mut Criterion) {
    let zip_sized = Region::BBox(BBox::new(-71.34, 42.46, -71.23, 42.54).unwrap());
    let store = std::cell::LazyCell::new(|| {
        let store = tempfile::tempdir().unwrap();
        kernels::write_synthetic_index(store.path(), 1024).unwrap();
        println!("planning reads {} bytes", kernels::plan(store.path(), &zip_sized, &Runtime::default()).unwrap());
        store
    });
    criterion.bench_function("plan/a million partitions", |bencher| {
        let store = store.path();
        let runtime = Runtime::default();
        bencher.iter(|| kernels::plan(store, &zip_sized, &runtime).unwrap())
    });
}

criterion_group!(all, keys, sort, csv, refine, plan);
criterion_main!(all);
