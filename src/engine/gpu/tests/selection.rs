//! Which devices are taken, on made-up machines.

use crate::engine::gpu::Device;
use crate::engine::gpu::allocation::Allocation;
use crate::engine::gpu::select::select;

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

/// `variables` are as in a shell, with spaces between them.
fn allocation(variables: &str, inventory: &str) -> Allocation {
    let pairs = variables.split_whitespace().filter_map(|pair| pair.split_once('='));
    let variables = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    Allocation { variables, inventory: inventory.to_owned() }
}

fn anything() -> Allocation {
    allocation("", "")
}

fn slurm_without_gpus() -> Allocation {
    allocation("SLURM_JOB_ID=7", "")
}

fn given(devices: &[Device], variables: &str, inventory: &str) -> Result<Vec<usize>, String> {
    select(devices, None, || allocation(variables, inventory), false)
        .map_err(|error| error.to_string())
}

fn listed(list: &str, inventory: &str) -> Result<Vec<usize>, String> {
    given(&node(), &format!("CUDA_VISIBLE_DEVICES={list}"), inventory)
}

#[test]
fn each_physical_gpu_is_taken_once() {
    assert_eq!(select(&node(), None, anything, true).unwrap(), [0, 1, 4]);
    let desktop = machine(&[
        ("Radeon", "discrete", "vulkan", ""),
        ("Radeon", "discrete", "vulkan", ""),
        ("Radeon", "discrete", "dx12", "0000:03:00.0"),
    ]);
    assert_eq!(select(&desktop, None, anything, false).unwrap(), [0, 1]);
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
    for none in ["", "-1", "NoDevFiles", "2"] {
        assert!(listed(none, both).unwrap_err().contains("CUDA_VISIBLE_DEVICES"));
    }
    let error = select(&node(), None, slurm_without_gpus, true).unwrap_err();
    assert!(error.to_string().contains("--gpus"));
}

#[test]
fn slurm_and_level_zero_name_gpus_too() {
    assert_eq!(given(&node(), "SLURM_JOB_ID=7 SLURM_JOB_GPUS=1", ""), Ok(vec![0]));
    assert_eq!(
        given(&node(), "SLURM_JOB_ID=7 SLURM_JOB_GPUS=0,1 SLURM_STEP_GPUS=0", ""),
        Ok(vec![1])
    );
    // A cgroup hides the node's other GPUs.
    assert_eq!(given(&node(), "SLURM_JOB_ID=7 SLURM_JOB_GPUS=4,5", ""), Ok(vec![1, 0]));
    assert_eq!(given(&node(), "SLURM_JOB_ID=7 ZE_AFFINITY_MASK=1.0,1.1", ""), Ok(vec![0]));
}

#[test]
fn cards_without_an_address_of_their_own_are_found() {
    let azure = machine(&[("NVIDIA A100", "discrete", "vulkan", ""); 2]);
    let inventory = "0, GPU-aa, 00000001:00:00.0, Disabled\n1, GPU-bb, 00000002:00:00.0, Disabled";
    assert_eq!(given(&azure, "CUDA_VISIBLE_DEVICES=1", inventory), Ok(vec![1]));
    assert_eq!(
        given(&azure[..1], "CUDA_VISIBLE_DEVICES=0", "0, GPU-aa, 00000001:00:00.0"),
        Ok(vec![0])
    );

    let windows = machine(&[("NVIDIA RTX", "discrete", "dx12", "0000:01:00.0"); 2]);
    let inventory = "0, GPU-aa, 00000000:01:00.0, [N/A]\n1, GPU-bb, 00000000:02:00.0, [N/A]";
    assert_eq!(given(&windows, "", inventory), Ok(vec![0, 1]));
    assert_eq!(given(&windows, "CUDA_VISIBLE_DEVICES=GPU-bb", inventory), Ok(vec![1]));
}

#[test]
fn a_gpu_without_an_adapter_is_explained() {
    let software = machine(&[("llvmpipe", "software", "vulkan", "")]);
    let (whole, split) =
        ("0, GPU-aa, 00000000:3B:00.0, Disabled", "0, GPU-aa, 00000000:3B:00.0, Enabled");
    for (variables, inventory, cause) in [
        ("NVIDIA_DRIVER_CAPABILITIES=compute,utility", whole, "=compute,utility,graphics"),
        ("NVIDIA_DRIVER_CAPABILITIES=all", whole, "Vulkan loader"),
        ("", split, "MIG"),
        ("CUDA_VISIBLE_DEVICES=MIG-cc33", "", "MIG"),
        ("ROCR_VISIBLE_DEVICES=0", "", "compute-only"),
    ] {
        for devices in [&software[..], &[]] {
            let error = given(devices, variables, inventory).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
    assert_eq!(
        allocation("NVIDIA_DRIVER_CAPABILITIES=compute CUDA_VISIBLE_DEVICES=", "").hidden_gpu(),
        None
    );
    assert!(listed("MIG-cc33", whole).unwrap_err().contains("MIG slices"));
}

#[test]
fn the_user_can_name_devices() {
    let named = |request| select(&node(), Some(request), slurm_without_gpus, true);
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
    assert_eq!(select(&devices, None, slurm_without_gpus, true).unwrap(), [0]);
    for request in [None, Some("0")] {
        let error = select(&devices, request, anything, false).unwrap_err();
        assert!(error.to_string().contains("--backend gpu"));
    }
    let error = select(&[], None, anything, true).unwrap_err();
    assert!(error.to_string().contains("install a Vulkan"));
}
