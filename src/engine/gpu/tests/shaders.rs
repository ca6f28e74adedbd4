//! Every shader translates for Vulkan, and `scripts/translate_shaders` tries Metal and DirectX 12.
//! This needs no device.

use std::fs;
use std::path::Path;

use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, TypeInner};
use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, Op};

use super::full_program;
use crate::engine::gpu::compiler::blueprints;
use crate::engine::gpu::dialect::Dialect;
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::order::Order;
use crate::engine::gpu::shader::{Shader, Source};
use crate::engine::gpu::tape::{Tables, Tape};
use crate::engine::tests::draw::Draw;
use crate::engine::{Job, Request, Wants};
use crate::judge::Records;
use crate::number::{Arithmetic, Format};
use crate::plan::Plan;
use crate::watch::Watch;
use crate::{Claim, Network, Question};

/// What RADV lists for a Navi 21.
const NAVI: Dialect = Dialect {
    is_strict: true,
    has_u64: true,
    is_software: false,
    nearest_even: [true; 3],
    subnormals: [true; 3],
    infinities: [true; 3],
};

/// Each shader of the tape, and samples of the generated ones, by name.
fn sources(dialect: Dialect) -> Vec<(String, Source)> {
    use Kernel::*;
    let carriers = [(false, false), (false, true), (true, true)];
    let carriers = carriers.map(|(confines, subnormals)| Carrier { confines, subnormals });
    let natives = [Native, NativeSums, NativeFused, NativeHalf];
    let kernels =
        [&[Soft, Normal, Products, Pairwise, Blocks, Exact, Routines][..], &carriers, &natives];
    let shaders = kernels.concat().into_iter().map(Shader::Evaluate);
    let named = shaders.chain([Shader::Sieve, Shader::Tally]).map(|shader| {
        let name = match shader {
            Shader::Evaluate(Carrier { confines: true, .. }) => "carrier-saturating",
            Shader::Evaluate(Carrier { subnormals: false, .. }) => "carrier-bf16",
            Shader::Evaluate(kernel) => kernel.name(),
            Shader::Sieve => "sieve",
            Shader::Tally => "tally",
        };
        (name.to_owned(), shader.source(dialect))
    });
    let mut sources = Vec::from_iter(named);

    let wave = Network::load("examples/wave.onnx").unwrap();
    let sensor = Network::load("examples/sensor.onnx").unwrap();
    let claim = Claim::MaxError("0.01".parse().unwrap());
    let question = Question::new(&wave).domain("0.5:1".parse().unwrap()).grid(Format::FP16);
    let question = question.target("x*y".parse().unwrap()).claim(claim.clone());
    let dense = |name: &str| {
        let mut draw = Draw::new(name);
        let program = full_program(&mut draw, &[2, 32, 32, 1], 0.0);
        let claimed = request_of(&question.clone().arithmetic(draw.arithmetic));
        Request { job: Job { program, ..claimed.job }, ..claimed }
    };
    // These have no loop over neurons, so their length is the work of a point.
    for name in ["fp16", "fp32", "fp16+acc=fp32", "bf16"] {
        let (claimed, name) = (dense(name), format!("generated-2-32-32-1-{name}"));
        sources.push((name.clone(), generated(Request::of(&claimed.job, false), dialect)));
        sources.push((name + "-claim", generated(claimed, dialect)));
    }
    for name in ["fp32+round=zero", "fp16+order=pairwise", "fp16+unit=a100"] {
        sources.push((format!("generated-{name}"), generated(dense(name), dialect)));
    }
    sources.push(("generated-sensor".into(), generated(against_fp32(&sensor), dialect)));
    sources
}

fn against_fp32(sensor: &Network) -> Request {
    let question = Question::new(sensor).arithmetic(Format::FP16.into()).grid(Format::FP16);
    request_of(&question.domain("20:30,40:60,1000".parse().unwrap()).against(Format::FP32.into()))
}

/// What a sweep asks of a device for its whole box.
fn request_of(question: &Question) -> Request {
    let plan = Plan::of_sweep(question, &Watch::default()).unwrap();
    let (tile, reads) = (&plan.grid.boxes[0], vec![true; plan.program.inputs]);
    let findings = Records::keeping(1).findings();
    Request {
        baseline: plan.baseline.as_ref().map(|own| plan.job(&own.program, tile, &reads)),
        wants: Wants::Sifted(plan.sieve(tile, &reads, &findings).unwrap().into()),
        ..Request::of(&plan.job(&plan.program, tile, &reads), false)
    }
}

