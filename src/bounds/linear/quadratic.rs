//! Bounding all the products under an objective together.
//!
//! The rule of a product leaves out (a - p)(b - q), and the backward pass allows for each such
//! remainder alone. But the factors are nearly linear in the inputs, so the remainders add up to
//! nearly one quadratic form. Its terms can cancel, and where it is concave it costs nothing.
//!
//! Below, each input is middle + radius·v, with v from -1 to 1. All of it is rounded to nearest, and
//! is then raised by a multiple of ε times a `size` that is above every magnitude on the way.

use super::backward::UNDERFLOW;
use super::{NodeId, Plane, Relaxation, Rule, magnitude, middle_and_radius};
use crate::number::enclosure::Interval;

/// The work grows with the square of the inputs, and with more of them no box gets small enough.
pub(super) const MAX_INPUTS: usize = 16;
/// The halvings in the search for the least shift that makes a form concave.
const SHIFT_HALVINGS: usize = 5;
const ASCENT_SWEEPS: usize = 6;

/// A node that is the product of two others, neither of them constant.
#[derive(Clone, Copy, Debug)]
pub(super) struct Product {
    pub node: NodeId,
    pub factors: [NodeId; 2],
}

/// A box, as the middle and the radius of each side.
struct Frame(Vec<(f64, f64)>);

/// A factor less its anchor: offset + slopes·v, give or take `slack`.
struct Deviation {
    offset: f64,
    slopes: [f64; MAX_INPUTS],
    slack: f64,
    /// The largest magnitude of offset + slopes·v.
    reach: f64,
}

/// An upper bound on an objective: a plane, plus linear·v - |roots·v|².
struct Dome {
    plane: Plane,
    linear: Vec<f64>,
    /// A square matrix, by rows.
    roots: Vec<f64>,
    size: f64,
    roundings: usize,
}

impl Relaxation {
    pub fn has_products(&self) -> bool {
        !self.products.is_empty() && self.inputs <= MAX_INPUTS
    }

    /// Lowers the `planes` of the last pass around the point where the last of them peaks. They then
    /// hold only within `part` of the box.
    pub fn lower_over_products(&self, planes: &mut [Plane], part: &[Interval]) {
        if !self.has_products() {
            return;
        }
        let frame = Frame(part.iter().copied().map(middle_and_radius).collect());
        let deviations: Vec<_> =
            self.products.iter().map(|product| self.deviations(product, &frame)).collect();
        let mut peak = None;
        for (lane, plane) in planes.iter_mut().enumerate().rev() {
            let dome = self.dome(lane, plane.clone(), &deviations);
            let peak = peak.get_or_insert_with(|| dome.peak(&frame));
            let tangent = dome.tangent(peak, &frame);
            let is_lower = frame.height(&tangent, peak) < frame.height(plane, peak);
            if is_lower && tangent.constant.is_finite() {
                *plane = tangent;
            }
        }
    }

    /// The anchors p and q of a product, whose rule is qa + pb plus a constant.
    fn anchors(&self, product: &Product) -> [f64; 2] {
        match &self.nodes[product.node as usize].rule {
            Rule::Affine { terms, .. } => [1, 0].map(|k| self.terms[terms.start as usize + k].1),
            _ => unreachable!("only affine nodes are listed as products"),
        }
    }

    fn deviations(&self, product: &Product, frame: &Frame) -> [Deviation; 2] {
        let anchors = self.anchors(product);
        [0, 1].map(|k| self.deviation(product.factors[k], anchors[k], frame))
    }

