"""PBS Pro's resources, variables and commands, end to end."""
import json
import pathlib
import re
import subprocess
import time

import pytest

from harness import alive, cards, until
from torque import MARKS, Torque, own_name

PRO = "pbs: {dialect: pro}\n"


@pytest.fixture
def pbs(lab):
    return Torque(lab.host(cards(2)))


@pytest.fixture
def pro(lab):
    return Torque(lab.host(cards(2), config=PRO))


def rows(pbs, *args):
    """The id and the state of each job that qstat lists."""
    lines = pbs.call("qstat", *args).stdout.splitlines()
    column = 9 if lines and not lines[0] else 4
    return [(line.split()[0], line.split()[column]) for line in lines if line[:1].isdigit()]


def records(pbs, *args):
    return json.loads(pbs.call("qstat", "-f", "-F", "json", *args).stdout)["Jobs"]


def await_end(pbs, job):
    pbs.host.call("wait", re.match(r"\d+", job)[0], status=None)


def warnings_of(pbs, script):
    """Those of `gpulot pbs check`, which qsub must give too."""
    path = pbs.lab.fresh("script")
    path.write_text(script)
    (report,) = pbs.host.json("pbs", "check", path)["scripts"]
    said = pbs.attempt(None, "-h", path).stderr
    assert re.findall(r"^qsub: warning: (.*)", said, re.M) == report["warnings"]
    return "\n".join(report["warnings"])


@pytest.mark.parametrize("directive", ["-q gpu", "-l select=1:system=sophia"])
def test_a_script_that_leaves_the_cards_to_its_site_is_warned(pbs, directive):
    said = warnings_of(pbs, f"#!/bin/sh\n#PBS {directive}\ntrue\n")
    assert re.search(r"^line 2: .* suggests a GPU, .* -l ngpus=1 asks", said, re.M)
    for resource in ["ngpus=0", "gpus=0", "ngpus=1"]:
        assert "suggests" not in warnings_of(pbs, f"#PBS {directive} -l {resource}\ntrue\n")


def test_a_chunk_may_decline_cards(pbs):
    assert warnings_of(pbs, "#PBS -q gpu -l select=1:ncpus=2:ngpus=0\nnvidia-smi\n") == ""


def test_variables_that_the_job_will_not_get_are_named(pbs):
    said = warnings_of(pbs, "cd $SCRATCH\necho $PBS_ARRAY_INDEX\nrm -rf $RESULTS/*\n")
    assert re.findall(r"line (\d): this job does not get \$(\w+)", said) == [
        ("1", "SCRATCH"), ("2", "PBS_ARRAY_INDEX"), ("3", "RESULTS")]
    assert "rm would" in said
    assert warnings_of(pbs, "#PBS -J 1-2 -l ngpus=1 -v SCRATCH=/x\ncd $SCRATCH\n"
                            "echo $PBS_ARRAY_ID $PBS_NCPUS $PBS_NGPUS $PBS_JOBDIR $PBS_O_SYSTEM\n"
                            "rm -rf $SCRATCHDIR/* $PBS_JOBFS/* $TMPDIR/*\n") == ""


@pytest.mark.parametrize("line", ["/no/such/shell", "/usr/bin/env no-such-python"])
def test_a_missing_interpreter_is_named(pbs, line):
    assert re.match(r"line 1: the script cannot start: its interpreter \S*no.such",
                    warnings_of(pbs, f"#!{line}\ntrue\n"))


