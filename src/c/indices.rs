//! Finding the strides in lists of places, since a graph has no tensors to say what they are.

use std::collections::HashMap;
use std::hash::Hash;

use super::tables::Definitions;

/// One digit of a counter: the counter over `stride`, modulo the length of `adds`.
struct Digit {
    stride: usize,
    /// What each value of the digit adds to the result.
    adds: Vec<i64>,
}

impl Digit {
    /// What each further step adds, if that is always the same.
    fn slope(&self) -> Option<i64> {
        let slope = self.adds[1];
        self.adds.windows(2).all(|pair| pair[1] - pair[0] == slope).then_some(slope)
    }
}

/// `list[i]` less `list[0]`, as a sum of what each digit of `i` adds.
fn digits(list: &[i64]) -> Vec<Digit> {
    let (mut digits, mut stride) = (Vec::<Digit>::new(), 1);
    let mut rest = Vec::from_iter(list.iter().map(|entry| entry - list[0]));
    while rest.len() > 1 {
        let separates = |&base: &usize| {
            let repeats = |run: &[i64]| run.iter().zip(&rest).all(|(a, b)| a - run[0] == *b);
            rest.len().is_multiple_of(base) && rest.chunks(base).all(repeats)
        };
        let base = (2..rest.len()).find(separates).unwrap_or(rest.len());
        let digit = Digit { stride, adds: rest[..base].to_vec() };
        match digits.last_mut().and_then(|last| Some((last.slope()?, last))) {
            Some((slope, last)) if digit.slope() == Some(slope * last.adds.len() as i64) => {
                last.adds = (0..(last.adds.len() * base) as i64).map(|k| k * slope).collect();
            }
            _ => digits.push(digit),
        }
        (rest, stride) = (rest.into_iter().step_by(base).collect(), stride * base);
    }
    digits
}

/// `counter / stride % base`, for a counter below `end`.
fn digit_of(counter: &str, stride: usize, base: usize, end: usize) -> String {
    let quotient = if stride > 1 { format!("{counter} / {stride}") } else { counter.to_owned() };
    if stride * base < end { format!("{quotient} % {base}") } else { quotient }
}

/// An expression for `list[counter]`, with strides wherever they can replace a table.
pub(super) fn strided(list: &[i64], counter: &str, stem: &str, to: &mut Definitions) -> String {
    let mut parts = Vec::from_iter((list[0] != 0).then(|| list[0].to_string()));
    let digits = digits(list);
    if matches!(&digits[..], [only] if only.slope().is_none()) {
        return format!("{}[{counter}]", to.integers(stem, list));
    }
    for digit in digits.iter().rev() {
        let value = digit_of(counter, digit.stride, digit.adds.len(), list.len());
        parts.extend(match digit.slope() {
            Some(0) => None,
            Some(1) => Some(value),
            Some(slope) => Some(format!("{value} * {slope}")),
            None => Some(format!("{}[{value}]", to.integers(stem, &digit.adds))),
        });
    }
    if parts.is_empty() { "0".to_owned() } else { parts.join(" + ") }
}

/// An expression for `list[k]` in an inner loop, where a table is quicker than a division.
pub(super) fn of_term(list: &[i64], stem: &str, to: &mut Definitions) -> String {
    match digits(list).len() {
        0 | 1 => strided(list, "k", stem, to),
        _ => format!("{}[k]", to.integers(stem, list)),
    }
}

/// `list` without its repeats, and an expression for the place there of `list[i]`.
pub(super) fn without_repeats<T: Copy + PartialEq>(list: &[T]) -> (Vec<T>, String) {
    let divisors = |length: usize| (1..=length).filter(move |&n| length.is_multiple_of(n));
    let has_runs = |&n: &usize| list.chunks(n).all(|run| run.iter().all(|entry| *entry == run[0]));
    let stride = divisors(list.len()).rfind(has_runs).unwrap_or(1);
    let mut kept = Vec::from_iter(list.iter().step_by(stride).copied());
    let period = divisors(kept.len()).find(|&n| kept[n..] == kept[..kept.len() - n]);
    kept.truncate(period.unwrap_or(kept.len()));
    let place = digit_of("i", stride, kept.len(), list.len());
    (kept, place)
}

/// The distinct items, and the place of each item among them.
pub(super) fn numbered<T: Clone + Eq + Hash>(items: impl Iterator<Item = T>) -> (Vec<T>, Vec<i64>) {
    let (mut distinct, mut seen) = (Vec::new(), HashMap::new());
    let number = |item: T| {
        *seen.entry(item).or_insert_with_key(|item| {
            distinct.push(item.clone());
            distinct.len() as i64 - 1
        })
    };
    let numbers = items.map(number).collect();
    (distinct, numbers)
}

/// Lists that differ only in where they start and in their gaps, as the patches of a convolution do.
pub(super) struct Window {
    /// Entry `k` of list `n` is `starts[n] + offsets[k]`, unless it is a gap.
    pub starts: Vec<i64>,
    pub offsets: Vec<i64>,
}

impl Window {
    /// The lists have one length, and `None` for a gap.
    pub fn find(lists: &[Vec<Option<i64>>]) -> Option<Self> {
        let fullest = lists.iter().max_by_key(|list| list.iter().flatten().count())?;
        let origin = fullest.iter().flatten().next().copied().unwrap_or(0);
        let mut offsets = Vec::from_iter(fullest.iter().map(|place| Some((*place)? - origin)));
        let mut starts = Vec::new();
        for list in lists {
            let mut known = list.iter().zip(&offsets);
            let start = known.find_map(|(place, offset)| Some((*place)? - (*offset)?)).unwrap_or(0);
            for (place, offset) in list.iter().zip(&mut offsets) {
                let fits = |place: i64| start + *offset.get_or_insert(place - start) == place;
                place.is_none_or(fits).then_some(())?;
            }
            starts.push(start);
        }
        Some(Self { starts, offsets: offsets.into_iter().map(|at| at.unwrap_or(0)).collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transposed_tensor_needs_no_table() {
        let list = Vec::from_iter((0..24).map(|i| 5 + i / 6 + i % 6 * 4));
        let mut definitions = Definitions::default();
        assert_eq!(strided(&list, "i", "at", &mut definitions), "5 + i / 6 + i % 6 * 4");
        assert_eq!(definitions.take_text(), "");
    }

    #[test]
    fn a_constant_of_each_channel_is_kept_once() {
        let list = Vec::from_iter((0..24).map(|i| [7, 9, 8][i / 4 % 3]));
        assert_eq!(without_repeats(&list), (vec![7, 9, 8], "i / 4 % 3".to_owned()));
    }
}
