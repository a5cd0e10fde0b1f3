"""Torque's commands, end to end."""
import json
import os
import pathlib
import pty
import re
import time

import pytest

from harness import alive, cards, machine, until
from system_daemon import Machine
from torque import MARKS, Torque, own_name
from workloads import read_until


@pytest.fixture
def pbs(lab):
    return Torque(lab.host(cards(2), config="kill_grace: 30s\n"))


def settable(description):
    return {**description, "anyone_sets_modes": True}


def modes(host):
    return [gpu["compute_mode"] for gpu in host.json("gpus")["gpus"]]


@pytest.mark.parametrize("spelling", [
    "-l procs=4,gpus=1:shared", "-l nodes=1:ppn=4:gpus=4:shared", "-l ncpus=4,gpus=4:default",
    "-l nodes=1:ppn=4,gpu_mode=shared -W x=GRES:gpu@4",
    "-l select=4:ncpus=1:ngpus=1 -l gpu_mode=SHARED",
])
def test_every_spelling_sets_the_mode_and_restores_it(lab, spelling):
    pbs = Torque(lab.host(settable(machine("left-exclusive-a"))))
    gate = pbs.gate(*spelling.split(), before="cat $PBS_GPUFILE $PBS_NODEFILE > files").started()
    assert modes(pbs.host) == ["default"] * 4
    assert sorted((pbs.home / "files").read_text().split()) == \
        ["box"] * 4 + [f"box-gpu{i}" for i in range(4)]
    gate.open()
    assert pbs.finish(gate.id) == 0
    assert modes(pbs.host) == ["exclusive_process"] * 4


def test_the_mode_is_left_alone_unless_the_job_or_the_site_names_one(lab):
    pbs = Torque(lab.host(settable(cards(3))))
    pbs.gate("-l", "gpus=1").started()
    assert modes(pbs.host) == ["default"] * 3
    assert "gets exclusive_process" in pbs.attempt(":", "-hl", "gpus=1:exclusive_thread").stderr
    pbs.gate("-l", "gpus=1:exclusive_thread").started()
    assert modes(pbs.host).count("exclusive_process") == 1
    (pbs.home / "gpulot.yaml").write_text("pbs: {gpu_mode: exclusive_process}\n")
    pbs.gate("-W", "x=GRES:gpu@1").started()
    assert modes(pbs.host).count("exclusive_process") == 2


def test_a_mode_that_cannot_be_set_is_refused(lab):
    pbs = Torque(lab.ordinary_host("left-exclusive-a"))
    assert "needs root" in pbs.refusal("true", "-l", "procs=4,gpus=1:shared")


def test_shared_jobs_join_a_card_only_when_none_is_free(lab):
    pbs = Torque(lab.host(cards(2), config="pbs: {shared_jobs_per_gpu: 2}\n"))
    assert "3 " in pbs.refusal("true", "-l", "procs=3,gpus=1:shared")
    first, second = (pbs.gate("-l", "gpus=1:shared").started() for _ in range(2))
    assert first.uuids != second.uuids
    both = pbs.gate("-l", "procs=2,gpus=1:shared").started()
    assert sorted(both.uuids) == sorted(first.uuids + second.uuids)
    assert pbs.call("pbsnodes").stdout.count("gpu_state=Shared") == 2
    fifth = pbs.gate("-l", "gpus=1:shared")
    assert pbs.state(fifth.id) == "Q"
    first.open()
    assert fifth.started().uuids == first.uuids


