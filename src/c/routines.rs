//! The C for the runtimes' own routines.

use std::fmt::Write;

use super::operations::Operations;
use super::step::{Source, Step, Terms};
use super::tables::{Type, integer_table, table};
use crate::number::routine::{Mlas, Multiplier, Routine, Singles};
use crate::number::{Binary, Format, Rounding};
use crate::program::columns;

/// A routine on integers, as a step whose expression is an `int32_t`. `None` for any other routine.
pub(super) fn on_integers(routine: &Routine, sources: &[Source], read: &str) -> Option<Step> {
    let length = routine.run_length();
    let first = format!("{read}$0");
    let rest = Vec::from_iter((1..length).map(|k| format!("{read}${k}"))).join(" + ");
    let factor = |bias: i32, Multiplier { left, fraction, right }| {
        format!("{{{bias}, {fraction}, {left}, {right}}}")
    };
    let lookup = |entries: &[i32], start: i32| {
        let place = if start == 0 { first.clone() } else { format!("{first} - {start}") };
        let table = integer_table(&Vec::from_iter(entries.iter().copied().map(i64::from)));
        (format!("$table[ef_clamp({place}, 0, {})]", entries.len() - 1), table)
    };
    let (code, table) = match routine {
        Routine::Rescale { channels, .. } => {
            let factors = channels.iter().map(|own| factor(own.bias, own.multiplier));
            (format!("ef_multiply({rest}, &$table[{first}])"), table("ef_factor", factors))
        }
        Routine::Add { multipliers, sign } => {
            let factors = multipliers.iter().map(|&own| factor(0, own));
            (format!("ef_scaled_sum({first}, {sign}, {rest}, $table)"), table("ef_factor", factors))
        }
        Routine::Table { first, entries } => lookup(entries, *first),
        Routine::Share { powers, .. } => {
            let (power, table) = lookup(powers, 0);
            (format!("ef_softmax_share({power}, {rest})"), table)
        }
        Routine::Function(_) | Routine::MulAdd | Routine::WideMean { .. } => return None,
    };
    let step = Step::each(None, Type::Int32, code, columns(sources, length));
    Some(Step { table: Some(table), ..step })
}

/// Bounds on the result of a routine on integers, from the ranges of a run.
pub(super) fn range(routine: &Routine, run: &[[i64; 2]]) -> [i64; 2] {
    let size = |[least, most]: &[i64; 2]| *most.max(&-least) as f64;
    let (first, rest) = (size(&run[0]), run[1..].iter().map(size).sum::<f64>());
    // Its two roundings add at most 1, and those of this product far less.
    let times = |size: f64, by: &Multiplier| size * by.factor().abs() + 2.0;
    let most = match routine {
        Routine::Rescale { channels, .. } => {
            let own = channels[run[0][0] as usize..=run[0][1] as usize].iter();
            own.map(|own| times(rest + f64::from(own.bias).abs(), &own.multiplier))
                .fold(0.0, f64::max)
        }
        Routine::Add { multipliers: [a, b, sum], .. } => {
            times(times(first, a) + times(rest, b), sum)
        }
        Routine::Table { entries, .. } => {
            return [entries.iter().min(), entries.iter().max()]
                .map(|end| end.map_or(0, |&end| end.into()));
        }
        Routine::Share { .. } => return [0, 256],
        Routine::Function(_) | Routine::MulAdd | Routine::WideMean { .. } => {
            unreachable!("{} reads no integers", routine.name())
        }
    };
    [-most as i64, most as i64]
}

impl Operations<'_> {
    /// Any routine, as a step on floats.
    pub fn routine(&mut self, routine: &Routine, sources: Vec<Source>) -> Step {
        let (length, real) = (routine.run_length(), self.real);
        let code = match routine {
            Routine::Function(function) => format!("{}($0)", self.mlas(*function)),
            Routine::MulAdd => "ef_fma32($0, $1, $2)".to_owned(),
            Routine::WideMean { .. } => {
                let mean = format!("ef_to_float(ef_div64(sum, {length}))");
                let code = include_str!("templates/wide_mean.c").to_owned();
                return Step::of_runs(real, mean, Terms::runs(code, sources, length));
            }
            _ => {
                let step =
                    on_integers(routine, &sources, "(int32_t)").expect("the others read integers");
                let all = Vec::from_iter((0..length).map(|k| format!("${k}"))).join(" + ");
                let code = format!("ef_is_finite({all}) ? ef_to_float({}) : EF_NAN", step.code);
                return Step { kind: real, code, ..step };
            }
        };
        Step::each(None, real, code, columns(&sources, length))
    }

    /// Defines one of onnxruntime's functions, and returns its name.
    fn mlas(&mut self, function: Mlas) -> String {
        let mut lines =
            Lines { operations: self, text: String::new(), numbers: vec!["x".to_owned()] };
        let result = function.apply(&mut lines, 0);
        let name = function.exact().name();
        let definition = format!(
            "/* {name}, as onnxruntime approximates it. */\n\
             static float $name(float x) {{\n{}    return {};\n}}",
            lines.text, lines.numbers[result]
        );
        self.definitions.add(&format!("mlas_{name}"), definition)
    }
}

/// Writes a statement for each operation of fp32.
struct Lines<'a, 'b> {
    operations: &'a mut Operations<'b>,
    text: String,
    /// The variable or the literal for each number.
    numbers: Vec<String>,
}

impl Lines<'_, '_> {
    fn number(&mut self, text: String) -> usize {
        self.numbers.push(text);
        self.numbers.len() - 1
    }

    fn line(&mut self, expression: String) -> usize {
        let name = format!("t{}", self.text.lines().count());
        let _ = writeln!(self.text, "    const float {name} = {expression};");
        self.number(name)
    }
}

impl Singles for Lines<'_, '_> {
    type Number = usize;

    fn constant(&mut self, number: f32) -> usize {
        self.number(Type::Float.literal(number.into()))
    }

    fn join(&mut self, a: usize, operator: Binary, b: usize) -> usize {
        let operation = (&self.numbers[a][..], operator, &self.numbers[b][..]);
        let expression = self.operations.binary(operation, Format::FP32, Rounding::SINGLE);
        self.line(expression)
    }

    fn mul_add(&mut self, a: usize, b: usize, c: usize) -> usize {
        let [a, b, c] = [a, b, c].map(|number| &self.numbers[number]);
        self.line(format!("ef_fma32({a}, {b}, {c})"))
    }

    fn if_less(&mut self, [a, b]: [usize; 2], yes: usize, no: usize) -> usize {
        let [a, b, yes, no] = [a, b, yes, no].map(|number| &self.numbers[number]);
        self.line(format!("{a} < {b} ? {yes} : {no}"))
    }

    fn power_of_two(&mut self, exponent: usize) -> usize {
        self.line(format!("ef_two_to({})", self.numbers[exponent]))
    }
}
