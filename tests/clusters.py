"""A real PostgreSQL and hosts around it. It needs root.

The server is in a network namespace of its own, with a bridge. Each host has its own network, mount
and UTS namespaces, and its own /home, /var/tmp, /dev/shm, /run/lock and /etc/passwd. The lab's
folder, through which tests watch their jobs, is seen by all.
"""
import atexit
import contextlib
import copy
import glob
import json
import os
import pathlib
import pwd
import shutil
import signal
import subprocess
import tempfile
import uuid

from harness import Host, alive, cards, machine, remove_cgroups, until

NETWORK = "10.231.0"
PASSWORD = "s3cret pass/word"


def server_program(name):
    found = sorted(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"))
    assert found, "PostgreSQL's server is not installed"
    return found[-1]


@contextlib.contextmanager
def frozen(pid):
    pidfd = os.pidfd_open(pid)
    signal.pidfd_send_signal(pidfd, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(pidfd, signal.SIGCONT)
        os.close(pidfd)


class Space:
    """Namespaces, kept by a process that ends with the lab."""

    def __init__(self, lab, *kinds):
        self.env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "TEST_LAB": lab.mark}
        keeper = subprocess.Popen(["unshare", *kinds, "sh", "-c", "echo; exec sleep infinity"],
                                  env=self.env, stdout=subprocess.PIPE)
        lab.children.append(keeper)
        assert keeper.stdout.readline()
        self.pid = keeper.pid
        self.enter = [shutil.which("nsenter"), "--target", str(self.pid), *kinds]

    def shell(self, script):
        done = subprocess.run([*self.enter, "sh", "-ec", script], env=self.env, text=True,
                              capture_output=True)
        assert done.returncode == 0, script + done.stderr
        return done.stdout


class Postgres:
    pristine = None

    def __init__(self, lab, space, settings=(), primary=None):
        """With `primary` it is a streaming replica of that server, on the next port."""
        self.lab, self.space, self.settings = lab, space, settings
        self.port = primary.port + 1 if primary else 5432
        self.folder = lab.fresh("pg")
        self.folder.mkdir(mode=0o755)
        self.account = pwd.getpwnam("postgres")
        os.chown(self.folder, self.account.pw_uid, self.account.pw_gid)
        self.log = self.folder / "log"
        if not Postgres.pristine:
            Postgres.pristine = self.make_pristine()
        if primary:
            primary.run("pg_basebackup", "-D", self.folder / "data", "-R", "-c", "fast", "-N")
        else:
            subprocess.run(["cp", "-a", Postgres.pristine, self.folder / "data"], check=True)
        self.start()

    def make_pristine(self):
        """A data folder for every server of this process to copy, since initdb is slow."""
        data = self.folder / "data"
        self.run("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", "--auth-local=trust",
                 "--auth-host=scram-sha-256", "--wal-segsize=4", data)
        with open(data / "pg_hba.conf", "a") as rules:
            rules.write(f"host all all {NETWORK}.0/24 scram-sha-256\n")
        self.run("postgres", "--single", "-F", "-D", data, "postgres", input=(
            f"CREATE ROLE lab LOGIN PASSWORD '{PASSWORD}'\nCREATE DATABASE queue OWNER lab\n"))
        kept = pathlib.Path(tempfile.mkdtemp(prefix="gpulot-test-"))
        atexit.register(shutil.rmtree, kept)
        return data.rename(kept / "data")

    def run(self, program, *args, input=None):
        done = subprocess.run(
            [*self.space.enter, f"--setuid={self.account.pw_uid}",
             f"--setgid={self.account.pw_gid}", server_program(program), *map(str, args)],
            env={**self.space.env, "PGHOST": str(self.folder), "PGPORT": str(self.port)}, cwd="/",
            text=True, input=input, capture_output=True)
        log = self.log.read_text() if self.log.exists() else ""
        assert done.returncode == 0, done.stdout + done.stderr + log[-2000:]
        return done.stdout

    def start(self):
        settings = ["listen_addresses=0.0.0.0", f"unix_socket_directories={self.folder}",
                    "shared_memory_type=mmap", "dynamic_shared_memory_type=mmap", *self.settings]
        self.run("pg_ctl", "start", "--wait", "-D", self.folder / "data", "-l", self.log,
                 "-o", " ".join(f"-c {setting}" for setting in settings))

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        self.run("pg_ctl", "stop", "--wait", "-D", self.folder / "data", "-m", mode)

    def promote(self):
        self.run("pg_ctl", "promote", "--wait", "-D", self.folder / "data")

    def sql(self, text, database="queue"):
        """Its rows, each a list of strings."""
        out = self.run("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-d", database, input=text)
        return [line.split("|") for line in out.splitlines()]


class Member(Host):
    """One user's view of one host. With `system` its daemon serves every user."""

    def __init__(self, cluster, name, description, config, system, accounts, uid):
        lab = cluster.lab
        file = lab.fresh("machine")
        file.write_text(json.dumps(description))
        file.chmod(0o644)
        super().__init__(lab, file)
        self.name, self.system, self.build = name, system, lab.public_build()
        self.address = f"{NETWORK}.{len(cluster.hosts) + 2}"
        self.space = Space(lab, "--net", "--mount", "--uts")
        self.daemon = None
        passwd = lab.fresh("passwd")
        passwd.write_text("root:x:0:0::/root:/bin/sh\n" + "".join(
            f"{user}:x:{number}:{number}::/home:/bin/sh\n" for user, number in accounts.items()))
        passwd.chmod(0o644)
        cluster.hub.shell(f"ip link add to{self.space.pid} master hub up type veth"
                          f" peer name eth0 netns {self.space.pid}")
        self.space.shell(f"""
            hostname {name}
            ip link set lo up; ip address add {self.address}/24 dev eth0; ip link set eth0 up
            for folder in /home /var/tmp /dev/shm /run/lock; do
                [ ! -d $folder ] || mount -t tmpfs -o mode=1777 none $folder
            done
            mount --bind {passwd} /etc/passwd
            mkdir -m 755 /home/site; chown {uid or 0} /home/site""")
        self.uid, self.home = uid, pathlib.Path("/home")
        self.site = self.path("/home/site")
        self.configure(config or "")
        for gone in ("GPULOT_NODE", "GPULOT_HOME", "GPULOT_CLAIMS", "GPULOT_RUNTIME_DIR"):
            del self.env[gone]
        self.env.update({"PATH": f"{self.build}/bin:/usr/bin:/bin", "HOME": "/home",
                         "GPULOT_SYSTEM_DIR" if system else "GPULOT_HOME": "/home/site"})
        if system:
            state = self.json("daemon", "status")["state_folder"]
            lab.undo.append(lambda: remove_cgroups(state))
            self.start_daemon()

    def path(self, inside):
        """A path of this host's, as the test can reach it."""
        return pathlib.Path(f"/proc/{self.space.pid}/root{inside}")

    def configure(self, text):
        (self.site / "gpulot.yaml").write_text(text)

    def spawn(self, command, user=None, group=None, extra_groups=None, cwd=None, **options):
        become = [] if user is None else [f"--setuid={user}", f"--setgid={group}"]
        return subprocess.Popen([*self.space.enter, *become, f"--wdns={cwd}", *command], **options)

    def as_user(self, uid):
        view = copy.copy(self)
        view.uid = uid
        return view

    def on_our_network(self):
        """A view whose programs listen where the test can reach them. The daemon must be up."""
        view = copy.copy(self)
        view.space = copy.copy(self.space)
        view.space.enter = [word for word in self.space.enter if word != "--net"]
        return view

    def start_daemon(self):
        if self.system:
            with open(self.lab.path / f"{self.name}.log", "a") as log:
                self.as_user(None).start("--system", program="gpulotd", stdout=log, stderr=log)
        until(lambda: self.daemon_pid() or not (self.system or self.call("daemon", "start")))

    def processes(self, *words):
        """The lab's processes on this host, or those whose command line has these words."""
        found = []
        ours = os.readlink(f"/proc/{self.space.pid}/ns/uts")
        for pid in self.lab.processes():
            try:
                command = pathlib.Path(f"/proc/{pid}/cmdline").read_text().split("\0")
                if (os.readlink(f"/proc/{pid}/ns/uts") == ours and pid != self.space.pid
                        and set(words) <= set(command) and alive(pid)):
                    found.append(pid)
            except OSError:
                pass
        return found

    def power_off(self):
        def none_left():
            pids = self.processes()
            for signum in (signal.SIGSTOP, signal.SIGKILL):
                for pid in pids:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signum)
            return not pids
        until(none_left)

    def reboot(self):
        self.power_off()
        boot = self.lab.fresh("boot")
        boot.write_text(f"{uuid.uuid4()}\n")
        boot.chmod(0o644)
        self.space.shell(f"mount --bind {boot} /proc/sys/kernel/random/boot_id")
        self.start_daemon()

    def cut_off(self):
        chains = "".join(f"chain {hook} {{ type filter hook {hook} priority 0; policy drop; }}; "
                         for hook in ("input", "output"))
        self.space.shell(f"nft 'table inet cut {{ {chains}}}'")

    def reconnect(self):
        self.space.shell("nft delete table inet cut")

    def modes(self):
        return [gpu["compute_mode"] for gpu in self.json("gpus")["gpus"]]

    def await_node(self, name, state):
        until(lambda: self.nodes()[name]["state"] == state, f"{name} to be {state}")

    def nodes(self):
        return {node["host"]: node for node in self.json("nodes")["nodes"]}


