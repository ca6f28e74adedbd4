//! Builds a ReLU network for sin(3x)·y in fp16, and verifies it at all 236 million points of the
//! unit square.
//!
//! Run with `cargo run --release --example approximate`.

use everyfloat::{Activation, Approximation, Format, Result, Settings};

fn main() -> Result<()> {
    let built = Approximation::new("sin(3*x)*y".parse()?, "0.01".parse()?)
        .format(Format::FP16)
        .activation(Activation::Relu)
        .domain("0:1".parse()?)
        .build(&Settings::new())?;
    println!("{}", built.report);
    assert!(built.is_verified());
    Ok(())
}
