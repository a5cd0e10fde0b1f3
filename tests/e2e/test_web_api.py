"""The HTTP API of `gpulot web`. Every reply is also held to the OpenAPI description."""
import json
import re
import signal
import urllib.parse

import pytest

from clusters import frozen
from harness import ROOT, cards, until
from monitoring import AWKWARD, QUICK_SAMPLES, process, set_card
from web_api import DESCRIPTION, MARKUP, OPERATIONS, PREFIX
from workloads import enqueue, occupy


def steady(report):
    """Less the estimates, which move with the clock."""
    if isinstance(report, list):
        return [steady(item) for item in report]
    if not isinstance(report, dict):
        return report
    return {key: steady(value) for key, value in report.items()
            if key not in ("expected_start", "expected_end", "earliest_start")}


def test_reports_are_what_the_commands_give(lab, serve):
    host = lab.host(cards(1))
    host.call("wait", host.submit("--name", AWKWARD, "--", "true"))
    host.submit("--hold", "--name", b"caf\xe9", "--", "true")
    host.submit("--hold", "--name", MARKUP, "--grid", "log=a,b", "--", "echo", "{log}")
    for begin in ("+3h", "+1h"):
        host.call("reserve", "--begin", begin, "--time", "1h")
    web = serve(host)
    for path, words in {
        "status": ["status"], "nodes": ["nodes"], "reservations": ["reservations"],
        "jobs/1": ["show", 1], "jobs/3": ["show", 3], "jobs/3.1": ["show", "3.1"],
        "jobs/2/why": ["why", 2], "usage": ["usage"],
        "usage?by=job&since=1d&mine": ["usage", "--by", "job", "--since", "1d", "--mine"],
    }.items():
        assert steady(web.get(path)) == steady(host.json(*words)), path
    for query, words in {
        "": [], "all": ["--all"], "all=false": [], "all=1&mine=true": ["--all"], "id=3": [3],
        "state=done&state=held": ["--state", "done,held"], "name=caf%E9": ["--name", b"caf\xe9"],
    }.items():
        assert web.get(f"jobs?{query}") == {**host.json("jobs", *words), "next": None}, query
    csv = web.call("GET", "usage?by=job&csv").body.decode()
    assert csv == host.call("usage", "--by", "job", "--csv").stdout and "\"'=1+1" in csv


def test_jobs_are_paged(lab, serve):
    host = lab.host(cards(1))
    host.submit("--hold", "--array", "1-600", "--", "true")
    web = serve(host)
    first = json.loads(web.fetch("GET", f"{PREFIX}/jobs").body)
    second = web.get(f"jobs?from={first['next']}")
    assert (len(first["jobs"]), second["next"]) == (500, None)
    assert [job["id"] for job in first["jobs"] + second["jobs"]] == [
        f"1.{index}" for index in range(1, 601)]


def test_the_description_has_every_endpoint_and_parameter(lab, serve):
    source = (ROOT / "src/web/endpoints.c").read_text()
    assert {f"/{path}" for path in re.findall(r'\{"([^"]+)",[^"]*?ENDPOINT_', source)} == {
        path for _, path in OPERATIONS}
    names = {parameter["name"] for operation in OPERATIONS.values()
             for parameter in operation.get("parameters", [])}
    assert set(re.findall(r'\{(?:\.name = )?"(\w+)"(?:\}|, \.value)', source)) <= names

    host = lab.host(cards(1))
    host.submit("--hold", "--", "true")
    web = serve(host)
    assert web.get("openapi.json") == DESCRIPTION
    for (method, path), operation in OPERATIONS.items():
        query = urllib.parse.urlencode({each["name"]: each["example"]
                                        for each in operation.get("parameters", [])
                                        if each["in"] == "query"})
        if path == "/events":
            assert web.events(f"?{query}").until(event="job_submit")
        else:
            web.call(method, f"{path[1:].format(id=1)}?{query}")


def test_errors_are_json_and_name_their_cause(lab, serve):
    host = lab.host(cards(1))
    host.call("run", "--", "true")
    host.await_state(1, "done")
    web = serve(host)
    for method, path, status, cause in [
        ("GET", "jobs/9", 404, "no job 9"), ("GET", "jobs?id=9", 404, "no job 9"),
        ("GET", "jobs/x", 404, "'x'"), ("GET", "jobs/1/environment", 404, "openapi.json"),
        ("GET", "jobs?stat=done", 400, "did you mean state?"), ("GET", "jobs?help", 400, "'help'"),
        ("GET", "jobs?state=asleep", 400, "'asleep'"), ("GET", "jobs?all=maybe", 400, "'maybe'"),
        ("GET", "jobs?name=", 400, "needs a value"), ("GET", "jobs?name=%00", 400, "NUL"),
        ("GET", "jobs?" + "all&" * 65, 400, "more than 64"), ("GET", "jobs?from=x", 404, "'x'"),
        ("GET", "usage?by=moon", 400, "'moon'"), ("GET", "overview?rows=501", 400, "rows"),
        ("GET", "timeline?since=then", 400, "since"), ("GET", "events?since=then", 400, "since"),
        ("GET", "jobs/1/log", 409, "'gpulot run'"), ("POST", "jobs/1/hold", 409, "already ended"),
        ("GET", "jobs/1/cancel", 405, "use POST"), ("POST", "jobs", 405, "use GET"),
        ("DELETE", "jobs/1", 405, "use GET"), ("POST", "submit", 404, "there is no"),
    ]:
        assert cause in json.loads(web.call(method, path, status).body)["error"], path
    assert "Last-Event-ID" in web.get("events", status=400, headers={"Last-Event-ID": "x"})["error"]


