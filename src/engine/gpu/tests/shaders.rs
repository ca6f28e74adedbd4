//! Every shader translates for Vulkan, and `scripts/translate_shaders` tries Metal and DirectX 12.
//! This needs no device.

use std::fs;
use std::path::Path;

use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, TypeInner};

use crate::engine::gpu::kernel::{Kernel, Shader};

fn shaders() -> impl Iterator<Item = Shader> {
    use Kernel::*;
    let carriers = [(false, false), (false, true), (true, true)];
    let carriers = carriers.map(|(confines, subnormals)| Carrier { confines, subnormals });
    let others = [
        Soft,
        Normal,
        Products,
        Native,
        NativeSums,
        NativeFused,
        NativeHalf,
        Pairwise,
        Blocks,
        Exact,
    ];
    carriers.into_iter().chain(others).map(Shader::Evaluate).chain([Shader::Sieve, Shader::Tally])
}

fn parse(shader: Shader) -> (Module, ModuleInfo) {
    let source = shader.source();
    let module = naga::front::wgsl::parse_str(&source);
    let module = module.unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
    let capabilities = Capabilities::IMMEDIATES | Capabilities::SHADER_FLOAT16;
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    let info = info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
    (module, info)
}

#[test]
fn every_shader_translates_to_spir_v() {
    for shader in shaders() {
        let (module, info) = parse(shader);

        let words = spv::write_vec(&module, &info, &spv::Options::default(), None).unwrap();
        assert!(words.len() > 1000, "{shader:?}");
    }
}

/// Compilers keep such an array in slow memory, or turn each access into a chain of branches.
#[test]
fn no_shader_has_a_private_array() {
    for shader in shaders() {
        let (module, _) = parse(shader);
        let is_array = |ty| matches!(module.types[ty].inner, TypeInner::Array { .. });
        let shared = module.global_variables.iter().map(|(_, variable)| variable);
        let shared: Vec<_> =
            shared.filter(|v| v.space != naga::AddressSpace::Private).map(|v| v.ty).collect();
        let mut arrays = module.types.iter().map(|(ty, _)| ty).filter(|&ty| is_array(ty));
        assert!(arrays.all(|ty| shared.contains(&ty)), "{shader:?}");
    }
}

/// The options are those of wgpu on a device with robust buffer access.
#[test]
#[ignore = "writes the files that scripts/count_instructions.py and translate_shaders read"]
fn write_shaders() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/shaders");
    fs::create_dir_all(&folder).unwrap();
    let bounds_check_policies =
        BoundsCheckPolicies { index: BoundsCheckPolicy::Restrict, ..Default::default() };
    let options =
        spv::Options { lang_version: (1, 3), bounds_check_policies, ..Default::default() };
    for shader in shaders() {
        let name = match shader {
            Shader::Evaluate(Kernel::Carrier { confines: true, .. }) => "carrier-saturating",
            Shader::Evaluate(Kernel::Carrier { subnormals: false, .. }) => "carrier-bf16",
            Shader::Evaluate(kernel) => kernel.name(),
            Shader::Sieve => "sieve",
            Shader::Tally => "tally",
        };
        let (module, info) = parse(shader);
        let words = spv::write_vec(&module, &info, &options, None).unwrap();
        fs::write(folder.join(format!("{name}.spv")), bytemuck::cast_slice(&words)).unwrap();
        fs::write(folder.join(format!("{name}.wgsl")), shader.source()).unwrap();
    }
}
