use fastrand::Rng;

use super::oracle::{holds, with_neighbours};
use super::polygon::PointLocation::{Boundary, Inside, Outside};
use super::*;

/// Rings of every awkward kind: on a coarse grid (level edges, repeated vertices, self-crossings),
/// smooth and long, many and small, or tangled: a sharp star, a slanted comb, and many slanted slivers.
fn random_rings(rng: &mut Rng) -> Vec<Vec<Point>> {
    let star = |rng: &mut Rng, [x, y]: Point, radius: f64, vertices: usize| {
        let vertex = |step: usize| {
            let (sin, cos) = (step as f64 / vertices as f64 * std::f64::consts::TAU).sin_cos();
            let reach = radius * (0.8 + 0.2 * rng.f64());
            [x + reach * cos, y + reach * sin]
        };
        (0..vertices).map(vertex).collect::<Vec<_>>()
    };
    let spike = |step: usize| {
        let (sin, cos) = (step as f64 / 700.0 * std::f64::consts::TAU).sin_cos();
        [cos, sin].map(|part| part * [0.04, 0.4][step % 2])
    };
    let slanted = |place: usize, end: usize| [place as f64 / 4096.0 + [-0.25, 0.25][end], [0.25, -0.25][end]];
    match rng.u8(0..9) / 2 {
        3 if rng.bool() => vec![(0..700).map(spike).collect()],
        3 => vec![(0..rng.usize(520..900)).map(|step| slanted(step.div_ceil(2), step / 2 % 2)).collect()],
        4 => (0..40).map(|ring| vec![slanted(2 * ring, 0), slanted(2 * ring, 1), slanted(2 * ring + 1, 1)]).collect(),
        0 => (0..rng.usize(1..4)).map(|_| (0..rng.usize(1..30)).map(|_| on_grid(rng)).collect()).collect(),
        1 => [(0.4, rng.usize(3..900)), (0.1, 7)].map(|(radius, n)| star(rng, [0.01, 0.02], radius, n)).into(),
        _ => [(); 60].map(|()| (on_grid(rng), rng.f64() / 5.0)).map(|(at, radius)| star(rng, at, radius, 5)).into(),
    }
}

fn on_grid(rng: &mut Rng) -> Point {
    [0; 2].map(|_| f64::from(rng.i8(-4..=4)) * 0.1 * if rng.bool() { 1.0 } else { -1.0 })
}

fn awkward_points(rings: &[Vec<Point>], rng: &mut Rng) -> Vec<Point> {
    let mut points = Vec::new();
    for _ in 0..12 {
        let ring = &rings[rng.usize(..rings.len())];
        let at = rng.usize(..ring.len());
        let a = ring[at];
        let b = ring[(at + 1) % ring.len()];
        let share = rng.f64();
        points.extend(with_neighbours(a));
        points.extend(with_neighbours([0, 1].map(|axis| a[axis] + share * (b[axis] - a[axis]))));
        let spread = 10f64.powi(-rng.i32(0..4));
        points.extend((0..rng.usize(..90)).map(|_| a.map(|value| value + (rng.f64() - 0.5) * spread)));
        points.extend([on_grid(rng), [f64::NAN; 2]]);
    }
    points
}

#[test]
fn every_instruction_set_selects_what_brute_force_does() {
    let mut held = 0;
    let mut scratch = Scratch::default();
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let rings = random_rings(rng);
        let polygon = Polygon::from_rings(rings.clone());
        for points in awkward_points(&rings, rng).chunks(if seed % 2 == 0 { RUN } else { rng.usize(1..RUN) }) {
            let (xs, ys): (Vec<_>, Vec<_>) = points.iter().map(|&[x, y]| (x, y)).unzip();
            let expected = (0..).zip(points).fold(0, |lanes, (lane, &p)| lanes | u64::from(holds(&rings, p)) << lane);
            held += expected.count_ones();
            for isa in Isa::available() {
                let run = PointRun::new(isa, &xs, &ys);
                let asked = run.within(&Bounds::WORLD) & if rng.bool() { Lanes::MAX } else { rng.u64(..) };
                assert_eq!(polygon.select(&run, asked, &mut scratch), expected & asked, "seed {seed}, {isa:?}");
            }
        }
    }
    assert!(held > 50_000, "only {held} points were inside");
}

#[test]
fn a_box_is_called_inside_or_outside_only_if_all_its_points_are() {
    let mut settled = [0, 0];
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let rings = random_rings(rng);
        let polygon = Polygon::from_rings(rings.clone());
        let mut points = awkward_points(&rings, rng);
        points.retain(|point| !point[0].is_nan());
        for few in points.chunks(3) {
            let bounds = Bounds::around(few.iter().copied());
            let inside = match polygon.relate(&bounds) {
                Relation::Crossed => continue,
                relation => relation == Relation::Inside,
            };
            settled[usize::from(inside)] += 1;
            for &point in points.iter().filter(|&&point| bounds.contains(point)) {
                assert_eq!(holds(&rings, point), inside, "seed {seed}, {bounds:?}, {point:?}");
            }
        }
    }
    assert!(settled.iter().all(|&boxes| boxes > 3000), "{settled:?}");
}

#[test]
fn a_box_beside_a_long_diagonal_is_settled_by_shape() {
    let triangle = Polygon::from_rings([[[0.0, 0.0], [10.0, 0.0], [0.0, 10.0]]]);
    assert_eq!(triangle.relate(&Bounds::new(1.0, 1.0, 4.0, 4.0)), Relation::Inside);
    assert_eq!(triangle.relate(&Bounds::new(6.0, 6.0, 9.0, 9.0)), Relation::Outside);
    assert_eq!(triangle.relate(&Bounds::new(5.0, 5.0, 9.0, 9.0)), Relation::Crossed);
    let places = [[1.0, 1.0], [5.0, 5.0], [-0.0, 3.0], [5.0, 5.0f64.next_up()]].map(|point| triangle.locate(point));
    assert_eq!(places, [Inside, Boundary, Boundary, Outside]);
}

#[test]
fn flat_rings_are_nested_by_place_in_any_order_and_winding() {
    let square = |low: f64, high: f64| vec![[low, low], [low, high], [high, high], [high, low]];
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let mut rings = vec![square(0.0, 10.0), square(2.0, 8.0), square(4.0, 6.0), square(20.0, 21.0)];
        rings.iter_mut().filter(|_| rng.bool()).for_each(|ring| ring.reverse());
        rng.shuffle(&mut rings);
        let polygons = nest_rings(rings);
        assert_eq!(polygons.iter().map(|polygon| polygon.rings().count()).collect::<Vec<_>>(), [3, 1]);
    }
    assert_eq!(nest_rings(vec![square(0.0, 10.0), square(5.0, 12.0)]).len(), 2, "shells that overlap stay apart");
}

#[test]
fn a_point_among_long_slanted_edges_takes_little_effort() {
    let effort = |edges: usize| {
        let spike = |step: usize| {
            let (sin, cos) = ((step % edges) as f64 / edges as f64 * std::f64::consts::TAU).sin_cos();
            [cos, sin].map(|part| part * [0.5, 5.0][step % 2])
        };
        let ring: Vec<_> = (0..=edges).map(spike).collect();
        edges::EdgeIndex::new(&ring, std::iter::once(0..ring.len())).effort_at(&ring, [1.0, 1.3])
    };
    assert!(effort(100_000) < 3 * effort(1_000), "{} and {}", effort(1_000), effort(100_000));
}
