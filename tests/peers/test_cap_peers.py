"""The cap and our CUDA declarations, judged by NVIDIA's headers and bindings and an old glibc."""
import ctypes
import re
import subprocess

import pytest
from test_nvml_peers import evaluate, peer

from capped import Capped, build_callers
from drivers import build_cuda
from harness import ROOT

CAP = ROOT / "src" / "cap"
SHAPE = "width=Width height=Height format=Format channels=NumChannels"
# Ours, NVIDIA's, and each of our members with NVIDIA's name for it.
STRUCTURES = [
    ("cuda_uuid", "CUuuid", "bytes"),
    ("cuda_location", "CUmemLocation", "type id"),
    ("cuda_properties", "CUmemAllocationProp", "type handle_types=requestedHandleTypes location"),
    ("cuda_properties", "CUmemPoolProps", "type=allocType handle_types=handleTypes location"),
    ("cuda_shape_2d", "CUDA_ARRAY_DESCRIPTOR", SHAPE),
    ("cuda_shape", "CUDA_ARRAY3D_DESCRIPTOR", f"{SHAPE} depth=Depth flags=Flags"),
    ("cuda_shape_2d_v1", "CUDA_ARRAY_DESCRIPTOR_v1", SHAPE),
    ("cuda_shape_v1", "CUDA_ARRAY3D_DESCRIPTOR_v1", f"{SHAPE} depth=Depth flags=Flags"),
]
CALLER = """
#include <cuda.h>
#include <dlfcn.h>
#define EXPECT(condition) if (!(condition)) return __LINE__
int main(void)
{
    CUcontext context;
    CUdeviceptr address;
    CUarray array;
    CUmemGenericAllocationHandle handle;
    size_t free_bytes, total_bytes, half = 512 << 20;
    CUDA_ARRAY_DESCRIPTOR shape = {8192, 4096, CU_AD_FORMAT_FLOAT, 4};
    CUmemAllocationProp place = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_DEVICE}};
    EXPECT(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
    EXPECT(!cuArrayCreate(&array, &shape));
    EXPECT(!cuMemGetInfo(&free_bytes, &total_bytes) && free_bytes == half);
    EXPECT(cuMemAlloc(&address, half + 1) == CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT(cuMemAllocAsync(&address, half + 1, 0) == CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT(cuMemCreate(&handle, half + 1, &place, 0) == CUDA_ERROR_OUT_OF_MEMORY);
    __typeof__(cuMemAlloc) *found = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
    EXPECT(found(&address, half + 1) == CUDA_ERROR_OUT_OF_MEMORY && !found(&address, half));
    EXPECT(dlsym(RTLD_NEXT, "getpid"));
    return 0;
}
"""


def include():
    return peer("targets/*/include/cuda.h").parent


@pytest.fixture
def theirs(tmp_path):
    """A header with all that NVIDIA declares, the first versions of its functions included."""
    header = tmp_path / "theirs.h"
    header.write_text(f'#define __CUDA_API_VERSION_INTERNAL\n#include "{include()}/cuda.h"\n')
    return header


def calls(macro):
    """(name, suffix, since) of each CUDA function in a list of calls.h."""
    text = (CAP / "hooks" / "calls.h").read_text().partition(f"#define {macro}(X)")[2]
    return re.findall(r"X\((cu\w+), (\w*), (\d+)\)", text.partition("\n\n")[0])


def test_sizes_offsets_and_constants(tmp_path, theirs):
    abi = (CAP / "abi.h").read_text()
    pairs = {name: name for name in re.findall(r"^(?: +|#define )(CU\w+) [=(]", abi, re.M)}
    assert {ours for ours, _, _ in STRUCTURES} == set(re.findall(r"^struct (\w+) {", abi, re.M))
    for place, (ours, name, members) in enumerate(STRUCTURES):
        for member in members.split():
            our, their = member.split("=")[0], member.split("=")[-1]
            pairs[f"offsetof(struct {ours}, {our}) /* {place} */"] = f"offsetof({name}, {their})"
            pairs[f"sizeof(((struct {ours} *)0)->{our}) /* {place} */"] = \
                f"sizeof((({name} *)0)->{their})"
    assert dict(zip(pairs, evaluate(tmp_path, CAP / "abi.h", pairs))) == \
        dict(zip(pairs, evaluate(tmp_path, theirs, pairs.values())))


def sizes_of(parameters):
    """Expressions for the size of each parameter, and of the number that it points to."""
    for parameter in parameters.split(","):
        kind = re.sub(r"\w+\s*$", "", parameter).strip()
        yield f"sizeof({kind})"
        is_number = re.fullmatch(r"(unsigned|(unsigned )?int|size_t|uint64_t|CUdevice\w*"
                                 r"|CUmemGen\w+|CUstreamCaptureStatus|CUdriverProc\w+) \*", kind)
        yield f"sizeof(*({kind})0)" if is_number else "0"