def test_actions(lab, serve):
    host = lab.host(cards(1))
    first, second = occupy(host), enqueue(host)
    web = serve(host)
    assert web.post(f"jobs/{second.id}/hold") == {"id": second.id, "notices": []}
    assert [job["state"] for job in web.get("overview")["queue"]["jobs"]] == ["held"]
    web.post(f"jobs/{first.id}/requeue")
    first.started(2)
    web.post(f"jobs/{second.id}/release")
    assert [job["state"] for job in web.get("overview")["queue"]["jobs"]] == ["queued"]
    web.post(f"jobs/{first.id}/cancel")
    second.started()
    assert host.state(first.id) == "cancelled"
    assert web.post(f"jobs/{first.id}/requeue?failed")["notices"] == [
        "no failed job is left to requeue"]


def test_a_log_is_served_whole_and_in_ranges(lab, serve):
    host = lab.host(cards(1))
    written = MARKUP.encode() + bytes(range(256)) * 1200
    (host.home / "text").write_bytes(written)
    job = host.submit("--hold", "--", "cat", "text")
    web = serve(host)
    assert web.call("GET", f"jobs/{job}/log", headers={"Range": "bytes=-9"}).body == b""
    host.call("release", job)
    host.call("wait", job)
    size = len(written)
    for asked, first, end in [("0-0", 0, 1), ("5-", 5, size), ("-10", size - 10, size),
                              (f"-{2 * size}", 0, size), (f"200000-{2 * size}", 200000, size)]:
        reply = web.call("GET", f"jobs/{job}/log", 206, {"Range": f"bytes={asked}"})
        assert reply.body == written[first:end]
        assert reply.headers["Content-Range"] == f"bytes {first}-{end - 1}/{size}"
    for ignored in (None, "bytes=5-1", "bytes=0-1,5-6", "lines=1-2"):
        reply = web.call("GET", f"jobs/{job}/log", 200, {"Range": ignored})
        assert reply.body == written
        assert (reply.headers["Content-Type"], reply.headers["X-Content-Type-Options"]) == (
            "text/plain; charset=utf-8", "nosniff")
    past = web.call("GET", f"jobs/{job}/log", 416, {"Range": f"bytes={size}-"})
    assert past.headers["Content-Range"] == f"bytes */{size}"


def test_events_are_followed_and_resumed(lab, serve):
    host = lab.host(cards(1))
    host.call("wait", host.submit("--", "true"))
    web = serve(host)
    stream = web.events()
    start = stream.next()
    assert start.data == {"event": "daemon", "connected": True, "reason": None}
    job = host.submit("--name", AWKWARD, "--", "true")
    live = stream.until(event="job_end")
    printed = [json.loads(line) for line in host.call("events", "--json").stdout.splitlines()]
    assert [event.data for event in live] == [each for each in printed if each["id"] == job]
    assert [event.id for event in live] == [str(event.data["seq"]) for event in live]
    assert web.events(last_id=start.id).until(event="job_end") == live
    assert web.events(last_id=live[0].id).until(event="job_end") == live[1:]
    assert [event.data for event in web.events("?since=1h").until(id=job, state="done")] == printed


def test_a_long_run_of_events_comes_whole_and_in_order(lab, serve):
    host = lab.host(cards(1))
    web = serve(host)
    live = web.events()
    start = live.next()
    job = host.submit("--hold", "--array", "1-1200", "--name", "n" * 200, "--", "true")
    host.call("cancel", job)
    last = host.submit("--hold", "--", "true")
    for stream in (live, web.events(last_id=start.id)):
        numbers = [int(event.id) for event in stream.until(id=last)]
        assert numbers == list(range(1, 1203))


def test_the_loss_of_the_daemon_is_told_and_the_server_goes_on(lab, serve):
    host = lab.host(cards(1))
    job = host.submit("--hold", "--", "true")
    web = serve(host)
    stream = web.events()
    assert stream.next().data["connected"]
    with frozen(host.daemon_pid()):
        waiting = web.send("GET", f"{PREFIX}/status")
        assert web.get("server")["host"] == "box"
        assert stream.until(connected=False)[0].data["reason"]
        assert waiting.getresponse().status == 503
    stream.until(connected=True)
    host.kill_daemon()
    host.call("cancel", job)
    assert stream.until(event="job_end")[-1].data["id"] == job


