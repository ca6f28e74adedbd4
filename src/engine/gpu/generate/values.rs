//! The code for every task but neurons. It mirrors `shaders/tape/values.wgsl`.

use super::code::{Code, Operand, Repeated};
use super::{Held, Network};
use crate::engine::gpu::layout::{
    self, FLAG_FAST, MAGNITUDE, MODERATE_ABOVE, MODERATE_BELOW, ROOT_BITS, Task,
};

impl Network<'_> {
    pub(super) fn values(&mut self, task: &Task) -> Vec<Held> {
        let to = self.code.rounding(task.rounding);
        if task.kind == layout::TASK_INPUT {
            self.code.size += 30 * task.count as usize;
            let input = |k| {
                let bits = self.code.bind(format_args!("input_at({to}, {k}u)"));
                Held { largest: task.rounding.lowest, ..Held::anything(bits) }
            };
            return (task.first..task.first + task.count).map(input).collect();
        }
        let length = task.length as usize;
        let operands = self.operands(task.first, task.count as usize * length);
        // A constant outside the guard would hand every point back.
        let is_fast = task.flags & FLAG_FAST != 0 && operands.iter().all(may_be_moderate);
        let operands = Vec::from_iter(operands.chunks(length).map(<[_]>::to_vec));
        let size = instructions(task.kind, is_fast) * (length - 1).max(1);
        let recipe = |code: &mut Code, operands: &[Operand]| match (task.kind, operands) {
            (layout::TASK_MEAN, _) => {
                let add = |mean, (k, x)| {
                    code.bind(format_args!("with_member({mean}, {x}, {k}u, {length}u)"))
                };
                let mean = operands.iter().enumerate().fold(named("NO_MEAN"), add);
                code.bind(format_args!("mean_of({to}, {mean}, {length}u)"))
            }
            (kind @ layout::TASK_RESCALE.., [first, rest @ ..]) => {
                let add = |sum, x| code.bind(format_args!("with_integer({sum}, {x})"));
                let (sum, table) = (rest.iter().fold(named("NO_INTEGERS"), add), task.data);
                code.bind(format_args!(
                    "on_integers({kind}u, {to}, table_at({table}u), {first}, {sum})"
                ))
            }
            (layout::TASK_MUL_ADD, [a, b, c]) if is_fast => code.bind(format_args!(
                "without_zero_sign(native_fma(guarded({a}), guarded({b}), guarded({c})))"
            )),
            (layout::TASK_MUL_ADD, [a, b, c]) => {
                code.bind(format_args!("multiply_add({to}, {a}, {b}, {c}, 23u)"))
            }
            (layout::TASK_COPY, [x]) => x.clone(),
            (layout::TASK_SELECT, [condition, a, b]) => {
                code.bind(format_args!("select({a}, {b}, {condition} == 0u)"))
            }
            (_, [x]) => code.bind(unary(task, &to, x, is_fast)),
            _ => {
                let join = |a, b| code.bind(binary(task, &to, &a, b, is_fast));
                operands[1..].iter().fold(operands[0].clone(), join)
            }
        };
        let results = self.code.repeat(Repeated { operands: &operands, size, blank: "0u" }, recipe);
        if task.kind == layout::TASK_SQRT {
            self.code.turns += results.len() * ROOT_BITS as usize;
        }
        results.into_iter().map(|result| self.finish(task, result)).collect()
    }
}

fn named(constant: &str) -> Operand {
    Operand::Named(constant.to_owned())
}

fn may_be_moderate(operand: &Operand) -> bool {
    let Operand::Constant(bits) = operand else { return true };
    bits & MAGNITUDE == 0 || (MODERATE_ABOVE + 1..MODERATE_BELOW).contains(&(bits & MAGNITUDE))
}

/// About the length of one operation.
fn instructions(kind: u32, is_fast: bool) -> usize {
    match kind {
        layout::TASK_QUINTIC => 300,
        layout::TASK_SHARE => 300,
        layout::TASK_DIV | layout::TASK_MEAN | layout::TASK_SCALED_SUM => 150,
        layout::TASK_MUL_ADD if is_fast => 5,
        _ if is_fast => 20,
        layout::TASK_MUL_ADD | layout::TASK_RESCALE | layout::TASK_ENTRY => 80,
        layout::TASK_CONVERT | layout::TASK_SQRT => 80,
        layout::TASK_ADD | layout::TASK_SUB | layout::TASK_MUL | layout::TASK_PRELU => 80,
        layout::TASK_TABLE => 15,
        _ => 4,
    }
}

fn unary(task: &Task, to: &str, x: &Operand, is_fast: bool) -> String {
    match task.kind {
        layout::TASK_CONVERT if is_fast => format!("fast_convert({to}, guarded({x}))"),
        layout::TASK_CONVERT => format!("convert({to}, {x})"),
        layout::TASK_TABLE => format!("look_up({to}, table_at({}u), {x})", task.data),
        layout::TASK_QUINTIC => format!("round_quintic({to}, table_at({}u), {x})", task.data),
        layout::TASK_SQRT => format!("square_root({to}, {x})"),
        layout::TASK_ABS => format!("absolute({x})"),
        layout::TASK_NEG => format!("negate({x})"),
        layout::TASK_STEP => format!("unit_step({x})"),
        layout::TASK_SIGN => format!("signum({x})"),
        layout::TASK_RELU => format!("relu({x})"),
        layout::TASK_POWER => format!("power_of_field({x})"),
        kind => unreachable!("task {kind} does not take one operand"),
    }
}

fn binary(task: &Task, to: &str, a: &Operand, b: &Operand, is_fast: bool) -> String {
    let fast = |name, b: &str| format!("fast_convert({to}, {name}(guarded({a}), guarded({b})))");
    let sum =
        |b: &str| if is_fast { fast("native_sum", b) } else { format!("add({to}, {a}, {b})") };
    let product = || match is_fast {
        true => fast("native_product", &b.to_string()),
        false => format!("multiply({to}, {a}, {b}, {}u)", task.source_bits),
    };
    match task.kind {
        layout::TASK_ADD => sum(&b.to_string()),
        layout::TASK_SUB => sum(&format!("negate({b})")),
        layout::TASK_MUL => product(),
        layout::TASK_DIV => format!("divide({to}, {a}, {b})"),
        layout::TASK_PRELU => format!("select({}, {a}, {a} < SIGN)", product()),
        layout::TASK_MIN => format!("minimum({a}, {b})"),
        layout::TASK_MAX => format!("maximum({a}, {b})"),
        layout::TASK_LESS => format!("less({a}, {b})"),
        layout::TASK_LESS_OR_EQUAL => format!("less_or_equal({a}, {b})"),
        layout::TASK_EQUAL => format!("equal({a}, {b})"),
        kind => unreachable!("task {kind} does not join operands"),
    }
}
