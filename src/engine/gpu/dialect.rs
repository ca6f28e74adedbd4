//! What a device promises beyond WGSL, and the SPIR-V that holds it to that.
//!
//! Vulkan neither fuses nor reorders an operation that is marked `NoContraction`. Its *float
//! controls* make sums and products round to nearest even, and keep subnormals, for each width that
//! a device lists. WGSL can ask for none of this, so it is added to what naga makes of a shader.

use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Instruction, Operand};
use rspirv::spirv::{Capability, Decoration, ExecutionMode, GlslStd450Op, Op};

/// The widths of floats, in the order of [`Widths`].
const WIDTHS: [u32; 3] = [16, 32, 64];
type Widths = [bool; 3];

/// The default is plain WGSL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Dialect {
    /// Whether shaders go to the driver as marked SPIR-V, and so need no barriers.
    pub is_strict: bool,
    pub has_u64: bool,
    /// An adapter in software needs a workaround, in `shaders/float.wgsl`, in every shader.
    pub is_software: bool,
    pub nearest_even: Widths,
    pub subnormals: Widths,
    pub infinities: Widths,
}

impl Dialect {
    pub fn of(device: &wgpu::Device) -> Self {
        let has = |feature| device.features().contains(feature);
        let controls = has(wgpu::Features::PASSTHROUGH_SHADERS).then(|| float_controls(device));
        let has_u64 = has(wgpu::Features::SHADER_INT64);
        let own = controls.flatten().map_or_else(Self::default, |own| Self { has_u64, ..own });
        Self { is_software: device.adapter_info().device_type == wgpu::DeviceType::Cpu, ..own }
    }

    /// Plain WGSL, for the same device.
    pub fn plain(self) -> Self {
        Self { is_software: self.is_software, ..Self::default() }
    }

    pub fn keeps_f16_subnormals(self) -> bool {
        self.subnormals[0]
    }

    pub fn keeps_f32_subnormals(self) -> bool {
        self.subnormals[1]
    }

    /// The SPIR-V for `source`, in a strict dialect.
    pub fn spir_v(self, source: &str) -> Result<Vec<u32>, Box<dyn std::error::Error>> {
        let module = naga::front::wgsl::parse_str(source)?;
        let capabilities =
            Capabilities::IMMEDIATES | Capabilities::SHADER_FLOAT16 | Capabilities::SHADER_INT64;
        let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module)?;
        let options = spv::Options {
            // The first version with float controls.
            lang_version: (1, 4),
            flags: spv::WriterFlags::empty(),
            bounds_check_policies: BoundsCheckPolicies {
                index: BoundsCheckPolicy::Restrict,
                ..Default::default()
            },
            force_loop_bounding: false,
            emit_int_div_checks: false,
            use_storage_input_output_16: false,
            ..Default::default()
        };
        let plain = rspirv::dr::load_words(spv::write_vec(&module, &info, &options, None)?)?;
        let operations = plain.all_inst_iter().filter(|instruction| may_contract(instruction));
        let operations: Vec<_> = operations.filter_map(|operation| operation.result_id).collect();
        let entry = plain.entry_points[0].operands[1].unwrap_id_ref();

        let mut marked = Builder::new_from_module(plain);
        operations.into_iter().for_each(|id| marked.decorate(id, Decoration::NoContraction, []));
        for (widths, capability, mode) in [
            (self.nearest_even, Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
            (self.subnormals, Capability::DenormPreserve, ExecutionMode::DenormPreserve),
            (
                self.infinities,
                Capability::SignedZeroInfNanPreserve,
                ExecutionMode::SignedZeroInfNanPreserve,
            ),
        ] {
            if widths.contains(&true) {
                marked.capability(capability);
            }
            for (bits, _) in WIDTHS.into_iter().zip(widths).filter(|&(_, is_listed)| is_listed) {
                marked.execution_mode(entry, mode, [bits]);
            }
        }
        Ok(marked.module().assemble())
    }
}

fn may_contract(instruction: &Instruction) -> bool {
    let fma = Operand::LiteralExtInstInteger(GlslStd450Op::Fma as u32);
    matches!(instruction.class.opcode, Op::FAdd | Op::FSub | Op::FMul | Op::VectorTimesScalar)
        || instruction.operands.contains(&fma)
}

/// `None` unless the device runs on Vulkan 1.2 or later.
#[cfg(any(windows, target_os = "linux"))]
fn float_controls(device: &wgpu::Device) -> Option<Dialect> {
    use ash::vk::{self, ShaderFloatControlsIndependence as Independence};

    // SAFETY: the handles are only read, while `device` keeps them alive.
    let device = unsafe { device.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let (instance, card) = (device.shared_instance(), device.raw_physical_device());
    // SAFETY: the card belongs to this instance.
    let own = unsafe { instance.raw_instance().get_physical_device_properties(card) }.api_version;
    if own.min(instance.instance_api_version()) < vk::API_VERSION_1_2 {
        return None;
    }
    let mut listed = vk::PhysicalDeviceFloatControlsProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut listed);
    // SAFETY: Vulkan 1.2 has this function and this structure.
    unsafe { instance.raw_instance().get_physical_device_properties2(card, &mut properties) };

    // Widths that a device can't set apart have a control together, or not at all.
    let together = |listed: [vk::Bool32; 3], independence| {
        let [half, single, double] = listed.map(|is_listed| is_listed == vk::TRUE);
        match independence {
            Independence::ALL => [half, single, double],
            Independence::TYPE_32_ONLY => [half && double, single, half && double],
            _ => [half && single && double; 3],
        }
    };
    let nearest_even = [
        listed.shader_rounding_mode_rte_float16,
        listed.shader_rounding_mode_rte_float32,
        listed.shader_rounding_mode_rte_float64,
    ];
    let subnormals = [
        listed.shader_denorm_preserve_float16,
        listed.shader_denorm_preserve_float32,
        listed.shader_denorm_preserve_float64,
    ];
    let infinities = [
        listed.shader_signed_zero_inf_nan_preserve_float16,
        listed.shader_signed_zero_inf_nan_preserve_float32,
        listed.shader_signed_zero_inf_nan_preserve_float64,
    ];
    Some(Dialect {
        is_strict: true,
        nearest_even: together(nearest_even, listed.rounding_mode_independence),
        subnormals: together(subnormals, listed.denorm_behavior_independence),
        infinities: together(infinities, Independence::ALL),
        ..Dialect::default()
    })
}

#[cfg(not(any(windows, target_os = "linux")))]
fn float_controls(_: &wgpu::Device) -> Option<Dialect> {
    None
}
