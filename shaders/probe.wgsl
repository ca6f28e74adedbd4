// Plain float expressions in the type `Native`, to show what the driver makes of them.
// src/engine/gpu/probe.rs supplies a row of operands for each, and the result replaces `a`.

struct Row {
    a: f32,
    b: f32,
    c: f32,
}

@group(0) @binding(0) var<storage, read_write> rows: array<Row, ROWS>;

@compute @workgroup_size(ROWS)
fn main(@builtin(local_invocation_index) row: u32) {
    let a = Native(rows[row].a);
    let b = Native(rows[row].b);
    let c = Native(rows[row].c);
    var result: Native;
    switch row {
        case 4u: {
            // `abs` keeps the two products in this order.
            result = abs(a * abs(b)) * c;
        }
        case 5u: {
            result = a * b + c;
        }
        case 6u: {
            result = (a + c) - c;
        }
        case 7u: {
            result = fma(a, b, c);
        }
        default: {
            result = a + b;
        }
    }
    rows[row].a = f32(result);
}
