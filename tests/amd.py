"""Hosts with AMD cards: a sysfs tree that a test makes, or one captured from a real host."""
import shutil
import tarfile

GIB = 1 << 30
NODES = "class/kfd/kfd/topology/nodes"


def uuid(card):
    return f"GPU-{0xa0 + card:02x}00000000000001"


class Tree:
    """One processor, to which cards are added in ROCm's order."""

    def __init__(self, lab, cards=0):
        self.root = lab.fresh("sys")
        self.count = 0
        self.write(f"{NODES}/0/properties", "cpu_cores_count 16\nsimd_count 0")
        for _ in range(cards):
            self.add()

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.root / "draft"
        draft.write_text(f"{text}\n")
        draft.rename(path)

    def pci(self, card, name):
        """Later cards are earlier on the bus, so that the two orders differ."""
        return f"bus/pci/devices/0000:{0x50 - card:02x}:00.0/{name}"

    def add(self, gib=64, **properties):
        card, node = self.count, f"{NODES}/{self.count + 1}"
        self.count += 1
        properties = {"cpu_cores_count": 0, "simd_count": 416, "gfx_target_version": 90010,
                      "device_id": 0x740f, "location_id": 0x50 - card << 8, "domain": 0,
                      "drm_render_minor": 128 + card, "unique_id": int(uuid(card)[4:], 16),
                      **properties}
        self.write(f"{node}/properties", "\n".join(f"{k} {v}" for k, v in properties.items()))
        self.write(f"{node}/gpu_id", 7000 + card)
        self.write(f"{node}/io_links/0/properties", "type 2\nnode_to 0")
        if gib:
            self.write(f"{node}/mem_banks/0/properties", f"heap_type 1\nsize_in_bytes {gib * GIB}")
        return self

    def config(self):
        return f"sysfs_root: {self.root}\n"


def captured(lab, folder, name):
    """The settings for one of the trees in `folder`, which hold the topology alone."""
    root = lab.fresh("sys")
    if (folder / name).is_dir():
        shutil.copytree(folder / name / "nodes", root / NODES, copy_function=shutil.copyfile)
        for path in [root / NODES, *(root / NODES).rglob("*")]:
            path.chmod(0o755)
    else:
        with tarfile.open(folder / f"{name}.tar.gz") as archive:
            archive.extractall(root / "class/kfd", [m for m in archive if "/caches" not in m.name])
        (root / "class/kfd" / name).rename(root / "class/kfd/kfd")
    return f"sysfs_root: {root}\n"


def host_of(lab, config, beside=None):
    """A host whose NVIDIA side is the machine `beside`, or has no driver at all."""
    return lab.host(beside or {"fault": "no_driver", "gpus": []},
                    config=f"{config}device_folder: {lab.path}/dev\n")
