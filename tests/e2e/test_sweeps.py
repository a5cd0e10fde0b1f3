"""Grids, and reading and retrying arrays."""
import pytest

from harness import cards
from workloads import enqueue, occupy


def test_a_grid_has_a_member_for_each_combination_and_no_shell(lab):
    host = lab.host(cards(2))
    job = host.submit("--grid", "lr=0.1,$(id)", "--grid", "bs=8,{lr}, a b", "--name", "fit-{lr}",
                      "--", "printf", "%s|", "--lr={lr}", "{bs}{bs}", "{other}", "{")
    host.call("wait", job)
    members = host.json("jobs", job)["jobs"]
    assert [member["parameters"] for member in members] == [
        {"lr": lr, "bs": bs} for lr in ("0.1", "$(id)") for bs in ("8", "{lr}", "a b")]
    assert (members[4]["name"], members[4]["command"][2]) == ("fit-$(id)", "--lr=$(id)")
    assert host.call("logs", members[4]["id"]).stdout == "--lr=$(id)|{lr}{lr}|{other}|{|"
    assert "lr=$(id) bs=a b" in host.call("jobs", "--all").stdout
    assert "lr=0.1 bs=8" in host.call("show", members[0]["id"]).stdout
    assert host.show(job)["grid"] == ["lr=0.1,$(id)", "bs=8,{lr},a b"]
    assert host.call("logs", job).stdout.startswith(
        f"==> job {job}.1: lr=0.1 bs=8 <==\n--lr=0.1|88|{{other}}|{{|\n==> job {job}.2: ")


def test_without_a_grid_braces_are_text(lab):
    host = lab.host(cards(1))
    job = host.submit("--name", "{id}", "echo", "{id}", "{index}")
    host.call("wait", job)
    assert (host.show(job)["name"], host.call("logs", job).stdout) == ("{id}", "{id} {index}\n")


@pytest.mark.parametrize("flags, words", [
    (["--grid", "lr"], "is not NAME="), (["--grid", "a=1,,2"], "empty value"),
    (["--grid", "a=1", "--grid", "a=2"], "given twice"),
    (["--grid", "a=1", "--array", "1-2"], "array of its own"),
    ([f"--grid=n{i}=0,1,2,3,4,5,6,7,8,9" for i in range(30)], "at most 100000")])
def test_a_bad_grid_is_refused(lab, flags, words):
    assert words in lab.host(cards(1)).call("submit", *flags, "true", status=2).stderr


def test_each_member_has_its_own_files(lab):
    host = lab.host(cards(1))
    folder = host.home / "{id}"
    folder.mkdir()
    job = host.submit("--grid", "n=a,b", "--name", "fit", "--output", "runs/{id}/{name}-{n}.out",
                      "--error", "{index}.err", "--hold", "sh", "-c", "echo {n}; echo e >&2",
                      cwd=folder)
    host.call("update", job, "--name", "renamed")
    host.call("release", job)
    host.call("wait", job)
    assert (folder / f"runs/{job}.2/fit-b.out").read_text() == "b\n"
    assert (folder / "1.err").read_text() == "e\n"
    assert host.call("logs", f"{job}.1").stdout == "a\n"


def test_a_sweep_shows_its_lines_and_is_followed_whole(lab):
    host = lab.host(cards(1))
    holder = occupy(host)
    job = host.submit("--each", "-", input="echo one\nprintf 'x\\ntwo\\n'\n")
    assert "echo one" in host.call("jobs").stdout and host.show(f"{job}.1")["line"] == "echo one"
    follower = host.start("logs", "-f", job)
    holder.open()
    lines = follower.communicate()[0].splitlines()
    assert [line for line in lines if not line.startswith("==>")] == ["one", "x", "two"]
    assert host.call("logs", "--tail", 1, job).stdout.splitlines()[1::2] == ["one", "two"]


def test_jobs_that_are_retried_together_keep_their_order(lab):
    host = lab.host(cards(2))
    first = enqueue(host, "--name", "first", code=1)
    second = host.submit("--after", first.id, "--name", "second", "true")
    first.open()
    host.call("wait", second, status=1)
    assert f"It would wait: it follows the retry of job {first.id}" in host.call(
        "retry", "--dry-run", second, first.id).stdout
    again, following = host.call("retry", second, first.id).stdout.split()
    assert host.show(following)["reason"] == f"waiting for job {again} to succeed"
    assert host.show(second)["retried_as"] == following
    assert host.show(host.call("retry", second).stdout.strip())["after"] == []


def test_members_that_are_retried_stay_one_array(lab):
    host = lab.host(cards(2))
    job = host.submit("--grid", "n=0,1,2,3", "--name", "fit", "sh", "-c", "exit {n}")
    host.call("wait", job, status=1)
    assert f"jobs {job}.2, {job}.3, {job}.4 (fit)" in host.call(
        "retry", "--failed", "--dry-run").stdout
    [again] = host.call("retry", f"{job}.4", f"{job}.2", f"{job}.4").stdout.split()
    assert [(member["id"], member["parameters"]) for member in host.json("jobs", again)["jobs"]
            ] == [(f"{again}.2", {"n": "1"}), (f"{again}.4", {"n": "3"})]
