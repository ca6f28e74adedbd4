//! Finding room for the labels of a crowded plot.

/// The width and the height of a letter. The font of labels has one width for all.
pub(super) const LETTER: [f64; 2] = [6.7, 13.0];
/// Half the side of the square that a dot and its ring take.
const DOT: f64 = 8.0;
/// How far to the side of its dot a label may start, and by how many half lines it may move.
const REACHES: [f64; 8] = [11.0, 24.0, 40.0, 60.0, 85.0, 115.0, 150.0, 190.0];
const HALF_LINES: i32 = 24;
/// A leader is rather this much longer than cross another, or pass over a dot.
const DETOUR: f64 = 45.0;

type Point = [f64; 2];

/// Where a label goes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Label {
    /// The middle of the end that faces its dot.
    pub anchor: Point,
    pub is_left: bool,
    /// The line to its dot, unless it stands right beside that.
    pub leader: Option<[Point; 2]>,
}

/// A rectangle, by its least and its greatest corner.
#[derive(Clone, Copy, Debug)]
struct Area([Point; 2]);

impl Area {
    fn around([x, y]: Point) -> Self {
        Self([[x - DOT, y - DOT], [x + DOT, y + DOT]])
    }

    fn of(Label { anchor: [x, y], is_left, .. }: Label, letters: usize) -> Self {
        let width = letters as f64 * LETTER[0];
        let left = if is_left { x - width } else { x };
        Self([[left - 2.0, y - LETTER[1] / 2.0], [left + width + 2.0, y + LETTER[1] / 2.0]])
    }

    fn meets(self, Self([lo, hi]): Self) -> bool {
        (0..2).all(|k| self.0[0][k] < hi[k] && lo[k] < self.0[1][k])
    }

    fn contains(self, Self([lo, hi]): Self) -> bool {
        (0..2).all(|k| self.0[0][k] <= lo[k] && hi[k] <= self.0[1][k])
    }

    /// The box of the line must meet it, and the line must part its corners.
    fn is_crossed_by(self, line @ [a, b]: [Point; 2]) -> bool {
        let hull = Self([[0, 1].map(|k| a[k].min(b[k])), [0, 1].map(|k| a[k].max(b[k]))]);
        let [lo, hi] = self.0;
        let sides = [lo, hi, [lo[0], hi[1]], [hi[0], lo[1]]].map(|corner| side_of(line, corner));
        self.meets(hull) && sides.contains(&true) && sides.contains(&false)
    }
}

fn side_of([a, b]: [Point; 2], point: Point) -> bool {
    (b[0] - a[0]) * (point[1] - a[1]) > (b[1] - a[1]) * (point[0] - a[0])
}

fn cross(one: [Point; 2], other: [Point; 2]) -> bool {
    let parts = |line, [a, b]: [Point; 2]| side_of(line, a) != side_of(line, b);
    parts(one, other) && parts(other, one)
}

/// A plot with its dots, and the labels that it has so far.
pub(super) struct Layout {
    whole: Area,
    dots: Vec<Point>,
    labels: Vec<Area>,
    leaders: Vec<[Point; 2]>,
}

impl Layout {
    pub fn new([width, height]: Point, dots: Vec<Point>) -> Self {
        let whole = Area([[0.0, -DOT], [width, height + DOT]]);
        Self { whole, dots, labels: Vec::new(), leaders: Vec::new() }
    }

    /// Keeps labels off a rectangle.
    pub fn reserve(&mut self, corners: [Point; 2]) {
        self.labels.push(Area(corners));
    }

    /// The nearest place for the label of `dot` that covers no dot, label or leader, and whose own
    /// leader crosses no label. `None` if there is no room.
    pub fn place(&mut self, dot: Point, letters: usize, prefers_left: bool) -> Option<Label> {
        let mut best: Option<(f64, Label)> = None;
        for (distance, label) in candidates(dot, prefers_left) {
            if best.is_some_and(|(cost, _)| cost <= distance) {
                break;
            }
            if self.has_room(label, letters) {
                let cost = distance + DETOUR * self.crossings(dot, label) as f64;
                best = best.filter(|&(least, _)| least <= cost).or(Some((cost, label)));
            }
        }
        let (_, label) = best?;
        self.labels.push(Area::of(label, letters));
        self.leaders.extend(label.leader);
        Some(label)
    }

    fn has_room(&self, label: Label, letters: usize) -> bool {
        let area = Area::of(label, letters);
        let is_in_the_way = |other: &Area| {
            area.meets(*other) || label.leader.is_some_and(|line| other.is_crossed_by(line))
        };
        self.whole.contains(area)
            && !self.labels.iter().any(is_in_the_way)
            && !self.leaders.iter().any(|&line| area.is_crossed_by(line))
            && !self.dots.iter().any(|&dot| area.meets(Area::around(dot)))
    }

    fn crossings(&self, own: Point, label: Label) -> usize {
        let Some(line) = label.leader else { return 0 };
        let others = self.dots.iter().map(|&dot| Area::around(dot));
        others.filter(|dot| !dot.meets(Area::around(own)) && dot.is_crossed_by(line)).count()
            + self.leaders.iter().filter(|&&other| cross(line, other)).count()
    }
}

/// The places around a dot with their distances, the nearest first.
fn candidates(dot @ [x, y]: Point, prefers_left: bool) -> Vec<(f64, Label)> {
    let mut all = Vec::new();
    for (reach, step) in REACHES
        .into_iter()
        .flat_map(|reach| (-HALF_LINES..=HALF_LINES).map(move |step| (reach, step)))
    {
        for is_left in [prefers_left, !prefers_left] {
            let sign = if is_left { -1.0 } else { 1.0 };
            let rise = f64::from(step) * LETTER[1] / 2.0;
            let anchor = [x + sign * reach, y + rise];
            let is_beside = reach == REACHES[0] && step == 0;
            let leader = (!is_beside).then_some([dot, [anchor[0] - sign * 2.0, anchor[1]]]);
            // A steep leader would run along the other dots of the same width.
            if rise.abs() <= 2.0 * reach {
                all.push((reach.hypot(rise), Label { anchor, is_left, leader }));
            }
        }
    }
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_of_crowded_columns_cover_nothing() {
        let mut rng = fastrand::Rng::with_seed(5);
        let dot = |index: usize| [[200.0, 400.0, 600.0][index % 3], 100.0 + rng.f64() * 300.0];
        let dots = Vec::from_iter((0..60).map(dot));
        let mut layout = Layout::new([800.0, 500.0], dots.clone());
        let labels = Vec::from_iter(dots.iter().map(|&dot| layout.place(dot, 9, false).unwrap()));
        let areas = Vec::from_iter(labels.iter().map(|&label| Area::of(label, 9)));
        for (index, area) in areas.iter().enumerate() {
            assert!(!areas[..index].iter().any(|other| other.meets(*area)));
            assert!(!dots.iter().any(|&dot| area.meets(Area::around(dot))));
        }
        assert!(layout.place([400.0, 250.0], 200, false).is_none());
    }
}