@pytest.mark.parametrize("resources", ["select=1:scratch_local=10gb", "jobfs=10GB", "ncpus=1"])
def test_a_script_may_empty_its_scratch_folder(pbs, resources):
    said = warnings_of(pbs, f"#PBS -l {resources}\nrm -rf $SCRATCHDIR/*\n")
    assert ("size is not counted" in said) == (resources != "ncpus=1")
    (pbs.home / "kept").touch()
    # The first line keeps this test harmless if the variable is ever lost.
    out = pbs.output(f"""#!/bin/sh -e
        case "$SCRATCHDIR" in {pbs.lab.path}/*/tmp) ;; *) exit 9;; esac
        touch $SCRATCHDIR/data; rm -rf $SCRATCHDIR/*; ls -A $SCRATCHDIR
        cat $PBS_NODEFILE; echo $SCRATCHDIR $PBS_JOBFS $TMPDIR""", "-l", resources)
    host, *folders = out.split()
    assert host == "box" and len(folders) == 3 and len(set(folders)) == 1
    assert (pbs.home / "kept").exists()
    until(lambda: not pathlib.Path(folders[0]).exists())


def test_counts_and_threads(pbs):
    names = ["PBS_NCPUS", "PBS_NGPUS", "OMP_NUM_THREADS"]
    for args, expected in [
        ("", ["1", "0", None]), ("-l nodes=1:ppn=3:gpus=1", ["3", "1", None]),
        ("-l ncpus=6,ngpus=2", ["6", "2", None]), ("-l select=2:ncpus=3:ngpus=1", ["6", "2", "3"]),
        ("-l select=1:ncpus=4:ompthreads=2", ["4", "0", "2"]),
        ("-l select=1:ncpus=4 -v OMP_NUM_THREADS=7", ["4", "0", "7"]),
        ("-l select=1:ncpus=4 -V", ["4", "0", "9"]),
        ("-l nodes=1:ncpus=1:ngpus=1", ["1", "1", "1"]),
    ]:
        env = pbs.environment(*args.split(), env={"OMP_NUM_THREADS": "9"})
        assert [env.get(name) for name in names] == expected, args
    assert (env["PBS_JOBDIR"], env["PBS_O_SYSTEM"]) == (str(pbs.home), "Linux")


def test_a_job_does_not_pass_its_threads_to_one_that_it_submits(pbs):
    pbs.output("echo 'echo $OMP_NUM_THREADS >inner' | qsub -V -l select=1:ncpus=2 -W block=true",
               "-l", "select=1:ncpus=4")
    assert (pbs.home / "inner").read_text() == "2\n"


def test_a_sandbox_is_the_scratch_folder(pbs):
    env = pbs.environment("-W", "sandbox=PRIVATE")
    assert env["PWD"] == env["PBS_JOBDIR"] == env["SCRATCHDIR"]
    env = pbs.environment("-W", "sandbox=PRIVATE", "-d", pbs.home)
    assert (env["PWD"], env["PBS_JOBDIR"]) == (str(pbs.home), env["SCRATCHDIR"])
    assert pbs.environment("-W", "sandbox=HOME")["PWD"] == str(pbs.home)


def test_memory_capability_and_model_choose_the_card(lab):
    description = cards(3, "NVIDIA GeForce RTX 2080 Ti", 11264, compute_capability="7.5")
    description["gpus"][1].update(name="NVIDIA A40", memory_mib=46068, compute_capability="8.6")
    pbs, a40 = Torque(lab.host(description)), description["gpus"][1]["uuid"]
    for resources in ["select=1:ngpus=1:gpu_mem=40gb", "ngpus=1,gpu_mem=48gb",
                      "select=1:ngpus=1:gpu_cap=cuda80", "ngpus=1,gpu_cap=sm_86",
                      "select=1:accelerator=True:accelerator_model=a40",
                      "naccelerators=1,gpu_name=A40"]:
        assert pbs.environment("-l", resources)["GPULOT_GPUS"] == a40, resources
    for resources in ["ngpus=1,gpu_mem=80gb", "ngpus=2,gpu_cap=8.0", "ngpus=1,gpu_name=h100"]:
        pbs.refusal("true", "-l", resources)


def test_totals_are_not_divided_on_one_host(pbs):
    assert "divided" not in pbs.refusal("true", "-l", "ncpus=4,ngpus=4")


