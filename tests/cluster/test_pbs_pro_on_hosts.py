"""PBS Pro's resources and commands, on a cluster."""
import json

import pytest

from harness import cards
from torque import Torque

COUNTS = "pbsdsh -u sh -c 'echo $(hostname) $PBS_NCPUS $PBS_NGPUS $CUDA_VISIBLE_DEVICES' | sort"


def two_hosts(cluster, **options):
    """On the first of two hosts, each of 32 CPUs, 256 GiB and four cards."""
    hosts = []
    for name in "ab":
        description = cards(4)
        for gpu in description["gpus"]:
            gpu["uuid"] = gpu["uuid"][:-1] + name
        hosts.append(cluster.join(name, description, **options))
    cluster.await_all_up()
    return Torque(hosts[0])


@pytest.fixture
def pbs(cluster):
    return two_hosts(cluster)


def request_of(pbs, job):
    return pbs.host.show(job.split(".")[0])["request"]


def test_totals_that_no_host_holds_are_divided(pbs):
    script = "#PBS -l ncpus=48,ngpus=8,mem=380gb\n"
    assert "line 1: no one host holds this job, so it is divided among 2" in \
        pbs.attempt(script + "true", "-h").stderr
    assert pbs.output(script + f"sort $PBS_NODEFILE | uniq -c | xargs; {COUNTS}").splitlines() == [
        "24 a 24 b", "a 48 8 0,1,2,3", "b 48 8 0,1,2,3"]
    assert pbs.output("sort $PBS_NODEFILE | uniq -c | xargs; wc -l < $PBS_GPUFILE",
                      "-l", "ncpus=5,ngpus=5").splitlines() == ["3 a 2 b", "5"]
    for resources in ["ncpus=48,ngpus=9", "ncpus=65", "ncpus=48,place=pack", "ncpus=48,ngpus=128",
                      "select=1:ncpus=48", "ncpus=48,host=a"]:
        assert "divided" not in pbs.refusal("true", "-l", resources)


def test_totals_that_one_host_holds_are_left_alone(pbs):
    result = pbs.attempt("ssh far true", "-h", "-l", "ncpus=12,ngpus=2,mem=10gb")
    assert "warning" not in result.stderr
    job = result.stdout.strip()
    alone = request_of(pbs, job)
    assert alone == request_of(pbs, pbs.qsub("true", "-hl", "select=1:ncpus=12:ngpus=2:mem=10gb"))
    assert "Resource_List.nodect" not in pbs.attributes(job)
    assert "divided among 2" in pbs.call("qalter", "-l", "ngpus=6", job).stderr
    assert pbs.attributes(job)["Resource_List.nodect"] == "2"
    pbs.call("qalter", "-l", "ngpus=2", job)
    assert request_of(pbs, job) == alone


def test_each_host_has_its_own_chunk_s_numbers(pbs):
    out = pbs.output("for host in a b; do\n"
                     "  pbs_tmrsh $host 'echo $(hostname) $PBS_NCPUS $PBS_NGPUS $OMP_NUM_THREADS'\n"
                     "done", "-l", "select=1:ncpus=2:ngpus=1:host=a+1:ncpus=5:ngpus=3:host=b")
    assert out.splitlines() == ["a 2 1 2", "b 5 3 5"]


def test_a_blocking_job_qrerun_and_pbsnodes_reach_another_host(cluster):
    pbs = two_hosts(cluster, config="pbs: {dialect: pro}\n")
    pbs.qsub("exit 6", "-W", "block=true", "-l", "select=1:host=b", status=6)
    gate = pbs.gate("-J", "1-2%1", "-l", "select=1:ncpus=2:ngpus=3:host=b").started()
    nodes = json.loads(pbs.call("pbsnodes", "-aF", "json").stdout)["nodes"]
    assert [node["resources_assigned"]["ngpus"] for node in nodes.values()] == [0, 3]
    assert pbs.state(gate.id) == "B"
    pbs.call("qrerun", gate.id)
    gate.started(2)
    pbs.call("qalter", "-W", "max_run_subjobs=2", gate.id)
    assert pbs.attributes(gate.id)["max_run_subjobs"] == "2"
