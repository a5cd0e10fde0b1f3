"""The cap over NVIDIA's real driver library and runtime. With no card nothing can be allocated, so
these check which function a program would call."""
import json
import subprocess

import pytest
from test_cap_peers import calls, include
from test_nvml_peers import peer

from capped import LIBRARY, UUIDS
from harness import cards

ALLOCATORS = sorted({name for name, _, _ in calls("CUDA_HOOKS")
                     if "Alloc" in name and "Retain" not in name or "Create" in name})
PRELUDE = """
import ctypes, json, os
from ctypes import byref, c_char_p, c_uint64, c_void_p

def owner(address):
    "The file and the name of the function at an address."
    info = (c_char_p * 4)()
    assert ctypes.CDLL(None).dladdr(c_void_p(address), byref(info))
    return os.path.basename(info[0].decode()), (info[2] or b"").decode()
"""
# The runtime keeps the driver's functions in a table, which it fills before it looks for a card.
TABLE = """
runtime = ctypes.CDLL({path!r})
runtime.start() if hasattr(runtime, "start") else runtime.cudaFree(None)
maps = [line.split() for line in open("/proc/self/maps")]
def span(fields):
    return [int(end, 16) for end in fields[0].split("-")]
ours = [span(fields) for fields in maps if fields[-1].endswith("libgpulot-cap.so")]
names, in_runtime = set(), False
for fields in maps:
    in_runtime = fields[-1] == os.path.realpath({path!r}) or in_runtime and len(fields) == 5
    if in_runtime and fields[1] == "rw-p":
        start, end = span(fields)
        words = (c_uint64 * ((end - start) // 8)).from_address(start)
        names |= {{owner(word)[1] for word in words if any(a <= word < b for a, b in ours)}}
print(json.dumps(sorted(names)))
"""


def python(lab, code, capped=True):
    env = {"LD_LIBRARY_PATH": str(peer("cuda-compat/libcuda.so.1").parent)}
    if capped:
        env.update(LD_PRELOAD=str(LIBRARY), GPULOT_CAP=f"{UUIDS[0]}:1024:{lab.fresh('account')}")
    return json.loads(lab.host(cards(1)).call("-c", PRELUDE + code, program=peer("bin/python"),
                                              env=env).stdout)


def test_each_way_of_asking_the_driver_gives_our_function(lab):
    hooks = calls("CUDA_HOOKS")
    code = f"""
driver, found = ctypes.CDLL("libcuda.so.1"), {{}}
for name, suffix, _ in {hooks}:
    found[name + suffix] = owner(ctypes.cast(driver[name + suffix], c_void_p).value)[0]
    for version in (3020, 10020, 11030, 11080, 12000, 12090, 13020):
        for per_thread in (0, 2):
            for ask in ("cuGetProcAddress", "cuGetProcAddress_v2"):
                address = c_void_p()
                driver[ask](name.encode(), byref(address), version, c_uint64(per_thread), None)
                if address.value:
                    found[f"{{name}} {{version}} {{per_thread}} {{ask}}"] = owner(address.value)[0]
print(json.dumps(found))
"""
    plain, capped = python(lab, code, capped=False), python(lab, code)
    assert {f"{name} 13020 2 cuGetProcAddress_v2" for name in ALLOCATORS} <= plain.keys()
    assert all(file.startswith("libcuda.so") for file in plain.values())
    assert capped == dict.fromkeys(plain, LIBRARY.name)


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_the_runtime_holds_our_allocators(lab, linking):
    path = peer("targets/*/lib/libcudart.so.13")
    if linking == "static":
        path = lab.fresh("program").with_suffix(".so")
        subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-", "-x", "none",
                        include().parent / "lib" / "libcudart_static.a", "-o", path],
                       input="int cudaFree(void *); int start(void) { return cudaFree(0); }",
                       text=True, check=True)
    held = python(lab, TABLE.format(path=str(path)))
    # It has no call for the driver's virtual memory, and makes every array by the 3D call.
    expected = set(ALLOCATORS) - {"cuMemCreate", "cuArrayCreate"}
    assert expected <= {name.partition("_")[0] for name in held}
