//! An open device: its pipelines, its buffers, and waiting for it without a panic.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::dialect::Dialect;
use super::flight::Buffers;
use super::kernel::Kernel;
use super::layout::{BINDINGS, Dispatch, GROUP_POINTS, Store};
use super::lock;
use super::shader::{Shader, Source};
use crate::error::{Error, Result};

/// A device that has not answered for this long is given up.
const PATIENCE: Duration = Duration::from_secs(600);

/// What a self-test found to be wrong, if anything.
type Flaw = Option<String>;
type Compiled = std::result::Result<wgpu::ComputePipeline, String>;

/// All engines on a device share one context, and so its pipelines.
pub(super) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub dialect: Dialect,
    pub bindings: wgpu::BindGroupLayout,
    /// The slots of a wave. Packets run one after another, so they share it. It is held while one
    /// is submitted.
    pub memory: Mutex<Growing>,
    /// The most of it to take. A large GPU needs many points at once to be busy.
    pub memory_bytes: u64,
    pub idle_buffers: Mutex<Vec<Buffers>>,
    pub self_tests: Mutex<HashMap<Shader, Arc<Mutex<Option<Flaw>>>>>,
    layout: wgpu::PipelineLayout,
    pipelines: Mutex<HashMap<Shader, Arc<OnceLock<Compiled>>>>,
    /// The first error of any kind. After one, nothing from this context is believed.
    failure: Arc<OnceLock<String>>,
}

/// A buffer that is replaced when it is too small.
pub(super) struct Growing {
    usage: wgpu::BufferUsages,
    buffer: Option<wgpu::Buffer>,
}

impl Growing {
    pub fn new(usage: wgpu::BufferUsages) -> Self {
        Self { usage, buffer: None }
    }

    pub fn fit(&mut self, device: &wgpu::Device, words: usize) -> wgpu::Buffer {
        let bytes = 4 * words as u64;
        self.buffer.take_if(|buffer| buffer.size() < bytes);
        let create = || {
            let size = bytes.next_power_of_two().clamp(4096, largest_binding(device)).max(bytes);
            let usage = self.usage;
            let descriptor =
                wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
            device.create_buffer(&descriptor)
        };
        self.buffer.get_or_insert_with(create).clone()
    }
}

/// In bytes.
pub(super) fn largest_binding(device: &wgpu::Device) -> u64 {
    let limits = device.limits();
    limits.max_storage_buffer_binding_size.min(limits.max_buffer_size) & !255
}

