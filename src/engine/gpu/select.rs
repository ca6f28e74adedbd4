//! Chooses devices: those that the user names, or else all that the job was given.

use std::env;
use std::process::{Command, Stdio};

use super::Device;
use crate::error::{Result, quote, refuse};

/// Schedulers name a job's GPUs in these. Vulkan ignores them.
const VARIABLES: [&str; 3] = ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];

/// The GPUs that this process may use.
#[derive(Debug)]
pub(super) enum Allocation {
    All,
    /// A Slurm job that asked for none.
    Nothing,
    Listed {
        variable: &'static str,
        /// Indices or UUIDs, with commas between them.
        list: String,
        /// From `nvidia-smi`, a line for each GPU with its index, UUID and PCI id; or empty.
        inventory: String,
    },
}

impl Allocation {
    pub fn of_process() -> Self {
        match VARIABLES.into_iter().find_map(|name| Some((name, env::var(name).ok()?))) {
            Some((variable, list)) => Self::Listed { variable, list, inventory: inventory() },
            None if env::var_os("SLURM_JOB_ID").is_some() => Self::Nothing,
            None => Self::All,
        }
    }

    fn admitted<'a>(&self, mut gpus: Vec<&'a Device>) -> Vec<&'a Device> {
        let (list, inventory) = match self {
            Self::All => return gpus,
            Self::Nothing => return Vec::new(),
            Self::Listed { list, inventory, .. } => (list, inventory),
        };
        // Without an inventory, indices count the cards in the order of the bus.
        if gpus.iter().any(|gpu| gpu.kind != "integrated") {
            gpus.retain(|gpu| gpu.kind != "integrated");
        }
        gpus.sort_by_key(|gpu| &gpu.pci_bus_id);
        let find = |entry: &str| {
            if inventory.trim().is_empty() {
                return gpus.get(entry.parse::<usize>().ok()?).copied();
            }
            let address = inventory.lines().find_map(|line| {
                let fields: Vec<_> = line.split(',').map(str::trim).collect();
                let &[index, uuid, pci] = &fields[..] else { return None };
                let is_named =
                    index == entry || (entry.starts_with("GPU-") && uuid.starts_with(entry));
                pci_address(pci).filter(|_| is_named)
            })?;
            gpus.iter().find(|gpu| address_of(gpu) == Some(address)).copied()
        };
        // As in CUDA, the list ends at an entry such as -1.
        let entries = list.split(',').map(str::trim).take_while(|entry| !entry.starts_with('-'));
        entries.filter_map(find).collect()
    }
}

fn inventory() -> String {
    let mut command = Command::new("nvidia-smi");
    command.args(["--query-gpu=index,uuid,pci.bus_id", "--format=csv,noheader"]);
    let output =
        command.stdin(Stdio::null()).output().ok().filter(|output| output.status.success());
    output.and_then(|output| String::from_utf8(output.stdout).ok()).unwrap_or_default()
}

/// The indices of the devices to use. `request` is the user's `--device`, which overrides the
/// allocation. A software adapter is taken only where it is named or there is no GPU to take.
pub(super) fn select(
    devices: &[Device],
    request: Option<&str>,
    allocation: impl FnOnce() -> Allocation,
    allow_software: bool,
) -> Result<Vec<usize>> {
    if devices.is_empty() {
        refuse!(
            "no GPU was found: install a Vulkan, Metal or DirectX 12 driver, or use --backend cpu"
        );
    }
    let chosen = match request {
        Some(request) => named(devices, request, allow_software)?,
        None => given(devices, allocation, allow_software)?,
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
    if gpus.is_empty() && allow_software {
        return Ok(vec![&devices[0]]);
    }
    if gpus.is_empty() {
        refuse!("the only adapter is software ({}); add --backend gpu to use it", devices[0].name);
    }
    let allocation = allocation();
    let admitted = allocation.admitted(gpus);
    match allocation {
        _ if !admitted.is_empty() => Ok(admitted),
        Allocation::Listed { variable, list, .. } => refuse!(
            "{variable} is {}, which names none of the GPUs found; name one with --device, or use --backend cpu",
            quote(&list)
        ),
        _ => refuse!(
            "this Slurm job was given no GPU; ask for one with --gpus=1, or use --backend cpu"
        ),
    }
}

/// Each physical GPU once, though several drivers or back ends may offer it.
fn distinct(devices: Vec<&Device>) -> Vec<&Device> {
    let is_same = |a: &Device, b: &Device| match (address_of(a), address_of(b)) {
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

fn address_of(device: &Device) -> Option<[u32; 4]> {
    pci_address(device.pci_bus_id.as_deref()?)
}

/// Reads `[domain:]bus:device.function`, which tools write with different widths and cases.
fn pci_address(text: &str) -> Option<[u32; 4]> {
    let fields = text.split([':', '.']).map(|field| u32::from_str_radix(field, 16).ok());
    match fields.collect::<Option<Vec<_>>>()?[..] {
        [domain, bus, device, function] => Some([domain, bus, device, function]),
        [bus, device, function] if text.contains(':') => Some([0, bus, device, function]),
        _ => None,
    }
}
