//! The report as text, on one screen, and the wording of numbers that it shares with the program.

use std::fmt::{self, Display, Formatter};

use super::{AroundFacts, ClaimFacts, Count, Deepest, Point, Report, Worst};
use crate::error::excerpt;
use crate::model::Calibration;
use crate::number::{Arithmetic, Format, Real, Value};

/// The most outputs, or values of a point, that are listed.
const LISTED: usize = 8;
/// The most inputs of a counterexample that are written out to be pasted.
const PASTED: usize = 64;
/// The most rows of a table whose failure is described.
pub(crate) const DESCRIBED_ROWS: usize = 12;
/// The most characters that are shown of a domain, a target or a bound.
pub(crate) const QUOTED: usize = 160;

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        self.caveat().iter().try_for_each(|caveat| writeln!(f, "{caveat}"))?;
        self.write_question(f)?;
        if self.around.is_some() { self.write_rows(f) } else { self.write_findings(f) }?;
        self.write_run(f)
    }
}

fn row(f: &mut Formatter, label: &str, text: impl Display) -> fmt::Result {
    write!(f, "\n  {label:<16}{text}")
}

impl Report {
    /// What must be read with the verdict of a report from everyfloat 0.1, which could leave boxes out.
    pub(crate) fn caveat(&self) -> Option<String> {
        let boxes = counted(self.empty_boxes.filter(|&count| count > 0)? as u128, "empty range");
        Some(format!(
            "The verdict leaves out {boxes} of the property, with no {} point.",
            self.grid
        ))
    }

    fn write_question(&self, f: &mut Formatter) -> fmt::Result {
        if let Some(claim) = &self.claim {
            row(f, "claim", excerpt(&claim.to_string(), QUOTED))?;
        }
        if let (Some(ClaimFacts::Robust(_)), Some(k)) = (&self.claim, self.output) {
            write!(f, ", for output {k}")?;
        }
        let against = self.baseline_in_words();
        if let Some(target) = self.target.as_ref().or(against.as_ref()) {
            let output = self.output.filter(|&k| k > 0 || self.outputs.len() > 1);
            let output = output.map(|k| format!(", for output {k}")).unwrap_or_default();
            row(
                f,
                if against.is_some() { "baseline" } else { "target" },
                excerpt(target, QUOTED) + &output,
            )?;
        }
        let size = &self.network;
        let sizes =
            [(size.layers, "layer"), (size.neurons, "neuron"), (size.parameters, "parameter")];
        let sizes = sizes.map(|(count, noun)| counted(count as u128, noun)).join(", ");
        row(
            f,
            "network",
            format_args!("{sizes}, in {}", in_words(self.arithmetic, self.own_types)),
        )?;
        for (k, (layer, own)) in self.layers.iter().enumerate().take(LISTED) {
            let more = self.layers.len() - k - 1;
            let rest = if k + 1 == LISTED && more > 0 {
                format!(", and {more} more")
            } else {
                <_>::default()
            };
            row(f, "", format_args!("matrix layer {layer} in {own}{rest}"))?;
        }
        if let Some(Calibration { rows, sha256, .. }) = &self.calibration {
            let rows = counted(*rows as u128, "row");
            row(f, "", format_args!("calibrated on {rows}, whose hash starts with {sha256:.8}"))?;
        }
        let domain = excerpt(&self.readable_domain(), QUOTED);
        match &self.covers {
            Some(covers) if self.is_of_property() => row(
                f,
                "grid",
                format_args!("{} values rounded from the property's boxes", covers.grid),
            ),
            _ => {
                let relation = if self.round_inputs { "rounded from" } else { "in" };
                row(f, "grid", format_args!("{} values {relation} {domain}", self.covered_format()))
            }
        }
    }

    /// A property's boxes are recorded in hexadecimal, and any other domain as it was typed.
    pub(crate) fn readable_domain(&self) -> String {
        if !self.is_of_property() {
            return self.domain.clone();
        }
        const MARKS: [char; 3] = [',', ':', ' '];
        let readable = |piece: &str| {
            let (word, mark) = piece.split_at(piece.find(MARKS).unwrap_or(piece.len()));
            word.parse().map_or_else(|_| word.to_owned(), |end| decimal(self.grid, end)) + mark
        };
        self.domain.split_inclusive(MARKS).take(QUOTED).map(readable).collect()
    }

    /// Says which points a sweep's counts and extremes are about, unless those are all that it covers.
    fn listing_heading(&self) -> Option<String> {
        self.digest.as_ref()?;
        // With no later stage to stop, it was the listing, or the confirming of its points.
        let is_cut_short = self.run.stopped && self.covers.is_none();
        if self.shard.is_some() || self.is_listing_unfinished() || is_cut_short {
            return Some("In the part that was swept".to_owned());
        }
        let is_of_one_format = self.covers.as_ref().is_some_and(|covers| covers.grid == self.grid);
        let format = if is_of_one_format { String::new() } else { format!(" of {}", self.grid) };
        (self.covers.is_some() || self.has_only_listed_errors())
            .then(|| format!("Listing only {}{format}", points(self.points.as_ref())))
    }

