//! Finding the boxes that meet a tile without looking at them all: a tree of bounding boxes.

use std::ops::{Range, RangeInclusive};

use super::{Side, Tile};

/// A set of boxes, which are known by their `part`.
#[derive(Clone, Debug)]
pub(crate) struct BoxIndex {
    /// The smallest box that holds them all.
    hull: Tile,
    /// The least and the greatest of their parts.
    parts: RangeInclusive<usize>,
    /// `None` for a single box. The half with the least part comes first.
    halves: Option<Box<[BoxIndex; 2]>>,
}

impl BoxIndex {
    /// There must be at least one box.
    pub fn new(boxes: &[Tile]) -> Self {
        Self::of(&mut boxes.iter().collect::<Vec<_>>())
    }

    fn of(boxes: &mut [&Tile]) -> Self {
        let hull = boxes[1..].iter().fold(boxes[0].clone(), |hull, other| hull.join(other));
        if boxes.len() == 1 {
            return Self { parts: hull.part..=hull.part, hull, halves: None };
        }
        // Halving the boxes along the axis on which they overlap least keeps the halves apart.
        let overlap = |k: usize| {
            let whole = hull.sides[k];
            let widths: f64 = boxes.iter().map(|tile| tile.sides[k].relative_width(whole)).sum();
            if whole.lo == whole.hi { f64::INFINITY } else { widths / whole.relative_width(whole) }
        };
        let overlaps = (0..hull.sides.len()).map(|k| (k, overlap(k)));
        let k = overlaps.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(k, _)| k);
        let middle = boxes.len() / 2;
        boxes.select_nth_unstable_by_key(middle, |tile| {
            let Side { lo, hi } = tile.sides[k];
            (lo, hi, tile.part)
        });
        let (lower, upper) = boxes.split_at_mut(middle);
        let mut halves = [Self::of(lower), Self::of(upper)];
        halves.sort_by_key(|half| *half.parts.start());
        let last = *halves[0].parts.end().max(halves[1].parts.end());
        Self { hull, parts: *halves[0].parts.start()..=last, halves: Some(Box::new(halves)) }
    }

    /// Adds to `found` the boxes from number `first` on that meet `tile`.
    pub fn find_meeting(&self, tile: &Tile, first: usize, found: &mut Vec<usize>) {
        if *self.parts.end() >= first && self.hull.meets(tile) {
            match &self.halves {
                Some(halves) => halves.iter().for_each(|h| h.find_meeting(tile, first, found)),
                None => found.push(self.hull.part),
            }
        }
    }

    /// The first box in the range `among` that meets `tile`.
    pub fn first_meeting(&self, tile: &Tile, among: Range<usize>) -> Option<usize> {
        let is_among = *self.parts.start() < among.end && among.start <= *self.parts.end();
        if !is_among || !self.hull.meets(tile) {
            return None;
        }
        let Some([early, late]) = self.halves.as_deref() else { return Some(self.hull.part) };
        let found = early.first_meeting(tile, among.clone());
        late.first_meeting(tile, among.start..found.unwrap_or(among.end)).or(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_look_at_every_box_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in (1..60).chain([500]) {
            let mut draw = |part| {
                let side = |width| {
                    let lo = random.i32(-20..20);
                    let [lo, hi] = [lo, lo + random.i32(0..width)].map(|end| f64::from(end).into());
                    Side { lo, hi }
                };
                Tile { part, sides: [1, 12, 40].map(side).to_vec() }
            };
            let boxes: Vec<_> = (0..count).map(&mut draw).collect();
            let index = BoxIndex::new(&boxes);
            for first in 0..count {
                let tile = draw(0).join(&draw(0));
                let expected: Vec<_> = (first..count).filter(|&i| boxes[i].meets(&tile)).collect();
                let mut found = Vec::new();
                index.find_meeting(&tile, first, &mut found);
                found.sort_unstable();
                assert_eq!(found, expected);
                let among = first..first + 9;
                let earliest = expected.into_iter().find(|i| among.contains(i));
                assert_eq!(index.first_meeting(&tile, among), earliest);
            }
        }
    }
}
