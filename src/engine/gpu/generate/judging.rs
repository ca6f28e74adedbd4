//! The code for what becomes of the outputs: their tally, and the steps of a sieve.

use super::Blueprint;
use super::code::{Code, Operand};
use crate::engine::gpu::layout::{self, constant};
use crate::engine::gpu::shader::switch;
use crate::engine::gpu::sieve::{LITERAL, Shape};

/// What the frame calls the two networks.
pub(super) const NETWORKS: [&str; 2] = ["tested", "baseline"];
/// About the instructions of a step.
const STEP_SIZE: usize = 60;

/// Ends the function that runs a network, and adds the one that tallies its `outputs`.
pub(super) fn finish_network(code: &mut Code, name: &str, outputs: &[Operand]) {
    for (k, output) in outputs.iter().enumerate() {
        code.declare_globally(format_args!("var<private> {name}_{k}: u32;"));
        code.declare_globally(format_args!("var<private> {name}_extent_{k}: vec3u;"));
        code.line(format_args!("{name}_{k} = {output};"));
    }
    code.finish_function(format_args!("run_{name}()"));

    let mut hash = code.bind("vec2(0u)");
    for k in 0..outputs.len() {
        let (output, extent) = (format!("{name}_{k}"), format!("{name}_extent_{k}"));
        code.line(format_args!("write_output({k}u, {output});"));
        code.line(format_args!("{extent} = max({extent}, extent_of({output}));"));
        hash = code.bind(format_args!("absorb({hash}, {output})"));
    }
    code.line(format_args!("return {hash};"));
    code.finish_function(format_args!("tally_{name}() -> vec2u"));
}

/// All else that the frame needs, once the networks are written.
pub(super) fn write(code: &mut Code, Blueprint { tapes, outputs, sieve, .. }: &Blueprint) {
    let has_baseline = tapes.len() > 1;
    code.declare_globally(constant("OUTPUTS", *outputs as u32));
    code.declare_globally(switch("HAS_BASELINE", has_baseline));
    code.declare_globally(switch("SIFTS", sieve.is_some()));
    code.declare_globally(switch("HAS_CELLS", sieve.as_ref().is_some_and(|own| own.has_cells)));
    if !has_baseline {
        finish_network(code, NETWORKS[1], &[]);
    }
    for (name, base) in NETWORKS.into_iter().zip(["0u", "TOTALS_OF_A_JOB"]).take(tapes.len()) {
        for k in 0..*outputs {
            code.line(format_args!("extend_group({base}, {k}u, {name}_extent_{k});"));
        }
    }
    code.finish_function("add_extents_to_group()");

    for (name, count) in NETWORKS.into_iter().zip([*outputs, *outputs * (tapes.len() - 1)]) {
        let pick = |others, k| code.bind(format_args!("select({others}, {name}_{k}, k == {k}u)"));
        let picked = (0..count).fold(Operand::Constant(0), pick);
        code.line(format_args!("return {picked};"));
        code.finish_function(format_args!("{name}_output(k: u32) -> u32"));
    }
    if let Some(sieve) = sieve {
        write_steps(code, sieve);
    }
    code.finish_function("run_steps()");
}

/// It mirrors `shaders/tape/sieve.wgsl`. What differs from tile to tile is still read from the heap.
fn write_steps(code: &mut Code, sieve: &Shape) {
    let [inputs, outputs] = sieve.formats.map(|format| code.rounding(format));
    code.line(format_args!("sieve.inputs = {inputs};"));
    code.line(format_args!("sieve.outputs = {outputs};"));
    for (id, &[kind, a, b, c]) in sieve.steps.iter().enumerate() {
        let data = format!("code_of({id}u)");
        let span = match kind {
            layout::STEP_CONSTANT if c == LITERAL => format!("vec2({a:#x}u, {b:#x}u)"),
            layout::STEP_CONSTANT => format!("{data}.yz"),
            layout::STEP_TABLE => format!("step_table({a}u, {data}.z)"),
            layout::STEP_INPUT => format!("step_input({a}u, {data}.z)"),
            layout::STEP_OUTPUT => format!("step_output({a}u)"),
            layout::STEP_BASELINE => format!("step_baseline({a}u)"),
            layout::STEP_IS_BROKEN => format!("step_is_broken({a}u, {b}u)"),
            layout::STEP_HAS_NEW_LEADER => "step_has_new_leader()".to_owned(),
            layout::STEP_NEG => format!("span_negate(step{a})"),
            layout::STEP_ABS => format!("span_abs(step{a})"),
            layout::STEP_STRICT => format!("step_strict(step{a})"),
            layout::STEP_IS_MET => format!("step_is_met(step{a})"),
            layout::STEP_PER_ULP => format!("span_per_ulp({outputs}, step{a})"),
            layout::STEP_LOCATE => format!("step_locate(step{a}, {data}.z, {data}.w)"),
            layout::STEP_TERM => format!("step_term(step{a}, {b}u)"),
            layout::STEP_ADD => format!("step_add(step{a}, step{b})"),
            layout::STEP_SUB => format!("step_add(step{a}, span_negate(step{b}))"),
            layout::STEP_MUL => format!("step_mul(step{a}, step{b})"),
            layout::STEP_MIN => format!("step_min(step{a}, step{b})"),
            layout::STEP_MAX => format!("step_max(step{a}, step{b})"),
            layout::STEP_EXCESS => format!("step_excess(step{a}, step{b})"),
            kind => unreachable!("there is no step {kind}"),
        };
        code.line(format_args!("let step{id} = {span};"));
    }
    code.size += STEP_SIZE * sieve.steps.len();
    let named = sieve.judgement.map(|id| format!("step{id}")).join(", ");
    code.line(format_args!("judgement = Judgement({named});"));
}
