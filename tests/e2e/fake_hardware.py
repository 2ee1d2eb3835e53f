"""Hosts with accelerators, as trees under `discovery.root`. The device nodes are real ones, with no driver behind."""

import os
import stat

from support import BINARY

DRIVER = "550.163.01"
# Prints the nodes that the step may open. With no driver, one that is allowed gives ENXIO and one that is denied EPERM.
# In a container, a node that was not passed is first made.
OPENABLE = """
open_ones() {
  for minor in 0 1 2 3 4 5 6 7; do
    node=$1/dev/nvidia$minor
    [ -e $node ] || busybox mknod $node c 195 $minor 2>/dev/null || continue
    case $( (true < $node) 2>&1) in *"not permitted"*) ;; *) printf %s $minor ;; esac
  done
}
"""


def uuid_of(index):
    return f"GPU-{index}{index}aaaaaa-2222-3333-4444-555555555555"


def minor_of(index):
    """Not the index, as on real hosts."""
    return (index + 3) % 8


class FakeHost:
    def __init__(self, harrier):
        self.harrier = harrier
        self.root = harrier.scratch / "host"
        self.nvml = self.root / "nvml"
        self.root.mkdir()
        self.discovery = f'[discovery]\nroot = "{self.root}"\n'

    def write(self, folder, **files):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, value in files.items():
            (self.root / folder / name).write_text(str(value))

    def node(self, name, major, minor, mode=0o666, group=0):
        path = self.root / "dev" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        os.mknod(path, stat.S_IFCHR, os.makedev(major, minor))
        os.chown(path, 0, group)
        path.chmod(mode)

    def add_nvidia(self, count=8):
        """H100s in NVLink pairs, four to a socket."""
        self.discovery += f'nvml_library = "{BINARY.parent}/libfake_nvml.so"\n'
        self.harrier.environment["FAKE_NVML"] = str(self.nvml)
        self.write("nvml", count=count, driver=DRIVER, cuda=12060)
        for index in range(count):
            bus = f"0000:{0x10 + index:02x}:00.0"
            self.write(
                f"nvml/{index}",
                uuid=uuid_of(index),
                name="NVIDIA H100 80GB HBM3",
                minor=minor_of(index),
                bus=0x10 + index,
                memory=80 << 30,
                capability=90,
                numa=index // 4,
                island=index // 2,
                busy=0,
                ecc=0,
            )
            (self.nvml / str(index)).chmod(0o777)
            self.write(f"sys/bus/pci/devices/{bus}", vendor="0x10de", numa_node=index // 4, **{"class": "0x030200"})
            self.write(
                f"proc/driver/nvidia/gpus/{bus}",
                information=(
                    f"Model: \t\t NVIDIA H100 80GB HBM3\nGPU UUID: \t {uuid_of(index)}\n"
                    f"Device Minor: \t {minor_of(index)}\n"
                ),
            )
            self.node(f"nvidia{minor_of(index)}", 195, minor_of(index))
        self.node("nvidiactl", 195, 255)
        self.node("nvidia-uvm", 509, 0)
        libraries = f"usr/lib/{os.uname().machine}-linux-gnu"
        self.write(libraries, **{f"libcuda.so.{DRIVER}": "the driver", "libcuda.so.535.54.03": "a stale one"})
        self.write("usr/bin", **{"nvidia-smi": '#!/bin/sh\necho "GPU 0: NVIDIA H100 (UUID: $HARRIER_DEVICE_IDS)"\n'})
        (self.root / "usr/bin/nvidia-smi").chmod(0o755)
        return self

    def add_rocm(self):
        """Two MI300s, after a CPU's node. Only the group 4242 may open them."""
        nodes = "sys/class/kfd/kfd/topology/nodes"
        self.write(f"{nodes}/0", properties="cpu_cores_count 64\nsimd_count 0\n")
        for index, number in enumerate([2, 10]):
            self.write(
                f"{nodes}/{number}",
                properties=(
                    f"simd_count 1216\ngfx_target_version 90402\ndevice_id 29857\nlocation_id {(0x63 + index) << 8}\n"
                    f"domain 0\ndrm_render_minor {128 + index}\nunique_id {0xf901ead3a2ecd4a6 + index}\n"
                ),
            )
            self.write(f"{nodes}/{number}", gpu_id=4100 + index)
            self.write(f"{nodes}/{number}/mem_banks/0", properties=f"size_in_bytes {192 << 30}\n")
            self.write(f"{nodes}/{number}/io_links/1", properties=f"type 11\nnode_to {12 - number}\n")
            self.write(f"sys/bus/pci/devices/0000:{0x63 + index:x}:00.0", vendor="0x1002", mem_info_vram_used=1 << 20)
            self.node(f"dri/renderD{128 + index}", 226, 128 + index, 0o660, 4242)
        self.node("kfd", 240, 0, 0o660, 4242)
        return self

    def add_tpus(self):
        """Four v5e chips, whose groups are not in the order of the bus, and a network card of the same vendor."""
        for slot, group in enumerate([2, 0, 3, 1], start=4):
            folder = f"sys/bus/pci/devices/0000:00:0{slot}.0"
            self.write(folder, vendor="0x1ae0", device="0x0063", numa_node=0)
            (self.root / folder / "iommu_group").symlink_to(f"../../../kernel/iommu_groups/{group}")
            self.node(f"vfio/{group}", 241, group)
        self.write("sys/bus/pci/devices/0000:00:08.0", vendor="0x1ae0", device="0x0042")
        self.node("vfio/vfio", 241, 196)
        return self

    def config(self, text, hub=None):
        return self.harrier.config(self.discovery + text, hub)


def pools_of(*sizes):
    """A pool `gN` for each number of devices, with as many runners as eight GPUs can serve."""
    return "".join(
        f'[[pool]]\nname = "g{size}"\nlabels = ["g{size}"]\nrunners = {8 // size}\ndevices = {size}\n' for size in sizes
    )