@pytest.mark.parametrize("array", ["-t [0-8]%3", "-J [0-8]%3", "-J 0-8 -W max_run_subjobs=3"])
def test_an_array_has_a_limit_that_qalter_changes(pbs, array):
    gate = pbs.gate(*array.split(), before="echo $PBS_ARRAY_ID > array").started(3)
    assert [state for _, state in rows(pbs, "-t")] == ["R"] * 3 + ["Q"] * 6
    pbs.call("qalter", "-W", "max_run_subjobs=5", gate.id)
    gate.started(5)
    assert pbs.attributes(gate.id)["max_run_subjobs"] == "5"
    assert (pbs.home / "array").read_text() == "1[].box\n"
    pbs.call("qalter", "-W", "max_run_subjobs=0", gate.id, status=2)
    assert "for an array" in pbs.call("qalter", "-Wmax_run_subjobs=2", pbs.qsub("true", "-h"),
                                      status=1).stderr


def test_a_program_runs_with_its_arguments_as_they_are(pbs, lab):
    words = ["a b", "$(id)", "'", "-l", "", "x\n#PBS -h\n"]
    result = pbs.attempt(None, "-o", "out", "-W", "block=true", "--", "printf", "[%s]", *words)
    assert "warning" not in result.stderr
    assert (pbs.home / "out").read_text() == "".join(f"[{word}]" for word in words)
    assert pbs.attempt(None, "-I", "--", "printf", "[%s]", *words[:2]).stdout.endswith(
        "[a b][$(id)]")
    here = lab.fresh("work")
    here.mkdir()
    (here / "no").symlink_to("/bin/false")
    assert [pbs.finish(pbs.qsub(None, "--", name, cwd=here)) for name in ("true", "./no")] == [0, 1]
    for name in ["absent.pbs", "./absent"]:
        assert "No such file" in pbs.refusal(None, "--", name)


@pytest.mark.parametrize("mode", [0o644, 0o755])
def test_a_text_file_after_two_dashes_is_still_a_script(pbs, mode):
    script = pbs.home / "-job.pbs"
    script.write_text("#!/bin/sh\n#PBS -N from_script -h\ntrue\n")
    script.chmod(mode)
    assert pbs.attributes(pbs.qsub(None, "--", script.name))["Job_Name"] == "from_script"


def test_a_blocking_job_gives_its_status(pbs):
    for script, args, status in [("true", [], 0), ("exit 7", [], 7), ("kill -KILL $$", [], 137),
                                 ("exit $PBS_ARRAY_INDEX", ["-J", "0-4:4"], 4),
                                 ("exec sleep 600", ["-l", "walltime=1"], 143)]:
        assert ".box" in pbs.qsub(script, "-W", "block=true", *args, status=status)
    pbs.qsub("true", "-h", "-W", "block=false")
    qsub = pbs.host.start("-v", MARKS, "-h", "-Wblock=true", "--", "true",
                          program=f"{pbs.folder}/qsub", stdout=subprocess.PIPE)
    job = qsub.stdout.readline().strip()
    pbs.host.kill_daemon()
    pbs.call("qdel", job)
    assert qsub.wait() == 3