def test_each_function_has_nvidias_parameters_and_no_version_is_missed(tmp_path, theirs):
    declared = dict(re.findall(r"PFN_(\w+)\)\((.*)\);", (include() / "cudaTypedefs.h").read_text()))
    ours = dict(re.findall(r"^int (cu\w+)\((.*?)\);", (CAP / "hooks" / "calls.h").read_text(),
                           re.M | re.S))
    hooked = calls("CUDA_HOOKS")
    names = {name + suffix: f"{name}_v{since}{suffix.replace('_v2', '')}"
             for name, suffix, since in hooked + calls("OTHER_CALLS")}
    assert names.keys() == ours.keys()
    our_sizes = {f"{name} {i}": size for name in names
                 for i, size in enumerate(sizes_of(ours[name]))}
    their_sizes = {f"{name} {i}": size for name, typedef in names.items()
                   for i, size in enumerate(sizes_of(declared[typedef]))}
    assert dict(zip(our_sizes, evaluate(tmp_path, CAP / "abi.h", our_sizes.values()))) == \
        dict(zip(their_sizes, evaluate(tmp_path, theirs, their_sizes.values())))

    bases = {name for name, _, _ in hooked}
    assert {typedef for typedef in declared
            if typedef.partition("_")[0] in bases or re.match("cuMemAlloc(?!Host)", typedef)} == {
        names[name + suffix] for name, suffix, _ in hooked}


def test_every_array_format_has_a_size(tmp_path):
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{ROOT / 'src'}", CAP / "array_size.c", "-o",
                    tmp_path / "sizes.so"], check=True)
    array_bytes = ctypes.CDLL(tmp_path / "sizes.so").array_bytes
    header = (include() / "cuda.h").read_text()
    formats = dict(re.findall(r"CU_AD_FORMAT_(\w+) *= (0x\w\w),", header))
    assert len(formats) > 50
    for name, number in formats.items():
        bits = array_bytes((ctypes.c_uint64 * 5)(8, 0, 0, 1 << 32 | int(number, 16)), 1)
        if plain := re.fullmatch(r"[A-Z]+_INT(\d+)(?:X(\d))?", name):
            assert bits == int(plain[1]) * int(plain[2] or 1), name
        assert 0 < bits <= 64, name


@pytest.mark.parametrize("per_thread", [False, True])
def test_nvidias_python_bindings_are_capped(lab, per_thread):
    capped = Capped(lab, build_callers(lab.fresh("driver")))
    capped.env["CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM"] = "1" if per_thread else None
    capped.host.call("-c", f"""if True:
        import ctypes
        from cuda.bindings import driver as cu
        GIB, OK, FULL = 1 << 30, cu.CUresult.CUDA_SUCCESS, cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY
        assert cu.cuInit(0) == (OK,)
        cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0)[1])
        assert cu.cuMemGetInfo() == (OK, GIB, GIB) and cu.cuDeviceTotalMem(0) == (OK, GIB)
        pool = cu.cuDeviceGetDefaultMemPool(0)[1]
        place = cu.CUmemAllocationProp()
        place.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        def array(size):
            shape = cu.CUDA_ARRAY3D_DESCRIPTOR()
            shape.Width, shape.Height, shape.NumChannels = size >> 20, 65536, 4
            shape.Format = cu.CUarray_format.CU_AD_FORMAT_FLOAT
            return cu.cuArray3DCreate(shape)
        for allocate, free in [
                (cu.cuMemAlloc, cu.cuMemFree), (array, cu.cuArrayDestroy),
                (lambda size: cu.cuMemAllocPitch(1024, size // 1024, 4), cu.cuMemFree),
                (lambda size: cu.cuMemAllocManaged(size, 1), cu.cuMemFree),
                (lambda size: cu.cuMemAllocAsync(size, 0), lambda at: cu.cuMemFreeAsync(at, 0)),
                (lambda size: cu.cuMemAllocFromPoolAsync(size, pool, 0), cu.cuMemFree),
                (lambda size: cu.cuMemCreate(size, place, 0), cu.cuMemRelease)]:
            status, made, *_ = allocate(GIB)
            assert status == OK and allocate(1 << 20)[0] == FULL and free(made) == (OK,)
        assert ctypes.CDLL("libcuda.so.1").stand_in_per_thread_calls() == 3 * {per_thread}
    """, program=peer("bin/python"), env=capped.env)


@pytest.mark.parametrize("streams", ["-DLEGACY_STREAMS", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"])
def test_a_program_built_on_nvidias_header_is_capped_under_glibc_2_17(lab, streams):
    root = peer("*-conda-linux-gnu/sysroot")
    old = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-L{root}/lib64"]
    folder = build_cuda(lab.fresh("driver"), *old)
    subprocess.run(["cc", *old, streams, "-D_GNU_SOURCE", f"-I{include()}", "-x", "c", "-", "-x",
                    "none", folder / "libcuda.so.1", "-ldl", "-o", folder / "caller"],
                   input=CALLER, text=True, check=True)
    capped = Capped(lab, folder)
    loader = peer("*-conda-linux-gnu/sysroot/lib64/ld-2.17.so")
    words = ["--library-path", f"{root}/lib64:{folder}", folder / "caller"]
    assert capped.host.call(*words, program=loader, env=capped.env).stderr == ""
    uncapped = capped.host.call(*words, program=loader, env={**capped.env, "LD_PRELOAD": None},
                                status=None)
    assert "cuMemGetInfo" in CALLER.split("\n")[uncapped.returncode - 1]
