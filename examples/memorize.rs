//! Builds a ReLU network that reproduces rows from both ends of fp16's range, bit for bit.
//!
//! Run with `cargo run --release --example memorize`.

use everyfloat::{Format, Memorization, Result, Settings, Table};

fn main() -> Result<()> {
    // Two inputs, then the value. 65504 is the largest fp16 value, and 2^-24 the smallest.
    let rows = [
        ["-65504", "0x1p-24", "1"],
        ["-65504", "0x1p-23", "65504"],
        ["65504", "-0x1p-24", "0x1p-24"],
        ["1", "0", "-3"],
        ["0x1.004p0", "0", "3"],
    ];
    let cells = rows.iter().flatten().map(|cell| cell.parse()).collect::<Result<_>>()?;
    let table = Table::from_rows(3, cells)?;
    let built = Memorization::new(&table).format(Format::FP16).build(&Settings::new())?;
    println!("{}\n\n{}", built.report, built.network.to_json());
    assert!(built.is_verified());
    Ok(())
}
