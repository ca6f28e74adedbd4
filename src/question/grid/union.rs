//! The grid of a property: a union of boxes, cut into pieces that don't overlap.

use super::{Axis, BoxIndex, Grid, Selection, Tile};
use crate::error::{Result, refuse};
use crate::number::Format;
use crate::question::property::Case;

const MAX_PIECES: usize = 1 << 20;
/// The most sides in all pieces together, which take 48 bytes each.
const MAX_SIDES: usize = 1 << 24;

impl Grid {
    /// The union of the boxes of `cases`, in their order.
    /// `types` has an entry for each input: the format that it is a value of, unless it is any real.
    pub fn of_cases(
        cases: &[Case],
        types: &[Option<Format>],
        selection: Selection,
    ) -> Result<Self> {
        let mut boxes = Vec::new();
        for (part, case) in cases.iter().enumerate() {
            let side = |(k, bounds): (usize, _)| {
                selection.side_of_typed(bounds, types[k]).map_err(|error| match cases.len() {
                    1 => error.at(format_args!("the property's box, input {k}")),
                    _ => error.at(format_args!("box {part} of the property, input {k}")),
                })
            };
            let sides = case.bounds.iter().enumerate().map(side).collect::<Result<_>>()?;
            boxes.push(Tile { part, sides });
        }
        if boxes.is_empty() {
            refuse!("the grid is empty: no input meets the property");
        }
        let axis = |declared: &Option<Format>| {
            let narrower =
                declared.filter(|&own| selection.round_inputs && selection.format.contains(own));
            Axis::Every(narrower.unwrap_or(selection.format))
        };
        let axes = Vec::from_iter(types.iter().map(axis));
        let pieces = disjoint_pieces(&axes, &boxes)?;
        Ok(Self { format: selection.format, axes, boxes, pieces })
    }
}

/// Takes the earlier boxes out of each box, in their order.
///
/// Shards are dealt from these pieces, so the pieces and their order must not change between
/// releases.
fn disjoint_pieces(axes: &[Axis], boxes: &[Tile]) -> Result<Vec<Tile>> {
    let (index, most) = (BoxIndex::new(boxes), MAX_PIECES.min(MAX_SIDES / axes.len()));
    let mut pieces = Vec::new();
    for whole in boxes {
        // Each entry is a part of `whole`, and the first box that has yet to be taken out of it.
        let mut unfinished = vec![(whole.clone(), 0)];
        while let Some((piece, next)) = unfinished.pop() {
            match index.first_meeting(&piece, next..whole.part) {
                None => pieces.push(piece),
                Some(hole) => {
                    let room = most.saturating_sub(pieces.len() + unfinished.len());
                    let parts = subtract(axes, piece, &boxes[hole], room);
                    unfinished.extend(parts.into_iter().rev().map(|part| (part, hole + 1)));
                }
            }
            if pieces.len() + unfinished.len() > most {
                refuse!("the boxes overlap in more than {most} pieces; split the property");
            }
        }
    }
    Ok(pieces)
}

/// The parts of `rest` outside `hole`, which it meets. Stops once they are more than `room`.
fn subtract(axes: &[Axis], mut rest: Tile, hole: &Tile, room: usize) -> Vec<Tile> {
    let mut pieces = Vec::new();
    for (k, (axis, hole)) in axes.iter().zip(&hole.sides).enumerate() {
        if let Some([below, inside]) = axis.cut(rest.sides[k], hole.lo, true) {
            pieces.push(rest.with_side(k, below));
            rest.sides[k] = inside;
        }
        if let Some([inside, above]) = axis.cut(rest.sides[k], hole.hi, false) {
            pieces.push(rest.with_side(k, above));
            rest.sides[k] = inside;
        }
        if pieces.len() > room {
            break;
        }
    }
    // In a format with an unbounded exponent, zero has no neighbour to cut at. What is left is then
    // kept whole, because covering a point twice is harmless in a proof and leaving one out is not.
    pieces.extend((!hole.contains(&rest)).then_some(rest));
    pieces
}
