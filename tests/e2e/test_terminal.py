"""`gpulot top` and the tables, as a real terminal shows them."""
import os
import re

import pytest

from harness import cards
from monitoring import AWKWARD, process, set_card
from terminal import Terminal, width
from workloads import enqueue, occupy

COLOUR = re.compile(r"\x1b\[(?:\d+;)*3[0-7]")


def line_with(screen, text):
    [line] = [line for line in screen.splitlines() if text in line]
    return line


def test_top_shows_cards_jobs_outsiders_and_reasons(lab):
    host = lab.host(cards(3, temperature_c=55))
    running = occupy(host, "--pin", "0", "--name", AWKWARD)
    set_card(host, 0, processes=[process(running.pid, 12288)], utilization_percent=100)
    set_card(host, 1, processes=[process(os.getpid(), 6000, "\x1b[2Jsd")], utilization_percent=25)
    set_card(host, 2, fault="lost")
    waiting = enqueue(host, "--after", running.id, "--name", "next")
    top = Terminal(host, "top")

    screen = top.shows("box: 3 simulated GPUs, 1 running, 1 waiting", "██", "12G")
    assert re.match(r"  0 RTX A5000  ■{4}·{4}  12/24G  ■{8} 100% +█+  job 1$",
                    line_with(screen, "100%"))
    assert line_with(screen, "25%").endswith("+\\x1b[2Jsd")
    assert f"outside gpulot: pid {os.getpid()}" in screen and "GPU 2 is lost" in screen
    assert f"waiting for job {running.id} to" in line_with(screen, f"  {waiting.id}  ")
    assert '=1+1 "a\\b",\\n\\x1b[31m$(touch x)訓' in screen
    assert COLOUR.search(top.screen("-e"))

    top.resize(130, 30)
    top.shows("TEMP", "55C")
    top.resize(40, 10)
    top.shows("100%", "q quit", without=["LAST", "■"])
    top.resize(3, 2)
    top.shows("q", without=["quit"])
    top.resize(80, 24)
    top.shows("LAST 10s", "next")
    top.press("q")
    top.shows("exited 0", without=["LAST"])


def test_top_reads_a_log_and_cancels_the_chosen_job(lab):
    host = lab.host(cards(2))
    first = occupy(host)
    second = occupy(host, before=r"seq 100; printf '1%%\r\033[32mall done\033[0m \033]0;x\007\n'",
                    after="echo later; sleep 600")
    third = enqueue(host)
    top = Terminal(host, "top")
    top.shows(f"> {first.id} ")
    top.press("Down", "l")
    assert "\nall done \\x1b]0;x\\x07\n" in top.shows(f"The log of job {second.id}", "all done")
    second.open()
    top.shows("later")
    top.press("Home")
    top.shows("\n1\n2\n", "paused")

    top.press("q", "End", "Enter")
    top.shows(f"job {third.id} has not started")
    top.press("c", "n", "Up", "c")
    top.shows(f"Cancel job {second.id} ")
    # The question stays about the same job, though the list moves under it.
    first.open()
    third.started()
    top.shows("2 running, 0 waiting")
    top.press("y")
    host.await_state(second.id, "cancelled")
    assert host.state(third.id) == "running"


def test_top_scrolls_through_many_cards_and_jobs(lab):
    host = lab.host(cards(32))
    host.submit("--array", "1-150", "--pin", "31", "--", "sleep", "600")
    late = occupy(host, "--pin", "0", "--name", "newcomer")
    top = Terminal(host, "top")
    top.shows("2 running, 149 waiting", "Left and Right", f"job {late.id}", "newcomer",
              "0/150 done")
    top.press("Enter")
    top.shows("> 1.1 ", "\nv ", "q back")
    top.press(*["Right"] * 4, "End")
    top.shows(" 31 RTX", "job 1.1", "> 1.150 ", without=["newcomer"])
    top.press("q")
    top.shows("newcomer", "q quit")


def test_top_outlasts_its_daemon_and_can_be_plain(lab):
    host = lab.host(cards(1, utilization_percent=50))
    job = occupy(host, "--name", "é")
    top = Terminal(host, "top", env={"NO_COLOR": "1", "LANG": "C"})
    assert top.shows("####.... ", "1 running").isascii()
    assert not COLOUR.search(top.screen("-e"))
    host.kill_daemon()
    job.open()
    top.shows("No jobs.", "q quit")


def test_top_says_what_it_needs(lab):
    host = lab.host(cards(1))
    assert "needs a terminal" in host.call("top", status=1).stderr
    assert "unknown flag --fast" in host.call("top", "--fast", status=2).stderr
    assert "cancel it" in host.call("top", "--help").stdout
    Terminal(host, "top", env={"TERM": "dumb"}).shows("TERM=dumb", "exited 1")


@pytest.mark.parametrize("columns", [80, 45])
def test_tables_fit_the_terminal(lab, columns):
    host = lab.host(cards(2, name="NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition"))
    occupy(host, "--gpus", "2", "--name", "訓練" * 20)
    enqueue(host, "--name", AWKWARD)
    for words in (["gpus"], ["jobs"], ["usage", "--by", "job"], ["usage", "--by", "model"], []):
        terminal = Terminal(host, *words, columns=columns, rows=60)
        terminal.shows("exited 0")
        lines = [line.rstrip() for line in terminal.screen("-J").splitlines()]
        table = [line for line in lines if not line.startswith(("gpulot:", "box:"))]
        assert max(map(width, table)) <= columns, "\n".join(lines)
        if words == ["gpus"]:
            assert "GPU-00000001-1111-2222-3333-444444444444" in "\n".join(table)


def test_tables_are_styled_only_where_that_is_wanted(lab):
    host = lab.host(cards(1))
    for env, bold in (({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)):
        terminal = Terminal(host, "gpus", env=env)
        terminal.shows("exited 0")
        assert ("\x1b[1mGPU" in terminal.screen("-e")) == bold
    piped = host.call("gpus", env={"TERM": "xterm", "COLUMNS": "20"}).stdout
    assert "\x1b" not in piped and len(piped.splitlines()) == 2
