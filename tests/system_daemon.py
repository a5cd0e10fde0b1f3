"""A gpulotd --system with real Unix users around it. It needs root."""
import json
import os
import pwd
import socket
import stat
import struct
import subprocess

from harness import remove_cgroups
from workloads import read_until

# Harmless devices that stand in for cards: zero, full and random.
STAND_INS = {1: 5, 4: 7, 5: 8}


def make_devices(lab):
    """A folder of them, for the setting device_folder."""
    folder = lab.fresh("dev")
    folder.mkdir(0o755)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "dev", "tmpfs", folder], check=True)
    lab.undo.append(lambda: subprocess.run(["umount", "-l", folder], check=True))
    for minor, stand_in in STAND_INS.items():
        os.mknod(folder / f"nvidia{minor}", stat.S_IFCHR, os.makedev(1, stand_in))
        (folder / f"nvidia{minor}").chmod(0o666)
    return folder


class Machine:
    """A system daemon, and two users that every Debian has."""

    def __init__(self, lab, description, config="", hide=None, public=False, env=None):
        self.lab, self.hide, self.env = lab, hide, env or {}
        self.folder = lab.fresh("system")
        self.folder.mkdir(0o755)
        self.devices = make_devices(lab)

        (self.folder / "gpulot.yaml").write_text(
            f"device_folder: {self.devices}\nkill_grace: 1s\n{config}")
        self.root = self.use(lab.host(description))
        self.one, self.two = (self.use(lab.host(self.root.file, uid=pwd.getpwnam(name).pw_uid))
                              for name in ("daemon", "bin"))
        if public:
            self.root.env["PATH"] = self.one.env["PATH"]
        self.start()
        state = self.root.json("daemon", "status")["state_folder"]
        lab.undo.append(lambda: remove_cgroups(state))

    def use(self, host):
        del host.env["GPULOT_HOME"]
        host.env["GPULOT_SYSTEM_DIR"] = str(self.folder)
        return host

    def user(self, uid):
        return self.use(self.lab.host(self.root.file, uid=uid))

    def restart(self):
        self.root.call("daemon", "stop")
        self.daemon.wait()
        self.start()

    def start(self):
        hide = f"umount {self.hide} 2>/dev/null;" if self.hide else ""
        self.daemon = subprocess.Popen(
            ["unshare", "-m", "sh", "-c", f"{hide} exec gpulotd --system"],
            env={**self.root.env, **self.env}, stderr=subprocess.PIPE)
        self.lab.children.append(self.daemon)
        assert "not be confined" not in read_until(self.daemon.stderr, "is listening")

    def connect(self, host, groups=()):
        """A socket that the kernel says is that user's."""
        client = socket.socket(socket.AF_UNIX)
        self.lab.undo.append(client.close)
        path = str(next(self.folder.glob("*.sock")))
        own_groups = os.getgroups()
        os.setgroups(groups)
        os.seteuid(host.uid)
        try:
            client.connect(path)
        finally:
            os.seteuid(0)
            os.setgroups(own_groups)
        return client

    def ask(self, host, **body):
        """Sends one request as that user, and returns the reply."""
        with self.connect(host) as connection, connection.makefile("rb") as replies:
            connection.sendall(frame(**body))
            return json.loads(replies.read(struct.unpack("II", replies.read(8))[0]))


def frame(**body):
    text = json.dumps({"api": 1, **body}).encode()
    return struct.pack("II", len(text), 0) + text
