//! Domains, their grids, and tiles of those.

mod axis;
mod domain;
mod index;
mod select;
mod shard;
mod thin;
mod tile;
mod union;
mod weights;

use dashu_int::UBig;

pub(crate) use axis::Axis;
pub use domain::Domain;
pub(crate) use index::BoxIndex;
pub(crate) use select::Selection;
pub use shard::Shard;
pub(crate) use tile::{Place, Side, Tile};
pub(crate) use weights::Weights;

use crate::error::{Error, Result, refuse};
use crate::number::{Format, Value};

/// The most inputs of a grid. Every tile holds a range for each, and a 224 × 224 colour image fits.
const MAX_INPUTS: usize = 1 << 18;

/// Refuses a grid with too many inputs. Call it before making anything for each input.
pub(crate) fn check_input_count(inputs: usize) -> Result<()> {
    if inputs > MAX_INPUTS {
        refuse!(
            "a grid may have at most {MAX_INPUTS} inputs, and this one would have {inputs}; \
             export the network with a smaller input, or run chosen points with `eval`"
        );
    }
    Ok(())
}

/// How many of `wanted` points or tiles to hold in one list, when each has `inputs` entries.
///
/// Up to 4,096 inputs that is all of them. Beyond, a list of tiles stays within about 200 MB.
pub(crate) fn affordable(wanted: usize, inputs: usize) -> usize {
    if inputs <= 1 << 12 { wanted } else { wanted.min((1 << 22) / inputs).max(1) }
}

/// Every point of a format in a union of boxes.
#[derive(Clone, Debug)]
pub(crate) struct Grid {
    pub format: Format,
    pub axes: Vec<Axis>,
    /// There is at least one box, and boxes may overlap.
    pub boxes: Vec<Tile>,
    /// Each box less the earlier ones, in the order of the boxes. These tiles hold every point once.
    pub pieces: Vec<Tile>,
}

impl Grid {
    pub fn of_domain(domain: &Domain, inputs: usize, selection: Selection) -> Result<Self> {
        let domain = domain.for_inputs(inputs)?;
        let (mut axes, mut sides) = (Vec::new(), Vec::new());
        // Listing an axis is slow, and images have hundreds of inputs with the same one.
        for alike in domain.entries().chunk_by(PartialEq::eq) {
            let place = |error: Error| error.at(format_args!("input {}", axes.len()));
            let (axis, side) = selection.axis(&alike[0]).map_err(place)?;
            axes.resize(axes.len() + alike.len(), axis);
            sides.resize(axes.len(), side);
        }
        Ok(Self::of_box(selection.format, axes, sides))
    }

    /// `format` holds the values of all `axes`.
    pub fn of_box(format: Format, axes: Vec<Axis>, sides: Vec<Side>) -> Self {
        let boxes = vec![Tile { part: 0, sides }];
        Self { format, axes, pieces: boxes.clone(), boxes }
    }

    /// Whether `tile` lies within its box, with its ends on the axes.
    pub fn holds(&self, tile: &Tile) -> bool {
        let is_side = |(axis, side): (&Axis, &Side)| {
            [side.lo, side.hi].iter().all(|&end| axis.floor(end) == end)
        };
        let is_inside =
            |whole: &Tile| tile.sides.iter().all(|side| side.lo <= side.hi) && whole.contains(tile);
        tile.sides.len() == self.axes.len()
            && self.boxes.get(tile.part).is_some_and(is_inside)
            && self.axes.iter().zip(&tile.sides).all(is_side)
    }

    /// The number of points; `None` where that is infinite.
    pub fn points(&self) -> Option<UBig> {
        self.points_of(&self.pieces)
    }

    /// The number of points in `tiles`; `None` where that is infinite.
    pub fn points_of(&self, tiles: &[Tile]) -> Option<UBig> {
        let count = |tile: &Tile| {
            let sides = self.axes.iter().zip(&tile.sides).map(|(axis, &side)| axis.count(side));
            Some(product(&sides.collect::<Option<Vec<_>>>()?))
        };
        tiles.iter().map(count).sum()
    }

    /// The number of values on each side of `tile`, or `u128::MAX` where there are more.
    pub fn lengths<'a>(&'a self, tile: &'a Tile) -> impl Iterator<Item = u128> + 'a {
        self.axes.iter().zip(&tile.sides).map(|(axis, &side)| axis.len(side))
    }

    /// The number of points in `tile`, or `u128::MAX` where there are more.
    pub fn len(&self, tile: &Tile) -> u128 {
        self.lengths(tile).fold(1, u128::saturating_mul)
    }

    /// Where the side of `tile` starts within its box, modulo 2^64; 0 on an infinite axis.
    pub fn position(&self, tile: &Tile, axis: usize) -> u64 {
        let start = self.boxes[tile.part].sides[axis].lo;
        self.axes[axis].steps(start, tile.sides[axis].lo).unwrap_or(0) as u64
    }

