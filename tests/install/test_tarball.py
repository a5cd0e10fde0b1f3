"""The relocatable tarball."""
import os
import re
import shutil

import pytest

from harness import ORDINARY_UID, ROOT
from installed import FIRST_CARD, check_that_it_works, package, run, user_of


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    return next(package("tarball", tmp_path_factory.mktemp("dist")).glob("*.tar.gz"))


def unpack(tarball, folder):
    folder.mkdir(parents=True)
    run("tar", "-xf", tarball, "-C", folder, "--strip-components=1")
    return folder


def test_it_runs_through_a_link_in_bin(lab, tarball):
    host = user_of(lab, unpack(tarball, lab.fresh("opt") / "gpulot"))
    (host.home / "bin").mkdir()
    (host.home / "bin/gpulot").symlink_to(host.build / "bin/gpulot")
    host.env["PATH"] = f"{host.home}/bin:/usr/bin:/bin"
    check_that_it_works(host, program=host.home / "bin/gpulot")


def test_a_capped_share_loads_the_installed_library(lab, tarball):
    host = user_of(lab, unpack(tarball, lab.fresh("opt")))
    (host.home / "gpulot.yaml").write_text("shares: {enforce: cap}")
    mapped = host.call("run", "--share", "1G", "--", "cat", "/proc/self/maps").stdout
    assert f"{host.build}/lib/gpulot/libgpulot-cap.so" in mapped and "bundled" not in mapped


def test_a_part_that_is_left_out_is_named(lab, tarball):
    host = user_of(lab, unpack(tarball, lab.fresh("opt")))
    assert not {"gpulot-kube", "gpulot-cluster"} & set(os.listdir(host.build / "bin"))
    complaint = host.call("cluster", "status", status=1).stderr
    assert "gpulot-cluster is not installed" in complaint and "not in the tarball" in complaint


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_it_runs_from_a_home_on_a_system_with_only_glibc_and_a_shell(lab, tarball):
    tree = lab.fresh("tree")
    unpack(tarball, tree / "home/user")
    run("chown", "-R", f"{ORDINARY_UID}:{ORDINARY_UID}", tree / "home/user")
    tools = ["/bin/sh", "/usr/sbin/chroot"]
    libraries = re.findall(r"(/\S+) \(0x", run("ldd", *tools))
    libc = next(path for path in libraries if path.endswith("/libc.so.6"))
    assert all(re.search(r"/(libc\.so|ld-)", path) for path in libraries)
    for path in {*tools, *libraries, libc.replace("libc.so", "libm.so")}:
        (tree / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tree / path[1:])
    script = """cd
        for program in bin/*; do $program --help >/dev/null; done
        gpulot run --pin 0 -- sh -c 'echo ran on $GPULOT_GPUS'
        id=$(gpulot submit -- sh -c 'echo in the background')
        gpulot wait $id
        gpulot logs $id
        gpulot-nomad preview"""
    said = run(ROOT / "tests/rigs/root.sh", tree, tools[1],
               f"--userspec={ORDINARY_UID}:{ORDINARY_UID}", "/", "/bin/sh", "-ec",
               f"PATH=~/bin:/bin; {script}",
               env={"HOME": "/home/user", "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
                    "GPULOT_SIMULATE": "/home/user/share/gpulot/machines/two-models.json"})
    for line in (f"ran on {FIRST_CARD}", "in the background", "nvidia/gpu/mixed"):
        assert line in said.splitlines()
