//! The ground within a distance of a ring, a line or a point.

use std::sync::Arc;

use super::earth::{self, Ball};
use super::strip::{Stretch, StripTree};
use super::xyz_run::XyzRun;
use super::{Bounds, Distance, Lanes, Point, PointRun, Relation, lanes_of};

/// An edge is halved until it strays from straight by less than this share of the distance, or this many metres.
const RELATIVE_TOLERANCE: f64 = 1e-7;
const MIN_TOLERANCE: f64 = 1e-6;
/// Only a polygon that overshoots the world on purpose goes past this longitude, and halving must end.
const FARTHEST_LONGITUDE: f64 = 1080.0;

pub struct Band {
    chain: Arc<StripTree>,
    bounds: Bounds,
    metres: f64,
    /// A point is surely in the band with a chord up to `near`, and surely not with one beyond `far`.
    near: f64,
    far: f64,
}

impl Band {
    /// The band around at least one vertex: in two pieces if the antimeridian cuts it.
    pub fn around(vertices: &[Point], distance: Distance) -> impl Iterator<Item = Self> + use<> {
        let clamped = |&[x, y]: &Point| [x.clamp(-FARTHEST_LONGITUDE, FARTHEST_LONGITUDE), y.clamp(-90.0, 90.0)];
        let vertices = vertices.iter().map(clamped).collect::<Vec<_>>();
        let metres = distance.metres();
        let pieces = earth::surroundings(&Bounds::around(vertices.iter().copied()), metres);
        let near = earth::shortest_chord(metres);
        let far = earth::longest_chord(metres);
        let chain = Arc::new(StripTree::new(vertices));
        pieces.into_iter().map(move |bounds| Self { chain: chain.clone(), bounds, metres, near, far })
    }

    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// It may call a box crossed that is only close to being so.
    pub fn relate(&self, bounds: &Bounds) -> Relation {
        if bounds.is_empty() || !self.bounds.intersects(bounds) {
            return Relation::Outside;
        }
        self.relate_ball(&Ball::around(bounds))
    }

    fn relate_ball(&self, ball: &Ball) -> Relation {
        let whole = self.chain.whole();
        let mut relation = Relation::Outside;
        self.raise(&mut relation, ball, &whole, whole.segment.gap(ball.centre));
        relation
    }

    /// Moves `relation` towards `Inside`, as far as this stretch, at `gap` from the ball's centre, shows.
    fn raise(&self, relation: &mut Relation, ball: &Ball, stretch: &Stretch, gap: f64) {
        let least = gap - stretch.width;
        let most = gap + stretch.width;
        let can_raise = match relation {
            Relation::Outside => least - ball.radius <= self.far,
            Relation::Crossed => least + ball.radius <= self.near,
            Relation::Inside => false,
        };
        if !can_raise {
        } else if most + ball.radius <= self.near {
            *relation = Relation::Inside;
        } else if stretch.width <= self.tolerance().max(ball.radius / 8.0) {
            *relation = Relation::Crossed;
        } else {
            for (half, gap) in &self.nearer_first(stretch, ball) {
                self.raise(relation, ball, half, *gap);
            }
        }
    }

    fn tolerance(&self) -> f64 {
        MIN_TOLERANCE.max(RELATIVE_TOLERANCE * self.metres)
    }

    #[inline]
    fn nearer_first(&self, stretch: &Stretch, ball: &Ball) -> [(Stretch, f64); 2] {
        let [first, second] = self.chain.halves(stretch);
        let [first_gap, second_gap] = [&first, &second].map(|half| half.segment.gap(ball.centre));
        let first = (first, first_gap);
        let second = (second, second_gap);
        if first_gap <= second_gap { [first, second] } else { [second, first] }
    }

    /// Those of the `asked` points that are in the band. All asked must have a position.
    pub fn select(&self, run: &PointRun, asked: Lanes) -> Lanes {
        let asked = if self.bounds.covers(&run.bounds) { asked } else { asked & run.within(&self.bounds) };
        // A few points of a run may be far closer together than all of it.
        let bounds = match asked.count_ones() {
            0 => return 0,
            1..=8 => Bounds::around(lanes_of(asked).map(|lane| run.point(lane))),
            _ => run.bounds.intersection(self.bounds),
        };
        let ball = Ball::around(&bounds);
        match self.relate_ball(&ball) {
            Relation::Outside => 0,
            Relation::Inside => asked,
            Relation::Crossed => {
                let whole = self.chain.whole();
                let points_xyz = XyzRun::new(run);
                Sieve { band: self, run, points_xyz, ball }.held(&whole, whole.segment.gap(ball.centre), asked)
            }
        }
    }
}

/// Takes a run's points down the strip tree together.
struct Sieve<'a> {
    band: &'a Band,
    run: &'a PointRun<'a>,
    points_xyz: XyzRun,
    ball: Ball,
}

impl Sieve<'_> {
    /// Those of the `asked` points that are near enough to this stretch, at `gap` from the ball's centre.
    fn held(&self, stretch: &Stretch, gap: f64, asked: Lanes) -> Lanes {
        let Self { band, run, points_xyz, ball } = self;
        let near = band.near - stretch.width;
        let far = band.far + stretch.width;
        if asked == 0 || gap - ball.radius > far {
            return 0;
        }
        let is_fine = stretch.width <= band.tolerance() && stretch.is_within_one_edge();
        // Against a stretch far wider than the ball, the points would tell little that the ball has not.
        let [sure, possible] = match is_fine || stretch.width <= 4.0 * ball.radius || gap + ball.radius <= near {
            true => points_xyz.near(&stretch.segment, [near, far]).map(|lanes| lanes & asked),
            false => [0, asked],
        };
        if possible == sure {
            return sure;
        }
        if is_fine {
            // Half a world away, the nearest by chord is not always the nearest over the ground; then an end is.
            let is_held = |&lane: &usize| {
                let parts = [points_xyz.foot(&stretch.segment, lane), 0.0, 1.0];
                parts.iter().any(|&part| earth::geodesic(run.point(lane), stretch.point_at(part)) <= band.metres)
            };
            return lanes_of(possible & !sure).filter(is_held).fold(sure, |held, lane| held | 1 << lane);
        }
        let halves = band.nearer_first(stretch, ball);
        halves.iter().fold(sure, |held, (half, gap)| held | self.held(half, *gap, possible & !held))
    }
}
