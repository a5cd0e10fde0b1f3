"""libgpulot-cap.so, against a stand-in for the CUDA driver."""
import os
import signal
import struct
import subprocess

import pytest

from capped import LIBRARY, UUIDS, Capped, build_callers
from cuda_caller import GIB, LOOKUPS
from drivers import simulator_env
from harness import DEADLINE_S, alive
from workloads import read_until

HOLD = "assert Cuda().fits(768 * MIB); print('held'); input()"


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return build_callers(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def capped(lab, driver):
    return Capped(lab, driver)


def holder(capped, code=HOLD, **env):
    child = capped.start(code, env, stdin=subprocess.PIPE)
    read_until(child.stdout, "held")
    return child


@pytest.mark.parametrize("lookup", LOOKUPS)
def test_each_way_to_allocate_is_capped(capped, lookup):
    capped.run(f"""
        cuda = Cuda({lookup!r})
        assert cuda.info() == (GIB, GIB) and cuda.make("cuDeviceTotalMem_v2", 0) == GIB
        ways = cuda.ways()
        assert len(ways) == 16
        for name, (allocate, free) in ways.items():
            first = allocate(768)
            assert cuda.charged() == cuda.truly_used() == 768 * MIB, name
            assert cuda.old_sizes() == (256 * MIB, GIB, GIB), name
            assert status_of(allocate, 257) == OUT_OF_MEMORY, name
            assert cuda.charged() == cuda.truly_used() == 768 * MIB, name
            rest = allocate(256)
            assert not cuda.fits(1), name
            free(first), free(rest)
            assert cuda.charged() == cuda.truly_used() == 0, name
        assert cuda.driver.stand_in_per_thread_calls() == 8, "each form must reach its own"
    """)


def test_the_stand_in_alone_refuses_none_of_that(capped):
    capped.run("""
        cuda = Cuda()
        for allocate, free in cuda.ways().values():
            free(allocate(2048))
        assert cuda.info() == (24 * GIB, 24 * GIB)
    """, LD_PRELOAD=None)


def test_what_the_driver_refuses_is_not_charged(capped):
    capped.run("""
        cuda = Cuda()
        assert status_of(cuda.make, "cuMemAllocManaged", GIB, 0) == 1
        assert status_of(cuda.cuMemAlloc_v2, None, GIB) == 1
        assert status_of(cuda.cuMemAllocAsync, None, GIB, 0) == 1
        assert status_of(cuda.make, "cuMemCreate", GIB, properties(), 1) == 1
        assert status_of(cuda.alloc, 0) == 1
        assert status_of(cuda.alloc, 2**64 - 1) == OUT_OF_MEMORY
        assert status_of(cuda.make, "cuMemAllocPitch_v2", byref(c_uint64()), 2**63, 2**10, 4) == 2
        address = cuda.alloc(MIB)
        cuda.cuMemFree_v2(address)
        assert status_of(cuda.cuMemFree_v2, address) == 1
        assert cuda.charged() == 0
        cuda.driver.cuCtxSetCurrent(None)
        assert status_of(cuda.alloc, MIB) == 201
    """)


def test_many_allocations_are_each_given_back(capped):
    capped.run("""
        cuda = Cuda()
        addresses = [cuda.alloc(size) for size in range(1, 5000)]
        for address in addresses[::2]:
            cuda.cuMemFree_v2(address)
        assert cuda.charged() == cuda.truly_used() == sum(range(2, 5000, 2))
    """)


def test_threads_that_are_given_each_others_addresses_keep_the_account_right(capped):
    capped.run("""
        from concurrent.futures import ThreadPoolExecutor
        cuda = Cuda()
        ctypes.c_bool.in_dll(cuda.driver, "yields").value = True
        def churn(size):
            for _ in range(100):
                cuda.cuMemFree_v2(cuda.alloc(size))
            cuda.alloc(size)
        list(ThreadPoolExecutor(8).map(churn, range(1, 17)))
        assert cuda.charged() == cuda.truly_used() == sum(range(1, 17))
    """)


def test_a_pool_is_charged_for_what_it_keeps(capped):
    capped.run("""
        cuda = Cuda()
        pool = cuda.make("cuDeviceGetDefaultMemPool", 0)
        cuda.cuMemPoolSetAttribute(pool, RELEASE_THRESHOLD, byref(c_uint64(2**64 - 1)))
        def expect(mib):
            assert cuda.charged() == cuda.truly_used() == mib * MIB, (mib, cuda.charged() / MIB)
        for mib in (768, 512, 900):
            cuda.cuMemFreeAsync(cuda.make("cuMemAllocAsync", mib * MIB, 0), 0)
        expect(900)
        cuda.cuMemPoolTrimTo(pool, 600 * MIB)
        expect(600)
        cuda.cuMemFree_v2(cuda.alloc(GIB))  # for which the pool must be made to let go
        expect(0)

        own = cuda.make("cuMemPoolCreate", properties())
        cuda.cuMemPoolSetAttribute(own, RELEASE_THRESHOLD, byref(c_uint64(300 * MIB)))
        small, large = (cuda.make("cuMemAllocFromPoolAsync", n * MIB, own, 0) for n in (100, 700))
        cuda.cuMemFreeAsync(large, 0)
        expect(300)
        cuda.cuMemPoolDestroy(own)
        expect(100)
        cuda.cuMemFree_v2(small)
        expect(0)
    """)


def test_virtual_memory_is_charged_until_its_last_use_ends(capped):
    capped.run("""
        cuda = Cuda()
        for at, where in enumerate([ON_DEVICE, ON_HOST, ON_DEVICE], start=4):
            handle = cuda.make("cuMemCreate", 512 * MIB, properties(where), 0)
            assert status_of(cuda.cuMemMap, GIB, 1, 0, handle, 0) == 1
            cuda.cuMemMap(at * 512 * MIB, 512 * MIB, 0, handle, 0)
            cuda.cuMemRelease(handle)
        again = cuda.make("cuMemRetainAllocationHandle", 2 * GIB)
        assert cuda.charged() == GIB
        cuda.cuMemUnmap(2 * GIB, 1536 * MIB)
        assert cuda.charged() == cuda.truly_used() == 512 * MIB
        cuda.cuMemRelease(again)
        assert cuda.charged() == cuda.truly_used() == 0
    """)


@pytest.mark.parametrize("form", ["", "_v2"])
def test_the_end_of_a_context_gives_back_what_was_its_own(capped, form):
    capped.run(f"""
        cuda = Cuda()
        ways = cuda.ways()
        def fill():
            for way in ("plain_v2", "managed", "cuArrayCreate_v2", "mipmapped"):
                ways[way][0](100)
        def expect(mib):
            assert cuda.charged() == cuda.truly_used() == mib * MIB, (mib, cuda.charged() / MIB)
        ways["async"][0](1), ways["virtual"][0](2)
        fill()
        other = c_void_p()
        cuda.driver.cuCtxCreate_v2(byref(other), 0, 0)
        fill()
        cuda.cuCtxDestroy{form}(other)
        cuda.use(0)
        expect(403)
        cuda.cuDevicePrimaryCtxRelease{form}(0)
        expect(403)
        cuda.cuDevicePrimaryCtxRelease{form}(0)
        cuda.use(0)
        expect(3)
        fill()
        cuda.cuDevicePrimaryCtxReset{form}(0)
        cuda.use(0)
        expect(3)
    """)


def test_a_card_is_known_by_its_uuid_and_memory_by_where_it_lies(capped):
    capped.run("""
        cuda = Cuda(device=1)
        stream = c_void_p()
        cuda.driver.cuStreamCreate(byref(stream), 0)
        cuda.use(0)
        assert cuda.info()[1] == 24 * GIB and cuda.fits(2 * GIB)
        assert status_of(cuda.make, "cuMemAllocAsync", 2 * GIB, stream) == OUT_OF_MEMORY
        assert status_of(cuda.make, "cuMemCreate", 2 * GIB, properties(device=1), 0) == 2
        there = struct.pack("2i", ON_DEVICE, 1)
        for pool in (cuda.make("cuMemPoolCreate", properties(device=1)),
                     cuda.make("cuMemGetDefaultMemPool", there, PINNED)):
            assert status_of(cuda.make, "cuMemAllocFromPoolAsync", 2 * GIB, pool, 0) == 2
        cuda.use(1)
        for pool in (cuda.make("cuMemPoolCreate", properties(ON_HOST)),
                     cuda.make("cuMemGetMemPool", struct.pack("2i", ON_HOST, 0), PINNED),
                     cuda.make("cuDeviceGetMemPool", 0)):
            cuda.make("cuMemAllocFromPoolAsync", 2 * GIB, pool, 0)
        assert cuda.info() == (GIB, GIB)
    """, CUDA_VISIBLE_DEVICES="1,0")


def test_nvml_reports_the_share_and_what_all_its_processes_hold(capped):
    holder(capped, HOLD.replace("Cuda()", "Cuda(device=1)"), CUDA_VISIBLE_DEVICES="1,0")
    env = simulator_env(capped.host)
    env["LD_PRELOAD"] = f"{env.get('LD_PRELOAD', '')} {LIBRARY}"
    capped.run("""
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
        assert nvml.nvmlInit_v2() == 0
        def memory(index):
            card, first, second = c_void_p(), (c_uint64 * 3)(), (c_uint64 * 5)(2 << 24 | 40)
            assert nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(card)) == 0
            assert nvml.nvmlDeviceGetMemoryInfo(card, first) == 0
            assert nvml.nvmlDeviceGetMemoryInfo_v2(card, second) == 0
            return [size // MIB for size in first[:] + second[1:]]
        assert memory(0) == [1024, 256, 768, 1024, 0, 256, 768], memory(0)
        assert memory(1)[0] == 24564
    """, **env)


def test_eight_racing_processes_never_pass_the_share(lab, capped):
    tally = lab.fresh("tally")
    tally.write_bytes(bytes(16))
    racers = [capped.start("""
        cuda = Cuda()
        print("ready"), input()
        for turn in range(300):
            held = []
            try:
                while True:
                    held.append(cuda.alloc(64 * MIB))
            except Refused:
                for address in held:
                    cuda.cuMemFree_v2(address)
    """, {"STAND_IN_TALLY": str(tally)}, stdin=subprocess.PIPE) for _ in range(8)]
    for racer in racers:
        read_until(racer.stdout, "ready")
    for racer in racers:
        print(file=racer.stdin, flush=True)
    assert [racer.wait(DEADLINE_S) for racer in racers] == [0] * 8
    assert struct.unpack("2q", tally.read_bytes()) == (0, GIB)


def test_a_stopped_process_keeps_its_part_and_a_killed_one_gives_it_back(capped):
    first = holder(capped, HOLD.replace("print", "os.closerange(3, 256); print"))
    first.send_signal(signal.SIGSTOP)
    survivor = capped.start("""
        cuda = Cuda()
        assert not cuda.fits(257 * MIB) and cuda.fits(256 * MIB)
        print("refused"), input()
        assert cuda.fits(768 * MIB) and not cuda.fits(1)
    """, stdin=subprocess.PIPE)
    read_until(survivor.stdout, "refused")
    first.kill()
    first.wait()
    assert survivor.communicate("\n", timeout=DEADLINE_S)[1] == ""
    assert survivor.returncode == 0
    capped.run("assert Cuda().fits(GIB)")


def test_a_forked_child_has_a_part_of_its_own(capped):
    parent = holder(capped, """
        cuda = Cuda()
        address = cuda.alloc(768 * MIB)
        if os.fork() == 0:
            cuda.cuMemFree_v2(address)  # which is not its to give back
            assert not cuda.fits(257 * MIB) and cuda.fits(256 * MIB)
            print("held", os.getpid())
        input()
    """)
    child = int(read_until(parent.stdout, "\n"))
    capped.run("assert Cuda().charged() == GIB")
    parent.kill()
    os.waitid(os.P_PID, parent.pid, os.WEXITED | os.WNOWAIT)
    capped.run("assert Cuda().charged() == 256 * MIB")
    assert alive(child)


def test_an_exec_gives_the_memory_back(capped):
    holder(capped, """
        assert Cuda().fits(GIB)
        os.execv("/bin/sh", ["sh", "-c", "echo held; read line"])
    """)
    capped.run("assert Cuda().fits(GIB)")


def test_hamis_variables_are_understood(lab, capped):
    hami = {"GPULOT_CAP": None, "CUDA_DEVICE_MEMORY_SHARED_CACHE": str(lab.fresh("cache")),
            "CUDA_DEVICE_MEMORY_LIMIT_0": "1024m", "CUDA_DEVICE_MEMORY_LIMIT": "2G"}
    holder(capped, **hami)
    check = "assert [Cuda(device=i).info() for i in {}] == [(256 * MIB, GIB), (2 * GIB, 2 * GIB)]"
    capped.run(check.format((0, 1)), **hami)
    capped.run(check.format((1, 0)), **hami, NVIDIA_VISIBLE_DEVICES=",".join(UUIDS),
               CUDA_VISIBLE_DEVICES="1,0")


def test_trouble_is_said_and_never_lifts_the_cap(lab, capped):
    errors = capped.run("assert not Cuda().fits(1)", complains=True, GPULOT_CAP=f"{UUIDS[0]}:1G")
    assert errors == "gpulot: GPULOT_CAP is malformed, so no GPU memory is allowed\n"
    errors = capped.run("cuda = Cuda(); assert cuda.fits(GIB) and not cuda.fits(1)", complains=True,
                        GPULOT_CAP=f"{UUIDS[0]}:1024:{lab.path}/absent/account")
    assert "(No such file or directory), so this process is capped on its own" in errors


def test_a_form_from_a_later_release_is_left_alone_and_named(capped):
    errors = capped.run("""
        assert ctypes.CFUNCTYPE(c_int)(Cuda().ask_driver("cuMemAlloc", 14000))() == 801
    """, complains=True)
    assert errors == "gpulot: the cap does not cover cuMemAlloc as CUDA 14.0 has it\n"


def test_a_launch_goes_straight_to_the_driver(capped):
    capped.run("""
        cuda = Cuda()
        def is_ours(address):
            info = (ctypes.c_char_p * 4)()
            assert ctypes.CDLL(None).dladdr(c_void_p(address), info)
            return info[0].endswith(b"libgpulot-cap.so")
        for name, ours in (("cuLaunchKernel", False), ("cuMemAllocManaged", True)):
            assert is_ours(cuda.address(name)) == is_ours(cuda.ask_driver(name, 13000)) == ours
    """)


def test_a_program_without_cuda_is_unaffected(capped):
    capped.run("""
        program = ctypes.CDLL(None)
        assert not hasattr(program, "cuMemAlloc_v2") and not hasattr(program, "cuInit")
        assert not hasattr(program, "nvmlDeviceGetMemoryInfo") and hasattr(program, "cuserid")
        assert "libcuda" not in open("/proc/self/maps").read()
        assert os.system("true") == 0
    """, GPULOT_JOB_CAP="malformed")
    assert not capped.account.exists()


def test_dlsym_still_searches_from_its_caller(capped):
    capped.run("""
        linked = Cuda("linked").linked
        assert not hasattr(ctypes.CDLL(None), "cuInit"), "only that library's scope has the driver"
        assert linked.find_next(b"cuInit") and linked.find_default(b"cuInit")
        assert not linked.find_next(b"find_next")
    """)


@pytest.mark.parametrize("order", [1, -1])
def test_another_preloaded_library_works_and_does_not_lift_the_cap(capped, driver, order):
    libraries = [str(driver / "libtracer.so"), str(LIBRARY)][::order]
    capped.run(f"""
        calls = c_int.in_dll(ctypes.CDLL(None), "traced_calls")
        assert os.getppid() == {os.getpid()} and calls.value == 1
        cuda = Cuda("linked")
        assert cuda.fits(GIB) and not cuda.fits(1) and not Cuda().fits(1)
        assert calls.value == {3 if order == 1 else 1}
    """, LD_PRELOAD=":".join(libraries))


def test_a_sanitized_program_starts(capped):
    program = capped.host.lab.fresh("sanitized")
    subprocess.run(["cc", "-fsanitize=address", "-x", "c", "-", "-o", program], check=True,
                   input=b"int main(void) { return 7; }")
    capped.host.call(program=program, env=capped.env, status=7)


def test_it_needs_only_an_old_c_library():
    table = subprocess.check_output(["objdump", "-p", LIBRARY], text=True).split()
    assert {table[i + 1] for i, word in enumerate(table) if word == "NEEDED"} == {
        "libc.so.6", "libdl.so.2"}
    versions = [word[6:].split(".") for word in table if word.startswith("GLIBC_")]
    assert max((int(major), int(minor)) for major, minor, *_ in versions) <= (2, 17)
