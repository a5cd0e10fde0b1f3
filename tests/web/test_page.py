"""The page in Chromium, against one host's daemon."""
import re

from selenium.webdriver.common.keys import Keys

from harness import cards
from monitoring import QUICK_SAMPLES, process, set_card
from system_daemon import Machine
from web_api import MARKUP
from workloads import enqueue, occupy

QUEUE, LOG = "[data-key=queue]", "[data-key=log]"


def assert_markup_stayed_text(page):
    assert page.texts("main img, main b:empty, main [onerror]") == []


def expect_only_failed_requests(page):
    """Chromium itself notes each request that is refused or unanswered."""
    assert [line for line in page.console() if "Failed to load resource" not in line] == []


def test_an_empty_lab_says_what_to_do_and_the_token_leaves_the_address(lab, serve, page):
    web = serve(lab.host(cards(2)))
    page.open(web)
    assert web.token not in page.driver.current_url
    page.driver.refresh()
    page.shows("gpulot submit", QUEUE)
    assert page.texts(".card .badge") == ["Free", "Free"]
    for view, advice in [("Timeline", "Choose a longer one"), ("Usage", "--project NAME")]:
        page.click(".top a", view)
        page.shows(advice)
        assert page.driver.title == f"{view} · gpulot"
    page.driver.back()
    page.shows("Timeline", "h1")
    page.go("#/nowhere")
    page.shows("No such page")
    loaded = page.evaluate("performance.getEntriesByType('resource').map((each) => each.name)")
    assert loaded and all(url.startswith(web.url.partition("?")[0]) for url in loaded)


def test_the_overview_follows_the_cards_and_the_queue(lab, serve, page):
    host = lab.host(cards(4, utilization_percent=0), config=QUICK_SAMPLES)
    page.open(serve(host))
    busy = occupy(host, "--pin", 0, "--share", "1G", "--time", "3h", "--name", MARKUP)
    occupy(host, "--pin", 1, "--time", "1h")
    set_card(host, 0, processes=[process(busy.pid, 1536)], utilization_percent=80)
    set_card(host, 2, processes=[process(1900001, 900, "<img>")])
    host.edit_card(3, fault="lost")
    late = enqueue(host, "--pin", 1, "--time", "1h", "--name", "late")
    urgent = enqueue(host, "--pin", 1, "--time", "1h", "--name", MARKUP, "--priority", 5)
    page.lists(["Over its share", "Idle", "Outside process", "Lost"], ".card .badge")
    for words in (MARKUP, "80%", "1 GiB share · 2h 5"):
        page.shows(words, ".card:first-child")
    for words in ("overruns its share", "left it idle", "(<img>, 900 MiB)", "Failed card"):
        page.shows(words, ".attention")
    page.lists([f"{urgent.id} {MARKUP}", f"{late.id} late"], f"{QUEUE} .job")
    for words in ("in about", "job 2"):
        page.shows(words, f"{QUEUE} tbody tr:first-child")
    assert_markup_stayed_text(page)

    page.click(".card .job", "img")
    page.shows("512 MiB over its share")
    page.shows("1.5 GiB now")


def test_a_job_is_followed_and_steered(lab, serve, page):
    host = lab.host(cards(1))
    blocker = occupy(host, "--time", "1h")
    (host.home / "first").write_text(f"{MARKUP}\n10%\r\x1b[32m99%\x1b[0m\r\n")
    job = enqueue(host, "--name", MARKUP, before="cat first", after="echo 'the end ✓'", code=3)
    page.open(serve(host))
    page.click(f"{QUEUE} .job")
    page.shows(MARKUP, "h1")
    page.shows(f"job {blocker.id}", "[data-key=why]")
    page.shows("once it starts", LOG)
    for button, state in [("Hold", "held"), ("Release", "queued")]:
        page.click("main button", button)
        page.shows(state, "h1 .badge")
        assert host.state(job.id) == state

    blocker.open()
    page.shows(f"{MARKUP}\n99%\n", ".log")
    page.click("main button", "Requeue")
    page.click("#agree", f"Requeue job {job.id}")
    job.started(2).open()
    page.shows("the end ✓", ".log")
    page.shows("Exited with status 3", ".reason")
    assert len(page.texts("[data-key=attempts] tbody tr")) == 2
    assert page.texts(".log")[0].count(MARKUP) == 2
    assert_markup_stayed_text(page)
    page.click("main button", "Download")
    assert page.downloaded(f"{job.id}.log") == host.call("logs", job.id).stdout

    page.click("main button", "Requeue")
    job.started(3)
    page.click("main button", "Cancel")
    page.click("#refuse")
    assert host.state(job.id) == "running"
    page.click("main button", "Cancel")
    page.click("#agree", "Cancel job")
    page.shows(f"Job {job.id} is cancelled", "#notice")
    page.shows("cancelled", "h1 .badge")


