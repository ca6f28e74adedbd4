//! Results as one self-contained page, with plots in SVG and no scripts.

mod answer;
mod comparison;
mod curves;
mod decades;
mod frame;
mod labels;
mod maps;
mod page;
mod plots;
#[cfg(test)]
mod tests;
mod ticks;
mod tradeoffs;

use maud::{Markup, html};

use page::{Page, paragraph, preformatted};
use plots::Plots;

use crate::construct::Built;
use crate::error::{ErrorKind, Result, excerpt};
use crate::judge::Verdict;
use crate::plan::Settings;
use crate::plot::canvas::Canvas;
use crate::question::{Claim, Question};
use crate::report::text::QUOTED;
use crate::report::{ClaimFacts, Report, Run};
use crate::run::compare::Comparison;
use crate::run::{Identification, Tuning};

/// A finished sweep, with what its plots show. [`Question::sweep_for_html`] makes one.
pub struct PlottedSweep<'a> {
    /// What [`Question::sweep`] would have returned.
    pub report: Report,
    question: &'a Question<'a>,
    canvas: Option<Canvas>,
}

impl PlottedSweep<'_> {
    /// As [`Question::html`].
    pub fn html(&self, settings: &Settings, command: &str) -> Result<String> {
        self.question.page(&self.report, settings, command, self.canvas.as_ref())
    }
}

impl Question<'_> {
    /// Sweeps, and gathers what the plots show on the way, so that a page takes no second sweep.
    pub fn sweep_for_html(&self, settings: &Settings) -> Result<PlottedSweep<'_>> {
        let (report, canvas) = self.sweep_on_canvas(settings)?;
        Ok(PlottedSweep { report, question: self, canvas })
    }

    /// A page with `report`, which is this question's, and plots of output, target and error.
    ///
    /// The plots take a sweep of their own. Where they can't be made, as after an early
    /// stop, the page says why. It shows `command`, unless that is empty, as the way to repeat the run.
    pub fn html(&self, report: &Report, settings: &Settings, command: &str) -> Result<String> {
        self.page(report, settings, command, None)
    }

    fn page(
        &self,
        report: &Report,
        settings: &Settings,
        command: &str,
        canvas: Option<&Canvas>,
    ) -> Result<String> {
        // No one slice shows many boxes.
        if report.around.is_some() {
            return Ok(report_page(report, answer::section(report), command));
        }
        let plots = match self.slice(report, settings, canvas) {
            Ok(slice) => Plots { slice: &slice, report, claim: self.claim.as_ref() }.section(),
            Err(error) if matches!(error.kind(), ErrorKind::Input | ErrorKind::Stopped) => {
                let cause =
                    if error.is_stop() { "they were stopped".into() } else { error.to_string() };
                settings.notice(&format!("the page has no plots: {cause}"));
                html! { section { (paragraph("note", &format!("No plots: {cause}."))) } }
            }
            Err(error) => return Err(error),
        };
        Ok(report_page(report, html! { (answer::section(report)) (plots) }, command))
    }
}

#[cfg(feature = "python")]
impl Report {
    /// A page without plots, for a report whose network is not at hand.
    pub(crate) fn html(&self) -> String {
        report_page(self, answer::section(self), "")
    }
}

impl Built {
    /// As [`Question::html`]. A network that memorizes a table has no plots.
    pub fn html(&self, settings: &Settings, command: &str) -> Result<String> {
        let report = &self.report;
        let (Some(target), Some(ClaimFacts::Eps(eps))) = (&report.target, &report.claim) else {
            return Ok(report_page(report, html! {}, command));
        };
        Question::new(&self.network)
            .domain(report.domain.parse()?)
            .target(target.parse()?)
            .claim(Claim::Eps(eps.parse()?))
            .html(report, settings, command)
    }
}

impl Comparison {
    /// A page with the table, and plots of error against bits. It shows `command`, unless that is
    /// empty, as the way to repeat the run.
    pub fn html(&self, command: &str) -> String {
        let headline = self.conclusion().unwrap_or_else(|| "Arithmetics side by side".to_owned());
        let sections =
            html! { (tradeoffs::section(self)) (comparison::table(self)) (files(&self.asked.run)) };
        let (verdict, subject) = (self.verdict(), &self.introduction());
        Page { verdict, headline: &headline, caveat: None, subject, sections, command }.render()
    }

    /// The plot of error against bits, as an SVG file. It shows the mean or the RMS error where the
    /// rows are [sorted](Self::sort) by that, and otherwise the worst.
    pub fn svg(&self) -> String {
        tradeoffs::document(self)
    }
}

impl Tuning {
    /// A page with the answer and the sensitivities. It shows `command`, unless that is empty, as
    /// the way to repeat the run.
    pub fn html(&self, command: &str) -> String {
        let [caption, sensitivities] = self.sensitivities();
        let sections = html! {
            (preformatted("The assignment", &self.assignment().unwrap_or_default()))
            (preformatted("To run it", &self.flags().unwrap_or_default()))
            (preformatted(&caption, &sensitivities))
            (paragraph("note", &self.effort()))
            (files(&self.asked.run))
        };
        let (verdict, headline) = (Some(self.verdict()), &self.conclusion());
        let subject = &self.introduction();
        Page { verdict, headline, caveat: None, subject, sections, command }.render()
    }
}

impl Identification {
    /// A page with the nearest arithmetics. It shows `command`, unless that is empty, as the way to
    /// repeat the run.
    pub fn html(&self, command: &str) -> String {
        let sections = html! {
            (preformatted("The nearest", &self.nearest()))
            (preformatted("Not run", &self.refusals().join("\n")))
            (files(&self.run))
        };
        let verdict = match self.matches().is_empty() {
            false => Verdict::Holds,
            true if self.fits().is_empty() => Verdict::Violated,
            true => Verdict::Undecided,
        };
        let (verdict, caveat) = (Some(verdict), Some(self.caveats().join(" ")));
        Page { verdict, headline: &self.headline(), caveat, subject: "", sections, command }
            .render()
    }
}

fn files(run: &Run) -> Markup {
    let lines: Vec<_> = run.file_rows().into_iter().map(|(_, line)| line).collect();
    preformatted("Files read, with their SHA-256", &lines.join("\n"))
}

fn report_page(report: &Report, plots: Markup, command: &str) -> String {
    let text = report.to_string();
    // The text has the headline and any caveat, an empty line, and then indented facts.
    let (headline, facts) = text.split_once("\n\n").unwrap_or_default();
    let headline = headline.lines().next().unwrap_or_default();
    let facts: Vec<_> = facts.lines().map(|line| line.strip_prefix("  ").unwrap_or(line)).collect();
    let layers: Vec<_> =
        report.layers.iter().map(|(k, own)| format!("layer {k} in {own}")).collect();
    let subject = [
        Some(report.arithmetic.to_string()),
        (!layers.is_empty()).then(|| layers.join(", ")),
        report.target.as_ref().map(|target| format!("target {target}")),
        report.baseline_in_words().map(|baseline| format!("against {baseline}")),
        report.claim.as_ref().map(ToString::to_string),
    ];
    let subject: Vec<_> = subject.iter().flatten().map(|part| excerpt(part, QUOTED)).collect();
    let sections = html! { (plots) (preformatted("Report", &facts.join("\n"))) };
    let subject = &subject.join(" · ");
    Page { verdict: report.verdict, headline, caveat: report.caveat(), subject, sections, command }
        .render()
}
