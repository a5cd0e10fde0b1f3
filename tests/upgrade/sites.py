"""Places where one build is installed, and can be upgraded to today's.

A site has `hosts`, each as its administrator sees it, and `users`: two views for each host.
"""
import copy
import json
import os
import pwd
import signal

from clusters import Cluster
from harness import BUILD, ORDINARY_UID, alive, cards, remove_cgroups, until
from release import install

# The grace is long, so that a job which ignores TERM is still being cancelled after an upgrade.
CONFIG = "kill_grace: 10m\nsampling: {every: 1s, idle_after: 1s}\nmetrics: {port: 0}\n"
ACCOUNTS = {name: pwd.getpwnam(name).pw_uid for name in ("daemon", "bin")}
# The scenario fills this many cards, and keeps each host's one card of another model free.
BUSY_CARDS, BUSY_MODEL, SPARE_MODEL = 10, "a5000", "t4"


def machine(busy_cards, number=0):
    description = {**cards(busy_cards + 1), "anyone_sets_modes": True}
    description["gpus"][-1]["name"] = "Tesla T4"
    for gpu in description["gpus"]:
        gpu.update(uuid=f"{gpu['uuid'][:-4]}{number:04x}", utilization_percent=50, temperature_c=60,
                   power_mw=100000, power_limit_mw=230000, ecc_corrected=0, ecc_uncorrected=0,
                   row_remapping="ok", persistence_mode=True, numa_node=0)
    return description


def using(host, prefix):
    """The same user on the same host, with the programs in `prefix`."""
    view = copy.copy(host)
    view.build, view.env = prefix, {**host.env, "PATH": f"{prefix}/bin:/usr/bin:/bin"}
    return view


def host_with(lab, build, description, **options):
    """A host of the harness that runs `build` where it lies."""
    return using(lab.host(description, **options), build)


def end(pid, signum):
    os.kill(pid, signum)
    until(lambda: not alive(pid), f"process {pid} to end")


class Site:
    def __init__(self, lab, build):
        self.lab = lab
        # The harness takes what it finds here for its public build.
        self.prefix = install(build, lab.path / "build")

    def prefix_of(self, host):
        return self.prefix

    def stop_daemon(self, host, pid):
        end(pid, signal.SIGTERM)

    def upgrade(self, *hosts, kill=False, meanwhile=lambda: None):
        """As a package does it: the programs are replaced, and then the daemon is restarted."""
        hosts = hosts or self.hosts
        pids = [host.daemon_pid() for host in hosts]
        for host in hosts:
            install(BUILD, self.prefix_of(host))
        for host, pid in zip(hosts, pids):
            if kill:
                end(pid, signal.SIGKILL)
            else:
                self.stop_daemon(host, pid)
        meanwhile()
        for host in hosts:
            self.start_daemon(host)
            assert os.path.samefile(f"/proc/{host.daemon_pid()}/exe",
                                    self.prefix_of(host) / "bin/gpulotd")


class Private(Site):
    def __init__(self, lab, build, config=""):
        super().__init__(lab, build)
        host = lab.host(machine(BUSY_CARDS), uid=ORDINARY_UID, config=CONFIG + config)
        self.hosts, self.users = [host], [(host, host)]
        self.start_daemon(host)

    def start_daemon(self, host):
        host.call("daemon", "start")

    def stop_daemon(self, host, pid):
        host.call("daemon", "stop")
        until(lambda: not alive(pid), "the daemon to end")


class System(Site):
    def __init__(self, lab, build, config=""):
        super().__init__(lab, build)
        folder = lab.fresh("system")
        folder.mkdir(0o755)
        (folder / "gpulot.yaml").write_text(CONFIG + config)
        root = host_with(lab, self.prefix, machine(BUSY_CARDS))
        self.hosts = [root]
        self.users = [tuple(lab.host(root.file, uid=uid) for uid in ACCOUNTS.values())]
        for view in (root, *self.users[0]):
            del view.env["GPULOT_HOME"]
            view.env["GPULOT_SYSTEM_DIR"] = str(folder)
        state = root.json("daemon", "status")["state_folder"]
        lab.undo.append(lambda: remove_cgroups(state))
        self.start_daemon(root)

    def start_daemon(self, host):
        with open(self.lab.path / "gpulotd.log", "a") as log:
            host.start("--system", program="gpulotd", stdout=log, stderr=log)
        until(host.daemon_pid, "the daemon to start")


class TwoHosts(Site):
    """A cluster of system daemons, which the first schedules. Each host has programs of its own,
    at the same path."""

    def __init__(self, lab, build, config=""):
        super().__init__(lab, build)
        cluster = Cluster(lab)
        self.hosts = cluster.hosts
        for number, name in enumerate("ab"):
            host = cluster.host(name, machine(BUSY_CARDS // 2 + 1, number), CONFIG + config,
                                system=True, accounts=ACCOUNTS)
            self.stop_daemon(host, host.daemon_pid())
            host.space.shell(f"mount --bind {install(build, lab.fresh('prefix'))} {self.prefix}")
            self.start_daemon(host)
            if number == 0:
                host.call("cluster", "init", cluster.url)
            host.call("cluster", "join", cluster.url)
        self.users = [tuple(map(host.as_user, ACCOUNTS.values())) for host in self.hosts]
        self.await_up()

    def prefix_of(self, host):
        return host.path(self.prefix)

    def start_daemon(self, host):
        host.start_daemon()

    def upgrade(self, *hosts, **options):
        super().upgrade(*hosts, **options)
        self.await_up()

    def await_up(self):
        def up(host):
            asked = host.call("nodes", "--json", status=None)
            return asked.returncode == 0 and all(
                node["state"] == "up" for node in json.loads(asked.stdout)["nodes"])
        until(lambda: all(map(up, self.hosts)), "every host to be up")

    def scheduler(self, asking):
        asked = asking.call("cluster", "status", "--json", status=None)
        return asked.returncode == 0 and (json.loads(asked.stdout)["cluster"] or {})["scheduler"]

    def hand_over(self, leader, successor):
        """Ends a host's controller, and keeps that host from starting the next. Its
        daemon and its link to the database go on."""
        program = self.prefix_of(leader) / "bin/gpulot-cluster"
        program.chmod(0o644)
        controller, = leader.processes("--head")
        end(controller, signal.SIGKILL)
        until(lambda: self.scheduler(successor) == successor.name, "the new controller")
        program.chmod(0o755)
        self.await_up()
