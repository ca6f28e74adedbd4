//! A program in fixed point as steps on its codes, where nothing in it can be NaN.

mod number;

use std::collections::HashMap;

use self::number::{Number, hull, range_of_bits};
use super::ends::Ends;
use super::floats::{EACH, WAITING, needed, pairwise};
use super::step::{Procedure, Source, Step, Terms};
use super::tables::{Definitions, Type};
use crate::number::{Binary, Rounding, Summation, Unary, Value};
use crate::program::{Dot, Instruction, Operation, Program, ValueId, Zip, columns};

/// The widest format in which a function is a table of codes.
pub(super) const TABLE_BITS: u32 = 16;

/// A value of the program.
#[derive(Clone, Copy)]
enum Known {
    /// With the `place` and the `range` of its [`Number`].
    Result {
        source: Source,
        place: i32,
        range: [i128; 2],
    },
    Constant(Value),
}

struct Translator<'a> {
    procedure: Procedure,
    definitions: &'a mut Definitions,
    /// The name of each function that is a table.
    tables: HashMap<(Unary, Rounding), String>,
    /// That of the instruction at hand.
    node: Option<usize>,
}

/// From the codes of the inputs to those of the outputs, unless something between them needs floats.
pub(super) fn procedure(program: &Program, ends: &Ends, to: &mut Definitions) -> Option<Procedure> {
    // The type of C may hold more than the codes. Those wrap or saturate, as any input does.
    let (loading, bits) = (program.arithmetic.nearest(), ends.inputs.fixed?.bits()?);
    let stored = range_of_bits(bits.next_power_of_two().max(8));
    let code = Number::new("inputs[i]", loading.format.last_place(), stored)?.rounded(&loading)?;
    let (procedure, inputs) = Procedure::loading(program.inputs, code.kind(), code.text.clone());
    let constants = program.constants.iter().copied().map(Known::Constant);
    let mut known = Vec::from_iter(results(inputs, &code).into_iter().chain(constants).map(Some));
    let read = |known: &[Option<Known>], ids: &[ValueId]| {
        Vec::from_iter(ids.iter().map(|&id| known[id as usize].expect("it is needed")))
    };
    let mut translator =
        Translator { procedure, definitions: to, tables: HashMap::new(), node: None };
    let is_needed = needed(program, &program.outputs);
    for (ids, instruction) in program.numbered() {
        if is_needed[ids.clone()].contains(&true) {
            translator.node = Some(instruction.node);
            let all = translator.translate(instruction, read(&known, &instruction.sources))?;
            known.extend(all.into_iter().map(Some));
        }
        known.resize(ids.end, None);
    }
    translator.node = None;
    let (outputs, y) = translator.column(&read(&known, &program.outputs), "$0")?;
    let code = y.at(ends.outputs.fixed?.last_place())?.text;
    let store = format!("outputs[i] = ({})({code});", ends.outputs.type_name());
    Some(translator.procedure.storing(Type::Int32, store.replace("($0)", "$0"), outputs))
}

fn results(sources: Vec<Source>, &Number { place, range, .. }: &Number) -> Vec<Known> {
    sources.into_iter().map(|source| Known::Result { source, place, range }).collect()
}

/// The codes of `values`, which are multiples of 2^`place`, and `mark` as any of those.
fn codes(values: &[Value], place: i32, mark: &str) -> Option<(Vec<Value>, Number)> {
    let codes = Vec::from_iter(values.iter().map(|value| value.scaled(-place)));
    codes.iter().all(|code| code.is_finite() && code.is_integer()).then_some(())?;
    let range = codes.iter().map(|code| [code.to_f64() as i128; 2]).fold([0; 2], hull);
    Some((codes, Number::new(mark, place, range)?))
}

