"""The page in Chromium, against a cluster of two hosts."""
from clusters import Cluster
from monitoring import QUICK_SAMPLES, process, set_card
from web_api import MARKUP
from workloads import enqueue, occupy

USER = 61001


def test_each_view_and_action_reaches_the_other_host(lab, serve, page):
    cluster = Cluster(lab)
    a, b = (cluster.join(name, config=QUICK_SAMPLES, system=True, accounts={"user1": USER})
            for name in "ab")
    cluster.await_all_up()
    user = b.as_user(USER)
    web = serve(user.on_our_network())
    page.open(web)
    page.shows("of 4 on 2 hosts")

    words = lab.fresh("words")
    words.write_text(f"{MARKUP}\n")
    job = occupy(user, "--where", "host = a", "--share", "1G", "--time", "20m", "--name", MARKUP,
                 before=f"cat {words}")
    index = user.show(job.id)["gpus"][0]["index"]
    set_card(a, index, processes=[process(job.pid, 1536)], utilization_percent=73)
    set_card(a, 1 - index, processes=[process(1900001, 900, "ollama")])
    for text in (MARKUP, "user1", "73%", "Over its share", "ollama"):
        page.shows(text, ".host[data-key=a]")
    page.lists(["Free", "Free"], ".host[data-key=b] .badge")
    page.click(".attention a", f"a, GPU {1 - index}")
    page.shows("2 free", ".chip[data-key=b]")
    assert page.texts(".host h3") == ["a"]

    page.click(".card .job")
    page.shows(MARKUP, ".log")
    page.shows("512 MiB over its share")
    set_card(a, index, processes=[])
    page.click("main button", "Requeue")
    page.click("#agree")
    job.started(2)
    page.lists(["2", "1"], "[data-key=attempts] td:first-child")

    sweep = enqueue(user, "--where", "host = b", "--gpus", 2, "--array", "1-2", "--time",
                    "10m").started()
    page.go(f"#/jobs/{sweep.id}")
    for button, counts in [("Hold", "1 held"), ("Release", "1 queued")]:
        page.click("main button", button)
        page.shows(counts, ".progress")
    page.click(".top a", "Timeline")
    page.shows(MARKUP, ".rows[data-key=a] .span")
    page.shows(f"{sweep.id}.2", ".rows[data-key=b] .span[data-state=expected]")
    page.click(".top a", "Usage")
    page.shows("user1", ".chart")
    for path in ("status", "nodes", "jobs?all", f"jobs/{sweep.id}/why", "overview", "timeline"):
        web.get(path)
    page.go(f"#/jobs/{sweep.id}")
    page.click("main button", "Cancel all")
    page.click("#agree")
    page.shows("2 cancelled")
    assert page.texts("main img") == [] and page.console() == []

    # The controller is on this host, so the page must also see the next one take over.
    page.go("#/")
    a.call("daemon", "stop")
    page.shows("Silent", ".host[data-key=a] > header")
    page.shows("Live", "#connection")
    assert [line for line in page.console() if "status of 503" not in line] == []


def test_many_hosts_are_shown_a_page_at_a_time(lab, serve, page):
    cluster = Cluster(lab)
    names = [cluster.join(f"n{number}", 1).name for number in range(1, 14)]
    cluster.await_all_up()
    page.open(serve(cluster.hosts[0].on_our_network()))
    page.lists(names, ".chip > span:first-child")
    for view, headings in [("Overview", ".host h3"), ("Timeline", ".rows h3")]:
        page.click(".top a", view)
        page.lists(names[:12], headings)
        page.click(".pager a", "Next")
        page.lists(names[12:], headings)
        page.shows("Hosts 13–13 of 13")
