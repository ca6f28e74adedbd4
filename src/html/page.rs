//! The page around the plots.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::error::printable;
use crate::judge::Verdict;

const STYLE: &str = include_str!("page.css");
/// Lets the page fetch nothing and run no script.
const SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub(super) struct Page<'a> {
    pub verdict: Option<Verdict>,
    pub headline: &'a str,
    /// What must be read with the headline.
    pub caveat: Option<String>,
    /// A line on what was run.
    pub subject: &'a str,
    pub sections: Markup,
    pub command: &'a str,
}

impl Page<'_> {
    pub fn render(&self) -> String {
        let headline = printable(self.headline);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(SECURITY_POLICY);
                    title { "everyfloat: " (headline) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    main.everyfloat {
                        header class=(verdict_class(self.verdict)) {
                            h1 { (headline) }
                            (paragraph("caveat", self.caveat.as_deref().unwrap_or_default()))
                            (paragraph("subject", self.subject))
                        }
                        (self.sections)
                        (preformatted("To repeat this run", self.command))
                        footer { "everyfloat " (env!("CARGO_PKG_VERSION")) }
                    }
                }
            }
        };
        page.into_string() + "\n"
    }
}

pub(super) fn verdict_class(verdict: Option<Verdict>) -> &'static str {
    match verdict {
        Some(Verdict::Holds) => "holds",
        Some(Verdict::Violated) => "violated",
        Some(Verdict::Undecided | Verdict::Partial) => "undecided",
        None => "plain",
    }
}

/// A paragraph, or nothing where `text` is empty.
pub(super) fn paragraph(class: &str, text: &str) -> Markup {
    html! { @if !text.is_empty() { p class=(class) { (printable(text)) } } }
}

/// A section of terminal text, or nothing where `text` is empty.
pub(super) fn preformatted(heading: &str, text: &str) -> Markup {
    let lines: Vec<_> = text.lines().map(printable).collect();
    html! { @if !lines.is_empty() { section { h2 { (heading) } pre { (lines.join("\n")) } } } }
}
