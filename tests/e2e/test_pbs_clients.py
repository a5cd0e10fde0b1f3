"""The commands that workflow tools run, and how they parse the answers. Each reads standard output
and standard error from one pipe. The tools themselves are not run here."""
import json
import re
import xml.etree.ElementTree as ElementTree

import pytest

from harness import cards
from torque import MARKS, Torque, own_name


@pytest.fixture
def pbs(lab):
    return Torque(lab.host(cards(2)))


def write(pbs, name, directives, body):
    lines = "".join(f"#PBS {directive}\n" for directive in [*directives, f"-v {MARKS}"])
    (pbs.home / name).write_text(f"#!/bin/bash\n{lines}{body}\n")


def nextflow_states(text):
    states = {}
    for line in text.splitlines():
        if line.startswith("Job Id:"):
            job = line[len("Job Id:"):].strip()
        elif "job_state =" in line:
            states[job] = line.split("=")[1].strip()
    return states


@pytest.mark.parametrize("resources, poll", [
    (["-l nodes=1:ppn=2", "-l mem=8gb"], "qstat -f -1 long"),
    (["-l nodes=1:ppn=2", "-l mem=8gb"], "qstat -f -1"),
    (["-l select=1:ncpus=2:mem=8192mb"], "qstat -f long"),
    (["-l select=1:ncpus=2:mem=8192mb"],
     "qstat -f $(qstat -B | grep -E -v '(^Server|^---)' | awk -v ORS=' ' '{print \"@\"$1}')"),
])
def test_nextflow(pbs, resources, poll):
    poll += " | { grep -E '(Job Id:|job_state =)' || true; }"
    assert nextflow_states(pbs.merged(poll)) == {}
    jobs = []
    for body in ["echo done", "exec sleep 600"]:
        write(pbs, ".command.run", ["-N nf-align_1", f"-o {pbs.home}/{len(jobs)}.log", "-j oe",
                                    "-q long", *resources, "-l walltime=01:00:00"], body)
        jobs.append(pbs.merged("qsub -N nf-align_1 .command.run").strip())
    assert jobs == ["1.box", "2.box"]
    pbs.finish(jobs[0])
    pbs.host.await_state("2", "running")
    assert nextflow_states(pbs.merged(poll)) == {"1.box": "C", "2.box": "R"}
    assert (pbs.home / "0.log").read_text() == "done\n"
    assert pbs.merged("qdel 2.box") == ""
    assert pbs.finish("2.box") == 271


def test_snakemake(pbs):
    def submit(body, more=""):
        write(pbs, "snakejob.a<&>\"'\uffff.sh", [], body)
        return pbs.merged(f'qsub {more} -l "nodes=1:ppn=2,mem=1000mb,walltime=600" snake*').strip()

    def status(job):
        document = ElementTree.fromstring(pbs.merged(f"qstat -f -x {job}"))
        assert document.findtext("Job/Job_Id") == job
        assert document.findtext("Job/Job_Name").startswith("snakejob.a<&>\"'")
        assert document.findtext("Job/Resource_List/walltime") == "00:10:00"
        if document.findtext(".//job_state") != "C":
            return "running"
        return "success" if document.findtext(".//exit_status") == "0" else "failed"

    first = submit("true", "-h")
    second = submit("false", f"-W depend=afterok:{first}")
    third = submit("true", f"-W depend=afterok:{first}:{second}")
    assert [status(job) for job in (first, second, third)] == ["running"] * 3
    pbs.call("qrls", first)
    pbs.finish(third)
    assert [status(job) for job in (first, second, third)] == ["success", "failed", "failed"]
    assert "Unknown Job Id" in pbs.merged("qstat -f -x 99.box", status=153)


@pytest.mark.parametrize("resources", [
    ["-l nodes=1:ppn=2:gpus=1:mem=1073741824"],
    ["-l select=1:ncpus=2:mpiprocs=2:ngpus=1", "-l place=scatter:shared"],
])
def test_psij(pbs, resources):
    jobs = []
    for body in ["true", "exit 3", "exec sleep 600"]:
        write(pbs, "job", ['-N="a.name"', "-V", "-e /dev/null", "-o /dev/null", *resources,
                           "-l walltime=0:10:00"], body)
        jobs.append(pbs.merged("qsub job").split()[-1])

    def poll():
        report = json.loads(pbs.merged(f"qstat -f -F json -x {' '.join(jobs)}"))["Jobs"]
        assert {job["Job_Name"] for job in report.values()} == {"a.name"}
        return [(report[job]["job_state"], report[job].get("Exit_status")) for job in jobs], report

    assert [pbs.finish(job) for job in jobs[:2]] == [0, 3]
    pbs.host.await_state("3", "running")
    assert poll()[0] == [("F", 0), ("F", 3), ("R", None)]
    listing = pbs.merged(f"qstat -u {own_name()}").splitlines()[2:]
    assert [word for word in (line.split()[0] for line in listing) if re.match(r"\d", word)] == jobs
    pbs.merged(f"qdel {jobs[2]}")
    pbs.finish(jobs[2])
    states, report = poll()
    assert states[2] == ("F", 265) and "cancelled" in report[jobs[2]]["comment"]


def test_ipyparallel_addresses_an_array_by_its_number(pbs):
    gate = pbs.gate("-V", "-t", "1-2", "-j", "oe", "-o", "engines.log").started(2)
    number = re.search(r"\d+", gate.id).group()
    assert pbs.merged(f"qsig -s 9 {number}") == ""
    assert [pbs.finish(f"{number}[{member}]") for member in (1, 2)] == [265, 265]
