//! The GPUs that a scheduler or a container gave this process, and why one may be missing.
//!
//! Vulkan, Metal and DirectX 12 ignore the variables that name them.

use std::collections::HashMap;
use std::env;
use std::process::{Command, Stdio};

use super::Device;
use super::select::{address_of, pci_address};
use crate::error::{Result, quote, refuse};

/// The first of these that is set lists the GPUs.
const LISTS: [&str; 6] = [
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
    "SLURM_STEP_GPUS",
    "SLURM_JOB_GPUS",
];

/// What the environment says about this process's GPUs.
pub(super) struct Allocation {
    pub variables: HashMap<String, String>,
    /// From `nvidia-smi`, a line for each GPU with its index, UUID, PCI id and MIG mode; or empty.
    pub inventory: String,
}

/// A line of the inventory.
struct Listed<'a> {
    index: &'a str,
    uuid: &'a str,
    address: Option<[u32; 4]>,
    has_mig: bool,
}

impl Allocation {
    pub fn of_process() -> Self {
        let names = LISTS.into_iter().chain(["SLURM_JOB_ID", "NVIDIA_DRIVER_CAPABILITIES"]);
        let variables = names.filter_map(|name| Some((name.to_owned(), env::var(name).ok()?)));
        let mut command = Command::new("nvidia-smi");
        command
            .args(["--query-gpu=index,uuid,pci.bus_id,mig.mode.current", "--format=csv,noheader"]);
        let output =
            command.stdin(Stdio::null()).output().ok().filter(|output| output.status.success());
        let inventory = output.and_then(|output| String::from_utf8(output.stdout).ok());
        Self { variables: variables.collect(), inventory: inventory.unwrap_or_default() }
    }

    /// Those of the hardware `gpus` that this process may use, if there are any.
    pub fn admit<'a>(&self, mut gpus: Vec<&'a Device>) -> Result<Vec<&'a Device>> {
        let Some((variable, list)) = self.list() else {
            if self.variables.contains_key("SLURM_JOB_ID") {
                refuse!(
                    "this Slurm job was given no GPU; ask for one with --gpus=1, or use --backend cpu"
                );
            }
            return Ok(gpus);
        };
        if gpus.iter().any(|gpu| gpu.kind != "integrated") {
            gpus.retain(|gpu| gpu.kind != "integrated");
        }
        gpus.sort_by_key(|gpu| &gpu.pci_bus_id);
        // As in CUDA, the list ends at an entry such as -1.
        let entries = list.split(',').map(str::trim).take_while(|entry| !entry.starts_with('-'));
        // Slurm's own lists count all of the node's GPUs, even where a cgroup shows only the job's.
        if variable.starts_with("SLURM")
            && !list.is_empty()
            && gpus.len() <= entries.clone().count()
        {
            return Ok(gpus);
        }
        let admitted: Vec<_> = entries.filter_map(|entry| self.find(entry, &gpus)).collect();
        if admitted.is_empty() && self.has_mig() {
            refuse!("{MIG}");
        } else if admitted.is_empty() {
            refuse!(
                "{variable} is {}, which names none of the GPUs found; name one with --device, or use --backend cpu",
                quote(list)
            );
        }
        Ok(admitted)
    }

    /// Where no hardware adapter was found: if there are signs of a GPU, why, and the fix.
    pub fn hidden_gpu(&self) -> Option<&'static str> {
        let capabilities = self.variables.get("NVIDIA_DRIVER_CAPABILITIES");
        let lacks_graphics = capabilities.is_some_and(|list| {
            !list.split(',').any(|entry| matches!(entry.trim(), "graphics" | "all"))
        });
        let is_listed =
            self.list().is_some_and(|(_, list)| list.starts_with(|c: char| c.is_ascii_digit()));
        if self.has_mig() {
            Some(MIG)
        } else if self.listed().next().is_none() {
            is_listed.then_some(
                "this job was given a GPU, but no driver offers it for graphics: install its Vulkan \
                 driver; a compute-only adapter has none, and needs --backend cpu",
            )
        } else if lacks_graphics {
            Some(
                "this container has an NVIDIA GPU without its Vulkan driver: start it with \
                 NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics",
            )
        } else {
            Some(
                "nvidia-smi lists a GPU, but no driver offers it for graphics: install the Vulkan loader \
                 and the graphics part of NVIDIA's driver (in a container, add `graphics` to \
                 NVIDIA_DRIVER_CAPABILITIES); a compute-only adapter needs --backend cpu",
            )
        }
    }

    fn list(&self) -> Option<(&'static str, &str)> {
        LISTS.into_iter().find_map(|name| Some((name, self.variables.get(name)?.trim())))
    }

    fn listed(&self) -> impl Iterator<Item = Listed<'_>> {
        self.inventory.lines().filter_map(|line| {
            let mut fields = line.split(',').map(str::trim);
            let (index, uuid, address) =
                (fields.next()?, fields.next()?, pci_address(fields.next()?));
            Some(Listed { index, uuid, address, has_mig: fields.next() == Some("Enabled") })
        })
    }

    fn has_mig(&self) -> bool {
        self.list().is_some_and(|(_, list)| list.starts_with("MIG-"))
            || self.listed().any(|gpu| gpu.has_mig)
    }

    /// The GPU that an entry of a list names. `gpus` are in the order of the bus.
    fn find<'a>(&self, entry: &str, gpus: &[&'a Device]) -> Option<&'a Device> {
        if self.listed().next().is_none() {
            // Level Zero names a tile of a card as in `0.1`.
            return gpus.get(entry.split('.').next()?.parse::<usize>().ok()?).copied();
        }
        let is_named = |gpu: &Listed| {
            gpu.index == entry || (entry.starts_with("GPU-") && gpu.uuid.starts_with(entry))
        };
        let by_address = |listed: &Listed| {
            let mut at_address = gpus.iter().filter(|gpu| address_of(gpu) == listed.address);
            at_address.next().filter(|_| at_address.next().is_none()).copied()
        };
        if let Some(gpu) = by_address(&self.listed().find(is_named)?) {
            return Some(gpu);
        }
        // wgpu gives no address for a card at bus 0, device 0, as on Azure, and on DirectX 12 it gives
        // identical cards the same one. Such cards are paired in order with the lines that are left.
        let lines: Vec<_> = self.listed().filter(|listed| by_address(listed).is_none()).collect();
        let is_unclear = |gpu: &&&Device| {
            let sharing = gpus.iter().filter(|other| other.pci_bus_id == gpu.pci_bus_id);
            (gpu.name.contains("NVIDIA") || gpu.driver.contains("NVIDIA"))
                && (gpu.pci_bus_id.is_none() || sharing.count() > 1)
        };
        let cards: Vec<_> = gpus.iter().filter(is_unclear).collect();
        (cards.len() == lines.len()).then(|| lines.iter().position(is_named).map(|k| *cards[k]))?
    }
}

const MIG: &str = "the GPU is split into MIG slices, which have no Vulkan: ask for a whole GPU, or use --backend cpu";
