// On a tape, an invocation runs one point, whose values are in device memory.

// A point's words outlive a dispatch. Each lies beside the same word of the neighbouring points.
fn read_slot(slot: u32) -> u32 {
    return memory[column + slot * job.group_points];
}

fn write_slot(slot: u32, value: u32) {
    memory[column + slot * job.group_points] = value;
}

// The value that the tape names at `index`: that of a slot, or a constant.
fn operand(index: u32) -> u32 {
    let name = tape_word(index);
    if name >= CONSTANT {
        return tape_word(name - CONSTANT);
    }
    return read_slot(name);
}