def test_the_dialect_chooses_how_ended_jobs_are_shown(pbs):
    failed, held = pbs.qsub("exit 3"), pbs.qsub("true", "-h")
    pbs.finish(failed)
    assert pbs.call("qstat", "-x", "-f", failed).stdout.startswith("<?xml")
    (pbs.home / "gpulot.yaml").write_text("pbs: {keep_completed: 0s}\n")
    assert rows(pbs, "-H") == [(failed, "C")] and rows(pbs, "-H", held) == [(held, "H")]

    (pbs.home / "gpulot.yaml").write_text(PRO)
    assert rows(pbs) == [(held, "H")] and rows(pbs, "-H") == [(failed, "F")]
    assert rows(pbs, "-x") == [(failed, "F"), (held, "H")]
    text = pbs.call("qstat", "-x", "-f", failed).stdout
    assert text.startswith(f"Job Id: {failed}\n") and "    Exit_status = 3\n" in text
    assert "    job_state = F\n" in text
    result = pbs.call("qstat", failed, held, status=35)
    assert f"{failed} Job has finished, use -x or -H" in result.stderr and held in result.stdout
    assert "Unknown Job Id 9.box\n" in pbs.call("qstat", "9.box", status=153).stderr
    pbs.call("qdel", held)
    assert "Exit_status = 271\n" in pbs.call("qstat", "-xf", held).stdout
    assert "-P" not in pbs.attempt("true", "-h", "-P", "a1").stderr
    (pbs.home / "gpulot.yaml").write_text("pbs: {dialect: slurm}\n")
    assert "not torque or pro" in pbs.refusal("true")


def test_arrays_in_the_dialect_of_pro(pro):
    plain = pro.qsub("true", "-h")
    gate = pro.gate("-h", "-J", "1-4%1", "-l", "select=2:ncpus=2:ngpus=1")
    assert rows(pro, "-J") == [("2[].box", "H")]
    pro.call("qrls", "2[1].box")
    gate.started()
    member = records(pro, "2[1]")["2[1].box"]
    assert (member["exec_host"], member["array_index"]) == ("box/0*2+box/1*2", 1)
    assert member["exec_vnode"] == "+".join(["(box:ncpus=2:ngpus=1)"] * 2)
    assert member["Resource_List"]["ngpus"] == 2 and "stime" in member
    gate.open()
    pro.host.call("wait", "2.1")
    pro.host.call("drain")
    pro.call("qrls", gate.id)
    members = [("2[1].box", "X"), ("2[2].box", "Q"), ("2[3].box", "Q"), ("2[4].box", "Q")]
    assert rows(pro, "-t") == [(plain, "H"), ("2[].box", "B"), *members]
    assert rows(pro, "-Jt") == members and rows(pro, "2[1]") == members[:1]
    assert pro.call("qstat", "-p", gate.id).stdout.splitlines()[2].split()[3] == "25"
    pro.call("qdel", gate.id)
    assert rows(pro, "-t") == [(plain, "H")] and rows(pro, "-x", gate.id) == [("2[].box", "F")]


def test_ranges_of_members(pbs):
    gate = pbs.gate("-J", "1-9", "-h")
    pbs.call("qdel", "1[2-8:2].box@box")
    assert rows(pbs, "1[1-4].box") == list(zip([f"1[{i}].box" for i in range(1, 5)], "HCHC"))
    pbs.call("qrls", "1[1-3]")
    gate.started(2)
    pbs.call("qsig", "-s", "KILL", "1[3-20]")
    assert pbs.finish("1[3]") == 265 and pbs.state("1[1].box@box") == "R"
    assert "not running" in pbs.call("qsig", "1[4-9]", status=1).stderr
    for command in ["qstat", "qdel"]:
        pbs.call(command, "1[20-30]", status=153)
        pbs.call(command, "1[1-2].elsewhere", status=153)
        assert "not an array" in pbs.call(command, "1[3-x]", status=1).stderr
    pbs.call("qdel", "-t", "1", "1[1-2]", status=1)


