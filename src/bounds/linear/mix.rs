//! Choosing how to mix the forms of a clause into one objective. Any weights of 0 or more are sound.

use super::{NodeId, Plane, Relaxation};
use crate::number::enclosure::Interval;

/// The share of the earlier steps' direction that a step keeps.
const MOMENTUM: f64 = 0.5;
/// How far the weights move in a full step.
const STRIDE: f64 = 0.8;
/// The most planes that are blended into the first mix.
const MAX_BLENDS: usize = 8;

/// A weight for each form. They add up to about 1.
#[derive(Clone)]
pub(crate) struct Mix {
    weights: Vec<f64>,
    heading: Vec<f64>,
}

impl Mix {
    /// The best that the forms' own planes suggest. They show how the inputs cancel in a mix, but
    /// not how the errors and gaps do.
    pub fn of_planes(planes: &[Plane], sides: &[Interval]) -> Self {
        Self { weights: lowest_mix(planes, sides), heading: vec![0.0; planes.len()] }
    }

    pub(super) fn of_one() -> Self {
        Self { weights: vec![1.0], heading: vec![0.0] }
    }

    pub(super) fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The mix of these usable nodes, or the first of them if that would be too large to use.
    pub fn add_to(&self, relaxation: &mut Relaxation, forms: &[NodeId]) -> NodeId {
        let terms = forms.iter().zip(&self.weights).filter(|(_, weight)| **weight > 0.0);
        let terms: Vec<_> = terms.map(|(&form, &weight)| (form, Interval::point(weight))).collect();
        let mix = relaxation.affine(&terms, Interval::point(0.0));
        if relaxation.is_usable(mix) { mix } else { forms[0] }
    }

    /// Moves weight toward the forms whose `values` are lowest where the mix's bound peaks. Those
    /// values are the gradient of that bound, with its errors and gaps.
    pub fn descend(&mut self, values: impl Iterator<Item = f64>, step: f64) {
        let Self { weights, heading } = self;
        heading.iter_mut().zip(values).for_each(|(own, value)| *own = MOMENTUM * *own - value);
        // A form that has no weight, and would only lose some, takes no part.
        let mean: f64 = weights.iter().zip(&*heading).map(|(weight, own)| weight * own).sum();
        let movers: Vec<_> =
            (0..weights.len()).filter(|&k| weights[k] > 0.0 || heading[k] > mean).collect();
        let middle = movers.iter().map(|&k| heading[k]).sum::<f64>() / movers.len() as f64;
        let length = movers.iter().map(|&k| (heading[k] - middle).powi(2)).sum::<f64>().sqrt();
        if length.is_normal() {
            for k in movers {
                weights[k] = (weights[k] + STRIDE * step * (heading[k] - middle) / length).max(0.0);
            }
            let total: f64 = weights.iter().sum();
            weights.iter_mut().for_each(|weight| *weight /= total);
        }
    }
}

/// Weights for the planes whose mix has a low top over the box.
///
/// Starting from the lowest plane, it blends in whichever other one lowers the top most. Along a
/// blend the top is convex, and bends only where a slope changes its sign.
fn lowest_mix(planes: &[Plane], sides: &[Interval]) -> Vec<f64> {
    let tops = planes.iter().map(|plane| plane.top(sides)).enumerate();
    let Some((first, mut top)) = tops.min_by(|a, b| a.1.total_cmp(&b.1)) else { return Vec::new() };
    let mut weights = vec![0.0; planes.len()];
    weights[first] = 1.0;
    let (mut slopes, mut constant) = (planes[first].slopes.clone(), planes[first].constant);
    let mut bends = Vec::new();
    for _ in 0..planes.len().min(MAX_BLENDS) {
        let blend = |share: f64, ours: f64, theirs: f64| ours + share * (theirs - ours);
        let top_at = |plane: &Plane, share: f64| {
            let terms =
                slopes.iter().zip(&plane.slopes).zip(sides).map(|((&ours, &theirs), side)| {
                    let slope = blend(share, ours, theirs);
                    (slope * side.lo).max(slope * side.hi)
                });
            blend(share, constant, plane.constant) + terms.sum::<f64>()
        };
        let best = planes.iter().enumerate().filter_map(|(index, plane)| {
            let opposed =
                slopes.iter().zip(&plane.slopes).filter(|(ours, theirs)| *ours * *theirs < 0.0);
            bends.clear();
            bends.extend(opposed.map(|(ours, theirs)| ours / (ours - theirs)));
            bends.sort_by(f64::total_cmp);
            bends.dedup_by(|a, b| *a - *b < 1e-9);
            let mut shares = &bends[..];
            while shares.len() > 1 {
                let (left, right) = shares.split_at(shares.len() / 2);
                let falls = top_at(plane, right[0]) < top_at(plane, left[left.len() - 1]);
                shares = if falls { right } else { left };
            }
            shares.first().map(|&share| (top_at(plane, share), index, share))
        });
        let Some((lower, index, share)) =
            best.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 < top)
        else {
            break;
        };
        slopes
            .iter_mut()
            .zip(&planes[index].slopes)
            .for_each(|(ours, &theirs)| *ours = blend(share, *ours, theirs));
        weights.iter_mut().for_each(|weight| *weight *= 1.0 - share);
        weights[index] += share;
        (top, constant) = (lower, blend(share, constant, planes[index].constant));
    }
    weights
}
