"""The operations start processes, so no fuzzer drives them. Here each member of each one's message
is given odd values in turn, and the daemon must answer every time."""
import pytest

from harness import cards
from messages import connection, exchange

REQUEST = {"groups": [{"count": 1, "arrangement": "anywhere"}]}
TERMS = {"name": "a", "priority": 0, "max_running": 1, "grace_s": 1, "not_before_ms": 0,
         "after": [["any", "1"]], "requeue": False, "tags": {"a": 1}, "notes": {"a": 1},
         "held": False}
# Job 1 has ended, and job 2 is held.
MESSAGES = {
    "submit": {"request": REQUEST, "argv": ["true"], "script": "a", "array": "1", "lines": [],
               "output": "/dev/null", "nonce": 1, "resent": False, "tokens": "a", **TERMS,
               "caller": {"umask": 18, "nice": 0, "nofile": 99, "cpus": [0, 1]}},
    "alter": {"id": "2", "request": REQUEST, **TERMS},
    "retry": {"id": "1", "failed": False, "flags": [["gpus", "1"]], "dry_run": False,
              "masks": {"CUDA_VISIBLE_DEVICES": {"value": "0", "ours": False}}},
    "jobs": {"id": "2", "all": True, "mine": True, "detail": True, "from": "1",
             "ended_since_ms": 0},
    "usage": {"mine": True, "from": "1", "since_ms": 0},
    "wait": {"ids": ["1"], "since_ms": 0, "tokens": "a"},
    "signal": {"id": "2", "signal": 15},
    "drain": {"targets": ["0"], "reason": "a"},
    "resume": {"targets": ["0"]},
    "labels": {"mig_strategy": "none"},
    "ended": {"id": "2"},
    **{op: {"id": "2"} for op in ("show", "why", "log", "environment", "join", "hold", "cancel")},
}


def variations(value, odd_values):
    """`value` with itself, or one thing inside it, replaced."""
    yield from odd_values
    if isinstance(value, dict):
        for key in value:
            yield from ({**value, key: odd} for odd in variations(value[key], odd_values))
    elif isinstance(value, list):
        for i, item in enumerate(value):
            yield from ([*value[:i], odd, *value[i + 1:]] for odd in variations(item, odd_values))


@pytest.mark.parametrize("op", MESSAGES)
def test_the_daemon_answers_and_goes_on(lab, op):
    host = lab.host("a100-40g")
    host.call("wait", host.submit("true"))
    held = {"op": "submit", "name": "a", "request": REQUEST, "argv": ["true"], "held": True}
    assert exchange(host, held)["id"] == "2"
    pid = host.daemon_pid()
    odd_values = [None, -2 ** 63, 2 ** 63 - 1, 0.5, str(host.home / "%n\x1b"), [[]], {}]
    for body in variations(MESSAGES[op], odd_values):
        if isinstance(body, dict):
            reply = exchange(host, {"op": op, **body})
            assert "does not know the request" not in reply.get("error", "")
    # What was stored must be fit to show, and for the next daemon to take up.
    for verb in (["status"], ["jobs", "--all"], ["usage"], ["cancel", "--all"]):
        host.call(*verb)
    host.call("wait", "--all", status=None)
    assert host.daemon_pid() == pid
    jobs = host.json("jobs", "--all")
    host.call("daemon", "stop")
    assert host.json("jobs", "--all") == jobs


@pytest.mark.parametrize("second", [
    {"op": "submit", "held": True, "no_wait": True},
    {"op": "submit", "not_before_ms": 2 ** 50, "no_wait": True},
    {"op": "run", "no_wait": True},
    {"op": "run", "resent": True},
])
def test_a_waiting_run_ends_with_its_connection_whatever_else_was_asked_there(lab, second):
    host = lab.host("a100-40g")
    host.call("run", "true")
    job = {"name": "a", "request": REQUEST, "argv": ["true"]}
    with connection(host) as ask:
        assert "held" in ask({"op": "run", "held": True, **job})["waiting"]
        assert "error" in ask({**job, **second})
        assert host.state("2") == "held"
    assert host.await_state("2", "cancelled")["reason"] == "its 'gpulot run' went away"
    assert host.json("jobs")["jobs"] == []


@pytest.mark.parametrize("key", ["tags", "notes"])
def test_annotations_too_deep_to_pass_on_are_refused(lab, key):
    host = lab.host(cards(1))

    def submit(depth):
        value = 1
        for level in range(depth):
            value = [value] if level % 2 == 0 else {"a": value}
        return exchange(host, {"op": "submit", "name": "a", "request": REQUEST, "argv": ["true"],
                               key: value})

    host.call("daemon", "start")
    assert "nested more than 32 deep" in submit(33)["error"]
    host.call("wait", submit(32)["id"])
