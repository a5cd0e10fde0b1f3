"""`gpulot run` behaves as if the prefix were not there, and ends all that it started."""
import fcntl
import os
import pty
import signal
import subprocess
import termios

import pytest

from harness import alive, cards, until
from workloads import Gate, exclusive_use, occupy, read_until, stubborn_child


@pytest.fixture
def host(lab):
    return lab.host(cards(1), config="kill_grace: 1s")


def test_exit_statuses(host):
    host.call("run", "--", "sh", "-c", "exit 42", status=42)
    host.call("run", "--", "sh", "-c", "kill -SEGV $$", status=139)
    assert "not found" in host.call("run", "--", "no-such-program", status=127).stderr
    host.call("run", "--", "/etc/passwd", status=126)
    assert "time limit" in host.call("run", "--time", "1s", "--", "sleep", 600, status=124).stderr
    host.call("run", status=125)
    jobs = host.json("jobs", "--all")["jobs"]
    assert [(job["state"], job["exit_code"]) for job in jobs] == [
        ("failed", 42), ("failed", 139), ("failed", 127), ("failed", 126), ("timeout", 143)]


@pytest.mark.parametrize("script, status", [("exit 3", 3), ("kill -INT $$", 130)])
def test_a_failed_run_has_ended_when_it_returns_though_the_driver_is_slow(host, script, status):
    host.edit(lambda machine: machine.update(latency_us={"other": 20000}))
    host.call("run", "--", "env", "--default-signal", "sh", "-c", script, status=status)
    assert host.state("1") == "failed"
    host.call("run", "--no-wait", "--", "true")


def test_arguments_never_pass_through_a_shell(host):
    words = [b"$HOME", b"a b", b"", b"--gpus", b"\xff\xfe", b"*", "\U0010fe80".encode()]
    out = host.call("run", "--", "printf", "%s\\0", *words, text=False).stdout
    assert out.split(b"\0")[:-1] == words


def test_streams_directory_and_environment(host, lab):
    result = host.call("run", "sh", "-c", 'cat; pwd; echo "$KEPT"; echo oops >&2', input="in\n",
                       cwd=lab.path, env={"KEPT": "a\nb"})
    assert result.stdout == f"in\n{lab.path}\na\nb\n"
    assert result.stderr.splitlines()[1:] == ["oops"]
    assert "simulating" in result.stderr.splitlines()[0]


def test_a_pipe_ends_when_the_command_closes_it(host, lab):
    gate = Gate(lab, before="exec >&-")
    run = host.start("run", *gate.command)
    assert run.stdout.read() == ""
    assert run.poll() is None


def test_closed_streams_and_extra_descriptors_are_kept(host, lab):
    out = lab.fresh("out")
    script = f"gpulot run -- sh -c '[ -e /proc/self/fd/0 ] || echo closed >&7' <&- 7>{out}"
    subprocess.run(["sh", "-c", script], env=host.env, check=True)
    assert out.read_text() == "closed\n"


def test_ignored_signals_stay_ignored(host):
    show = "grep -E 'Sig(Ign|Blk)' /proc/self/status"
    outputs = [subprocess.run(["bash", "-c", f"trap '' HUP CHLD; exec {prefix} {show}"], check=True,
                              env=host.env, stdout=subprocess.PIPE).stdout
               for prefix in ("", "gpulot run --")]
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("to_group", [False, True])
def test_a_signal_reaches_the_command_once(host, to_group):
    counter = ("import signal\n"
               "both = {signal.SIGTERM, signal.SIGUSR1}\n"
               "signal.pthread_sigmask(signal.SIG_BLOCK, both)\n"
               "print('ready', flush=True)\n"
               "while signal.sigwait(both) == signal.SIGUSR1: print('usr1', flush=True)\n")
    run = host.start("run", "python3", "-c", counter, start_new_session=True)
    read_until(run.stdout, "ready\n")
    (os.killpg if to_group else os.kill)(run.pid, signal.SIGUSR1)
    read_until(run.stdout, "usr1\n")
    run.terminate()
    assert run.stdout.read() == ""
    assert run.wait() == 0


