"""Run times learned from the history, and the orders that use them."""
import contextlib
import re
import sqlite3
from datetime import datetime

import pytest

from harness import cards
from workloads import enqueue, occupy


def host_with_history(lab, count, config="", **minutes):
    """Jobs of these names have each run three times, for so long."""
    host = lab.host(cards(count), config=config)
    for name in [*minutes] * 3:
        host.call("run", "--name", name, "true")
    host.call("daemon", "stop")
    with contextlib.closing(sqlite3.connect(next(host.home.glob("**/store.db")))) as store, store:
        for name, length in minutes.items():
            store.execute("UPDATE jobs SET started_ms = ended_ms - ? WHERE number IN"
                          " (SELECT number FROM submissions WHERE name = ?)",
                          (length * 60000, name))
    return host


def minutes_between(first, second):
    start, end = (datetime.fromisoformat(text[:-1]) for text in (first, second))
    return (end - start).total_seconds() / 60


def test_expected_starts_and_ends_follow_the_history(lab):
    host = host_with_history(lab, 1, train=600, check=30)
    train = occupy(host, "--name", "train")
    check, capped, last = (enqueue(host, *flags) for flags in (
        ["--name", "check"], ["--name", "train", "--time", "1h"], []))
    began = host.show(train.id)["started_at"]
    assert minutes_between(began, host.show(train.id)["expected_end"]) == pytest.approx(600, 0.2)
    # The queue counts from the pass, and the report from the grant a moment later.
    assert minutes_between(host.show(check.id)["expected_start"],
                           host.show(train.id)["expected_end"]) == pytest.approx(0, abs=0.1)
    lengths = [minutes_between(job["expected_start"], job["expected_end"])
               for job in map(host.show, (check.id, capped.id))]
    assert lengths == [pytest.approx(30, 0.2), 60]
    assert host.show(last.id)["expected_start"] == host.show(capped.id)["expected_end"]
    listing, why = host.call("jobs").stdout, host.call("why", check.id).stdout
    assert re.search(r"estimated end in [89]h.*\n.*estimated start in [89]h", listing)
    assert "No start time is known" in why and "Estimated start: " in why


def test_nothing_is_estimated_without_evidence(lab):
    host = lab.host(cards(1))
    host.call("run", "false", status=1)
    jobs = [host.show(job.id) for job in (occupy(host), enqueue(host))]
    assert [(job["expected_start"], job["expected_end"]) for job in jobs] == [(None, None)] * 2


def test_a_job_that_ends_before_the_estimated_start_uses_idle_cards(lab):
    host = host_with_history(lab, 2, train=600)
    occupy(host, "--name", "train")
    wide = enqueue(host, "--gpus", 2)
    endless, long = enqueue(host), enqueue(host, "--time", "11h")
    assert "--time 9h" in host.json("why", long.id)["advice_command"]
    occupy(host, "--time", "9h")
    assert not any(job.starts() for job in (wide, endless, long))


def test_the_order_can_change_while_jobs_wait(lab):
    host = host_with_history(lab, 1, train=600, check=30)
    blocker = occupy(host)
    train, check, low = (enqueue(host, "--name", name, "--priority", priority)
                         for name, priority in (("train", 0), ("check", 0), ("check", -1)))
    for order, first, second in ("quick", check, train), ("fair", train, check), (
            "quick", check, train):
        (host.home / "gpulot.yaml").write_text(f"order: {order}")
        assert [job["id"] for job in host.json("status")["jobs"]] == [
            blocker.id, first.id, second.id, low.id]
        assert host.json("why", second.id)["jobs_ahead"] == 1
    blocker.open()
    check.started().open()
    train.started()
    assert not low.starts()
