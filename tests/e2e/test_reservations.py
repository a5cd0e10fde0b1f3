"""Booking cards and hosts. What depends on the passing of time is in tests/unit/manager."""
import os
import re
from datetime import datetime, timedelta

import pytest

from harness import cards
from system_daemon import Machine
from workloads import enqueue, occupy

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
BERLIN = {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}


def moment(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def reserve(host, *flags, begin="+1h", time="1h", **options):
    return host.call("reserve", "--begin", begin, "--time", time, *flags, **options)


def book(host, *flags, **options):
    done = reserve(host, *flags, **options)
    assert "warning" not in done.stderr
    return done.stdout.strip()


def listed(host):
    return host.json("reservations")["reservations"]


def test_only_jobs_that_end_in_time_or_give_way_use_booked_cards(lab):
    host = lab.host(cards(1))
    booked = book(host)
    endless, long = enqueue(host), enqueue(host, "--time", "2h")
    host.call("run", "--time", "50m", "true")
    yielding = occupy(host, "--preemptible")
    yielding.open()
    host.call("wait", yielding.id)
    assert f"no --time it could run into reservation {booked}" in host.show(endless.id)["reason"]
    why = host.json("why", long.id)
    assert why["reservations"] == listed(host)
    assert f"Reservation {booked} for " in host.call("why", long.id).stdout
    assert f"Reservation {booked} for " in host.call("status").stdout
    host.call(*host.json("why", long.id)["advice_command"].split()[1:])
    long.started()
    assert f"run into reservation {booked}" in host.call(
        "update", long.id, "--time", "+1h", status=1).stderr
    long.open()
    host.call("unreserve", booked)
    endless.started()
    assert listed(host) == []
    assert "has ended, or was removed" in host.refusal("--reservation", booked)


def test_a_waiting_job_is_told_of_the_reservation_that_decides(lab):
    host = lab.host(cards(2))
    book(host, begin="now")
    maintenance = book(host, "--maintenance", begin="+7d")
    why = host.json("why", enqueue(host).id)
    assert f"reservation {maintenance} for maintenance, which begins in" in why["reason"]
    assert "--time 6d23h" in why["advice_command"]


def test_a_job_enters_its_reservation_and_is_ended_with_it(lab):
    host = lab.host(cards(2))
    victim = occupy(host, "--preemptible", "--gpus", 2)
    booked = book(host, "--pin", 1, begin="now")
    [reservation] = listed(host)
    assert [card["reservation"] for card in host.json("status")["gpus"]] == [None, booked]
    assert "does not fit the 1 GPU of" in host.refusal("--reservation", booked, "--gpus", 2)
    env = host.job_env("--reservation", booked, "--time", "9h")
    assert env["GPULOT_GPUS"] == reservation["gpus"][0]["uuid"]
    assert abs(int(env["GPULOT_DEADLINE"]) - moment(reservation["end"]).timestamp()) < 30
    assert host.show(victim.id)["attempts"][0]["state"] == "cancelled"
    host.call("cancel", victim.id)

    inside = occupy(host, "--reservation", booked, "--share", "4G")
    host.kill_daemon()
    assert listed(host) == [reservation]
    assert host.show(inside.id)["deadline"] == reservation["end"]
    assert host.granted() == [0]
    assert f"reservation {booked} lasts another" in host.call(
        "run", "--no-wait", "--pin", 1, "--share", "1G", "--time", "1m", "true", status=75).stderr


def test_a_job_waits_for_its_reservation_and_outlasts_its_removal(lab):
    host = lab.host(cards(1))
    booked = book(host)
    job = enqueue(host, "--reservation", booked)
    shown = host.show(job.id)
    assert f"its reservation {booked} begins in" in shown["reason"]
    assert (shown["reservation"], shown["expected_start"]) == (booked, listed(host)[0]["begin"])
    host.call("unreserve", booked)
    job.started()
    assert host.show(job.id)["deadline"] is None
    host.kill_daemon()
    assert int(reserve(host).stdout) > int(booked)


def test_it_says_what_is_in_the_way(lab):
    host = lab.host(cards(3))
    limited, endless = occupy(host, "--time", "3h"), occupy(host)
    first = book(host)
    warned = reserve(host)
    assert f"warning: job {endless.id} has no time limit" in warned.stderr
    assert [each["jobs_in_way"] for each in listed(host)] == [[], [endless.id]]
    assert f"job {endless.id} may be in the way" in host.call("reservations").stdout
    refusal = reserve(host, status=1).stderr
    assert f"held by job {limited.id}" in refusal and f"booked by reservation {first}" in refusal
    assert "in the way" in reserve(host, "--maintenance", status=1).stderr
    assert f"job {limited.id} may run for another" in reserve(
        host, "--maintenance", begin="+150m", status=1).stderr
    assert "warning" in reserve(host, "--maintenance", begin="+4h").stderr


def test_maintenance_keeps_every_job_off_and_stops_preemptible_ones(lab):
    host = lab.host(cards(1))
    victim = occupy(host, "--preemptible", "--signal", "USR1",
                    before="trap 'echo saved; exit' USR1")
    booked = book(host, "--maintenance", "box", begin="now")
    host.await_state(victim.id, "queued")
    assert "maintenance" in host.show(victim.id)["attempts"][0]["reason"]
    assert "saved" in host.call("logs", victim.id).stdout
    assert "maintenance" in host.call("run", "--no-wait", "--gpus", 0, "--time", "1m", "true",
                                      status=75).stderr
    assert "takes no job" in host.refusal("--reservation", booked)
    [reservation] = listed(host)
    assert (reservation["users"], reservation["hosts"]) == ([], ["box"])
    host.call("unreserve", booked)
    victim.started(2)


@pytest.mark.parametrize("flags, status, words", [
    (["--time", "1h"], 2, "needs --begin WHEN and --time"),
    (["--begin", "now"], 2, "needs --begin WHEN and --time"),
    (["--begin", "01/02/2099", "--time", "1h"], 2, "read two ways"),
    (["--begin", "2099-10-25 02:30", "--time", "1h"], 2, "read two ways"),
    (["--begin", "2099-03-29 02:30", "--time", "1h"], 2, "does not exist"),
    (["--begin", "2020-01-01", "--time", "1h"], 1, "has passed"),
    *[(["--begin", "+1h", "--time", "1h", *flags], status, words) for flags, status, words in [
        (["--gpus", 2], 1, "has only 1"), (["--gpus", 0], 1, "at least one"),
        (["--share", "4G"], 1, "whole cards"), (["--cpus", 2], 1, "cards alone"),
        (["--for", "no-such-user"], 2, "no user"), (["box"], 2, "after --maintenance"),
        (["--maintenance", "other"], 1, "no host 'other'"),
        (["--maintenance", "--gpus", 1], 2, "takes no --gpus")]],
])
def test_refusals(lab, flags, status, words):
    host = lab.host(cards(1))
    assert words in host.call("reserve", *flags, status=status, env=BERLIN).stderr
    assert listed(host) == []


def test_times_hold_across_a_change_of_the_clocks(lab):
    host = lab.host(cards(1))
    book(host, begin="2099-03-29 01:00", time="2h", env=BERLIN)
    book(host, begin="2099-10-25", time="24h", env=BERLIN)
    spring, autumn = listed(host)
    assert (spring["begin"], spring["end"]) == ("2099-03-29T00:00:00.000Z",
                                                "2099-03-29T02:00:00.000Z")
    assert moment(autumn["end"]) - moment(autumn["begin"]) == timedelta(hours=24)
    assert re.findall(r"\d\d:\d\d CES?T", host.call("reservations", env=BERLIN).stdout) == [
        "01:00 CET", "04:00 CEST", "00:00 CEST", "23:00 CET"]


@needs_root
def test_who_may_book_and_enter(lab):
    machine = Machine(lab, cards(3), "limits: {gpus: 1}\nuser_limits: {daemon: {reserve: 3h}}")
    root, one, two = machine.root, machine.one, machine.two
    assert "limits.reserve is not set" in reserve(two, status=1).stderr
    assert "administrator" in reserve(one, "--maintenance", status=1).stderr
    assert "the limit for daemon is 1" in reserve(one, "--gpus", 2, status=1).stderr
    own = book(one, begin="+5h", time="2h")
    assert "4h reserved in all" in reserve(one, begin="+9h", time="2h", status=1).stderr
    assert "2 GPUs reserved at once" in reserve(one, begin="+6h", status=1).stderr
    assert "is not for bin" in two.refusal("--reservation", own)
    assert "made by daemon" in two.call("unreserve", own, status=1).stderr
    one.call("unreserve", own)

    granted = book(root, "--gpus", 2, "--for", "bin", begin="now")
    inside = occupy(two, "--gpus", 2, "--reservation", granted)
    stranded = enqueue(two, "--gpus", 2, "--reservation", granted)
    root.call("unreserve", granted)
    assert "more GPUs than its owner may hold" in two.show(stranded.id)["reason"]
    two.call("cancel", inside.id)
    two.call("run", "true")


@needs_root
def test_a_user_cannot_book_the_cards_that_are_kept_for_a_waiting_job(lab):
    machine = Machine(lab, cards(2), "limits: {reserve: 3h}")
    occupy(machine.two, "--time", "2h")
    wide = enqueue(machine.two, "--gpus", 2, "--time", "2h")
    assert f"job {wide.id}" in reserve(machine.one, time="2h", status=1).stderr
    book(machine.one, begin="now")


@needs_root
def test_users_reservations_are_bounded_together(lab):
    machine = Machine(lab, cards(4), "limits: {reserve: 3h}\n"
                      "projects: {p: {members: [daemon, '@bin'], limits: {gpus: 2}}}")
    one, two = machine.one, machine.two
    book(one, "--gpus", 2)
    machine.restart()
    assert "the limit for the project p is 2" in reserve(two, status=1).stderr
    assert "a year ahead" in reserve(two, begin="+400d", status=1).stderr
    for day in range(1, 11):
        book(two, begin=f"+{day}d", time="1s")
    assert "10 reservations already" in reserve(two, begin="+20d", time="1s", status=1).stderr


def test_a_job_with_a_long_grace_is_ended_that_much_earlier(lab):
    host = lab.host(cards(1))
    job = occupy(host, "--reservation", book(host, begin="now"), "--grace", "5m")
    assert moment(listed(host)[0]["end"]) - moment(host.show(job.id)["deadline"]) == timedelta(
        minutes=5)
