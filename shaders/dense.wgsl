// Runs a small, mostly dense program in one dispatch, with each layer's sources in registers.
//
// Registers can only be indexed by constants, so a neuron's terms are unrolled up to `WIDTH`, and
// the loop is over neurons. All invocations of a workgroup read the same weights, four at a time.
// A missing term has a weight of zero, which changes no sum of finite sources. Outside its guard,
// a neuron runs from its list of terms, as in the general kernel.

alias Sixteen = array<vec4u, 4>;

struct Registers {
    a: Sixteen,
    b: Sixteen,
    c: Sixteen,
    d: Sixteen,
}

var<private> slots: array<u32, 2 * WIDTH>;
var<private> registers: Registers;
// The number of sources, and the place in `rows` of the neuron's weights.
var<private> width: u32;
var<private> row: u32;

fn read_slot(slot: u32) -> u32 {
    return slots[slot];
}

fn write_slot(slot: u32, value: u32) {
    slots[slot] = value;
}

// The source that is taken k-th, or zero if there is none.
fn fetch_1(first: u32, k: u32) -> u32 {
    if k >= width {
        return 0u;
    }
    return slots[first + select(k, width - 1u - k, settings.reversed != 0u)];
}

fn fetch_4(first: u32, k: u32) -> vec4u {
    return vec4(fetch_1(first, k), fetch_1(first, k + 1u), fetch_1(first, k + 2u), fetch_1(first, k + 3u));
}

fn fetch_16(first: u32, k: u32) -> Sixteen {
    return Sixteen(fetch_4(first, k), fetch_4(first, k + 4u), fetch_4(first, k + 8u), fetch_4(first, k + 12u));
}

fn fetch_registers(first: u32) {
    registers.a = fetch_16(first, 0u);
    if WIDTH > 16u {
        registers.b = fetch_16(first, 16u);
    }
    if WIDTH > 32u {
        registers.c = fetch_16(first, 32u);
        registers.d = fetch_16(first, 48u);
    }
}

fn take_4(start: u32, k: u32, x: vec4u) -> u32 {
    if k >= width {
        return start;
    }
    let weights = rows[row + k / 4u];
    var sum = carried_term(start, weights.x, x.x);
    sum = carried_term(sum, weights.y, x.y);
    sum = carried_term(sum, weights.z, x.z);
    return carried_term(sum, weights.w, x.w);
}

fn take_16(start: u32, k: u32, x: Sixteen) -> u32 {
    var sum = take_4(start, k, x[0]);
    sum = take_4(sum, k + 4u, x[1]);
    sum = take_4(sum, k + 8u, x[2]);
    return take_4(sum, k + 12u, x[3]);
}

fn carried_terms(task: Task, start: u32) -> u32 {
    var sum = take_16(start, 0u, registers.a);
    if WIDTH > 16u {
        sum = take_16(sum, 16u, registers.b);
    }
    if WIDTH > 32u {
        sum = take_16(take_16(sum, 32u, registers.c), 48u, registers.d);
    }
    work += task.count;
    return sum;
}

@compute @workgroup_size(GROUP_POINTS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) member: u32) {
    if !enter(workgroup.x, member) {
        return;
    }
    work = recall(STATE_WORK);
    results = recall_pair(STATE_RESULTS);
    for (var k = 0u; k < part.inputs; k++) {
        slots[k] = recall(STATE_WORDS + k);
        work++;
    }

    row = part.rows;
    var layer: Task;
    let end = words[part.phases + 1u];
    for (var t = 0u; t < end; t += 1u + layer.start) {
        layer = tasks[part.tasks + t];
        open_layer();
        width = layer.count;
        fetch_registers(layer.first);
        for (var n = 1u; n <= layer.start; n++) {
            run_task(tasks[part.tasks + t + n]);
            row += (width + 3u) / 4u;
        }
    }

    for (var k = 0u; k < part.outputs; k++) {
        remember(STATE_WORDS + part.output_slot + k, slots[layer.slot + k]);
        work++;
    }
    remember(STATE_WORK, work);
    remember(STATE_NON_FINITE, non_finite);
}
