//! The page around the plots.

use crate::error::printable;
use crate::judge::Verdict;

const STYLE: &str = include_str!("page.css");

pub(super) struct Page<'a> {
    pub verdict: Option<Verdict>,
    pub headline: &'a str,
    pub subject: &'a str,
    /// HTML, unlike the other fields.
    pub sections: &'a str,
    pub command: &'a str,
}

impl Page<'_> {
    pub fn render(&self) -> String {
        let (headline, class) = (escape(self.headline), verdict_class(self.verdict));
        let (subject, sections) = (paragraph("subject", self.subject), self.sections);
        let command = preformatted("To repeat this run", self.command);
        let version = env!("CARGO_PKG_VERSION");
        format!(
            r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>everyfloat: {headline}</title>
<style>
{STYLE}</style>
</head>
<body>
<main class="everyfloat">
<header class="{class}">
<h1>{headline}</h1>
{subject}</header>
{sections}{command}<footer>everyfloat {version}</footer>
</main>
</body>
</html>
"#
        )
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

/// Nothing for no text.
pub(super) fn paragraph(class: &str, text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("<p class=\"{class}\">{}</p>\n", escape(text))
    }
}

/// A section of terminal text; nothing for no text.
pub(super) fn preformatted(heading: &str, text: &str) -> String {
    let lines: Vec<_> = text.lines().map(escape).collect();
    if lines.is_empty() {
        return String::new();
    }
    format!("<section>\n<h2>{heading}</h2>\n<pre>{}</pre>\n</section>\n", lines.join("\n"))
}

/// A line of text that stays text, in an element or in a quoted attribute.
pub(super) fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    entities.iter().fold(printable(text), |text, &(special, entity)| text.replace(special, entity))
}
