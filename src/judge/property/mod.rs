//! Judging outputs against a VNN-LIB property.

mod margin;
#[cfg(test)]
mod tests;
mod view;

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, OnceLock};

pub(crate) use margin::Margin;
use margin::Ranges;

use super::{Findings, Ruling, UnsafeCase};
use crate::number::{Extent, Value};
use crate::question::grid::{BoxIndex, Grid, Side, Tile};
use crate::question::property::{Case, Comparison, Condition, Variable};

#[derive(Clone, Debug)]
pub(crate) struct PropertyJudge {
    /// What is unsafe in each of the grid's boxes.
    conditions: Vec<Condition>,
    /// The same in linear forms, each worked out when it is first needed.
    unsafe_cases: Vec<OnceLock<UnsafeCase>>,
    boxes: BoxIndex,
    /// The inputs that the conditions read, ascending. Those that only bound a box are not among them.
    pub inputs: Vec<usize>,
    /// The outputs that the conditions read, ascending.
    pub outputs: Vec<usize>,
}

/// The condition of a box that meets some tile.
#[derive(Clone, Copy)]
pub(crate) struct Applicable<'a> {
    pub unsafe_when: &'a Condition,
    /// Whether the box holds all of the tile.
    pub is_everywhere: bool,
}

impl Condition {
    /// Whether the numbers at one point meet it. An output that isn't finite is no violation as such
    /// here: only an infinity that is compared with a constant can make a comparison true.
    pub fn is_met(&self, inputs: &[Value], outputs: &[Value]) -> bool {
        let inputs = Vec::from_iter(inputs.iter().map(|&x| Side { lo: x, hi: x }));
        let extents = Vec::from_iter(outputs.iter().map(|&output| Extent::of(output)));
        let ranges = Ranges { inputs: &inputs, outputs: &extents };
        let mut truth = |comparison: &Comparison| {
            let is_threshold = comparison.simple.is_some() && comparison.terms.len() == 1;
            let mut is_clear = true;
            comparison.for_each_variable(|variable| {
                if let Variable::Output(k) = variable {
                    is_clear &= outputs[k].is_finite() || (is_threshold && !outputs[k].is_nan());
                }
            });
            is_clear.then(|| ranges.truth(comparison))?
        };
        self.truth(&mut truth) == Some(true)
    }
}

impl PropertyJudge {
    /// `cases` has the case of each of the grid's boxes.
    pub fn new(grid: &Grid, cases: &[Case]) -> Self {
        let conditions: Vec<_> = cases.iter().map(|case| case.unsafe_when.clone()).collect();
        let (mut seen, mut inputs, mut outputs) =
            (HashSet::new(), BTreeSet::new(), BTreeSet::new());
        for condition in &conditions {
            condition.for_each(&mut |comparison| {
                if seen.insert(Arc::as_ptr(comparison)) {
                    comparison.for_each_variable(|variable| match variable {
                        Variable::Input(k) => _ = inputs.insert(k),
                        Variable::Output(k) => _ = outputs.insert(k),
                    });
                }
            });
        }
        let [inputs, outputs] = [inputs, outputs].map(Vec::from_iter);
        Self {
            unsafe_cases: vec![OnceLock::new(); conditions.len()],
            conditions,
            boxes: BoxIndex::new(&grid.boxes),
            inputs,
            outputs,
        }
    }

    /// What is unsafe in the box `part`.
    pub fn condition(&self, part: usize) -> &Condition {
        &self.conditions[part]
    }

    /// The same in linear forms.
    pub fn unsafe_case(&self, part: usize) -> &UnsafeCase {
        self.unsafe_cases[part].get_or_init(|| UnsafeCase::of_condition(&self.conditions[part]))
    }