impl Context {
    pub fn open(adapter: &wgpu::Adapter) -> Result<Self> {
        let welcome = wgpu::Features::SHADER_F16
            | wgpu::Features::SHADER_INT64
            | wgpu::Features::PASSTHROUGH_SHADERS;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: wgpu::Features::IMMEDIATES | adapter.features() & welcome,
            required_limits: adapter.limits(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|cause| Error::device(format!("it could not be opened: {cause}")))?;
        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (Arc::clone(&failure), Arc::clone(&failure));
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            on_error.get_or_init(|| error.to_string());
        }));
        device.set_device_lost_callback(move |_, cause| {
            on_loss.get_or_init(|| format!("it was lost {cause}").trim_end().to_owned());
        });

        let entry = |binding, ty| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
            count: None,
        };
        let storage = (0..).zip(BINDINGS).map(|(binding, (.., store))| {
            entry(binding, wgpu::BufferBindingType::Storage { read_only: store == Store::Heap })
        });
        let entries: Vec<_> = storage.collect();
        let bindings = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries,
        });
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&bindings)],
            immediate_size: size_of::<Dispatch>() as u32,
        });
        let context = Self {
            dialect: Dialect::of(&device),
            device,
            queue,
            bindings,
            memory: Mutex::new(Growing::new(wgpu::BufferUsages::STORAGE)),
            memory_bytes: match adapter.get_info().device_type {
                wgpu::DeviceType::DiscreteGpu => 1 << 30,
                wgpu::DeviceType::Cpu => 32 << 20,
                _ => 256 << 20,
            },
            idle_buffers: Mutex::default(),
            self_tests: Mutex::default(),
            layout,
            pipelines: Mutex::default(),
            failure,
        };
        context.check()?;
        Ok(context)
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(Error::device(cause)))
    }

    /// Marks the context as failed, and returns the first cause.
    pub fn fail(&self, cause: impl Display) -> Error {
        Error::device(self.failure.get_or_init(|| cause.to_string()))
    }

    /// Whether the device has the types and makes the promises that `kernel` needs.
    pub fn offers(&self, kernel: Kernel) -> bool {
        match kernel {
            Kernel::NativeHalf => self.device.features().contains(wgpu::Features::SHADER_F16),
            Kernel::NativeGradual => self.dialect.keeps_f32_subnormals(),
            _ => true,
        }
    }

    /// Compiles a shader the first time that it is asked for.
    pub fn pipeline(&self, shader: Shader) -> Result<wgpu::ComputePipeline> {
        self.pipeline_from(shader, || shader.source(self.dialect))
    }

    /// The same, with the `source` that is given for it.
    pub fn pipeline_from(
        &self,
        shader: Shader,
        source: impl FnOnce() -> Source,
    ) -> Result<wgpu::ComputePipeline> {
        let cell = Arc::clone(lock(&self.pipelines).entry(shader).or_default());
        let compile = || self.compile_kernel(&source()).map_err(|error| error.to_string());
        cell.get_or_init(compile).clone().map_err(Error::device)
    }

    pub fn compile_kernel(&self, source: &Source) -> Result<wgpu::ComputePipeline> {
        self.compile(source, Some(&self.layout))
    }

    /// A shader that is rejected leaves the context sound.
    pub fn compile(
        &self,
        Source { text, dialect }: &Source,
        layout: Option<&wgpu::PipelineLayout>,
    ) -> Result<wgpu::ComputePipeline> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let rejected = |cause: &dyn Display| {
            let cause = Vec::from_iter(cause.to_string().split_whitespace().map(str::to_owned));
            Error::device(format!("it does not compile: {}", cause.join(" ")))
        };
        let spir_v = dialect.is_strict.then(|| dialect.spir_v(text)).transpose();
        let spir_v = spir_v.map_err(|cause| rejected(&cause))?;
        let scopes = [Validation, Internal, OutOfMemory].map(|k| self.device.push_error_scope(k));
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout,
            module: &spir_v.map_or_else(|| self.wgsl_module(text), |own| self.spir_v_module(own)),
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions::default(),
            cache: None,
        });
        let errors = scopes.into_iter().rev().map(|scope| pollster::block_on(scope.pop()));
        errors.flatten().last().map_or(Ok(pipeline), |cause| Err(rejected(&cause)))
    }

    fn wgsl_module(&self, text: &str) -> wgpu::ShaderModule {
        let source = wgpu::ShaderSource::Wgsl(text.into());
        let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..Default::default() };
        let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
        // SAFETY: every loop of the shaders counts up to a bound.
        unsafe { self.device.create_shader_module_trusted(descriptor, checks) }
    }

    fn spir_v_module(&self, words: Vec<u32>) -> wgpu::ShaderModule {
        let workgroup_size = (GROUP_POINTS, 1, 1);
        let entry = wgpu::PassthroughShaderEntryPoint { name: "main".into(), workgroup_size };
        let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
            entry_points: vec![entry].into(),
            spirv: Some(words.into()),
            ..Default::default()
        };
        // SAFETY: naga wrote it from a valid module with this context's bindings, and it asks only
        // for what the device lists.
        unsafe { self.device.create_shader_module_passthrough(descriptor) }
    }

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default())
    }

    /// Asks for the first words of `buffer`, as they are after all that was submitted to it.
    pub fn download(&self, buffer: wgpu::Buffer, words: usize) -> Result<Download> {
        self.check()?;
        let (bytes, mapped) = (4 * words as u64, Arc::new(OnceLock::new()));
        let answer = Arc::clone(&mapped);
        buffer.map_async(wgpu::MapMode::Read, ..bytes, move |result| _ = answer.set(result));
        Ok(Download { buffer, bytes, mapped, started: Instant::now() })
    }
}

/// Words on their way from the device.
pub(super) struct Download {
    buffer: wgpu::Buffer,
    bytes: u64,
    mapped: Arc<OnceLock<std::result::Result<(), wgpu::BufferAsyncError>>>,
    started: Instant,
}

impl Download {
    pub fn is_ready(&self, context: &Context) -> Result<bool> {
        // wgpu's own `poll` panics on a lost device, and its waits hold a lock on the whole device.
        let core =
            context.device.as_core().ok_or_else(|| context.fail("it is not a native device"))?;
        core.poll(wgpu::wgt::PollType::Poll).map_err(|cause| context.fail(cause))?;
        context.check()?;
        match self.mapped.get() {
            Some(Ok(())) => Ok(true),
            Some(Err(cause)) => Err(context.fail(cause)),
            None if self.started.elapsed() < PATIENCE => Ok(false),
            None => Err(context.fail("it stopped answering")),
        }
    }

    /// Shows `reader` the words of a download that is ready.
    pub fn read<T>(
        &self,
        context: &Context,
        reader: impl FnOnce(&[u32]) -> Result<T>,
    ) -> Result<T> {
        let view =
            self.buffer.get_mapped_range(..self.bytes).map_err(|cause| context.fail(cause))?;
        let result = reader(bytemuck::cast_slice(&view));
        drop(view);
        self.buffer.unmap();
        context.check().and(result)
    }
}
