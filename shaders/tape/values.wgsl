// The tasks that make one value from a few: all but neurons.

// The result whose `task.length` operands start at `first`.
fn result_at(first: u32) -> u32 {
    if task.kind == TASK_INPUT {
        return input_at(task.rounding, first);
    }
    if task.kind >= TASK_MEAN {
        return routine_at(first);
    }
    var value = operand(first);
    if task.kind == TASK_MUL_ADD {
        return apply_fused(value, operand(first + 1u), operand(first + 2u));
    }
    if task.kind == TASK_SELECT {
        return operand(first + select(1u, 2u, value == 0u));
    }
    if task.kind < TASK_ADD {
        return apply_unary(value);
    }
    for (var k = 1u; k < task.length; k++) {
        value = apply_binary(value, operand(first + k));
        work++;
    }
    return value;
}

fn apply_unary(x: u32) -> u32 {
    if task.kind == TASK_CONVERT {
        if has_flag(FLAG_FAST) && are_moderate(x, x) {
            return fast_convert(task.rounding, x);
        }
        return convert(task.rounding, x);
    }
    if task.kind == TASK_TABLE {
        return look_up(task.rounding, table_at(task.data), x);
    }
    if task.kind == TASK_QUINTIC {
        return round_quintic(task.rounding, table_at(task.data), x);
    }
    if task.kind == TASK_SQRT {
        return square_root(task.rounding, x);
    }
    var value = select(x, relu(x), task.kind == TASK_RELU);
    value = select(value, absolute(x), task.kind == TASK_ABS);
    value = select(value, negate(x), task.kind == TASK_NEG);
    value = select(value, unit_step(x), task.kind == TASK_STEP);
    value = select(value, power_of_field(x), task.kind == TASK_POWER);
    return select(value, signum(x), task.kind == TASK_SIGN);
}

fn apply_binary(a: u32, b: u32) -> u32 {
    if task.kind >= TASK_MIN {
        return compare(a, b);
    }
    if task.kind == TASK_DIV {
        return divide(task.rounding, a, b);
    }
    if task.kind == TASK_PRELU && a < SIGN {
        return a;
    }
    let adds = task.kind == TASK_ADD || task.kind == TASK_SUB;
    let second = select(b, negate(b), task.kind == TASK_SUB);
    if has_flag(FLAG_FAST) && are_moderate(a, b) {
        return fast_convert(task.rounding, select(native_product(a, b), native_sum(a, second), adds));
    }
    if adds {
        return add(task.rounding, a, second);
    }
    return multiply(task.rounding, a, b, task.source_bits);
}

// Where a moderate addend cancels a product, their last places are still normal.
fn apply_fused(a: u32, b: u32, c: u32) -> u32 {
    if has_flag(FLAG_FAST) && are_moderate(a, b) && are_moderate(c, c) {
        return native_fma(a, b, c);
    }
    return multiply_add(task.rounding, a, b, c, 23u);
}

fn compare(a: u32, b: u32) -> u32 {
    var value = select(minimum(a, b), maximum(a, b), task.kind == TASK_MAX);
    value = select(value, less(a, b), task.kind == TASK_LESS);
    value = select(value, less_or_equal(a, b), task.kind == TASK_LESS_OR_EQUAL);
    return select(value, equal(a, b), task.kind == TASK_EQUAL);
}
