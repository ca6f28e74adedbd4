//! The adapters of this machine.

use std::sync::{Arc, LazyLock, Mutex};

use serde::Serialize;

use super::context::Context;
use super::lock;
use crate::error::Result;

/// A graphics adapter that the GPU engine can use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Device {
    /// Its number in the list of [`devices`].
    pub index: usize,
    /// The name that its driver gives it.
    pub name: String,
    /// `discrete`, `integrated`, `virtual`, `software` or `other`.
    pub kind: &'static str,
    /// `vulkan`, `metal` or `dx12`.
    pub backend: &'static str,
    /// The driver's name and version.
    pub driver: String,
    /// Its place on the PCI bus, as in `0000:3b:00.0`, where the driver tells.
    pub pci_bus_id: Option<String>,
    /// Whether it is a program that runs on the CPU.
    pub software: bool,
}

/// The adapters of this machine. Without a driver, there are none.
///
/// On Linux, Mesa may complain on stderr that `XDG_RUNTIME_DIR` is not set. Setting
/// `NODEVICE_SELECT=1` in the environment stops that.
pub fn devices() -> Vec<Device> {
    cards().iter().map(|card| card.device.clone()).collect()
}

/// An adapter, and the context that is open on it.
pub(super) struct Card {
    pub device: Device,
    pub adapter: wgpu::Adapter,
    context: Mutex<Option<Arc<Context>>>,
}

pub(super) fn cards() -> &'static [Arc<Card>] {
    static CARDS: LazyLock<Vec<Arc<Card>>> = LazyLock::new(|| {
        if wgpu::Instance::enabled_backend_features().is_empty() {
            return Vec::new();
        }
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
        (0..).zip(adapters).map(|(index, adapter)| Arc::new(Card::new(index, adapter))).collect()
    });
    &CARDS
}

impl Card {
    pub fn new(index: usize, adapter: wgpu::Adapter) -> Self {
        let info = adapter.get_info();
        let device = Device {
            index,
            name: info.name,
            kind: match info.device_type {
                wgpu::DeviceType::DiscreteGpu => "discrete",
                wgpu::DeviceType::IntegratedGpu => "integrated",
                wgpu::DeviceType::VirtualGpu => "virtual",
                wgpu::DeviceType::Cpu => "software",
                wgpu::DeviceType::Other => "other",
            },
            backend: info.backend.to_str(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            pci_bus_id: Some(info.device_pci_bus_id).filter(|id| !id.is_empty()),
            software: info.device_type == wgpu::DeviceType::Cpu,
        };
        Self { device, adapter, context: Mutex::default() }
    }

    /// Opens the device, unless it is open and sound.
    pub fn context(&self) -> Result<Arc<Context>> {
        let mut open = lock(&self.context);
        let context = match open.take().filter(|context| context.check().is_ok()) {
            Some(context) => context,
            None => Arc::new(Context::open(&self.adapter)?),
        };
        Ok(Arc::clone(open.insert(context)))
    }
}