    /// Takes the mean of the two planes that `node` lies between.
    fn deviation(&self, node: NodeId, anchor: f64, frame: &Frame) -> Deviation {
        let mut slopes = [0.0; MAX_INPUTS];
        let (middle, mut slack, mut size);
        if let Some([above, below]) = self.kept_planes(node) {
            let (mut highest, mut lowest) = (above[self.inputs], -below[self.inputs]);
            (slack, size) = (0.0, highest.abs() + lowest.abs());
            for (k, &(middle, radius)) in frame.0.iter().enumerate() {
                let (upper, lower) = (above[k], -below[k]);
                (highest, lowest) = (highest + upper * middle, lowest + lower * middle);
                slopes[k] = upper.midpoint(lower) * radius;
                slack += (upper - lower).abs() / 2.0 * radius;
                size += (upper.abs() + lower.abs()) * (middle.abs() + radius);
            }
            (middle, slack) = (highest.midpoint(lowest), slack + (highest - lowest).abs() / 2.0);
        } else if let Some(side) = frame.0.get(node as usize) {
            (middle, slopes[node as usize]) = *side;
            (slack, size) = (0.0, middle.abs());
        } else {
            (middle, slack) = middle_and_radius(self.range(node));
            size = magnitude(self.range(node));
        }
        let offset = middle - anchor;
        slack += (size + anchor.abs()) * (4 * self.inputs + 8) as f64 * f64::EPSILON + UNDERFLOW;
        let reach = slopes.iter().fold(offset.abs(), |reach, slope| reach + slope.abs());
        Deviation { offset, slopes, slack, reach }
    }

    /// Takes what the pass allowed for the products out of `plane`, and puts their form in its place.
    fn dome(&self, lane: usize, mut plane: Plane, deviations: &[[Deviation; 2]]) -> Dome {
        let n = self.inputs;
        let (mut linear, mut form) = (vec![0.0; n], vec![0.0; n * n]);
        let mut size = plane.constant.abs();
        for (product, [a, b]) in self.products.iter().zip(deviations) {
            let node = &self.nodes[product.node as usize];
            let weight = self.coefficients.get(product.node as usize).map_or(0.0, |all| all[lane]);
            let (Rule::Affine { constant, .. }, true) = (&node.rule, weight != 0.0) else {
                continue;
            };
            let [p, q] = self.anchors(product);
            let slack = a.slack * (b.reach + b.slack) + b.slack * a.reach;
            plane.constant += weight * (a.offset * b.offset - p * q - constant);
            plane.constant += weight.abs() * (slack - node.gap);
            size += weight.abs() * (node.size + (p * q).abs() + a.reach * b.reach + slack);
            for (i, row) in form.chunks_mut(n).enumerate() {
                linear[i] += weight * (a.offset * b.slopes[i] + b.offset * a.slopes[i]);
                let [of_a, of_b] = [a, b].map(|factor| weight / 2.0 * factor.slopes[i]);
                for (j, entry) in row.iter_mut().enumerate() {
                    *entry += of_a * b.slopes[j] + of_b * a.slopes[j];
                }
            }
        }

        // Whatever the roots are, v·form·v is v·rest·v - |roots·v|², and the rest is bounded entry
        // by entry. A square is at least 0, so on the diagonal only positive entries count.
        let roots = concave_roots(&form, n);
        for (i, row) in form.chunks(n).enumerate() {
            for (j, entry) in row.iter().enumerate() {
                let rest = roots.chunks(n).fold(*entry, |rest, root| rest + root[i] * root[j]);
                plane.constant += if i == j { (rest + rest.abs()) / 2.0 } else { rest.abs() };
            }
        }
        let reach = |root: &[f64]| root.iter().map(|entry| entry.abs()).sum::<f64>();
        size += 4.0 * roots.chunks(n).map(|root| reach(root).powi(2)).sum::<f64>();
        Dome { plane, linear, roots, size, roundings: 8 * (self.products.len() + n * n + 4) }
    }
}

impl Dome {
    /// About the highest point, by ascent along one input at a time.
    fn peak(&self, frame: &Frame) -> Vec<f64> {
        let n = self.linear.len();
        // `images` is roots·v.
        let (mut v, mut images) = (vec![0.0; n], vec![0.0; n]);
        for k in (0..n).cycle().take(ASCENT_SWEEPS * n) {
            let column = || self.roots[k..].iter().step_by(n);
            let pull: f64 = column().zip(&images).map(|(entry, image)| entry * image).sum();
            let rise = self.plane.slopes[k] * frame.0[k].1 + self.linear[k] - 2.0 * pull;
            let bend: f64 = column().map(|entry| entry * entry).sum();
            let next = (v[k] + rise / (2.0 * bend)).clamp(-1.0, 1.0);
            if !next.is_nan() {
                images.iter_mut().zip(column()).for_each(|(image, e)| *image += e * (next - v[k]));
                v[k] = next;
            }
        }
        v
    }