def test_variables_and_the_start_directory(pbs, lab):
    here = lab.fresh("work")
    here.mkdir()
    env = pbs.environment("-N", "train", "-q", "gpu", "-l", "nodes=1:ppn=3:gpus=1,walltime=10:30",
                          "-v", "KEPT,A=1,B='x,y'", cwd=here,
                          env={"KEPT": "a b", "DROPPED": "1", "TZ": "UTC"})
    expected = {
        "PBS_JOBID": "1.box", "PBS_JOBNAME": "train", "PBS_QUEUE": "gpu", "PBS_O_QUEUE": "gpu",
        "PBS_O_WORKDIR": str(here), "PBS_O_HOME": str(pbs.home), "PBS_O_HOST": "box",
        "PBS_O_PATH": pbs.host.env["PATH"], "PBS_O_TZ": "UTC", "PBS_SERVER": "box", "PBS_NP": "3",
        "PBS_NUM_NODES": "1", "PBS_NUM_PPN": "3", "PBS_WALLTIME": "630", "PBS_NODENUM": "0",
        "PBS_ENVIRONMENT": "PBS_BATCH", "PWD": str(pbs.home), "KEPT": "a b", "A": "1", "B": "x,y",
        "DROPPED": None, "PBS_ARRAYID": None,
    }
    assert {name: env.get(name) for name in expected} == expected
    assert not pathlib.Path(env["PBS_NODEFILE"]).parent.exists()

    env = pbs.environment("-V", "-d", here, env={"ALL": "1", "PBS_ARRAYID": "7",
                                                 "PATH": "/opt/tool:/usr/bin:/bin"})
    assert (env["ALL"], env["PWD"], env["PBS_O_INITDIR"]) == ("1", str(here), str(here))
    assert "PBS_ARRAYID" not in env and env["CUDA_VISIBLE_DEVICES"] == ""
    path = env["PATH"].split(":")
    assert path.index("/opt/tool") < path.index("/usr/bin")
    assert pbs.output('test -n "$PBS_GPUFILE" && test ! -e "$PBS_GPUFILE"') == ""


def test_the_profile_is_read_but_cannot_change_the_cards(pbs):
    (pbs.home / ".profile").write_text("export FROM_PROFILE=yes CUDA_VISIBLE_DEVICES=0,1\n")
    out = pbs.output("echo $FROM_PROFILE $CUDA_VISIBLE_DEVICES $(cat $PBS_GPUFILE)", "-S",
                     "/bin/sh", "-l", "gpus=1")
    assert "your profile changed CUDA_VISIBLE_DEVICES" in out
    assert re.search(r"^yes (\d) box-gpu\1$", out, re.M)


def test_a_lone_carriage_return_in_a_script_s_body_stays(pbs):
    script = pbs.home / "cr.sh"
    script.write_bytes(b'#PBS -S /bin/sh\r\nprintf "a\rb" | od -An -c >dump\r\n')
    assert pbs.finish(pbs.qsub(None, script)) == 0
    assert (pbs.home / "dump").read_text().split() == ["a", "\\r", "b"]


def test_a_script_is_copied_cleaned_and_run_by_its_interpreter(pbs):
    script = pbs.home / "my job.py"
    script.write_bytes(b"\xef\xbb\xbf#!/usr/bin/python3 -u\r\n#PBS -h -j oe\r\n"
                       b"import sys\r\nprint(sys.argv[1:], repr(sys.stdin.read()))\r\n")
    job = pbs.qsub(None, script, "-F", "'a b' $(id) ';x'")
    script.unlink()
    pbs.host.kill_daemon()
    assert pbs.state(job) == "H"
    pbs.call("qrls", job)
    assert pbs.finish(job) == 0
    assert (pbs.home / "my_job.py.o1").read_text() == "['a b', '$(id)', ';x'] ''\n"
    retry = pbs.host.call("retry", "1").stdout.strip()
    assert pbs.finish(retry) == 0 and (pbs.home / "my_job.py.o2").exists()


def test_output_files(pbs, lab):
    here = lab.fresh("work")
    (here / "logs").mkdir(parents=True)
    (here / "old").write_text("stale\n")
    script = "echo out; echo err >&2; mkdir -p $PBS_O_WORKDIR/late$PBS_JOBID"
    jobs = [pbs.qsub(script, *args.split(), cwd=here) for args in [
        "", "-N a -j oe -W umask=077", "-N b -j eo", "-N c -o logs -e box:logs/", "-N d -k oe",
        "-N e -o ${PBS_JOBNAME}.$PBS_JOBID -e old", "-j oe -o late7.box/x", "-j oe -o never/x"]]
    assert [pbs.finish(job) for job in jobs] == [0] * 8
    found = {str(path.relative_to(here)): path.read_text().split()
             for path in here.rglob("*") if path.is_file()}
    both = ["out", "err"]
    assert found == {"STDIN.o1": ["out"], "STDIN.e1": ["err"], "a.o2": both, "b.e3": both,
                     "logs/c.o4": ["out"], "logs/c.e4": ["err"], "e.6.box": ["out"], "old": ["err"],
                     "late7.box/x": both}
    assert (here / "a.o2").stat().st_mode & 0o777 == 0o600
    assert (pbs.home / "d.o5").read_text() == "out\n"
    assert re.search(r"never/x: No such file.*\nout\nerr\n", pbs.host.call("logs", "8").stdout)
    assert "line 1: cannot write in /no/such" in pbs.attempt("#PBS -ho /no/such/file\n:").stderr


