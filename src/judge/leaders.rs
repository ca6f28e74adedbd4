//! What it takes for a network and its baseline to choose different classes, however many there are.

use std::collections::HashMap;

use super::classes::leader;
use super::{Form, Signal, UnsafeCase};
use crate::number::enclosure::Interval;

/// With more pairs of classes than this, each network is bounded alone.
const MAX_PAIRS: usize = 256;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Leaders {
    pub width: usize,
    /// What the baseline's class must lead by.
    pub margin: Interval,
}

/// The network, or its baseline.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Chooser {
    Tested,
    Baseline,
}

impl Chooser {
    pub const BOTH: [Self; 2] = [Self::Tested, Self::Baseline];

    fn score(self, class: usize) -> Signal {
        match self {
            Self::Tested => Signal::Output(class),
            Self::Baseline => Signal::Baseline(class),
        }
    }
}

impl Leaders {
    /// At least zero at a violation where `chooser` has the `class`, for any `other` one.
    pub fn lead(&self, chooser: Chooser, class: usize, other: usize) -> Form {
        let form = Form::difference(chooser.score(class), chooser.score(other));
        if chooser == Chooser::Baseline { Form { constant: -self.margin, ..form } } else { form }
    }

    /// The unsafe case where each network has the `usual` class or one of its `rivals`, and a name for
    /// each clause. A name stands for the same violations whatever the rivals and the usual class are.
    ///
    /// One network at least must leave the usual class. Each clause says so, and thus is no harder to
    /// rule out than it is to prove that network robust.
    pub fn around(&self, usual: usize, rivals: &[Vec<usize>; 2]) -> (UnsafeCase, Vec<usize>) {
        let (mut case, mut names, mut places) = (UnsafeCase::default(), Vec::new(), HashMap::new());
        let mut add = |name: usize, leads: &[(Chooser, usize, usize)]| {
            let mut clause = Vec::new();
            for &lead @ (chooser, class, other) in leads.iter().filter(|lead| lead.1 != lead.2) {
                let place = *places.entry(lead).or_insert_with(|| {
                    case.forms.push(self.lead(chooser, class, other));
                    case.forms.len() - 1
                });
                clause.extend(Some(place).filter(|place| !clause.contains(place)));
            }
            case.clauses.push(clause);
            names.push(name);
        };
        let ([ours, theirs], width) = (Chooser::BOTH, self.width);
        if (rivals[0].len() + 1) * (rivals[1].len() + 1) > MAX_PAIRS {
            for (kind, (chooser, rivals)) in (1..).zip(Chooser::BOTH.into_iter().zip(rivals)) {
                let name = |rival: usize| (kind * width + rival) * width + usual;
                rivals.iter().for_each(|&rival| add(name(rival), &[(chooser, rival, usual)]));
            }
        } else {
            let classes = |k: usize| rivals[k].iter().copied().chain([usual]);
            for (i, j) in
                classes(0).flat_map(|i| classes(1).map(move |j| (i, j))).filter(|(i, j)| i != j)
            {
                add(
                    i * width + j,
                    &[(ours, i, j), (theirs, j, i), (ours, i, usual), (theirs, j, usual)],
                );
            }
        }
        (case, names)
    }

    /// How deep a point lies in the unsafe case, roughly.
    pub(super) fn depth(&self, signal: impl Fn(Signal) -> f64) -> f64 {
        // Each one's first two classes, with how far they are ahead of all others.
        let [ours, theirs] = Chooser::BOTH.map(|chooser| {
            let score = |class: usize| signal(chooser.score(class));
            let first = leader(self.width, score);
            let second =
                leader(self.width, |k| if k == first { f64::NEG_INFINITY } else { score(k) });
            let lead = score(first) - score(second);
            [(first, lead), (second, -lead)]
        });
        let pairs =
            ours.into_iter().flat_map(|a| theirs.map(|b| (a, b))).filter(|(a, b)| a.0 != b.0);
        pairs.map(|(a, b)| a.1.min(b.1 - self.margin.lo)).fold(f64::NEG_INFINITY, f64::max)
    }

    /// The forms for a change to the rival at this `share` of the way from the nearest at a point.
    pub(super) fn clause_by_nearness(
        &self,
        share: f64,
        signal: impl Fn(Signal) -> f64,
    ) -> Vec<Form> {
        let mut classes = Vec::from_iter(0..self.width);
        classes.sort_by(|&a, &b| signal(Signal::Output(b)).total_cmp(&signal(Signal::Output(a))));
        let (usual, rival) = (classes[0], classes[1 + (share * (self.width - 1) as f64) as usize]);
        vec![self.lead(Chooser::Tested, rival, usual), self.lead(Chooser::Baseline, usual, rival)]
    }
}
