// The tasks that make one value from a few: all but neurons.

// The result whose `task.length` operands start at `first`.
fn result_at(first: u32) -> u32 {
    if task.kind == TASK_INPUT {
        return input_of(lanes[job.lanes + first]);
    }
    var value = operand(first);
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

fn input_of(lane: Lane) -> u32 {
    let place = point / lane.divisor % lane.length;
    var input: u32;
    if lane.stride != 0u {
        input = words[lane.first + place * lane.stride];
    } else {
        let rank = bitcast<i32>(lane.first + place);
        input = select(0u, SIGN, rank < 0) | magnitude_at(task.rounding, u32(abs(rank)));
    }
    return select(input, 0u, (input & MAGNITUDE) < task.rounding.smallest);
}

fn apply_unary(x: u32) -> u32 {
    if task.kind == TASK_CONVERT {
        if has_flag(FLAG_FAST) && is_moderate(x) {
            let rounded = round_carried(task.rounding, x);
            if is_in_range(rounded) {
                return rounded;
            }
        }
        return convert(task.rounding, x);
    }
    if task.kind == TASK_TABLE {
        return look_up(words[job.tables + task.data], x);
    }
    if task.kind == TASK_CUBIC {
        return round_cubic(words[job.tables + task.data], x);
    }
    if task.kind == TASK_SQRT {
        return square_root(task.rounding, x);
    }
    var value = select(x, 0u, task.kind == TASK_RELU && x >= SIGN);
    value = select(value, x & MAGNITUDE, task.kind == TASK_ABS);
    value = select(value, negate(x), task.kind == TASK_NEG);
    value = select(value, select(ONE, 0u, x >= SIGN || x == NAN), task.kind == TASK_STEP);
    return select(value, (x & SIGN) | ONE, task.kind == TASK_SIGN && x != 0u && x != NAN);
}

// The table is that of src/engine/table.rs.
fn look_up(table: u32, x: u32) -> u32 {
    let format = task.rounding;
    // An infinity comes one step after the largest value.
    let rank = rank_of(format, min(x & MAGNITUDE, format.largest)) + u32(!is_finite(x));
    // The table starts with the number of its entries for each sign.
    let index = 1u + rank + select(0u, words[table], x >= SIGN);
    return select(words[table + index], NAN, x == NAN);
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
    if has_flag(FLAG_FAST) && is_moderate(a) && is_moderate(b) {
        let rounded = fast_binary(adds, a, second);
        if is_in_range(rounded) {
            return rounded;
        }
    }
    if adds {
        return add(task.rounding, a, second);
    }
    return multiply(task.rounding, a, b, task.source_bits);
}

fn compare(a: u32, b: u32) -> u32 {
    let is_ordered = a != NAN && b != NAN;
    let is_less = order_key(a) < order_key(b);
    if task.kind == TASK_MIN || task.kind == TASK_MAX {
        return select(NAN, select(b, a, is_less == (task.kind == TASK_MIN)), is_ordered);
    }
    let holds = select(is_less && task.kind != TASK_EQUAL, task.kind != TASK_LESS, a == b);
    return select(0u, ONE, holds && is_ordered);
}
