"""gpulot-nomad under a real Nomad agent, with real jobs. Only the cards are simulated.

Each test shows several things, since a new agent often waits 15 to 30 s to retry its registration.
"""
import json
import os
import pathlib
import re
import shlex
import shutil
import signal
import subprocess

import pytest

from harness import DEADLINE_S, ROOT, alive, cards, machine, until

RIG = ROOT / "tests" / "rigs" / "nomad.sh"
BIG, SMALL = machine("two-models")["gpus"]

JOB = """
job "%(name)s" {
  type = "batch"
  group "group" {
    restart {
      attempts = 0
    }
    reschedule {
      attempts = 0
    }
    task "task" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "env >%(file)s.new; mv %(file)s.new %(file)s; exec sleep infinity"]
      }
      resources {
        cpu    = 10
        memory = 16
        device "%(device)s" {
          count = %(count)d
          %(constraints)s
        }
      }
    }
  }
}
"""


def constraint(attribute, operator, value):
    return f"""
          constraint {{
            attribute = "${{device.{attribute}}}"
            operator  = "{operator}"
            value     = "{value}"
          }}"""


def among(id_list):
    return constraint("ids", "set_contains", f"${{device.attr.{id_list}}}")


class Agent:
    """Nomad, started only through the rig: by itself it would probe the clouds' addresses."""

    def __init__(self, host, config=""):
        self.host, self.lab = host, host.lab
        self.folder, self.plugins = self.lab.fresh("nomad"), self.lab.fresh("plugins")
        self.plugins.mkdir(0o755)
        # The rig clears the environment, and runs the agent as nobody.
        env = {name: value for name, value in host.env.items()
               if name not in ("HOME", "GPULOT_HOME")}
        if (host.home / "gpulot.yaml").exists():
            host.home.chmod(0o777)
            env["GPULOT_HOME"] = host.home
        words = [f"{name}={value}" for name, value in env.items()]
        self.program = self.lab.public_build() / "bin" / "gpulot-nomad"
        wrapper = self.plugins / "gpulot-nomad"
        wrapper.write_text(f"#!/bin/sh\nexec env {shlex.join(words)} {self.program}\n")
        wrapper.chmod(0o755)
        self.hcl = self.lab.fresh("plugin")
        self.hcl.write_text(f'plugin "gpulot-nomad" {{\n  config {{\n{config}\n  }}\n}}\n')

    def start(self):
        peers = os.environ.get("GPULOT_PEERS")
        assert peers, "GPULOT_PEERS must name an environment of scripts/packages/conda.txt"
        nomad = self.lab.fresh("nomad-program")
        try:
            os.link(f"{peers}/bin/nomad", nomad)
        except OSError:
            shutil.copy(f"{peers}/bin/nomad", nomad)
        self.lab.undo.append(lambda: subprocess.run([RIG, "down", self.folder], check=True))
        env = {**os.environ, "NOMAD_BIN": str(nomad), "PLUGIN_HCL": str(self.hcl)}
        return subprocess.run([RIG, "up", self.folder, self.plugins], env=env, umask=0o022,
                              stderr=subprocess.PIPE, text=True)

    def log(self):
        return (self.folder / "agent.log").read_text()

    def nomad(self, *args, input=""):
        done = subprocess.run([RIG, "run", self.folder, "nomad", *args], input=input,
                              capture_output=True, text=True, timeout=DEADLINE_S)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def ask(self, *args):
        return json.loads(self.nomad(*args))

    def devices(self):
        """{"nvidia/gpu/NAME": group}, as the scheduler sees them."""
        found = self.ask("node", "status", "-self", "-json")["NodeResources"]["Devices"] or []
        return {f"{group['Vendor']}/{group['Type']}/{group['Name']}": group for group in found}

    def sick(self):
        return {card["ID"]: card["HealthDescription"] for group in self.devices().values()
                for card in group["Instances"] if not card["Healthy"]}

    def plugin_pid(self):
        """Not that of the probe, which is the same program with arguments."""
        for pid in self.lab.processes():
            try:
                if pathlib.Path(f"/proc/{pid}/cmdline").read_text() == f"{self.program}\0":
                    return pid
            except OSError:
                pass
        return None

    def job(self, device, count=1, constraints=""):
        return Job(self, device, count, constraints)


