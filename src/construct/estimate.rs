//! Estimating the number of cells, by following a weighted sample of the tiles down to them.

use super::cells::Fitter;
use crate::error::Result;
use crate::judge::Admissible;
use crate::question::grid::Tile;

/// Estimates stop here.
pub(super) const MAX_ESTIMATE: f64 = 1e30;
const SAMPLE: usize = 256;
/// Enough to tell the order of magnitude, once the request is sure to be refused.
const SMALL_SAMPLE: usize = 16;
/// With more, tiles are so large that the sample is always small.
const MANY_INPUTS: usize = 4096;

/// A tile that no constant serves.
struct Sample {
    tile: Tile,
    /// How many tiles it stands for.
    weight: f64,
    /// A guess at the cells in it. Only the variance of the estimate depends on this.
    guess: f64,
}

impl Fitter<'_> {
    /// Roughly the parameters of the network, in a time that grows only with their logarithm.
    pub fn estimate(&self) -> Result<f64> {
        let (whole, per_cell) = (self.grid.boxes[0].clone(), self.cell_parameters());
        if !self.serve(&whole)?.is_empty() {
            return Ok(per_cell);
        }
        let mut open = vec![Sample { tile: whole, weight: 1.0, guess: 1.0 }];
        let (mut cells, mut phase) = (0.0, 0.0);
        while !open.is_empty() {
            for sample in std::mem::take(&mut open) {
                cells += self.descend(&sample, &mut open)?;
            }
            let least = (cells + open.iter().map(|sample| sample.weight).sum::<f64>()) * per_cell;
            if least >= MAX_ESTIMATE {
                return Ok(MAX_ESTIMATE);
            }
            let is_small = self.is_hopeless(least / 4.0) || self.grid.axes.len() > MANY_INPUTS;
            while open.len() > if is_small { SMALL_SAMPLE } else { SAMPLE } {
                open = thin(open, &mut phase);
            }
        }
        Ok(cells * per_cell)
    }

    /// Halves a sample. Returns the cells that this settles, and adds what is left to `open`.
    fn descend(&self, sample: &Sample, open: &mut Vec<Sample>) -> Result<f64> {
        let (halves, mut served) = (self.halve(&sample.tile)?, Vec::new());
        for tile in &halves {
            match self.serve(tile)? {
                serving if serving.is_empty() => open.push(Sample {
                    tile: tile.clone(),
                    weight: sample.weight,
                    guess: self.guess(tile, serving),
                }),
                serving => served.push(serving.spread),
            }
        }
        if self.varying(&sample.tile).len() > 1 {
            return Ok(sample.weight * served.len() as f64);
        }
        // On a line, cells run on across the cuts, and each spans about 2ε of the target.
        let below = self.at_corner(&halves[0], |_, side| side.hi)?;
        let above = self.at_corner(&halves[1], |_, side| side.lo)?;
        let cells = match served[..] {
            _ if below.and(above).is_empty() => 1.0,
            [lower, upper] => f64::midpoint(lower, upper).clamp(1.0, 2.0),
            _ => 0.0,
        };
        Ok(sample.weight * cells)
    }

    fn guess(&self, tile: &Tile, Admissible { lo, hi, spread }: Admissible) -> f64 {
        // With ε = 0 a tile needs every value in the target's range, and most of those are tiny.
        let needs_all = self.is_exact && lo.is_finite();
        let values = needs_all.then(|| self.style.format.steps(hi, lo)).flatten();
        let constants = values.map_or(spread, |steps| steps as f64);
        let along = |k: usize| constants.min(self.grid.axes[k].len(tile.sides[k]) as f64);
        self.varying(tile).into_iter().map(along).product::<f64>().clamp(1.0, 1e100)
    }
}

/// Keeps one of each two neighbours, by their importance, and lets it stand for both.
fn thin(samples: Vec<Sample>, phase: &mut f64) -> Vec<Sample> {
    let mut samples = samples.into_iter();
    let pick = || {
        let first = samples.next()?;
        let Some(second) = samples.next() else { return Some(first) };
        let both = first.weight * first.guess + second.weight * second.guess;
        // Steps of the golden ratio spread evenly, and the same on every run.
        *phase = (*phase + 0.618_033_988_749_895).fract();
        let kept = if *phase * both < first.weight * first.guess { first } else { second };
        Some(Sample { weight: both / kept.guess, ..kept })
    };
    std::iter::from_fn(pick).collect()
}
