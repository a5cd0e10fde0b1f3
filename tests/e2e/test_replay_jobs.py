"""gpulot replay --jobs, on small made-up traces, a daemon's history and the published traces."""
import collections
import json
import math
import os
import pathlib
import random
import xml.etree.ElementTree as ElementTree

import pytest
from test_replay import replay, rows

from harness import cards

ORDERS = ["fair", "quick", "easy", "sjf"]
HEADER = "job_id,submission_time,duration,num_gpu"
# b cannot start until a ends. c could run beside a, and is the smallest.
SMALL = f"{HEADER}\na,0,100,4\nb,1,50,8\nc,2,60,1\nd,3,0,0\n"


def run(path, hosts, *flags, **options):
    return replay("--jobs", path, "--hosts", hosts, *flags, **options)


def write(folder, text):
    path = folder / "jobs.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def schedule(path, hosts, order, *flags):
    out = path.with_name("schedule.csv")
    report = json.loads(run(path, hosts, "--order", order, "--schedule", out, "--json",
                            *flags).stdout)
    return report, rows(out)


@pytest.mark.parametrize("order, starts, idle_percent", [
    ("fair", [0, 100, 150, 3], 100 * 99 * 4 / (149 * 8)),
    ("easy", [0, 100, 2, 3], 100 * (39 * 4 + 60 * 3) / (99 * 8)),
    ("sjf", [0, 100, 2, 3], 100 * (39 * 4 + 60 * 3) / (99 * 8)),
])
def test_a_small_trace_by_hand(tmp_path, order, starts, idle_percent):
    report, placed = schedule(write(tmp_path, SMALL), 1, order)
    assert [(row["job_id"], int(row["start_time"]), row["hosts"]) for row in placed] == list(
        zip("abcd", starts, ["0", "0", "0", ""]))
    waits = [start - submitted for submitted, start in enumerate(starts)]
    assert (report["mean_wait_s"], report["p99_wait_s"]) == (sum(waits) / 4, max(waits))
    assert report["idle_percent"] == pytest.approx(idle_percent)