def test_qstat_s_other_forms(pbs):
    running = pbs.gate("-l", "gpus=2,walltime=1:00:00").started().id
    held = pbs.qsub("true", "-h", "-N", "a|b,c\\_rather_long_name")
    waiting = pbs.qsub("true", "-l", "gpus=1")
    assert [job for job, _ in rows(pbs, "-E", waiting, running)] == [running, waiting]
    assert "a|b,c\\_rather_long_name" in pbs.call("qstat", "-w").stdout
    comment = pbs.attributes(waiting)["comment"]
    assert pbs.call("qstat", "-s", waiting).stdout.splitlines()[-1] == f"   {comment}"
    assert pbs.call("qstat", "-ns1", running).stdout.split()[-2:] == ["box/0", "--"]
    table = [line.split() for line in pbs.call("qstat", "-T").stdout.splitlines()[5:]]
    assert [row[0] for row in table] == [running, waiting, held]
    assert re.search(r"\d\d:\d\d$", table[1][-1]) and table[2][-1] == "--"
    lines = pbs.call("qstat", "-f", "-F", "dsv").stdout.splitlines()
    assert len(lines) == 3
    assert lines[1].startswith(f"Job Id: {held}|Job_Name=a\\|b,c\\\\_rather_long_name|")
    assert "Job_Name=a|b\\,c" in pbs.call("qstat", "-f", "-Fdsv", "-D,", held).stdout
    assert "-G is ignored" in pbs.call("qstat", "-G").stderr
    pbs.call("qstat", "-F", "yaml", status=2)


def test_queues_and_the_server_in_full_and_qmove(lab):
    pbs = Torque(lab.host(cards(2), config="""
pbs:
  queues:
    short: {limits: {walltime: 1h, gpus: 1}, defaults: {mem: 1gb}}
    long:
"""))
    job = pbs.qsub("true", "-h", "-q", "long", "-l", "walltime=2:00:00")
    assert "limit of queue short" in pbs.call("qmove", "short", job, status=1).stderr
    assert "Unknown server" in pbs.call("qmove", "short@far", job, status=1).stderr
    pbs.call("qalter", "-l", "walltime=10:00", job)
    pbs.call("qmove", "short@box", job)
    assert pbs.attributes(job)["queue"] == "short"
    text = pbs.call("qstat", "-Qf", "short").stdout
    assert text.startswith("Queue: short\n    queue_type = Execution\n    total_jobs = 1\n")
    assert "resources_max.walltime = 01:00:00" in text and "resources_default.mem = 1gb" in text
    queues = json.loads(pbs.call("qstat", "-Qf", "-F", "json").stdout)["Queue"]
    assert list(queues) == ["short", "long"] and "Held:1" in queues["short"]["state_count"]
    text = pbs.call("qstat", "-Bf").stdout
    assert text.startswith("Server: box\n") and "default_queue = short" in text
    pbs.call("qstat", "-Qx", status=2)


def test_qdel_takes_the_options_of_pro(pbs):
    for args in [["-W", "force"], ["-Wforce"], ["-Wsuppress_email=1"], ["-x"]]:
        job = pbs.qsub("true", "-h", "-m", "aj")
        assert ("warning" in pbs.call("qdel", *args, job).stderr) == (args == ["-x"])
        assert pbs.state(job) == "C"
    pbs.call("qdel", "-x", job)


def test_qselect(pro):
    ended = pro.qsub("true", "-N", "a")
    await_end(pro, ended)
    running = pro.gate("-N", "a", "-l", "select=1:ncpus=4:ngpus=1:mem=2gb").started().id
    held = pro.qsub("true", "-h", "-q", "long", "-p", "5", "-r", "n", "-A", "x", "-P", "y",
                    "-l", "walltime=2:00:00")
    array = pro.qsub("true", "-J", "1-2", "-a", "209901010000")
    later = time.strftime("%Y%m%d%H%M", time.localtime(time.time() + 86400))
    for args, expected in {
        "": [running, held, array], "-x -N a": [ended, running], "-H": [ended],
        "-s RH": [running, held],
        "-J": [array], "-J -T": ["4[1].box", "4[2].box"], "-q long@box": [held], "-h u": [held],
        "-p.gt.0": [held], "-p 5 -r n -A x -P y": [held], "-u nobody-here": [],
        f"-u other,{own_name()}@box -s R": [running], "-l ncpus.ge.2,ngpus.eq.1": [running],
        "-l mem.gt.2000mb": [running], "-l walltime.gt.59:00": [held], "-l ncpus=4": [running],
        f"-ts.lt.{later}": [running], f"-tc.gt.{later}": [], f"-a.gt.{later}": [array],
        "-tc.ge.01010000 -s R": [running],
    }.items():
        assert pro.call("qselect", *args.split()).stdout.split() == expected, args
    for args in ["-c n", "-s Z", "-l ncpus", "-l ncpus.is.1", "-l select.gt.a", "-tg.gt.1", "-a 1",
                 "-p high", "12"]:
        assert pro.call("qselect", *args.split(), status=2).stdout == ""


