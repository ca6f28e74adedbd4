//! A comparison as a study: its order, its best trade-offs, its CSV and its plot.

use serde_json::json;

use crate::program::{Sandbox, assert_says};

const STUDY: &str = "compare wave.onnx --domain 0:1:16 \
    --formats fp16,p9,e5m2,bf16,mxfp4,e4m3fn,fp16+acc=fp32,p3q8";

/// The cells of one column.
fn column(csv: &str, title: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let index = reader.headers().unwrap().iter().position(|own| own == title).unwrap();
    reader.records().map(|record| record.unwrap()[index].to_owned()).collect()
}

fn numbers(csv: &str, title: &str) -> Vec<f64> {
    column(csv, title).iter().map(|cell| cell.parse().unwrap_or(f64::INFINITY)).collect()
}

#[test]
fn rows_go_by_bits_but_json_keeps_the_given_order_unless_asked() {
    let sandbox = Sandbox::new();
    let orders = |flags: &str| {
        let text = sandbox.run(&format!("{STUDY} --csv a.csv --report a.json {flags}"), 0).stdout;
        let (csv, json) = (sandbox.read("a.csv"), sandbox.json("a.json"));
        let names = column(&csv, "arithmetic");
        let firsts = text.lines().skip(3).filter_map(|line| line.split(' ').next());
        assert_eq!(Vec::from_iter(firsts.take(names.len())), names);
        let reports = json["reports"].as_array().unwrap().iter();
        let in_json = Vec::from_iter(reports.map(|row| row["arithmetic"].as_str().unwrap()));
        (names.join(","), in_json.join(","), csv)
    };
    let given = STUDY.rsplit(' ').next().unwrap();
    let (shown, in_json, _) = orders("");
    assert_eq!(shown, "mxfp4,e4m3fn,e5m2,p3q8,fp16,bf16,fp16+acc=fp32,p9");
    assert_eq!([in_json, orders("--sort given").0], [given; 2]);
    for (sort, title) in [
        ("worst", "worst_error_upper"),
        ("mean", "mean_error"),
        ("rms", "rms_error"),
        ("cost", "cost"),
    ] {
        let (shown, in_json, csv) = orders(&format!("--sort {sort}"));
        let figures = numbers(&csv, title);
        assert!(shown == in_json && figures.is_sorted() && figures[0].is_finite(), "{sort}");
    }
}

#[test]
fn the_best_rows_are_those_that_no_other_beats() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{STUDY} --mean --csv a.csv --svg a.svg --html a.html"), 0);
    let (csv, svg) = (sandbox.read("a.csv"), sandbox.read("a.svg"));
    let mut counts = Vec::new();
    for (title, mark) in
        [("worst_error_upper", "worst"), ("mean_error", "mean"), ("rms_error", "rms")]
    {
        let rows =
            Vec::from_iter(numbers(&csv, "weight_bits").into_iter().zip(numbers(&csv, title)));
        let is_best = |own: &(f64, f64)| {
            own.0.is_finite() && !rows.iter().any(|it| it != own && it.0 <= own.0 && it.1 <= own.1)
        };
        let best = Vec::from_iter(rows.iter().map(|row| is_best(row).to_string()));
        assert_eq!(column(&csv, &format!("best_for_{mark}")), best);
        counts.push(rows.iter().filter(|row| is_best(row)).count());
    }
    assert!((2..7).contains(&counts[0]));
    assert_eq!(sandbox.read("a.html").matches(" ★</td>").count(), counts.iter().sum::<usize>());
    // The legend has a ring too.
    assert_eq!(svg.matches(r#"<circle class="ring""#).count(), counts[0] + 1);
    assert!(svg.starts_with("<svg xmlns=") && !svg.contains("var("));
    assert_says(&svg, "Not drawn, with no finite error or width: 1 row.");
    assert_says(&sandbox.read("a.html"), "Mean error against bits");
}

#[test]
fn an_error_with_no_upper_end_is_never_the_best() {
    let sandbox = Sandbox::new();
    let rows = |flags: &str| {
        let line = format!("compare thrice.json --target 3*x --mean --json --svg a.svg {flags}");
        let json = sandbox.run(&line, 0).json();
        json!([0, 1].map(|row| &json["reports"][row]["best_for"]))
    };
    // Only the listed values of fp32 are measured, and they need no rounding in fp16.
    let all = ["worst", "mean", "rms"];
    assert_eq!(rows("--formats fp16,fp32 --domain 1:2"), json!([["worst"], []]));
    assert_says(&sandbox.read("a.svg"), r#"<path class="hollow float""#);
    // The outputs of e4m3fn that are not NaN have small errors.
    assert_eq!(rows("--formats e4m3fn,fp16 --grid e4m3fn --domain 1:256"), json!([[], all]));
}

#[test]
fn each_row_has_the_family_of_its_weights() {
    let formats = "fp16,int8/row,fp16+weights=nvfp4,fixed12i4,posit8,hif8,fp16+weights=posit8";
    let sandbox = Sandbox::new();
    sandbox.run(
        &format!("compare wave.onnx --domain 0:1:4 --formats {formats} --sort given --csv a"),
        0,
    );
    let families = column(&sandbox.read("a"), "family").join(",");
    assert_eq!(families, "float,scaled,scaled,fixed,tapered,tapered,tapered");
}

#[test]
fn a_row_with_no_result_says_why_in_one_cell() {
    let sandbox = Sandbox::new();
    sandbox
        .run("compare thrice.json --formats e4m3fn,fp16 --grid fp16 --domain 1:999 --csv a.csv", 0);
    let csv = sandbox.read("a.csv");
    assert_says(&column(&csv, "no_result")[0], "overflows e4m3fn");
    assert_eq!(column(&csv, "worst_error_upper")[0], "");
}

#[test]
fn its_files_are_checked_before_the_work() {
    let sandbox = Sandbox::new();
    sandbox.refuses(&format!("{STUDY} --csv a --svg a"), "name the same file");
    sandbox.refuses(&format!("{STUDY} --csv wave.onnx"), "which is an input");
    sandbox.refuses(&format!("{STUDY} --svg missing/a.svg"), "missing");
}

#[test]
fn what_wraps_or_stops_at_the_end_of_a_posit_is_counted() {
    let sandbox = Sandbox::new();
    let line = "compare thrice.json --formats fixed8i3,fixed8i3+sat,fixed8i4,posit4e0 --json";
    let json = sandbox.run(&format!("{line} --domain 0:2:5"), 0).json();
    // Three times 1.5 and 2 reach 4.
    assert_eq!([0, 1, 2].map(|row| &json["reports"][row]["overflowed"]), [2, 2, 0]);
    let notices =
        |at| sandbox.run(&format!("eval thrice.json --format posit4e0 --at {at}"), 0).stderr;
    assert_says(&notices("-4.1"), "saturate");
    assert_eq!(notices("-4"), "");
}

#[test]
fn an_infinite_error_is_not_shown_at_a_point_whose_error_is_finite() {
    let sandbox = Sandbox::new();
    let text = sandbox.run("compare thrice.json --formats e4m3fn,fp16 --domain 0:200:3", 0).stdout;
    let row = text.lines().find(|line| line.starts_with("e4m3fn")).unwrap();
    let at = row.split_whitespace().skip_while(|&cell| cell != "infinite").nth(1);
    assert_eq!(at, Some("-"), "{row}");
}
