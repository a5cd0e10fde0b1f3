"""Torque's commands, as one user of a simulated host runs them."""
import os
import pwd
import subprocess

from harness import until
from workloads import Gate

# A PBS job has a clean environment, and the lab must still find its processes and their reports.
MARKS = "TEST_LAB,ASAN_OPTIONS,UBSAN_OPTIONS"


def own_name():
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


class Torque:
    def __init__(self, host):
        self.host, self.lab, self.home = host, host.lab, host.home
        self.folder = host.call("pbs", "path").stdout.strip()
        host.env["PATH"] = f"{self.folder}:{host.env['PATH']}"

    def call(self, command, *args, **options):
        return self.host.call(*args, program=f"{self.folder}/{command}", **options)

    def merged(self, line, **options):
        """What a program gets that runs a shell line with both streams in one pipe."""
        return self.host.call("-o", "pipefail", "-c", line, program="/bin/bash",
                              stderr=subprocess.STDOUT, **options).stdout

    def attempt(self, script, *args, **options):
        return self.call("qsub", "-v", MARKS, *args, input=script, **options)

    def qsub(self, script, *args, **options):
        return self.attempt(script, *args, **options).stdout.strip()

    def refusal(self, script, *args):
        result = self.attempt(script, *args, status=1)
        assert result.stdout == ""
        return result.stderr

    def gate(self, *args, **options):
        """Submits a job that runs until its gate is opened."""
        gate = Gate(self.lab, **options)
        script, path = gate.command[-2:]
        gate.id = self.qsub("#!/bin/sh\n" + script.replace("$0", path), *args)
        return gate

    def attributes(self, job):
        lines = self.call("qstat", "-f", "-1", job).stdout.splitlines()
        return dict(line.strip().split(" = ", 1) for line in lines[1:] if line)

    def state(self, job):
        return self.attributes(job)["job_state"]

    def finish(self, job):
        """Waits for the end, and returns exit_status."""
        until(lambda: self.state(job) == "C", f"the end of {job}")
        return int(self.attributes(job)["exit_status"])

    def output(self, script, *args, **options):
        """Runs a script to a good end, and returns what it wrote to both streams."""
        path = self.lab.fresh("output")
        status = self.finish(self.qsub(script, "-j", "oe", "-o", path, *args, **options))
        assert status == 0, path.read_text()
        return path.read_text()

    def environment(self, *args, **options):
        out = self.output("env -0", *args, **options)
        return dict(item.split("=", 1) for item in out.split("\0") if item)
