//! `everyfloat devices`.

use clap::Args;

use super::{Exit, console};
use crate::engine::gpu::hidden_gpu;
use crate::report::columns::table;
use crate::{Device, Result, devices};

const EXAMPLES: &str = "\
Examples:
  everyfloat devices
  everyfloat sweep net.json --backend gpu --device 1";

/// List the graphics adapters that --backend gpu can use
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Devices {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Devices {
    pub fn run(self) -> Result<Exit> {
        match self.json {
            true => console::print_json(&serde_json::json!({ "devices": devices() })),
            false => console::print(describe(&devices())),
        }?;
        hidden_gpu().inspect(|cause| console::say(format_args!("note: {cause}")));
        Ok(Exit::Success)
    }
}

pub(super) fn describe(devices: &[Device]) -> String {
    if devices.is_empty() {
        return "no adapter: --backend gpu needs a Vulkan, Metal or DirectX 12 driver".to_owned();
    }
    let rows = devices.iter().map(|device| {
        [
            device.index.to_string(),
            device.name.clone(),
            device.kind.to_owned(),
            device.backend.to_owned(),
            device.pci_bus_id.clone().unwrap_or_else(|| "-".to_owned()),
            device.driver.clone(),
        ]
    });
    table(&["index", "name", "kind", "api", "pci", "driver"], &[], rows)
}