    fn write_rows(&self, f: &mut Formatter) -> fmt::Result {
        if let Some(AroundFacts { radius, domain, .. }) = &self.around {
            row(f, "radius", excerpt(&radius.join(","), QUOTED))?;
            domain.iter().try_for_each(|domain| row(f, "clipped to", excerpt(domain, QUOTED)))?;
        }
        self.rows_by_verdict().try_for_each(|(label, rows)| row(f, label, rows))?;
        let table = self.table_of_rows(DESCRIBED_ROWS);
        if !table.is_empty() {
            writeln!(f)?;
        }
        table.lines().try_for_each(|line| write!(f, "\n  {line}"))
    }

    fn write_findings(&self, f: &mut Formatter) -> fmt::Result {
        if let Some(point) = &self.counterexample {
            row(f, "counterexample", self.describe(point))?;
            point.overflow.iter().try_for_each(|first| row(f, "first overflow", first))?;
            if let Some(Deepest { margin, point, .. }) = self.deepest() {
                let margin = Format::unbounded(29).decimal(*margin);
                row(f, "deepest", format_args!("margin {margin} {}", self.describe(point)))?;
            }
            // The first violation often lies on the edge, where another runtime won't confirm it.
            row(f, "", self.to_paste(self.deepest().map_or(point, |deepest| &deepest.point)))?;
        }
        if let Some(point) =
            self.worst_point.as_ref().filter(|&point| Some(point) != self.counterexample.as_ref())
        {
            row(f, "worst point", self.describe(point))?;
        }
        if let Some(at) = &self.zero_divisor {
            let at = list(self.covered_format(), at);
            row(f, "zero divisor", format_args!("at {at}, where a runtime may divide by -0"))?;
        }
        if let Some(heading) = self.listing_heading() {
            write!(f, "\n\n{heading}:")?;
            if let Some(count) = self.violations.filter(|_| self.claim.is_some()) {
                row(f, "violations", Count::from(count))?;
            }
        }
        let records = [
            ("max error", &self.max_error),
            ("max excess", &self.max_excess),
            ("max ulp error", &self.max_ulp_error),
        ];
        for (label, worst) in records {
            if let Some(Worst { value, point }) = worst {
                let value = Format::unbounded(29).decimal(*value);
                row(f, label, format_args!("{value} {}", self.describe(point)))?;
            }
        }
        if let Some((mean, rms)) = self.mean_error.zip(self.rms_error) {
            let text = match mean.is_finite() {
                true => format!("{}, and the RMS error is {}", average(mean), average(rms)),
                false => "infinite, as an output is infinite or NaN".to_owned(),
            };
            row(f, "mean error", text)?;
            if self.covers.is_some() && mean.is_finite() {
                row(f, "", "without what rounding adds to the inputs between these points")?;
            }
        }
        let format = self.arithmetic.format();
        for (k, range) in self.outputs.iter().enumerate().take(LISTED) {
            let ends = range.min.zip(range.max).map(|(min, max)| {
                format!("{} to {}", both_ways(format, min), both_ways(format, max))
            });
            row(f, &format!("output {k}"), ends.as_deref().unwrap_or("no number"))?;
        }
        if self.outputs.len() > LISTED {
            row(f, "", format_args!("and {} more, in --json", self.outputs.len() - LISTED))?;
        }
        let counts = [
            ("undecided", self.undecided.filter(|&count| count > 0), ", at the highest precision"),
            ("non-finite", self.non_finite, " with an infinite or NaN step"),
            ("changed", self.changed, " where another output is the largest"),
        ];
        for (label, count, meaning) in counts {
            count.iter().try_for_each(|&count| row(f, label, counted(count, "point") + meaning))?;
        }
        self.digest.iter().try_for_each(|digest| row(f, "digest", excerpt(digest, QUOTED)))
    }

