"""The HTTP API of a cluster. tests/web has its page."""
from harness import until
from monitoring import QUICK_SAMPLES, process, set_card
from workloads import occupy


def test_another_hosts_meters_log_and_events_are_served(cluster, serve):
    a, b = (cluster.join(name, config=QUICK_SAMPLES) for name in "ab")
    cluster.await_all_up()
    web = serve(a.on_our_network())
    stream = web.events()
    stream.next()
    job = occupy(a, "--where", "host = b", "--gpus", 2, "--time", "1h", before="seq 60000")
    assert stream.until(event="job_start")[-1].data["host"] == "b"

    def card():
        return web.get("overview?hosts=b")["nodes"][0]["gpus"][0]
    for load in (40, 90):
        set_card(b, 0, processes=[process(job.pid, 100 * load)], utilization_percent=load)
        until(lambda: (found := card())["load_percent"] == load
              and found["jobs"][0]["memory_mib"] == 100 * load, "the sample", pause_s=0.1)
    assert [(span["id"], len(span["gpus"])) for span in web.get("timeline")["spans"]] == [
        (job.id, 2)]
    assert web.get("timeline?hosts=a")["spans"] == []
    assert [each["id"] for each in web.get("jobs")["jobs"]] == [job.id]
    written = "".join(f"{number}\n" for number in range(1, 60001)).encode()
    until(lambda: web.call("GET", f"jobs/{job.id}/log").body == written, "the log", pause_s=0.1)

    b.call("daemon", "stop")
    until(lambda: card()["load_percent"] is None, "a silent host's meters to go", pause_s=0.1)
    assert card()["use"] == "held"
    assert "b is silent" in web.get(f"jobs/{job.id}/log", status=503)["error"]