class Job:
    """A task that records its environment, and runs until it is stopped."""

    def __init__(self, agent, device, count, constraints):
        self.agent, self.file = agent, agent.lab.fresh("job")
        agent.nomad("job", "run", "-detach", "-", input=JOB % {
            "name": self.file.name, "file": self.file, "device": device, "count": count,
            "constraints": constraints})

    def env(self):
        until(self.file.exists, f"{self.file.name} to start")
        return dict(line.partition("=")[::2] for line in self.file.read_text().splitlines())

    def cards(self):
        return sorted(self.env()["NVIDIA_VISIBLE_DEVICES"].split(","))

    def get(self, what):
        return self.agent.ask("operator", "api", "-X", "GET", f"/v1/job/{self.file.name}/{what}")

    def assert_waits(self):
        until(lambda: any(run["Status"] == "blocked" for run in self.get("evaluations")))
        assert not self.get("allocations")

    def task(self):
        (allocation,) = until(lambda: self.get("allocations"))
        return (allocation["TaskStates"] or {}).get("task", {})

    def stop(self):
        self.agent.nomad("job", "stop", "-detach", self.file.name)


@pytest.fixture
def start(lab):
    def start(description, config="", settings=None):
        agent = Agent(lab.host(description, config=settings), config)
        started = agent.start()
        assert started.returncode == 0, started.stderr
        return agent
    return start


def test_unlike_cards_are_pooled_and_can_still_be_chosen(start):
    agent = start("two-models", "publish_id_lists = true")
    both = agent.job("nvidia/gpu", 2, constraint("attr.compute_capability", ">=", "8.9") +
                     constraint("attr.memory", ">=", "32 GB"))
    assert both.cards() == sorted([BIG["uuid"], SMALL["uuid"]])
    second = agent.job("nvidia/gpu", 2)
    second.assert_waits()
    both.stop()
    assert second.cards() == both.cards()
    second.stop()

    assert agent.job("nvidia/gpu", 1, among("ids_memory_80gib")).cards() == [BIG["uuid"]]
    agent.job("nvidia/gpu", 1, among("ids_memory_48gib")).assert_waits()
    # True of the big card only, so not of the pool.
    agent.job("nvidia/gpu", 1, constraint("attr.compute_capability", ">=", "9")).assert_waits()
    small = agent.job("nvidia/gpu", 1, among("ids_model_nvidia_rtx_5000_ada_generation"))
    assert small.cards() == [SMALL["uuid"]]


def test_a_group_per_model_with_nvidias_config_keys(start):
    description = machine("two-models")
    description["gpus"] += cards(1, SMALL["name"])["gpus"]
    description["gpus"][0].update(temperature_c=57, memory_used_mib=1234, power_mw=81000,
                                  power_limit_mw=300000)
    agent = start(description, f"""
        grouping           = "model"
        enabled            = true
        fingerprint_period = "1m"
        ignored_gpu_ids    = ["{description['gpus'][2]['uuid']}"]""")
    agent.job("nvidia/gpu", 2).assert_waits()
    assert agent.job(f"nvidia/gpu/{SMALL['name']}").cards() == [SMALL["uuid"]]
    assert agent.job("gpu", 1, constraint("attr.memory", ">", "64 GiB")).cards() == [BIG["uuid"]]
    (card,) = agent.devices()[f"nvidia/gpu/{BIG['name']}"]["Instances"]
    assert card["Locality"]["PciBusID"] == BIG["pci_bus_id"]

    def shows(flag, *lines):
        status = agent.nomad("node", "status", "-self", flag)
        return all(re.search(line, status) for line in lines)

    until(lambda: shows("-verbose", rf"{BIG['uuid']}\] +1234 / 97887 MiB", r"memory += 97887 MiB",
                        r"power += 300 W", r"compute_capability += 8\.9\n",
                        r"driver_version += 580\.65\.06"))
    assert shows("-stats", r"Temperature += 57 C", r"Power usage += 81 / 300 W",
                 r"ECC L1 errors += N/A")


