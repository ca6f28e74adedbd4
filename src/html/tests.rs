use crate::number::Extent;
use crate::plot::ruler::{Ruler, Scale};
use crate::plot::slice::Slice;
use crate::question::grid::{Axis, Side};
use crate::{Claim, Format, Network, Question, Settings, Value};

/// It overflows p5q4 toward one corner of the square from -20 to 20.
const RIDGE: &str = r#"{"version": 1, "format": "p5q4", "inputs": 2, "layers": [
    {"activation": "relu", "neurons": [{"weights": [7, 7], "bias": -1}, {"weights": [-1, 0.5]}]},
    {"activation": "none", "neurons": [{"weights": [0.14, -0.3], "bias": 0.1}]}]}"#;

fn slice_of(question: &Question) -> Slice {
    let settings = Settings::new();
    let sweep = question.sweep_for_html(&settings).unwrap();
    question.slice(&sweep.report, &settings, sweep.canvas.as_ref()).unwrap()
}

#[test]
fn one_sweep_gives_the_page_that_two_would() {
    let (network, settings) = (Network::from_json(RIDGE).unwrap(), Settings::new());
    let question = Question::new(&network).domain("0.01:4,-1.25:-1".parse().unwrap());
    let against = question.clone().against("fp32".parse().unwrap());
    let target = question.target("sin(x) + y".parse().unwrap());
    let bound = || "0.05".parse().unwrap();
    for question in [against.claim(Claim::MaxError(bound())), target.claim(Claim::Eps(bound()))] {
        let sweep = question.sweep_for_html(&settings).unwrap();
        let points = sweep.report.points.as_ref().unwrap().to_f64() as u128;
        assert!(sweep.canvas.as_ref().unwrap().spots(points).iter().all(Option::is_some));
        let second = question.html(&sweep.report, &settings, "").unwrap();
        assert!(sweep.html(&settings, "").unwrap() == second);
    }
}

fn values_on(format: Format, side: Side) -> Vec<f64> {
    Axis::Every(format).values(side).map(Value::to_f64).collect()
}

#[test]
fn each_pixel_holds_the_worst_of_its_points() {
    let network = Network::from_json(RIDGE).unwrap();
    let format = network.arithmetic().unwrap().format();
    let question = Question::new(&network).domain("-20:20".parse().unwrap());
    let question = question.target("x + y".parse().unwrap()).claim(Claim::MaxError(2.into()));
    let slice = slice_of(&question);
    let whole = Side { lo: (-20.0).into(), hi: 20.0.into() };
    let axis = values_on(format, whole);
    let inputs: Vec<_> =
        axis.iter().flat_map(|&x| axis.iter().flat_map(move |&y| [x, y])).collect();
    let outputs = network.evaluate_floats(None, &inputs, &Settings::new()).unwrap();
    let outputs = outputs.to_f64().unwrap();
    let indices = |side: &Side| {
        axis.partition_point(|&x| x < side.lo.to_f64())
            ..axis.partition_point(|&x| x <= side.hi.to_f64())
    };
    let mut kinds = std::collections::BTreeSet::new();
    assert_eq!(slice.rasters.len(), 2);
    for raster in &slice.rasters {
        let [across, up] = [0, 1].map(|k| &raster.rulers[k].pixels);
        let sides = across.iter().flat_map(|x| up.iter().map(move |y| (x, y)));
        assert_eq!(raster.pixels.len(), across.len() * up.len());
        for (pixel, (x, y)) in raster.pixels.iter().zip(sides) {
            let points: Vec<_> = indices(x).flat_map(|i| indices(y).map(move |j| (i, j))).collect();
            let output = |&(i, j): &(usize, usize)| outputs[i * axis.len() + j];
            // These numbers are so short that f64 and 30 bits hold every error exactly.
            let errors = points.iter().map(|p| (output(p) - axis[p.0] - axis[p.1]).abs());
            let worst = errors.filter(|error| error.is_finite()).reduce(f64::max);
            let extent = points.iter().map(|p| Extent::of(output(p).into())).reduce(Extent::join);
            let spot = &pixel.spot;
            assert_eq!(spot.worst[0].map(Value::to_f64), worst);
            assert_eq!(spot.extents.first().copied(), extent);
            let is_finite = extent.unwrap().is_finite();
            assert_eq!(spot.violated, worst > Some(2.0) || !is_finite);
            assert!(is_finite || spot.non_finite);
            kinds.insert((spot.violated, is_finite));
        }
    }
    assert_eq!(kinds.len(), 3);
}

#[test]
fn pixels_cover_an_axis_without_gaps() {
    for (name, lo, hi) in
        [("fp16", -1.0, 3.0), ("e2m1fn", -6.0, 6.0), ("fp128", 0.0, 1e300), ("p3", 1.0, 4.0)]
    {
        let axis = Axis::Every(name.parse().unwrap());
        let side = Side { lo: Value::from(lo), hi: Value::from(hi) };
        for scale in [Scale::Value, Scale::Position] {
            let mut pixels = Ruler::new(0, &axis, side, scale, 80).unwrap().pixels;
            pixels.dedup();
            assert_eq!((pixels[0].lo, pixels[pixels.len() - 1].hi), (side.lo, side.hi));
            assert!(
                pixels.windows(2).all(|pair| axis.advance(pair[0].hi, 1) == pair[1].lo),
                "{name}"
            );
            let lengths = || pixels.iter().map(|&pixel| axis.len(pixel));
            assert!(
                scale == Scale::Value || lengths().max().unwrap() - lengths().min().unwrap() <= 1
            );
        }
    }
}

#[test]
fn a_union_of_boxes_is_plotted_with_its_gaps() {
    let network = Network::from_json(RIDGE).unwrap();
    let property = "(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)
        (assert (>= X_1 1)) (assert (<= X_1 1))
        (assert (or (and (>= X_0 0) (<= X_0 1) (>= Y_0 100)) (and (>= X_0 3) (<= X_0 4) (>= Y_0 0))))";
    let slice =
        slice_of(&Question::new(&network).claim(Claim::Property(property.parse().unwrap())));
    for raster in &slice.rasters {
        for (side, pixel) in raster.rulers[0].pixels.iter().zip(&raster.pixels) {
            let (first, second) = (side.lo.to_f64() <= 1.0, side.hi.to_f64() >= 3.0);
            assert_eq!((pixel.spot.has_points, pixel.spot.violated), (first || second, second));
        }
    }
}
