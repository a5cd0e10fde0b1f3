"""A queue with a job of every kind in every state, and the checks that each one ends as it should.
"""
import copy
import json
import signal
import time

from harness import DEADLINE_S, ENDED, alive, until
from monitoring import process, set_card
from sites import BUSY_MODEL, SPARE_MODEL
from torque import Torque
from workloads import Gate, exclusive_use

# In every job's environment. It is not UTF-8.
WORD = {"WORD": "caf\udce9 $x"}
PBS_CARD = ["-l", f"nodes=1:gpus=1:{BUSY_MODEL}"]


def number(pbs_id):
    return pbs_id.partition(".")[0]


def gpus_of(host):
    return json.loads(host.file.read_text())["gpus"]


class Scenario:
    """Fills every card of the site but the spare ones. `running` and `waiting` have gates by name;
    each gate has its job's `id`, its owner's view as `user`, and a `client` if it is a `run`."""

    def __init__(self, site):
        self.site, self.lab, self.admin = site, site.lab, site.hosts[0]
        self.one, self.two = site.users[0][0], site.users[-1][1]
        self.locks = self.lab.fresh("locks")
        self.locks.mkdir()
        # The hosts' cards in turn, each with its host's number.
        self.free = [(n, gpu["uuid"]) for row in zip(*map(gpus_of, site.hosts))
                     for n, gpu in enumerate(row) if "T4" not in gpu["name"]]
        for uuid in (gpu["uuid"] for host in site.hosts for gpu in gpus_of(host)):
            (self.locks / uuid).touch()
            (self.locks / uuid).chmod(0o666)
        self.locks.chmod(0o777)
        self.running, self.waiting = {}, {}
        self.add_ended()
        self.add_running()
        self.add_waiting()

    def pbs(self, user):
        view = copy.copy(user)
        view.env = {**user.env, **WORD}
        return Torque(view)

    def jobs(self):
        return {job["id"]: job for job in self.admin.json("jobs", "--all")["jobs"]}

    def gate(self, user, before="", **options):
        """A job that notes a card held twice, its WORD, and each USR1."""
        note = 'echo "$(id -u) $WORD" > "$0.word"; trap \'echo >> "$0.usr1"\' USR1; echo before'
        gate = Gate(self.lab, f"{exclusive_use(self.locks)}\n{note}\n{before}", "echo after",
                    **options)
        gate.user, gate.code, gate.client = user, options.get("code", 0), None
        gate.path.touch()
        gate.path.chmod(0o666)
        return gate

    def submit(self, user, name, *flags, **options):
        gate = self.gate(user, **options)
        gate.id = user.submit("--name", name, *flags, *gate.command, env=WORD)
        return gate

    def run(self, user, name, *flags, **options):
        gate = self.gate(user, **options)
        gate.client = user.start("run", "--name", name, *flags, *gate.command, env=WORD)
        gate.id, = until(lambda: [id for id, job in self.jobs().items() if job["name"] == name])
        return gate

    def qsub(self, user, name, *flags, **options):
        gate = self.gate(user, **options)
        gate.output = self.lab.fresh("output")
        script, path = gate.command[-2:]
        gate.id = number(self.pbs(user).qsub("#!/bin/sh\n" + script.replace("$0", path), "-V", "-N",
                                             name, "-j", "oe", "-o", gate.output, *flags))
        return gate

    def take_card(self):
        """The users of a free card's host, and the flags that ask for that card."""
        host, uuid = self.free.pop(0)
        return *self.site.users[host], ("--pin", uuid)

    def add_ended(self):
        one, two = self.one, self.two
        one.call("run", "--name", "ran", "true")
        failed = two.submit("--share", "10G", "--where", "memory >= 16G",
                            "sh", "-c", "echo a; exit 3")
        cancelled = one.submit("sleep", "600")
        self.array = one.submit("--array", "1-3", "--priority", -2,
                                "printenv", "GPULOT_ARRAY_INDEX")
        self.sweep = two.submit("--each", "-", input="echo swept\nexit 4\n")
        one.submit("--name", "done", "--cpus", 1, "--ram", "1G", "echo", b"caf\xe9")
        one.submit("--time", "1s", "sleep", "600")
        self.pbs(two).qsub("exit 5", "-o", "/dev/null", "-e", "/dev/null", *PBS_CARD)
        one.await_state(cancelled, "running")
        one.call("cancel", cancelled)
        two.call("wait", failed, status=1)
        self.failed = two.json("retry", failed)["id"]
        until(lambda: not self.admin.json("jobs")["jobs"], "the first jobs to end")
        self.ended = self.jobs()
        assert {job["state"] for job in self.ended.values()} == ENDED - {"lost"}

    def add_running(self):
        running = self.running
        if len(self.site.hosts) > 1:
            running["wide"] = self.submit(self.one, "wide", "--nodes", 2, "--pin", 0).started(2)
            del self.free[:2]
        one, _, pin = self.take_card()
        running["background"] = self.submit(one, "background", *pin, "--time", "7d", code=7)
        _, two, pin = self.take_card()
        running["share"] = self.submit(two, "share", *pin, "--share", "6G")
        one, _, pin = self.take_card()
        running["doomed"] = self.submit(one, "doomed", *pin)
        _, two, pin = self.take_card()
        running["mode"] = self.submit(two, "mode", *pin, "--compute-mode", "exclusive_process")
        one, _, pin = self.take_card()
        running["stubborn"] = self.submit(one, "stubborn", *pin,
                                          before="trap 'touch \"$0.term\"' TERM")
        _, two, pin = self.take_card()
        self.nested = Gate(self.lab, code=9)
        nested = self.lab.fresh("nested")
        nested.write_text(self.nested.command[-2].replace("$0", str(self.nested.path)))
        running["foreground"] = self.run(two, "foreground", *pin, code=8, before=(
            f'(gpulot run sh {nested}; echo $? > "$0.nested") &'))
        one, _, pin = self.take_card()
        running["brief"] = self.submit(one, "brief", *pin, code=6)
        self.throttled = self.submit(self.two, "throttled", *self.take_card()[2], "--array", "1-4",
                                     "--max-running", 1)
        self.throttled.open(2)
        host, self.drained = self.free.pop()
        self.site.hosts[host].call("drain", "--reason", "noisy fan", self.drain_name(host))
        self.drained_host = host
        for gate in (*running.values(), self.nested):
            gate.started()
        self.throttled.started(3)
        running["pbs"] = self.qsub(self.two, "pbs", *PBS_CARD, code=10).started()

        stubborn, background = running["stubborn"], running["background"]
        stubborn.user.call("cancel", stubborn.id)
        until(stubborn.path.with_suffix(".term").exists, "TERM to arrive")
        set_card(self.admin, self.admin.indexes(background.uuids)[0],
                 processes=[process(background.pid, 5000)])
        until(lambda: self.admin.show(background.id)["peak_memory_mib"] == 5000, "a sample")
        until(lambda: all(job["peak_memory_mib"] is not None for job in self.jobs().values()
                          if job["state"] == "running" and job["name"] in (*running, "throttled")),
              "a sample of every job")

    def drain_name(self, host):
        host = self.site.hosts[host]
        index, = host.indexes([self.drained])
        return f"{host.name}:{index}" if len(self.site.hosts) > 1 else index

    def add_waiting(self):
        one, two, busy = self.one, self.two, ("--model", BUSY_MODEL)
        self.waiting.update(
            queued=self.submit(one, "queued", *busy, "--priority", -1),
            held=self.submit(two, "held", *busy),
            dependent=self.submit(one, "dependent", "--after", self.running["share"].id),
            deferred=self.qsub(one, "deferred", "-a", f"{time.gmtime().tm_year + 2}01010000"),
            pbs=self.qsub(two, "waiting-pbs", *PBS_CARD),
            client=self.run(two, "client", *busy, code=11))
        two.call("hold", self.waiting["held"].id)

    def end_brief_job(self):
        """For the moment between two daemons."""
        brief = self.running["brief"]
        brief.open()
        until(lambda: not alive(brief.pid), "the brief job to end")

    def check_undisturbed(self):
        for name, gate in self.running.items():
            assert len(gate.starts()) == (2 if name == "wide" else 1), name
            assert all(alive(pid) for pid, *_ in gate.starts()), name
        assert alive(self.nested.pid) and alive(self.throttled.pid)
        for user, _ in self.site.users:
            user.call("run", "--no-wait", "--priority", 9, "--model", BUSY_MODEL, "true", status=75)
        assert [name for name, gate in self.waiting.items() if gate.starts()] == []
        assert self.modes().count("exclusive_process") == 1

    def modes(self):
        return [gpu["compute_mode"]
                for host in self.site.hosts for gpu in host.json("gpus")["gpus"]]

    def check_new_work(self):
        """Each host submits to each, and runs a job itself, on the spare cards."""
        spare = ("--model", SPARE_MODEL)
        for user, _ in self.site.users:
            for host in self.site.hosts:
                uuid, highest = gpus_of(host)[-1]["uuid"], max(map(float, self.jobs()))
                job = user.submit("--pin", uuid, "printenv", "GPULOT_GPUS")
                assert int(job) > highest
                user.call("wait", job)
                assert user.call("logs", job).stdout == f"{uuid}\n"
            assert user.job_env(*spare)["GPULOT_GPUS"] == gpus_of(user)[-1]["uuid"]
            if len(self.site.hosts) > 1:
                user.call("wait", user.submit("--nodes", 2, *spare, "true"))
                output = self.lab.fresh("output")
                user.call("wait", number(self.pbs(user).qsub(
                    "pbsdsh -u hostname", "-l", f"nodes=2:gpus=1:{SPARE_MODEL}", "-o", output)))
                assert sorted(output.read_text().split()) == ["a", "b"]

    def check_end(self, gate, starts=1):
        """The job ran once, as its owner and with its environment, and its end and output came."""
        if gate.client:
            output = gate.client.communicate(timeout=DEADLINE_S)[0]
            assert gate.client.returncode == gate.code
        job = gate.user.await_state(gate.id, *ENDED)
        assert (job["state"], job["exit_code"]) == ("failed" if gate.code else "done", gate.code)
        if not gate.client:
            output = (gate.output.read_text() if hasattr(gate, "output")
                      else gate.user.call("logs", gate.id).stdout)
        assert output == "before\nafter\n", job["name"]
        assert len(gate.starts()) == starts, job["name"]
        assert gate.path.with_suffix(".word").read_bytes() == b"%d caf\xe9 $x\n" % gate.user.uid

    def finish(self):
        """Signals, cancels and ends the running jobs, and lets the waiting ones run."""
        running, waiting = dict(self.running), self.waiting
        foreground, pbs = running["foreground"], running["pbs"]
        foreground.client.send_signal(signal.SIGUSR1)
        self.pbs(pbs.user).call("qsig", "-s", "USR1", pbs.id)
        for gate in (foreground, pbs):
            until(gate.path.with_suffix(".usr1").exists, "USR1 to arrive")

        doomed, stubborn = running.pop("doomed"), running.pop("stubborn")
        doomed.user.call("cancel", doomed.id)
        stubborn.open()
        for gate in (doomed, stubborn):
            assert gate.user.await_state(gate.id, *ENDED)["state"] == "cancelled"
            assert not alive(gate.pid)

        self.nested.open()
        status = foreground.path.with_suffix(".nested")
        assert until(lambda: status.exists() and status.read_text()) == "9\n"
        assert not waiting["dependent"].starts()
        for gate in (*running.values(), self.throttled, *waiting.values()):
            gate.open(2)
        for name, gate in running.items():
            self.check_end(gate, 2 if name == "wide" else 1)
        self.two.call("wait", self.throttled.id)
        assert len(self.throttled.starts()) == 4

        held, deferred = waiting["held"], waiting["deferred"]
        assert not held.starts() and not deferred.starts()
        held.user.call("release", held.id)
        self.pbs(deferred.user).call("qalter", "-a", "200001010000", deferred.id)
        for gate in waiting.values():
            self.check_end(gate)
        assert not (self.locks / "clashes").exists()
        until(lambda: set(self.modes()) == {"default"}, "the mode to be restored")

        again = self.two.json("retry", self.failed)["id"]
        assert self.two.await_state(again, *ENDED)["exit_code"] == 3
        host = self.site.hosts[self.drained_host]
        host.call("run", "--no-wait", "--pin", self.drained, "true", status=75)
        host.call("resume", self.drain_name(self.drained_host))
        host.call("run", "--pin", self.drained, "true")
