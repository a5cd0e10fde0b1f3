"""Whose turn it is, and what `why` says of it."""
import datetime

from harness import cards
from workloads import enqueue, occupy


def test_why_and_a_dry_run_say_each_thing_once(lab):
    host = lab.host(cards(12))
    holder = occupy(host, "--gpus", 12)
    job = enqueue(host, "--gpus", 2)
    assert "GPU 0" in host.show(job.id)["reason"] and "more" in host.show(job.id)["reason"]
    for words in (["why", job.id], ["run", "--dry-run", "--gpus", 2, "--priority", 1]):
        out = host.call(*words).stdout
        assert out.splitlines()[0].endswith(": needs 2 cards, and none is free")
        assert out.count(f"held by job {holder.id}") == 12
    host.call("hold", job.id)
    assert host.call("why", job.id).stdout.startswith(f"Job {job.id} is held; 'gpulot release")


def test_a_sweep_is_summed_up_without_its_first_command(lab):
    host = lab.host(cards(1))
    sweep = host.submit("--each", "-", input="true\nfalse\n")
    array = host.submit("--array", "1-2", "true")
    host.call("wait", "--all", status=1)
    assert [host.show(job)["command"] for job in (sweep, f"{sweep}.1", array)] == \
        [None, ["/bin/sh", "-c", "true"], ["true"]]
    assert "1 done, 1 failed" in host.call("why", sweep).stdout


def test_priority_then_age(lab):
    host = lab.host(cards(1))
    holder = occupy(host)
    order = lab.fresh("order")
    for name, priority in [("a", 0), ("b", -1), ("c", 5), ("d", 0), ("e", 5)]:
        host.submit("--priority", priority, "sh", "-c", f"printf {name} >> {order}")
    holder.open()
    host.call("wait", "--all")
    assert order.read_text() == "ceadb"


def test_small_jobs_never_starve_a_big_one_without_time_limits(lab):
    host = lab.host("nvlink-pairs")
    running = [occupy(host) for _ in range(4)]
    big = enqueue(host, "--gpus", 4)
    stream = enqueue(host, "--array", "1-50")
    short = enqueue(host, "--time", "1m")
    for job in reversed(running[1:]):
        job.open()
        host.call("wait", job.id)
    assert f"reserved for job {big.id}" in host.call("why", short.id).stdout
    assert stream.starts() == short.starts() == []
    host.call("run", "--no-wait", "--gpus", 0, "true")
    running[0].open()
    big.started().open()
    stream.started(4)


def test_backfill_only_what_ends_in_time(lab):
    host = lab.host(cards(4))
    holder = occupy(host, "--gpus", 2, "--time", "1h")
    big = enqueue(host, "--gpus", 4)
    late = [enqueue(host, "--time", "2h"), enqueue(host)]
    short = occupy(host, "--time", "30m")
    assert [job.starts() for job in late] == [[], []]
    assert "--time 5" in host.json("why", late[0].id)["advice"]
    holder.open()
    short.open()
    big.started()
    assert [job.starts() for job in late] == [[], []]


def test_cards_that_the_big_job_cannot_use_are_not_reserved(lab):
    host = lab.host("two-models")
    occupy(host, "--vram", "40G")
    enqueue(host, "--vram", "40G")
    assert host.granted("--no-wait") == [1]


def test_shares_never_starve_a_whole_card(lab):
    host = lab.host(cards(1))
    share = occupy(host, "--share", "1G")
    whole = enqueue(host)
    host.call("run", "--no-wait", "--share", "1G", "true", status=75)
    share.open()
    whole.started()


def test_cpus_are_reserved_too(lab):
    host = lab.host(cards(4))
    occupy(host, "--cpus", 20)
    enqueue(host, "--cpus", 30)
    host.call("run", "--no-wait", "--cpus", 3, "true", status=75)
    host.call("run", "--no-wait", "--cpus", 2, "true")


def parse_time(text):
    return datetime.datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%fZ")


def test_why_answers_for_each_card_with_a_start_and_a_change(lab):
    host = lab.host("two-models")
    holder = occupy(host, "--vram", "40G", "--time", "1h")
    first = enqueue(host, "--vram", "40G", "--time", "2h")
    second = enqueue(host, "--model", "blackwell")
    third = enqueue(host, "--pin", "0")

    why = host.json("why", first.id)
    assert f"held by job {holder.id}" in why["cards"][0]["reason"]
    assert "32760 MiB" in why["cards"][1]["reason"]
    assert "--vram 32760M" in why["advice"]
    began = parse_time(host.show(holder.id)["started_at"])
    for job, hours in ((first, 1), (second, 3)):
        start = parse_time(host.json("why", job.id)["earliest_start"])
        assert abs((start - began).total_seconds() - hours * 3600) < 30
    assert "without --model" in host.json("why", second.id)["advice"]
    assert host.json("why", third.id)["earliest_start"] is None
    assert "Earliest start" in host.call("why", first.id).stdout
    assert "is running" in host.call("why", holder.id).stdout


def test_limits_on_cards_and_time(lab):
    host = lab.host(cards(4), config="limits: {gpus: 2, time: 1h, jobs: 4}")
    assert "limit" in host.refusal("--gpus", 3) and "1h" in host.refusal("--time", "2h")
    first = occupy(host)
    assert host.show(first.id)["time_limit_s"] == 3600
    pair, single = enqueue(host, "--gpus", 2), enqueue(host)
    assert "limit is 2" in host.show(pair.id)["reason"]
    assert f"job {pair.id} is next" in host.show(single.id)["reason"]
    assert "limit is 4" in host.call("submit", "--array", "1-2", "true", status=1).stderr
    first.open()
    pair.started()
    assert single.starts() == []


def test_a_run_that_fits_does_not_wait_behind_many_kinds_that_do_not(lab):
    host = lab.host(cards(2))
    occupy(host, "--pin", 0)
    for minutes in range(1, 71):
        host.submit("--pin", 0, "--time", f"{minutes}m", "true")
    assert "is waiting" not in host.call("run", "true").stderr