def test_a_long_log_shows_its_end_and_is_followed(lab, serve, page):
    host = lab.host(cards(1))
    job = occupy(host, before="seq 100000", after="seq 200000 300000")
    page.open(serve(host), f"#/jobs/{job.id}")
    page.shows("\n99999\n100000\n", ".log")
    page.shows("Only its end is shown", LOG)
    job.open()
    page.shows("\n299999\n300000\n", ".log")
    lines = page.texts(".log")[0].split()
    assert lines == [str(number) for number in range(300001 - len(lines), 300001)]
    assert page.evaluate("((log) => log.scrollHeight - log.scrollTop - log.clientHeight)"
                         "(document.querySelector('.log'))") < 2


def test_a_sweep_is_a_grid(lab, serve, page):
    host = lab.host(cards(2))
    sweep = host.submit("--grid", f"a={MARKUP},plain", "--grid", "code=0,1", "--", "sh", "-c",
                        "test -e mended || exit {code}", "{a}")
    array = host.submit("--hold", "--array", "1-501", "--", "true")
    page.open(serve(host), f"#/jobs/{sweep}")
    page.lists(["✓ done", "✕ failed"] * 2, ".member")
    assert page.texts(".grid th") == ["code=0", "code=1", f"a={MARKUP}", "a=plain"]
    assert_markup_stayed_text(page)
    (host.home / "mended").touch()
    page.click("main button", "Requeue failed")
    page.shows("4 done")
    page.click(".member")
    page.shows(f"Job {sweep}.1", "h1")

    page.go(f"#/jobs/{array}")
    page.shows("501 held")
    assert len(page.texts(".member")) == 500
    page.click(".pager a", "Next")
    page.lists(["‖ 501"], ".member")


def test_the_timeline_and_usage(lab, serve, page):
    host = lab.host(cards(2), config="projects: {vision: {members: ['@root']}}")
    # A job that fails teaches no estimate, so the others are expected to take their limits.
    host.call("run", "--pin", 0, "--name", MARKUP, "--", "false", status=1)
    host.await_state(1, "failed")
    running = occupy(host, "--pin", 0, "--time", "20m")
    waiting = enqueue(host, "--pin", 0, "--time", "10m")
    host.call("reserve", "--pin", 1, "--begin", "+30m", "--time", "10m")
    page.open(serve(host), "#/timeline")
    page.shows("Reserved for root", ".row:nth-of-type(2) .reservation")
    failed, active, expected, reserved, now = page.evaluate(
        "arguments[0].map((each) => document.querySelector(each).getBoundingClientRect())",
        [*(f".span[data-state={state}]" for state in ("failed", "running", "expected")),
         ".reservation", ".now"])
    assert failed["left"] <= active["left"] <= now["left"] < active["right"]
    assert abs(active["right"] - expected["left"]) < 1 and failed["top"] == expected["top"]
    assert abs(active["width"] - 2 * reserved["width"]) < 2
    assert page.texts(".span") == [f"1 {MARKUP}", f"{running.id} sh", f"{waiting.id} sh"]
    assert_markup_stayed_text(page)
    page.click(".choices a", "1 day")
    page.shows("1 day back and ahead")
    page.click(".span[data-state=expected]")
    page.shows(f"Job {waiting.id}", "h1")

    host.call("cancel", "--all")
    host.await_state(running.id, "cancelled")
    page.click(".top a", "Usage")
    page.shows("root", "[data-key=user] .chart")
    page.shows("vision", "[data-key=project] .chart")
    page.click("[data-key=project] button", "CSV")
    assert page.downloaded("usage-by-project.csv") == host.call(
        "usage", "--by", "project", "--csv").stdout


