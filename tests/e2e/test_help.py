"""--help, hints for mistyped words, and what completion offers."""
import re
import shlex

import pytest

from harness import cards
from helps import all_helps, examples, flags, listed


def offered(host, line):
    words = line.split(" ")
    return [row.split("\t")[0] for row in host.call("__complete", *words).stdout.splitlines()]


def test_every_help_has_examples_of_flags_that_exist(lab):
    host = lab.host(cards(1))
    helps = all_helps(host)
    assert {("gpulot", "run"), ("gpulot-kube", "node"), ("gpulotd",), ("qsub",)} <= set(helps)
    for words, text in helps.items():
        assert text.startswith("Usage: "), words
        assert examples(text), f"{words} has no 'Examples:'"
        for example in examples(text):
            named = tuple(example.split()[:2])
            own_part = re.split(r" -- | \| ", example)[0]
            if named[0].startswith("gpulot"):
                assert set(re.findall(r"--[a-z-]+", own_part)) <= set(flags(helps.get(named, text)))
    assert host.daemon_pid() is None


@pytest.mark.parametrize("verb", ["run", "submit", "shell"])
def test_the_examples_of_requests_are_served(lab, verb):
    host = lab.host("eight-h100")
    (host.home / "sweep.txt").write_text("true\n")
    for example in examples(host.call(verb, "--help").stdout):
        assert "It would" in host.call(verb, "--dry-run", *shlex.split(example)[2:]).stdout


@pytest.mark.parametrize("line, meant", [
    ("gpulot sumbit", "submit"), ("gpulot log", "logs"), ("gpulot docter", "doctor"),
    ("gpulot kill 3", "cancel"), ("gpulot run --gpu 2 -- true", "--gpus"),
    ("gpulot run -gpus 2 -- true", "--gpus"), ("gpulot submit --max_running=2", "--max-running"),
    ("gpulot logs --folow 1", "--follow"), ("gpulot --jsno", "--json"),
    ("gpulot doctor --jsn", "--json"), ("gpulot replay --polcy auto", "--policy"),
    ("gpulot pbs chek", "check"), ("gpulot pbs check --jsno", "--json"),
    ("gpulotd --sytem", "--system"), ("gpulot-nomad preveiw", "preview"),
    ("gpulot-kube lables", "labels"), ("gpulot-kube labels --one-shot", "--oneshot"),
    ("gpulot cluster jion", "join"), ("gpulot cluster sta", "status"),
    ("gpulot cluster --lin", None), ("gpulotd --on-demnd", None),
    ("gpulot frobnicate", None), ("gpulot jobs --gpus 2", None),
])
def test_a_mistyped_word_gets_a_hint_and_is_not_obeyed(lab, line, meant):
    program, *words = line.split()
    host = lab.host(cards(2))
    complaint = host.call(*words, program=program, status=125 if words[0] == "run" else 2).stderr
    assert re.findall(r"did you mean (\S+)\?", complaint) == ([meant] if meant else [])
    assert host.daemon_pid() is None


@pytest.mark.parametrize("words", [
    "postgresql://u:hunter2@db", "password=hunter2", "join host=db password=hunter2",
    "status host=hunter2", "init --url=postgresql://u:hunter2@db"])
def test_a_misplaced_url_is_not_repeated(lab, words):
    assert "hunter2" not in lab.host(cards(1)).call("cluster", *words.split(), status=2).stderr


def test_ordinary_mistakes_are_told_the_way(lab):
    host = lab.host(cards(1))
    assert "it goes after: run, submit" in host.call("--gpus", 2, "true", status=2).stderr
    assert "--max-running" in host.call("submit", "--array", "1-9%2", "true", status=2).stderr
    for command in (["./fit --seed 1"], ["SEED=1", "true"]):
        assert "sh -c" in host.call("run", "--", *command, status=127).stderr
    assert host.call("daemon", "stop").stdout == "gpulotd has stopped.\n"
    assert host.call("daemon", "stop").stdout == "gpulotd is not running.\n"


def test_the_list_of_verbs_fits_a_terminal(lab):
    assert max(map(len, lab.host(cards(1)).call("--help").stdout.splitlines())) <= 80


def test_completion_offers_every_verb_and_flag(lab):
    host = lab.host(cards(1))
    verbs = listed(host.call("--help").stdout)
    assert offered(host, "gpulot ") == offered(host, "gpulot help ") == verbs
    for verb in verbs:
        own = flags(host.call(verb, "--help").stdout)
        assert set(offered(host, f"gpulot {verb} --")) == {*own, "--help"}


def test_completion_of_values_and_operands(lab):
    host = lab.host(cards(1))
    for line, expected in {
        "gpulot run --policy ": "auto binpack spread",
        "gpulot run --gpus 2 --compute-mode=e": "--compute-mode=exclusive_process",
        "gpulot run --share ": "", "gpulot run --name run --nv": "--nvlink",
        "gpulot submit --each ": ":files", "gpulot run --gpus 2 -- python --gp": ":command 5",
        "gpulot run --nvlink pyt": ":command 3",
        "gpulot usage --by ": "user job model project",
        "gpulot usage ": "", "gpulot daemon st": "start stop status", "gpulot daemon stop ": "",
        "gpulot pbs ": "check path", "gpulot pbs check --json a ": ":files", "gpulot pbs path ": "",
        "gpulot cluster j": "join", "gpulot cluster leave --f": "--force",
        "gpulot replay --policy auto,b": "auto,binpack auto,bestfit",
        "gpulot replay --pods ": ":files", "/opt/gpulotd --s": "--system",
        "gpulot-kube s": "scheduler", "gpulot-kube labels --on": "--oneshot",
        "gpulot-nomad p": "preview", "gpulot-nomad preview --j": "--json",
        "gpulot cancel ": "", "gpulot drain ": "", "gpulot": "", "other --": "",
    }.items():
        assert " ".join(offered(host, line)) == expected, line
    assert host.daemon_pid() is None


def test_completion_offers_the_jobs_that_a_verb_can_act_on(lab):
    host = lab.host(cards(2))
    host.call("run", "--", "true")
    host.await_state(host.submit("--gpus", "2", "--", "sleep", "600"), "running")
    host.submit("--", "true")
    host.call("hold", host.submit("--name", "a\tb\nc", "--", "true"))
    for line, expected in {
        "show ": "1 2 3 4", "logs --tail 5 ": "1 2 3 4", "logs 1 ": "", "cancel 4 ": "2 3 4",
        "hold ": "3", "release ": "4", "retry --failed ": "1", "submit --after 1,2": "1,2",
        "drain ": "0 1", "run --pin=1,0": "--pin=1,0",
    }.items():
        assert " ".join(offered(host, f"gpulot {line}")) == expected, line
    assert host.call("__complete", "gpulot", "release", "").stdout == "4\ta\\tb\\nc, held\n"


def test_completion_offers_an_array_whole_until_a_dot_is_typed(lab):
    host = lab.host(cards(1))
    host.call("drain")
    for flags_given in (["--array", "1-5000"], [], ["--array", "8-11"]):
        host.submit(*flags_given, "--", "true")
    assert offered(host, "gpulot cancel ") == ["1", "2", "3"]
    assert offered(host, "gpulot logs 3.1") == ["3.10", "3.11"]
    assert offered(host, "gpulot logs x.") == []