fn generated(request: Request, dialect: Dialect) -> Source {
    let is_offered = |kernel: &Kernel| *kernel != Kernel::NativeGradual || dialect.is_strict;
    let fastest = |own: &Arithmetic| Kernel::candidates(own).into_iter().find(is_offered).unwrap();
    let tapes =
        request.jobs().map(|job| Tape::new(&job.program, &fastest, &Tables::default()).into());
    let order = Order { tapes: tapes.collect(), ..Order::new(request) };
    blueprints(&order)[0].0.write(dialect).expect("it is small enough").source
}

fn parse(source: &str) -> (Module, ModuleInfo) {
    let module = naga::front::wgsl::parse_str(source);
    let module = module.unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    let capabilities = Capabilities::IMMEDIATES | Capabilities::SHADER_FLOAT16;
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    let info = info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    (module, info)
}

/// With the options of wgpu on a device with robust buffer access.
fn spir_v(Source { text, dialect }: &Source) -> Vec<u32> {
    if dialect.is_strict {
        return dialect.spir_v(text).unwrap();
    }
    let bounds_check_policies =
        BoundsCheckPolicies { index: BoundsCheckPolicy::Restrict, ..Default::default() };
    let (lang_version, force_loop_bounding) = ((1, 3), false);
    let options = spv::Options {
        lang_version,
        force_loop_bounding,
        bounds_check_policies,
        ..Default::default()
    };
    let (module, info) = parse(text);
    spv::write_vec(&module, &info, &options, None).unwrap()
}

#[test]
fn native_kernels_have_barriers_or_mark_every_sum_and_product() {
    for (name, source) in sources(NAVI) {
        let module = rspirv::dr::load_words(spir_v(&source)).unwrap();
        let has_barriers = source.text.contains("const HAS_BARRIERS = true");
        assert_eq!(has_barriers, !source.dialect.is_strict, "{name}");
        let mark = Operand::Decoration(Decoration::NoContraction);
        let marks = module.annotations.iter().filter(|own| own.operands.contains(&mark));
        let marked = Vec::from_iter(marks.map(|own| own.operands[0].unwrap_id_ref()));
        let mut operations =
            module.all_inst_iter().filter(|own| matches!(own.class.opcode, Op::FAdd | Op::FMul));
        assert!(has_barriers || operations.all(|own| marked.contains(&own.result_id.unwrap())));
        // Beside the size of a workgroup, three controls for three widths.
        assert_eq!(module.execution_modes.len(), if has_barriers { 1 } else { 10 }, "{name}");
    }
}

#[test]
fn a_model_with_other_names_has_the_very_same_kernel() {
    let (path, folder) = ("examples/sensor.onnx", tempfile::tempdir().unwrap());
    let (mut bytes, mut renamed) = (fs::read(path).unwrap(), 0);
    for start in 0..bytes.len() {
        if bytes[start..].starts_with(b"weight") {
            bytes[start..][..6].copy_from_slice(b"*/};{\n");
            renamed += 1;
        }
    }
    let other = folder.path().join("fn main.onnx");
    fs::write(&other, bytes).unwrap();
    let [ours, theirs] = [Path::new(path), &other]
        .map(|path| generated(against_fp32(&Network::load(path).unwrap()), NAVI).text);
    assert!(renamed > 2 && ours == theirs);
}

/// Compilers keep such an array in slow memory, or turn each access into a chain of branches.
#[test]
fn no_shader_has_a_private_array() {
    for (name, source) in sources(Dialect::default()) {
        let (module, _) = parse(&source.text);
        let is_array = |ty| matches!(module.types[ty].inner, TypeInner::Array { .. });
        let shared = module.global_variables.iter().map(|(_, variable)| variable);
        let shared: Vec<_> =
            shared.filter(|v| v.space != naga::AddressSpace::Private).map(|v| v.ty).collect();
        let mut arrays = module.types.iter().map(|(ty, _)| ty).filter(|&ty| is_array(ty));
        assert!(arrays.all(|ty| shared.contains(&ty)), "{name}");
    }
}

/// The WGSL is what Metal and DirectX 12 get, and the SPIR-V what RADV gets.
#[test]
#[ignore = "writes the files that scripts/count_instructions.py and translate_shaders read"]
fn write_shaders() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/shaders");
    fs::create_dir_all(&folder).unwrap();
    for (name, source) in sources(Dialect::default()) {
        fs::write(folder.join(format!("{name}.wgsl")), source.text).unwrap();
    }
    for (name, source) in sources(NAVI) {
        let words = spir_v(&source);
        fs::write(folder.join(format!("{name}.spv")), bytemuck::cast_slice(&words)).unwrap();
    }
}