def test_the_keyboard_is_enough_and_keeps_its_place(lab, serve, page):
    host = lab.host(cards(1))
    job = occupy(host)
    page.open(serve(host))
    page.shows("In use", ".card")
    page.press(Keys.TAB, Keys.ENTER, Keys.TAB)
    assert page.texts(":focus") == [f"{job.id} sh"]
    host.submit("--hold", "--name", "later", "--", "true")
    page.shows("later", QUEUE)
    assert page.texts(":focus") == [f"{job.id} sh"]
    page.press("/", job.id, Keys.ENTER)
    page.shows(f"Job {job.id}", "h1")
    page.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    page.shows("Go back", ":focus")
    page.press(Keys.ESCAPE)
    page.shows("Cancel", "main :focus")
    assert host.state(job.id) == "running"
    page.press(Keys.ENTER)
    page.shows("Go back", ":focus")
    page.press(Keys.TAB, Keys.ENTER)
    page.shows("cancelled", "h1 .badge")


def test_every_view_fits_a_phone_in_light_and_dark(lab, serve, page):
    host = lab.host(cards(1))
    name = "w" * 200
    occupy(host, "--name", name, before=f"echo {name}")
    host.submit("--name", name, "--grid", f"a={name},b", "--grid", "b=1,2,3,4,5,6", "--", "true")
    page.resize(390)
    page.open(serve(host))
    for address, words in [("#/", "Queue"), ("#/jobs/1", "Attempts"), ("#/jobs/2", "Members"),
                           ("#/jobs/2.1", "Why it waits"), ("#/timeline", "Reservation"),
                           ("#/usage", "By project")]:
        page.go(address)
        page.shows(words)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, address
    colours = {}
    for scheme in ("light", "dark"):
        page.resize(390, scheme=scheme)
        colours[scheme] = [int(re.search(r"\d+", page.evaluate(
            f"getComputedStyle(document.body).{key}"))[0]) for key in ("color", "backgroundColor")]
    assert colours["light"][0] < 64 < 192 < colours["light"][1]
    assert colours["dark"][1] < 64 < 192 < colours["dark"][0]


def test_it_says_when_the_daemon_or_the_server_is_lost_and_recovers(lab, serve, page):
    machine = Machine(lab, cards(1))
    job = machine.one.submit("--hold", "--", "echo", "secret")
    web = serve(machine.two)
    page.open(web, f"#/jobs/{job}")
    page.shows("Only daemon and administrators", LOG)
    assert page.texts("main button") == [] and page.console() == []

    machine.root.call("daemon", "stop")
    machine.daemon.wait()
    page.shows("Lost the daemon", "#problem")
    page.shows("held", "h1")
    machine.start()
    machine.one.call("cancel", job)
    page.shows("cancelled", "h1")
    page.shows("Live", "#connection")
    assert page.texts("#problem:not([hidden])") == []

    page.go("#/jobs/99")
    page.shows("No job 99")
    web.stop()
    page.shows("'gpulot web' does not answer", "#problem")
    page.driver.get(serve(machine.two).url.partition("?")[0])
    page.shows("This page needs its token")
    page.driver.get("about:blank")
    expect_only_failed_requests(page)


def test_a_public_page_has_no_buttons_commands_or_logs(lab, serve, page):
    host = lab.host(cards(1))
    job = occupy(host, before="echo secret")
    page.open(serve(host, "--public"), f"#/jobs/{job.id}")
    page.shows("A public page shows no logs", LOG)
    page.shows("public", "#who")
    assert page.texts("main button") == [] and "secret" not in page.driver.page_source
