//! Chooses devices: those that the user names, or else all that the job was given.

use super::Device;
use super::allocation::Allocation;
use crate::error::{Result, quote, refuse};

/// The indices of the devices to use. `request` is the user's `--device`, which overrides the
/// allocation. A software adapter is taken only where it is named or there is no GPU to take.
pub(super) fn select(
    devices: &[Device],
    request: Option<&str>,
    allocation: impl FnOnce() -> Allocation,
    allow_software: bool,
) -> Result<Vec<usize>> {
    let chosen = match request {
        Some(request) if !devices.is_empty() => named(devices, request, allow_software)?,
        _ => given(devices, allocation, allow_software)?,
    };
    Ok(distinct(chosen).iter().map(|device| device.index).collect())
}

fn named<'a>(
    devices: &'a [Device],
    request: &str,
    allow_software: bool,
) -> Result<Vec<&'a Device>> {
    let mut chosen = Vec::new();
    for entry in request.split(',').map(str::trim) {
        let index = entry.parse().ok().filter(|&index: &usize| index < 100);
        let is_named = |device: &&Device| match (index, pci_address(entry)) {
            (Some(index), _) => device.index == index,
            (_, Some(address)) => address_of(device) == Some(address),
            _ => !entry.is_empty() && device.name.to_lowercase().contains(&entry.to_lowercase()),
        };
        let before = chosen.len();
        chosen.extend(devices.iter().filter(is_named));
        if chosen.len() == before {
            let known: Vec<_> =
                devices.iter().map(|d| format!("{} ({})", d.index, d.name)).collect();
            refuse!(
                "--device: no device matches {}; choose from {}",
                quote(entry),
                known.join(", ")
            );
        }
    }
    match chosen.iter().find(|device| device.software && !allow_software) {
        Some(device) => {
            refuse!("{} is a software adapter; add --backend gpu to use it", device.name)
        }
        None => Ok(chosen),
    }
}

fn given(
    devices: &[Device],
    allocation: impl FnOnce() -> Allocation,
    allow_software: bool,
) -> Result<Vec<&Device>> {
    let gpus = distinct(devices.iter().filter(|device| !device.software).collect());
    if !gpus.is_empty() {
        return allocation().admit(gpus);
    }
    if let Some(software) = devices.first().filter(|_| allow_software) {
        return Ok(vec![software]);
    }
    match (allocation().hidden_gpu(), devices) {
        (Some(cause), _) => refuse!("{cause}"),
        (None, []) => {
            refuse!(
                "no GPU was found: install a Vulkan, Metal or DirectX 12 driver, or use --backend cpu"
            )
        }
        (None, _) => refuse!("the only adapter is software; --backend gpu would use it"),
    }
}

/// Each physical GPU once, though several drivers or back ends may offer it.
fn distinct(devices: Vec<&Device>) -> Vec<&Device> {
    let is_same = |a: &Device, b: &Device| match (address_of(a), address_of(b)) {
        // DirectX 12 gives identical cards one address.
        _ if a.backend == "dx12" && b.backend == "dx12" => a.index == b.index,
        (Some(a), Some(b)) => a == b,
        // One driver lists each GPU once.
        _ => {
            a.index == b.index
                || (a.name == b.name && (a.backend, &a.driver) != (b.backend, &b.driver))
        }
    };
    let mut kept: Vec<&Device> = Vec::new();
    for device in devices {
        if !kept.iter().any(|other| is_same(other, device)) {
            kept.push(device);
        }
    }
    kept
}

pub(super) fn address_of(device: &Device) -> Option<[u32; 4]> {
    pci_address(device.pci_bus_id.as_deref()?)
}

/// Reads `[domain:]bus:device.function`, which tools write with different widths and cases.
pub(super) fn pci_address(text: &str) -> Option<[u32; 4]> {
    let fields = text.split([':', '.']).map(|field| u32::from_str_radix(field, 16).ok());
    match fields.collect::<Option<Vec<_>>>()?[..] {
        [domain, bus, device, function] => Some([domain, bus, device, function]),
        [bus, device, function] if text.contains(':') => Some([0, bus, device, function]),
        _ => None,
    }
}