def test_exit_statuses(pbs):
    scripts = [("exit 3",), ("exit 143",), ("kill -TERM $$",), ("kill -KILL $$",),
               ("exec sleep 600", "-l", "walltime=2"), ("#!/no/such/shell\n:",)]
    jobs = [pbs.qsub(*script) for script in scripts]
    running, held = pbs.gate().started(), pbs.qsub("true", "-h")
    deaf = pbs.gate("-K", "0", before="trap '' TERM").started()
    pbs.call("qdel", running.id, held, deaf.id)
    assert [pbs.finish(job) for job in [*jobs, running.id, held, deaf.id]] == \
        [3, 143, 271, 265, -11, 127, 271, 271, 265]
    assert "job killed: walltime" in (pbs.home / "STDIN.e5").read_text()
    assert not alive(running.pid) and not alive(deaf.pid)
    # The files of the job that was killed outright go when the next one starts.
    pbs.output("true")
    assert list(pbs.lab.path.glob("gpulot-*/pbs/*")) == []


def test_arrays(pbs):
    gate = pbs.gate("-N", "sweep", "-t", "1,5-7%2", "-j", "oe",
                    before="echo $PBS_JOBID $PBS_JOBNAME $PBS_ARRAYID").started(2)
    assert gate.id == "1[].box"

    def listed(*args):
        rows = [line.split() for line in pbs.call("qstat", *args).stdout.splitlines()[2:]]
        return [(row[0], row[4]) for row in rows]

    assert listed() == [("1[].box", "R")]
    pbs.call("qhold", "1[6]")
    pbs.call("qdel", "-t", "7", "1[]")
    assert listed("-t") == [("1[1].box", "R"), ("1[5].box", "R"), ("1[6].box", "H"),
                            ("1[7].box", "C")]
    pbs.call("qrls", "1")
    gate.open(3)
    assert pbs.finish(gate.id) == 271 and pbs.finish("1[6].box") == 0
    assert (pbs.home / "sweep.o1-5").read_text() == "1[5].box sweep-5 5\n"


def test_a_listing_of_many_pages_has_each_job_once(pbs):
    pbs.qsub("true", "-h", "-t", "1-1200")
    pbs.call("qdel", "1[]")
    pbs.qsub("true", "-h", "-t", "1-600")
    rows = [line.split() for line in pbs.call("qstat", "-t").stdout.splitlines()[2:]]
    assert [(row[0], row[4]) for row in rows] == \
        [(f"1[{i + 1}].box", "C") for i in range(1200)] + \
        [(f"2[{i + 1}].box", "H") for i in range(600)]


def test_dependencies(pbs):
    first = pbs.gate("-h", code=1)
    jobs = {kind: pbs.qsub("true", "-W", f"depend={kind}:{first.id}")
            for kind in ["after", "afterok", "afternotok", "afterany"]}
    assert {pbs.state(job) for job in jobs.values()} == {"H"}
    pbs.host.kill_daemon()
    pbs.call("qrls", first.id)
    assert pbs.finish(jobs["after"]) == 0
    assert pbs.finish(pbs.qsub("true", "-W", f"depend=after:{first.id}")) == 0
    assert [pbs.state(job) for job in [first.id, jobs["afterany"]]] == ["R", "H"]
    first.open()
    assert [pbs.finish(job) for job in jobs.values()] == [0, 271, 0, 0]

    array = pbs.gate("-t", "1-2%1").started()
    started = pbs.qsub("true", "-W", f"depend=afterstartarray:{array.id}")
    done = pbs.qsub("true", "-W", f"depend=afterokarray:{array.id},afterok:{jobs['after']}")
    assert pbs.state(started) == "H"
    array.open()
    assert pbs.finish(started) == 0 and pbs.state(done) == "H"
    array.open()
    assert pbs.finish(done) == 0
    assert "no job 99" in pbs.refusal("true", "-W", "depend=afterok:99.box")


