//! An open device: its pipelines, its scratch memory, and waiting for it without a panic.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::kernel::Kernel;
use super::layout::{BINDINGS, Dispatch, SETTINGS_BINDING, Store};
use super::lock;
use crate::error::{Error, Result};

/// A device that has shown no progress for this long is given up.
const PATIENCE: Duration = Duration::from_secs(600);

/// All engines on a device share one context, and so its pipelines.
pub(super) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub bindings: wgpu::BindGroupLayout,
    /// Rounds run one after another, so they share this. It is held while a round is submitted.
    pub scratch: Mutex<Growing>,
    layout: wgpu::PipelineLayout,
    pipelines: Mutex<HashMap<Kernel, Arc<OnceLock<wgpu::ComputePipeline>>>>,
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
        let descriptor = wgpu::DeviceDescriptor {
            // Only the probe uses f16.
            required_features: wgpu::Features::IMMEDIATES
                | adapter.features() & wgpu::Features::SHADER_F16,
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
        let entries: Vec<_> =
            storage.chain([entry(SETTINGS_BINDING, wgpu::BufferBindingType::Uniform)]).collect();
        let bindings = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries,
        });
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&bindings)],
            immediate_size: size_of::<Dispatch>() as u32,
        });
        let scratch = Mutex::new(Growing::new(wgpu::BufferUsages::STORAGE));
        let context =
            Self { device, queue, bindings, scratch, layout, pipelines: Mutex::default(), failure };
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

    /// Compiles a kernel the first time that it is asked for.
    pub fn pipeline(&self, kernel: Kernel) -> wgpu::ComputePipeline {
        let cell = Arc::clone(lock(&self.pipelines).entry(kernel).or_default());
        cell.get_or_init(|| self.compile(kernel.source(), Some(&self.layout))).clone()
    }

    pub fn compile(
        &self,
        source: String,
        layout: Option<&wgpu::PipelineLayout>,
    ) -> wgpu::ComputePipeline {
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let module =
            self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout,
            module: &module,
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions::default(),
            cache: None,
        })
    }

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default())
    }

    /// Waits for what was submitted to `buffer`, and shows `reader` its first words.
    pub fn read<T>(
        &self,
        buffer: &wgpu::Buffer,
        words: usize,
        reader: impl FnOnce(&[u32]) -> T,
    ) -> Result<T> {
        self.check()?;
        let (bytes, started) = (..4 * words as u64, Instant::now());
        let (sender, receiver) = mpsc::channel();
        buffer.map_async(wgpu::MapMode::Read, bytes, move |mapped| _ = sender.send(mapped));
        // wgpu's own `poll` panics on a lost device, and its waits hold a lock on the whole device.
        let core = self.device.as_core().ok_or_else(|| self.fail("it is not a native device"))?;
        loop {
            core.poll(wgpu::wgt::PollType::Poll).map_err(|cause| self.fail(cause))?;
            self.check()?;
            let waited = started.elapsed();
            let pause = (waited / 16).clamp(Duration::from_micros(50), Duration::from_millis(2));
            match receiver.recv_timeout(pause) {
                Ok(mapped) => break mapped.map_err(|cause| self.fail(cause))?,
                Err(RecvTimeoutError::Timeout) if waited < PATIENCE => {}
                Err(_) => return Err(self.fail("it stopped answering")),
            }
        }
        let view = buffer.get_mapped_range(bytes).map_err(|cause| self.fail(cause))?;
        let result = reader(bytemuck::cast_slice(&view));
        drop(view);
        buffer.unmap();
        self.check().map(|()| result)
    }
}