def made_up(seed):
    draw, now, lines = random.Random(seed), 0, [f"{HEADER},user,name,time_limit"]
    for number in range(400):
        now += draw.choice([0, 0, 1, 900, 4000])
        name, scale = draw.choice([("check", 60), ("eval", 900), ("train", 30000)])
        length = draw.randint(scale // 2, scale)
        lines.append(f"j{number},{now},{length},{draw.choice([1, 1, 1, 2, 4, 6, 12])},"
                     f"user{draw.randrange(3)},{name},{draw.choice(['', 2 * scale])}")
    return "\n".join(lines)


@pytest.mark.parametrize("order", ORDERS)
def test_every_schedule_is_feasible_and_gives_the_reported_waits(tmp_path, order):
    path = write(tmp_path, made_up(1))
    report, placed = schedule(path, 3, order, "--gpus-per-host", 4)
    changes, waits = [], []
    for job, row in zip(rows(path), placed, strict=True):
        gpus, start, hosts = int(job["num_gpu"]), int(row["start_time"]), row["hosts"].split("|")
        assert row["job_id"] == job["job_id"] and len(set(hosts)) == math.ceil(gpus / 4)
        waits.append(start - int(job["submission_time"]))
        for host in hosts:
            changes += [(start, min(gpus, 4), host),
                        (start + int(job["duration"]), -min(gpus, 4), host)]
    held = collections.Counter()
    for _, change, host in sorted(changes):
        held[host] += change
        assert held[host] <= 4 and host in "012"
    assert min(waits) == 0 and report["mean_wait_s"] == pytest.approx(sum(waits) / len(waits))
    assert report["p99_wait_s"] == sorted(waits)[395]


@pytest.mark.parametrize("order", ["fair", "quick"])
def test_the_real_orders_learn_a_duration_only_when_the_job_ends(tmp_path, order):
    lines = made_up(2).split("\n")
    _, before = schedule(write(tmp_path, "\n".join(lines)), 2, order)
    moment = sorted(int(row["start_time"]) for row in before)[200]
    for number, row in enumerate(before, 1):
        cells = lines[number].split(",")
        if int(row["start_time"]) + int(cells[2]) > moment:
            lines[number] = ",".join([*cells[:2], str(int(cells[2]) * 3), *cells[3:]])
    _, after = schedule(write(tmp_path, "\n".join(lines)), 2, order)
    assert after != before
    assert [row for row in after if int(row["start_time"]) <= moment] == [
        row for row in before if int(row["start_time"]) <= moment]


def test_a_labs_own_history_replays(lab, tmp_path):
    host = lab.host(cards(2))
    host.call("run", "--name", '=a,"b"', "--gpus", 2, "--time", "1h", "gpulot", "run", "true")
    host.submit("--hold", "true")
    path = write(tmp_path, host.call("jobs", "--all", "--csv").stdout)
    [job] = rows(path)
    assert (job["job_id"], job["num_gpu"], job["name"], job["time_limit"]) == (
        "1", "2", '\'=a,"b"', "3600")
    _, [placed] = schedule(path, 1, "quick")
    assert float(placed["start_time"]) == float(job["submission_time"])


def test_the_table_and_the_plot_have_each_order(tmp_path):
    path, plot = tmp_path / "<&>.csv", tmp_path / "waits.svg"
    path.write_text(SMALL)
    table = run(path, 1, "--order", ",".join(ORDERS), "--plot", plot).stdout
    assert [line.split()[0] for line in table.splitlines()[3:]] == ORDERS
    figure = ElementTree.parse(plot)
    assert len(figure.findall("{*}polyline")) == 2 * len(ORDERS)
    assert any("<&>.csv" in text.text for text in figure.findall("{*}text"))


@pytest.mark.parametrize("text", [
    SMALL.replace("\n", "\r\n").encode("utf-16"), "My lab\n\n" + SMALL.replace(",", ";"),
    f"{HEADER}\nd,3,0,0\nc,2,60.0,1\nb,1,5e1,8.0\na,0,100,4\n",
])
def test_files_as_people_save_them(tmp_path, text):
    assert schedule(write(tmp_path, text), 1, "fair")[1] == schedule(
        write(tmp_path, SMALL), 1, "fair")[1]


@pytest.mark.parametrize("row, flags, status, words", [
    ("e,4,1,9", [], 1, "line 6: job e needs 9 GPUs, and the hosts have 8"),
    ("e,4,-1,1", [], 1, "duration: '-1' is not"), ("e,nan,1,1", [], 1, "submission_time: 'nan'"),
    ("e,4,,1", [], 1, "duration: ''"), (",4,1,1", [], 1, "no job_id"),
    ('e,4,"1,200",1', [], 1, "duration: '1,200'"),
    ("", ["--order", "fast"], 2, "is not fair"), ("", ["--order", "sjf,sjf"], 2, "twice"),
    ("", ["--order", "sjf,easy", "--schedule", "x"], 2, "one order"),
    ("", ["--seed", 1], 2, "--seed is for --pods"),
])
def test_refusals(tmp_path, row, flags, status, words):
    assert words in run(write(tmp_path, SMALL + row), 1, *flags, status=status).stderr


def test_the_trace_is_never_overwritten(tmp_path):
    path = write(tmp_path, SMALL)
    assert "part of the trace" in run(path, 1, "--schedule", path, status=1).stderr
    assert path.read_text() == SMALL


@pytest.mark.skipif("GPULOT_TEST_DATA" not in os.environ, reason="needs GPULOT_TEST_DATA")
def test_quick_shortens_the_waits_of_a_published_trace():
    path = pathlib.Path(os.environ["GPULOT_TEST_DATA"], "itp/cluster01.csv")
    fair, quick = json.loads(run(path, 8, "--order", "fair,quick", "--json").stdout)["runs"]
    assert quick["mean_wait_s"] < 0.6 * fair["mean_wait_s"]
    assert quick["p99_wait_s"] < fair["p99_wait_s"]
