//! What a proof's verdict rests on, and the bracket on the worst error.

use maud::{Markup, html};

use super::frame::{Frame, Tick, number};
use super::page::{paragraph, preformatted};
use crate::judge::Verdict;
use crate::report::text::{DESCRIBED_ROWS, percent};
use crate::report::{Bracket, Report};

const WIDTH: f64 = 800.0;
const HEIGHT: f64 = 26.0;

/// A sweep has only its bracket, if that, as its counts say the rest. A shard has no answer.
pub(super) fn section(report: &Report) -> Markup {
    match (report.worst, report.verdict) {
        _ if report.shard.is_some() => html! {},
        _ if report.around.is_some() => of_rows(report),
        (Some(bracket), _) => of_bracket(bracket),
        (None, Some(verdict)) if report.digest.is_none() => of_proof(report, verdict),
        _ => html! {},
    }
}

fn of_bracket(Bracket { lower, upper, gap, closed }: Bracket) -> Markup {
    let (least, most) = (number(lower, 5), number(upper, 5));
    let gap = number(100.0 * gap, 3);
    let words = match closed {
        _ if lower.is_infinite() => {
            "At the counterexample an output is infinite or NaN, so the error has no bound.".into()
        }
        _ if upper.is_infinite() => format!(
            "The worst point found has an error of about {least}. No upper end is proved yet: \
             bounds have not shown that every output is finite."
        ),
        true => format!(
            "The worst point found has an error of about {least}, and it is proved that no point \
             has more than about {most}. That is within the {gap}% that was asked for."
        ),
        false => format!(
            "The worst point found has an error of about {least}, and it is proved that no point \
             has more than about {most}. More time would narrow that toward the {gap}% that was asked for."
        ),
    };
    let figure = (upper.is_finite() && upper > 0.0).then(|| {
        let ticks = [(0.0, "0".to_owned()), (1.0, most)];
        let parts = [("plain", lower / upper, "reached"), ("undecided", 1.0, "not ruled out")];
        bar("Where the worst error lies", &parts, ticks)
    });
    html! { section { @if let Some(figure) = figure { (figure) } (paragraph("note", &words)) } }
}

fn of_rows(report: &Report) -> Markup {
    let ([holding, failing, open], all) = (report.row_counts(), report.rows.len());
    let [holds, fails] = [holding, holding + failing].map(|end| end as f64 / all as f64);
    let parts = [("holds", holds, "hold"), ("violated", fails, "fail"), ("undecided", 1.0, "open")];
    html! {
        section { (bar("The rows", &parts, [(0.0, "0".to_owned()), (1.0, all.to_string())])) }
        // The text of the report has only the first few.
        @if failing + open > DESCRIBED_ROWS {
            (preformatted("The rows that don't hold", &report.table_of_rows(usize::MAX)))
        }
    }
}

fn of_proof(report: &Report, verdict: Verdict) -> Markup {
    let done = report.run.share_done;
    let (settled, words) = match verdict {
        Verdict::Holds => (
            Some(1.0),
            "Each point was either run, or lies in a region whose bounds meet the claim.".to_owned(),
        ),
        Verdict::Violated => (
            None,
            "One counterexample decides the claim, and the reference engine has confirmed this one. \
             The proof ended there, so there may be others."
                .to_owned(),
        ),
        Verdict::Undecided if report.run.open.is_empty() => {
            (None, "At some points, no precision tells whether the claim holds.".to_owned())
        }
        Verdict::Undecided | Verdict::Partial => (
            Some(done),
            format!(
                "No counterexample was found, and {} of the grid is settled. The report lists the \
                 largest boxes that are still open.",
                percent(done)
            ),
        ),
    };
    let figure = settled.map(|settled| {
        let ticks = [(0.0, "0%".to_owned()), (1.0, "100%".to_owned())];
        let parts = [("holds", settled, "settled"), ("undecided", 1.0, "open")];
        bar("How much of the grid is proved", &parts, ticks)
    });
    html! { section { @if let Some(figure) = figure { (figure) } (paragraph("note", &words)) } }
}

/// A bar from 0 to 1. Each part has a class, the place at which it ends, and a name.
fn bar(caption: &str, parts: &[(&str, f64, &str)], ticks: [(f64, String); 2]) -> Markup {
    let (mut frame, mut start) = (Frame::new(WIDTH, HEIGHT), 0.0);
    let mut keys = Vec::new();
    for &(class, end, name) in parts {
        let [left, right] = [start, end].map(|place: f64| place * WIDTH);
        if end > start {
            frame.path(
                &format!("rug {class}"),
                &format!("M{left:.1} 0H{right:.1}V{HEIGHT}H{left:.1}z"),
            );
            keys.push((class, name));
        }
        start = end;
    }
    frame.x_axis(&ticks.map(|(at, label)| Tick { at, label }), "");
    html! {
        (frame.figure(caption, 58.0))
        div.bar { @for (class, name) in keys { span.key { i class=(class) {} (name) } } }
    }
}
