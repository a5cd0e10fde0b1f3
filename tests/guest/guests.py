"""Drives a guest of tests/rigs/vm.sh. Its cards are the simulator's, put where the driver's library
would be, so that gpulot uses its real paths. Its device nodes are stand-ins."""
import json
import os
import shlex
import subprocess

from harness import BUILD, ROOT, cards, until
from installed import package

# The loader finds this in place of the driver. It tells the simulator which machine to be.
DRIVER = """
#include <stdlib.h>
__attribute__((constructor)) static void choose(void)
{
    setenv("GPULOT_SIMULATE", "/etc/machine.json", 1);
}
"""

# These minors of vcs always open, and no other rule lets them through.
SET_UP = """
install -m 644 /opt/files/machine.json /etc/
install -m 755 /opt/files/cards /opt/files/hog /usr/local/bin/
install -D -m 644 /opt/files/libnvidia-ml.so.1 -t /usr/local/lib
for card in 0 1 2; do
    echo "c /dev/nvidia$card 0666 - - - 7:$((card * 64))"
done >/etc/tmpfiles.d/cards.conf
systemd-tmpfiles --create cards.conf
mkdir -p /scratch && install -d -m 1777 /srv/scratch
echo '/srv/scratch /scratch none bind,nofail 0 0' >>/etc/fstab
systemctl daemon-reload && mount /scratch
dpkg -i /opt/files/gpulot_*.deb
ldconfig
systemctl enable --now gpulotd
"""

PROGRAMS = {
    "cards": "#!/bin/sh\nfor card in 0 1 2; do\n"
             "    (: </dev/nvidia$card) 2>/dev/null && printf '%s ' $card\ndone\necho\n",
    "hog": "#!/usr/bin/python3\nimport sys, time\n"
           "held = [b'x' * 2 ** 20 + b'%d' % mib for mib in range(int(sys.argv[1]))]\n"
           "print('has it', flush=True)\ntime.sleep(int(sys.argv[2]) if sys.argv[2:] else 0)\n",
}


class User:
    """Runs commands as a user, with no login session unless `login` is used."""

    def __init__(self, guest, name):
        self.guest, self.name = guest, name

    def sh(self, script, **options):
        become = ["setpriv", "--reuid", self.name, "--regid", self.name, "--init-groups",
                  "--reset-env", "sh", "-c", f"cd; {script}"]
        return self.guest.sh(shlex.join(become), **options)

    def login(self, script, **options):
        return self.guest.sh(shlex.join(["ssh", f"{self.name}@localhost", script]), **options)

    def submit(self, script, *flags, directory="."):
        words = shlex.join(["gpulot", "submit", *flags, "--", "sh", "-c", script])
        return self.sh(f"cd {directory}; {words} 2>/dev/null").strip()

    def started(self, job, text="started"):
        until(lambda: text in self.sh(f"gpulot logs {job}", status=None), f"job {job} to start")
        return job


class Guest:
    def __init__(self, folder):
        self.folder = folder
        self.one, self.two = User(self, "user1"), User(self, "user2")

    def rig(self, verb, *words, status=0):
        env = {"VM_CACHE": str(BUILD / "vm"), **os.environ,
               "VM_MIB": "900", "VM_PACKAGES": "dbus-user-session python3"}
        done = subprocess.run([ROOT / "tests/rigs/vm.sh", verb, self.folder / "vm", *words],
                              env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True)
        assert status in (None, done.returncode), f"{words}: exit {done.returncode}\n{done.stdout}"
        return done.stdout

    def sh(self, script, status=0):
        """Runs it as root, and returns all that it printed."""
        return self.rig("exec", "sh", "-ec", script, status=status)

    def set_up(self):
        files = self.folder / "files"
        package("deb", self.folder / "dist")
        files.mkdir()
        deb, = (self.folder / "dist").glob("gpulot_*.deb")
        deb.rename(files / deb.name)
        (files / "machine.json").write_text(json.dumps({**cards(3), "cpus": 4, "ram_mib": 8192}))
        for name, text in PROGRAMS.items():
            (files / name).write_text(text)
        simulator = BUILD / "lib/libnvidia-ml.so.1"
        (files / "simulator.so").write_bytes(simulator.read_bytes())
        subprocess.run(["patchelf", "--set-soname", "/opt/files/simulator.so", "simulator.so"],
                       cwd=files, check=True)
        subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-xnone", "-o", "libnvidia-ml.so.1",
                        "-Wl,-soname,libnvidia-ml.so.1,--no-as-needed", "./simulator.so"],
                       input=DRIVER, text=True, cwd=files, check=True)
        self.rig("up")
        self.rig("push", files, "/opt")
        self.sh(SET_UP)

    def configure(self, settings):
        self.sh(f"printf %s {shlex.quote(settings)} >/etc/gpulot/gpulot.yaml")

    def show(self, job):
        return json.loads(self.sh(f"gpulot show --json {job} 2>/dev/null"))

    def ended(self, job):
        self.sh(f"timeout 300 gpulot wait {job}", status=None)
        return self.show(job)