    fn write_run(&self, f: &mut Formatter) -> fmt::Result {
        let run = &self.run;
        if let Some(count) = run.open_count.filter(|_| !run.open.is_empty()) {
            row(f, "open boxes", format_args!("{}; the largest:", Count::from(count as u128)))?;
            run.open.iter().take(4).try_for_each(|open| row(f, "", excerpt(open, QUOTED)))?;
        }
        if run.lacked_memory {
            row(f, "memory", "the search gave up for lack of it, and may get further with more")?;
        }
        writeln!(f)?;
        let settled = match run.settled {
            u128::MAX => "the others".to_owned(),
            count => Count::from(count).to_string(),
        };
        let evaluated = counted(run.evaluated, "point");
        row(f, "work", format_args!("{evaluated} run one by one, {settled} settled as regions"))?;
        if run.branches > 0 {
            row(
                f,
                "branches",
                format_args!("{} bounded, with neurons split", Count::from(run.branches)),
            )?;
        }
        if run.cells > 0 {
            let [cells, repeated] = [run.cells, run.cells_cross_checked].map(Count::from);
            row(
                f,
                "cells",
                format_args!("{cells} run, {repeated} of them again on a second engine"),
            )?;
        }
        let second = match run.checked_by.filter(|_| run.cross_checked > 0) {
            Some(engine) => {
                format!("{} run again on {engine}", counted(run.cross_checked, "point"))
            }
            None => "none on a second engine".to_owned(),
        };
        let replayed = Count::from(run.replayed);
        row(f, "cross-check", format_args!("{second}, {replayed} replayed unpruned"))?;
        if !run.kernels.is_empty() {
            row(f, "kernels", excerpt(&run.kernels.join(", "), QUOTED))?;
        }
        run.set_aside.iter().try_for_each(|flaw| row(f, "set aside", excerpt(flaw, 4 * QUOTED)))?;
        run.fallback.iter().try_for_each(|cause| row(f, "no GPU", excerpt(cause, 4 * QUOTED)))?;
        let (backend, device) = (excerpt(&run.backend, QUOTED), excerpt(&run.device, QUOTED));
        row(f, "time", format_args!("{} on {backend} ({device})", duration(run.seconds)))?;
        run.file_rows().into_iter().try_for_each(|(label, line)| row(f, label, line))
    }

    /// What errors were measured against, if that was a baseline.
    pub(crate) fn baseline_in_words(&self) -> Option<String> {
        let arithmetic = in_words(self.against?, self.against_own_types);
        Some(match &self.against_network {
            Some(other) => {
                format!("the network {:.12} in {arithmetic}", excerpt(&other.sha256, QUOTED))
            }
            None => format!("the same network in {arithmetic}"),
        })
    }

    /// Sentences on what holds for every arithmetic that a question is tried in. Each starts with a space.
    pub(crate) fn conditions(&self) -> String {
        let target = self.target.as_ref().map(|target| excerpt(target, QUOTED));
        let against =
            target.or(self.baseline_in_words()).map(|it| format!("Errors are against {it}."));
        let layers = self.layers.iter().map(|(k, own)| format!("Matrix layer {k} stays in {own}."));
        against.into_iter().chain(layers).map(|it| format!(" {it}")).collect()
    }

    /// What the network gives at a point, and its baseline.
    pub(super) fn outputs_in_words(&self, point: &Point) -> String {
        let shown = |outputs: &[Value], arithmetic: Arithmetic| {
            let is_one = self.claim.as_ref().and_then(ClaimFacts::threshold) != Some(None)
                && (self.output.is_some() || outputs.len() == 1);
            match outputs.get(self.output.unwrap_or(0)).filter(|_| is_one) {
                Some(&output) => both_ways(arithmetic.format(), output),
                None => list(arithmetic.format(), outputs),
            }
        };
        let mut outputs = shown(&point.output, self.arithmetic);
        if let Some(against) = self.against.filter(|_| !point.baseline.is_empty()) {
            outputs += &format!(" against {}", shown(&point.baseline, against));
        }
        outputs
    }

    fn describe(&self, point: &Point) -> String {
        // A short decimal of the listed format would name another of the covered points.
        let format = self.covered_format();
        let inputs = match point.at[..] {
            [x] => both_ways(format, x),
            _ => list(format, &point.at),
        };
        let order = point.arithmetic.map(|named| format!(" in {named}")).unwrap_or_default();
        format!("at {inputs}, giving {}{order}", self.outputs_in_words(point))
    }

    /// The arguments of `eval` that replay a point. Its inputs are in hexadecimal, since a short
    /// decimal of the grid's format can round to another value in the network's format.
    fn to_paste(&self, point: &Point) -> String {
        if point.at.len() > PASTED {
            return "--json and --save-violations give it in full".to_owned();
        }
        let overflows = |&x: &Value| self.arithmetic.load_input(&Real::of(x)).is_err();
        if let Some(k) = point.at.iter().position(overflows).filter(|_| self.layers.is_empty()) {
            return format!("input {k} overflows {} as it is loaded", self.arithmetic.format());
        }
        let at: Vec<_> = point.at.iter().map(Value::to_string).collect();
        let as_run = |own: Arithmetic| point.arithmetic.map_or(own, |named| own.in_order_of(named));
        let format = (!self.own_types).then(|| format!(" --format {}", as_run(self.arithmetic)));
        let layers = self.layers.iter().map(|(k, &own)| format!(" --layer {k}={}", as_run(own)));
        let table = self.calibration.as_ref().map(|_| " --calibrate TABLE".to_owned());
        let axes = self.axes.iter().map(|(name, length)| {
            // Any other name could mean something to a shell.
            let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_.:/".contains(c));
            format!(" --axis {}={length}", if is_plain { name } else { "NAME" })
        });
        let flags: String = axes.chain(format).chain(layers).chain(table).collect();
        format!("eval{flags} --at {}", at.join(","))
    }
}

