//! Which devices are taken, on made-up machines.

use crate::engine::gpu::Device;
use crate::engine::gpu::select::{Allocation, select};

fn machine(adapters: &[(&str, &'static str, &'static str, &str)]) -> Vec<Device> {
    let device = |(index, &(name, kind, backend, pci)): (usize, &(&str, _, _, &str))| Device {
        index,
        name: name.to_owned(),
        kind,
        backend,
        driver: String::new(),
        pci_bus_id: (!pci.is_empty()).then(|| pci.to_owned()),
        software: kind == "software",
    };
    adapters.iter().enumerate().map(device).collect()
}

fn node() -> Vec<Device> {
    machine(&[
        ("NVIDIA H100", "discrete", "vulkan", "0000:db:00.0"),
        ("NVIDIA H100", "discrete", "vulkan", "0000:3b:00.0"),
        ("llvmpipe (LLVM 15)", "software", "vulkan", ""),
        ("NVIDIA H100", "discrete", "vulkan", "0000:3b:00.0"),
        ("Intel UHD 770", "integrated", "vulkan", "0000:00:02.0"),
    ])
}

fn listed(list: &str, inventory: &str) -> Result<Vec<usize>, String> {
    let (list, inventory) = (list.to_owned(), inventory.to_owned());
    let allocation = || Allocation::Listed { variable: "CUDA_VISIBLE_DEVICES", list, inventory };
    select(&node(), None, allocation, true).map_err(|error| error.to_string())
}

#[test]
fn each_physical_gpu_is_taken_once() {
    assert_eq!(select(&node(), None, || Allocation::All, true).unwrap(), [0, 1, 4]);
    let desktop = machine(&[
        ("Radeon", "discrete", "vulkan", ""),
        ("Radeon", "discrete", "vulkan", ""),
        ("Radeon", "discrete", "dx12", "0000:03:00.0"),
    ]);
    assert_eq!(select(&desktop, None, || Allocation::All, false).unwrap(), [0, 1]);
}

#[test]
fn the_allocation_is_honoured() {
    let both = "0, GPU-aa11, 00000000:3B:00.0\n1, GPU-bb22, 00000000:DB:00.0\n";
    assert_eq!(listed("0", both), Ok(vec![1]));
    assert_eq!(listed("GPU-bb,0", both), Ok(vec![0, 1]));
    assert_eq!(listed("1,-1,0", both), Ok(vec![0]));
    // In a cgroup, a job's GPUs are numbered from 0 again.
    assert_eq!(listed("0", "0, GPU-bb22, 00000000:DB:00.0"), Ok(vec![0]));
    assert_eq!(listed("1", ""), Ok(vec![0]));
    for none in ["", "-1", "NoDevFiles", "2", "MIG-cc33"] {
        assert!(listed(none, both).unwrap_err().contains("CUDA_VISIBLE_DEVICES"));
    }
    let error = select(&node(), None, || Allocation::Nothing, true).unwrap_err();
    assert!(error.to_string().contains("--gpus"));
}

#[test]
fn the_user_can_name_devices() {
    let named = |request| select(&node(), Some(request), || Allocation::Nothing, true);
    assert_eq!(named("h100").unwrap(), [0, 1]);
    assert_eq!(named("4, DB:00.0").unwrap(), [4, 0]);
    assert_eq!(named("770,00000000:3B:00.0,1").unwrap(), [4, 1]);
    assert_eq!(named("llvm").unwrap(), [2]);
    for unknown in ["7", "radeon", "", "0,", "0000:01:00.0"] {
        assert!(named(unknown).unwrap_err().to_string().contains("choose from 0 (NVIDIA H100)"));
    }
}

#[test]
fn software_is_taken_only_where_it_is_allowed() {
    let devices = machine(&[("llvmpipe", "software", "vulkan", "")]);
    assert_eq!(select(&devices, None, || Allocation::Nothing, true).unwrap(), [0]);
    for request in [None, Some("0")] {
        let error = select(&devices, request, || Allocation::All, false).unwrap_err();
        assert!(error.to_string().contains("--backend gpu"));
    }
    let error = select(&[], None, || Allocation::All, true).unwrap_err();
    assert!(error.to_string().contains("install a Vulkan"));
}