impl Translator<'_> {
    /// Adds a step that gives `result`.
    fn push(&mut self, step: Step, result: &Number) -> Vec<Known> {
        let step = Step { node: self.node, kind: result.kind(), code: result.text.clone(), ..step };
        results(self.procedure.push(step), result)
    }

    /// Sources for `values` that all count in the same steps, and `mark` as any of them.
    fn column(&mut self, values: &[Known], mark: &str) -> Option<(Vec<Source>, Number)> {
        let place_of = |known: &Known| match *known {
            Known::Result { place, .. } => Some(place),
            Known::Constant(value) => value.is_ordinary().then(|| value.odd_parts().1),
        };
        let place = values.iter().filter_map(place_of).min().unwrap_or(0);
        let (mut sources, mut all) = (Vec::new(), [0; 2]);
        let (mut coarser, mut factors) = (Vec::new(), Vec::new());
        for known in values {
            let (source, own) = match *known {
                Known::Constant(value) => {
                    let (code, own) = codes(&[value], place, "")?;
                    (Source::Constant(code[0]), own)
                }
                Known::Result { source, place: own, range } => {
                    if own > place {
                        coarser.push(sources.len());
                        factors.push(Source::Constant(Value::power_of_two(own - place)));
                    }
                    (source, Number::new("", own, range)?.at(place)?)
                }
            };
            sources.push(source);
            all = hull(all, own.range);
        }
        let any = Number::new(mark, place, all)?;
        if !coarser.is_empty() {
            let operands = vec![coarser.iter().map(|&k| sources[k]).collect(), factors];
            let step = Step::each(self.node, any.kind(), "(int64_t)$0 * $1".to_owned(), operands);
            let scaled = self.procedure.push(step);
            coarser.into_iter().zip(scaled).for_each(|(k, source)| sources[k] = source);
        }
        Some((sources, any))
    }

    fn translate(&mut self, instruction: &Instruction, values: Vec<Known>) -> Option<Vec<Known>> {
        match instruction.operation {
            Operation::Dot(ref dot) => return self.neurons(dot, &values),
            Operation::Zip(zip) if zip.length > 2 => return self.runs(zip, &values),
            Operation::Zip(Zip { operator: Binary::Div, .. }) => {
                let is_safe =
                    |pair: &[Known]| matches!(pair[1], Known::Constant(b) if !b.is_zero());
                values.chunks(2).all(is_safe).then_some(())?;
            }
            _ => {}
        }
        let (mut operands, mut x) = (Vec::new(), Vec::new());
        for (k, column) in columns(&values, instruction.operation.run_length()).iter().enumerate() {
            let (sources, any) = self.column(column, &format!("${k}"))?;
            operands.push(sources);
            x.push(any);
        }
        let result = match instruction.operation {
            Operation::Zip(zip) => x[0].apply(zip.operator, &x[1], &zip.rounding),
            Operation::Map { function, rounding } => self.function(function, &x[0], rounding),
            Operation::Convert { rounding, .. } => x[0].rounded(&rounding),
            Operation::Select => x[0].choose("!=", &x[1], &x[2]),
            _ => None,
        }?;
        Some(self.push(Step::each(None, Type::Int64, String::new(), operands), &result))
    }

    /// The sum, the minimum or the maximum of each run.
    fn runs(&mut self, zip: Zip, values: &[Known]) -> Option<Vec<Known>> {
        let (sources, x) = self.column(values, "$x")?;
        let sum = match zip.operator {
            Binary::Min | Binary::Max => x.named("sum"),
            Binary::Add => Number::of_format("sum", &zip.rounding)?.or(&x)?,
            _ => return None,
        };
        let next = sum.apply(zip.operator, &x, &zip.rounding)?.at(sum.place)?.text;
        let first = x.at(sum.place)?.text;
        let code = format!("int64_t sum = 0;\n{EACH}\n    sum = k == 0 ? {first} : {next};");
        let terms = Terms::runs(code, sources, zip.length);
        Some(self.push(Step::of_runs(Type::Int64, String::new(), terms), &sum))
    }

    fn neurons(&mut self, dot: &Dot, values: &[Known]) -> Option<Vec<Known>> {
        let (arithmetic, result) = (&dot.arithmetic, dot.arithmetic.result());
        let place = Number::of_format("", &result)?.place;
        let (sources, x) = self.column(values, "$x")?;
        let (weights, w) = codes(&dot.weights, place, "$w")?;
        let biases = Vec::from_iter(dot.sums().iter().map(|sum| sum.bias));
        // A bias that comes first is a value of the accumulator.
        let is_first = matches!(arithmetic.summation(), Summation::Chain { bias_first: true, .. });
        let place = if is_first { arithmetic.accumulator_format().last_place() } else { place };
        let (biases, bias) = codes(&biases, place, "$0")?;
        let (mut code, mut sum) = sum(dot, &w.times(&x)?, &bias)?;
        if arithmetic.accumulator_format() != arithmetic.format() {
            sum = sum.rounded(&result)?;
        }
        if let Some(function) = dot.activation {
            if sum.text != "sum" {
                code += &format!("\nsum = {};", sum.text);
            }
            sum = self.function(function, &sum.named("sum"), result.to_nearest())?;
        }
        let terms = Some(Terms::of_neurons(dot, code, sources, weights));
        let biases = vec![biases.into_iter().map(Source::Constant).collect()];
        Some(
            self.push(Step { terms, ..Step::each(None, Type::Int64, String::new(), biases) }, &sum),
        )
    }

    fn function(&mut self, function: Unary, x: &Number, to: Rounding) -> Option<Number> {
        match function {
            Unary::Relu => x.apply(Binary::Max, &x.zero(), &to),
            Unary::Step => x.truth(">=", &x.zero()),
            Unary::Neg => x.negated().rounded(&to),
            Unary::Abs => x.choose("<", &x.negated(), x)?.rounded(&to),
            Unary::LeakyRelu { alpha } => x.apply(Binary::PRelu, &Number::of_value(alpha)?, &to),
            _ => {
                let any = Number::of_format("", &to)?;
                let name = self.table(function, to)?;
                Some(any.named(&format!("{name}({})", x.at(any.place)?.text)))
            }
        }
    }

    /// The name of a function that finds a code's result among those of each run that shares one.
    fn table(&mut self, function: Unary, to: Rounding) -> Option<String> {
        if let Some(name) = self.tables.get(&(function, to)) {
            return Some(name.clone());
        }
        let format = Some(to.format).filter(|format| format.bits() <= Some(TABLE_BITS))?;
        let code = |x: Value| x.is_finite().then(|| x.scaled(-format.last_place()).to_f64() as i64);
        let entry = |x| Some((code(x)?, code(function.rounded(x, &to))?));
        let mut runs = format.values().map(entry).collect::<Option<Vec<_>>>()?;
        runs.dedup_by_key(|(_, result)| *result);
        let (starts, results): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let stem = format!("{}_{format}", function.name());
        let definition = include_str!("../templates/runs.c")
            .replace("$what", &format!("{function} in {format}"))
            .replace("$count", &starts.len().to_string())
            .replace("$starts", &self.definitions.integers(&format!("{stem}_starts"), &starts))
            .replace("$results", &self.definitions.integers(&format!("{stem}_results"), &results));
        let name = self.definitions.add(&stem, definition.trim_end().to_owned());
        Some(self.tables.entry((function, to)).or_insert(name).clone())
    }
}