def test_hidden_cards_a_lost_one_and_a_killed_plugin(start):
    agent = start("hidden-cards")
    uuids = [gpu["uuid"] for gpu in machine("hidden-cards")["gpus"]]
    jobs = [agent.job("nvidia/gpu/NVIDIA GeForce RTX 2080 Ti") for _ in uuids]
    holders = {job.cards()[0]: job for job in jobs}
    assert sorted(holders) == sorted(uuids)

    agent.host.edit(lambda description: description["gpus"][1].update(fault="lost"))
    reasons = until(agent.sick)
    assert list(reasons) == [uuids[1]] and "lost" in reasons[uuids[1]]
    holders.pop(uuids[1]).stop()
    waiting = agent.job("nvidia/gpu")
    waiting.assert_waits()

    # The new plugin has never seen the lost card.
    killed = agent.plugin_pid()
    os.kill(killed, signal.SIGKILL)
    # The agent is not root, so its persistent claims bind only other users who are not.
    neighbour = agent.lab.ordinary_host(agent.host.file)
    refused = neighbour.call("run", "--no-wait", "--", "true", status=75)
    assert "claimed by gpulot-nomad" in refused.stderr
    until(lambda: agent.log().count(f"{uuids[1]} is unhealthy") >= 2 and not alive(killed))
    waiting.assert_waits()

    agent.host.edit(lambda description: description["gpus"][1].pop("fault"))
    assert waiting.cards() == [uuids[1]]
    agent.job("nvidia/gpu").assert_waits()
    assert [(job.task()["State"], job.task()["Restarts"]) for job in holders.values()] == [
        ("running", 0)] * 2


def test_no_driver_at_first_then_two_cards_of_two_shares(start):
    uuids = [gpu["uuid"] for gpu in cards(2)["gpus"]]
    agent = start({**cards(2), "fault": "no_driver"},
                  f"shared_gpu_ids = {json.dumps(uuids)}\nshares_per_gpu = 2",
                  settings="shares: {enforce: cap}")
    until(lambda: re.search(r"\[WARN\].*no card can be used: driver absent", agent.log()))
    assert agent.devices() == {}
    pid = agent.plugin_pid()
    agent.host.edit(lambda description: description.pop("fault"))
    assert list(until(agent.devices)) == ["nvidia/gpu-share/NVIDIA RTX A5000"]
    assert pid and agent.plugin_pid() == pid

    agent.job("nvidia/gpu").assert_waits()
    agent.job("gpu").assert_waits()

    # Three shares of two cards cannot be three cards, whichever Nomad picks.
    greedy = agent.job("nvidia/gpu-share", 3)
    until(lambda: greedy.task().get("State") == "dead")
    assert "are not two cards" in json.dumps(greedy.task()["Events"])
    assert not greedy.file.exists()

    jobs = [agent.job("nvidia/gpu-share") for _ in range(4)]
    assert sorted(job.cards()[0] for job in jobs) == sorted(uuids * 2)
    assert {(job.env()["GPULOT_SHARE_MIB"], job.env()["GPULOT_SHARE_FRACTION"])
            for job in jobs} == {("12282", "0.5")}
    assert len({job.env()["GPULOT_CAP"] for job in jobs}) == 4
    assert jobs[0].env()["LD_PRELOAD"] == str(agent.lab.public_build() / "lib" / "libgpulot-cap.so")
    agent.job("nvidia/gpu-share").assert_waits()


def test_a_bad_config_stops_the_agent_with_the_cause(lab):
    agent = Agent(lab.host("two-models"), 'grouping = "best"')
    assert agent.start().returncode != 0
    assert "grouping: 'best' is not pooled or model" in agent.log()
