use fastrand::Rng;

use super::*;
use crate::model::sha256;
use crate::question::grid::{Place, Selection};
use crate::question::property::Property;

fn selection(format: &str) -> Selection {
    Selection::new(format.parse().unwrap(), None, false)
}

fn grid(format: &str, domain: &str, inputs: usize) -> Grid {
    Grid::of_domain(&domain.parse().unwrap(), inputs, selection(format)).unwrap()
}

fn dealt(grid: &Grid, count: u32) -> Vec<Vec<Tile>> {
    (0..count).map(|index| Shard { index, count }.tiles_by_width(grid)).collect()
}

fn places<'a>(grid: &Grid, tiles: impl IntoIterator<Item = &'a Tile>) -> Vec<Place> {
    let of_tile = |tile| (0..grid.len(tile)).map(move |index| grid.place(tile, index));
    let mut all: Vec<_> = tiles.into_iter().flat_map(of_tile).collect();
    all.sort();
    all
}

#[test]
fn shards_by_width_hold_each_point_once() {
    let union: Property =
        "(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)
        (assert (or (and (<= -1 X_0 1) (<= 0 X_1 2)) (and (<= 0.5 X_0 4) (<= -3 X_1 1))))"
            .parse()
            .unwrap();
    let grids = [
        grid("e4m3fn", "all", 1),
        grid("e5m2", "-3:100,0.25,-1:0:7", 3),
        grid("e2m1fn", "all", 3),
        grid("fp16", "1", 2),
        grid("fp128", "-0x1.0000000000000000000000000003p0:-1", 2),
        Grid::of_cases(&union.cases, &[None; 2], selection("e4m3fn")).unwrap(),
    ];
    for grid in &grids {
        for count in [1, 2, 3, 7, 100] {
            let tiles = dealt(grid, count).concat();
            assert!(tiles.iter().all(|tile| grid.holds(tile)));
            assert_eq!(places(grid, &tiles), places(grid, &grid.pieces), "{count} shards");
        }
    }
}

#[test]
fn shards_by_width_cover_vast_and_infinite_grids() {
    let vast = [grid("fp64", "-1:1", 5), grid("fp32", "all", 40), grid("fp128", "0:1", 1)];
    for grid in vast {
        assert_eq!(grid.points_of(&dealt(&grid, 13).concat()), grid.points());
    }
    // The ends of tiles, and their neighbours, are where a gap would be.
    let (grid, mut rng) = (grid("p23", "-1:1,0:3", 2), Rng::with_seed(1));
    let tiles = dealt(&grid, 6).concat();
    assert!(grid.points().is_none() && tiles.len() == 6 * TILES_PER_SHARD as usize);
    for _ in 0..5000 {
        let tile = rng.choice(&tiles).unwrap();
        let near_an_end = |(axis, side): (&Axis, &Side)| match (rng.u8(..4), side.lo, side.hi) {
            (0, lo, _) if !lo.is_zero() => axis.previous(lo),
            (1, _, hi) if !hi.is_zero() => axis.advance(hi, 1),
            (end, lo, hi) => [lo, hi][usize::from(end % 2)],
        };
        let at: Vec<_> = grid.axes.iter().zip(&tile.sides).map(near_an_end).collect();
        let point = Tile::of_point(0, &at);
        assert_eq!(tiles.iter().any(|tile| tile.contains(&point)), grid.holds(&point), "{point}");
    }
}

#[test]
fn each_shard_gets_its_share_of_the_width_of_each_region() {
    let grid = grid("fp32", "0:1", 2);
    // The area of a tile's part in a square at the origin, or at the far corner.
    let area = |tile: &Tile, from: f64, to: f64| -> f64 {
        let width = |side: &Side| side.hi.to_f64().min(to) - side.lo.to_f64().max(from);
        tile.sides.iter().map(|side| width(side).max(0.0)).product()
    };
    for tiles in dealt(&grid, 10) {
        for (from, to, tolerance) in [(0.0, 1.0, 1e-4), (0.0, 0.5, 0.15), (0.6, 1.0, 0.3)] {
            let held: f64 = tiles.iter().map(|tile| area(tile, from, to)).sum();
            let fair = (to - from) * (to - from) / 10.0;
            assert!((held / fair - 1.0).abs() < tolerance, "{held} of {from}:{to}");
        }
    }
}

#[test]
fn many_inputs_or_many_boxes_are_not_cut_more_than_they_must_be() {
    assert!(dealt(&grid("fp32", "0:1", 784), 5).iter().all(|tiles| tiles.len() == 1));
    let boxes: String = (0..1000).map(|k| format!("(<= {k} X_0 {k}.5)")).collect();
    let text = format!("(declare-const X_0 Real) (declare-const Y_0 Real) (assert (or {boxes}))");
    let cases = text.parse::<Property>().unwrap().cases;
    let grid = Grid::of_cases(&cases, &[None], selection("fp32")).unwrap();
    assert!(dealt(&grid, 4).iter().all(|tiles| tiles.len() == 250));
}

/// Stored shards and checkpoints are refused by a release that cuts in another way.
#[test]
fn the_cuts_by_width_never_change() {
    let tiles = dealt(&grid("fp32", "-1:3,0.1:0.7,2", 3), 3).concat();
    let text: Vec<_> = tiles.iter().map(Tile::to_string).collect();
    assert_eq!(&sha256(text.join(" "))[..16], "7714a09eafc1d4c5");
}