def test_the_overview_has_the_cards_and_what_needs_attention(lab, serve):
    host = lab.host(cards(5, utilization_percent=0), config=QUICK_SAMPLES)
    busy = occupy(host, "--pin", 0, "--share", "1G", "--time", "1h", "--name", MARKUP)
    idle = occupy(host, "--pin", 1)
    set_card(host, 0, processes=[process(busy.pid, 1500)], utilization_percent=80)
    set_card(host, 2, processes=[process(1900001, 900, "ollama")])
    host.call("drain", 3)
    web = serve(host)

    def ready():
        overview = web.get("overview")
        found = {(item["kind"], item["index"], item["job"]) for item in overview["attention"]}
        return found == {("overrun", 0, busy.id), ("idle", 1, idle.id),
                         ("outside", 2, None)} and overview
    overview = until(ready, pause_s=0.1)
    gpus = overview["nodes"][0]["gpus"]
    assert [gpu["use"] for gpu in gpus] == ["held", "held", "outside", "drained", "free"]
    assert (gpus[0]["load_percent"], gpus[0]["drift"]) == (80, ["overrun"])
    holder, = gpus[0]["jobs"]
    assert (holder["name"], holder["share_mib"], holder["memory_mib"], holder["deadline"]) == (
        MARKUP, 1024, 1500, host.show(busy.id)["deadline"])
    assert overview["hosts"] == [{"host": "box", "state": "up", "gpus": 5, "gpus_held": 2,
                                  "gpus_free": 1, "attention_count": 3}]
    assert web.get("overview?hosts=other")["nodes"] == []


def test_the_overview_lists_the_queue_in_order(lab, serve):
    host = lab.host(cards(1))
    failed = host.submit("--", "false")
    host.call("wait", failed, status=1)
    array = occupy(host, "--array", "1-3", "--time", "1h")
    held = host.submit("--hold", "--", "true")
    late, urgent = (host.submit("--priority", priority, "--time", "1h", "--", "true")
                    for priority in (-5, 5))
    web = serve(host)
    overview = web.get("overview")
    queue = overview["queue"]["jobs"]
    assert [job["id"] for job in queue] == [urgent, array.id, late, held]
    assert all(job["reason"] for job in queue) and queue[0]["expected_start"]
    assert [job["members"] for job in overview["active"]["jobs"]] == [{"queued": 2, "running": 1}]
    assert (overview["running"], overview["waiting"]) == (1, 5)
    assert [(end["id"], end["state"]) for end in overview["ends"]] == [(failed, "failed")]
    for first, ids, more in [(1, [array.id, late], True), (3, [held], False), (9, [], False)]:
        page = web.get(f"overview?rows=2&first_waiting={first}")["queue"]
        assert ([job["id"] for job in page["jobs"]], page["more"]) == (ids, more)


def test_the_timeline_has_what_ran_what_runs_and_what_is_expected(lab, serve):
    host = lab.host(cards(2))
    host.call("run", "--pin", 1, "--", "false", status=1)
    host.await_state(1, "failed")
    running = occupy(host, "--pin", 0, "--time", "1h")
    host.call("requeue", running.id)
    running.started(2)
    waiting = host.submit("--gpus", 2, "--time", "1h", "--", "true")
    host.submit("--hold", "--", "true")
    web = serve(host)
    timeline = web.get("timeline")
    spans = sorted(timeline["spans"], key=lambda span: span["start"])
    attempts = host.show(running.id)["attempts"]
    assert [(span["id"], span["state"], host.indexes(span["gpus"])) for span in spans] == [
        ("1", "failed", [1]), (running.id, attempts[0]["state"], [0]), (running.id, "running", [0]),
        (waiting, "expected", [0, 1])]
    assert spans[2]["end"] == spans[3]["start"] == host.show(running.id)["deadline"]
    assert timeline["complete"]
    assert {span["state"] for span in web.get("timeline?since=now")["spans"]} == {
        "running", "expected"}

    host.call("cancel", host.submit("--hold", "--array", "1-1001", "--", "true"))
    assert not web.get("timeline?since=1h")["complete"]


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
def test_it_stops_cleanly_with_requests_under_way(lab, serve, signum):
    host = lab.host(cards(1))
    job = host.submit("--hold", "--", "true")
    web = serve(host)
    web.events().next()
    with frozen(host.daemon_pid()):
        for path in ("status", "overview", "events", f"jobs/{job}/log"):
            web.send("GET", f"{PREFIX}/{path}")
        web.get("server")
        web.process.send_signal(signum)
        assert web.process.wait() == 0
