//! The code for one neuron's sum, in each way of summing. It mirrors the files in `shaders/tape`.

use super::code::{Code, Operand};
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::layout::{FLAG_BIAS_FIRST, FLAG_FUSED, ONE, Task};

const ZERO: Operand = Operand::Constant(0);

/// How some neurons of a task are summed.
pub(super) struct Summing<'a> {
    pub task: &'a Task,
    pub kernel: Kernel,
    /// Whether they take the kernel's fast path.
    pub is_fast: bool,
    /// The name of the accumulator's rounding.
    pub to: String,
}

/// A weight and its source.
type Term = [Operand; 2];

impl Summing<'_> {
    /// About the length of one term.
    pub fn instructions(&self) -> usize {
        match self.kernel {
            Kernel::Blocks => 80,
            Kernel::Pairwise | Kernel::Exact => 140,
            Kernel::Soft | Kernel::Routines => 200,
            _ if !self.is_fast => 200,
            Kernel::Normal => 100,
            Kernel::Products => 60,
            Kernel::Carrier { confines, .. } => 12 + 10 * usize::from(confines),
            Kernel::Native | Kernel::NativeGradual | Kernel::NativeHalf => 2,
            Kernel::NativeSums | Kernel::NativeFused => 1,
        }
    }

    /// `operands` are the bias, and then each weight with its source.
    pub fn write(&self, code: &mut Code, operands: &[Operand], closes: &[u32]) -> Operand {
        let (start, terms, end) = self.parts(operands);
        let sum = match self.kernel {
            Kernel::Pairwise => return self.tree(code, terms, closes, end),
            Kernel::Blocks => self.blocks(code, start, terms, closes),
            Kernel::Exact => return self.exact(code, terms, end),
            _ if self.is_fast => return self.fast_chain(code, start, terms, end),
            _ => self.soft_chain(code, start, terms),
        };
        code.bind(format_args!("add({}, {sum}, {end})", self.to))
    }

    /// The same for two neurons in f16, whose biases and weights come in pairs.
    pub fn write_pair(&self, code: &mut Code, operands: &[Operand]) -> Operand {
        let (start, terms, end) = self.parts(operands);
        let pair = |word: Operand| (word != ZERO).then(|| format!("pair_of({word})"));
        let product = |[weights, x]: &Term| format!("half_product(pair_of({weights}), vec2({x}))");
        let mut addends = pair(start).into_iter().chain(terms.iter().map(product)).chain(pair(end));
        let first = code.bind(addends.next().unwrap_or_else(|| "vec2h()".to_owned()));
        addends.fold(first, |sum, addend| code.bind(format_args!("half_sum({sum}, {addend})")))
    }

    /// What the sum starts from, its terms, and what is added last.
    fn parts<'o>(&self, operands: &'o [Operand]) -> (Operand, &'o [Term], Operand) {
        let (bias, terms) = (operands[0].clone(), operands[1..].as_chunks().0);
        if self.task.flags & FLAG_BIAS_FIRST != 0 {
            (bias, terms, ZERO)
        } else {
            (ZERO, terms, bias)
        }
    }

    /// Adding zero to a value of the accumulator changes nothing, so that is left out.
    fn fast_chain(&self, code: &mut Code, start: Operand, terms: &[Term], end: Operand) -> Operand {
        let (Self { kernel, to, .. }, bits) = (self, &format!("{}u", self.task.source_bits));
        let sum = terms.iter().fold(start, |sum, term| {
            let [weight, source] = &term.each_ref().map(Operand::to_string);
            let alone = kernel.fast_product(to, bits, weight, source).filter(|_| sum == ZERO);
            let term = || kernel.fast_term(to, bits, &sum.to_string(), weight, source);
            code.bind(alone.unwrap_or_else(term))
        });
        if end == ZERO {
            return sum;
        }
        code.bind(kernel.fast_sum(to, &sum.to_string(), &end.to_string()))
    }

    fn soft_chain(&self, code: &mut Code, start: Operand, terms: &[Term]) -> Operand {
        let (to, bits) = (&self.to, self.task.source_bits);
        terms.iter().fold(start, |sum, [weight, x]| match self.task.flags & FLAG_FUSED {
            0 => {
                code.bind(format_args!("add({to}, {sum}, multiply({to}, {weight}, {x}, {bits}u))"))
            }
            _ => code.bind(format_args!("multiply_add({to}, {weight}, {x}, {sum}, {bits}u)")),
        })
    }

    fn tree(&self, code: &mut Code, terms: &[Term], closes: &[u32], bias: Operand) -> Operand {
        let (to, bits) = (&self.to, self.task.source_bits);
        let fold = |code: &mut Code, waiting: Vec<Operand>, top| {
            let add = |sum, partial| code.bind(format_args!("add({to}, {partial}, {sum})"));
            waiting.into_iter().rfold(top, add)
        };
        let mut stack = Vec::new();
        for ([weight, x], &closed) in terms.iter().zip(closes) {
            let product = code.bind(format_args!("multiply({to}, {weight}, {x}, {bits}u)"));
            let waiting = stack.split_off(stack.len() - closed as usize);
            stack.push(fold(code, waiting, product));
        }
        if stack.is_empty() {
            return code.bind(format_args!("convert({to}, {bias})"));
        }
        fold(code, stack, bias)
    }

    /// Each of `lengths` is that of its term's block.
    fn blocks(&self, code: &mut Code, start: Operand, terms: &[Term], lengths: &[u32]) -> Operand {
        let (kept_bits, mut sum, mut first) = (self.task.data, start, 0);
        while first < terms.len() {
            let block = &terms[first..][..lengths[first] as usize];
            let (opened, emin) =
                (format!("start_block({sum})"), self.task.source_emin.cast_signed());
            let survey = survey(code, opened, block, &emin.to_string());
            let grain = code.bind(format_args!("grain_of({survey}, {kept_bits}u)"));
            let mut totals = code.bind(format_args!("grains_of_sum({sum}, {grain})"));
            for [weight, x] in block {
                totals =
                    code.bind(format_args!("{totals} + grains_of_term({weight}, {x}, {grain})"));
            }
            sum = code.bind(format_args!("finish_block({survey}, {totals}, {kept_bits}u)"));
            first += block.len();
        }
        sum
    }

    fn exact(&self, code: &mut Code, terms: &[Term], bias: Operand) -> Operand {
        let all = [terms, &[[bias, Operand::Constant(ONE)]]].concat();
        let survey = survey(code, "NO_TERMS".to_owned(), &all, "NO_EXPONENT");
        let mut window = code.bind(format_args!("open_window({survey}, {}u)", all.len()));
        for (k, [weight, x]) in all.iter().enumerate() {
            let bits = if k < terms.len() { self.task.source_bits } else { 23 };
            window = code.bind(format_args!("add_exactly({window}, {weight}, {x}, {bits}u)"));
        }
        code.bind(format_args!("close_window({}, {survey}, {window})", self.to))
    }
}

fn survey(code: &mut Code, opened: String, terms: &[Term], emin: &str) -> Operand {
    let first = code.bind(opened);
    terms.iter().fold(first, |survey, [weight, x]| {
        code.bind(format_args!("survey_term({survey}, {weight}, {x}, {emin})"))
    })
}
