//! Translates WGSL files for Metal and DirectX 12, as wgpu would there, and fails if one doesn't.
//!
//!     cargo test --lib write_shaders -- --ignored
//!     cargo run --manifest-path scripts/translate_shaders/Cargo.toml -- target/shaders/*.wgsl

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ValidationFlags, Validator};

/// Writes the translations beside the file.
fn translate(path: &Path) -> Result<(), Box<dyn Error>> {
    let source = fs::read_to_string(path)?;
    let module = naga::front::wgsl::parse_str(&source)?;
    let capabilities = Capabilities::IMMEDIATES | Capabilities::SHADER_FLOAT16;
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module)?;

    let options = msl::Options { lang_version: (2, 4), ..Default::default() };
    let (metal, entries) = msl::write_string(&module, &info, &options, &Default::default())?;
    // An entry point that fails is left out, and only these lists say so.
    entries.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    fs::write(path.with_extension("metal"), metal)?;

    let has_f16 = source.starts_with("enable f16");
    let options = hlsl::Options {
        shader_model: if has_f16 { hlsl::ShaderModel::V6_2 } else { hlsl::ShaderModel::V5_1 },
        immediates_target: Some(hlsl::BindTarget::default()),
        ..Default::default()
    };
    let (mut text, pipeline) = (String::new(), hlsl::PipelineOptions::default());
    let entries = hlsl::Writer::new(&mut text, &options, &pipeline).write(&module, &info, None)?;
    entries.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(fs::write(path.with_extension("hlsl"), text)?)
}

fn main() -> Result<(), String> {
    let paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if paths.is_empty() {
        return Err("name the WGSL files to translate".to_owned());
    }
    for path in &paths {
        translate(path).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    println!("{} shaders translate to MSL and HLSL", paths.len());
    Ok(())
}