def test_a_job_waits_for_its_time_through_a_restart(pbs):
    def date(ahead_s):
        return time.strftime("%Y%m%d%H%M.%S", time.gmtime(time.time() + ahead_s))

    job = pbs.qsub("date +%s > began", "-a", date(7200), env={"TZ": "UTC"})
    pbs.host.kill_daemon()
    assert pbs.state(job) == "W" and "may not start" in pbs.attributes(job)["comment"]
    earliest = int(time.time()) + 2
    pbs.call("qalter", "-a", date(2), job, env={"TZ": "UTC"})
    assert pbs.finish(job) == 0
    assert int((pbs.home / "began").read_text()) >= earliest


def test_qalter(pbs):
    running = pbs.gate("-l", "gpus=1").started()
    job = pbs.qsub("#PBS -l nodes=1:ppn=2:gpus=2 -j oe\necho $PBS_JOBNAME $PBS_NP $PBS_WALLTIME")
    pbs.call("qalter", "-N", "renamed", "-p", "5", "-l", "walltime=1:00", "-o", "moved", job)
    assert "only while it waits" in pbs.call("qalter", "-N", "x", running.id, status=1).stderr
    assert "itself" in pbs.call("qalter", "-W", f"depend=afterok:{job}", job, status=1).stderr
    assert "9 " in pbs.call("qalter", "-l", "nodes=1:gpus=9", job, status=1).stderr
    assert "cannot be altered" in pbs.call("qalter", "-v", "A=1", job, status=2).stderr
    pbs.host.kill_daemon()
    assert [pbs.attributes(job)[key] for key in ["job_state", "Priority"]] == ["Q", "5"]
    held = pbs.qsub("true", "-h")
    pbs.call("qalter", "-W", f"depend=afterok:{held}", "-l", "nodes=1:ppn=3:gpus=1", job)
    assert pbs.state(job) == "H"
    pbs.call("qrls", held)
    assert pbs.finish(job) == 0
    assert (pbs.home / "moved").read_text() == "renamed 3 60\n"


def test_qdel_refuses_members_that_are_named_twice(pbs):
    pbs.qsub("true", "-h", "-t", "1-5")
    assert "not both" in pbs.call("qdel", "-t", "1-3", "1[5]", status=1).stderr
    assert "not for 'all'" in pbs.call("qdel", "-t", "1-3", "all", status=1).stderr
    assert [job["state"] for job in pbs.host.json("jobs", "--all")["jobs"]] == ["held"] * 5


def test_qsig_reaches_the_script(pbs):
    gate = pbs.gate(before="trap 'echo > signalled' USR1").started()
    pbs.host.kill_daemon()
    pbs.call("qsig", "-s", "SIGUSR1", "1")
    until((pbs.home / "signalled").exists)
    assert "not running" in pbs.call("qsig", pbs.qsub("true", "-h"), status=1).stderr
    assert "not a signal" in pbs.call("qsig", "-s", "LOUD", "1", status=2).stderr
    pbs.call("qsig", gate.id)
    assert pbs.finish(gate.id) == 271


def test_qstat_tables(pbs):
    user = own_name()
    assert pbs.call("qstat").stdout == ""
    pbs.qsub("true", "-h", "-N", "a_rather_long_name_7", "-l", "nodes=1:ppn=2,mem=1gb,walltime=60")
    native = pbs.host.submit("--name", "two words\x1b", "--after", "1", "--", "true")
    lines = pbs.call("qstat").stdout.splitlines()
    assert lines[:3] == [
        "Job ID                    Name             User            Time Use S Queue",
        "------------------------- ---------------- --------------- -------- - -----",
        f"1.box                     ...r_long_name_7 {user:15}        0 H batch"]
    assert lines[3].split()[:2] == [f"{native}.box", "two_words\\x1b"]
    assert pbs.call("qstat", "-a").stdout.splitlines()[5].split() == \
        ["1.box", user, "batch", "...r_long_name_7", "--", "1", "2", "1gb", "00:01:00", "H", "--"]
    assert pbs.call("qstat", "-u", "no-such-user").stdout == pbs.call("qstat", "-r").stdout == ""
    assert pbs.call("qstat", "-Q").stdout.splitlines()[2].split()[:3] == ["batch", "0", "2"]
    result = pbs.call("qstat", "7.box", "1", "1.elsewhere", status=153)
    assert result.stderr.count("Unknown Job Id Error") == 2 and "1.box " in result.stdout
    pbs.call("qdel", "1.elsewhere", status=153)
    pbs.call("qalter", "-o", "/" + "long/" * 30 + "x", "1")
    wrapped = pbs.call("qstat", "-f", "1").stdout
    assert max(len(line.expandtabs()) for line in wrapped.splitlines()) <= 78
    assert wrapped.replace("\n\t", "") == pbs.call("qstat", "-f", "-1", "1").stdout
    pbs.call("qdel", "all")
    assert [line.split()[4] for line in pbs.call("qstat").stdout.splitlines()[2:]] == ["C", "C"]
    (pbs.home / "gpulot.yaml").write_text("pbs: {keep_completed: 0s}\n")
    until(lambda: pbs.call("qstat").stdout == "")
    assert pbs.state("1") == "C"