    /// The point at `index` in the order of `tile`.
    pub fn place(&self, tile: &Tile, mut index: u128) -> Place {
        let mut place = tile.first();
        for (k, axis) in self.axes.iter().enumerate().rev() {
            let length = axis.len(tile.sides[k]);
            if !index.is_multiple_of(length) {
                place.at[k] = axis.advance(place.at[k], index % length);
            }
            index /= length;
        }
        place
    }

    /// For each box, the number of points before it in grid order, on a grid that can be listed.
    pub fn box_starts(&self) -> Vec<u128> {
        let mut counts = vec![0; self.boxes.len()];
        self.pieces.iter().for_each(|piece| counts[piece.part] += self.len(piece));
        let start = |before: &mut u128, count| Some(std::mem::replace(before, *before + count));
        counts.into_iter().scan(0, start).collect()
    }

    /// The number of points before `place` among those that are counted in its box.
    pub fn rank_in_box(&self, place: &Place) -> u128 {
        let before = |piece: &Tile| {
            let (mut count, mut slab) = (0, self.len(piece));
            for ((axis, &side), &value) in self.axes.iter().zip(&piece.sides).zip(&place.at) {
                if value < side.lo || value > side.hi {
                    return count + if value > side.hi { slab } else { 0 };
                }
                slab /= axis.len(side);
                count += slab * (axis.len(Side { hi: value, ..side }) - 1);
            }
            count
        };
        let later = &self.pieces[self.pieces.partition_point(|piece| piece.part < place.part)..];
        later.iter().take_while(|piece| piece.part == place.part).map(before).sum()
    }

    /// The axis with the most values among the eligible ones that have several.
    pub fn longest_axis(&self, tile: &Tile, eligible: impl Fn(usize) -> bool) -> Option<usize> {
        let axes = self.lengths(tile).enumerate().filter(|&(k, length)| length > 1 && eligible(k));
        // Ties go to the first axis, which keeps rows long.
        let key = |&(k, length): &(usize, u128)| {
            let scale = (length == u128::MAX).then(|| tile.sides[k].largest_magnitude());
            (length, scale, std::cmp::Reverse(k))
        };
        axes.max_by_key(key).map(|(k, _)| k)
    }

    pub fn halve(&self, tile: &Tile, axis: usize) -> Option<[Tile; 2]> {
        Some(tile.split(axis, self.axes[axis].halve(tile.sides[axis])?))
    }

    pub fn halve_width(&self, tile: &Tile, axis: usize) -> Option<[Tile; 2]> {
        let whole = self.boxes[tile.part].sides[axis];
        Some(tile.split(axis, self.axes[axis].halve_width(tile.sides[axis], whole)?))
    }

    /// Cuts a side at the middle of its width, as suits linear bounds.
    pub fn bisect(&self, tile: &Tile, axis: usize) -> Option<[Tile; 2]> {
        let side = tile.sides[axis];
        let middle = side.lo.to_f64().midpoint(side.hi.to_f64());
        let halves = self.axes[axis].cut(side, middle.into(), false);
        halves.map(|halves| tile.split(axis, halves)).or_else(|| self.halve_width(tile, axis))
    }

    /// log2 of the size of `tile`: its points, or along an infinite axis its share of the width.
    pub fn log_size(&self, tile: &Tile) -> f64 {
        let sides = self.axes.iter().zip(&tile.sides).zip(&self.boxes[tile.part].sides);
        let size = |((axis, &side), &whole): ((&Axis, &Side), &Side)| match axis.len(whole) {
            u128::MAX => side.relative_width(whole),
            _ => axis.len(side) as f64,
        };
        sides.map(|axis| size(axis).log2()).sum()
    }

    /// log2 of the size of all `tiles` together.
    pub fn log_size_of(&self, tiles: &[Tile]) -> f64 {
        let sizes: Vec<_> = tiles.iter().map(|tile| self.log_size(tile)).collect();
        let largest = sizes.iter().copied().fold(0.0, f64::max);
        largest + sizes.iter().map(|size| (size - largest).exp2()).sum::<f64>().log2()
    }

    /// A point as messages show it.
    pub fn describe(&self, at: &[Value]) -> String {
        let shown = |(k, &value): (usize, &Value)| {
            format!("x{k} = {} ({value})", self.format.decimal(value))
        };
        at.iter().enumerate().map(shown).collect::<Vec<_>>().join(", ")
    }
}

/// Multiplies by halves, since a running product over an image's inputs takes quadratic time.
fn product(factors: &[UBig]) -> UBig {
    if factors.len() <= 16 {
        return factors.iter().product();
    }
    let (left, right) = factors.split_at(factors.len() / 2);
    product(left) * product(right)
}
