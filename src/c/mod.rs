//! A network as C that gives the reference engine's bits. docs/c.md says what it promises.
//!
//! `floats`, `integers` and `fixed` turn a program's instructions into steps. `stages` and `loops` make a
//! function of those, and `helpers` adds what it calls from `templates/`.

mod ends;
mod fixed;
mod floats;
mod formula;
mod functions;
mod header;
mod helpers;
mod indices;
mod integers;
mod loops;
mod names;
mod operations;
mod routines;
mod self_test;
mod stages;
mod step;
mod tables;
#[cfg(all(test, unix))]
mod tests;

pub(crate) use header::MARK;
pub(crate) use names::function_name;

use self::ends::Ends;
use self::helpers::{Helpers, uses};
use self::operations::Operations;
use self::step::{Procedure, Source, Step};
use self::tables::{Definitions, Type, is_single};
use crate::error::{Result, refuse};
use crate::model::{Network, Node, Operator};
use crate::number::{Binary, Format, Rounding, Value};
use crate::program::Program;

pub(crate) struct Files {
    pub source: String,
    pub header: String,
    /// What the user should know of them.
    pub notices: Vec<String>,
}

/// What both files are written from.
struct Model<'a> {
    network: &'a Network,
    program: Program,
    /// That of the function.
    name: &'a str,
    /// The type of its inputs and outputs, and the one that it computes in.
    outer: Type,
    real: Type,
}

/// The C for `network` in its own arithmetic, as a function called `name`.
pub(crate) fn files(network: &Network, name: &str) -> Result<Files> {
    for arithmetic in network.arithmetics(None)? {
        if arithmetic.is_any_order() {
            refuse!("`+order=any` can't be written as C, which sums in one order; name one");
        }
    }
    let (program, losses) = Program::lower(network, None)?;
    if let Some(format) = program.formats().find(|&format| !Format::FP64.contains(format)) {
        refuse!(
            "{format} can't be written as C, as it goes beyond fp64; choose a format within that"
        );
    }
    let outer = Type::of_formats([program.arithmetic.format(), program.output_format].into_iter());
    let model = Model { network, name, outer, real: Type::of_formats(program.formats()), program };
    let mut definitions = Definitions::default();
    let codes = match Ends::of(network, &model.program) {
        Some(ends) => integers::procedure(&model.program, &ends).zip(Some(ends)),
        None => Ends::in_fixed_point(&model.program).and_then(|ends| {
            Some((fixed::procedure(&model.program, &ends, &mut definitions)?, ends))
        }),
    };
    let (title, header) = (model.title()?, model.header(codes.as_ref().map(|(_, ends)| ends)));
    let mut notices = losses.notices(&network.arithmetic_or(None)?, network);
    if codes.is_none() && network.graph.is_quantized() {
        notices.push(format!(
            "there is no {name}_codes, since some of this model runs in floats; that function needs \
             integer codes from end to end, and sums in integers, as under +qdq=fused"
        ));
    } else if codes.is_none() && model.program.arithmetic.format().is_fixed() {
        notices.push(format!(
            "there is no {name}_codes, since some of this model runs in floats; that function needs \
             fixed point throughout, sums within 64 bits, no step that can be NaN, as a quotient \
             can, and at most {} bits for functions such as tanh",
            fixed::TABLE_BITS
        ));
    }
    // Most codes of fixed point would only overflow.
    let inputs = codes.as_ref().map(|(_, ends)| &ends.inputs).filter(|end| end.fixed.is_none());
    let (points, telling) = self_test::points(&model.program, model.given(), inputs);
    if telling == 1 {
        notices.push(format!(
            "{name}_self_test tells little, since every input that was tried gave the same outputs; \
             also compare with `eval` on inputs of your own"
        ));
    }
    let code = match codes {
        Some((procedure, ends)) => model.with_codes((procedure, definitions), &ends, &points)?,
        None => model.in_floats(&points)?,
    };
    // The source stands alone, since a file's name need not be one that `#include` can take.
    Ok(Files {
        source: format!("{title}\n#include <stdint.h>\n\n{code}"),
        header: title + "\n" + &header,
        notices,
    })
}

