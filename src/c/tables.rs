//! Numbers as C writes them, and the constant tables of a file.

use std::collections::HashMap;

use crate::number::{Format, Value};

/// The longest line of a table.
const WIDTH: usize = 100;

/// A type of C. Within integers and within floats, each holds all before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Type {
    Int8,
    Int16,
    Int32,
    Int64,
    Float,
    Double,
}

impl Type {
    /// The narrowest that holds these integers.
    pub fn of_integers(integers: impl IntoIterator<Item = i64>) -> Self {
        let narrowest = |integer: i64| match integer.max(!integer) {
            ..0x80 => Self::Int8,
            0x80..0x8000 => Self::Int16,
            0x8000..0x8000_0000 => Self::Int32,
            _ => Self::Int64,
        };
        integers.into_iter().map(narrowest).max().unwrap_or(Self::Int8)
    }

    /// The narrowest that holds these formats, which lie within fp64.
    pub fn of_formats(mut formats: impl Iterator<Item = Format>) -> Self {
        if formats.all(|format| Format::FP32.contains(format)) { Self::Float } else { Self::Double }
    }

    pub fn is_integer(self) -> bool {
        self < Self::Float
    }

    pub fn name(self) -> &'static str {
        ["int8_t", "int16_t", "int32_t", "int64_t", "float", "double"][self as usize]
    }

    /// A value that it holds. C reads hexadecimal exactly, which it doesn't promise of decimals.
    pub fn literal(self, value: Value) -> String {
        let suffix = if self == Self::Float { "f" } else { "" };
        match value.to_f64() {
            number if self.is_integer() => (number as i64).to_string(),
            number if number.is_nan() => "EF_NAN".to_owned(),
            f64::INFINITY => "EF_INFINITY".to_owned(),
            f64::NEG_INFINITY => "-EF_INFINITY".to_owned(),
            number if value.is_integer() && number.abs() < 1e6 => format!("{number}.0{suffix}"),
            _ => format!("{value}{suffix}"),
        }
    }
}

pub(super) fn is_single(value: Value) -> bool {
    Value::from(value.to_f32()) == value
}

/// The [definition](Definitions::add) of a table of these literals, or of a zero if there are none.
pub(super) fn table(kind: &str, items: impl Iterator<Item = String>) -> String {
    let (mut body, mut count, mut column) = (String::new(), 0, WIDTH);
    for item in items {
        if column + item.len() + 2 > WIDTH {
            body += "\n   ";
            column = 3;
        }
        body.extend([" ", &item, ","]);
        (count, column) = (count + 1, column + item.len() + 2);
    }
    let body = if count == 0 { "0" } else { body.trim_end_matches(',') };
    format!("static const {kind} $name[{}] = {{{body}}};", count.max(1))
}

pub(super) fn integer_table(integers: &[i64]) -> String {
    let kind = Type::of_integers(integers.iter().copied());
    table(kind.name(), integers.iter().map(i64::to_string))
}

/// What is defined outside the functions of a file. Equal definitions are written once.
#[derive(Default)]
pub(super) struct Definitions {
    text: String,
    /// The name of each definition, by its text.
    names: HashMap<String, String>,
    /// How many names have each stem.
    counts: HashMap<String, usize>,
}

impl Definitions {
    /// Adds `definition`, in which `$name` stands for its name, and returns that name.
    pub fn add(&mut self, stem: &str, definition: String) -> String {
        if let Some(name) = self.names.get(&definition) {
            return name.clone();
        }
        // The name of a format may have a minus sign.
        let stem = stem.replace('-', "m");
        let count = self.counts.entry(stem.clone()).or_default();
        let name = if *count == 0 { format!("ef_{stem}") } else { format!("ef_{stem}_{count}") };
        *count += 1;
        self.text += &definition.replace("$name", &name);
        self.text += "\n\n";
        self.names.insert(definition, name.clone());
        name
    }

    pub fn integers(&mut self, stem: &str, integers: &[i64]) -> String {
        self.add(stem, integer_table(integers))
    }

    /// A table for code that computes in `kind`. Its own type is the narrowest that will do.
    pub fn values(&mut self, stem: &str, kind: Type, values: &[Value]) -> String {
        let kind = match kind {
            _ if kind.is_integer() => Type::of_integers(values.iter().map(|v| v.to_f64() as i64)),
            _ if values.iter().copied().all(is_single) => Type::Float,
            _ => Type::Double,
        };
        self.add(stem, table(kind.name(), values.iter().map(|&value| kind.literal(value))))
    }

    /// The text of all that was added since the last call.
    pub fn take_text(&mut self) -> String {
        std::mem::take(&mut self.text)
    }
}