def test_queues_and_properties(lab):
    pbs = Torque(lab.host("two-models", config="""
pbs:
  server: lab.example.org
  default_queue: gpu
  properties: {box: [fat]}
  queues:
    cpu: {limits: {gpus: 0}}
    gpu: {defaults: {gpus: 1, walltime: '1:00:00'}, limits: {walltime: 2h}}
"""))
    big, small = (gpu["uuid"] for gpu in machine("two-models")["gpus"])
    env = pbs.environment("-l", "nodes=1:fat:rtx5000ada")
    assert [env[name] for name in ["GPULOT_GPUS", "PBS_WALLTIME", "PBS_QUEUE", "PBS_JOBID"]] == \
        [small, "3600", "gpu", "1.lab.example.org"]
    assert pbs.environment("-l", "nodes=box:gpus=1,feature=blackwell")["GPULOT_GPUS"] == big
    assert pbs.environment("-l", "nodes=box+box:ppn=2", "-q", "cpu")["PBS_NP"] == "3"
    assert "limit of queue cpu" in pbs.refusal("true", "-q", "cpu", "-l", "gpus=1")
    assert "the queues are cpu, gpu" in pbs.refusal("true", "-q", "other")
    assert "line 1: no node is named 'k40'" in pbs.refusal("#PBS -l nodes=1:k40\ntrue")
    assert "line 2: no node" in pbs.refusal("#PBS -l nodes=1:fat\n#PBS -l feature=thin\ntrue")
    assert "2 hosts" in pbs.refusal("true", "-l", "nodes=2")
    assert re.search(r"properties = fat,nvidia_rtx_pro_6000", pbs.call("pbsnodes", "-a").stdout)


def test_a_whole_node(pbs):
    alone = pbs.gate("-n").started()
    other = pbs.qsub("true")
    assert pbs.state(other) == "Q"
    assert "state = job-exclusive" in pbs.call("pbsnodes", "box").stdout
    alone.open()
    assert pbs.finish(other) == 0


def test_bad_input_is_refused_and_nothing_is_queued(pbs):
    for script, args, words in [
        ("", [], "empty"), ("a\0b", [], "NUL"), ("#a\rtrue\n", [], "carriage return"),
        ("#PBS -Z\ntrue", [], "line 1: unknown option"),
        ("true", ["-l", "nodes=1,procs=2"], "one -l"), ("true", ["-d", "absent"], "cannot start"),
        ("true", ["-l", "gpus=1:prohibited"], "prohibited"), ("", ["absent.pbs"], "No such file"),
        ("", ["a.pbs", "b"], "-F"), ("true", ["-S", "/no/shell"], "/no/shell"),
        ("true", ["-u", "somebody"], "runs as the user"),
    ]:
        result = pbs.attempt(script, *args, status=None)
        assert result.returncode in (1, 2) and words in result.stderr and not result.stdout
    assert pbs.host.json("jobs", "--all")["jobs"] == []
    assert pbs.qsub("#X -z\n#PBS -Z\ntrue", "-C", "#X") == ""


def test_bad_settings_stop_new_jobs_and_leave_the_rest_within_reach(pbs):
    job = pbs.qsub("true", "-h")
    (pbs.home / "gpulot.yaml").write_text("pbs:\n  queus: {}\n")
    assert "line 2: unknown key 'queus'" in pbs.refusal("true")
    assert "queus" in pbs.call("qdel", job).stderr
    assert pbs.state(job) == "C"


