//! Lists of values as text, such as `x[0, 4:8] bias*3`.
//!
//! A list is a row of references. Each names an input or a node, may choose among its values in
//! brackets, and may be repeated with `*`.

use std::collections::HashMap;
use std::ops::Range;

use crate::error::{Error, Result, quote, refuse};
use crate::model::ValueId;

/// A file may stand for this many operands and results, and [`VALUES_PER_BYTE`] more for each of
/// its bytes. Ranges and repeats would otherwise let a few bytes ask for any amount of memory.
const FREE_VALUES: usize = 1 << 26;
const VALUES_PER_BYTE: usize = 64;

/// Whether a reference can use `name`.
pub(super) fn is_id(name: &str) -> bool {
    !name.is_empty() && !name.contains(ends_id)
}

fn ends_id(c: char) -> bool {
    c.is_whitespace() || "[]*,".contains(c)
}

pub(super) struct Reference<'a> {
    pub id: &'a str,
    /// What stands between the brackets.
    indices: Option<&'a str>,
    times: usize,
}

pub(super) fn parse(list: &str) -> Result<Vec<Reference<'_>>> {
    let mut references = Vec::new();
    let mut rest = list.trim_start();
    while !rest.is_empty() {
        let Some((reference, after)) = split_reference(rest) else {
            refuse!("can't read {}; write values as in `x[0, 4:8] y*3`", quote(rest));
        };
        references.push(reference);
        rest = after.trim_start();
    }
    Ok(references)
}

/// The first reference in `text`, and what follows it.
fn split_reference(text: &str) -> Option<(Reference<'_>, &str)> {
    let split_word = |text| str::split_at(text, str::find(text, ends_id).unwrap_or(text.len()));
    let (id, mut rest) = split_word(text);
    let mut reference = Reference { id, indices: None, times: 1 };
    if let Some(opened) = rest.strip_prefix('[') {
        let (indices, after) = opened.split_once(']')?;
        (reference.indices, rest) = (Some(indices), after);
    }
    if let Some(starred) = rest.trim_start().strip_prefix('*') {
        let (times, after) = split_word(starred.trim_start());
        (reference.times, rest) = (times.parse().ok()?, after);
    }
    is_id(id).then_some((reference, rest))
}

/// Indices at equal steps.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Slice {
    first: usize,
    count: usize,
    step: usize,
}

impl Slice {
    fn whole(count: usize) -> Self {
        Self { first: 0, count, step: 1 }
    }

    /// Reads `I`, `FIRST:END` or `FIRST:END:STEP`, as indices of `size` values.
    fn parse(text: &str, size: usize) -> Result<Self> {
        let numbers: Option<Vec<usize>> = text.split(':').map(|n| n.trim().parse().ok()).collect();
        let (first, end, step) = match numbers.as_deref() {
            Some(&[index]) => (index, index.saturating_add(1), 1),
            Some(&[first, end]) if first < end => (first, end, 1),
            Some(&[first, end, step]) if first < end && step > 0 => (first, end, step),
            _ => refuse!("{} is not an index, or a rising range such as 4:8 or 0:8:2", quote(text)),
        };
        if end > size {
            refuse!("{} goes beyond its {size} values, which count from 0", quote(text.trim()));
        }
        Ok(Self { first, count: (end - first).div_ceil(step), step })
    }

    /// The slice with which `ids` begins, within `source`.
    fn leading(ids: &[ValueId], source: &Range<usize>) -> Self {
        let id = |k: usize| ids.get(k).map(|&id| id as usize).filter(|id| source.contains(id));
        let first = ids[0] as usize;
        let step = id(1).and_then(|second| second.checked_sub(first)).unwrap_or(0);
        // A value that is repeated is left for `*`.
        let continues = |&k: &usize| id(k) == Some(first + k * step) && id(k + 1) != id(k);
        let count = 1 + (1..).take_while(continues).count();
        let is_range = step == 1 || step > 1 && count > 2;
        let (count, step) = if is_range && count > 1 { (count, step) } else { (1, 1) };
        Self { first: first - source.start, count, step }
    }