    /// The plane that touches it at `v`. For any w, -(root·v)² is at most w² - 2w·(root·v).
    fn tangent(self, v: &[f64], frame: &Frame) -> Plane {
        let Self { mut plane, mut linear, roots, mut size, roundings } = self;
        for root in roots.chunks(v.len()) {
            let w: f64 = root.iter().zip(v).map(|(entry, v)| entry * v).sum();
            plane.constant += w * w;
            linear.iter_mut().zip(root).for_each(|(slope, entry)| *slope -= 2.0 * w * entry);
        }
        for ((slope, per_v), &(middle, radius)) in plane.slopes.iter_mut().zip(linear).zip(&frame.0)
        {
            // On a side of one value, v can be taken to be 0.
            let more = if radius == 0.0 { 0.0 } else { per_v / radius };
            size += (slope.abs() + more.abs()) * (middle.abs() + radius);
            *slope += more;
            plane.constant -= more * middle;
        }
        plane.constant += size * roundings as f64 * f64::EPSILON + UNDERFLOW;
        plane
    }
}

impl Frame {
    fn height(&self, plane: &Plane, v: &[f64]) -> f64 {
        let at = self.0.iter().zip(v).map(|((middle, radius), v)| middle + radius * v);
        plane.constant + plane.slopes.iter().zip(at).map(|(slope, at)| slope * at).sum::<f64>()
    }
}

/// Rows R such that `form` + RᵀR is about diagonal, and small. Any rows would be sound.
///
/// That diagonal is a share of each row's magnitudes. All of them would always be enough.
fn concave_roots(form: &[f64], n: usize) -> Vec<f64> {
    let (mut best, mut trial) = (vec![0.0; n * n], vec![0.0; n * n]);
    if factorize(form, n, 0.0, &mut trial) {
        return trial;
    }
    let (mut too_little, mut enough) = (0.0f64, 1.0);
    for _ in 0..SHIFT_HALVINGS {
        let share = too_little.midpoint(enough);
        if factorize(form, n, share, &mut trial) {
            std::mem::swap(&mut best, &mut trial);
            enough = share;
        } else {
            too_little = share;
        }
    }
    if enough == 1.0 && !factorize(form, n, 1.0 + 1e-6, &mut best) {
        best.fill(0.0);
    }
    best
}

/// Cholesky's method on the shifted negative of `form`. False if that isn't positive definite.
fn factorize(form: &[f64], n: usize, share: f64, roots: &mut [f64]) -> bool {
    for (i, row) in form.chunks(n).enumerate() {
        let (earlier, rest) = roots.split_at_mut(i * n);
        let (root, magnitudes) = (&mut rest[..n], row.iter().map(|e| e.abs()).sum::<f64>());
        root.fill(0.0);
        if magnitudes == 0.0 {
            continue;
        }
        for j in i..n {
            root[j] = earlier.chunks(n).fold(-row[j], |left, other| left - other[i] * other[j]);
        }
        root[i] += share * magnitudes;
        if root[i].is_nan() || root[i] <= 0.0 {
            return false;
        }
        let pivot = root[i].sqrt();
        root[i..].iter_mut().for_each(|entry| *entry /= pivot);
    }
    true
}

#[cfg(test)]
mod tests {
    use super::{Dome, Frame, Plane};
    use crate::number::{Rational, Value};

    /// The dome is x/3, and a third is rounded down in `f64`.
    #[test]
    fn a_tangent_allows_for_its_own_rounding() {
        let plane = Plane { slopes: vec![0.0], constant: 0.0, highest: 1.0 };
        let dome = Dome { plane, linear: vec![1.0], roots: vec![0.0], size: 1.0, roundings: 8 };
        let Plane { slopes, constant, .. } = dome.tangent(&[1.0], &Frame(vec![(0.0, 3.0)]));
        let [slope, constant] = [slopes[0], constant].map(|n| Value::from(n).to_rational());
        assert!(slope * Rational::from(3) + constant >= Rational::ONE);
    }
}
