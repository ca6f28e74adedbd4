//! Splitting an expression into numbers, names and signs.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Number,
    Name,
    /// Any other character. `**` is `^`.
    Sign(char),
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// Where it starts, in bytes.
    pub start: usize,
}

impl<'a> Token<'a> {
    /// The first token at or after byte `from`.
    pub fn read(text: &'a str, from: usize) -> Self {
        let rest = text[from..].trim_start();
        let (kind, length) = match rest.chars().next() {
            None => (Kind::End, 0),
            Some('0'..='9' | '.') => (Kind::Number, number_length(rest)),
            Some('a'..='z' | 'A'..='Z' | '_') => {
                (Kind::Name, run(rest, |c| c.is_ascii_alphanumeric() || c == '_'))
            }
            Some('*') if rest.starts_with("**") => (Kind::Sign('^'), 2),
            // Text pasted from a paper has a true minus sign.
            Some(minus @ '\u{2212}') => (Kind::Sign('-'), minus.len_utf8()),
            Some(sign) => (Kind::Sign(sign), sign.len_utf8()),
        };
        Self { kind, text: &rest[..length], start: text.len() - rest.len() }
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// The length of the leading characters that pass a test.
fn run(text: &str, test: impl Fn(char) -> bool) -> usize {
    text.len() - text.trim_start_matches(test).len()
}

/// An `e` belongs to a number only if digits follow it, so `2e` is a number and a name.
fn number_length(text: &str) -> usize {
    let hexadecimal = text.starts_with("0x") || text.starts_with("0X");
    let (prefix, radix, marks) =
        if hexadecimal { (2, 16, ['p', 'P']) } else { (0, 10, ['e', 'E']) };
    let mantissa = prefix + run(&text[prefix..], |c| c.is_digit(radix) || c == '.');
    let Some(exponent) = text[mantissa..].strip_prefix(marks) else { return mantissa };
    let digits = exponent.strip_prefix(['+', '-', '\u{2212}']).unwrap_or(exponent);
    match run(digits, |c| c.is_ascii_digit()) {
        0 => mantissa,
        length => text.len() - digits.len() + length,
    }
}