def test_qrerun(pbs):
    gate = pbs.gate("-j", "oe", "-o", "out", before="echo attempt $GPULOT_ATTEMPT").started()
    first = gate.pid
    pbs.call("qrerun", "-W", "force", gate.id)
    gate.started(2)
    assert not alive(first)
    gate.open()
    assert pbs.finish(gate.id) == 0
    assert re.findall(r"attempt (\d)", (pbs.home / "out").read_text()) == ["1", "2"]
    for job in [gate.id, pbs.qsub("true", "-h")]:
        assert "not running" in pbs.call("qrerun", job, status=1).stderr
    once = pbs.gate("-r", "n").started()
    assert "not rerunnable" in pbs.call("qrerun", once.id, status=1).stderr
    array = pbs.qsub("echo $PBS_ARRAY_INDEX >> runs", "-J", "1-3", "-W", "block=true")
    pbs.call("qrerun", array.replace("[]", "[2-3]"))
    await_end(pbs, array)
    assert sorted((pbs.home / "runs").read_text().split()) == list("12233")


def test_pbsnodes_as_pro_has_it(pbs):
    gate = pbs.gate("-l", "select=1:ncpus=2:ngpus=1:mem=6gb").started()
    assert pbs.call("pbsnodes", "-avSj").stdout.splitlines()[3].split() == [
        "box", "free", "1", "1", "0", "250gb/256gb", "30/32", "0/0", "1/2", gate.id]
    pbs.call("pbsnodes", "-o", "-C", "new fans", "-s", "box", "box")
    note = ["new", "fans", f"({own_name()})"]
    assert pbs.call("pbsnodes", "-aS").stdout.splitlines()[2].split() == [
        "box", "offline", "--", "--", "box", "--", "256gb", "32", "0", "2", *note]
    node = json.loads(pbs.call("pbsnodes", "-a", "-F", "json").stdout)["nodes"]["box"]
    assert node["resources_assigned"] == {"mem": "6291456kb", "ncpus": 2, "ngpus": 1}
    assert node["resources_available"]["ngpus"] == 2 and node["jobs"] == [gate.id]
    assert pbs.call("pbsnodes", "-a", "-Fdsv").stdout.startswith("Name=box|Mom=box|")
    assert "Unknown server" in pbs.call("pbsnodes", "-a", "-s", "far", status=1).stderr
    assert "     np = 32\n" in pbs.call("pbsnodes", "-v", "box").stdout
    (pbs.home / "gpulot.yaml").write_text(PRO)
    assert "     resources_available.ncpus = 32\n" in pbs.call("pbsnodes", "-v", "box").stdout
    assert pbs.call("pbsnodes", "-l").stdout.split() == ["box", "offline", *note]


def test_pbsdsh_and_pbs_tmrsh(pbs):
    out = pbs.output(f"""
        pbsdsh -s -- printf '%s\\n' -n
        pbs_tmrsh box -n -l {own_name()} echo '$PBS_JOBID' -n
        pbs_tmrsh -n box exit 4; echo $?
        for words in 'far true' 'box -l other true' box; do pbs_tmrsh $words 2>&-; echo $?; done
        """, "-l", "select=2")
    assert out.splitlines() == ["-n", "-n", "1.box -n", "4", "255", "255", "255"]
    assert "not inside" in pbs.call("pbs_tmrsh", "box", "true", status=255).stderr
