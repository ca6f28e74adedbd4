//! Filling in a plot's spots from the tiles of a sweep, as they are judged, so that none runs twice.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::spot::Spot;
use crate::error::Result;
use crate::judge::{Effort, Records, Ruling, View};
use crate::plan::Both;
use crate::question::grid::{Side, Tile};
use crate::search::context::{Context, Sink};
use crate::sync::lock;

/// The spots of a plot whose slice is the whole grid.
pub(crate) struct Canvas {
    strips: Vec<(usize, Vec<Side>)>,
    /// Each spot so far, with its worst errors. `None` once it needs a sweep of its own.
    spots: Vec<Mutex<Option<(Spot, Records)>>>,
    /// The points that were painted, modulo 2^64.
    points: AtomicU64,
}

impl Canvas {
    pub fn new(strips: Vec<(usize, Vec<Side>)>) -> Self {
        let count = strips.iter().map(|(_, strips)| strips.len()).product();
        let blank = |_| Mutex::new(Some((Spot::default(), Records::keeping(1))));
        Self { strips, spots: (0..count).map(blank).collect(), points: 0.into() }
    }

    /// The spots that are known, with the last input changing fastest. None are unless all `points` of the grid were
    /// painted, which a run that resumes a checkpoint doesn't do.
    pub fn spots(&self, points: u128) -> Vec<Option<Spot>> {
        let is_whole = u128::from(self.points.load(Relaxed)) == points;
        let known =
            |spot: &Mutex<Option<_>>| lock(spot).as_ref().filter(|_| is_whole).map(finished);
        self.spots.iter().map(known).collect()
    }

    /// Each spot that `tile` meets, with the part of the tile that is in it.
    fn parts(&self, tile: &Tile) -> Vec<(usize, Tile)> {
        let mut parts = vec![(0, tile.clone())];
        for (input, strips) in &self.strips {
            let Side { lo, hi } = tile.sides[*input];
            let met: Range<_> = strips.partition_point(|strip| strip.hi < lo)
                ..strips.partition_point(|strip| strip.lo <= hi);
            let cut = |(index, part): &(usize, Tile), k: usize| {
                let side = Side { lo: lo.max(strips[k].lo), hi: hi.min(strips[k].hi) };
                (index * strips.len() + k, part.with_side(*input, side))
            };
            parts = parts.iter().flat_map(|part| met.clone().map(move |k| cut(part, k))).collect();
        }
        parts
    }
}

impl Sink for Canvas {
    fn take(&self, context: &Context, views: &Both<View>, non_finite: u128) -> Result<()> {
        let (tile, points) = (views.tested.tile, context.plan.grid.len(views.tested.tile));
        let parts = self.parts(tile);
        // A count doesn't say in which of several spots the points are.
        let is_placed = non_finite == 0 || non_finite == points || parts.len() == 1;
        for (index, part) in parts {
            let mut state = lock(&self.spots[index]);
            let Some((spot, records)) = state.as_mut().filter(|_| is_placed) else {
                *state = None;
                continue;
            };
            spot.non_finite |= non_finite > 0;
            if !judge_part(context, views, &part, spot, records)? {
                *state = None;
            }
        }
        self.points.fetch_add(points as u64, Relaxed);
        Ok(())
    }
}

fn finished((spot, records): &(Spot, Records)) -> Spot {
    let worst = records.worst.each_ref().map(|record| Some(record.as_ref()?.value));
    Spot { worst, ..spot.clone() }
}

/// Adds a part of a tile to its spot. Returns false if that took too long.
fn judge_part(
    Context { plan, watch, .. }: &Context,
    views: &Both<View>,
    part: &Tile,
    spot: &mut Spot,
    records: &mut Records,
) -> Result<bool> {
    let values = views.as_ref().map(|view| view.values_on(part));
    let views = views.as_ref().zip(values.as_ref()).map(|(view, values)| view.on(part, values));
    let extents = views.as_ref().map(|view| {
        let rows = view.values.len() / view.width;
        Vec::from_iter((0..view.width).map(|k| view.values.extent(k, view.width, rows)))
    });
    let mut findings = records.findings();
    let ruling = plan.screen(part, extents.as_ref().map(Vec::as_slice), &findings);
    if ruling.is_none() && !plan.judge(&views, &mut findings, &mut Effort::new(watch))? {
        return Ok(false);
    }
    let found = Spot {
        has_points: true,
        violated: findings.violations > 0 || ruling == Some(Ruling::AllFail),
        undecided: findings.undecided > 0,
        extents: extents.tested,
        ..Spot::default()
    };
    *spot = std::mem::take(spot).join(&found);
    records.merge(findings.records);
    Ok(true)
}