impl Model<'_> {
    fn given(&self) -> Format {
        if self.outer == Type::Float { Format::FP32 } else { Format::FP64 }
    }

    fn in_floats(&self, points: &[Value]) -> Result<String> {
        let (Self { network, program, name, real, .. }, mut definitions) =
            (self, Definitions::default());
        let mut operations = Operations { definitions: &mut definitions, real: *real };
        let (procedure, outputs) = operations.procedure(program, self.given(), &program.outputs)?;
        let procedure = self.storing(procedure, outputs);
        let (body, outer) = (loops::body(procedure, network, &mut definitions), self.outer.name());
        let code = format!("void {name}(const {outer} *inputs, {outer} *outputs) {{\n{body}}}\n");
        let (code, test) = self.float_part(code, points, definitions, &mut Helpers::new());
        Ok(format!("{code}\nint {name}_self_test(void) {{\n{test}    return 0;\n}}\n"))
    }

    /// The integers come first, so that a macro can leave all the floats out.
    fn with_codes(
        &self,
        (procedure, mut definitions): (Procedure, Definitions),
        ends: &Ends,
        points: &[Value],
    ) -> Result<String> {
        let Self { network, program, name, .. } = self;
        let mut helpers = Helpers::new();
        let [input, output] = [&ends.inputs, &ends.outputs].map(|end| end.type_name());
        let body = loops::body(procedure, network, &mut definitions);
        let code =
            format!("void {name}_codes(const {input} *inputs, {output} *outputs) {{\n{body}}}\n\n");
        let code = definitions.take_text() + &code;
        let test = self_test::of_codes(name, program, (points, ends), &mut definitions);
        let integers = helpers.take_for(&code) + &code + &definitions.take_text() + &test;

        let mut operations = Operations { definitions: &mut definitions, real: self.real };
        let procedures =
            [self.quantizing(ends, &mut operations)?, self.dequantizing(ends, &mut operations)?];
        let [quantize, dequantize] =
            procedures.map(|own| loops::body(own, network, &mut definitions));
        let code = include_str!("templates/around_codes.c")
            .replace("$quantize", &quantize)
            .replace("$dequantize", &dequantize)
            .replace("$outer", self.outer.name())
            .replace("$input_code", input)
            .replace("$output_code", output)
            .replace("$inputs", &program.inputs.to_string())
            .replace("$outputs", &program.outputs().to_string())
            .replace("$net", name);
        let (floats, test) = self.float_part(code, points, definitions, &mut helpers);
        let unless = format!("#ifndef {}_NO_FLOAT\n", name.to_uppercase());
        Ok(format!(
            "{integers}\n{unless}\n{floats}\n#endif\n\nint {name}_self_test(void) {{\n\
             {unless}{test}#endif\n    return ef_test_codes() ? 0 : 2;\n}}\n"
        ))
    }

    fn quantizing(&self, ends: &Ends, operations: &mut Operations) -> Result<Procedure> {
        let (mut procedure, values) =
            operations.procedure(&self.program, self.given(), &ends.inputs.values)?;
        let codes =
            self.shifted(&mut procedure, operations, (values, Binary::Add, &ends.inputs.offsets));
        let code = ends.inputs.fixed.map_or("$0".to_owned(), |format| {
            format!("($0 * {})", self.real.literal(Value::power_of_two(-format.last_place())))
        });
        let store =
            format!("if ($0 != $0) return 0;\noutputs[i] = ({}){code};", ends.inputs.type_name());
        Ok(procedure.storing(self.real, store, codes))
    }

    fn dequantizing(&self, ends: &Ends, operations: &mut Operations) -> Result<Procedure> {
        let Ends { outputs, scaling, .. } = ends;
        let Some(scaling) = scaling else {
            let load = format!("inputs[i] * {}", self.real.literal(outputs.coding.scale(0)));
            let (procedure, values) = Procedure::loading(outputs.values.len(), self.real, load);
            return Ok(self.storing(procedure, values));
        };
        let (mut procedure, codes) =
            Procedure::loading(outputs.values.len(), self.real, "inputs[i]".to_owned());
        let centred =
            self.shifted(&mut procedure, operations, (codes, Binary::Sub, &outputs.offsets));
        let pair = |(k, code)| [code, Source::Constant(outputs.coding.scale(k))];
        let step =
            operations.step(scaling, centred.into_iter().enumerate().flat_map(pair).collect())?;
        let values = procedure.push(step);
        Ok(self.storing(procedure, values))
    }

    /// Adds or subtracts zero points.
    fn shifted(
        &self,
        procedure: &mut Procedure,
        operations: &mut Operations,
        (codes, operator, offsets): (Vec<Source>, Binary, &[i64]),
    ) -> Vec<Source> {
        if offsets.iter().all(|&offset| offset == 0) {
            return codes;
        }
        let offsets =
            offsets.iter().map(|&offset| Source::Constant((offset as f64).into())).collect();
        let code = operations.binary(("$0", operator, "$1"), Format::FP32, Rounding::SINGLE);
        procedure.push(Step::each(None, self.real, code, vec![codes, offsets]))
    }

    fn storing(&self, procedure: Procedure, outputs: Vec<Source>) -> Procedure {
        procedure.storing(self.real, "outputs[i] = ef_output($0);".to_owned(), outputs)
    }

    /// `code` with all that it needs and its test, and the statements that run that test.
    fn float_part(
        &self,
        code: String,
        points: &[Value],
        mut definitions: Definitions,
        helpers: &mut Helpers,
    ) -> (String, String) {
        let code = definitions.take_text() + &code + "\n";
        let test =
            self_test::of_floats(self.name, &self.program, (points, self.outer), &mut definitions);
        let code = code + &definitions.take_text() + &test;
        let fused = ["ef_fma32", "ef_fma64"].into_iter().filter(|name| uses(&code, name));
        let fused: String = fused.map(|name| format!(" || !{name}_is_sound()")).collect();
        let run = format!(
            "    if (!ef_floats_are_sound(){fused}) return 1;\n    if (!ef_test_floats()) return 2;\n"
        );
        let text = [
            include_str!("templates/guards.c"),
            "\n",
            &helpers.take_for(&(code.clone() + &run)),
            &code,
        ]
        .concat();
        let digits = self.digits(&code).to_string();
        (text.replace("$real", self.real.name()).replace("$digits", &digits), run)
    }

    /// The length of the longest numbers. A sine loses as many bits as its argument has before the
    /// point, and the tail of `erfc` as many as its result has after it. Over 200 more are left.
    fn digits(&self, code: &str) -> u32 {
        let has_wide_parameter = |node: &Node| match node.operator {
            Operator::Unary(function) => {
                function.parameters().iter().any(|(_, own)| !is_single(*own))
            }
            _ => false,
        };
        let is_wide =
            self.real == Type::Double || self.network.graph.nodes.iter().any(has_wide_parameter);
        let for_functions = if is_wide && uses(code, "ef_span") { 48 } else { 12 };
        let needs_every_bit =
            uses(code, "ef_total") || self.program.formats().any(Format::is_fixed);
        if needs_every_bit { self.exact_digits().max(for_functions) } else { for_functions }
    }

    /// Enough for any sum of under 2^32 products or quotients, down to the last place of a product.
    /// Each end may take a digit only in part.
    fn exact_digits(&self) -> u32 {
        let formats = || self.program.formats();
        let top = formats().map(|format| format.lowest().exponent() + 1).fold(1, i32::max);
        let bottom = formats().map(Format::last_place).fold(0, i32::min);
        (2 * top.abs_diff(bottom) + 32).div_ceil(32) + 1
    }
}
