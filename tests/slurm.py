"""gpulot's Slurm commands, as one user of a simulated host runs them."""
from harness import ENDED, cards, until
from workloads import Gate


def node(name, count=4, **keys):
    """A machine whose cards' UUIDs end with its one-letter name."""
    description = {**cards(count), **keys}
    for gpu in description["gpus"]:
        gpu["uuid"] = gpu["uuid"][:-1] + name
    return description


class Slurm:
    def __init__(self, host):
        self.host, self.lab, self.home = host, host.lab, host.home
        self.folder = host.call("slurm", "path").stdout.strip()
        host.env["PATH"] = f"{self.folder}:{host.env['PATH']}"

    def start(self, command, *args, **options):
        return self.host.start(*args, program=f"{self.folder}/{command}", **options)

    def call(self, command, *args, **options):
        return self.host.call(*args, program=f"{self.folder}/{command}", **options)

    def out(self, command, *args, **options):
        return self.call(command, *args, **options).stdout.strip()

    def attempt(self, script, *args, **options):
        return self.call("sbatch", "--parsable", *args, input=f"#!/bin/bash\n{script}\n", **options)

    def sbatch(self, script, *args, **options):
        return self.attempt(script, *args, **options).stdout.strip()

    def gate(self, *args, through="", **options):
        """Submits a job that runs until its gate is opened, perhaps `through` a launcher."""
        gate = Gate(self.lab, **options)
        text, path = gate.command[-2:]
        program = self.lab.fresh("program")
        program.write_text(text.replace("$0", path))
        program.chmod(0o644)
        gate.id = self.sbatch(f"{through or 'exec'} sh {program}", "-o", f"{path}.out", *args)
        return gate

    def field(self, job, name):
        return self.out("squeue", "-h", "-t", "all", "-j", job, "-O", f"{name}:200")

    def finish(self, job):
        """Waits for the end, and returns the job's report."""
        until(lambda: self.host.state(job) in ENDED, f"the end of {job}")
        return self.host.show(job)

    def output(self, script, *args, **options):
        """Runs a script to a good end, and returns what it wrote to both streams."""
        path = self.lab.fresh("output")
        report = self.finish(self.sbatch(script, "-o", path, *args, **options))
        assert report["state"] == "done", path.read_text()
        return path.read_text()
