// The buffers that all kernels share, and each invocation's place in them.
//
// An invocation runs one point. Structures, bindings, `settings` and the constants that no shader
// declares are generated from src/engine/gpu/layout.rs.

var<immediate> dispatch: Dispatch;

var<private> part: Part;
// The point's index in its job.
var<private> point: u32;
var<private> column: u32;
var<private> stride: u32;
// Loops count their turns here, and the host checks the total.
var<private> work: u32;

// Returns whether this invocation has a point.
fn enter(workgroup: u32, member: u32) -> bool {
    let group = groups[dispatch.first_group + workgroup];
    part = parts[group.part];
    point = group.first + member;
    column = group.scratch + member;
    stride = group.count;
    return member < group.count;
}

// A point's words in scratch memory outlive a dispatch. Its neighbours' words lie beside them.
fn recall(word: u32) -> u32 {
    return scratch[column + word * stride];
}

fn remember(word: u32, value: u32) {
    scratch[column + word * stride] = value;
}

fn recall_pair(word: u32) -> vec2u {
    return vec2(recall(word), recall(word + 1u));
}

fn remember_pair(word: u32, value: vec2u) {
    remember(word, value.x);
    remember(word + 1u, value.y);
}

// A span holds the least magnitude other than zero, less one, and the greatest magnitude.
const EMPTY_SPAN = vec2(0xffffffffu, 0u);

fn widen(span: vec2u, value: u32) -> vec2u {
    let magnitude = value & MAGNITUDE;
    return vec2(min(span.x, magnitude - 1u), max(span.y, magnitude));
}
