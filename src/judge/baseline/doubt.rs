//! Where a baseline is too unsure of its class for the network to be held to it.

use crate::judge::classes::{leader, sure_leader};
use crate::number::enclosure::Interval;
use crate::number::{Extent, Format, Mode, Rational, Real, Rounding, Value};

/// The margin of a claim about classes, which is above zero. All outputs here are finite.
#[derive(Clone, Debug)]
pub(crate) struct Doubt {
    pub rough: Interval,
    exact: Rational,
    /// With a threshold, the baseline is unsure just between these two, both left out.
    pub edges: Option<[Value; 2]>,
}

impl Doubt {
    pub(super) fn new(margin: &Real, threshold: Option<&Real>) -> Self {
        let exact = margin.to_rational();
        // No output lies between a number and its neighbours in the widest format.
        let edges = threshold.map(Real::to_rational).map(|threshold| {
            [(&threshold - &exact, Mode::Down), (&threshold + &exact, Mode::Up)]
                .map(|(edge, mode)| Rounding::new(Format::WIDEST, mode).round_rational(&edge))
        });
        Self { rough: Interval::of_rational(&exact), exact, edges }
    }

    /// Whether the baseline is unsure, with these `width` outputs. A threshold is for `output`.
    pub(super) fn excuses(
        &self,
        (output, width): (usize, usize),
        theirs: impl Fn(usize) -> Value,
    ) -> bool {
        match self.edges {
            Some([low, high]) => low < theirs(output) && theirs(output) < high,
            None => {
                let first = leader(width, &theirs);
                let mut others = (0..width).filter(|&k| k != first);
                others.any(|k| !self.is_clear_lead(theirs(first), theirs(k)))
            }
        }
    }

    /// Whether all outputs within these extents pass, or all fail, for classes by the largest output.
    pub(super) fn screen_leaders(&self, ours: &[Extent], theirs: &[Extent]) -> Option<bool> {
        let (width, class) = (theirs.len(), sure_leader(ours));
        let others = |own: usize| (0..width).filter(move |&k| k != own);
        let first = leader(width, |k| theirs[k].min);
        let second = others(first).map(|k| theirs[k].min).max()?;
        // An output leads by at most its upper end, less the highest lower end of the others. A point
        // fails only where one that isn't our class leads clearly.
        let may_lead = |k: usize| {
            self.is_clear_lead(theirs[k].max, if k == first { second } else { theirs[first].min })
        };
        if !(0..width).any(|k| class != Some(k) && may_lead(k)) {
            return Some(true);
        }
        let is_sure = others(first).all(|k| self.is_clear_lead(theirs[first].min, theirs[k].max));
        (is_sure && class? != first).then_some(false)
    }

    /// The same, for classes by the side of `threshold`.
    pub(super) fn screen_sides(
        &self,
        threshold: Value,
        ours: Extent,
        theirs: Extent,
    ) -> Option<bool> {
        let [low, high] = self.edges?;
        let fails = |[least, most]: [Value; 2], [lowest, highest]: [Value; 2]| {
            (most > threshold && lowest <= low) || (least <= threshold && highest >= high)
        };
        // With the ends swapped, it asks of all values what it otherwise asks of some.
        let some = fails([ours.min, ours.max], [theirs.min, theirs.max]);
        let all = fails([ours.max, ours.min], [theirs.max, theirs.min]);
        (some == all).then_some(!some)
    }

    /// Whether `high` - `low` is at least the margin, exactly.
    fn is_clear_lead(&self, high: Value, low: Value) -> bool {
        let lead = Interval::between(high, high) - Interval::between(low, low);
        let is_short = lead.hi < self.rough.lo;
        !is_short
            && (lead.lo > self.rough.hi || high.to_rational() - low.to_rational() >= self.exact)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Extents with whole ends, so that ties and leads of just the margin are common.
    fn extents<const N: usize>(rng: &mut fastrand::Rng) -> [Extent; N] {
        [(); N].map(|()| {
            let least = rng.i32(0..6);
            Extent::between(f64::from(least).into(), f64::from(least + rng.i32(0..3)).into())
        })
    }

    fn whole_points(extents: &[Extent]) -> Vec<Vec<f64>> {
        extents.iter().fold(vec![Vec::new()], |points, extent| {
            let values = || extent.min.to_f64() as i32..=extent.max.to_f64() as i32;
            let longer =
                |point: Vec<f64>| values().map(move |x| [&point[..], &[x.into()]].concat());
            points.into_iter().flat_map(longer).collect()
        })
    }

    /// `None` where some points pass and some fail.
    fn by_listing(
        [ours, theirs]: [&[Extent]; 2],
        passes: impl Fn(&[f64], &[f64]) -> bool,
    ) -> Option<bool> {
        let (ours, theirs) = (whole_points(ours), whole_points(theirs));
        let all = Vec::from_iter(ours.iter().flat_map(|a| theirs.iter().map(|b| passes(a, b))));
        all.iter().all(|&own| own == all[0]).then_some(all[0])
    }

    #[test]
    fn extents_are_screened_as_all_their_points_are_judged() {
        let (rng, mut counts) = (&mut fastrand::Rng::with_seed(0), [0; 2]);
        for _ in 0..2000 {
            let margin = [1.0, 1.5, 2.0][rng.usize(..3)];
            let real = Real::try_from(margin).unwrap();
            let [ours, theirs] = [extents::<3>(rng), extents(rng)];
            let truth = by_listing([&ours, &theirs], |a, b| {
                let mut sorted = b.to_vec();
                sorted.sort_by(f64::total_cmp);
                leader(3, |k| a[k]) == leader(3, |k| b[k]) || sorted[2] - sorted[1] < margin
            });
            let screened = Doubt::new(&real, None).screen_leaders(&ours, &theirs);
            assert!(screened == truth || (screened.is_none() && truth != Some(true)));
            screened.inspect(|&passes| counts[usize::from(passes)] += 1);

            let truth = by_listing([&ours[..1], &theirs[..1]], |a, b| {
                (a[0] > 3.0) == (b[0] > 3.0) || (b[0] - 3.0).abs() < margin
            });
            let doubt = Doubt::new(&real, Some(&3.into()));
            assert_eq!(doubt.screen_sides(3.0.into(), ours[0], theirs[0]), truth);
        }
        assert!(counts.iter().all(|&count| count > 100), "{counts:?}");
    }
}