    /// The conditions that apply somewhere in `tile`. A point is unsafe where it meets any of them.
    pub fn applicable(&self, grid: &Grid, tile: &Tile) -> Vec<Applicable<'_>> {
        let applicable = |part: usize| Applicable {
            unsafe_when: &self.conditions[part],
            is_everywhere: grid.boxes[part].contains(tile),
        };
        self.meeting(tile).into_iter().map(applicable).collect()
    }

    /// Rules on all of `tile`, given the extent of each output. A single point is never open.
    pub fn rule(&self, applicable: &[Applicable], tile: &Tile, outputs: &[Extent]) -> Ruling {
        let read = || self.outputs.iter().map(|&k| outputs[k]);
        if !read().all(Extent::is_finite) {
            return if read().any(Extent::is_never_finite) {
                Ruling::AllFail
            } else {
                Ruling::Open
            };
        }
        let ranges = Ranges { inputs: &tile.sides, outputs };
        let mut truth = |comparison: &Comparison| ranges.truth(comparison);
        let mut ruling = Ruling::AllPass;
        for case in applicable {
            match case.unsafe_when.truth(&mut truth) {
                Some(false) => {}
                Some(true) if case.is_everywhere => return Ruling::AllFail,
                _ => ruling = Ruling::Open,
            }
        }
        ruling
    }

    /// Rules on all of `tile` from the extents of its outputs. `None` where they leave the ruling
    /// open, or where the tile may hold a deeper violation than any so far.
    pub fn screen(
        &self,
        grid: &Grid,
        tile: &Tile,
        outputs: &[Extent],
        findings: &Findings,
    ) -> Option<Ruling> {
        let applicable = self.applicable(grid, tile);
        match self.rule(&applicable, tile, outputs) {
            Ruling::Open => None,
            Ruling::AllFail if self.deeper(&applicable, tile, outputs, findings).is_some() => None,
            ruling => Some(ruling),
        }
    }

    pub fn judge_point(&self, grid: &Grid, point: &Tile, outputs: &[Value], found: &mut Findings) {
        let outputs: Vec<_> = outputs.iter().map(|&output| Extent::of(output)).collect();
        let applicable = self.applicable(grid, point);
        if self.rule(&applicable, point, &outputs) == Ruling::AllFail {
            found.fail_all(grid, point);
            if let Some(margin) = self.deeper(&applicable, point, &outputs, found) {
                found.offer_deepest(margin, point.first());
            }
        }
    }

    /// Cuts `tile` along the face of a box that holds only some of it. Of the faces across one
    /// axis it takes the middle one, so that each part meets about half of the boxes.
    pub fn cut_at_box(&self, grid: &Grid, tile: &Tile) -> Option<[Tile; 2]> {
        let mut partial = self.meeting(tile);
        partial.retain(|&part| !grid.boxes[part].contains(tile));
        (0..tile.sides.len()).take_while(|_| !partial.is_empty()).find_map(|k| {
            let faces = partial.iter().map(|&part| grid.boxes[part].sides[k]);
            let mut cuts: Vec<_> = faces
                .flat_map(|side| [(side.lo, true), (side.hi, false)])
                .filter_map(|(at, at_goes_up)| grid.axes[k].cut(tile.sides[k], at, at_goes_up))
                .collect();
            let middle = cuts.len().checked_sub(1)? / 2;
            Some(tile.split(k, *cuts.select_nth_unstable_by_key(middle, |[lower, _]| lower.hi).1))
        })
    }

    /// The boxes that meet `tile`. Those before its own hold none of its points.
    pub fn meeting(&self, tile: &Tile) -> Vec<usize> {
        let mut parts = Vec::new();
        self.boxes.find_meeting(tile, tile.part, &mut parts);
        parts
    }

    /// An upper bound on the margins in `tile`, which at one point is the margin itself. `None` if
    /// the bound shows that no point of the tile is deeper than the record, or if none is kept.
    fn deeper(
        &self,
        applicable: &[Applicable],
        tile: &Tile,
        outputs: &[Extent],
        findings: &Findings,
    ) -> Option<Margin> {
        let bar = findings.depth_to_reach(tile)?;
        let ceiling = if self.outputs.iter().all(|&k| outputs[k].is_finite()) {
            let ranges = Ranges { inputs: &tile.sides, outputs };
            let hopeful = applicable.iter().filter(|case| ranges.may_reach(case.unsafe_when, bar));
            hopeful.map(|case| ranges.ceiling(case.unsafe_when)).max()?
        } else {
            Margin::Infinity
        };
        findings.may_deepen(&ceiling, tile).then_some(ceiling)
    }
}
