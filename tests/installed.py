"""Makes installations of gpulot, and uses them as an ordinary user would."""
import os
import subprocess

from harness import BUILD, ROOT, machine

FIRST_CARD = machine("two-models")["gpus"][0]["uuid"]
FIRST_USE = (ROOT / "tests/install/first-use.sh").read_text()


def run(*words, **options):
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          **options)
    assert done.returncode == 0, f"{words}: exit {done.returncode}\n{done.stdout}"
    return done.stdout


def install(prefix, build=BUILD):
    run("cmake", "--install", build, "--prefix", prefix, umask=0o022)
    return prefix


def package(kind, folder):
    run(ROOT / "scripts/package", kind,
        env={**os.environ, "GPULOT_BUILD": str(BUILD), "GPULOT_DIST": str(folder)})
    return folder


def user_of(lab, prefix):
    """A host whose programs and machine file are those of an installation."""
    host = lab.ordinary_host(prefix / "share/gpulot/machines/two-models.json")
    host.build = prefix
    host.env["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
    return host


def check_that_it_works(host, program="gpulot"):
    """Needs the client, the daemon, the supervisor, the simulator, a helper, the links of PBS and
    Slurm, and the web page's files."""
    def call(*words, **options):
        return host.call(*words, program=program, **options).stdout.strip()

    assert call("run", "--pin", "0", "--", "sh", "-c", "echo $GPULOT_GPUS; id -u").split() == [
        FIRST_CARD, str(host.uid or os.geteuid())]
    folder = call("pbs", "path")
    assert folder == str(host.build / "lib/gpulot/pbs")
    job = host.call("-o", "out", "-l", "gpus=2", program=f"{folder}/qsub",
                    input="echo $CUDA_VISIBLE_DEVICES").stdout.partition(".")[0]
    call("wait", job)
    assert (host.home / "out").read_text().endswith("0,1\n")
    assert os.readlink(f"/proc/{host.daemon_pid()}/exe") == str(host.build / "bin/gpulotd")
    host.call("-c", FIRST_USE, program="/bin/bash")
