//! Branches that go through a checkpoint after every round.

use fastrand::Rng;

use super::{Advance, Branches, Start, Work};
use crate::bounds::Shortened;
use crate::bounds::linear::tuning::{Problem, Thoroughness};
use crate::bounds::linear::{Mix, Relaxation, Tightening};
use crate::engine::reference::Machine;
use crate::model::{Activation, random};
use crate::number::enclosure::Interval;
use crate::number::{Extent, Format, Value};
use crate::program::Program;
use crate::sync::Crew;
use crate::watch::Watch;

const INPUTS: usize = 6;

fn program() -> Program {
    let widths = [INPUTS, 14, 1];
    let network =
        random::dense(&mut Rng::with_seed(2), Format::FP32.into(), &widths, Activation::Relu);
    Program::lower(&network, None).unwrap().0
}

/// The highest output at a corner of the cube from -1 to 1.
fn highest_corner(program: &Program) -> f64 {
    let mut machine = Machine::new(program);
    let at = |corner: u32| {
        machine
            .run_untraced(&[0, 1, 2, 3, 4, 5].map(|k| Value::ONE.with_sign(corner >> k & 1 == 1)));
        machine.outputs().next().unwrap().to_f64()
    };
    (0..1 << INPUTS).map(at).fold(f64::MIN, f64::max)
}

/// For one clause with this `name`: that the output is at least `bar` somewhere in that cube.
fn branches(program: &Program, (name, bar): (usize, f64), start: &Start, names: u64) -> Branches {
    let (sides, watch) = ([Interval { lo: -1.0, hi: 1.0 }; INPUTS], &Watch::default());
    let thoroughness = Thoroughness { crew: Crew::new(1).into(), halves: 0 };
    let relaxation = Relaxation::new(sides.into_iter(), Format::FP32, 0, watch).unwrap();
    let mut relaxation = relaxation.thorough(thoroughness);
    let loaded = [Extent::between(-Value::ONE, Value::ONE); INPUTS];
    let whole = Shortened::whole(&program.clone().into());
    let output = relaxation.add_program(&whole, &loaded, false, Tightening::Bending).unwrap().1[0];
    let form = relaxation.affine(&[(output, Interval::ONE)], Interval::point(-bar));
    let mix = Mix::of_planes(&relaxation.planes(&[form]), &sides);
    Branches::new(relaxation, vec![(name, Problem::new(&[form], mix))], start, names)
}

/// Takes one round, and gives what a checkpoint would keep, unless the tile is clear.
fn after_a_round(mut branches: Branches) -> Option<Start> {
    branches.start.budget = 1;
    let advance =
        branches.advance(&Crew::new(1), u64::MAX, &mut Work::default(), &Watch::default());
    let text = serde_json::to_string(&branches.saved()).unwrap();
    (!matches!(advance.unwrap(), Advance::Clear)).then(|| serde_json::from_str(&text).unwrap())
}

#[test]
fn saved_branches_lead_to_the_same_end() {
    let program = program();
    let rounds = |bar: f64| {
        let next = |start: &Start| after_a_round(branches(&program, (0, bar), start, 7));
        std::iter::successors(Some(Start::new(1)), next).take(20).count()
    };
    let reached = highest_corner(&program);
    assert_eq!(rounds(reached), 20);
    assert!((3..20).contains(&rounds(reached + 0.3)), "{}", rounds(reached + 0.3));
}

#[test]
fn saved_branches_say_nothing_of_other_programs_or_other_clauses() {
    let program = program();
    let mut done = branches(&program, (0, 1e3), &Start::new(1), 7);
    done.open.clear();
    let left = |clause, names| branches(&program, (clause, 0.0), &done.saved(), names).open.len();
    assert_eq!([left(0, 7), left(1, 7), left(0, 8)], [0, 1, 1]);
}
