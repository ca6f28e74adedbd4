//! Judging outputs against a VNN-LIB property.

use super::{Effort, Findings, Ruling, View};
use crate::number::{Extent, Format, Mode, Rounding, Value};
use crate::question::grid::{Grid, Tile};
use crate::question::property::{Case, Condition, Operand};

/// A block of at most this many points is looked at point by point.
const SCANNED_POINTS: u128 = 256;

#[derive(Clone, Debug)]
pub(crate) struct PropertyJudge {
    /// The unsafe condition of each of the grid's boxes.
    tests: Vec<Test>,
    /// For each box, itself and the later ones that it meets. Earlier ones hold none of its points.
    neighbours: Vec<Vec<usize>>,
    /// The outputs that the property reads.
    watched: Vec<usize>,
}

/// A condition whose constants are values.
#[derive(Clone, Debug)]
enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    Below { left: Term, right: Term, strict: bool },
}

#[derive(Clone, Copy, Debug)]
enum Term {
    Output(usize),
    Constant(Value),
}

impl PropertyJudge {
    /// `cases` has the case of each of the grid's boxes.
    pub fn new(grid: &Grid, cases: &[&Case]) -> Self {
        let mut watched = Vec::new();
        let tests = cases.iter().map(|case| Test::new(&case.unsafe_when, &mut watched)).collect();
        watched.sort_unstable();
        watched.dedup();
        let meeting = |own: &Tile| {
            grid.boxes[own.part..]
                .iter()
                .filter(|later| later.meets(own))
                .map(|later| later.part)
                .collect()
        };
        Self { tests, neighbours: grid.boxes.iter().map(meeting).collect(), watched }
    }

    /// Rules on all of `tile`, given the extent of each output. A single point is never open.
    pub fn rule(&self, grid: &Grid, tile: &Tile, outputs: &[Extent]) -> Ruling {
        let watched = || self.watched.iter().map(|&k| outputs[k]);
        if watched().any(Extent::is_never_finite) {
            return Ruling::AllFail;
        }
        if !watched().all(Extent::is_finite) {
            return Ruling::Open;
        }
        let mut ruling = Ruling::AllPass;
        for &part in self.neighbours[tile.part].iter().filter(|&&part| grid.boxes[part].meets(tile))
        {
            match self.tests[part].truth(outputs) {
                Some(false) => {}
                Some(true) if grid.boxes[part].contains(tile) => return Ruling::AllFail,
                _ => ruling = Ruling::Open,
            }
        }
        ruling
    }

    /// Returns false if the effort ran out first. The counts in `findings` are then void.
    pub fn judge(&self, view: &View, findings: &mut Findings, effort: &mut Effort) -> bool {
        let grid = view.grid;
        let mut outputs = vec![Extent::empty(); view.width];
        let mut blocks = vec![view.tile.clone()];
        while let Some(block) = blocks.pop() {
            effort.spend(1);
            self.watched.iter().for_each(|&k| outputs[k] = view.extent(&block, k));
            match self.rule(grid, &block, &outputs) {
                Ruling::AllPass => {}
                Ruling::AllFail => findings.fail_all(grid, &block),
                Ruling::Open if effort.is_spent() => return false,
                Ruling::Open => match self.cut(view, &block) {
                    Some([lower, upper]) => blocks.extend([upper, lower]),
                    None if grid.len(&block) > SCANNED_POINTS => return false,
                    None => self.scan(view, &block, &mut outputs, findings),
                },
            }
        }
        true
    }

    /// Cuts along the face of a box that holds only some of the points, or else halves the outputs.
    fn cut(&self, view: &View, block: &Tile) -> Option<[Tile; 2]> {
        let grid = view.grid;
        let halves = || {
            let short = grid.len(block) <= SCANNED_POINTS;
            grid.halve(block, grid.longest_axis(block, |k| view.varies(k) && !short)?)
        };
        self.cut_at_box(grid, block).or_else(halves)
    }

    pub fn cut_at_box(&self, grid: &Grid, tile: &Tile) -> Option<[Tile; 2]> {
        let boxes = self.neighbours[tile.part].iter().map(|&part| &grid.boxes[part]);
        let mut faces = boxes
            .filter(|other| other.meets(tile))
            .flat_map(|other| other.sides.iter().enumerate());
        faces.find_map(|(k, face)| {
            let cut = |at, at_goes_up| grid.axes[k].cut(tile.sides[k], at, at_goes_up);
            Some(tile.split(k, cut(face.lo, true).or_else(|| cut(face.hi, false))?))
        })
    }

    /// Every box holds all of `block` or none of it, so only the outputs differ between points.
    fn scan(&self, view: &View, block: &Tile, outputs: &mut [Extent], findings: &mut Findings) {
        let mut wants_violations = findings.wants_violations(block);
        for (index, offset) in view.offsets(block).into_iter().enumerate() {
            self.watched.iter().for_each(|&k| outputs[k] = Extent::of(view.values.get(offset + k)));
            if self.rule(view.grid, block, outputs) == Ruling::AllFail {
                findings.violations += 1;
                wants_violations = wants_violations
                    && findings.keep_violation(view.grid.place(block, index as u128));
            }
        }
    }
}

impl Test {
    fn new(condition: &Condition, watched: &mut Vec<usize>) -> Self {
        let mut each =
            |parts: &[Condition]| parts.iter().map(|part| Self::new(part, watched)).collect();
        let (left, right, strict) = match condition {
            Condition::All(parts) => return Self::All(each(parts)),
            Condition::Any(parts) => return Self::Any(each(parts)),
            Condition::Below { left, right, strict } => (left, right, *strict),
        };
        if let (Operand::Constant(a), Operand::Constant(b)) = (left, right) {
            return if a < b || (a == b && !strict) {
                Self::All(Vec::new())
            } else {
                Self::Any(Vec::new())
            };
        }
        // No output lies strictly between a constant and its neighbours in the widest format, so
        // the right neighbour compares with every output as the constant does.
        let mut term = |operand: &Operand, up: bool| match operand {
            Operand::Output(k) => {
                watched.push(*k);
                Term::Output(*k)
            }
            Operand::Constant(number) => Term::Constant(
                Rounding::new(Format::WIDEST, if up { Mode::Up } else { Mode::Down })
                    .round_real(number),
            ),
        };
        Self::Below { left: term(left, !strict), right: term(right, strict), strict }
    }

    /// Whether it holds for all finite outputs in these extents, or for none.
    fn truth(&self, outputs: &[Extent]) -> Option<bool> {
        let decided_by = |parts: &[Self], decisive: bool| {
            let mut truth = Some(!decisive);
            for part in parts {
                match part.truth(outputs) {
                    Some(value) if value == decisive => return Some(decisive),
                    Some(_) => {}
                    None => truth = None,
                }
            }
            truth
        };
        match self {
            Self::All(parts) => decided_by(parts, false),
            Self::Any(parts) => decided_by(parts, true),
            Self::Below { left, right, strict } => {
                let [left, right] = [left, right].map(|term| match *term {
                    Term::Output(k) => outputs[k],
                    Term::Constant(value) => Extent::of(value),
                });
                let below = |a: Value, b: Value| a < b || (a == b && !strict);
                if below(left.max, right.min) {
                    Some(true)
                } else {
                    (!below(left.min, right.max)).then_some(false)
                }
            }
        }
    }
}
