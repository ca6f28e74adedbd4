//! Lists of arithmetics, in which a range stands for a whole family.

use super::Arithmetic;
use crate::error::{Result, quote, refuse};

/// More than all of pPqQ.
const MAX_MEMBERS: usize = 2048;

impl Arithmetic {
    /// Reads a list with commas. A range of numbers stands for each of them in turn, so
    /// `p2..10q3..8` is a family of 54 formats.
    ///
    /// ```
    /// let list = everyfloat::Arithmetic::list("p1..2q4..5+sat,bf16")?;
    /// let names: Vec<_> = list.iter().map(ToString::to_string).collect();
    /// assert_eq!(names, ["p1q4+sat", "p1q5+sat", "p2q4+sat", "e5m2+sat", "bf16"]);
    /// # Ok::<(), everyfloat::Error>(())
    /// ```
    pub fn list(text: &str) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for entry in text.split_terminator(',') {
            for member in members(entry)? {
                all.push(member.parse()?);
            }
        }
        Ok(all)
    }
}

/// Each text that `family` stands for, with its last range changing fastest.
fn members(family: &str) -> Result<Vec<String>> {
    let is_digit = |c: char| c.is_ascii_digit();
    let (mut members, mut rest) = (vec![String::new()], family);
    while let Some((before, after)) = rest.split_once("..") {
        let head = before.trim_end_matches(is_digit);
        rest = after.trim_start_matches(is_digit);
        let ends = [&before[head.len()..], &after[..after.len() - rest.len()]];
        let range = match ends.map(str::parse::<u16>) {
            [Ok(first), Ok(last)] if first <= last => first..=last,
            _ => refuse!(
                "{}: a range runs from a number up to another, as in p2..10q3..8",
                quote(family)
            ),
        };
        if members.len() * range.len() > MAX_MEMBERS {
            refuse!("{} has over {MAX_MEMBERS} members; narrow its ranges", quote(family));
        }
        let longer =
            |start: &String| Vec::from_iter(range.clone().map(|n| format!("{start}{head}{n}")));
        members = members.iter().flat_map(longer).collect();
    }
    Ok(members.into_iter().map(|start| start + rest).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_stands_for_each_of_its_numbers() {
        assert_eq!(Arithmetic::list("p2..10q3..8").unwrap().len(), 54);
        assert_eq!(Arithmetic::list("p1..112q2..15").unwrap().len(), 1568);
        assert_eq!(
            members("binary8p3..4se+acc=p9..9q8").unwrap(),
            ["binary8p3se+acc=p9q8", "binary8p4se+acc=p9q8"]
        );
        for (text, words) in [
            ("p5..2q4", "a range runs"),
            ("p..2q4", "a range runs"),
            ("p1..2..3q4", "a range runs"),
            ("p1..99999999999q4", "a range runs"),
            ("p1..999q1..999", "narrow its ranges"),
            ("p1..3q1..2", "`p1q1` is out of range"),
        ] {
            assert!(Arithmetic::list(text).unwrap_err().to_string().contains(words), "{text}");
        }
        assert!("p2..3q4".parse::<Arithmetic>().unwrap_err().to_string().contains("only a list"));
    }
}
