//! Estimating the number of cells, by following a weighted sample of the tiles down to them.

use super::cells::Fitter;
use crate::error::Result;
use crate::judge::Admissible;
use crate::question::grid::Tile;

/// The largest estimate, in parameters. Counting stops there.
pub(super) const MAX_ESTIMATE: f64 = 1e30;
/// The most tiles that are followed at a time.
const SAMPLE: usize = 256;
/// This many tiles tell the order of magnitude, which is enough once the request is sure to fail.
const SMALL_SAMPLE: usize = 16;
/// With more inputs than this, tiles take so much memory that the sample is always small.
const MANY_INPUTS: usize = 4096;

/// A tile on which no constant is admissible.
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
        if !self.admissible(&whole)?.is_empty() {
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
            let is_small =
                self.is_far_over_limit(least / 4.0) || self.grid.axes.len() > MANY_INPUTS;
            while open.len() > if is_small { SMALL_SAMPLE } else { SAMPLE } {
                open = thin(open, &mut phase);
            }
        }
        Ok(cells * per_cell)
    }

    /// Halves a sample. Returns the cells that this settles, and adds what is left to `open`.
    fn descend(&self, sample: &Sample, open: &mut Vec<Sample>) -> Result<f64> {
        let (halves, mut covered) = (self.halve(&sample.tile)?, Vec::new());
        for tile in &halves {
            match self.admissible(tile)? {
                admissible if admissible.is_empty() => open.push(Sample {
                    tile: tile.clone(),
                    weight: sample.weight,
                    guess: self.guess(tile, admissible),
                }),
                admissible => covered.push(admissible.spread),
            }
        }
        if self.varying(&sample.tile).len() > 1 {
            return Ok(sample.weight * covered.len() as f64);
        }
        // On a line, cells run on across the cuts, and each spans about 2ε of the target.
        let below = self.at_corner(&halves[0], |_, side| side.hi)?;
        let above = self.at_corner(&halves[1], |_, side| side.lo)?;
        let cells = match covered[..] {
            _ if below.intersect(above).is_empty() => 1.0,
            [lower, upper] => f64::midpoint(lower, upper).clamp(1.0, 2.0),
            _ => 0.0,
        };
        Ok(sample.weight * cells)
    }

    /// Guesses the number of cells in `tile`, from the number of constants that its target needs.
    fn guess(&self, tile: &Tile, Admissible { lo, hi, spread }: Admissible) -> f64 {
        // With ε = 0 a tile needs every value in the target's range, and most of those are tiny.
        let needs_all = self.is_exact && lo.is_finite();
        let values = needs_all.then(|| self.options.format.steps(hi, lo)).flatten();
        let constants = values.map_or(spread, |steps| steps as f64);
        let along = |k: usize| constants.min(self.grid.axes[k].len(tile.sides[k]) as f64);
        self.varying(tile).into_iter().map(along).product::<f64>().clamp(1.0, 1e100)
    }
}

/// Halves the sample. Of each two neighbours it keeps one, with a chance in proportion to its
/// guessed cells, and raises its weight so that the expected count stays the same.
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