class Cluster:
    def __init__(self, lab, settings=()):
        self.lab, self.hosts = lab, []
        self.hub = Space(lab, "--net", "--ipc")
        # Without an address of its own, a bridge takes a new one as hosts are added, and the others
        # cannot reach it until their ARP entries expire.
        self.hub.shell("ip link set lo up\n"
                       "ip link add hub up address 02:00:00:00:00:01 type bridge\n"
                       f"ip address add {NETWORK}.1/24 dev hub")
        self.postgres = Postgres(lab, self.hub, settings)
        quoted = PASSWORD.replace(" ", "%20").replace("/", "%2F")
        self.url = f"postgresql://lab:{quoted}@{NETWORK}.1/queue"

    def host(self, name, description=2, config=None, system=False, accounts=None, uid=None):
        """A host that has yet to join. `description` is a number of cards, the name of one of
        machines/, or a machine."""
        if isinstance(description, int):
            description = {**cards(description), "anyone_sets_modes": True}
            for gpu in description["gpus"]:
                gpu["uuid"] = f"{gpu['uuid'][:-4]}{len(self.hosts):04x}"
        elif isinstance(description, str):
            description = machine(description)
        self.hosts.append(Member(self, name, description, config, system, accounts or {}, uid))
        return self.hosts[-1]

    def join(self, name, *args, **options):
        host = self.host(name, *args, **options)
        if len(self.hosts) == 1:
            host.call("cluster", "init", self.url)
        host.call("cluster", "join", self.url)
        return host

    def name_hosts(self):
        """Lets each host find the others by name, and waits until all are up."""
        names = self.lab.fresh("hosts")
        names.write_text("127.0.0.1 localhost\n"
                         + "".join(f"{host.address} {host.name}\n" for host in self.hosts))
        names.chmod(0o644)
        for host in self.hosts:
            host.space.shell(f"mount --bind {names} /etc/hosts")
        self.await_all_up()

    def add_replica(self):
        """Call before any host joins, since the URL then names both servers."""
        replica = Postgres(self.lab, self.hub, self.postgres.settings, primary=self.postgres)
        self.url = self.url.replace("/queue", f",{NETWORK}.1:{replica.port}/queue")
        until(lambda: self.postgres.sql("SELECT state FROM pg_stat_replication") == [["streaming"]])
        return replica

    def scheduler(self):
        """The host that holds the lock and has raised the epoch, or None."""
        rows = self.postgres.sql(
            "SELECT leader FROM gpulot.cluster, pg_locks JOIN pg_stat_activity USING (pid)"
            " WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND granted"
            " AND application_name = 'gpulot head ' || leader")
        return next((host for host in self.hosts if [host.name] in rows), None)

    def await_all_up(self):
        def all_up():
            asked = self.hosts[0].call("nodes", "--json", status=None)
            return asked.returncode == 0 and all(
                node["state"] == "up" for node in json.loads(asked.stdout)["nodes"])
        until(all_up)