    fn text(self) -> String {
        let Self { first, count, step } = self;
        let end = first + (count - 1) * step + 1;
        match (count, step) {
            (1, _) => first.to_string(),
            (_, 1) => format!("{first}:{end}"),
            _ => format!("{first}:{end}:{step}"),
        }
    }
}

/// The inputs and nodes that have been read so far.
pub(super) struct Reader {
    sources: HashMap<String, Range<usize>>,
    /// The number of their values.
    pub known: usize,
    /// How many more operands and results the file may stand for.
    allowance: usize,
}

impl Reader {
    pub fn new(file_bytes: usize) -> Self {
        let allowance = file_bytes.saturating_mul(VALUES_PER_BYTE).saturating_add(FREE_VALUES);
        Self { sources: HashMap::new(), known: 0, allowance: allowance.min(ValueId::MAX as usize) }
    }

    pub fn has(&self, id: &str) -> bool {
        self.sources.contains_key(id)
    }

    /// Numbers the next `size` values, and lets later references call them `id`.
    pub fn define(&mut self, id: &str, size: usize) -> Result<()> {
        if !is_id(id) {
            refuse!("it needs a `name` or an `id`, without spaces, commas, brackets or `*`");
        }
        self.spend(size)?;
        if self.sources.insert(id.to_owned(), self.known..self.known + size).is_some() {
            refuse!("an earlier input or node has the same name; rename one, or give it an `id`");
        }
        self.known += size;
        Ok(())
    }

    pub fn read(&mut self, list: &str) -> Result<Vec<ValueId>> {
        let mut ids = Vec::new();
        for Reference { id, indices, times } in parse(list)? {
            let Some(source) = self.sources.get(id).cloned() else {
                refuse!("it reads {}, but no input or node has that name", quote(id));
            };
            let slices: Result<Vec<_>> = match indices {
                Some(list) => list.split(',').map(|s| Slice::parse(s, source.len())).collect(),
                None => Ok(vec![Slice::whole(source.len())]),
            };
            let slices = slices.map_err(|e| e.at(format_args!("reading {}", quote(id))))?;
            let total = times.saturating_mul(slices.iter().map(|slice| slice.count).sum());
            self.spend(total)?;
            let once = slices.iter().flat_map(|&Slice { first, count, step }| {
                (0..count).map(move |k| (source.start + first + k * step) as ValueId)
            });
            ids.extend(once.cycle().take(total));
        }
        Ok(ids)
    }

    fn spend(&mut self, values: usize) -> Result<()> {
        self.allowance = self.allowance.checked_sub(values).ok_or_else(|| {
            Error::input("the network would be far larger than its file; check the sizes")
        })?;
        Ok(())
    }
}

/// The id and the values of each input and node, in order.
pub(super) struct Writer(pub Vec<(String, Range<usize>)>);

impl Writer {
    pub fn write(&self, mut ids: &[ValueId]) -> String {
        // Each is a source, a slice of it, and how often that is repeated.
        let mut pieces: Vec<(usize, Slice, usize)> = Vec::new();
        while let Some(&first) = ids.first() {
            let source = self.0.partition_point(|(_, values)| values.end <= first as usize);
            let slice = Slice::leading(ids, &self.0[source].1);
            match pieces.last_mut() {
                Some(last) if (last.0, last.1) == (source, slice) => last.2 += 1,
                _ => pieces.push((source, slice, 1)),
            }
            ids = &ids[slice.count..];
        }
        let references = pieces.chunk_by(|a, b| a.0 == b.0 && (a.2, b.2) == (1, 1)).map(|chunk| {
            let (source, slice, times) = chunk[0];
            let (mut text, values) = self.0[source].clone();
            if chunk.len() > 1 || slice != Slice::whole(values.len()) {
                let slices: Vec<_> = chunk.iter().map(|(_, slice, _)| slice.text()).collect();
                text += &format!("[{}]", slices.join(", "));
            }
            if times > 1 { format!("{text}*{times}") } else { text }
        });
        references.collect::<Vec<_>>().join(" ")
    }
}
