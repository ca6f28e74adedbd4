//! A program's instructions as steps on floats.

use super::operations::Operations;
use super::step::{Procedure, Source, Step, Terms};
use super::tables::Type;
use crate::error::{Result, refuse};
use crate::number::{Binary, Format, Summation};
use crate::program::{Dot, Instruction, Operation, Program, ValueId, columns};

/// The head of a loop over terms.
pub(super) const EACH: &str = "for (int32_t k = 0; k < $n; k++)";
/// The left operand of a pairwise sum. It can be read only once.
pub(super) const WAITING: &str = "waiting[--depth]";

/// Whether each value is `wanted`, or is read by an instruction with a result that is needed. Compilers
/// warn of whatever is defined for any other step.
pub(super) fn needed(program: &Program, wanted: &[ValueId]) -> Vec<bool> {
    let mut is_needed = vec![false; program.values()];
    wanted.iter().for_each(|&id| is_needed[id as usize] = true);
    for (results, instruction) in Vec::from_iter(program.numbered()).into_iter().rev() {
        if is_needed[results].contains(&true) {
            instruction.sources.iter().for_each(|&id| is_needed[id as usize] = true);
        }
    }
    is_needed
}

/// Statements that leave the pairwise sum of the terms and `bias` in `sum`. `joined` adds that to
/// [`WAITING`].
pub(super) fn pairwise(dot: &Dot, kind: Type, [product, joined, bias]: [&str; 3]) -> String {
    let longest = dot.sums().iter().map(|sum| sum.length).max().unwrap_or(0);
    include_str!("templates/pairwise.c")
        .replace("$real", kind.name())
        .replace("$product", product)
        .replace("$joined", joined)
        .replace("$bias", bias)
        .replace("$deepest", &(longest.max(1).ilog2() + 1).to_string())
}

impl Operations<'_> {
    /// A procedure that loads inputs of the format `given` and works out the values that are
    /// `wanted`, and their sources in it.
    pub fn procedure(
        &mut self,
        program: &Program,
        given: Format,
        wanted: &[ValueId],
    ) -> Result<(Procedure, Vec<Source>)> {
        let is_needed = needed(program, wanted);
        let loaded = match is_needed[..program.inputs].contains(&true) {
            true => self.rounded("inputs[i]", given, program.arithmetic.nearest()),
            false => String::new(),
        };
        let (mut procedure, inputs) = Procedure::loading(program.inputs, self.real, loaded);
        let constants = program.constants.iter().copied().map(Source::Constant);
        let mut sources = Vec::from_iter(inputs.into_iter().chain(constants).map(Some));
        let read = |sources: &[Option<Source>], ids: &[ValueId]| {
            Vec::from_iter(ids.iter().map(|&id| sources[id as usize].expect("it is needed")))
        };
        for (results, instruction) in program.numbered() {
            if is_needed[results.clone()].contains(&true) {
                let step = self.step(instruction, read(&sources, &instruction.sources))?;
                sources.extend(procedure.push(step).into_iter().map(Some));
            }
            sources.resize(results.end, None);
        }
        Ok((procedure, read(&sources, wanted)))
    }

    /// `sources` stand for those of `instruction`.
    pub fn step(&mut self, instruction: &Instruction, sources: Vec<Source>) -> Result<Step> {
        let (node, real) = (Some(instruction.node), self.real);
        let code = match instruction.operation {
            Operation::Dot(ref dot) => return Ok(Step { node, ..self.neurons(dot, sources)? }),
            Operation::Zip(zip) if zip.length > 2 => {
                let joined = self.binary(("sum", zip.operator, "x"), zip.operands, zip.rounding);
                let real = real.name();
                let code = format!(
                    "{real} sum = 0;\nfor (int32_t k = 0; k < $n; k++) {{\n    \
                     const {real} x = $x;\n    sum = k == 0 ? x : {joined};\n}}"
                );
                let terms = Terms::runs(code, sources, zip.length);
                return Ok(Step { node, ..Step::of_runs(self.real, "sum".to_owned(), terms) });
            }
            Operation::Zip(zip) => {
                self.binary(("$0", zip.operator, "$1"), zip.operands, zip.rounding)
            }
            Operation::Map { function, rounding } => self.function(function, "$0", rounding)?,
            Operation::Convert { from, rounding } => self.rounded("$0", from, rounding),
            Operation::Routine(ref routine) => {
                return Ok(Step { node, ..self.routine(routine, sources) });
            }
            Operation::Select => "$0 != 0 ? $1 : $2".to_owned(),
            Operation::Snap { element } => {
                format!("ef_mul32({}, $1)", self.call("div", "$0, $1", Format::FP32, element))
            }
        };
        Ok(Step::each(node, real, code, columns(&sources, instruction.operation.run_length())))
    }

    fn neurons(&mut self, dot: &Dot, sources: Vec<Source>) -> Result<Step> {
        let (arithmetic, sums) = (&dot.arithmetic, dot.sums());
        let mut code = self.sum(dot)?;
        let mut result = "sum".to_owned();
        if arithmetic.accumulator_format() != arithmetic.format() {
            let narrowed =
                self.rounded("sum", arithmetic.accumulator_format(), arithmetic.result());
            if narrowed != result {
                code += &format!("\nsum = {narrowed};");
            }
        }
        if let Some(function) = dot.activation {
            result = self.function(function, "sum", arithmetic.result().to_nearest())?;
        }
        let terms = Terms::of_neurons(dot, code, sources, dot.weights.to_vec());
        let biases = sums.iter().map(|sum| Source::Constant(sum.bias)).collect();
        Ok(Step { terms: Some(terms), ..Step::each(None, self.real, result, vec![biases]) })
    }

    /// Statements that leave a neuron's sum in `sum`. Its bias is `$0`.
    fn sum(&mut self, dot: &Dot) -> Result<String> {
        let (to, real) = (dot.arithmetic.accumulator(), self.real.name());
        let operands = dot.arithmetic.format().hull(to.format);
        let mut apply = |a: &str, operator, b: &str| self.binary((a, operator, b), operands, to);
        Ok(match dot.arithmetic.summation() {
            Summation::Chain { fused, bias_first } => {
                let (start, end) = match bias_first {
                    true => ("$0", String::new()),
                    false => ("0", format!("\nsum = {};", apply("sum", Binary::Add, "$0"))),
                };
                let next = if fused {
                    self.call("fma", "$w, $x, sum", operands, to)
                } else {
                    let product = apply("$w", Binary::Mul, "$x");
                    apply("sum", Binary::Add, &product)
                };
                format!("{real} sum = {start};\n{EACH}\n    sum = {next};{end}")
            }
            Summation::Pairwise => {
                let product = apply("$w", Binary::Mul, "$x");
                let joined = apply(WAITING, Binary::Add, "sum");
                pairwise(dot, self.real, [&product, &joined, "$0"])
            }
            Summation::Exact => {
                format!(
                    "ef_total total = {{ef_exactly(0, EF_DIGITS), 0}};\n{EACH}\n    \
                     ef_add_exactly(&total, $w, $x);\n\
                     ef_add_exactly(&total, $0, 1);\n{real} sum = ({real})ef_round_total(&total, {});",
                    self.rounding(to)
                )
            }
            Summation::Blocks(_) => {
                refuse!("a tensor core's sums can't be written as C; leave out `+unit`")
            }
        })
    }
}