impl Display for ClaimFacts {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Eps(bound) => write!(f, "error ≤ that of correct rounding + {bound}"),
            Self::MaxError(bound) => write!(f, "error ≤ {bound}"),
            Self::MaxUlp(bound) => write!(f, "error ≤ {bound} ulp"),
            Self::SameClass(None) => write!(f, "the largest output is the baseline's"),
            Self::SameClass(Some(threshold)) => {
                write!(f, "above {threshold} just where the baseline is")
            }
            Self::SameClassWithMargin { threshold, margin } => {
                write!(f, "{}, unless that ", Self::SameClass(threshold.clone()))?;
                match threshold {
                    None => write!(f, "leads by less than {margin}"),
                    Some(threshold) => write!(f, "is less than {margin} from {threshold}"),
                }
            }
            Self::Robust(None) => write!(f, "the largest output is the row's"),
            Self::Robust(Some(threshold)) => write!(f, "above {threshold} just if the row is"),
            Self::Property(hash) => write!(f, "no point is unsafe (property {hash:.12})"),
            Self::NoOverflow => write!(f, "no step overflows"),
        }
    }
}

pub(crate) fn in_words(arithmetic: Arithmetic, own_types: bool) -> String {
    if own_types { "its own types".to_owned() } else { arithmetic.to_string() }
}

/// The shortest decimal that reads back as `value`: in `format`, or, for an output of a node with
/// a wider type, in the first common format that holds it.
fn decimal(format: Format, value: Value) -> String {
    let holds = |format: &Format| !value.is_finite() || format.round(&Real::of(value)) == value;
    [format, Format::FP32, Format::FP64]
        .into_iter()
        .find(holds)
        .unwrap_or(Format::WIDEST)
        .decimal(value)
}

pub(crate) fn list(format: Format, values: &[Value]) -> String {
    let shown: Vec<_> = values.iter().take(LISTED).map(|&value| decimal(format, value)).collect();
    format!("({}{})", shown.join(", "), if values.len() > LISTED { ", …" } else { "" })
}

/// A value in its shortest decimal, and exactly: `0.1 (0x1.998p-4)`.
pub(crate) fn both_ways(format: Format, value: Value) -> String {
    match value.is_finite() && !value.is_zero() {
        true => format!("{} ({value})", decimal(format, value)),
        false => format.decimal(value),
    }
}

/// A value as a float with so many `fraction_bits` shows it.
pub(super) fn coarsely(value: Value, fraction_bits: u32) -> String {
    let coarse = Format::unbounded(fraction_bits);
    coarse.decimal(if value.is_finite() { coarse.round(&Real::of(value)) } else { value })
}

/// A value to about four digits.
pub(crate) fn rounded(value: Value) -> String {
    coarsely(value, 11)
}

/// A mean or an RMS error, to about six digits.
fn average(value: Value) -> String {
    coarsely(value, 19)
}

/// `1 point`, or `2,048 points`.
pub(crate) fn counted(count: u128, noun: &str) -> String {
    format!("{} {noun}{}", Count::from(count), if count == 1 { "" } else { "s" })
}

/// The size of a grid.
pub(crate) fn points(count: Option<&Count>) -> String {
    match count.map(|count| (count, count.to_u128())) {
        Some((_, Some(count))) if count < 1 << 70 => counted(count, "point"),
        Some((count, _)) => format!("at least 2^{} points", count.log2()),
        None => "infinitely many points".to_owned(),
    }
}

/// A share of unfinished work, rounded down, so that it never reads as all.
pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", (share * 1000.0).floor().clamp(0.0, 999.0) / 10.0)
}

/// Three digits or so of a rate: `950`, `12.5 million`, `3.1e20`.
pub(crate) fn amount(number: f64) -> String {
    match number {
        ..1e6 => Count::from(number.round() as u128).to_string(),
        ..1e9 => format!("{:.1} million", number / 1e6),
        ..1e12 => format!("{:.1} billion", number / 1e9),
        _ => format!("{number:.1e}"),
    }
}

/// A time, in the unit that suits it.
pub(crate) fn duration(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        ..63e6 => format!("{:.0} days", seconds / 86_400.0),
        _ => format!("{} years", amount(seconds / 31_557_600.0)),
    }
}