def test_pbsdsh(pbs):
    out = pbs.output("""
        pbsdsh sh -c 'echo all $PBS_VNODENUM' | sort
        pbsdsh -s -c 2 sh -c 'echo first $PBS_VNODENUM'
        pbsdsh -n 2 sh -c 'echo one $PBS_VNODENUM'; pbsdsh -u echo host
        pbsdsh -n 0 sh -c 'exit 4' 2>/dev/null; echo $?
        pbsdsh -n 3 true 2>/dev/null; echo $?""", "-l", "nodes=1:ppn=3")
    assert out.splitlines() == ["all 0", "all 1", "all 2", "first 0", "first 1", "one 2", "host",
                                "4", "1"]
    assert "not inside a job" in pbs.call("pbsdsh", "true", status=1).stderr


def test_a_job_submits_another_to_the_same_queue(pbs):
    inner = pbs.output(f"echo true | qsub -v {MARKS} -l gpus=2", "-l", "gpus=1").split()[-1]
    assert inner == "2.box" and pbs.finish(inner) == 0


def test_mail(pbs):
    mailer = pbs.home / "mailer"
    mailer.write_text(f'#!/bin/sh\n{{ echo "ARGS $*"; cat; }} >> {pbs.home}/mail\n')
    mailer.chmod(0o755)
    assert "no mail is sent" in pbs.attempt("true", "-h", "-m", "e").stderr
    (pbs.home / "gpulot.yaml").write_text(f"pbs: {{mail_command: [{mailer}, -i]}}\n")
    assert pbs.finish(pbs.qsub("exit 1")) == 1 and not (pbs.home / "mail").exists()
    job = pbs.qsub("exit 2", "-m", "be", "-M", "a@example.org,b", "-N", "$(x)")
    assert pbs.finish(job) == 2
    _, begun, ended = (pbs.home / "mail").read_text().split("ARGS -i a@example.org b\n")
    assert f"Subject: PBS JOB {job}\n" in begun and "Begun execution" in begun
    assert "Job Name:   $(x)\n" in ended and "Exit_status=2\n" in ended
    gate = pbs.gate().started()
    pbs.call("qdel", gate.id)
    pbs.finish(gate.id)
    assert (pbs.home / "mail").read_text().count("Aborted") == 1
    for address in ["-oQ/tmp", "a@b\nBcc: c@d", "|cat", "/tmp/file"]:
        assert "not a mail address" in pbs.refusal("true", "-M", address)


