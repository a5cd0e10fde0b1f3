"""A CUDA program's view of the stand-in driver. Tests import this in a process that is capped."""
import ctypes
import os
import struct
from ctypes import byref, c_int, c_uint, c_uint64, c_void_p

MIB, GIB = 1 << 20, 1 << 30
OUT_OF_MEMORY = 2
FLOAT, PINNED, ON_DEVICE, ON_HOST, RELEASE_THRESHOLD = 0x20, 1, 1, 2, 4
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2
LOOKUPS = ["linked", "dlsym", "dlsym by path", "RTLD_DEFAULT", "RTLD_NEXT", "cuGetProcAddress",
           "cuGetProcAddress_v2", "cuGetProcAddress of itself"]


class Refused(Exception):
    """A call gave a status other than success."""


def properties(where=ON_DEVICE, device=0):
    return struct.pack("4i72x", PINNED, 0, where, device)


class Cuda:
    """Each cuName is a method that raises Refused. All are found in the one way of LOOKUPS."""

    def __init__(self, lookup="dlsym", device=0):
        folder = os.environ["STAND_IN_FOLDER"]
        self.lookup = lookup
        self.driver = ctypes.CDLL(
            f"{folder}/libcuda.so.1" if lookup == "dlsym by path" else "libcuda.so.1",
            mode=ctypes.RTLD_GLOBAL if lookup == "RTLD_DEFAULT" else ctypes.RTLD_LOCAL)
        if lookup in ("linked", "RTLD_NEXT"):
            self.linked = ctypes.CDLL(f"{folder}/liblinked.so")
            self.linked.find_linked.restype = self.linked.find_next.restype = c_void_p
        self.driver.stand_in_used.restype = c_uint64
        self.driver.cuInit(0)
        self.use(device)

    def ask_driver(self, name, version, flags=0, asker=None):
        found = c_void_p()
        asker = asker or self.driver.cuGetProcAddress_v2
        assert asker(name.encode(), byref(found), version, c_uint64(flags), None) == 0, name
        return found.value

    def address(self, name):
        if self.lookup == "linked":
            return self.linked.find_linked(name.encode())
        if self.lookup == "RTLD_NEXT":
            return self.linked.find_next(name.encode())
        if not self.lookup.startswith("cuGetProcAddress"):
            library = ctypes.CDLL(None) if self.lookup == "RTLD_DEFAULT" else self.driver
            return ctypes.cast(library[name], c_void_p).value
        base, _, suffix = name.partition("_")
        # Each function's first form is what a caller gets who names a release before the second.
        version = 13000
        if not suffix and hasattr(self.driver, f"{base}_v2"):
            version = 7000 if "Primary" in base else 2000
        asker = self.driver[self.lookup.split()[0]]
        if self.lookup.endswith("itself"):
            asker = ctypes.CFUNCTYPE(c_int)(self.ask_driver("cuGetProcAddress", 12000, 0, asker))
        flags = PER_THREAD_STREAM if suffix == "ptsz" else LEGACY_STREAM
        return self.ask_driver(base, version, flags, asker)

    def __getattr__(self, name):
        function = ctypes.CFUNCTYPE(c_int)(self.address(name))

        def call(*arguments):
            if status := function(*(c_uint64(a) if isinstance(a, int) else a for a in arguments)):
                raise Refused(status)
        setattr(self, name, call)
        return call

    def make(self, name, *arguments):
        """Calls a function whose first argument takes an address or a handle, and gives that."""
        made = c_uint64()
        getattr(self, name)(byref(made), *arguments)
        return made.value

    def use(self, device):
        self.context = c_void_p()
        self.driver.cuDevicePrimaryCtxRetain(byref(self.context), device)
        self.driver.cuCtxSetCurrent(self.context)

    def alloc(self, size):
        return self.make("cuMemAlloc_v2", size)

    def fits(self, size):
        """Whether that much can be had. If so it is kept."""
        return status_of(self.alloc, size) == 0

    def info(self):
        """(free, total)"""
        total = c_uint64()
        return self.make("cuMemGetInfo_v2", byref(total)), total.value

    def charged(self):
        free, total = self.info()
        return total - free

    def truly_used(self, device=0):
        return self.driver.stand_in_used(device)

    def ways(self):
        """For each way to allocate: a function of a number of MiB, and one that frees it."""
        make, pitch = self.make, c_uint64()
        pool = make("cuMemPoolCreate", properties())

        def shape(layout, *sizes):
            return struct.pack(f"{len(sizes)}{layout}3I", *sizes, FLOAT, 4, 0)

        def mapped(mib):
            handle = make("cuMemCreate", mib * MIB, properties(), 0)
            self.cuMemMap(handle << 32, mib * MIB, 0, handle, 0)
            self.cuMemRelease(handle)
            return handle << 32, mib * MIB

        ways = {
            "managed": (lambda n: make("cuMemAllocManaged", n * MIB, 1), self.cuMemFree_v2),
            "mipmapped": (lambda n: make("cuMipmappedArrayCreate", shape("Q", 256, n * 256, 0), 1),
                          self.cuMipmappedArrayDestroy),
            "virtual": (lambda n: make("cuMemCreate", n * MIB, properties(), 0), self.cuMemRelease),
            "mapped": (mapped, lambda span: self.cuMemUnmap(*span)),
        }
        for v, layout in (("", "I"), ("_v2", "Q")):
            free = getattr(self, f"cuMemFree{v}")
            ways[f"plain{v}"] = (lambda n, v=v: make(f"cuMemAlloc{v}", n * MIB), free)
            ways[f"pitched{v}"] = (
                lambda n, v=v: make(f"cuMemAllocPitch{v}", byref(pitch), 100, n * 1024, 4), free)
            for name, sizes in (("cuArrayCreate", (65536,)), ("cuArray3DCreate", (256, 256))):
                ways[name + v] = (lambda n, name=name + v, layout=layout, sizes=sizes: make(
                    name, shape(layout, *sizes, n)), self.cuArrayDestroy)
        for v in ("", "_ptsz"):
            def free_async(address, v=v):
                getattr(self, f"cuMemFreeAsync{v}")(address, 0)
            ways[f"async{v}"] = (lambda n, v=v: make(f"cuMemAllocAsync{v}", n * MIB, 0), free_async)
            ways[f"pooled{v}"] = (
                lambda n, v=v: make(f"cuMemAllocFromPoolAsync{v}", n * MIB, pool, 0), free_async)
        return ways

    def old_sizes(self):
        """(free, total, the device's total), by the functions of CUDA before 3.2."""
        sizes = c_uint(), c_uint(), c_uint()
        self.cuMemGetInfo(byref(sizes[0]), byref(sizes[1]))
        self.cuDeviceTotalMem(byref(sizes[2]), 0)
        return tuple(size.value for size in sizes)


def status_of(function, *arguments):
    try:
        function(*arguments)
        return 0
    except Refused as refusal:
        return refusal.args[0]