class Terminal:
    """An interactive bash, with job control."""

    def __init__(self, host):
        self.fd, other = pty.openpty()
        host.lab.children.append(subprocess.Popen(
            ["bash", "--norc", "--noediting", "-i"], stdin=other, stdout=other, stderr=other,
            env={**host.env, "PS1": "prompt> "}, start_new_session=True,
            preexec_fn=self.take_terminal))
        os.close(other)
        host.lab.undo.append(lambda: os.close(self.fd))
        self.type("", "prompt> ")

    @staticmethod
    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for signum in (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
            signal.signal(signum, signal.SIG_DFL)

    def type(self, keys, awaited):
        os.write(self.fd, keys.encode())
        return read_until(self.fd, awaited)


ECHO = "sh -c 'test -t 0 && test -t 1 && echo on-a-$((1+1))ty && exec sed -u s/^/got-/'"


def test_ctrl_z_fg_and_ctrl_c(host):
    terminal = Terminal(host)
    terminal.type(f"gpulot run -- {ECHO}\n", "on-a-2ty")
    terminal.type("one\n", "got-one")
    assert "Stopped" in terminal.type("\x1a", "prompt> ")
    assert host.json("jobs")["jobs"][0]["state"] == "running"
    terminal.type("fg\ntwo\n", "got-two")
    terminal.type("\x03", "prompt> ")
    terminal.type("echo status-$?\n", "status-130")
    assert host.json("jobs")["jobs"] == []


def test_a_command_that_ignores_ctrl_z_keeps_the_terminal(host):
    terminal = Terminal(host)
    terminal.type(f"gpulot run -- env --ignore-signal=TSTP {ECHO}\n", "on-a-2ty")
    terminal.type("\x1a", "^Z")
    assert "Stopped" not in terminal.type("one\n", "got-one")


def test_ctrl_c_ends_a_shell_loop(host):
    terminal = Terminal(host)
    terminal.type(f"for i in 1 2; do gpulot run -- {ECHO}; done\n", "on-a-2ty")
    terminal.type("one\n", "got-one")
    assert "on-a-2ty" not in terminal.type("\x03", "prompt> ")


def test_a_command_that_stops_itself_gives_the_prompt_back(host):
    terminal = Terminal(host)
    assert "Stopped" in terminal.type("gpulot run -- sh -c 'kill -TSTP $$; exit 7'\n", "prompt> ")
    terminal.type("fg; echo status-$?\n", "status-7")


def test_shell_holds_cards_until_it_exits(host):
    host.env["SHELL"] = "/bin/sh"
    terminal = Terminal(host)
    terminal.type("gpulot shell\necho in-$CUDA_VISIBLE_DEVICES\n", "in-0")
    host.call("run", "--no-wait", "true", status=75)
    terminal.type("exit 3\necho status-$?\n", "status-3")
    host.call("run", "--no-wait", "true")


def test_it_waits_its_turn_and_says_what_for(host):
    holder = occupy(host)
    run = host.start("run", "--", "echo", "ran")
    assert "GPU 0" in read_until(run.stderr, f"held by job {holder.id}")
    holder.open()
    assert run.communicate()[0] == "ran\n"


@pytest.mark.parametrize("signum, status", [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_waiting_run_that_is_ended_leaves_the_queue(host, signum, status):
    occupy(host)
    run = host.start("run", "--", "true")
    read_until(run.stderr, "job 2 is waiting")
    run.send_signal(signum)
    assert run.wait() == status
    host.await_state("2", "cancelled")


def test_a_suspended_run_is_passed_over_until_it_goes_on(host):
    holder = occupy(host)
    run = host.start("run", "--", "true")
    read_until(run.stderr, "job 2 is waiting")
    run.send_signal(signal.SIGSTOP)
    os.waitpid(run.pid, os.WUNTRACED)
    holder.open()
    host.call("run", "true")
    assert "suspended" in host.show("2")["reason"]
    run.send_signal(signal.SIGCONT)
    assert run.wait() == 0


def test_cancelling_a_run(host, lab):
    gate = Gate(lab)
    running = host.start("run", *gate.command)
    gate.started()
    waiting = host.start("run", "--", "true")
    read_until(waiting.stderr, "job 2 is waiting")
    host.call("cancel", "2", "1")
    assert (waiting.wait(), running.wait()) == (125, 143)
    assert "cancelled" in waiting.stderr.read() and "cancelled" in running.stderr.read()
    assert host.state("1") == host.state("2") == "cancelled"


def test_leftovers_are_ended_before_run_returns(host, lab):
    child = lab.fresh("child")
    host.call("run", "--", "env", "-i", "sh", "-c", stubborn_child(child))
    assert not alive(int(child.read_text()))
    assert host.state("1") == "done"


def test_a_card_is_clearing_until_the_tree_has_gone(lab):
    host = lab.host(cards(1), config="kill_grace: 10m")
    child = lab.fresh("child")
    job = occupy(host, before=stubborn_child(child))
    host.call("cancel", job.id)
    until(lambda: not alive(job.pid))
    assert host.state(job.id) == "clearing"
    host.call("run", "--no-wait", "true", status=75)
    os.kill(int(child.read_text()), signal.SIGKILL)
    host.call("run", "true")
    assert host.state(job.id) == "cancelled"


def test_a_hundred_at_once_never_share_a_card(lab):
    host = lab.host("eight-h100")
    script = f"{exclusive_use(lab.path)}; sleep 0.02; echo $GPULOT_JOB_ID"
    runs = [host.start("run", "--gpus", 1 + (i % 10 == 0), "--", "sh", "-c", script)
            for i in range(100)]
    ids = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0] * 100
    assert len(set(ids)) == 100
    assert not (lab.path / "clashes").exists()
