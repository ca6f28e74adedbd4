//! The functions of `templates/`, of which a file gets only those that it uses.
//!
//! A template is paragraphs between blank lines. A paragraph defines the private names that no
//! earlier one mentions, since C wants everything declared before its use.

use std::collections::HashSet;

use super::names::PRIVATE;

const TEMPLATES: [&str; 8] = [
    include_str!("templates/integers.c"),
    include_str!("templates/routines.c"),
    include_str!("templates/basics.c"),
    include_str!("templates/rounding.c"),
    include_str!("templates/quick.c"),
    include_str!("templates/spans.c"),
    include_str!("templates/functions.c"),
    include_str!("templates/self_test.c"),
];

/// The paragraphs that a file doesn't have yet.
pub(super) struct Helpers(Vec<Paragraph>);

struct Paragraph {
    text: String,
    defines: Vec<String>,
}

impl Helpers {
    pub fn new() -> Self {
        let (mut paragraphs, mut known) = (Vec::new(), HashSet::new());
        for template in TEMPLATES {
            // A checkout on Windows may have other line endings.
            for text in template.replace('\r', "").trim_end().split("\n\n") {
                let defines = private_names(text).filter(|&name| known.insert(name.to_owned()));
                let defines = defines.map(str::to_owned).collect();
                paragraphs.push(Paragraph { text: format!("{text}\n\n"), defines });
            }
        }
        Self(paragraphs)
    }

    /// What must come before `code`.
    pub fn take_for(&mut self, code: &str) -> String {
        let mut used: HashSet<_> = private_names(code).map(str::to_owned).collect();
        let mut taken = Vec::new();
        for place in (0..self.0.len()).rev() {
            if self.0[place].defines.iter().any(|name| used.contains(name)) {
                let Paragraph { text, .. } = self.0.remove(place);
                used.extend(private_names(&text).map(str::to_owned));
                taken.push(text);
            }
        }
        taken.into_iter().rev().collect()
    }
}

/// Whether `code` uses a private name.
pub(super) fn uses(code: &str, name: &str) -> bool {
    private_names(code).any(|used| used == name)
}

/// Those outside comments.
fn private_names(code: &str) -> impl Iterator<Item = &str> {
    let outside = code.split("*/").flat_map(|part| part.split("/*").next());
    let words = outside.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_'));
    words.filter(|word| word.get(..PRIVATE.len()).is_some_and(|w| w.eq_ignore_ascii_case(PRIVATE)))
}