/// Statements that go through the terms of a neuron, and then its sum in the accumulator's format.
fn sum(dot: &Dot, product: &Number, bias: &Number) -> Option<(String, Number)> {
    let to = &dot.arithmetic.accumulator();
    let held = Number::of_format("sum", to)?;
    let longest = dot.sums().iter().map(|sum| sum.length).max()?;
    let total = |start: [i128; 2], term: &Number| {
        let terms = hull([0; 2], term.range).map(|end| end * i128::from(longest));
        Number::new("sum", term.place, [start[0] + terms[0], start[1] + terms[1]])
    };
    let adding = |start: &str, term: &Number| {
        format!("int64_t sum = {start};\n{EACH}\n    sum += {};", term.text)
    };
    match dot.arithmetic.summation() {
        Summation::Exact => {
            Some((adding("0", product), total([0; 2], product)?.apply(Binary::Add, bias, to)?))
        }
        Summation::Chain { fused, bias_first } => {
            let start = if bias_first { bias.clone() } else { held.zero() };
            let term = product.shifted(held.place, to.mode);
            let unwrapped = term.as_ref().and_then(|term| Some((total(start.range, term)?, term)));
            let (code, sum) = match unwrapped.filter(|_| to.wraps() && !fused) {
                // Adding rounded products is exact, so their sum can be wrapped just once.
                Some((sum, term)) => (adding(&start.text, term), sum.rounded(to)?),
                None => {
                    let term = if fused { product.clone() } else { product.rounded(to)? };
                    let (start, next) = (start.text, held.apply(Binary::Add, &term, to)?.text);
                    (format!("int64_t sum = {start};\n{EACH}\n    sum = {next};"), held)
                }
            };
            Some((code, if bias_first { sum } else { sum.apply(Binary::Add, bias, to)? }))
        }
        Summation::Pairwise => {
            let sum = held.or(bias)?;
            let joined = sum.named(WAITING).apply(Binary::Add, &sum, to)?;
            let parts = [product.rounded(to)?, joined, bias.clone()].map(|x| x.at(sum.place));
            let [product, joined, bias] = parts.map(|part| part.map(|x| x.text));
            Some((pairwise(dot, Type::Int64, [&product?, &joined?, &bias?]), sum))
        }
        Summation::Blocks(_) => None,
    }
}