def test_an_interactive_job_has_the_terminal(pbs):
    busy = pbs.gate("-l", "gpus=2").started()
    ours, theirs = pty.openpty()
    pbs.lab.undo.append(lambda: os.close(ours))
    qsub = pbs.host.start("-c", f"{pbs.folder}/qsub", "-I", "-v", MARKS, "-l", "gpus=1",
                          program="/usr/bin/setsid", stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    read_until(ours, "qsub: waiting for job 2.box to start")
    assert pbs.state("2") == "Q"
    busy.open()
    read_until(ours, "qsub: job 2.box ready")
    os.write(ours, b"test -t 0 && echo $PBS_ENVIRONMENT:$(wc -l < $PBS_GPUFILE); exit 5\n")
    read_until(ours, "PBS_INTERACTIVE:1")
    read_until(ours, "job 2.box completed")
    assert qsub.wait() == 5 and pbs.finish("2") == 5
    assert pbs.attempt(None, "-I", "-x", "echo $PBS_JOBID in $PWD", cwd="/").stdout.endswith(
        f"3.box in {pbs.home}\n")


def test_pbsnodes(pbs):
    gate = pbs.gate("-l", "nodes=1:ppn=2:gpus=1").started()
    name, *lines = pbs.call("pbsnodes", "-a").stdout.splitlines()
    assert name == "box" and lines[-1] == "" and all(line[:5].isspace() for line in lines[:-1])
    node = dict(line.strip().split(" = ") for line in lines[:-1])
    assert [node[key] for key in ["state", "np", "gpus", "jobs"]] == \
        ["free", "32", "2", f"0/{gate.id},1/{gate.id}"]
    assert sorted(re.findall(r"gpu_mode=Default;gpu_state=(\w+)", node["gpu_status"])) == \
        ["Exclusive", "Unallocated"]
    (index,) = pbs.host.indexes(gate.uuids)
    assert pbs.attributes(gate.id)["exec_gpus"] == f"box-gpu/{index}"
    assert "<Node><name>box</name><state>free</state>" in pbs.call("pbsnodes", "-x").stdout
    assert pbs.call("pbsnodes", "-l").stdout == ""
    assert "Unknown node" in pbs.call("pbsnodes", "other", status=1).stderr


def test_a_node_that_is_offline_starts_nothing(pbs):
    pbs.call("pbsnodes", "-o", "-N", "new fans", "box")
    job = pbs.qsub("true")
    assert pbs.call("pbsnodes", "-l").stdout == f"{'box':20} offline\n"
    assert "note = new fans" in pbs.call("pbsnodes").stdout
    assert pbs.state(job) == "Q" and "new fans" in pbs.attributes(job)["comment"]
    pbs.call("pbsnodes", "-c", "box")
    assert pbs.finish(job) == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_users_of_the_systems_daemon_keep_to_their_own_jobs(lab):
    system = Machine(lab, "left-exclusive-a")
    root, one, two = (Torque(host) for host in (system.root, system.one, system.two))
    gate = one.gate("-l", "procs=4,gpus=1:shared", "-N", "own", before="id -un").started()
    assert modes(system.root) == ["default"] * 4
    result = one.attempt("true", "-h", "-K", "600", "-o", "secret", "-M", "secret")
    assert "longest allowed, 1s" in result.stderr
    held = result.stdout.strip()
    for command in [("qdel", gate.id), ("qsig", gate.id), ("qrls", held), ("qalter", "-p1", held)]:
        assert "belongs to daemon" in two.call(*command, status=1).stderr
    for form in ["-f", "-x", "-Fjson"]:
        assert "secret" not in two.call("qstat", form).stdout
        assert "secret" in one.call("qstat", form).stdout
    root.call("qalter", "-p", "1", held)
    assert json.loads(two.call("qstat", "-Fjson").stdout)["Jobs"][held]["Priority"] == 1
    gate.open()
    assert two.finish(gate.id) == 0
    output = one.home / "own.o1"
    assert output.read_text() == "daemon\n" and output.stat().st_uid == system.one.uid
    assert modes(system.root) == ["exclusive_process"] * 4


def test_qalter_refuses_a_cycle_of_dependencies(pbs):
    first = pbs.qsub("true", "-h")
    second = pbs.qsub("true", "-t", "1-2", "-W", f"depend=afterok:{first}")
    third = pbs.qsub("true", "-W", f"depend=afterany:{second.replace('[]', '[2]')}")
    for later in (second, third):
        said = pbs.call("qalter", "-W", f"depend=afterany:{later}", first, status=1).stderr
        assert "cannot wait for itself" in said
    pbs.call("qalter", "-W", f"depend=afterok:{first}", third)
    pbs.call("qrls", first)
    assert pbs.finish(third) == 0


def test_qalter_leaves_members_that_have_ended_as_they_were(pbs):
    array = pbs.qsub("true", "-h", "-t", "1-3", "-N", "first", "-l", "nodes=1:gpus=1")
    ended = {}
    for index, change in ((1, ["-N", "second", "-l", "nodes=1:gpus=2"]), (2, ["-p", "4"])):
        pbs.host.call("release", f"1.{index}")
        pbs.host.call("wait", f"1.{index}")
        ended[f"1.{index}"] = pbs.host.show(f"1.{index}")
        pbs.call("qalter", *change, array)
    pbs.host.kill_daemon()
    assert {job: pbs.host.show(job) for job in ended} == ended
    assert [(job["name"], job["priority"], "--gpus 2" in job["request"])
            for job in pbs.host.json("jobs", "--all")["jobs"]] == [
        ("first", 0, False), ("second", 0, True), ("second", 4, True)]
    assert pbs.host.show(pbs.host.call("retry", "1.1").stdout.strip())["name"] == "first"


@pytest.mark.parametrize("name", ["hidden-cards", "two-models"])
def test_a_job_can_have_every_card_of_an_irregular_host(lab, name):
    uuids = [gpu["uuid"] for gpu in machine(name)["gpus"]]
    pbs = Torque(lab.host(name))
    env = pbs.environment("-l", f"nodes=1:gpus={len(uuids)}")
    assert sorted(env["GPULOT_GPUS"].split(",")) == sorted(uuids)
    assert sorted(env["CUDA_VISIBLE_DEVICES"].split(",")) == list(map(str, range(len(uuids))))
