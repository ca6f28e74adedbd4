"""Compiles the GPU's shaders with RADV, AMD's driver in Mesa, which needs no hardware for it.

    cargo test --lib write_shaders -- --ignored
    python3 scripts/count_instructions.py target/shaders/*.spv

For each shader it prints the registers and scratch memory that it takes, and the instructions of
each innermost loop that does floating-point work or is long. Where a file's name has the widths of
a network, it also divides the whole kernel by the multiply-adds. It fails if one needs scratch.
"""

import ctypes
import os
import re
import struct
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

DRIVER = {
    "VK_ICD_FILENAMES": "/usr/share/vulkan/icd.d/radeon_icd.x86_64.json",
    "RADV_FORCE_FAMILY": "navi21",
    "RADV_DEBUG": "shaders,shaderstats,nocache",
    "NODEVICE_SELECT": "1",
}
STORAGE_BINDINGS = 12
STORAGE_BUFFER, COMPUTE_STAGE = 7, 32

# Vulkan keeps pointers into these until the process ends.
_alive: list[ctypes.Array[ctypes.c_char]] = []


def address(data: bytes) -> int:
    _alive.append(ctypes.create_string_buffer(data))
    return ctypes.addressof(_alive[-1])


def record(layout: str, *fields: float) -> int:
    return address(struct.pack(layout, *fields))


def compile_pipeline(spir_v: bytes) -> None:
    """Creates a compute pipeline, so that the driver prints its machine code."""
    vulkan = ctypes.CDLL("libvulkan.so.1")

    def call(name: str, *arguments: int) -> int:
        """Calls a function whose last parameter is its result. A record starts with its sType."""
        result = ctypes.c_uint64()
        status = getattr(vulkan, name)(*map(ctypes.c_uint64, arguments), ctypes.byref(result))
        if status < 0:
            sys.exit(f"{name} failed with {status}; is mesa-vulkan-drivers installed?")
        return result.value

    application = record("IPPIPII", 0, 0, 0, 0, 0, 0, 1 << 22 | 2 << 12)
    instance = call("vkCreateInstance", record("IPIPIPIP", 1, 0, 0, application, 0, 0, 0, 0), 0)
    card = call("vkEnumeratePhysicalDevices", instance, record("I", 1))
    queue = record("IPIIIP", 2, 0, 0, 0, 1, record("f", 1.0))
    # The first of the 55 features is robust buffer access.
    features = record("55I", 1, *[0] * 54)
    device_info = record("IPIIPIPIPP", 3, 0, 0, 1, queue, 0, 0, 0, 0, features)
    device = call("vkCreateDevice", card, device_info, 0)

    def binding(index: int) -> bytes:
        return struct.pack("IIIIP", index, STORAGE_BUFFER, 1, COMPUTE_STAGE, 0)

    bindings = address(b"".join(map(binding, range(STORAGE_BINDINGS))))
    set_info = record("IPIIP", 32, 0, 0, STORAGE_BINDINGS, bindings)
    sets = record("Q", call("vkCreateDescriptorSetLayout", device, set_info, 0))
    immediates = record("III", COMPUTE_STAGE, 0, 128)
    layout_info = record("IPIIPIP", 30, 0, 0, 1, sets, 1, immediates)
    layout = call("vkCreatePipelineLayout", device, layout_info, 0)
    module_info = record("IPINP", 16, 0, 0, len(spir_v), address(spir_v))
    module = call("vkCreateShaderModule", device, module_info, 0)
    stage = (18, 0, 0, COMPUTE_STAGE, module, address(b"main"), 0)
    pipeline_info = record("IPI4xIPIIQPPQQi", 29, 0, 0, *stage, layout, 0, -1)
    call("vkCreateComputePipelines", device, 0, 1, pipeline_info, 0)


def innermost_loops(listing: str) -> list[list[str]]:
    """The instructions of each loop that holds no other."""
    code: list[str] = []
    labels: dict[str, int] = {}
    loops: dict[int, int] = {}
    for line in listing[listing.rindex("\nBB0:") :].splitlines():
        if label := re.match(r"(BB\d+):", line):
            labels[label[1]] = len(code)
        elif instruction := re.match(r"\t(\w+) *(\w*)", line):
            code.append(instruction[1])
            if instruction[2] in labels:
                loops[labels[instruction[2]]] = len(code)
    return [
        code[start:end]
        for start, end in loops.items()
        if not any(start < other < end for other in loops)
    ]


def describe(path: Path) -> bool:
    """Prints a shader's figures, and returns whether it does without scratch memory."""
    command = [sys.executable, __file__, "--compile", str(path)]
    child = subprocess.run(command, env=os.environ | DRIVER, capture_output=True, text=True)
    listing = child.stderr + child.stdout
    if child.returncode != 0:
        sys.exit(listing[-2000:])
    names = ["VGPRs", "Spilled VGPRs", "Scratch size", "Instructions"]
    figures = {name: int(re.findall(rf"^{name}: (\d+)", listing, re.M)[-1]) for name in names}
    print(f"{path.stem}: " + ", ".join(f"{name} {count}" for name, count in figures.items()))
    if widths := re.search(r"\d+(-\d+){2,}", path.stem):
        macs = sum(a * b for a, b in pairwise(map(int, widths[0].split("-"))))
        print(f"    {figures['Instructions'] / macs:.2f} for each multiply-add")
    for loop in innermost_loops(listing):
        vector = [name for name in loop if name.startswith("v_")]
        floats = [name for name in vector if re.search(r"_(add|mul|fmac?)_f(16|32)", name)]
        if floats or len(vector) > 40:
            print(f"    loop of {len(loop)}: {len(vector)} vector, {len(floats)} of them float")
    return figures["Scratch size"] == 0


if __name__ == "__main__":
    if sys.argv[1:2] == ["--compile"]:
        compile_pipeline(Path(sys.argv[2]).read_bytes())
    elif False in [describe(Path(name)) for name in sys.argv[1:]]:
        sys.exit("a shader needs scratch memory")
