//! The C for each function of one value, correctly rounded.

use super::formula::Formula;
use super::operations::Operations;
use super::tables::{Type, is_single};
use crate::error::{Result, refuse};
use crate::number::{Format, Rounding, Unary, Value};

/// The widest format in which a function is a table.
const TABLE_BITS: u32 = 8;

impl Operations<'_> {
    /// `function` of `x`, which is a value of `nearest`'s format.
    pub fn function(&mut self, function: Unary, x: &str, nearest: Rounding) -> Result<String> {
        use Unary::*;
        let format = nearest.format;
        let to_integer = |mode| format!("({})ef_to_integer({x}, EF_{mode})", self.real.name());
        // Far enough out, a function that wraps is NaN, which a product or a quotient never is.
        let ends = [Some(format.lowest()), format.smallest(), format.smallest().map(|x| -x)];
        let is_operation = !nearest.wraps()
            || ends.into_iter().flatten().all(|x| function.rounded(x, &nearest).is_finite());
        let exact = match function {
            Relu => return Ok(format!("ef_relu({x})")),
            Step => return Ok(format!("ef_step({x})")),
            Abs => format!("ef_abs({x})"),
            Neg => format!("-({x})"),
            Sign => format!("ef_sign({x})"),
            Floor => to_integer("DOWN"),
            Ceil => to_integer("UP"),
            Round => to_integer("EVEN"),
            LeakyRelu { alpha } | Celu { alpha } if alpha.is_zero() => format!("ef_relu({x})"),
            LeakyRelu { alpha } if is_single(alpha) && is_operation => {
                let factors = format!("{x}, {}", Type::Float.literal(alpha));
                let product = self.call("mul", &factors, Format::FP32.hull(format), nearest);
                return Ok(format!("{x} < 0 ? {product} : {}", self.rounded(x, format, nearest)));
            }
            Reciprocal if is_operation => {
                return Ok(self.call("div", &format!("1, {x}"), format, nearest));
            }
            Pow { exponent } if exponent == Value::power_of_two(1) && is_operation => {
                return Ok(self.call("mul", &format!("{x}, {x}"), format, nearest));
            }
            _ => {
                let is_small = format.bits() <= Some(TABLE_BITS) && Format::FP32.contains(format);
                let body = match is_small {
                    true => self.looked_up(function, nearest),
                    false => self.enclosed(function, nearest)?,
                };
                let nan = "    if (x != x) return x;\n";
                let definition = format!(
                    "/* {function} in {format}, correctly rounded. */\n\
                     static double $name(double x) {{\n{nan}{body}}}"
                );
                let name =
                    self.definitions.add(&format!("{}_{format}", function.name()), definition);
                return Ok(format!("({}){name}({x})", self.real.name()));
            }
        };
        Ok(self.rounded(&exact, format, nearest))
    }

    /// Statements that find the result among those of each run of arguments that share one.
    fn looked_up(&mut self, function: Unary, nearest: Rounding) -> String {
        let all =
            [-Value::INFINITY].into_iter().chain(nearest.format.values()).chain([Value::INFINITY]);
        let mut runs = Vec::from_iter(all.map(|x| (x, function.rounded(x, &nearest))));
        runs.dedup_by_key(|(_, result)| *result);
        let (starts, results): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let count = starts.len();
        let [starts, results] = [("starts", starts), ("results", results)].map(|(what, values)| {
            self.definitions.values(&format!("{}_{what}", function.name()), Type::Float, &values)
        });
        format!("    return {results}[ef_find({starts}, {count}, x)];\n")
    }

    /// Statements that enclose the result ever more closely, as the reference engine does.
    fn enclosed(&mut self, function: Unary, nearest: Rounding) -> Result<String> {
        let rounding = self.rounding(nearest);
        let at = |x| Type::Double.literal(function.rounded(x, &nearest));
        let mut code = format!("    if (x == 0) return {};\n", at(Value::ZERO));
        let mut signs = vec![false];
        if function.rounded(-Value::ONE, &Rounding::new(Format::WIDEST, nearest.mode)).is_nan() {
            code += "    if (x < 0) return EF_NAN;\n";
        } else {
            code += &format!("    if (x == -EF_INFINITY) return {};\n", at(-Value::INFINITY));
            signs.push(true);
        }
        code += &format!("    if (x == EF_INFINITY) return {};\n", at(Value::INFINITY));
        let sides = signs.into_iter().filter_map(|sign| function.formula(Formula::argument(sign)));
        let sides = Vec::from_iter(sides);
        let Some(precise) = by_sign(sides.iter().map(|side| side.precise.as_deref())) else {
            refuse!("{function} can't be written as C, which holds no parameter beyond fp64");
        };
        code += "    double y;\n";
        let estimate = by_sign(sides.iter().map(Formula::estimate));
        if let Some(estimate) = estimate.filter(|_| Format::FP32.contains(nearest.format)) {
            code += &format!("    const double estimate = {estimate};\n");
            code += &format!("    if (ef_estimate_settles(estimate, {rounding}, &y)) return y;\n");
        }
        Ok(code
            + &include_str!("templates/enclosing.c")
                .replace("$formula", &precise)
                .replace("$rounding", &rounding))
    }
}

/// One expression, from that for a positive `x` and any for a negative one.
fn by_sign<'a>(sides: impl Iterator<Item = Option<&'a str>>) -> Option<String> {
    match sides.collect::<Option<Vec<_>>>()?[..] {
        [above, below] if above != below => Some(format!("x < 0 ? {below} : {above}")),
        ref same => same.first().map(|&text| text.to_owned()),
    }
}
